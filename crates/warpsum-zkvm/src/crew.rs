//! Threads that work on one job, and all stop when one of them fails.

use std::{
    sync::OnceLock,
    thread::{self, Scope},
};

use tracing::{Dispatch, dispatcher};

use crate::{Error, Result, error::vm_error, panics::caught};

#[derive(Clone, Copy)]
pub(crate) struct Crew<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    failure: &'env OnceLock<Error>,
}

impl<'scope, 'env> Crew<'scope, 'env> {
    /// Runs `lead` on this thread, and waits for those that it spawns. `failure` gets the first error.
    pub(crate) fn run(
        failure: &'env OnceLock<Error>,
        lead: impl for<'s> FnOnce(Crew<'s, 'env>) -> Result<()>,
    ) {
        thread::scope(|scope| Crew { scope, failure }.report(lead(Crew { scope, failure })));
    }

    /// The new thread's spans go where this thread's do.
    pub(crate) fn spawn(self, name: &str, work: impl FnOnce() -> Result<()> + Send + 'scope) {
        let spans = dispatcher::get_default(Dispatch::clone);
        let work =
            move || self.report(dispatcher::with_default(&spans, || caught(Error::Vm, work)));
        let spawned = thread::Builder::new().name(name.into()).spawn_scoped(self.scope, work);
        self.report(spawned.map(drop).map_err(vm_error));
    }

    /// The items, until any thread has failed.
    pub(crate) fn unless_failed<I: IntoIterator>(self, items: I) -> impl Iterator<Item = I::Item> {
        items.into_iter().take_while(move |_| self.failure.get().is_none())
    }

    fn report(self, result: Result<()>) {
        if let Err(error) = result {
            _ = self.failure.set(error);
        }
    }
}
