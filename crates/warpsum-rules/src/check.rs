//! Finds where a trace breaks its constraints, on the host.

use p3_field::Field;
use p3_matrix::{Matrix, dense::RowMajorMatrixView};

use crate::{Column, Dag, Error, Input, Selector};

impl<F: Field> Dag<F> {
    /// Checks a trace, which has a matrix for each part. [`Error::Broken`] names the first row that
    /// breaks a constraint, and the first constraint there. Interactions are not checked.
    pub fn check(
        &self,
        parts: &[RowMajorMatrixView<'_, F>],
        public_values: &[F],
    ) -> Result<(), Error> {
        self.validate()?;
        if self.challenges > 0 {
            return Err(Error::Unsupported("reads challenges, which a trace alone does not give"));
        }
        let height = parts.first().map_or(0, Matrix::height);
        let found = (
            Vec::from_iter(parts.iter().map(|part| [part.height(), part.width()])),
            public_values.len(),
        );
        let expected =
            (Vec::from_iter(self.widths.iter().map(|&width| [height, width])), self.public_values);
        if found != expected {
            return Err(Error::Trace(format!(
                "has parts of {:?} and {} public values, where the AIR needs {:?} and {}",
                found.0, found.1, expected.0, expected.1
            )));
        }
        (0..height).try_for_each(|row| {
            let input = |input| match input {
                Input::Column(Column { part, index, next }) => {
                    parts[part].values
                        [(row + usize::from(next)) % height * self.widths[part] + index]
                }
                Input::Selector(Selector::First) => F::from_bool(row == 0),
                Input::Selector(Selector::Last) => F::from_bool(row + 1 == height),
                Input::Selector(Selector::Transition) => F::from_bool(row + 1 < height),
            };
            let values = self.evaluate(input, public_values, &[]);
            let broken = self.constraints.iter().position(|&node| !values[node].is_zero());
            broken.map_or(Ok(()), |constraint| Err(Error::Broken { row, constraint }))
        })
    }
}
