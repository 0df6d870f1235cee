//! All that is public about a model, and the integer arithmetic that follows from it.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::{Activation, Error, Result, table::Table};

/// The most inputs or outputs of a layer.
pub const MAX_WIDTH: usize = 1 << 20;
/// The most layers in a chain.
pub const MAX_CHAIN: usize = 64;

pub(crate) const BITS: RangeInclusive<u32> = 2..=16;
pub(crate) const LIMB_BITS: u32 = 16;
pub(crate) const MAX_SHIFT: u32 = 3 * LIMB_BITS;
/// Wider than the range of `f32`, and narrow enough that no output leaves that of `f64`.
pub(crate) const EXPONENTS: RangeInclusive<i32> = -400..=400;
/// The products stay within 2⁵², and so does the bias, so that their sum is an exact `f64`.
const LOG_MAX_TERM: u32 = 52;
const LOG_MAX_PRODUCT: u32 = 30;
const LOG_MAX_BIAS: u32 = 32;

/// One layer of a commitment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LayerInfo {
    /// Its name in the model.
    pub name: String,
    /// The length of its input.
    pub inputs: usize,
    /// A step of output n's weights is 2^`exponents[n]`.
    pub(crate) exponents: Vec<i32>,
    /// A step of the bias is 2 to this power of those steps.
    pub(crate) bias_exponent: Option<i32>,
    pub(crate) rescaling: Option<Rescaling>,
}

/// Rounds an output to the next layer's input, and applies a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Rescaling {
    pub(crate) shift: u32,
    pub(crate) activation: Activation,
}

/// A layer on an input of a known scale: y = 2^`lift` · x·W + `bias_inputs` · the bias's limbs.
#[derive(Clone, Debug)]
pub(crate) struct Step {
    /// Makes room below the products for a bias that is finer than they are.
    pub(crate) lift: u32,
    /// Zero for a limb that is too fine even then.
    pub(crate) bias_inputs: [i64; 2],
    /// A step of y is 2 to this power of a step of the weights.
    pub(crate) exponent: i32,
    pub(crate) split: Option<Split>,
}

/// y + 2^(`shift` − 1) = 2^`shift` · q + r.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Split {
    pub(crate) shift: u32,
    pub(crate) quotient: Table,
    /// That of a step of q.
    pub(crate) exponent: i32,
}

impl Split {
    /// The table of each of r's limbs, from the lowest, and of q. The top limb's has its exact width.
    pub(crate) fn tables(self) -> impl Iterator<Item = Table> {
        let limb = move |low: u32| Table::range((self.shift - low).min(LIMB_BITS));
        (0..self.shift).step_by(LIMB_BITS as usize).map(limb).chain([self.quotient])
    }

    /// The limbs, q, and q's image if there is a function. The last is the next layer's input.
    pub(crate) fn planes(self) -> usize {
        self.tables().count() + usize::from(self.quotient.function.is_some())
    }
}

impl LayerInfo {
    /// The length of its output.
    pub fn outputs(&self) -> usize {
        self.exponents.len()
    }

    /// Whether it has a bias.
    pub fn has_bias(&self) -> bool {
        self.bias_exponent.is_some()
    }

    /// The bits that rescaling drops from its output, if it is rescaled.
    pub fn shift(&self) -> Option<u32> {
        self.rescaling.map(|rescaling| rescaling.shift)
    }

    /// The committed rows: one for each input, and then the bias's two limbs.
    pub(crate) fn rows(&self) -> usize {
        self.inputs + 2 * usize::from(self.has_bias())
    }

    /// With a finer input than this the bias would overflow.
    pub(crate) fn finest_input(&self) -> i32 {
        let finest = self.bias_exponent.map(|bias| bias - (LOG_MAX_TERM - LOG_MAX_BIAS) as i32);
        finest.unwrap_or(i32::MIN).max(*EXPONENTS.start())
    }

    pub(crate) fn checked_step(&self, input_exponent: i32, activation_bits: u32) -> Result<Step> {
        let allowed = self.finest_input()..=*EXPONENTS.end();
        if !allowed.contains(&input_exponent) {
            let remedy = format!(
                "a step of its input is 2^{input_exponent}, and must be 2^e for e in {allowed:?}"
            );
            return Err(Error::out_of_range(&self.name, remedy));
        }
        Ok(self.step(input_exponent, activation_bits))
    }

    /// `input_exponent` is no less than [`finest_input`](Self::finest_input).
    pub(crate) fn step(&self, input_exponent: i32, activation_bits: u32) -> Step {
        let room = LOG_MAX_TERM - LOG_MAX_PRODUCT - self.inputs.next_power_of_two().ilog2();
        let bias = self.bias_exponent.map(|bias| bias - input_exponent);
        let lift = bias.map_or(0, |bias| (-bias).clamp(0, room as i32));
        let bias_input = |limb| {
            let power = bias.and_then(|bias| u32::try_from(bias + lift + limb).ok());
            power.map_or(0, |power| 1 << power)
        };
        let split = |Rescaling { shift, activation }| {
            let exponent = input_exponent - lift + self.exponents[0] + shift as i32;
            let function = (activation != Activation::None).then_some((activation, exponent));
            Split { shift, quotient: Table { bits: activation_bits, function }, exponent }
        };
        Step {
            lift: lift as u32,
            bias_inputs: [0, LIMB_BITS as i32].map(bias_input),
            exponent: input_exponent - lift,
            split: self.rescaling.map(split),
        }
    }

    fn is_well_formed(&self) -> bool {
        let rescales = |Rescaling { shift, .. }| {
            shift <= MAX_SHIFT && self.exponents.iter().all(|&each| each == self.exponents[0])
        };
        self.exponents.iter().chain(&self.bias_exponent).all(|e| EXPONENTS.contains(e))
            && self.rescaling.is_none_or(rescales)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Description {
    pub(crate) layers: Vec<LayerInfo>,
    /// Whether the layers are side by side. Otherwise each feeds the next.
    pub(crate) stacked: bool,
    pub(crate) activation_bits: u32,
    /// `None` if each input is given the finest scale that it fits.
    pub(crate) input_exponent: Option<i32>,
}

impl Description {
    /// Whether any layer's output is committed.
    pub(crate) fn rescales(&self) -> bool {
        self.layers[0].rescaling.is_some()
    }

    /// Each layer's step, given the exponent of each input: one, or one for each layer of a stack.
    pub(crate) fn steps(&self, input_exponents: &[i32]) -> impl Iterator<Item = Step> {
        let mut rescaled = None;
        self.layers.iter().zip(input_exponents.iter().cycle()).map(move |(layer, &given)| {
            let step = layer.step(rescaled.unwrap_or(given), self.activation_bits);
            rescaled = step.split.map(|split| split.exponent);
            step
        })
    }

    /// Everything else in the crate relies on this, for a description from a file too.
    pub(crate) fn check(&self) -> Result<()> {
        let unsound = || Error::Settings("the commitment describes no sound model".into());
        let (last, earlier) = self.layers.split_last().ok_or_else(unsound)?;
        if !BITS.contains(&self.activation_bits)
            || !self.layers.iter().all(LayerInfo::is_well_formed)
        {
            return Err(unsound());
        }
        let sides = |layer: &LayerInfo| (layer.name.clone(), [layer.inputs, layer.outputs()]);
        check_shapes(&Vec::from_iter(self.layers.iter().map(sides)), self.stacked)?;
        let rescaled_as_arranged =
            earlier.iter().all(|layer| layer.rescaling.is_some() != self.stacked)
                && !(self.stacked && last.rescaling.is_some());
        if !rescaled_as_arranged || (self.rescales() && self.input_exponent.is_none()) {
            return Err(unsound());
        }
        let Some(mut exponent) = self.input_exponent else { return Ok(()) };
        for layer in &self.layers {
            let split = layer.checked_step(exponent, self.activation_bits)?.split;
            exponent = split.map_or(exponent, |split| split.exponent);
        }
        if EXPONENTS.contains(&exponent) { Ok(()) } else { Err(unsound()) }
    }
}

/// Takes each layer's name and its [inputs, outputs].
pub(crate) fn check_shapes(layers: &[(String, [usize; 2])], stacked: bool) -> Result<()> {
    if layers.is_empty() || (!stacked && layers.len() > MAX_CHAIN) {
        let problem = format!("a model needs a layer, and a chain has at most {MAX_CHAIN}");
        return Err(Error::Settings(problem));
    }
    for (name, sides @ [inputs, outputs]) in layers {
        if !sides.iter().all(|width| (1..=MAX_WIDTH).contains(width)) {
            let problem =
                format!("is {inputs} → {outputs}; each side must be from 1 to {MAX_WIDTH}");
            return Err(Error::shape(name, problem));
        }
    }
    for [(before, [a, b]), (name, [c, d])] in layers.array_windows() {
        let rule = match stacked {
            true if [a, b] != [c, d] => "the layers of a stack have one shape",
            false if b != c => "each layer of a chain takes the output of the one before",
            _ => continue,
        };
        return Err(Error::shape(
            name,
            format!("is {c} → {d} and {before} is {a} → {b}, but {rule}"),
        ));
    }
    Ok(())
}
