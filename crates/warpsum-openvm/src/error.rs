/// Why there is no proof.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The device failed, or the parameters or a trace's size are past a limit.
    #[error(transparent)]
    Device(#[from] warpsum_device::Error),
    /// A trace has the wrong shape or breaks its AIR, or a bus is unbalanced.
    #[error(transparent)]
    Constraints(warpsum_zerocheck::Error),
    /// A Plonky3 AIR cannot be captured, or its trace breaks it.
    #[error(transparent)]
    Air(#[from] warpsum_rules::Error),
    /// The proving key cannot be used by this engine.
    #[error("the proving key {0}")]
    Key(String),
    /// The traces are not a set that the key allows.
    #[error("{0}")]
    Traces(String),
}

impl Error {
    /// The device's own error, if this is one.
    pub fn of_device(&self) -> Option<&warpsum_device::Error> {
        match self {
            Self::Device(error) => Some(error),
            _ => None,
        }
    }
}

impl From<warpsum_zerocheck::Error> for Error {
    fn from(error: warpsum_zerocheck::Error) -> Self {
        match error {
            warpsum_zerocheck::Error::Device(error) => Self::Device(error),
            error => Self::Constraints(error),
        }
    }
}

/// The result of a step that OpenVM's interface does not let fail, for the step that needs it.
pub(crate) fn deferred<T>(result: &Result<T, Error>) -> Result<&T, Error> {
    result.as_ref().map_err(Clone::clone)
}
