//! Fully connected layers of full-range random values, beside zkLLM's recorded times.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use rayon::prelude::*;
use warpsum_device::Stream;
use warpsum_zkml::{Activation, Array, Chain, Commitment, Layer, Layout, Model, Scale, Scales};
use warpsum_zkvm::PhaseTimer;

use crate::{
    Case, Options,
    kernels::noise,
    measurement::{Figures, Measurement, Peer, median, timed},
};

const PHASES: [&str; 7] =
    ["quantize", "statement", "commit", "logup_gkr", "projections", "sumcheck", "whir"];

/// Vectors, inputs and outputs.
type Shape = [usize; 3];

/// zkLLM's milliseconds on an H100: forward, commit, prove and open, and that with the rescaling.
/// It is not on crates.io, so it cannot run here.
const SHAPES: [(Shape, [f64; 4]); 3] = [
    ([128, 768, 3072], [6.5, 134.0, 587.4, 630.4]),
    ([2048, 4096, 4096], [692.0, 766.0, 614.4, 745.4]),
    ([2048, 4096, 11008], [1854.0, 2303.0, 719.4, 1103.4]),
];

const INTEGERS: Scales = Scales { weights: Scale::Exponent(0), inputs: Scale::Exponent(0) };

struct Job {
    shape: Shape,
    x: Array,
    /// With a row for each input.
    weights: Vec<f32>,
}

impl Job {
    fn new(shape @ [rows, inputs, outputs]: Shape) -> Result<Self> {
        let value = |index| f32::from(noise(index) as i16);
        let x = Array::new([rows, inputs], (0..rows * inputs).map(|index| value(!index >> 1)))?;
        Ok(Self { shape, x, weights: (0..inputs * outputs).map(value).collect() })
    }

    fn layer<'a>(&self, weights: impl Into<warpsum_zkml::Floats<'a>>) -> Layer<'a> {
        Layer::new("random", [self.shape[1], self.shape[2]], Layout::InOut, weights)
    }

    /// What a verifier with the weights could do instead, in `f32` on every core.
    fn recompute(&self) -> Duration {
        let [rows, inputs, outputs] = self.shape;
        let x = Vec::from_iter(self.x.values().iter().map(|&value| value as f32));
        let (mut y, share) =
            (vec![0.0; rows * outputs], rows.div_ceil(rayon::current_num_threads()));
        let weights = ndarray::ArrayView2::from_shape((inputs, outputs), &self.weights)
            .expect("its own shape");
        let mut once = || {
            let start = Instant::now();
            y.par_chunks_mut(share * outputs).zip(x.par_chunks(share * inputs)).for_each(
                |(y, x)| {
                    let x = ndarray::ArrayView2::from_shape((x.len() / inputs, inputs), x)
                        .expect("whole rows");
                    let mut y = ndarray::ArrayViewMut2::from_shape((x.nrows(), outputs), y)
                        .expect("whole rows");
                    ndarray::linalg::general_mat_mul(1.0, &x, &weights, 0.0, &mut y);
                },
            );
            start.elapsed()
        };
        once().min(once())
    }
}

fn measured<T>(
    stream: &Stream,
    work: impl FnOnce() -> Result<T, warpsum_zkml::Error>,
) -> Result<(T, Figures)> {
    stream.synchronize()?;
    stream.device().reset_peak();
    let finished = || work().and_then(|result| Ok(stream.synchronize().map(|()| result)?));
    let (result, mut figures) = timed(Some(PhaseTimer::new(PHASES)), finished)?;
    figures.phases.retain(|(_, time)| !time.is_zero());
    Ok((result, Figures { peak_bytes: Some(stream.device().memory_usage().peak), ..figures }))
}

fn forward(job: &Job, stream: &Stream, runs: u32) -> Result<(Figures, String)> {
    let [rows, inputs, outputs] = job.shape;
    let model = Model::layer(stream, &job.layer(&job.weights[..]), INTEGERS)?;
    let input = model.upload(&job.x)?;
    let figures = median(runs, || {
        let (run, figures) = measured(stream, || model.forward(&input))?;
        for (place, &found) in run.output()?.values().iter().enumerate().step_by(4099) {
            let x = &job.x.values()[place / outputs * inputs..][..inputs];
            let column = job.weights[place % outputs..].iter().step_by(outputs);
            let expected: f64 =
                x.iter().zip(column).map(|(x, &weight)| x * f64::from(weight)).sum();
            ensure!(found == expected, "output {place} is wrong");
        }
        Ok(figures)
    })?;
    let rate = (rows * inputs * outputs) as f64 / figures.time.as_secs_f64() / 1e12;
    Ok((figures, format!("{rate:.1} trillion exact products a second")))
}

fn commit(job: &Job, stream: &Stream, runs: u32) -> Result<(Figures, String)> {
    let (weights, mut size) = (stream.upload(&job.weights)?, 0);
    let figures = median(runs, || {
        let (model, figures) =
            measured(stream, || Model::layer(stream, &job.layer(&weights), Scales::default()))?;
        let bytes = model.commitment().to_bytes()?;
        size = bytes.len() as u64;
        Ok(Commitment::from_bytes(&bytes).map(|_| figures)?)
    })?;
    Ok((figures, format!("a commitment of {}", ByteSize(size))))
}

fn prove(job: &Job, stream: &Stream, runs: u32, rescaled: bool) -> Result<(Figures, String)> {
    let layers = [job.layer(&job.weights[..])];
    let chain = Chain { activation: Activation::None, samples: &job.x, commits_output: rescaled };
    let model = Model::chain(stream, &layers, chain, INTEGERS)?;
    let input = model.upload(&job.x)?;
    let (run, mut size, mut verifying) = (model.forward(&input)?, 0, Vec::new());
    let y = run.output()?;
    let figures = median(runs, || {
        let (proof, figures) = measured(stream, || run.prove())?;
        let (commitment, start) = (model.commitment(), Instant::now());
        if rescaled {
            commitment.verify_committed(&job.x, &proof).map(drop)
        } else {
            commitment.verify(&job.x, &y, &proof)
        }?;
        verifying.push(start.elapsed());
        size = proof.to_bytes()?.len() as u64;
        Ok(figures)
    })?;
    verifying.sort();
    let (verifying, recomputing) = (verifying[verifying.len() / 2], job.recompute());
    Ok((
        figures,
        format!(
            "a proof of {}, verified in {verifying:.1?} and recomputed in {recomputing:.1?}",
            ByteSize(size)
        ),
    ))
}

pub(crate) fn cases() -> Vec<Case<'static>> {
    type Measure = fn(&Job, &Stream, u32) -> Result<(Figures, String)>;
    let kinds: [(&str, Measure); 4] = [
        ("forward", forward),
        ("commit", commit),
        ("prove", |job, stream, runs| prove(job, stream, runs, false)),
        ("rescaled", |job, stream, runs| prove(job, stream, runs, true)),
    ];
    let of_shape = |(shape @ [rows, inputs, outputs], recorded): (Shape, [f64; 4])| {
        kinds.into_iter().zip(recorded).map(move |((kind, measure), recorded)| {
            Case::new(
                format!("zkml/{kind}-{rows}x{inputs}x{outputs}"),
                move |stream, options: &Options| {
                    let (ours, note) = measure(&Job::new(shape)?, stream, options.runs)?;
                    Ok(Measurement { ours, peer: Peer::Recorded(recorded), note })
                },
            )
        })
    };
    SHAPES.into_iter().flat_map(of_shape).collect()
}
