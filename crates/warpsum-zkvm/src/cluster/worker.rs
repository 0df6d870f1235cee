//! Proves what it is sent on one device, and stays warm from job to job.

use std::{io, os::unix::net::UnixStream, sync::OnceLock};

use crossbeam_channel::{Receiver, unbounded};
use parking_lot::Mutex;
use serde::Serialize;
use warpsum_device::Stream;
use warpsum_openvm::WarpsumEngine;

use super::{
    job::{Job, Order},
    message::{Kind, Message, detach, reader},
};
use crate::{
    Aggregator, Error, MemoryLimit, Prover, Result, SegmentProof, Vm,
    crew::{Crew, Failure},
    panics::caught,
    prover::Keys,
    stored,
};

/// Works for the [`Pool`](super::Pool) at the other end of `socket`, on the stream that `open` returns.
/// `explain` puts a failure into the words that the pool gets.
///
/// Returns at once when the pool hangs up, or when the pool has been told of a failure, after which
/// a GPU cannot be trusted. Threads may still be proving, so the process should then exit.
pub fn serve(
    socket: UnixStream,
    open: impl FnOnce() -> Result<Stream> + Send + 'static,
    explain: fn(Error) -> String,
) -> io::Result<()> {
    let (stop, stopped) = unbounded();
    let hung_up = stop.clone();
    let requests = reader(socket.try_clone()?, move || _ = hung_up.send(()))?;
    detach("worker", move || {
        let link = Link { requests, socket: Mutex::new(socket) };
        if let Err(error) = caught(Error::Vm, || link.work(&open()?)) {
            link.send(&Message::new(Kind::Stopped, 0, explain(error)));
        }
        _ = stop.send(());
    })?;
    _ = stopped.recv();
    Ok(())
}

struct Link {
    requests: Receiver<Message>,
    socket: Mutex<UnixStream>,
}

/// What is kept for as long as the jobs are of one VM and one limit on memory.
struct Warm<'a> {
    stream: &'a Stream,
    vm: &'a Vm,
    aggregator: OnceLock<Aggregator>,
}

/// A task's number, and a node's level and children.
type NodeTask = (u64, usize, Vec<SegmentProof>);

impl Link {
    fn work(&self, stream: &Stream) -> Result<()> {
        let free = MemoryLimit::free_on(stream.device())?;
        let mut next = self.requests.recv().ok().as_ref().map(Job::read).transpose()?;
        while let Some(first) = &next {
            let ((vm, max_memory), setup) = (first.make_vm()?, first.setup.clone());
            stream.device().set_budget(free.at_most(max_memory).budget_for(&vm));
            let keys =
                Keys::new(&WarpsumEngine::on(stream, vm.key().params.clone())?, stream, &vm)?;
            let warm = Warm { stream, vm: &vm, aggregator: OnceLock::new() };
            while let Some(first) = next.as_ref().filter(|job| job.setup == setup) {
                let (guest, same_guest) = (first.make_guest()?, first.guest.clone());
                let prover = Prover::with_keys(&keys, &vm, &guest)?;
                while let Some(job) = next.take_if(|j| j.setup == setup && j.guest == same_guest) {
                    next = self.run(job, &prover, &warm)?;
                }
            }
        }
        Ok(())
    }

    /// Answers every task of a job, and returns the job that follows it.
    fn run(&self, job: Job, prover: &Prover<'_>, warm: &Warm<'_>) -> Result<Option<Job>> {
        let (aggregates, input) = (job.aggregates, job.into_input());
        let (mut next, failure) = (None, Failure::new());
        let keep = |number, segment| self.answer(number, &segment);
        Crew::run(&failure, |crew| {
            let ((to_pipeline, plans), (to_lanes, nodes)) = (unbounded(), unbounded());
            let next = &mut next;
            crew.spawn("sorter", move || {
                for request in crew.received(self.requests.clone()) {
                    if request.kind == Kind::Job {
                        return Job::read(&request).map(|job| *next = Some(job));
                    }
                    match stored::decode(&request.body)? {
                        Order::Segment(plan) => _ = to_pipeline.send((request.number, plan)),
                        Order::Node { level, children } => {
                            _ = to_lanes.send((request.number, level, children));
                        }
                    }
                }
                Ok(())
            });
            if aggregates {
                crew.spawn("aggregator", move || self.aggregate(crew, warm, nodes));
            }
            prover.prove_plans(crew, &input, plans, &keep)
        });
        failure.into_result().map(|()| next)
    }

    fn aggregate<'scope>(
        &'scope self,
        crew: Crew<'scope, '_>,
        warm: &'scope Warm<'_>,
        nodes: Receiver<NodeTask>,
    ) -> Result<()> {
        let aggregator = match warm.aggregator.get() {
            Some(made) => made,
            None => {
                let made = Aggregator::new(&warm.stream.device().stream()?, warm.vm)?;
                warm.aggregator.get_or_init(|| made)
            }
        };
        for nodes in vec![nodes; aggregator.lanes] {
            crew.spawn("aggregator", move || {
                crew.unless_failed(nodes).try_for_each(|(number, level, children)| {
                    self.answer(number, &aggregator.prove_node(level, &children)?)
                })
            });
        }
        Ok(())
    }

    fn answer(&self, number: u64, proof: &impl Serialize) -> Result<()> {
        stored::encode(proof).map(|body| self.send(&Message::new(Kind::Proof, number, body)))
    }

    /// If the pool has gone, the reader finds that too.
    fn send(&self, reply: &Message) {
        _ = reply.write(&*self.socket.lock());
    }
}
