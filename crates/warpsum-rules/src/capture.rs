//! A Plonky3 AIR as a DAG.

use std::{collections::HashMap, sync::Arc};

use p3_air::{
    Air, AirLayout, BaseAir, BaseEntry, BaseLeaf, BoundaryEnd, SymbolicAirBuilder, SymbolicExpr,
    SymbolicExpression,
};
use p3_field::Field;
use p3_matrix::{Matrix, dense::RowMajorMatrix};

use crate::{Column, Dag, Error, Node, NodeId, Selector, numbering::Numbering};

impl<F: Field> Dag<F> {
    /// The constraints of `air` in its own order, and then one for each of its public boundary cells.
    ///
    /// Part 0 is the main trace. Part 1 is its [`fixed_part`], if it has preprocessed or periodic
    /// columns. Equal subexpressions become one node.
    pub fn capture<A: Air<SymbolicAirBuilder<F>>>(air: &A) -> Result<Self, Error> {
        let mut builder = SymbolicAirBuilder::new(AirLayout::from_air(air));
        air.eval(&mut builder);
        if !builder.extension_constraints().is_empty() {
            return Err(Error::Unsupported("has constraints over the extension field"));
        }
        if air.assumes_boolean_trace() {
            return Err(Error::Unsupported("is sound only under a commitment to bits"));
        }

        let mut capture = Capture::new(air.preprocessed_width());
        let expressions = Vec::from_iter(builder.base_constraints().into_iter().map(Arc::new));
        drop(builder);
        let mut constraints = Vec::from_iter(expressions.into_iter().map(|root| capture.add(root)));
        for cell in air.public_boundary_io() {
            let end = if cell.end == BoundaryEnd::First { Selector::First } else { Selector::Last };
            let column = Column { part: 0, index: cell.column, next: false };
            let [selector, column, value] =
                [Node::Selector(end), Node::Column(column), Node::Public(cell.public_value)]
                    .map(|node| capture.number(node));
            let difference = capture.number(Node::Sub(column, value));
            constraints.push(capture.number(Node::Mul(selector, difference)));
        }

        let fixed =
            Some(air.preprocessed_width() + air.num_periodic_columns()).filter(|&width| width > 0);
        let dag = Self {
            widths: [air.width()].into_iter().chain(fixed).collect(),
            public_values: air.num_public_values(),
            nodes: capture.finish(),
            constraints,
            ..Self::default()
        };
        dag.validate().map(|()| dag)
    }
}

/// The preprocessed columns of `air` and then its periodic ones, for a trace of `height` rows.
pub fn fixed_part<F: Field>(
    air: &impl BaseAir<F>,
    height: usize,
) -> Result<Option<RowMajorMatrix<F>>, Error> {
    let (preprocessed, periodic) = (air.preprocessed_trace(), air.periodic_columns());
    let (declared, width) = (air.preprocessed_width(), air.preprocessed_width() + periodic.len());
    let found =
        preprocessed.as_ref().map_or([height, 0], |matrix| [matrix.height(), matrix.width()]);
    if found != [height, declared] {
        return Err(Error::Trace(format!(
            "has {height} rows, and the AIR's {declared} preprocessed columns are {found:?}"
        )));
    }
    if let Some(column) =
        periodic.iter().find(|column| column.is_empty() || !height.is_multiple_of(column.len()))
    {
        return Err(Error::Trace(format!(
            "has {height} rows, which a period of {} does not divide",
            column.len()
        )));
    }
    let row = |row: usize| {
        let stored = preprocessed
            .iter()
            .flat_map(move |matrix| &matrix.values[row * declared..][..declared]);
        stored.chain(periodic.iter().map(move |column| &column[row % column.len()])).copied()
    };
    Ok((width > 0).then(|| RowMajorMatrix::new((0..height).flat_map(row).collect(), width)))
}

type Shared<F> = Arc<SymbolicExpression<F>>;

struct Capture<F> {
    first_periodic: usize,
    nodes: Numbering<Node<F>>,
    by_address: HashMap<*const SymbolicExpression<F>, NodeId>,
    /// Each after its operands. Holding them keeps their addresses apart.
    seen: Vec<Shared<F>>,
}

impl<F: Field> Capture<F> {
    fn new(first_periodic: usize) -> Self {
        Self {
            first_periodic,
            nodes: Numbering::new(),
            by_address: HashMap::new(),
            seen: Vec::new(),
        }
    }

    fn number(&mut self, node: Node<F>) -> NodeId {
        self.nodes.number(node) as NodeId
    }

    fn add(&mut self, root: Shared<F>) -> NodeId {
        let (address, mut pending) = (Arc::as_ptr(&root), vec![root]);
        while let Some(expression) = pending.pop() {
            match self.node_of(&expression) {
                Ok(node) => {
                    let number = self.number(node);
                    self.by_address.insert(Arc::as_ptr(&expression), number);
                    self.seen.push(expression);
                }
                Err(operand) => pending.extend([expression, operand]),
            }
        }
        self.by_address[&address]
    }

    /// Its node, or else an operand that has none yet.
    fn node_of(&self, expression: &SymbolicExpression<F>) -> Result<Node<F>, Shared<F>> {
        let id = |operand: &Shared<F>| {
            self.by_address.get(&Arc::as_ptr(operand)).copied().ok_or_else(|| operand.clone())
        };
        Ok(match expression {
            SymbolicExpr::Leaf(leaf) => self.leaf(leaf),
            SymbolicExpr::Add { x, y, .. } => Node::Add(id(x)?, id(y)?),
            SymbolicExpr::Sub { x, y, .. } => Node::Sub(id(x)?, id(y)?),
            SymbolicExpr::Mul { x, y, .. } => Node::Mul(id(x)?, id(y)?),
            SymbolicExpr::Neg { x, .. } => Node::Neg(id(x)?),
        })
    }

    fn leaf(&self, leaf: &BaseLeaf<F>) -> Node<F> {
        let cell = |part, index, offset| Node::Column(Column { part, index, next: offset == 1 });
        match leaf {
            BaseLeaf::Constant(constant) => Node::Constant(*constant),
            BaseLeaf::IsFirstRow => Node::Selector(Selector::First),
            BaseLeaf::IsLastRow => Node::Selector(Selector::Last),
            BaseLeaf::IsTransition => Node::Selector(Selector::Transition),
            BaseLeaf::Variable(variable) => match variable.entry {
                BaseEntry::Main { offset } => cell(0, variable.index, offset),
                BaseEntry::Preprocessed { offset } => cell(1, variable.index, offset),
                BaseEntry::Periodic => cell(1, self.first_periodic + variable.index, 0),
                BaseEntry::Public => Node::Public(variable.index),
            },
        }
    }

    fn finish(self) -> Vec<Node<F>> {
        // With each dropped before its operands, a deep expression does not recurse.
        self.seen.into_iter().rev().for_each(drop);
        self.nodes.values
    }
}
