//! Commitments to plain multilinear polynomials of one height, and their values at a point.

use std::ops::RangeInclusive;

use openvm_stark_backend::{
    StarkProtocolConfig, WhirProximityStrategy, proof::WhirProof, verifier::whir::verify_whir,
};
use openvm_stark_sdk::config::{DEFAULT_K_WHIR, params_with_100_bits_security};
use serde::{Deserialize, Serialize};
use warpsum_device::{Result, Stream, ensure_shape};
use warpsum_hash::{Digest, Transcript};
use warpsum_pcs::{Commitment, Scheme};

use super::Rejection;
use crate::{
    Config, WarpsumTranscript,
    cast::{Cast, Ext, F, cast_vec},
    device::{shape, whir_settings},
    proof,
    transcript::POSEIDON2,
};

/// WHIR with 100 bits of security under unique decoding, so that a commitment which is opened many
/// times holds one set of columns. The code has rate 1/2.
#[derive(Clone, Debug)]
pub struct Whir(Config);

/// The values of a commitment's columns at one point, with their proof.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Opening {
    values: Vec<Ext>,
    proof: WhirProof<Config>,
}

impl Whir {
    /// The heights, as powers of two, that the parameters hold for.
    pub const LOG_HEIGHTS: RangeInclusive<usize> = 11..=24;
    /// The most columns that they hold for.
    pub const MAX_WIDTH: usize = 2048;

    /// For columns of 2^`log_height` rows.
    pub fn new(log_height: usize) -> Result<Self> {
        ensure_shape!(
            Self::LOG_HEIGHTS.contains(&log_height),
            "WHIR takes 2^h rows for h in {:?}, not {log_height}",
            Self::LOG_HEIGHTS
        );
        let (log_blowup, log_skip, degree) = (1, 0, 3);
        let (folding_bits, batching_bits, query_bits) = (5, 15, 16);
        Ok(Self(Config::default_from_params(params_with_100_bits_security(
            log_blowup,
            log_skip,
            log_height,
            Self::MAX_WIDTH,
            folding_bits,
            batching_bits,
            WhirProximityStrategy::UniqueDecoding,
            degree,
            query_bits,
            DEFAULT_K_WHIR,
        ))))
    }

    /// What commits under these parameters.
    pub fn scheme(&self, stream: &Stream) -> Result<Scheme<F>> {
        Scheme::new(stream, shape(self.0.params()), POSEIDON2.clone())
    }

    /// Absorbs the columns' `values` at `point`, and proves them. The transcript must have drawn the
    /// point, or hold it already.
    pub fn open(
        &self,
        (scheme, commitment): (&Scheme<F>, &Commitment<F>),
        (point, values): (&[Ext], Vec<Ext>),
        transcript: &mut Transcript<F>,
    ) -> Result<Opening> {
        transcript.observe(&commitment.root());
        transcript.observe_ext(&values);
        let opened =
            scheme.open(&whir_settings(self.0.params()), &[commitment], point, transcript)?;
        Ok(Opening { values, proof: proof::whir(&opened) })
    }

    /// Returns the values at `point` of the `width` columns under `root`. The transcript must have
    /// drawn the point, or hold it already.
    pub fn verify<'a>(
        &self,
        (root, width): (Digest<F>, usize),
        point: &[Ext],
        Opening { values, proof }: &'a Opening,
        transcript: &mut Transcript<F>,
    ) -> Result<&'a [Ext], Rejection> {
        let fits = (1..=Self::MAX_WIDTH).contains(&width)
            && values.len() == width
            && point.len() == self.0.params().log_stacked_height();
        if !fits || !self.has_shape(proof, width) {
            return Err(Rejection::Shape);
        }
        transcript.observe(&root);
        transcript.observe_ext(values);
        WarpsumTranscript::lend(transcript, |lent| {
            verify_whir(lent, &self.0, proof, &[cast_vec(values)], &[root.cast()], &cast_vec(point))
        })
        .map_err(|error| Rejection::Opening(error.to_string()))?;
        Ok(values)
    }

    fn has_shape(&self, proof: &WhirProof<Config>, width: usize) -> bool {
        fn each<T>(lists: &[Vec<T>], count: usize, len: usize) -> bool {
            lists.len() == count && lists.iter().all(|list| list.len() == len)
        }
        // Every field is named, so that a new one cannot go unchecked.
        let WhirProof {
            mu_pow_witness: _,
            whir_sumcheck_polys,
            codeword_commits,
            ood_values,
            folding_pow_witnesses,
            query_phase_pow_witnesses,
            initial_round_opened_rows,
            initial_round_merkle_proofs,
            codeword_opened_values,
            codeword_merkle_proofs,
            final_poly,
        } = proof;
        let params = self.0.params();
        let (rounds, fold) = (params.num_whir_rounds(), params.k_whir());
        let queries = |round: usize| params.whir.rounds[round].num_queries;
        let depth = |round| params.log_stacked_height() + params.log_blowup - fold - round;
        let ([rows], [paths]) = (&initial_round_opened_rows[..], &initial_round_merkle_proofs[..])
        else {
            return false;
        };
        let later = [codeword_commits.len(), ood_values.len()];
        [whir_sumcheck_polys.len(), folding_pow_witnesses.len()] == [rounds * fold; 2]
            && query_phase_pow_witnesses.len() == rounds
            && final_poly.len() == 1 << params.log_final_poly_len()
            && later == [rounds - 1; 2]
            && later == [codeword_opened_values.len(), codeword_merkle_proofs.len()]
            && rows.len() == queries(0)
            && rows.iter().all(|leaf| each(leaf, 1 << fold, width))
            && each(paths, queries(0), depth(0))
            && (1..rounds).all(|round| {
                each(&codeword_opened_values[round - 1], queries(round), 1 << fold)
                    && each(&codeword_merkle_proofs[round - 1], queries(round), depth(round))
            })
    }
}
