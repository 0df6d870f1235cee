//! What a case measured, and how it is printed.

use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::{Map, Value, json};
use tracing_subscriber::{filter::LevelFilter, layer::SubscriberExt};
use warpsum_device::{Stream, wait_for_compilers};
use warpsum_zkvm::PhaseTimer;

/// One implementation's figures. Each of its timed results has been checked.
#[derive(Default)]
pub struct Figures {
    pub time: Duration,
    pub peak_bytes: Option<usize>,
    pub phases: Vec<(&'static str, Duration)>,
    /// The first proof of the process.
    pub first: Option<Duration>,
    /// From the start of that proof until every generated kernel was compiled.
    pub until_compiled: Option<Duration>,
}

pub enum Peer {
    None,
    Measured(Figures),
    #[cfg_attr(not(feature = "peer"), expect(dead_code))]
    Failed(String),
    /// The peer did not run; this is its time in milliseconds on an H100.
    Recorded(f64),
}

pub struct Measurement {
    pub ours: Figures,
    pub peer: Peer,
    /// The size of the job, or a rate.
    pub note: String,
}

/// Runs once to warm up and then `runs` times, and returns the run with the median time.
pub fn median(runs: u32, mut run: impl FnMut() -> Result<Figures>) -> Result<Figures> {
    run()?;
    median_when_warm(runs, run)
}

pub fn median_when_warm(runs: u32, mut run: impl FnMut() -> Result<Figures>) -> Result<Figures> {
    let mut all = (0..runs).map(|_| run()).collect::<Result<Vec<_>>>()?;
    all.sort_by_key(|figures| figures.time);
    Ok(all.swap_remove(all.len() / 2))
}

/// The first run, and the median of those after the generated kernels are ready.
pub fn warm(stream: &Stream, runs: u32, run: impl Fn() -> Result<Figures>) -> Result<Figures> {
    let start = Instant::now();
    let first = Some(run()?.time);
    wait_for_compilers();
    let until_compiled = Some(start.elapsed());
    let figures = median(runs, || {
        stream.device().reset_peak();
        let figures = run()?;
        Ok(Figures { peak_bytes: Some(stream.device().memory_usage().peak), ..figures })
    })?;
    stream.device().trim()?;
    Ok(Figures { first, until_compiled, ..figures })
}

/// Times `work`, and its phases if there is a timer for them.
pub fn timed<T, E>(
    timer: Option<PhaseTimer>,
    work: impl FnOnce() -> Result<T, E>,
) -> Result<(T, Figures), E> {
    // OpenVM's interpreter has a finer event for every instruction.
    let spans = |timer| tracing_subscriber::registry().with(LevelFilter::INFO).with(timer);
    let _watching = timer.clone().map(|timer| tracing::subscriber::set_default(spans(timer)));
    let start = Instant::now();
    let (result, time) = (work()?, start.elapsed());
    let phases = timer.map(|timer| timer.totals()).unwrap_or_default();
    Ok((result, Figures { time, phases, ..Figures::default() }))
}

#[cfg(feature = "peer")]
impl Peer {
    pub fn of(outcome: Result<Figures>) -> Self {
        outcome.map_or_else(|error| Self::Failed(format!("{error:#}")), Self::Measured)
    }
}

fn milliseconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1e3
}

impl Figures {
    /// The better of two settings' figures. The process's first proof was this one's.
    #[cfg(feature = "peer")]
    pub fn or_faster(self, other: Self) -> Self {
        if self.time <= other.time { self } else { Self { first: self.first, ..other } }
    }

    fn phases_json(&self) -> Map<String, Value> {
        self.phases
            .iter()
            .map(|&(name, time)| (name.to_owned(), milliseconds(time).into()))
            .collect()
    }

    fn peak_gib(&self) -> Option<f64> {
        self.peak_bytes.map(|bytes| bytes as f64 / f64::from(1 << 30))
    }
}

impl Measurement {
    fn peer(&self) -> (Option<f64>, Option<&Figures>) {
        match &self.peer {
            Peer::None | Peer::Failed(_) => (None, None),
            Peer::Measured(figures) => (Some(milliseconds(figures.time)), Some(figures)),
            Peer::Recorded(time) => (Some(*time), None),
        }
    }

    pub fn json(&self, case: &str, gpu: &str) -> Value {
        let (peer_ms, peer) = self.peer();
        json!({
            "case": case,
            "ms": milliseconds(self.ours.time),
            "peer_ms": peer_ms,
            "peer_source": peer_ms.map(|_| if peer.is_some() { "this run" } else { "recorded on an H100" }),
            "peak_bytes": self.ours.peak_bytes,
            "peer_peak_bytes": peer.and_then(|peer| peer.peak_bytes),
            "phases_ms": self.ours.phases_json(),
            "peer_phases_ms": peer.map(Figures::phases_json),
            "first_ms": self.ours.first.map(milliseconds),
            "peer_first_ms": peer.and_then(|peer| peer.first).map(milliseconds),
            "until_compiled_ms": self.ours.until_compiled.map(milliseconds),
            "peer_error": if let Peer::Failed(error) = &self.peer { Some(error) } else { None },
            "checked": true,
            "gpu": gpu,
            "note": self.note,
        })
    }

    pub fn table(&self, case: &str, gpu: &str) -> String {
        let row = |name: &str, ours: f64, theirs: Option<f64>| {
            let theirs = theirs.map(|theirs| format!("{theirs:>10.2}{:>8.2}x", theirs / ours));
            format!("  {name:<20}{ours:>10.2}{}\n", theirs.unwrap_or_default())
        };
        let (peer_ms, peer) = self.peer();
        let heading = match &self.peer {
            Peer::None => "",
            Peer::Measured(_) => "      peer",
            Peer::Failed(error) => &format!("      peer failed: {error}"),
            Peer::Recorded(_) => "      peer (not run; recorded on an H100)",
        };
        let mut table = format!("{case}: {}, on {gpu}\n{:>32}{heading}\n", self.note, "warpsum");
        for &(name, time) in &self.ours.phases {
            let theirs = peer.and_then(|peer| peer.phases.iter().find(|phase| phase.0 == name));
            table += &row(name, milliseconds(time), theirs.map(|phase| milliseconds(phase.1)));
        }
        table += &row("whole, ms", milliseconds(self.ours.time), peer_ms);
        if let Some(peak) = self.ours.peak_gib() {
            table += &row("peak, GiB", peak, peer.and_then(Figures::peak_gib));
        }
        if let (Some(first), Some(until_compiled)) = (self.ours.first, self.ours.until_compiled) {
            table += &row(
                "first proof, ms",
                milliseconds(first),
                peer.and_then(|peer| peer.first).map(milliseconds),
            );
            table += &row("until compiled, s", until_compiled.as_secs_f64(), None);
        }
        table
    }
}
