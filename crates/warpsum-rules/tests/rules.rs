//! The rules against a direct walk of the DAG.

use std::{collections::HashMap, ops::Range};

use p3_baby_bear::BabyBear as F;
use p3_field::PrimeCharacteristicRing;
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus as Rng};
use warpsum_rules::{
    Channel, Column, Dag, Error, Input, Interaction, Monomial, Monomials, Node, Op, Operand,
    Program, Rule, Rules, Scalar, Schedule, Selector, Sink, Source,
};

fn column(index: usize) -> Node<F> {
    Node::Column(Column { part: 0, index, next: false })
}

fn random_dag(rng: &mut Rng, most_nodes: usize) -> Dag<F> {
    let size = rng.random_range(1..most_nodes);
    let reach = [3, 30, size][rng.random_range(0..3)];
    let mut nodes = Vec::new();
    for id in 0..size {
        let mut operand = || rng.random_range(usize::saturating_sub(id, reach)..id.max(1));
        let (a, b) = (operand(), operand());
        let selector = [Selector::First, Selector::Last, Selector::Transition][id % 3];
        nodes.push(match rng.random_range(0..if id == 0 { 7 } else { 16 }) {
            0 => Node::Constant([F::ZERO, F::NEG_ONE, rng.random()][id % 3]),
            1 => Node::Public(id % 2),
            2 => Node::Challenge(0),
            3 => Node::Selector(selector),
            4..7 => Node::Column(Column { part: id % 2, index: a % 9, next: rng.random() }),
            7..10 => Node::Add(a, b),
            10..12 => Node::Sub(a, b),
            12 => Node::Neg(a),
            _ => Node::Mul(a, b),
        });
    }
    let mut some_nodes = |most: usize| -> Vec<usize> {
        (0..rng.random_range(0..=most)).map(|_| rng.random_range(0..size)).collect()
    };
    let constraints = some_nodes(200);
    let interaction =
        |count: usize| Interaction { bus: (count % 3) as u16, count, message: vec![] };
    let mut interactions: Vec<_> = some_nodes(20).into_iter().map(interaction).collect();
    interactions.iter_mut().for_each(|interaction| interaction.message = some_nodes(6));
    Dag { widths: vec![9, 9], public_values: 2, challenges: 1, nodes, constraints, interactions }
}

/// A row, and a machine that runs encoded rules on it.
struct Row {
    inputs: Vec<F>,
    scalars: Vec<F>,
    nodes: Vec<F>,
}

#[derive(Default)]
struct Outputs {
    sum: F,
    results: HashMap<usize, F>,
    fractions: Vec<(u32, F, F)>,
}

impl Row {
    fn random(dag: &Dag<F>, program: &Program<F>, rng: &mut Rng) -> Self {
        let cells: HashMap<Input, F> =
            program.inputs().iter().map(|&i| (i, rng.random())).collect();
        let (public_values, challenges): ([F; 2], [F; 1]) = rng.random();
        let scalar = |scalar: &Scalar<F>| match *scalar {
            Scalar::Constant(constant) => constant,
            Scalar::Public(index) => public_values[index],
            Scalar::Challenge(index) => challenges[index],
        };
        Self {
            inputs: program.inputs().iter().map(|input| cells[input]).collect(),
            scalars: program.scalars().iter().map(scalar).collect(),
            nodes: dag.evaluate(|input| cells[&input], &public_values, &challenges),
        }
    }

    fn run(&self, rules: &Rules, blocks: Range<usize>, weights: &[F]) -> Outputs {
        let mut outputs = Outputs::default();
        for block in &rules.blocks[blocks] {
            let (mut previous, mut slots) = (None, vec![None; rules.slots]);
            for position in block.clone() {
                let rule = Rule::decode(rules.rules[position].encode()).unwrap();
                assert_eq!(rule, rules.rules[position]);
                let operand = |i: usize| match rule.operands[i] {
                    Operand::Previous => previous.unwrap(),
                    Operand::Input(index) => self.inputs[index as usize],
                    Operand::Slot(index) => slots[index as usize].unwrap(),
                    Operand::Scalar(index) => self.scalars[index as usize],
                };
                let result: F = match rule.op {
                    Op::Copy => operand(0),
                    Op::Neg => -operand(0),
                    Op::Add => operand(0) + operand(1),
                    Op::Sub => operand(0) - operand(1),
                    Op::Scale | Op::Mul => operand(0) * operand(1),
                };
                previous = Some(result);
                outputs.results.insert(position, result);
                if let Some(slot) = rule.keep {
                    slots[slot as usize] = Some(result);
                }
                match rule.sink {
                    Some(Sink::Weigh(index)) => outputs.sum += weights[index as usize] * result,
                    Some(Sink::Fraction(index)) => {
                        outputs.fractions.push((index, result, std::mem::take(&mut outputs.sum)));
                    }
                    None => {}
                }
            }
        }
        outputs
    }
}

fn dot(weights: &[F], values: impl Iterator<Item = F>) -> F {
    weights.iter().zip(values).map(|(&weight, value)| weight * value).sum()
}

/// Checks both schedules, and returns the program that reloads.
fn check_against_the_walk(dag: &Dag<F>, rng: &mut Rng) -> Program<F> {
    check_schedule(dag, Schedule::KeepInputs, rng);
    check_schedule(dag, Schedule::Reload, rng)
}

fn check_schedule(dag: &Dag<F>, schedule: Schedule, rng: &mut Rng) -> Program<F> {
    let program = Program::compile_with(dag, schedule).unwrap();
    let row = Row::random(dag, &program, rng);
    let mut draw = |count: usize| -> Vec<F> { (0..count).map(|_| rng.random()).collect() };
    let (lambdas, etas) = (draw(dag.constraints.len()), draw(dag.interactions.len()));
    let betas: Vec<F> = draw(1)[0].powers().take(program.beta_powers()).collect();

    let fraction = |(index, interaction): (u32, &Interaction)| {
        let fields = interaction.message.iter().map(|&node| row.nodes[node]);
        let denominator = dot(&betas, fields.chain([F::from_u16(interaction.bus + 1)]));
        (index, row.nodes[interaction.count], denominator)
    };
    let fractions: Vec<_> = (0..).zip(&dag.interactions).map(fraction).collect();
    let all_blocks = 0..program.fractions().blocks.len();
    assert_eq!(row.run(program.fractions(), all_blocks, &betas).fractions, fractions);

    let weights = program.term_weights(&lambdas, &etas, &betas);
    let channel_sum = |channel: Channel| -> F {
        let classes = program.classes().iter().filter(|class| class.channel == channel);
        classes.map(|class| row.run(program.sums(), class.blocks.clone(), &weights).sum).sum()
    };
    let constraints = || dag.constraints.iter().map(|&node| row.nodes[node]);
    assert_eq!(channel_sum(Channel::Constraints), dot(&lambdas, constraints()));
    assert_eq!(channel_sum(Channel::Numerators), dot(&etas, fractions.iter().map(|f| f.1)));
    assert_eq!(channel_sum(Channel::Denominators), dot(&etas, fractions.iter().map(|f| f.2)));

    let results = row.run(program.sums(), 0..program.sums().blocks.len(), &weights).results;
    assert!(program.constraint_positions().map(|position| results[&position]).eq(constraints()));
    program
}

#[test]
fn rules_agree_with_a_direct_walk_on_random_dags() {
    let mut rng = Rng::seed_from_u64(1);
    for _ in 0..300 {
        check_against_the_walk(&random_dag(&mut rng, 2000), &mut rng);
    }
}

#[test]
fn bare_and_repeated_constraints_and_an_empty_dag_compile() {
    let mut rng = Rng::seed_from_u64(2);
    let nodes = vec![column(0), Node::Constant(F::TWO), Node::Mul(0, 0)];
    let constraints = vec![2, 0, 1, 2, 0];
    let dag = Dag { widths: vec![1], nodes, constraints, ..Dag::default() };
    assert_eq!(check_against_the_walk(&dag, &mut rng).sums().rules.len(), 3);
    assert!(check_against_the_walk(&Dag::default(), &mut rng).classes().is_empty());
}

#[test]
fn a_deep_chain_of_constraints_needs_no_stack_and_few_rules_and_slots() {
    const DEPTH: usize = 300_000;
    let chain = (1..DEPTH).map(|id| Node::Add(id - 1, 0));
    let nodes = [column(0)].into_iter().chain(chain).collect();
    let constraints = [DEPTH / 2].into_iter().chain(DEPTH / 2..DEPTH).collect();
    let dag = Dag { widths: vec![1], nodes, constraints, ..Dag::default() };
    let program = check_against_the_walk(&dag, &mut Rng::seed_from_u64(3));
    assert_eq!((program.sums().rules.len(), program.sums().slots), (DEPTH - 1, 0));
}

#[test]
fn constraints_of_ever_higher_degree_take_rules_in_proportion() {
    const DEPTH: usize = 100_000;
    let nodes = [column(0)].into_iter().chain((1..DEPTH).map(|id| Node::Mul(id - 1, 0))).collect();
    let dag = Dag { widths: vec![1], nodes, constraints: (0..DEPTH).collect(), ..Dag::default() };
    let program = check_against_the_walk(&dag, &mut Rng::seed_from_u64(3));
    assert_eq!(program.degree(), DEPTH);
    assert!(program.sums().rules.len() < 2 * DEPTH);
}

/// x² = 2x for each of a thousand columns.
fn many_alike() -> Dag<F> {
    let mut dag = Dag { widths: vec![1000], ..Dag::default() };
    for index in 0..1000 {
        let x = dag.nodes.len();
        dag.nodes.extend([
            column(index),
            Node::Mul(x, x),
            Node::Add(x, x),
            Node::Sub(x + 1, x + 2),
        ]);
        dag.constraints.push(x + 3);
    }
    dag
}

#[test]
fn independent_constraints_are_cut_into_short_blocks_that_reuse_their_slots() {
    let program = check_against_the_walk(&many_alike(), &mut Rng::seed_from_u64(4));
    assert!(program.sums().blocks.iter().all(|block| block.len() <= 200));
    assert_eq!((program.sums().rules.len(), program.sums().slots), (3000, 1));
}

#[test]
fn a_bad_dag_is_an_error_that_names_the_node() {
    let error = |nodes: Vec<Node<F>>, constraints| {
        Program::compile(&Dag { widths: vec![2], nodes, constraints, ..Dag::default() })
            .unwrap_err()
    };
    assert_eq!(
        error(vec![Node::Neg(1), Node::Neg(0)], vec![]),
        Error::Order { node: 0, operand: 1 }
    );
    assert_eq!(
        error(vec![column(0), Node::Add(0, 1)], vec![]),
        Error::Order { node: 1, operand: 1 }
    );
    assert!(matches!(error(vec![column(2)], vec![]), Error::NoSuchColumn { node: 0, .. }));
    assert!(matches!(error(vec![Node::Public(0)], vec![]), Error::NoSuchScalar { node: 0, .. }));
    assert_eq!(error(vec![column(0)], vec![1]), Error::NoSuchNode { node: 1, count: 1 });
    let wide = Dag::<F> { widths: vec![usize::MAX, 1], ..Dag::default() };
    assert_eq!(wide.validate(), Err(Error::TooWide(usize::MAX)));
    assert_eq!(Rule::decode([7, 0, 0, 0]), None);
}

#[test]
fn a_dag_survives_serialisation() {
    let dag = random_dag(&mut Rng::seed_from_u64(5), 2000);
    assert_eq!(serde_json::from_str::<Dag<F>>(&serde_json::to_string(&dag).unwrap()).unwrap(), dag);
}

#[test]
fn one_schedule_reads_each_input_once_and_the_other_each_time() {
    let loads = |schedule| {
        let program = Program::compile_with(&many_alike(), schedule).unwrap();
        let operands = program.sums().rules.iter().flat_map(|rule| rule.operands);
        operands.filter(|operand| matches!(operand, Operand::Input(_))).count()
    };
    assert_eq!([Schedule::KeepInputs, Schedule::Reload].map(loads), [1000, 4000]);
}

#[test]
fn monomials_agree_with_the_rules_on_random_dags() {
    let (mut rng, mut expanded) = (Rng::seed_from_u64(6), 0);
    for _ in 0..200 {
        let dag = random_dag(&mut rng, 60);
        let program = check_against_the_walk(&dag, &mut rng);
        let Some(all) = Monomials::expand(&program) else { continue };
        all.check(&program).unwrap();
        expanded += 1;

        let (row, terms) = (
            Row::random(&dag, &program, &mut rng),
            program.classes().iter().map(|c| c.terms.len()).sum(),
        );
        let weights: Vec<F> = (0..terms).map(|_: usize| rng.random()).collect();
        let factor = |factor: &Operand| match *factor {
            Operand::Input(index) => row.inputs[index as usize],
            Operand::Scalar(index) => row.scalars[index as usize],
            other => panic!("{other:?} is no variable"),
        };
        let mut differences = [F::ZERO; 3];
        for (monomial, coefficient) in all.monomials.iter().zip(all.coefficients(&weights)) {
            let product: F = all.factors[monomial.factors.clone()].iter().map(factor).product();
            differences[monomial.channel as usize] += coefficient * product;
        }
        for class in program.classes() {
            differences[class.channel as usize] -=
                row.run(program.sums(), class.blocks.clone(), &weights).sum;
        }
        assert_eq!(differences, [F::ZERO; 3]);
    }
    assert!(expanded > 190, "{expanded}");
}

#[test]
fn a_huge_expansion_is_declined_and_a_bad_offset_is_found() {
    let squares = (0..60).map(|node| Node::Mul(node, node));
    let nodes = [column(0)].into_iter().chain(squares).collect();
    let dag = Dag { widths: vec![1], nodes, constraints: vec![60], ..Dag::default() };
    assert_eq!(Monomials::expand(&Program::compile(&dag).unwrap()), None);

    let program = Program::compile(&many_alike()).unwrap();
    let good = Monomials::expand(&program).unwrap();
    let spoilers: [fn(&mut Monomials<F>); 3] = [
        |all| all.monomials[0] = Monomial { terms: 0..9999, ..all.monomials[0].clone() },
        |all| all.factors[0] = Operand::Input(1000),
        |all| all.terms[0].0 = 1000,
    ];
    for spoil in spoilers {
        let mut bad = good.clone();
        spoil(&mut bad);
        assert_eq!(bad.check(&program), Err(Error::BadMonomial(0)));
    }
}

/// `warpsum-zerocheck` compiles generated source and runs it.
#[test]
fn source_has_one_loop_for_terms_of_one_shape_and_never_varies() {
    let source = |dag: &Dag<F>| Source::generate(&Program::compile(dag).unwrap());
    let [looped] = &source(&many_alike())[..] else { panic!("one loop is one piece") };
    assert_eq!(
        (looped.text.matches("for (").count(), looped.text.matches("case ").count()),
        (1, 1)
    );
    assert_eq!(looped.table.len(), 1000 + looped.blocks[0].len());

    let dag = random_dag(&mut Rng::seed_from_u64(7), 2000);
    assert_eq!(source(&dag), source(&dag));
}
