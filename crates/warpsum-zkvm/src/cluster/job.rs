//! What workers are told to prove. Only the coordinator and the workers read these.

use serde::{Deserialize, Serialize};
use warpsum_files::Format;

use super::message::{Kind, MAX_BODY_BYTES, Message};
use crate::{
    Error, F, Guest, Input, Result, SegmentProof, Vm, VmConfig, error::vm_error, execution::Plan,
    stored,
};

/// Its version covers the orders and their answers too.
const FORMAT: Format = Format { name: "a job", magic: *b"wsum-job", version: 2 };

/// The VM, its segments' memory (which OpenVM does not encode), and the most memory to use.
type Setup = (VmConfig, usize, Option<usize>);

/// The setup and the guest stay encoded, so that a worker can tell whether it has them already.
#[derive(Serialize, Deserialize)]
pub(super) struct Job {
    pub(super) setup: Vec<u8>,
    pub(super) guest: Vec<u8>,
    input: Vec<Vec<F>>,
    pub(super) aggregates: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Order {
    /// Answered with a [`ProvedSegment`](crate::ProvedSegment).
    Segment(Plan),
    /// Answered with a [`SegmentProof`].
    Node { level: usize, children: Vec<SegmentProof> },
}

impl Job {
    pub(super) fn message(
        vm: &Vm,
        guest: &Guest,
        input: &Input,
        aggregates: bool,
        max_memory: Option<usize>,
    ) -> Result<Message> {
        let config = VmConfig::new(vm.extensions.clone(), vm.key().params.clone());
        let setup: Setup = (config, vm.segment_memory(), max_memory);
        let job = Self {
            setup: stored::encode(&setup)?,
            guest: stored::encode(&guest.executable)?,
            input: input.items.clone(),
            aggregates,
        };
        let body = FORMAT.encode(&job).map_err(vm_error)?;
        if body.len() > MAX_BODY_BYTES {
            return Err(Error::Input(format!(
                "with the program it encodes to {} MiB, and workers take at most {} MiB",
                body.len() >> 20,
                MAX_BODY_BYTES >> 20
            )));
        }
        Ok(Message::new(Kind::Job, 0, body))
    }

    pub(super) fn read(message: &Message) -> Result<Self> {
        FORMAT.decode(&message.body).map_err(|cause| {
            Error::Workers(format!("a worker cannot read its job, as {cause}; install one version"))
        })
    }

    /// With the most memory to use.
    pub(super) fn make_vm(&self) -> Result<(Vm, Option<usize>)> {
        let (config, segment_memory, max_memory): Setup = stored::decode(&self.setup)?;
        Ok((Vm::with_config(config)?.with_segment_memory(segment_memory), max_memory))
    }

    pub(super) fn make_guest(&self) -> Result<Guest> {
        Guest::new(stored::decode(&self.guest)?)
    }

    pub(super) fn into_input(self) -> Input {
        Input { items: self.input }
    }
}
