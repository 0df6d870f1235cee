//! A program's sums as CUDA C++. `cuda/zerocheck/generated.cuh` has the kernels around it.
//!
//! The text holds only numbers and names of our own, so nothing in a DAG can become code.

use std::{fmt::Write, ops::Range};

use p3_field::PrimeField32;

use crate::{
    Op, Operand, Program, Scalar, Sink,
    shapes::{self, Shape},
};

/// Past this many rules written out no source is made. NVRTC takes about 10 ms for each.
pub const MAX_GENERATED_RULES: usize = 20_000;
/// NVRTC's time grows faster than its source, and pieces compile side by side. Each costs a launch.
const PIECE_RULES: usize = 3_000;
/// An inlined product is faster, and in the extension slow to compile. The shapes with the most
/// instances inline theirs, up to this many rules in all.
const INLINED_RULES: usize = 500;
/// A loop's instances are cut into blocks of about this many rules.
const LOOP_BLOCK_RULES: usize = 256;

/// Source for some terms of [`Program::sums`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    /// Defines `struct Generated`, whose `run(row, entries, count)` adds up one block.
    pub text: String,
    /// Each block's entries: the number of its function, then for a loop the indices in which its
    /// instances differ, each instance padded to whole entries.
    pub table: Vec<[u32; 4]>,
    /// For each of the program's classes, its blocks in `table`.
    pub blocks: Vec<Vec<Range<usize>>>,
}

impl Source {
    /// Pieces whose sums add up to the program's, or none past [`MAX_GENERATED_RULES`]. Equal
    /// programs give equal text.
    pub fn generate<F: PrimeField32>(program: &Program<F>) -> Vec<Self> {
        let classes = program.classes();
        let shapes = Vec::from_iter(classes.iter().enumerate().flat_map(|(number, class)| {
            shapes::of_class(program, class).into_iter().map(move |shape| (number, shape))
        }));
        let mut by_use = Vec::from_iter(shapes.iter().enumerate());
        by_use.sort_by_key(|(_, (_, shape))| std::cmp::Reverse(shape.instances.len()));
        let (mut inline, mut rules) = (vec![false; by_use.len()], 0);
        for (number, (_, shape)) in by_use {
            rules += shape.rules.len();
            inline[number] = rules <= INLINED_RULES;
        }
        if rules > MAX_GENERATED_RULES {
            return Vec::new();
        }

        let mut pieces = Vec::from_iter((0..rules.div_ceil(PIECE_RULES)).map(|_| Vec::new()));
        let (count, mut before) = (pieces.len(), 0);
        for ((class, shape), inline) in shapes.iter().zip(inline) {
            let function = Function::new(program, shape, classes[*class].degree, inline);
            pieces[before * count / rules].push((*class, function));
            before += shape.rules.len();
        }
        pieces.retain(|functions| !functions.is_empty());
        pieces.iter().map(|functions| Self::of_functions(functions, classes.len())).collect()
    }

    /// Each function comes with the number of its class.
    fn of_functions<F: PrimeField32>(
        functions: &[(usize, Function<'_, F>)],
        classes: usize,
    ) -> Self {
        let (mut text, mut cases) = ("struct Generated {\n".to_owned(), String::new());
        let (mut table, mut blocks) = (Vec::new(), vec![Vec::new(); classes]);
        for (number, (class, function)) in functions.iter().enumerate() {
            let name = format!("shape_{number}");
            _ = writeln!(text, "{}{}}}", signature("OUTLINED", &name), function.body());
            _ = writeln!(cases, "case {number}: return {name}<F>(row, entries, count);");
            blocks[*class].extend(function.add_blocks(number as u32, &mut table));
        }
        let run = signature("DEVICE", "run");
        _ = writeln!(text, "{run}switch (entries[0][0]) {{\n{cases}}}\nreturn {{}};\n}}\n}};");
        Self { text, table, blocks }
    }
}

fn signature(linkage: &str, name: &str) -> String {
    format!(
        "template <class F, class Row> static {linkage} typename Row::Total {name}([[maybe_unused]] Row row, \
         [[maybe_unused]] Entries entries, [[maybe_unused]] u32 count) {{\n"
    )
}

/// The function that runs one shape.
struct Function<'a, F> {
    scalars: &'a [Scalar<F>],
    shape: &'a Shape,
    degree: usize,
    inline: bool,
    /// The positions at which the instances differ. These are read from the table.
    varying: Vec<usize>,
}

impl<'a, F: PrimeField32> Function<'a, F> {
    fn new(program: &'a Program<F>, shape: &'a Shape, degree: usize, inline: bool) -> Self {
        let first = &shape.instances[0];
        let varying =
            (0..first.len()).filter(|&i| shape.instances.iter().any(|words| words[i] != first[i]));
        Self { scalars: program.scalars(), shape, degree, inline, varying: varying.collect() }
    }

    fn add_blocks(&self, number: u32, table: &mut Vec<[u32; 4]>) -> Vec<Range<usize>> {
        let add = |instances: &[Vec<u32>]| {
            let start = table.len();
            table.push([number, 0, 0, 0]);
            for words in instances {
                let entry = |positions: &[usize]| {
                    std::array::from_fn(|i| positions.get(i).map_or(0, |&at| words[at]))
                };
                table.extend(self.varying.chunks(4).map(entry));
            }
            start..table.len()
        };
        self.shape
            .instances
            .chunks((LOOP_BLOCK_RULES / self.shape.rules.len()).max(1))
            .map(add)
            .collect()
    }

    fn body(&self) -> String {
        let repeat = match self.varying.len().div_ceil(4) {
            0 => String::new(),
            entries => format!("NO_UNROLL for (u32 at = 1; at < count; at += {entries}) "),
        };
        let (statements, degree) = (self.statements(), self.degree);
        format!(
            "typename Row::Sum sum;\n{repeat}{{\n{statements}}}\nreturn Row::total(sum, {degree});\n"
        )
    }

    /// One statement for each rule: `r` is its result, and `s0`, `s1`, … are the slots.
    fn statements(&self) -> String {
        let slots =
            self.shape.rules.iter().filter_map(|rule| rule.keep).max().map_or(0, |slot| slot + 1);
        let mut text = format!(
            "typename Row::Value r{};\n",
            String::from_iter((0..slots).map(|slot| format!(", s{slot}")))
        );
        let call = if self.inline { "" } else { "call_" };
        for rule in &self.shape.rules {
            let [a, b] = rule.operands;
            let (a, of_b) = (self.operand(a), || self.operand(b));
            let value = match (rule.op, b) {
                (Op::Copy, _) => a,
                (Op::Neg, _) => format!("-{a}"),
                (Op::Add, _) => format!("{a} + {}", of_b()),
                (Op::Sub, _) => format!("{a} - {}", of_b()),
                (Op::Scale, Operand::Scalar(index)) => match self.scalars[index as usize] {
                    Scalar::Constant(factor) => {
                        format!("scaled<F, {}u>({a})", factor.as_canonical_u32())
                    }
                    _ => format!("{a} * row.scalars[{index}]"),
                },
                (Op::Scale | Op::Mul, _) => format!("Row::{call}mul({a}, {})", of_b()),
            };
            let kept = rule.keep.map(|slot| format!("s{slot} = ")).unwrap_or_default();
            _ = write!(text, "{kept}r = {value};");
            if let Some(Sink::Weigh(position)) = rule.sink {
                _ = write!(text, " row.{call}weigh(sum, {}, r);", self.index(position));
            }
            text.push('\n');
        }
        text
    }

    fn operand(&self, operand: Operand) -> String {
        match operand {
            Operand::Previous => "r".to_owned(),
            Operand::Slot(slot) => format!("s{slot}"),
            Operand::Input(position) => {
                format!("row.input({}, {})", self.index(position), self.degree)
            }
            Operand::Scalar(position) => {
                match self.fixed(position).map(|index| self.scalars[index as usize]) {
                    Ok(Scalar::Constant(constant)) => {
                        format!("Row::of(F::of({}u))", constant.as_canonical_u32())
                    }
                    _ => format!("Row::of(row.scalars[{}])", self.index(position)),
                }
            }
        }
    }

    /// The word at `position` of every instance, or else its place among the varying ones.
    fn fixed(&self, position: u32) -> Result<u32, usize> {
        match self.varying.binary_search(&(position as usize)) {
            Ok(place) => Err(place),
            Err(_) => Ok(self.shape.instances[0][position as usize]),
        }
    }

    fn index(&self, position: u32) -> String {
        match self.fixed(position) {
            Ok(index) => index.to_string(),
            Err(place) => format!("entries[at + {}][{}]", place / 4, place % 4),
        }
    }
}
