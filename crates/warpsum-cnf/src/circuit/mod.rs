//! Graphs with names and weights, as files hold them.

mod aiger;
mod clause_text;
mod dimacs;
mod json;

use std::path::Path;

use warpsum_files::Error as FileError;

pub use self::dimacs::Formula;
use crate::{Edge, Error, Graph, Result};

const MAX_FILE_BYTES: u64 = 4 << 30;

/// A leaf or a choice.
#[derive(Clone, Debug, PartialEq)]
pub struct Input {
    /// What the map calls it.
    pub name: String,
    /// The weights of its being true and of its being false.
    pub weights: Option<[f64; 2]>,
}

/// A function of the inputs that can be asserted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Root {
    /// What the map and assertions call it.
    pub name: String,
    /// Its value.
    pub edge: Edge,
}

/// A latch that has been cut in two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Latch {
    /// The leaf that is its state.
    pub leaf: usize,
    /// The root that is its next state.
    pub root: usize,
    /// Its first state, if the circuit gives one. The formula does not assume it.
    pub reset: Option<bool>,
}

/// A combinational circuit.
#[derive(Clone, Debug, Default)]
pub struct Circuit {
    graph: Graph,
    /// By id.
    leaves: Vec<Input>,
    choices: Vec<Input>,
    /// A node for each leaf, which gives it a variable even if no gate reads it.
    leaf_nodes: Vec<Edge>,
    roots: Vec<Root>,
    latches: Vec<Latch>,
    /// For ASCII AIGER, the literal that defines each node.
    literals: Vec<u32>,
}

impl Circuit {
    /// Reads AIGER, ASCII or binary, or PIR as JSON. The file's first bytes say which it is.
    pub fn read(path: &Path) -> Result<Self> {
        let _phase = tracing::info_span!("read").entered();
        let bytes = warpsum_files::read(path, MAX_FILE_BYTES)?;
        Self::parse(&bytes).map_err(|problem| FileError::reading(path, problem).into())
    }

    fn parse(bytes: &[u8]) -> Result<Self, String> {
        if bytes.starts_with(b"aig ") {
            return aiger::binary(bytes);
        }
        match warpsum_files::as_text(bytes).trim_start() {
            text if text.starts_with("aag ") => aiger::ascii(text),
            text if text.starts_with('{') => json::parse(text),
            _ => Err("it is neither AIGER, which starts with aag or aig, nor JSON".into()),
        }
    }

    /// Its nodes.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// Its leaves by id, and then its choices.
    pub fn inputs(&self) -> impl Iterator<Item = &Input> + Clone {
        self.leaves.iter().chain(&self.choices)
    }

    /// For AIGER: the outputs, bad states, constraints, justice and fairness literals, and next states.
    pub fn roots(&self) -> &[Root] {
        &self.roots
    }

    /// The latches that were cut.
    pub fn latches(&self) -> &[Latch] {
        &self.latches
    }

    /// The edge that `assertion` picks: a root's name or else its index, after `!` or `-` for its
    /// negation. `#` before an index sets it apart from any name.
    pub fn assertion(&self, assertion: &str) -> Result<Edge> {
        let refused = |problem: String| Error::Assertion { assertion: assertion.into(), problem };
        let negated = assertion.strip_prefix(['!', '-']).map(|rest| (rest, true));
        for (text, negated) in [(assertion, false)].into_iter().chain(negated) {
            let index = text.strip_prefix('#').unwrap_or(text).parse::<usize>().ok();
            let is_name = !text.starts_with('#') || index.is_none();
            let named =
                Vec::from_iter(self.roots.iter().filter(|root| is_name && root.name == text));
            if named.iter().any(|root| root.edge != named[0].edge) {
                return Err(refused(format!(
                    "{} roots have that name, so give an index",
                    named.len()
                )));
            }
            if let Some(root) = named.first().copied().or_else(|| self.roots.get(index?)) {
                return Ok(if negated { !root.edge } else { root.edge });
            }
        }
        let first = Vec::from_iter(self.roots.iter().take(5).map(|root| &root.name));
        Err(refused(format!(
            "the circuit has {} roots, numbered from 0; the first are {first:?}",
            self.roots.len()
        )))
    }
}
