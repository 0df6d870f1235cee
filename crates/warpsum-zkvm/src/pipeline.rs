//! From a run to the proofs of its segments, with every stage busy at once.
//!
//! ```text
//! meter ─▶ recorders ─▶ tracer ─▶ prover ─▶ keepers
//! ```
//!
//! After the meter, whose plans are tiny, a stage holds its result until the next one takes it. So
//! memory is bounded by the number of threads, however long the run.

use std::{num::NonZero, ops::Range, thread};

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};
use openvm_stark_backend::prover::ProvingContext;
use serde::{Deserialize, Serialize};
use tracing::info_span;

use crate::{
    Input, PublicValues, Result, SegmentProof,
    crew::Crew,
    execution::{Executor, Plan, Recorded, Recorder, instructions_of},
    traces::{TraceMaker, Tracer},
};

/// Verifying a segment takes about as long as proving it.
const KEEPERS: usize = 4;

/// The proof of one segment of a run.
#[derive(Clone, Serialize, Deserialize)]
pub struct ProvedSegment {
    /// The positions in the run of the instructions that it proves.
    pub instructions: Range<u64>,
    /// OpenVM's proof of them.
    pub proof: SegmentProof,
    /// In the last segment: the public values, with their path to the final memory's root.
    pub public_values: Option<PublicValues>,
}

/// Chooses the segments of a run to prove, and takes their proofs.
pub trait Sink: Sync {
    /// Whether to prove the segment with these instructions. It is asked of each, in order.
    fn wants(&self, instructions: &Range<u64>) -> bool;

    /// Takes a proof. Calls come from several threads, in any order, while proving goes on.
    fn keep(&self, segment: ProvedSegment) -> Result<()>;
}

struct Job<A> {
    plan: Plan,
    /// Whether it does not follow the last one traced, so that the tracer does not know the memory.
    after_gap: bool,
    result: Sender<Recorded<A>>,
}

/// Where the tracer waits for a segment.
type Ticket<L, A> = (L, Range<u64>, Receiver<Recorded<A>>);

/// Takes a proof, with the label that its plan came with.
pub(crate) type Keep<'a, L> = dyn Fn(L, ProvedSegment) -> Result<()> + Sync + 'a;

/// Proves the planned segments of one run, which go fastest in the run's order.
///
/// A stage ends when a neighbour hangs up, which happens only at the end or after a failure.
pub(crate) fn run<'scope, T: TraceMaker, L: Send + 'scope>(
    crew: Crew<'scope, '_>,
    maker: &'scope T,
    (executor, input): (&'scope Executor<'_>, &'scope Input),
    plans: Receiver<(L, Plan)>,
    keep: &'scope Keep<'_, L>,
    prove: impl Fn(ProvingContext<T::Backend>) -> Result<SegmentProof>,
) -> Result<()> {
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    let ((to_recorders, jobs), (to_tracer, tickets)) = (unbounded(), unbounded());
    let ((to_prover, traced), (to_keepers, proved)) = (bounded(0), bounded(0));
    crew.spawn("usher", move || {
        usher(plans, &to_recorders, &to_tracer);
        Ok(())
    });
    let first = Recorder::new(executor, input);
    for jobs in vec![jobs; T::RECORDERS.min(cores)] {
        let recorder = first.another();
        crew.spawn("recorder", move || record::<T>(recorder, crew.unless_failed(jobs)));
    }
    crew.spawn("tracer", move || {
        let mut tracer = Tracer::new(maker, executor.vm, executor.guest)?;
        for (label, instructions, ticket) in crew.unless_failed(tickets) {
            let Ok(recorded) = ticket.recv() else { break };
            if to_prover.send((label, instructions, tracer.trace(recorded)?)).is_err() {
                break;
            }
        }
        Ok(())
    });
    for proved in vec![proved; KEEPERS] {
        crew.spawn("keeper", move || {
            proved.iter().try_for_each(|(label, segment)| keep(label, segment))
        });
    }

    for (label, instructions, segment) in crew.unless_failed(traced) {
        let proof = info_span!("segment").in_scope(|| prove(segment.traces))?;
        let public_values = segment.public_values;
        _ = to_keepers.send((label, ProvedSegment { instructions, proof, public_values }));
    }
    Ok(())
}

/// Gives each segment to the next free recorder, and tells the tracer their order.
fn usher<L, A>(
    plans: Receiver<(L, Plan)>,
    to_recorders: &Sender<Job<A>>,
    to_tracer: &Sender<Ticket<L, A>>,
) {
    let mut traced_to = 0;
    for (label, plan) in plans {
        let (instructions, (result, ticket)) = (instructions_of(&plan), bounded(0));
        _ = to_recorders.send(Job { plan, after_gap: instructions.start != traced_to, result });
        traced_to = instructions.end;
        _ = to_tracer.send((label, instructions, ticket));
    }
}

fn record<T: TraceMaker>(
    mut recorder: Recorder<'_>,
    jobs: impl Iterator<Item = Job<T::Arena>>,
) -> Result<()> {
    for Job { plan, after_gap, result } in jobs {
        _ = result.send(recorder.record::<T>(&plan, after_gap)?);
    }
    Ok(())
}
