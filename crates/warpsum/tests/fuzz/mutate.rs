//! Damages a file at random, and hands it to a reader.

use std::{
    env, fs,
    panic::{self, AssertUnwindSafe},
    path::Path,
};

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus as Rng};

const EXTREMES: [u64; 12] =
    [0, 1, 3, 31, 64, 255, 1 << 16, 1 << 28, (1 << 31) - 1, (1 << 32) - 1, 1 << 40, u64::MAX];

fn mutate(bytes: &mut Vec<u8>, rng: &mut Rng) {
    // Headers are short, and matter most.
    let reach =
        if rng.random() { bytes.len() } else { bytes.len().min(1 << rng.random_range(3..14)) };
    let at = rng.random_range(0..reach);
    let end = |len: usize| bytes.len().min(at + len);
    let (extreme, span) =
        (EXTREMES[rng.random_range(0..EXTREMES.len())], at..end(rng.random_range(1..32)));
    match rng.random_range(0..12) {
        0 => bytes.truncate(at + 1),
        1 if span.len() < bytes.len() => _ = bytes.drain(span),
        2 => _ = bytes.splice(at..at, bytes[span].to_vec()),
        3 | 4 => bytes[at] = bytes[rng.random_range(0..bytes.len())],
        5 | 6 => {
            let word = at..end(1 << rng.random_range(0..4));
            bytes[word.clone()].copy_from_slice(&extreme.to_le_bytes()[..word.len()]);
        }
        7..10 => {
            let start = at + bytes[at..].iter().position(u8::is_ascii_digit).unwrap_or(0);
            let digits = bytes[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
            bytes.splice(start..start + digits, extreme.to_string().into_bytes());
        }
        _ => bytes[at] ^= 1 << rng.random_range(0..8),
    }
}

/// `read` must take `sample` from a file called `name`, and must not panic on any of `rounds`
/// damaged copies, or `WARPSUM_FUZZ_EFFORT` times as many. Returns the copies that it takes too.
pub fn fuzz(
    name: &str,
    sample: &[u8],
    rounds: u64,
    read: impl Fn(&Path) -> anyhow::Result<()>,
) -> Vec<Vec<u8>> {
    let folder = tempfile::Builder::new().prefix("warpsum-fuzz").tempdir().unwrap();
    let path = folder.path().join(name);
    let takes = |bytes: &[u8]| fs::write(&path, bytes).map(|()| read(&path)).unwrap();
    takes(sample).unwrap();

    let effort = env::var("WARPSUM_FUZZ_EFFORT").map_or(1, |effort| effort.parse().unwrap());
    let mut taken = Vec::new();
    for seed in 0..rounds * effort {
        let (mut rng, mut bytes) = (Rng::seed_from_u64(seed), sample.to_vec());
        (0..1 + seed % 3).for_each(|_| mutate(&mut bytes, &mut rng));
        match panic::catch_unwind(AssertUnwindSafe(|| takes(&bytes))) {
            Ok(outcome) => taken.extend((outcome.is_ok() && bytes != sample).then_some(bytes)),
            Err(_) => panic!("seed {seed} panics on {name} in {}", folder.keep().display()),
        }
    }
    assert!(taken.len() < (rounds * effort) as usize, "no damage to {name} was noticed");
    taken
}
