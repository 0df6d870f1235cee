//! The public input and output as integers, which the prover and the verifier work out alike.

use libm::ldexp;
use rayon::prelude::*;

use crate::{
    Array, Error, LayerInfo, Rejection, Result,
    description::{Description, EXPONENTS, Step},
    integers::stride,
    quantize::finest_exponent,
};

/// The most values in an input, with its padding, or in an output.
const MAX_VALUES: usize = 1 << 30;

/// The shape and the scale of an input.
#[derive(Clone, Debug)]
pub(crate) struct Batch {
    /// The vectors that each layer takes.
    pub(crate) rows: usize,
    /// For each matrix of the input: one, or one for each layer of a stack.
    pub(crate) exponents: Vec<i32>,
    pub(crate) output_shape: Vec<usize>,
}

impl Batch {
    /// The first row of the input that layer `index` of a stack takes.
    pub(crate) fn first_row(&self, index: usize) -> usize {
        index % self.exponents.len() * self.rows
    }
}

/// The largest magnitude in `values`, which must be finite.
pub(crate) fn magnitude(values: &[f64], tensor: &str) -> Result<f64> {
    // As integers, NaN and infinity are above every finite magnitude.
    let largest = |chunk: &[f64]| chunk.iter().map(|value| value.abs().to_bits()).max();
    let largest = values.par_chunks(1 << 16).filter_map(largest).max().map_or(0.0, f64::from_bits);
    largest.is_finite().then_some(largest).ok_or_else(|| Error::NotFinite { tensor: tensor.into() })
}

impl Description {
    /// Returns the input's padded rows. `role` says what `x` is to the first layer.
    pub(crate) fn quantize_input(&self, x: &Array, role: &str) -> Result<(Batch, Vec<i16>)> {
        let (first, last) = (&self.layers[0], &self.layers[self.layers.len() - 1]);
        let (tensor, shape, inputs) =
            (format!("the {role} of {}", first.name), x.shape(), first.inputs);
        let Some(leading) = shape.strip_suffix(&[inputs]).filter(|_| !x.values().is_empty()) else {
            let problem = format!("has the shape {shape:?}, where vectors of {inputs} are needed");
            return Err(Error::shape(&tensor, problem));
        };
        let stack = Vec::from_iter(self.stacked.then_some(self.layers.len()));
        let each_its_own = self.stacked && leading.len() >= 2 && leading.starts_with(&stack);
        let leading = &leading[usize::from(each_its_own)..];
        let (rows, output_shape) =
            (leading.iter().product(), [&stack, leading, &[last.outputs()]].concat());
        let widest = self.layers.iter().flat_map(|layer| [layer.inputs, layer.outputs()]).max();
        let fitting = MAX_VALUES / stride(widest.unwrap_or(1)) / stack.first().unwrap_or(&1);
        if rows > fitting {
            return Err(Error::shape(
                &tensor,
                format!("has {rows} vectors; the limit is {fitting}"),
            ));
        }

        let takers = if self.stacked && !each_its_own { self.layers.len() } else { 1 };
        let (mut exponents, mut padded) =
            (Vec::new(), vec![0; x.values().len() / inputs * stride(inputs)]);
        let matrices =
            x.values().chunks(rows * inputs).zip(padded.chunks_mut(rows * stride(inputs)));
        for ((values, padded), layers) in matrices.zip(self.layers.chunks(takers)) {
            let fitted = finest_exponent(magnitude(values, &tensor)?, self.activation_bits);
            let finest = layers.iter().map(LayerInfo::finest_input).chain(fitted).max();
            let exponent = self.input_exponent.or(finest).unwrap_or_default().min(*EXPONENTS.end());
            if !round(values, inputs, (exponent, self.activation_bits), padded) {
                let bound = ldexp(1.0, exponent + self.activation_bits as i32 - 1);
                return Err(Error::out_of_range(
                    &tensor,
                    format!("the commitment takes values within ±{bound}"),
                ));
            }
            exponents.push(exponent);
        }
        Ok((Batch { rows, exponents, output_shape }, padded))
    }

    /// For each layer whose output is public, the step of each output.
    fn output_steps(&self, batch: &Batch) -> Vec<Vec<f64>> {
        let steps = |(layer, step): (&LayerInfo, Step)| {
            let exponent =
                |weights| step.split.map_or(step.exponent + weights, |split| split.exponent);
            layer.exponents.iter().map(|weights| ldexp(1.0, exponent(weights))).collect()
        };
        let hidden = if self.stacked { 0 } else { self.layers.len() - 1 };
        self.layers.iter().zip(self.steps(&batch.exponents)).skip(hidden).map(steps).collect()
    }

    pub(crate) fn output_floats(&self, batch: &Batch, integers: &[i64]) -> Result<Array> {
        let (steps, mut floats) = (self.output_steps(batch), vec![0.0; integers.len()]);
        let rows = floats.par_chunks_mut(steps[0].len()).zip(integers.par_chunks(steps[0].len()));
        rows.enumerate().for_each(|(row, (floats, integers))| {
            for ((float, &integer), step) in
                floats.iter_mut().zip(integers).zip(&steps[row / batch.rows])
            {
                *float = integer as f64 * step;
            }
        });
        Array::new(batch.output_shape.clone(), floats)
    }

    /// The integers that [`output_floats`](Self::output_floats) takes to exactly `y`. They are below 2⁵³.
    pub(crate) fn output_integers(&self, batch: &Batch, y: &Array) -> Result<Vec<i64>> {
        let tensor = format!("the output of {}", self.layers[self.layers.len() - 1].name);
        if y.shape() != batch.output_shape {
            let problem = format!("has the shape {:?}, not {:?}", y.shape(), batch.output_shape);
            return Err(Error::shape(&tensor, problem));
        }
        let (steps, mut integers) = (self.output_steps(batch), vec![0; y.values().len()]);
        let rows =
            integers.par_chunks_mut(steps[0].len()).zip(y.values().par_chunks(steps[0].len()));
        let exact = rows.enumerate().all(|(row, (integers, floats))| {
            integers.iter_mut().zip(floats).zip(&steps[row / batch.rows]).all(
                |((integer, float), step)| {
                    *integer = (float / step) as i64;
                    integer.unsigned_abs() < 1 << 53
                        && (*integer as f64 * step).to_bits() == float.to_bits()
                },
            )
        });
        if !exact {
            magnitude(y.values(), &tensor)?;
            return Err(Rejection::Inexact.into());
        }
        Ok(integers)
    }
}

/// Rounds rows of `columns` to the nearest step, and ties to even. False if a value does not fit.
fn round(values: &[f64], columns: usize, (exponent, bits): (i32, u32), padded: &mut [i16]) -> bool {
    let (scale, half) = (ldexp(1.0, -exponent), f64::from(1 << (bits - 1)));
    padded.par_chunks_mut(stride(columns)).zip(values.par_chunks(columns)).all(
        |(integers, floats)| {
            integers.iter_mut().zip(floats).all(|(integer, float)| {
                let rounded = (float * scale).round_ties_even();
                *integer = rounded as i16;
                (-half..half).contains(&rounded)
            })
        },
    )
}
