//! Real segments, on the device that `WARPSUM_DEVICE` names.

use std::{convert::Infallible, sync::Arc, time::Instant};

use openvm_circuit::arch::VirtualMachine;
use openvm_keccak256_circuit::{Keccak256Rv32Config, Keccak256Rv32CpuBuilder};
use openvm_rv32im_transpiler::{
    Rv32ITranspilerExtension, Rv32IoTranspilerExtension, Rv32MTranspilerExtension,
};
use openvm_stark_backend::{
    StarkEngine, SystemParams,
    codec::Encode,
    p3_field::PrimeCharacteristicRing,
    prover::{CommittedTraceData, DeviceDataTransporter, ProvingContext, TraceCommitter},
    test_utils::test_system_params_small,
};
use openvm_stark_sdk::config::{
    baby_bear_poseidon2::{BabyBearPoseidon2CpuEngine, F},
    internal_params_with_100_bits_security, leaf_params_with_100_bits_security,
};
use openvm_transpiler::{FromElf, elf::Elf, transpiler::Transpiler};
use warpsum_device::Stream;
use warpsum_openvm::WarpsumEngine;
use warpsum_rules::Program;
use warpsum_zkvm::{Error, Guest, Input, Proof, Prover, Result, Verifier, Vm, app_params};

type CpuEngine = BabyBearPoseidon2CpuEngine;

const EXERCISE: &[u8] = include_bytes!("../guests/exercise.elf");

/// The tasks are listed in `guests/exercise.c`.
fn task(task: u32, n: u32) -> Input {
    Input::from_bytes([task, n].map(u32::to_le_bytes).as_flattened())
}

fn without_grinding(mut params: SystemParams) -> SystemParams {
    let whir = &mut params.whir;
    [params.logup.pow_bits, whir.mu_pow_bits, whir.folding_pow_bits, whir.query_phase_pow_bits] =
        [0; 4];
    params
}

fn assert_same_bytes_as_the_cpu_prover(params: SystemParams) -> Result<()> {
    let params = without_grinding(params);
    let (vm, guest) = (Vm::new(params.clone())?, Guest::builtin()?);
    let segment = vm.execute(&guest, &Input::default())?.next().unwrap()?;

    let ours = WarpsumEngine::new(params.clone());
    let program = ours.device().commit_cached(ours.device().upload_rows(&guest.trace())?)?;
    let traces = segment.upload(&program, |rows| ours.device().upload_rows(rows))?;
    let proof = ours.prove(&ours.device().transport_pk_to_device(vm.key()), traces)?;

    let cpu = CpuEngine::new(params);
    let (commitment, data) = cpu.device().commit(&[&guest.trace()]).unwrap();
    let program = CommittedTraceData { commitment, trace: guest.trace(), data: Arc::new(data) };
    let Ok::<ProvingContext<_>, Infallible>(traces) =
        segment.upload(&program, |rows| Ok(rows.clone()));
    let expected = cpu.prove(&cpu.device().transport_pk_to_device(vm.key()), traces).unwrap();
    assert!(proof.encode_to_vec().unwrap() == expected.encode_to_vec().unwrap());
    Ok(())
}

#[test]
fn a_segment_gives_the_cpu_provers_bytes() -> Result<()> {
    assert_same_bytes_as_the_cpu_prover(app_params(19)?)
}

#[test]
#[ignore = "takes minutes on two cores; ci/heavy and the GPU bundle run it"]
fn a_segment_gives_the_cpu_provers_bytes_under_the_leaf_and_internal_parameters() -> Result<()> {
    assert_same_bytes_as_the_cpu_prover(leaf_params_with_100_bits_security())?;
    assert_same_bytes_as_the_cpu_prover(internal_params_with_100_bits_security())
}

#[test]
#[ignore = "needs NVRTC; ci/heavy and the GPU bundle run it"]
fn nvrtc_compiles_the_kernels_of_every_air() -> Result<()> {
    for air in &Vm::new(app_params(19)?)?.key().per_air {
        let start = Instant::now();
        let program = Program::compile(&warpsum_openvm::dag(&air.vk)?).unwrap();
        let (text, source) = warpsum_zerocheck::kernel_source(&program).unwrap();
        let cubin = warpsum_device::compile_cubin(&text, 90).unwrap();
        assert!(cubin.starts_with(b"\x7fELF"));
        println!(
            "{:>8.1?} {:>6} rules {:>6} lines  {}",
            start.elapsed(),
            program.sums().rules.len(),
            source.text.lines().count(),
            air.air_name
        );
    }
    Ok(())
}

#[test]
fn the_programs_trace_equals_openvms() -> Result<()> {
    let transpiler = Transpiler::<F>::default()
        .with_extension(Rv32ITranspilerExtension)
        .with_extension(Rv32IoTranspilerExtension)
        .with_extension(Rv32MTranspilerExtension);
    let elf = Elf::decode(EXERCISE, 1 << 29).unwrap();
    let executable =
        openvm_circuit::arch::instructions::exe::VmExe::from_elf(elf, transpiler).unwrap();
    let (engine, config) =
        (CpuEngine::new(test_system_params_small(2, 8, 3)), Keccak256Rv32Config::default());
    let (machine, _) =
        VirtualMachine::new_with_keygen(engine, Keccak256Rv32CpuBuilder, config).unwrap();
    assert!(
        Guest::from_elf(EXERCISE)?.trace()
            == machine.commit_program_on_device(&executable.program).trace
    );
    Ok(())
}

#[test]
fn a_run_of_several_segments_verifies_only_whole_and_unaltered() -> Result<()> {
    let stream = Stream::global().unwrap();
    let vm = Vm::new(without_grinding(app_params(19)?))?.with_segment_memory(100 << 20);
    let (guest, n) = (Guest::from_elf(EXERCISE)?, 300);
    let (prover, mut proved) = (Prover::new(&stream, &vm, &guest)?, 0);
    let proof = prover.prove(vm.execute(&guest, &task(0, n))?, || proved += 1)?;
    assert!(proved > 1 && proved == proof.per_segment.len(), "{proved} segments");

    let verifier = prover.verifier();
    let (fibonacci, _) = (0..n).fold((0u32, 1u32), |(a, b), _| (b, a.wrapping_add(b)));
    assert_eq!(verifier.verify(&proof)?, [&fibonacci.to_le_bytes()[..], &[0; 28]].concat());

    let alterations: [fn(&mut Proof); 8] = [
        |proof| proof.per_segment.clear(),
        |proof| proof.per_segment.truncate(1),
        |proof| drop(proof.per_segment.remove(0)),
        |proof| proof.per_segment.reverse(),
        |proof| proof.per_segment[0].trace_vdata.fill(None),
        |proof| proof.per_segment[1].whir_proof.final_poly[0] += F::ONE,
        |proof| proof.user_public_values.public_values[0] += F::ONE,
        |proof| proof.user_public_values.public_values.truncate(8),
    ];
    for (index, alter) in alterations.into_iter().enumerate() {
        let mut altered = proof.clone();
        alter(&mut altered);
        let refused = verifier.verify(&altered);
        assert!(
            matches!(refused, Err(Error::FalseProof(_) | Error::OtherProgram)),
            "alteration {index}"
        );
    }
    let other = Verifier::new(&stream, &vm, &Guest::builtin()?)?;
    assert!(matches!(other.verify(&proof), Err(Error::OtherProgram)));
    Ok(())
}
