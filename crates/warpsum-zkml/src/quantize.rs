//! From a layer's floats to its integers. The kernels are in `cuda/zkml/quantize.cuh`.

use libm::{frexp, ldexp};
use warpsum_device::{Grid, Span, SpanMut, Stream, kernel};

use crate::{
    Error, Floats, Layer, LayerInfo, Layout, Result, Scale,
    description::{EXPONENTS, LIMB_BITS},
    integers::{Integers, stride},
};

const STRIP: usize = 32;
/// No output's step is finer than the coarsest one's by more than this many bits. The bias shares
/// those steps, so an output whose weights are all but zero would otherwise cost it its precision.
const MAX_SPREAD: i32 = 8;
const BIAS_BITS: u32 = 31;

#[derive(Clone, Copy)]
#[repr(C)]
struct Weights<'a> {
    values: Span<'a, f32>,
    sides: [u32; 2],
    strides: [u32; 2],
}

kernel! {
    unsafe struct FindMagnitudes<'a> {
        weights: Weights<'a>,
        complements: SpanMut<'a, u32>,
    }

    unsafe struct Quantize<'a> {
        weights: Weights<'a>,
        scales: Span<'a, f64>,
        out: SpanMut<'a, i16>,
        roundings: SpanMut<'a, [u64; 3]>,
        stride: u64,
    }
}

/// The exponent of the finest step at which ±`magnitude` rounds to a signed integer of `bits` bits.
pub(crate) fn finest_exponent(magnitude: f64, bits: u32) -> Option<i32> {
    let ((fraction, exponent), top) = (frexp(magnitude), bits as i32 - 1);
    let rounds_up = ldexp(fraction, top).round_ties_even() == ldexp(1.0, top);
    (magnitude > 0.0).then_some(exponent - top + i32::from(rounds_up))
}

/// A layer in integers.
pub(crate) struct Quantized {
    pub(crate) info: LayerInfo,
    /// The committed rows.
    pub(crate) rows: Integers,
    /// The norm of what rounding changed in the weights, over the norm of the weights.
    pub(crate) error: f64,
}

/// `one_scale` gives every output the same step. The layer's sides are within the limits.
pub(crate) fn quantize(
    stream: &Stream,
    layer: &Layer<'_>,
    scale: Scale,
    one_scale: bool,
) -> Result<Quantized> {
    let (name, [inputs, outputs]) = (&layer.name, layer.layout.sides(layer.shape));
    if layer.weights.len() != inputs * outputs {
        let (shape, len) = (layer.shape, layer.weights.len());
        return Err(Error::shape(name, format!("has the shape {shape:?} and {len} weights")));
    }
    let uploaded;
    let values = match &layer.weights {
        Floats::Device(values) => stream.share(values).map(|()| values.span())?,
        Floats::Host(values) => {
            uploaded = stream.upload(values)?;
            uploaded.span()
        }
    };
    let sides = [inputs as u32, outputs as u32];
    let strides = if layer.layout == Layout::InOut { [sides[1], 1] } else { [1, sides[0]] };
    let weights = Weights { values, sides, strides };
    let grid = Grid::Threads(outputs * inputs.div_ceil(STRIP));

    let mut complements = stream.upload(&vec![u32::MAX; outputs])?;
    stream.launch(&FindMagnitudes { weights, complements: complements.span_mut() }, grid)?;
    let magnitudes = Vec::from_iter(complements.to_vec()?.iter().map(|word| f32::from_bits(!word)));
    if !magnitudes.iter().all(|magnitude| magnitude.is_finite()) {
        return Err(Error::NotFinite { tensor: name.clone() });
    }
    let exponents = exponents(&magnitudes, scale, if one_scale { 0 } else { MAX_SPREAD });
    let bias = layer.bias.as_ref().map(|bias| bias_limbs(name, &bias.to_host()?, &exponents));
    let (bias_exponent, limbs) = bias.transpose()?.unzip();
    let info = LayerInfo { name: name.clone(), inputs, exponents, bias_exponent, rescaling: None };

    let (mut rows, mut roundings) =
        (stream.zeros(info.rows() * stride(outputs))?, stream.zeros(outputs)?);
    let (out, bias_rows) = rows.span_mut().split_at(inputs * stride(outputs));
    stream.copy(bias_rows, stream.upload(&limbs.unwrap_or_default())?.span())?;
    let scales = stream.upload(&Vec::from_iter(info.exponents.iter().map(|&e| ldexp(1.0, -e))))?;
    let (scales, stride) = (scales.span(), stride(outputs) as u64);
    stream.launch(
        &Quantize { weights, scales, out, roundings: roundings.span_mut(), stride },
        grid,
    )?;

    let (mut errors, mut norm) = (0.0, 0.0);
    for ([error, weight, out_of_range], &exponent) in
        roundings.to_vec()?.into_iter().zip(&info.exponents)
    {
        if out_of_range != 0 {
            let remedy = format!("a weight is more than 2^15 steps of 2^{exponent}");
            return Err(Error::out_of_range(name, remedy));
        }
        errors += ldexp(error as f64, 2 * (exponent - 16));
        norm += ldexp(weight as f64, 2 * exponent);
    }
    // Weights that all round to zero are wholly lost.
    let error = if errors == 0.0 { 0.0 } else { (errors / norm).sqrt().min(1.0) };
    Ok(Quantized { info, rows: Integers { values: rows, columns: outputs }, error })
}

fn exponents(magnitudes: &[f32], scale: Scale, spread: i32) -> Vec<i32> {
    let fitting = magnitudes.iter().map(|&magnitude| match scale {
        Scale::Bits(bits) => finest_exponent(magnitude.into(), bits),
        Scale::Exponent(exponent) => Some(exponent),
    });
    let finest = fitting.clone().flatten().max().unwrap_or(0) - spread;
    fitting.map(|exponent| exponent.unwrap_or(finest).max(finest)).collect()
}

/// The bias's exponent, and its low and high limbs as two padded rows.
fn bias_limbs(layer: &str, bias: &[f32], exponents: &[i32]) -> Result<(i32, Vec<i16>)> {
    let (tensor, outputs) = (format!("the bias of {layer}"), exponents.len());
    if bias.len() != outputs {
        return Err(Error::shape(
            &tensor,
            format!("has {} values for {outputs} outputs", bias.len()),
        ));
    }
    if !bias.iter().all(|value| value.is_finite()) {
        return Err(Error::NotFinite { tensor });
    }
    let in_steps = bias.iter().zip(exponents).map(|(&value, &step)| ldexp(value.into(), -step));
    let largest = in_steps.clone().map(f64::abs).fold(0.0, f64::max);
    let exponent = finest_exponent(largest, BIAS_BITS).unwrap_or(*EXPONENTS.start());
    let mut limbs = vec![0; 2 * stride(outputs)];
    for (output, value) in in_steps.enumerate() {
        let whole = ldexp(value, -exponent).round_ties_even() as i32;
        let low = whole as i16;
        limbs[output] = low;
        limbs[stride(outputs) + output] = ((whole - i32::from(low)) >> LIMB_BITS) as i16;
    }
    Ok((exponent, limbs))
}
