//! Proofs in the files that `cargo openvm verify` reads.

use std::{fmt::Display, path::Path};

use openvm_sdk::{
    OPENVM_VERSION,
    types::{VerificationBaselineJson, VersionedVmStarkProof},
};

use crate::{
    AggregationKey, Error, Proof, Result, StarkProof, Verifier, error::vm_error, panics::caught,
    stored,
};

/// Room for several thousand segments.
const MAX_PROOF_BYTES: u64 = 16 << 30;

/// What an `.app.proof` or a `.stark.proof` holds.
#[expect(clippy::large_enum_variant, reason = "there is one at a time")]
pub enum ProofFile {
    /// A proof for each segment.
    App(Proof),
    /// One aggregated proof.
    Stark(StarkProof),
}

impl ProofFile {
    /// Reads either kind, whatever the file is called.
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = warpsum_files::read(path, MAX_PROOF_BYTES)?;
        if let Ok(proof) = stored::from_bitcode(&bytes) {
            return Ok(Self::App(proof));
        }
        let refused = |cause: &dyn Display| Error::ProofFile {
            path: path.to_owned(),
            cause: cause.to_string(),
        };
        let stark: VersionedVmStarkProof = serde_json::from_str(&warpsum_files::as_text(&bytes))
            .map_err(|_| {
                refused(&"it is neither an .app.proof nor a .stark.proof of OpenVM 2.0")
            })?;
        if stark.version != format!("v{OPENVM_VERSION}") {
            let version = stark.version;
            return Err(refused(&format!("it is of OpenVM {version:?}, not v{OPENVM_VERSION}")));
        }
        caught(Error::FalseProof, || stark.try_into().map(Self::Stark).map_err(|e| refused(&e)))
    }

    /// The bytes of the file.
    pub fn encode(self) -> Result<Vec<u8>> {
        match self {
            Self::App(proof) => bitcode::serialize(&proof).map_err(vm_error),
            Self::Stark(proof) => {
                let versioned = VersionedVmStarkProof::new(proof).map_err(vm_error)?;
                serde_json::to_vec_pretty(&versioned).map_err(vm_error)
            }
        }
    }
}

/// Writes the `.baseline.json` that `cargo openvm verify stark` compares a proof with.
pub fn write_baseline(path: &Path, verifier: &Verifier, key: &AggregationKey) -> Result<()> {
    let baseline = VerificationBaselineJson::from(verifier.stark_key(key).baseline);
    Ok(warpsum_files::write_whole(path, &serde_json::to_vec_pretty(&baseline).map_err(vm_error)?)?)
}
