//! One instruction, and its encoding. `cuda/zerocheck/rules.cuh` is the machine that runs it.

/// What a rule computes from its operands a and b.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Op {
    /// a
    Copy,
    /// −a
    Neg,
    /// a · b for a scalar b, which is cheaper than `Mul` in the extension.
    Scale,
    /// a + b
    Add,
    /// a − b
    Sub,
    /// a · b
    Mul,
}

/// Where a rule finds a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Operand {
    /// The result of the rule before, which is still in registers. Also stands for no operand.
    Previous,
    /// A position in [`Program::inputs`](crate::Program::inputs).
    Input(u32),
    /// A result that an earlier rule kept.
    Slot(u32),
    /// A position in [`Program::scalars`](crate::Program::scalars).
    Scalar(u32),
}

/// How a result leaves the machine, which has one running sum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Sink {
    /// The result, times the weight with this index, joins the sum.
    Weigh(u32),
    /// The result is this interaction's numerator and the sum its denominator. The sum starts again.
    Fraction(u32),
}

/// One instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Rule {
    /// What to compute.
    pub op: Op,
    /// The operands a and b.
    pub operands: [Operand; 2],
    /// The slot that keeps the result, if a rule after the next needs it. Below 2²³ − 1.
    pub keep: Option<u32>,
    /// Whether the result is an output.
    pub sink: Option<Sink>,
}

/// A rule in one 16-byte load: a header, then the indices of a, b and the sink.
///
/// From its lowest bit the header has 3 bits for the op, 2 each for the kinds of a, b and the sink,
/// and then the slot to keep plus one.
pub type EncodedRule = [u32; 4];

impl Rule {
    /// This rule as kernels read it.
    pub fn encode(&self) -> EncodedRule {
        let [(a_kind, a), (b_kind, b)] = self.operands.map(|operand| match operand {
            Operand::Previous => (0, 0),
            Operand::Input(index) => (1, index),
            Operand::Slot(index) => (2, index),
            Operand::Scalar(index) => (3, index),
        });
        let (sink_kind, sink) = match self.sink {
            None => (0, 0),
            Some(Sink::Weigh(index)) => (1, index),
            Some(Sink::Fraction(index)) => (2, index),
        };
        let keep = self.keep.map_or(0, |slot| slot + 1);
        [self.op as u32 | a_kind << 3 | b_kind << 5 | sink_kind << 7 | keep << 9, a, b, sink]
    }

    /// The rule that [`encode`](Self::encode) made these words from, if any.
    pub fn decode([header, a, b, sink]: EncodedRule) -> Option<Self> {
        let field = |shift: u32, bits: u32| (header >> shift & ((1 << bits) - 1)) as usize;
        let operand = |shift, index| {
            use Operand::*;
            [Previous, Input(index), Slot(index), Scalar(index)][field(shift, 2)]
        };
        Some(Self {
            op: *[Op::Copy, Op::Neg, Op::Scale, Op::Add, Op::Sub, Op::Mul].get(field(0, 3))?,
            operands: [operand(3, a), operand(5, b)],
            keep: (header >> 9).checked_sub(1),
            sink: *[None, Some(Sink::Weigh(sink)), Some(Sink::Fraction(sink))].get(field(7, 2))?,
        })
    }
}
