// The second pass of the dual method: a real FIR filter along time, for each column.
//
// Going on PHASES rows moves the filter by PERIOD spectra. A thread makes RUN rows that lie PHASES apart, so that
// each tap and each spectrum that it loads serves all of them.
#include "common.cuh"

constexpr unsigned TILES = (WIDTH + THREADS - 1) / THREADS, BLOCK_RUNS = KEPT_ROWS / RUN;
constexpr int DEPTH = (SPAN + PERIOD - 1) / PERIOD;

extern "C" __global__ void __launch_bounds__(THREADS *STACK)
    dual_filter(const float2 *__restrict__ ring, float2 *__restrict__ output, const unsigned *__restrict__ cursor,
                const unsigned *__restrict__ first_spectra, const float *__restrict__ taps,
                const float2 *__restrict__ mixer, Index blocks) {
    unsigned column = blockIdx.x % TILES * THREADS + threadIdx.x, run = blockIdx.x / TILES * STACK + threadIdx.y;
    unsigned block = run / BLOCK_RUNS, phase = run % PHASES, period = run % BLOCK_RUNS / PHASES * RUN;
    if (column >= WIDTH || block >= blocks) return;
    unsigned start = ring_row<RING_ROWS>(*cursor, block * HOP + period * PERIOD + first_spectra[phase]);
    ring += column;
    taps += Index(phase) * SPAN * CHANNELS + column / SERIES;

    float2 sums[RUN] = {};
    for (unsigned first = 0; first < min(PERIOD, SPAN); first++) {
        auto spectrum = [&](unsigned i) { return ring[Index(ring_row<RING_ROWS>(start, first + i * PERIOD)) * WIDTH]; };
        float2 window[RUN];
        unrolled<RUN, 1>([&](auto i) { window[i] = spectrum(i - 1); });
#pragma unroll(DEPTH <= 4 * RUN ? DEPTH : RUN)
        for (unsigned step = 0; step < DEPTH; step++) {
            if (step == DEPTH - 1 && first + step * PERIOD >= SPAN) break;
            unrolled<RUN - 1>([&](auto i) { window[i] = window[i + 1]; });
            window[RUN - 1] = spectrum(step + RUN - 1);
            float tap = taps[Index(first + step * PERIOD) * CHANNELS];
            unrolled<RUN>([&](auto i) { sums[i] = sums[i] + window[i] * tap; });
        }
    }
    unrolled<RUN>([&](auto i) {
        unsigned row = (period + i) * PHASES + phase;
        float2 value = HAS_MIXER ? sums[i] * mixer[column / SERIES] : sums[i];
        bool is_negated = DC_BETWEEN_CHANNELS && (DISCARDED_ROWS + row) % 2;
        output[(Index(block) * KEPT_ROWS + row) * WIDTH + column] = is_negated ? -value : value;
    });
}
