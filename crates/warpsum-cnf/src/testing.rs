//! Graphs for tests and benchmarks, and the encoding as a plain loop to compare with.

use std::collections::{BTreeSet, HashMap};

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus, seq::SliceRandom};
use warpsum_device::{Result, Stream};

use crate::{Cnf, Edge, Graph, Kind};

pub struct Sample {
    pub graph: Graph,
    pub roots: Vec<u32>,
}

/// A formula on the host.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Encoding {
    pub literals: Vec<i32>,
    pub clause_offsets: Vec<u32>,
    pub node_var: Vec<u32>,
    /// The (id, variable) of the leaves that have one, and of the choices.
    pub inputs: [Vec<(u32, u32)>; 2],
    pub num_vars: u32,
    pub decision_var_limit: u32,
}

impl Encoding {
    pub fn download(stream: &Stream, cnf: &Cnf) -> Result<Self> {
        let used = |family: usize, table| {
            let id =
                |place| cnf.sparse_ids.as_ref().map_or(place, |ids| ids[family][place as usize]);
            Ok(Self::used(stream.download(table)?)
                .map(|(place, variable)| (id(place), variable))
                .collect())
        };
        let inputs: [Result<_>; 2] = [used(0, cnf.leaf_var()), used(1, cnf.choice_var())];
        let [leaves, choices] = inputs;
        Ok(Self {
            literals: cnf.literals.to_vec()?,
            clause_offsets: cnf.clause_offsets.to_vec()?,
            node_var: stream.download(cnf.node_var())?,
            inputs: [leaves?, choices?],
            num_vars: cnf.num_vars,
            decision_var_limit: cnf.decision_var_limit,
        })
    }

    /// The entries of a table that are not zero, each after its place.
    pub fn used(table: Vec<u32>) -> impl Iterator<Item = (u32, u32)> {
        (0..).zip(table).filter(|&(_, variable)| variable != 0)
    }

    fn clause(&mut self, literals: impl IntoIterator<Item = i32>) {
        self.literals.extend(literals);
        self.clause_offsets.push(self.literals.len() as u32);
    }
}

impl Sample {
    /// Twenty layers. The first is all literals, the last is the roots, and the others draw their
    /// children from the layer below.
    pub fn layered(nodes: usize) -> Self {
        let (mut graph, mut random, width) =
            (Graph::new(), Xoshiro256PlusPlus::seed_from_u64(0), nodes as u32 / 20);
        for node in 0..20 * width {
            let kind =
                if node < width { random.random_range(0..10) } else { random.random_range(0..100) };
            let (id, count) =
                (random.random_range(0..nodes as u32 / 8), random.random_range(2..=5));
            let mut child = || Edge((node / width - 1) * width + random.random_range(0..width));
            match kind {
                0..5 => graph.leaf(id),
                5..10 => graph.negated_leaf(id),
                10..45 => graph.and((0..count).map(|_| child())),
                45..80 => graph.or((0..count).map(|_| child())),
                _ => graph.decision(id / 2, child(), child()),
            };
        }
        Self { graph, roots: (19 * width..20 * width).collect() }
    }

    /// And and Or in turn, each over the gate before it and a new leaf.
    pub fn chain(gates: u32) -> Self {
        let mut graph = Graph::new();
        let root = (1..=gates).fold(graph.leaf(0), |last, id| {
            let children = [last, graph.leaf(id)];
            if id % 2 == 0 { graph.or(children) } else { graph.and(children) }
        });
        Self { graph, roots: vec![root.0] }
    }

    /// One Or.
    pub fn wide(leaves: u32) -> Self {
        let mut graph = Graph::new();
        let children = Vec::from_iter((0..leaves).map(|id| graph.leaf(id)));
        let roots = vec![graph.or(children).0];
        Self { graph, roots }
    }

    /// The same graph with its nodes in a random order.
    pub fn shuffled(&self, seed: u64) -> Self {
        let mut old_ids = Vec::from_iter(0..self.graph.node_type.len());
        old_ids.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(seed));
        let mut new_ids = vec![0; old_ids.len()];
        (0..).zip(&old_ids).for_each(|(new, &old)| new_ids[old] = new);
        let moved = |&edge: &u32| edge ^ Edge(edge).node() ^ new_ids[Edge(edge).node() as usize];
        let each = |words: &[u32]| Vec::from_iter(old_ids.iter().map(|&old| words[old]));
        let (old, mut children, mut child_offsets) = (&self.graph, Vec::new(), vec![0]);
        for &node in &old_ids {
            children.extend(self.children(node).iter().map(moved));
            child_offsets.push(children.len() as u32);
        }
        let graph = Graph {
            node_type: old_ids.iter().map(|&node| old.node_type[node]).collect(),
            child_offsets,
            children,
            leaf_id: each(&old.leaf_id),
            decision_var: each(&old.decision_var),
            decision_child_false: each(&old.decision_child_false).iter().map(moved).collect(),
            decision_child_true: each(&old.decision_child_true).iter().map(moved).collect(),
        };
        Self { graph, roots: self.roots.iter().map(moved).collect() }
    }

    fn children(&self, node: usize) -> &[u32] {
        &self.graph.children
            [self.graph.child_offsets[node] as usize..self.graph.child_offsets[node + 1] as usize]
    }

    /// The formula of a sound graph, by the definition.
    pub fn encoding(&self) -> Encoding {
        let (graph, mut kinds) = (&self.graph, vec![None; self.graph.node_type.len()]);
        let mut reached = self.roots.clone();
        while let Some(node) = reached.pop().map(|edge| Edge(edge).node() as usize) {
            if kinds[node].is_none() {
                kinds[node] = Kind::of(graph.node_type[node]);
                match kinds[node] {
                    Some(Kind::And | Kind::Or) => reached.extend(self.children(node)),
                    Some(Kind::Decision) => reached.extend([
                        graph.decision_child_false[node],
                        graph.decision_child_true[node],
                    ]),
                    _ => {}
                }
            }
        }
        let live = || kinds.iter().enumerate().filter_map(|(node, kind)| Some((node, (*kind)?)));

        let mut next = 1..;
        let families = [
            (&[Kind::Lit, Kind::NegLit][..], &graph.leaf_id),
            (&[Kind::Decision], &graph.decision_var),
        ];
        let inputs: [Vec<(u32, u32)>; 2] = families.map(|(kinds, ids)| {
            let used = BTreeSet::from_iter(
                live().filter(|(_, kind)| kinds.contains(kind)).map(|(node, _)| ids[node]),
            );
            used.into_iter().zip(&mut next).collect()
        });
        let [leaves, choices] =
            inputs.each_ref().map(|pairs| HashMap::<_, _>::from_iter(pairs.iter().copied()));
        let (decision_var_limit, mut node_var) = (next.start - 1, vec![0; kinds.len()]);
        for (node, kind) in live() {
            node_var[node] = if kind == Kind::Lit {
                leaves[&graph.leaf_id[node]]
            } else {
                next.next().unwrap_or(0)
            };
        }

        let mut out = Encoding { clause_offsets: vec![0], ..Encoding::default() };
        let literal = |&edge: &u32| Edge(edge).literal(node_var[Edge(edge).node() as usize]);
        for (node, kind) in live() {
            let (v, children) = (node_var[node] as i32, || self.children(node).iter().map(literal));
            match kind {
                Kind::Lit => {}
                Kind::Const => out.clause([if graph.leaf_id[node] == 0 { -v } else { v }]),
                Kind::NegLit => {
                    let l = leaves[&graph.leaf_id[node]] as i32;
                    [[v, l], [-v, -l]].into_iter().for_each(|clause| out.clause(clause));
                }
                Kind::And => {
                    children().for_each(|c| out.clause([-v, c]));
                    out.clause(children().map(|c| -c).chain([v]));
                }
                Kind::Or => {
                    children().for_each(|c| out.clause([-c, v]));
                    out.clause([-v].into_iter().chain(children()));
                }
                Kind::Decision => {
                    let x = choices[&graph.decision_var[node]] as i32;
                    let [f, t] =
                        [&graph.decision_child_false[node], &graph.decision_child_true[node]]
                            .map(literal);
                    [[-x, -t, v], [x, -f, v], [-x, t, -v], [x, f, -v]]
                        .into_iter()
                        .for_each(|clause| out.clause(clause));
                }
            }
        }
        Encoding { node_var, inputs, num_vars: next.start - 1, decision_var_limit, ..out }
    }
}
