//! One layer of the tree of fractions. `cuda/zerocheck/layer.cuh` has its layout.

use std::{mem, sync::Arc};

use p3_field::PrimeCharacteristicRing;
use warpsum_device::{Buffer, Grid, Result, Span, SpanMut, Stream, kernel, plain};
use warpsum_field::{DeviceField, Ext};

use super::Leaves;

/// Nodes are stored in runs of this many.
const RUN: usize = 256;

plain! {
    pub(super) struct LayerView<'a, F: DeviceField> {
        numerators: Span<'a, F>,
        values: Span<'a, Ext<F>>,
        padding: Ext<F>,
        stored: u32,
        source: u32,
    }
}

kernel! {
    unsafe struct SumPairs<'a, F: DeviceField> {
        children: LayerView<'a, F>,
        parents: SpanMut<'a, Ext<F>>,
        count: u64,
    }
}

pub(super) struct Layer<F: DeviceField> {
    pub(super) storage: Storage<F>,
    /// The nodes after these are 0 / `padding`.
    pub(super) live: usize,
    pub(super) padding: Ext<F>,
}

pub(super) enum Storage<F: DeviceField> {
    Leaves(Arc<Leaves<F>>),
    SumsOfLeaves(Arc<Leaves<F>>),
    Nodes(Buffer<Ext<F>>),
    Folded(Buffer<Ext<F>>),
}

pub(super) fn alloc_nodes<F: DeviceField>(stream: &Stream, count: usize) -> Result<Buffer<Ext<F>>> {
    stream.alloc(2 * count.next_multiple_of(RUN))
}

impl<F: DeviceField> Layer<F> {
    pub(super) fn folded(values: Buffer<Ext<F>>, live: usize, padding: Ext<F>) -> Self {
        Self { storage: Storage::Folded(values), live, padding }
    }

    /// If this is the last layer, the memory of its denominators, which its view then lacks.
    pub(super) fn take_denominators(&mut self) -> Result<Option<Buffer<Ext<F>>>> {
        let Storage::Leaves(leaves) = &mut self.storage else { return Ok(None) };
        let leaves = Arc::get_mut(leaves).expect("the layer above is dropped first");
        let nothing = leaves.stream().alloc(0)?;
        Ok(Some(mem::replace(&mut leaves.denominators, nothing)))
    }

    /// CUDA's `Source`.
    pub(super) fn source(&self) -> usize {
        match self.storage {
            Storage::Leaves(_) => 0,
            Storage::SumsOfLeaves(_) => 1,
            Storage::Nodes(_) => 2,
            Storage::Folded(_) => 3,
        }
    }

    pub(super) fn view(&self) -> LayerView<'_, F> {
        let (numerators, values, padding, stored) = match &self.storage {
            Storage::Leaves(leaves) | Storage::SumsOfLeaves(leaves) => {
                let Leaves { numerators, denominators, padding } = &**leaves;
                (numerators.span(), denominators.span(), *padding, numerators.len())
            }
            Storage::Nodes(values) | Storage::Folded(values) => {
                (Span::EMPTY, values.span(), self.padding, self.live)
            }
        };
        LayerView {
            numerators,
            values,
            padding,
            stored: stored as u32,
            source: self.source() as u32,
        }
    }

    pub(super) fn parents(&self, stream: &Stream) -> Result<Self> {
        let live = self.live.div_ceil(2);
        let mut values = alloc_nodes(stream, live)?;
        let kernel =
            SumPairs { children: self.view(), parents: values.span_mut(), count: live as u64 };
        stream.launch_variant(&kernel, self.source(), Grid::Threads(live))?;
        Ok(Self { storage: Storage::Nodes(values), live, padding: self.padding.square() })
    }
}
