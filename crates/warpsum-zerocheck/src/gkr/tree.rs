//! The tree of fractions, from its leaves up.

use std::sync::Arc;

use p3_field::PrimeCharacteristicRing;
use warpsum_device::{Buffer, Grid, Result, Span, SpanMut, Spare, Stream, ensure_shape, kernel};
use warpsum_field::{DeviceField, Ext};

use super::layer::{Layer, Storage, alloc_nodes};

/// The leaves are folded where they lie, by blocks that each take this many.
pub(super) const LEAVES_PER_BLOCK: usize = 1024;
/// The most fractions that one proof may have.
pub const MAX_FRACTIONS: usize = (1 << 31) - 1;

kernel! {
    unsafe struct ArrangeFractions<'a, F: DeviceField> {
        numerators: Span<'a, Ext<F>>,
        denominators: Span<'a, Ext<F>>,
        values: SpanMut<'a, Ext<F>>,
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
    pub(super) numerators: Buffer<F>,
    pub(super) denominators: Buffer<Ext<F>>,
    pub(super) padding: Ext<F>,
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
        let denominators = stream.alloc(count.next_multiple_of(LEAVES_PER_BLOCK))?;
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

    pub(super) fn into_tree(self) -> Result<Tree<F>> {
        let (stream, depth) =
            (self.stream().clone(), usize::BITS - self.numerators.len().leading_zeros());
        Tree::above(&stream, self.into_lowest_layers(), depth as usize)
    }

    fn into_lowest_layers(self) -> Vec<Layer<F>> {
        let (live, padding, leaves) = (self.numerators.len(), self.padding, Arc::new(self));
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

/// For a caller's fractions, padded with 0 / 1 to a power of two.
pub(super) fn tree_of<F: DeviceField>(
    stream: &Stream,
    numerators: Numerators<'_, F>,
    denominators: Span<'_, Ext<F>>,
) -> Result<Tree<F>> {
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
    Tree::above(stream, lowest, live.next_power_of_two().ilog2().max(1) as usize)
}

/// The layers below the root.
pub(super) struct Tree<F: DeviceField> {
    pub(super) depth: usize,
    lowest: Vec<Layer<F>>,
    /// The next is as large as all those above it, so it is the one to compute again.
    middle: Option<Spare<Layer<F>>>,
    upper: Vec<Layer<F>>,
}

impl<F: DeviceField> Tree<F> {
    fn above(stream: &Stream, mut lowest: Vec<Layer<F>>, depth: usize) -> Result<Self> {
        lowest.truncate(depth);
        let parents = |layer: Option<&Layer<F>>, below: usize| {
            layer.filter(|_| below < depth).map(|layer| layer.parents(stream)).transpose()
        };
        let middle = parents(lowest.last(), lowest.len())?;
        let mut upper = Vec::from_iter(parents(middle.as_ref(), lowest.len() + 1)?);
        let middle = middle.map(|layer| Spare::new(stream.device(), Some(layer)));
        while let Some(layer) = parents(upper.last(), lowest.len() + 1 + upper.len())? {
            upper.push(layer);
        }
        Ok(Self { depth, lowest, middle, upper })
    }

    /// Takes the highest layer that is left.
    pub(super) fn pop(&mut self, stream: &Stream) -> Result<Option<Layer<F>>> {
        if let Some(layer) = self.upper.pop() {
            return Ok(Some(layer));
        }
        match self.middle.take().map(Spare::into_inner) {
            None => Ok(self.lowest.pop()),
            Some(None) => self.lowest.last().map(|layer| layer.parents(stream)).transpose(),
            Some(kept) => Ok(kept),
        }
    }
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
