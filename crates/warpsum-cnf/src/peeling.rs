//! Which nodes are live, and that they have no cycle. The kernels are in `peeling.cuh` and
//! `forest.cuh`, in `cuda/cnf`.

use warpsum_device::{Buffer, Grid, Result, Span, SpanMut, Stream, kernel, plain};

use crate::PirSpans;

/// The marks and the tables are padded to a multiple of this.
pub(crate) const RUN: usize = 16;
pub(crate) const DEAD: u32 = !0;
const PEELED_LIVE: u32 = !1;
/// A level costs a device about as much as a walk over this many nodes costs the host.
const NODES_A_LEVEL: usize = 1024;
const MIN_LEVELS: usize = 64;
/// How many levels are queued between two looks at the status.
const LAUNCHES: usize = 12;
/// How many times further a launch of `Climb` takes each node.
const REACH: usize = 64;
/// Fewer than these take less time than a launch.
const FEW_PIECES: usize = 1 << 15;

plain! {
    /// As in `cuda/cnf/graph.cuh`.
    #[derive(Default)]
    pub(crate) struct Status {
        pub(crate) totals: [u64; 5],
        malformed: u32,
        falls: u32,
        rises: u32,
        begin: u32,
        end: u32,
        pushed: u32,
        levels: u32,
        unpeeled: u32,
        pub(crate) far_inputs: u32,
        pub(crate) overflow: u32,
        shares: u32,
        wide: u32,
        arrived: u32,
        padding: u32,
    }
}

impl Status {
    /// For marks that the host made.
    pub(crate) fn walked() -> Self {
        Self { wide: 1, ..Self::default() }
    }

    /// The threads whose pieces are not all empty.
    pub(crate) fn pieces(&self, pir: PirSpans<'_>) -> usize {
        if self.wide == 0 { pir.node_type.len() } else { pir.pieces() }
    }

    /// Whether nothing is malformed, and no more can be removed.
    pub(crate) fn is_settled(&self) -> bool {
        self.malformed == 0 && self.begin == self.end
    }

    /// Edges that all run one way along the ids make no cycle.
    pub(crate) fn is_ordered(&self) -> bool {
        self.falls == 0 || self.rises == 0
    }
}

#[derive(Clone, Copy)]
#[repr(u32)]
enum From {
    Queue,
    Orphans,
    Roots,
}

kernel! {
    unsafe struct CountParents<'a> {
        pir: PirSpans<'a>,
        roots: Span<'a, u32>,
        marks: SpanMut<'a, u32>,
        status: SpanMut<'a, Status>,
        pieces: [u64; 2],
    }

    unsafe struct Peel<'a> {
        pir: PirSpans<'a>,
        roots: Span<'a, u32>,
        marks: SpanMut<'a, u32>,
        queue: SpanMut<'a, [u32; 2]>,
        status: SpanMut<'a, Status>,
        from: From,
        mark: u32,
        max_levels: u32,
    }

    unsafe struct FindParents<'a> {
        pir: PirSpans<'a>,
        marks: Span<'a, u32>,
        ancestors: SpanMut<'a, u32>,
    }

    unsafe struct Climb<'a> {
        ancestors: SpanMut<'a, u32>,
        marks: SpanMut<'a, u32>,
    }

    unsafe struct FindUnpeeled<'a> {
        marks: Span<'a, u32>,
        status: SpanMut<'a, Status>,
    }
}

/// For each node, [`DEAD`] or not. That holds only once the status is settled.
pub(crate) struct Marks {
    pub(crate) marks: Buffer<u32>,
    pub(crate) status: Buffer<Status>,
}

pub(crate) struct Peeling<'a> {
    stream: &'a Stream,
    pir: PirSpans<'a>,
    roots: Span<'a, u32>,
    queue: Buffer<[u32; 2]>,
    max_levels: u32,
    pub(crate) marks: Marks,
}

impl<'a> Peeling<'a> {
    /// Whether every count of parents stays below the marks.
    pub(crate) fn can_count(pir: PirSpans<'_>, roots: Span<'_, u32>) -> bool {
        pir.children.len() + 2 * pir.node_type.len() + roots.len() < PEELED_LIVE as usize
    }

    /// Queues as many levels as remove dead nodes that thin out fourfold in each. Nothing waits.
    pub(crate) fn start(
        stream: &'a Stream,
        pir: PirSpans<'a>,
        roots: Span<'a, u32>,
    ) -> Result<Self> {
        let nodes = pir.node_type.len();
        let (mut marks, mut status) =
            (stream.zeros(nodes.next_multiple_of(RUN))?, stream.zeros(1)?);
        // A launch of their own spares the windows their search when no node is wide.
        let split = if pir.pieces() < FEW_PIECES { pir.pieces() } else { nodes };
        for (pieces, roots) in [(0..split, roots), (split..pir.pieces(), Span::EMPTY)] {
            let grid = Grid::Threads(pieces.len().max(roots.len()));
            let (marks, status, pieces) =
                (marks.span_mut(), status.span_mut(), [pieces.start as u64, pieces.end as u64]);
            stream.launch(&CountParents { pir, roots, marks, status, pieces }, grid)?;
        }
        // An item for each node, and at most one for every eight edges of a gate that is split.
        let queue = stream.alloc(nodes + pir.children.len() / 8)?;
        let max_levels = (MIN_LEVELS + nodes / NODES_A_LEVEL) as u32;
        let mut peeling =
            Self { stream, pir, roots, queue, max_levels, marks: Marks { marks, status } };
        peeling.launch(From::Orphans, DEAD)?;
        let levels = (nodes / NODES_A_LEVEL).checked_ilog(4).unwrap_or(0);
        (0..levels).try_for_each(|_| peeling.launch(From::Queue, DEAD))?;
        Ok(peeling)
    }

    /// Removes the rest of the dead nodes. False if they are too deep, or the graph is malformed.
    pub(crate) fn finish(&mut self) -> Result<bool> {
        self.settle(DEAD)
    }

    /// Once the dead nodes are gone, removes the others. False at a cycle, or if they are too deep.
    pub(crate) fn removes_all(&mut self, numbered: &Status) -> Result<bool> {
        if numbered.shares == 0 {
            self.climb(numbered)?;
        } else {
            self.launch(From::Roots, PEELED_LIVE)?;
            if !self.settle(PEELED_LIVE)? {
                return Ok(false);
            }
        }
        let marks = self.marks.marks.span().slice(..self.pir.node_type.len());
        let kernel = FindUnpeeled { marks, status: self.marks.status.span_mut() };
        self.stream.launch(&kernel, Grid::Threads(marks.len()))?;
        Ok(self.marks.status.to_vec()?[0].unpeeled == 0)
    }

    /// Removes the trees of a forest, whatever their depth.
    fn climb(&mut self, numbered: &Status) -> Result<()> {
        let (stream, pir, nodes) = (self.stream, self.pir, self.pir.node_type.len());
        let (marks, mut ancestors) = (&mut self.marks.marks, stream.zeros(nodes)?);
        let kernel = FindParents { pir, marks: marks.span(), ancestors: ancestors.span_mut() };
        stream.launch(&kernel, Grid::Threads(numbered.pieces(pir)))?;
        let kernel = Climb { ancestors: ancestors.span_mut(), marks: marks.span_mut() };
        (0..=nodes.ilog(REACH)).try_for_each(|_| stream.launch(&kernel, Grid::Threads(nodes)))
    }

    fn settle(&mut self, mark: u32) -> Result<bool> {
        loop {
            let status = self.marks.status.to_vec()?[0];
            if status.is_settled() || status.malformed != 0 || status.levels >= self.max_levels {
                return Ok(status.is_settled());
            }
            (0..LAUNCHES).try_for_each(|_| self.launch(From::Queue, mark))?;
        }
    }

    fn launch(&mut self, from: From, mark: u32) -> Result<()> {
        let Self { stream, pir, roots, max_levels, .. } = *self;
        let (marks, status) = (self.marks.marks.span_mut(), self.marks.status.span_mut());
        let threads = (pir.pieces() / RUN + 1).min(32 * stream.device().info().resident_warps);
        let kernel = Peel {
            pir,
            roots,
            marks,
            queue: self.queue.span_mut(),
            status,
            from,
            mark,
            max_levels,
        };
        stream.launch(&kernel, Grid::Threads(threads))
    }
}
