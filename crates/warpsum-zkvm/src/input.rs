//! A guest's input, in `cargo openvm`'s syntax.

use std::path::Path;

use openvm_sdk::StdIn;
use openvm_stark_backend::p3_field::{PrimeCharacteristicRing, integers::QuotientMap};
use serde::Deserialize;

use crate::{Error, F, Result};

const MAX_INPUT_FILE_BYTES: u64 = 2 << 30;

/// What a guest reads: a list of inputs, each of bytes or of field elements.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Input {
    pub(crate) items: Vec<Vec<F>>,
}

#[derive(Deserialize)]
struct InputFile {
    input: Vec<String>,
}

impl Input {
    /// One input of these bytes.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self { items: vec![elements_of_bytes(bytes)] }
    }

    /// The inputs that an application on `openvm-sdk` would give its prover.
    pub fn from_stdin(stdin: StdIn) -> Self {
        Self { items: stdin.buffer.into() }
    }

    /// The same inputs, for `openvm-sdk`.
    pub fn to_stdin(&self) -> StdIn {
        self.items.clone().into()
    }

    /// One input in hex, or the path of a file like `{"input": ["0x01…", …]}`.
    ///
    /// After an optional `0x`, hex is `01` and then bytes, or `02` and then little-endian words that
    /// are field elements.
    pub fn from_argument(argument: &str) -> Result<Self> {
        match parse_hex(argument) {
            Ok(item) => Ok(Self { items: vec![item] }),
            Err(_) if Path::new(argument).exists() => Self::read(Path::new(argument)),
            Err(problem) => Err(Error::Input(format!(
                "there is no file {argument:.100}, and as hex it {problem}"
            ))),
        }
    }

    fn read(path: &Path) -> Result<Self> {
        let text = warpsum_files::read_text(path, MAX_INPUT_FILE_BYTES)?;
        let file: InputFile = serde_json::from_str(&text).map_err(|error| {
            Error::Input(format!(
                r#"{} is not like {{"input": ["0x01…"]}}: {error}"#,
                path.display()
            ))
        })?;
        let item = |(index, hex): (usize, &String)| {
            parse_hex(hex).map_err(|problem| {
                Error::Input(format!("item {index} of {} {problem}", path.display()))
            })
        };
        Ok(Self { items: file.input.iter().enumerate().map(item).collect::<Result<_>>()? })
    }
}

fn elements_of_bytes(bytes: &[u8]) -> Vec<F> {
    bytes.iter().copied().map(F::from_u8).collect()
}

/// The error completes a sentence about the text.
fn parse_hex(text: &str) -> Result<Vec<F>, String> {
    let bytes = hex::decode(text.strip_prefix("0x").unwrap_or(text))
        .map_err(|error| format!("is malformed: {error}"))?;
    let element = |&word: &[u8; 4]| {
        let number = u32::from_le_bytes(word);
        F::from_canonical_checked(number)
            .ok_or(format!("holds {number}, which is too large for a field element"))
    };
    match bytes.split_first() {
        Some((1, bytes)) => Ok(elements_of_bytes(bytes)),
        Some((2, words)) if words.len().is_multiple_of(4) => {
            words.as_chunks().0.iter().map(element).collect()
        }
        Some((2, _)) => Err("starts with 02 and does not go on in whole 32-bit words".into()),
        _ => Err("starts with neither 01, for bytes, nor 02, for field elements".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_and_field_elements_are_read_with_or_without_a_prefix() {
        assert_eq!(Input::from_argument("0x01ff00").unwrap(), Input::from_bytes(&[255, 0]));
        assert_eq!(Input::from_argument("01").unwrap(), Input::from_bytes(&[]));
        assert_eq!(
            Input::from_argument("020700000000010000").unwrap().items,
            [[7, 256].map(F::new)]
        );
    }

    #[test]
    fn bad_hex_says_what_is_wrong() {
        let cases = [
            ("013", "Odd number"),
            ("03ff", "neither 01"),
            ("02ff", "whole 32-bit"),
            ("02ffffffff", "too large"),
        ];
        for (argument, expected) in cases {
            let error = Input::from_argument(argument).unwrap_err().to_string();
            assert!(error.contains(expected), "{error}");
        }
    }

    #[test]
    fn a_file_saved_on_windows_reads_as_a_clean_one() {
        let text = "\u{feff}{\"input\": [\"0x0105\",\r\n \"0106\"]}\r\n\r\n";
        let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let file = tempfile::NamedTempFile::new().unwrap();
        for bytes in [text.as_bytes(), &text.as_bytes()[3..], &utf16] {
            std::fs::write(&file, bytes).unwrap();
            let input = Input::from_argument(file.path().to_str().unwrap()).unwrap();
            assert_eq!(input.items, [[F::new(5)], [F::new(6)]]);
        }
    }
}
