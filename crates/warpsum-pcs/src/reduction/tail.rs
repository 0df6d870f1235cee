//! The columns that have run out of variables. `cuda/pcs/tail.cuh` says how they go on.

use warpsum_device::{Buffer, Grid, Result, Span, SpanMut, Stream, kernel, plain};
use warpsum_field::{DeviceField, Ext, Sums, multilinear::EqSuffixes};
use warpsum_hash::{DeviceTranscript, HashField};

use super::Claim;
use crate::{
    inner_product::{Rounds, last},
    stacked::evaluate_columns,
};

const ENTRIES_PER_BLOCK: usize = 128;

plain! {
    struct Tail {
        start: u32,
        old: u32,
        first_entering: u32,
        entering: u32,
    }
}

impl Tail {
    fn len(&self) -> usize {
        (self.entering + self.old.div_ceil(2)) as usize
    }
}

kernel! {
    unsafe struct TailRound<'a, F: DeviceField> {
        tails: Span<'a, Tail>,
        old: Span<'a, [Ext<F>; 2]>,
        entries: SpanMut<'a, [Ext<F>; 2]>,
        values: Span<'a, u64>,
        powers: Span<'a, Ext<F>>,
        places: Span<'a, u32>,
        group_weights: Span<'a, Ext<F>>,
        last_challenge: Span<'a, Ext<F>>,
        transcript: SpanMut<'a, DeviceTranscript<F>>,
    }
}

/// One tail for each commitment.
pub(super) struct Tails<'a, F: DeviceField> {
    claims: &'a [Claim<'a, F>],
    /// For each number of bound variables, each commitment's tail.
    schedule: Vec<Vec<Tail>>,
    uploaded: Buffer<Tail>,
    /// The last round's entries, and room for the next.
    entries: [Buffer<[Ext<F>; 2]>; 2],
    values: Sums<F>,
    powers: Buffer<Ext<F>>,
    places: Buffer<u32>,
}

impl<'a, F: HashField> Tails<'a, F> {
    /// `place` says where the weight of a claim's group lies when the group finishes.
    pub(super) fn new(
        stream: &Stream,
        claims: &'a [Claim<'a, F>],
        variables: usize,
        place: impl Fn(&Claim<'_, F>) -> usize,
    ) -> Result<Self> {
        let by_commitment = || claims.chunk_by(|a, b| a.commitment == b.commitment);
        let mut schedule: Vec<Vec<Tail>> = Vec::new();
        for bound in 0..=variables {
            let tail = |(index, claims): (usize, &[Claim<'_, F>])| {
                let finished = || claims.iter().filter(|claim| claim.variables == bound);
                Tail {
                    start: claims[0].first_column as u32,
                    old: schedule.last().map_or(0, |tails| tails[index].len()) as u32,
                    first_entering: finished().next().map_or(0, |claim| claim.first_column) as u32,
                    entering: finished().map(|claim| claim.weights.len() as u32).sum(),
                }
            };
            schedule.push(by_commitment().enumerate().map(tail).collect());
        }
        let powers = Vec::from_iter(claims.iter().flat_map(|claim| claim.weights).copied());
        let places = claims.iter().flat_map(|claim| vec![place(claim) as u32; claim.weights.len()]);
        Ok(Self {
            claims,
            uploaded: stream.upload(&schedule.concat())?,
            schedule,
            entries: [stream.alloc(powers.len())?, stream.alloc(powers.len())?],
            values: Sums::new(stream, powers.len())?,
            powers: stream.upload(&powers)?,
            places: stream.upload(&Vec::from_iter(places))?,
        })
    }

    /// Queues the step after the challenges that `rounds` has drawn: evaluates the columns that have
    /// just finished, folds the rest, and adds all of them to the next round's sums.
    pub(super) fn advance(
        &mut self,
        rounds: &mut Rounds<F>,
        lagrange: Span<'_, Ext<F>>,
        group_weights: Span<'_, Ext<F>>,
    ) -> Result<()> {
        let (stream, (challenges, transcript)) = (self.powers.stream(), rounds.state());
        let (bound, tails) = (challenges.len(), &self.schedule[challenges.len()]);
        if tails.iter().any(|tail| tail.entering > 0) {
            let eq = EqSuffixes::of_device_point(stream, challenges)?;
            for claim in self.claims.iter().filter(|claim| claim.variables == bound) {
                let values = self.values.from(claim.first_column);
                evaluate_columns(
                    stream,
                    &claim.member.matrix,
                    lagrange,
                    eq.of_last(bound),
                    values,
                )?;
            }
        }

        self.entries.swap(0, 1);
        let [entries, old] = &mut self.entries;
        let kernel = TailRound {
            tails: self.uploaded.span().slice(bound * tails.len()..).slice(..tails.len()),
            old: old.span(),
            entries: entries.span_mut(),
            values: self.values.span(),
            powers: self.powers.span(),
            places: self.places.span(),
            group_weights,
            last_challenge: last(challenges),
            transcript,
        };
        let longest = tails.iter().map(Tail::len).max().unwrap_or(0);
        stream.launch(&kernel, Grid::Blocks(tails.len() * longest.div_ceil(ENTRIES_PER_BLOCK)))
    }

    /// After the last step, each entry is a stacked column.
    pub(super) fn openings(&self) -> Result<Vec<Vec<Ext<F>>>> {
        let entries = self.entries[0].to_vec()?;
        let values = |tail: &Tail| {
            entries[tail.start as usize..][..tail.len()].iter().map(|entry| entry[0]).collect()
        };
        Ok(self.schedule.last().into_iter().flatten().map(values).collect())
    }
}
