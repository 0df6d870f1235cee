//! Kernels and keys on disk. An entry appears by a rename, so processes never see half of one, and
//! it carries a checksum, so a damaged one is made again.

use std::{
    env, fmt, fs,
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Once,
};

use sha2::{Digest, Sha256};
use warpsum_files::{Error as FileError, Staged};

/// Starts every entry. The last byte is the format's version.
const MAGIC: &[u8] = b"warpsum-cache\0\x01";
const MAX_ENTRY_BYTES: u64 = 256 << 20;

/// The name of an entry: a hash of everything that it depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CacheKey([u8; 32]);

impl CacheKey {
    /// `maker` says what turns `source` into the entry, with its version.
    pub fn new(maker: &str, source: impl AsRef<[u8]>) -> Self {
        Self(
            Sha256::new()
                .chain_update(Sha256::digest(maker))
                .chain_update(source)
                .finalize()
                .into(),
        )
    }

    /// Covers the key, so that an entry under the wrong name is damaged too.
    fn checksum(self, entry: &[u8]) -> [u8; 32] {
        Sha256::new().chain_update(self.0).chain_update(entry).finalize().into()
    }
}

impl fmt::Display for CacheKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

/// A folder of results that are slow to make.
#[derive(Clone, Debug)]
pub struct Cache {
    folder: Option<PathBuf>,
}

impl Cache {
    /// The cache in [`cache_folder`].
    pub fn of_user() -> Self {
        Self { folder: cache_folder() }
    }

    /// A cache in `folder`, which is made when the first entry is written.
    pub fn at(folder: PathBuf) -> Self {
        Self { folder: Some(folder) }
    }

    /// The entry for `key`, made if it is not there. A failure to keep it is only a warning.
    pub fn get_or_insert<E>(
        &self,
        key: CacheKey,
        make: impl FnOnce() -> Result<Vec<u8>, E>,
    ) -> Result<Vec<u8>, E> {
        if let Some(entry) = self.read(key) {
            return Ok(entry);
        }
        let entry = make()?;
        if let Err(error) = self.write(key, &entry) {
            static SAID: Once = Once::new();
            SAID.call_once(|| {
                tracing::warn!("kernels and keys are not kept ({error}); set WARPSUM_CACHE to a folder for them")
            });
        }
        Ok(entry)
    }

    /// The entry for `key`, if it is there and whole.
    pub fn read(&self, key: CacheKey) -> Option<Vec<u8>> {
        let path = self.folder.as_ref()?.join(key.to_string());
        path.metadata().ok().filter(|file| file.is_file() && file.len() <= MAX_ENTRY_BYTES)?;
        let file = fs::read(path).ok()?;
        let (checksum, entry) = file.strip_prefix(MAGIC)?.split_first_chunk()?;
        (*checksum == key.checksum(entry)).then(|| entry.to_vec())
    }

    /// Adds or replaces the entry for `key`.
    pub fn write(&self, key: CacheKey, entry: &[u8]) -> Result<(), FileError> {
        let unwritable = |path: &Path, cause| FileError::Write { path: path.to_owned(), cause };
        let homeless = || unwritable("~".as_ref(), io::Error::other("there is no home folder"));
        let folder = self.folder.as_ref().ok_or_else(homeless)?;
        fs::create_dir_all(folder).map_err(|cause| unwritable(folder, cause))?;
        let bytes = [MAGIC, &key.checksum(entry), entry].concat();
        Staged::unsynced(&folder.join(key.to_string()), |file| file.write_all(&bytes))?.publish()
    }
}

/// Where kernels and keys are kept: `WARPSUM_CACHE`, else `warpsum` in the user's cache.
pub fn cache_folder() -> Option<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let of_user = || variable("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    variable("WARPSUM_CACHE").or_else(|| Some(of_user()?.join("warpsum")))
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    fn kept(cache: &Cache, key: CacheKey) -> Option<Vec<u8>> {
        cache.get_or_insert(key, || Err(())).ok()
    }

    #[test]
    fn an_entry_serves_only_its_own_maker_and_source() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache { folder: Some(folder.path().join("new/folder")) };
        cache.get_or_insert(CacheKey::new("sm_90", "a"), || Ok::<_, ()>(vec![1, 2])).unwrap();
        assert_eq!(kept(&cache, CacheKey::new("sm_90", "a")), Some(vec![1, 2]));
        for (compiler, source) in [("sm_89", "a"), ("sm_90", "b"), ("sm_9", "0a")] {
            assert_eq!(kept(&cache, CacheKey::new(compiler, source)), None);
        }
    }

    #[test]
    fn an_entry_of_format_1_still_opens() {
        let folder = tempfile::tempdir().unwrap();
        let checksum =
            hex::decode("203792863fcadef32f80d527f07a9e502b71389342dcd0c127e7b3b5633f2043")
                .unwrap();
        let name = "0ed32e33d30a581fc887651131a28aea7efdfbb84332946f0f461d4df715249b";
        fs::write(
            folder.path().join(name),
            [b"warpsum-cache\0\x01", &checksum[..], b"kept"].concat(),
        )
        .unwrap();
        let cache = Cache::at(folder.path().into());
        assert_eq!(cache.read(CacheKey::new("maker", "source")).unwrap(), b"kept");
    }

    #[test]
    fn a_cut_or_altered_entry_is_made_again_and_mended() {
        let folder = tempfile::tempdir().unwrap();
        let (cache, key) = (Cache { folder: Some(folder.path().into()) }, CacheKey::new("", ""));
        cache.get_or_insert(key, || Ok::<_, ()>(vec![7; 9])).unwrap();
        let path = folder.path().join(key.to_string());
        let whole = fs::read(&path).unwrap();
        for position in 0..whole.len() {
            let altered =
                [&whole[..position], &[!whole[position]], &whole[position + 1..]].concat();
            for damaged in [&whole[..position], &altered] {
                fs::write(&path, damaged).unwrap();
                assert_eq!(kept(&cache, key), None);
                assert_eq!(cache.get_or_insert(key, || Ok::<_, ()>(vec![7; 9])), Ok(vec![7; 9]));
                assert_eq!(fs::read(&path).unwrap(), whole);
            }
        }
    }

    #[test]
    fn a_reader_always_finds_a_whole_entry_while_others_write_it() {
        let folder = tempfile::tempdir().unwrap();
        let (cache, key, image) =
            (Cache { folder: Some(folder.path().into()) }, CacheKey::new("", ""), vec![3; 1 << 16]);
        cache.write(key, &image).unwrap();
        thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| (0..50).for_each(|_| cache.write(key, &image).unwrap()));
            }
            assert!((0..200).all(|_| kept(&cache, key).as_ref() == Some(&image)));
        });
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }

    #[test]
    fn a_folder_that_cannot_be_made_only_loses_the_caching() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let cache = Cache { folder: Some(file.path().join("inside a file")) };
        assert_eq!(
            cache.get_or_insert(CacheKey::new("", ""), || Ok::<_, ()>(vec![1])),
            Ok(vec![1])
        );
    }
}
