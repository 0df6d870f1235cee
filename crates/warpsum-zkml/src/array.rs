use crate::{Error, Result};

/// An input or an output: vectors along the last dimension, with any dimensions before it.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    shape: Vec<usize>,
    values: Vec<f64>,
}

impl Array {
    /// `values` are in row-major order.
    pub fn new(
        shape: impl Into<Vec<usize>>,
        values: impl IntoIterator<Item: Into<f64>>,
    ) -> Result<Self> {
        let (shape, values): (_, Vec<f64>) =
            (shape.into(), values.into_iter().map(Into::into).collect());
        if element_count(&shape) != Some(values.len()) {
            let problem = format!("of shape {shape:?} cannot hold {} values", values.len());
            return Err(Error::shape("an array", problem));
        }
        Ok(Self { shape, values })
    }

    /// Its dimensions.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Its values, in row-major order.
    pub fn values(&self) -> &[f64] {
        &self.values
    }
}

/// `None` if it overflows.
pub(crate) fn element_count(shape: &[usize]) -> Option<usize> {
    shape.iter().try_fold(1usize, |count, &size| count.checked_mul(size))
}
