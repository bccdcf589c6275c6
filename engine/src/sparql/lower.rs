//! Converts spargebra's many kinds of query and update into a [`Form`], which has only the few
//! kinds that are executed for a rule.

use super::form::{Form, Operation, TemplateQuad, WhereClause};
use oxigraph::model::{GraphName, NamedNode, Term};
use spargebra::algebra::GraphPattern;
use spargebra::term::{GraphNamePattern, NamedNodePattern, TermPattern};
use spargebra::{GraphUpdateOperation, Query};

/// A query's or an update's form, and its base IRI.
pub(super) type FormAndBase = (Form, Option<oxiri::Iri<String>>);

/// Converts a query. A `CONSTRUCT` becomes the insertion of its triples into the default graph.
pub(super) fn lower_query(query: Query) -> FormAndBase {
    match query {
        Query::Ask { dataset, pattern, base_iri } => {
            (Form::Ask(WhereClause { pattern, dataset }), base_iri)
        }
        Query::Select { dataset, pattern, base_iri }
        | Query::Describe { dataset, pattern, base_iri } => {
            (Form::Select(WhereClause { pattern, dataset }), base_iri)
        }
        Query::Construct { template, dataset, pattern, base_iri } => {
            let insert = template.into_iter().map(|triple| {
                template_quad(
                    triple.subject,
                    triple.predicate,
                    triple.object,
                    GraphNamePattern::DefaultGraph,
                )
            });
            let operation = Operation::Modify {
                delete: Vec::new(),
                insert: insert.collect(),
                where_clause: Box::new(WhereClause { pattern, dataset }),
            };
            (Form::Update { operations: vec![operation], is_construct: true }, base_iri)
        }
    }
}

fn template_quad(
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

pub(super) fn lower_update(update: spargebra::Update) -> FormAndBase {
    (
        Form::Update { operations: lower_operations(update.operations), is_construct: false },
        update.base_iri,
    )
}

/// The named graph that the operations of a `COPY` or a `MOVE` read. `None` for the default graph.
pub(super) fn source_graph(operations: &[Operation]) -> Option<NamedNode> {
    operations.iter().find_map(|operation| match operation {
        Operation::Modify { where_clause, .. } => match &where_clause.pattern {
            GraphPattern::Graph { name: NamedNodePattern::NamedNode(graph), .. } => {
                Some(graph.clone())
            }
            _ => None,
        },
        _ => None,
    })
}

/// Converts an update's operations, and drops each `CREATE`.
pub(super) fn lower_operations(operations: Vec<GraphUpdateOperation>) -> Vec<Operation> {
    let modify = |delete, insert, where_clause| Operation::Modify {
        delete,
        insert,
        where_clause: Box::new(where_clause),
    };
    let operations = operations.into_iter().filter_map(|operation| {
        Some(match operation {
            GraphUpdateOperation::InsertData { data } => {
                let insert = data.into_iter().map(|quad| {
                    template_quad(quad.subject, quad.predicate, quad.object, quad.graph_name)
                });
                modify(Vec::new(), insert.collect(), WhereClause::default())
            }
            GraphUpdateOperation::DeleteData { data } => {
                let delete = data.into_iter().map(|quad| {
                    template_quad(
                        quad.subject,
                        quad.predicate,
                        Term::from(quad.object),
                        quad.graph_name,
                    )
                });
                modify(delete.collect(), Vec::new(), WhereClause::default())
            }
            GraphUpdateOperation::DeleteInsert { delete, insert, using, pattern } => modify(
                (delete.into_iter().map(|quad| {
                    template_quad(quad.subject, quad.predicate, quad.object, quad.graph_name)
                }))
                .collect(),
                (insert.into_iter().map(|quad| {
                    template_quad(quad.subject, quad.predicate, quad.object, quad.graph_name)
                }))
                .collect(),
                WhereClause { pattern: *pattern, dataset: using },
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
