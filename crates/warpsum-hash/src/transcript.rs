use p3_field::BasedVectorSpace;
use warpsum_device::{Grid, Result, SpanMut, Stream, ensure_shape, kernel, plain};
use warpsum_field::{DeviceField, Ext};

use crate::{
    HashField, Poseidon2, RATE, WIDTH,
    round_constants::{FULL_ROUNDS, KernelConstants, MAX_PARTIAL_ROUNDS},
};

plain! {
    #[derive(Debug)]
    struct Sponge<F: DeviceField> {
        state: [F; WIDTH],
        /// How many inputs wait for the next permutation; below the rate.
        absorbed: u32,
        /// How many outputs of the last permutation are left.
        available: u32,
    }

    /// A transcript as kernels advance it, with `WarpTranscript` in `cuda/hash/transcript.cuh`.
    pub struct DeviceTranscript<F: DeviceField> {
        sponge: Sponge<F>,
        full: [[F; WIDTH]; FULL_ROUNDS],
        partial: [F; MAX_PARTIAL_ROUNDS],
        diagonal: [F; WIDTH],
    }
}

kernel! {
    unsafe struct Grind<'a, F: DeviceField> {
        constants: KernelConstants,
        least_found: SpanMut<'a, u32>,
        sponge: Sponge<F>,
        first: u32,
        mask: u32,
    }
}

/// The Fiat-Shamir transcript: a duplex sponge that overwrites its rate and does not pad.
#[derive(Clone, Debug)]
pub struct Transcript<F: HashField> {
    poseidon2: Poseidon2<F>,
    sponge: Sponge<F>,
}

impl<F: HashField> Transcript<F> {
    /// A transcript that has seen nothing.
    pub fn new(poseidon2: Poseidon2<F>) -> Self {
        Self { poseidon2, sponge: Sponge { state: [F::ZERO; WIDTH], absorbed: 0, available: 0 } }
    }

    /// Absorbs elements of the base field.
    pub fn observe(&mut self, values: &[F]) {
        for &value in values {
            self.sponge.state[self.sponge.absorbed as usize] = value;
            self.sponge.absorbed += 1;
            if self.sponge.absorbed == RATE as u32 {
                self.duplex();
            }
        }
    }

    /// Absorbs elements of the extension.
    pub fn observe_ext(&mut self, values: &[Ext<F>]) {
        values.iter().for_each(|value| self.observe(value.as_basis_coefficients_slice()));
    }

    /// Draws an element of the base field.
    pub fn sample(&mut self) -> F {
        if self.sponge.absorbed > 0 || self.sponge.available == 0 {
            self.duplex();
        }
        self.sponge.available -= 1;
        self.sponge.state[self.sponge.available as usize]
    }

    /// Draws a challenge.
    pub fn sample_ext(&mut self) -> Ext<F> {
        <Ext<F> as BasedVectorSpace<F>>::from_basis_coefficients_fn(|_| self.sample())
    }

    /// Draws the lowest `bits` bits of an element.
    pub fn sample_bits(&mut self, bits: usize) -> u32 {
        self.sample().as_canonical_u32() & ((1 << bits.min(31)) - 1)
    }

    /// Finds and absorbs the least witness after which `sample_bits(bits)` is zero, and draws that
    /// sample. With no bits the witness is zero and the transcript does not change.
    pub fn grind(&mut self, stream: &Stream, bits: usize) -> Result<F> {
        if bits == 0 {
            return Ok(F::ZERO);
        }
        let p = F::ORDER_U32;
        ensure_shape!(bits < F::bits(), "a proof of work of {bits} bits does not fit the field");
        // A batch holds a witness 98 times in 100.
        let batch = (4usize << bits).max(256);
        let mut least_found = stream.upload(&[p])?;
        for first in (0..p).step_by(batch) {
            let kernel = Grind {
                constants: self.poseidon2.kernel_constants(),
                least_found: least_found.span_mut(),
                sponge: self.sponge,
                first,
                mask: (1 << bits) - 1,
            };
            stream.launch_variant(&kernel, self.poseidon2.variant(stream), Grid::Threads(batch))?;
            if let Some(witness) = F::from_canonical_checked(least_found.to_vec()?[0]) {
                self.observe(&[witness]);
                _ = self.sample();
                return Ok(witness);
            }
        }
        Err(warpsum_device::Error::Shape(format!("no element is a proof of work of {bits} bits")))
    }

    /// This transcript, for a kernel to continue.
    pub fn for_device(&self) -> DeviceTranscript<F> {
        let constants = self.poseidon2.constants();
        DeviceTranscript {
            sponge: self.sponge,
            full: constants.full(),
            partial: constants.padded_partial(),
            diagonal: Poseidon2::diagonal(),
        }
    }

    /// Continues from where a kernel left off.
    pub fn resume(&mut self, advanced: &DeviceTranscript<F>) {
        self.sponge = advanced.sponge;
    }

    fn duplex(&mut self) {
        self.poseidon2.permute(&mut self.sponge.state);
        (self.sponge.absorbed, self.sponge.available) = (0, RATE as u32);
    }
}
