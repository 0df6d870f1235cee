//! A worker process, which is started again when it is needed after its death.

use std::{
    collections::BTreeSet,
    io, mem,
    net::Shutdown,
    os::{fd::OwnedFd, unix::net::UnixStream},
    process::{Child, Command, Stdio},
    sync::Arc,
    thread::JoinHandle,
};

use crossbeam_channel::Sender;
use parking_lot::{Mutex, MutexGuard};

use super::{
    TRIES,
    message::{Kind, Message, detach, writer},
};
use crate::{Error, Result};

pub(super) struct Process {
    command: Command,
    shared: Arc<Shared>,
    job: Option<Message>,
    listener: Option<(UnixStream, JoinHandle<()>)>,
}

struct Shared {
    name: String,
    replies: Sender<Message>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// While it lives.
    requests: Option<Sender<Message>>,
    unanswered: BTreeSet<u64>,
    /// Since its last proof.
    deaths: usize,
}

impl Process {
    pub(super) fn start(name: String, command: Command, replies: Sender<Message>) -> Result<Self> {
        let shared = Arc::new(Shared { name, replies, state: Mutex::default() });
        let mut process = Self { command, shared: shared.clone(), job: None, listener: None };
        process.revive(&mut shared.state()).map(|()| process)
    }

    /// The worker with the least gets the next task. One that keeps dying gets no task's last try.
    pub(super) fn load(&self) -> impl Ord + use<> {
        let state = self.shared.state();
        (state.deaths + 1 >= TRIES, state.unanswered.len())
    }

    pub(super) fn begin(&mut self, job: Message) {
        let mut state = self.shared.state();
        state.deaths = 0;
        state.send(self.job.insert(job).clone());
    }

    pub(super) fn submit(&mut self, task: Message) -> Result<()> {
        let shared = self.shared.clone();
        let mut state = shared.state();
        if state.requests.is_none() {
            self.revive(&mut state)?;
        }
        state.unanswered.insert(task.number);
        state.send(task);
        Ok(())
    }

    /// Ends the worker, and does not wait for that.
    pub(super) fn hang_up(&self) {
        _ = self.listener.as_ref().map(|(socket, _)| socket.shutdown(Shutdown::Both));
    }

    fn revive(&mut self, state: &mut State) -> Result<()> {
        let requests = self.spawn().map_err(|cause| {
            Error::Workers(format!("cannot start {}: {cause}", self.shared.name))
        })?;
        state.requests = Some(requests);
        self.job.iter().for_each(|job| state.send(job.clone()));
        Ok(())
    }

    fn spawn(&mut self) -> io::Result<Sender<Message>> {
        let (socket, theirs) = UnixStream::pair()?;
        let (requests, incoming) = (writer(socket.try_clone()?)?, socket.try_clone()?);
        let child = self.command.stdin(OwnedFd::from(theirs)).spawn();
        // Or the command would keep the worker's end open after the worker's death.
        self.command.stdin(Stdio::null());
        let (child, shared) = (child?, self.shared.clone());
        let listener = detach("listener", move || shared.listen(child, &incoming))?;
        self.listener = Some((socket, listener));
        Ok(requests)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.hang_up();
        _ = self.listener.take().map(|(_, listener)| listener.join());
    }
}

impl State {
    /// If the worker dies before it has read this, its listener fails the tasks.
    fn send(&self, request: Message) {
        _ = self.requests.as_ref().map(|requests| requests.send(request));
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Passes on a worker's proofs. When they stop, ends the worker and fails the tasks that it had.
    fn listen(&self, mut child: Child, socket: &UnixStream) {
        let last_words = loop {
            match Message::read(socket) {
                Ok(reply) if reply.kind == Kind::Proof => {
                    let mut state = self.state();
                    state.unanswered.remove(&reply.number);
                    state.deaths = 0;
                    _ = self.replies.send(reply);
                }
                other => break other.ok().map(|reply| reply.text()),
            }
        };
        // A process that is already exiting keeps its own status.
        let (status, name) = (child.kill().and_then(|()| child.wait()), &self.name);
        let cause = match (last_words, status) {
            (Some(words), _) => format!("{name} stopped: {words}"),
            (None, Ok(status)) => format!("{name} died ({status})"),
            (None, Err(error)) => format!("{name} is lost ({error})"),
        };
        let mut state = self.state();
        (state.requests, state.deaths) = (None, state.deaths + 1);
        for number in mem::take(&mut state.unanswered) {
            _ = self.replies.send(Message::new(Kind::Failed, number, cause.as_str()));
        }
    }
}
