//! Runs a kernel's blocks on the cores, and a block's threads as coroutines where they must wait
//! for each other. The other half is `cuda/device/host.cuh`.

use std::{
    cell::{Cell, RefCell},
    ffi::{CStr, c_char, c_void},
    io, mem,
};

use corosensei::{Coroutine, CoroutineResult, Yielder, stack::DefaultStack};
use rayon::prelude::*;

use crate::{Error, Result};

const WARP: u32 = 32;
const STACK_BYTES: usize = 64 << 10;

#[repr(C)]
pub(crate) struct HostKernel {
    name: *const c_char,
    entry: unsafe extern "C" fn(arguments: *const u8, fiber: *const Fiber),
    pub(crate) threads: u32,
    pub(crate) argument_bytes: u32,
    pub(crate) previous: Option<&'static HostKernel>,
}

// SAFETY: constant once the program has started, and `name` points to a literal.
unsafe impl Sync for HostKernel {}

#[derive(Clone, Copy)]
#[repr(u32)]
#[expect(dead_code, reason = "only C++ makes these")]
enum Barrier {
    Warp,
    Block,
}

#[repr(C)]
struct Fiber {
    block: u32,
    blocks: u32,
    next: *mut u32,
    end: u32,
    pause: unsafe extern "C" fn(context: *const c_void, Barrier),
    context: *const c_void,
}

type Thread = Coroutine<(), Barrier, (), DefaultStack>;

thread_local! {
    static STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
}

impl HostKernel {
    pub(crate) fn name(&self) -> &'static str {
        // SAFETY: a string literal.
        unsafe { CStr::from_ptr(self.name) }.to_str().unwrap_or_default()
    }

    /// # Safety
    /// `arguments` points to the struct that this kernel takes.
    pub(crate) unsafe fn run(&'static self, arguments: *const u8, blocks: u32) -> Result<()> {
        let arguments = arguments as usize;
        let run_block = |index| Block { kernel: self, arguments, index, blocks }.run();
        let finished = match blocks {
            1 => run_block(0),
            _ => (0..blocks).into_par_iter().try_for_each(run_block),
        };
        finished.map_err(|error| Error::Kernel {
            name: self.name().to_owned(),
            problem: format!("got no stack for a thread: {error}"),
        })
    }
}

#[derive(Clone, Copy)]
struct Block {
    kernel: &'static HostKernel,
    arguments: usize,
    index: u32,
    blocks: u32,
}

impl Block {
    fn run(self) -> io::Result<()> {
        // One entry for each warp that waits at the block's barrier.
        let mut waiting = Vec::new();
        let next = Cell::new(0);
        while next.get() < self.kernel.threads {
            let end = next.get() + WARP;
            let mut warp = Warp::default();
            while next.get() < end {
                // Other coroutines hold `next` as well, but each finds it past its own `end`.
                warp.resume(self.spawn(next.as_ptr(), end)?);
            }
            waiting.extend(warp.settle());
        }
        while !waiting.is_empty() {
            let release = |threads| Warp { at_warp_barrier: threads, ..Warp::default() }.settle();
            waiting = waiting.into_iter().filter_map(release).collect();
        }
        Ok(())
    }

    /// A coroutine that runs threads from `*next` up to `end`, until one has to wait.
    fn spawn(self, next: *mut u32, end: u32) -> io::Result<Thread> {
        unsafe extern "C" fn pause(context: *const c_void, barrier: Barrier) {
            // SAFETY: the context is the yielder of the coroutine that is calling.
            unsafe { &*context.cast::<Yielder<(), Barrier>>() }.suspend(barrier);
        }

        let stack = STACKS.with_borrow_mut(Vec::pop);
        let stack = stack.map_or_else(|| DefaultStack::new(STACK_BYTES), Ok)?;
        Ok(Coroutine::with_stack(stack, move |yielder: &Yielder<(), Barrier>, ()| {
            let context = std::ptr::from_ref(yielder).cast();
            let fiber = Fiber { block: self.index, blocks: self.blocks, next, end, pause, context };
            // SAFETY: the arguments and `next` outlive `Block::run`, which outlives its coroutines.
            unsafe { (self.kernel.entry)(self.arguments as *const u8, &fiber) }
        }))
    }
}

/// The unfinished threads of a warp.
#[derive(Default)]
struct Warp {
    at_warp_barrier: Vec<Paused>,
    at_block_barrier: Vec<Paused>,
}

/// A thread stopped inside a kernel. C++ frames cannot be unwound, so dropping one leaks its stack.
type Paused = mem::ManuallyDrop<Thread>;

impl Warp {
    fn resume(&mut self, mut thread: Thread) {
        match thread.resume(()) {
            CoroutineResult::Yield(Barrier::Warp) => self.at_warp_barrier.push(Paused::new(thread)),
            CoroutineResult::Yield(_) => self.at_block_barrier.push(Paused::new(thread)),
            CoroutineResult::Return(()) => STACKS.with_borrow_mut(|s| s.push(thread.into_stack())),
        }
    }

    /// Runs until every thread has ended or waits for the whole block, and returns those that wait.
    fn settle(mut self) -> Option<Vec<Paused>> {
        let mut released = Vec::new();
        while !self.at_warp_barrier.is_empty() {
            mem::swap(&mut released, &mut self.at_warp_barrier);
            released.drain(..).for_each(|thread| self.resume(Paused::into_inner(thread)));
        }
        Some(self.at_block_barrier).filter(|threads| !threads.is_empty())
    }
}
