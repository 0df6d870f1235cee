//! Compiles an AIR's constraint DAG to rules: a flat list of small instructions that a GPU thread
//! runs for each row. The same lowering gives CUDA [`Source`], and [`Monomials`] expand the same
//! terms. [`Dag::capture`] takes the DAG from a Plonky3 AIR, [`Dag::check`] finds where a trace breaks
//! it, and a [`Program`] prints its rules with their [`Cost`]. This crate needs no device.
//!
//! ```
//! use p3_baby_bear::BabyBear;
//! use warpsum_rules::{Column, Dag, Node, Program};
//!
//! // x² − x = 0
//! let x = Node::Column(Column { part: 0, index: 0, next: false });
//! let nodes = vec![x, Node::Mul(0, 0), Node::Sub(1, 0)];
//! let dag = Dag::<BabyBear> { widths: vec![1], nodes, constraints: vec![2], ..Dag::default() };
//! let program = Program::compile(&dag)?;
//! assert_eq!((program.degree(), program.sums().rules.len()), (2, 2));
//! # Ok::<(), warpsum_rules::Error>(())
//! ```

mod capture;
mod check;
mod dag;
mod listing;
mod lowering;
mod monomials;
mod numbering;
mod program;
mod rule;
mod shapes;
mod source;

pub use capture::fixed_part;
pub use dag::{Column, Dag, Error, Input, Interaction, MAX_NODES, Node, NodeId, Scalar, Selector};
pub use listing::Cost;
pub use lowering::{Rules, Schedule};
pub use monomials::{MAX_PRODUCTS, Monomial, Monomials};
pub use program::{Channel, Class, Program};
pub use rule::{EncodedRule, Op, Operand, Rule, Sink};
pub use source::{MAX_GENERATED_RULES, Source};
