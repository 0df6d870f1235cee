//! Safetensors, in one file or in shards. Only headers and the tensors asked for are read.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::{Path, PathBuf},
};

use safetensors::{
    Dtype,
    tensor::{Metadata, TensorInfo},
};
use serde::{Deserialize, de::DeserializeOwned};
use warpsum_files::Error as FileError;

use super::{Element, Listing, beside, checked_count, read_range};
use crate::{Error, Layer, Layout, Result};

/// The format's own limit on a header.
const MAX_JSON_BYTES: u64 = 100_000_000;
/// The families in Transformers whose `CONV1D_LAYERS` are stored with the input first.
const CONV1D_MODELS: [&str; 5] = ["gpt2", "openai-gpt", "imagegpt", "decision_transformer", "clvp"];
const CONV1D_LAYERS: [&str; 4] = ["c_attn", "c_fc", "c_proj", "q_attn"];

#[derive(Debug)]
pub(super) struct Shards {
    /// Each file, and where its data starts.
    files: Vec<(PathBuf, u64)>,
    /// Each with the number of its file.
    tensors: BTreeMap<String, (usize, TensorInfo)>,
    model_type: Option<String>,
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, FileError> {
    serde_json::from_str(&warpsum_files::read_text(path, MAX_JSON_BYTES)?)
        .map_err(|cause| FileError::reading(path, cause))
}

fn element(dtype: Dtype) -> Option<Element> {
    match dtype {
        Dtype::F64 => Some(Element::F64),
        Dtype::F32 => Some(Element::F32),
        Dtype::F16 => Some(Element::F16),
        Dtype::BF16 => Some(Element::Bf16),
        _ => None,
    }
}

impl Shards {
    pub(super) fn open_index(path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Index {
            weight_map: HashMap<String, String>,
        }
        let names = read_json::<Index>(path)?.weight_map.into_values();
        let shards: Result<BTreeSet<_>, _> = names.map(|name| beside(path, &name)).collect();
        Self::open(path, Vec::from_iter(shards?))
    }

    /// `config.json` is looked for beside `model`.
    pub(super) fn open(model: &Path, paths: Vec<PathBuf>) -> Result<Self> {
        #[derive(Deserialize)]
        struct Config {
            model_type: Option<String>,
        }
        let (mut files, mut tensors) = (Vec::new(), BTreeMap::new());
        for path in paths {
            let len: u64 = u64::from_le(bytemuck::pod_read_unaligned(&read_range(&path, 0, 8)?));
            let not_one = |cause: &dyn ToString| {
                FileError::reading(
                    &path,
                    format!("it is not a safetensors file ({})", cause.to_string()),
                )
            };
            if len > MAX_JSON_BYTES {
                return Err(not_one(&format!("its header would take {len} bytes")).into());
            }
            let header: Metadata = serde_json::from_slice(&read_range(&path, 8, len as usize)?)
                .map_err(|cause| not_one(&cause))?;
            tensors.extend(
                header
                    .tensors()
                    .into_iter()
                    .map(|(name, info)| (name, (files.len(), info.clone()))),
            );
            files.push((path, 8 + len));
        }
        let config = Some(model.with_file_name("config.json")).filter(|config| config.is_file());
        let config = config.map(|config| read_json::<Config>(&config)).transpose()?;
        Ok(Self { files, tensors, model_type: config.and_then(|config| config.model_type) })
    }

    pub(super) fn layers(&self) -> Vec<Listing> {
        let mut layers =
            Vec::from_iter(self.tensors.keys().filter_map(|tensor| self.listing(tensor).ok()));
        // Layer 10 comes after layer 9.
        layers.sort_by_cached_key(|layer| {
            Vec::from_iter(
                layer.name.split('.').map(|part| (part.parse::<u64>().ok(), part.to_owned())),
            )
        });
        layers
    }

    pub(super) fn layer(
        &self,
        name: &str,
        given: Option<Layout>,
    ) -> Result<Option<Layer<'static>>> {
        let names = [format!("{name}.weight"), name.to_owned()];
        let Some(tensor) = names.iter().find(|tensor| self.tensors.contains_key(*tensor)) else {
            return Ok(None);
        };
        let Listing { name, shape, layout, .. } = self.listing(tensor)?;
        let layout =
            given.or(layout).ok_or_else(|| Error::AmbiguousLayout { tensor: name.clone() })?;
        let layer = Layer::new(&name, shape, layout, self.read(tensor)?);
        Ok(Some(Layer {
            bias: self.bias_of(tensor).map(|bias| self.read(&bias)).transpose()?.map(Into::into),
            ..layer
        }))
    }

    fn bias_of(&self, tensor: &str) -> Option<String> {
        let stem = tensor.strip_suffix("weight").or_else(|| tensor.strip_suffix("kernel"))?;
        Some(format!("{stem}bias")).filter(|bias| self.tensors.contains_key(bias))
    }

    fn listing(&self, tensor: &str) -> Result<Listing> {
        let TensorInfo { dtype, shape, .. } = &self.tensors[tensor].1;
        let shape = <[usize; 2]>::try_from(&shape[..]).map_err(|_| {
            Error::shape(tensor, format!("has the shape {shape:?}, and is no matrix"))
        })?;
        self.element_of(tensor)?;
        let name = tensor.strip_suffix(".weight").unwrap_or(tensor).to_owned();
        let bias =
            self.bias_of(tensor).map(|bias| self.tensors[&bias].1.shape.iter().product::<usize>());
        let fits = |layout: &Layout| Some(layout.sides(shape)[1]) == bias;
        let by_bias =
            [Layout::InOut, Layout::OutIn].into_iter().find(fits).filter(|_| shape[0] != shape[1]);
        let by_config = self.model_type.as_deref().map(|family| {
            let conv1d = CONV1D_MODELS.contains(&family)
                && CONV1D_LAYERS.iter().any(|layer| name.ends_with(layer));
            // Flax calls its weights a kernel.
            if conv1d || name.ends_with("kernel") { Layout::InOut } else { Layout::OutIn }
        });
        Ok(Listing {
            name,
            shape,
            layout: by_bias.or(by_config),
            has_bias: bias.is_some(),
            element: dtype.to_string(),
        })
    }

    fn element_of(&self, tensor: &str) -> Result<Element> {
        let dtype = self.tensors[tensor].1.dtype;
        element(dtype).ok_or_else(|| {
            Error::unsupported(tensor, format!("it is {dtype}, not F32, F16, BF16 or F64"))
        })
    }

    fn read(&self, tensor: &str) -> Result<Vec<f32>> {
        let ((file, info), element) = (&self.tensors[tensor], self.element_of(tensor)?);
        let ((path, data), len) =
            (&self.files[*file], checked_count(tensor, &info.shape)? * element.bytes());
        Ok(element.decode(&read_range(path, data.saturating_add(info.data_offsets.0 as u64), len)?))
    }
}
