//! Variables and places for the live nodes. The kernels are in `cuda/cnf/numbering.cuh`.

use warpsum_device::{Buffer, Grid, Result, Span, SpanMut, kernel};

use crate::{
    PirSpans,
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

/// None of it holds unless the status is settled.
pub(crate) struct Numbering {
    /// The padded tables by node, leaf id and choice id.
    pub(crate) variables: Buffer<u32>,
    pub(crate) starts: Buffer<[u32; 2]>,
    pub(crate) status: Status,
}

pub(crate) fn tables(variables: &mut Buffer<u32>) -> [SpanMut<'_, u32>; 3] {
    let len = variables.len() / 3;
    let (nodes, inputs) = variables.span_mut().split_at(len);
    let (leaves, choices) = inputs.split_at(len);
    [nodes, leaves, choices]
}

impl Numbering {
    /// `limits` are the most variables and literals. Waits for the device.
    pub(crate) fn new(
        pir: PirSpans<'_>,
        Marks { marks, status }: &mut Marks,
        limits: [u32; 2],
    ) -> Result<Self> {
        let (stream, marks, nodes) = (marks.stream(), marks.span(), pir.node_type.len());
        let mut variables = stream.zeros(3 * marks.len())?;
        let kernel =
            MarkInputs { pir, marks, variables: tables(&mut variables), status: status.span_mut() };
        stream.launch(&kernel, Grid::Threads(nodes))?;

        let steps = if stream.device().info().gpu.is_some() { 1 } else { HOST_STEPS };
        let mut tiles = stream.alloc(nodes.div_ceil(steps * TILE))?;
        let grid = Grid::Blocks(tiles.len());
        let graph = Tiles {
            pir,
            marks,
            variables: tables(&mut variables),
            tiles: tiles.span_mut(),
            status: status.span_mut(),
            steps: steps as u64,
        };
        let tally = Tally { graph };
        stream.launch(&tally, grid)?;
        let mut starts = stream.alloc(marks.len())?;
        stream.launch(&Number { graph: tally.graph, starts: starts.span_mut(), limits }, grid)?;
        Ok(Self { variables, starts, status: status.to_vec()?[0] })
    }
}
