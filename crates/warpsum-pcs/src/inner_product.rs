//! The sumcheck of Σ f(y) · w(y). Its rounds run on the device from first to last.

use p3_field::BasedVectorSpace;
use warpsum_device::{Buffer, Grid, Result, Span, SpanMut, Stream, ensure_shape, kernel};
use warpsum_field::{DeviceField, Ext};
use warpsum_hash::{DeviceTranscript, HashField, StreamTranscript, Transcript};

const ENTRIES_PER_THREAD: usize = 4;

kernel! {
    unsafe struct InnerProductRound<'a, F: DeviceField> {
        f: Span<'a, Ext<F>>,
        w: Span<'a, Ext<F>>,
        folded_f: SpanMut<'a, Ext<F>>,
        folded_w: SpanMut<'a, Ext<F>>,
        last_challenge: Span<'a, Ext<F>>,
        transcript: SpanMut<'a, DeviceTranscript<F>>,
        message: SpanMut<'a, Ext<F>>,
        challenge: SpanMut<'a, Ext<F>>,
    }
}

/// How the two tables describe their multilinear polynomials. Either way the sum over the
/// hypercube is their dot product.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    /// Both hold values on the hypercube.
    Values,
    /// f holds the coefficients of its monomials, and w the sum of each monomial times w.
    Coefficients,
}

/// What one round sent and drew.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Round<F: DeviceField> {
    /// The polynomial of the lowest variable, at 1 and 2.
    pub message: [Ext<F>; 2],
    /// The proof of work, or zero if there is none.
    pub witness: F,
    /// What the variable was bound to.
    pub challenge: Ext<F>,
}

/// A run of rounds that is being queued.
pub(crate) struct Rounds<F: HashField> {
    transcript: StreamTranscript<F>,
    /// Every challenge, then for each round its message and its witness.
    log: Buffer<Ext<F>>,
    count: usize,
    done: usize,
}

impl<F: HashField> Rounds<F> {
    pub(crate) fn new(stream: &Stream, count: usize, transcript: &Transcript<F>) -> Result<Self> {
        Ok(Self {
            transcript: transcript.on_stream(stream)?,
            log: stream.zeros(4 * count)?,
            count,
            done: 0,
        })
    }

    /// The challenges so far, and the transcript.
    pub(crate) fn state(&mut self) -> (Span<'_, Ext<F>>, SpanMut<'_, DeviceTranscript<F>>) {
        (self.log.span().slice(..self.done), self.transcript.span_mut())
    }

    /// Waits for the device.
    pub(crate) fn finish(self, transcript: &mut Transcript<F>) -> Result<Vec<Round<F>>> {
        self.transcript.finish(transcript)?;
        let log = self.log.to_vec()?;
        let (challenges, records) = log.split_at(self.count);
        let round = |(&challenge, &[one, two, witness]): (_, &[Ext<F>; 3])| Round {
            message: [one, two],
            witness: witness.as_basis_coefficients_slice()[0],
            challenge,
        };
        Ok(challenges.iter().zip(records.as_chunks().0).map(round).collect())
    }
}

/// The last of `challenges`, or none of none.
pub(crate) fn last<F: DeviceField>(challenges: Span<'_, Ext<F>>) -> Span<'_, Ext<F>> {
    challenges.slice(challenges.len().saturating_sub(1)..)
}

/// Two tables under a sumcheck. Several sumchecks can share their rounds by lying end to end.
#[derive(Debug)]
pub struct InnerProduct<F: DeviceField> {
    stream: Stream,
    basis: Basis,
    f: Buffer<Ext<F>>,
    w: Buffer<Ext<F>>,
}

impl<F: HashField> InnerProduct<F> {
    /// Takes two tables of one length, made on one stream.
    pub fn new(basis: Basis, f: Buffer<Ext<F>>, w: Buffer<Ext<F>>) -> Result<Self> {
        let stream = f.stream().clone();
        ensure_shape!(
            w.len() == f.len() && *w.stream() == stream,
            "{f:?} and {w:?} make no inner product"
        );
        Ok(Self { stream, basis, f, w })
    }

    /// Binds the lowest `count` variables. Each round absorbs its message, grinds, and draws.
    pub fn prove(
        &mut self,
        count: usize,
        grinding_bits: usize,
        transcript: &mut Transcript<F>,
    ) -> Result<Vec<Round<F>>> {
        let len = self.f.len();
        ensure_shape!(
            len > 0 && len.trailing_zeros() as usize >= count,
            "tables of {len} do not have {count} variables"
        );
        let mut rounds = Rounds::new(&self.stream, count, transcript)?;
        for bound in 0..count {
            self.round(&mut rounds, len >> bound, grinding_bits)?;
        }
        if count > 0 {
            let (challenges, transcript) = rounds.state();
            self.pass(
                len >> count,
                last(challenges),
                transcript,
                [SpanMut::EMPTY, SpanMut::EMPTY],
            )?;
        }
        rounds.finish(transcript)
    }

    /// The table f as it stands.
    pub fn f(&self) -> Span<'_, Ext<F>> {
        self.f.span()
    }

    /// The table w as it stands, which a protocol may add to between rounds.
    pub fn w(&mut self) -> SpanMut<'_, Ext<F>> {
        self.w.span_mut()
    }

    /// Queues a round over the first `len` entries that the last challenge leaves; the rest are
    /// dropped. The tables then wait for this round's challenge.
    pub(crate) fn round(
        &mut self,
        rounds: &mut Rounds<F>,
        len: usize,
        grinding_bits: usize,
    ) -> Result<()> {
        let (challenges, records) = rounds.log.span_mut().split_at(rounds.count);
        let (earlier, later) = challenges.split_at(rounds.done);
        let (message, witness) = records.slice(3 * rounds.done..).slice(..3).split_at(2);
        let (at_once, after_grinding) = later.slice(..1).split_at(usize::from(grinding_bits == 0));
        rounds.done += 1;
        self.pass(
            len,
            last(earlier.into_shared()),
            rounds.transcript.span_mut(),
            [message, at_once],
        )?;
        if grinding_bits > 0 {
            rounds.transcript.grind(grinding_bits, witness.flatten(), after_grinding)?;
        }
        Ok(())
    }

    fn pass(
        &mut self,
        len: usize,
        last_challenge: Span<'_, Ext<F>>,
        transcript: SpanMut<'_, DeviceTranscript<F>>,
        [message, challenge]: [SpanMut<'_, Ext<F>>; 2],
    ) -> Result<()> {
        let (stream, folds) = (&self.stream, !last_challenge.is_empty());
        let mut folded =
            if folds && len > 0 { Some([stream.alloc(len)?, stream.alloc(len)?]) } else { None };
        let [folded_f, folded_w] = folded
            .as_mut()
            .map_or([SpanMut::EMPTY, SpanMut::EMPTY], |both| both.each_mut().map(Buffer::span_mut));
        let [f, w] =
            [&self.f, &self.w].map(|table| table.span().slice(..len << usize::from(folds)));
        let kernel = InnerProductRound {
            f,
            w,
            folded_f,
            folded_w,
            last_challenge,
            transcript,
            message,
            challenge,
        };
        let threads = len.div_ceil(ENTRIES_PER_THREAD).max(1);
        stream.launch_variant(
            &kernel,
            2 * self.basis as usize + usize::from(folds),
            Grid::Threads(threads),
        )?;
        if let Some([f, w]) = folded {
            (self.f, self.w) = (f, w);
        }
        Ok(())
    }
}
