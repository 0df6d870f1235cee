//! A program's terms multiplied out. Every monomial is then independent work, with no slots.

use std::{collections::BTreeMap, ops::Range};

use p3_field::{Algebra, Field};

use crate::{Channel, Error, Node, Operand, Program};

/// An expansion that handles more factors than this, in all its products, is declined.
pub const MAX_PRODUCTS: usize = 1 << 24;

/// A product of variables, and how it enters one channel's sum.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Monomial {
    /// The sum that it belongs to.
    pub channel: Channel,
    /// Its variables in [`Monomials::factors`], with repeats. None for the constant.
    pub factors: Range<usize>,
    /// Its coefficients in [`Monomials::terms`].
    pub terms: Range<usize>,
}

/// The constraints and fractions of a program, as sums of monomials.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Monomials<F> {
    /// By channel, then by factors.
    pub monomials: Vec<Monomial>,
    /// Inputs, and scalars other than constants.
    pub factors: Vec<Operand>,
    /// A term's index in [`Program::term_weights`], and the monomial's coefficient in that term.
    pub terms: Vec<(usize, F)>,
}

/// The coefficient of each sorted list of factors.
type Polynomial<F> = BTreeMap<Vec<Operand>, F>;

impl<F: Field> Monomials<F> {
    /// `None` past [`MAX_PRODUCTS`], where the rules serve instead.
    pub fn expand(program: &Program<F>) -> Option<Self> {
        let polynomials = expand_nodes(program)?;
        let mut coefficients: BTreeMap<_, Vec<(usize, F)>> = BTreeMap::new();
        for class in program.classes() {
            for term in class.terms.clone() {
                for (factors, &coefficient) in &polynomials[program.term_nodes[term]] {
                    coefficients
                        .entry((class.channel, factors))
                        .or_default()
                        .push((term, coefficient));
                }
            }
        }
        let mut all = Self { monomials: Vec::new(), factors: Vec::new(), terms: Vec::new() };
        for ((channel, factors), terms) in coefficients {
            let (first_factor, first_term) = (all.factors.len(), all.terms.len());
            all.factors.extend(factors);
            all.terms.extend(terms);
            all.monomials.push(Monomial {
                channel,
                factors: first_factor..all.factors.len(),
                terms: first_term..all.terms.len(),
            });
        }
        Some(all)
    }

    /// Checks that every offset and index points at something of `program`, as a kernel must assume.
    pub fn check(&self, program: &Program<F>) -> Result<(), Error> {
        let known = |factor: &Operand| match *factor {
            Operand::Input(index) => (index as usize) < program.inputs().len(),
            Operand::Scalar(index) => (index as usize) < program.scalars().len(),
            Operand::Previous | Operand::Slot(_) => false,
        };
        let in_bounds = |monomial: &Monomial| {
            let (factors, terms) = (
                self.factors.get(monomial.factors.clone()),
                self.terms.get(monomial.terms.clone()),
            );
            factors.is_some_and(|factors| factors.iter().all(known))
                && terms.is_some_and(|terms| {
                    terms.iter().all(|&(term, _)| term < program.term_nodes.len())
                })
        };
        self.monomials
            .iter()
            .position(|monomial| !in_bounds(monomial))
            .map_or(Ok(()), |index| Err(Error::BadMonomial(index)))
    }

    /// Each monomial's coefficient once the terms are batched with `term_weights`.
    ///
    /// # Panics
    /// If these are not the weights of a program that passes [`check`](Self::check).
    pub fn coefficients<E: Algebra<F> + Copy>(&self, term_weights: &[E]) -> Vec<E> {
        let batched = |monomial: &Monomial| {
            self.terms[monomial.terms.clone()]
                .iter()
                .map(|&(term, coefficient)| term_weights[term] * coefficient)
                .sum()
        };
        self.monomials.iter().map(batched).collect()
    }
}

/// The polynomial of every node that a term needs. The others stay empty.
fn expand_nodes<F: Field>(program: &Program<F>) -> Option<Vec<Polynomial<F>>> {
    let (nodes, leaves) = (&program.graph.nodes, &program.graph.leaves);
    let mut needed = vec![false; nodes.len()];
    program.term_nodes.iter().for_each(|&node| needed[node] = true);
    for (id, node) in nodes.iter().enumerate().rev() {
        node.operands().for_each(|operand| needed[operand] |= needed[id]);
    }

    let (mut polynomials, mut budget) =
        (Vec::<Polynomial<F>>::with_capacity(nodes.len()), MAX_PRODUCTS);
    for (id, &node) in nodes.iter().enumerate() {
        let mut sum = Polynomial::<F>::new();
        let mut add = |mut factors: Vec<Operand>, coefficient: F| {
            budget = budget.checked_sub(factors.len() + 1)?;
            factors.sort_unstable();
            *sum.entry(factors).or_default() += coefficient;
            Some(())
        };
        let mut add_times = |node: usize, factors: &[Operand], scale: F| {
            polynomials[node].iter().try_for_each(|(own, &coefficient)| {
                add([own, factors].concat(), coefficient * scale)
            })
        };
        match (node, leaves[id]) {
            _ if !needed[id] => {}
            (Node::Add(a, b), _) => add_times(a, &[], F::ONE).and(add_times(b, &[], F::ONE))?,
            (Node::Sub(a, b), _) => add_times(a, &[], F::ONE).and(add_times(b, &[], F::NEG_ONE))?,
            (Node::Neg(a), _) => add_times(a, &[], F::NEG_ONE)?,
            // This would walk all of the other factor, and charge nothing for it.
            (Node::Mul(a, _), _) if polynomials[a].is_empty() => {}
            (Node::Mul(a, b), _) => polynomials[b]
                .iter()
                .try_for_each(|(factors, &scale)| add_times(a, factors, scale))?,
            (Node::Constant(constant), _) => add(Vec::new(), constant)?,
            (_, variable) => add(Vec::from_iter(variable), F::ONE)?,
        }
        sum.retain(|_, coefficient| !coefficient.is_zero());
        polynomials.push(sum);
    }
    Some(polynomials)
}
