// Reads a matrix along its rows and writes it along its columns, through shared memory, so that both coalesce.
#pragma once
#include "common.cuh"

// One block moves a patch of PATCH_ROWS by PATCH_COLUMNS of one of several ROWS by COLUMNS matrices.
template <Index ROWS, Index COLUMNS, class Load, class Store> __forceinline__ void transpose(Load load, Store store) {
    constexpr unsigned ACROSS = (COLUMNS + PATCH_COLUMNS - 1) / PATCH_COLUMNS;
    constexpr unsigned DOWN = (ROWS + PATCH_ROWS - 1) / PATCH_ROWS;
    // An odd stride spreads a column over the banks.
    constexpr unsigned STRIDE = PATCH_COLUMNS | 1, STEPS = PATCH_ROWS * PATCH_COLUMNS / THREADS;
    Index matrix = blockIdx.x / ACROSS / DOWN;
    Index top = Index(blockIdx.x / ACROSS % DOWN) * PATCH_ROWS, left = Index(blockIdx.x % ACROSS) * PATCH_COLUMNS;
    unrolled<STEPS>([&](auto step) {
        unsigned i = step * THREADS + threadIdx.x, row = i / PATCH_COLUMNS, column = i % PATCH_COLUMNS;
        if (top + row < ROWS && left + column < COLUMNS)
            shared_values[row * STRIDE + column] = load(matrix, top + row, left + column);
    });
    __syncthreads();
    unrolled<STEPS>([&](auto step) {
        unsigned i = step * THREADS + threadIdx.x, row = i % PATCH_ROWS, column = i / PATCH_ROWS;
        if (top + row < ROWS && left + column < COLUMNS)
            store(matrix, top + row, left + column, shared_values[row * STRIDE + column]);
    });
}
