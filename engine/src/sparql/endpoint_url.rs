//! Fills in `$rawEndpointUrl`, with which a rule names the source that is being indexed.
//!
//! A rule is parsed once for all sources, with a placeholder IRI in place of the variable. Each
//! execution then replaces the placeholder, in the algebra and in the text of `SERVICE` bodies.

use super::algebra::Rewrite;
use super::form::{Form, Operation, WhereClause};
use super::lexer::{TokenKind, Tokens, apply_edits};
use oxigraph::model::{GraphName, Literal, NamedNode};
use spargebra::algebra::{Expression, GraphPattern, GraphTarget};
use spargebra::term::{GroundTerm, NamedNodePattern, TermPattern};

const VARIABLE: &str = "$rawEndpointUrl";
/// Replaces the variable where it is a term. Both placeholders are as long as the variable, so that
/// offsets in the text stay true.
pub(super) const ENDPOINT_PLACEHOLDER: &str = "<urn:quadrat:e>";
/// Replaces the variable inside a string literal.
const PLACEHOLDER_IN_STRING: &str = "<urn:quadrat:s>";

/// `text` with a placeholder for each `$rawEndpointUrl`.
pub(super) fn with_placeholders(text: &str) -> String {
    let tokens = Tokens::new(text);
    let strings = (0..tokens.len())
        .filter(|&i| tokens.kind(i) == TokenKind::String && tokens.text(i).contains(VARIABLE));
    let edits =
        strings.map(|i| (tokens.span(i), tokens.text(i).replace(VARIABLE, PLACEHOLDER_IN_STRING)));
    apply_edits(text, edits.collect()).replace(VARIABLE, ENDPOINT_PLACEHOLDER)
}

/// The value of `$rawEndpointUrl` for one execution.
#[derive(Clone, Copy)]
pub struct EndpointBinding<'a>(pub &'a NamedNode);

impl EndpointBinding<'_> {
    /// A rule's `text` as its author wrote it, with `<url>` in place of the variable.
    pub fn bind_rule_text(self, text: &str) -> String {
        text.replace(VARIABLE, &self.0.to_string())
    }

    /// A `text` from a parsed rule, such as a `SERVICE` body, with `<url>` in place of the
    /// placeholders.
    pub fn bind_placeholders(self, text: &str) -> String {
        let iri = self.0.to_string();
        text.replace(PLACEHOLDER_IN_STRING, &iri.replace('\'', "\\'"))
            .replace(ENDPOINT_PLACEHOLDER, &iri)
    }

    /// A copy of `form` with the URL in place of the placeholders.
    pub fn bind_form(mut self, form: &Form) -> Form {
        let mut form = form.clone();
        match &mut form {
            Form::Ask(where_clause) | Form::Select(where_clause) => {
                self.bind_where_clause(where_clause)
            }
            Form::Update { operations, .. } => {
                operations.iter_mut().for_each(|operation| self.bind_operation(operation))
            }
        }
        form
    }

    fn bind_operation(&mut self, operation: &mut Operation) {
        match operation {
            Operation::Modify { delete, insert, where_clause } => {
                delete
                    .iter_mut()
                    .chain(insert)
                    .flatten()
                    .flatten()
                    .for_each(|term| self.bind_term(term));
                self.bind_where_clause(where_clause);
            }
            Operation::Load { source, destination, .. } => {
                self.bind_iri(source);
                if let GraphName::NamedNode(graph) = destination {
                    self.bind_iri(graph);
                }
            }
            Operation::Clear(GraphTarget::NamedNode(graph))
            | Operation::RequireGraph { graph, .. } => self.bind_iri(graph),
            Operation::Clear(_) => {}
        }
    }

    fn bind_where_clause(&mut self, where_clause: &mut WhereClause) {
        self.rewrite(&mut where_clause.pattern);
        if let Some(dataset) = &mut where_clause.dataset {
            let named = dataset.named.iter_mut().flatten();
            dataset.default.iter_mut().chain(named).for_each(|graph| self.bind_iri(graph));
        }
    }

    fn bind_iri(self, iri: &mut NamedNode) {
        if iri.as_str() == ENDPOINT_PLACEHOLDER.trim_matches(['<', '>']) {
            iri.clone_from(self.0);
        }
    }

    fn bind_literal(self, literal: &mut Literal) {
        if literal.value().contains(PLACEHOLDER_IN_STRING) {
            let value = literal.value().replace(PLACEHOLDER_IN_STRING, &self.0.to_string());
            *literal = match literal.language() {
                Some(tag) => Literal::new_language_tagged_literal_unchecked(value, tag),
                None => Literal::new_typed_literal(value, literal.datatype()),
            };
        }
    }

    fn bind_term(self, term: &mut TermPattern) {
        match term {
            TermPattern::NamedNode(iri) => self.bind_iri(iri),
            TermPattern::Literal(literal) => self.bind_literal(literal),
            _ => {}
        }
    }

    fn bind_named_node_pattern(self, name: &mut NamedNodePattern) {
        if let NamedNodePattern::NamedNode(iri) = name {
            self.bind_iri(iri);
        }
    }
}

impl Rewrite for EndpointBinding<'_> {
    fn pattern(&mut self, pattern: &mut GraphPattern) {
        match pattern {
            GraphPattern::Bgp { patterns } => {
                for triple in patterns {
                    self.bind_term(&mut triple.subject);
                    self.bind_named_node_pattern(&mut triple.predicate);
                    self.bind_term(&mut triple.object);
                }
            }
            GraphPattern::Path { subject, object, .. } => {
                self.bind_term(subject);
                self.bind_term(object);
            }
            GraphPattern::Graph { name, .. } | GraphPattern::Service { name, .. } => {
                self.bind_named_node_pattern(name)
            }
            GraphPattern::Values { bindings, .. } => {
                for term in bindings.iter_mut().flatten().flatten() {
                    match term {
                        GroundTerm::NamedNode(iri) => self.bind_iri(iri),
                        GroundTerm::Literal(literal) => self.bind_literal(literal),
                    }
                }
            }
            _ => {}
        }
    }

    fn expression(&mut self, expression: &mut Expression) {
        match expression {
            Expression::NamedNode(iri) => self.bind_iri(iri),
            Expression::Literal(literal) => self.bind_literal(literal),
            _ => {}
        }
    }
}
