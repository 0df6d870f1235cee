//! Reads files under a size limit, and writes them whole or not at all.

mod format;

use std::{
    borrow::Cow,
    fs::File,
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

pub use format::{Format, Malformed, decode, encode};
use tempfile::NamedTempFile;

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
    #[error("cannot write {}: {cause}", path.display())]
    Write {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        cause: io::Error,
    },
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
        let too_long = || io::Error::other(format!("it is past the limit of {} MiB", limit >> 20));
        let stated = Some(file.metadata()?.len()).filter(|&len| len <= limit);
        bytes.try_reserve_exact(stated.ok_or_else(too_long)? as usize)?;
        // A pipe has no length, so the limit is checked on what was read as well.
        if file.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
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

/// Writes a file under a temporary name, then renames it.
pub fn write_whole(path: &Path, bytes: &[u8]) -> Result<()> {
    Staged::new(path, |file| file.write_all(bytes))?.publish()
}

/// A finished file under a temporary name. Staging each of several files before publishing any
/// keeps them in step if the disk fills.
#[derive(Debug)]
pub struct Staged {
    file: NamedTempFile,
    path: PathBuf,
}

impl Staged {
    /// Has `write` fill a file that is to become `path`, and waits until that is on the disk.
    pub fn new(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> Result<Self> {
        Self::unsynced(path, |file| write(file).and_then(|()| file.sync_all()))
    }

    /// The same without the wait, for a file that is quicker to make again after a power cut.
    pub fn unsynced(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> Result<Self> {
        let stage = || {
            let mut file = temporary_beside(path)?;
            write(file.as_file_mut()).map(|()| Self { file, path: path.to_owned() })
        };
        stage().map_err(|cause| Error::Write { path: path.to_owned(), cause })
    }

    /// Gives the file its name.
    pub fn publish(self) -> Result<()> {
        let Self { file, path } = self;
        file.persist(&path).map(drop).map_err(|failed| Error::Write { path, cause: failed.error })
    }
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
