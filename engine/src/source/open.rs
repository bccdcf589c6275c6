//! The ways to open a [`Source`]: an endpoint, a file, a dataset's dumps, or a store in memory.
//! Opening reads and sends nothing; the first query does.

use super::address::{Address, NamedBy, endpoint_url};
use super::dump::Dump;
use super::endpoint::{Endpoint, without_graphs};
use super::failure::Failure;
use super::interface::Source;
use super::local::LocalSource;
use super::sources::Sources;
use crate::http::Caller;
use crate::query::Dialect;
use crate::store::Store;
use oxigraph::model::NamedNode;
use std::sync::Arc;
use std::time::Duration;

impl Sources {
    /// Opens the endpoint or the file at `iri`. An endpoint's time budget starts now.
    pub fn open(self: &Arc<Self>, iri: &str, named_by: NamedBy) -> Source {
        self.open_graphs(&Address { url: iri.into(), named_by }, &[])
    }

    /// Like [`open`](Self::open), restricted to `graphs` unless that is empty.
    pub fn open_graphs(self: &Arc<Self>, address: &Address, graphs: &[NamedNode]) -> Source {
        self.open_with(address.clone(), graphs.into(), Some(self.settings.budget))
    }

    fn open_with(
        self: &Arc<Self>,
        address: Address,
        graphs: Vec<NamedNode>,
        budget: Option<Duration>,
    ) -> Source {
        let Some(mut url) = endpoint_url(&address.url) else {
            let file = Dump { address, syntax: None, is_declared_rdf: true, skip_reason: None };
            return LocalSource::file(self.clone(), file, graphs).into();
        };
        self.client.take_login(&mut url);
        if address.named_by == NamedBy::User {
            self.client.trust(&url);
        }
        let query_url = if graphs.is_empty() { url.clone() } else { without_graphs(&url) };
        self.client.share_login(&url, &query_url);
        let mut endpoint = Endpoint::new(
            self.clone(),
            query_url,
            Caller::new(self.settings.request_interval),
            budget,
        );
        endpoint.graphs = graphs;
        endpoint.into()
    }

    /// Opens an address that looks like an endpoint's as a file. Its content has to look like RDF.
    pub fn open_file(self: &Arc<Self>, address: &Address) -> Source {
        let file = Dump {
            address: address.clone(),
            syntax: None,
            is_declared_rdf: false,
            skip_reason: None,
        };
        LocalSource::file(self.clone(), file, Vec::new()).into()
    }

    /// A source that sends nothing: every query to it fails with `failure`.
    pub fn always_failing(self: &Arc<Self>, failure: Failure) -> Source {
        LocalSource::ready(self.clone(), Err(failure), Dialect::Standard).into()
    }

    /// Opens the files that a catalog gives for a dataset as one source. If they have any of
    /// `graphs`, the source is restricted to those.
    pub fn open_dumps(self: &Arc<Self>, dumps: &[Dump], graphs: &[NamedNode]) -> Source {
        let mut local = LocalSource::dumps(self.clone(), dumps.into());
        local.graphs = graphs.into();
        local.into()
    }

    /// Like [`open`](Self::open), with no limit on the endpoint's total time.
    pub fn open_without_budget(self: &Arc<Self>, address: Address) -> Source {
        self.open_with(address, Vec::new(), None)
    }

    /// A store in memory as a source.
    pub fn open_store(self: &Arc<Self>, store: Arc<Store>, dialect: Dialect) -> Source {
        LocalSource::ready(self.clone(), Ok(store), dialect).into()
    }
}
