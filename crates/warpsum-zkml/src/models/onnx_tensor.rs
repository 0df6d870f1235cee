//! The values of an ONNX tensor. Errors call it by the `name` that its graph does.

use std::path::Path;

use super::{
    Element, beside, checked_count,
    onnx_proto::{DataType, Tensor},
    read_range,
};
use crate::{Error, Result};

impl Tensor {
    pub(super) fn shape(&self) -> Vec<usize> {
        self.dims.iter().map(|&size| size as usize).collect()
    }

    pub(super) fn element(&self, name: &str) -> Result<Element> {
        Ok(match self.data_type() {
            DataType::Double => Element::F64,
            DataType::Float => Element::F32,
            DataType::Float16 => Element::F16,
            DataType::Bfloat16 => Element::Bf16,
            DataType::Int8 => Element::I8,
            DataType::Uint8 => Element::U8,
            _ => {
                return Err(Error::unsupported(
                    name,
                    "its type is no float of 16 to 64 bits, INT8 or UINT8",
                ));
            }
        })
    }

    /// `model` is the file that holds this tensor, or names the one that does.
    pub(super) fn values(&self, name: &str, model: &Path) -> Result<Vec<f32>> {
        let element = self.element(name)?;
        let count = checked_count(name, &self.shape())?;
        let values = match (&self.raw, element) {
            _ if self.is_external => {
                let entry = |key: &str| {
                    Some(self.external.iter().find(|entry| entry.key == key)?.value.as_str())
                };
                let offset = entry("offset").map_or(Some(0), |offset| offset.parse().ok());
                let (file, offset) = entry("location")
                    .zip(offset)
                    .ok_or_else(|| Error::shape(name, "does not say where its data is"))?;
                element.decode(&read_range(&beside(model, file)?, offset, count * element.bytes())?)
            }
            (Some(bytes), _) => element.decode(bytes),
            (None, Element::F32) => self.floats.clone(),
            (None, Element::F64) => self.doubles.iter().map(|&value| value as f32).collect(),
            // Each narrower value is the low bytes of a word.
            (None, _) => {
                let bytes = self
                    .words
                    .iter()
                    .flat_map(|word| word.to_le_bytes().into_iter().take(element.bytes()));
                element.decode(&Vec::from_iter(bytes))
            }
        };
        if values.len() != count {
            return Err(Error::shape(
                name,
                format!("has the shape {:?} and {} values", self.dims, values.len()),
            ));
        }
        Ok(values)
    }
}
