//! Finds terms, and whole blocks, that differ only in their indices. A loop over those compiles in a
//! moment, where the same rules written out could take minutes.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::{
    Class, NodeId, Op, Operand, Program, Rule, Rules, Schedule, Sink,
    lowering::{Graph, Lowering},
};

/// A term with more nodes than this is not compared with others.
const MAX_SHAPE_NODES: usize = 1024;
/// Fewer terms alike than this share blocks with the other terms.
const MIN_TERMS: usize = 8;
/// A loop over terms computes again what they share, and may do this many times their work.
const MAX_REPEATED_WORK: f64 = 3.0;

/// Rules that run once for each instance.
pub(crate) struct Shape {
    /// The index of an input, a sink or a scalar is a position in the instance. Only the factor of
    /// a scaling stays as it is.
    pub(crate) rules: Vec<Rule>,
    pub(crate) instances: Vec<Vec<u32>>,
}

/// Every term of a class, each in one instance of one shape.
pub(crate) fn of_class<F>(program: &Program<F>, class: &Class) -> Vec<Shape> {
    let cone = |term: usize| Some((term, operations(&program.graph, program.term_nodes[term])?));
    let cones: BTreeMap<usize, Vec<NodeId>> = class.terms.clone().filter_map(cone).collect();
    let mut users: HashMap<NodeId, f64> = HashMap::new();
    cones.values().flatten().for_each(|&node| *users.entry(node).or_default() += 1.0);

    // A term's sink is its last rule's, so it ends the instance.
    let terms = |shape: &Shape| {
        Vec::from_iter(shape.instances.iter().map(|words| words[words.len() - 1] as usize))
    };
    let mut shapes = group(&lower(program, cones.keys().copied(), true));
    shapes.retain(|shape| {
        let nodes = Vec::from_iter(terms(shape).into_iter().flat_map(|term| &cones[&term]));
        let share: f64 = nodes.iter().map(|node| users[node].recip()).sum();
        shape.instances.len() >= MIN_TERMS && nodes.len() as f64 <= MAX_REPEATED_WORK * share
    });
    let looped: HashSet<usize> = shapes.iter().flat_map(terms).collect();
    shapes.extend(group(&lower(
        program,
        class.terms.clone().filter(|term| !looped.contains(term)),
        false,
    )));
    shapes
}

fn lower<F>(program: &Program<F>, terms: impl Iterator<Item = usize>, each_alone: bool) -> Rules {
    let mut lowering = Lowering::new(&program.graph, Schedule::KeepInputs);
    for term in terms {
        lowering.push(&[(program.term_nodes[term], Sink::Weigh(term as u32))]);
        if each_alone {
            lowering.end_block();
        }
    }
    lowering.finish()
}

/// Each block becomes an instance of its shape.
fn group(lowered: &Rules) -> Vec<Shape> {
    let mut by_rules: BTreeMap<Vec<Rule>, Vec<Vec<u32>>> = BTreeMap::new();
    for block in &lowered.blocks {
        let (mut rules, mut words) = (lowered.rules[block.clone()].to_vec(), Vec::new());
        let mut take = |index: &mut u32| words.push(std::mem::replace(index, words.len() as u32));
        for rule in &mut rules {
            for operand in &mut rule.operands[..if rule.op == Op::Scale { 1 } else { 2 }] {
                if let Operand::Input(index) | Operand::Scalar(index) = operand {
                    take(index);
                }
            }
            if let Some(Sink::Weigh(index)) = &mut rule.sink {
                take(index);
            }
        }
        by_rules.entry(rules).or_default().push(words);
    }
    by_rules.into_iter().map(|(rules, instances)| Shape { rules, instances }).collect()
}

/// The additions and products that `root` needs, unless there are too many.
fn operations<F>(graph: &Graph<F>, root: NodeId) -> Option<Vec<NodeId>> {
    let (mut seen, mut found, mut pending) = (HashSet::new(), Vec::new(), vec![root]);
    while let Some(node) = pending.pop() {
        if graph.leaves[node].is_none() && seen.insert(node) {
            found.push(node);
            pending.extend(graph.nodes[node].operands());
        }
        if found.len() > MAX_SHAPE_NODES {
            return None;
        }
    }
    Some(found)
}
