//! A model's folder, and the files of proofs.

use std::{
    fs,
    io::{self, Write},
    path::Path,
};

use safetensors::{Dtype, SafeTensors, tensor::TensorView};
use warpsum_device::Stream;
use warpsum_files::{Error as FileError, Staged};

use crate::{
    Commitment, Error, LayerInfo, Model, Proof, Result,
    forward::Weights,
    integers::{Integers, stride},
    protocol::{Sheet, Tables},
};

/// The file in a model's folder that is for everyone.
pub const COMMITMENT_FILE: &str = "commitment";
/// The one that only the prover needs. Tensor "0" is the first layer's padded rows, and so on.
pub const WEIGHTS_FILE: &str = "weights.safetensors";

const MAX_PUBLIC_BYTES: u64 = 1 << 30;
const MAX_WEIGHTS_BYTES: u64 = 4 << 30;

/// Decodes a file, and names it if its bytes are at fault.
fn read<T>(path: &Path, decode: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    decode(&warpsum_files::read(path, MAX_PUBLIC_BYTES)?).map_err(|error| match error {
        Error::Malformed(cause) => FileError::reading(path, cause).into(),
        other => other,
    })
}

impl Commitment {
    /// Reads a commitment's file, and verifies its certificate.
    pub fn read(path: &Path) -> Result<Self> {
        read(path, Self::from_bytes)
    }
}

impl Proof {
    /// Reads a proof's file.
    pub fn read(path: &Path) -> Result<Self> {
        read(path, Self::from_bytes)
    }
}

fn padded_shape(info: &LayerInfo) -> Vec<usize> {
    vec![info.rows(), stride(info.outputs())]
}

impl Model {
    /// Writes [`COMMITMENT_FILE`] and [`WEIGHTS_FILE`] in `folder`, and makes that if need be.
    pub fn save(&self, folder: &Path) -> Result<()> {
        fs::create_dir_all(folder)
            .map_err(|cause| FileError::Write { path: folder.into(), cause })?;
        let rows = self.weights.iter().map(|weights| weights.rows.values.to_vec());
        let (rows, commitment) =
            (rows.collect::<Result<Vec<_>, _>>()?, self.commitment.to_bytes()?);
        let weights = Staged::new(&folder.join(WEIGHTS_FILE), |file| {
            let mut tensors = Vec::new();
            for (index, (info, rows)) in self.commitment.layers().iter().zip(&rows).enumerate() {
                let view =
                    TensorView::new(Dtype::I16, padded_shape(info), bytemuck::cast_slice(rows));
                tensors.push((index.to_string(), view.map_err(io::Error::other)?));
            }
            file.write_all(&safetensors::serialize(tensors, None).map_err(io::Error::other)?)
        })?;
        let commitment =
            Staged::new(&folder.join(COMMITMENT_FILE), |file| file.write_all(&commitment))?;
        weights.publish()?;
        Ok(commitment.publish()?)
    }

    /// The model that [`save`](Self::save) wrote.
    pub fn load(stream: &Stream, folder: &Path) -> Result<Self> {
        let path = folder.join(WEIGHTS_FILE);
        let (commitment, bytes) = rayon::join(
            || Commitment::read(&folder.join(COMMITMENT_FILE)),
            || warpsum_files::read(&path, MAX_WEIGHTS_BYTES),
        );
        let (commitment, bytes) = (commitment?, bytes?);
        let tensors =
            SafeTensors::deserialize(&bytes).map_err(|cause| FileError::reading(&path, cause))?;
        let foreign =
            || FileError::reading(&path, "these are not the commitment's weights; commit again");
        let load = |(index, info): (usize, &LayerInfo)| {
            let tensor = tensors.tensor(&index.to_string()).ok();
            let tensor = tensor
                .filter(|found| found.dtype() == Dtype::I16 && found.shape() == padded_shape(info));
            let rows = tensor
                .and_then(|found| bytemuck::try_cast_slice(found.data()).ok())
                .ok_or_else(foreign)?;
            Weights::new(info, Integers::upload(stream, rows, info.outputs())?)
        };
        let weights: Vec<_> =
            commitment.layers().iter().enumerate().map(load).collect::<Result<_>>()?;
        let sheet = Sheet::of_weights(stream, commitment.description(), &weights)?;
        if sheet.root() != commitment.published.root {
            return Err(foreign().into());
        }
        let (stream, tables) = (stream.clone(), Tables::default());
        Ok(Self { stream, commitment, weights, sheet, tables, rounding_errors: Vec::new() })
    }
}
