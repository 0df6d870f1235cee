//! Writes files whole or not at all.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::{self, Write},
    mem,
    path::{self, Path, PathBuf},
};

use parking_lot::Mutex;
use tempfile::NamedTempFile;

use crate::{Error, Result};

/// The files that are still under temporary names.
static UNFINISHED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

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
    _listed: Listed,
}

impl Staged {
    /// Has `write` fill a file that is to become `path`, and waits until that is on the disk.
    pub fn new(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> Result<Self> {
        Self::unsynced(path, |file| write(file).and_then(|()| file.sync_all()))
    }

    /// The same without the wait, for a file that is quicker to make again after a power cut.
    pub fn unsynced(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> Result<Self> {
        let stage = || {
            let (mut file, _listed) = temporary_beside(path)?;
            write(file.as_file_mut()).map(|()| Self { file, path: path.to_owned(), _listed })
        };
        stage().map_err(|cause| Error::Write { path: path.to_owned(), cause })
    }

    /// Gives the file its name.
    pub fn publish(self) -> Result<()> {
        let Self { file, path, .. } = self;
        let renamed = file.persist(destination(&path));
        renamed.map(drop).map_err(|failed| Error::Write { path, cause: failed.error })
    }
}

/// Checks that [`write_whole`] could write to `path`, so that a long run need not fail at its end.
pub fn check_writable(path: &Path) -> Result<()> {
    temporary_beside(path).map(drop).map_err(|cause| Error::Write { path: path.to_owned(), cause })
}

/// The file that writing to `path` makes or replaces, once links are followed.
pub fn destination(path: &Path) -> PathBuf {
    let path = path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let in_real_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(in_real_folder).unwrap_or(path)
}

fn temporary_beside(path: &Path) -> io::Result<(NamedTempFile, Listed)> {
    // A rename would replace a device or a pipe rather than write to it.
    if path.metadata().is_ok_and(|existing| !existing.is_file())
        || path.to_string_lossy().ends_with('/')
    {
        return Err(io::Error::other("it is not a plain file"));
    }
    let (folder, mut unfinished) = (destination(path).with_file_name(""), UNFINISHED.lock());
    // `tempfile`'s own files are private to their owner; a proof gets the usual permissions.
    let file = tempfile::Builder::new()
        .prefix(".warpsum")
        .make_in(folder, |path| File::create_new(path))?;
    unfinished.insert(file.path().to_owned());
    let listed = Listed(file.path().to_owned());
    Ok((file, listed))
}

/// Removes every file that is still under a temporary name, for a process that is about to exit
/// without running destructors. Any thread that then stages a file waits for ever.
pub fn abandon_staged() {
    let unfinished = UNFINISHED.lock();
    unfinished.iter().for_each(|path| _ = fs::remove_file(path));
    mem::forget(unfinished);
}

#[derive(Debug)]
struct Listed(PathBuf);

impl Drop for Listed {
    fn drop(&mut self) {
        UNFINISHED.lock().remove(&self.0);
    }
}
