//! `cargo openvm`'s files, written and read by the SDK calls that it makes.

use std::sync::Arc;

use openvm_sdk::{
    DefaultStarkEngine,
    fs::{read_object_from_file, write_object_to_file},
    keygen::AppProvingKey,
    prover::{verify_app_proof, vm::types::VmProvingKey},
};
use warpsum_zkvm::{Guest, Vm, VmConfig, app_params, read_config};

use crate::folder::{Folder, revealed, task};

const EXTENSIONS: &[u8] = include_bytes!("../../../warpsum-zkvm/guests/extensions.elf");
const CONFIG: &str = include_str!("../../../warpsum-zkvm/guests/extensions.toml");

#[test]
fn a_vmexe_that_uses_every_extension_proves_under_an_app_pk() {
    let folder = Folder::new();
    let windows = format!("\u{feff}{}\r\n", CONFIG.replace('\n', "\r\n"));
    folder.write("openvm.toml", windows.as_bytes());
    let config = read_config(&folder.path("openvm.toml")).unwrap();
    let vm =
        Vm::with_config(VmConfig { system_params: app_params(21).unwrap(), ..config }).unwrap();
    let write_key = |name, key| {
        let key = VmProvingKey { vm_config: vm.extensions().clone(), vm_pk: Arc::new(key) };
        let key = AppProvingKey { app_vm_pk: Arc::new(key) };
        write_object_to_file(folder.path(name), &key).map(|()| key.get_app_vk()).unwrap()
    };
    let verifying_key = write_key("app.pk", vm.key().clone());
    let guest = Guest::from_elf(EXTENSIONS).unwrap();
    write_object_to_file(folder.path("all.vmexe"), guest.executable()).unwrap();

    let proved = folder.json(&["prove", "all.vmexe", "--app-pk", "app.pk"]);
    // Keccak-f of zeros, SHA-256 of nothing, three small products, and twice BN254's generator.
    assert_eq!(
        proved["public_values"],
        revealed(&[0x40e1_dde7, 0xe3b0_c442, 8, 6, 10, 0x6d87_cfd3, 1])
    );
    let proof = read_object_from_file(folder.path("all.app.proof")).unwrap();
    _ = verify_app_proof::<DefaultStarkEngine>(&verifying_key, &proof).unwrap();

    // The ELF and the openvm.toml in this folder are the same program and key.
    folder.write("all.elf", EXTENSIONS);
    let verify = ["verify", "all.app.proof", "--program", "all.elf", "--log-height", "21"];
    folder.run(0, &verify);
    folder.write("small.toml", b"[app_vm_config.rv32i]");
    folder.refuses(&[&verify[..], &["--config", "small.toml"]].concat(), "for another VM");

    let mut weak = VmConfig::new(vm.extensions().clone(), app_params(21).unwrap());
    weak.system_params.whir.rounds[0].num_queries = 1;
    folder.write("openvm.toml", toml::to_string(&weak).unwrap().as_bytes());
    folder.refuses(&verify[..4], "if you trust them, add --config openvm.toml");

    let mut other = vm.key().clone();
    other.vk_pre_hash.swap(0, 1);
    write_key("other.pk", other);
    folder.write("cut.pk", &folder.read("app.pk")[..1000]);
    for key in ["other.pk", "cut.pk", "all.vmexe"] {
        folder.refuses(&["prove", "all.vmexe", "--app-pk", key], "`cargo openvm keygen` 2.0.2");
    }
    folder
        .refuses(&["prove", "all.vmexe", "--app-pk", "app.pk", "--out", "app.pk"], "would replace");
}

#[test]
fn a_missing_extension_or_a_bad_configuration_says_what_to_change() {
    let folder = Folder::new();
    folder.write("all.elf", EXTENSIONS);
    let sections = ["bigint", "ecc", "fp2", "modular", "pairing", "sha2"];
    let missing = sections.map(|section| format!("[app_vm_config.{section}]")).join(", ");
    folder.refuses(
        &["prove", "all.elf", "--log-height", "19"],
        &format!("add {missing} to its openvm.toml"),
    );

    let cases = [
        (CONFIG.replace("keccak = {}", ""), "add [app_vm_config.keccak] to"),
        (CONFIG.into(), "stacked height must be at least 21"),
        (CONFIG.replace("Bn254", "Bn255"), "Bn255"),
        (CONFIG.replace("io = {}", "io ="), "line 5"),
        ("[app_fri_params]".into(), "missing field `app_vm_config`"),
    ];
    for (config, expected) in cases {
        folder.write("bad.toml", config.as_bytes());
        folder
            .refuses(&["prove", "all.elf", "--config", "bad.toml", "--log-height", "19"], expected);
    }
    folder.write("bad.toml", CONFIG.replace("keccak", "keccack").as_bytes());
    folder
        .refuses(&["prove", "all.elf", "--config", "bad.toml"], "has app_vm_config.keccack, which");
    folder.refuses(&["prove", "all.elf", "--config", "absent.toml"], "cannot read absent.toml");
    folder.refuses(&["prove", "all.elf", "--input", "0x0300"], "neither 01");
}

#[test]
#[ignore = "takes minutes on two cores; ci/heavy and the GPU bundle run it"]
fn an_aggregated_proof_verifies_only_whole_and_against_its_own_program() {
    let folder = Folder::new();
    let input = task(0, 12);
    let proved =
        folder.json(&["prove", "my guest.elf", "--input", &input, "--log-height", "19", "--stark"]);
    assert_eq!(
        [&proved["proof"], &proved["baseline"]],
        ["my guest.stark.proof", "my guest.baseline.json"]
    );

    let verify = |proof| ["verify", proof, "--log-height", "19", "--program", "my guest.elf"];
    let good = verify("my guest.stark.proof");
    assert_eq!(folder.json(&good)["public_values"], revealed(&[144]));
    folder.refuses(&good[..4], "not of the built-in guest");

    let text = String::from_utf8(folder.read(good[1])).unwrap();
    let (start, end) = text.split_at(text.len() / 2);
    let cases = [
        (start.to_owned(), "cut short"),
        (format!("{start}{}{}", if end.starts_with('0') { 1 } else { 0 }, &end[1..]), "proof"),
        (text.replace("v2.0", "v1.4"), "of OpenVM \"v1.4\""),
    ];
    for (altered, expected) in cases {
        folder.write("altered", altered.as_bytes());
        folder.refuses(&verify("altered"), expected);
    }
}
