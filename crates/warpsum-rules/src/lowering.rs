//! Orders a DAG's nodes into blocks of rules, and gives slots to the values that need them.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, HashSet},
    ops::Range,
};

use crate::{Node, NodeId, Op, Operand, Rule, Sink};

/// A block may end once it has this many rules. Short blocks spread a wide, short trace over the
/// GPU; long ones compute less twice.
const BLOCK_RULES: usize = 96;
/// A block goes on while its next outputs would repeat a quarter of it, or this many rules.
const MOST_REPEATED: usize = 256;

/// What rules do about an input that they use more than once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Schedule {
    /// Read it again. This takes the fewest rules and slots.
    #[default]
    Reload,
    /// Read it once in a block and keep it in a slot, for where a load is dear or slots are cheap.
    KeepInputs,
}

/// A list of rules, in blocks that can run in any order or side by side.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    /// The instructions.
    pub rules: Vec<Rule>,
    /// No rule uses a result from outside its block.
    pub blocks: Vec<Range<usize>>,
    /// How many slots the hungriest block uses. A slot is reused once its value is dead.
    pub slots: usize,
}

/// A DAG with what the lowering needs to know of each node.
#[derive(Clone, Debug)]
pub(crate) struct Graph<F> {
    pub(crate) nodes: Vec<Node<F>>,
    /// For a node that is an input or a scalar, where rules find it.
    pub(crate) leaves: Vec<Option<Operand>>,
    /// Sethi and Ullman's number: how many values are live at once in computing the node alone.
    pub(crate) pressure: Vec<u32>,
}

/// A rule whose operands are still nodes.
struct Step {
    op: Op,
    operands: [Option<NodeId>; 2],
    sink: Option<Sink>,
}

pub(crate) struct Lowering<'a, F> {
    graph: &'a Graph<F>,
    schedule: Schedule,
    done: Rules,
    /// The open block, which starts at the end of `done`.
    steps: Vec<Step>,
    /// How many of its steps repeat the work of an earlier block.
    repeated: usize,
    /// The position of the last rule that computed each node.
    positions: Vec<Option<usize>>,
}

impl<'a, F> Lowering<'a, F> {
    pub(crate) fn new(graph: &'a Graph<F>, schedule: Schedule) -> Self {
        let positions = vec![None; graph.nodes.len()];
        Self { graph, schedule, done: Rules::default(), steps: Vec::new(), repeated: 0, positions }
    }

    /// Adds outputs that stay in one block and in this order. Returns the position of the last.
    pub(crate) fn push(&mut self, outputs: &[(NodeId, Sink)]) -> usize {
        // No block is mostly repeated work, so the rules stay within a constant of the DAG's size.
        let long_enough = self.steps.len() >= BLOCK_RULES.max(2 * self.repeated);
        if long_enough && !self.shares_much(outputs) {
            self.end_block();
        }
        for &(node, sink) in outputs {
            self.compute(node);
            let is_last = self.step_of(node).is_some_and(|step| step + 1 == self.steps.len());
            match self.steps.last_mut() {
                Some(last) if is_last && last.sink.is_none() => last.sink = Some(sink),
                _ => self.steps.push(Step {
                    op: Op::Copy,
                    operands: [Some(node), None],
                    sink: Some(sink),
                }),
            }
        }
        self.done.rules.len() + self.steps.len() - 1
    }

    /// Closes the open block, and returns how many blocks there are.
    pub(crate) fn end_block(&mut self) -> usize {
        if !self.steps.is_empty() {
            let (start, rules) = (self.done.rules.len(), self.assign_slots());
            let slots = rules.iter().filter_map(|rule| rule.keep).max().map_or(0, |slot| slot + 1);
            self.done.slots = self.done.slots.max(slots as usize);
            self.done.rules.extend(rules);
            self.done.blocks.push(start..self.done.rules.len());
            self.steps.clear();
            self.repeated = 0;
        }
        self.done.blocks.len()
    }

    pub(crate) fn finish(mut self) -> Rules {
        self.end_block();
        self.done
    }

    /// The step of the open block that computes `node`.
    fn step_of(&self, node: NodeId) -> Option<usize> {
        self.positions[node]?.checked_sub(self.done.rules.len())
    }

    fn needs_step(&self, node: NodeId) -> bool {
        match self.graph.leaves[node] {
            Some(Operand::Input(_)) => self.schedule == Schedule::KeepInputs,
            leaf => leaf.is_none(),
        }
    }

    fn shares_much(&self, outputs: &[(NodeId, Sink)]) -> bool {
        let mut pending: Vec<NodeId> = outputs.iter().map(|&(node, _)| node).collect();
        let (mut seen, mut shared, limit) =
            (HashSet::new(), 0, MOST_REPEATED.min(self.steps.len() / 4));
        while let Some(node) = pending.pop().filter(|_| shared <= limit) {
            if seen.insert(node) {
                shared +=
                    usize::from(self.step_of(node).is_some() && self.graph.leaves[node].is_none());
                pending.extend(self.graph.nodes[node].operands());
            }
        }
        shared > limit
    }

    /// Adds the steps that `root` still lacks, the operand with more live values first.
    fn compute(&mut self, root: NodeId) {
        let Graph { nodes, leaves, pressure } = self.graph;
        let mut pending = vec![root];
        while let Some(&node) = pending.last() {
            let lacking = |&node: &NodeId| self.needs_step(node) && self.step_of(node).is_none();
            if !lacking(&node) {
                pending.pop();
                continue;
            }
            let operands = nodes[node].operands().rev().filter(lacking);
            if let Some(operand) = operands.max_by_key(|&operand| pressure[operand]) {
                pending.push(operand);
                continue;
            }
            let is_scalar = |node: NodeId| matches!(leaves[node], Some(Operand::Scalar(_)));
            let (op, a, b) = match nodes[node] {
                Node::Add(a, b) => (Op::Add, a, Some(b)),
                Node::Sub(a, b) => (Op::Sub, a, Some(b)),
                Node::Mul(a, b) if is_scalar(b) => (Op::Scale, a, Some(b)),
                Node::Mul(a, b) if is_scalar(a) => (Op::Scale, b, Some(a)),
                Node::Mul(a, b) => (Op::Mul, a, Some(b)),
                Node::Neg(a) => (Op::Neg, a, None),
                _ => (Op::Copy, node, None),
            };
            let earlier = self.positions[node].replace(self.done.rules.len() + self.steps.len());
            self.repeated += usize::from(earlier.is_some());
            self.steps.push(Step { op, operands: [Some(a), b], sink: None });
        }
    }

    /// Low slots are the fast ones, so each value takes the lowest that is free.
    fn assign_slots(&self) -> Vec<Rule> {
        // The step that loads an input is its own operand, and has no source.
        let sources = |user: usize| {
            self.steps[user]
                .operands
                .map(|node| self.step_of(node?).filter(|&source| source < user))
        };
        let mut last_use = vec![0; self.steps.len()];
        for user in 0..self.steps.len() {
            sources(user).into_iter().flatten().for_each(|source| last_use[source] = user);
        }

        let mut held: Vec<Option<u32>> = vec![None; self.steps.len()];
        let (mut free, mut unused) = (BinaryHeap::new(), 0..);
        let mut rules = Vec::with_capacity(self.steps.len());
        for (position, step) in self.steps.iter().enumerate() {
            let sources = sources(position);
            let operands = [0, 1].map(|i| match sources[i] {
                Some(source) if source + 1 < position => held[source].map(Operand::Slot),
                Some(_) => None,
                None => step.operands[i].and_then(|node| self.graph.leaves[node]),
            });
            let dead = sources.into_iter().flatten().filter(|&source| last_use[source] == position);
            free.extend(dead.filter_map(|source| held[source].take()).map(Reverse));
            if last_use[position] > position + 1 {
                held[position] = free.pop().map(|Reverse(slot)| slot).or_else(|| unused.next());
            }
            let operands = operands.map(|operand| operand.unwrap_or(Operand::Previous));
            rules.push(Rule { op: step.op, operands, keep: held[position], sink: step.sink });
        }
        rules
    }
}
