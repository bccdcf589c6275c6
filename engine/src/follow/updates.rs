//! A target behind SPARQL Update.

use super::Triple;
use super::ask::Endpoint;
use super::error::FollowError;
use super::feed::Sieve;
use crate::graphs::{LogMode, RemoteStore, STORE_LOGIN_PREFIX, StoreEndpoints};
use crate::http::Login;
use crate::rdf::canonical_form;
use crate::source::{Batches, Failure, Sources, excerpt};
use itertools::Itertools;
use oxigraph::model::{BlankNode, NamedNode, Term};
use std::io;
use std::sync::Arc;
use url::Url;

/// An update cannot delete a blank node, so an endpoint gets an IRI that starts with this.
const SKOLEM: &str = "urn:quadrat:genid:";
/// Virtuoso has no default graph to write to.
const VIRTUOSO_GRAPH: &str = "urn:quadrat:replica";
/// Triples in one update. Virtuoso compiles them into a statement of limited size.
const CHUNK: usize = 20_000;
const VIRTUOSO_CHUNK: usize = 250;
const MAX_BYTES: usize = 1 << 20;
/// To delete this shows whether updates are taken at all.
const NOTHING: &str = "<urn:quadrat:none> <urn:quadrat:none> <urn:quadrat:none>";

pub(super) struct Remote {
    reader: Endpoint,
    link: RemoteStore,
    graph: Option<NamedNode>,
}

/// A triple as SPARQL.
struct Line {
    text: String,
    is_inserted: bool,
    /// A query for it cannot find another spelling in its place.
    is_plain: bool,
}

impl Remote {
    pub async fn open(
        query: &Url,
        update: &Url,
        graph: Option<&NamedNode>,
        sources: &Arc<Sources>,
    ) -> Result<Self, FollowError> {
        let reader = Endpoint::open(query.as_str(), sources);
        let is_virtuoso = reader.source.is_virtuoso().await.map_err(|failure| failure.at(query))?;
        let named = update
            .query_pairs()
            .chain(query.query_pairs())
            .find(|(key, _)| key == "default-graph-uri");
        let usual = is_virtuoso.then(|| NamedNode::new_unchecked(VIRTUOSO_GRAPH));
        let graph = graph.cloned().or(named.and_then(|own| NamedNode::new(own.1).ok())).or(usual);
        let login = Login::from_environment(STORE_LOGIN_PREFIX, &Default::default())?;
        let endpoints = StoreEndpoints {
            query: query.clone(),
            update: update.clone(),
            is_virtuoso,
            login,
            patience: None,
        };
        Ok(Self { reader, link: RemoteStore::new(endpoints, sources.clone()), graph })
    }

    /// Hands over each triple that fits, and that an update could delete.
    pub async fn read(
        &self,
        sieve: &Sieve,
        mut take: impl FnMut(Triple) -> io::Result<()>,
    ) -> Result<(), FollowError> {
        let label = |term: Term| match &term {
            Term::NamedNode(iri) => iri
                .as_str()
                .strip_prefix(SKOLEM)
                .and_then(|own| BlankNode::new(own).ok())
                .map_or(term.clone(), Term::from),
            _ => term,
        };
        for pattern in &sieve.0 {
            let triples = self.reader.fitting(pattern, self.graph.as_ref()).await?.into_iter();
            triples
                .filter(|triple| !triple.iter().any(Term::is_blank_node))
                .try_for_each(|triple| take(triple.map(label)))?;
        }
        Ok(())
    }

    fn within(&self, text: &str) -> String {
        self.graph.as_ref().map_or(text.into(), |graph| format!("GRAPH {graph} {{\n{text}}}"))
    }

    fn refused(&self, why: impl std::fmt::Display) -> FollowError {
        let StoreEndpoints { query, update, is_virtuoso, .. } = &self.link.endpoints;
        let usual = if *is_virtuoso { "/sparql-auth" } else { "/update" };
        let hint = if query == update {
            format!(" (if updates go elsewhere, such as to {usual}, give targetUpdateURI)")
        } else {
            String::new()
        };
        FollowError::Target(format!("{update} did not take an update{hint}: {why}"))
    }

    /// Tells whether the answer is a web page.
    async fn update(&self, lines: &[Line]) -> Result<bool, Failure> {
        let operation = |lines: &[Line]| {
            let text: String = lines.iter().flat_map(|line| [&line.text, " .\n"]).collect();
            format!(
                "{} DATA {{\n{}}}",
                if lines[0].is_inserted { "INSERT" } else { "DELETE" },
                self.within(&text)
            )
        };
        let update =
            lines.chunk_by(|a, b| a.is_inserted == b.is_inserted).map(operation).join(" ;\n");
        self.link.update(&update, LogMode::Usual).await
    }

    /// Sends as many of `changes` as one update takes. Each says whether it is to be inserted.
    pub async fn send(
        &self,
        changes: &mut impl Iterator<Item = (bool, Triple)>,
        skips_refused: bool,
    ) -> Result<(), FollowError> {
        let term = |term: &Term| match term {
            Term::BlankNode(node) => format!("<{SKOLEM}{}>", node.as_str()),
            other => other.to_string(),
        };
        let line = |(is_inserted, triple): (bool, Triple)| Line {
            text: triple.iter().map(term).join(" "),
            is_inserted,
            is_plain: canonical_form(&triple[2]).is_none(),
        };
        let (size, mut bytes) =
            (if self.link.endpoints.is_virtuoso { VIRTUOSO_CHUNK } else { CHUNK }, 0);
        let lines = changes
            .take(size)
            .map(line)
            .take_while_inclusive(|line| (bytes += line.text.len(), bytes < MAX_BYTES).1)
            .collect_vec();
        match self.update(&lines).await {
            Ok(false) => Ok(()),
            Ok(true) => self.check(&lines).await,
            Err(failure)
                if is_about_content(&failure)
                    && self
                        .update(&[Line {
                            text: NOTHING.into(),
                            is_inserted: false,
                            is_plain: true,
                        }])
                        .await
                        .is_ok() =>
            {
                self.send_in_halves(&lines, skips_refused).await
            }
            Err(failure) => Err(self.refused(failure)),
        }
    }

    /// A query form answers any request with its page.
    async fn check(&self, lines: &[Line]) -> Result<(), FollowError> {
        let Some(line) = lines.iter().rfind(|line| line.is_plain) else { return Ok(()) };
        match self.link.solutions(&self.within(&line.text)).await {
            Ok(count) if (count > 0) == line.is_inserted => Ok(()),
            Ok(_) => Err(self.refused("it answered with a web page, and nothing has changed")),
            Err(failure) => Err(self.refused(failure)),
        }
    }

    /// Gets past a limit of size, and finds the triple that is refused.
    async fn send_in_halves(&self, lines: &[Line], skips_refused: bool) -> Result<(), FollowError> {
        let mut batches = Batches::halves_of(lines);
        while let Some(part) = batches.next() {
            match (self.update(part).await, part) {
                (Ok(_), _) => {}
                (Err(failure), _) if !is_about_content(&failure) => {
                    return Err(self.refused(failure));
                }
                (Err(failure), [line]) => {
                    let message = format!(
                        "{} did not take an update of {}: {failure}",
                        self.link.endpoints.update,
                        excerpt(&line.text)
                    );
                    if !skips_refused {
                        return Err(FollowError::Target(format!(
                            "{message}; --skip-refused goes on without such triples"
                        )));
                    }
                    tracing::warn!("{message}");
                }
                _ => batches.bisect(part),
            }
        }
        Ok(())
    }
}

fn is_about_content(failure: &Failure) -> bool {
    matches!(failure.status, Some(400 | 413 | 422 | 500))
}
