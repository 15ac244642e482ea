// Puts a recording's heaps into time order, takes the wanted channels, and divides out each packet's scale.
#include "transpose.cuh"

// `sources` gives the heap's channel for each of ours, or NO_CHANNEL. The first `skipped` spectra are not wanted.
extern "C" __global__ void __launch_bounds__(THREADS)
    unpack(const char *__restrict__ heaps, Sample *__restrict__ spectra, const unsigned *__restrict__ sources,
           Index skipped, Index rows) {
    constexpr unsigned NO_CHANNEL = ~0u;
    using Part = decltype(Sample::x);
    transpose<WIDTH, HEAP_TIMES>(
        [&](Index number, unsigned column, unsigned time) {
            const char *heap = heaps + number * HEAP_BYTES;
            unsigned channel = sources[column / POLARISATIONS], polarisation = column % POLARISATIONS;
            if (channel == NO_CHANNEL) return float2{0, 0};
            unsigned packet = channel / PACKET_CHANNELS, within = channel % PACKET_CHANNELS;
            unsigned run = IS_POLARISATION_FIRST ? (packet * POLARISATIONS + polarisation) * PACKET_CHANNELS + within
                                                 : channel * POLARISATIONS + polarisation;
            Stored sample = reinterpret_cast<const Stored *>(heap + SCALE_BYTES)[run * HEAP_TIMES + time];
            float scale = SCALE_BYTES > 0 ? reinterpret_cast<const float *>(heap)[packet] : 1;
            bool is_lost = scale != scale;
            return is_lost ? float2{0, 0} : float2{sample.x / scale, sample.y / scale};
        },
        [&](Index number, unsigned column, unsigned time, float2 value) {
            Index row = number * HEAP_TIMES + time - skipped;
            if (row < rows) spectra[row * WIDTH + column] = {Part(value.x), Part(value.y)};
        });
}
