//! One state across two AVX2 vectors. The transcript permutes once for each opened column, each
//! time after the last, and Plonky3's vectors only help where there are many states.

use std::{arch::x86_64::__m256i, array};

use pulp::{NullaryFnOnce, cast, x86::V3};

use crate::{HashField, RoundConstants, WIDTH, design::InternalLayer};

/// Eight Montgomery words, each in [0, p).
type Words = __m256i;
type State = [Words; 2];

pub(crate) struct Avx2Permutation {
    simd: V3,
    initial: [State; 4],
    partial: Vec<Words>,
    terminal: [State; 4],
    diagonal: State,
    /// The factor of the whole internal layer, unless it is one.
    scale: Option<Words>,
    cubes: bool,
    p: Words,
    /// 1 / p modulo 2³².
    p_inverse: Words,
    /// The word of 2³², which turns numbers into words.
    to_words: Words,
}

impl Avx2Permutation {
    /// `None` on a processor without AVX2.
    pub(crate) fn new<F: HashField>(
        constants: &RoundConstants<F>,
        layer: InternalLayer<F>,
    ) -> Option<Self> {
        let word = |x: F| x.mul_2exp_u64(32).as_canonical_u32();
        let (words, splat) = (|x: [F; WIDTH]| cast(x.map(word)), |x: u32| cast([x; 8]));
        Some(Self {
            simd: V3::try_new()?,
            initial: constants.initial.map(words),
            partial: constants.partial.iter().map(|&x| splat(word(x))).collect(),
            terminal: constants.terminal.map(words),
            diagonal: words(layer.diagonal),
            scale: layer.is_sp1().then(|| splat(word(layer.scale))),
            cubes: F::DEGREE == 3,
            p: splat(F::ORDER_U32),
            // As p = 1 + k · 2¹⁶, which `cuda/field/monty.cuh` asserts.
            p_inverse: splat(2u32.wrapping_sub(F::ORDER_U32)),
            to_words: splat(word(F::ONE.mul_2exp_u64(32))),
        })
    }

    pub(crate) fn permute<F: HashField>(&self, state: &mut [F; WIDTH]) {
        let numbers = cast(array::from_fn::<_, WIDTH, _>(|i| state[i].as_canonical_u32()));
        let numbers: [u32; WIDTH] = cast(self.simd.vectorize(Permute(self, numbers)));
        *state = numbers.map(F::from_u32);
    }
}

/// Everything below must be inlined into `call`, which alone is compiled for AVX2.
struct Permute<'a>(&'a Avx2Permutation, State);

impl NullaryFnOnce for Permute<'_> {
    type Output = State;

    #[inline(always)]
    fn call(self) -> State {
        let Self(this, [low, high]) = self;
        let state = [this.mul(low, this.to_words), this.mul(high, this.to_words)];
        let state = this.full_rounds(this.external_layer(state), &this.initial);
        let [low, high] = this.full_rounds(this.partial_rounds(state), &this.terminal);
        let to_numbers = cast([1u32; 8]);
        [this.mul(low, to_numbers), this.mul(high, to_numbers)]
    }
}

impl Avx2Permutation {
    #[inline(always)]
    fn full_rounds(&self, mut state: State, constants: &[State]) -> State {
        for round in constants {
            state =
                self.external_layer([self.sbox(state[0], round[0]), self.sbox(state[1], round[1])]);
        }
        state
    }

    #[inline(always)]
    fn partial_rounds(&self, [mut low, mut high]: State) -> State {
        let avx2 = self.simd.avx2;
        // Every lane of `first` follows word 0, so that its S-box runs beside the sum of the others.
        let mut first = avx2._mm256_permutevar8x32_epi32(low, cast([0u32; 8]));
        for &constant in &self.partial {
            let columns =
                self.column_sums(avx2._mm256_blend_epi32::<1>(low, cast([0u32; 8])), high);
            let others = self.sum_of_four(self.add(columns, self.next_of_four(columns)));
            first = self.sbox(first, constant);
            let sum = self.add(others, first);
            low = self.add(self.mul(low, self.diagonal[0]), sum);
            high = self.add(self.mul(high, self.diagonal[1]), sum);
            // The diagonal starts with −2.
            first = self.non_negative(avx2._mm256_sub_epi32(others, first));
            if let Some(scale) = self.scale {
                (first, low, high) =
                    (self.mul(first, scale), self.mul(low, scale), self.mul(high, scale));
            }
        }
        [avx2._mm256_blend_epi32::<1>(low, first), high]
    }

    #[inline(always)]
    fn external_layer(&self, [low, high]: State) -> State {
        let (low, high) = (self.circulant(low), self.circulant(high));
        let columns = self.column_sums(low, high);
        [self.add(low, columns), self.add(high, columns)]
    }

    /// (2, 3, 1, 1) on each four words.
    #[inline(always)]
    fn circulant(&self, x: Words) -> Words {
        let next = self.next_of_four(x);
        let pairs = self.add(x, next);
        self.add(self.sum_of_four(pairs), self.add(pairs, next))
    }

    #[inline(always)]
    fn next_of_four(&self, x: Words) -> Words {
        self.simd.avx2._mm256_shuffle_epi32::<0b00_11_10_01>(x)
    }

    /// From each word plus the next of its four.
    #[inline(always)]
    fn sum_of_four(&self, pairs: Words) -> Words {
        self.add(pairs, self.simd.avx2._mm256_shuffle_epi32::<0b01_00_11_10>(pairs))
    }

    /// For each word, the sum of those with the same place in their four.
    #[inline(always)]
    fn column_sums(&self, low: Words, high: Words) -> Words {
        let sum = self.add(low, high);
        self.add(sum, self.simd.avx2._mm256_permute2x128_si256::<1>(sum, sum))
    }

    #[inline(always)]
    fn sbox(&self, x: Words, constant: Words) -> Words {
        let x = self.add(x, constant);
        let square = self.mul(x, x);
        let cube = self.mul(square, x);
        if self.cubes { cube } else { self.mul(cube, self.mul(square, square)) }
    }

    #[inline(always)]
    fn add(&self, a: Words, b: Words) -> Words {
        let (avx2, sum) = (self.simd.avx2, self.simd.avx2._mm256_add_epi32(a, b));
        avx2._mm256_min_epu32(sum, avx2._mm256_sub_epi32(sum, self.p))
    }

    /// (−p, p) to [0, p).
    #[inline(always)]
    fn non_negative(&self, x: Words) -> Words {
        self.simd.avx2._mm256_min_epu32(x, self.simd.avx2._mm256_add_epi32(x, self.p))
    }

    #[inline(always)]
    fn mul(&self, a: Words, b: Words) -> Words {
        let even = self.odd_words(self.mul_even(a, b));
        let odd = self.mul_even(self.odd_words(a), self.odd_words(b));
        self.non_negative(self.simd.avx2._mm256_blend_epi32::<0b1010_1010>(even, odd))
    }

    /// Leaves the products of the even words in the odd ones, in (−p, p).
    #[inline(always)]
    fn mul_even(&self, a: Words, b: Words) -> Words {
        let avx2 = self.simd.avx2;
        let product = avx2._mm256_mul_epu32(a, b);
        let quotient = avx2._mm256_mul_epu32(product, self.p_inverse);
        avx2._mm256_sub_epi32(product, avx2._mm256_mul_epu32(quotient, self.p))
    }

    #[inline(always)]
    fn odd_words(&self, x: Words) -> Words {
        self.simd.avx2._mm256_shuffle_epi32::<0b11_11_01_01>(x)
    }
}
