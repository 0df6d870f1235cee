//! Layers in the files that models come in.

mod onnx;
mod onnx_proto;
mod onnx_tensor;
mod safetensors;

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::{Component, Path, PathBuf},
};

use half::{bf16, f16};
use warpsum_files::Error as FileError;

use self::{onnx::Graph, safetensors::Shards};
use crate::{Error, Layer, Layout, Result};

/// No commitment holds more weights.
const MAX_WEIGHTS: usize = 1 << 30;
const SUGGESTIONS: usize = 3;

/// A fully connected layer that a file holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listing {
    /// What to ask for.
    pub name: String,
    /// The rows and columns of its weights, as they are stored.
    pub shape: [usize; 2],
    /// `None` if the file does not say.
    pub layout: Option<Layout>,
    /// Whether it has a bias.
    pub has_bias: bool,
    /// The type of its weights, in the format's own word.
    pub element: String,
}

/// A model in safetensors or ONNX.
#[derive(Debug)]
pub struct ModelFile(Source);

#[derive(Debug)]
enum Source {
    Safetensors(Shards),
    Onnx(Graph),
}

impl ModelFile {
    /// Opens a `.onnx` file, a `.safetensors` file, the `.index.json` of several, or a folder that
    /// holds a model under Hugging Face's names.
    pub fn open(path: &Path) -> Result<Self> {
        let usual =
            ["model.safetensors", "model.safetensors.index.json", "model.onnx", "onnx/model.onnx"];
        if path.is_dir() {
            let found = usual.iter().map(|name| path.join(name)).find(|file| file.is_file());
            let none =
                || FileError::reading(path, format!("the folder has none of {}", usual.join(", ")));
            return Self::open(&found.ok_or_else(none)?);
        }
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        Ok(Self(match extension.to_str() {
            Some("onnx") => Source::Onnx(Graph::open(path)?),
            Some("safetensors") => Source::Safetensors(Shards::open(path, vec![path.to_owned()])?),
            Some("json") => Source::Safetensors(Shards::open_index(path)?),
            _ => {
                return Err(FileError::reading(
                    path,
                    "a model ends in .safetensors, .index.json or .onnx",
                )
                .into());
            }
        }))
    }

    /// The layers that can be proved.
    pub fn layers(&self) -> Vec<Listing> {
        match &self.0 {
            Source::Safetensors(shards) => shards.layers(),
            Source::Onnx(graph) => graph.layers(),
        }
    }

    /// Reads one layer. `layout` is needed only where the file does not say.
    pub fn layer(&self, name: &str, layout: Option<Layout>) -> Result<Layer<'static>> {
        let found = match &self.0 {
            Source::Safetensors(shards) => shards.layer(name, layout)?,
            Source::Onnx(graph) => graph.layer(name, layout)?,
        };
        found.ok_or_else(|| {
            let likeness = |known: &String| {
                f64::from(u8::from(known.contains(name)))
                    + strsim::normalized_damerau_levenshtein(known, name)
            };
            let mut near = Vec::from_iter(
                self.layers().into_iter().map(|layer| (likeness(&layer.name), layer.name)),
            );
            near.sort_by(|a, b| b.0.total_cmp(&a.0));
            let near = near.into_iter().take(SUGGESTIONS).map(|(_, name)| name).collect();
            Error::UnknownTensor { tensor: name.to_owned(), near }
        })
    }
}

/// How a tensor's bytes hold numbers, lowest byte first.
#[derive(Clone, Copy, Debug)]
enum Element {
    F64,
    F32,
    F16,
    Bf16,
    I8,
    U8,
}

impl Element {
    fn bytes(self) -> usize {
        match self {
            Self::F64 => 8,
            Self::F32 => 4,
            Self::F16 | Self::Bf16 => 2,
            Self::I8 | Self::U8 => 1,
        }
    }

    fn decode(self, bytes: &[u8]) -> Vec<f32> {
        fn each<const N: usize>(bytes: &[u8], value: impl Fn([u8; N]) -> f32) -> Vec<f32> {
            bytes.as_chunks().0.iter().copied().map(value).collect()
        }
        match self {
            Self::F64 => each(bytes, |bytes| f64::from_le_bytes(bytes) as f32),
            Self::F32 => each(bytes, f32::from_le_bytes),
            Self::F16 => each(bytes, |bytes| f16::from_le_bytes(bytes).into()),
            Self::Bf16 => each(bytes, |bytes| bf16::from_le_bytes(bytes).into()),
            Self::I8 => each(bytes, |bytes| i8::from_le_bytes(bytes).into()),
            Self::U8 => each(bytes, |[byte]| byte.into()),
        }
    }
}

/// The number of values in a tensor, if it is within the limit.
fn checked_count(tensor: &str, shape: &[usize]) -> Result<usize> {
    let count = crate::array::element_count(shape).filter(|&count| count <= MAX_WEIGHTS);
    count.ok_or_else(|| {
        Error::shape(tensor, format!("has the shape {shape:?}; the limit is {MAX_WEIGHTS} values"))
    })
}

fn read_range(path: &Path, start: u64, len: usize) -> Result<Vec<u8>, FileError> {
    let read = || {
        let mut file = File::open(path)?;
        if start.saturating_add(len as u64) > file.metadata()?.len() {
            return Err(io::Error::other("it is cut short, or is not a model"));
        }
        let mut bytes = vec![0; len];
        file.seek(SeekFrom::Start(start))?;
        file.read_exact(&mut bytes).map(|()| bytes)
    };
    read().map_err(|cause| FileError::Read { path: path.to_owned(), cause })
}

/// A file that a model names, which may not lead out of the model's folder.
fn beside(model: &Path, name: &str) -> Result<PathBuf, FileError> {
    let inside = Path::new(name)
        .components()
        .all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    let outside =
        || FileError::reading(model, format!("it names {name:?}, which is outside its folder"));
    inside.then(|| model.with_file_name(name)).ok_or_else(outside)
}
