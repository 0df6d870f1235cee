//! `library/zerocheck-N`: a whole zerocheck over 2ᴺ cells of SP1's core chips, beside SP1's GPU
//! prover. Each argument is `N` or `N-skewed`. It prints one line of JSON for each.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use downstream_sp1::{
    cpu, gpu, ours,
    shard::{Chip, Shard, challenger, core_chips},
};
use rand::{Rng, SeedableRng, rngs::StdRng, seq::SliceRandom};
use slop_air::BaseAir;
use slop_challenger::FieldChallenger;
use sp1_hypercube::air::MachineAir;
use warpsum_device::{Stream, wait_for_compilers};

const RUNS: usize = 9;

/// Each chip has a random share of the cells, or if `skewed` a random part of what the others left.
/// SP1's heights are multiples of 32.
fn shard(log_cells: u32, skewed: bool) -> Shard {
    let (chips, mut rng) = (core_chips(), StdRng::seed_from_u64(log_cells.into()));
    let mut shares = Vec::from_iter(chips.iter().map(|_| rng.gen_range(1..100)));
    if skewed {
        let mut left = 1 << 24;
        for share in &mut shares {
            *share = 1 + left * *share / 200;
            left -= *share - 1;
        }
        shares.shuffle(&mut rng);
    }
    let height = |(chip, share): (&Chip, &usize)| {
        let cells = (share << log_cells) / shares.iter().sum::<usize>();
        (cells / (chip.width() + chip.preprocessed_width())).next_multiple_of(32)
    };
    let heights = Vec::from_iter(chips.iter().zip(&shares).map(height));
    let variables = heights.iter().max().map_or(1, |height| height.next_power_of_two().ilog2());
    Shard::random(chips.into_iter().zip(heights), variables)
}

fn median_ms(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1e3
}

fn measure(stream: &Stream, case: &str) -> Result<serde_json::Value> {
    let shard = shard(case.trim_end_matches("-skewed").parse()?, case.ends_with("-skewed"));
    let (prover, columns) = (ours::Prover::new(stream, &shard)?, cpu::columns_at_zeta(&shard));
    let start = Instant::now();
    let expected = cpu::prove(&shard, &columns, &mut challenger());
    let cpu_ms = median_ms(vec![start.elapsed()]);

    let run = || {
        let (mut challenger, start) = (challenger(), Instant::now());
        let outcome = prover.prove(&mut challenger)?;
        // SP1's prover ends by absorbing the openings, so this one does too.
        outcome.openings.iter().flatten().for_each(|&value| challenger.observe_ext_element(value));
        let time = start.elapsed();
        ensure!(outcome == expected, "the proof differs from that of SP1's CPU prover");
        Ok(time)
    };
    let first = run()?;
    wait_for_compilers();
    stream.device().reset_peak();
    let times = (0..=RUNS).map(|_| run()).collect::<Result<Vec<_>>>()?;
    Ok(serde_json::json!({
        "case": format!("library/zerocheck-{case}"),
        "ms": median_ms(times[1..].to_vec()),
        "peer_ms": median_ms(gpu::time(&shard, &columns, RUNS + 1)?.split_off(1)),
        "first_ms": median_ms(vec![first]),
        "cpu_ms": cpu_ms,
        "peak_bytes": stream.device().memory_usage().peak,
        "checked": true,
        "gpu": stream.device().info().name,
    }))
}

fn main() -> Result<()> {
    let (stream, mut cases) = (Stream::global()?, Vec::from_iter(std::env::args().skip(1)));
    if cases.is_empty() {
        cases = ["25", "25-skewed", "28", "28-skewed"].map(String::from).into();
    }
    for case in cases {
        println!("{}", measure(&stream, &case)?);
    }
    Ok(())
}
