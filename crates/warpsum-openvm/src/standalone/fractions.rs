//! That some fractions sum to zero.

use openvm_stark_backend::{
    FiatShamirTranscript, proof::GkrProof, verifier::fractional_sumcheck_gkr::verify_gkr,
};
use p3_field::PrimeCharacteristicRing;
use serde::{Deserialize, Serialize};
use warpsum_device::Stream;
use warpsum_hash::Transcript;
use warpsum_zerocheck::gkr::{self, Leaves};

use super::Rejection;
use crate::{
    Config, Error, WarpsumTranscript,
    cast::{Cast, Ext, F, cast_vec},
    proof,
};

/// What OpenVM grinds before LogUp, for 100 bits with fewer than p lookups.
const GRINDING_BITS: usize = 18;

/// A message m has the denominator α + Σ βⁱ·mᵢ.
#[derive(Clone, Copy, Debug)]
pub struct LogUpChallenges {
    /// Drawn first.
    pub alpha: Ext,
    /// Drawn second.
    pub beta: Ext,
}

impl LogUpChallenges {
    fn draw(transcript: &mut Transcript<F>) -> Self {
        Self { alpha: transcript.sample_ext(), beta: transcript.sample_ext() }
    }
}

/// What a [`FractionsProof`] leaves for its verifier to check against the commitments.
#[derive(Clone, Debug)]
pub struct LeafClaims {
    /// Those that the leaves were made with.
    pub challenges: LogUpChallenges,
    /// One coordinate for each bit of a leaf's number, from the lowest.
    pub point: Vec<Ext>,
    /// The numerators' polynomial at the point.
    pub numerator: Ext,
    /// The denominators' polynomial there, padding included.
    pub denominator: Ext,
}

/// That the leaves of one tree, lookups and tables together, sum to zero.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FractionsProof(GkrProof<Config>);

impl FractionsProof {
    /// Grinds, draws the challenges, and proves the `leaves` that they give. Returns the proof and
    /// its point. The transcript must already hold commitments to the messages and their counts.
    pub fn prove(
        stream: &Stream,
        leaves: impl FnOnce(LogUpChallenges) -> warpsum_device::Result<Leaves<F>>,
        transcript: &mut Transcript<F>,
    ) -> Result<(Self, LogUpChallenges, Vec<Ext>), Error> {
        let witness = transcript.grind(stream, GRINDING_BITS)?;
        let challenges = LogUpChallenges::draw(transcript);
        let proved = gkr::prove(leaves(challenges)?, transcript)?;
        Ok((Self(proof::gkr(witness, &proved)), challenges, proved.point))
    }

    /// Checks a tree of `count` leaves, which are padded to the next power of two above that.
    pub fn verify(
        &self,
        count: usize,
        transcript: &mut Transcript<F>,
    ) -> Result<LeafClaims, Rejection> {
        let rejected = |why: &dyn ToString| Rejection::Fractions(why.to_string());
        let depth = count.checked_ilog2().ok_or(Rejection::Shape)? as usize + 1;
        let witness = self.0.logup_pow_witness;
        if !WarpsumTranscript::lend(transcript, |lent| lent.check_witness(GRINDING_BITS, witness)) {
            return Err(rejected(&"the proof of work is wrong"));
        }
        // With a zero denominator the root's numerator can be zero whatever the sum.
        if self.0.q0_claim.cast() == Ext::ZERO {
            return Err(rejected(&"the root's denominator is zero"));
        }
        let challenges = LogUpChallenges::draw(transcript);
        let (numerator, denominator, point) =
            WarpsumTranscript::lend(transcript, |lent| verify_gkr(&self.0, lent, depth))
                .map_err(|_| rejected(&"a layer of their tree is wrong"))?;
        let (numerator, denominator) = (numerator.cast(), denominator.cast());
        Ok(LeafClaims { challenges, point: cast_vec(&point), numerator, denominator })
    }
}
