//! One proof to time, from traces that are already on the device.

use std::{error::Error, sync::Arc};

use anyhow::{Context, Result};
use openvm_stark_backend::{
    StarkEngine,
    keygen::types::MultiStarkProvingKey,
    p3_matrix::dense::RowMajorMatrix,
    prover::{
        AirProvingContext, CommittedTraceData, DeviceDataTransporter, DeviceMultiStarkProvingKey,
        ProverBackend, ProvingContext, TraceCommitter,
    },
};
use openvm_stark_sdk::config::baby_bear_poseidon2::{
    BabyBearPoseidon2CpuEngine, BabyBearPoseidon2RefEngine, F,
};
use warpsum_device::Stream;
use warpsum_hash::Arithmetic;
use warpsum_openvm::{Config, WarpsumEngine, share_traces};
use warpsum_zkvm::{PROVER_PHASES, PhaseTimer, Segment};

use crate::{
    Options,
    measurement::{Figures, Measurement, Peer, median, timed, warm},
};

/// Room for what generated kernels keep on the device, once they are compiled.
const GENERATED_TABLES: usize = 8 << 20;

pub enum Traces {
    Segment { program: RowMajorMatrix<F>, segment: Segment },
    Air { rows: RowMajorMatrix<F>, public_values: Vec<F> },
}

/// What both provers are given.
pub struct Job {
    pub key: MultiStarkProvingKey<Config>,
    pub traces: Traces,
    /// The peer's milliseconds on an H100.
    pub recorded: Option<f64>,
    pub arithmetic: Option<Arithmetic>,
    /// Whether each prover saves what memory it can: ours to its least, and the peer as by default.
    pub is_lean: bool,
}

/// A job on one engine's device.
pub struct Loaded<'a, E: StarkEngine> {
    job: &'a Job,
    engine: &'a E,
    key: DeviceMultiStarkProvingKey<E::PB>,
    traces: ProvingContext<E::PB>,
}

impl Job {
    pub fn new(key: MultiStarkProvingKey<Config>, traces: Traces) -> Self {
        Self { key, traces, recorded: None, arithmetic: None, is_lean: false }
    }

    pub fn load<'a, E>(
        &'a self,
        engine: &'a E,
        upload: impl Fn(&RowMajorMatrix<F>) -> Result<<E::PB as ProverBackend>::Matrix>,
    ) -> Result<Loaded<'a, E>>
    where
        E: StarkEngine<
                SC = Config,
                PB: ProverBackend<Matrix: Clone>,
                PD: TraceCommitter<E::PB, Error: Error + Send + Sync + 'static>,
            >,
    {
        let traces = match &self.traces {
            Traces::Air { rows, public_values } => ProvingContext::new(vec![(
                0,
                AirProvingContext::simple(upload(rows)?, public_values.clone()),
            )]),
            Traces::Segment { program, segment } => {
                let trace = upload(program)?;
                let (commitment, data) = engine.device().commit(&[&trace])?;
                segment.upload(
                    &CommittedTraceData { commitment, trace, data: Arc::new(data) },
                    upload,
                )?
            }
        };
        Ok(Loaded {
            job: self,
            engine,
            key: engine.device().transport_pk_to_device(&self.key),
            traces,
        })
    }

    pub(crate) fn measure(&self, stream: &Stream, options: &Options) -> Result<Measurement> {
        let ours = self.measure_ours(stream, options.runs)?;
        let peer = match options.no_peer {
            false if stream.device().info().gpu.is_none() => {
                Peer::Measured(self.measure_on_cpu(options.runs)?)
            }
            #[cfg(feature = "peer")]
            false => Peer::of(crate::peer::segment(self, options.runs)),
            _ => self.recorded.map_or(Peer::None, Peer::Recorded),
        };
        let cells = match &self.traces {
            Traces::Segment { segment, .. } => segment.cells(),
            Traces::Air { rows, .. } => rows.values.len(),
        };
        Ok(Measurement { ours, peer, note: format!("{cells} cells") })
    }

    /// OpenVM's CPU prover.
    fn measure_on_cpu(&self, runs: u32) -> Result<Figures> {
        let engine: BabyBearPoseidon2CpuEngine = StarkEngine::new(self.key.params.clone());
        let loaded = self.load(&engine, |rows| Ok(rows.clone()))?;
        median(runs, || loaded.prove(loaded.traces(), None))
    }

    fn measure_ours(&self, stream: &Stream, runs: u32) -> Result<Figures> {
        let engine = WarpsumEngine::on(stream, self.key.params.clone())?;
        let engine =
            self.arithmetic.into_iter().try_fold(engine, WarpsumEngine::with_arithmetic)?;
        let loaded = self.load(&engine, |rows| Ok(engine.device().upload_rows(rows)?))?;
        if self.is_lean {
            stream
                .device()
                .set_budget(engine.least_memory(&loaded.key, &loaded.traces)? + GENERATED_TABLES);
        }
        stream.synchronize()?;

        warm(stream, runs, || loaded.prove(loaded.traces(), Some(PhaseTimer::new(PROVER_PHASES))))
    }
}

impl<E: StarkEngine<SC = Config, PB: ProverBackend<Matrix: Clone>>> Loaded<'_, E> {
    /// More handles on the same device memory.
    pub fn traces(&self) -> ProvingContext<E::PB> {
        share_traces(&self.traces)
    }

    /// The last handles, so that a prover can free each trace when it is done with it.
    #[cfg(feature = "peer")]
    pub fn take_traces(&mut self) -> ProvingContext<E::PB> {
        ProvingContext::new(std::mem::take(&mut self.traces.per_trace))
    }

    /// Times one proof, then checks it with OpenVM's verifier.
    pub fn prove(
        &self,
        traces: ProvingContext<E::PB>,
        timer: Option<PhaseTimer>,
    ) -> Result<Figures> {
        let (proof, figures) = timed(timer, || self.engine.prove(&self.key, traces))?;
        let verifier: BabyBearPoseidon2RefEngine = StarkEngine::new(self.job.key.params.clone());
        verifier.verify(&self.job.key.get_vk(), &proof).context("its proof did not verify")?;
        Ok(figures)
    }
}
