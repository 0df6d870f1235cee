//! Threads that work on one job, and all stop when one of them fails.

use std::{
    iter,
    sync::OnceLock,
    thread::{self, Scope},
};

use crossbeam_channel::{Receiver, Sender, bounded, select_biased};
use tracing::{Dispatch, dispatcher};

use crate::{Error, Result, error::vm_error, panics::caught};

/// The first error of a crew.
pub(crate) struct Failure {
    error: OnceLock<Error>,
    /// Holds one token once there is an error. Whoever is woken by it puts it back.
    alarm: (Sender<()>, Receiver<()>),
}

impl Failure {
    pub(crate) fn new() -> Self {
        Self { error: OnceLock::new(), alarm: bounded(1) }
    }

    pub(crate) fn into_result(self) -> Result<()> {
        self.error.into_inner().map_or(Ok(()), Err)
    }

    fn ring(&self) {
        _ = self.alarm.0.try_send(());
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Crew<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    failure: &'env Failure,
}

impl<'scope, 'env> Crew<'scope, 'env> {
    /// Runs `lead` on this thread, and waits for those that it spawns.
    pub(crate) fn run(
        failure: &'env Failure,
        lead: impl for<'s> FnOnce(Crew<'s, 'env>) -> Result<()>,
    ) {
        thread::scope(|scope| {
            let crew = Crew { scope, failure };
            crew.report(caught(Error::Vm, || lead(crew)));
        });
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
        items.into_iter().take_while(move |_| self.failure.error.get().is_none())
    }

    /// The same for a channel whose sender is outside the crew, and so will not hang up.
    pub(crate) fn received<T>(self, channel: Receiver<T>) -> impl Iterator<Item = T> {
        iter::from_fn(move || {
            select_biased! {
                recv(self.failure.alarm.1) -> _ => {
                    self.failure.ring();
                    None
                }
                recv(channel) -> item => item.ok(),
            }
        })
    }

    fn report(self, result: Result<()>) {
        if let Err(error) = result {
            _ = self.failure.error.set(error);
            self.failure.ring();
        }
    }
}
