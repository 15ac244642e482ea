// The second half of a split FFT across channels: [c2][k1] becomes [k2][k1], which is u1 in natural order.
#include "transform.cuh"

TILE_KERNEL across_channels_finish(float2 *ring, const unsigned *__restrict__ cursor,
                                   const float2 *__restrict__ twiddles, Index first_row, Index rows) {
    constexpr unsigned ROW_COLUMNS = WIDTH / Shape::LENGTH;
    Index column = thread_column(blockIdx.x);
    bool is_real = column < rows * ROW_COLUMNS;
    ring += Index(ring_row<RING_ROWS>(*cursor, first_row + column / ROW_COLUMNS)) * WIDTH + column % ROW_COLUMNS;
    transform<+1>(
        twiddles, [&](unsigned c2) { return is_real ? ring[Index(c2) * ROW_COLUMNS] : float2{0, 0}; },
        [&](unsigned k2, float2 value) {
            if (is_real) ring[Index(k2) * ROW_COLUMNS] = value;
        });
}
