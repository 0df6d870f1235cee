//! From a run to the proofs of its segments, with every stage busy at once.
//!
//! ```text
//! meter ─▶ recorders ─▶ tracer ─▶ prover ─▶ keepers
//! ```
//!
//! After the meter, whose plans are tiny, a stage holds its result until the next one takes it. So
//! memory is bounded by the number of threads, however long the run.

use std::{num::NonZero, ops::Range, sync::OnceLock, thread};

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
    /// Whether the segment before was left out, so that the tracer does not know the memory.
    after_gap: bool,
    result: Sender<Recorded<A>>,
}

/// Where the tracer waits for a segment.
type Ticket<A> = (Range<u64>, Receiver<Recorded<A>>);

/// A stage ends when a neighbour hangs up, which happens only at the end or after a failure.
pub(crate) fn run<T: TraceMaker>(
    maker: &T,
    executor: &Executor<'_>,
    input: &Input,
    sink: &dyn Sink,
    prove: impl Fn(ProvingContext<T::Backend>) -> Result<SegmentProof>,
) -> Result<()> {
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    let failure = OnceLock::new();
    Crew::run(&failure, |crew| {
        let ((to_recorders, jobs), (to_tracer, tickets)) = (unbounded(), unbounded());
        let ((to_prover, traced), (to_keepers, proved)) = (bounded(0), bounded(0));
        crew.spawn("meter", move || {
            plan(crew.unless_failed(executor.plans(input)), sink, &to_recorders, &to_tracer)
        });
        for jobs in vec![jobs; T::RECORDERS.min(cores)] {
            crew.spawn("recorder", move || record::<T>(executor, input, crew.unless_failed(jobs)));
        }
        crew.spawn("tracer", move || {
            let mut tracer = Tracer::new(maker, executor.vm, executor.guest)?;
            for (instructions, ticket) in crew.unless_failed(tickets) {
                let Ok(recorded) = ticket.recv() else { break };
                if to_prover.send((instructions, tracer.trace(recorded)?)).is_err() {
                    break;
                }
            }
            Ok(())
        });
        for proved in vec![proved; KEEPERS] {
            crew.spawn("keeper", move || proved.iter().try_for_each(|segment| sink.keep(segment)));
        }

        for (instructions, segment) in crew.unless_failed(traced) {
            let proof = info_span!("segment").in_scope(|| prove(segment.traces))?;
            let public_values = segment.public_values;
            _ = to_keepers.send(ProvedSegment { instructions, proof, public_values });
        }
        Ok(())
    });
    failure.into_inner().map_or(Ok(()), Err)
}

fn plan<A>(
    plans: impl Iterator<Item = Result<Plan>>,
    sink: &dyn Sink,
    to_recorders: &Sender<Job<A>>,
    to_tracer: &Sender<Ticket<A>>,
) -> Result<()> {
    let mut traced_to = 0;
    for plan in plans {
        let plan = plan?;
        let instructions = instructions_of(&plan);
        if sink.wants(&instructions) {
            let (result, ticket) = bounded(0);
            _ = to_recorders.send(Job { plan, after_gap: instructions.start != traced_to, result });
            traced_to = instructions.end;
            _ = to_tracer.send((instructions, ticket));
        }
    }
    Ok(())
}

fn record<T: TraceMaker>(
    executor: &Executor<'_>,
    input: &Input,
    jobs: impl Iterator<Item = Job<T::Arena>>,
) -> Result<()> {
    let mut recorder = Recorder::new(executor, input);
    for Job { plan, after_gap, result } in jobs {
        _ = result.send(recorder.record::<T>(&plan, after_gap)?);
    }
    Ok(())
}
