use std::sync::LazyLock;

use openvm_stark_backend::{
    FiatShamirTranscript,
    p3_symmetric::{CryptographicPermutation, Permutation},
};
use openvm_stark_sdk::config::baby_bear_poseidon2 as theirs;
use warpsum_hash::{Poseidon2, Transcript, WIDTH};

use crate::{
    Config,
    cast::{Cast, F},
};

pub(crate) static POSEIDON2: LazyLock<Poseidon2<F>> = LazyLock::new(Poseidon2::standard);

/// OpenVM's duplex sponge, in a form that kernels can continue.
#[derive(Clone, Debug)]
pub struct WarpsumTranscript(pub(crate) Transcript<F>);

impl Default for WarpsumTranscript {
    fn default() -> Self {
        Self(Transcript::new(POSEIDON2.clone()))
    }
}

impl WarpsumTranscript {
    /// Lets OpenVM's code continue one of our transcripts.
    pub(crate) fn lend<T>(transcript: &mut Transcript<F>, work: impl FnOnce(&mut Self) -> T) -> T {
        let mut lent = Self(transcript.clone());
        let result = work(&mut lent);
        *transcript = lent.0;
        result
    }
}

impl FiatShamirTranscript<Config> for WarpsumTranscript {
    fn observe(&mut self, value: theirs::F) {
        self.0.observe(&[value.cast()]);
    }

    fn sample(&mut self) -> theirs::F {
        self.0.sample().cast()
    }

    fn observe_commit(&mut self, digest: theirs::Digest) {
        self.0.observe(&digest.cast());
    }
}

/// OpenVM's Poseidon2 for its own sponges, in AVX2 where the host has that.
#[derive(Clone, Copy, Debug, Default)]
pub struct HostPermutation;

impl Permutation<[theirs::F; WIDTH]> for HostPermutation {
    fn permute_mut(&self, state: &mut [theirs::F; WIDTH]) {
        let mut ours = state.cast();
        POSEIDON2.permute(&mut ours);
        *state = ours.cast();
    }
}

impl CryptographicPermutation<[theirs::F; WIDTH]> for HostPermutation {}
