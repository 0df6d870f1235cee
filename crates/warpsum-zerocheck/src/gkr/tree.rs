//! The layers of the tree of fractions. `cuda/zerocheck/layer.cuh` has their layout.

use std::rc::Rc;

use p3_field::PrimeCharacteristicRing;
use warpsum_device::{Buffer, Grid, Result, Span, SpanMut, Stream, ensure_shape, kernel, plain};
use warpsum_field::{DeviceField, Ext};

/// Nodes are stored in runs of this many.
const RUN: usize = 256;
/// The most fractions that one proof may have.
pub const MAX_FRACTIONS: usize = (1 << 31) - 1;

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

/// Fractions with numerators in the base field. They are padded to the next power of two above
/// their number with 0 / `padding`, which takes no memory and no work.
#[derive(Debug)]
pub struct Leaves<F: DeviceField> {
    numerators: Buffer<F>,
    denominators: Buffer<Ext<F>>,
    padding: Ext<F>,
}

impl<F: DeviceField> Leaves<F> {
    /// Uploads (numerator, denominator) pairs.
    pub fn upload(stream: &Stream, fractions: &[(F, Ext<F>)], padding: Ext<F>) -> Result<Self> {
        check_count(fractions.len())?;
        let mut denominators = vec![padding; fractions.len().next_multiple_of(RUN)];
        for (leaf, &(_, denominator)) in fractions.iter().enumerate() {
            denominators[leaf / RUN * RUN + leaf % 8 * 32 + leaf / 8 % 32] = denominator;
        }
        let numerators =
            stream.upload(&Vec::from_iter(fractions.iter().map(|fraction| fraction.0)))?;
        Ok(Self { numerators, denominators: stream.upload(&denominators)?, padding })
    }

    /// Room for `count` fractions, for a kernel to fill.
    pub fn alloc(stream: &Stream, count: usize, padding: Ext<F>) -> Result<Self> {
        check_count(count)?;
        let denominators = stream.alloc(count.next_multiple_of(RUN))?;
        Ok(Self { numerators: stream.alloc(count)?, denominators, padding })
    }

    /// The numerators, in order, and the denominators. That of fraction i goes to `swizzle(i)`,
    /// from `cuda/zerocheck/layer.cuh`, which keeps it within its run of 256.
    pub fn spans_mut(&mut self) -> (SpanMut<'_, F>, SpanMut<'_, Ext<F>>) {
        (self.numerators.span_mut(), self.denominators.span_mut())
    }

    pub(super) fn stream(&self) -> &Stream {
        self.numerators.stream()
    }

    /// Every layer below the root, from the leaves up.
    pub(super) fn into_layers(self) -> Result<Vec<Layer<F>>> {
        let (stream, live, padding) = (self.stream().clone(), self.numerators.len(), self.padding);
        let depth = (usize::BITS - live.leading_zeros()) as usize;
        let leaves = Rc::new(self);
        let mut layers = vec![
            Layer { storage: Storage::Leaves(leaves.clone()), live, padding },
            Layer {
                storage: Storage::SumsOfLeaves(leaves),
                live: live.div_ceil(2),
                padding: padding.square(),
            },
        ];
        while layers.len() < depth {
            layers.push(layers[layers.len() - 1].parents(&stream)?);
        }
        layers.truncate(depth);
        Ok(layers)
    }
}

fn check_count(count: usize) -> Result<()> {
    ensure_shape!(
        count <= MAX_FRACTIONS,
        "{count} fractions are past the limit of {MAX_FRACTIONS}"
    );
    Ok(())
}

pub(super) struct Layer<F: DeviceField> {
    storage: Storage<F>,
    /// The nodes after these are 0 / `padding`.
    pub(super) live: usize,
    pub(super) padding: Ext<F>,
}

enum Storage<F: DeviceField> {
    Leaves(Rc<Leaves<F>>),
    SumsOfLeaves(Rc<Leaves<F>>),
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

    fn parents(&self, stream: &Stream) -> Result<Self> {
        let live = self.live.div_ceil(2);
        let mut values = alloc_nodes(stream, live)?;
        let kernel =
            SumPairs { children: self.view(), parents: values.span_mut(), count: live as u64 };
        stream.launch_variant(&kernel, self.source(), Grid::Threads(live))?;
        Ok(Self { storage: Storage::Nodes(values), live, padding: self.padding.square() })
    }
}
