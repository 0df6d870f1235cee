//! Reads files under a size limit, and writes them whole or not at all.

mod format;
mod staged;

use std::{
    borrow::Cow,
    fs::File,
    io::{self, ErrorKind, Read},
    path::{Path, PathBuf},
};

use bytesize::ByteSize;
pub use format::{Format, Malformed, decode, encode};
pub use staged::{Staged, abandon_staged, check_writable, destination, write_whole};

/// The result of reading or writing a file.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a file was not read or written.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It could not be read, is past its size limit, or does not hold what it should.
    #[error("cannot read {}: {cause}", path.display())]
    Read {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        cause: io::Error,
    },
    /// It could not be written. Whatever was at the path is still there.
    #[error("cannot write {}: {cause}{}", path.display(), advice(cause))]
    Write {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        cause: io::Error,
    },
}

fn advice(cause: &io::Error) -> &'static str {
    match cause.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => {
            "; earlier files are as they were, so free some space and try again"
        }
        _ => "",
    }
}

impl Error {
    /// That `path` cannot be read, for this reason.
    pub fn reading(path: &Path, cause: impl ToString) -> Self {
        Self::Read { path: path.to_owned(), cause: io::Error::other(cause.to_string()) }
    }
}

/// Reads a file or a pipe of at most `limit` bytes.
pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let read = || {
        let (file, mut bytes) = (File::open(path)?, Vec::new());
        let too_long = || io::Error::other(format!("it is past the limit of {}", ByteSize(limit)));
        let stated = Some(file.metadata()?.len()).filter(|&len| len <= limit);
        bytes.try_reserve_exact(stated.ok_or_else(too_long)? as usize)?;
        // A pipe has no length, so the limit is checked on what was read as well.
        if file.take(limit.saturating_add(1)).read_to_end(&mut bytes)? as u64 > limit {
            return Err(too_long());
        }
        Ok(bytes)
    };
    read().map_err(|cause| Error::Read { path: path.to_owned(), cause })
}

/// Reads UTF-8, or the encoding that a byte-order mark names.
pub fn read_text(path: &Path, limit: u64) -> Result<String> {
    Ok(as_text(&read(path, limit)?).into_owned())
}

/// As [`read_text`], for bytes that have been read.
pub fn as_text(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}
