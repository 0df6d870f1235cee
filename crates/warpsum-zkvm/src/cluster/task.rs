//! A proof that a coordinator is waiting for, and how it judges what it gets.

use std::fmt;

use crate::{
    AggregationKey, Checkpoint, Error, ProvedSegment, Result, Sink, aggregation::Part,
    error::vm_error, execution::Plan, stored,
};

pub(super) struct Task {
    pub(super) part: Part,
    pub(super) work: Work,
    pub(super) failures: usize,
}

pub(super) enum Work {
    Segment(Plan),
    /// Its children, whose proofs are in the checkpoint.
    Node(Vec<Part>),
}

impl Task {
    pub(super) fn new(part: Part, work: Work) -> Self {
        Self { part, work, failures: 0 }
    }
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.part {
            Part { level: 0, index, .. } => write!(f, "segment {index}"),
            Part { level, index, .. } => write!(f, "node {index} of level {level}"),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Judge<'a> {
    pub(super) checkpoint: &'a Checkpoint<'a>,
    /// The checkpoint's own way in for segments, which verifies them.
    pub(super) segments: &'a dyn Sink,
    pub(super) key: Option<&'a AggregationKey>,
}

impl Judge<'_> {
    /// Returns why the answer is refused, if it is. An error is the coordinator's own.
    pub(super) fn keep_if_sound(&self, part: &Part, answer: &[u8]) -> Result<Option<String>> {
        match self.keep(part, answer) {
            Ok(()) => Ok(None),
            Err(error @ Error::File(_)) => Err(error),
            Err(refusal) => Ok(Some(format!("a worker's answer was refused: {refusal}"))),
        }
    }

    fn keep(&self, part: &Part, answer: &[u8]) -> Result<()> {
        let damaged = |_| Error::FalseProof("it is cut short or damaged".into());
        if part.level > 0 {
            let proof = stored::decode(answer).map_err(damaged)?;
            let key = self.key.ok_or_else(|| vm_error("there is no key for nodes"))?;
            key.verify_node(part.level, &proof)?;
            return self.checkpoint.keep_node(part, &proof);
        }
        let segment: ProvedSegment = stored::decode(answer).map_err(damaged)?;
        if segment.instructions != part.instructions {
            return Err(Error::FalseProof("it is of another segment".into()));
        }
        self.segments.keep(segment)
    }
}
