//! Proves an AIR that was written for Plonky3 0.8, whole, as an OpenVM proof.

use std::sync::Arc;

use openvm_stark_backend::{
    AirRef, PartitionedBaseAir, StarkEngine,
    keygen::types::MultiStarkVerifyingKey,
    p3_air::{self as their_air, AirBuilderWithPublicValues, PairBuilder},
    p3_matrix::{Matrix as _, dense::RowMajorMatrix as TheirMatrix},
    proof::Proof,
    prover::{
        AirProvingContext, DeviceDataTransporter, DeviceMultiStarkProvingKey, ProvingContext,
    },
};
use openvm_stark_sdk::config::baby_bear_poseidon2 as theirs;
use p3_air::{Air, SymbolicAirBuilder};
use p3_matrix::{Matrix as _, dense::RowMajorMatrix};
use warpsum_field::Matrix;
use warpsum_rules::{Column, Dag, Node, Program, Selector, fixed_part};

use crate::{
    Config, Error, WarpsumBackend, WarpsumEngine,
    cast::{Cast, F, cast_vec},
};

/// The keys of one Plonky3 AIR at one height. Its proofs are OpenVM's, not `p3-uni-stark`'s.
///
/// ```
/// use openvm_stark_backend::StarkEngine;
/// use openvm_stark_sdk::config::app_params_with_100_bits_security;
/// use p3_keccak_air::KeccakAir;
/// use warpsum_openvm::{Plonky3Prover, WarpsumEngine};
///
/// let engine = WarpsumEngine::new(app_params_with_100_bits_security(14));
/// let prover = Plonky3Prover::new(&engine, &KeccakAir {}, 32)?;
/// let proof = prover.prove(&KeccakAir {}.generate_random_trace_rows(1, 0), &[])?;
/// engine.verify(prover.verifying_key(), &proof)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Plonky3Prover {
    engine: WarpsumEngine,
    air: Arc<Captured>,
    height: usize,
    key: DeviceMultiStarkProvingKey<WarpsumBackend>,
    verifying_key: MultiStarkVerifyingKey<Config>,
}

impl Plonky3Prover {
    /// Captures `air`, and commits to its preprocessed and periodic columns for `height` rows.
    pub fn new(
        engine: &WarpsumEngine,
        air: &impl Air<SymbolicAirBuilder<F>>,
        height: usize,
    ) -> Result<Self, Error> {
        let (dag, params) = (Dag::capture(air)?, engine.params());
        // OpenVM's key generation panics on each of these.
        let (degree, limit) = (Program::compile(&dag)?.degree(), params.max_constraint_degree);
        if degree > limit {
            return Err(Error::Key(format!(
                "would have degree {degree}; raise max_constraint_degree from {limit}"
            )));
        }
        if dag.constraints.is_empty() || dag.widths[0] == 0 {
            return Err(Error::Key("needs an AIR with a column and a constraint".into()));
        }
        let tallest = 1usize << params.log_stacked_height();
        if !height.is_power_of_two() || height > tallest {
            return Err(Error::Traces(format!(
                "{height} rows are no power of two up to the stacked height, {tallest}"
            )));
        }

        let air = Arc::new(Captured { dag, fixed: fixed_part(air, height)? });
        let (key, verifying_key) = engine.keygen(&[air.clone() as AirRef<Config>]);
        let key = engine.device().transport_pk_to_device(&key);
        Ok(Self { engine: engine.clone(), air, height, key, verifying_key })
    }

    /// What [`StarkEngine::verify`] takes. The caller checks the public values, which are in the proof.
    pub fn verifying_key(&self) -> &MultiStarkVerifyingKey<Config> {
        &self.verifying_key
    }

    /// If the trace breaks a constraint, the error names the first such row and constraint.
    pub fn prove(
        &self,
        trace: &RowMajorMatrix<F>,
        public_values: &[F],
    ) -> Result<Proof<Config>, Error> {
        if trace.height() != self.height {
            return Err(Error::Traces(format!(
                "the trace has {} rows, and the keys are for {}",
                trace.height(),
                self.height
            )));
        }
        let main = Matrix::from_rows(
            self.engine.device().stream()?,
            &trace.values,
            self.height,
            trace.width,
        )?;
        let context = AirProvingContext::new(Vec::new(), main.into(), cast_vec(public_values));
        let proved = self.engine.prove(&self.key, ProvingContext::new(vec![(0, context)]));
        if let Err(Error::Constraints(_)) = proved {
            let parts = [trace].into_iter().chain(&self.air.fixed).map(RowMajorMatrix::as_view);
            self.air.dag.check(&Vec::from_iter(parts), public_values)?;
        }
        proved
    }
}

/// A captured AIR, as OpenVM's key generation takes one.
struct Captured {
    dag: Dag<F>,
    fixed: Option<RowMajorMatrix<F>>,
}

impl their_air::BaseAir<theirs::F> for Captured {
    fn width(&self) -> usize {
        self.dag.widths[0]
    }

    fn preprocessed_trace(&self) -> Option<TheirMatrix<theirs::F>> {
        self.fixed.as_ref().map(|fixed| TheirMatrix::new(cast_vec(&fixed.values), fixed.width))
    }
}

impl their_air::BaseAirWithPublicValues<theirs::F> for Captured {
    fn num_public_values(&self) -> usize {
        self.dag.public_values
    }
}

impl PartitionedBaseAir<theirs::F> for Captured {}

impl<AB: AirBuilderWithPublicValues<F = theirs::F> + PairBuilder> their_air::Air<AB> for Captured {
    fn eval(&self, builder: &mut AB) {
        let parts = Vec::from_iter(
            [builder.main()].into_iter().chain(self.fixed.as_ref().map(|_| builder.preprocessed())),
        );
        let mut values: Vec<AB::Expr> = Vec::with_capacity(self.dag.nodes.len());
        for node in &self.dag.nodes {
            let value = |node: usize| values[node].clone();
            values.push(match *node {
                Node::Constant(constant) => constant.cast().into(),
                Node::Public(index) => builder.public_values()[index].into(),
                Node::Challenge(_) => unreachable!("a captured AIR has no challenges"),
                Node::Selector(Selector::First) => builder.is_first_row(),
                Node::Selector(Selector::Last) => builder.is_last_row(),
                Node::Selector(Selector::Transition) => builder.is_transition(),
                Node::Column(Column { part, index, next }) => {
                    parts[part].get(next.into(), index).expect("the DAG is valid").into()
                }
                Node::Add(a, b) => value(a) + value(b),
                Node::Sub(a, b) => value(a) - value(b),
                Node::Mul(a, b) => value(a) * value(b),
                Node::Neg(a) => -value(a),
            });
        }
        self.dag.constraints.iter().for_each(|&node| builder.assert_zero(values[node].clone()));
    }
}
