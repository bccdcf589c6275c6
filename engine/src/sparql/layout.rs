//! Where a source keeps its data, which decides what the built-in macros expand to.

use oxigraph::model::NamedNode;

/// Where a pattern has to look to see all of a source's data.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Graphs {
    #[default]
    Default,
    Named,
    Both,
}

#[derive(Clone, Debug, Default)]
pub struct Layout {
    pub graphs: Graphs,
    /// A pattern that looks there may match a triple more than once.
    pub repeats: bool,
    /// `None` if it refuses to be asked about them.
    pub has_named_graphs: Option<bool>,
    /// Those of its graphs that are no part of the data.
    pub system_graphs: Vec<NamedNode>,
}
