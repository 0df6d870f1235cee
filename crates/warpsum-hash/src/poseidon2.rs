use std::{fmt, sync::Arc};

use p3_symmetric::{CryptographicPermutation, Permutation};
use warpsum_device::{Result, Stream, ensure_shape};
use warpsum_field::KoalaBear;

use crate::{
    HashField, RoundConstants, WIDTH,
    design::InternalLayer,
    round_constants::{KernelConstants, WarpPermutation},
};

/// Which of a GPU's pipes the kernels compute on. Both give the same digests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    /// Signed Montgomery products. Suits every device.
    Integer,
    /// Quotients in FP64. Faster on GPUs whose FP64 is fast, and very slow elsewhere.
    Double,
}

/// One Poseidon2 permutation, for the host and for kernels. Cheap to clone.
#[derive(Clone)]
pub struct Poseidon2<F: HashField> {
    shared: Arc<Shared<F>>,
    arithmetic: Option<Arithmetic>,
}

struct Shared<F: HashField> {
    constants: RoundConstants<F>,
    layer: InternalLayer<F>,
    #[cfg(target_arch = "x86_64")]
    avx2: Option<crate::avx2::Avx2Permutation>,
    for_warps: WarpPermutation<F>,
    for_kernels: KernelConstants,
}

impl Poseidon2<KoalaBear> {
    /// The permutation with SP1's internal layer and the caller's round constants. SP1's own are in
    /// `slop-koala-bear`.
    pub fn with_sp1_layer(constants: RoundConstants<KoalaBear>) -> Result<Self> {
        Self::checked(constants, InternalLayer::sp1())
    }
}

impl<F: HashField> Poseidon2<F> {
    /// Plonky3's permutation with the caller's round constants.
    pub fn new(constants: RoundConstants<F>) -> Result<Self> {
        Self::checked(constants, InternalLayer::plonky3())
    }

    /// Plonky3's permutation with its own constants.
    pub fn standard() -> Self {
        Self::of(F::standard_constants(), InternalLayer::plonky3())
    }

    fn checked(constants: RoundConstants<F>, layer: InternalLayer<F>) -> Result<Self> {
        let (given, rounds) = (constants.partial.len(), F::standard_constants().partial.len());
        ensure_shape!(given == rounds, "{} has {rounds} partial rounds, not {given}", F::NAME);
        Ok(Self::of(constants, layer))
    }

    fn of(constants: RoundConstants<F>, layer: InternalLayer<F>) -> Self {
        let shared = Shared {
            #[cfg(target_arch = "x86_64")]
            avx2: crate::avx2::Avx2Permutation::new(&constants, layer),
            for_warps: constants.for_warps(layer),
            for_kernels: constants.for_kernels(layer),
            constants,
            layer,
        };
        Self { shared: Arc::new(shared), arithmetic: None }
    }

    /// Uses `arithmetic` on every device, in place of the faster one for each.
    #[must_use]
    pub fn with_arithmetic(self, arithmetic: Arithmetic) -> Self {
        Self { arithmetic: Some(arithmetic), ..self }
    }

    /// Permutes one state on the host.
    pub fn permute(&self, state: &mut [F; WIDTH]) {
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = &self.shared.avx2 {
            return avx2.permute(state);
        }
        self.shared.layer.permute(&self.shared.constants, state);
    }

    pub(crate) fn for_warps(&self) -> WarpPermutation<F> {
        self.shared.for_warps
    }

    pub(crate) fn kernel_constants(&self) -> KernelConstants {
        self.shared.for_kernels
    }

    /// See `cuda/hash/arithmetic.cuh`.
    pub(crate) fn variant(&self, stream: &Stream) -> usize {
        let fast_fp64 = stream.device().info().gpu.as_ref().is_some_and(|gpu| gpu.fast_fp64);
        let faster = if fast_fp64 { Arithmetic::Double } else { Arithmetic::Integer };
        self.arithmetic.unwrap_or(faster) as usize + 2 * usize::from(self.shared.layer.is_sp1())
    }
}

impl<F: HashField> Permutation<[F; WIDTH]> for Poseidon2<F> {
    fn permute_mut(&self, state: &mut [F; WIDTH]) {
        Self::permute(self, state);
    }
}

impl<F: HashField> CryptographicPermutation<[F; WIDTH]> for Poseidon2<F> {}

impl<F: HashField> fmt::Debug for Poseidon2<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Poseidon2 over {}", F::NAME)
    }
}
