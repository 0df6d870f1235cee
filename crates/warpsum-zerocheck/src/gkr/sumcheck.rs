//! Queues the kernels of one layer's sumcheck. None of them is waited for.

use p3_field::PrimeCharacteristicRing;
use warpsum_device::{Buffer, Grid, Result, Span, SpanMut, Stream, kernel, plain};
use warpsum_field::{DeviceField, Ext};
use warpsum_hash::{DeviceTranscript, HashField, Transcript};

use super::{
    layer::{Layer, LayerView, alloc_nodes},
    tree::LEAVES_PER_BLOCK,
};

const TAIL_VARIABLES: usize = 9;
const MAX_LAYERS: usize = 32;
const THREADS: usize = 128;
const MAX_PAIRS_PER_THREAD: usize = 16;

plain! {
    struct Progress<F: DeviceField> {
        transcript: DeviceTranscript<F>,
        /// The rest belongs to the kernels, and starts at zero.
        elements: [Ext<F>; 8 + MAX_LAYERS],
    }
}

#[repr(C)]
struct Sumcheck<'a, F: DeviceField> {
    progress: SpanMut<'a, Progress<F>>,
    point: Span<'a, Ext<F>>,
    next_point: SpanMut<'a, Ext<F>>,
    messages: SpanMut<'a, Ext<F>>,
    eq_high: SpanMut<'a, Ext<F>>,
    eq_low: SpanMut<'a, Ext<F>>,
}

kernel! {
    unsafe struct BeginLayer<'a, F: DeviceField> {
        sumcheck: Sumcheck<'a, F>,
        padding: Ext<F>,
    }

    unsafe struct LayerRound<'a, F: DeviceField> {
        sumcheck: Sumcheck<'a, F>,
        layer: LayerView<'a, F>,
        folded: SpanMut<'a, Ext<F>>,
        index: u32,
        pairs: u32,
        pairs_per_thread: u32,
    }

    unsafe struct FinishLayer<'a, F: DeviceField> {
        sumcheck: Sumcheck<'a, F>,
        layer: LayerView<'a, F>,
    }
}

/// A layer sends three values for each of its variables, then the two children.
fn messages_before(variables: usize) -> usize {
    3 * variables * variables.saturating_sub(1) / 2 + 4 * variables
}

fn eq_lens(variables: usize) -> (usize, usize) {
    let low = variables.saturating_sub(TAIL_VARIABLES);
    (2 << variables.min(TAIL_VARIABLES), if low == 0 { 0 } else { 1 << low })
}

/// The sumchecks of a whole tree, from the root down.
pub(super) struct Layers<F: DeviceField> {
    stream: Stream,
    /// The variables of the next sumcheck, which is also how many layers are done.
    variables: usize,
    progress: Buffer<Progress<F>>,
    point: Buffer<Ext<F>>,
    next_point: Buffer<Ext<F>>,
    messages: Buffer<Ext<F>>,
    eq: Buffer<Ext<F>>,
}

impl<F: HashField> Layers<F> {
    pub(super) fn new(stream: &Stream, depth: usize, transcript: &Transcript<F>) -> Result<Self> {
        let (high, low) = eq_lens(depth.saturating_sub(1));
        Ok(Self {
            stream: stream.clone(),
            variables: 0,
            progress: stream.upload(&[Progress {
                transcript: transcript.for_device(),
                elements: [Ext::ZERO; _],
            }])?,
            point: stream.alloc(depth)?,
            next_point: stream.alloc(depth)?,
            messages: stream.alloc(messages_before(depth))?,
            eq: stream.alloc(high + low)?,
        })
    }

    /// Reduces the claim about the layer above to a claim about `layer`, its children.
    pub(super) fn reduce(&mut self, mut layer: Layer<F>) -> Result<()> {
        let stream = self.stream.clone();
        if self.variables > 0 {
            let (high, low) = eq_lens(self.variables);
            let kernel = BeginLayer { sumcheck: self.sumcheck(), padding: layer.padding };
            stream.launch(&kernel, Grid::Threads(THREADS + high + low))?;
        }
        for index in 0..self.variables.saturating_sub(TAIL_VARIABLES) {
            layer = self.round(&stream, layer, index)?;
        }
        stream.launch(
            &FinishLayer { sumcheck: self.sumcheck(), layer: layer.view() },
            Grid::Blocks(1),
        )?;
        std::mem::swap(&mut self.point, &mut self.next_point);
        self.variables += 1;
        Ok(())
    }

    /// Every round but the first folds the layer by the challenge before it.
    fn round(&mut self, stream: &Stream, mut layer: Layer<F>, index: usize) -> Result<Layer<F>> {
        let folds = index > 0;
        let (pairs, mut folded) = match layer.live.div_ceil(8) {
            _ if !folds => (layer.live.div_ceil(4), None),
            pairs => match layer.take_denominators()? {
                None => (pairs, Some(alloc_nodes(stream, 4 * pairs)?)),
                in_place => (pairs.next_multiple_of(LEAVES_PER_BLOCK / 8), in_place),
            },
        };

        let eq_low_len = 1 << (self.variables - TAIL_VARIABLES - 1 - index);
        let to_fill_device = pairs / (64 * stream.device().info().resident_warps);
        let most = to_fill_device.min(eq_low_len / THREADS).clamp(1, MAX_PAIRS_PER_THREAD);
        let pairs_per_thread = 1 << most.ilog2();
        let kernel = LayerRound {
            sumcheck: self.sumcheck(),
            layer: layer.view(),
            folded: folded.as_mut().map_or(SpanMut::EMPTY, Buffer::span_mut),
            index: index as u32,
            pairs: pairs as u32,
            pairs_per_thread: pairs_per_thread as u32,
        };
        let variant = 2 * layer.source() + usize::from(folds);
        stream.launch_variant(&kernel, variant, Grid::Threads(pairs.div_ceil(pairs_per_thread)))?;
        Ok(match folded {
            Some(values) => Layer::folded(values, 4 * pairs, layer.padding),
            None => layer,
        })
    }

    fn sumcheck(&mut self) -> Sumcheck<'_, F> {
        let (variables, (high, low)) = (self.variables, eq_lens(self.variables));
        let (eq_high, eq_low) = self.eq.span_mut().slice(..high + low).split_at(high);
        let messages = messages_before(variables)..messages_before(variables + 1);
        Sumcheck {
            progress: self.progress.span_mut(),
            point: self.point.span().slice(..variables),
            next_point: self.next_point.span_mut(),
            messages: self.messages.span_mut().slice(messages),
            eq_high,
            eq_low,
        }
    }

    /// Waits for the device, and returns every message and the last point.
    pub(super) fn finish(self, transcript: &mut Transcript<F>) -> Result<[Vec<Ext<F>>; 2]> {
        transcript.resume(&self.progress.to_vec()?[0].transcript);
        Ok([self.messages.to_vec()?, self.point.to_vec()?])
    }
}
