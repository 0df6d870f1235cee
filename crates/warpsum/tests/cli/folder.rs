//! A folder to run `warpsum` in.

use std::{env, fs, path::PathBuf, process::Command};

use serde_json::Value;
use tempfile::TempDir;

pub const EXERCISE: &[u8] = include_bytes!("../../../warpsum-zkvm/guests/exercise.elf");

pub const SUM_SQUARES: u32 = 5;

/// It holds the test guest as `my guest.elf`.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        folder.write("my guest.elf", EXERCISE);
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: &[u8]) {
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn files(&self) -> usize {
        fs::read_dir(&self.0).unwrap().count()
    }

    /// Those of `--out proof`. Files that are still being written start with a dot.
    pub fn finished_segments(&self) -> Vec<PathBuf> {
        let inside = |path: PathBuf| fs::read_dir(path).into_iter().flatten().flatten();
        let files = inside(self.path("proof.partial")).flat_map(|run| inside(run.path()));
        files
            .filter(|file| !file.file_name().to_string_lossy().starts_with('.'))
            .map(|file| file.path())
            .collect()
    }

    /// How many squares to sum for a run that can be caught in the middle. A GPU needs more.
    pub fn squares_to_interrupt(&self) -> u32 {
        if self.is_on_host() { 220 } else { 10_000 }
    }

    pub fn is_on_host(&self) -> bool {
        self.json(&["doctor"])["self_test"].as_str().unwrap().ends_with("host")
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        // A GPU bundle has the program at another path.
        let program = env::var_os("WARPSUM_BINARY").unwrap_or(env!("CARGO_BIN_EXE_warpsum").into());
        let mut command = Command::new(program);
        command.args(arguments).current_dir(&self.0);
        command
    }

    /// Checks the exit status, and returns stdout and stderr.
    pub fn output(&self, status: i32, arguments: &[&str]) -> [String; 2] {
        let output = self.command(arguments).output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        assert_eq!(output.status.code(), Some(status), "{arguments:?}: {stderr}");
        assert!(!stderr.contains("panicked"), "{arguments:?}: {stderr}");
        [stdout, stderr]
    }

    /// Returns stdout on success, and stderr otherwise.
    pub fn run(&self, status: i32, arguments: &[&str]) -> String {
        let [stdout, stderr] = self.output(status, arguments);
        if status == 0 { stdout } else { stderr }
    }

    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.run(0, &[arguments, &["--json"]].concat())).unwrap()
    }

    pub fn refuses(&self, arguments: &[&str], expected: &str) {
        let message = self.run(1, arguments);
        assert!(message.contains(expected), "{arguments:?}: {message}");
    }
}

/// The tasks are listed in `exercise.c`.
pub fn task(task: u32, n: u32) -> String {
    format!("0x01{}", hex::encode([task, n].map(u32::to_le_bytes).as_flattened()))
}

/// Public values as `warpsum` prints them.
pub fn revealed(words: &[u32]) -> String {
    let bytes = Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
    format!("0x{:0<64}", hex::encode(bytes))
}
