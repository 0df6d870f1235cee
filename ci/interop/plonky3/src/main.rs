//! `adapter/uni-stark`: Keccak from its trace on the host to its proof, transfers included, beside
//! stock Plonky3 on all cores. The arguments are heights, as powers of two. It prints a line of JSON
//! for each height and field.

use std::time::Duration;

use anyhow::Result;
use downstream_plonky3::{Times, baby_bear, koala_bear};
use p3_field::{Field, PackedValue};
use warpsum_device::Stream;

const RUNS: usize = 3;

fn report(stream: &Stream, case: String, compare: impl Fn() -> Result<Times>) -> Result<()> {
    let times = (0..RUNS).map(|_| compare()).collect::<Result<Vec<_>>>()?;
    let median_ms = |time: fn(&Times) -> Duration| {
        let mut sorted = Vec::from_iter(times.iter().map(time));
        sorted.sort();
        sorted[RUNS / 2].as_secs_f64() * 1e3
    };
    let line = serde_json::json!({
        "case": case,
        "ms": median_ms(|times| times.ours),
        "peer_ms": median_ms(|times| times.stock),
        "peer_lanes": <p3_baby_bear::BabyBear as Field>::Packing::WIDTH,
        "peak_bytes": stream.device().memory_usage().peak,
        "checked": true,
        "gpu": stream.device().info().name,
    });
    println!("{line}");
    Ok(())
}

fn main() -> Result<()> {
    let stream = Stream::global()?;
    let (baby_bear, koala_bear) =
        (baby_bear::Provers::new(&stream), koala_bear::Provers::new(&stream));
    let heights =
        std::env::args().skip(1).map(|height| height.parse()).collect::<Result<Vec<usize>, _>>()?;
    for &log_rows in if heights.is_empty() { &[18][..] } else { &heights } {
        report(&stream, format!("adapter/uni-stark-{log_rows}"), || baby_bear.compare(log_rows))?;
        report(&stream, format!("adapter/uni-stark-{log_rows}-koala-bear"), || {
            koala_bear.compare(log_rows)
        })?;
    }
    Ok(())
}
