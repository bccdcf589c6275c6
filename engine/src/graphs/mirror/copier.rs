//! [`Mirror`]: the endpoint that `mirror` copies from, and the choice of its graphs. The copying
//! itself is in `copy`.

use super::resume::ResumeState;
use super::tree::FileTree;
use crate::graphs::error::GraphError;
use crate::graphs::inputs::Input;
use crate::graphs::load::Loader;
use crate::graphs::progress::Progress;
use crate::rdf::Row;
use crate::rdf::terms::text_of;
use crate::source::{NamedBy, Select, Source, Sources, endpoint_url};
use itertools::Itertools;
use oxigraph::model::NamedNode;
use std::sync::Arc;

/// Which graphs to copy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GraphSelector {
    /// All named graphs but system graphs, or the default graph if there is no named one.
    All,
    /// The named graphs that have an `rdf:type` triple, except system graphs.
    Typed,
    Default,
    Named(NamedNode),
}

/// Where copies go.
pub enum Destination {
    /// The embedded store.
    Store(Box<Loader>),
    /// A tree of files.
    Files(FileTree),
}

/// Copies graphs from one endpoint.
pub struct Mirror {
    /// The endpoint's URL, without any login.
    pub(super) url: String,
    pub(super) sources: Arc<Sources>,
    pub(super) source: Source,
    pub(super) state: ResumeState,
    pub(super) progress: Progress,
}

impl Mirror {
    /// Prepares to copy from the endpoint at `url`. If it `resumes`, the responses that an
    /// interrupted copy left at `destination` are used again.
    pub fn open(
        url: &str,
        sources: &Arc<Sources>,
        destination: &Destination,
        resumes: bool,
        progress: Progress,
    ) -> Result<Self, GraphError> {
        let input = Input::new(url, NamedBy::User, sources)?;
        if endpoint_url(&input.url).is_none() {
            return Err(GraphError::Settings(format!(
                "{} is not an endpoint; `quadrat load` takes files",
                input.url
            )));
        }
        let folder = match destination {
            Destination::Store(loader) => loader.writer.folder(),
            Destination::Files(tree) => tree.root(),
        };
        let (state, journal) = ResumeState::open(folder, &input.url, resumes)?;
        let sources = sources.with_journal(journal);
        Ok(Self {
            source: sources.open(&input.url, NamedBy::User),
            url: input.url,
            sources,
            state,
            progress,
        })
    }

    /// The current rows of `select`. A random comment keeps the journal from answering.
    pub(super) async fn select_uncached(&self, mut select: Select) -> Result<Vec<Row>, GraphError> {
        select.prologue = format!("# {:x}\n{}", fastrand::u64(..), select.prologue);
        Ok(self.source.select(&select).await?.rows)
    }

    /// The graphs that `wanted` stand for. `None` is the default graph. System graphs, which hold
    /// the server's settings, are skipped unless they are named.
    pub async fn graphs(
        &self,
        wanted: &[GraphSelector],
    ) -> Result<Vec<Option<NamedNode>>, GraphError> {
        let mut graphs = Vec::new();
        for wanted in wanted {
            let triple = match wanted {
                GraphSelector::All => "?s ?p ?o",
                GraphSelector::Typed => "?s a ?o",
                GraphSelector::Default => {
                    graphs.push(None);
                    continue;
                }
                GraphSelector::Named(name) => {
                    graphs.push(Some(name.clone()));
                    continue;
                }
            };
            let rows = self
                .select_uncached(Select::new(format!("GRAPH ?g {{ {triple} }}"), &["g"], true))
                .await?;
            let names = rows.iter().flatten().flatten().map(text_of).sorted().collect_vec();
            let system_graphs =
                if names.is_empty() { Vec::new() } else { self.source.system_graphs().await? };
            if names.is_empty() && *wanted == GraphSelector::All {
                tracing::warn!("{} has no named graph, so its default graph is copied", self.url);
                graphs.push(None);
            }
            for name in &names {
                if system_graphs.iter().any(|graph| graph.as_str() == name) {
                    tracing::warn!("{name} is a system graph, and is copied only if it is named");
                } else {
                    // A name that is no IRI fails when its turn comes.
                    graphs.push(Some(NamedNode::new_unchecked(&**name)));
                }
            }
        }
        Ok(graphs.into_iter().unique().collect())
    }

    /// The name of the copy of `graph`. The default graph is named after the endpoint.
    pub fn name_of(&self, graph: Option<&NamedNode>) -> NamedNode {
        graph.cloned().unwrap_or_else(|| NamedNode::new_unchecked(&self.url))
    }

    /// Forgets the responses about each graph that is done, so that the next run asks anew.
    pub fn close(self) -> Result<(), GraphError> {
        Ok(self.state.close()?)
    }
}
