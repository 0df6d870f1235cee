/// The result of encoding a graph, or of reading a circuit.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why there is no formula. The device stays usable.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The device failed, or an array has the wrong length.
    #[error(transparent)]
    Device(#[from] warpsum_device::Error),
    /// A file could not be read, or is no circuit.
    #[error(transparent)]
    File(#[from] warpsum_files::Error),
    /// The list of roots is empty.
    #[error("there are no roots, so there is nothing to encode")]
    NoRoots,
    /// The graph is empty.
    #[error("the graph has no nodes")]
    NoNodes,
    /// A root is no node of the graph.
    #[error("root {index} is node {node}, and the graph has {nodes} nodes")]
    Root {
        /// Its place among the roots.
        index: usize,
        /// The node's id.
        node: u32,
        /// How many the graph has.
        nodes: usize,
    },
    /// A live node has a child that is no node of the graph.
    #[error("node {node} has the child {child}, and the graph has {nodes} nodes")]
    Child {
        /// The node's id.
        node: u32,
        /// The id that it names.
        child: u32,
        /// How many the graph has.
        nodes: usize,
    },
    /// A live node has no known kind.
    #[error("node {node} has the tag {tag}; the tags are 0 to 5")]
    Tag {
        /// The node's id.
        node: u32,
        /// Its entry in `node_type`.
        tag: u8,
    },
    /// A node's offsets decrease, or pass the end of the children.
    #[error("node {node} has the children {begin}..{end}, of {edges}")]
    Offsets {
        /// The node's id.
        node: u32,
        /// Where its children start.
        begin: u32,
        /// Where they end.
        end: u32,
        /// The length of `children`.
        edges: usize,
    },
    /// A live node is its own descendant.
    #[error("node {node} is on a cycle")]
    Cycle {
        /// The node's id.
        node: u32,
    },
    /// The formula is too large for DIMACS's literals or for 32-bit offsets.
    #[error("at node {node} the formula passes 2^31 − 1 variables or 2^32 − 1 literals")]
    Overflow {
        /// The node's id.
        node: u32,
    },
    /// A circuit's gate is its own descendant. This is what its file calls the gate.
    #[error("the circuit has a cycle through {0}")]
    CircuitCycle(String),
    /// An assertion does not pick out one root.
    #[error("cannot assert {assertion:?}: {problem}")]
    Assertion {
        /// As it was given.
        assertion: String,
        /// What is wrong.
        problem: String,
    },
}
