//! The traces of one proof, checked and described to the device.

use warpsum_device::{Compilation, Span, Stream, ensure_shape, plain};
use warpsum_field::{DeviceField, Matrix};
use warpsum_rules::{Input, Selector};

use crate::{
    Air, Error, Result, Settings,
    lists::Lists,
    plan::{Plan, Task},
};

/// The most rows that a trace may have, as a power of two.
const MAX_LOG_HEIGHT: usize = 30;

/// One AIR's trace.
pub struct Trace<'a, F> {
    /// The constraints that it satisfies.
    pub air: &'a Air<F>,
    /// One matrix for each of the DAG's widths, all of one height, which is a power of two.
    pub parts: Vec<&'a Matrix<F>>,
    /// As many as the DAG declares.
    pub public_values: &'a [F],
}

/// CUDA's `Column::Kind`.
enum Kind {
    Current,
    Next,
    IsFirst,
    IsLast,
    IsTransition,
}

plain! {
    pub(crate) struct Column<'a, F: DeviceField> {
        cells: Span<'a, F>,
        last: u32,
        kind: u32,
    }
}

/// A trace's place in the batch.
pub(crate) struct Member<'a, F> {
    pub(crate) index: usize,
    pub(crate) air: &'a Air<F>,
    log_height: usize,
    /// The bits of a row above the skip domain.
    pub(crate) variables: usize,
    generated: &'a [Plan],
}

impl<'a, F: DeviceField> Member<'a, F> {
    fn new(index: usize, air: &'a Air<F>, log_height: usize) -> Self {
        let variables = log_height.saturating_sub(air.log_skip);
        Self { index, air, log_height, variables, generated: &[] }
    }

    /// The height, once a short trace is repeated to fill the skip domain.
    pub(crate) fn rows(&self) -> usize {
        1 << (self.air.log_skip + self.variables)
    }

    /// One over the number of those repeats, which keeps the counts of its interactions true.
    pub(crate) fn count_scale(&self) -> F {
        F::ONE.div_2exp_u64(self.air.log_skip.saturating_sub(self.log_height) as u64)
    }
}

pub(crate) struct Batch<'a, F: DeviceField> {
    pub(crate) stream: &'a Stream,
    pub(crate) settings: Settings,
    /// Tallest first.
    pub(crate) members: Vec<Member<'a, F>>,
    pub(crate) columns: Lists<Column<'a, F>>,
    pub(crate) scalars: Lists<F>,
    /// Whether generated kernels serve at any size.
    always_generated: bool,
}

impl<'a, F: DeviceField> Batch<'a, F> {
    pub(crate) fn new(
        stream: &'a Stream,
        settings: Settings,
        traces: &[Trace<'a, F>],
    ) -> Result<Self> {
        let mut members = Vec::with_capacity(traces.len());
        for (index, trace) in traces.iter().enumerate() {
            let air = trace.air;
            let log_height = trace
                .log_height(settings)
                .map_err(|problem| Error::TraceShape { air: air.sums.name.clone(), problem })?;
            air.share(stream)?;
            trace.parts.iter().try_for_each(|part| part.share(stream).map(drop))?;
            air.sums.request_generated(stream, 1 << log_height);
            members.push(Member::new(index, air, log_height));
        }
        ensure_shape!(!members.is_empty(), "a proof needs at least one trace");
        let sorted = members.is_sorted_by(|a, b| a.log_height >= b.log_height);
        ensure_shape!(sorted, "traces must come tallest first");

        let columns = Lists::upload(stream, traces.iter().map(Trace::columns))?;
        let scalars = Lists::upload(
            stream,
            traces.iter().map(|trace| trace.air.sums.scalars(trace.public_values)),
        )?;
        let always_generated = stream.device().compilation() == Compilation::Eager;
        Ok(Self { stream, settings, members, columns, scalars, always_generated })
    }

    /// A batch of one AIR, to try its kernels on. Input i is `rows` of `cells`, from cell 4i on.
    pub(crate) fn of_windows(
        stream: &'a Stream,
        air: &'a Air<F>,
        generated: &'a [Plan],
        (cells, rows): (Span<'a, F>, usize),
        public_values: &[F],
    ) -> Result<Self> {
        let window = |i: usize| Column {
            cells: cells.slice(4 * i..).slice(..rows),
            last: rows as u32 - 1,
            kind: Kind::Current as u32,
        };
        Ok(Self {
            stream,
            settings: Settings {
                log_skip: air.log_skip,
                degree: air.sums.program.degree().max(1),
                grinding_bits: 0,
            },
            members: vec![Member { generated, ..Member::new(0, air, rows.ilog2() as usize) }],
            columns: Lists::upload(stream, [(0..air.inputs.len()).map(window)])?,
            scalars: Lists::upload(stream, [air.sums.scalars(public_values)])?,
            always_generated: true,
        })
    }

    /// Takes up the generated kernels that are ready by now.
    pub(crate) fn adopt_generated(&mut self) -> Result<()> {
        for member in &mut self.members {
            let (air, stream) = (member.air, self.stream);
            member.generated =
                air.sums.generated(stream, |plans| air.sample_sums(stream, plans))?;
        }
        Ok(())
    }

    /// The most variables of any trace.
    pub(crate) fn variables(&self) -> usize {
        self.members[0].variables
    }

    pub(crate) fn plans(&self, member: &Member<'a, F>, task: Task, tiles: usize) -> &'a [Plan] {
        member.air.sums.fastest(self.stream, (member.generated, self.always_generated), task, tiles)
    }
}

impl<'a, F: DeviceField> Trace<'a, F> {
    /// The height as a power of two, or what is wrong with the trace's shape.
    fn log_height(&self, settings: Settings) -> Result<usize, String> {
        let Air { widths: declared, public_values, log_skip, .. } = self.air;
        let program = &self.air.sums.program;
        let widths: Vec<usize> = self.parts.iter().map(|part| part.width()).collect();
        let heights: Vec<usize> = self.parts.iter().map(|part| part.height()).collect();
        let height = heights.first().copied().unwrap_or(0);
        if widths != *declared {
            Err(format!("has widths {widths:?} where the AIR has {declared:?}"))
        } else if heights.iter().any(|&other| other != height) {
            Err(format!("has parts of different heights: {heights:?}"))
        } else if !height.is_power_of_two() || height > 1 << MAX_LOG_HEIGHT {
            Err(format!("has {height} rows, which is no power of two up to 2^{MAX_LOG_HEIGHT}"))
        } else if self.public_values.len() != *public_values {
            Err(format!(
                "has {} public values where the AIR has {public_values}",
                self.public_values.len()
            ))
        } else if *log_skip != settings.log_skip {
            Err(format!("has an AIR compiled for l_skip {log_skip}, not {}", settings.log_skip))
        } else if program.degree() > settings.degree {
            Err(format!(
                "has an AIR of degree {}, past the proof's {}",
                program.degree(),
                settings.degree
            ))
        } else {
            Ok(height.ilog2() as usize)
        }
    }

    fn columns(&self) -> impl Iterator<Item = Column<'a, F>> {
        let height = self.parts[0].height();
        self.air.inputs.iter().map(move |input| {
            let (cells, kind) = match *input {
                Input::Column(column) => {
                    let cells = self.parts[column.part].span().slice(column.index * height..);
                    (cells.slice(..height), if column.next { Kind::Next } else { Kind::Current })
                }
                Input::Selector(Selector::First) => (Span::EMPTY, Kind::IsFirst),
                Input::Selector(Selector::Last) => (Span::EMPTY, Kind::IsLast),
                Input::Selector(Selector::Transition) => (Span::EMPTY, Kind::IsTransition),
            };
            Column { cells, last: height as u32 - 1, kind: kind as u32 }
        })
    }
}
