//! What a coordinator, its pool and their workers say to each other, over a Unix socket.
//!
//! A message is a kind, a number and a length, in 1, 8 and 8 bytes from the lowest, and then that
//! many bytes. `warpsum_ray/message.py` is its twin.

use std::{
    io::{self, ErrorKind, Read, Write},
    os::unix::net::UnixStream,
    sync::Arc,
    thread::{self, JoinHandle},
};

use crossbeam_channel::{Receiver, Sender, unbounded};

/// The most that `warpsum_files` decodes.
pub(super) const MAX_BODY_BYTES: usize = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// The tasks that follow are of this [`Job`](super::job::Job).
    Job,
    /// An [`Order`](super::job::Order), which one `Proof` or `Failed` of the same number answers.
    Task,
    Proof,
    /// Why a task has no proof, as text. It may be tried again.
    Failed,
    /// The number is how many tasks the pool takes at once from now on.
    Room,
    /// Why the sender has stopped, as text. Its number is that of the task to blame, or 0.
    Stopped,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Message {
    pub(super) kind: Kind,
    pub(super) number: u64,
    pub(super) body: Arc<Vec<u8>>,
}

impl Message {
    pub(super) fn new(kind: Kind, number: u64, body: impl Into<Vec<u8>>) -> Self {
        Self { kind, number, body: Arc::new(body.into()) }
    }

    pub(super) fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    /// Fails too when the other side has hung up.
    pub(super) fn read(mut from: impl Read) -> io::Result<Self> {
        use Kind::*;
        let (mut kind, mut number, mut len) = ([0], [0; 8], [0; 8]);
        [&mut kind[..], &mut number, &mut len].into_iter().try_for_each(|f| from.read_exact(f))?;
        let kinds = [Job, Task, Proof, Failed, Room, Stopped];
        let kind = kinds.into_iter().find(|&known| known as u8 == kind[0]);
        let len = usize::try_from(u64::from_le_bytes(len)).ok().filter(|&n| n <= MAX_BODY_BYTES);
        let (kind, len) = kind.zip(len).ok_or(ErrorKind::InvalidData)?;
        let mut body = vec![0; len];
        from.read_exact(&mut body)?;
        Ok(Self::new(kind, u64::from_le_bytes(number), body))
    }

    pub(super) fn write(&self, mut to: impl Write) -> io::Result<()> {
        let [number, len] = [self.number, self.body.len() as u64].map(u64::to_le_bytes);
        to.write_all(&[&[self.kind as u8][..], &number, &len].concat())?;
        to.write_all(&self.body)
    }
}

pub(super) fn detach(
    name: &str,
    work: impl FnOnce() + Send + 'static,
) -> io::Result<JoinHandle<()>> {
    thread::Builder::new().name(name.into()).spawn(work)
}

/// Reads on a thread of its own, which calls `at_end` when the other side has hung up.
pub(super) fn reader(
    socket: UnixStream,
    at_end: impl FnOnce() + Send + 'static,
) -> io::Result<Receiver<Message>> {
    let (sender, messages) = unbounded();
    detach("reader", move || {
        while let Ok(message) = Message::read(&socket) {
            _ = sender.send(message);
        }
        at_end();
    })?;
    Ok(messages)
}

/// Writes on a thread of its own, so that a slow reader holds up nobody else.
pub(super) fn writer(socket: UnixStream) -> io::Result<Sender<Message>> {
    let (sender, messages) = unbounded::<Message>();
    detach("writer", move || _ = messages.iter().try_for_each(|message| message.write(&socket)))?;
    Ok(sender)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_read_only_whole_and_of_a_known_kind_and_length() {
        let (message, mut bytes) = (Message::new(Kind::Failed, 258, "why"), Vec::new());
        message.write(&mut bytes).unwrap();
        assert_eq!(bytes, b"\x03\x02\x01\0\0\0\0\0\0\x03\0\0\0\0\0\0\0why");
        assert_eq!(Message::read(&bytes[..]).unwrap(), message);
        assert!((0..bytes.len()).all(|len| Message::read(&bytes[..len]).is_err()));
        for position in [0, 16] {
            let mut altered = bytes.clone();
            altered[position] = 0xff;
            assert_eq!(Message::read(&altered[..]).unwrap_err().kind(), ErrorKind::InvalidData);
        }
    }
}
