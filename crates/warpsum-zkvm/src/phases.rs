//! Adds up the time spent in `tracing` spans.

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::Arc,
    thread::{self, ThreadId},
    time::{Duration, Instant},
};

use parking_lot::{Mutex, MutexGuard};
use tracing::{Subscriber, span::Id};
use tracing_subscriber::{Layer, layer::Context, registry::LookupSpan};

/// The spans of one segment's proof, in order.
pub const PROVER_PHASES: [&str; 7] =
    ["encode", "merkle", "logup_gkr", "round_0", "later_rounds", "stacked_reduction", "whir"];

/// The spans that take a segment from the guest to its prover, in order.
pub const PIPELINE_PHASES: [&str; 5] = ["metering", "replay", "recording", "traces", "upload"];

/// The spans of aggregation. A node's proof has the [`PROVER_PHASES`] inside it.
pub const AGGREGATION_PHASES: [&str; 3] = ["aggregation_keys", "node_traces", "node_proofs"];

/// A `tracing` layer that times the spans with the given names, summed over all threads. One such
/// span inside another on the same thread counts towards the outer one.
#[derive(Clone)]
pub struct PhaseTimer {
    state: Arc<Mutex<State>>,
    at_boundary: Arc<dyn Fn() + Send + Sync>,
}

struct State {
    totals: Vec<(&'static str, Duration)>,
    open: HashMap<ThreadId, (Id, usize, Instant)>,
}

impl PhaseTimer {
    /// Times the spans called `names`.
    pub fn new(names: impl IntoIterator<Item = &'static str>) -> Self {
        let totals = names.into_iter().map(|name| (name, Duration::ZERO)).collect();
        Self {
            state: Arc::new(Mutex::new(State { totals, open: HashMap::new() })),
            at_boundary: Arc::new(|| ()),
        }
    }

    /// Calls `wait` before each reading of the clock, for spans that end before their GPU work does.
    #[must_use]
    pub fn waiting_with(self, wait: impl Fn() + Send + Sync + 'static) -> Self {
        Self { at_boundary: Arc::new(wait), ..self }
    }

    /// The time in each phase so far, in the order of the names.
    pub fn totals(&self) -> Vec<(&'static str, Duration)> {
        self.state().totals.clone()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    fn now(&self) -> Instant {
        (self.at_boundary)();
        Instant::now()
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for PhaseTimer {
    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        let (name, mut state) = (context.metadata(id).map(|span| span.name()), self.state());
        let phase = state.totals.iter().position(|&(own, _)| Some(own) == name);
        // OpenVM's helper threads enter the span that started them, which is already being timed.
        if let Some(phase) = phase.filter(|_| state.open.values().all(|(open, ..)| open != id)) {
            let thread = state.open.entry(thread::current().id());
            thread.or_insert_with(|| (id.clone(), phase, self.now()));
        }
    }

    fn on_exit(&self, id: &Id, _context: Context<'_, S>) {
        let State { totals, open } = &mut *self.state();
        if let Entry::Occupied(thread) = open.entry(thread::current().id())
            && thread.get().0 == *id
        {
            let (_, phase, start) = thread.remove();
            totals[phase].1 += self.now() - start;
        }
    }
}
