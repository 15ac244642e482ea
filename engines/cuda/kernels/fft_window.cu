// Stage 1: converts and tapers each block, and lays it out [block][series][channel][time] for cuFFT.
#include "transpose.cuh"

extern "C" __global__ void __launch_bounds__(THREADS)
    fft_window(const Sample *__restrict__ spectra, float2 *__restrict__ windowed, const float *__restrict__ taper) {
    transpose<FFT_LENGTH, WIDTH>(
        [&](Index block, unsigned time, unsigned column) {
            return tapered(to_complex(spectra[(block * HOP + time) * WIDTH + column]), time, taper);
        },
        [&](Index block, unsigned time, unsigned column, float2 value) {
            unsigned group = column / (CHANNELS * POLARISATIONS), channel = column / POLARISATIONS % CHANNELS;
            unsigned series = group * POLARISATIONS + column % POLARISATIONS;
            windowed[(block * WIDTH + series * CHANNELS + channel) * FFT_LENGTH + time] = value;
        });
}
