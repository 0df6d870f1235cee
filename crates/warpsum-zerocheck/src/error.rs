/// The result of proving.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why there is no proof.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The device failed, or an argument has the wrong shape.
    #[error(transparent)]
    Device(#[from] warpsum_device::Error),
    /// An AIR's DAG is malformed.
    #[error(transparent)]
    Dag(#[from] warpsum_rules::Error),
    /// A trace does not have the shape that its AIR declares.
    #[error("the trace of {air} {problem}")]
    TraceShape {
        /// The AIR's name.
        air: String,
        /// What is wrong.
        problem: String,
    },
    /// Some message is not received as often as it is sent.
    #[error("a bus is unbalanced: some message is not received as often as it is sent")]
    UnbalancedBus,
    /// A constraint is not zero on some row.
    #[error("the trace of {air} breaks a constraint")]
    Unsatisfied {
        /// The AIR's name.
        air: String,
    },
}
