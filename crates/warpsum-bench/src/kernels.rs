//! Single operations.

use std::time::Instant;

use anyhow::{Result, ensure};
use p3_symmetric::{CryptographicHasher, PaddingFreeSponge};
use rayon::prelude::*;
use warpsum_device::Stream;
use warpsum_field::{BabyBear, KoalaBear, Matrix};
use warpsum_hash::{Arithmetic, HashField, Poseidon2, RATE, WIDTH};

use crate::{
    Case, Options,
    measurement::{Figures, Measurement, Peer, median},
};

/// Any entry of a large test vector, without storing it.
pub fn noise(index: usize) -> u32 {
    let mixed = (index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((mixed ^ mixed >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 32) as u32
}

/// Billions of permutations a second on an H100. Neither peer's kernel can be called alone.
const OPENVM_RATE: f64 = 2.66;
const SP1_RATE: f64 = 3.37;

pub(crate) fn cases() -> Vec<Case<'static>> {
    fn hash<F: HashField>(
        name: &str,
        poseidon2: Poseidon2<F>,
        peer_rate: f64,
    ) -> [Case<'static>; 2] {
        let integer = poseidon2.clone().with_arithmetic(Arithmetic::Integer);
        [(name.to_owned(), poseidon2), (format!("{name}-integer"), integer)].map(
            |(name, poseidon2)| {
                Case::new(name, move |stream, options| {
                    hash_rows(stream, &poseidon2, peer_rate, options)
                })
            },
        )
    }
    let sp1 = Poseidon2::with_sp1_layer(KoalaBear::standard_constants())
        .expect("the constants are KoalaBear's");
    let hashes = [
        hash("hash/rows", Poseidon2::<BabyBear>::standard(), OPENVM_RATE),
        hash("library/hash-sp1", sp1, SP1_RATE),
        hash("library/hash-koala-bear", Poseidon2::<KoalaBear>::standard(), SP1_RATE),
    ];
    [Case::new("device/upload", upload)].into_iter().chain(hashes.into_iter().flatten()).collect()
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

fn hash_rows<F: HashField>(
    stream: &Stream,
    poseidon2: &Poseidon2<F>,
    peer_rate: f64,
    options: &Options,
) -> Result<Measurement> {
    const ROWS: usize = 1 << 22;
    const COLUMNS: usize = 256;

    let cell = |index| F::from_u32(noise(index));
    let cells = Vec::from_par_iter((0..ROWS * COLUMNS).into_par_iter().map(cell));
    let matrix = Matrix::from_columns(stream, &cells, ROWS, COLUMNS)?;
    let on_host = PaddingFreeSponge::<_, WIDTH, RATE, RATE>::new(poseidon2.clone());
    let ours = median(options.runs, || {
        let start = stream.record()?;
        let digests = poseidon2.hash_rows(stream, &matrix)?;
        let time = stream.record()?.since(&start)?;
        for (row, digest) in digests.to_vec()?.into_iter().enumerate().step_by(4099) {
            let expected = on_host.hash_iter((0..COLUMNS).map(|column| cell(column * ROWS + row)));
            ensure!(digest == expected, "row {row} has the wrong hash");
        }
        Ok(Figures { time, ..Figures::default() })
    })?;
    let permutations = (ROWS * COLUMNS / RATE) as f64;
    let note = format!(
        "2^22 x 256 at {:.2} billion permutations a second",
        permutations / ours.time.as_secs_f64() / 1e9
    );
    Ok(Measurement { ours, peer: Peer::Recorded(permutations / peer_rate / 1e6), note })
}
