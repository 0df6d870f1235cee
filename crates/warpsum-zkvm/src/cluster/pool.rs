//! Workers, as a coordinator sees them.

use std::{io, os::unix::net::UnixStream, process::Command};

use crossbeam_channel::{Receiver, Sender, unbounded};

use super::{
    message::{Kind, Message, reader, writer},
    process::Process,
};
use crate::{Error, Result};

/// One for each of a worker's recorders, its tracer and its prover.
const TASKS_PER_WORKER: usize = 10;

/// Workers that outlive a job, so that the next one finds them warm.
pub struct Pool {
    workers: Workers,
    pub(super) replies: Receiver<Message>,
    /// How many tasks it takes at once.
    pub(super) room: usize,
    pub(super) max_memory: Option<usize>,
    /// No number is used twice, so a late answer to an earlier job is known as such.
    last_task: u64,
}

enum Workers {
    Processes(Vec<Process>),
    Relayed(Sender<Message>),
}

impl Pool {
    /// Starts workers on this machine, which end when the pool is dropped. Each has a name for
    /// errors, and a command that calls [`serve`](super::serve) on its stdin, as `warpsum work` does.
    pub fn spawn(workers: impl IntoIterator<Item = (String, Command)>) -> Result<Self> {
        let (to_coordinator, replies) = unbounded();
        let start = |(name, command)| Process::start(name, command, to_coordinator.clone());
        let all = workers.into_iter().map(start).collect::<Result<Vec<_>>>()?;
        match all.len() * TASKS_PER_WORKER {
            0 => Err(Error::Workers("a pool needs a worker".into())),
            room => Ok(Self {
                workers: Workers::Processes(all),
                replies,
                room,
                max_memory: None,
                last_task: 0,
            }),
        }
    }

    /// The workers behind `socket`, where `warpsum-ray` stands between them and the coordinator.
    pub fn relayed(socket: UnixStream) -> io::Result<Self> {
        let workers = Workers::Relayed(writer(socket.try_clone()?)?);
        Ok(Self {
            workers,
            replies: reader(socket, || ())?,
            room: 0,
            max_memory: None,
            last_task: 0,
        })
    }

    /// Holds each worker to a [`MemoryLimit`](crate::MemoryLimit) of `bytes`, and not only to what
    /// is free on its device.
    #[must_use]
    pub fn with_max_memory(self, bytes: Option<usize>) -> Self {
        Self { max_memory: bytes, ..self }
    }

    pub(super) fn begin(&mut self, job: Message) {
        match &mut self.workers {
            Workers::Processes(all) => all.iter_mut().for_each(|worker| worker.begin(job.clone())),
            Workers::Relayed(requests) => _ = requests.send(job),
        }
    }

    /// Returns the number that the answer will have.
    pub(super) fn submit(&mut self, order: Vec<u8>) -> Result<u64> {
        self.last_task += 1;
        let task = Message::new(Kind::Task, self.last_task, order);
        match &mut self.workers {
            Workers::Processes(all) => {
                let idlest = all.iter_mut().min_by_key(|worker| worker.load());
                idlest.map(|worker| worker.submit(task)).transpose()?;
            }
            Workers::Relayed(requests) => _ = requests.send(task),
        }
        Ok(self.last_task)
    }
}

/// A process takes a while to give up its GPU, so all are told before any is waited for.
impl Drop for Workers {
    fn drop(&mut self) {
        if let Self::Processes(all) = self {
            all.iter().for_each(Process::hang_up);
        }
    }
}
