//! A rule's SPARQL, parsed once for all endpoints.
//!
//! The local part becomes algebra. Each `SERVICE` body stays text, so that it can be sent as its
//! author wrote it, and a numbered stand-in takes its place in the algebra.

pub mod algebra;
mod bind;
mod data;
mod error;
mod functions;
mod layout;
mod lexer;
mod lower;
mod macros;
mod mentions;
mod parse;
mod query;
mod repair;
mod service;
mod topics;

pub use bind::Binding;
pub use data::{fit, needs_layout};
pub use layout::{Graphs, Layout};
pub use lexer::string_literals;
pub use macros::{Macro, expand, undefined_macro};
pub use parse::{Options, split_select};
pub use query::{count_tokens, parse_query, split_where};
pub use service::ServiceBody;

use algebra::Node;
use oxigraph::model::{GraphName, NamedNode, Term};
use oxiri::Iri;
use spargebra::algebra::{
    AggregateExpression, AggregateFunction, Expression, GraphPattern, GraphTarget, QueryDataset,
};
use spargebra::term::TermPattern;

/// A query or an update.
#[derive(Debug)]
pub struct Statement {
    /// As written.
    pub text: String,
    pub form: Form,
    /// In the order of the text. A nested `SERVICE` is a part of the body that holds it.
    pub services: Vec<ServiceBody>,
    /// The `BASE` that the text declares.
    pub base_iri: Option<Iri<String>>,
    /// What had to be mended, since only Corese accepts it.
    pub repairs: Vec<&'static str>,
}

#[derive(Clone, Debug)]
pub enum Form {
    Ask(Where),
    /// `SELECT` or `DESCRIBE`.
    Select(Where),
    /// An update, or a `CONSTRUCT` as the insertion of its triples.
    Update {
        operations: Vec<Operation>,
        is_construct: bool,
    },
}

#[derive(Clone, Debug, Default)]
pub struct Where {
    pub pattern: GraphPattern,
    pub dataset: Option<QueryDataset>,
}

/// Subject, predicate, object and graph. Only the graph can be `None`: the default graph.
pub type TemplateQuad = [Option<TermPattern>; 4];

#[derive(Clone, Debug)]
pub enum Operation {
    /// Any kind of `INSERT` or `DELETE`.
    Modify {
        delete: Vec<TemplateQuad>,
        insert: Vec<TemplateQuad>,
        solutions: Box<Where>,
    },
    Load {
        source: NamedNode,
        destination: GraphName,
        silent: bool,
    },
    /// `CLEAR` or `DROP`.
    Clear(GraphTarget),
    /// The next `length` operations are a `COPY` or a `MOVE`, which does nothing unless `graph` exists.
    Require {
        graph: NamedNode,
        silent: bool,
        length: usize,
    },
}

impl Form {
    /// Every `WHERE` part.
    pub fn patterns(&self) -> Vec<&GraphPattern> {
        match self {
            Self::Ask(solutions) | Self::Select(solutions) => vec![&solutions.pattern],
            Self::Update { operations, .. } => (operations.iter())
                .filter_map(|operation| match operation {
                    Operation::Modify { solutions, .. } => Some(&solutions.pattern),
                    _ => None,
                })
                .collect(),
        }
    }
}

impl Statement {
    /// Whether what it writes may depend on the order in which the store gives its rows.
    pub fn sees_order(&self) -> bool {
        let picks = |aggregate: &AggregateExpression| {
            use AggregateFunction::{GroupConcat, Sample};
            matches!(
                aggregate,
                AggregateExpression::FunctionCall { name: GroupConcat { .. } | Sample, .. }
            )
        };
        self.form.patterns().into_iter().any(|pattern| {
            Node::Pattern(pattern).any(&mut |node| match node {
                Node::Pattern(GraphPattern::Group { aggregates, .. }) => {
                    aggregates.iter().any(|(_, own)| picks(own))
                }
                Node::Pattern(other) => {
                    matches!(other, GraphPattern::Slice { .. }) || is_service(other)
                }
                Node::Expression(_) => false,
            })
        })
    }

    /// Whether `term` is a constant of its local part, and so is its author's word.
    pub fn has_constant(&self, term: &Term) -> bool {
        self.form.patterns().into_iter().any(|pattern| {
            Node::Pattern(pattern).any(&mut |node| match node {
                Node::Pattern(GraphPattern::Values { bindings, .. }) => bindings
                    .iter()
                    .flatten()
                    .flatten()
                    .any(|value| Term::from(value.clone()) == *term),
                Node::Expression(Expression::NamedNode(iri)) => term.as_ref() == iri.into(),
                Node::Expression(Expression::Literal(literal)) => term.as_ref() == literal.into(),
                _ => false,
            })
        })
    }

    /// The body for which `pattern`, a `SERVICE`, stands in.
    pub fn service(&self, pattern: &GraphPattern) -> Option<&ServiceBody> {
        self.services.get(service_number(pattern)?)
    }
}

fn service_number(pattern: &GraphPattern) -> Option<usize> {
    if let GraphPattern::Service { inner, .. } = pattern
        && let GraphPattern::Filter { expr: Expression::Literal(number), .. } = &**inner
    {
        return number.value().parse().ok();
    }
    None
}

/// Whether `pattern` is a `SERVICE` of a statement that has not been called yet.
pub fn is_service(pattern: &GraphPattern) -> bool {
    service_number(pattern).is_some()
}
