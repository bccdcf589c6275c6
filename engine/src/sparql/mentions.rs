//! Finds out whether a rule's statement names an IRI as a graph, a subject, an object or a value.
//! The indexer uses this to see whether any rule needs the graph of logs.

use super::algebra::Node;
use super::form::{Form, Operation, WhereClause};
use super::statement::Statement;
use oxigraph::model::{GraphName, NamedNodeRef};
use spargebra::algebra::{Expression, GraphPattern, GraphTarget};
use spargebra::term::{GroundTerm, NamedNodePattern, TermPattern};

impl Statement {
    /// Whether `iri` is in the statement, its `SERVICE` bodies included. A string counts too,
    /// since `IRI()` can make the IRI from it.
    pub fn mentions(&self, iri: NamedNodeRef<'_>) -> bool {
        let where_mentions = |WhereClause { pattern, dataset }: &WhereClause| {
            let mut graphs = dataset
                .iter()
                .flat_map(|from| from.default.iter().chain(from.named.iter().flatten()));
            graphs.any(|graph| *graph == iri) || pattern_mentions(pattern, iri)
        };
        let operation_mentions = |operation: &Operation| match operation {
            Operation::Modify { delete, insert, where_clause } => {
                let mut terms = delete.iter().chain(insert).flatten().flatten();
                terms.any(|term| is_iri(term, iri)) || where_mentions(where_clause)
            }
            Operation::Load { destination: GraphName::NamedNode(graph), .. }
            | Operation::Clear(GraphTarget::NamedNode(graph))
            | Operation::RequireGraph { graph, .. } => *graph == iri,
            Operation::Load { .. } | Operation::Clear(_) => false,
        };
        self.services.iter().any(|body| pattern_mentions(&body.pattern, iri))
            || match &self.form {
                Form::Ask(where_clause) | Form::Select(where_clause) => {
                    where_mentions(where_clause)
                }
                Form::Update { operations, .. } => operations.iter().any(operation_mentions),
            }
    }
}

fn is_iri(term: &TermPattern, iri: NamedNodeRef<'_>) -> bool {
    matches!(term, TermPattern::NamedNode(node) if *node == iri)
}

fn pattern_mentions(pattern: &GraphPattern, iri: NamedNodeRef<'_>) -> bool {
    use GraphPattern::{Bgp, Graph, Path, Service, Values};
    Node::Pattern(pattern).any(&mut |node| match node {
        Node::Pattern(Graph { name: NamedNodePattern::NamedNode(node), .. })
        | Node::Expression(Expression::NamedNode(node)) => *node == iri,
        Node::Expression(Expression::Literal(literal)) => literal.value() == iri.as_str(),
        Node::Pattern(Bgp { patterns }) => patterns
            .iter()
            .any(|triple| is_iri(&triple.subject, iri) || is_iri(&triple.object, iri)),
        Node::Pattern(Path { subject, object, .. }) => is_iri(subject, iri) || is_iri(object, iri),
        Node::Pattern(Values { bindings, .. }) => {
            bindings.iter().flatten().flatten().any(|value| match value {
                GroundTerm::NamedNode(node) => *node == iri,
                GroundTerm::Literal(literal) => literal.value() == iri.as_str(),
            })
        }
        Node::Pattern(Service { inner, .. }) => pattern_mentions(inner, iri),
        _ => false,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_iri_is_found_however_it_is_written_and_only_then() {
        let mentions = |text: &str| {
            let statement = Statement::parse(
                &format!("PREFIX a: <urn:a#> PREFIX l: <urn:a#L> {text}"),
                Default::default(),
            );
            statement.unwrap().mentions(NamedNodeRef::new_unchecked("urn:a#Logs"))
        };
        for text in [
            "ASK { GRAPH a:Logs { ?s ?p ?o } }",
            "ASK { FILTER EXISTS { GRAPH l:ogs { ?s ?p ?o } } }",
            "ASK FROM a:Logs { ?s ?p ?o }",
            "ASK { VALUES ?g { a:Logs } GRAPH ?g { ?s ?p ?o } }",
            "ASK { BIND(IRI('urn:a#Logs') AS ?g) GRAPH ?g { ?s ?p ?o } }",
            "ASK { SERVICE a:s { GRAPH a:Logs { ?s ?p ?o } } }",
            "INSERT DATA { GRAPH a:Logs { a:s a:p a:o } }",
            "DROP GRAPH a:Logs",
        ] {
            assert!(mentions(text), "{text}");
        }
        assert!(!mentions("ASK { ?s a a:Logsheet, <urn:b#Logs> } # a:Logs"));
    }
}
