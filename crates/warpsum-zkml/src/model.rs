//! Commits to layers, and keeps what proving them needs.

use std::slice;

use tracing::info_span;
use warpsum_device::Stream;

use crate::{
    Activation, Array, Commitment, Error, Layer, Result, Scale, Scales,
    description::{BITS, Description, EXPONENTS, MAX_SHIFT, Rescaling, check_shapes},
    forward::{Planes, Weights, by_output},
    input::magnitude,
    integers::Integers,
    protocol::{Sheet, Tables},
    quantize::{finest_exponent, quantize},
};

/// A chain's inputs and activations may be 2 to this power times as large as its samples'.
const HEADROOM: i32 = 1;

/// How each layer feeds the next.
#[derive(Clone, Copy, Debug)]
pub struct Chain<'a> {
    /// Applied to each rescaled output.
    pub activation: Activation,
    /// Typical inputs. They fix the scale of the input and of every activation.
    pub samples: &'a Array,
    /// Whether the last layer is rescaled too, and its output committed where it would be public.
    pub commits_output: bool,
}

/// Committed layers on a device, ready for any number of proofs.
#[derive(Debug)]
pub struct Model {
    pub(crate) stream: Stream,
    pub(crate) commitment: Commitment,
    pub(crate) weights: Vec<Weights>,
    pub(crate) sheet: Sheet,
    pub(crate) tables: Tables,
    pub(crate) rounding_errors: Vec<f64>,
}

impl Model {
    /// Commits to one layer.
    pub fn layer(stream: &Stream, layer: &Layer<'_>, scales: Scales) -> Result<Self> {
        Self::commit(stream, slice::from_ref(layer), (false, None), scales)
    }

    /// Commits to layers of one shape that run side by side, and share one proof.
    pub fn stack(stream: &Stream, layers: &[Layer<'_>], scales: Scales) -> Result<Self> {
        Self::commit(stream, layers, (true, None), scales)
    }

    /// Commits to layers that each take the output of the one before. A proof commits to the
    /// activations between them.
    pub fn chain(
        stream: &Stream,
        layers: &[Layer<'_>],
        chain: Chain<'_>,
        scales: Scales,
    ) -> Result<Self> {
        Self::commit(stream, layers, (false, Some(chain)), scales)
    }

    /// What to publish.
    pub fn commitment(&self) -> &Commitment {
        &self.commitment
    }

    /// For each layer, the norm of what rounding changed in its weights over their own norm. It
    /// is empty for a model that was [loaded](Self::load).
    pub fn rounding_errors(&self) -> &[f64] {
        &self.rounding_errors
    }

    fn commit(
        stream: &Stream,
        layers: &[Layer<'_>],
        (stacked, chain): (bool, Option<Chain<'_>>),
        scales: Scales,
    ) -> Result<Self> {
        check_scales(scales)?;
        let sides = |layer: &Layer<'_>| (layer.name.clone(), layer.layout.sides(layer.shape));
        check_shapes(&Vec::from_iter(layers.iter().map(sides)), stacked)?;
        let rescaled = chain.map_or(0, |chain| layers.len() - usize::from(!chain.commits_output));

        let phase = info_span!("quantize").entered();
        let input_exponent = match scales.inputs {
            Scale::Exponent(exponent) => Some(exponent),
            Scale::Bits(_) => None,
        };
        let activation_bits = scales.inputs.bits();
        let mut description =
            Description { layers: Vec::new(), stacked, activation_bits, input_exponent };
        let (mut weights, mut rounding_errors, tables) =
            (Vec::new(), Vec::new(), Tables::default());
        for (index, layer) in layers.iter().enumerate() {
            let quantized = quantize(stream, layer, scales.weights, index < rescaled)?;
            weights.push(Weights::new(&quantized.info, quantized.rows)?);
            description.layers.push(quantized.info);
            rounding_errors.push(quantized.error);
        }
        if let Some(chain) = chain.filter(|_| rescaled > 0) {
            calibrate(stream, &mut description, &weights[..rescaled], chain, &tables)?;
        }
        description.check()?;
        drop(phase);

        let sheet = Sheet::of_weights(stream, &description, &weights)?;
        let commitment = Commitment::certify(description, &sheet, &tables)?;
        Ok(Self { stream: stream.clone(), commitment, weights, sheet, tables, rounding_errors })
    }
}

fn check_scales(Scales { weights, inputs }: Scales) -> Result<()> {
    let allowed = |scale| match scale {
        Scale::Bits(bits) => BITS.contains(&bits),
        Scale::Exponent(exponent) => (2 * i64::from(exponent)).abs() <= i64::from(*EXPONENTS.end()),
    };
    let problem =
        || format!("a scale has {BITS:?} bits, or an exponent within ±{}", EXPONENTS.end() / 2);
    (allowed(weights) && allowed(inputs)).then_some(()).ok_or_else(|| Error::Settings(problem()))
}

/// Fixes the input's scale and the shift of each of the first layers, by running them on the samples.
fn calibrate(
    stream: &Stream,
    description: &mut Description,
    rescaled: &[Weights],
    Chain { activation, samples, .. }: Chain<'_>,
    tables: &Tables,
) -> Result<()> {
    let (bits, first) = (description.activation_bits, &description.layers[0]);
    let tensor = format!("the sample input of {}", first.name);
    let fitting = finest_exponent(magnitude(samples.values(), &tensor)?, bits);
    let fitting = fitting
        .ok_or_else(|| Error::shape(&tensor, "has no value but zero, so it gives no scale"))?;
    let chosen = (fitting + HEADROOM).clamp(first.finest_input(), *EXPONENTS.end());
    let mut exponent = *description.input_exponent.get_or_insert(chosen);
    let (batch, padded) = description.quantize_input(samples, "sample input")?;
    let mut x = Integers::upload(stream, &padded, description.layers[0].inputs)?;

    for (index, weights) in rescaled.iter().enumerate() {
        let finest_next = description.layers.get(index + 1).map(|next| next.finest_input());
        let info = &mut description.layers[index];
        let step = info.checked_step(exponent, bits)?;
        let sums =
            by_output(stream, &weights.times(info, &step, x.all()), [batch.rows, info.outputs()])?;
        let largest = sums.to_vec()?.into_iter().map(i64::unsigned_abs).max().unwrap_or(0);
        let fitting = finest_exponent(largest as f64, bits).map(|shift| shift + HEADROOM);
        let for_next = finest_next.map(|finest| finest - step.exponent - info.exponents[0]);
        let shift = fitting.max(for_next).unwrap_or(0).clamp(0, MAX_SHIFT as i32) as u32;
        info.rescaling = Some(Rescaling { shift, activation });
        let split = info.step(exponent, bits).split.expect("the layer is rescaled");
        (x, exponent) = (Planes::new(&sums, info, split, tables)?.next_input()?, split.exponent);
    }
    Ok(())
}
