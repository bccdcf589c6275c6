//! Describes in which graphs a source (an endpoint or a dump) keeps its data. The layout decides
//! which SPARQL is sent for the built-in macros `$match`, `$isData` and `$once`.

use oxigraph::model::NamedNode;

/// The graphs that a pattern has to read to see all of a source's data.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DataGraphs {
    #[default]
    Default,
    Named,
    Both,
}

/// How a source spreads its data over graphs.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    pub graphs: DataGraphs,
    /// A pattern that reads `graphs` may match one triple more than once.
    pub may_repeat_triples: bool,
    /// `None` if the source refuses queries about named graphs.
    pub has_named_graphs: Option<bool>,
    /// The graphs that hold the server's settings or the like, and are no part of the data.
    pub system_graphs: Vec<NamedNode>,
}
