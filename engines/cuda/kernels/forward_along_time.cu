// The first of three passes: taper, FFT of length N and a response that differs by channel.
// It leaves K rows for each block, at j mod K, laid out as spectra are.
#include "columns.cuh"

TILE_KERNEL forward_along_time(const Sample *__restrict__ spectra, float2 *__restrict__ bins,
                               const float *__restrict__ taper, const float2 *__restrict__ twiddles,
                               const float2 *__restrict__ response, Index blocks) {
    Place place(blocks);
    spectra += Index(place.block) * HOP * WIDTH + place.column;
    bins += Index(place.block) * KEPT_BINS * WIDTH + place.column;
    response += place.column / POLARISATIONS % WEIGHTED_CHANNELS;
    transform<-1>(
        twiddles,
        [&](unsigned time) { return tapered(to_complex(read_once(spectra + Index(time) * WIDTH)), time, taper); },
        [&](unsigned bin, float2 value) {
            bool is_kept = bin < KEPT_BINS / 2 || bin >= FFT_LENGTH - KEPT_BINS / 2;
            Index slot = bin < KEPT_BINS / 2 ? bin : bin - (FFT_LENGTH - KEPT_BINS);
            if (is_kept && place.is_real) bins[slot * WIDTH] = value * response[slot * WEIGHTED_CHANNELS];
        });
}
