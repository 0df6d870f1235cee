//! Writes a value behind a magic number and a version, and reads it back under a size limit.

use warpsum_files::{Format, read, write_whole};

const HEIGHTS: Format = Format { name: "a list of heights", magic: *b"heights\0", version: 1 };

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("heights");
    write_whole(&path, &HEIGHTS.encode(&vec![1024u64, 37])?)?;
    println!("{:?}", HEIGHTS.decode::<Vec<u64>>(&read(&path, 1 << 10)?)?);
    if let Err(error) = read(&path, 8) {
        println!("{error}");
    }
    Ok(())
}
