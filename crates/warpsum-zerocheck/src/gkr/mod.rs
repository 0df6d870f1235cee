//! LogUp-GKR: proves the sum of some fractions, by one sumcheck for each layer of the tree that
//! adds them in pairs.

mod layer;
mod sumcheck;
mod tree;

use p3_field::PrimeCharacteristicRing;
use warpsum_device::{Span, Stream};
use warpsum_field::{DeviceField, Ext};
use warpsum_hash::{HashField, Transcript};

pub use self::tree::{Leaves, MAX_FRACTIONS, Numerators};
use crate::{Error, Result};

/// The messages that reduce the root of the tree to a claim about its leaves.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Proof<F: DeviceField> {
    /// The sum's numerator. The transcript holds it through the root's children, which give it.
    pub numerator: Ext<F>,
    /// The product of all denominators.
    pub denominator: Ext<F>,
    /// From the root's children down to the leaves. Empty if there are no fractions.
    pub layers: Vec<LayerProof<F>>,
    /// The point of the claim about the leaves.
    pub point: Vec<Ext<F>>,
}

/// The sumcheck of one layer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LayerProof<F: DeviceField> {
    /// Each round's polynomial at 1, 2 and 3.
    pub rounds: Vec<[Ext<F>; 3]>,
    /// The even and odd nodes at the sumcheck's point, each as numerator and denominator.
    pub children: [[Ext<F>; 2]; 2],
}

/// Proves that `leaves` sum to zero, on the stream that made them.
pub fn prove<F: HashField>(leaves: Leaves<F>, transcript: &mut Transcript<F>) -> Result<Proof<F>> {
    let stream = leaves.stream().clone();
    let proof = prove_tree(&stream, leaves.into_tree()?, transcript)?;
    if proof.numerator == Ext::ZERO { Ok(proof) } else { Err(Error::UnbalancedBus) }
}

/// Proves the sum of any fractions. They are padded with 0 / 1 to a power of two, at least two.
///
/// The transcript takes the root's denominator. Then for each layer but the first it draws λ and
/// runs the rounds of numerator + λ · denominator; and for each it takes the children and draws the
/// new lowest coordinate of the point.
pub fn prove_sum<F: HashField>(
    stream: &Stream,
    numerators: Numerators<'_, F>,
    denominators: Span<'_, Ext<F>>,
    transcript: &mut Transcript<F>,
) -> Result<Proof<F>> {
    prove_tree(stream, tree::tree_of(stream, numerators, denominators)?, transcript)
}

fn prove_tree<F: HashField>(
    stream: &Stream,
    mut tree: tree::Tree<F>,
    transcript: &mut Transcript<F>,
) -> Result<Proof<F>> {
    let depth = tree.depth;
    if depth == 0 {
        return Ok(Proof {
            numerator: Ext::ZERO,
            denominator: Ext::ONE,
            layers: Vec::new(),
            point: Vec::new(),
        });
    }
    let mut sumchecks = sumcheck::Layers::new(stream, depth, transcript)?;
    while let Some(layer) = tree.pop(stream)? {
        sumchecks.reduce(layer)?;
    }
    let [messages, point] = sumchecks.finish(transcript)?;

    let mut unread = messages.as_slice();
    let read_layer = |variables: usize| {
        let (rounds, rest) = unread.split_at(3 * variables);
        unread = &rest[4..];
        let children = [[rest[0], rest[1]], [rest[2], rest[3]]];
        LayerProof { rounds: rounds.as_chunks().0.to_vec(), children }
    };
    let layers: Vec<_> = (0..depth).map(read_layer).collect();
    let [[p0, q0], [p1, q1]] = layers[0].children;
    Ok(Proof { numerator: p0 * q1 + p1 * q0, denominator: q0 * q1, layers, point })
}
