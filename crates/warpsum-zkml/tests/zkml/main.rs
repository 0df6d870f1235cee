//! Runs on the device that `WARPSUM_DEVICE` names.

mod files;
mod layers;
mod memory;
mod sumcheck;

use warpsum_field::testing::Inputs;
use warpsum_zkml::{Array, Commitment, Layer, Layout, Model, Proof};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Uniform within ±`bound`.
fn floats(seed: u64, len: usize, bound: f32) -> Vec<f32> {
    let mut random = Inputs::new(seed);
    (0..len).map(|_| bound * (random.below(1 << 24) as f32 / (1 << 23) as f32 - 1.0)).collect()
}

fn layer(seed: u64, [inputs, outputs]: [usize; 2]) -> Layer<'static> {
    Layer::new(
        &format!("dense.{seed}"),
        [outputs, inputs],
        Layout::OutIn,
        floats(seed, inputs * outputs, 0.2),
    )
    .with_bias(floats(!seed, outputs, 0.5))
}

fn array(seed: u64, shape: &[usize]) -> Result<Array> {
    Ok(Array::new(shape, floats(seed, shape.iter().product(), 3.0))?)
}

/// The output, once its proof has verified from bytes.
fn proved(model: &Model, x: &Array) -> Result<Array> {
    let input = model.upload(x)?;
    let run = model.forward(&input)?;
    let (y, proof) = (run.output()?, Proof::from_bytes(&run.prove()?.to_bytes()?)?);
    Commitment::from_bytes(&model.commitment().to_bytes()?)?.verify(x, &y, &proof)?;
    Ok(y)
}

/// The layer in `f64`, by its definition.
fn apply(layer: &Layer<'_>, x: &Array) -> Result<Array> {
    let ([inputs, outputs], weights) = (layer.layout.sides(layer.shape), layer.weights.to_host()?);
    let bias = layer.bias.as_ref().map(|bias| bias.to_host()).transpose()?;
    let weight = |k, n| {
        f64::from(
            weights[if layer.layout == Layout::InOut { k * outputs + n } else { n * inputs + k }],
        )
    };
    let mut y = Vec::new();
    for vector in x.values().chunks(inputs) {
        let start = |n: usize| bias.as_ref().map_or(0.0, |bias| f64::from(bias[n]));
        y.extend(
            (0..outputs)
                .map(|n| (0..inputs).fold(start(n), |sum, k| sum + vector[k] * weight(k, n))),
        );
    }
    Ok(Array::new([&x.shape()[..x.shape().len() - 1], &[outputs]].concat(), y)?)
}

#[track_caller]
fn assert_says<T>(outcome: warpsum_zkml::Result<T>, words: &[&str]) {
    let message = outcome.err().expect("an error").to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
}
