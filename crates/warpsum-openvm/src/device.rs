//! The three steps of a proof, as OpenVM's coordinator calls them.

use std::sync::Arc;

use openvm_stark_backend::{
    SystemParams,
    proof::{BatchConstraintProof, GkrProof, StackingProof, WhirProof},
    prover::{
        AirProvingContext, CommittedTraceData, DeviceMultiStarkProvingKey, DeviceStarkProvingKey,
        MultiRapProver, OpeningProver, ProverDevice, ProvingContext, TraceCommitter,
    },
};
use openvm_stark_sdk::config::baby_bear_poseidon2 as theirs;
use warpsum_device::Stream;
use warpsum_hash::Poseidon2;
use warpsum_pcs::{Scheme, Shape, reduction::Claimed, whir};
use warpsum_zerocheck::Trace;

use crate::{
    Config, DeviceTrace, Error, PcsData, WarpsumBackend, WarpsumTranscript,
    cast::{Cast, F, cast, cast_vec},
    error::deferred,
    proof,
};

/// The [`ProverDevice`] of [`WarpsumEngine`](crate::WarpsumEngine). Clones share a stream.
#[derive(Clone, Debug)]
pub struct WarpsumDevice {
    pub(crate) params: SystemParams,
    pub(crate) poseidon2: Poseidon2<F>,
    ready: Result<Arc<(Stream, Scheme<F>)>, Error>,
}

impl WarpsumDevice {
    pub(crate) fn new(
        stream: warpsum_device::Result<Stream>,
        params: SystemParams,
        poseidon2: Poseidon2<F>,
    ) -> Self {
        let shape = shape(&params);
        let with_scheme =
            |stream| Scheme::new(&stream, shape, poseidon2.clone()).map(|s| Arc::new((stream, s)));
        Self { params, ready: stream.and_then(with_scheme).map_err(Error::from), poseidon2 }
    }

    /// The stream that proofs run on, or why the engine could not be set up.
    pub fn stream(&self) -> Result<&Stream, Error> {
        deferred(&self.ready).map(|ready| &ready.0)
    }

    fn scheme(&self) -> Result<&Scheme<F>, Error> {
        deferred(&self.ready).map(|ready| &ready.1)
    }
}

impl ProverDevice<WarpsumBackend, WarpsumTranscript> for WarpsumDevice {
    type Error = Error;
    type DeviceCtx = ();

    fn device_ctx(&self) -> &() {
        &()
    }
}

impl TraceCommitter<WarpsumBackend> for WarpsumDevice {
    type Error = Error;

    fn commit(&self, traces: &[&DeviceTrace]) -> Result<(theirs::Digest, PcsData), Error> {
        let matrices =
            traces.iter().map(|trace| deferred(&trace.matrix)).collect::<Result<Vec<_>, _>>()?;
        let commitment = self.scheme()?.commit(&matrices)?;
        Ok((commitment.root().cast(), PcsData(Ok(commitment))))
    }
}

/// The parts of a trace that have commitments of their own: preprocessed, then cached.
fn own_commitments<'a>(
    key: &'a DeviceStarkProvingKey<WarpsumBackend>,
    trace: &'a AirProvingContext<WarpsumBackend>,
) -> impl Iterator<Item = &'a CommittedTraceData<WarpsumBackend>> {
    key.preprocessed_data.iter().chain(&trace.cached_mains)
}

impl MultiRapProver<WarpsumBackend, WarpsumTranscript> for WarpsumDevice {
    type PartialProof = (GkrProof<Config>, BatchConstraintProof<Config>);
    type Artifacts = Vec<theirs::EF>;
    type Error = Error;

    fn prove_rap_constraints(
        &self,
        transcript: &mut WarpsumTranscript,
        key: &DeviceMultiStarkProvingKey<WarpsumBackend>,
        context: &ProvingContext<WarpsumBackend>,
        _common: &PcsData,
    ) -> Result<(Self::PartialProof, Self::Artifacts), Error> {
        let mut traces = Vec::with_capacity(context.per_trace.len());
        for (id, trace) in &context.per_trace {
            let air = &key.per_air[*id];
            let parts = [&trace.common_main]
                .into_iter()
                .chain(own_commitments(air, trace).map(|own| &own.trace));
            traces.push(Trace {
                air: deferred(&air.other_data.0)?,
                parts: parts.map(|part| deferred(&part.matrix)).collect::<Result<_, _>>()?,
                public_values: cast(&trace.public_values),
            });
        }
        let settings = warpsum_zerocheck::Settings {
            log_skip: key.params.l_skip,
            degree: key.max_constraint_degree,
            grinding_bits: key.params.logup.pow_bits,
        };
        let proof = warpsum_zerocheck::prove(self.stream()?, settings, &traces, &mut transcript.0)?;
        Ok((proof::constraints(&proof), cast_vec(&proof.point)))
    }
}

impl OpeningProver<WarpsumBackend, WarpsumTranscript> for WarpsumDevice {
    type OpeningProof = (StackingProof<Config>, WhirProof<Config>);
    type OpeningPoints = Vec<theirs::EF>;
    type Error = Error;

    fn prove_openings(
        &self,
        transcript: &mut WarpsumTranscript,
        key: &DeviceMultiStarkProvingKey<WarpsumBackend>,
        context: ProvingContext<WarpsumBackend>,
        common: PcsData,
        point: Vec<theirs::EF>,
    ) -> Result<Self::OpeningProof, Error> {
        let mut claimed = vec![Claimed { commitment: deferred(&common.0)?, rotates: Vec::new() }];
        for (id, trace) in &context.per_trace {
            let rotates = key.per_air[*id].vk.params.need_rot;
            claimed[0].rotates.push(rotates);
            for own in own_commitments(&key.per_air[*id], trace) {
                claimed
                    .push(Claimed { commitment: deferred(&own.data.0)?, rotates: vec![rotates] });
            }
        }
        let commitments = Vec::from_iter(claimed.iter().map(|claimed| claimed.commitment));
        let (width, limit) =
            (commitments.iter().map(|c| c.width()).sum::<usize>(), self.params.w_stack);
        if width > limit {
            return Err(Error::Traces(format!(
                "the traces stack to {width} columns, and w_stack is {limit}"
            )));
        }

        let scheme = self.scheme()?;
        let reduced = scheme.reduce(&claimed, cast(&point), &mut transcript.0)?;
        let settings = whir_settings(&self.params);
        let opened = scheme.open(&settings, &commitments, &reduced.point, &mut transcript.0)?;
        Ok((proof::stacking(&reduced), proof::whir(&opened)))
    }
}

pub(crate) fn shape(params: &SystemParams) -> Shape {
    Shape {
        log_skip: params.l_skip,
        log_height: params.log_stacked_height(),
        log_blowup: params.log_blowup,
        log_fold: params.k_whir(),
    }
}

pub(crate) fn whir_settings(SystemParams { whir, .. }: &SystemParams) -> whir::Settings {
    whir::Settings {
        queries: whir.rounds.iter().map(|round| round.num_queries).collect(),
        batching_bits: whir.mu_pow_bits,
        folding_bits: whir.folding_pow_bits,
        query_bits: whir.query_phase_pow_bits,
    }
}
