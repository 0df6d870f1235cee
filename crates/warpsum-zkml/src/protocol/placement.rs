//! Where matrices lie among the columns of one commitment.

use std::ops::Range;

use warpsum_openvm::standalone::Whir;

use crate::{
    Error, Result,
    description::{Description, LIMB_BITS},
    input::Batch,
    integers::stride,
    table::{LOG_SLOTS, SLOTS, Table},
};

/// With the padding. It also keeps the number of lookups below p.
const MAX_CELLS: usize = 1 << 30;
/// More columns make a larger proof, and fewer a slower one.
const USUAL_WIDTH: usize = 32;

/// One matrix, which starts a column and fills whole ones with its padding.
#[derive(Clone, Debug)]
pub(crate) struct Block {
    pub(crate) rows: usize,
    /// The length of a row.
    pub(crate) len: usize,
    pub(crate) columns: Range<usize>,
    /// The number of the table that its cells are in. `None` for the images of the block before.
    table: Option<usize>,
}

fn spacing(len: usize) -> usize {
    stride(len).next_power_of_two()
}

impl Block {
    /// How far apart its rows lie.
    pub(crate) fn spacing(&self) -> usize {
        spacing(self.len)
    }
}

/// A block's cells in a table, each with its image if the table has a function.
pub(crate) struct Lookup {
    pub(crate) table: usize,
    pub(crate) values: Range<usize>,
    pub(crate) images: Option<Range<usize>>,
}

/// The blocks, and after them how often each slot of each table is looked up.
#[derive(Clone, Debug)]
pub(crate) struct Placement {
    pub(crate) whir: Whir,
    pub(crate) log_height: usize,
    pub(crate) blocks: Vec<Block>,
    pub(crate) tables: Vec<Table>,
    pub(crate) counts: Range<usize>,
}

impl Placement {
    /// Takes each matrix's rows, their length, and its table. `what` is for an error to name.
    fn new(matrices: &[(usize, usize, Option<Table>)], what: &str) -> Result<Self> {
        let cells = matrices.iter().map(|&(rows, len, _)| rows.saturating_mul(spacing(len)));
        let total = cells.clone().fold(0, usize::saturating_add);
        let longest = matrices.iter().map(|&(_, len, _)| spacing(len).ilog2() as usize).max();
        let (least, most) = (longest.unwrap_or(0).max(LOG_SLOTS), *Whir::LOG_HEIGHTS.end());
        let too_large = || {
            Error::shape(
                what,
                format!("would take {total} cells and their padding; the limit is {MAX_CELLS}"),
            )
        };
        if total > MAX_CELLS || least > most {
            return Err(too_large());
        }
        let height = total.div_ceil(USUAL_WIDTH.max(2 * matrices.len())).next_power_of_two();
        let log_height = (height.ilog2() as usize).clamp(least, most);

        let (mut blocks, mut tables, mut width) = (Vec::new(), Vec::new(), 0);
        for (&(rows, len, table), cells) in matrices.iter().zip(cells) {
            tables.extend(table.filter(|table| !tables.contains(table)));
            let table = tables.iter().position(|&known| Some(known) == table);
            let columns = width..width + cells.div_ceil(1 << log_height);
            width = columns.end;
            blocks.push(Block { rows, len, columns, table });
        }
        let counts = width..width + (tables.len() * SLOTS).div_ceil(1 << log_height);
        if width << log_height > MAX_CELLS {
            return Err(too_large());
        }
        Ok(Self { whir: Whir::new(log_height)?, log_height, blocks, tables, counts })
    }

    pub(crate) fn width(&self) -> usize {
        self.counts.end
    }

    /// The cells of some columns, when the columns lie end to end.
    pub(crate) fn cells(&self, columns: &Range<usize>) -> Range<usize> {
        columns.start << self.log_height..columns.end << self.log_height
    }

    pub(crate) fn lookups(&self) -> impl Iterator<Item = Lookup> {
        self.blocks.iter().enumerate().filter_map(|(index, block)| {
            let table = block.table?;
            let images =
                self.tables[table].function.map(|_| self.blocks[index + 1].columns.clone());
            Some(Lookup { table, values: block.columns.clone(), images })
        })
    }
}

impl Description {
    /// For each layer, its block of the weights and its rows there. Layers with as many outputs
    /// share a block, and so one projection.
    pub(crate) fn weight_rows(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        let mut blocks: Vec<(usize, usize)> = Vec::new();
        self.layers.iter().map(move |layer| {
            let block = blocks.iter().position(|&(outputs, _)| outputs == layer.outputs());
            let block = block.unwrap_or_else(|| {
                blocks.push((layer.outputs(), 0));
                blocks.len() - 1
            });
            let rows = &mut blocks[block].1;
            *rows += layer.rows();
            (block, *rows - layer.rows()..*rows)
        })
    }

    pub(crate) fn weight_placement(&self) -> Result<Placement> {
        let mut matrices = Vec::new();
        for (layer, (block, rows)) in self.layers.iter().zip(self.weight_rows()) {
            let matrix = (rows.end, layer.outputs(), Some(Table::range(LIMB_BITS)));
            matrices.resize(matrices.len().max(block + 1), matrix);
            matrices[block] = matrix;
        }
        Placement::new(&matrices, &format!("the weights from {} on", self.layers[0].name))
    }

    /// A block for each plane of each rescaled output, with a row for each output.
    pub(crate) fn activation_placement(&self, batch: &Batch) -> Result<Option<Placement>> {
        let mut matrices = Vec::new();
        for (layer, step) in self.layers.iter().zip(self.steps(&batch.exponents)) {
            let Some(split) = step.split else { continue };
            let tables = split.tables().map(Some).chain([None]).take(split.planes());
            matrices.extend(tables.map(|table| (layer.outputs(), batch.rows, table)));
        }
        let what = format!("the activations of {} for {} vectors", self.layers[0].name, batch.rows);
        self.rescales().then(|| Placement::new(&matrices, &what)).transpose()
    }
}
