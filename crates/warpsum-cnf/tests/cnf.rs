//! The encoder against its definition, on the device that `WARPSUM_DEVICE` names.

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use warpsum_cnf::{
    Edge, Error, Graph, Result, encode,
    testing::{Encoding, Sample},
};
use warpsum_device::{Device, DeviceChoice, Stream, testing::fail_each_allocation};

fn encoded(sample: &Sample) -> Result<Encoding> {
    encoded_on(&Stream::global()?, sample)
}

fn encoded_on(stream: &Stream, Sample { graph, roots }: &Sample) -> Result<Encoding> {
    let cnf = encode(stream, graph.upload(stream)?.spans(), stream.upload(roots)?.span())?;
    Ok(Encoding::download(stream, &cnf)?)
}

#[track_caller]
fn assert_as_defined(sample: &Sample, what: impl std::fmt::Display) {
    assert!(encoded(sample).unwrap() == sample.encoding(), "{what}");
}

fn example() -> Sample {
    let mut graph = Graph::new();
    let (lit, negated, _) = (graph.leaf(5), graph.negated_leaf(2), graph.leaf(7));
    let (and, constant) = (graph.and([lit, negated]), graph.constant(true));
    let children = [graph.decision(3, and, constant), graph.leaf(5)];
    let roots = vec![graph.or(children).0];
    Sample { graph, roots }
}

#[test]
fn a_graph_of_every_kind_has_xlogs_variables_and_clauses() -> Result<()> {
    let literals = [
        4, 1, -4, -1, -5, 2, -5, 4, -2, -4, 5, 6, -3, -6, 7, 3, -5, 7, -3, 6, -7, 3, 5, -7, -7, 8,
        -2, 8, -8, 7, 2,
    ];
    let expected = Encoding {
        literals: literals.into(),
        clause_offsets: vec![0, 2, 4, 6, 8, 11, 12, 15, 18, 21, 24, 26, 28, 31],
        node_var: vec![2, 4, 0, 5, 6, 7, 2, 8],
        inputs: [vec![(2, 1), (5, 2)], vec![(3, 3)]],
        num_vars: 8,
        decision_var_limit: 3,
    };
    assert_eq!((&encoded(&example())?, &example().encoding()), (&expected, &expected));
    Ok(())
}

/// With gates of no children and of very many, repeats, negated edges, ids of any size, and
/// nonsense in the fields that a node does not read.
fn random_sample(seed: u64) -> Sample {
    let (mut graph, mut random) = (Graph::new(), Xoshiro256PlusPlus::seed_from_u64(seed));
    let nodes = [1, 2, 9, 130, 1025, 6000][seed as usize % 6];
    let (ids, reach) = (
        [nodes, nodes / 4 + 1, u32::MAX][random.random_range(0..3)],
        [3, nodes][random.random_range(0..2)],
    );
    let edge = |random: &mut Xoshiro256PlusPlus, below: u32| {
        let edge = Edge(random.random_range(below.saturating_sub(reach)..below));
        if random.random_ratio(1, 4) { !edge } else { edge }
    };
    for node in 0..nodes {
        let count = [0, 1, 32, 33, 64, 65, 129, 1100]
            .get(random.random_range(0..40))
            .map_or(2 + node % 2, |&count| count);
        let children = Vec::from_iter((0..count * node.min(1)).map(|_| edge(&mut random, node)));
        let (kind, id) =
            (random.random_range(0..if node == 0 { 5 } else { 8 }), random.random_range(0..ids));
        if !(3..7).contains(&kind) && random.random_ratio(1, 8) {
            graph.children.extend(children.iter().map(|edge| edge.0));
        }
        match kind {
            0 => graph.constant(false),
            1 => graph.leaf(id),
            2 => graph.negated_leaf(id),
            3 | 5 => graph.and(children),
            4 | 6 => graph.or(children),
            _ => graph.decision(id, edge(&mut random, node), edge(&mut random, node)),
        };
        if !matches!(kind, 1 | 2) {
            graph.leaf_id[node as usize] = random.random::<u32>() * random.random_range(0..2);
        }
    }
    let roots = (0..random.random_range(1..=nodes.min(40))).map(|_| {
        let below = random.random_range(nodes.div_ceil(2)..=nodes);
        edge(&mut random, below).0
    });
    Sample { roots: roots.collect(), graph }
}

#[test]
fn random_graphs_in_any_order_equal_the_definition() {
    for seed in 0..240 {
        let sample = random_sample(seed);
        assert_as_defined(&sample, format!("seed {seed}"));
        assert_as_defined(&sample.shuffled(seed), format!("seed {seed}, shuffled"));
    }
}

#[test]
fn layered_deep_and_wide_graphs_equal_the_definition_whether_live_or_dead() {
    for (name, mut sample) in [
        ("layered", Sample::layered(200_000)),
        ("chain", Sample::chain(100_000)),
        ("wide", Sample::wide(70_000)),
    ] {
        // Node 4 is an inner one in the chain, which makes that no tree.
        for roots in [[&sample.roots[..], &[4]].concat(), sample.roots.clone(), vec![4]] {
            sample.roots = roots;
            assert_as_defined(&sample, name);
            assert_as_defined(&sample.shuffled(0), format!("{name}, shuffled"));
        }
    }
}

#[test]
fn a_fault_is_named_if_it_is_live_and_the_device_stays_usable() {
    type Fault = fn(&mut Sample);
    let faults: [(Fault, &str); 11] = [
        (|sample| sample.roots.clear(), "there are no roots"),
        (|sample| sample.graph = Graph::new(), "the graph has no nodes"),
        (|sample| sample.roots.push(8), "root 1 is node 8, and the graph has 8 nodes"),
        (|sample| sample.graph.children[1] = u32::MAX, "node 3 has the child 2147483647"),
        (|sample| sample.graph.decision_child_true[5] = 8, "node 5 has the child 8"),
        (|sample| sample.graph.node_type[4] = 6, "node 4 has the tag 6"),
        (|sample| sample.graph.child_offsets[3] = 3, "node 3 has the children 3..2, of 4"),
        (
            |sample| sample.graph.child_offsets[8] = u32::MAX,
            "node 7 has the children 2..4294967295",
        ),
        (|sample| _ = sample.graph.leaf_id.pop(), "leaf_id has 7 entries, and 8 nodes need 8"),
        (|sample| sample.graph.children[0] = 5, "node 5 is on a cycle"),
        (|sample| sample.graph.children[3] = (!Edge(7)).0, "node 7 is on a cycle"),
    ];
    for (fault, expected) in faults {
        let mut sample = example();
        fault(&mut sample);
        let message = encoded(&sample).unwrap_err().to_string();
        assert!(message.starts_with(expected), "{message}");
        assert_as_defined(&example(), expected);
    }

    let dead: [Fault; 3] = [
        |sample| sample.graph.node_type[2] = 200,
        |sample| _ = sample.graph.and([Edge(99)]),
        // A dead cycle above a dead leaf and a live gate.
        |sample| _ = [sample.graph.or([Edge(9), Edge(2)]), sample.graph.or([Edge(8), Edge(3)])],
    ];
    for (index, fault) in dead.into_iter().enumerate() {
        let mut sample = example();
        fault(&mut sample);
        assert_as_defined(&sample, format!("dead fault {index}"));
    }
}

#[test]
fn a_cycle_is_found_however_long_and_however_the_nodes_are_ordered() {
    for gates in [3, 50_000] {
        let mut sample = Sample::chain(gates);
        sample.graph.children[0] = sample.roots[0];
        // With only a leaf for a root, the cycle is dead, and no inner node has two parents.
        let dead = Sample { graph: sample.graph.clone(), roots: vec![1] };
        assert_as_defined(&dead.shuffled(1), "a dead cycle");
        for sample in [sample.shuffled(1), sample] {
            let Err(Error::Cycle { node }) = encoded(&sample) else {
                panic!("no cycle of {gates}")
            };
            assert!(sample.graph.node_type[node as usize] >= 3, "node {node} is no gate");
        }
    }
}

#[test]
fn every_allocation_may_fail_and_the_next_formula_is_right() -> Result<()> {
    let stream = Device::open(DeviceChoice::from_env()?)?.stream()?;
    for sample in (0..20).map(random_sample).chain([Sample::chain(500).shuffled(1)]) {
        let (encoding, failures) =
            fail_each_allocation(stream.device(), || encoded_on(&stream, &sample));
        assert!(encoding == sample.encoding() && failures > 8);
    }
    Ok(())
}
