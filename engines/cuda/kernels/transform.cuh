// Mixed-radix FFTs of COLUMNS adjacent columns at once, in registers and shared memory.
//
// A thread keeps to one column, and neighbouring threads to neighbouring columns, so loads and stores
// coalesce however far apart a column's values lie. A tile has THREADS threads, and a block stacks STACK
// independent tiles.
//
// An index is a number whose digits have the transform's radices. A pass transforms one digit in place.
// Decimation in frequency takes natural order to digit-reversed order, and decimation in time takes it
// back, so a forward and an inverse transform can meet in the last digit without any reordering.
#pragma once
#include "butterfly.cuh"

template <int... RADICES> struct Digits {
    static constexpr int COUNT = sizeof...(RADICES), LENGTH = (RADICES * ...);

    static constexpr int radix(int digit) {
        int radices[] = {RADICES...};
        return radices[digit];
    }

    // The place value of a digit in natural order.
    static constexpr int span(int digit) { return digit == COUNT - 1 ? 1 : radix(digit + 1) * span(digit + 1); }

    // Each digit but the last has a table of twiddles, [output][lower digits], one after another.
    static constexpr int twiddle_start(int digit) {
        return digit == 0 ? 0 : twiddle_start(digit - 1) + radix(digit - 1) * span(digit - 1);
    }
};

// The digits of the transform that the tile is sized for.
using Shape = Digits<TILE_RADICES>;
constexpr int LAST_DIGIT = Shape::COUNT - 1, LAST_RADIX = Shape::radix(LAST_DIGIT);
constexpr int OUTER_LENGTH = Shape::LENGTH / LAST_RADIX;

// The place value of a digit in shared memory. All are odd, so a run of any one digit hits different banks.
constexpr int tile_stride(int digit) {
    return digit == LAST_DIGIT ? 1 : (Shape::radix(digit + 1) * tile_stride(digit + 1)) | 1;
}
constexpr int TILE_VALUES = Shape::radix(0) * tile_stride(0) * COLUMNS;
static_assert(Shape::COUNT == 1 || STACK * TILE_VALUES * sizeof(float2) == SHARED_BYTES, "the host sized the tile");

// This thread's column of the tile.
inline float2 *tile_column() { return shared_values + threadIdx.y * TILE_VALUES + threadIdx.x % COLUMNS; }

// This thread's column, if the blocks are counted `block`.
inline Index thread_column(unsigned block) {
    return (Index(block) * STACK + threadIdx.y) * COLUMNS + threadIdx.x % COLUMNS;
}

// Samples that pass only once can leave the L1 cache to the tables.
template <class Value> inline Value read_once(const Value *place) { return BYPASS_L1 ? __ldcg(place) : *place; }

// Shares COUNT butterflies of RADIX among the threads of a column.
template <unsigned COUNT, unsigned RADIX, class Body> __forceinline__ void share_out(Body body) {
    constexpr unsigned TEAM = THREADS / COLUMNS;
    // The remainder changes nothing, but tells the compiler the range.
    unsigned member = threadIdx.x / COLUMNS % TEAM;
    // Unrolling lets their loads overlap, as long as the registers hold them.
#pragma unroll(COUNT <= (RADIX <= 16 ? 4 : 64 / RADIX) * TEAM ? 4 : 1)
    for (unsigned first = 0; first < COUNT; first += TEAM)
        if (COUNT % TEAM == 0 || first + member < COUNT) body(first + member);
}

enum Sweep { DESCENDING, ASCENDING };

// Transforms one digit other than the last. Digit 0 is read by `edge(index)` on the way down, and written by
// `edge(index, value)` on the way up; everything else stays in the tile.
template <class Transform, int SIGN, Sweep SWEEP, int DIGIT, class Edge>
__forceinline__ void pass(const float2 *__restrict__ twiddles, Edge edge) {
    constexpr int RADIX = Transform::radix(DIGIT), SPAN = Transform::span(DIGIT);
    constexpr int STRIDE = tile_stride(DIGIT) * COLUMNS, TABLE = Transform::twiddle_start(DIGIT);
    share_out<Transform::LENGTH / RADIX, RADIX>([&](unsigned number) {
        float2 *tile = tile_column();
        unsigned lower = number % SPAN, rest = number;
        unrolled<Transform::COUNT>([&](auto from_last) {
            constexpr int OTHER = LAST_DIGIT - decltype(from_last){};
            constexpr unsigned OTHER_RADIX = Transform::radix(OTHER), OTHER_STRIDE = tile_stride(OTHER) * COLUMNS;
            if constexpr (OTHER != DIGIT) {
                tile += rest % OTHER_RADIX * OTHER_STRIDE;
                rest /= OTHER_RADIX;
            }
        });
        float2 values[RADIX];
        unrolled<RADIX>([&](auto i) {
            if constexpr (DIGIT == 0 && SWEEP == DESCENDING) values[i] = edge(i * SPAN + lower);
            else values[i] = tile[i * STRIDE];
        });
        if constexpr (SWEEP == DESCENDING) butterfly<SIGN>(values);
        unrolled<RADIX, 1>([&](auto i) { values[i] = values[i] * (twiddles + lower)[TABLE + i * SPAN]; });
        if constexpr (SWEEP == ASCENDING) butterfly<SIGN>(values);
        unrolled<RADIX>([&](auto i) {
            if constexpr (DIGIT == 0 && SWEEP == ASCENDING) edge(i * SPAN + lower, values[i]);
            else tile[i * STRIDE] = values[i];
        });
    });
}

// Transforms every digit of Shape, and calls `use(low, bins, tile)` with bins low + i * OUTER_LENGTH for all i.
// `tile` is where those values lay, COLUMNS apart, which the callee may overwrite.
template <int SIGN, class Load, class Use>
__forceinline__ void decimate_in_frequency(const float2 *__restrict__ twiddles, Load load, Use use) {
    unrolled<LAST_DIGIT>([&](auto digit) {
        pass<Shape, SIGN, DESCENDING, decltype(digit){}>(twiddles, load);
        __syncthreads();
    });
    share_out<OUTER_LENGTH, LAST_RADIX>([&](unsigned low) {
        float2 *tile = tile_column();
        unsigned rest = low;
        unrolled<LAST_DIGIT>([&](auto digit) {
            constexpr unsigned RADIX = Shape::radix(decltype(digit){}), STRIDE = tile_stride(decltype(digit){});
            tile += rest % RADIX * STRIDE * COLUMNS;
            rest /= RADIX;
        });
        float2 bins[LAST_RADIX];
        unrolled<LAST_RADIX>([&](auto i) {
            if constexpr (LAST_DIGIT == 0) bins[i] = load(i);
            else bins[i] = tile[i * COLUMNS];
        });
        butterfly<SIGN>(bins);
        use(low, bins, tile);
    });
}

// Finishes a transform whose last digit is done. Its other digits are those of Shape.
template <class Transform, int SIGN, class Store>
__forceinline__ void decimate_in_time(const float2 *__restrict__ twiddles, Store store) {
    unrolled<LAST_DIGIT>([&](auto from_last) {
        __syncthreads();
        pass<Transform, SIGN, ASCENDING, LAST_DIGIT - 1 - decltype(from_last){}>(twiddles, store);
    });
}

// A whole transform, from `load(index)` to `store(index, value)`. A column's loads all precede its stores.
template <int SIGN, class Load, class Store>
__forceinline__ void transform(const float2 *__restrict__ twiddles, Load load, Store store) {
    decimate_in_frequency<SIGN>(twiddles, load, [&](unsigned low, float2(&bins)[LAST_RADIX], float2 *) {
        unrolled<LAST_RADIX>([&](auto i) { store(low + i * OUTER_LENGTH, bins[i]); });
    });
}

#define TILE_KERNEL extern "C" __global__ void __launch_bounds__(THREADS *STACK, RESIDENT_BLOCKS)
