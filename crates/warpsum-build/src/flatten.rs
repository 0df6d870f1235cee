//! Replaces a header's includes by their text.

use std::{collections::HashSet, fs, io, path::Path};

/// Each of our headers appears once, where it is first included. System headers are left alone.
pub(crate) fn flatten(root: &Path, header: &str) -> io::Result<String> {
    let mut text = String::new();
    append(root, header, &mut HashSet::new(), &mut text).map(|()| text)
}

fn append(
    root: &Path,
    header: &str,
    seen: &mut HashSet<String>,
    text: &mut String,
) -> io::Result<()> {
    if seen.insert(header.to_owned()) {
        for line in
            fs::read_to_string(root.join(header))?.lines().filter(|&line| line != "#pragma once")
        {
            match line.strip_prefix("#include \"").and_then(|rest| rest.strip_suffix('"')) {
                Some(included) => append(root, included, seen, text)?,
                None => text.extend([line, "\n"]),
            }
        }
    }
    Ok(())
}
