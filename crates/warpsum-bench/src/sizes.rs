//! Each library's entry points on a small input, a usual one and ten times that, to show how they grow.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use openvm_stark_backend::StarkEngine;
use openvm_stark_sdk::config::app_params_with_100_bits_security;
use p3_air::{Air, AirBuilder, BaseAir, WindowAccess};
use p3_commit::Mmcs as _;
use p3_dft::TwoAdicSubgroupDft;
use p3_field::{Field, PrimeCharacteristicRing};
use p3_matrix::{
    Matrix as _,
    dense::{RowMajorMatrix, RowMajorMatrixView},
};
use warpsum_device::Stream;
use warpsum_field::{
    BabyBear as F, Dft, Ext, Matrix, Ntt,
    multilinear::{eq, eq_table, fold},
    testing::Inputs,
};
use warpsum_hash::{MerkleTree, Mmcs, Poseidon2, Transcript};
use warpsum_openvm::{Plonky3Prover, WarpsumEngine, standalone::Whir};
use warpsum_pcs::columns;
use warpsum_rules::{Dag, Monomials, Program, Source};
use warpsum_zerocheck::{gkr, padded};

use crate::{
    Case,
    kernels::noise,
    measurement::{Figures, Measurement, Peer, median},
};

/// The log of a trace's rows, and its columns.
const SIZES: [(&str, usize, usize); 3] = [("small", 11, 12), ("usual", 18, 36), ("large", 21, 45)];
/// The DAG that is compiled has a column for this many of the trace's cells.
const CELLS_PER_COLUMN: usize = 256;
const QUERIES: usize = 100;

/// a · b = c, in each three of this many columns.
struct Products(usize);

impl BaseAir<F> for Products {
    fn width(&self) -> usize {
        self.0
    }
}

impl<AB: AirBuilder<F = F>> Air<AB> for Products {
    fn eval(&self, builder: &mut AB) {
        for &[a, b, c] in builder.main().current_slice().as_chunks().0 {
            builder.assert_eq(a * b, c);
        }
    }
}

/// One run over a trace of [`Products`], and the time of each step so far.
struct Run<'a> {
    stream: &'a Stream,
    trace: &'a RowMajorMatrix<F>,
    matrix: &'a Matrix<F>,
    point: Vec<Ext<F>>,
    figures: Figures,
}

/// Times an expression, until the device has finished it.
macro_rules! step {
    ($run:ident, $name:literal, $work:expr) => {{
        $run.stream.synchronize()?;
        let (start, result) = (Instant::now(), $work);
        $run.stream.synchronize()?;
        $run.figures.phases.push(($name, start.elapsed()));
        result
    }};
}

fn field(run: &mut Run<'_>) -> Result<()> {
    let (stream, trace, log_rows) = (run.stream, run.trace, run.point.len());
    let (height, width) = (trace.height(), trace.width());
    let matrix = step!(run, "from_rows", Matrix::from_rows(stream, &trace.values, height, width)?);
    let ntt = step!(run, "Ntt::new", Ntt::new(stream, log_rows + 1)?);
    let coefficients = step!(run, "interpolate", ntt.interpolate(&matrix, F::ONE)?);
    let values = step!(run, "evaluate", ntt.evaluate(&coefficients, 0)?);
    let values = step!(run, "bit_reversed", values.bit_reversed(stream)?);
    ensure!(step!(run, "to_rows", values.to_rows(stream)?) == trace.values, "the NTT is wrong");
    let extended = step!(run, "extend", ntt.extend(&matrix, 1, F::GENERATOR)?);
    let (dft, rows) = (Dft::new(stream), trace.clone());
    let by_dft = step!(run, "Dft", dft.coset_lde_batch(rows, 1, F::GENERATOR));
    ensure!(by_dft.inner.values == extended.to_rows(stream)?, "the two extensions differ");

    let table = step!(run, "eq_table", eq_table(stream, &run.point)?);
    let folded = step!(run, "fold", fold(stream, table.span(), Ext::TWO)?);
    ensure!(
        folded.to_vec()?.into_iter().sum::<Ext<F>>() == eq(run.point[0], Ext::TWO),
        "a bad fold"
    );
    Ok(())
}

fn hash(run: &mut Run<'_>) -> Result<()> {
    let (stream, poseidon2, height) = (run.stream, Poseidon2::standard(), run.trace.height());
    let queries = Vec::from_iter((0..QUERIES).map(|query| noise(query) % height as u32));
    let mut digests = step!(run, "hash_rows", poseidon2.hash_rows(stream, run.matrix)?);
    step!(run, "compress_adjacent", {
        while digests.len() > 1 {
            digests = poseidon2.compress_adjacent(stream, digests.span())?;
        }
    });
    let reversed = run.matrix.bit_reversed(stream)?;
    let tree = step!(run, "MerkleTree::new", MerkleTree::new(stream, &poseidon2, reversed, 0)?);
    step!(run, "MerkleTree::open", tree.open(stream, &queries)?);
    ensure!(digests.to_vec()? == [tree.root()], "the two roots differ");

    let (mmcs, matrices) = (Mmcs::new(stream, poseidon2, 0), vec![run.trace.as_view()]);
    let (cap, tree) = step!(run, "Mmcs::commit", mmcs.try_commit(matrices)?);
    let open = |&query: &u32| mmcs.open_batch(query as usize, &tree);
    let openings = step!(run, "Mmcs::open_batch", Vec::from_iter(queries.iter().map(open)));
    for (&query, opening) in queries.iter().zip(&openings) {
        mmcs.verify_batch(&cap, &[run.trace.dimensions()], query as usize, opening.into())?;
    }
    Ok(())
}

fn rules(run: &mut Run<'_>) -> Result<()> {
    let wide = Products(run.trace.values.len() / CELLS_PER_COLUMN);
    let dag = step!(run, "capture", Dag::capture(&wide)?);
    let program = step!(run, "compile", Program::compile(&dag)?);
    let monomials = step!(run, "monomials", Monomials::expand(&program));
    monomials.context("there are no monomials")?.check(&program)?;
    step!(run, "source", Source::generate(&program));
    step!(run, "listing", program.to_string());
    let rows = RowMajorMatrixView::new(&run.trace.values, wide.0);
    step!(run, "check", dag.check(&[rows], &[])?);
    Ok(())
}

fn zerocheck(run: &mut Run<'_>) -> Result<()> {
    let (stream, width, mut random) = (run.stream, run.trace.width(), Inputs::new(1));
    let dag = Dag::capture(&Products(width))?;
    let traces = [padded::Trace {
        air: &step!(run, "padded::Air::new", padded::Air::new(stream, "products", &dag)?),
        parts: vec![run.matrix],
        public_values: &[],
        challenges: &[],
        constraint_weights: &random.challenges(width / 3),
        column_weights: &random.challenges(width),
    }];
    let draw = |_: &_| random.challenge();
    let proof =
        step!(run, "padded::prove", padded::prove(stream, &traces, Ext::ONE, &run.point, draw)?);
    let weights = eq_table(stream, &run.point[1..])?;
    let openings = step!(run, "padded::Rounds", {
        let mut rounds = padded::Rounds::new(stream, &traces)?;
        for &r in &proof.point {
            rounds.sums(weights.span())?;
            rounds.fold(r)?;
        }
        rounds.openings()?
    });
    ensure!(proof.unsatisfied.is_none() && openings == proof.openings, "the openings differ");

    // A third as many fractions as cells, each a cell over one denominator.
    let (count, over) = (run.trace.values.len() / 3, run.point[0]);
    let numerators = gkr::Numerators::Base(run.matrix.span().slice(..count));
    let (denominators, mut transcript) = (stream.upload(&vec![over; count])?, transcript());
    let sum = step!(
        run,
        "gkr::prove_sum",
        gkr::prove_sum(stream, numerators, denominators.span(), &mut transcript)?
    );
    let total: F = run.trace.row_slices().flat_map(|row| &row[..width / 3]).copied().sum();
    ensure!(sum.numerator * over == sum.denominator * total, "the sum is wrong");
    Ok(())
}

fn pcs(run: &mut Run<'_>) -> Result<()> {
    let (stream, whir) = (run.stream, Whir::new(run.point.len())?);
    let scheme = step!(run, "Scheme::new", whir.scheme(stream)?);
    let commitment = step!(run, "commit", scheme.commit(&[run.matrix])?);
    let values =
        step!(run, "columns::evaluate", columns::evaluate(stream, run.matrix, &run.point)?);
    let opening = step!(
        run,
        "open",
        whir.open((&scheme, &commitment), (&run.point, values), &mut transcript())?
    );
    let committed = (commitment.root(), run.trace.width());
    step!(run, "verify", whir.verify(committed, &run.point, &opening, &mut transcript())?);
    Ok(())
}

fn openvm(run: &mut Run<'_>) -> Result<()> {
    let (air, log_height) = (Products(run.trace.width()), run.point.len().max(15));
    let engine = WarpsumEngine::on(run.stream, app_params_with_100_bits_security(log_height))?;
    let prover =
        step!(run, "Plonky3Prover::new", Plonky3Prover::new(&engine, &air, run.trace.height())?);
    let proof = step!(run, "prove", prover.prove(run.trace, &[])?);
    step!(run, "verify", engine.verify(prover.verifying_key(), &proof)?);
    Ok(())
}

fn transcript() -> Transcript<F> {
    Transcript::new(Poseidon2::standard())
}

type Steps = fn(&mut Run<'_>) -> Result<()>;

fn measure(
    stream: &Stream,
    steps: Steps,
    [log_rows, width]: [usize; 2],
    runs: u32,
) -> Result<Measurement> {
    let (mut random, rows) = (Inputs::new(0), 1 << log_rows);
    let factors = random.elements::<F>(2 * rows * width / 3);
    let products = factors.as_chunks().0.iter().flat_map(|&[a, b]| [a, b, a * b]);
    let trace = &RowMajorMatrix::new(products.collect(), width);
    let matrix = &Matrix::from_rows(stream, &trace.values, rows, width)?;
    let ours = median(runs, || {
        let (point, figures) = (random.challenges(log_rows), Figures::default());
        let mut run = Run { stream, trace, matrix, point, figures };
        steps(&mut run)?;
        Ok(Figures { time: run.figures.phases.iter().map(|phase| phase.1).sum(), ..run.figures })
    })?;
    Ok(Measurement { ours, peer: Peer::None, note: format!("2^{log_rows} x {width}") })
}

pub(crate) fn cases() -> Vec<Case<'static>> {
    let libraries: [(&str, Steps); 6] = [
        ("field", field),
        ("hash", hash),
        ("rules", rules),
        ("zerocheck", zerocheck),
        ("pcs", pcs),
        ("openvm", openvm),
    ];
    let sizes = |(library, steps): (&str, Steps)| {
        SIZES.map(|(size, log_rows, width)| {
            Case::new(format!("sizes/{library}-{size}"), move |stream, options| {
                measure(stream, steps, [log_rows, width], options.runs)
            })
        })
    };
    libraries.into_iter().flat_map(sizes).collect()
}
