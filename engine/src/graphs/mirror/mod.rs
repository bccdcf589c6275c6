//! Copies graphs from an endpoint: whole, or not at all.

mod copy;
mod dumps;
mod state;
mod tree;

pub use tree::Tree;

use super::Progress;
use super::error::GraphError;
use super::inputs::{Input, Order};
use super::load::{Loader, Outcome};
use crate::rdf::Row;
use crate::rdf::terms::text_of;
use crate::source::{NamedBy, Select, Source, Sources, endpoint_url};
use itertools::Itertools;
use oxigraph::io::RdfFormat;
use oxigraph::model::NamedNode;
use state::State;
use std::sync::Arc;
use url::Url;

/// Which graphs to copy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wanted {
    All,
    /// Those that have a resource with a class.
    Typed,
    Default,
    Named(NamedNode),
}

/// Where copies go.
pub enum Destination {
    Store(Box<Loader>),
    Files(Tree),
}

pub struct Mirror {
    url: String,
    sources: Arc<Sources>,
    source: Source,
    state: State,
    progress: Progress,
}

impl Mirror {
    /// What an interrupted copy from `url` left at `destination` is used again, if it `resumes`.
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
        let (state, journal) = State::open(folder, &input.url, resumes)?;
        let sources = sources.with_journal(journal);
        Ok(Self {
            source: sources.open(&input.url, NamedBy::User),
            url: input.url,
            sources,
            state,
            progress,
        })
    }

    /// Its rows as they are now. The comment keeps the journal from answering.
    async fn ask_afresh(&self, mut select: Select) -> Result<Vec<Row>, GraphError> {
        select.prologue = format!("# {:x}\n{}", fastrand::u64(..), select.prologue);
        Ok(self.source.select(&select).await?.rows)
    }

    /// The graphs that `wanted` stand for. `None` is the default graph.
    pub async fn graphs(&self, wanted: &[Wanted]) -> Result<Vec<Option<NamedNode>>, GraphError> {
        let mut graphs = Vec::new();
        for wanted in wanted {
            let triple = match wanted {
                Wanted::All => "?s ?p ?o",
                Wanted::Typed => "?s a ?o",
                Wanted::Default => {
                    graphs.push(None);
                    continue;
                }
                Wanted::Named(name) => {
                    graphs.push(Some(name.clone()));
                    continue;
                }
            };
            let rows = self
                .ask_afresh(Select::new(format!("GRAPH ?g {{ {triple} }}"), &["g"], true))
                .await?;
            let names = rows.iter().flatten().flatten().map(text_of).sorted().collect_vec();
            let system =
                if names.is_empty() { Vec::new() } else { self.source.system_graphs().await? };
            if names.is_empty() && *wanted == Wanted::All {
                tracing::warn!("{} has no named graph, so its default graph is copied", self.url);
                graphs.push(None);
            }
            for text in &names {
                if system.iter().any(|graph| graph.as_str() == text) {
                    tracing::warn!("{text} is a system graph, and is copied only if it is named");
                } else {
                    // A name that is no IRI fails when its turn comes.
                    graphs.push(Some(NamedNode::new_unchecked(&**text)));
                }
            }
        }
        Ok(graphs.into_iter().unique().collect())
    }

    /// The name that `graph` gets here.
    pub fn name_of(&self, graph: Option<&NamedNode>) -> NamedNode {
        graph.cloned().unwrap_or_else(|| NamedNode::new_unchecked(&self.url))
    }

    /// Copies `graph` by queries, or `by_dumps` that its provenance names.
    pub async fn copy(
        &mut self,
        graph: Option<&NamedNode>,
        by_dumps: bool,
        to: &mut Destination,
    ) -> Result<Outcome, GraphError> {
        let name = self.name_of(graph);
        if let Err(error) = NamedNode::new(name.as_str()) {
            return Err(GraphError::Mirror(format!(
                "its name is not a valid IRI ({error}), so no query can ask for it"
            )));
        }
        if by_dumps {
            return self.copy_dumps(name, to).await;
        }
        let file = tempfile::NamedTempFile::new_in(self.state.folder())?;
        let triples = self.fetch_graph(graph, file.as_file()).await?;
        self.state.finish(name.as_str());
        let query =
            format!("CONSTRUCT {{ ?s ?p ?o }} WHERE {{ {} }}", copy::within(graph, "?s ?p ?o"));
        let outcome = match to {
            Destination::Files(tree) => {
                tree.put_triples(&self.url, &name, &query, file.path(), triples)?
            }
            Destination::Store(loader) => {
                let url = Url::parse_with_params(&self.url, [("query", &query)])
                    .map_or(self.url.clone(), String::from);
                let copy = Some(file.path().into());
                let input = Input {
                    syntax: Some(RdfFormat::NTriples),
                    copy,
                    ..Input::new(&url, NamedBy::User, &self.sources)?
                };
                loader.load(&Order { graph: name.clone(), inputs: vec![input] }).await?
            }
        };
        Ok(outcome)
    }

    /// Forgets the answers about each graph that is done, so that the next run asks anew.
    pub fn close(self) -> Result<(), GraphError> {
        Ok(self.state.close()?)
    }
}
