use std::{env, fmt, str::FromStr};

use crate::{Error, Result};

/// Which device to open. Reads and prints as `auto`, `host`, `cuda` or `cuda:N`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DeviceChoice {
    /// The first GPU. The host if the build or the machine has none, but not if one fails to open.
    #[default]
    Auto,
    /// This machine's cores.
    Host,
    /// The GPU with this number.
    Cuda(u32),
}

impl DeviceChoice {
    /// What `WARPSUM_DEVICE` names, or [`Auto`](Self::Auto) if it is not set.
    pub fn from_env() -> Result<Self> {
        env::var_os("WARPSUM_DEVICE").map_or(Ok(Self::Auto), |name| name.to_string_lossy().parse())
    }
}

impl FromStr for DeviceChoice {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "auto" => Ok(Self::Auto),
            "host" => Ok(Self::Host),
            "cuda" => Ok(Self::Cuda(0)),
            _ => name
                .strip_prefix("cuda:")
                .and_then(|ordinal| ordinal.parse().ok())
                .map(Self::Cuda)
                .ok_or_else(|| Error::UnknownDevice(name.to_owned())),
        }
    }
}

impl fmt::Display for DeviceChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Host => f.write_str("host"),
            Self::Cuda(ordinal) => write!(f, "cuda:{ordinal}"),
        }
    }
}
