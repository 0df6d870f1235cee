//! Reads files under a size limit, and writes them whole or not at all.

use std::{
    fs::File,
    io::{self, Read, Write},
    path::Path,
};

use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

use crate::{Error, Result, error::vm_error, panics::caught};

pub(crate) fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let read = || {
        let (file, mut bytes) = (File::open(path)?, Vec::new());
        // A pipe has no length, so the limit is checked on what was read as well.
        if file.metadata()?.len() > limit
            || file.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit
        {
            return Err(io::Error::other(format!("it is past the limit of {} MiB", limit >> 20)));
        }
        Ok(bytes)
    };
    read().map_err(|cause| Error::Read { path: path.to_owned(), cause })
}

pub(crate) fn read_text(path: &Path, limit: u64) -> Result<String> {
    Ok(encoding_rs::UTF_8.decode(&read(path, limit)?).0.into_owned())
}

/// Decodes one of OpenVM's binary files. The error is the decoder's, for the caller to explain.
pub(crate) fn from_bitcode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    caught(Error::Vm, || bitcode::deserialize(bytes).map_err(vm_error))
}

/// Writes a file under a temporary name, then renames it.
pub fn write_whole(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        let mut file = temporary_beside(path)?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        Ok(file.persist(path).map(drop)?)
    };
    write().map_err(|cause| Error::Write { path: path.to_owned(), cause })
}

/// Checks that [`write_whole`] could write to `path`, so that a long run need not fail at its end.
pub fn check_writable(path: &Path) -> Result<()> {
    temporary_beside(path).map(drop).map_err(|cause| Error::Write { path: path.to_owned(), cause })
}

fn temporary_beside(path: &Path) -> io::Result<NamedTempFile> {
    // A rename would replace a device or a pipe rather than write to it.
    if path.metadata().is_ok_and(|existing| !existing.is_file())
        || path.to_string_lossy().ends_with('/')
    {
        return Err(io::Error::other("it is not a plain file"));
    }
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    // `tempfile`'s own files are private to their owner; a proof gets the usual permissions.
    tempfile::Builder::new()
        .prefix(".warpsum")
        .make_in(folder.unwrap_or(Path::new(".")), |path| File::create_new(path))
}
