//! One run, proved by many workers.
//!
//! ```text
//! Coordinator ◀─ Pool ─▶ worker processes on this machine, or Ray with the same workers behind it
//! ```
//!
//! A worker reaches any segment by replay, so only the program, the input and the proofs travel.

mod coordinator;
mod job;
mod message;
mod pool;
mod process;
mod task;
#[cfg(test)]
mod tests;
mod worker;

pub use self::{coordinator::Coordinator, pool::Pool, worker::serve};

/// How often a task is tried before its job ends.
const TRIES: usize = 3;
