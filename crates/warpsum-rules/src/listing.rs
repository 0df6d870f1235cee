//! A program's rules and their cost, for people to read.

use std::fmt::{self, Display, Formatter};

use p3_field::Field;

use crate::{Column, Input, Op, Operand, Program, Rule, Rules, Scalar, Sink};

/// What some rules do on each row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cost {
    /// Products of two values that depend on the row. In the extension these cost the most.
    pub products: usize,
    /// Products by a constant or a public value.
    pub scalings: usize,
    /// Sums, differences and negations.
    pub additions: usize,
    /// Reads of a column or a selector.
    pub loads: usize,
    /// Results that are weighed into the sum, at one more product each.
    pub outputs: usize,
}

impl Rules {
    /// What running every block once takes.
    pub fn cost(&self) -> Cost {
        let count = |ops: &[Op]| self.rules.iter().filter(|rule| ops.contains(&rule.op)).count();
        let operands = self.rules.iter().flat_map(|rule| rule.operands);
        Cost {
            products: count(&[Op::Mul]),
            scalings: count(&[Op::Scale]),
            additions: count(&[Op::Add, Op::Sub, Op::Neg]),
            loads: operands.filter(|operand| matches!(operand, Operand::Input(_))).count(),
            outputs: self.rules.iter().filter(|rule| rule.sink.is_some()).count(),
        }
    }
}

impl Display for Cost {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { products, scalings, additions, loads, outputs } = self;
        write!(
            f,
            "products {products}, scalings {scalings}, additions {additions}, loads {loads}, outputs {outputs}"
        )
    }
}

impl<F: Field> Program<F> {
    fn operand_text(&self, operand: Operand) -> String {
        match operand {
            Operand::Previous => "r".into(),
            Operand::Slot(slot) => format!("s{slot}"),
            Operand::Input(index) => match self.inputs()[index as usize] {
                Input::Column(Column { part, index, next }) => {
                    format!("part{part}[{index}]{}", if next { "'" } else { "" })
                }
                Input::Selector(selector) => format!("{selector:?}"),
            },
            Operand::Scalar(index) => match self.scalars()[index as usize] {
                Scalar::Constant(constant) => constant.to_string(),
                Scalar::Public(index) => format!("public[{index}]"),
                Scalar::Challenge(index) => format!("challenge[{index}]"),
            },
        }
    }

    fn write_rule(
        &self,
        f: &mut Formatter<'_>,
        Rule { op, operands, keep, sink }: Rule,
    ) -> fmt::Result {
        let [a, b] = operands.map(|operand| self.operand_text(operand));
        let value = match op {
            Op::Copy => a,
            Op::Neg => format!("-{a}"),
            Op::Add => format!("{a} + {b}"),
            Op::Sub => format!("{a} - {b}"),
            Op::Scale | Op::Mul => format!("{a} * {b}"),
        };
        let kept = keep.map(|slot| format!("s{slot} = ")).unwrap_or_default();
        let output = match sink {
            Some(Sink::Weigh(term) | Sink::Fraction(term)) => format!("  -> term {term}"),
            None => String::new(),
        };
        writeln!(f, "    {kept}r = {value}{output}")
    }
}

/// The cost of the [sums](Program::sums), and then their rules by class and block. `r` is the last
/// result, `s0` a slot, and a prime marks the next row.
impl<F: Field> Display for Program<F> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let sums = self.sums();
        writeln!(f, "rules {}, slots {}, {}", sums.rules.len(), sums.slots, sums.cost())?;
        for class in self.classes() {
            writeln!(f, "{:?} of degree {}", class.channel, class.degree)?;
            for block in class.blocks.clone() {
                writeln!(f, "  block {block}")?;
                sums.rules[sums.blocks[block].clone()]
                    .iter()
                    .try_for_each(|&rule| self.write_rule(f, rule))?;
            }
        }
        Ok(())
    }
}
