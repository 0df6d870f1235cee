//! The proof of a real guest's first segment, from traces that are already on the device.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Instant,
};

use anyhow::{Context, Result};
use openvm_stark_backend::{StarkEngine, proof::Proof, prover::DeviceDataTransporter};
use openvm_stark_sdk::config::baby_bear_poseidon2::BabyBearPoseidon2RefEngine;
use tracing_subscriber::layer::SubscriberExt;
use warpsum_device::Stream;
use warpsum_openvm::{Config, WarpsumEngine};
use warpsum_zkvm::{Guest, Input, LOG_HEIGHTS, PROVER_PHASES, PhaseTimer, Segment, Vm, app_params};

use crate::{
    Options,
    measurement::{Figures, Measurement, Peer, median},
};

/// Segments are cut by the CPU engine's estimate of memory, which is above the GPU engine's. With
/// this limit a Fibonacci run of 12 million instructions is one segment at h = 24.
const TALLEST_SEGMENT_MEMORY: usize = 20 << 30;

pub struct SegmentCase {
    guest: String,
    elf: PathBuf,
    input: Input,
    log_height: usize,
    /// The peer's milliseconds on an H100, for when it does not run.
    recorded: Option<f64>,
}

/// What both provers are given.
pub struct Job {
    pub vm: Vm,
    pub guest: Guest,
    pub segment: Segment,
}

impl SegmentCase {
    pub fn standard(guests: &Path) -> Result<Vec<Self>> {
        let email = guests.join("regex/regex_email.txt");
        let email = fs::read(&email).with_context(|| format!("cannot read {}", email.display()))?;
        let fibonacci = "fibonacci/elf/openvm-fibonacci-program.elf";
        let keccak = "keccak256_iter/elf/openvm-keccak256-iter-program.elf";
        let cases = [
            ("fibonacci", fibonacci, &800_000u64.to_le_bytes()[..], 21, 167.0),
            ("regex", "regex/elf/openvm-regex-program.elf", &email, 21, 263.0),
            ("keccak", keccak, &4096u64.to_le_bytes(), 21, 540.0),
            ("fibonacci", fibonacci, &800_000u64.to_le_bytes(), 24, 560.0),
        ];
        Ok(Vec::from(cases.map(|(guest, elf, input, log_height, recorded)| Self {
            guest: guest.to_owned(),
            elf: guests.join(elf),
            input: Input::from_bytes(input),
            log_height,
            recorded: Some(recorded),
        })))
    }

    pub fn custom(elf: &Path, input: Input, log_height: usize) -> Self {
        let guest = elf.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        Self { guest, elf: elf.to_owned(), input, log_height, recorded: None }
    }

    pub fn name(&self) -> String {
        format!("segment/{}-{}", self.guest, self.log_height)
    }

    pub fn measure(&self, stream: &Stream, options: &Options) -> Result<Measurement> {
        let (mut vm, guest) = (Vm::new(app_params(self.log_height)?)?, Guest::read(&self.elf)?);
        if self.log_height == *LOG_HEIGHTS.end() {
            vm = vm.with_segment_memory(TALLEST_SEGMENT_MEMORY);
        }
        let segment =
            vm.execute(&guest, &self.input)?.next().context("the run has no segment")??;
        let job = Job { vm, guest, segment };
        let ours = job.measure(stream, options.runs)?;
        let peer = match options.no_peer {
            #[cfg(feature = "peer")]
            false => Peer::Measured(crate::peer::measure(&job, options.runs)?),
            _ => self.recorded.map_or(Peer::None, Peer::Recorded),
        };
        Ok(Measurement {
            ours,
            peer,
            note: format!("{} million cells", job.segment.cells() / 1_000_000),
        })
    }
}

impl Job {
    fn measure(&self, stream: &Stream, runs: u32) -> Result<Figures> {
        let engine = WarpsumEngine::on(stream, self.vm.key().params.clone())?;
        let device = engine.device();
        let key = device.transport_pk_to_device(self.vm.key());
        let program = device.commit_cached(device.upload_rows(&self.guest.trace())?)?;
        median(runs, || {
            let traces = self.segment.upload(&program, |rows| device.upload_rows(rows))?;
            stream.synchronize()?;
            stream.device().reset_peak();
            let figures =
                self.time(Some(PhaseTimer::new(PROVER_PHASES)), || engine.prove(&key, traces))?;
            Ok(Figures { peak_bytes: Some(stream.device().memory_usage().peak), ..figures })
        })
    }

    /// Times one proof, then checks it with OpenVM's verifier.
    pub fn time<E>(
        &self,
        timer: Option<PhaseTimer>,
        prove: impl FnOnce() -> Result<Proof<Config>, E>,
    ) -> Result<Figures>
    where
        anyhow::Error: From<E>,
    {
        let watching = timer.clone().map(|timer| {
            tracing::subscriber::set_default(tracing_subscriber::registry().with(timer))
        });
        let start = Instant::now();
        let proof = prove()?;
        let time = start.elapsed();
        drop(watching);

        let verifier: BabyBearPoseidon2RefEngine = StarkEngine::new(self.vm.key().params.clone());
        verifier.verify(&self.vm.key().get_vk(), &proof).context("a timed proof did not verify")?;
        Ok(Figures {
            time,
            peak_bytes: None,
            phases: timer.map(|timer| timer.totals()).unwrap_or_default(),
        })
    }
}
