// The inverse FFT across the channels of each spectrum, from raw samples into a ring of rows.
//
// A group too long for one tile is split as c = c1 * SPLIT + c2. This kernel then transforms c1 to k1 and
// leaves [c2][k1] in the ring, for across_channels_finish to complete in place.
#include "transform.cuh"

TILE_KERNEL across_channels(const Sample *__restrict__ spectra, float2 *__restrict__ ring,
                            const unsigned *__restrict__ cursor, const float2 *__restrict__ twiddles,
                            const float2 *__restrict__ split_twiddles, const float2 *__restrict__ phases,
                            Index first_row, Index rows) {
    constexpr unsigned ROW_COLUMNS = SERIES * SPLIT;
    Index column = thread_column(blockIdx.x);
    bool is_real = column < rows * ROW_COLUMNS;
    if (!is_real) column = 0;
    unsigned row = first_row + column / ROW_COLUMNS, in_row = column % ROW_COLUMNS;
    unsigned polarisation = in_row % POLARISATIONS, c2 = in_row / POLARISATIONS % SPLIT;
    unsigned group = in_row / (POLARISATIONS * SPLIT);

    spectra += Index(row) * WIDTH + (group * CHANNELS + c2) * POLARISATIONS + polarisation;
    ring += Index(ring_row<RING_ROWS>(*cursor, row)) * WIDTH;
    ring += c2 * Shape::LENGTH * SERIES + group * POLARISATIONS + polarisation;
    transform<+1>(
        twiddles,
        [&](unsigned c1) {
            float2 value = to_complex(read_once(spectra + Index(c1) * (SPLIT * POLARISATIONS)));
            return HAS_PHASES ? value * phases[c1 * SPLIT + c2] : value;
        },
        [&](unsigned k1, float2 value) {
            if (SPLIT > 1) value = value * split_twiddles[c2 * Shape::LENGTH + k1];
            if (is_real) ring[Index(k1) * SERIES] = value;
        });
}
