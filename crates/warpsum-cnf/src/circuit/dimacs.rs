//! A circuit's formula, as DIMACS with the lines of the model counting competition.

use std::io::{self, BufWriter, Write};

use serde_json::{Value, json};
use warpsum_device::Stream;

use super::{Circuit, Input, Latch, Root, clause_text::write_clauses};
use crate::{Cnf, Edge, Error, Result, encode};

/// A circuit's clauses. Its models are the assignments to the inputs that meet the assertions.
#[derive(Debug)]
pub struct Formula<'a> {
    circuit: &'a Circuit,
    /// `None` for a circuit with no root and no leaf.
    cnf: Option<Cnf>,
    variables: u32,
    /// The variable of each input, the literal of each root, and those that are asserted.
    inputs: Vec<u32>,
    roots: Vec<i32>,
    asserted: Vec<i32>,
}

impl Circuit {
    /// Encodes every root, and asserts what [`assertion`](Self::assertion) gave.
    pub fn encode(&self, stream: &Stream, assertions: &[Edge]) -> Result<Formula<'_>> {
        let named = self.roots.iter().map(|root| &root.edge);
        let roots = Vec::from_iter(
            named.clone().chain(&self.leaf_nodes).chain(assertions).map(|edge| edge.0),
        );
        let encoded =
            || encode(stream, self.graph.upload(stream)?.spans(), stream.upload(&roots)?.span());
        let cnf = (!roots.is_empty()).then(encoded).transpose().map_err(|error| match error {
            Error::Cycle { node } => {
                let literal =
                    self.literals.get(node as usize).map(|literal| format!("literal {literal}"));
                Error::CircuitCycle(literal.unwrap_or_else(|| format!("node {node}")))
            }
            other => other,
        })?;

        let (mut node_var, mut choices) = (Vec::new(), vec![0; self.choices.len()]);
        if let Some(cnf) = &cnf {
            node_var = stream.download(cnf.node_var())?;
            let places = cnf.choice_var().len().min(choices.len());
            let table = stream.download(cnf.choice_var().slice(..places))?;
            for (place, variable) in (0..).zip(table).filter(|&(_, variable)| variable != 0) {
                choices[cnf.sparse_ids.as_ref().map_or(place, |ids| ids[1][place as usize])
                    as usize] = variable;
            }
        }
        // A choice that no live node reads is free, and comes last.
        let mut spare = cnf.as_ref().map_or(0, |cnf| cnf.num_vars) + 1..;
        choices
            .iter_mut()
            .filter(|variable| **variable == 0)
            .zip(&mut spare)
            .for_each(|(variable, next)| *variable = next);
        let literal = |edge: &Edge| edge.literal(node_var[edge.node() as usize]);
        Ok(Formula {
            circuit: self,
            cnf,
            variables: spare.start - 1,
            inputs: self
                .leaf_nodes
                .iter()
                .map(|edge| node_var[edge.node() as usize])
                .chain(choices)
                .collect(),
            roots: named.map(literal).collect(),
            asserted: assertions.iter().map(literal).collect(),
        })
    }
}

/// In JSON's quotes and escapes, so that no name can end its line.
fn quoted(name: &str) -> String {
    let breaks = ['\u{85}', '\u{2028}', '\u{2029}'];
    breaks.iter().fold(Value::from(name).to_string(), |text, &each| {
        text.replace(each, &format!("\\u{:04x}", u32::from(each)))
    })
}

impl Formula<'_> {
    /// The number of variables.
    pub fn variables(&self) -> u32 {
        self.variables
    }

    /// The number of clauses, with one for each assertion.
    pub fn clauses(&self) -> usize {
        self.cnf.as_ref().map_or(0, Cnf::num_clauses) + self.asserted.len()
    }

    /// From names to variables and literals. The DIMACS comments say the same.
    pub fn map(&self) -> Value {
        let Self { circuit, inputs, roots, .. } = self;
        let latch = |latch: &Latch| {
            let name = &circuit.leaves[latch.leaf].name;
            json!({ "name": name, "variable": inputs[latch.leaf], "next": roots[latch.root], "reset": latch.reset })
        };
        let input =
            |(input, variable): (&Input, _)| json!({ "name": input.name, "variable": variable });
        let root = |(root, literal): (&Root, _)| json!({ "name": root.name, "literal": literal });
        json!({
            "inputs": Vec::from_iter(circuit.inputs().zip(inputs).map(input)),
            "roots": Vec::from_iter(circuit.roots.iter().zip(roots).map(root)),
            "latches": Vec::from_iter(circuit.latches.iter().map(latch)),
        })
    }

    /// Writes DIMACS.
    pub fn write(&self, out: impl Write) -> io::Result<()> {
        let (mut out, _phase) = (BufWriter::new(out), tracing::info_span!("write").entered());
        self.write_header(&mut out)?;
        self.cnf.iter().try_for_each(|cnf| write_clauses(cnf, &mut out))?;
        self.asserted.iter().try_for_each(|literal| writeln!(out, "{literal} 0"))?;
        out.flush()
    }

    fn write_header(&self, out: &mut impl Write) -> io::Result<()> {
        let Self { circuit, inputs, roots, .. } = self;
        let weighted = circuit
            .inputs()
            .zip(inputs)
            .filter_map(|(input, variable)| Some((variable, input.weights?)));
        let task = if weighted.clone().next().is_some() { "pwmc" } else { "pmc" };
        write!(out, "c t {task}\np cnf {} {}\nc p show", self.variables, self.clauses())?;
        inputs.iter().try_for_each(|variable| write!(out, " {variable}"))?;
        writeln!(out, " 0")?;
        for (variable, [if_true, if_false]) in weighted {
            writeln!(
                out,
                "c p weight {variable} {if_true} 0\nc p weight -{variable} {if_false} 0"
            )?;
        }
        for (input, variable) in circuit.inputs().zip(inputs) {
            writeln!(out, "c input {variable} {}", quoted(&input.name))?;
        }
        for (root, literal) in circuit.roots.iter().zip(roots) {
            writeln!(out, "c root {literal} {}", quoted(&root.name))?;
        }
        for latch in &circuit.latches {
            let reset = latch.reset.map_or('x', |reset| if reset { '1' } else { '0' });
            writeln!(out, "c latch {} {} {reset}", inputs[latch.leaf], roots[latch.root])?;
        }
        Ok(())
    }
}
