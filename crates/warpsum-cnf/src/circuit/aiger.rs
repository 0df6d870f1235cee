//! AIGER 1.9. Node 0 is false, and the inputs, the latches and the gates follow in that order.

use std::{
    collections::HashMap,
    io::{Cursor, Read},
};

use flussab_aiger::{aig::Aig, ascii, binary};

use super::{Circuit, Input, Latch, Root};
use crate::Edge;

/// The binary form spends no bytes on its inputs, so the file's size does not bound them.
const MAX_INPUTS: usize = 1 << 24;
/// Each of the property's literals is a root with a copy of its name.
const MAX_JUSTICE_NAME_BYTES: usize = 1024;

pub(super) fn binary(bytes: &[u8]) -> Result<Circuit, String> {
    let (body, symbols) = split(bytes)?;
    let parsed =
        binary::Parser::from_read(body, binary::Config::default()).and_then(binary::Parser::parse);
    let aig = Aig::from(parsed.map_err(|error| error.to_string())?);
    let nodes = 1 + aig.inputs.len() + aig.latches.len() + aig.and_gates.len();
    circuit(aig, &symbols, |variable| Some(variable).filter(|&node| (node as usize) < nodes))
}

pub(super) fn ascii(text: &str) -> Result<Circuit, String> {
    // The library takes only bare line feeds, and exactly one at the end.
    let text = String::from_iter(text.trim_end().lines().flat_map(|line| [line.trim_end(), "\n"]));
    let (body, symbols) = split(text.as_bytes())?;
    let parsed =
        ascii::Parser::from_read(body, ascii::Config::default()).and_then(ascii::Parser::parse);
    let aig: Aig<u32> = parsed.map_err(|error| error.to_string())?;
    let (states, gates) =
        (aig.latches.iter().map(|latch| latch.state), aig.and_gates.iter().map(|gate| gate.output));
    let literals = Vec::from_iter(
        [0].into_iter().chain(aig.inputs.iter().copied()).chain(states).chain(gates),
    );
    let mut nodes = HashMap::with_capacity(literals.len());
    for (node, literal) in (0..).zip(&literals) {
        if nodes.insert(literal / 2, node).is_some() {
            return Err(format!("literal {literal} is defined twice"));
        }
    }
    Ok(Circuit { literals, ..circuit(aig, &symbols, |variable| nodes.get(&variable).copied())? })
}

/// Each name, by its letter and its index.
type Symbols = HashMap<(char, usize), String>;

/// The numbers for the library to parse, and the symbols after them.
///
/// The library reserves memory from the header's counts. It also refuses files that ABC and model
/// checkers write: with bytes in the comment, or with more properties than gates or latches.
fn split(bytes: &[u8]) -> Result<(impl Read, Symbols), String> {
    let (header, rest) = bytes
        .split_at(bytes.iter().take(256).position(|&byte| byte == b'\n').map_or(0, |end| end + 1));
    let header = String::from_utf8_lossy(header);
    let counts = header
        .split_whitespace()
        .skip(1)
        .map(|count| count.parse::<u32>().map(|count| count as usize));
    let counts =
        counts.collect::<Result<Vec<_>, _>>().ok().filter(|counts| (5..=9).contains(&counts.len()));
    let counts =
        counts.ok_or("its first line is not `aag` or `aig` and five to nine counts below 2^32")?;
    let counts: [usize; 9] = std::array::from_fn(|index| counts.get(index).copied().unwrap_or(0));
    if counts[1] > MAX_INPUTS {
        return Err(format!("it has {} inputs; the limit is {MAX_INPUTS}", counts[1]));
    }
    let tail = after_body(rest, counts, header.starts_with("aig"));
    let tail =
        tail.ok_or_else(|| format!("it does not hold what its header says, {:?}", header.trim()))?;

    let spare_variables = counts[5..].iter().max().unwrap_or(&0);
    let others = String::from_iter(counts[1..].iter().map(|count| format!(" {count}")));
    let header = format!("{} {}{others}\n", &header[..3], counts[0] + spare_variables);
    Ok((Cursor::new(header).chain(&rest[..rest.len() - tail.len()]), symbols(tail)?))
}

fn after_body(mut rest: &[u8], counts: [usize; 9], is_binary: bool) -> Option<&[u8]> {
    let [_, inputs, latches, outputs, gates, bad, constraints, justice, fairness] = counts;
    let mut line = || {
        let line;
        (line, rest) = rest.split_at(1 + rest.iter().position(|&byte| byte == b'\n')?);
        Some(line)
    };
    let (input_lines, gate_lines) = if is_binary { (0, 0) } else { (inputs, gates) };
    (0..input_lines + latches + outputs + bad + constraints).try_for_each(|_| line().map(drop))?;
    let size = |line: &[u8]| Some(str::from_utf8(line).ok()?.trim().parse::<u32>().ok()? as usize);
    let justice: usize = (0..justice).map(|_| size(line()?)).sum::<Option<_>>()?;
    (0..justice + fairness + gate_lines).try_for_each(|_| line().map(drop))?;
    // A binary gate is two numbers, and only the last byte of a number is below 128.
    let ends = (1..).zip(rest).filter(|&(_, &byte)| byte < 128).map(|(end, _)| end);
    Some(&rest[[0].into_iter().chain(ends).nth(2 * (gates - gate_lines))?..])
}

fn symbols(tail: &[u8]) -> Result<Symbols, String> {
    let mut symbols = Symbols::new();
    for line in tail.split(|&byte| byte == b'\n').map(String::from_utf8_lossy) {
        let symbol = line.split_once(' ').and_then(|(place, name)| {
            let kind = place.chars().next().filter(|&kind| "ilobcjf".contains(kind))?;
            Some(((kind, place[1..].parse().ok()?), name.to_owned()))
        });
        match symbol {
            Some((('j', _), name)) if name.len() > MAX_JUSTICE_NAME_BYTES => {
                return Err(format!(
                    "a justice property's name is past {MAX_JUSTICE_NAME_BYTES} bytes"
                ));
            }
            Some((place, name)) => _ = symbols.insert(place, name),
            None if line.starts_with('c') => break,
            None if line.trim().is_empty() => {}
            None => {
                return Err(format!(
                    "{:?} follows its gates, and is no symbol",
                    format!("{line:.40}")
                ));
            }
        }
    }
    Ok(symbols)
}

fn circuit(
    aig: Aig<u32>,
    symbols: &Symbols,
    node_of: impl Fn(u32) -> Option<u32>,
) -> Result<Circuit, String> {
    let edge = |literal: u32| match node_of(literal / 2).map(Edge) {
        Some(edge) => Ok(if literal.is_multiple_of(2) { edge } else { !edge }),
        None => Err(format!("literal {literal} is used and not defined")),
    };
    let name = |kind: char, index: usize| {
        symbols.get(&(kind, index)).cloned().unwrap_or_else(|| format!("{kind}{index}"))
    };

    let mut circuit = Circuit::default();
    let gates = aig.and_gates.len();
    circuit.graph.reserve(1 + aig.inputs.len() + aig.latches.len() + gates, 2 * gates);
    circuit.graph.constant(false);
    let inputs = (0..aig.inputs.len()).map(|index| name('i', index));
    for (id, name) in (0..).zip(inputs.chain((0..aig.latches.len()).map(|index| name('l', index))))
    {
        circuit.leaves.push(Input { name, weights: None });
        circuit.leaf_nodes.push(circuit.graph.leaf(id));
    }
    for gate in &aig.and_gates {
        circuit.graph.and([edge(gate.inputs[0])?, edge(gate.inputs[1])?]);
    }

    let listed = |kind: char, literals: &[u32]| {
        Vec::from_iter(
            literals.iter().enumerate().map(|(index, &literal)| (name(kind, index), literal)),
        )
    };
    let justice = aig.justice_properties.iter().enumerate().flat_map(|(index, literals)| {
        literals
            .iter()
            .enumerate()
            .map(move |(part, &literal)| (format!("{}[{part}]", name('j', index)), literal))
    });
    let next_states = aig
        .latches
        .iter()
        .enumerate()
        .map(|(index, latch)| (format!("next({})", name('l', index)), latch.next_state));
    let roots = [
        listed('o', &aig.outputs),
        listed('b', &aig.bad_state_properties),
        listed('c', &aig.invariant_constraints),
        justice.collect(),
        listed('f', &aig.fairness_constraints),
        next_states.collect(),
    ];
    for (name, literal) in roots.into_iter().flatten() {
        circuit.roots.push(Root { name, edge: edge(literal)? });
    }
    let halves = (aig.inputs.len()..).zip(circuit.roots.len() - aig.latches.len()..);
    circuit.latches = halves
        .zip(&aig.latches)
        .map(|((leaf, root), latch)| Latch { leaf, root, reset: latch.initialization })
        .collect();
    Ok(circuit)
}
