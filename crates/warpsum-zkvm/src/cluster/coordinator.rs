//! Cuts a run into segments, hands them and the nodes above them to a pool, and verifies what
//! comes back.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
};

use crossbeam_channel::{Receiver, Sender, select, unbounded};

use super::{
    Pool, TRIES,
    job::{Job, Order},
    message::{Kind, Message},
    task::{Judge, Task, Work},
};
use crate::{
    AggregationKey, Checkpoint, Error, Guest, Input, Progress, Result, StarkProof, Vm,
    aggregation::{Frontier, Part},
    crew::{Crew, Failure},
    execution::{Executor, Plan, instructions_of},
    panics::caught,
    stored,
};

/// Has a [`Pool`] prove one run. It needs no device, and trusts no worker.
pub struct Coordinator<'a> {
    pool: &'a mut Pool,
    executor: Executor<'a>,
    input: &'a Input,
    aggregates: bool,
}

enum Event {
    Planned(Plan),
    Metered,
    /// With the reason, if its proof was refused.
    Judged(Task, Result<Option<String>>),
}

impl<'a> Coordinator<'a> {
    /// Tells the workers of the run, so that they set up while the caller does. If it `aggregates`,
    /// they make the keys for that too.
    pub fn new(
        pool: &'a mut Pool,
        (vm, guest, input): (&'a Vm, &'a Guest, &'a Input),
        aggregates: bool,
    ) -> Result<Self> {
        let executor = Executor::new(vm, guest)?;
        pool.begin(Job::message(vm, guest, input, aggregates, pool.max_memory)?);
        Ok(Self { pool, executor, input, aggregates })
    }

    /// As [`Checkpoint::prove`], for a checkpoint of the same run. A run that aggregates needs the
    /// VM's `key` to verify its nodes, and returns the aggregated proof.
    pub fn prove(
        self,
        checkpoint: &Checkpoint<'_>,
        key: Option<&AggregationKey>,
        watch: impl Fn(Progress) + Sync,
    ) -> Result<(Progress, Option<StarkProof>)> {
        let Self { pool, executor, input, aggregates } = self;
        if aggregates != key.is_some() {
            return Err(Error::Workers("a run takes a key if and only if it aggregates".into()));
        }
        let mut root = None;
        let progress = checkpoint.fill(watch, |segments| {
            let (judge, failure) = (Judge { checkpoint, segments, key }, Failure::new());
            Crew::run(&failure, |crew| {
                let (to_board, events) = unbounded();
                let (executor, from_meter) = (&executor, to_board.clone());
                crew.spawn("meter", move || {
                    let metered = caught(Error::Vm, || {
                        for plan in crew.unless_failed(executor.plans(input)) {
                            _ = from_meter.send(Ok(Event::Planned(plan?)));
                        }
                        Ok(Event::Metered)
                    });
                    _ = from_meter.send(metered);
                    Ok(())
                });
                root = Board::new(pool, judge).run(&to_board, &events)?;
                Ok(())
            });
            failure.into_result()
        })?;
        Ok((progress, root.map(|root| checkpoint.stark_proof_at(&root)).transpose()?))
    }
}

/// Where every task of a run stands.
struct Board<'a> {
    pool: &'a mut Pool,
    judge: Judge<'a>,
    /// Nodes come first, from the highest, and then segments in the order of the run.
    waiting: BTreeMap<(Reverse<usize>, usize), Task>,
    with_workers: HashMap<u64, Task>,
    frontier: Frontier,
    segments: usize,
    /// The tasks whose proofs are not yet kept, and the metering.
    unfinished: usize,
    last_warning: String,
}

impl<'a> Board<'a> {
    fn new(pool: &'a mut Pool, judge: Judge<'a>) -> Self {
        let (waiting, with_workers, frontier, last_warning) = Default::default();
        Self {
            pool,
            judge,
            waiting,
            with_workers,
            frontier,
            segments: 0,
            unfinished: 1,
            last_warning,
        }
    }

    /// Returns the root of the tree, if there is one.
    fn run(
        mut self,
        to_board: &Sender<Result<Event>>,
        events: &Receiver<Result<Event>>,
    ) -> Result<Option<Part>> {
        let (judge, replies) = (self.judge, self.pool.replies.clone());
        let gone = || Error::Workers("the workers have gone".into());
        rayon::in_place_scope(|judges| {
            while self.unfinished > 0 {
                self.hand_out()?;
                select! {
                    recv(events) -> event => self.on_event(event.map_err(|_| gone())??)?,
                    recv(replies) -> reply => {
                        let reply = reply.map_err(|_| gone())?;
                        if let Some(task) = self.on_reply(&reply)? {
                            judges.spawn(move |_| {
                                let verdict = judge.keep_if_sound(&task.part, &reply.body);
                                _ = to_board.send(Ok(Event::Judged(task, verdict)));
                            });
                        }
                    }
                }
            }
            Ok(self.frontier.root().cloned())
        })
    }

    fn hand_out(&mut self) -> Result<()> {
        while self.with_workers.len() < self.pool.room
            && let Some((_, task)) = self.waiting.pop_first()
        {
            let order = match &task.work {
                Work::Segment(plan) => Order::Segment(plan.clone()),
                Work::Node(children) => {
                    let proofs = children.iter().map(|child| self.judge.checkpoint.proof_at(child));
                    Order::Node { level: task.part.level, children: proofs.collect::<Result<_>>()? }
                }
            };
            self.with_workers.insert(self.pool.submit(stored::encode(&order)?)?, task);
        }
        Ok(())
    }

    fn on_event(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Planned(plan) => {
                let part =
                    Part { level: 0, index: self.segments, instructions: instructions_of(&plan) };
                self.segments += 1;
                let wanted = self.judge.segments.wants(&part.instructions);
                self.add(Task::new(part, Work::Segment(plan)), wanted);
            }
            Event::Metered => {
                self.unfinished -= 1;
                self.frontier.set_segments(self.segments);
            }
            Event::Judged(task, verdict) => match verdict? {
                Some(refusal) => self.try_again(task, refusal)?,
                None => {
                    self.unfinished -= 1;
                    self.frontier.add(task.part);
                }
            },
        }
        while self.judge.key.is_some()
            && let Some((node, children)) = self.frontier.take_ready()
        {
            let wanted = self.judge.checkpoint.proof_at(&node).is_err();
            self.add(Task::new(node, Work::Node(children)), wanted);
        }
        Ok(())
    }

    /// Returns the task that the reply claims to prove.
    fn on_reply(&mut self, reply: &Message) -> Result<Option<Task>> {
        match reply.kind {
            Kind::Proof => return Ok(self.with_workers.remove(&reply.number)),
            Kind::Room => self.pool.room = reply.number as usize,
            Kind::Failed => {
                let task = self.with_workers.remove(&reply.number);
                task.map(|task| self.try_again(task, reply.text())).transpose()?;
            }
            Kind::Stopped | Kind::Job | Kind::Task => {
                let task = self.with_workers.get(&reply.number);
                let subject = task.map(|task| format!("{task} ")).unwrap_or_default();
                return Err(Error::Workers(subject + &reply.text()));
            }
        }
        Ok(None)
    }

    /// A task that is not `wanted` has a proof from an earlier run.
    fn add(&mut self, task: Task, wanted: bool) {
        if wanted {
            self.unfinished += 1;
            self.queue(task);
        } else {
            self.frontier.add(task.part);
        }
    }

    fn queue(&mut self, task: Task) {
        self.waiting.insert((Reverse(task.part.level), task.part.index), task);
    }

    fn try_again(&mut self, mut task: Task, cause: String) -> Result<()> {
        task.failures += 1;
        if task.failures == TRIES {
            return Err(Error::Workers(format!("{task} failed {TRIES} times: {cause}")));
        }
        // A worker's death fails all its tasks alike.
        if cause != self.last_warning {
            tracing::warn!("trying {task} again: {cause}");
            self.last_warning = cause;
        }
        self.queue(task);
        Ok(())
    }
}
