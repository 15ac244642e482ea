// DFTs of a small, fixed length in registers, with every factor worked out by the compiler.
#pragma once
#include "common.cuh"

// cos(2 pi numerator / denominator) from its Taylor series, since the library's is not constexpr.
constexpr double cosine_of_turn(int numerator, int denominator) {
    int reduced = (numerator % denominator + denominator) % denominator;
    double angle = 6.283185307179586 * (2 * reduced > denominator ? denominator - reduced : reduced) / denominator;
    double term = 1, sum = 1;
    for (int power = 2; power < 32; power += 2) {
        term *= -angle * angle / (power * (power - 1));
        sum += term;
    }
    return sum;
}

constexpr double sine_of_turn(int numerator, int denominator) {
    return cosine_of_turn(4 * numerator - denominator, 4 * denominator);
}

// value * exp(2 pi i NUMERATOR / DENOMINATOR)
template <int NUMERATOR, int DENOMINATOR> __forceinline__ float2 rotated(float2 value) {
    constexpr int QUARTERS = 4 * ((NUMERATOR % DENOMINATOR + DENOMINATOR) % DENOMINATOR);
    if constexpr (QUARTERS == 0) {
        return value;
    } else if constexpr (QUARTERS == DENOMINATOR) {
        return {-value.y, value.x};
    } else if constexpr (QUARTERS == 2 * DENOMINATOR) {
        return -value;
    } else if constexpr (QUARTERS == 3 * DENOMINATOR) {
        return {value.y, -value.x};
    } else {
        constexpr float COSINE = cosine_of_turn(NUMERATOR, DENOMINATOR);
        constexpr float SINE = sine_of_turn(NUMERATOR, DENOMINATOR);
        return value * float2{COSINE, SINE};
    }
}

// The factor that a composite radix is split by, or the radix itself if it is prime.
constexpr int first_factor(int radix) {
    if (radix > 4 && radix % 4 == 0) return 4;
    for (int factor = 2; factor < radix; factor++)
        if (radix % factor == 0) return factor;
    return radix;
}

// Outputs k and RADIX - k of an odd DFT share their cosine terms and negate their sine terms.
template <int SIGN, int RADIX> __forceinline__ void odd_butterfly(float2 (&values)[RADIX]) {
    constexpr int PAIRS = RADIX / 2;
    float2 first = values[0], sums[PAIRS], differences[PAIRS];
    unrolled<PAIRS>([&](auto n) {
        sums[n] = values[n + 1] + values[RADIX - 1 - n];
        differences[n] = values[n + 1] - values[RADIX - 1 - n];
        values[0] = values[0] + sums[n];
    });
    unrolled<PAIRS>([&](auto k) {
        float2 even = first, odd;
        unrolled<PAIRS>([&](auto n) {
            constexpr int TURN = (decltype(k){} + 1) * (decltype(n){} + 1);
            constexpr float COSINE = cosine_of_turn(TURN, RADIX), SINE = sine_of_turn(TURN, RADIX);
            even = even + sums[n] * COSINE;
            odd = n == 0 ? differences[n] * SINE : odd + differences[n] * SINE;
        });
        values[k + 1] = even + rotated<SIGN, 4>(odd);
        values[RADIX - 1 - k] = even - rotated<SIGN, 4>(odd);
    });
}

// values[k] becomes the sum over n of values[n] * exp(SIGN 2 pi i n k / RADIX).
template <int SIGN, int RADIX> __forceinline__ void butterfly(float2 (&values)[RADIX]) {
    constexpr int OUTER = first_factor(RADIX), INNER = RADIX / OUTER;
    if constexpr (INNER > 1) {
        float2 rows[OUTER][INNER];
        unrolled<INNER>([&](auto n) {
            float2 column[OUTER];
            unrolled<OUTER>([&](auto k) { column[k] = values[k * INNER + n]; });
            butterfly<SIGN>(column);
            unrolled<OUTER>(
                [&](auto k) { rows[k][n] = rotated<SIGN *decltype(k){} * decltype(n){}, RADIX>(column[k]); });
        });
        unrolled<OUTER>([&](auto k) {
            butterfly<SIGN>(rows[k]);
            unrolled<INNER>([&](auto n) { values[k + OUTER * n] = rows[k][n]; });
        });
    } else if constexpr (RADIX == 2) {
        float2 sum = values[0] + values[1];
        values[1] = values[0] - values[1];
        values[0] = sum;
    } else if constexpr (RADIX > 2) {
        odd_butterfly<SIGN>(values);
    }
}
