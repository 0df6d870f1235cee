//! Real segments, on the device that `WARPSUM_DEVICE` names.

use std::{convert::Infallible, fs, ops::Range, sync::Arc, time::Instant};

use openvm_circuit::{
    arch::{SystemConfig, VirtualMachine},
    system::SystemCpuBuilder,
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
use parking_lot::Mutex;
use warpsum_device::{Stream, testing::skipped};
use warpsum_openvm::WarpsumEngine;
use warpsum_rules::Program;
use warpsum_zkvm::{
    Aggregator, Checkpoint, Error, Guest, Input, Proof, ProvedSegment, Prover, Result, Segment,
    Sink, StarkProof, Verifier, Vm, app_params,
};

type CpuEngine = BabyBearPoseidon2CpuEngine;

const EXERCISE: &[u8] = include_bytes!("../guests/exercise.elf");

/// The tasks are listed in `guests/exercise.c`.
const SUM_SQUARES: u32 = 5;
/// So little that a segment ends after every thousand instructions.
const TINY_SEGMENTS: usize = 100 << 20;

fn task(task: u32, n: u32) -> Input {
    Input::from_bytes([task, n].map(u32::to_le_bytes).as_flattened())
}

fn sum_of_squares(n: u32) -> Vec<u8> {
    [&((n - 1) * n * (2 * n - 1) / 6).to_le_bytes()[..], &[0; 28]].concat()
}

/// Takes the segment that starts at one instruction.
struct Only<K>(u64, K);

impl<K: Fn(ProvedSegment) -> Result<()> + Sync> Sink for Only<K> {
    fn wants(&self, instructions: &Range<u64>) -> bool {
        instructions.start == self.0
    }

    fn keep(&self, segment: ProvedSegment) -> Result<()> {
        self.1(segment)
    }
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
    let segment = Segment::first(&vm, &guest, &Input::default())?;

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
        let pieces = warpsum_zerocheck::kernel_sources(&program);
        for (text, _) in &pieces {
            assert!(warpsum_device::compile_cubin(text, 90).unwrap().starts_with(b"\x7fELF"));
        }
        let (time, rules) = (start.elapsed(), program.sums().rules.len());
        println!("{time:>8.1?} {rules:>6} rules in {} pieces  {}", pieces.len(), air.air_name);
    }
    Ok(())
}

#[test]
fn the_programs_trace_equals_openvms() -> Result<()> {
    let (guest, engine) =
        (Guest::from_elf(EXERCISE)?, CpuEngine::new(test_system_params_small(2, 8, 3)));
    let (machine, _) =
        VirtualMachine::new_with_keygen(engine, SystemCpuBuilder, SystemConfig::default()).unwrap();
    assert!(guest.trace() == machine.commit_program_on_device(&guest.executable().program).trace);
    Ok(())
}

#[test]
fn a_run_of_several_segments_verifies_only_whole_and_unaltered() -> Result<()> {
    let vm = Vm::new(without_grinding(app_params(19)?))?.with_segment_memory(TINY_SEGMENTS);
    let (guest, input) = (Guest::from_elf(EXERCISE)?, task(SUM_SQUARES, 220));
    let prover = Prover::new(&Stream::global()?, &vm, &guest)?;
    let (proof, verifier) = (prover.prove(&input)?, prover.verifier());
    assert_eq!(proof.per_segment.len(), 3);
    assert_eq!(verifier.verify(&proof)?, sum_of_squares(220));

    // The middle one again, reached by replay alone, and then a failure to keep it.
    let again = Mutex::new(proof.clone());
    let replace = |segment: ProvedSegment| {
        again.lock().per_segment[1] = segment.proof;
        Err(Error::Vm(format!("no room for {:?}", segment.instructions)))
    };
    let error = prover.prove_segments(&input, &Only(1000, replace)).unwrap_err();
    assert!(error.to_string().ends_with("no room for 1000..2000"), "{error}");
    assert_eq!(verifier.verify(&again.into_inner())?, sum_of_squares(220));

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
    let other = Verifier::new(|| Ok(Stream::global()?), &vm, &Guest::builtin()?)?;
    assert!(matches!(other.verify(&proof), Err(Error::OtherProgram)));
    Ok(())
}

#[test]
fn a_checkpoint_belongs_to_one_program_input_and_key() -> Result<()> {
    let verifier =
        |params, guest| Verifier::new(|| Ok(Stream::global()?), &Vm::new(params)?, &guest);
    let own = verifier(app_params(19)?, Guest::builtin()?)?;
    let other_program = verifier(app_params(19)?, Guest::from_elf(EXERCISE)?)?;
    let other_key = verifier(without_grinding(app_params(19)?), Guest::builtin()?)?;
    let (input, other_input) = (Input::default(), Input::from_bytes(&[]));

    // A folder is locked while it is open, so only the same run is refused.
    let scratch = tempfile::tempdir().unwrap();
    let parent = scratch.path().join("partial");
    let runs =
        [(&own, &input), (&other_program, &input), (&other_key, &input), (&own, &other_input)];
    let open = runs.map(|(verifier, input)| Checkpoint::open(&parent, verifier, input).unwrap());
    assert!(matches!(Checkpoint::open(&parent, &own, &input), Err(Error::Busy { .. })));
    drop(open);
    assert!(!parent.exists());
    Ok(())
}

#[test]
fn a_checkpoint_of_format_1_still_resumes() -> Result<()> {
    // One query keeps the file small.
    let mut params = without_grinding(app_params(19)?);
    params.whir.rounds.iter_mut().for_each(|round| round.num_queries = 1);
    let (vm, guest, input) = (Vm::new(params)?, Guest::from_elf(EXERCISE)?, task(0, 12));
    let (prover, scratch) =
        (Prover::new(&Stream::global()?, &vm, &guest)?, tempfile::tempdir().unwrap());
    let verifier = prover.verifier();
    let checkpoint = Checkpoint::open(scratch.path(), &verifier, &input)?;
    let name = "56f2edc814cbb6df1604bf61390e93424957c0acd0faedb389b4ee6acd44ff88/\
                c205c8aabb21078ac863412dee1360a7a3a540ef4e20bd9b6e91a140ac38240a";
    fs::write(scratch.path().join(name), include_bytes!("format-1/segment")).unwrap();

    let progress = checkpoint.prove(&prover, |_| ())?;
    assert_eq!((progress.resumed, progress.proved, checkpoint.app_proof()?.1[0]), (1, 0, 144));
    Ok(())
}

#[test]
fn a_program_is_read_without_the_zeros_that_it_only_claims() -> Result<()> {
    let word = |at: usize| u32::from_le_bytes(EXERCISE[at..at + 4].try_into().unwrap()) as usize;
    let mut headers = (0..usize::from(EXERCISE[44])).map(|index| word(28) + 32 * index);
    let last = headers.rfind(|&header| word(header) == 1).unwrap();
    let claiming = |bytes: u32, flags: u8| {
        let mut elf = EXERCISE.to_vec();
        elf[last + 20..][..4].copy_from_slice(&bytes.to_le_bytes());
        elf[last + 24] = flags;
        Guest::from_elf(&elf)
    };
    let (data, code) = (6, 5);
    assert!(claiming(400 << 20, data)?.executable().init_memory.len() <= EXERCISE.len());
    assert!(claiming(400 << 20, code).unwrap_err().to_string().contains("its segments claim"));
    assert!(claiming(512 << 20, data).unwrap_err().to_string().contains("past the guest's memory"));
    Ok(())
}

#[test]
#[ignore = "needs a GPU to be quick; the GPU bundle runs it"]
fn a_deep_tree_aggregates_to_a_proof_of_the_same_run() -> Result<()> {
    let stream = Stream::global()?;
    if stream.device().info().gpu.is_none() {
        skipped("there is no GPU, and `ci/heavy openvm` aggregates a shallow tree");
        return Ok(());
    }
    let (vm, guest) =
        (Vm::new(app_params(19)?)?.with_segment_memory(TINY_SEGMENTS), Guest::from_elf(EXERCISE)?);
    let (prover, aggregator) = (Prover::new(&stream, &vm, &guest)?, Aggregator::new(&stream, &vm)?);
    let app = prover.prove(&task(0, 8000))?;
    // More than one node at each of the lowest three levels.
    assert!(app.per_segment.len() > 4 * 3 * 3, "{} segments", app.per_segment.len());
    let (proof, verifier, key) = (aggregator.aggregate(&app)?, prover.verifier(), aggregator.key());
    assert_eq!(verifier.verify_stark(&key, &proof)?, verifier.verify(&app)?);

    let alterations: [fn(&mut StarkProof); 3] = [
        |proof| proof.inner.public_values.clear(),
        |proof| proof.inner.whir_proof.final_poly[0] += F::ONE,
        |proof| proof.user_pvs_proof.public_values[0] += F::ONE,
    ];
    for alter in alterations {
        let mut altered = proof.clone();
        alter(&mut altered);
        assert!(matches!(verifier.verify_stark(&key, &altered), Err(Error::FalseProof(_))));
    }
    let other = Verifier::new(|| Ok(stream.clone()), &vm, &Guest::builtin()?)?;
    assert!(matches!(other.verify_stark(&key, &proof), Err(Error::OtherProgram)));
    Ok(())
}
