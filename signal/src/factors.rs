//! How an FFT's length is cut into passes.

/// The prime factors of a positive `length`, largest first.
pub fn prime_factors(mut length: usize) -> Vec<usize> {
    let mut primes = Vec::new();
    for factor in 2..=length.isqrt() {
        while length.is_multiple_of(factor) {
            primes.push(factor);
            length /= factor;
        }
    }
    primes.extend((length > 1).then_some(length));
    primes.reverse();
    primes
}

/// Few radices whose product is `length`, as even as they come, largest first. Only a prime can exceed `largest`.
pub fn radices(length: usize, largest: usize) -> Vec<usize> {
    let primes = prime_factors(length);
    let spread = |count: usize| {
        let mut radices = vec![1; count];
        for prime in &primes {
            *radices.iter_mut().min().filter(|radix| **radix == 1 || **radix * prime <= largest)? *= prime;
        }
        radices.sort_by(|a, b| b.cmp(a));
        Some(radices)
    };
    (0..=primes.len()).find_map(spread).expect("each prime can be a radix")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn radices_are_few_and_even() {
        assert_eq!(radices(256, 8), [8, 8, 4]);
        assert_eq!(radices(2048, 16), [16, 16, 8]);
        assert_eq!(radices(216, 16), [6, 6, 6]);
        assert_eq!(radices(3700, 16), [37, 10, 10]);
        assert_eq!(radices(2 * 419, 8), [419, 2]);
        assert!(radices(1, 8).is_empty());
    }
}
