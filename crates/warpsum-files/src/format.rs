//! The encoding of Warpsum's own files: `serde` and `bincode`, behind a magic number and a version.

use bincode::config::{self, Config};
use serde::{Serialize, de::DeserializeOwned};

/// No value takes more memory than this to decode.
const MAX_BYTES: usize = 1 << 30;

/// Why bytes are not the value that they should be.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(String);

fn layout() -> impl Config {
    config::standard().with_fixed_int_encoding().with_limit::<MAX_BYTES>()
}

/// A value's bytes, with no header.
pub fn encode(value: &impl Serialize) -> Result<Vec<u8>, Malformed> {
    bincode::serde::encode_to_vec(value, layout()).map_err(|error| Malformed(error.to_string()))
}

/// The value that [`encode`] turned into exactly these bytes.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Malformed> {
    match bincode::serde::decode_from_slice(bytes, layout()) {
        Ok((value, used)) if used == bytes.len() => Ok(value),
        _ => Err(Malformed("it is cut short or damaged".into())),
    }
}

/// One kind of file.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    /// What errors call it, with its article.
    pub name: &'static str,
    /// Its first bytes.
    pub magic: [u8; 8],
    /// Follows the magic number, in four bytes from the lowest.
    pub version: u32,
}

impl Format {
    /// The file that holds `value`.
    pub fn encode(&self, value: &impl Serialize) -> Result<Vec<u8>, Malformed> {
        encode(&(self.magic, self.version, value))
    }

    /// The value in a file of this format and version.
    pub fn decode<T: DeserializeOwned>(&self, bytes: &[u8]) -> Result<T, Malformed> {
        let header = bytes.strip_prefix(&self.magic).and_then(<[u8]>::split_first_chunk);
        let (version, body) =
            header.ok_or_else(|| Malformed(format!("it is not {}", self.name)))?;
        match u32::from_le_bytes(*version) {
            version if version == self.version => decode(body),
            other => Err(Malformed(format!(
                "it is {} of format {other}, and this Warpsum reads format {}",
                self.name, self.version
            ))),
        }
    }
}
