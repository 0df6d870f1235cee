//! Helpers for the tests of code that runs on a device.

use std::{
    fmt::Debug,
    io::{self, Write},
    sync::atomic::Ordering::Relaxed,
};

use crate::Device;

/// Runs `work` on a device that is full from its first allocation on, then from its second, and so
/// on until it succeeds. Returns that result, and the number of failures.
///
/// # Panics
/// If a failure does not say that memory ran out, or leaves any in use.
pub fn fail_each_allocation<T, E: Debug>(
    device: &Device,
    work: impl Fn() -> Result<T, E>,
) -> (T, usize) {
    let (allowance, mut held) = (&device.account().allowance, None);
    for allowed in 0.. {
        allowance.store(allowed, Relaxed);
        let outcome = work();
        allowance.store(usize::MAX, Relaxed);
        match outcome {
            Ok(result) => return (result, allowed),
            Err(error) => assert!(format!("{error:?}").contains("OutOfMemory"), "{error:?}"),
        }
        let in_use = device.memory_usage().in_use;
        assert_eq!(in_use, *held.get_or_insert(in_use), "allocation {allowed} leaks");
    }
    unreachable!("no work allocates without end")
}

/// Says so past the harness, which hides what a passing test prints.
pub fn skipped(why: &str) {
    _ = writeln!(io::stderr(), "skipped: {why}");
}
