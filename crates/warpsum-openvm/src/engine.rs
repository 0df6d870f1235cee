use openvm_stark_backend::{
    StarkEngine, SystemParams,
    proof::Proof,
    prover::{Coordinator, DeviceMultiStarkProvingKey, Prover, ProvingContext},
};
use warpsum_device::Stream;

use crate::{Config, Error, WarpsumBackend, WarpsumDevice, WarpsumTranscript, check::check_traces};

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
        let engine = Self::with_stream(Ok(stream.clone()), params);
        engine.device.stream()?;
        Ok(engine)
    }

    fn with_stream(stream: warpsum_device::Result<Stream>, params: SystemParams) -> Self {
        Self {
            config: Config::default_from_params(params.clone()),
            device: WarpsumDevice::new(stream, params),
        }
    }
}

impl StarkEngine for WarpsumEngine {
    type SC = Config;
    type PB = WarpsumBackend;
    type PD = WarpsumDevice;
    type TS = WarpsumTranscript;

    fn new(params: SystemParams) -> Self {
        Self::with_stream(Stream::global(), params)
    }

    fn config(&self) -> &Config {
        &self.config
    }

    fn device(&self) -> &WarpsumDevice {
        &self.device
    }

    fn initial_transcript(&self) -> WarpsumTranscript {
        WarpsumTranscript::default()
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
