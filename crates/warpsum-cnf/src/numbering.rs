//! Variables and places for the live nodes. The kernels are in `cuda/cnf/numbering.cuh`.

use warpsum_device::{Buffer, Grid, Result, Span, SpanMut, kernel};

use crate::{
    Error, PirSpans,
    peeling::{Marks, Status},
};

/// The places that a block takes in one step.
const TILE: usize = 1024;
/// On a GPU one step keeps the loads together. On the host more of them spare barriers.
const HOST_STEPS: usize = 16;

#[repr(C)]
struct Tiles<'a> {
    pir: PirSpans<'a>,
    marks: Span<'a, u32>,
    variables: [SpanMut<'a, u32>; 3],
    tiles: SpanMut<'a, [u64; 5]>,
    status: SpanMut<'a, Status>,
    steps: u64,
}

kernel! {
    unsafe struct MarkInputs<'a> {
        pir: PirSpans<'a>,
        marks: Span<'a, u32>,
        variables: [SpanMut<'a, u32>; 3],
        status: SpanMut<'a, Status>,
    }

    unsafe struct Tally<'a> {
        graph: Tiles<'a>,
    }

    unsafe struct Number<'a> {
        graph: Tiles<'a>,
        starts: SpanMut<'a, [u32; 2]>,
        limits: [u32; 2],
    }
}

/// The formula's size. None of it holds unless the status is settled.
pub(crate) struct Numbering {
    /// The padded tables by node, leaf id and choice id.
    pub(crate) variables: Buffer<u32>,
    tiles: Buffer<[u64; 5]>,
    steps: usize,
    pub(crate) status: Status,
}

pub(crate) fn tables(variables: &mut Buffer<u32>) -> [SpanMut<'_, u32>; 3] {
    let len = variables.len() / 3;
    let (nodes, inputs) = variables.span_mut().split_at(len);
    let (leaves, choices) = inputs.split_at(len);
    [nodes, leaves, choices]
}

impl Numbering {
    /// Waits for the device.
    pub(crate) fn tally(pir: PirSpans<'_>, marks: &mut Marks) -> Result<Self> {
        let (stream, nodes) = (marks.marks.stream().clone(), pir.node_type.len());
        let mut variables = stream.zeros(3 * marks.marks.len())?;
        let kernel = MarkInputs {
            pir,
            marks: marks.marks.span(),
            variables: tables(&mut variables),
            status: marks.status.span_mut(),
        };
        stream.launch(&kernel, Grid::Threads(nodes))?;

        let steps = if stream.device().info().gpu.is_some() { 1 } else { HOST_STEPS };
        let tiles = stream.alloc(nodes.div_ceil(steps * TILE))?;
        let grid = Grid::Blocks(tiles.len());
        let mut numbering = Self { variables, tiles, steps, status: Status::default() };
        stream.launch(&Tally { graph: numbering.tiles(pir, marks) }, grid)?;
        Ok(Self { status: marks.status.to_vec()?[0], ..numbering })
    }

    /// Fills the tables, and returns where each node's clauses and literals start. `limits` are
    /// the most variables and literals.
    pub(crate) fn number(
        &mut self,
        pir: PirSpans<'_>,
        marks: &mut Marks,
        limits: [u32; 2],
    ) -> crate::Result<Buffer<[u32; 2]>> {
        let (stream, grid) = (marks.marks.stream().clone(), Grid::Blocks(self.tiles.len()));
        let mut starts = stream.alloc(marks.marks.len())?;
        stream.launch(
            &Number { graph: self.tiles(pir, marks), starts: starts.span_mut(), limits },
            grid,
        )?;
        let [leaves, choices, others, _, literals] = self.status.totals;
        if leaves + choices + others > limits[0].into() || literals > limits[1].into() {
            return Err(Error::Overflow { node: marks.status.to_vec()?[0].overflow });
        }
        Ok(starts)
    }

    fn tiles<'a>(
        &'a mut self,
        pir: PirSpans<'a>,
        Marks { marks, status }: &'a mut Marks,
    ) -> Tiles<'a> {
        Tiles {
            pir,
            marks: marks.span(),
            variables: tables(&mut self.variables),
            tiles: self.tiles.span_mut(),
            status: status.span_mut(),
            steps: self.steps as u64,
        }
    }
}
