//! Where each live buffer belongs, so that a bare span can be traced to its stream.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;

use crate::{Error, Result, Stream, backend::Address};

/// CUDA gives the host and every GPU one address space. Borrowed buffers may start at one address.
static HOMES: Mutex<BTreeMap<(Address, usize), Arc<Home>>> = Mutex::new(BTreeMap::new());

/// A buffer's memory, the stream that made it, and the others that read it.
pub(crate) struct Home {
    pub(crate) address: Address,
    pub(crate) bytes: usize,
    pub(crate) stream: Stream,
    readers: Mutex<Vec<Stream>>,
}

impl Home {
    pub(crate) fn open(stream: &Stream, address: Address, bytes: usize) -> Arc<Self> {
        let home =
            Arc::new(Self { address, bytes, stream: stream.clone(), readers: Mutex::default() });
        HOMES.lock().insert(home.key(), home.clone());
        home
    }

    /// The home of these bytes, unless there are none.
    pub(crate) fn of(address: Address, bytes: usize) -> Option<Arc<Self>> {
        let holds = |home: &&Arc<Self>| address + bytes as u64 <= home.address + home.bytes as u64;
        let homes = (bytes > 0).then(|| HOMES.lock())?;
        homes.range(..=(address, usize::MAX)).rev().map(|(_, home)| home).find(holds).cloned()
    }

    pub(crate) fn add_reader(&self, reader: &Stream) -> Result<()> {
        if *reader == self.stream {
            return Ok(());
        }
        self.check_device(reader)?;
        let mut readers = self.readers.lock();
        if !readers.contains(reader) {
            readers.push(reader.clone());
        }
        drop(readers);
        reader.wait(&self.stream.record()?)
    }

    pub(crate) fn check_writer(&self, writer: &Stream) -> Result<()> {
        self.check_device(writer)?;
        if self.stream.has_lane(writer) {
            self.add_reader(writer)
        } else {
            Err(Error::ForeignWrite)
        }
    }

    /// Makes the owner's later work, such as freeing the memory, wait for every reader.
    pub(crate) fn close(&self) {
        HOMES.lock().remove(&self.key());
        for reader in self.readers.lock().iter() {
            // This fails only on a broken device, which the next call on it reports.
            _ = reader.record().and_then(|done| self.stream.wait(&done));
        }
    }

    fn key(&self) -> (Address, usize) {
        (self.address, std::ptr::from_ref(self).addr())
    }

    fn check_device(&self, user: &Stream) -> Result<()> {
        let owner = self.stream.device();
        // A rehearsal may read what is real, since it reads nothing. Its own buffers do not exist.
        if user.device().is_rehearsal()
            || !owner.is_rehearsal() && user.device().info().choice == owner.info().choice
        {
            return Ok(());
        }
        Err(Error::ForeignBuffer { owner: owner.to_string() })
    }
}
