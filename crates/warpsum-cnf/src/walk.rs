//! A depth-first walk on the host, for the graphs that peeling gives up on: those with a fault
//! somewhere, which this names if it is live, and those that are deep, narrow and out of order.

use std::ops::Range;

use crate::{
    Edge, Error, Graph, Kind, Result,
    peeling::{DEAD, RUN},
};

const OPEN: u32 = 0;
const DONE: u32 = 1;

/// The nodes' marks.
pub(crate) fn walk(graph: &Graph, roots: &[u32]) -> Result<Vec<u32>> {
    let (nodes, edges) = (graph.node_type.len(), graph.children.len());
    for (node, &[begin, end]) in (0..).zip(graph.child_offsets.array_windows()) {
        if begin > end || end as usize > edges {
            return Err(Error::Offsets { node, begin, end, edges });
        }
    }
    // The places of a gate's children, or 0 and 1 for the branches of a decision.
    let places = |node: u32| {
        let (index, tag) = (node as usize, graph.node_type[node as usize]);
        Result::<Range<u32>>::Ok(match Kind::of(tag).ok_or(Error::Tag { node, tag })? {
            Kind::And | Kind::Or => graph.child_offsets[index]..graph.child_offsets[index + 1],
            Kind::Decision => 0..2,
            _ => 0..0,
        })
    };
    let child = |node: usize, place: usize| {
        let branches = [&graph.decision_child_false, &graph.decision_child_true];
        let is_decision = graph.node_type[node] == Kind::Decision as u8;
        Edge(if is_decision { branches[place][node] } else { graph.children[place] }).node()
    };

    let (mut marks, mut path) = (vec![DEAD; nodes.next_multiple_of(RUN)], Vec::new());
    for (index, root) in roots.iter().map(|&root| Edge(root).node()).enumerate() {
        if root as usize >= nodes {
            return Err(Error::Root { index, node: root, nodes });
        }
        let mut found = Some(root);
        loop {
            if let Some(node) = found {
                match marks[node as usize] {
                    OPEN => return Err(Error::Cycle { node }),
                    DONE => {}
                    _ => {
                        marks[node as usize] = OPEN;
                        path.push((node, places(node)?));
                    }
                }
            }
            let Some((node, left)) = path.last_mut() else { break };
            let node = *node;
            found = left.next().map(|place| child(node as usize, place as usize));
            match found {
                Some(child) if child as usize >= nodes => {
                    return Err(Error::Child { node, child, nodes });
                }
                Some(_) => {}
                None => {
                    marks[node as usize] = DONE;
                    path.pop();
                }
            }
        }
    }
    Ok(marks)
}
