//! Lists the properties and classes that a rule's statement reads from the index or inserts there.
//! Callers compare these lists to find the rules that depend on each other.

use super::algebra::Node;
use super::form::{Form, Operation, TemplateQuad};
use super::statement::Statement;
use oxigraph::model::vocab::rdf;
use spargebra::algebra::GraphPattern;
use spargebra::term::TermPattern;

/// The class of an `rdf:type` triple, or the property of any other triple, as `<iri>`. `None` if
/// that term is not an IRI.
fn property_or_class(property: TermPattern, object: &TermPattern) -> Option<String> {
    match (property, object) {
        (TermPattern::NamedNode(iri), TermPattern::NamedNode(class)) if iri == rdf::TYPE => {
            Some(class.to_string())
        }
        (TermPattern::NamedNode(iri), _) if iri != rdf::TYPE => Some(iri.to_string()),
        _ => None,
    }
}

impl Statement {
    /// The `INSERT` template, the `DELETE` template and the `WHERE` pattern of each operation.
    pub fn templates(&self) -> Vec<(&[TemplateQuad], &[TemplateQuad], &GraphPattern)> {
        let Form::Update { operations, .. } = &self.form else { return Vec::new() };
        (operations.iter())
            .filter_map(|operation| match operation {
                Operation::Modify { delete, insert, where_clause } => {
                    Some((&insert[..], &delete[..], &where_clause.pattern))
                }
                _ => None,
            })
            .collect()
    }

    /// The properties and classes in the triple patterns outside `SERVICE`, each as `<iri>`.
    pub fn vocabulary_read(&self) -> Vec<String> {
        let mut iris = Vec::new();
        for pattern in self.form.patterns() {
            Node::Pattern(pattern).for_each(|node| {
                if let Node::Pattern(GraphPattern::Bgp { patterns }) = node {
                    iris.extend(patterns.iter().filter_map(|triple| {
                        property_or_class(triple.predicate.clone().into(), &triple.object)
                    }));
                }
            });
        }
        iris
    }

    /// The properties and classes in the `INSERT` templates, each as `<iri>`.
    pub fn vocabulary_inserted(&self) -> Vec<String> {
        let inserted = self.templates().into_iter().flat_map(|(insert, ..)| insert);
        inserted
            .filter_map(|[_, property, object, _]| {
                property_or_class(property.clone()?, object.as_ref()?)
            })
            .collect()
    }
}
