//! Two workers on one device.

use std::{collections::HashSet, env, fs, process::Stdio, thread, time::Duration};

use rustix::process::{Pid, Signal, kill_process, test_kill_process};
use serde_json::Value;
use warpsum_device::Stream;
use warpsum_zkvm::{Checkpoint, Coordinator, Guest, Input, Pool, Verifier, Vm, app_params};

use crate::folder::{EXERCISE, Folder, SUM_SQUARES, revealed, task};

fn device() -> String {
    env::var("WARPSUM_DEVICE").unwrap_or("auto".into())
}

fn children(parent: u32) -> Vec<Pid> {
    let child = |entry: fs::DirEntry| {
        let status = fs::read_to_string(entry.path().join("status")).ok()?;
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?);
        pid.filter(|_| status.contains(&format!("\nPPid:\t{parent}\n")))
    };
    fs::read_dir("/proc").unwrap().flatten().filter_map(child).collect()
}

#[test]
fn a_list_of_devices_is_checked_before_any_work() {
    let folder = Folder::new();
    assert!(folder.run(2, &["prove", "--device", "cuda:0,1"]).contains("like cuda:0,cuda:2"));
    assert!(folder.run(1, &["prove", "--device", "host,cuda:999"]).starts_with("error: "));
    folder.refuses(&["work"], "stdin is not a socket");
    let failing = ["prove", "my guest.elf", "--log-height", "19", "--input", &task(1, 0)];
    folder.refuses(&[&failing[..], &["--device", "host,host"]].concat(), "exited with code 7");
    assert_eq!(folder.files(), 1);
}

#[test]
#[ignore = "takes a minute on two cores; ci/heavy and the GPU bundle run it"]
fn a_run_outlives_a_worker_and_leaves_none_behind() {
    let folder = Folder::new();
    let (n, devices) = (folder.squares_to_interrupt(), [device(), device()].join(","));
    let prove =
        ["prove", "my guest.elf", "--input", &task(SUM_SQUARES, n), "--out", "proof", "--json"];
    let options = ["--log-height", "19", "--segment-max-memory", "100MiB", "--device", &devices];
    let mut command = folder.command(&[prove.as_slice(), &options].concat());
    let mut run = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    while folder.finished_segments().is_empty() {
        assert!(run.try_wait().unwrap().is_none(), "the run ended before its workers were killed");
        thread::sleep(Duration::from_millis(2));
    }
    let workers = children(run.id());
    assert_eq!(workers.len(), 2);
    workers.iter().for_each(|&worker| kill_process(worker, Signal::KILL).unwrap());
    let mut seen = HashSet::<Pid>::from_iter(workers);
    while run.try_wait().unwrap().is_none() {
        seen.extend(children(run.id()));
        thread::sleep(Duration::from_millis(50));
    }
    let output = run.wait_with_output().unwrap();

    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success() && stderr.contains("died (signal: 9"), "{stderr}");
    assert_eq!(stderr.matches("half way").count(), 1, "{stderr}");
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let sum = (0..n).fold(0u32, |sum, i| sum.wrapping_add(i * i));
    assert_eq!(report["public_values"], revealed(&[sum]));
    assert!(seen.len() > 2 && seen.into_iter().all(|w| test_kill_process(w).is_err()));
}

#[test]
#[ignore = "takes a minute on two cores; ci/heavy and the GPU bundle run it"]
fn a_pool_with_a_broken_worker_proves_one_job_after_another() -> warpsum_zkvm::Result<()> {
    let folder = Folder::new();
    let worker = |device: String| (device.clone(), folder.command(&["work", "--device", &device]));
    let mut pool = Pool::spawn(["cuda:999".into(), device()].map(worker))?;
    let (low, high) = (Vm::new(app_params(19)?)?, Vm::new(app_params(20)?)?);
    let (pi, exercise) = (Guest::builtin()?, Guest::from_elf(EXERCISE)?);
    let fibonacci = |n| Input::from_argument(&task(0, n));
    let jobs: [(_, _, _, &[u8]); _] = [
        (&low, &exercise, fibonacci(12)?, &[144]),
        (&low, &exercise, fibonacci(13)?, &[233]),
        (&low, &pi, Input::default(), b"3.14"),
        (&high, &pi, Input::default(), b"3.14"),
    ];
    for (vm, guest, input, expected) in jobs {
        let verifier = Verifier::new(|| Ok(Stream::global()?), vm, guest)?;
        let checkpoint = Checkpoint::open(&folder.path("partial"), &verifier, &input)?;
        Coordinator::new(&mut pool, (vm, guest, &input), false)?.prove(
            &checkpoint,
            None,
            |_| (),
        )?;
        assert!(checkpoint.app_proof()?.1.starts_with(expected));
    }
    Ok(())
}
