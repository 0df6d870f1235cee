//! The verifier, which runs on the host alone.

use rayon::prelude::*;
use warpsum_hash::Digest;

use super::{
    Projections, Proof, begin_proof, lookups, observe_projections,
    projection::{Projected, Projector},
    residue::Residue,
};
use crate::{
    Array, Commitment, Error, F, Rejection, Result,
    description::{Description, LIMB_BITS, Split},
    digest,
    input::Batch,
    integers::stride,
};

/// The public integers.
struct Statement {
    batch: Batch,
    /// With padded rows.
    x: Vec<i16>,
    y: Option<Vec<i64>>,
}

impl Commitment {
    /// Checks that `y` is exactly what the committed model gives on `x`.
    pub fn verify(&self, x: &Array, y: &Array, proof: &Proof) -> Result<()> {
        self.verify_statement(x, Some(y), proof)
    }

    /// For a chain that [commits to its output](crate::Chain::commits_output): checks the proof,
    /// and returns the root of all its rescaled outputs on `x`.
    pub fn verify_committed(&self, x: &Array, proof: &Proof) -> Result<Digest<F>> {
        self.verify_statement(x, None, proof)?;
        Ok(proof.lookups.as_ref().ok_or(Rejection::Shape)?.0)
    }

    fn verify_statement(&self, x: &Array, y: Option<&Array>, proof: &Proof) -> Result<()> {
        let description = self.description();
        let is_public = description.layers.iter().any(|layer| layer.shift().is_none());
        if y.is_some() != is_public {
            let kind = if is_public {
                "public; use `verify`"
            } else {
                "committed; use `verify_committed`"
            };
            return Err(Error::Settings(format!("this model's output is {kind}")));
        }
        let (batch, x) = description.quantize_input(x, "input")?;
        let y = y.map(|y| description.output_integers(&batch, y)).transpose()?;
        let (weights, activations) =
            (description.weight_placement()?, description.activation_placement(&batch)?);
        let sheets = 1 + usize::from(activations.is_some());
        if [1 + usize::from(proof.lookups.is_some()), proof.projections.len(), proof.openings.len()]
            != [sheets; 3]
        {
            return Err(Rejection::Shape.into());
        }

        let digests = (digest::on_host(&x), y.as_deref().map(digest::on_host));
        let transcript = &mut begin_proof(self.digest, &batch, digests.0, digests.1);
        let mut sheets = vec![(self.published.root, None)];
        if let Some((placement, (root, fractions))) =
            activations.as_ref().zip(proof.lookups.as_ref())
        {
            transcript.observe(root);
            sheets.push((*root, Some(lookups::verify(placement, fractions, transcript)?)));
        }

        let (projected, over_batch) =
            Projected::draw((&weights, activations.as_ref()), batch.rows, transcript);
        projected
            .iter()
            .zip(&proof.projections)
            .try_for_each(|(sheet, sent)| sheet.check_form(sent))?;
        check_identities(
            description,
            &Statement { batch, x, y },
            (&projected[0], &over_batch),
            &proof.projections,
        )?;

        observe_projections(transcript, &proof.projections);
        for (index, (root, other)) in sheets.into_iter().enumerate() {
            let sheet = &projected[index];
            let mut claims = sheet.valued(sheet.claims(transcript), &proof.projections[index]);
            claims.extend(other);
            proof.openings[index].verify((sheet.placement, root), &claims, transcript)?;
        }
        Ok(())
    }
}

fn dot(a: &[Residue], b: &[Residue]) -> Residue {
    a.iter().zip(b).map(|(&a, &b)| a * b).sum()
}

/// rᵀ·M·v, for a public M whose rows lie `spacing` apart.
fn weigh<T: Copy + Into<i64> + Sync>(
    r: &[Residue],
    (matrix, spacing): (&[T], usize),
    v: &[Residue],
) -> Residue {
    matrix
        .par_chunks(spacing)
        .zip(r)
        .map(|(row, &weight)| weight * Residue::dot(&row[..v.len()], v))
        .sum()
}

/// For each layer, rᵀ·(2^lift · X·v + the bias's inputs · their v) = rᵀ·Y·c, where r and c are the
/// packed projectors and v = W·c.
fn check_identities(
    description: &Description,
    Statement { batch, x, y }: &Statement,
    (weights, over_batch): (&Projected<'_>, &Projector),
    projections: &[Projections],
) -> Result<(), Rejection> {
    let r = over_batch.packed();
    let r_total: Residue = r.iter().copied().sum();
    let packed = weights
        .runs
        .iter()
        .zip(&projections[0])
        .map(|((_, over), sent)| (over.packed(), over.pack(sent)));
    let packed = Vec::from_iter(packed);
    // Each is rᵀ times a plane.
    let mut planes = projections[1..].iter().flatten().map(|sent| over_batch.pack(sent));
    let (mut previous, mut outputs): (Option<Vec<Residue>>, _) =
        (None, y.as_deref().unwrap_or_default());

    let layers = description
        .layers
        .iter()
        .zip(description.steps(&batch.exponents))
        .zip(description.weight_rows());
    for (index, ((layer, step), (block, rows))) in layers.enumerate() {
        let (c, (v, v_bias)) = (&packed[block].0, packed[block].1[rows].split_at(layer.inputs));
        let spacing = stride(layer.inputs);
        let products = match &previous {
            Some(input) => dot(input, v),
            None => weigh(&r, (&x[batch.first_row(index) * spacing..], spacing), v),
        };
        let claimed = if let Some(split) = step.split {
            let mut own = Vec::from_iter(planes.by_ref().take(split.planes()));
            let claimed = joined(
                split,
                own.iter().map(|plane| dot(plane, c)),
                r_total * c.iter().copied().sum(),
            );
            previous = own.pop();
            claimed
        } else {
            let own;
            (own, outputs) = outputs.split_at(batch.rows * c.len());
            weigh(&r, (own, c.len()), c)
        };
        if products.shifted(step.lift) + r_total * Residue::dot(&step.bias_inputs, v_bias)
            != claimed
        {
            return Err(Rejection::Identity(layer.name.clone()));
        }
    }
    Ok(())
}

/// A linear function of y, from the same function of each plane and of a matrix of ones.
///
/// Each limb is stored less half its range. The top one's half is the 2^(shift − 1) of the rounding.
fn joined(split: Split, planes: impl Iterator<Item = Residue>, ones: Residue) -> Residue {
    let limbs = (0..split.shift).step_by(LIMB_BITS as usize);
    let halves: Residue = limbs.clone().skip(1).map(|place| ones.shifted(place - 1)).sum();
    halves + limbs.chain([split.shift]).zip(planes).map(|(place, plane)| plane.shifted(place)).sum()
}
