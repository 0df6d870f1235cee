//! Our provers' messages in OpenVM's proof types.

use openvm_stark_backend::{
    p3_field::BasedVectorSpace,
    proof::{BatchConstraintProof, GkrLayerClaims, GkrProof, StackingProof, WhirProof},
};
use openvm_stark_sdk::config::baby_bear_poseidon2 as theirs;
use warpsum_hash::{Opening, Openings};
use warpsum_pcs::{reduction, whir};
use warpsum_zerocheck::gkr::{self, LayerProof};

use crate::{
    Config,
    cast::{Cast, F, cast_vec},
};

fn cast_each<T: Cast>(lists: &[Vec<T>]) -> Vec<Vec<T::Twin>> {
    lists.iter().map(|list| cast_vec(list)).collect()
}

/// `witness` is the proof of work before LogUp's challenges.
pub(crate) fn gkr(witness: F, proof: &gkr::Proof<F>) -> GkrProof<Config> {
    let claims = |layer: &LayerProof<F>| {
        let [[p_xi_0, q_xi_0], [p_xi_1, q_xi_1]] = layer.children.cast();
        GkrLayerClaims { p_xi_0, p_xi_1, q_xi_0, q_xi_1 }
    };
    GkrProof {
        logup_pow_witness: witness.cast(),
        q0_claim: proof.denominator.cast(),
        claims_per_layer: proof.layers.iter().map(claims).collect(),
        // The root's children need no sumcheck.
        sumcheck_polys: proof.layers.iter().skip(1).map(|layer| cast_vec(&layer.rounds)).collect(),
    }
}

pub(crate) fn constraints(
    proof: &warpsum_zerocheck::Proof<F>,
) -> (GkrProof<Config>, BatchConstraintProof<Config>) {
    let batch = BatchConstraintProof {
        numerator_term_per_air: proof.logup_sums.iter().map(|sums| sums[0].cast()).collect(),
        denominator_term_per_air: proof.logup_sums.iter().map(|sums| sums[1].cast()).collect(),
        univariate_round_coeffs: cast_vec(&proof.univariate),
        sumcheck_round_polys: cast_each(&proof.rounds),
        column_openings: proof.openings.iter().map(|parts| cast_each(parts)).collect(),
    };
    (gkr(proof.witness, &proof.gkr), batch)
}

pub(crate) fn stacking(proof: &reduction::Proof<F>) -> StackingProof<Config> {
    StackingProof {
        univariate_round_coeffs: cast_vec(&proof.univariate),
        sumcheck_round_polys: cast_vec(&proof.rounds),
        stacking_openings: cast_each(&proof.openings),
    }
}

pub(crate) fn whir(proof: &whir::Proof<F>) -> WhirProof<Config> {
    fn each<T>(trees: &[Openings<F>], read: impl Fn(Opening<'_, F>) -> T) -> Vec<Vec<T>> {
        trees.iter().map(|openings| openings.iter().map(&read).collect()).collect()
    }
    let path = |opening: Opening<'_, F>| cast_vec(opening.path);
    let element = |row: &[F]| theirs::EF::from_basis_coefficients_fn(|i| row[i].cast());
    WhirProof {
        mu_pow_witness: proof.batching_witness.cast(),
        whir_sumcheck_polys: cast_vec(&proof.sumchecks),
        codeword_commits: cast_vec(&proof.roots),
        ood_values: cast_vec(&proof.outside_values),
        folding_pow_witnesses: cast_vec(&proof.folding_witnesses),
        query_phase_pow_witnesses: cast_vec(&proof.query_witnesses),
        initial_round_opened_rows: each(&proof.first_openings, |o| o.rows.map(cast_vec).collect()),
        initial_round_merkle_proofs: each(&proof.first_openings, path),
        codeword_opened_values: each(&proof.later_openings, |o| o.rows.map(element).collect()),
        codeword_merkle_proofs: each(&proof.later_openings, path),
        final_poly: cast_vec(&proof.final_polynomial),
    }
}
