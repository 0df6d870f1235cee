//! `cargo xtask interop` also checks that this builds neither Plonky3 nor OpenVM.

#[test]
fn the_models_of_a_formula_are_the_assignments_of_its_inputs() -> warpsum_cnf::Result<()> {
    use warpsum_cnf::{Graph, Stream, encode};

    let mut graph = Graph::new();
    let [a, b] = [0, 1].map(|id| graph.leaf(id));
    let halves = [graph.and([a, !b]), graph.and([!a, b])];
    let (root, stream) = (graph.or(halves), Stream::global()?);
    let cnf = encode(&stream, graph.upload(&stream)?.spans(), stream.upload(&[root.0])?.span())?;

    let (literals, offsets) = (cnf.literals.to_vec()?, cnf.clause_offsets.to_vec()?);
    let is_model = |bits: &u32| {
        let holds = |literal: &i32| (bits >> (literal.abs() - 1) & 1 == 1) == (*literal > 0);
        offsets
            .windows(2)
            .all(|clause| literals[clause[0] as usize..clause[1] as usize].iter().any(holds))
    };
    // The root is the fifth variable, and the inputs are the first two.
    let models = (0..32).filter(is_model).map(|bits| (bits & 3, bits >> 4));
    assert_eq!(Vec::from_iter(models), [(0, 0), (3, 0), (1, 1), (2, 1)]);
    Ok(())
}
