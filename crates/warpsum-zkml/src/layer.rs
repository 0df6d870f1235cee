//! A layer as its owner has it, and how finely to round it.

use std::{borrow::Cow, fmt, str::FromStr};

use warpsum_device::Buffer;

/// Which dimension of a row-major matrix of weights is the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// y = x·W, as in GPT-2's `Conv1D` and ONNX's `MatMul`.
    InOut,
    /// y = x·Wᵀ, as in PyTorch's `Linear`.
    OutIn,
}

impl Layout {
    /// Turns a stored shape into [inputs, outputs].
    pub fn sides(self, [rows, columns]: [usize; 2]) -> [usize; 2] {
        match self {
            Self::InOut => [rows, columns],
            Self::OutIn => [columns, rows],
        }
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::InOut => "in-out",
            Self::OutIn => "out-in",
        })
    }
}

impl FromStr for Layout {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let found = [Self::InOut, Self::OutIn].into_iter().find(|known| known.to_string() == name);
        found.ok_or("use in-out or out-in")
    }
}

/// Weights or a bias, wherever they are.
#[derive(Clone, Debug)]
pub enum Floats<'a> {
    /// In ordinary memory.
    Host(Cow<'a, [f32]>),
    /// On the device that commits.
    Device(&'a Buffer<f32>),
}

impl<'a> From<&'a [f32]> for Floats<'a> {
    fn from(values: &'a [f32]) -> Self {
        Self::Host(values.into())
    }
}

impl From<Vec<f32>> for Floats<'_> {
    fn from(values: Vec<f32>) -> Self {
        Self::Host(values.into())
    }
}

impl<'a> From<&'a Buffer<f32>> for Floats<'a> {
    fn from(values: &'a Buffer<f32>) -> Self {
        Self::Device(values)
    }
}

impl Floats<'_> {
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Host(values) => values.len(),
            Self::Device(values) => values.len(),
        }
    }

    /// The values in ordinary memory.
    pub fn to_host(&self) -> warpsum_device::Result<Cow<'_, [f32]>> {
        match self {
            Self::Host(values) => Ok(Cow::Borrowed(values)),
            Self::Device(values) => values.to_vec().map(Cow::Owned),
        }
    }
}

/// A fully connected layer, in floats.
#[derive(Clone, Debug)]
pub struct Layer<'a> {
    /// What errors and the commitment call it.
    pub name: String,
    /// The rows and columns of `weights`.
    pub shape: [usize; 2],
    /// Which of those is the input.
    pub layout: Layout,
    /// In row-major order.
    pub weights: Floats<'a>,
    /// One value for each output.
    pub bias: Option<Floats<'a>>,
}

impl<'a> Layer<'a> {
    /// A layer with no bias.
    pub fn new(
        name: &str,
        shape: [usize; 2],
        layout: Layout,
        weights: impl Into<Floats<'a>>,
    ) -> Self {
        Self { name: name.to_owned(), shape, layout, weights: weights.into(), bias: None }
    }

    /// The same layer with a bias.
    #[must_use]
    pub fn with_bias(self, bias: impl Into<Floats<'a>>) -> Self {
        Self { bias: Some(bias.into()), ..self }
    }
}

/// How floats become integers. Every step is a power of two, which keeps a float64 output exact.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scale {
    /// The finest step at which the values fit this many bits, from 2 to 16.
    Bits(u32),
    /// A step of 2 to this power. A value that then passes 16 bits is an error.
    Exponent(i32),
}

impl Scale {
    pub(crate) fn bits(self) -> u32 {
        match self {
            Self::Bits(bits) => bits,
            Self::Exponent(_) => 16,
        }
    }
}

/// The scales of a model: 16 × 16 bits by default.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scales {
    /// Chosen for each output, or for the whole of a layer that is rescaled.
    pub weights: Scale,
    /// Chosen for each input, or once from a chain's samples. Inner activations get as many bits.
    pub inputs: Scale,
}

impl Default for Scales {
    fn default() -> Self {
        Self { weights: Scale::Bits(16), inputs: Scale::Bits(16) }
    }
}
