//! `$rawEndpointUrl`. A statement is parsed with a placeholder, which each run then replaces.

use super::algebra::Rewrite;
use super::lexer::{Kind, Tokens, edited};
use super::{Form, Operation, Where};
use oxigraph::model::{GraphName, Literal, NamedNode};
use spargebra::algebra::{Expression, GraphPattern, GraphTarget};
use spargebra::term::{GroundTerm, NamedNodePattern, TermPattern};

const VARIABLE: &str = "$rawEndpointUrl";
/// These two are as long as the variable, so that positions in the text stay true.
pub(super) const PLACEHOLDER: &str = "<urn:quadrat:e>";
const IN_STRING: &str = "<urn:quadrat:s>";

pub(super) fn with_placeholders(text: &str) -> String {
    let tokens = Tokens::new(text);
    let strings = (0..tokens.len())
        .filter(|&i| tokens.kind(i) == Kind::String && tokens.text(i).contains(VARIABLE));
    let edits = strings.map(|i| (tokens.span(i), tokens.text(i).replace(VARIABLE, IN_STRING)));
    edited(text, edits.collect()).replace(VARIABLE, PLACEHOLDER)
}

/// The value of `$rawEndpointUrl`.
#[derive(Clone, Copy)]
pub struct Binding<'a>(pub &'a NamedNode);

impl Binding<'_> {
    /// A statement's own text, as it would read with the value in it.
    pub fn source(self, text: &str) -> String {
        text.replace(VARIABLE, &self.0.to_string())
    }

    /// Text with placeholders, such as a `SERVICE` body.
    pub fn text(self, text: &str) -> String {
        let iri = self.0.to_string();
        text.replace(IN_STRING, &iri.replace('\'', "\\'")).replace(PLACEHOLDER, &iri)
    }

    /// A copy of `form` with the value in it.
    pub fn form(mut self, form: &Form) -> Form {
        let mut form = form.clone();
        match &mut form {
            Form::Ask(solutions) | Form::Select(solutions) => self.solutions(solutions),
            Form::Update { operations, .. } => {
                operations.iter_mut().for_each(|o| self.operation(o))
            }
        }
        form
    }

    fn operation(&mut self, operation: &mut Operation) {
        match operation {
            Operation::Modify { delete, insert, solutions } => {
                delete
                    .iter_mut()
                    .chain(insert)
                    .flatten()
                    .flatten()
                    .for_each(|term| self.term(term));
                self.solutions(solutions);
            }
            Operation::Load { source, destination, .. } => {
                self.iri(source);
                if let GraphName::NamedNode(graph) = destination {
                    self.iri(graph);
                }
            }
            Operation::Clear(GraphTarget::NamedNode(graph)) | Operation::Require { graph, .. } => {
                self.iri(graph)
            }
            Operation::Clear(_) => {}
        }
    }

    fn solutions(&mut self, solutions: &mut Where) {
        self.rewrite(&mut solutions.pattern);
        if let Some(dataset) = &mut solutions.dataset {
            let named = dataset.named.iter_mut().flatten();
            dataset.default.iter_mut().chain(named).for_each(|graph| self.iri(graph));
        }
    }

    fn iri(self, iri: &mut NamedNode) {
        if iri.as_str() == PLACEHOLDER.trim_matches(['<', '>']) {
            iri.clone_from(self.0);
        }
    }

    fn literal(self, literal: &mut Literal) {
        if literal.value().contains(IN_STRING) {
            let value = literal.value().replace(IN_STRING, &self.0.to_string());
            *literal = match literal.language() {
                Some(tag) => Literal::new_language_tagged_literal_unchecked(value, tag),
                None => Literal::new_typed_literal(value, literal.datatype()),
            };
        }
    }

    fn term(self, term: &mut TermPattern) {
        match term {
            TermPattern::NamedNode(iri) => self.iri(iri),
            TermPattern::Literal(literal) => self.literal(literal),
            _ => {}
        }
    }

    fn name(self, name: &mut NamedNodePattern) {
        if let NamedNodePattern::NamedNode(iri) = name {
            self.iri(iri);
        }
    }
}

impl Rewrite for Binding<'_> {
    fn pattern(&mut self, pattern: &mut GraphPattern) {
        match pattern {
            GraphPattern::Bgp { patterns } => {
                for triple in patterns {
                    self.term(&mut triple.subject);
                    self.name(&mut triple.predicate);
                    self.term(&mut triple.object);
                }
            }
            GraphPattern::Path { subject, object, .. } => {
                self.term(subject);
                self.term(object);
            }
            GraphPattern::Graph { name, .. } | GraphPattern::Service { name, .. } => {
                self.name(name)
            }
            GraphPattern::Values { bindings, .. } => {
                for term in bindings.iter_mut().flatten().flatten() {
                    match term {
                        GroundTerm::NamedNode(iri) => self.iri(iri),
                        GroundTerm::Literal(literal) => self.literal(literal),
                    }
                }
            }
            _ => {}
        }
    }

    fn expression(&mut self, expression: &mut Expression) {
        match expression {
            Expression::NamedNode(iri) => self.iri(iri),
            Expression::Literal(literal) => self.literal(literal),
            _ => {}
        }
    }
}
