//! The provers against direct formulas, on the device that `WARPSUM_DEVICE` names. Whole proofs are
//! compared with OpenVM's in `warpsum-openvm`, and with SP1's in `ci/interop`.

mod gkr;
mod padded;
mod swirl;

use warpsum_field::Ext;
use warpsum_hash::{HashField, Poseidon2, Transcript};

fn transcript<F: HashField>() -> Transcript<F> {
    Transcript::new(Poseidon2::standard())
}

/// The multilinear extension of `values` at `point`.
fn extension<F: HashField>(values: impl Iterator<Item = Ext<F>>, point: &[Ext<F>]) -> Ext<F> {
    let fold = |values: Vec<Ext<F>>, &r: &Ext<F>| {
        values.chunks(2).map(|p| p[0] + (p[1] - p[0]) * r).collect()
    };
    point.iter().fold(values.collect(), fold)[0]
}
