//! SP1's elements, constraints and permutation in Warpsum's types.

use anyhow::{Result, bail};
use p3_field::{PrimeCharacteristicRing, PrimeField32 as _};
use slop_algebra::{AbstractExtensionField, AbstractField, PrimeField32};
use slop_koala_bear::{
    KoalaBear_BEGIN_EXT_CONSTS, KoalaBear_END_EXT_CONSTS, KoalaBear_PARTIAL_CONSTS,
};
use sp1_gpu_air::ir::{ConstraintDag, DagNode, TraceSource};
use sp1_hypercube::PROOF_MAX_NUM_PVS;
use sp1_primitives::{SP1ExtensionField, SP1Field};
use warpsum_field::{Ext, KoalaBear};
use warpsum_hash::{Poseidon2, RoundConstants};
use warpsum_rules::{Column, Dag, Node};

pub fn element(x: SP1Field) -> KoalaBear {
    KoalaBear::from_u32(x.as_canonical_u32())
}

pub fn extension(x: SP1ExtensionField) -> Ext<KoalaBear> {
    let coefficients: &[SP1Field] = x.as_base_slice();
    Ext::from([0, 1, 2, 3].map(|i| element(coefficients[i])))
}

pub fn sp1_extension(x: Ext<KoalaBear>) -> SP1ExtensionField {
    let coefficients: &[KoalaBear] = p3_field::BasedVectorSpace::as_basis_coefficients_slice(&x);
    SP1ExtensionField::from_base_fn(|i| {
        SP1Field::from_canonical_u32(coefficients[i].as_canonical_u32())
    })
}

/// Part 0 is the main trace and part 1 the preprocessed one, which is the order of SP1's weights.
pub fn dag(captured: &ConstraintDag) -> Result<Dag<KoalaBear>> {
    let node = |node: &DagNode| {
        Ok(match *node {
            DagNode::InputLeaf { source, col } => {
                let part = usize::from(source == TraceSource::PreprocessedLocal);
                Node::Column(Column { part, index: col as usize, next: false })
            }
            DagNode::PublicValue { idx } => Node::Public(idx as usize),
            DagNode::ConstF { value } => Node::Constant(element(value)),
            DagNode::AddF { a, b } => Node::Add(a as usize, b as usize),
            DagNode::SubF { a, b } => Node::Sub(a as usize, b as usize),
            DagNode::MulF { a, b } => Node::Mul(a as usize, b as usize),
            DagNode::NegF { a } => Node::Neg(a as usize),
            other => bail!("no RISC-V chip was expected to have {other:?}"),
        })
    };
    Ok(Dag {
        widths: vec![captured.main_width as usize, captured.preprocessed_width as usize],
        public_values: PROOF_MAX_NUM_PVS,
        nodes: captured.nodes.iter().map(node).collect::<Result<_>>()?,
        constraints: captured
            .constraints
            .iter()
            .map(|constraint| constraint.root as usize)
            .collect(),
        ..Dag::default()
    })
}

pub fn poseidon2() -> Result<Poseidon2<KoalaBear>> {
    Ok(Poseidon2::with_sp1_layer(RoundConstants {
        initial: KoalaBear_BEGIN_EXT_CONSTS.map(|round| round.map(element)),
        partial: KoalaBear_PARTIAL_CONSTS.map(element).into(),
        terminal: KoalaBear_END_EXT_CONSTS.map(|round| round.map(element)),
    })?)
}
