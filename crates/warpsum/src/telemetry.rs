//! Where Warpsum's `tracing` output goes: warnings to stderr, and spans to the phase timer and the timeline.

use std::{
    fs::File,
    io::{self, Read, Seek},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use tracing::Level;
use tracing_chrome::{ChromeLayerBuilder, FlushGuard};
use tracing_subscriber::{
    Layer, filter::Targets, fmt, layer::SubscriberExt, util::SubscriberInitExt,
};
use warpsum_files::{check_writable, write_whole};
use warpsum_zkvm::{AGGREGATION_PHASES, PIPELINE_PHASES, PROVER_PHASES, PhaseTimer};

pub struct Telemetry {
    pub timer: PhaseTimer,
    timeline: Option<Timeline>,
}

/// Events gather in a nameless file, so that a killed run leaves nothing half written.
struct Timeline {
    path: PathBuf,
    events: File,
    writer: FlushGuard,
}

impl Telemetry {
    pub fn start(trace: Option<&Path>) -> Result<Self> {
        let stages: [&[_]; _] = [
            &["key", "program"],
            &PIPELINE_PHASES,
            &PROVER_PHASES,
            &AGGREGATION_PHASES,
            &["verification"],
        ];
        let timer = PhaseTimer::new(stages.concat());
        let record = |path: &Path| {
            check_writable(path)?;
            let events =
                tempfile::tempfile().context("cannot make a temporary file for the timeline")?;
            let (layer, writer) = ChromeLayerBuilder::new()
                .writer(events.try_clone()?)
                .include_locations(false)
                .build();
            anyhow::Ok((layer, Timeline { path: path.to_owned(), events, writer }))
        };
        let (recorder, timeline) = trace.map(record).transpose()?.unzip();

        let ours = |level| Targets::new().with_target("warpsum", level);
        let warnings =
            fmt::layer().with_writer(io::stderr).with_ansi(false).without_time().with_target(false);
        tracing_subscriber::registry()
            .with(timer.clone().with_filter(ours(Level::INFO)))
            .with(recorder.map(|recorder| {
                recorder.with_filter(ours(Level::INFO).with_target("openvm", Level::INFO))
            }))
            .with(warnings.with_filter(ours(Level::WARN)))
            .init();
        Ok(Self { timer, timeline })
    }

    /// Writes the timeline, if one was asked for.
    pub fn finish(self) -> Result<()> {
        let Some(Timeline { path, mut events, writer }) = self.timeline else { return Ok(()) };
        drop(writer);
        let mut json = Vec::new();
        events.rewind().and_then(|()| events.read_to_end(&mut json))?;
        Ok(write_whole(&path, &json)?)
    }
}
