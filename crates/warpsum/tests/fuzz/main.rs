//! Damaged files, for every reader and both verifiers. None may panic, or believe a header that
//! claims more than there is.

mod mutate;

use std::{alloc::System, fs, io, sync::Arc};

use anyhow::{Result, bail};
use cap::Cap;
use openvm_sdk::{
    fs::write_object_to_file, keygen::AppProvingKey, prover::vm::types::VmProvingKey,
};
use warpsum_cnf::Circuit;
use warpsum_device::Stream;
use warpsum_zkml::{
    Array, COMMITMENT_FILE, Commitment, Layout, Listing, Model, ModelFile, WEIGHTS_FILE,
};
use warpsum_zkvm::{Aggregator, Guest, Input, ProofFile, Prover, Vm, app_params, read_config};

use crate::mutate::fuzz;

/// Passing this ends the process, and leaves the file at fault in a `warpsum-fuzz` temporary folder.
#[global_allocator]
static ALLOCATOR: Cap<System> = Cap::new(System, 8 << 30);

const GUEST: &[u8] = include_bytes!("../../../warpsum-zkvm/guests/exercise.elf");

macro_rules! stored_zkml {
    ($name:literal) => {
        include_bytes!(concat!("../../../warpsum-zkml/tests/zkml/format-1/", $name))
    };
}

/// The bytes of a file that `write` makes.
fn written(write: impl FnOnce(&std::path::Path)) -> Result<Vec<u8>> {
    let file = tempfile::NamedTempFile::new()?;
    write(file.path());
    Ok(fs::read(file)?)
}

#[test]
fn circuits() {
    let samples: [&[u8]; _] = [
        include_bytes!("samples/latch.aag"),
        include_bytes!("samples/latch.aig"),
        include_bytes!("samples/rain.json"),
    ];
    for sample in samples {
        fuzz("circuit", sample, 2000, |path| {
            Ok(Circuit::read(path)?.encode(&Stream::global()?, &[])?.write(io::sink())?)
        });
    }
}

#[test]
fn arrays_and_models() {
    fuzz("x.npy", include_bytes!("samples/x.npy"), 2000, |path| Ok(Array::read(path).map(drop)?));
    let models: [(_, &[u8]); _] = [
        ("model.safetensors", include_bytes!("samples/model.safetensors")),
        ("model.onnx", include_bytes!("samples/model.onnx")),
    ];
    for (name, sample) in models {
        fuzz(name, sample, 2000, |path| {
            let model = ModelFile::open(path)?;
            let read =
                |layer: &Listing| model.layer(&layer.name, layer.layout.or(Some(Layout::OutIn)));
            Ok(model.layers().iter().try_for_each(|layer| read(layer).map(drop))?)
        });
    }
}

#[test]
fn zkml_commitments_weights_and_proofs() -> Result<()> {
    let (published, stream) = (stored_zkml!("commitment"), Stream::global()?);
    assert!(
        fuzz("commitment", published, 100, |path| Ok(Commitment::read(path).map(drop)?)).is_empty()
    );
    fuzz(WEIGHTS_FILE, stored_zkml!("weights.safetensors"), 20, |path| {
        fs::write(path.with_file_name(COMMITMENT_FILE), published)?;
        Ok(Model::load(&stream, &path.with_file_name("")).map(drop)?)
    });

    let x = Array::new([2, 2], [1.0, -2.0, 0.5, 0.25])?;
    let y = [-3.567311502993107, -4.520167246460915, -2.9999902471899986, -3.4097411781549454];
    let (y, commitment) = (Array::new([2, 2], y)?, Commitment::from_bytes(published)?);
    let verify = |path: &_| Ok(commitment.verify(&x, &y, &warpsum_zkml::Proof::read(path)?)?);
    assert!(fuzz("proof", stored_zkml!("proof"), 100, verify).is_empty());
    Ok(())
}

#[test]
fn programs_and_their_inputs() -> Result<()> {
    let guest = Guest::from_elf(GUEST)?;
    let vmexe = written(|path| write_object_to_file(path, guest.executable()).unwrap())?;
    for sample in [GUEST, &vmexe] {
        fuzz("guest", sample, 500, |path| Ok(Guest::read(path).map(drop)?));
    }
    fuzz("input.json", br#"{"input": ["0x01ff00", "0207000000"]}"#, 1000, |path| {
        Ok(Input::from_argument(&path.to_string_lossy()).map(drop)?)
    });
    Ok(())
}

#[test]
fn configurations_and_keys() -> Result<()> {
    let sample = include_bytes!("samples/openvm.toml");
    let make_vm = |path: &_| Vm::with_config(read_config(path)?);
    fuzz("openvm.toml", sample, 200, |path| Ok(make_vm(path).map(drop)?));
    let key = written(|path| {
        fs::write(path, sample).unwrap();
        let vm = make_vm(path).unwrap();
        let key =
            VmProvingKey { vm_config: vm.extensions().clone(), vm_pk: Arc::new(vm.key().clone()) };
        write_object_to_file(path, &AppProvingKey { app_vm_pk: Arc::new(key) }).unwrap();
    })?;
    fuzz("app.pk", &key, 100, |path| Ok(Vm::read_key(path).map(drop)?));
    Ok(())
}

/// A damaged proof that still verifies must say what the sound one does.
fn fuzz_proof(aggregates: bool) -> Result<()> {
    let (stream, vm, guest) =
        (Stream::global()?, Vm::new(app_params(19)?)?, Guest::from_elf(GUEST)?);
    let prover = Prover::new(&stream, &vm, &guest)?;
    let (verifier, app) = (prover.verifier(), prover.prove(&Input::from_bytes(&[0; 8]))?);
    let expected = verifier.verify(&app)?;
    let aggregator = aggregates.then(|| Aggregator::new(&stream, &vm)).transpose()?;
    let (file, key) = match aggregator {
        Some(aggregator) => (ProofFile::Stark(aggregator.aggregate(&app)?), Some(aggregator.key())),
        None => (ProofFile::App(app), None),
    };
    fuzz("proof", &file.encode()?, 200, |path| {
        let public_values = match (ProofFile::read(path)?, &key) {
            (ProofFile::App(proof), _) => verifier.verify(&proof)?,
            (ProofFile::Stark(proof), Some(key)) => verifier.verify_stark(key, &proof)?,
            (ProofFile::Stark(_), None) => bail!("it has become another kind of proof"),
        };
        assert_eq!(public_values, expected);
        Ok(())
    });
    Ok(())
}

#[test]
fn app_proofs() -> Result<()> {
    fuzz_proof(false)
}

#[test]
#[ignore = "takes minutes on two cores; ci/heavy runs it"]
fn aggregated_proofs() -> Result<()> {
    fuzz_proof(true)
}
