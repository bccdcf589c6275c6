//! Brings spargebra's many kinds of query and update down to the few that are executed.

use super::{Form, Operation, TemplateQuad, Where};
use oxigraph::model::{GraphName, NamedNode, Term};
use spargebra::algebra::GraphPattern;
use spargebra::term::{GraphNamePattern, NamedNodePattern, TermPattern};
use spargebra::{GraphUpdateOperation, Query};

/// A form and its base IRI.
pub(super) type Parsed = (Form, Option<oxiri::Iri<String>>);

pub(super) fn of_query(query: Query) -> Parsed {
    match query {
        Query::Ask { dataset, pattern, base_iri } => {
            (Form::Ask(Where { pattern, dataset }), base_iri)
        }
        Query::Select { dataset, pattern, base_iri }
        | Query::Describe { dataset, pattern, base_iri } => {
            (Form::Select(Where { pattern, dataset }), base_iri)
        }
        Query::Construct { template, dataset, pattern, base_iri } => {
            let insert = template
                .into_iter()
                .map(|t| quad(t.subject, t.predicate, t.object, GraphNamePattern::DefaultGraph));
            let operation = Operation::Modify {
                delete: Vec::new(),
                insert: insert.collect(),
                solutions: Box::new(Where { pattern, dataset }),
            };
            (Form::Update { operations: vec![operation], is_construct: true }, base_iri)
        }
    }
}

fn quad(
    subject: impl Into<TermPattern>,
    predicate: impl Into<NamedNodePattern>,
    object: impl Into<TermPattern>,
    graph: impl Into<GraphNamePattern>,
) -> TemplateQuad {
    let graph = match graph.into() {
        GraphNamePattern::NamedNode(name) => Some(name.into()),
        GraphNamePattern::Variable(name) => Some(name.into()),
        GraphNamePattern::DefaultGraph => None,
    };
    [Some(subject.into()), Some(predicate.into().into()), Some(object.into()), graph]
}

pub(super) fn of_update(update: spargebra::Update) -> Parsed {
    (
        Form::Update { operations: operations_of(update.operations), is_construct: false },
        update.base_iri,
    )
}

/// The named graph that the operations of a `COPY` or a `MOVE` read.
pub(super) fn source_of(operations: &[Operation]) -> Option<NamedNode> {
    operations.iter().find_map(|operation| match operation {
        Operation::Modify { solutions, .. } => match &solutions.pattern {
            GraphPattern::Graph { name: NamedNodePattern::NamedNode(graph), .. } => {
                Some(graph.clone())
            }
            _ => None,
        },
        _ => None,
    })
}

pub(super) fn operations_of(operations: Vec<GraphUpdateOperation>) -> Vec<Operation> {
    let modify = |delete, insert, solutions| Operation::Modify {
        delete,
        insert,
        solutions: Box::new(solutions),
    };
    let operations = operations.into_iter().filter_map(|operation| {
        Some(match operation {
            GraphUpdateOperation::InsertData { data } => {
                let insert =
                    data.into_iter().map(|q| quad(q.subject, q.predicate, q.object, q.graph_name));
                modify(Vec::new(), insert.collect(), Where::default())
            }
            GraphUpdateOperation::DeleteData { data } => {
                let delete = data
                    .into_iter()
                    .map(|q| quad(q.subject, q.predicate, Term::from(q.object), q.graph_name));
                modify(delete.collect(), Vec::new(), Where::default())
            }
            GraphUpdateOperation::DeleteInsert { delete, insert, using, pattern } => modify(
                (delete.into_iter().map(|q| quad(q.subject, q.predicate, q.object, q.graph_name)))
                    .collect(),
                (insert.into_iter().map(|q| quad(q.subject, q.predicate, q.object, q.graph_name)))
                    .collect(),
                Where { pattern: *pattern, dataset: using },
            ),
            GraphUpdateOperation::Load { silent, source, destination } => Operation::Load {
                source,
                destination: match destination {
                    spargebra::term::GraphName::NamedNode(name) => name.into(),
                    spargebra::term::GraphName::DefaultGraph => GraphName::DefaultGraph,
                },
                silent,
            },
            GraphUpdateOperation::Clear { graph, .. }
            | GraphUpdateOperation::Drop { graph, .. } => Operation::Clear(graph),
            // A graph exists as soon as it has a triple.
            GraphUpdateOperation::Create { .. } => return None,
        })
    });
    operations.collect()
}
