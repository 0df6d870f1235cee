//! Too little memory, an unwritable cache and Ctrl-C.

use std::{fs, io::Write, process::Stdio, thread, time::Duration};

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
fn when_openvms_generators_run_out_of_memory_the_finished_segments_stay() {
    let folder = Folder::new();
    if folder.is_on_host() {
        return skipped("only a GPU's generators have a pool that can run out");
    }
    // OpenVM's pool refuses any block past this size, as a large memory's Merkle tree needs later on.
    let largest = (256 << 20).to_string();
    let input = task(SUM_SQUARES, 10_000);
    let options = ["--input", &input, "--out", "proof", "--segment-max-memory", "100MiB"];
    let prove = [&GUEST[..], &options].concat();
    let output = folder.command(&prove).env("VPMM_VA_SIZE", largest).output().unwrap();
    let (said, kept) =
        (String::from_utf8(output.stderr).unwrap(), folder.finished_segments().len());
    assert_eq!(output.status.code(), Some(1), "{said}");
    assert!(said.contains("cannot make the traces") && said.contains("--max-memory"), "{said}");
    assert!(kept > 0 && !said.contains("panicked"), "{said}");
    assert_eq!(folder.json(&prove)["resumed"], kept);
}

#[test]
fn an_unwritable_cache_is_a_warning_that_says_what_to_do() {
    let folder = Folder::new();
    let mut failing = folder.command(&[&GUEST[..], &["--input", &task(1, 0)]].concat());
    let said = failing.env("WARPSUM_CACHE", "my guest.elf/cache").output().unwrap().stderr;
    let said = String::from_utf8(said).unwrap();
    assert!(said.contains("set WARPSUM_CACHE") && said.contains("exited with code 7"), "{said}");
}

/// Says so if it is, since the test is then skipped.
fn is_sigint_ignored() -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:\t")).unwrap();
    let is_ignored =
        u64::from_str_radix(ignored, 16).unwrap() >> (Signal::INT.as_raw() - 1) & 1 == 1;
    is_ignored.then(|| skipped("SIGINT is ignored here, as in a background job")).is_some()
}

#[test]
fn ctrl_c_works_after_the_reader_of_its_messages_has_gone() {
    if is_sigint_ignored() {
        return;
    }
    let folder = Folder::new();
    let mut command = folder.command(&["cnf", "/dev/stdin"]);
    let mut run = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(run.stderr.take());
    // This is more than a pipe holds, so the command is reading by the time that it returns.
    let mut circuit = run.stdin.take().unwrap();
    circuit.write_all(&vec![b' '; 2 << 20]).unwrap();
    kill_process(Pid::from_child(&run), Signal::INT).unwrap();
    assert_eq!(run.wait().unwrap().code(), Some(130));
}

#[test]
fn ctrl_c_keeps_the_earlier_proof_and_the_finished_segments() {
    if is_sigint_ignored() {
        return;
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
