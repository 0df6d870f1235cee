//! Prints the clauses of the majority of three inputs.

use warpsum_cnf::{Error, Graph, encode};
use warpsum_device::Stream;

fn main() -> Result<(), Error> {
    let mut graph = Graph::new();
    let [a, b, c] = [0, 1, 2].map(|id| graph.leaf(id));
    let pairs = [[a, b], [a, c], [b, c]].map(|pair| graph.and(pair));
    let majority = graph.or(pairs);

    let stream = Stream::global()?;
    let (pir, roots) = (graph.upload(&stream)?, stream.upload(&[majority.0])?);
    let cnf = encode(&stream, pir.spans(), roots.span())?;
    let literals = cnf.literals.to_vec()?;
    for clause in cnf.clause_offsets.to_vec()?.windows(2) {
        println!("{:?}", &literals[clause[0] as usize..clause[1] as usize]);
    }
    Ok(())
}
