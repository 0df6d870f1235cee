use warpsum_openvm::standalone;

/// The result of committing, proving or verifying.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why there is no commitment, output or proof, or why a proof is false.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file could not be read or written.
    #[error(transparent)]
    File(#[from] warpsum_files::Error),
    /// Bytes are not a commitment or a proof.
    #[error(transparent)]
    Malformed(#[from] warpsum_files::Malformed),
    /// The device failed.
    #[error(transparent)]
    Prover(#[from] warpsum_openvm::Error),
    /// A tensor has a NaN or an infinity.
    #[error("{tensor} holds NaN or infinity")]
    NotFinite {
        /// The tensor's name.
        tensor: String,
    },
    /// A tensor's shape does not fit, or is past a limit.
    #[error("{tensor} {problem}")]
    Shape {
        /// The tensor's name.
        tensor: String,
        /// What is wrong.
        problem: String,
    },
    /// A value does not fit the integers at its scale.
    #[error("{tensor} is out of range: {remedy}")]
    OutOfRange {
        /// The tensor's name.
        tensor: String,
        /// What would bring it in range.
        remedy: String,
    },
    /// The model has no layer of this name.
    #[error("the model has no layer {tensor:?}{}", suggestion(near))]
    UnknownTensor {
        /// The tensor's name.
        tensor: String,
        /// The names that are most like it.
        near: Vec<String>,
    },
    /// The tensor is used by an operator, or has a type, that is not supported.
    #[error("{tensor} cannot be proved: {reason}")]
    Unsupported {
        /// The tensor's name.
        tensor: String,
        /// What stands in the way.
        reason: String,
    },
    /// Nothing says which of a matrix's dimensions is the input.
    #[error(
        "the layout of {tensor} is ambiguous: no bias or config.json says which side is its input"
    )]
    AmbiguousLayout {
        /// The tensor's name.
        tensor: String,
    },
    /// Settings that make no model, or a commitment that describes none.
    #[error("{0}")]
    Settings(String),
    /// The commitment does not show that its weights are in range.
    #[error("the commitment's certificate is false: {0}")]
    FalseCertificate(Rejection),
    /// The proof does not verify.
    #[error("the proof is false, or is of another model, input or output: {0}")]
    FalseProof(Rejection),
}

/// The check that a proof or a certificate fails.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    /// One of its vectors has the wrong length.
    #[error("it has the wrong shape for this commitment and input")]
    Shape,
    /// The output has a number that the layer cannot give.
    #[error("the output holds a value that no run of this model gives; pass it on unchanged")]
    Inexact,
    /// A projection is too large to be the integer that its field element stands for.
    #[error("a projection is out of range")]
    Range,
    /// A layer's output is not its input times its weights.
    #[error("{0} does not take this input to this output")]
    Identity(String),
    /// The claims do not follow from the committed cells.
    #[error("its claims are not those of the commitment")]
    Claims,
    /// It fails WHIR or LogUp.
    #[error(transparent)]
    Argument(#[from] standalone::Rejection),
}

fn suggestion(near: &[String]) -> String {
    if near.is_empty() { String::new() } else { format!("; the nearest are {}", near.join(", ")) }
}

impl From<warpsum_device::Error> for Error {
    fn from(error: warpsum_device::Error) -> Self {
        Self::Prover(error.into())
    }
}

impl From<Rejection> for Error {
    fn from(rejection: Rejection) -> Self {
        Self::FalseProof(rejection)
    }
}

impl Error {
    pub(crate) fn shape(tensor: &str, problem: impl ToString) -> Self {
        Self::Shape { tensor: tensor.to_owned(), problem: problem.to_string() }
    }

    pub(crate) fn out_of_range(tensor: &str, remedy: impl ToString) -> Self {
        Self::OutOfRange { tensor: tensor.to_owned(), remedy: remedy.to_string() }
    }

    pub(crate) fn unsupported(tensor: &str, reason: impl ToString) -> Self {
        Self::Unsupported { tensor: tensor.to_owned(), reason: reason.to_string() }
    }
}
