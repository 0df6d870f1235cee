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
    unsafe struct ArrangeFractions<'a, F: DeviceField> {
        numerators: Span<'a, Ext<F>>,
        denominators: Span<'a, Ext<F>>,
        values: SpanMut<'a, Ext<F>>,
    }

    unsafe struct SumPairs<'a, F: DeviceField> {
        children: LayerView<'a, F>,
        parents: SpanMut<'a, Ext<F>>,
        count: u64,
    }
}

/// The numerators of [`prove_sum`](super::prove_sum), on the device.
#[derive(Clone, Copy, Debug)]
pub enum Numerators<'a, F: DeviceField> {
    /// In the base field, which takes about half the time and memory.
    Base(Span<'a, F>),
    /// In the extension.
    Extension(Span<'a, Ext<F>>),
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
        let (numerators, denominators): (Vec<_>, Vec<_>) = fractions.iter().copied().unzip();
        Self::copy(
            stream,
            stream.upload(&numerators)?.span(),
            stream.upload(&denominators)?.span(),
            padding,
        )
    }

    fn copy(
        stream: &Stream,
        numerators: Span<'_, F>,
        denominators: Span<'_, Ext<F>>,
        padding: Ext<F>,
    ) -> Result<Self> {
        let mut leaves = Self::alloc(stream, denominators.len(), padding)?;
        let (own_numerators, values) = leaves.spans_mut();
        stream.copy(own_numerators, numerators)?;
        arrange(stream, Span::EMPTY, denominators, values).map(|()| leaves)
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
        let (stream, depth) =
            (self.stream().clone(), usize::BITS - self.numerators.len().leading_zeros());
        layers_above(&stream, self.into_lowest_layers(), depth as usize)
    }

    fn into_lowest_layers(self) -> Vec<Layer<F>> {
        let (live, padding, leaves) = (self.numerators.len(), self.padding, Rc::new(self));
        vec![
            Layer { storage: Storage::Leaves(leaves.clone()), live, padding },
            Layer {
                storage: Storage::SumsOfLeaves(leaves),
                live: live.div_ceil(2),
                padding: padding.square(),
            },
        ]
    }
}

/// Every layer below the root, for a caller's fractions padded with 0 / 1 to a power of two.
pub(super) fn layers_of<F: DeviceField>(
    stream: &Stream,
    numerators: Numerators<'_, F>,
    denominators: Span<'_, Ext<F>>,
) -> Result<Vec<Layer<F>>> {
    let (live, padding) = (denominators.len(), Ext::ONE);
    let given = match numerators {
        Numerators::Base(numerators) => numerators.len(),
        Numerators::Extension(numerators) => numerators.len(),
    };
    ensure_shape!(given == live, "there are {given} numerators and {live} denominators");
    check_count(live)?;
    let lowest = match numerators {
        Numerators::Base(numerators) => {
            Leaves::copy(stream, numerators, denominators, padding)?.into_lowest_layers()
        }
        Numerators::Extension(numerators) => {
            let mut values = alloc_nodes(stream, live)?;
            arrange(stream, numerators, denominators, values.span_mut())?;
            vec![Layer { storage: Storage::Nodes(values), live, padding }]
        }
    };
    layers_above(stream, lowest, live.next_power_of_two().ilog2().max(1) as usize)
}

fn layers_above<F: DeviceField>(
    stream: &Stream,
    mut layers: Vec<Layer<F>>,
    depth: usize,
) -> Result<Vec<Layer<F>>> {
    while layers.len() < depth {
        layers.push(layers[layers.len() - 1].parents(stream)?);
    }
    layers.truncate(depth);
    Ok(layers)
}

fn arrange<F: DeviceField>(
    stream: &Stream,
    numerators: Span<'_, Ext<F>>,
    denominators: Span<'_, Ext<F>>,
    values: SpanMut<'_, Ext<F>>,
) -> Result<()> {
    let (numerators, denominators) = (stream.reads(numerators)?, stream.reads(denominators)?);
    stream.launch(
        &ArrangeFractions { numerators, denominators, values },
        Grid::Threads(denominators.len()),
    )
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
