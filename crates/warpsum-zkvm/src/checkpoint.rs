//! Keeps a run's segments on disk as they are proved, so that a killed run can go on from them.

use std::{
    fs::{self, File, TryLockError},
    ops::Range,
    path::{Path, PathBuf},
};

use parking_lot::{Mutex, MutexGuard};
use rayon::prelude::*;
use serde::{Serialize, de::DeserializeOwned};
use warpsum_device::Cache;
use warpsum_files::Error as FileError;

use crate::{
    Aggregator, Error, Input, Proof, ProvedSegment, Prover, PublicValues, Result, SegmentProof,
    Sink, StarkProof, Verifier,
    aggregation::{Part, stark_proof},
    prover::join,
    stored,
};

/// How far a run has got. The totals grow until the guest has been run to its end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    /// The instructions so far.
    pub instructions: u64,
    /// The segments so far.
    pub segments: usize,
    /// Those that an earlier process proved.
    pub resumed: usize,
    /// Those that this one has.
    pub proved: usize,
    /// The instructions in those.
    pub proved_instructions: u64,
}

/// The verified segments of one run of one program under one key, and any nodes that workers proved.
///
/// They lie in a folder that is named by a hash of those three, so another run never finds them.
pub struct Checkpoint<'a> {
    verifier: &'a Verifier,
    input: &'a Input,
    folder: PathBuf,
    proofs: Cache,
    state: Mutex<State>,
    _lock: File,
}

#[derive(Default)]
struct State {
    progress: Progress,
    cuts: Vec<Range<u64>>,
}

struct Watched<'a, W>(&'a Checkpoint<'a>, W);

impl<'a> Checkpoint<'a> {
    /// Opens this run's folder inside `parent`, and makes both if need be. Either is removed
    /// again if it is empty when the checkpoint is dropped.
    pub fn open(parent: &Path, verifier: &'a Verifier, input: &'a Input) -> Result<Self> {
        let run = stored::name("run", &(verifier.identity(), &input.items))?;
        let folder = parent.join(run.to_string());
        let unwritable = |cause| FileError::Write { path: parent.to_owned(), cause };
        let lock =
            fs::create_dir_all(&folder).and_then(|()| File::open(&folder)).map_err(unwritable)?;
        // Some network file systems have no locks, and the run is sound without one.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            return Err(Error::Busy { folder: parent.to_owned() });
        }
        let (proofs, state) = (Cache::at(folder.clone()), Mutex::default());
        Ok(Self { verifier, input, folder, proofs, state, _lock: lock })
    }

    /// Proves the segments that are not yet here, and calls `watch` at every step.
    pub fn prove(&self, prover: &Prover<'_>, watch: impl Fn(Progress) + Sync) -> Result<Progress> {
        self.fill(watch, |sink| prover.prove_segments(self.input, sink))
    }

    /// The same, however `prove` comes by the proofs.
    pub(crate) fn fill(
        &self,
        watch: impl Fn(Progress) + Sync,
        prove: impl FnOnce(&dyn Sink) -> Result<()>,
    ) -> Result<Progress> {
        *self.state() = State::default();
        prove(&Watched(self, watch))?;
        Ok(self.state().progress)
    }

    /// After [`prove`](Self::prove): the app proof, which is verified, and its public values.
    pub fn app_proof(&self) -> Result<(Proof, Vec<u8>)> {
        let cuts = self.state().cuts.clone();
        let proof = join(cuts.par_iter().map(|cut| self.read(cut)).collect::<Result<_>>()?)?;
        self.verifier.verify_chain(&proof).map(|public_values| (proof, public_values))
    }

    /// After [`prove`](Self::prove): the aggregated proof. Only a few segments are in memory at once.
    pub fn stark_proof(&self, aggregator: &Aggregator) -> Result<StarkProof> {
        let cuts = self.state().cuts.clone();
        let proofs_of =
            |group: Range<usize>| cuts[group].iter().map(|cut| Ok(self.read(cut)?.proof)).collect();
        aggregator.aggregate_each(cuts.len(), proofs_of, self.public_values()?)
    }

    /// The aggregated proof whose root is here.
    pub(crate) fn stark_proof_at(&self, root: &Part) -> Result<StarkProof> {
        Ok(stark_proof(self.proof_at(root)?, self.public_values()?))
    }

    pub(crate) fn proof_at(&self, Part { level, instructions, .. }: &Part) -> Result<SegmentProof> {
        match level {
            0 => Ok(self.read(instructions)?.proof),
            _ => self.load(&node_kind(*level), instructions),
        }
    }

    pub(crate) fn keep_node(&self, node: &Part, verified: &SegmentProof) -> Result<()> {
        self.store(&node_kind(node.level), &node.instructions, verified)
    }

    /// Deletes the segments, once the proof is safe elsewhere or the guest is known to fail.
    pub fn remove(self) -> Result<()> {
        fs::remove_dir_all(&self.folder)
            .map_err(|cause| FileError::Write { path: self.folder.clone(), cause }.into())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    fn public_values(&self) -> Result<PublicValues> {
        let last = self.state().cuts.last().map(|cut| self.read(cut)).transpose()?;
        Ok(join(Vec::from_iter(last))?.user_public_values)
    }

    fn read(&self, cut: &Range<u64>) -> Result<ProvedSegment> {
        self.load("segment", cut)
    }

    fn load<T: DeserializeOwned>(&self, kind: &str, cut: &Range<u64>) -> Result<T> {
        let lost = || {
            FileError::reading(&self.folder, format!("the {kind} of instructions {cut:?} is gone"))
        };
        stored::decode(&self.proofs.read(stored::name(kind, cut)?).ok_or_else(lost)?)
    }

    fn store(&self, kind: &str, cut: &Range<u64>, proof: &impl Serialize) -> Result<()> {
        Ok(self.proofs.write(stored::name(kind, cut)?, &stored::encode(proof)?)?)
    }
}

fn node_kind(level: usize) -> String {
    format!("level {level} node")
}

/// Leaves no empty folder behind.
impl Drop for Checkpoint<'_> {
    fn drop(&mut self) {
        self.folder.ancestors().take(2).for_each(|folder| _ = fs::remove_dir(folder));
    }
}

impl<W: Fn(Progress) + Sync> Sink for Watched<'_, W> {
    fn wants(&self, cut: &Range<u64>) -> bool {
        let kept =
            self.0.read(cut).and_then(|kept| self.0.verifier.verify_segment(&kept.proof)).is_ok();
        let State { progress, cuts } = &mut *self.0.state();
        cuts.push(cut.clone());
        (progress.instructions, progress.segments) = (cut.end, cuts.len());
        progress.resumed += usize::from(kept);
        self.1(*progress);
        !kept
    }

    fn keep(&self, segment: ProvedSegment) -> Result<()> {
        self.0.verifier.verify_segment(&segment.proof)?;
        self.0.store("segment", &segment.instructions, &segment)?;
        let progress = &mut self.0.state().progress;
        progress.proved += 1;
        progress.proved_instructions += segment.instructions.end - segment.instructions.start;
        self.1(*progress);
        Ok(())
    }
}
