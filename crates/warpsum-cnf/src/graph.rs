//! The seven arrays of a PIR graph, and a builder for them.

use std::ops::Not;

use warpsum_device::{Buffer, Result, Span, Stream};

/// The tags of `node_type`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    /// False if `leaf_id` is zero, and true otherwise.
    Const,
    /// The leaf `leaf_id`.
    Lit,
    /// Its complement.
    NegLit,
    /// All of its children. True if there are none.
    And,
    /// Any of its children. False if there are none.
    Or,
    /// Its true child if the choice `decision_var` holds, and otherwise its false child.
    Decision,
}

impl Kind {
    /// `None` for a tag of no kind.
    pub fn of(tag: u8) -> Option<Self> {
        [Self::Const, Self::Lit, Self::NegLit, Self::And, Self::Or, Self::Decision]
            .get(usize::from(tag))
            .copied()
    }
}

/// A child or a root: a node's id, with the top bit set if it is negated. `!` negates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge(pub u32);

impl Edge {
    const NEGATED: u32 = 1 << 31;

    /// The node's id.
    pub fn node(self) -> u32 {
        self.0 & !Self::NEGATED
    }

    /// The literal of this edge, given its node's variable.
    pub fn literal(self, variable: u32) -> i32 {
        if self.0 & Self::NEGATED == 0 { variable as i32 } else { -(variable as i32) }
    }
}

impl Not for Edge {
    type Output = Self;

    fn not(self) -> Self {
        Self(self.0 ^ Self::NEGATED)
    }
}

/// A graph of n nodes, in xlog's arrays and under its names. A node's kind says which it reads.
/// Children need not come before their parents, and leaf and choice ids may be any numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Pir<Tags, Words> {
    /// Each node's [`Kind`].
    pub node_type: Tags,
    /// n + 1 of them, which never decrease. Gate i has the children from entry i to entry i + 1.
    pub child_offsets: Words,
    /// The [`Edge`]s of all gates.
    pub children: Words,
    /// A leaf's id, or a constant's value.
    pub leaf_id: Words,
    /// A decision's choice. Choices and leaves are apart, whatever their ids.
    pub decision_var: Words,
    /// A decision's [`Edge`] for when its choice is false.
    pub decision_child_false: Words,
    /// The one for when it is true.
    pub decision_child_true: Words,
}

/// A graph on the host.
pub type Graph = Pir<Vec<u8>, Vec<u32>>;
/// A graph on a device.
pub type DeviceGraph = Pir<Buffer<u8>, Buffer<u32>>;
/// A graph on a device, whoever owns its arrays.
pub type PirSpans<'a> = Pir<Span<'a, u8>, Span<'a, u32>>;

impl<Tags, Words> Pir<Tags, Words> {
    /// The arrays of words, in order.
    pub fn words(&self) -> [&Words; 6] {
        let Self { child_offsets, children, leaf_id, decision_var, .. } = self;
        [
            child_offsets,
            children,
            leaf_id,
            decision_var,
            &self.decision_child_false,
            &self.decision_child_true,
        ]
    }

    /// The graph of `node_type`, and of what `convert` makes of this one's other arrays.
    pub fn convert<'a, T, W, E>(
        &'a self,
        node_type: T,
        mut convert: impl FnMut(&'a Words) -> Result<W, E>,
    ) -> Result<Pir<T, W>, E> {
        Ok(Pir {
            node_type,
            child_offsets: convert(&self.child_offsets)?,
            children: convert(&self.children)?,
            leaf_id: convert(&self.leaf_id)?,
            decision_var: convert(&self.decision_var)?,
            decision_child_false: convert(&self.decision_child_false)?,
            decision_child_true: convert(&self.decision_child_true)?,
        })
    }
}

impl DeviceGraph {
    /// What [`encode`](crate::encode) takes.
    pub fn spans(&self) -> PirSpans<'_> {
        let Ok(spans) = self.convert(self.node_type.span(), |words| {
            Ok::<_, std::convert::Infallible>(words.span())
        });
        spans
    }
}

impl PirSpans<'_> {
    pub(crate) fn download(&self, stream: &Stream) -> Result<Graph> {
        self.convert(stream.download(self.node_type)?, |&words| stream.download(words))
    }

    /// The threads that take a piece each (`Pir::piece` in `cuda/cnf/graph.cuh`).
    pub(crate) fn pieces(&self) -> usize {
        self.node_type.len() + 8 * self.children.len().div_ceil(64)
    }
}

impl Default for Graph {
    fn default() -> Self {
        Self::new()
    }
}

impl Graph {
    /// A graph with no nodes. Each method that adds one returns an edge to it.
    pub fn new() -> Self {
        Self {
            node_type: Vec::new(),
            child_offsets: vec![0],
            children: Vec::new(),
            leaf_id: Vec::new(),
            decision_var: Vec::new(),
            decision_child_false: Vec::new(),
            decision_child_true: Vec::new(),
        }
    }

    /// Makes room for this many more nodes, and children of gates.
    pub fn reserve(&mut self, nodes: usize, children: usize) {
        self.node_type.reserve(nodes);
        self.children.reserve(children);
        let Self {
            child_offsets,
            leaf_id,
            decision_var,
            decision_child_false,
            decision_child_true,
            ..
        } = self;
        for words in
            [child_offsets, leaf_id, decision_var, decision_child_false, decision_child_true]
        {
            words.reserve(nodes);
        }
    }

    /// Adds a constant.
    pub fn constant(&mut self, value: bool) -> Edge {
        self.push(Kind::Const, [value.into(), 0, 0, 0])
    }

    /// Adds a node that is this leaf.
    pub fn leaf(&mut self, id: u32) -> Edge {
        self.push(Kind::Lit, [id, 0, 0, 0])
    }

    /// Adds a node that is its complement. Unlike a negated edge, it takes a variable.
    pub fn negated_leaf(&mut self, id: u32) -> Edge {
        self.push(Kind::NegLit, [id, 0, 0, 0])
    }

    /// Adds a conjunction.
    pub fn and(&mut self, children: impl IntoIterator<Item = Edge>) -> Edge {
        self.gate(Kind::And, children)
    }

    /// Adds a disjunction.
    pub fn or(&mut self, children: impl IntoIterator<Item = Edge>) -> Edge {
        self.gate(Kind::Or, children)
    }

    /// Adds a node that is `if_true` where the choice holds, and `if_false` elsewhere.
    pub fn decision(&mut self, choice: u32, if_false: Edge, if_true: Edge) -> Edge {
        self.push(Kind::Decision, [0, choice, if_false.0, if_true.0])
    }

    /// Copies the arrays to a device.
    pub fn upload(&self, stream: &Stream) -> Result<DeviceGraph> {
        self.convert(stream.upload(&self.node_type)?, |words| stream.upload(words))
    }

    fn gate(&mut self, kind: Kind, children: impl IntoIterator<Item = Edge>) -> Edge {
        self.children.extend(children.into_iter().map(|edge| edge.0));
        self.push(kind, [0; 4])
    }

    // `encode` refuses a graph whose sizes pass these casts.
    fn push(&mut self, kind: Kind, [leaf, choice, if_false, if_true]: [u32; 4]) -> Edge {
        self.node_type.push(kind as u8);
        self.child_offsets.push(self.children.len() as u32);
        self.leaf_id.push(leaf);
        self.decision_var.push(choice);
        self.decision_child_false.push(if_false);
        self.decision_child_true.push(if_true);
        Edge(self.node_type.len() as u32 - 1)
    }
}
