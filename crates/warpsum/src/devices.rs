//! What `--device` names.

use std::str::FromStr;

use warpsum_device::{DeviceChoice, gpu_count};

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
