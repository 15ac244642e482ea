// The second of two passes, fused: taper, FFT of length N, keep K bins, response, inverse FFT, discard.
//
// N and K differ only in their last radix, so one thread finishes the forward transform of some bins,
// drops the unwanted ones and starts the inverse, all in its registers.
#include "columns.cuh"

using Inverse = Digits<INVERSE_RADICES>;
constexpr int KEPT_RADIX = Inverse::radix(LAST_DIGIT);

TILE_KERNEL along_time(const float2 *__restrict__ ring, float2 *__restrict__ output,
                       const unsigned *__restrict__ cursor, const float *__restrict__ taper,
                       const float2 *__restrict__ forward_twiddles, const float2 *__restrict__ inverse_twiddles,
                       const Response *__restrict__ response, const float2 *__restrict__ column_twiddles,
                       Index blocks) {
    Place place(blocks);
    ColumnTwiddles<KEPT_RADIX> twiddle(column_twiddles, place);
    KeptRows store(output, place);
    unsigned start = ring_row<RING_ROWS>(*cursor, place.block * HOP);
    ring += place.column;

    decimate_in_frequency<-1>(
        forward_twiddles,
        [&](unsigned time) {
            return tapered(read_once(ring + Index(ring_row<RING_ROWS>(start, time)) * WIDTH), time, taper);
        },
        [&](unsigned low, float2(&bins)[LAST_RADIX], float2 *tile) {
            float2 kept[KEPT_RADIX];
            unrolled<KEPT_RADIX>([&](auto i) {
                // Only the middle of an odd radix holds bins of both signs.
                bool is_negative = 2 * i + 1 == KEPT_RADIX ? 2 * low >= OUTER_LENGTH : 2 * i >= KEPT_RADIX;
                float2 bin = is_negative ? bins[LAST_RADIX - KEPT_RADIX + i] : bins[i];
                kept[i] = bin * (response + low)[i * OUTER_LENGTH] * twiddle.of_high(is_negative ? i - KEPT_RADIX : i);
            });
            butterfly<+1>(kept);
            float2 shared_twiddle = twiddle.of_low(low);
            unrolled<KEPT_RADIX>([&](auto i) {
                if constexpr (LAST_DIGIT == 0) store(i, kept[i] * shared_twiddle);
                else tile[i * COLUMNS] = kept[i] * shared_twiddle;
            });
        });
    decimate_in_time<Inverse, +1>(inverse_twiddles, store);
}
