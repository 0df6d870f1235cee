//! Limits, whole writes and headers.

use std::{fs, io, os::unix::fs::symlink};

use warpsum_files::{Format, Staged, read, read_text, write_whole};

type Outcome = Result<(), Box<dyn std::error::Error>>;

#[test]
fn a_failed_write_leaves_the_old_file_and_nothing_else() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("kept");
    write_whole(&path, b"old")?;
    let error = Staged::new(&path, |_| Err(io::ErrorKind::StorageFull.into())).unwrap_err();
    assert!(error.to_string().contains("free some space"), "{error}");
    assert_eq!(read(&path, 3)?, b"old");
    assert_eq!(fs::read_dir(&folder)?.count(), 1);
    Ok(())
}

#[test]
fn a_write_goes_through_a_link_and_leaves_it_a_link() -> Outcome {
    let folder = tempfile::tempdir()?;
    let [link, target] = ["link", "target"].map(|name| folder.path().join(name));
    write_whole(&target, b"old")?;
    symlink("target", &link)?;
    write_whole(&link, b"new")?;
    assert_eq!((link.is_symlink(), fs::read(target)?), (true, b"new".to_vec()));
    Ok(())
}

#[test]
fn a_file_or_an_endless_device_past_the_limit_is_refused() -> Outcome {
    let file = tempfile::NamedTempFile::new()?;
    file.as_file().set_len((1 << 20) + 1)?;
    for path in [file.path(), "/dev/zero".as_ref()] {
        assert!(read(path, 1 << 20).unwrap_err().to_string().contains("limit of 1.0 MiB"));
    }
    assert_eq!(read(file.path(), u64::MAX)?.len(), (1 << 20) + 1);
    Ok(())
}

#[test]
fn a_byte_order_mark_names_the_encoding() -> Outcome {
    let file = tempfile::NamedTempFile::new()?;
    for bytes in [&b"\xc3\xa9"[..], b"\xef\xbb\xbf\xc3\xa9", b"\xff\xfe\xe9\x00"] {
        fs::write(&file, bytes)?;
        assert_eq!(read_text(file.path(), 100)?, "é");
    }
    Ok(())
}

#[test]
fn only_the_exact_bytes_of_a_format_and_version_decode() -> Outcome {
    let format = Format { name: "a list", magic: *b"LISTLIST", version: 1 };
    let bytes = format.encode(&vec![7u16])?;
    assert_eq!(bytes, b"LISTLIST\x01\0\0\0\x01\0\0\0\0\0\0\0\x07\0");
    assert_eq!(format.decode::<Vec<u16>>(&bytes)?, [7]);

    let problem = |bytes: &[u8]| format.decode::<Vec<u16>>(bytes).unwrap_err().to_string();
    assert_eq!(problem(b"LIST"), "it is not a list");
    assert!(problem(&Format { version: 2, ..format }.encode(&0)?).contains("of format 2"));
    let claims_too_much = format.encode(&u64::MAX)?;
    for damaged in [&bytes[..bytes.len() - 1], &[&bytes[..], &[0]].concat(), &claims_too_much] {
        assert_eq!(problem(damaged), "it is cut short or damaged");
    }
    Ok(())
}
