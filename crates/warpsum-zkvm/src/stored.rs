//! The encoding of what Warpsum keeps for itself. `Cache` adds the magic number and the checksum.

use bincode::config::{self, Config};
use serde::{Serialize, de::DeserializeOwned};
use warpsum_device::{Cache, CacheKey};

use crate::{Result, error::vm_error};

/// Part of every entry's name. It changes when an entry's type or meaning does.
const VERSION: &str = "1, for OpenVM 2.0.2";
const MAX_BYTES: usize = 1 << 30;

fn format() -> impl Config {
    config::standard().with_fixed_int_encoding().with_limit::<MAX_BYTES>()
}

pub(crate) fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    bincode::serde::encode_to_vec(value, format()).map_err(vm_error)
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    bincode::serde::decode_from_slice(bytes, format()).map(|(value, _)| value).map_err(vm_error)
}

/// The name of the entry of this kind that depends on `source` alone.
pub(crate) fn name(kind: &str, source: &impl Serialize) -> Result<CacheKey> {
    Ok(CacheKey::new(&format!("{kind} {VERSION}"), encode(source)?))
}

/// What `make` returns, from the user's cache if it has been made before.
pub(crate) fn cached<T: Serialize + DeserializeOwned>(
    kind: &str,
    source: &impl Serialize,
    make: impl FnOnce() -> Result<T>,
) -> Result<T> {
    decode(&Cache::of_user().get_or_insert(name(kind, source)?, || encode(&make()?))?)
}
