//! What `--device` and `--max-memory` name.

use std::{cell::LazyCell, str::FromStr};

use warpsum_device::{Device, DeviceChoice, Stream, gpu_count};
use warpsum_zkvm::MemoryLimit;

/// The device that this process uses, and how much of its memory.
#[derive(Clone, Copy)]
pub struct Target {
    pub choice: DeviceChoice,
    pub max_memory: Option<usize>,
}

impl Target {
    /// Says which device it is.
    pub fn open(self) -> warpsum_device::Result<Stream> {
        self.open_with_limit().map(|(stream, _)| stream)
    }

    pub fn open_with_limit(self) -> warpsum_device::Result<(Stream, MemoryLimit)> {
        let device = Device::open(self.choice)?;
        eprintln!("device: {device}");
        let limit = MemoryLimit::free_on(&device)?.at_most(self.max_memory);
        device.set_budget(limit.budget());
        Ok((device.stream()?, limit))
    }

    /// For a verifier, which needs a device only for commitments that are not yet in the cache.
    pub fn open_if_needed(self) -> impl Fn() -> warpsum_zkvm::Result<Stream> {
        let stream = LazyCell::new(move || self.open());
        move || Ok(LazyCell::force(&stream).clone()?)
    }
}

/// One device, or a worker on each of several.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Devices {
    One(DeviceChoice),
    List(Vec<DeviceChoice>),
    AllGpus,
}

impl Devices {
    /// The one that a command uses if it has no workers.
    pub fn first(&self) -> DeviceChoice {
        match self {
            Self::One(device) => *device,
            Self::List(devices) => devices.first().copied().unwrap_or_default(),
            Self::AllGpus => DeviceChoice::Cuda(0),
        }
    }

    /// A device for each worker, if there are to be workers. With no GPU, `cuda:all` is `cuda:0`,
    /// whose error says why there is none.
    pub fn of_workers(&self) -> Option<Vec<DeviceChoice>> {
        match self {
            Self::One(_) => None,
            Self::List(devices) => Some(devices.clone()),
            Self::AllGpus => Some((0..gpu_count().max(1)).map(DeviceChoice::Cuda).collect()),
        }
    }
}

impl FromStr for Devices {
    type Err = String;

    fn from_str(names: &str) -> Result<Self, String> {
        if names == "cuda:all" {
            return Ok(Self::AllGpus);
        }
        let parse = |name: &str| {
            name.trim()
                .parse()
                .map_err(|error| format!("{error}, cuda:all, or a list like cuda:0,cuda:2"))
        };
        let devices = names.split(',').map(parse).collect::<Result<Vec<_>, _>>()?;
        Ok(if let [one] = devices[..] { Self::One(one) } else { Self::List(devices) })
    }
}
