use std::{ops::Range, sync::Arc};

use crossbeam_channel::{Receiver, unbounded};
use openvm_stark_backend::{
    StarkEngine,
    prover::{
        CommittedTraceData, DeviceDataTransporter, DeviceMultiStarkProvingKey, ProvingContext,
    },
};
use parking_lot::{Mutex, RwLock};
use tracing::info_span;
use warpsum_device::Stream;
use warpsum_openvm::{WarpsumBackend, WarpsumEngine};

use crate::{
    Error, Guest, Input, Proof, ProvedSegment, Result, SegmentProof, Sink, Verifier, Vm,
    crew::{Crew, Failure},
    error::vm_error,
    execution::{Executor, Plan, instructions_of},
    panics::both,
    pipeline::{self, Keep},
    traces::{Generators, TraceMaker, transfer, with_maker},
};

/// Proves runs of one guest. The key and the program's commitment stay on the device between runs.
pub struct Prover<'a> {
    executor: Executor<'a>,
    keys: Arc<Keys>,
    program: CommittedTraceData<WarpsumBackend>,
}

/// What the provers of one VM on one device have in common, whatever their guests.
pub(crate) struct Keys {
    generators: Generators,
    engine: WarpsumEngine,
    key: DeviceMultiStarkProvingKey<WarpsumBackend>,
}

impl Keys {
    pub(crate) fn new(engine: &WarpsumEngine, stream: &Stream, vm: &Vm) -> Result<Arc<Self>> {
        let key =
            || Ok(info_span!("key").in_scope(|| engine.device().transport_pk_to_device(vm.key())));
        let (key, generators) = both(Error::Vm, key, || Generators::for_device(stream))?;
        Ok(Arc::new(Self { generators, engine: engine.clone(), key }))
    }
}

pub(crate) fn commit_program(
    engine: &WarpsumEngine,
    guest: &Guest,
) -> Result<CommittedTraceData<WarpsumBackend>> {
    let _phase = info_span!("program").entered();
    Ok(engine.device().commit_cached(engine.device().upload_rows(&guest.trace())?)?)
}

/// Proves traces that have one cached trace among them.
pub(crate) fn prove_traces<T: TraceMaker>(
    _maker: &T,
    (engine, key): (&WarpsumEngine, &DeviceMultiStarkProvingKey<WarpsumBackend>),
    cached: &CommittedTraceData<WarpsumBackend>,
    made: ProvingContext<T::Backend>,
) -> Result<SegmentProof> {
    /// Proofs share this, until one runs out of memory and is tried again alone.
    static TURN: RwLock<()> = RwLock::new(());
    let load = || transfer(&made, |_| Ok(cached.clone()), |trace| T::load(engine.device(), trace));
    let prove = || Ok(engine.prove(key, load()?)?);
    let room = |outcome: &Result<_>| outcome.as_ref().err().and_then(Error::room);

    let shared = TURN.read();
    let outcome = prove();
    drop(shared);
    if room(&outcome).is_none() {
        return outcome;
    }
    let _alone = TURN.write();
    let outcome = prove();
    let Some(available) = room(&outcome) else { return outcome };
    Err(Error::Memory { needed: engine.least_memory(key, &load()?)?, available })
}

impl<'a> Prover<'a> {
    /// Compiles the VM's constraints and commits to the guest's code.
    pub fn new(stream: &Stream, vm: &'a Vm, guest: &'a Guest) -> Result<Self> {
        let engine = WarpsumEngine::on(stream, vm.key().params.clone())?;
        Self::set_up(&engine, vm, guest, || Keys::new(&engine, stream, vm))
    }

    /// Only commits to the guest's code.
    pub(crate) fn with_keys(keys: &Arc<Keys>, vm: &'a Vm, guest: &'a Guest) -> Result<Self> {
        Self::set_up(&keys.engine, vm, guest, || Ok(keys.clone()))
    }

    fn set_up(
        engine: &WarpsumEngine,
        vm: &'a Vm,
        guest: &'a Guest,
        keys: impl FnOnce() -> Result<Arc<Keys>> + Send,
    ) -> Result<Self> {
        let executor = || info_span!("program").in_scope(|| Executor::new(vm, guest));
        let ((executor, program), keys) =
            both(Error::Vm, || both(Error::Vm, executor, || commit_program(engine, guest)), keys)?;
        Ok(Self { executor, keys, program })
    }

    /// Runs the guest and proves the run.
    pub fn prove(&self, input: &Input) -> Result<Proof> {
        let all = Mutex::default();
        self.prove_segments(input, &all)?;
        let mut segments: Vec<ProvedSegment> = all.into_inner();
        segments.sort_by_key(|segment| segment.instructions.start);
        join(segments)
    }

    /// Runs the guest, and proves the segments that `sink` wants.
    pub fn prove_segments(&self, input: &Input, sink: &dyn Sink) -> Result<()> {
        let (keep, failure) = (|(), segment| sink.keep(segment), Failure::new());
        Crew::run(&failure, |crew| {
            let (to_pipeline, plans) = unbounded();
            crew.spawn("meter", move || {
                for plan in crew.unless_failed(self.executor.plans(input)) {
                    let plan = plan?;
                    if sink.wants(&instructions_of(&plan)) {
                        _ = to_pipeline.send(((), plan));
                    }
                }
                Ok(())
            });
            self.prove_plans(crew, input, plans, &keep)
        });
        failure.into_result()
    }

    /// Proves segments of a run that is metered elsewhere, until their sender hangs up.
    pub(crate) fn prove_plans<'scope, L: Send + 'scope>(
        &'scope self,
        crew: Crew<'scope, '_>,
        input: &'scope Input,
        plans: Receiver<(L, Plan)>,
        keep: &'scope Keep<'_, L>,
    ) -> Result<()> {
        let Keys { generators, engine, key } = &*self.keys;
        with_maker!(generators, |maker| {
            let prove = |traces| prove_traces(maker, (engine, key), &self.program, traces);
            pipeline::run(crew, maker, (&self.executor, input), plans, keep, prove)
        })
    }

    /// A verifier for the same guest, which need not commit to it again.
    pub fn verifier(&self) -> Verifier {
        Verifier::with_commitment(self.executor.vm, self.executor.guest, &self.program.commitment)
    }
}

impl Sink for Mutex<Vec<ProvedSegment>> {
    fn wants(&self, _instructions: &Range<u64>) -> bool {
        true
    }

    fn keep(&self, segment: ProvedSegment) -> Result<()> {
        self.lock().push(segment);
        Ok(())
    }
}

/// The app proof of a run whose segments these are, in order.
pub(crate) fn join(mut segments: Vec<ProvedSegment>) -> Result<Proof> {
    let public_values = segments.last_mut().and_then(|last| last.public_values.take());
    Ok(Proof {
        user_public_values: public_values.ok_or_else(|| vm_error("the run did not end"))?,
        per_segment: segments.into_iter().map(|segment| segment.proof).collect(),
    })
}
