//! What a model's owner publishes.

use serde::{Deserialize, Serialize};
use warpsum_files::Format;
use warpsum_hash::Digest;

use crate::{
    Error, F, LayerInfo, Result,
    description::Description,
    protocol::{Certificate, Sheet, Tables},
};

const FORMAT: Format = Format { name: "a zkML commitment", magic: *b"WARPZKMC", version: 1 };

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Published {
    pub(crate) description: Description,
    pub(crate) root: Digest<F>,
    pub(crate) certificate: Certificate,
}

/// A model's shapes and scales, and the root of its weights.
///
/// Soundness rests on a certificate that every weight has 16 bits. There is no way to get a
/// `Commitment` but to make that certificate or to verify it.
#[derive(Clone, Debug)]
pub struct Commitment {
    pub(crate) published: Published,
    pub(crate) digest: blake3::Hash,
}

pub(crate) fn digest(description: &Description, root: Digest<F>) -> Result<blake3::Hash> {
    Ok(blake3::hash(&FORMAT.encode(&(description, root))?))
}

impl Commitment {
    pub(crate) fn certify(
        description: Description,
        sheet: &Sheet,
        tables: &Tables,
    ) -> Result<Self> {
        let (root, digest) = (sheet.root(), digest(&description, sheet.root())?);
        let certificate = Certificate::prove(digest, sheet, tables)?;
        Ok(Self { published: Published { description, root, certificate }, digest })
    }

    pub(crate) fn checked(published: Published) -> Result<Self> {
        let Published { description, root, certificate } = &published;
        description.check()?;
        let (placement, digest) = (description.weight_placement()?, digest(description, *root)?);
        certificate.verify(digest, &placement, *root).map_err(Error::FalseCertificate)?;
        Ok(Self { published, digest })
    }

    /// Decodes a commitment, and verifies its certificate.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::checked(FORMAT.decode(bytes)?)
    }

    /// The commitment with its certificate.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        Ok(FORMAT.encode(&self.published)?)
    }

    /// Names the weights, shapes and scales in 32 bytes, to compare with what the owner published.
    pub fn digest(&self) -> [u8; 32] {
        self.digest.into()
    }

    /// Its layers, in order.
    pub fn layers(&self) -> &[LayerInfo] {
        &self.published.description.layers
    }

    pub(crate) fn description(&self) -> &Description {
        &self.published.description
    }
}
