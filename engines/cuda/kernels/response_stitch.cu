// Stage 3: keeps K bins of each channel, applies the response, and joins them with bin b0 first.
#include "common.cuh"

extern "C" __global__ void __launch_bounds__(THREADS)
    response_stitch(const float2 *__restrict__ bins, float2 *__restrict__ stitched,
                    const float2 *__restrict__ bin_response, const float2 *__restrict__ phases,
                    const float2 *__restrict__ weights) {
    constexpr Index LENGTH = Index(CHANNELS) * KEPT_BINS, SPAN = THREADS * VALUES_PER_THREAD;
    constexpr unsigned UNIT_BLOCKS = (LENGTH + SPAN - 1) / SPAN;
    Index unit = blockIdx.x / UNIT_BLOCKS, first = blockIdx.x % UNIT_BLOCKS * SPAN + threadIdx.x;
    if (HAS_WEIGHTS) weights += unit / POLARISATIONS % (WEIGHTED_CHANNELS / CHANNELS) * LENGTH;
    // Every load is started before the first store, to keep enough of them in flight.
    float2 values[VALUES_PER_THREAD];
    unrolled<VALUES_PER_THREAD>([&](auto step) {
        Index unrotated = (first + step * THREADS + DC_BIN) % LENGTH;
        unsigned channel = unrotated / KEPT_BINS, kept = unrotated % KEPT_BINS;
        unsigned bin = kept < KEPT_BINS / 2 ? kept + FFT_LENGTH - KEPT_BINS / 2 : kept - KEPT_BINS / 2;
        float2 value = bins[(unit * CHANNELS + channel) * FFT_LENGTH + bin] * bin_response[kept];
        if (HAS_PHASES) value = value * phases[channel];
        values[step] = HAS_WEIGHTS ? value * weights[unrotated] : value;
    });
    unrolled<VALUES_PER_THREAD>([&](auto step) {
        if (first + step * THREADS < LENGTH) stitched[unit * LENGTH + first + step * THREADS] = values[step];
    });
}
