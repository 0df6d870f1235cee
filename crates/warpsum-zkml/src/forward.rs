//! The exact forward pass.

use tracing::info_span;
use warpsum_device::{Buffer, Grid, Span, SpanMut, Stream, kernel};

use crate::{
    Array, Error, F, LayerInfo, Model, Result,
    description::{Split, Step},
    input::Batch,
    integers::{Bias, Integers, Products, Rows, stride},
    protocol::Tables,
};

kernel! {
    unsafe struct Rescale<'a> {
        sums: Span<'a, i64>,
        images: Span<'a, F>,
        planes: SpanMut<'a, i16>,
        overflow: SpanMut<'a, u32>,
        rows: u32,
        columns: u32,
        stride: u32,
        shift: u32,
        bits: u32,
    }
}

/// A layer's integers on the device.
#[derive(Debug)]
pub(crate) struct Weights {
    /// As they are committed: a row for each input, and then the bias's limbs.
    pub(crate) rows: Integers,
    /// As the tensor cores take them: a row for each output.
    by_output: Integers,
}

impl Weights {
    pub(crate) fn new(info: &LayerInfo, rows: Integers) -> Result<Self> {
        Ok(Self { by_output: rows.transposed(0..info.inputs)?, rows })
    }

    pub(crate) fn times<'a>(&'a self, info: &LayerInfo, step: &Step, x: Rows<'a>) -> Products<'a> {
        let limb = |index| self.rows.rows(info.inputs + index..info.inputs + index + 1).values;
        let bias =
            info.has_bias().then(|| Bias { limbs: [0, 1].map(limb), inputs: step.bias_inputs });
        Products { a: x, b: self.by_output.all(), terms: 0..info.inputs, bias, lift: step.lift }
    }
}

/// The output of `products` on `rows` vectors, with a row for each output.
pub(crate) fn by_output(
    stream: &Stream,
    products: &Products<'_>,
    [rows, outputs]: [usize; 2],
) -> Result<Buffer<i64>> {
    let mut sums = stream.alloc(outputs * rows)?;
    products.write(stream, sums.span_mut(), [1, rows])?;
    Ok(sums)
}

/// The [planes](Split::planes) of a rescaled output, each with a row for each output.
#[derive(Debug)]
pub(crate) struct Planes {
    pub(crate) all: Integers,
    outputs: usize,
}

impl Planes {
    /// Rescales what [`by_output`] returned.
    pub(crate) fn new(
        sums: &Buffer<i64>,
        info: &LayerInfo,
        split: Split,
        tables: &Tables,
    ) -> Result<Self> {
        let (stream, outputs) = (sums.stream(), info.outputs());
        let (columns, table) = (sums.len() / outputs, tables.get(stream, split.quotient)?);
        let (mut values, mut overflow) =
            (stream.alloc(split.planes() * outputs * stride(columns))?, stream.zeros(1)?);
        let kernel = Rescale {
            sums: sums.span(),
            images: table.images(),
            planes: values.span_mut(),
            overflow: overflow.span_mut(),
            rows: outputs as u32,
            columns: columns as u32,
            stride: stride(columns) as u32,
            shift: split.shift,
            bits: split.quotient.bits,
        };
        stream.launch(&kernel, Grid::Threads(outputs * stride(columns)))?;
        if overflow.to_vec()? != [0] {
            let bound = libm::ldexp(1.0, split.exponent + split.quotient.bits as i32 - 1);
            let remedy = format!("it passes ±{bound}; commit again with samples like this input");
            return Err(Error::out_of_range(&format!("the activation of {}", info.name), remedy));
        }
        Ok(Self { all: Integers { values, columns }, outputs })
    }

    pub(crate) fn each(&self) -> impl Iterator<Item = Rows<'_>> {
        (0..self.rows())
            .step_by(self.outputs)
            .map(|first| self.all.rows(first..first + self.outputs))
    }

    /// The last plane, with a row for each vector.
    pub(crate) fn next_input(&self) -> Result<Integers> {
        Ok(self.all.transposed(self.rows() - self.outputs..self.rows())?)
    }

    fn rows(&self) -> usize {
        self.all.values.len() / stride(self.all.columns)
    }
}

/// An input on the device, at one model's scale.
#[derive(Debug)]
pub struct Input {
    pub(crate) batch: Batch,
    pub(crate) values: Integers,
    commitment: blake3::Hash,
}

/// A forward pass, with all that its proof needs.
#[derive(Debug)]
pub struct Run<'a> {
    pub(crate) model: &'a Model,
    pub(crate) input: &'a Input,
    /// For each rescaled layer.
    pub(crate) activations: Vec<Planes>,
    /// `None` if the last layer is rescaled too.
    pub(crate) output: Option<Buffer<i64>>,
}

impl Model {
    /// Rounds `x`, whose last dimension is the first layer's input, and puts it on the device.
    ///
    /// The layers of a stack all take the whole of `x`, unless it has three or more dimensions
    /// and the first is their number. Then each takes its own part.
    pub fn upload(&self, x: &Array) -> Result<Input> {
        let description = self.commitment.description();
        let (batch, padded) = description.quantize_input(x, "input")?;
        description.activation_placement(&batch)?;
        let values = Integers::upload(&self.stream, &padded, description.layers[0].inputs)?;
        Ok(Input { batch, values, commitment: self.commitment.digest })
    }

    /// Runs the layers, exactly. An activation that leaves its range is an error.
    pub fn forward<'a>(&'a self, input: &'a Input) -> Result<Run<'a>> {
        let _phase = info_span!("forward").entered();
        if input.commitment != self.commitment.digest {
            return Err(Error::Settings("the input was uploaded for another model".into()));
        }
        let (stream, description, batch) =
            (&self.stream, self.commitment.description(), &input.batch);
        stream.share(&input.values.values)?;
        let mut run = Run { model: self, input, activations: Vec::new(), output: None };
        let (mut previous, mut written): (Option<Integers>, _) = (None, 0);
        let layers =
            description.layers.iter().zip(&self.weights).zip(description.steps(&batch.exponents));
        for (index, ((info, weights), step)) in layers.enumerate() {
            let public =
                || input.values.rows(batch.first_row(index)..batch.first_row(index) + batch.rows);
            let products =
                weights.times(info, &step, previous.as_ref().map_or_else(public, Integers::all));
            if let Some(split) = step.split {
                let sums = by_output(stream, &products, [batch.rows, info.outputs()])?;
                let planes = Planes::new(&sums, info, split, &self.tables)?;
                previous =
                    (index + 1 < self.weights.len()).then(|| planes.next_input()).transpose()?;
                run.activations.push(planes);
            } else {
                let all = run
                    .output
                    .take()
                    .map_or_else(|| stream.alloc(batch.output_shape.iter().product()), Ok)?;
                products.write(
                    stream,
                    run.output.insert(all).span_mut().slice(written..),
                    [info.outputs(), 1],
                )?;
                written += batch.rows * info.outputs();
            }
        }
        Ok(run)
    }
}

impl Run<'_> {
    /// The output, which `f64` holds exactly. That of a stack has a first dimension for its layers.
    pub fn output(&self) -> Result<Array> {
        let integers = match (&self.output, self.activations.last()) {
            (Some(output), _) => output.to_vec()?,
            (None, planes) => {
                let Integers { values, columns } =
                    planes.expect("a layer is rescaled or public").next_input()?;
                let padded = values.to_vec()?;
                padded
                    .chunks(stride(columns))
                    .flat_map(|row| &row[..columns])
                    .map(|&q| q.into())
                    .collect()
            }
        };
        self.model.commitment.description().output_floats(&self.input.batch, &integers)
    }
}
