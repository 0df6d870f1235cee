use std::cell::Cell;

use openvm_stark_backend::{
    StarkEngine, SystemParams,
    proof::Proof,
    prover::{Coordinator, DeviceMultiStarkProvingKey, Prover, ProvingContext},
};
use warpsum_device::Stream;
use warpsum_hash::{Arithmetic, Poseidon2, Transcript};

use crate::{
    Config, Error, WarpsumBackend, WarpsumDevice, WarpsumTranscript, cast::F, check::check_traces,
    share_traces, transcript::POSEIDON2,
};

/// A [`StarkEngine`] that proves on a Warpsum device.
///
/// [`StarkEngine::new`] uses the device that `WARPSUM_DEVICE` names: by default the first GPU, if the
/// `cuda` feature is on and the machine has one. Key generation and verification are OpenVM's own.
#[derive(Clone, Debug)]
pub struct WarpsumEngine {
    config: Config,
    device: WarpsumDevice,
}

impl WarpsumEngine {
    /// An engine that proves on `stream`.
    pub fn on(stream: &Stream, params: SystemParams) -> Result<Self, Error> {
        Self::with_stream(Ok(stream.clone()), params, POSEIDON2.clone()).checked()
    }

    /// The same engine, hashing with `arithmetic` whichever is faster on its device.
    pub fn with_arithmetic(self, arithmetic: Arithmetic) -> Result<Self, Error> {
        let (stream, poseidon2) =
            (self.device.stream()?.clone(), POSEIDON2.clone().with_arithmetic(arithmetic));
        Self::with_stream(Ok(stream), self.device.params, poseidon2).checked()
    }

    /// The least [budget](warpsum_device::Device::set_budget) under which `traces` can be proved,
    /// counting them and all else that the device holds now. It comes from a rehearsal of the
    /// proof, which allocates nothing. With more room, a proof keeps more and is faster.
    pub fn least_memory(
        &self,
        key: &DeviceMultiStarkProvingKey<WarpsumBackend>,
        traces: &ProvingContext<WarpsumBackend>,
    ) -> Result<usize, Error> {
        // The device holds an engine's own tables already.
        let tables = Cell::new(0);
        let rehearse = |stream: &Stream| {
            let engine = Self::on(stream, self.device.params.clone())?;
            tables.set(stream.device().memory_usage().in_use);
            engine.prove(key, share_traces(traces)).map(drop)
        };
        Ok(self.device.stream()?.device().least_budget(rehearse, Error::of_device)? - tables.get())
    }

    fn checked(self) -> Result<Self, Error> {
        self.device.stream()?;
        Ok(self)
    }

    fn with_stream(
        stream: warpsum_device::Result<Stream>,
        params: SystemParams,
        poseidon2: Poseidon2<F>,
    ) -> Self {
        Self {
            config: Config::default_from_params(params.clone()),
            device: WarpsumDevice::new(stream, params, poseidon2),
        }
    }
}

impl StarkEngine for WarpsumEngine {
    type SC = Config;
    type PB = WarpsumBackend;
    type PD = WarpsumDevice;
    type TS = WarpsumTranscript;

    fn new(params: SystemParams) -> Self {
        Self::with_stream(Stream::global(), params, POSEIDON2.clone())
    }

    fn config(&self) -> &Config {
        &self.config
    }

    fn device(&self) -> &WarpsumDevice {
        &self.device
    }

    fn initial_transcript(&self) -> WarpsumTranscript {
        WarpsumTranscript(Transcript::new(self.device.poseidon2.clone()))
    }

    fn prover_from_transcript(
        &self,
        transcript: WarpsumTranscript,
    ) -> Coordinator<Config, WarpsumBackend, WarpsumDevice, WarpsumTranscript> {
        Coordinator::new(WarpsumBackend, self.device.clone(), transcript)
    }

    fn prove(
        &self,
        key: &DeviceMultiStarkProvingKey<WarpsumBackend>,
        traces: ProvingContext<WarpsumBackend>,
    ) -> Result<Proof<Config>, Error> {
        self.device.stream()?;
        check_traces(self.params(), key, &traces)?;
        self.prover().prove(key, traces)
    }
}
