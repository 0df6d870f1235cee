use p3_field::BasedVectorSpace;
use warpsum_device::Span;
use warpsum_field::{DeviceField, Ext, Matrix};
use warpsum_rules::Input;

use super::Air;
use crate::{Error, Result};

const MAX_ROWS: usize = 1 << 30;
const MAX_CELLS: usize = 1 << 32;

/// One AIR's trace, and the weights of its polynomial Σ αⱼ · constraintⱼ + Σ γₖ · columnₖ.
#[derive(Clone)]
pub struct Trace<'a, F: DeviceField> {
    /// The constraints.
    pub air: &'a Air<F>,
    /// One matrix for each of the DAG's widths, all of one height, which may be zero.
    pub parts: Vec<&'a Matrix<F>>,
    /// As many as the DAG declares.
    pub public_values: &'a [F],
    /// The DAG's constants in the extension.
    pub challenges: &'a [Ext<F>],
    /// α: one for each constraint. SP1's are the powers of its challenge, from the highest down to 1.
    pub constraint_weights: &'a [Ext<F>],
    /// γ: one for each column, part after part. SP1 has the main part first, and starts at the first
    /// power.
    pub column_weights: &'a [Ext<F>],
}

impl<'a, F: DeviceField> Trace<'a, F> {
    pub(super) fn height(&self) -> usize {
        self.parts.first().map_or(0, |part| part.height())
    }

    pub(super) fn check(&self) -> Result<()> {
        let (Air { dag, counts, .. }, height) = (self.air, self.height());
        let shapes = Vec::from_iter(self.parts.iter().map(|part| [part.height(), part.width()]));
        let expected = Vec::from_iter(dag.widths.iter().map(|&width| [height, width]));
        let lengths = [
            ("public values", self.public_values.len(), counts.public_values),
            ("challenges", self.challenges.len(), counts.challenges),
            ("constraint weights", self.constraint_weights.len(), counts.constraints),
            ("column weights", self.column_weights.len(), dag.columns()),
        ];
        let problem = if shapes != expected {
            format!("has parts of {shapes:?} where the AIR needs {expected:?}")
        } else if let Some((name, given, needed)) = lengths.iter().find(|(_, a, b)| a != b) {
            format!("has {given} {name} where the AIR needs {needed}")
        } else if height > MAX_ROWS || height * self.air.inputs() > MAX_CELLS {
            format!("has {height} rows; the limits are 2^30 rows and 2^32 cells")
        } else {
            return Ok(());
        };
        Err(Error::TraceShape { air: self.air.sums.name.clone(), problem })
    }

    /// The public values, and then the challenges' coefficients.
    pub(super) fn base_values(&self) -> Vec<F> {
        [self.public_values, &Ext::flatten_to_base(self.challenges.to_vec())].concat()
    }

    /// The program's inputs.
    pub(super) fn columns(&self) -> impl Iterator<Item = Span<'a, F>> {
        let height = self.height();
        self.air.sums.program.inputs().iter().map(move |input| match *input {
            Input::Column(column) => {
                self.parts[column.part].span().slice(column.index * height..).slice(..height)
            }
            Input::Selector(_) => unreachable!("`Air::new` refuses selectors"),
        })
    }
}
