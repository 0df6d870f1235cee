use p3_field::BasedVectorSpace;
use warpsum_device::{Buffer, Grid, Result, SpanMut, Stream, ensure_shape, kernel, plain};
use warpsum_field::{DeviceField, Ext};

use crate::{
    HashField, Poseidon2, RATE, WIDTH,
    round_constants::{KernelConstants, WarpPermutation},
};

/// Past this a field of 31 bits may hold no witness.
const MAX_GRINDING_BITS: usize = 26;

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
        permutation: WarpPermutation<F>,
        /// The kernels' own, and zero between launches.
        counters: [u64; 10],
        witness: u32,
    }
}

kernel! {
    unsafe struct Grind<'a, F: DeviceField> {
        constants: KernelConstants,
        transcript: SpanMut<'a, DeviceTranscript<F>>,
        witness: SpanMut<'a, F>,
        challenge: SpanMut<'a, Ext<F>>,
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
        let mut witness = stream.alloc(1)?;
        self.on_stream(stream)?.grind(bits, witness.span_mut(), SpanMut::EMPTY)?;
        let witness = witness.to_vec()?[0];
        self.observe(&[witness]);
        _ = self.sample();
        Ok(witness)
    }

    /// This transcript, for a kernel to continue.
    pub fn for_device(&self) -> DeviceTranscript<F> {
        let permutation = self.poseidon2.for_warps();
        DeviceTranscript {
            sponge: self.sponge,
            permutation,
            counters: [0; _],
            witness: F::ORDER_U32,
        }
    }

    /// This transcript in a buffer of its own, for kernels to continue.
    pub fn on_stream(&self, stream: &Stream) -> Result<StreamTranscript<F>> {
        Ok(StreamTranscript {
            poseidon2: self.poseidon2.clone(),
            state: stream.upload(&[self.for_device()])?,
        })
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

/// A transcript that queued kernels advance, with no wait for the host between them.
pub struct StreamTranscript<F: HashField> {
    poseidon2: Poseidon2<F>,
    state: Buffer<DeviceTranscript<F>>,
}

impl<F: HashField> StreamTranscript<F> {
    /// For a kernel that speaks.
    pub fn span_mut(&mut self) -> SpanMut<'_, DeviceTranscript<F>> {
        self.state.span_mut()
    }

    /// Queues [`Transcript::grind`] for at least one bit, and then draws `challenge` unless it is empty.
    pub fn grind(
        &mut self,
        bits: usize,
        witness: SpanMut<'_, F>,
        challenge: SpanMut<'_, Ext<F>>,
    ) -> Result<()> {
        ensure_shape!(
            (1..=MAX_GRINDING_BITS).contains(&bits),
            "a proof of work has {bits} bits; the limit is {MAX_GRINDING_BITS}"
        );
        ensure_shape!(!witness.is_empty(), "there is no room for the witness");
        let (stream, constants) = (self.state.stream().clone(), self.poseidon2.kernel_constants());
        let threads = (2 << bits).min(32 * stream.device().info().resident_warps);
        let kernel = Grind {
            constants,
            transcript: self.state.span_mut(),
            witness: stream.writes(witness)?,
            challenge: stream.writes(challenge)?,
            mask: (1 << bits) - 1,
        };
        stream.launch_variant(&kernel, self.poseidon2.variant(&stream), Grid::Threads(threads))
    }

    /// Waits for the stream, and lets `transcript` continue from here.
    pub fn finish(self, transcript: &mut Transcript<F>) -> Result<()> {
        self.state.to_vec().map(|state| transcript.resume(&state[0]))
    }
}
