// What the kernels that transform along time share.
#pragma once
#include "transform.cuh"

// The column and block of a thread. The blocks of one tile are launched together, so that the rows where
// they overlap are still in the L2 cache when the second one reads them.
struct Place {
    unsigned block, column;
    // Threads past the last column must still reach the barriers. They repeat that column and store nothing.
    bool is_real;

    explicit Place(unsigned blocks) {
        unsigned unclamped = thread_column(blockIdx.x / blocks);
        block = blockIdx.x % blocks;
        column = min(unclamped, WIDTH - 1);
        is_real = WIDTH % (COLUMNS * STACK) == 0 || unclamped < WIDTH;
    }
};

// The twiddle exp(2 pi i m u1 / CK) of bin j = low + high * (K / INNER_RADIX), as a product of two table entries:
// [low][u1] and, after those, [high + (INNER_RADIX + 1) / 2][u1].
template <int INNER_RADIX> struct ColumnTwiddles {
    static constexpr unsigned LOWS = KEPT_BINS / INNER_RADIX;
    const float2 *__restrict__ table;

    ColumnTwiddles(const float2 *tables, Place place) : table(tables + place.column / SERIES) {}
    float2 of_low(unsigned low) const { return __ldg(table + Index(low) * CHANNELS); }
    float2 of_high(int high) const { return __ldg(table + Index(LOWS + high + (INNER_RADIX + 1) / 2) * CHANNELS); }
};

// Stores element u2 of an inverse transform, unless it is discarded.
struct KeptRows {
    float2 *__restrict__ first;
    bool is_real;

    KeptRows(float2 *output, Place place)
        : first(output + Index(place.block) * KEPT_ROWS * WIDTH + place.column), is_real(place.is_real) {}

    void operator()(unsigned row, float2 value) const {
        // Bins were placed at j mod K. If m mod K lies K/2 away from that, every other sample changes sign.
        if (DC_BETWEEN_CHANNELS && row % 2) value = -value;
        unsigned kept_row = row - DISCARDED_ROWS;
        if (is_real && kept_row < KEPT_ROWS) first[Index(kept_row) * WIDTH] = value;
    }
};
