//! The algebra of a rule's query or update, reduced to the few forms that `federation` executes.

use oxigraph::model::{GraphName, NamedNode};
use spargebra::algebra::{GraphPattern, GraphTarget, QueryDataset};
use spargebra::term::TermPattern;

/// The kind of a query or an update, with its algebra.
#[derive(Clone, Debug)]
pub enum Form {
    Ask(WhereClause),
    /// `SELECT` or `DESCRIBE`.
    Select(WhereClause),
    /// An update, or a `CONSTRUCT` as the insertion of its triples.
    Update {
        operations: Vec<Operation>,
        is_construct: bool,
    },
}

/// A `WHERE` pattern, with the dataset that `FROM` or `USING` gives it.
#[derive(Clone, Debug, Default)]
pub struct WhereClause {
    pub pattern: GraphPattern,
    pub dataset: Option<QueryDataset>,
}

/// A quad of an `INSERT` or `DELETE` template: subject, predicate, object and graph. Only the graph
/// can be `None`, which means the default graph.
pub type TemplateQuad = [Option<TermPattern>; 4];

/// One operation of an update.
#[derive(Clone, Debug)]
pub enum Operation {
    /// Any kind of `INSERT` or `DELETE`.
    Modify {
        delete: Vec<TemplateQuad>,
        insert: Vec<TemplateQuad>,
        where_clause: Box<WhereClause>,
    },
    Load {
        source: NamedNode,
        destination: GraphName,
        silent: bool,
    },
    /// `CLEAR` or `DROP`.
    Clear(GraphTarget),
    /// Starts a `COPY` or a `MOVE`, which consists of the next `operation_count` operations. They
    /// are skipped unless the source `graph` exists.
    RequireGraph {
        graph: NamedNode,
        silent: bool,
        operation_count: usize,
    },
}

impl Form {
    /// The pattern of each `WHERE` clause.
    pub fn patterns(&self) -> Vec<&GraphPattern> {
        match self {
            Self::Ask(where_clause) | Self::Select(where_clause) => vec![&where_clause.pattern],
            Self::Update { operations, .. } => (operations.iter())
                .filter_map(|operation| match operation {
                    Operation::Modify { where_clause, .. } => Some(&where_clause.pattern),
                    _ => None,
                })
                .collect(),
        }
    }
}
