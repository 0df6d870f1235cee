//! NumPy's `.npy` files.

use std::{io, path::Path};

use half::f16;
use npyz::{DType, NpyFile, Order, TypeChar, WriterBuilder};
use warpsum_files::Error as FileError;

use crate::{Array, Result, array::element_count};

const MAX_BYTES: u64 = (8 << 30) + (1 << 10);
/// Enough for an array of floats in any number of dimensions that NumPy allows.
const MAX_HEADER_BYTES: usize = 2 << 10;

impl Array {
    /// Reads float16, float32 or float64, in either byte order and either order of axes.
    pub fn read(path: &Path) -> Result<Self> {
        let (shape, values) = decode(&warpsum_files::read(path, MAX_BYTES)?)
            .map_err(|cause| FileError::reading(path, cause))?;
        Self::new(shape, values)
    }

    /// Writes a `.npy` file of float64.
    pub fn write_npy(&self, out: impl io::Write) -> io::Result<()> {
        let shape = Vec::from_iter(self.shape().iter().map(|&size| size as u64));
        let options = npyz::WriteOptions::new().default_dtype().shape(&shape);
        let mut writer = options.writer(io::BufWriter::with_capacity(1 << 20, out)).begin_nd()?;
        writer.extend(self.values().iter().copied())?;
        writer.finish()
    }
}

fn decode(bytes: &[u8]) -> io::Result<(Vec<usize>, Vec<f64>)> {
    let data_bytes = bytes.len() - header_len(bytes)?;
    let file = NpyFile::new(bytes)?;
    let shape = Vec::from_iter(file.shape().iter().map(|&size| size as usize));
    let size = match file.dtype() {
        DType::Plain(kind) if kind.type_char() == TypeChar::Float && kind.size_field() <= 8 => {
            kind.size_field() as usize
        }
        other => {
            let problem = format!("it holds {}, not float16, float32 or float64", other.descr());
            return Err(io::Error::other(problem));
        }
    };
    if element_count(&shape).and_then(|count| count.checked_mul(size)) != Some(data_bytes) {
        return Err(io::Error::other(format!(
            "{data_bytes} bytes of data do not fit its shape, {shape:?}"
        )));
    }
    let order = file.order();
    let values = match size {
        2 => file.into_vec::<f16>()?.into_iter().map(f64::from).collect(),
        4 => file.into_vec::<f32>()?.into_iter().map(f64::from).collect(),
        _ => file.into_vec()?,
    };
    let values = if order == Order::Fortran { to_row_major(&values, &shape) } else { values };
    Ok((shape, values))
}

/// The library trusts the header's length, and parses any Python literal in it however deep.
fn header_len(bytes: &[u8]) -> io::Result<usize> {
    let len = match bytes.strip_prefix(b"\x93NUMPY") {
        Some(&[1, _, a, b, ..]) => 10 + usize::from(u16::from_le_bytes([a, b])),
        Some(&[_, _, a, b, c, d, ..]) => 12 + u32::from_le_bytes([a, b, c, d]) as usize,
        _ => return Err(io::Error::other("it is not a .npy file")),
    };
    let brackets = |header: &[u8]| header.iter().filter(|byte| b"([{".contains(byte)).count();
    match bytes.get(..len) {
        Some(header) if len <= MAX_HEADER_BYTES && brackets(header) <= 8 => Ok(len),
        _ => Err(io::Error::other("its header is not that of an array of floats")),
    }
}

fn to_row_major(column_major: &[f64], shape: &[usize]) -> Vec<f64> {
    let place = |index: usize| {
        let digit = |(place, rest): (usize, usize), &size: &usize| {
            (place * size + rest % size, rest / size)
        };
        shape.iter().rev().fold((0, index), digit).0
    };
    (0..column_major.len()).map(|index| column_major[place(index)]).collect()
}
