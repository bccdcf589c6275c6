//! [`Statement`], the parsed query or update of a rule.
//!
//! The local part of a statement is everything outside its `SERVICE` bodies, and is held as
//! algebra. The bodies are held apart. In the algebra, each is replaced by the stub
//! `VALUES (variables) {} FILTER(n)`, where `n` is the body's index.

use super::algebra::Node;
use super::form::Form;
use super::service::ServiceBody;
use oxigraph::model::Term;
use oxiri::Iri;
use spargebra::algebra::{Expression, GraphPattern};

/// A parsed query or update.
#[derive(Debug)]
pub struct Statement {
    /// The text that was parsed.
    pub text: String,
    /// The algebra of the local part.
    pub form: Form,
    /// The `SERVICE` bodies, in the order of the text. A nested `SERVICE` is a part of the body
    /// that holds it.
    pub services: Vec<ServiceBody>,
    /// The `BASE` that the text declares.
    pub base_iri: Option<Iri<String>>,
    /// A description of each repair that the text needed, for syntax that only the Corese engine
    /// accepts.
    pub repairs: Vec<&'static str>,
}

impl Statement {
    /// Whether `term` is written in a `VALUES` block or an expression of the local part, so that
    /// the rule's author chose it.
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

    /// The body of the `SERVICE` that `pattern` is. `None` for any other pattern.
    pub fn service(&self, pattern: &GraphPattern) -> Option<&ServiceBody> {
        self.services.get(service_index(pattern)?)
    }
}

/// The index in [`Statement::services`] that the stub of the `SERVICE` `pattern` holds.
fn service_index(pattern: &GraphPattern) -> Option<usize> {
    if let GraphPattern::Service { inner, .. } = pattern
        && let GraphPattern::Filter { expr: Expression::Literal(index), .. } = &**inner
    {
        return index.value().parse().ok();
    }
    None
}

/// Whether `pattern` is a `SERVICE` that still holds its stub, and so has not been called yet.
pub fn is_service(pattern: &GraphPattern) -> bool {
    service_index(pattern).is_some()
}
