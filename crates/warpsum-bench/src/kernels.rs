//! Single operations.

use std::time::Instant;

use anyhow::{Result, ensure};
use p3_baby_bear::{BabyBear as F, default_babybear_poseidon2_16};
use p3_symmetric::{CryptographicHasher, PaddingFreeSponge};
use warpsum_device::Stream;
use warpsum_field::Matrix;
use warpsum_hash::{Arithmetic, Poseidon2, RATE, WIDTH};

use crate::{
    Case, Options,
    measurement::{Figures, Measurement, Peer, median},
};

/// Any entry of a large test vector, without storing it.
pub fn noise(index: usize) -> u32 {
    let mixed = (index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((mixed ^ mixed >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 32) as u32
}

pub(crate) fn cases() -> Vec<Case<'static>> {
    let hash = |name, arithmetic| {
        Case::new(name, move |stream, options| hash_rows(stream, arithmetic, options))
    };
    vec![
        Case::new("device/upload", upload),
        hash("hash/rows", None),
        hash("hash/rows-integer", Some(Arithmetic::Integer)),
    ]
}

fn upload(stream: &Stream, options: &Options) -> Result<Measurement> {
    let words: Vec<u32> = (0..1 << 28).map(noise).collect();
    let ours = median(options.runs, || {
        let start = Instant::now();
        let buffer = stream.upload(&words)?;
        stream.synchronize()?;
        let time = start.elapsed();
        ensure!(buffer.to_vec()? == words, "the upload changed a word");
        Ok(Figures { time, ..Figures::default() })
    })?;
    let rate = size_of_val(words.as_slice()) as f64 / ours.time.as_secs_f64() / 1e9;
    Ok(Measurement { ours, peer: Peer::None, note: format!("1 GiB from a Vec at {rate:.1} GB/s") })
}

fn hash_rows(
    stream: &Stream,
    arithmetic: Option<Arithmetic>,
    options: &Options,
) -> Result<Measurement> {
    const ROWS: usize = 1 << 22;
    const COLUMNS: usize = 256;
    /// OpenVM's kernel is not public, so it cannot run here.
    const PEER_PERMUTATIONS_PER_SECOND: f64 = 2.66e9;

    let cell = |index| F::new(noise(index));
    let matrix = Matrix::from_columns(
        stream,
        &Vec::from_iter((0..ROWS * COLUMNS).map(cell)),
        ROWS,
        COLUMNS,
    )?;
    let poseidon2 = arithmetic.into_iter().fold(Poseidon2::standard(), Poseidon2::with_arithmetic);
    let plonky3 = PaddingFreeSponge::<_, WIDTH, RATE, RATE>::new(default_babybear_poseidon2_16());
    let ours = median(options.runs, || {
        let start = stream.record()?;
        let digests = poseidon2.hash_rows(stream, &matrix)?;
        let time = stream.record()?.since(&start)?;
        for (row, digest) in digests.to_vec()?.into_iter().enumerate().step_by(4099) {
            let expected = plonky3.hash_iter((0..COLUMNS).map(|column| cell(column * ROWS + row)));
            ensure!(digest == expected, "row {row} has the wrong hash");
        }
        Ok(Figures { time, ..Figures::default() })
    })?;
    let permutations = (ROWS * COLUMNS / RATE) as f64;
    let note = format!(
        "2^22 x 256 at {:.2} billion permutations a second",
        permutations / ours.time.as_secs_f64() / 1e9
    );
    Ok(Measurement {
        ours,
        peer: Peer::Recorded(1e3 * permutations / PEER_PERMUTATIONS_PER_SECOND),
        note,
    })
}
