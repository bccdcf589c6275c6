//! Keeps a graph of a SPARQL endpoint up to date for `quadrat follow`, with `DELETE DATA` and
//! `INSERT DATA`.

use super::endpoint::Endpoint;
use super::error::FollowError;
use super::pattern::{PatternSet, Triple};
use crate::graphs::{LogMode, RemoteStore, STORE_LOGIN_PREFIX, StoreEndpoints};
use crate::http::Login;
use crate::rdf::canonical_form;
use crate::source::{Batches, Failure, Sources, excerpt};
use itertools::Itertools;
use oxigraph::model::{BlankNode, NamedNode, Term};
use std::io;
use std::sync::Arc;
use url::Url;

/// An update cannot delete a blank node, so an endpoint gets an IRI with this prefix in its place.
const SKOLEM_PREFIX: &str = "urn:quadrat:genid:";
/// The graph that is used if none is named, because Virtuoso has no default graph to write to.
const VIRTUOSO_GRAPH: &str = "urn:quadrat:replica";
/// The most triples in one update request.
const BATCH_TRIPLES: usize = 20_000;
/// Virtuoso compiles an update into a statement of limited size.
const VIRTUOSO_BATCH_TRIPLES: usize = 250;
/// A request also ends with the triple that brings it to this size.
const BATCH_BYTES: usize = 1 << 20;
/// Deleting this triple changes nothing, and shows whether the endpoint accepts updates at all.
const PROBE_TRIPLE: &str = "<urn:quadrat:none> <urn:quadrat:none> <urn:quadrat:none>";

/// The operation that an update applies to a triple.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Operation {
    Delete,
    Insert,
}

/// One graph of an endpoint that accepts SPARQL Update.
pub(super) struct RemoteTarget {
    /// Reads the triples that the graph already has.
    reader: Endpoint,
    /// Sends the updates, with the store's credentials.
    store: RemoteStore,
    /// `None` for the default graph.
    graph: Option<NamedNode>,
}

/// The deletion or insertion of one triple.
struct TripleUpdate {
    operation: Operation,
    /// The triple in SPARQL syntax, without the final dot.
    text: String,
    /// A query can tell whether the triple is there, as it cannot match another lexical form
    /// instead.
    is_verifiable: bool,
}

impl TripleUpdate {
    fn new(operation: Operation, triple: &Triple) -> Self {
        let skolemized = |term: &Term| match term {
            Term::BlankNode(node) => format!("<{SKOLEM_PREFIX}{}>", node.as_str()),
            other => other.to_string(),
        };
        let [_, _, object] = triple;
        Self {
            operation,
            text: triple.iter().map(skolemized).join(" "),
            is_verifiable: canonical_form(object).is_none(),
        }
    }
}

/// Turns an IRI that was sent in place of a blank node back into that blank node.
fn deskolemize(term: Term) -> Term {
    if let Term::NamedNode(iri) = &term
        && let Some(label) = iri.as_str().strip_prefix(SKOLEM_PREFIX)
        && let Ok(node) = BlankNode::new(label)
    {
        return node.into();
    }
    term
}

impl RemoteTarget {
    /// Without a `graph`, the target is the `default-graph-uri` of either URL, or else the default
    /// graph.
    pub async fn open(
        query: &Url,
        update: &Url,
        graph: Option<&NamedNode>,
        sources: &Arc<Sources>,
    ) -> Result<Self, FollowError> {
        let reader = Endpoint::open(query.as_str(), sources);
        let is_virtuoso = reader.source.is_virtuoso().await.map_err(|failure| failure.at(query))?;
        let graph_in_url = update
            .query_pairs()
            .chain(query.query_pairs())
            .find(|(key, _)| key == "default-graph-uri")
            .and_then(|(_, iri)| NamedNode::new(iri).ok());
        let virtuoso_graph = is_virtuoso.then(|| NamedNode::new_unchecked(VIRTUOSO_GRAPH));
        let graph = graph.cloned().or(graph_in_url).or(virtuoso_graph);
        let login = Login::from_environment(STORE_LOGIN_PREFIX, &Default::default())?;
        let endpoints = StoreEndpoints {
            query: query.clone(),
            update: update.clone(),
            is_virtuoso,
            login,
            timeout: None,
        };
        Ok(Self { reader, store: RemoteStore::new(endpoints, sources.clone()), graph })
    }

    /// Calls `visit` with the triples that match each of `patterns`. Triples with a real blank node
    /// are skipped, because no update could delete them.
    pub async fn for_each_matching(
        &self,
        patterns: &PatternSet,
        mut visit: impl FnMut(Triple) -> io::Result<()>,
    ) -> Result<(), FollowError> {
        for pattern in patterns.iter() {
            for triple in self.reader.triples_of_pattern(pattern, self.graph.as_ref()).await? {
                if !triple.iter().any(Term::is_blank_node) {
                    visit(triple.map(deskolemize))?;
                }
            }
        }
        Ok(())
    }

    /// Wraps `triples` in a `GRAPH` clause, unless the target is the default graph.
    fn in_graph(&self, triples: &str) -> String {
        self.graph.as_ref().map_or(triples.into(), |graph| format!("GRAPH {graph} {{\n{triples}}}"))
    }

    /// The error for a refused update, with a hint if the update URL may be wrong.
    fn refusal_error(&self, reason: impl std::fmt::Display) -> FollowError {
        let StoreEndpoints { query, update, is_virtuoso, .. } = &self.store.endpoints;
        let likely_path = if *is_virtuoso { "/sparql-auth" } else { "/update" };
        let hint = if query == update {
            format!(" (if updates go elsewhere, such as to {likely_path}, give targetUpdateURI)")
        } else {
            String::new()
        };
        FollowError::Target(format!("{update} did not take an update{hint}: {reason}"))
    }

    /// Sends `updates` in one request. Returns whether the response is a web page.
    async fn request(&self, updates: &[TripleUpdate]) -> Result<bool, Failure> {
        let operation_text = |run: &[TripleUpdate]| {
            let keyword = match run[0].operation {
                Operation::Delete => "DELETE",
                Operation::Insert => "INSERT",
            };
            let triples: String = run.iter().flat_map(|update| [&update.text, " .\n"]).collect();
            format!("{keyword} DATA {{\n{}}}", self.in_graph(&triples))
        };
        let text =
            updates.chunk_by(|a, b| a.operation == b.operation).map(operation_text).join(" ;\n");
        self.store.update(&text, LogMode::Logged).await
    }

    /// Whether the endpoint accepts an update that changes nothing.
    async fn accepts_updates(&self) -> bool {
        let probe = TripleUpdate {
            operation: Operation::Delete,
            text: PROBE_TRIPLE.into(),
            is_verifiable: true,
        };
        self.request(&[probe]).await.is_ok()
    }

    /// Takes as many of `changes` as fit into one request, and sends them. If `skips_refused`, a
    /// triple that the endpoint refuses is a warning instead of an error.
    pub async fn send_batch(
        &self,
        changes: &mut impl Iterator<Item = (Operation, Triple)>,
        skips_refused: bool,
    ) -> Result<(), FollowError> {
        let max_triples =
            if self.store.endpoints.is_virtuoso { VIRTUOSO_BATCH_TRIPLES } else { BATCH_TRIPLES };
        let mut updates = Vec::new();
        let mut bytes = 0;
        for (operation, triple) in changes.take(max_triples) {
            let update = TripleUpdate::new(operation, &triple);
            bytes += update.text.len();
            updates.push(update);
            if bytes >= BATCH_BYTES {
                break;
            }
        }
        match self.request(&updates).await {
            Ok(is_web_page) if is_web_page => self.verify(&updates).await,
            Ok(_) => Ok(()),
            Err(failure) if may_be_caused_by_content(&failure) && self.accepts_updates().await => {
                self.send_in_halves(&updates, skips_refused).await
            }
            Err(failure) => Err(self.refusal_error(failure)),
        }
    }

    /// Checks by a query that the last verifiable one of `updates` took effect. A URL that only
    /// serves a query form answers any request with its page, and with a status of success.
    async fn verify(&self, updates: &[TripleUpdate]) -> Result<(), FollowError> {
        let Some(update) = updates.iter().rfind(|update| update.is_verifiable) else {
            return Ok(());
        };
        match self.store.count_solutions(&self.in_graph(&update.text)).await {
            Ok(count) if (count > 0) == (update.operation == Operation::Insert) => Ok(()),
            Ok(_) => {
                Err(self.refusal_error("it answered with a web page, and nothing has changed"))
            }
            Err(failure) => Err(self.refusal_error(failure)),
        }
    }

    /// Bisects a refused batch, to get under a size limit or to find the triple that is refused.
    async fn send_in_halves(
        &self,
        updates: &[TripleUpdate],
        skips_refused: bool,
    ) -> Result<(), FollowError> {
        let mut batches = Batches::halves_of(updates);
        while let Some(batch) = batches.next() {
            let Err(failure) = self.request(batch).await else { continue };
            if !may_be_caused_by_content(&failure) {
                return Err(self.refusal_error(failure));
            }
            let [refused] = batch else {
                batches.bisect(batch);
                continue;
            };
            let message = format!(
                "{} did not take an update of {}: {failure}",
                self.store.endpoints.update,
                excerpt(&refused.text)
            );
            if !skips_refused {
                return Err(FollowError::Target(format!(
                    "{message}; --skip-refused goes on without such triples"
                )));
            }
            tracing::warn!("{message}");
        }
        Ok(())
    }
}

/// Whether the HTTP status is one with which servers refuse a request for its size or for a triple.
fn may_be_caused_by_content(failure: &Failure) -> bool {
    matches!(failure.status, Some(400 | 413 | 422 | 500))
}
