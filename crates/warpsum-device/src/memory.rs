//! A device's account of its memory, and the spare values that it gives up when it runs short.

use std::{
    collections::VecDeque,
    fmt,
    sync::{
        Arc, Weak,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use parking_lot::Mutex;

use crate::{Device, Error, Result};

/// The bytes held by a device's buffers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryUsage {
    /// Now.
    pub in_use: usize,
    /// At most, since the device opened or [`Device::reset_peak`].
    pub peak: usize,
}

pub(crate) struct Account {
    pub(crate) in_use: AtomicUsize,
    pub(crate) peak: AtomicUsize,
    pub(crate) budget: AtomicUsize,
    /// How many more allocations may succeed.
    pub(crate) allowance: AtomicUsize,
    /// Oldest first.
    spares: Mutex<VecDeque<Weak<dyn GiveUp>>>,
}

impl Account {
    pub(crate) fn new(budget: usize) -> Self {
        let [in_use, peak, budget, allowance] = [0, 0, budget, usize::MAX].map(AtomicUsize::new);
        Self { in_use, peak, budget, allowance, spares: Mutex::default() }
    }

    /// Counts `bytes` against the budget if `allocate` then finds them.
    pub(crate) fn reserve<T>(
        &self,
        bytes: usize,
        allocate: impl Fn() -> Result<Option<T>>,
    ) -> Result<T> {
        loop {
            match self.try_reserve(bytes, &allocate) {
                Err(Error::OutOfMemory { .. }) if self.give_up_a_spare() => {}
                outcome => return outcome,
            }
        }
    }

    fn try_reserve<T>(&self, bytes: usize, allocate: impl Fn() -> Result<Option<T>>) -> Result<T> {
        let limit = self.budget.load(Relaxed);
        let full = |in_use| Error::OutOfMemory { requested: bytes, in_use, limit };
        let allowed = self.allowance.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1));
        let grow = |in_use: usize| {
            in_use.checked_add(bytes).filter(|&total| total <= limit && allowed.is_ok())
        };
        let before = self.in_use.fetch_update(Relaxed, Relaxed, grow).map_err(full)?;
        let allocation = allocate().and_then(|found| found.ok_or_else(|| full(before)));
        match allocation {
            Ok(_) => _ = self.peak.fetch_max(before + bytes, Relaxed),
            Err(_) => self.release(bytes),
        }
        allocation
    }

    pub(crate) fn release(&self, bytes: usize) {
        self.in_use.fetch_sub(bytes, Relaxed);
    }

    fn give_up_a_spare(&self) -> bool {
        let oldest = self.spares.lock().pop_front();
        oldest.map(|spare| spare.upgrade().map(|spare| spare.give_up())).is_some()
    }
}

trait GiveUp: Send + Sync {
    fn give_up(&self);
}

impl<T: Send> GiveUp for Mutex<Option<T>> {
    fn give_up(&self) {
        *self.lock() = None;
    }
}

/// A value that holds device memory and can be made again. Before an allocation fails, the device
/// drops its spare values, oldest first.
pub struct Spare<T>(Arc<Mutex<Option<T>>>);

impl<T: Send + 'static> Spare<T> {
    /// Keeps `value` for as long as `device` has room.
    pub fn new(device: &Device, value: Option<T>) -> Self {
        let (kept, mut spares) = (Arc::new(Mutex::new(value)), device.account().spares.lock());
        spares.retain(|spare| spare.strong_count() > 0);
        spares.push_back(Arc::downgrade(&kept) as _);
        Self(kept)
    }

    /// Another handle on the value, if it is still here.
    pub fn get(&self) -> Option<T>
    where
        T: Clone,
    {
        self.0.lock().clone()
    }

    /// The value, if it is still here.
    pub fn into_inner(self) -> Option<T> {
        self.0.lock().take()
    }
}

impl<T> fmt::Debug for Spare<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.0.lock().is_some() { "a spare value" } else { "a dropped value" })
    }
}
