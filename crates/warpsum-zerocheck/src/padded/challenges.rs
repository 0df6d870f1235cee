//! Takes extension constants out of a DAG, so that kernels meet only scalars of the base field.
//!
//! A node that depends on a challenge is Σ Xᵏ · nodeₖ, where each nodeₖ is a polynomial over the base
//! field in the cells and the challenges' coefficients. That holds for cells in the extension too.

use itertools::iproduct;
use warpsum_field::DeviceField;
use warpsum_rules::{Dag, Error, MAX_NODES, Node, NodeId};

/// `None` stands for zero.
type Coefficients = [Option<NodeId>; 4];
/// For each new constraint: the one that it is part of, and its power of X.
type Origins = Vec<(usize, usize)>;

/// The same constraints without challenges, whose coefficients follow the public values.
pub(super) fn split<F: DeviceField>(dag: &Dag<F>) -> Result<(Dag<F>, Origins), Error> {
    dag.validate()?;
    let (mut nodes, mut split) = (Nodes(Vec::new()), Vec::<Coefficients>::new());
    for node in &dag.nodes {
        let coefficients = match *node {
            Node::Challenge(index) => {
                [0, 1, 2, 3].map(|k| nodes.push(Node::Public(dag.public_values + 4 * index + k)))
            }
            Node::Add(a, b) => [0, 1, 2, 3].map(|k| nodes.add(split[a][k], split[b][k])),
            Node::Sub(a, b) => [0, 1, 2, 3].map(|k| nodes.sub(split[a][k], split[b][k])),
            Node::Neg(a) => split[a].map(|a| nodes.sub(None, a)),
            Node::Mul(a, b) => nodes.product(split[a], split[b]),
            leaf => [nodes.push(leaf), None, None, None],
        };
        split.push(coefficients);
        if nodes.0.len() > MAX_NODES {
            return Err(Error::TooLarge(nodes.0.len()));
        }
    }
    let parts = iproduct!(dag.constraints.iter().enumerate(), 0..4);
    let (constraints, origins) =
        parts.filter_map(|((index, &node), k)| Some((split[node][k]?, (index, k)))).unzip();
    let public_values = dag.challenges.saturating_mul(4).saturating_add(dag.public_values);
    let widths = dag.widths.clone();
    Ok((Dag { widths, public_values, nodes: nodes.0, constraints, ..Dag::default() }, origins))
}

struct Nodes<F>(Vec<Node<F>>);

impl<F: DeviceField> Nodes<F> {
    fn push(&mut self, node: Node<F>) -> Option<NodeId> {
        self.0.push(node);
        Some(self.0.len() - 1)
    }

    fn add(&mut self, a: Option<NodeId>, b: Option<NodeId>) -> Option<NodeId> {
        a.zip(b).map_or(a.or(b), |(a, b)| self.push(Node::Add(a, b)))
    }

    fn sub(&mut self, a: Option<NodeId>, b: Option<NodeId>) -> Option<NodeId> {
        b.map_or(a, |b| self.push(a.map_or(Node::Neg(b), |a| Node::Sub(a, b))))
    }

    fn mul(&mut self, a: Option<NodeId>, b: Option<NodeId>) -> Option<NodeId> {
        self.push(Node::Mul(a?, b?))
    }

    /// Modulo X⁴ − W.
    fn product(&mut self, a: Coefficients, b: Coefficients) -> Coefficients {
        let mut terms = [None; 8];
        for (i, j) in iproduct!(0..4, 0..4) {
            let term = self.mul(a[i], b[j]);
            terms[i + j] = self.add(terms[i + j], term);
        }
        let w = terms[4..]
            .iter()
            .any(Option::is_some)
            .then(|| self.push(Node::Constant(F::W)))
            .flatten();
        [0, 1, 2, 3].map(|k| {
            let wrapped = self.mul(terms[4 + k], w);
            self.add(terms[k], wrapped)
        })
    }
}
