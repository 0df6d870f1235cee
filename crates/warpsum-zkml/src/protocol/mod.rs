//! The proof. `docs/zkml.md` has the argument, in the order of the steps here.

#[cfg(test)]
mod cheating;
mod lookups;
mod opening;
mod placement;
mod projection;
mod prover;
mod residue;
mod sheet;
mod verifier;

use p3_field::{PrimeCharacteristicRing, PrimeField32};
use serde::{Deserialize, Serialize};
use warpsum_files::Format;
use warpsum_hash::{Digest, Poseidon2, RATE};
use warpsum_openvm::standalone::FractionsProof;

use self::opening::Opened;
pub(crate) use self::{
    lookups::{Certificate, Tables},
    sheet::Sheet,
};
use crate::{F, Result, Transcript, input::Batch};

const FORMAT: Format = Format { name: "a zkML proof", magic: *b"WARPZKMP", version: 1 };

/// That an output is a committed model's, on some input.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proof {
    /// The root of the rescaled outputs, and that each of their cells is in its table.
    lookups: Option<(Digest<F>, FractionsProof)>,
    /// For the weights, and then for the rescaled outputs if there are any.
    projections: Vec<Projections>,
    openings: Vec<Opened>,
}

/// For each block of a sheet, its rows times a small matrix.
type Projections = Vec<Vec<i32>>;

impl Proof {
    /// Decodes a proof.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Ok(FORMAT.decode(bytes)?)
    }

    /// The proof's file.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        Ok(FORMAT.encode(self)?)
    }
}

/// A transcript that has seen `parts`, whose lengths the earlier ones fix.
fn begin(purpose: &str, parts: &[&[u8]]) -> Transcript {
    let mut transcript = Transcript::new(Poseidon2::standard());
    observe_bytes(&mut transcript, purpose, parts.iter().copied());
    transcript
}

/// The transcript after the statement. The digests are of whole integers: as field elements, Y + p
/// would draw the same challenges as Y.
fn begin_proof(
    commitment: blake3::Hash,
    batch: &Batch,
    input: blake3::Hash,
    output: Option<blake3::Hash>,
) -> Transcript {
    let sizes = [batch.rows as u64, batch.exponents.len() as u64];
    let parts: [&[u8]; _] = [
        commitment.as_bytes(),
        bytemuck::cast_slice(&sizes),
        bytemuck::cast_slice(&batch.exponents),
        input.as_bytes(),
        output.as_ref().map_or(&[][..], |output| output.as_bytes()),
    ];
    begin("Warpsum zkML 1 statement", &parts)
}

fn observe_bytes<'a>(
    transcript: &mut Transcript,
    purpose: &str,
    parts: impl Iterator<Item = &'a [u8]>,
) {
    let mut hasher = blake3::Hasher::new_derive_key(purpose);
    parts.for_each(|part| _ = hasher.update(part));
    let halves: [u16; 16] = bytemuck::cast(*hasher.finalize().as_bytes());
    transcript.observe(&halves.map(F::from_u16));
}

fn observe_projections(transcript: &mut Transcript, projections: &[Projections]) {
    let parts = projections.iter().flatten().map(|block| bytemuck::cast_slice(block));
    observe_bytes(transcript, "Warpsum zkML 1 projections", parts);
}

fn sample_seed(transcript: &mut Transcript) -> [u8; 32] {
    bytemuck::cast([(); RATE].map(|()| transcript.sample().as_canonical_u32()))
}
