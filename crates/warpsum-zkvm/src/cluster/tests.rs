//! A coordinator among workers that fail or lie.

use std::{os::unix::net::UnixStream, process::Command, thread};

use openvm_stark_backend::p3_field::PrimeCharacteristicRing;
use warpsum_device::Stream;

use super::{
    message::{Kind, Message},
    *,
};
use crate::{Checkpoint, F, Guest, Input, ProvedSegment, Result, Verifier, Vm, app_params, stored};

/// The public values of the built-in guest.
fn prove(mut pool: Pool) -> Result<Vec<u8>> {
    let (vm, guest, input) = (Vm::new(app_params(19)?)?, Guest::builtin()?, Input::default());
    let verifier = Verifier::new(|| Ok(Stream::global()?), &vm, &guest)?;
    let folder = tempfile::tempdir().unwrap();
    let checkpoint = Checkpoint::open(folder.path(), &verifier, &input)?;
    Coordinator::new(&mut pool, (&vm, &guest, &input), false)?.prove(&checkpoint, None, |_| ())?;
    Ok(checkpoint.app_proof()?.1)
}

/// A pool that takes one task at a time, and gives the answers that `answer` makes.
fn pool_of(mut answer: impl FnMut(&Message) -> Option<Vec<u8>> + Send + 'static) -> Pool {
    let (ours, theirs) = UnixStream::pair().unwrap();
    Message::new(Kind::Room, 1, []).write(&theirs).unwrap();
    thread::spawn(move || {
        while let Ok(request) = Message::read(&theirs) {
            if let Some(body) = answer(&request) {
                Message::new(Kind::Proof, request.number, body).write(&theirs).unwrap();
            }
        }
    });
    Pool::relayed(ours).unwrap()
}

#[test]
fn false_proofs_are_refused_until_a_sound_one_comes() -> Result<()> {
    let (worker, theirs) = UnixStream::pair().unwrap();
    thread::spawn(|| serve(theirs, || Ok(Stream::global()?), |error| error.to_string()));
    let (mut sound, (asked, tries)) = (None::<ProvedSegment>, crossbeam_channel::unbounded());
    let pool = pool_of(move |request| {
        if sound.is_none() {
            request.write(&worker).unwrap();
        }
        if request.kind == Kind::Job {
            return None;
        }
        let prove = || stored::decode(&Message::read(&worker).unwrap().body).unwrap();
        let mut segment = sound.get_or_insert_with(prove).clone();
        match request.number {
            1 => segment.proof.whir_proof.final_poly[0] += F::ONE,
            2 => segment.instructions.end += 1,
            _ => {}
        }
        asked.send(()).unwrap();
        stored::encode(&segment).ok()
    });
    assert!(prove(pool)?.starts_with(b"3.14159"));
    assert_eq!(tries.len(), 3);
    Ok(())
}

#[test]
fn a_task_that_always_fails_ends_the_job_with_its_cause() {
    let error = |pool| prove(pool).unwrap_err().to_string();
    let noise = pool_of(|request| (request.kind == Kind::Task).then(|| vec![7; 99]));
    assert_eq!(
        error(noise),
        "segment 0 failed 3 times: a worker's answer was refused: \
         the proof is false: it is cut short or damaged"
    );

    let spawn = |program| Pool::spawn([("the worker".into(), Command::new(program))]);
    let died = "segment 0 failed 3 times: the worker died (exit status: 1)";
    assert_eq!(error(spawn("false").unwrap()), died);
    assert!(spawn("/absent").is_err_and(|e| e.to_string().starts_with("cannot start the worker")));
}
