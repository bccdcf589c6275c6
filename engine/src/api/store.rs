//! Queries over an embedded store or over RDF files.

use super::client::Client;
use super::error::Error;
use super::runtime::on_own_threads;
use crate::graphs::OpenedStore;
use crate::query::{Answer, Budget, Dialect, Evaluation};
use crate::rdf::read::Tolerance;
use crate::sparql::algebra::has_service;
use crate::sparql::parse_query;
use crate::store::UNNAMED_GRAPH;
use std::path::Path;
use std::sync::Arc;

/// RDF graphs that can be queried, as they were when they were opened.
#[derive(Clone)]
pub struct Store(Arc<OpenedStore>);

impl Store {
    /// Opens a store that `quadrat load` has filled; or reads an RDF file, an archive or a folder
    /// of files into a temporary store. A bad statement in a file is an error.
    pub async fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let name = path.as_ref().to_str().ok_or_else(|| Error::invalid("the path is not UTF-8"))?;
        let (names, sources) = ([name.to_owned()], Client::new()?.sources()?);
        on_own_threads(async move || {
            let unnamed = UNNAMED_GRAPH.into_owned();
            let opened = OpenedStore::open_or_load(
                &names,
                Some(&unnamed),
                &sources,
                Tolerance::Statements,
                |_| {},
            );
            Ok(Self(opened.await.map_err(Error::of_graphs)?.into()))
        })
        .await
    }

    /// Answers a SPARQL 1.1 query that has no `SERVICE`. The default graph is the union of all graphs.
    /// The query has no limit of time or memory, so it should be one that you trust.
    pub async fn query(&self, sparql: &str) -> Result<Answer, Error> {
        let (opened, text) = (self.0.clone(), sparql.to_owned());
        on_own_threads(async move || {
            let query = parse_query(&text)
                .map_err(|error| Error::Invalid(error.message_with_line(&text)))?;
            if has_service(&query) {
                return Err(Error::invalid("SERVICE is not supported here"));
            }
            let evaluation =
                Evaluation::new(opened.snapshot.clone(), Dialect::Standard, Budget::UNLIMITED);
            evaluation.collect(query).map_err(Error::failed)
        })
        .await
    }
}
