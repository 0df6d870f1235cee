//! From a graph on a device to its formula there.

use rayon::prelude::*;
use warpsum_device::{Buffer, Grid, Span, SpanMut, Stream, ensure_shape, kernel};

use crate::{
    Error, Kind, PirSpans, Result,
    numbering::{Numbering, tables},
    peeling::{Marks, Peeling, Status},
    walk::walk,
};

/// The most variables that DIMACS names, and the most literals that the offsets reach.
const LIMITS: [u32; 2] = [i32::MAX as u32, u32::MAX];
/// Staging its writes only slows the host. It stages those of small graphs, so that both ways run there.
const STAGED_ON_THE_HOST: usize = 1 << 12;

kernel! {
    unsafe struct WriteClauses<'a> {
        pir: PirSpans<'a>,
        marks: Span<'a, u32>,
        variables: [SpanMut<'a, u32>; 3],
        starts: Span<'a, [u32; 2]>,
        literals: SpanMut<'a, i32>,
        offsets: SpanMut<'a, u32>,
    }
}

/// A formula on a device.
///
/// Its variables run from 1: the live leaves by id, the live choices by id, and then the other
/// live nodes. Each assignment to the first two kinds extends to exactly one model.
#[derive(Debug)]
pub struct Cnf {
    /// Clause after clause, with no zeros between them.
    pub literals: Buffer<i32>,
    /// Clause j has the literals from entry j to entry j + 1.
    pub clause_offsets: Buffer<u32>,
    /// The last variable.
    pub num_vars: u32,
    /// The last variable of a leaf or a choice. A solver need branch on no other.
    pub decision_var_limit: u32,
    /// `None` unless a live leaf or choice has an id of n or more. Then the graph's leaf ids and its
    /// choice ids in ascending order, and the tables go by an id's position here.
    pub sparse_ids: Option<[Vec<u32>; 2]>,
    variables: Buffer<u32>,
    nodes: usize,
}

impl Cnf {
    /// The number of clauses.
    pub fn num_clauses(&self) -> usize {
        self.clause_offsets.len() - 1
    }

    /// Each node's variable, or zero if it is not live.
    pub fn node_var(&self) -> Span<'_, u32> {
        self.table(0)
    }

    /// The variable of each leaf id below n, or zero if it has none. See [`sparse_ids`](Self::sparse_ids).
    pub fn leaf_var(&self) -> Span<'_, u32> {
        self.table(1)
    }

    /// The same for choices.
    pub fn choice_var(&self) -> Span<'_, u32> {
        self.table(2)
    }

    fn table(&self, index: usize) -> Span<'_, u32> {
        self.variables.span().slice(index * self.variables.len() / 3..).slice(..self.nodes)
    }
}

/// Encodes the nodes that `roots` reach. The graph and the roots belong to `stream`, or have been
/// [shared](Stream::share) with it. The last kernel may still be running when this returns.
///
/// A node that is not live may hold anything but bad offsets.
pub fn encode(stream: &Stream, pir: PirSpans<'_>, roots: Span<'_, u32>) -> Result<Cnf> {
    let _phase = tracing::info_span!("encode").entered();
    check_sizes(pir, roots)?;
    stream.reads(pir.node_type)?;
    for &words in pir.words().into_iter().chain([&roots]) {
        stream.reads(words)?;
    }
    encode_within(stream, pir, roots, LIMITS)
}

fn check_sizes(pir: PirSpans<'_>, roots: Span<'_, u32>) -> Result<()> {
    let (nodes, edges) = (pir.node_type.len(), pir.children.len());
    if roots.is_empty() {
        return Err(Error::NoRoots);
    }
    if nodes == 0 {
        return Err(Error::NoNodes);
    }
    ensure_shape!(
        nodes <= LIMITS[0] as usize && edges <= LIMITS[1] as usize,
        "the graph has {nodes} nodes and {edges} children; the limits are 2^31 − 1 and 2^32 − 1"
    );
    let names = [
        "child_offsets",
        "children",
        "leaf_id",
        "decision_var",
        "decision_child_false",
        "decision_child_true",
    ];
    for ((name, array), expected) in
        names.iter().zip(pir.words()).zip([nodes + 1, edges, nodes, nodes, nodes, nodes])
    {
        ensure_shape!(
            array.len() == expected,
            "{name} has {} entries, and {nodes} nodes need {expected}",
            array.len()
        );
    }
    Ok(())
}

fn encode_within(
    stream: &Stream,
    pir: PirSpans<'_>,
    roots: Span<'_, u32>,
    limits: [u32; 2],
) -> Result<Cnf> {
    let (mut marks, mut numbering) = match peeled(stream, pir, roots)? {
        Some(found) => found,
        None => {
            let walked = walk(&pir.download(stream)?, &stream.download(roots)?)?;
            let mut marks = Marks {
                marks: stream.upload(&walked)?,
                status: stream.upload(&[Status::walked()])?,
            };
            Numbering::tally(pir, &mut marks).map(|numbering| (marks, numbering))?
        }
    };
    if numbering.status.far_inputs != 0 {
        drop((marks, numbering));
        let tags = stream.download(pir.node_type)?;
        let (leaves, leaf_id) = ranked(stream, &tags, &[Kind::Lit, Kind::NegLit], pir.leaf_id)?;
        let (choices, choice_id) = ranked(stream, &tags, &[Kind::Decision], pir.decision_var)?;
        let pir = PirSpans { leaf_id: leaf_id.span(), decision_var: choice_id.span(), ..pir };
        return Ok(Cnf {
            sparse_ids: Some([leaves, choices]),
            ..encode_within(stream, pir, roots, limits)?
        });
    }

    let starts = numbering.number(pir, &mut marks, limits)?;
    let Numbering { mut variables, status, .. } = numbering;
    let [leaves, choices, others, clauses, literals] = status.totals.map(|total| total as u32);
    let (mut literals, mut clause_offsets) =
        (stream.alloc(literals as usize)?, stream.alloc(clauses as usize + 1)?);
    let kernel = WriteClauses {
        pir,
        marks: marks.marks.span(),
        variables: tables(&mut variables),
        starts: starts.span(),
        literals: literals.span_mut(),
        offsets: clause_offsets.span_mut(),
    };
    let staged = stream.device().info().gpu.is_some() || pir.pieces() < STAGED_ON_THE_HOST;
    stream.launch_variant(&kernel, staged.into(), Grid::Threads(status.pieces(pir)))?;
    let (decision_var_limit, nodes) = (leaves + choices, pir.node_type.len());
    let num_vars = decision_var_limit + others;
    Ok(Cnf {
        literals,
        clause_offsets,
        num_vars,
        decision_var_limit,
        sparse_ids: None,
        variables,
        nodes,
    })
}

/// `None` if the device gives up. Most graphs are settled and ordered by the first wait for it.
fn peeled(
    stream: &Stream,
    pir: PirSpans<'_>,
    roots: Span<'_, u32>,
) -> Result<Option<(Marks, Numbering)>> {
    if !Peeling::can_count(pir, roots) {
        return Ok(None);
    }
    let mut peeling = Peeling::start(stream, pir, roots)?;
    let mut numbering = Numbering::tally(pir, &mut peeling.marks)?;
    if !numbering.status.is_settled() {
        drop(numbering);
        if !peeling.finish()? {
            return Ok(None);
        }
        numbering = Numbering::tally(pir, &mut peeling.marks)?;
    }
    let acyclic = numbering.status.is_ordered() || peeling.removes_all(&numbering.status)?;
    Ok(acyclic.then_some((peeling.marks, numbering)))
}

/// The distinct ids of the nodes of these kinds, and `ids` with each of those replaced by its rank.
fn ranked(
    stream: &Stream,
    tags: &[u8],
    kinds: &[Kind],
    ids: Span<'_, u32>,
) -> Result<(Vec<u32>, Buffer<u32>)> {
    let (mut ids, has_id) =
        (stream.download(ids)?, |tag: &u8| kinds.iter().any(|&kind| kind as u8 == *tag));
    let mut distinct: Vec<u32> =
        ids.par_iter().zip(tags).filter(|(_, tag)| has_id(tag)).map(|(&id, _)| id).collect();
    distinct.par_sort_unstable();
    distinct.dedup();
    let rank = |id: &mut u32| *id = distinct.partition_point(|known| known < id) as u32;
    ids.par_iter_mut().zip(tags).filter(|(_, tag)| has_id(tag)).for_each(|(id, _)| rank(id));
    Ok((distinct, stream.upload(&ids)?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Sample;

    #[test]
    fn the_node_at_which_a_limit_is_passed_is_named() -> Result<()> {
        // Gate i is node 2i. It has variable 2001 + i, and its literals end at 7i.
        let (stream, Sample { graph, roots }) = (Stream::global()?, Sample::chain(2000));
        let (pir, roots) = (graph.upload(&stream)?, stream.upload(&roots)?);
        let overflow = |limits| match encode_within(&stream, pir.spans(), roots.span(), limits) {
            Err(Error::Overflow { node }) => Some(node),
            _ => None,
        };
        assert_eq!(
            [[4001, 14000], [4000, 14000], [4001, 6999], [3001, 13000]].map(overflow),
            [None, Some(4000), Some(2000), Some(2002)]
        );
        Ok(())
    }
}
