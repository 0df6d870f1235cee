//! Commits to a layer, proves its output on a batch, and rejects an output that was changed.

use warpsum_device::Stream;
use warpsum_zkml::{Array, Error, Layer, Layout, Model, Scales};

fn main() -> Result<(), Error> {
    let wave = |len: usize| Vec::from_iter((0..len).map(|i| (i as f32).sin()));
    let weights = wave(64 * 32);
    let layer = Layer::new("dense", [64, 32], Layout::InOut, &weights[..]);
    let model = Model::layer(&Stream::global()?, &layer, Scales::default())?;
    println!("rounding changed the weights by {:.1e}", model.rounding_errors()[0]);

    let x = Array::new([8, 64], Vec::from_iter(wave(8 * 64).into_iter().map(f64::from)))?;
    let input = model.upload(&x)?;
    let run = model.forward(&input)?;
    let (y, proof) = (run.output()?, run.prove()?);
    model.commitment().verify(&x, &y, &proof)?;

    let doubled = Array::new([8, 32], Vec::from_iter(y.values().iter().map(|value| 2.0 * value)))?;
    if let Err(error) = model.commitment().verify(&x, &doubled, &proof) {
        println!("the true output verifies; for its double, {error}");
    }
    Ok(())
}
