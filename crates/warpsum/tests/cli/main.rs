//! The commands as users run them, on the device that `WARPSUM_DEVICE` names.

mod cnf;
mod folder;
mod openvm_files;
mod resume;
mod trouble;
mod workers;
mod zkml;

use serde_json::Value;

use crate::folder::{EXERCISE, Folder, revealed, task};

#[test]
fn with_no_program_prove_shows_pi_and_each_phase() {
    let folder = Folder::new();
    let text = folder.run(0, &["prove", "--trace", "timeline.json"]);
    for expected in [
        "3.141592653589793238462643383279",
        "verified       yes",
        "MHz",
        "proof size",
        "logup gkr",
        "whir",
    ] {
        assert!(text.contains(expected), "{text}");
    }
    assert_eq!(folder.files(), 2);

    // Chrome's trace format: each span is an event that begins it and one that ends it.
    let events: Vec<Value> = serde_json::from_slice(&folder.read("timeline.json")).unwrap();
    let time = |name: &str, kind: &str| {
        let event = events.iter().find(|event| event["name"] == name && event["ph"] == kind);
        event.unwrap()["ts"].as_f64().unwrap()
    };
    assert!(
        [time("segment", "B"), time("logup_gkr", "B"), time("whir", "E"), time("segment", "E")]
            .is_sorted()
    );
}

#[test]
fn a_proof_verifies_only_whole_and_against_its_own_program_and_key() {
    let folder = Folder::new();
    let proved =
        folder.json(&["prove", "my guest.elf", "--input", &task(0, 12), "--log-height", "19"]);
    assert_eq!(proved["proof"], "my guest.app.proof");
    assert_eq!(proved["public_values"], revealed(&[144]));

    let verify = |proof| ["verify", proof, "--log-height", "19", "--program", "my guest.elf"];
    let good = verify("my guest.app.proof");
    assert!(folder.run(0, &good).contains(proved["public_values"].as_str().unwrap()));
    folder.refuses(&good[..4], "not of the built-in guest");
    folder.refuses(&["verify", good[1], "--log-height", "20"], "try --log-height 19");

    let bytes = folder.read(good[1]);
    for len in [0, 1, bytes.len() / 2, bytes.len() - 1] {
        folder.write("cut", &bytes[..len]);
        folder.refuses(&verify("cut"), "cut is cut short, damaged or not a proof");
    }
    for position in [0, bytes.len() / 100, bytes.len() / 2, bytes.len() - 2] {
        let mut altered = bytes.clone();
        altered[position] ^= 1;
        folder.write("altered", &altered);
        folder.refuses(&verify("altered"), "proof");
    }
    folder.refuses(&verify("my guest.elf"), "not a proof");
    folder.refuses(&verify("absent"), "cannot read absent");
}

#[test]
fn a_file_that_is_no_rv32_elf_is_refused() {
    let folder = Folder::new();
    let with_byte = |position: usize, byte| {
        [&EXERCISE[..position], &[byte], &EXERCISE[position + 1..]].concat()
    };
    let cases = [
        (vec![], "does not start as an ELF"),
        (b"int main() {}".to_vec(), "does not start as an ELF"),
        (EXERCISE[..40].to_vec(), "not an RV32IM ELF"),
        (EXERCISE[..EXERCISE.len() / 2].to_vec(), "not an RV32IM ELF"),
        (with_byte(4, 2), "not an RV32IM ELF"),
        (with_byte(18, 62), "must be RISC-V"),
    ];
    for (bytes, expected) in cases {
        folder.write("bad", &bytes);
        folder.refuses(&["prove", "bad"], expected);
    }
    folder.refuses(&["prove", "."], "cannot read .");
    assert_eq!(folder.files(), 2);
}

#[test]
fn a_guest_that_fails_is_an_error_and_an_earlier_proof_stays() {
    let folder = Folder::new();
    folder.write("kept", b"earlier");
    let cases = [
        (task(1, 0), "exited with code 7"),
        (task(2, 0), "the guest trapped"),
        (task(3, 0xffff_fff0), "the guest trapped"),
        (task(3, 0x1001), "the guest trapped"),
        (task(4, 0x1000), "the guest trapped: unreachable instruction at pc 4096"),
        ("0x01".into(), "read past the end of its input"),
    ];
    for (input, expected) in cases {
        folder.refuses(&["prove", "my guest.elf", "--input", &input, "--out", "kept"], expected);
    }
    folder.refuses(&["prove", "my guest.elf", "--out", "kept"], "more inputs than it was given");
    assert_eq!((folder.read("kept"), folder.files()), (b"earlier".to_vec(), 2));
}

#[test]
fn a_destination_that_cannot_take_the_proof_is_refused_before_proving() {
    let folder = Folder::new();
    folder.refuses(&["prove", "--out", "absent/proof"], "cannot write absent/proof");
    folder.refuses(&["prove", "--out", "."], "not a plain file");
    folder.refuses(&["prove", "my guest.elf", "--out", "./my guest.elf"], "would replace");
    folder.refuses(&["prove", "my guest.elf", "--trace", "my guest.elf"], "would replace");
    folder.refuses(&["prove", "--out", "both", "--trace", "both"], "would replace");
    assert_eq!(folder.read("my guest.elf"), EXERCISE);
}

#[test]
fn wrong_usage_exits_with_two_and_a_missing_gpu_with_one() {
    let folder = Folder::new();
    for arguments in
        [&["verify"][..], &["prove", "--device", "tpu"], &["prove", "--log-height", "3"]]
    {
        assert!(folder.run(2, arguments).starts_with("error: "));
    }
    assert!(folder.run(1, &["prove", "--device", "cuda:999"]).starts_with("error: "));
}

#[test]
fn the_version_and_completions_are_printed() {
    let folder = Folder::new();
    assert_eq!(folder.run(0, &["--version"]), concat!("warpsum ", env!("CARGO_PKG_VERSION"), "\n"));
    for shell in ["bash", "zsh", "fish"] {
        assert!(folder.run(0, &["completions", shell]).contains("segment-max-memory"));
    }
}

#[test]
fn doctor_lists_the_host_and_passes_its_self_test() {
    let report = Folder::new().json(&["doctor"]);
    assert_eq!(report["devices"][0]["device"], "host");
    assert!(report["self_test"].as_str().unwrap().starts_with("passed"));
}
