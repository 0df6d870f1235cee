//! Integers modulo the prime 2¹²⁷ − 1, in which the verifier checks each layer's identity.

use std::{
    iter::Sum,
    ops::{Add, Mul},
};

const MODULUS: u128 = (1 << 127) - 1;
/// This many products of 53 and 64 bits fit an `i128`.
const LAZY_TERMS: usize = 1 << 9;

/// Below the modulus.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Residue(u128);

impl Residue {
    fn reduce(number: u128) -> Self {
        let folded = (number & MODULUS) + (number >> 127);
        Self(if folded >= MODULUS { folded - MODULUS } else { folded })
    }

    /// Times 2^`bits`, for fewer than 127 bits.
    pub(super) fn shifted(self, bits: u32) -> Self {
        Self(self.0 << bits & MODULUS | self.0 >> (127 - bits))
    }

    fn halves(self) -> [u64; 2] {
        [self.0 as u64, (self.0 >> 64) as u64]
    }

    /// Σ integers\[i\] · residues\[i\], for integers of magnitude below 2⁵³.
    pub(super) fn dot(integers: &[impl Copy + Into<i64>], residues: &[Self]) -> Self {
        let chunks = integers.chunks(LAZY_TERMS).zip(residues.chunks(LAZY_TERMS));
        let sums = chunks.map(|(integers, residues)| {
            let (mut low, mut high) = (0, 0);
            for (&integer, residue) in integers.iter().zip(residues) {
                let (integer, halves) =
                    (i128::from(integer.into()), residue.halves().map(i128::from));
                (low, high) = (low + integer * halves[0], high + integer * halves[1]);
            }
            Self::from(low) + Self::from(high).shifted(64)
        });
        sums.sum()
    }
}

impl From<i128> for Residue {
    fn from(integer: i128) -> Self {
        let magnitude = Self::reduce(integer.unsigned_abs());
        if integer < 0 { Self::reduce(MODULUS - magnitude.0) } else { magnitude }
    }
}

impl Add for Residue {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::reduce(self.0 + other.0)
    }
}

impl Mul for Residue {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let ([a, b], [c, d]) = (self.halves().map(u128::from), other.halves().map(u128::from));
        Self::reduce(a * c)
            + Self::reduce(a * d + b * c).shifted(64)
            + Self::reduce(b * d).shifted(1)
    }
}

impl Sum for Residue {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::default(), Add::add)
    }
}

#[cfg(test)]
mod tests {
    use num_bigint::BigInt;

    use super::*;

    fn expected(number: BigInt) -> Residue {
        Residue(((number % MODULUS + MODULUS) % MODULUS).try_into().unwrap())
    }

    #[test]
    fn arithmetic_equals_num_bigints_at_the_extremes() {
        let seeded = (1..20i128).map(|i| i.wrapping_mul(0x6a09_e667_f3bc_c908_b2fb_1366_ea95_7d3f));
        let numbers = Vec::from_iter(
            [0, 1, -1, 1 << 64, i128::MAX, i128::MAX - 1, i128::MIN].into_iter().chain(seeded),
        );
        for &a in &numbers {
            for &b in &numbers {
                assert_eq!(Residue::from(a) + Residue::from(b), expected(BigInt::from(a) + b));
                assert_eq!(Residue::from(a) * Residue::from(b), expected(BigInt::from(a) * b));
            }
            for bits in [0, 1, 64, 126] {
                assert_eq!(Residue::from(a).shifted(bits), expected(BigInt::from(a) << bits));
            }
            for integer in [(1i64 << 53) - 1, 1 - (1 << 53)] {
                let dot = Residue::dot(&[integer; 2000], &[Residue::from(a); 2000]);
                assert_eq!(dot, expected(BigInt::from(a) * integer * 2000));
            }
        }
    }
}
