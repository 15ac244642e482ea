// What the kernels that transform along time share.
#pragma once
#include "transform.cuh"

// The column and block of a thread. NEIGHBOURS adjacent tiles run together, so that memory is read in long runs.
// Their next block follows at once, and finds the rows that it shares with this one still in the L2 cache.
struct Place {
    static constexpr unsigned TILES = (WIDTH + COLUMNS * STACK - 1) / (COLUMNS * STACK);
    unsigned block, column;
    // Threads past the last column must still reach the barriers. They repeat that column and store nothing.
    bool is_real;

    explicit Place(unsigned blocks) {
        unsigned first_tile = blockIdx.x / (NEIGHBOURS * blocks) * NEIGHBOURS, rest = blockIdx.x - first_tile * blocks;
        unsigned neighbours = TILES % NEIGHBOURS == 0 ? NEIGHBOURS : min(NEIGHBOURS, TILES - first_tile);
        unsigned unclamped = thread_column(first_tile + rest % neighbours);
        block = rest / neighbours;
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
