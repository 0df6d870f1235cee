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

/// The VM and the guest stay encoded, so that a worker can tell whether it has them already.
#[derive(Serialize, Deserialize)]
pub(super) struct Job {
    pub(super) vm: Vec<u8>,
    pub(super) guest: Vec<u8>,
    input: Vec<Vec<F>>,
    pub(super) aggregates: bool,
    pub(super) max_memory: Option<usize>,
    /// OpenVM leaves this out of an encoded VM.
    pub(super) segment_memory: usize,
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
        let job = Self {
            vm: stored::encode(&VmConfig::new(vm.extensions.clone(), vm.key().params.clone()))?,
            guest: stored::encode(&guest.executable)?,
            input: input.items.clone(),
            aggregates,
            max_memory,
            segment_memory: vm.segment_memory(),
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

    pub(super) fn make_vm(&self) -> Result<Vm> {
        Vm::with_config(stored::decode(&self.vm)?)
    }

    pub(super) fn make_guest(&self) -> Result<Guest> {
        Guest::new(stored::decode(&self.guest)?)
    }

    pub(super) fn into_input(self) -> Input {
        Input { items: self.input }
    }
}
