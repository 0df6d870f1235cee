//! A device that runs out of memory.

use warpsum_device::{Device, DeviceChoice, testing::fail_each_allocation};
use warpsum_zkml::{Model, Scales};

use crate::{Result, array, layer, proved};

#[test]
fn every_allocation_of_a_proof_may_fail_and_the_next_one_verifies() -> Result {
    let stream = Device::open(DeviceChoice::from_env()?)?.stream()?;
    let (model, x) =
        (Model::layer(&stream, &layer(1, [5, 3]), Scales::default())?, array(2, &[2, 5])?);
    let expected = proved(&model, &x)?;
    let (y, failures) = fail_each_allocation(stream.device(), || proved(&model, &x));
    assert!(y == expected && failures > 20, "{failures}");
    Ok(())
}
