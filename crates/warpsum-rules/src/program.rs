//! Everything that a prover needs of one AIR's DAG.

use std::{
    collections::{BTreeMap, HashMap},
    ops::Range,
};

use p3_field::{Field, PrimeCharacteristicRing};

use crate::{
    Dag, Error, Input, Node, NodeId, Operand, Rules, Scalar, Schedule, Sink,
    lowering::{Graph, Lowering},
    numbering::Numbering,
};

/// Each class repeats the work that it shares with others, so terms of higher degrees share one.
const MAX_EXACT_DEGREE: usize = 16;

/// Which of a zerocheck's three sums an expression belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Channel {
    /// The counts of the interactions.
    Numerators,
    /// The fields of their messages, and their buses.
    Denominators,
    /// The constraints.
    Constraints,
}

/// The terms of one channel and degree. A sumcheck evaluates a class at as few points as its own
/// degree needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Class {
    /// The sum that these terms belong to.
    pub channel: Channel,
    /// Their degree in the inputs; constants count as linear. Past 16 it is the program's highest.
    pub degree: usize,
    /// Their weights' indices.
    pub terms: Range<usize>,
    /// Their blocks in [`Program::sums`].
    pub blocks: Range<usize>,
}

/// A compiled DAG.
#[derive(Clone, Debug)]
pub struct Program<F> {
    pub(crate) graph: Graph<F>,
    /// The node of each term.
    pub(crate) term_nodes: Vec<NodeId>,
    inputs: Vec<Input>,
    scalars: Vec<Scalar<F>>,
    sums: Rules,
    classes: Vec<Class>,
    term_positions: Vec<usize>,
    constraint_terms: Vec<usize>,
    /// For each interaction, the term of its count and those of its message and bus.
    interaction_terms: Vec<(usize, Vec<usize>)>,
    fractions: Rules,
}

impl<F: Field> Program<F> {
    /// Checks and compiles a DAG, in time and memory linear in its size.
    pub fn compile(dag: &Dag<F>) -> Result<Self, Error> {
        Self::compile_with(dag, Schedule::default())
    }

    /// As [`compile`](Self::compile), with a choice of schedule.
    pub fn compile_with(dag: &Dag<F>, schedule: Schedule) -> Result<Self, Error> {
        dag.validate()?;
        // A bus is one more field of its messages.
        let (mut nodes, mut buses) = (dag.nodes.clone(), Numbering::new());
        let with_bus = |interaction: &crate::Interaction| {
            let bus = dag.nodes.len() + buses.number(interaction.bus) as usize;
            interaction.message.iter().copied().chain([bus]).collect()
        };
        let messages: Vec<Vec<NodeId>> = dag.interactions.iter().map(with_bus).collect();
        nodes.extend(buses.values.iter().map(|&bus| Node::Constant(F::from_u16(bus) + F::ONE)));
        let degrees = degrees(&nodes);
        let (graph, inputs, scalars) = graph(nodes);

        let counts = dag.interactions.iter().map(|i| (Channel::Numerators, i.count));
        let fields = messages.iter().flatten().map(|&node| (Channel::Denominators, node));
        let constraints = dag.constraints.iter().map(|&node| (Channel::Constraints, node));
        let all = counts.chain(fields).chain(constraints);
        let highest = all.clone().map(|(_, node)| degrees[node]).max().unwrap_or(0);
        let mut members: BTreeMap<_, Numbering<NodeId>> = BTreeMap::new();
        for (channel, node) in all {
            let degree =
                if degrees[node] > MAX_EXACT_DEGREE { highest } else { degrees[node].max(1) };
            members.entry((channel, degree)).or_insert_with(Numbering::new).number(node);
        }

        let (mut sums, mut classes) = (Lowering::new(&graph, schedule), Vec::new());
        let (mut terms, mut term_nodes, mut term_positions) =
            (HashMap::new(), Vec::new(), Vec::new());
        for ((channel, degree), members) in members {
            let (first_term, first_block) = (terms.len(), sums.end_block());
            for node in members.values {
                term_positions.push(sums.push(&[(node, Sink::Weigh(terms.len() as u32))]));
                terms.insert((channel, node), terms.len());
                term_nodes.push(node);
            }
            let (terms, blocks) = (first_term..terms.len(), first_block..sums.end_block());
            classes.push(Class { channel, degree, terms, blocks });
        }
        let terms_of =
            |channel, nodes: &[NodeId]| nodes.iter().map(|&n| terms[&(channel, n)]).collect();

        let (mut fractions, mut interaction_terms) = (Lowering::new(&graph, schedule), Vec::new());
        for (index, (interaction, message)) in (0..).zip(dag.interactions.iter().zip(&messages)) {
            let fields = (0..).zip(message).map(|(power, &node)| (node, Sink::Weigh(power)));
            fractions
                .push(&Vec::from_iter(fields.chain([(interaction.count, Sink::Fraction(index))])));
            let count = terms[&(Channel::Numerators, interaction.count)];
            interaction_terms.push((count, terms_of(Channel::Denominators, message)));
        }

        Ok(Self {
            inputs,
            scalars,
            sums: sums.finish(),
            classes,
            term_positions,
            constraint_terms: terms_of(Channel::Constraints, &dag.constraints),
            interaction_terms,
            fractions: fractions.finish(),
            term_nodes,
            graph,
        })
    }

    /// The distinct columns and selectors that the DAG names.
    pub fn inputs(&self) -> &[Input] {
        &self.inputs
    }

    /// The distinct constants, public values and challenges that the rules read.
    pub fn scalars(&self) -> &[Scalar<F>] {
        &self.scalars
    }

    /// Rules that weigh each term: each distinct constraint, count and message field.
    pub fn sums(&self) -> &Rules {
        &self.sums
    }

    /// The terms, by channel and then by degree.
    pub fn classes(&self) -> &[Class] {
        &self.classes
    }

    /// The node that a term weighs. That of a bus is past the DAG's own nodes.
    pub fn term_node(&self, term: usize) -> NodeId {
        self.term_nodes[term]
    }

    /// For each constraint as the DAG lists them, the position in [`sums`](Self::sums) of its rule.
    pub fn constraint_positions(&self) -> impl ExactSizeIterator<Item = usize> {
        self.constraint_terms.iter().map(|&term| self.term_positions[term])
    }

    /// Rules that give each interaction's fraction, without α, when the weights are the powers of β.
    pub fn fractions(&self) -> &Rules {
        &self.fractions
    }

    /// The number of interactions.
    pub fn interactions(&self) -> usize {
        self.interaction_terms.len()
    }

    /// How many powers of β the fractions use.
    pub fn beta_powers(&self) -> usize {
        self.interaction_terms.iter().map(|(_, message)| message.len()).max().unwrap_or(0)
    }

    /// The highest degree of any term.
    pub fn degree(&self) -> usize {
        self.classes.iter().map(|class| class.degree).max().unwrap_or(0)
    }

    /// The weight of each term, with which the channels of [`sums`](Self::sums) add up to
    /// Σ wₖ·countₖ, Σ wₖ·denominatorₖ and Σ λⱼ·constraintⱼ. Where a slice is short, the rest
    /// of it counts as zero.
    pub fn term_weights<E: PrimeCharacteristicRing + Copy>(
        &self,
        constraint_weights: &[E],
        interaction_weights: &[E],
        beta_powers: &[E],
    ) -> Vec<E> {
        let mut weights = vec![E::ZERO; self.term_positions.len()];
        for (&term, &weight) in self.constraint_terms.iter().zip(constraint_weights) {
            weights[term] += weight;
        }
        for ((count, message), &weight) in self.interaction_terms.iter().zip(interaction_weights) {
            weights[*count] += weight;
            for (&term, &power) in message.iter().zip(beta_powers) {
                weights[term] += weight * power;
            }
        }
        weights
    }
}

fn degrees<F>(nodes: &[Node<F>]) -> Vec<usize> {
    let mut degrees: Vec<usize> = Vec::with_capacity(nodes.len());
    for node in nodes {
        degrees.push(match *node {
            Node::Column(_) | Node::Selector(_) => 1,
            Node::Mul(a, b) => degrees[a].saturating_add(degrees[b]),
            _ => node.operands().map(|operand| degrees[operand]).max().unwrap_or(0),
        });
    }
    degrees
}

fn graph<F: Field>(nodes: Vec<Node<F>>) -> (Graph<F>, Vec<Input>, Vec<Scalar<F>>) {
    let (mut inputs, mut scalars) = (Numbering::new(), Numbering::new());
    let (mut leaves, mut pressure) = (Vec::new(), Vec::<u32>::new());
    for node in &nodes {
        let mut input = |input| Some(Operand::Input(inputs.number(input)));
        let mut scalar = |scalar| Some(Operand::Scalar(scalars.number(scalar)));
        leaves.push(match *node {
            Node::Column(column) => input(Input::Column(column)),
            Node::Selector(selector) => input(Input::Selector(selector)),
            Node::Constant(constant) => scalar(Scalar::Constant(constant)),
            Node::Public(index) => scalar(Scalar::Public(index)),
            Node::Challenge(index) => scalar(Scalar::Challenge(index)),
            _ => None,
        });
        let mut operands = node.operands().map(|operand| pressure[operand]);
        let own = match (operands.next(), operands.next()) {
            (Some(a), Some(b)) if a == b => a + 1,
            (Some(a), b) => a.max(b.unwrap_or(1)),
            (None, _) => 0,
        };
        drop(operands);
        pressure.push(own);
    }
    (Graph { nodes, leaves, pressure }, inputs.values, scalars.values)
}
