// The last of three passes: twiddle, inverse FFT of length K, discard.
#include "columns.cuh"

TILE_KERNEL inverse_along_time(const float2 *__restrict__ rows, float2 *__restrict__ output,
                               const float2 *__restrict__ twiddles, const float2 *__restrict__ column_twiddles,
                               Index blocks) {
    constexpr int HIGHS = Shape::radix(0), LOWS = KEPT_BINS / HIGHS;
    Place place(blocks);
    ColumnTwiddles<HIGHS> twiddle(column_twiddles, place);
    rows += Index(place.block) * KEPT_BINS * WIDTH + place.column;
    transform<+1>(
        twiddles,
        [&](unsigned slot) {
            int high = int(slot / LOWS) - (slot < KEPT_BINS / 2 ? 0 : HIGHS);
            return read_once(rows + Index(slot) * WIDTH) * twiddle.of_high(high) * twiddle.of_low(slot % LOWS);
        },
        KeptRows(output, place));
}
