// Makes integers of the output, exactly as the host's writer would.
#include "sizes.cuh"

using Index = unsigned long long;

// `counts` are of the parts that clip, and of those that are not finite.
extern "C" __global__ void __launch_bounds__(THREADS)
    round_output(const float2 *__restrict__ values, Integer *__restrict__ integers, Index *counts, Index count,
                 Index scale_bits) {
    auto rounded = [&](float part) {
        float value = part * __uint_as_float(unsigned(scale_bits));
        if (fabsf(value) >= LARGEST + 0.5f) atomicAdd(counts, Index(1));
        if (!isfinite(part)) atomicAdd(counts + 1, Index(1));
        return decltype(Integer::x)(roundf(fminf(fmaxf(value, -float(LARGEST)), LARGEST)));
    };
    Index index = Index(blockIdx.x) * THREADS + threadIdx.x;
    if (index >= count) return;
    float2 value = values[index];
    integers[index] = {rounded(value.x), rounded(value.y)};
}
