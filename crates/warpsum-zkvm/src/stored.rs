//! OpenVM's binary encoding, and that of what Warpsum keeps for itself. `Cache` adds the magic
//! number and the checksum.

use serde::{Serialize, de::DeserializeOwned};
use warpsum_device::{Cache, CacheKey};

use crate::{Error, Result, error::vm_error, panics::caught};

/// Part of every entry's name. It changes when an entry's type or meaning does.
const VERSION: &str = "1, for OpenVM 2.0.2";

/// Decodes one of OpenVM's binary files. The error is the decoder's, for the caller to explain.
pub(crate) fn from_bitcode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    caught(Error::Vm, || bitcode::deserialize(bytes).map_err(vm_error))
}

pub(crate) fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    warpsum_files::encode(value).map_err(vm_error)
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    warpsum_files::decode(bytes).map_err(vm_error)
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
