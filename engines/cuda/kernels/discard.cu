// Stage 5: drops each block's ends, scales the rest, and interleaves the series.
#include "transpose.cuh"

extern "C" __global__ void __launch_bounds__(THREADS)
    discard(const float2 *__restrict__ series_blocks, float2 *__restrict__ output, const float *__restrict__ scale) {
    constexpr Index LENGTH = Index(CHANNELS) * KEPT_BINS, KEPT = Index(CHANNELS) * KEPT_ROWS;
    transpose<SERIES, KEPT>(
        [&](Index block, Index series, Index time) {
            return series_blocks[(block * SERIES + series) * LENGTH + (LENGTH - KEPT) / 2 + time] * *scale;
        },
        [&](Index block, Index series, Index time, float2 value) {
            output[(block * KEPT + time) * SERIES + series] = value;
        });
}
