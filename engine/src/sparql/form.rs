//! The algebra of a *rule*: a SPARQL query or update that `quadrat run` executes for each dataset.
//!
//! SPARQL's many kinds of query and update are reduced to the few forms here. The module
//! `federation`, which executes rules and sends their `SERVICE` calls, handles only these.

use oxigraph::model::{GraphName, NamedNode};
use spargebra::algebra::{GraphPattern, GraphTarget, QueryDataset};
use spargebra::term::TermPattern;

/// The kind of a query or an update, with its algebra.
#[derive(Clone, Debug)]
pub enum Form {
    Ask(WhereClause),
    /// `SELECT`, or a `DESCRIBE` as the `SELECT` of its pattern. No resource is described, because
    /// such a query only serves as a test, which passes if the pattern can be evaluated.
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
///
/// `ADD` becomes a `Modify` that inserts the source graph's triples. `COPY` and `MOVE` become such
/// a `Modify` and one or two `Clear`s. `CREATE` is left out, because a graph exists as soon as it
/// has a triple.
#[derive(Clone, Debug)]
pub enum Operation {
    /// Any kind of `INSERT` or `DELETE`.
    Modify { delete: Vec<TemplateQuad>, insert: Vec<TemplateQuad>, where_clause: Box<WhereClause> },
    Load {
        source: NamedNode,
        destination: GraphName,
        /// `SILENT`: a failure to read `source` is not reported.
        silent: bool,
    },
    /// `CLEAR` or `DROP`.
    Clear(GraphTarget),
    /// Starts a `COPY` or a `MOVE` from a named graph, which consists of the next `operation_count`
    /// operations. They are skipped unless the source `graph` exists.
    RequireGraph {
        graph: NamedNode,
        /// `SILENT`: a missing `graph` is not reported. The operations are skipped all the same.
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
