//! [`Source`], the one interface through which rules and commands query an endpoint, files or a
//! store. A query gives its complete result, or a [`Failure`].

use super::dump::DumpReport;
use super::endpoint::Endpoint;
use super::failure::Failure;
use super::local::LocalSource;
use super::select::{Select, SelectResult};
use super::settings::SourceSettings;
use super::stats::SourceStats;
use super::{float_precision, paging};
use crate::http::Caller;
use crate::sparql::Layout;
use oxigraph::model::Term;
use tokio::sync::OnceCell;
use url::Url;

/// An endpoint, some files or a store, which answers `SELECT` queries.
pub struct Source {
    backend: Backend,
    /// The graphs in which the data is kept, once `Source::layout` has found them.
    pub(super) layout: OnceCell<Result<Layout, Failure>>,
}

/// Where queries are evaluated: at a remote endpoint, or in this process.
enum Backend {
    Endpoint(Box<Endpoint>),
    Local(Box<LocalSource>),
}

impl From<Endpoint> for Source {
    fn from(endpoint: Endpoint) -> Self {
        Self { backend: Backend::Endpoint(endpoint.into()), layout: OnceCell::new() }
    }
}

impl From<LocalSource> for Source {
    fn from(local: LocalSource) -> Self {
        Self { backend: Backend::Local(local.into()), layout: OnceCell::new() }
    }
}

impl Source {
    pub(super) fn settings(&self) -> &SourceSettings {
        match &self.backend {
            Backend::Endpoint(endpoint) => &endpoint.sources.settings,
            Backend::Local(local) => &local.sources.settings,
        }
    }

    /// Whether the source is restricted to graphs that were chosen by name.
    pub(super) fn is_restricted_to_graphs(&self) -> bool {
        match &self.backend {
            Backend::Endpoint(endpoint) => !endpoint.graphs.is_empty(),
            Backend::Local(local) => !local.graphs.is_empty(),
        }
    }

    /// Whether the source is a Virtuoso endpoint. Finding out may take requests.
    pub async fn is_virtuoso(&self) -> Result<bool, Failure> {
        match &self.backend {
            Backend::Endpoint(endpoint) => Box::pin(endpoint.is_virtuoso()).await,
            Backend::Local(_) => Ok(false),
        }
    }

    /// Like [`select`](Self::select), but leaves floats as the server rounded them, and does not
    /// hand the remaining rows to the query's row sink.
    pub(super) async fn select_raw(&self, select: &Select) -> Result<SelectResult, Failure> {
        match &self.backend {
            Backend::Endpoint(endpoint) => paging::select(endpoint, select).await,
            Backend::Local(local) => local.select(select).await,
        }
    }

    /// All the rows of `select`, or as many as its limit asks for.
    ///
    /// The blank nodes of an endpoint carry the endpoint's labels, which mean nothing elsewhere.
    pub async fn select(&self, select: &Select) -> Result<SelectResult, Failure> {
        let mut selected = match &self.backend {
            Backend::Endpoint(endpoint)
                if endpoint.sources.settings.exact_floats && self.is_virtuoso().await? =>
            {
                Box::pin(float_precision::select(endpoint, select)).await?
            }
            _ => self.select_raw(select).await?,
        };
        if let Some(sink) = &select.sink {
            sink.take_rows(&mut selected.rows);
        }
        Ok(selected)
    }

    /// Checks that the source can be queried: an endpoint has answered or answers now, and files
    /// have been read. Returns an endpoint's `Server` header.
    pub async fn connect(&self) -> Result<Option<String>, Failure> {
        match &self.backend {
            Backend::Endpoint(endpoint) => endpoint.server().await,
            Backend::Local(local) => local.open().await.map(|_| None),
        }
    }

    /// Downloads the source's files, if it has any, so that reading them need not wait for the
    /// network.
    pub async fn download(&self) {
        if let Backend::Local(local) = &self.backend {
            local.download().await;
        }
    }

    /// Which files were read and which were skipped. `None` for an endpoint, and before the files
    /// have been read.
    pub fn dump_report(&self) -> Option<&DumpReport> {
        match &self.backend {
            Backend::Endpoint(_) => None,
            Backend::Local(local) => local.report(),
        }
    }

    /// The statements, files or graphs that were found missing when the source was opened.
    pub fn problems(&self) -> Vec<Failure> {
        match &self.backend {
            Backend::Endpoint(endpoint) => endpoint.empty_graphs().into_iter().collect(),
            Backend::Local(local) => {
                local.report().map(|report| report.problems.clone()).unwrap_or_default()
            }
        }
    }

    /// Whether queries are evaluated in this process, so that a blank node has the same label in
    /// every result.
    pub fn is_local(&self) -> bool {
        matches!(self.backend, Backend::Local(_))
    }

    /// Whether the endpoint sent `term` in a faulty form, so that it would not recognize the
    /// repaired term in a query.
    pub fn has_repaired(&self, term: &Term) -> bool {
        matches!(&self.backend, Backend::Endpoint(endpoint) if endpoint.has_repaired(term))
    }

    /// Whether the source has failed for good, so that every further query fails at once.
    pub fn is_given_up(&self) -> bool {
        match &self.backend {
            Backend::Endpoint(endpoint) => endpoint.is_given_up(),
            Backend::Local(local) => local.is_given_up(),
        }
    }

    /// The endpoint's HTTP caller if `iri` has the same origin, so that a request to `iri` is
    /// counted and paced as one to the endpoint.
    pub fn caller_for(&self, iri: &str) -> Option<&Caller> {
        match &self.backend {
            Backend::Endpoint(endpoint)
                if Url::parse(iri).ok()?.origin() == endpoint.url.origin() =>
            {
                Some(&endpoint.caller)
            }
            _ => None,
        }
    }

    pub fn stats(&self) -> SourceStats {
        match &self.backend {
            Backend::Endpoint(endpoint) => endpoint.facts(),
            Backend::Local(local) => local.facts(),
        }
    }
}
