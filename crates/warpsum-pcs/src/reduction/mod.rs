//! The stacked reduction: one sumcheck that moves every claim about a committed column, at its own
//! share of a point r, to claims about the stacked columns at one point u.

mod group;
mod tail;

use std::{cmp::Reverse, collections::BTreeMap};

use p3_field::PrimeCharacteristicRing;
use tracing::info_span;
use warpsum_device::{Result, Span, Stream, ensure_shape};
use warpsum_field::{DeviceField, Ext, Sums, multilinear::eq_table, univariate::subgroup_weights};
use warpsum_hash::{HashField, Transcript};

use self::{group::Group, tail::Tails};
use crate::{
    Basis, Commitment, InnerProduct, Scheme, commit::Member, inner_product::Rounds,
    stacked::weigh_columns,
};

/// A commitment whose columns have claims.
pub struct Claimed<'a, F> {
    /// The commitment.
    pub commitment: &'a Commitment<F>,
    /// For each of its matrices, whether there are claims about the next row as well.
    pub rotates: Vec<bool>,
}

/// Everything that the prover sends, and the point that it reaches.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Proof<F: DeviceField> {
    /// The coefficients of the first round's polynomial.
    pub univariate: Vec<Ext<F>>,
    /// Each later round's polynomial at 1 and 2.
    pub rounds: Vec<[Ext<F>; 2]>,
    /// For each commitment, its stacked columns at `point`.
    pub openings: Vec<Vec<Ext<F>>>,
    /// u, with its first challenge spelt out as one square for each skipped variable. This is the
    /// point that [`Scheme::open`] takes.
    pub point: Vec<Ext<F>>,
}

/// The claims about one matrix.
struct Claim<'a, F: DeviceField> {
    commitment: usize,
    member: &'a Member<F>,
    rotates: bool,
    /// The bits of a row above the skip domain.
    variables: usize,
    first_column: usize,
    /// Column c of all the commitments counts λ^(2c) times, and its rotation λ times more.
    weights: &'a [Ext<F>],
}

impl<'a, F: DeviceField> Claim<'a, F> {
    fn list(claimed: &[Claimed<'a, F>], log_skip: usize, weights: &'a [Ext<F>]) -> Vec<Self> {
        let (mut claims, mut first_column) = (Vec::new(), 0);
        for (index, Claimed { commitment, rotates }) in claimed.iter().enumerate() {
            for (member, &rotates) in commitment.members.iter().zip(rotates) {
                let variables = member.log_height.saturating_sub(log_skip);
                let weights = &weights[first_column..][..member.matrix.width()];
                claims.push(Self {
                    commitment: index,
                    member,
                    rotates,
                    variables,
                    first_column,
                    weights,
                });
                first_column += weights.len();
            }
        }
        claims
    }

    /// Orders the groups tallest first.
    fn group(&self) -> GroupKey {
        (Reverse(self.member.log_height), self.rotates)
    }
}

type GroupKey = (Reverse<usize>, bool);

impl<F: HashField> Scheme<F> {
    /// Reduces the claims at `r`: one challenge for the skipped variables, then one for each further
    /// bit of the tallest matrix's rows. The transcript must already hold the claimed values.
    pub fn reduce(
        &self,
        claimed: &[Claimed<'_, F>],
        r: &[Ext<F>],
        transcript: &mut Transcript<F>,
    ) -> Result<Proof<F>> {
        let _phase = info_span!("stacked_reduction").entered();
        let (stream, log_skip) = (&self.stream, self.shape.log_skip);
        let columns = self.check_claims(claimed, r)?;
        let lambda = transcript.sample_ext();
        let weights: Vec<Ext<F>> = lambda.square().powers().take(columns).collect();
        let claims = Claim::list(claimed, log_skip, &weights);

        let mut members: BTreeMap<GroupKey, Vec<_>> = BTreeMap::new();
        claims.iter().for_each(|claim| members.entry(claim.group()).or_default().push(claim));
        let group = |(key, claims): (_, Vec<_>)| {
            Ok((key, Group::new(stream, log_skip, &claims, r, lambda)?))
        };
        let groups = members.into_iter().map(group).collect::<Result<BTreeMap<_, _>>>()?;
        let eq = eq_table(stream, &r[1..])?;
        let univariate = first_round(stream, log_skip, &groups, eq.span())?;
        transcript.observe_ext(&univariate);

        let (u0, variables) = (transcript.sample_ext(), self.shape.log_height - log_skip);
        let lagrange = stream.upload(&subgroup_weights(log_skip, u0))?;
        let mut product = bind_groups(stream, &groups, (u0, lagrange.span()), eq.span())?;
        let lens: BTreeMap<_, usize> =
            groups.into_iter().map(|(key, group)| (key, 1 << group.variables)).collect();
        // A group's last challenge is applied as it enters the tails.
        let place = |claim: &Claim<'_, F>| {
            lens.range(..claim.group())
                .map(|(_, len)| len >> claim.variables.saturating_sub(1))
                .sum()
        };
        let mut tails = Tails::new(stream, &claims, variables, place)?;

        let mut rounds = Rounds::new(stream, variables, transcript)?;
        for bound in 0..=variables {
            tails.advance(&mut rounds, lagrange.span(), product.w().into_shared())?;
            if bound < variables {
                let live = lens.values().map(|len| len >> bound).filter(|&len| len > 1).sum();
                product.round(&mut rounds, live, 0)?;
            }
        }
        let (rounds, openings) = (rounds.finish(transcript)?, tails.openings()?);
        openings.iter().for_each(|values| transcript.observe_ext(values));
        let squares = (0..log_skip).map(|i| u0.exp_power_of_2(i));
        let point = squares.chain(rounds.iter().map(|round| round.challenge)).collect();
        Ok(Proof {
            univariate,
            rounds: rounds.iter().map(|round| round.message).collect(),
            openings,
            point,
        })
    }

    /// Returns the number of columns.
    fn check_claims(&self, claimed: &[Claimed<'_, F>], r: &[Ext<F>]) -> Result<usize> {
        self.check_own(&Vec::from_iter(claimed.iter().map(|claimed| claimed.commitment)))?;
        for Claimed { commitment, rotates } in claimed {
            let (flags, matrices) = (rotates.len(), commitment.members.len());
            ensure_shape!(flags == matrices, "{flags} rotation flags for {matrices} matrices");
        }
        let members = || claimed.iter().flat_map(|claimed| &claimed.commitment.members);
        let tallest = members().map(|member| member.log_height).max().unwrap_or(0);
        let needed = 1 + tallest.saturating_sub(self.shape.log_skip);
        ensure_shape!(r.len() == needed, "the point has {} coordinates, not {needed}", r.len());
        ensure_shape!(
            !r[1..].contains(&Ext::ONE),
            "a coordinate of the point is 1; draw it from the transcript"
        );
        Ok(members().map(|member| member.matrix.width()).sum())
    }
}

/// The coefficients of Σ column(Z, x) · weight(Z, x) over the groups and their runs x.
fn first_round<F: DeviceField>(
    stream: &Stream,
    log_skip: usize,
    groups: &BTreeMap<GroupKey, Group<F>>,
    eq: Span<'_, Ext<F>>,
) -> Result<Vec<Ext<F>>> {
    let each = 2 << log_skip;
    let mut sums = Sums::new(stream, groups.len() * each)?;
    for (index, group) in groups.values().enumerate() {
        weigh_columns(
            stream,
            group.table.span(),
            eq.slice(..1 << group.variables),
            sums.from(index * each),
        )?;
    }
    let mut coefficients = vec![Ext::ZERO; each - 1];
    for (group, sums) in groups.values().zip(sums.read()?.chunks(each)) {
        group.add_first_round(&mut coefficients, sums);
    }
    Ok(coefficients)
}

/// The groups after the first round, end to end.
fn bind_groups<F: HashField>(
    stream: &Stream,
    groups: &BTreeMap<GroupKey, Group<F>>,
    challenge: (Ext<F>, Span<'_, Ext<F>>),
    eq: Span<'_, Ext<F>>,
) -> Result<InnerProduct<F>> {
    let len = groups.values().map(|group| 1 << group.variables).sum();
    let (mut values, mut weights, mut start) = (stream.alloc(len)?, stream.alloc(len)?, 0);
    for group in groups.values() {
        let own = start..start + (1 << group.variables);
        start = own.end;
        group.bind(
            challenge,
            eq,
            values.span_mut().slice(own.clone()),
            weights.span_mut().slice(own),
        )?;
    }
    InnerProduct::new(Basis::Values, values, weights)
}
