//! An AIR's sums: interpreted, until generated kernels that would pay are compiled and checked.

use std::sync::{Arc, Mutex, Once, OnceLock, PoisonError};

use warpsum_device::{Compilation, CompileJob, Error as DeviceError, Library, Stream};
use warpsum_field::{DeviceField, Ext};
use warpsum_rules::{Program, Scalar, Source};

use crate::{
    Result,
    plan::{Plan, Protocol, Task},
};

const HEADERS: &str = include_str!(concat!(env!("OUT_DIR"), "/generated.cuh"));

/// Below this many rules times rows, the interpreter takes less time than another launch.
const MIN_WORK: usize = 1 << 23;
/// A block this long takes the interpreter long on any number of rows.
const LONG_BLOCK: usize = 300;

/// The whole translation unit for an [`Air`](crate::Air), or `None` if it is too large to compile.
pub fn kernel_source<F: DeviceField>(program: &Program<F>) -> Option<(String, Source)> {
    translation_unit(program, Protocol::Swirl { log_skip: 0 })
}

fn translation_unit<F: DeviceField>(
    program: &Program<F>,
    protocol: Protocol,
) -> Option<(String, Source)> {
    let source = Source::generate(program)?;
    let kernels = match protocol {
        Protocol::Swirl { .. } => "SWIRL_KERNELS",
        Protocol::Padded => "PADDED_KERNELS",
    };
    Some((format!("{HEADERS}{}{kernels}({})\n", source.text, F::NAME), source))
}

pub(crate) struct Evaluator<F> {
    pub(crate) name: String,
    pub(crate) program: Arc<Program<F>>,
    pub(crate) interpreted: Plan,
    protocol: Protocol,
    has_long_block: bool,
    job: Mutex<Option<CompileJob<Source>>>,
    /// Holds `None` once it is known that the interpreter must serve.
    generated: OnceLock<Option<Plan>>,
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
        matches!(self.generated.get(), Some(Some(_)))
    }

    /// Generated code pays for a launch of its own when it fills the device, or when one long
    /// block would keep the interpreter's launch waiting.
    pub(crate) fn pays_to_generate(&self, stream: &Stream, task: Task, tiles: usize) -> bool {
        let items = self.interpreted.units(task).len() * tiles;
        self.has_long_block || items >= stream.device().info().resident_warps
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
            let mut job = self.job.lock().unwrap_or_else(PoisonError::into_inner);
            job.get_or_insert_with(|| device.compile(move || translation_unit(&program, protocol)));
        }
    }

    /// The generated kernels, if they are ready and give the same `sample` as the interpreter.
    pub(crate) fn generated(
        &self,
        stream: &Stream,
        sample: impl Fn(Option<&Plan>) -> Result<Vec<Ext<F>>>,
    ) -> Result<Option<&Plan>> {
        let (job, mode) = (
            self.job.lock().unwrap_or_else(PoisonError::into_inner),
            stream.device().compilation(),
        );
        let running = job.as_ref().filter(|_| self.generated.get().is_none());
        if let Some(outcome) = running.and_then(|job| job.finish(mode == Compilation::Eager)) {
            let check = |(library, source)| self.checked_plan(stream, library, &source, sample);
            let checked =
                outcome.map_err(Into::into).and_then(|compiled| compiled.map(check).transpose());
            _ = self.generated.set(match checked {
                Ok(plan) => plan,
                Err(error) if mode == Compilation::Eager => return Err(error),
                Err(error) => {
                    static SAID: Once = Once::new();
                    SAID.call_once(|| {
                        tracing::warn!("constraints are interpreted, which is slower: {error}")
                    });
                    None
                }
            });
        }
        let plan =
            self.generated.get().and_then(Option::as_ref).filter(|_| mode != Compilation::Off);
        plan.map(|plan| plan.share(stream)).transpose()?;
        Ok(plan)
    }

    fn checked_plan(
        &self,
        stream: &Stream,
        library: &'static Library,
        source: &Source,
        sample: impl Fn(Option<&Plan>) -> Result<Vec<Ext<F>>>,
    ) -> Result<Plan> {
        let plan = Plan::generated(stream, &self.program, (library, source), self.protocol)?;
        if sample(Some(&plan))? == sample(None)? {
            return Ok(plan);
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
            let (text, source) = kernel_source(&air.sums.program).unwrap();
            let text = text.replace(&source.text, &source.text.replace(" - ", operator));
            let (library, source) =
                stream.device().compile(|| Some((text, source))).finish(true).unwrap()?.unwrap();
            let error = air
                .sums
                .checked_plan(&stream, library, &source, |plan| air.sample_sums(&stream, plan))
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
