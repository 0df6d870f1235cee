//! Too little memory, an unwritable cache and Ctrl-C.

use std::{fs, process::Stdio, thread, time::Duration};

use rustix::process::{Pid, Signal, kill_process};
use warpsum_device::testing::skipped;

use crate::folder::{Folder, SUM_SQUARES, task};

const GUEST: [&str; 4] = ["prove", "my guest.elf", "--log-height", "19"];

#[test]
fn a_limit_on_memory_holds_and_one_too_low_says_what_is_needed() {
    let (folder, input) = (Folder::new(), task(0, 1000));
    let prove = |limit| [&GUEST[..], &["--input", &input, "--max-memory", limit]].concat();
    let message = folder.run(1, &prove("60MiB"));
    assert!(message.contains("and has 60.0 MiB") && message.contains("--max-memory"), "{message}");

    // The message rounds to a tenth, and a GPU keeps more beside the proof.
    let needed = message.split_once("proving needs ").unwrap().1.split_once(" and").unwrap().0;
    let needed = needed.parse::<bytesize::ByteSize>().unwrap().as_u64() + (1 << 20);
    let limit = needed.to_string();
    let report = folder.json(&prove(&limit));
    assert!(
        report["peak_bytes"].as_u64().unwrap() <= needed && report["segments"] == 1,
        "{report}"
    );
}

#[test]
fn an_unwritable_cache_is_a_warning_that_says_what_to_do() {
    let folder = Folder::new();
    let mut failing = folder.command(&[&GUEST[..], &["--input", &task(1, 0)]].concat());
    let said = failing.env("WARPSUM_CACHE", "my guest.elf/cache").output().unwrap().stderr;
    let said = String::from_utf8(said).unwrap();
    assert!(said.contains("set WARPSUM_CACHE") && said.contains("exited with code 7"), "{said}");
}

#[test]
fn ctrl_c_keeps_the_earlier_proof_and_the_finished_segments() {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:\t")).unwrap();
    if u64::from_str_radix(ignored, 16).unwrap() >> (Signal::INT.as_raw() - 1) & 1 == 1 {
        return skipped("SIGINT is ignored here, as in a background job");
    }
    let folder = Folder::new();
    folder.write("proof", b"earlier");
    let input = task(SUM_SQUARES, folder.squares_to_interrupt());
    let options = ["--input", &input, "--out", "proof", "--segment-max-memory", "100MiB"];
    let mut command = folder.command(&[&GUEST[..], &options].concat());
    let mut run = command.stderr(Stdio::piped()).spawn().unwrap();
    while folder.finished_segments().is_empty() {
        assert!(run.try_wait().unwrap().is_none(), "the run ended before it was interrupted");
        thread::sleep(Duration::from_millis(2));
    }
    kill_process(Pid::from_child(&run), Signal::INT).unwrap();
    let output = run.wait_with_output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert_eq!(
        (output.status.code(), said.matches("the same command goes on").count()),
        (Some(130), 1),
        "{said}"
    );
    assert_eq!((folder.read("proof"), folder.files()), (b"earlier".to_vec(), 3));
    assert!(!folder.finished_segments().is_empty());
}
