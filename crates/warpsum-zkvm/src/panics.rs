//! OpenVM panics on some bad programs and proofs. Here such a panic becomes an error.

use std::{
    cell::Cell,
    panic::{self, AssertUnwindSafe},
    sync::Once,
};

use crate::{Error, Result};

thread_local! {
    static EXPECTING: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work`, whose state must not be used again if it panics. Other panics print as before.
pub(crate) fn caught<T>(error: fn(String) -> Error, work: impl FnOnce() -> Result<T>) -> Result<T> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !EXPECTING.get() {
                report(info);
            }
        }));
    });

    let outer = EXPECTING.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    EXPECTING.set(outer);
    result.unwrap_or_else(|payload| {
        let message = payload.downcast_ref::<String>().map(String::as_str);
        let message = message.or_else(|| payload.downcast_ref().copied());
        Err(error(message.unwrap_or("no reason given").to_owned()))
    })
}

/// Runs two pieces of work side by side, each as [`caught`] does.
pub(crate) fn both<A: Send, B: Send>(
    error: fn(String) -> Error,
    first: impl FnOnce() -> Result<A> + Send,
    second: impl FnOnce() -> Result<B> + Send,
) -> Result<(A, B)> {
    let (first, second) = rayon::join(|| caught(error, first), || caught(error, second));
    Ok((first?, second?))
}
