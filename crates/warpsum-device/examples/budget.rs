//! Runs out of a memory budget, carries on, and reads a buffer from a second stream.

use warpsum_device::{Device, DeviceChoice, Result};

fn main() -> Result<()> {
    let device = Device::open(DeviceChoice::from_env()?)?;
    device.set_budget(1 << 20);
    let (stream, other) = (device.stream()?, device.stream()?);
    if let Err(error) = stream.alloc::<u32>(1 << 20) {
        println!("{device}: {error}");
    }
    let squares = stream.upload(&Vec::from_iter((0..1000u32).map(|i| i * i)))?;
    println!("{:?}, {:?}", other.download(squares.span().slice(10..13))?, device.memory_usage());
    Ok(())
}
