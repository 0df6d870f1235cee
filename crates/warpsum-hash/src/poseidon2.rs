use std::{array, fmt, sync::Arc};

use p3_baby_bear::{self as baby_bear, BabyBear};
use p3_poseidon2::{ExternalLayerConstants, GenericPoseidon2LinearLayers};
use p3_symmetric::Permutation;
use warpsum_device::{Result, Stream, ensure_shape};
use warpsum_field::DeviceField;

use crate::{
    RoundConstants, WIDTH,
    round_constants::{KernelConstants, WarpPermutation},
};

/// A field with a Poseidon2 design in `cuda/hash/poseidon2.cuh`.
pub trait HashField: DeviceField {
    /// Plonky3's permutation, for the host.
    type Permutation: Permutation<[Self; WIDTH]> + Send + Sync;
    /// Plonky3's linear layers.
    type Layers: GenericPoseidon2LinearLayers<WIDTH>;

    /// The constants that Plonky3 publishes.
    fn standard_constants() -> RoundConstants<Self>;
    /// The host's permutation with these constants.
    fn permutation(constants: &RoundConstants<Self>) -> Self::Permutation;
}

impl HashField for BabyBear {
    type Permutation = baby_bear::Poseidon2BabyBear<WIDTH>;
    type Layers = baby_bear::GenericPoseidon2LinearLayersBabyBear;

    fn standard_constants() -> RoundConstants<Self> {
        RoundConstants {
            initial: baby_bear::BABYBEAR_POSEIDON2_RC_16_EXTERNAL_INITIAL,
            partial: baby_bear::BABYBEAR_POSEIDON2_RC_16_INTERNAL.to_vec(),
            terminal: baby_bear::BABYBEAR_POSEIDON2_RC_16_EXTERNAL_FINAL,
        }
    }

    fn permutation(constants: &RoundConstants<Self>) -> Self::Permutation {
        let full = ExternalLayerConstants::new(constants.initial.into(), constants.terminal.into());
        Self::Permutation::new(full, constants.partial.clone())
    }
}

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
    permutation: F::Permutation,
    #[cfg(target_arch = "x86_64")]
    avx2: Option<crate::avx2::Avx2Permutation>,
    for_warps: WarpPermutation<F>,
    for_kernels: KernelConstants,
}

impl<F: HashField> Poseidon2<F> {
    /// The permutation with the caller's round constants.
    pub fn new(constants: RoundConstants<F>) -> Result<Self> {
        let (given, rounds) = (constants.partial.len(), F::standard_constants().partial.len());
        ensure_shape!(given == rounds, "{} has {rounds} partial rounds, not {given}", F::NAME);
        Ok(Self::with_constants(constants))
    }

    /// The permutation with Plonky3's constants.
    pub fn standard() -> Self {
        Self::with_constants(F::standard_constants())
    }

    fn with_constants(constants: RoundConstants<F>) -> Self {
        let shared = Shared {
            permutation: F::permutation(&constants),
            #[cfg(target_arch = "x86_64")]
            avx2: crate::avx2::Avx2Permutation::new(&constants, Self::diagonal()),
            for_warps: constants.for_warps(Self::diagonal()),
            for_kernels: constants.for_kernels(),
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
        self.shared.permutation.permute_mut(state);
    }

    pub(crate) fn for_warps(&self) -> WarpPermutation<F> {
        self.shared.for_warps
    }

    pub(crate) fn kernel_constants(&self) -> KernelConstants {
        self.shared.for_kernels
    }

    /// The internal layer is this diagonal plus a matrix of ones.
    fn diagonal() -> [F; WIDTH] {
        array::from_fn(|i| {
            let mut unit = array::from_fn(|j| F::from_bool(i == j));
            F::Layers::internal_linear_layer(&mut unit);
            unit[i] - F::ONE
        })
    }

    pub(crate) fn variant(&self, stream: &Stream) -> usize {
        let fast_fp64 = stream.device().info().gpu.as_ref().is_some_and(|gpu| gpu.fast_fp64);
        let faster = if fast_fp64 { Arithmetic::Double } else { Arithmetic::Integer };
        self.arithmetic.unwrap_or(faster) as usize
    }
}

impl<F: HashField> fmt::Debug for Poseidon2<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Poseidon2 over {}", F::NAME)
    }
}
