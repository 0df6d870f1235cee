//! An AIR's sums: interpreted, until generated kernels that would pay are compiled and checked.

use std::{
    slice,
    sync::{Arc, Once, OnceLock},
};

use parking_lot::Mutex;
use warpsum_device::{Compilation, CompileJob, Error as DeviceError, Library, Stream};
use warpsum_field::{DeviceField, Ext};
use warpsum_rules::{Program, Scalar, Source};

use crate::{
    Error, Result,
    plan::{Plan, Protocol, Task},
};

const HEADERS: &str = include_str!(concat!(env!("OUT_DIR"), "/generated.cuh"));

/// Below this many rules times rows, the interpreter takes less time than another launch.
const MIN_WORK: usize = 1 << 23;
/// A block this long takes the interpreter long on any number of rows.
const LONG_BLOCK: usize = 300;

/// The translation units for an [`Air`](crate::Air), which are none if it is too large to compile.
pub fn kernel_sources<F: DeviceField>(program: &Program<F>) -> Vec<(String, Source)> {
    translation_units(program, Protocol::Swirl { log_skip: 0 })
}

fn translation_units<F: DeviceField>(
    program: &Program<F>,
    protocol: Protocol,
) -> Vec<(String, Source)> {
    let kernels = match protocol {
        Protocol::Swirl { .. } => "SWIRL_KERNELS",
        Protocol::Padded => "PADDED_KERNELS",
    };
    let unit = |piece: Source| (format!("{HEADERS}{}{kernels}({})\n", piece.text, F::NAME), piece);
    Source::generate(program).into_iter().map(unit).collect()
}

pub(crate) struct Evaluator<F> {
    pub(crate) name: String,
    pub(crate) program: Arc<Program<F>>,
    pub(crate) interpreted: Plan,
    protocol: Protocol,
    has_long_block: bool,
    job: Mutex<Option<CompileJob<Source>>>,
    /// A plan for each piece of the source, or none once it is known that the interpreter must serve.
    generated: OnceLock<Vec<Plan>>,
}

impl<F: DeviceField> Evaluator<F> {
    pub(crate) fn new(
        stream: &Stream,
        name: &str,
        program: Program<F>,
        protocol: Protocol,
    ) -> Result<Self> {
        Ok(Self {
            name: name.to_owned(),
            interpreted: Plan::interpreted(stream, program.sums(), program.classes(), protocol)?,
            protocol,
            has_long_block: program.sums().blocks.iter().any(|block| block.len() >= LONG_BLOCK),
            job: Mutex::default(),
            generated: OnceLock::new(),
            program: Arc::new(program),
        })
    }

    /// The values of the program's scalars.
    pub(crate) fn scalars(&self, public_values: &[F]) -> impl Iterator<Item = F> {
        self.program.scalars().iter().map(|scalar| match *scalar {
            Scalar::Constant(constant) => constant,
            Scalar::Public(index) => public_values[index],
            Scalar::Challenge(_) => unreachable!("each AIR refuses challenges or splits them"),
        })
    }

    pub(crate) fn is_generated(&self) -> bool {
        self.generated.get().is_some_and(|plans| !plans.is_empty())
    }

    /// `generated` if there are any and they pay, or must `always` serve; otherwise the interpreter.
    /// They pay for their launches when those fill the device, or when one long block would keep
    /// the interpreter's launch waiting.
    pub(crate) fn fastest<'a>(
        &'a self,
        stream: &Stream,
        (generated, always): (&'a [Plan], bool),
        task: Task,
        tiles: usize,
    ) -> &'a [Plan] {
        let fills =
            self.interpreted.units(task).len() * tiles >= stream.device().info().resident_warps;
        let pays = always || fills || self.has_long_block;
        if pays && !generated.is_empty() { generated } else { slice::from_ref(&self.interpreted) }
    }

    /// Starts the compiler, if a trace of this many rows is worth it and that has not been done.
    pub(crate) fn request_generated(&self, stream: &Stream, rows: usize) {
        let device = stream.device();
        let pays = self.has_long_block || self.program.sums().rules.len() * rows >= MIN_WORK;
        let wanted = match device.compilation() {
            Compilation::Background => device.info().gpu.is_some() && pays,
            Compilation::Eager => true,
            Compilation::Off => false,
        };
        if wanted {
            let (program, protocol) = (Arc::clone(&self.program), self.protocol);
            let mut job = self.job.lock();
            job.get_or_insert_with(|| {
                device.compile(move || translation_units(&program, protocol))
            });
        }
    }

    /// The generated kernels, if they are ready and give the same `sample` as the interpreter.
    pub(crate) fn generated(
        &self,
        stream: &Stream,
        sample: impl Fn(&[Plan]) -> Result<Vec<Ext<F>>>,
    ) -> Result<&[Plan]> {
        let (mut job, mode) = (self.job.lock(), stream.device().compilation());
        let running =
            job.as_ref().filter(|_| self.generated.get().is_none() && mode != Compilation::Off);
        if let Some(outcome) = running.and_then(|job| job.finish(mode == Compilation::Eager)) {
            let checked = outcome
                .map_err(Into::into)
                .and_then(|pieces| self.checked_plans(stream, &pieces, sample));
            match checked {
                Ok(plans) => _ = self.generated.set(plans),
                Err(error) if mode == Compilation::Eager => {
                    *job = None;
                    return Err(error);
                }
                // The next proof may have room for the check, and finds the kernels compiled.
                Err(Error::Device(DeviceError::OutOfMemory { .. })) => *job = None,
                Err(error) => {
                    static SAID: Once = Once::new();
                    SAID.call_once(|| {
                        tracing::warn!("constraints are interpreted, which is slower: {error}")
                    });
                    _ = self.generated.set(Vec::new());
                }
            }
        }
        let plans = self
            .generated
            .get()
            .filter(|_| mode != Compilation::Off)
            .map_or(&[][..], Vec::as_slice);
        plans.iter().try_for_each(|plan| plan.share(stream))?;
        Ok(plans)
    }

    fn checked_plans(
        &self,
        stream: &Stream,
        pieces: &[(&'static Library, Source)],
        sample: impl Fn(&[Plan]) -> Result<Vec<Ext<F>>>,
    ) -> Result<Vec<Plan>> {
        let plan = |piece| Plan::generated(stream, &self.program, piece, self.protocol);
        let plans = pieces.iter().map(plan).collect::<Result<Vec<_>, _>>()?;
        if plans.is_empty() || sample(&plans)? == sample(&[])? {
            return Ok(plans);
        }
        let (name, problem) =
            (format!("generated for {}", self.name), "disagrees with the interpreter".into());
        Err(DeviceError::Kernel { name, problem }.into())
    }
}

#[cfg(test)]
mod tests {
    use p3_baby_bear::BabyBear;
    use warpsum_rules::{Column, Dag, Node};

    use super::*;
    use crate::Air;

    #[test]
    fn a_generated_kernel_that_computes_something_else_is_refused() -> Result<()> {
        let cell = |index| Node::Column(Column { part: 0, index, next: false });
        let nodes = vec![cell(0), cell(1), Node::Mul(0, 0), Node::Sub(2, 1)];
        let dag =
            Dag::<BabyBear> { widths: vec![2], nodes, constraints: vec![3], ..Dag::default() };
        let stream = Stream::global()?;
        let air = Air::new(&stream, "square", &dag, 2)?;
        for (operator, sound) in [(" - ", true), (" + ", false)] {
            let (text, source) = kernel_sources(&air.sums.program).remove(0);
            let text = text.replace(&source.text, &source.text.replace(" - ", operator));
            let pieces = stream.device().compile(|| vec![(text, source)]).finish(true).unwrap()?;
            let error = air
                .sums
                .checked_plans(&stream, &pieces, |plans| air.sample_sums(&stream, plans))
                .err()
                .map(|error| error.to_string());
            assert_eq!(
                error.as_deref(),
                (!sound).then_some("kernel generated for square disagrees with the interpreter")
            );
        }
        Ok(())
    }
}
