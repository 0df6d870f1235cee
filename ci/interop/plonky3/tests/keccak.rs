//! On the device that `WARPSUM_DEVICE` names.

use anyhow::Result;
use downstream_plonky3::{baby_bear, koala_bear};
use warpsum_device::Stream;

#[test]
fn the_proof_equals_the_stock_provers_and_its_verifier_accepts_it() -> Result<()> {
    // The taller trace goes to the device in more than one piece.
    baby_bear::Provers::new(&Stream::global()?).compare(12)?;
    koala_bear::Provers::new(&Stream::global()?).compare(6).map(drop)
}
