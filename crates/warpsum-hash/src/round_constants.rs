use std::array;

use warpsum_device::plain;
use warpsum_field::DeviceField;

use crate::{WIDTH, design::InternalLayer};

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
        partial_numbers: [u32; MAX_PARTIAL_ROUNDS],
        reopening: [u32; WIDTH],
        before: [[u32; WIDTH]; FULL_ROUNDS + 1],
    }
}

plain! {
    /// The constants as `cuda/hash/warp.cuh` reads them.
    pub(crate) struct WarpPermutation<F: DeviceField> {
        full: [[F; WIDTH]; FULL_ROUNDS],
        partial: [F; MAX_PARTIAL_ROUNDS],
        diagonal: [F; WIDTH],
        scale: F,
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

    pub(crate) fn for_warps(&self, layer: InternalLayer<F>) -> WarpPermutation<F> {
        let InternalLayer { diagonal, scale } = layer;
        WarpPermutation { full: self.full(), partial: self.padded_partial(), diagonal, scale }
    }

    pub(crate) fn for_kernels(&self, layer: InternalLayer<F>) -> KernelConstants {
        let word_minus_p =
            |x: F| x.mul_2exp_u64(32).as_canonical_u32().wrapping_sub(F::ORDER_U32) as i32;
        let number = |x: F| x.as_canonical_u32();
        let (full, partial) = (self.full(), self.padded_partial());
        let before = |round: usize| match round {
            0..=3 | 5..=7 => undo_external_layer(full[round]).map(number),
            _ => [0; WIDTH],
        };
        KernelConstants {
            full: full.map(|round| round.map(word_minus_p)),
            partial: partial.map(word_minus_p),
            partial_numbers: array::from_fn(|round| {
                let complement = if round > 0 { F::from_u32(u32::MAX) } else { F::ZERO };
                number(partial[round] / layer.scale.exp_u64(round as u64) - complement)
            }),
            reopening: self.terminal[0].map(number),
            before: array::from_fn(before),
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
