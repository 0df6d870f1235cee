//! `warpsum zkml`: commits to a model's layers, proves their outputs, and verifies those.

use std::{io::Write, path::PathBuf, time::Instant};

use anyhow::{Result, bail};
use bytesize::ByteSize;
use clap::{Args, Subcommand, value_parser};
use serde_json::json;
use warpsum_files::{Staged, check_writable};
use warpsum_zkml::{
    Activation, Array, COMMITMENT_FILE, Chain, Commitment, Error, Layout, Listing, Model,
    ModelFile, Proof, Scale, Scales, WEIGHTS_FILE,
};

use crate::{devices::Target, ensure_distinct, help::wrong_usage, report::Report};

/// Prove a model's fully connected layers
///
/// The commitment binds the weights and does not hide them: proofs and outputs give them away.
#[derive(Subcommand)]
pub enum Command {
    /// List the layers that can be proved
    Layers {
        /// A .safetensors, .index.json or .onnx file, or a model's folder
        model: PathBuf,
    },
    /// Commit to some layers. This binds their weights and does not hide them
    Commit(Commit),
    /// Run the layers on an input, and write the output and its proof
    Prove(Statement),
    /// Check an output and its proof. Of the folder, this reads only the commitment, which may be
    /// named in its place
    Verify(Statement),
}

#[derive(Args)]
pub struct Commit {
    /// A .safetensors, .index.json or .onnx file, or a model's folder
    model: PathBuf,
    /// Names that `zkml layers` lists. Each feeds the next, unless they are a --stack
    #[arg(long, required = true, value_delimiter = ',', value_name = "A[,B…]")]
    layers: Vec<String>,
    /// The folder for the commitment and the prover's weights
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// How the weights are stored, where the model does not say: in-out or out-in
    #[arg(long)]
    layout: Option<Layout>,
    /// Run layers of one shape side by side
    #[arg(long, conflicts_with_all = ["activation", "calibrate"])]
    stack: bool,
    /// The function between a chain's layers: none, relu, gelu (by tanh) or gelu-erf
    #[arg(long, default_value_t = Activation::None)]
    activation: Activation,
    /// Typical inputs, which fix a chain's scales
    #[arg(long, value_name = "X.npy")]
    calibrate: Option<PathBuf>,
    /// Round the weights to this many bits
    #[arg(long, value_name = "BITS", default_value_t = 16, value_parser = value_parser!(u32).range(2..=16))]
    weight_bits: u32,
    /// Round inputs and activations to this many bits
    #[arg(long, value_name = "BITS", default_value_t = 16, value_parser = value_parser!(u32).range(2..=16))]
    input_bits: u32,
    /// Round the weights to multiples of 2^E instead
    #[arg(long, value_name = "E", allow_negative_numbers = true, conflicts_with = "weight_bits")]
    weight_exponent: Option<i32>,
    /// Round inputs to multiples of 2^E instead
    #[arg(long, value_name = "E", allow_negative_numbers = true, conflicts_with = "input_bits")]
    input_exponent: Option<i32>,
}

#[derive(Args)]
pub struct Statement {
    /// What `zkml commit` wrote
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Floats, with the layer's input as their last dimension
    #[arg(long, value_name = "X.npy")]
    input: PathBuf,
    /// The exact output, in float64
    #[arg(long, value_name = "Y.npy")]
    output: PathBuf,
    /// The proof's file
    #[arg(long)]
    proof: PathBuf,
}

fn model_files(folder: &std::path::Path) -> [PathBuf; 2] {
    [COMMITMENT_FILE, WEIGHTS_FILE].map(|name| folder.join(name))
}

impl Command {
    /// Every file that the command reads or writes.
    pub fn files(&self) -> Vec<PathBuf> {
        match self {
            Self::Layers { model } => vec![model.clone()],
            Self::Commit(commit) => commit.sources().chain(model_files(&commit.out)).collect(),
            Self::Prove(statement) | Self::Verify(statement) => statement
                .sources()
                .chain([statement.output.clone(), statement.proof.clone()])
                .collect(),
        }
    }

    pub fn run(&self, device: Target) -> Result<Report> {
        let start = Instant::now();
        let mut report = match self {
            Self::Layers { model } => return Ok(list(&ModelFile::open(model)?.layers())),
            Self::Commit(commit) => commit.run(device),
            Self::Prove(statement) => statement.prove(device),
            Self::Verify(statement) => statement.verify(),
        }?;
        report.elapsed(start.elapsed());
        Ok(report)
    }
}

fn list(layers: &[Listing]) -> Report {
    let (mut report, mut rows, mut entries) = (Report::default(), Vec::new(), Vec::new());
    for Listing { name, shape, layout, has_bias, element } in layers {
        let sides = layout.map(|layout| layout.sides(*shape));
        let size = sides
            .map_or_else(|| format!("{} × {}", shape[0], shape[1]), |[a, b]| format!("{a} → {b}"));
        let layout = layout.map(|layout| layout.to_string());
        entries.push(json!({
            "name": name, "shape": shape, "layout": layout, "bias": has_bias, "type": element,
            "inputs": sides.map(|sides| sides[0]), "outputs": sides.map(|sides| sides[1]),
        }));
        let bias = if *has_bias { "yes" } else { "no" };
        rows.push([
            name.clone(),
            size,
            layout.unwrap_or("needs --layout".into()),
            bias.into(),
            element.clone(),
        ]);
    }
    report.table(["layer", "size", "layout", "bias", "type"], &rows);
    report.field("layers", entries);
    report
}

impl Commit {
    fn sources(&self) -> impl Iterator<Item = PathBuf> {
        [self.model.clone()].into_iter().chain(self.calibrate.clone())
    }

    fn check_usage(&self) {
        let problem = match self.layers.len() {
            1 if self.activation != Activation::None || self.calibrate.is_some() => {
                "--activation and --calibrate are for a chain of two or more layers"
            }
            2.. if !self.stack && self.calibrate.is_none() => {
                "a chain needs typical inputs to fix its scales: give --calibrate X.npy, or --stack \
                 for layers that run side by side"
            }
            _ => return,
        };
        wrong_usage(problem)
    }

    fn run(&self, device: Target) -> Result<Report> {
        self.check_usage();
        model_files(&self.out)
            .iter()
            .try_for_each(|file| ensure_distinct(file, self.sources(), "--out"))?;
        let read = || {
            let file = ModelFile::open(&self.model)?;
            let layers = self.layers.iter().map(|name| file.layer(name.trim(), self.layout));
            Ok((
                layers.collect::<Result<Vec<_>, _>>()?,
                self.calibrate.as_deref().map(Array::read).transpose()?,
            ))
        };
        let (read, stream) = rayon::join(read, || device.open());
        let (layers, samples) = match read {
            Err(error @ Error::AmbiguousLayout { .. }) => {
                bail!(
                    "{error}; give --layout out-in for PyTorch's Linear, or --layout in-out for x·W"
                )
            }
            read => read?,
        };
        let scales = Scales {
            weights: self.weight_exponent.map_or(Scale::Bits(self.weight_bits), Scale::Exponent),
            inputs: self.input_exponent.map_or(Scale::Bits(self.input_bits), Scale::Exponent),
        };
        let model = match (&samples, self.stack) {
            (Some(samples), _) => {
                let chain = Chain { activation: self.activation, samples, commits_output: false };
                Model::chain(&stream?, &layers, chain, scales)
            }
            (None, true) => Model::stack(&stream?, &layers, scales),
            (None, false) => Model::layer(&stream?, &layers[0], scales),
        }?;
        model.save(&self.out)?;
        Ok(self.report(&model))
    }

    fn report(&self, model: &Model) -> Report {
        let (mut report, mut rows, mut entries) = (Report::default(), Vec::new(), Vec::new());
        for (layer, error) in model.commitment().layers().iter().zip(model.rounding_errors()) {
            let (name, inputs, outputs) = (&layer.name, layer.inputs, layer.outputs());
            let then = layer
                .shift()
                .map(|shift| format!("drop {shift} bits, activation {}", self.activation));
            let bias = if layer.has_bias() { "yes" } else { "no" };
            let size = format!("{inputs} → {outputs}");
            rows.push([
                name.clone(),
                size,
                bias.into(),
                format!("{:.4}%", 100.0 * error),
                then.unwrap_or("output".into()),
            ]);
            entries.push(json!({
                "name": name, "inputs": inputs, "outputs": outputs, "bias": layer.has_bias(),
                "rounding_error": error, "shift": layer.shift(),
            }));
        }
        report.table(["layer", "size", "bias", "rounding error", "then"], &rows);
        report.field("layers", entries);
        report.fact("commitment", self.out.join(COMMITMENT_FILE).display().to_string());
        report.fact("digest", hex::encode(model.commitment().digest()));
        report.line("note", "the weights are bound, not hidden: proofs and outputs give them away");
        report
    }
}

impl Statement {
    fn sources(&self) -> impl Iterator<Item = PathBuf> {
        model_files(&self.folder).into_iter().chain([self.folder.clone(), self.input.clone()])
    }

    fn prove(&self, device: Target) -> Result<Report> {
        ensure_distinct(&self.output, self.sources(), "--output")?;
        ensure_distinct(&self.proof, self.sources().chain([self.output.clone()]), "--proof")?;
        [&self.output, &self.proof].into_iter().try_for_each(|path| check_writable(path))?;
        let (x, model) =
            rayon::join(|| Array::read(&self.input), || Model::load(&device.open()?, &self.folder));
        let (x, model) = (x?, model?);
        let input = model.upload(&x)?;
        let run = model.forward(&input)?;
        let (y, proof) = (run.output()?, run.prove()?);

        let bytes = proof.to_bytes()?;
        let stage = || {
            [
                Staged::new(&self.output, |file| y.write_npy(file)),
                Staged::new(&self.proof, |file| file.write_all(&bytes)),
            ]
        };
        let (verified, [output, written]) =
            rayon::join(|| model.commitment().verify(&x, &y, &proof), stage);
        verified?;
        [output?, written?].into_iter().try_for_each(Staged::publish)?;

        let mut report = verified_report(model.commitment(), &y);
        report.fact("output", self.output.display().to_string());
        report
            .line("proof", format!("{} ({})", self.proof.display(), ByteSize(bytes.len() as u64)));
        report.field("proof", self.proof.display().to_string());
        report.field("proof_bytes", bytes.len());
        Ok(report)
    }

    fn verify(&self) -> Result<Report> {
        let path =
            if self.folder.is_file() { &self.folder } else { &self.folder.join(COMMITMENT_FILE) };
        let ((commitment, proof), (x, y)) = rayon::join(
            || (Commitment::read(path), Proof::read(&self.proof)),
            || rayon::join(|| Array::read(&self.input), || Array::read(&self.output)),
        );
        let (commitment, x, y) = (commitment?, x?, y?);
        commitment.verify(&x, &y, &proof?)?;
        Ok(verified_report(&commitment, &y))
    }
}

fn verified_report(commitment: &Commitment, y: &Array) -> Report {
    let mut report = Report::default();
    let names = Vec::from_iter(commitment.layers().iter().map(|layer| layer.name.as_str()));
    report.line("layers", names.join(", ").escape_debug());
    report.field("layers", names);
    report.fact("digest", hex::encode(commitment.digest()));
    report.line("output shape", format!("{:?}", y.shape()));
    report.field("output_shape", y.shape());
    report.line("verified", "yes");
    report.field("verified", true);
    report
}
