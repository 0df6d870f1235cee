use std::{fs, process::Stdio, thread, time::Duration};

use serde_json::Value;

use crate::folder::{Folder, SUM_SQUARES, revealed, task};

#[test]
fn a_killed_run_goes_on_from_its_sound_segments() {
    let folder = Folder::new();
    let n = folder.squares_to_interrupt();
    let input = task(SUM_SQUARES, n);
    let prove = [
        ["prove", "my guest.elf", "--input", &input, "--out", "proof"].as_slice(),
        &["--log-height", "19", "--segment-max-memory", "100MiB", "--json"],
    ]
    .concat();

    let mut run = folder.command(&prove).stderr(Stdio::null()).spawn().unwrap();
    while folder.finished_segments().len() < 2 {
        assert!(run.try_wait().unwrap().is_none(), "the run ended before it was killed");
        thread::sleep(Duration::from_millis(2));
    }
    run.kill().unwrap();
    run.wait().unwrap();
    // Time for a worker to follow its parent.
    thread::sleep(Duration::from_secs(1));
    let finished = folder.finished_segments();
    assert!(!folder.path("proof").exists());

    let mut damaged = fs::read(&finished[0]).unwrap();
    *damaged.last_mut().unwrap() ^= 1;
    fs::write(&finished[0], damaged).unwrap();
    let [stdout, stderr] = folder.output(0, &prove);
    let report: Value = serde_json::from_str(&stdout).unwrap();
    assert_eq!(report["resumed"], finished.len() - 1);
    assert!(report["segments"].as_u64().unwrap() > finished.len() as u64);
    assert_eq!(stderr.matches("half way").count(), 1, "{stderr}");
    assert!(!folder.path("proof.partial").exists());

    let verified =
        folder.json(&["verify", "proof", "--program", "my guest.elf", "--log-height", "19"]);
    let sum = (0..n).fold(0u32, |sum, i| sum.wrapping_add(i * i));
    assert_eq!(verified["public_values"], revealed(&[sum]));
}
