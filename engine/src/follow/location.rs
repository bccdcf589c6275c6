//! The address of a store that `quadrat follow` writes to: a replica's target, or a store that gets
//! a copy of its partial matches.

use crate::store::UNNAMED_GRAPH;
use oxigraph::model::{NamedNode, NamedNodeRef};
use std::fmt;
use std::path::{Path, PathBuf};
use url::Url;

/// One graph of an embedded store or of a SPARQL endpoint. No `graph` means the default graph.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Location {
    Store { folder: PathBuf, graph: Option<NamedNode> },
    Endpoint { query: Url, update: Box<Url>, graph: Option<NamedNode> },
}

impl Location {
    pub fn graph(&self) -> Option<&NamedNode> {
        let (Self::Store { graph, .. } | Self::Endpoint { graph, .. }) = self;
        graph.as_ref()
    }

    /// The graph's name in an embedded store, where the default graph has a name too.
    pub fn stored_graph(&self) -> NamedNodeRef<'_> {
        self.graph().map_or(UNNAMED_GRAPH, NamedNode::as_ref)
    }

    /// Whether a query of one location may see the triples of the other. A query of an embedded
    /// store sees all its graphs.
    pub fn overlaps(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Store { folder, .. }, Self::Store { folder: other_folder, .. }) => {
                folder == other_folder
            }
            _ => self.key() == other.key(),
        }
    }

    /// A text that is equal for all locations that mean the same graph of the same store.
    pub fn key(&self) -> String {
        self.to_string()
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Store { folder, .. } => f.write_str(&display_path(folder))?,
            Self::Endpoint { query, .. } => query.fmt(f)?,
        }
        self.graph().map_or(Ok(()), |graph| write!(f, " {graph}"))
    }
}

/// `path` relative to the current directory if it lies below that directory, or else unchanged.
pub(super) fn display_path(path: &Path) -> String {
    let current_dir = std::env::current_dir().unwrap_or_default();
    path.strip_prefix(current_dir)
        .ok()
        .filter(|relative| relative.iter().next().is_some())
        .unwrap_or(path)
        .display()
        .to_string()
}
