//! The shape of OpenVM's aggregation tree. Level 0 is the segments, and level 1 the leaves.

use std::{collections::BTreeMap, ops::Range};

use openvm_sdk::config::{MAX_NUM_CHILDREN_INTERNAL, MAX_NUM_CHILDREN_LEAF};

pub(super) const LEAF_ARITY: usize = MAX_NUM_CHILDREN_LEAF;
pub(super) const INTERNAL_ARITY: usize = MAX_NUM_CHILDREN_INTERNAL;
/// This level and those above it share one circuit.
pub(super) const FIRST_RECURSIVE: usize = 3;

/// The most children of a node of this level.
pub(super) fn arity(level: usize) -> usize {
    if level == 1 { LEAF_ARITY } else { INTERNAL_ARITY }
}

/// How many proofs each level has.
pub(super) fn widths(segments: usize) -> Vec<usize> {
    let (mut widths, mut width) = (vec![segments], segments);
    while widths.len() <= FIRST_RECURSIVE || width > 1 {
        width = width.div_ceil(arity(widths.len()));
        widths.push(width);
    }
    // A last node over one child makes the proof smaller.
    widths.push(width);
    widths
}

/// A segment or a node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Part {
    pub(crate) level: usize,
    /// Its place in that level.
    pub(crate) index: usize,
    /// The positions in the run of the instructions below it.
    pub(crate) instructions: Range<u64>,
}

/// Finds each node as soon as its children are proved, in any order and before the run's length is known.
#[derive(Default)]
pub(crate) struct Frontier {
    /// By level and index.
    without_parent: BTreeMap<(usize, usize), Part>,
    widths: Vec<usize>,
}

impl Frontier {
    pub(crate) fn add(&mut self, proved: Part) {
        self.without_parent.insert((proved.level, proved.index), proved);
    }

    /// Until this is known, no node has fewer children than it may.
    pub(crate) fn set_segments(&mut self, segments: usize) {
        self.widths = widths(segments);
    }

    /// A node that has not been taken yet, and its children.
    pub(crate) fn take_ready(&mut self) -> Option<(Part, Vec<Part>)> {
        let (level, index) = self.without_parent.keys().find_map(|&(level, index)| {
            let parent = (level + 1, index / arity(level + 1));
            let ready = self.children(parent).all(|child| self.without_parent.contains_key(&child));
            (ready && parent.0 != self.widths.len()).then_some(parent)
        })?;
        let children = self.children((level, index));
        let children = Vec::from_iter(children.filter_map(|at| self.without_parent.remove(&at)));
        let instructions = children.first()?.instructions.start..children.last()?.instructions.end;
        Some((Part { level, index, instructions }, children))
    }

    /// The root, once it is proved.
    pub(crate) fn root(&self) -> Option<&Part> {
        self.without_parent.get(&(self.widths.len().checked_sub(1)?, 0))
    }

    fn children(
        &self,
        (level, index): (usize, usize),
    ) -> impl Iterator<Item = (usize, usize)> + use<> {
        let width = self.widths.get(level - 1).copied().unwrap_or(usize::MAX);
        group(level, index, width).map(move |child| (level - 1, child))
    }
}

/// The children of a node, among the `width` proofs of the level below.
pub(super) fn group(level: usize, index: usize, width: usize) -> Range<usize> {
    index * arity(level)..width.min((index + 1) * arity(level))
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::SmallRng};

    use super::*;

    fn segment(index: usize) -> Part {
        Part { level: 0, index, instructions: index as u64..index as u64 + 1 }
    }

    #[test]
    fn the_levels_are_those_of_openvms_prover() {
        assert_eq!(widths(1), [1, 1, 1, 1, 1]);
        assert_eq!(widths(36), [36, 9, 3, 1, 1]);
        assert_eq!(widths(200), [200, 50, 17, 6, 2, 1, 1]);
    }

    #[test]
    fn a_full_leaf_is_ready_while_the_guest_still_runs() {
        let mut frontier = Frontier::default();
        for index in [0, 7, 5, 6, 8] {
            frontier.add(segment(index));
            assert_eq!(frontier.take_ready(), None);
        }
        frontier.add(segment(4));
        let leaf = Part { level: 1, index: 1, instructions: 4..8 };
        assert_eq!(frontier.take_ready(), Some((leaf, Vec::from_iter((4..8).map(segment)))));
    }

    #[test]
    fn proofs_in_any_order_give_each_node_once() {
        for segments in 1..130 {
            let mut random = SmallRng::seed_from_u64(segments as u64);
            let (mut frontier, mut counts) = (Frontier::default(), vec![0; widths(segments).len()]);
            // `None` stands for the end of the metering.
            let mut pending = Vec::from_iter((0..segments).map(segment).map(Some).chain([None]));
            while !pending.is_empty() {
                assert_eq!(frontier.root(), None);
                match pending.swap_remove(random.random_range(0..pending.len())) {
                    None => frontier.set_segments(segments),
                    Some(part) => {
                        counts[part.level] += 1;
                        frontier.add(part);
                    }
                }
                while let Some((node, children)) = frontier.take_ready() {
                    assert!(
                        children.is_sorted_by(|a, b| a.instructions.end == b.instructions.start)
                    );
                    pending.push(Some(node));
                }
            }
            assert_eq!(counts, widths(segments));
            assert_eq!(frontier.root().unwrap().instructions, 0..segments as u64);
        }
    }
}
