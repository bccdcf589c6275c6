//! Queries a SPARQL endpoint for the triples that match a replica's patterns. `quadrat follow` does
//! so to seed a replica, to read what a target already has, and to complete matches with
//! `LIVE_ON_SOURCE`, where partial matches are not stored.

use super::apply::InterestMatcher;
use super::error::FollowError;
use super::feed::Changeset;
use super::join::Join;
use super::pattern::{Pattern, PatternTerm, Triple};
use crate::rdf::terms::is_well_formed;
use crate::source::{BatchLimit, Failure, NamedBy, Select, Source, Sources};
use futures::{StreamExt, TryStreamExt, stream};
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use oxigraph::model::{NamedNode, Term, Variable};
use std::sync::Arc;

/// The most rows in the `VALUES` clause of one query.
const VALUES_PER_QUERY: usize = 100;
const CONCURRENT_QUERIES: usize = 4;

/// A SPARQL endpoint. Its responses are cached, so it has to be opened again for changesets that
/// were published after it was opened.
pub(super) struct Endpoint {
    pub url: String,
    pub source: Source,
    batch_limit: BatchLimit,
}

impl Endpoint {
    pub fn open(url: &str, sources: &Arc<Sources>) -> Self {
        Self {
            url: url.into(),
            source: sources.open(url, NamedBy::User),
            batch_limit: BatchLimit::default(),
        }
    }

    /// Works like `CONSTRUCT { the triple patterns of join } WHERE { body }`. Triples that are not
    /// valid RDF are skipped with a warning.
    async fn construct(&self, join: &Join, body: String) -> Result<Vec<Triple>, Failure> {
        let select = Select { body, variables: join.variables(), ..Select::default() };
        let rows = self.source.select(&select).await.map_err(|failure| failure.at(&self.url))?.rows;
        let mut triples = Vec::new();
        let mut invalid = 0;
        for row in rows {
            let instantiate = |term: &PatternTerm| match term {
                PatternTerm::Constant(term) => Some(term.clone()),
                PatternTerm::Variable(variable) => {
                    row[select.variables.iter().position(|column| column == variable)?].clone()
                }
            };
            for Pattern(terms) in &join.patterns {
                match terms.each_ref().map(instantiate) {
                    [Some(s), Some(p), Some(o)]
                        if !s.is_literal()
                            && p.is_named_node()
                            && [&s, &p, &o].into_iter().all(is_well_formed) =>
                    {
                        triples.push([s, p, o])
                    }
                    _ => invalid += 1,
                }
            }
        }
        if invalid > 0 {
            tracing::warn!("{}: skipped {invalid} triple(s) that are not valid RDF", self.url);
        }
        Ok(triples)
    }

    /// The triples that match `pattern`, in `graph` or else in the default graph.
    pub async fn triples_of_pattern(
        &self,
        pattern: &Pattern,
        graph: Option<&NamedNode>,
    ) -> Result<Vec<Triple>, Failure> {
        let join = Join { patterns: vec![pattern.clone()], ..Join::default() };
        let body = match graph {
            Some(graph) => format!("GRAPH {graph} {{ {} }}", join.patterns_text()),
            None => join.patterns_text(),
        };
        self.construct(&join, body).await
    }

    /// The triples that may be in a solution of `join`. The join's filters are not applied.
    pub async fn triples_of_join(&self, join: &Join) -> Result<Vec<Triple>, Failure> {
        self.construct(join, join.patterns_text()).await
    }

    /// Returns `triples`, or fails if one has a blank node, because the endpoint and the feed do
    /// not share blank node labels.
    pub fn reject_blank_nodes(&self, triples: Vec<Triple>) -> Result<Vec<Triple>, FollowError> {
        match triples.iter().find(|triple| triple.iter().any(Term::is_blank_node)) {
            None => Ok(triples),
            Some([_, predicate, _]) => Err(FollowError::Feed(format!(
                "{predicate} has blank nodes, which cannot be matched between {} and the feed; follow with LOCAL, and seed from a dump",
                self.url
            ))),
        }
    }

    /// The endpoint's triples that may be in a solution together with one that `changeset` adds.
    pub async fn completions(
        &self,
        matcher: &InterestMatcher,
        changeset: &Changeset,
    ) -> Result<Vec<Triple>, FollowError> {
        let added = changeset.added.iter().filter(|triple| matcher.patterns.matches(triple));
        let added = self.reject_blank_nodes(added.cloned().collect())?;
        // For each join and list of variables, the rows of values that the added triples give them.
        let mut bindings = IndexMap::<(&Join, Vec<&Variable>), IndexSet<Vec<&Term>>>::new();
        for (join, triple) in matcher.joins.iter().cartesian_product(&added) {
            for pattern in join.patterns.iter().filter(|pattern| pattern.matches(triple)) {
                let bound = pattern.0.iter().zip(triple).filter_map(|pair| match pair {
                    // Literals stay unbound, because the server may have another lexical form.
                    (PatternTerm::Variable(variable), term) if !term.is_literal() => {
                        Some((variable, term))
                    }
                    _ => None,
                });
                let (variables, row) = bound.unique().unzip();
                bindings.entry((join, variables)).or_default().insert(row);
            }
        }
        let row_text = |row: &Vec<&Term>| format!("({})", row.iter().format(" "));
        let tables = bindings
            .iter()
            .map(|(key, rows)| (key, rows.iter().map(row_text).collect_vec()))
            .collect_vec();
        let queries = tables.iter().flat_map(|((join, variables), rows)| {
            let query = async move |rows: &[String]| {
                let values = if variables.is_empty() {
                    String::new()
                } else {
                    format!("VALUES ({}) {{ {} }} ", variables.iter().format(" "), rows.join(" "))
                };
                self.construct(join, values + &join.patterns_text()).await
            };
            rows.chunks(VALUES_PER_QUERY).map(move |rows| self.batch_limit.ask(rows, query))
        });
        let triples = stream::iter(queries).buffered(CONCURRENT_QUERIES).try_concat().await?;
        self.reject_blank_nodes(triples)
    }
}
