use std::array;

use warpsum_device::plain;
use warpsum_field::DeviceField;

use crate::WIDTH;

const FULL_ROUNDS: usize = 8;
const MAX_PARTIAL_ROUNDS: usize = 20;

/// What each round of Poseidon2 adds before its S-boxes.
#[derive(Clone, Debug)]
pub struct RoundConstants<F> {
    /// For the four full rounds at the start.
    pub initial: [[F; WIDTH]; FULL_ROUNDS / 2],
    /// One for each partial round.
    pub partial: Vec<F>,
    /// For the four full rounds at the end.
    pub terminal: [[F; WIDTH]; FULL_ROUNDS / 2],
}

plain! {
    /// `RoundConstants` in `cuda/hash/poseidon2.cuh`, which explains the forms.
    pub(crate) struct KernelConstants {
        full: [[i32; WIDTH]; FULL_ROUNDS],
        partial: [i32; MAX_PARTIAL_ROUNDS],
        opening: [[f64; WIDTH]; 2],
        partial_double: [f64; MAX_PARTIAL_ROUNDS],
        next: [[u32; WIDTH]; FULL_ROUNDS],
    }
}

plain! {
    /// The constants as `cuda/hash/warp.cuh` reads them.
    pub(crate) struct WarpPermutation<F: DeviceField> {
        full: [[F; WIDTH]; FULL_ROUNDS],
        partial: [F; MAX_PARTIAL_ROUNDS],
        diagonal: [F; WIDTH],
    }
}

impl<F: DeviceField> RoundConstants<F> {
    fn full(&self) -> [[F; WIDTH]; FULL_ROUNDS] {
        let half = FULL_ROUNDS / 2;
        array::from_fn(|round| [&self.initial, &self.terminal][round / half][round % half])
    }

    fn padded_partial(&self) -> [F; MAX_PARTIAL_ROUNDS] {
        array::from_fn(|round| self.partial.get(round).copied().unwrap_or_default())
    }

    pub(crate) fn for_warps(&self, diagonal: [F; WIDTH]) -> WarpPermutation<F> {
        WarpPermutation { full: self.full(), partial: self.padded_partial(), diagonal }
    }

    pub(crate) fn for_kernels(&self) -> KernelConstants {
        let p = F::ORDER_U32;
        let word_minus_p = |x: F| x.mul_2exp_u64(32).as_canonical_u32().wrapping_sub(p) as i32;
        let subnormal = |x: F| f64::from_bits(x.as_canonical_u64() + 4 * u64::from(p));
        let full = self.full();
        let next = |round: usize| match (round + 1) % (FULL_ROUNDS / 2) {
            0 => [0; WIDTH],
            _ => undo_external_layer(full[round + 1]).map(|x| x.as_canonical_u32()),
        };
        KernelConstants {
            full: full.map(|round| round.map(word_minus_p)),
            partial: self.padded_partial().map(word_minus_p),
            opening: [self.initial[0], self.terminal[0]].map(|round| round.map(subnormal)),
            partial_double: self.padded_partial().map(subnormal),
            next: array::from_fn(next),
        }
    }
}

/// The layer is (I + J) ⊗ circulant(2, 3, 1, 1), where J is all ones. The inverses of the two
/// factors are I − J/5 and circulant(−4, 3, −11, 17)/35.
fn undo_external_layer<F: DeviceField>(state: [F; WIDTH]) -> [F; WIDTH] {
    let circulant = [-4, 3, -11, 17].map(|entry| F::from_i8(entry) / F::from_u8(35));
    let column_sum = |i: usize| state.iter().skip(i % 4).step_by(4).copied().sum::<F>();
    let unmixed: [F; WIDTH] = array::from_fn(|i| state[i] - column_sum(i) / F::from_u8(5));
    array::from_fn(|i| (0..4).map(|j| circulant[j] * unmixed[i / 4 * 4 + (i + j) % 4]).sum())
}
