//! Helpers for spargebra's algebra: walking and rewriting it, asking which variables a pattern
//! binds, and building patterns.

use oxigraph::model::{NamedNode, Variable};
use spargebra::Query;
use spargebra::algebra::{
    AggregateExpression, Expression, Function, GraphPattern, OrderExpression,
};
use spargebra::term::NamedNodePattern;

/// Defines the functions that list a node's parts, once for shared and once for mutable borrows.
macro_rules! parts {
    ($children:ident, $expressions:ident, $operands:ident, $iter:ident $(, $mut:tt)?) => {
        /// The patterns directly under `pattern`, not counting those of `EXISTS`.
        /// A `SERVICE` has none, because another server evaluates its body.
        pub fn $children(pattern: &$($mut)? GraphPattern) -> Vec<&$($mut)? GraphPattern> {
            use GraphPattern::*;
            match pattern {
                Bgp { .. } | Path { .. } | Values { .. } | Service { .. } => Vec::new(),
                Join { left, right }
                | LeftJoin { left, right, .. }
                | Lateral { left, right }
                | Union { left, right }
                | Minus { left, right } => vec![left, right],
                Filter { inner, .. }
                | Graph { inner, .. }
                | Extend { inner, .. }
                | OrderBy { inner, .. }
                | Project { inner, .. }
                | Distinct { inner }
                | Reduced { inner }
                | Slice { inner, .. }
                | Group { inner, .. } => vec![inner],
            }
        }

        /// The expressions of `pattern` itself.
        pub fn $expressions(pattern: &$($mut)? GraphPattern) -> Vec<&$($mut)? Expression> {
            match pattern {
                GraphPattern::LeftJoin { expression, .. } => expression.$iter().collect(),
                GraphPattern::Filter { expr, .. } => vec![expr],
                GraphPattern::Extend { expression, .. } => vec![expression],
                GraphPattern::OrderBy { expression, .. } => (expression.$iter())
                    .map(|(OrderExpression::Asc(e) | OrderExpression::Desc(e))| e)
                    .collect(),
                GraphPattern::Group { aggregates, .. } => (aggregates.$iter())
                    .filter_map(|(_, aggregate)| match aggregate {
                        AggregateExpression::FunctionCall { expr, .. } => Some(expr),
                        AggregateExpression::CountSolutions { .. } => None,
                    })
                    .collect(),
                _ => Vec::new(),
            }
        }

        /// The expressions directly under `expression`.
        pub fn $operands(expression: &$($mut)? Expression) -> Vec<&$($mut)? Expression> {
            use Expression::*;
            match expression {
                NamedNode(_) | Literal(_) | Variable(_) | Bound(_) | Exists(_) => Vec::new(),
                Or(a, b) | And(a, b) | Equal(a, b) | SameTerm(a, b) | Greater(a, b)
                | GreaterOrEqual(a, b) | Less(a, b) | LessOrEqual(a, b) | Add(a, b)
                | Subtract(a, b) | Multiply(a, b) | Divide(a, b) => vec![a, b],
                UnaryPlus(a) | UnaryMinus(a) | Not(a) => vec![a],
                If(a, b, c) => vec![a, b, c],
                In(a, list) => std::iter::once(&$($mut)? **a).chain(list).collect(),
                Coalesce(list) | FunctionCall(_, list) => list.$iter().collect(),
            }
        }
    };
}
parts!(children, expressions, operands, iter);
parts!(children_mut, expressions_mut, operands_mut, iter_mut, mut);

/// A node of the algebra tree, so that one walk can visit patterns and expressions.
#[derive(Clone, Copy)]
pub enum Node<'a> {
    Pattern(&'a GraphPattern),
    Expression(&'a Expression),
}

impl<'a> Node<'a> {
    /// Whether this node or a descendant passes `test`. The walk enters `EXISTS`, but not
    /// `SERVICE`.
    pub fn any(self, test: &mut impl FnMut(Node<'a>) -> bool) -> bool {
        test(self)
            || match self {
                Self::Pattern(pattern) => {
                    (children(pattern).into_iter()).any(|child| Self::Pattern(child).any(test))
                        || (expressions(pattern).into_iter())
                            .any(|expression| Self::Expression(expression).any(test))
                }
                Self::Expression(Expression::Exists(pattern)) => Self::Pattern(pattern).any(test),
                Self::Expression(expression) => (operands(expression).into_iter())
                    .any(|expression| Self::Expression(expression).any(test)),
            }
    }

    /// Visits this node and then its descendants.
    pub fn for_each(self, mut visit: impl FnMut(Node<'a>)) {
        self.any(&mut |node| {
            visit(node);
            false
        });
    }

    /// Whether two evaluations may differ, because of `RAND`, `UUID`, `STRUUID` or `BNODE`.
    pub fn is_volatile(self) -> bool {
        use Function::{BNode, Rand, StrUuid, Uuid};
        self.any(&mut |node| {
            matches!(
                node,
                Node::Expression(Expression::FunctionCall(Rand | Uuid | StrUuid | BNode, _))
            )
        })
    }

    /// Every variable that is mentioned, in scope or not, with repeats.
    pub fn mentioned_variables(self) -> Vec<&'a Variable> {
        let mut mentioned = Vec::new();
        self.for_each(|node| match node {
            Node::Expression(Expression::Variable(variable) | Expression::Bound(variable)) => {
                mentioned.push(variable)
            }
            Node::Pattern(GraphPattern::Extend { variable, .. }) => mentioned.push(variable),
            Node::Pattern(
                GraphPattern::Project { variables, .. } | GraphPattern::Group { variables, .. },
            ) => mentioned.extend(variables),
            Node::Pattern(pattern) => {
                if let GraphPattern::Graph { name, .. } | GraphPattern::Service { name, .. } =
                    pattern
                    && let NamedNodePattern::Variable(variable) = name
                {
                    mentioned.push(variable);
                }
                if children(pattern).is_empty() {
                    pattern.on_in_scope_variable(|variable| mentioned.push(variable));
                }
            }
            Node::Expression(_) => {}
        });
        mentioned
    }
}

/// Changes a query in place, from the leaves up, `EXISTS` included. Implement `pattern` or
/// `expression`, and call `rewrite`.
pub trait Rewrite {
    /// Changes one pattern, whose parts have been rewritten.
    fn pattern(&mut self, _: &mut GraphPattern) {}
    /// Changes one expression, whose operands have been rewritten.
    fn expression(&mut self, _: &mut Expression) {}

    /// Rewrites `pattern` and all its descendants.
    fn rewrite(&mut self, pattern: &mut GraphPattern) {
        for child in children_mut(pattern) {
            self.rewrite(child);
        }
        for expression in expressions_mut(pattern) {
            self.rewrite_expression(expression);
        }
        self.pattern(pattern);
    }

    /// Rewrites `expression` and all its descendants.
    fn rewrite_expression(&mut self, expression: &mut Expression) {
        if let Expression::Exists(pattern) = expression {
            self.rewrite(pattern);
        }
        for operand in operands_mut(expression) {
            self.rewrite_expression(operand);
        }
        self.expression(expression);
    }
}

/// The variables that a solution of `pattern` may bind, each once.
pub fn in_scope(pattern: &GraphPattern) -> Vec<Variable> {
    let mut variables = Vec::new();
    pattern.on_in_scope_variable(|variable| {
        if !variables.contains(variable) {
            variables.push(variable.clone());
        }
    });
    variables
}

/// Variables that every solution of `pattern` binds, perhaps with repeats. The variable of a `BIND`
/// is never among them, since its expression may fail.
pub fn always_bound_variables(pattern: &GraphPattern) -> Vec<Variable> {
    use GraphPattern::*;
    let bound_among = |pattern, allowed: &[Variable]| {
        let mut bound = always_bound_variables(pattern);
        bound.retain(|variable| allowed.contains(variable));
        bound
    };
    match pattern {
        Bgp { .. } | Path { .. } => in_scope(pattern),
        Join { left, right } | Lateral { left, right } => {
            [always_bound_variables(left), always_bound_variables(right)].concat()
        }
        Union { left, right } => bound_among(left, &always_bound_variables(right)),
        LeftJoin { left, .. } | Minus { left, .. } => always_bound_variables(left),
        Graph { name, inner } => {
            let mut bound = always_bound_variables(inner);
            if let NamedNodePattern::Variable(name) = name {
                bound.push(name.clone());
            }
            bound
        }
        Values { variables, bindings } => (variables.iter().enumerate())
            .filter(|(i, _)| bindings.iter().all(|row| row[*i].is_some()))
            .map(|(_, variable)| variable.clone())
            .collect(),
        Project { inner, variables } | Group { inner, variables, .. } => {
            bound_among(inner, variables)
        }
        Service { silent: true, .. } => Vec::new(),
        Filter { inner, .. }
        | Extend { inner, .. }
        | OrderBy { inner, .. }
        | Distinct { inner }
        | Reduced { inner }
        | Slice { inner, .. }
        | Service { inner, .. } => always_bound_variables(inner),
    }
}

/// About how many rows the children of `pattern` have to give, if only its first `wanted_rows` are
/// read. `usize::MAX` stands for all.
pub fn rows_wanted_from_children(pattern: &GraphPattern, wanted_rows: usize) -> usize {
    match pattern {
        GraphPattern::Slice { start, length: Some(length), .. } => {
            start.saturating_add(wanted_rows.min(*length))
        }
        GraphPattern::Group { .. } | GraphPattern::OrderBy { .. } => usize::MAX,
        _ => wanted_rows,
    }
}

/// The operands of a chain of `&&`.
pub fn conjuncts(expression: &Expression) -> Vec<&Expression> {
    match expression {
        Expression::And(a, b) => [conjuncts(a), conjuncts(b)].concat(),
        other => vec![other],
    }
}

/// Whether `pattern` is `{}`, which has one solution that binds nothing.
pub fn is_unit(pattern: &GraphPattern) -> bool {
    matches!(pattern, GraphPattern::Bgp { patterns } if patterns.is_empty())
}

/// The join of two patterns. A side that is `{}` is dropped.
pub fn join(left: GraphPattern, right: GraphPattern) -> GraphPattern {
    match (is_unit(&left), is_unit(&right)) {
        (true, _) => right,
        (_, true) => left,
        _ => GraphPattern::Join { left: Box::new(left), right: Box::new(right) },
    }
}

pub fn filter(inner: GraphPattern, expr: Expression) -> GraphPattern {
    GraphPattern::Filter { expr, inner: Box::new(inner) }
}

pub fn project(inner: GraphPattern, variables: Vec<Variable>) -> GraphPattern {
    GraphPattern::Project { inner: Box::new(inner), variables }
}

/// `SELECT DISTINCT variables { inner }`.
pub fn distinct(inner: GraphPattern, variables: Vec<Variable>) -> GraphPattern {
    GraphPattern::Distinct { inner: Box::new(project(inner, variables)) }
}

pub fn limit(inner: GraphPattern, length: usize) -> GraphPattern {
    GraphPattern::Slice { inner: Box::new(inner), start: 0, length: Some(length) }
}

/// A call of the custom function whose IRI is `function`.
pub fn call(function: &str, arguments: Vec<Expression>) -> Expression {
    Expression::FunctionCall(Function::Custom(NamedNode::new_unchecked(function)), arguments)
}

/// The `WHERE` pattern of `query`, with its solution modifiers.
pub fn pattern_of(query: &Query) -> &GraphPattern {
    let (Query::Select { pattern, .. }
    | Query::Construct { pattern, .. }
    | Query::Ask { pattern, .. }
    | Query::Describe { pattern, .. }) = query;
    pattern
}

/// Whether the answer to `query` is a graph.
pub fn returns_graph(query: &Query) -> bool {
    matches!(query, Query::Construct { .. } | Query::Describe { .. })
}

pub fn has_service(query: &Query) -> bool {
    Node::Pattern(pattern_of(query))
        .any(&mut |node| matches!(node, Node::Pattern(GraphPattern::Service { .. })))
}

/// Whether the rows of `pattern` are those of a `GROUP BY`.
pub fn is_grouped(pattern: &GraphPattern) -> bool {
    match pattern {
        GraphPattern::Group { variables, .. } => !variables.is_empty(),
        other => matches!(children(other)[..], [only] if is_grouped(only)),
    }
}

/// Whether `pattern` or one of its subqueries has an `ORDER BY`.
pub fn has_order_by(pattern: &GraphPattern) -> bool {
    Node::Pattern(pattern)
        .any(&mut |node| matches!(node, Node::Pattern(GraphPattern::OrderBy { .. })))
}
