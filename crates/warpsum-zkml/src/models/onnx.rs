//! ONNX: `Gemm`, `MatMul` and `MatMulInteger` by a constant, with the scale and the bias that follow.

use std::{
    collections::{HashMap, HashSet},
    fmt,
    path::{Path, PathBuf},
};

use prost::{Message, bytes::Bytes};
use warpsum_files::Error as FileError;

use super::{
    Listing,
    onnx_proto::{self, Attribute, Model, Node, Tensor},
};
use crate::{Error, Layer, Layout, Result, description::check_shapes};

/// That of a protocol buffer.
const MAX_BYTES: u64 = 2 << 30;
/// Names and shapes are copied for each node that uses them.
const MAX_NAME_BYTES: usize = 4096;
const MAX_DIMENSIONS: usize = 64;

pub(super) struct Graph {
    path: PathBuf,
    nodes: Vec<Node>,
    constants: HashMap<String, Tensor>,
    outputs: HashSet<String>,
    /// The numbers of the nodes that take each value, and of the one that makes it.
    consumers: HashMap<String, Vec<usize>>,
    producers: HashMap<String, usize>,
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the graph of {}", self.path.display())
    }
}

/// The constants of one layer, by name: W = factor · scales · (weights − zero point).
struct Found<'a> {
    listing: Listing,
    node: &'a Node,
    weights: &'a str,
    zero_point: Option<&'a str>,
    scales: Vec<&'a str>,
    /// With its factor.
    bias: Option<(&'a str, f32)>,
}

fn operand(node: &Node, index: usize) -> Option<&str> {
    node.inputs.get(index).map(String::as_str).filter(|name| !name.is_empty())
}

fn attribute<'a>(node: &'a Node, name: &str) -> Option<&'a Attribute> {
    node.attributes.iter().find(|attribute| attribute.name == name)
}

fn factor(node: &Node, name: &str) -> f32 {
    attribute(node, name).map_or(1.0, |attribute| attribute.float)
}

impl Graph {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let not_one = |cause: &dyn ToString| {
            FileError::reading(path, format!("it is not an ONNX model ({})", cause.to_string()))
        };
        let model = Model::decode(Bytes::from(warpsum_files::read(path, MAX_BYTES)?));
        let graph = model.map_err(|cause| not_one(&cause))?.graph;
        let onnx_proto::Graph { mut nodes, initializers, outputs } =
            graph.ok_or_else(|| not_one(&"it has no graph"))?;
        let names = nodes.iter().flat_map(|node| node.inputs.iter().chain(&node.outputs));
        if names.map(String::len).any(|len| len > MAX_NAME_BYTES) {
            return Err(not_one(&format!("a name is past {MAX_NAME_BYTES} bytes")).into());
        }
        let named = initializers.into_iter().map(|tensor| (tensor.name.clone(), tensor));
        let mut constants: HashMap<_, _> = named.collect();
        let (mut consumers, mut producers) = (HashMap::<_, Vec<_>>::new(), HashMap::new());
        // Exporters store equal constants once, behind `Identity`.
        let mut aliases: HashMap<String, String> = HashMap::new();
        for (index, node) in nodes.iter_mut().enumerate() {
            for input in &mut node.inputs {
                *input = aliases.get(input).unwrap_or(input).clone();
                consumers.entry(input.clone()).or_default().push(index);
            }
            let Some(made) = node.outputs.first().cloned() else { continue };
            if node.operator == "Constant" {
                let value =
                    node.attributes.iter_mut().find_map(|attribute| attribute.tensor.take());
                constants.extend(value.map(|value| (made.clone(), *value)));
            } else if node.operator == "Identity" {
                let source = operand(node, 0).filter(|source| constants.contains_key(*source));
                aliases.extend(source.map(|source| (made.clone(), source.to_owned())));
            }
            producers.insert(made, index);
        }
        if constants.values().any(|tensor| tensor.dims.len() > MAX_DIMENSIONS) {
            return Err(
                not_one(&format!("a tensor has more than {MAX_DIMENSIONS} dimensions")).into()
            );
        }
        let outputs = outputs.into_iter().map(|output| output.name).collect();
        Ok(Self { path: path.to_owned(), nodes, constants, outputs, consumers, producers })
    }

    pub(super) fn layers(&self) -> Vec<Listing> {
        self.all().filter_map(|found| Some(found.1.ok()?.listing)).collect()
    }

    pub(super) fn layer(
        &self,
        name: &str,
        given: Option<Layout>,
    ) -> Result<Option<Layer<'static>>> {
        let is_it = |(known, found): &(String, Result<Found<'_>>)| {
            [name, &format!("{name}.weight")].contains(&known.as_str())
                || found.as_ref().is_ok_and(|found| found.node.name == name)
        };
        let Some((_, found)) = self.all().find(is_it) else {
            let user = self.consumers.get(name).filter(|_| self.constants.contains_key(name));
            let user = user
                .map(|users| &self.nodes[users[0]])
                .or_else(|| self.nodes.iter().find(|node| node.name == name));
            return user.map_or(Ok(None), |node| {
                let reason = "a layer is a matrix that is the second operand of Gemm, MatMul or MatMulInteger";
                Err(Error::unsupported(name, format!("its operator is {}, and {reason}", node.operator)))
            });
        };
        let Found {
            listing: Listing { name, shape, layout, .. },
            node,
            weights,
            zero_point,
            scales,
            bias,
        } = found?;
        let layout = layout.filter(|&layout| given.is_none_or(|given| given == layout));
        let layout =
            layout.ok_or_else(|| Error::shape(&name, "has the other layout in its graph"))?;
        check_shapes(&[(name.clone(), layout.sides(shape))], false)?;
        let (outputs, mut weights) = (layout.sides(shape)[1], self.read(weights)?);
        let mut apply = |values: &[f32], operation: fn(f32, f32) -> f32| {
            weights
                .iter_mut()
                .zip(values.iter().cycle())
                .for_each(|(weight, &value)| *weight = operation(*weight, value));
        };
        if let Some(zero_point) = zero_point {
            apply(&self.read(zero_point)?, |weight, zero| weight - zero);
        }
        for scale in
            scales.iter().map(|scale| self.read(scale)).chain([Ok(vec![factor(node, "alpha")])])
        {
            apply(&scale?, |weight, scale| weight * scale);
        }
        let mut layer = Layer::new(&name, shape, layout, weights);
        if let Some((bias, factor)) = bias {
            layer = layer.with_bias(Vec::from_iter(
                self.read(bias)?.iter().cycle().take(outputs).map(|value| value * factor),
            ));
        }
        Ok(Some(layer))
    }

    /// Each product by a constant matrix, under the matrix's name or, if that is taken, its result's.
    fn all(&self) -> impl Iterator<Item = (String, Result<Found<'_>>)> {
        let mut taken = HashSet::new();
        self.nodes.iter().filter_map(move |node| {
            let weights = operand(node, 1).filter(|_| {
                ["Gemm", "MatMul", "MatMulInteger"].contains(&node.operator.as_str())
            })?;
            let sides = self.constants.get(weights)?.shape().try_into().ok()?;
            let name = if taken.insert(weights) { weights } else { node.outputs.first()? };
            Some((name.to_owned(), self.follow(node, (name, weights), sides)))
        })
    }

    fn follow<'a>(
        &'a self,
        node: &'a Node,
        (name, weights): (&str, &'a str),
        shape: [usize; 2],
    ) -> Result<Found<'a>> {
        let transposed = attribute(node, "transB").is_some_and(|flag| flag.integer != 0);
        let layout = if transposed { Layout::OutIn } else { Layout::InOut };
        let outputs = layout.sides(shape)[1];
        let required = |value: &'a str, role: &str| {
            let reason = || {
                format!(
                    "its {role}, {value}, is not a constant with one value or one for each output"
                )
            };
            self.is_by_output(value, outputs)
                .then_some(value)
                .ok_or_else(|| Error::unsupported(name, reason()))
        };
        let (mut next, mut scales, mut zero_point) = (self.sole_consumer(node), Vec::new(), None);
        let mut bias = operand(node, 2)
            .filter(|_| node.operator == "Gemm")
            .map(|bias| required(bias, "bias"))
            .transpose()?
            .map(|bias| (bias, factor(node, "beta")));
        if node.operator == "MatMulInteger" {
            zero_point = operand(node, 3).map(|zero| required(zero, "zero point")).transpose()?;
            // A cast, the weights' scale and the input's. The layer takes its input unscaled.
            for _ in 0..3 {
                let Some((step, other)) =
                    next.filter(|(step, _)| ["Cast", "Mul"].contains(&step.operator.as_str()))
                else {
                    break;
                };
                match other.map(|other| self.constant_factors(other)).unwrap_or_default()[..] {
                    [] => {}
                    [scale] => scales.push(required(scale, "scale")?),
                    _ => {
                        return Err(Error::unsupported(
                            name,
                            "its scale cannot be told from its input's",
                        ));
                    }
                }
                next = self.sole_consumer(step);
            }
            if scales.len() > 1 {
                return Err(Error::unsupported(name, "its scale cannot be told from its input's"));
            }
        }
        let added = next.filter(|(step, _)| step.operator == "Add").and_then(|(_, other)| other);
        bias = bias
            .or(added.filter(|other| self.is_by_output(other, outputs)).map(|other| (other, 1.0)));
        let element = format!("{:?}", self.constants[weights].data_type()).to_uppercase();
        self.constants[weights].element(weights)?;
        let listing = Listing {
            name: name.to_owned(),
            shape,
            layout: Some(layout),
            has_bias: bias.is_some(),
            element,
        };
        Ok(Found { listing, node, weights, zero_point, scales, bias })
    }

    /// The node that alone sees `node`'s result, and its other operand.
    fn sole_consumer(&self, node: &Node) -> Option<(&Node, Option<&str>)> {
        let made = node.outputs.first().filter(|made| !self.outputs.contains(*made))?;
        let &[index] = &self.consumers.get(made)?[..] else { return None };
        let next = &self.nodes[index];
        Some((next, next.inputs.iter().find(|input| *input != made).map(String::as_str)))
    }

    /// `value` if it is a constant, or the constants that a `Mul` makes it from.
    fn constant_factors<'a>(&'a self, value: &'a str) -> Vec<&'a str> {
        let product = self
            .producers
            .get(value)
            .map(|&index| &self.nodes[index])
            .filter(|node| node.operator == "Mul");
        let factors = product.into_iter().flat_map(|node| &node.inputs).map(String::as_str);
        factors.chain([value]).filter(|factor| self.constants.contains_key(*factor)).collect()
    }

    fn is_by_output(&self, value: &str, outputs: usize) -> bool {
        self.constants.get(value).map(Tensor::shape).is_some_and(|shape| {
            shape
                .iter()
                .rev()
                .enumerate()
                .all(|(axis, &size)| size == 1 || (axis == 0 && size == outputs))
        })
    }

    fn read(&self, name: &str) -> Result<Vec<f32>> {
        self.constants[name].values(name, &self.path)
    }
}
