//! Moves ordinary memory through pinned buffers: the cores fill one while the bus drains another.

use std::{mem::MaybeUninit, ptr, slice, sync::Arc};

use cust::sys::CUstream;
use rayon::prelude::*;

use super::{Primary, driver::call, event::GpuEvent};
use crate::{
    Result,
    backend::{Address, Marker},
};

const SLOTS: usize = 3;
const SLOT_BYTES: usize = 16 << 20;
/// What one core copies at a time.
const PIECE_BYTES: usize = 512 << 10;

pub(super) struct Staging {
    context: Arc<Primary>,
    pinned: *mut u8,
    /// For each slot, the end of its last transfer.
    drained: Vec<GpuEvent>,
}

impl Staging {
    pub(super) fn new(context: &Arc<Primary>) -> Result<Self> {
        let drained = (0..SLOTS).map(|_| GpuEvent::new(context)).collect::<Result<_>>()?;
        let mut pinned = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        unsafe { call!(cuMemHostAlloc(&mut pinned, SLOTS * SLOT_BYTES, 0))? };
        Ok(Self { context: context.clone(), pinned: pinned.cast(), drained })
    }

    /// # Safety
    /// As `Queue::upload`, with a live stream of this GPU.
    pub(super) unsafe fn upload(
        &mut self,
        stream: CUstream,
        to: Address,
        from: *const u8,
        bytes: usize,
    ) -> Result<()> {
        for (start, slot) in (0..bytes).step_by(SLOT_BYTES).zip((0..SLOTS).cycle()) {
            let len = SLOT_BYTES.min(bytes - start);
            self.drained[slot].synchronize()?;
            // SAFETY: the slot is idle, and the rest is the caller's promise.
            unsafe {
                let pinned = self.pinned.add(slot * SLOT_BYTES);
                copy_on_all_cores(pinned, from.add(start), len);
                // While it waited for the copy, this thread may have worked for another GPU.
                self.context.bind()?;
                call!(cuMemcpyHtoDAsync_v2(to + start as u64, pinned.cast(), len, stream))?;
                self.drained[slot].record(stream)?;
            }
        }
        Ok(())
    }

    /// # Safety
    /// As `Queue::download`, with a live stream of this GPU.
    pub(super) unsafe fn download(
        &mut self,
        stream: CUstream,
        to: *mut u8,
        from: Address,
        bytes: usize,
    ) -> Result<()> {
        // Piece i goes through slot i % SLOTS, and is asked for while the one before it is read.
        let piece = |i: usize| {
            let (start, slot) = (i * SLOT_BYTES, i % SLOTS);
            let pinned = self.pinned.wrapping_add(slot * SLOT_BYTES);
            (start, SLOT_BYTES.min(bytes - start), pinned, &self.drained[slot])
        };
        let pieces = bytes.div_ceil(SLOT_BYTES);
        for i in 0..=pieces {
            if i < pieces {
                let (start, len, pinned, drained) = piece(i);
                drained.synchronize()?;
                self.context.bind()?;
                // SAFETY: the slot is idle, and the rest is the caller's promise.
                unsafe {
                    call!(cuMemcpyDtoHAsync_v2(pinned.cast(), from + start as u64, len, stream))?;
                    if pieces == 1 {
                        call!(cuStreamSynchronize(stream))?
                    } else {
                        drained.record(stream)?
                    }
                }
            }
            if let Some((start, len, pinned, drained)) = i.checked_sub(1).map(piece) {
                if pieces > 1 {
                    drained.synchronize()?;
                }
                // SAFETY: the slot is filled, and the rest is the caller's promise.
                unsafe { copy_on_all_cores(to.add(start), pinned, len) };
            }
        }
        Ok(())
    }
}

/// # Safety
/// As `ptr::copy_nonoverlapping`.
unsafe fn copy_on_all_cores(to: *mut u8, from: *const u8, bytes: usize) {
    // SAFETY: the caller's promise. `MaybeUninit` allows for padding and for fresh memory.
    let (to, from): (&mut [MaybeUninit<u8>], &[MaybeUninit<u8>]) = unsafe {
        (slice::from_raw_parts_mut(to.cast(), bytes), slice::from_raw_parts(from.cast(), bytes))
    };
    if bytes <= 2 * PIECE_BYTES {
        return to.copy_from_slice(from);
    }
    let pieces = to.par_chunks_mut(PIECE_BYTES).zip(from.par_chunks(PIECE_BYTES));
    pieces.for_each(|(to, from)| to.copy_from_slice(from));
}

impl Drop for Staging {
    fn drop(&mut self) {
        if self.drained.iter().all(|slot| slot.synchronize().is_ok()) {
            // SAFETY: no transfer uses the memory any more.
            _ = unsafe { call!(cuMemFreeHost(self.pinned.cast())) };
        }
    }
}
