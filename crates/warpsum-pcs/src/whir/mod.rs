//! WHIR: proves the values of the stacked columns at one point.
//!
//! The prover keeps the batched polynomial as coefficients and the weights in the dual basis. The
//! coefficients are then ready to encode after each round, and a query adds plain powers.

mod queries;

use p3_field::PrimeCharacteristicRing;
use tracing::info_span;
use warpsum_device::{Buffer, Result, Span, ensure_shape};
use warpsum_field::{
    Coefficients, DeviceField, Ext, Matrix, Sums,
    multilinear::{eq_table, product_table},
};
use warpsum_hash::{Digest, HashField, MerkleTree, Openings, Transcript};

use self::queries::add_queries;
use crate::{
    Basis, Commitment, InnerProduct, Scheme, Shape,
    stacked::{Stacked, extension_message, weigh_columns},
};

/// What the prover and the verifier agree on, besides the commitment's shape.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    /// The number of queries in each round. There is at least one round.
    pub queries: Vec<usize>,
    /// The proof of work before the columns are batched.
    pub batching_bits: usize,
    /// The proof of work before each variable is bound.
    pub folding_bits: usize,
    /// The proof of work before each round's queries.
    pub query_bits: usize,
}

/// Everything that the prover sends.
#[derive(Clone, Debug, Default)]
pub struct Proof<F: DeviceField> {
    /// The proof of work for batching.
    pub batching_witness: F,
    /// For each bound variable, the sumcheck's polynomial at 1 and 2.
    pub sumchecks: Vec<[Ext<F>; 2]>,
    /// For each bound variable, the proof of work.
    pub folding_witnesses: Vec<F>,
    /// For each round but the last, the commitment to the folded polynomial.
    pub roots: Vec<Digest<F>>,
    /// For each round but the last, that polynomial's value outside the domain.
    pub outside_values: Vec<Ext<F>>,
    /// For each round, the proof of work for its queries.
    pub query_witnesses: Vec<F>,
    /// For each commitment, the answers to the first round's queries.
    pub first_openings: Vec<Openings<F>>,
    /// For each later round, its answers. A row is one extension element.
    pub later_openings: Vec<Openings<F>>,
    /// The coefficients that are left at the end.
    pub final_polynomial: Vec<Ext<F>>,
}

impl<F: HashField> Scheme<F> {
    /// Proves the value of every stacked column of `commitments` at `point`, which has one
    /// coordinate for each bit of a stacked row. The transcript must already hold those values.
    pub fn open(
        &self,
        settings: &Settings,
        commitments: &[&Commitment<F>],
        point: &[Ext<F>],
        transcript: &mut Transcript<F>,
    ) -> Result<Proof<F>> {
        let _phase = info_span!("whir").entered();
        self.check_opening(settings, commitments, point)?;
        let (stream, Shape { log_height, log_blowup, log_fold, .. }) = (&self.stream, self.shape);

        let batching_witness = transcript.grind(stream, settings.batching_bits)?;
        let mut proof = Proof { batching_witness, ..Proof::default() };
        let batched = self.batch(commitments, transcript.sample_ext())?;
        let mut product =
            InnerProduct::new(Basis::Coefficients, batched, eq_table(stream, point)?)?;

        let mut queried: Option<MerkleTree<F>> = None;
        for (round, &count) in settings.queries.iter().enumerate() {
            for bound in product.prove(log_fold, settings.folding_bits, transcript)? {
                proof.sumchecks.push(bound.message);
                proof.folding_witnesses.push(bound.witness);
            }

            // Each round's codeword is half as long as the one before.
            let log_rows = log_height + log_blowup - round;
            let coefficients = product.f();
            let next = if round + 1 < settings.queries.len() {
                Some(self.commit_folded(coefficients, log_rows - 1, transcript, &mut proof)?)
            } else {
                proof.final_polynomial = stream.download(coefficients)?;
                transcript.observe_ext(&proof.final_polynomial);
                None
            };

            proof.query_witnesses.push(transcript.grind(stream, settings.query_bits)?);
            let log_leaves = log_rows - log_fold;
            let queries: Vec<u32> =
                (0..count).map(|_| transcript.sample_bits(log_leaves)).collect();
            if let Some(tree) = queried.take() {
                proof.later_openings.push(tree.open(stream, &queries)?);
            } else {
                let open = |commitment: &&Commitment<F>| self.answer(commitment, &queries);
                proof.first_openings = commitments.iter().map(open).collect::<Result<_>>()?;
            }

            let gamma = transcript.sample_ext();
            if let Some((tree, outside_powers)) = next {
                let points = (F::two_adic_generator(log_leaves), queries.as_slice());
                add_queries(stream, product.w(), outside_powers.span(), points, gamma)?;
                queried = Some(tree);
            }
        }
        Ok(proof)
    }

    fn check_opening(
        &self,
        settings: &Settings,
        commitments: &[&Commitment<F>],
        point: &[Ext<F>],
    ) -> Result<()> {
        let Shape { log_height, log_fold, .. } = self.shape;
        let (coordinates, rounds) = (point.len(), settings.queries.len());
        ensure_shape!(
            coordinates == log_height,
            "the point has {coordinates} coordinates, not {log_height}"
        );
        ensure_shape!(
            (1..=log_height / log_fold).contains(&rounds),
            "WHIR cannot fold 2^{log_height} stacked rows in {rounds} rounds of {log_fold} variables"
        );
        self.check_own(commitments)
    }

    /// The message of Σ μᶜ · column c, over the stacked columns of all the commitments.
    fn batch(&self, commitments: &[&Commitment<F>], mu: Ext<F>) -> Result<Buffer<Ext<F>>> {
        let Shape { log_skip, log_height, .. } = self.shape;
        let (mut matrices, mut width) = (Vec::new(), 0);
        for commitment in commitments {
            matrices.extend(
                commitment.members.iter().map(|m| ((width << log_height) + m.start, &m.matrix)),
            );
            width += commitment.width();
        }
        let powers: Vec<Ext<F>> = mu.powers().take(width).collect();
        extension_message(
            Stacked::new(&self.stream, matrices)?.combine(&powers, log_height, 0)?,
            log_skip,
        )
    }

    /// Commits to the folded polynomial and sends its value at a point outside the domain. Returns
    /// the tree, and that point's powers.
    fn commit_folded(
        &self,
        coefficients: Span<'_, Ext<F>>,
        log_rows: usize,
        transcript: &mut Transcript<F>,
        proof: &mut Proof<F>,
    ) -> Result<(MerkleTree<F>, Buffer<Ext<F>>)> {
        let (stream, log_len) = (&self.stream, coefficients.len().ilog2() as usize);
        let mut codeword = stream.alloc(4 << log_rows)?;
        self.ntt.encode(
            Coefficients::extension(coefficients),
            log_rows - log_len,
            codeword.span_mut(),
        )?;
        let codeword = Matrix::new(codeword, 1 << log_rows, 4)?;
        let tree = MerkleTree::new(stream, &self.poseidon2, codeword, self.shape.log_fold)?;
        transcript.observe(&tree.root());
        proof.roots.push(tree.root());

        let outside = transcript.sample_ext();
        let squares =
            Vec::from_iter((0..log_len).map(|bit| [Ext::ONE, outside.exp_power_of_2(bit)]));
        let (powers, mut sums) = (product_table(stream, &squares)?, Sums::new(stream, 2)?);
        weigh_columns(stream, coefficients, powers.span(), sums.from(0))?;
        let value = sums.read()?[0];
        transcript.observe_ext(&[value]);
        proof.outside_values.push(value);
        Ok((tree, powers))
    }
}
