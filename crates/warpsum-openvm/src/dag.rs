//! OpenVM's symbolic constraints as our DAG.

use openvm_stark_backend::{
    air_builders::symbolic::{
        SymbolicExpressionNode as Symbolic,
        symbolic_variable::{Entry, SymbolicVariable},
    },
    keygen::types::StarkVerifyingKey,
};
use openvm_stark_sdk::config::baby_bear_poseidon2 as theirs;
use warpsum_rules::{Column, Dag, Interaction, Node, Selector};

use crate::{
    Error,
    cast::{Cast, F},
};

type Key = StarkVerifyingKey<theirs::F, theirs::Digest>;

/// An AIR's constraints and interactions. The parts come in the order of a proof's openings:
/// common, preprocessed, cached.
pub fn dag(key: &Key) -> Result<Dag<F>, Error> {
    let (width, symbolic) = (&key.params.width, &key.symbolic_constraints);
    let widths =
        [width.common_main].into_iter().chain(width.preprocessed).chain(width.cached_mains.clone());
    let interactions = symbolic.interactions.iter().map(|interaction| Interaction {
        bus: interaction.bus_index,
        count: interaction.count,
        message: interaction.message.clone(),
    });
    Ok(Dag {
        widths: widths.collect(),
        public_values: key.params.num_public_values,
        challenges: 0,
        nodes: symbolic.constraints.nodes.iter().map(|n| node(key, n)).collect::<Result<_, _>>()?,
        constraints: symbolic.constraints.constraint_idx.clone(),
        interactions: interactions.collect(),
    })
}

fn node(key: &Key, node: &Symbolic<theirs::F>) -> Result<Node<F>, Error> {
    Ok(match *node {
        Symbolic::Variable(variable) => return self::variable(key, variable),
        Symbolic::IsFirstRow => Node::Selector(Selector::First),
        Symbolic::IsLastRow => Node::Selector(Selector::Last),
        Symbolic::IsTransition => Node::Selector(Selector::Transition),
        Symbolic::Constant(constant) => Node::Constant(constant.cast()),
        Symbolic::Add { left_idx, right_idx, .. } => Node::Add(left_idx, right_idx),
        Symbolic::Sub { left_idx, right_idx, .. } => Node::Sub(left_idx, right_idx),
        Symbolic::Mul { left_idx, right_idx, .. } => Node::Mul(left_idx, right_idx),
        Symbolic::Neg { idx, .. } => Node::Neg(idx),
    })
}

fn variable(key: &Key, variable: SymbolicVariable<theirs::F>) -> Result<Node<F>, Error> {
    let index = variable.index;
    let (part, offset) = match variable.entry {
        Entry::Public => return Ok(Node::Public(index)),
        Entry::Challenge => return Ok(Node::Challenge(index)),
        Entry::Preprocessed { offset } => (1, offset),
        Entry::Main { part_index, offset } => {
            (key.dag_main_part_index_to_commit_index(part_index), offset)
        }
    };
    match offset {
        0 | 1 => Ok(Node::Column(Column { part, index, next: offset == 1 })),
        _ => Err(Error::Key(format!(
            "has a constraint that reads {offset} rows ahead; the limit is one"
        ))),
    }
}
