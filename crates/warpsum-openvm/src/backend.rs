//! The types that OpenVM's generic code holds for us.

use openvm_stark_backend::prover::{
    AirProvingContext, MatrixDimensions, ProverBackend, ProvingContext,
};
use openvm_stark_sdk::config::baby_bear_poseidon2 as theirs;
use warpsum_field::Matrix;
use warpsum_pcs::Commitment;
use warpsum_zerocheck::Air;

use crate::{
    Error,
    cast::{Cast, F},
    error::deferred,
};

/// The [`ProverBackend`] of [`WarpsumEngine`](crate::WarpsumEngine).
#[derive(Clone, Copy, Debug, Default)]
pub struct WarpsumBackend;

impl ProverBackend for WarpsumBackend {
    const CHALLENGE_EXT_DEGREE: u8 = theirs::D_EF as u8;

    type Val = theirs::F;
    type Challenge = theirs::EF;
    type Commitment = theirs::Digest;
    type Matrix = DeviceTrace;
    type OtherAirData = AirRules;
    type PcsData = PcsData;
}

/// A trace on the device. Clones share its memory.
#[derive(Clone, Debug)]
pub struct DeviceTrace {
    pub(crate) height: usize,
    pub(crate) width: usize,
    pub(crate) matrix: Result<Matrix<F>, Error>,
}

impl From<Matrix<F>> for DeviceTrace {
    fn from(matrix: Matrix<F>) -> Self {
        Self { height: matrix.height(), width: matrix.width(), matrix: Ok(matrix) }
    }
}

impl MatrixDimensions for DeviceTrace {
    fn height(&self) -> usize {
        self.height
    }

    fn width(&self) -> usize {
        self.width
    }
}

/// More handles on the same device memory, since a proof takes its traces.
pub fn share_traces<B: ProverBackend<Matrix: Clone>>(
    traces: &ProvingContext<B>,
) -> ProvingContext<B> {
    let share = |(air, trace): &(usize, AirProvingContext<B>)| {
        let AirProvingContext { cached_mains, common_main, public_values } = trace;
        (
            *air,
            AirProvingContext::new(
                cached_mains.clone(),
                common_main.clone(),
                public_values.clone(),
            ),
        )
    };
    ProvingContext::new(traces.per_trace.iter().map(share).collect())
}

/// An AIR's constraints, compiled and on the device.
pub struct AirRules(pub(crate) Result<Air<F>, Error>);

/// What the prover keeps of a commitment.
#[derive(Debug)]
pub struct PcsData(pub(crate) Result<Commitment<F>, Error>);

impl PcsData {
    /// The commitment, or why it could not be made.
    pub fn root(&self) -> Result<theirs::Digest, Error> {
        deferred(&self.0).map(|commitment| commitment.root().cast())
    }
}
