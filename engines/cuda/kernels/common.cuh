// Complex arithmetic, compile-time loops and the data layout that every kernel shares.
//
// Kernels are compiled at run time. The host writes "sizes.cuh" for each of them, with every name in
// capitals that is not defined in these files. The notation is that of docs/maths.md.
#pragma once
#include "sizes.cuh"

using Index = unsigned long long;

// A spectrum is [group][channel][polarisation]. A row of the output is [column][group][polarisation].
constexpr unsigned SERIES = GROUPS * POLARISATIONS;
constexpr unsigned WIDTH = CHANNELS * SERIES;
constexpr unsigned KEPT_ROWS = KEPT_BINS - 2 * DISCARDED_ROWS;

extern __shared__ float2 shared_values[];

inline float2 operator+(float2 a, float2 b) { return {a.x + b.x, a.y + b.y}; }
inline float2 operator-(float2 a, float2 b) { return {a.x - b.x, a.y - b.y}; }
inline float2 operator-(float2 a) { return {-a.x, -a.y}; }
inline float2 operator*(float2 a, float b) { return {a.x * b, a.y * b}; }
inline float2 operator*(float2 a, float2 b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; }

// Samples are uploaded as they were recorded, and converted here.
inline float2 to_complex(Sample sample) { return {float(sample.x), float(sample.y)}; }

template <int VALUE> struct Constant {
    constexpr operator int() const { return VALUE; }
};

// Calls body(i) for i = 0 ... COUNT - 1, with i a constant expression, so that arrays stay in registers.
template <int COUNT, int FIRST = 0, class Body> __forceinline__ void unrolled(Body body) {
    if constexpr (FIRST < COUNT) {
        body(Constant<FIRST>{});
        unrolled<COUNT, FIRST + 1>(body);
    }
}

// The row of a ring that lies `row` places after the cursor. Both are below RING_ROWS.
template <unsigned RING_ROWS> inline unsigned ring_row(unsigned cursor, unsigned row) {
    // Unless the sum has passed the ring's end, the subtraction wraps to a huge number.
    return min(cursor + row, cursor + row - RING_ROWS);
}

// The taper is 1 between its edges, where the compiler can often drop the load. An early time wraps to a huge one.
inline float2 tapered(float2 value, unsigned time, const float *__restrict__ taper) {
    return time - TAPER_EDGE >= FFT_LENGTH - 2 * TAPER_EDGE ? value * taper[time] : value;
}
