//! An AIR's generated kernels: asked for when they would pay, and checked before their first use.

use std::sync::{Arc, Mutex, Once, OnceLock, PoisonError};

use warpsum_device::{Compilation, CompileJob, Error as DeviceError, Library, Stream};
use warpsum_field::{DeviceField, multilinear::EqSuffixes, testing::Inputs};
use warpsum_rules::{Program, Source};

use crate::{
    Air, Result,
    batch::{Batch, Lists},
    multilinear::Tables,
    plan::Plan,
    univariate::LOG_WHOLE_TILE,
};

const HEADERS: &str = include_str!(concat!(env!("OUT_DIR"), "/generated.cuh"));

/// Below this many rules times rows, the interpreter takes less time than another launch.
const MIN_WORK: usize = 1 << 23;
/// A block this long takes the interpreter long on any number of rows.
const LONG_BLOCK: usize = 300;

/// The whole translation unit for a program, or `None` if it is too large to compile.
pub fn kernel_source<F: DeviceField>(program: &Program<F>) -> Option<(String, Source)> {
    let source = Source::generate(program)?;
    Some((format!("{HEADERS}{}GENERATED_KERNELS({})\n", source.text, F::NAME), source))
}

#[derive(Default)]
pub(crate) struct Generated {
    job: Mutex<Option<CompileJob<Source>>>,
    /// Holds `None` once it is known that the interpreter must serve.
    plan: OnceLock<Option<Plan>>,
}

impl<F: DeviceField> Air<F> {
    pub(crate) fn has_long_block(&self) -> bool {
        self.program.sums().blocks.iter().any(|block| block.len() >= LONG_BLOCK)
    }

    /// Whether proofs now use generated kernels for this AIR where those are faster.
    pub fn is_generated(&self) -> bool {
        matches!(self.generated.plan.get(), Some(Some(_)))
    }

    /// Starts the compiler, if a trace of this many rows is worth it and that has not been done.
    pub(crate) fn request_generated(&self, stream: &Stream, rows: usize) {
        let device = stream.device();
        let pays = || self.has_long_block() || self.program.sums().rules.len() * rows >= MIN_WORK;
        let wanted = match device.compilation() {
            Compilation::Background => device.info().gpu.is_some() && pays(),
            Compilation::Eager => true,
            Compilation::Off => false,
        };
        if wanted {
            let (mut job, program) = (
                self.generated.job.lock().unwrap_or_else(PoisonError::into_inner),
                Arc::clone(&self.program),
            );
            job.get_or_insert_with(|| device.compile(move || kernel_source(&program)));
        }
    }

    /// The generated kernels, if they are ready and sound.
    pub(crate) fn generated_plan(&self, stream: &Stream) -> Result<Option<&Plan>> {
        let (Generated { job, plan }, mode) = (&self.generated, stream.device().compilation());
        let job = job.lock().unwrap_or_else(PoisonError::into_inner);
        let finished = job
            .as_ref()
            .filter(|_| plan.get().is_none())
            .and_then(|job| job.finish(mode == Compilation::Eager));
        if let Some(outcome) = finished {
            let checked = |(library, source)| self.checked_plan(stream, library, &source);
            _ = plan.set(
                match outcome
                    .map_err(Into::into)
                    .and_then(|compiled| compiled.map(checked).transpose())
                {
                    Ok(plan) => plan,
                    Err(error) if mode == Compilation::Eager => return Err(error),
                    Err(error) => {
                        static SAID: Once = Once::new();
                        SAID.call_once(|| {
                            tracing::warn!("constraints are interpreted, which is slower: {error}")
                        });
                        None
                    }
                },
            );
        }
        Ok(plan.get().and_then(Option::as_ref).filter(|_| mode != Compilation::Off))
    }

    /// Compares both generated kernels with the interpreter, on one tile of random rows.
    fn checked_plan(
        &self,
        stream: &Stream,
        library: &'static Library,
        source: &Source,
    ) -> Result<Plan> {
        let plan = Plan::generated(stream, &self.program, (library, source), self.log_skip)?;
        let mut random = Inputs::new(0);
        let rows = 1 << (self.log_skip + LOG_WHOLE_TILE);
        let cells = stream.upload(&random.elements(rows + 4 * self.inputs.len()))?;
        let public_values = random.elements(self.public_values);
        let weights =
            random.challenges(self.program.classes().last().map_or(0, |class| class.terms.end));
        let (eq, challenge) =
            (EqSuffixes::new(stream, &random.challenges(LOG_WHOLE_TILE))?, random.challenge());

        let sums = |generated| {
            let batch =
                Batch::of_windows(stream, self, generated, (cells.span(), rows), &public_values)?;
            let weights = Lists::upload(stream, [weights.clone()])?;
            let univariate = batch.univariate_sums(&weights, eq.of_last(LOG_WHOLE_TILE))?;
            Result::<_>::Ok((
                univariate,
                Tables::new(&batch, challenge, || Ok(weights), &eq)?.round_sums()?,
            ))
        };
        if sums(Some(&plan))? != sums(None)? {
            let problem = "disagrees with the interpreter".into();
            return Err(DeviceError::Kernel {
                name: format!("generated for {}", self.name),
                problem,
            }
            .into());
        }
        Ok(plan)
    }
}

#[cfg(test)]
mod tests {
    use p3_baby_bear::BabyBear;
    use warpsum_rules::{Column, Dag, Node};

    use super::*;

    #[test]
    fn a_generated_kernel_that_computes_something_else_is_refused() -> Result<()> {
        let cell = |index| Node::Column(Column { part: 0, index, next: false });
        let nodes = vec![cell(0), cell(1), Node::Mul(0, 0), Node::Sub(2, 1)];
        let dag =
            Dag::<BabyBear> { widths: vec![2], nodes, constraints: vec![3], ..Dag::default() };
        let stream = Stream::global()?;
        let air = Air::new(&stream, "square", &dag, 2)?;
        for (operator, sound) in [(" - ", true), (" + ", false)] {
            let (text, source) = kernel_source(&air.program).unwrap();
            let text = text.replace(&source.text, &source.text.replace(" - ", operator));
            let (library, source) =
                stream.device().compile(|| Some((text, source))).finish(true).unwrap()?.unwrap();
            let error =
                air.checked_plan(&stream, library, &source).err().map(|error| error.to_string());
            assert_eq!(
                error.as_deref(),
                (!sound).then_some("kernel generated for square disagrees with the interpreter")
            );
        }
        Ok(())
    }
}
