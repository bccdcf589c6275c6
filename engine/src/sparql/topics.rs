//! What a statement reads from the index, and what it writes there.

use super::algebra::Node;
use super::{Form, Operation, Statement, TemplateQuad};
use oxigraph::model::vocab::rdf;
use spargebra::algebra::GraphPattern;
use spargebra::term::TermPattern;

/// A property; or, for `rdf:type`, the class.
fn topic(property: TermPattern, object: &TermPattern) -> Option<String> {
    match (property, object) {
        (TermPattern::NamedNode(p), TermPattern::NamedNode(class)) if p == rdf::TYPE => {
            Some(class.to_string())
        }
        (TermPattern::NamedNode(p), _) if p != rdf::TYPE => Some(p.to_string()),
        _ => None,
    }
}

impl Statement {
    /// What each operation inserts and deletes, with the pattern that fills both templates.
    pub fn templates(&self) -> Vec<(&[TemplateQuad], &[TemplateQuad], &GraphPattern)> {
        let Form::Update { operations, .. } = &self.form else { return Vec::new() };
        (operations.iter())
            .filter_map(|operation| match operation {
                Operation::Modify { delete, insert, solutions } => {
                    Some((&insert[..], &delete[..], &solutions.pattern))
                }
                _ => None,
            })
            .collect()
    }

    /// The properties and classes that its local patterns match.
    pub fn reads(&self) -> Vec<String> {
        let mut topics = Vec::new();
        for pattern in self.form.patterns() {
            Node::Pattern(pattern).each(|node| {
                if let Node::Pattern(GraphPattern::Bgp { patterns }) = node {
                    topics.extend(
                        patterns
                            .iter()
                            .filter_map(|t| topic(t.predicate.clone().into(), &t.object)),
                    );
                }
            });
        }
        topics
    }

    /// The properties and classes that it inserts.
    pub fn writes(&self) -> Vec<String> {
        let inserted = self.templates().into_iter().flat_map(|(insert, ..)| insert);
        inserted
            .filter_map(|[_, property, object, _]| topic(property.clone()?, object.as_ref()?))
            .collect()
    }
}
