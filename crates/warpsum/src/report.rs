//! A command's result, as text for people or as JSON.

use std::{
    array,
    fmt::Display,
    fs::File,
    io::{self, ErrorKind, Write},
    os::fd::AsFd,
    time::Duration,
};

use anyhow::{Context, Result};
use serde_json::{Map, Value};

/// One long name does not widen a whole table past this.
const MAX_PADDING: usize = 100;

/// Keeps stdout for the report. From now on whatever else is printed, as by a guest, goes to stderr.
pub fn reserve_stdout() -> Result<File> {
    let reserved = io::stdout().as_fd().try_clone_to_owned()?;
    rustix::stdio::dup2_stdout(io::stderr())?;
    Ok(reserved.into())
}

#[derive(Default)]
pub struct Report {
    text: String,
    json: Map<String, Value>,
}

impl Report {
    /// A fact that reads the same both ways. Its JSON key is its name with underscores.
    pub fn fact(&mut self, name: &str, value: impl Display + Into<Value>) {
        self.line(name, &value);
        self.field(&name.replace(' ', "_"), value);
    }

    pub fn line(&mut self, name: &str, text: impl Display) {
        self.text += &format!("{name:<15}{text}\n");
    }

    pub fn field(&mut self, key: &str, value: impl Into<Value>) {
        self.json.insert(key.to_owned(), value.into());
    }

    /// Text alone. A name from a user's file cannot break a line or steer the terminal.
    pub fn table<const N: usize>(&mut self, heading: [&str; N], rows: &[[String; N]]) {
        let escaped =
            rows.iter().map(|row| row.each_ref().map(|cell| cell.escape_debug().to_string()));
        let rows = Vec::from_iter([heading.map(String::from)].into_iter().chain(escaped));
        let widths: [_; N] =
            array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max());
        for row in &rows {
            let cells = row
                .iter()
                .zip(widths)
                .map(|(cell, width)| format!("{cell:<0$}  ", width.unwrap_or(0).min(MAX_PADDING)));
            self.text += String::from_iter(cells).trim_end();
            self.text += "\n";
        }
    }

    pub fn elapsed(&mut self, time: Duration) {
        self.line("time", format!("{time:.2?}"));
        self.field("ms", time.as_secs_f64() * 1e3);
    }

    /// The public values of a proof that verified: in hex, and also as text if that is what they are.
    pub fn verified(&mut self, bytes: &[u8]) {
        self.fact("public values", format!("0x{}", hex::encode(bytes)));
        if bytes.iter().all(|&byte| byte == b' ' || byte.is_ascii_graphic()) {
            self.line("  as text", String::from_utf8_lossy(bytes));
        }
        self.line("verified", "yes, by OpenVM's verifier");
        self.field("verified", true);
    }

    pub fn phases(&mut self, phases: &[(&str, Duration)], total: Duration) {
        let mut milliseconds = Map::new();
        self.text += "\nStages overlap, and each is summed over its threads:\n";
        for &(name, time) in phases.iter().chain(&[("total", total)]) {
            let time = time.as_secs_f64() * 1e3;
            self.text += &format!("{:<18}{time:>10.1} ms\n", name.replace('_', " "));
            milliseconds.insert(name.to_owned(), time.into());
        }
        self.field("ms", milliseconds);
    }

    pub fn print(self, mut stdout: File, json: bool) -> Result<()> {
        let text = if json { format!("{}\n", Value::Object(self.json)) } else { self.text };
        match stdout.write_all(text.as_bytes()) {
            // The reader has seen all that it wants.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            written => written.context("cannot print the result"),
        }
    }
}
