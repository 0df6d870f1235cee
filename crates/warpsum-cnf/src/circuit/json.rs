//! PIR as JSON, in the form that `docs/cnf.md` gives.

use serde::Deserialize;

use super::{Circuit, Input, Root};
use crate::Edge;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    leaves: Vec<Declared>,
    #[serde(default)]
    choices: Vec<Declared>,
    nodes: Vec<Node>,
    roots: Vec<Named>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Declared {
    name: Option<String>,
    weights: Option<[f64; 2]>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Named {
    name: Option<String>,
    node: Reference,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "snake_case")]
enum Node {
    Const(bool),
    Leaf(u32),
    NegLeaf(u32),
    And(Vec<Reference>),
    Or(Vec<Reference>),
    Decision {
        choice: u32,
        #[serde(rename = "false")]
        if_false: Reference,
        #[serde(rename = "true")]
        if_true: Reference,
    },
}

#[derive(Clone, Copy, Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = r#"expected a node's index, or {"not": index}"#)]
enum Reference {
    Plain(u32),
    Negated { not: u32 },
}

pub(super) fn parse(text: &str) -> Result<Circuit, String> {
    let File { leaves, choices, nodes, roots } =
        serde_json::from_str(text).map_err(|error| error.to_string())?;
    let inputs = |declared: Vec<Declared>, kind: &str| {
        let named = |(id, Declared { name, weights })| Input {
            name: name.unwrap_or_else(|| format!("{kind}{id}")),
            weights,
        };
        Vec::from_iter(declared.into_iter().enumerate().map(named))
    };
    let (leaves, choices) = (inputs(leaves, "leaf"), inputs(choices, "choice"));
    let within = |kind: &str, id: u32, count: usize| {
        Some(id)
            .filter(|&id| (id as usize) < count)
            .ok_or_else(|| format!("names {kind} {id}, and the file has {count}"))
    };
    let edge = |&reference: &Reference| match reference {
        Reference::Plain(node) => within("node", node, nodes.len()).map(Edge),
        Reference::Negated { not } => within("node", not, nodes.len()).map(|node| !Edge(node)),
    };
    let edges =
        |references: &[Reference]| references.iter().map(edge).collect::<Result<Vec<_>, _>>();

    let mut circuit = Circuit::default();
    let graph = &mut circuit.graph;
    let mut add = |node: &Node| {
        Ok::<_, String>(match node {
            &Node::Const(value) => graph.constant(value),
            &Node::Leaf(id) => graph.leaf(within("leaf", id, leaves.len())?),
            &Node::NegLeaf(id) => graph.negated_leaf(within("leaf", id, leaves.len())?),
            Node::And(children) => graph.and(edges(children)?),
            Node::Or(children) => graph.or(edges(children)?),
            Node::Decision { choice, if_false, if_true } => graph.decision(
                within("choice", *choice, choices.len())?,
                edge(if_false)?,
                edge(if_true)?,
            ),
        })
    };
    for (index, node) in nodes.iter().enumerate() {
        add(node).map_err(|problem| format!("node {index} {problem}"))?;
    }
    circuit.leaf_nodes = (0..leaves.len() as u32).map(|id| graph.leaf(id)).collect();
    for (index, Named { name, node }) in roots.into_iter().enumerate() {
        let edge = edge(&node).map_err(|problem| format!("root {index} {problem}"))?;
        circuit.roots.push(Root { name: name.unwrap_or_else(|| format!("root{index}")), edge });
    }
    Ok(Circuit { leaves, choices, ..circuit })
}
