//! The verifier's side.

use warpsum_field::{
    multilinear::eq_values,
    univariate::{LagrangeBasis, dot},
};

use super::{Claim, Claims, Point, Proof, Shape, variables};
use crate::{Ext, F, Rejection, Result, Transcript};

impl Proof {
    /// Reduces the claim that Y's polynomial is `value` at `at`.
    pub fn verify(
        &self,
        shape: Shape,
        at: &Point,
        value: Ext,
        transcript: &mut Transcript,
    ) -> Result<Claims> {
        if !shape.takes(at)
            || self.bias.is_some() != shape.has_bias
            || self.ends.len() != shape.layers
        {
            return Err(Rejection::Shape.into());
        }
        transcript.observe_ext(self.bias.as_slice());
        // The bias is added to the true rows, and not to their padding.
        let true_rows: Ext = eq_values(&at.row)[..shape.rows].iter().copied().sum();
        let products = value - true_rows * self.bias.unwrap_or_default();
        let (inner, left) =
            verify_rounds(products, &self.rounds, variables(shape.inner), transcript)?;
        if left
            != dot(&eq_values(&at.layer), &Vec::from_iter(self.ends.iter().map(|&[x, w]| x * w)))
        {
            return Err(Rejection::Claims.into());
        }
        Ok(self.claims(at, &inner, transcript))
    }

    /// Joins the layers' ends at a new point.
    pub(super) fn claims(&self, at: &Point, inner: &[Ext], transcript: &mut Transcript) -> Claims {
        transcript.observe_ext(self.ends.as_flattened());
        let layer = Vec::from_iter(at.layer.iter().map(|_| transcript.sample_ext()));
        let claim = |side: usize, middle: &[Ext]| Claim {
            point: [inner, middle, &layer].concat(),
            value: dot(
                &eq_values(&layer),
                &Vec::from_iter(self.ends.iter().map(|ends| ends[side])),
            ),
        };
        let bias =
            self.bias.map(|value| Claim { point: [&at.column[..], &at.layer].concat(), value });
        Claims { x: claim(0, &at.row), w: claim(1, &at.column), bias }
    }
}

/// Checks `count` rounds of an inner product's sumcheck. Returns their point, and the claim there.
pub(crate) fn verify_rounds(
    mut claim: Ext,
    rounds: &[[Ext; 2]],
    count: usize,
    transcript: &mut Transcript,
) -> Result<(Vec<Ext>, Ext), Rejection> {
    if rounds.len() != count {
        return Err(Rejection::Shape);
    }
    let basis = LagrangeBasis::<F>::of_integers(2);
    let round = |&[one, two]: &[Ext; 2]| {
        transcript.observe_ext(&[one, two]);
        let challenge = transcript.sample_ext();
        claim = dot(&basis.weights(challenge), &[claim - one, one, two]);
        challenge
    };
    Ok((rounds.iter().map(round).collect(), claim))
}
