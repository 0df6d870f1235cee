//! Compiled kernels on disk. An entry appears by a rename, so processes never see half of one, and
//! it carries a checksum, so a damaged one is compiled again.

use std::{
    env, fs,
    io::{self, Write},
    path::PathBuf,
    sync::Once,
};

use sha2::{Digest, Sha256};

use crate::Result;

/// Starts every entry. The last byte is the format's version.
const MAGIC: &[u8] = b"warpsum-kernel\0\x01";
const MAX_ENTRY_BYTES: u64 = 256 << 20;

/// A hash of the compiler, its target and the source.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Key([u8; 32]);

impl Key {
    pub(super) fn new(compiler: &str, source: &str) -> Self {
        Self(
            Sha256::new()
                .chain_update(Sha256::digest(compiler))
                .chain_update(source)
                .finalize()
                .into(),
        )
    }

    /// Covers the key, so that an entry under the wrong name is damaged too.
    fn checksum(self, image: &[u8]) -> [u8; 32] {
        Sha256::new().chain_update(self.0).chain_update(image).finalize().into()
    }
}

pub(super) struct Cache {
    folder: Option<PathBuf>,
}

impl Cache {
    pub(super) fn of_user() -> Self {
        Self { folder: cache_folder() }
    }

    pub(super) fn get_or_insert(
        &self,
        key: Key,
        compile: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<Vec<u8>> {
        if let Some(image) = self.read(key) {
            return Ok(image);
        }
        let image = compile()?;
        if let Err(error) = self.write(key, &image) {
            static SAID: Once = Once::new();
            SAID.call_once(|| tracing::warn!("compiled kernels are not kept ({error}); set WARPSUM_CACHE to a folder for them"));
        }
        Ok(image)
    }

    fn read(&self, key: Key) -> Option<Vec<u8>> {
        let path = self.folder.as_ref()?.join(hex::encode(key.0));
        path.metadata().ok().filter(|file| file.is_file() && file.len() <= MAX_ENTRY_BYTES)?;
        let entry = fs::read(path).ok()?;
        let (checksum, image) = entry.strip_prefix(MAGIC)?.split_first_chunk()?;
        (*checksum == key.checksum(image)).then(|| image.to_vec())
    }

    fn write(&self, key: Key, image: &[u8]) -> io::Result<()> {
        let folder =
            self.folder.as_ref().ok_or_else(|| io::Error::other("there is no home folder"))?;
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(&[MAGIC, &key.checksum(image), image].concat())?;
        file.persist(folder.join(hex::encode(key.0)))?;
        Ok(())
    }
}

/// Where compiled kernels are kept: `WARPSUM_CACHE`, else `warpsum/kernels` in the user's cache.
pub fn cache_folder() -> Option<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let of_user = || variable("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    variable("WARPSUM_CACHE").or_else(|| Some(of_user()?.join("warpsum/kernels")))
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;
    use crate::Error;

    fn kept(cache: &Cache, key: Key) -> Option<Vec<u8>> {
        cache.get_or_insert(key, || Err(Error::Compile("not kept".into()))).ok()
    }

    #[test]
    fn an_entry_serves_only_its_own_compiler_and_source() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache { folder: Some(folder.path().join("new/folder")) };
        cache.get_or_insert(Key::new("sm_90", "a"), || Ok(vec![1, 2])).unwrap();
        assert_eq!(kept(&cache, Key::new("sm_90", "a")), Some(vec![1, 2]));
        for (compiler, source) in [("sm_89", "a"), ("sm_90", "b"), ("sm_9", "0a")] {
            assert_eq!(kept(&cache, Key::new(compiler, source)), None);
        }
    }

    #[test]
    fn a_cut_or_altered_entry_is_compiled_again_and_mended() {
        let folder = tempfile::tempdir().unwrap();
        let (cache, key) = (Cache { folder: Some(folder.path().into()) }, Key::new("", ""));
        cache.get_or_insert(key, || Ok(vec![7; 9])).unwrap();
        let path = folder.path().join(hex::encode(key.0));
        let whole = fs::read(&path).unwrap();
        for position in 0..whole.len() {
            let altered =
                [&whole[..position], &[!whole[position]], &whole[position + 1..]].concat();
            for damaged in [&whole[..position], &altered] {
                fs::write(&path, damaged).unwrap();
                assert_eq!(kept(&cache, key), None);
                assert_eq!(cache.get_or_insert(key, || Ok(vec![7; 9])), Ok(vec![7; 9]));
                assert_eq!(fs::read(&path).unwrap(), whole);
            }
        }
    }

    #[test]
    fn a_reader_always_finds_a_whole_entry_while_others_write_it() {
        let folder = tempfile::tempdir().unwrap();
        let (cache, key, image) =
            (Cache { folder: Some(folder.path().into()) }, Key::new("", ""), vec![3; 1 << 16]);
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
        assert_eq!(cache.get_or_insert(Key::new("", ""), || Ok(vec![1])), Ok(vec![1]));
    }
}
