//! The constraints of an AIR, as its author's tools describe them.

use p3_field::{Algebra, Field};
use serde::{Deserialize, Serialize};

/// The most nodes that a DAG may have.
pub const MAX_NODES: usize = 1 << 22;

/// A position in [`Dag::nodes`].
pub type NodeId = usize;

/// A cell of the trace, relative to the row that is being checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Column {
    /// Which matrix of the trace: a position in [`Dag::widths`].
    pub part: usize,
    /// Which column of that matrix.
    pub index: usize,
    /// Whether the cell is in the next row. The first row follows the last.
    pub next: bool,
}

/// A column that is one on some rows and zero on the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Selector {
    /// One on the first row.
    First,
    /// One on the last row.
    Last,
    /// One on every row but the last.
    Transition,
}

/// A value that depends on the row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    /// A cell of the trace.
    Column(Column),
    /// A selector of rows.
    Selector(Selector),
}

/// A value that is the same on every row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar<F> {
    /// A fixed element.
    Constant(F),
    /// The public value with this index.
    Public(usize),
    /// The challenge with this index.
    Challenge(usize),
}

/// One value of a DAG. Its operands come before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Node<F> {
    /// A fixed element.
    Constant(F),
    /// The public value with this index.
    Public(usize),
    /// The challenge with this index.
    Challenge(usize),
    /// A selector of rows.
    Selector(Selector),
    /// A cell of the trace.
    Column(Column),
    /// The sum of two nodes.
    Add(NodeId, NodeId),
    /// The first node minus the second.
    Sub(NodeId, NodeId),
    /// The product of two nodes.
    Mul(NodeId, NodeId),
    /// The negation of a node.
    Neg(NodeId),
}

impl<F> Node<F> {
    pub(crate) fn operands(&self) -> impl DoubleEndedIterator<Item = NodeId> + use<F> {
        let operands = match *self {
            Self::Add(a, b) | Self::Sub(a, b) | Self::Mul(a, b) => [Some(a), Some(b)],
            Self::Neg(a) => [Some(a), None],
            _ => [None, None],
        };
        operands.into_iter().flatten()
    }
}

/// A message that each row sends `count` times on a bus; a negative count receives it.
///
/// Its LogUp fraction is count / (α + Σ βʲ·messageⱼ + β^len·(bus + 1)).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Interaction {
    /// Messages on different buses never meet.
    pub bus: u16,
    /// The multiplicity.
    pub count: NodeId,
    /// The fields of the message.
    pub message: Vec<NodeId>,
}

/// The constraints and interactions of one AIR.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dag<F> {
    /// The width of each matrix of the trace: common, preprocessed or cached, in any order.
    pub widths: Vec<usize>,
    /// The number of public values.
    pub public_values: usize,
    /// The number of challenges.
    pub challenges: usize,
    /// Every value, after its operands.
    pub nodes: Vec<Node<F>>,
    /// The nodes that must be zero on every row. One may be listed several times.
    pub constraints: Vec<NodeId>,
    /// What each row sends and receives.
    pub interactions: Vec<Interaction>,
}

/// What is wrong with a DAG, or with a trace of it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// There are more than [`MAX_NODES`].
    #[error("a DAG of {0} nodes is past the limit of {MAX_NODES}")]
    TooLarge(usize),
    /// The widths add up to more than [`MAX_NODES`].
    #[error("a trace of {0} columns is past the limit of {MAX_NODES}")]
    TooWide(usize),
    /// An operand does not come before its node.
    #[error(
        "node {node} uses node {operand}, which does not come before it: a cycle, or not sorted"
    )]
    Order {
        /// The node's position.
        node: NodeId,
        /// The position that it names.
        operand: NodeId,
    },
    /// A column is outside [`Dag::widths`].
    #[error("node {node} reads column {} of part {}, which the trace lacks", column.index, column.part)]
    NoSuchColumn {
        /// The node's position.
        node: NodeId,
        /// The cell that it reads.
        column: Column,
    },
    /// A public value or a challenge is not declared.
    #[error("node {node} reads {kind} {index}, and there are {count}")]
    NoSuchScalar {
        /// The node's position.
        node: NodeId,
        /// A public value or a challenge, in words.
        kind: &'static str,
        /// The one that it reads.
        index: usize,
        /// How many there are.
        count: usize,
    },
    /// An output is past the last node.
    #[error("a constraint or interaction names node {node}, and there are {count}")]
    NoSuchNode {
        /// The node's position.
        node: NodeId,
        /// How many there are.
        count: usize,
    },
    /// The monomial with this index has a bad offset.
    #[error("monomial {0} points outside its program")]
    BadMonomial(usize),
    /// The AIR uses something that a DAG cannot hold.
    #[error("the AIR {0}")]
    Unsupported(&'static str),
    /// A trace does not have the shape of its AIR.
    #[error("the trace {0}")]
    Trace(String),
    /// A constraint is not zero on a row.
    #[error("row {row} breaks constraint {constraint}")]
    Broken {
        /// The first such row.
        row: usize,
        /// The first such position in [`Dag::constraints`].
        constraint: usize,
    },
}

impl<F: Field> Dag<F> {
    /// The width of all parts together.
    pub fn columns(&self) -> usize {
        self.widths.iter().fold(0, |sum, &width| sum.saturating_add(width))
    }

    /// Checks that every reference points at something, and that there is no cycle.
    pub fn validate(&self) -> Result<(), Error> {
        let count = self.nodes.len();
        if count > MAX_NODES {
            return Err(Error::TooLarge(count));
        }
        if self.columns() > MAX_NODES {
            return Err(Error::TooWide(self.columns()));
        }
        for (node, value) in self.nodes.iter().enumerate() {
            let missing =
                |kind, index, count| Err(Error::NoSuchScalar { node, kind, index, count });
            match *value {
                Node::Public(index) if index >= self.public_values => {
                    return missing("public value", index, self.public_values);
                }
                Node::Challenge(index) if index >= self.challenges => {
                    return missing("challenge", index, self.challenges);
                }
                Node::Column(column)
                    if column.index >= *self.widths.get(column.part).unwrap_or(&0) =>
                {
                    return Err(Error::NoSuchColumn { node, column });
                }
                _ => {}
            }
            if let Some(operand) = value.operands().find(|&operand| operand >= node) {
                return Err(Error::Order { node, operand });
            }
        }
        let sent = self.interactions.iter().flat_map(|i| i.message.iter().chain([&i.count]));
        match self.constraints.iter().chain(sent).find(|&&node| node >= count) {
            Some(&node) => Err(Error::NoSuchNode { node, count }),
            None => Ok(()),
        }
    }

    /// The value of every node on one row, by a direct walk.
    ///
    /// # Panics
    /// If the DAG is not [valid](Self::validate).
    pub fn evaluate<V: Algebra<F> + Copy>(
        &self,
        input: impl Fn(Input) -> V,
        public_values: &[F],
        challenges: &[V],
    ) -> Vec<V> {
        let mut values: Vec<V> = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            values.push(match *node {
                Node::Constant(constant) => constant.into(),
                Node::Public(index) => public_values[index].into(),
                Node::Challenge(index) => challenges[index],
                Node::Selector(selector) => input(Input::Selector(selector)),
                Node::Column(column) => input(Input::Column(column)),
                Node::Add(a, b) => values[a] + values[b],
                Node::Sub(a, b) => values[a] - values[b],
                Node::Mul(a, b) => values[a] * values[b],
                Node::Neg(a) => -values[a],
            });
        }
        values
    }
}
