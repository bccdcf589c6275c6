//! Asks an endpoint for the triples of a join's matches.

use super::Triple;
use super::apply::Wants;
use super::error::FollowError;
use super::feed::Changeset;
use super::pattern::{Join, Pattern, Slot};
use crate::rdf::terms::is_well_formed;
use crate::source::{BatchLimit, Failure, NamedBy, Select, Source, Sources};
use futures::{StreamExt, TryStreamExt, stream};
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use oxigraph::model::{NamedNode, Term, Variable};
use std::sync::Arc;

/// Rows of values in one query.
const BATCH: usize = 100;
const IN_FLIGHT: usize = 4;

/// Its answers are remembered, so it must be opened anew for changesets that came after it.
pub(super) struct Endpoint {
    pub url: String,
    pub source: Source,
    batches: BatchLimit,
}

impl Endpoint {
    pub fn open(url: &str, sources: &Arc<Sources>) -> Self {
        Self {
            url: url.into(),
            source: sources.open(url, NamedBy::User),
            batches: BatchLimit::default(),
        }
    }

    /// The triples that match `join`, with its filters left aside, where `body` is its text.
    async fn triples(&self, join: &Join, body: String) -> Result<Vec<Triple>, Failure> {
        let select = Select { body, variables: join.variables(), ..Select::default() };
        let answer = self.source.select(&select).await;
        let rows = answer.map_err(|failure| failure.at(&self.url))?.rows;
        let (mut triples, mut bad) = (Vec::new(), 0);
        for row in rows {
            for Pattern(slots) in &join.patterns {
                let term = |slot: &Slot| match slot {
                    Slot::Term(term) => Some(term.clone()),
                    Slot::Variable(variable) => {
                        row[select.variables.iter().position(|own| own == variable)?].clone()
                    }
                };
                match slots.each_ref().map(term) {
                    [Some(s), Some(p), Some(o)]
                        if !s.is_literal()
                            && p.is_named_node()
                            && [&s, &p, &o].into_iter().all(is_well_formed) =>
                    {
                        triples.push([s, p, o])
                    }
                    _ => bad += 1,
                }
            }
        }
        if bad > 0 {
            tracing::warn!("{}: skipped {bad} triple(s) that are not valid RDF", self.url);
        }
        Ok(triples)
    }

    /// All that fit `pattern`, in `graph` or in the default graph.
    pub async fn fitting(
        &self,
        pattern: &Pattern,
        graph: Option<&NamedNode>,
    ) -> Result<Vec<Triple>, Failure> {
        let join = Join { patterns: vec![pattern.clone()], ..Join::default() };
        self.triples(
            &join,
            graph.map_or(join.body(), |graph| format!("GRAPH {graph} {{ {} }}", join.body())),
        )
        .await
    }

    /// All that may be in a match of `join`.
    pub async fn matching(&self, join: &Join) -> Result<Vec<Triple>, Failure> {
        self.triples(join, join.body()).await
    }

    /// `triples`, unless one has a blank node, by whose label no feed would know it.
    pub fn without_blank_nodes(&self, triples: Vec<Triple>) -> Result<Vec<Triple>, FollowError> {
        match triples.iter().find(|triple| triple.iter().any(Term::is_blank_node)) {
            None => Ok(triples),
            Some([_, predicate, _]) => Err(FollowError::Feed(format!(
                "{predicate} has blank nodes, which cannot be matched between {} and the feed; follow with LOCAL, and seed from a dump",
                self.url
            ))),
        }
    }

    /// The triples that may be in a match with one that `changeset` adds.
    pub async fn completions(
        &self,
        wants: &Wants,
        changeset: &Changeset,
    ) -> Result<Vec<Triple>, FollowError> {
        let added = self.without_blank_nodes(
            changeset.added.iter().filter(|own| wants.sieve.fits(own)).cloned().collect(),
        )?;
        let mut values = IndexMap::<(&Join, Vec<&Variable>), IndexSet<Vec<&Term>>>::new();
        for (join, triple) in wants.joins.iter().cartesian_product(&added) {
            for pattern in join.patterns.iter().filter(|pattern| pattern.fits(triple)) {
                let bound = pattern.0.iter().zip(triple).filter_map(|(slot, term)| match slot {
                    // A server may have a literal in another spelling.
                    Slot::Variable(variable) if !term.is_literal() => Some((variable, term)),
                    _ => None,
                });
                let (variables, row) = bound.unique().unzip();
                values.entry((join, variables)).or_default().insert(row);
            }
        }
        let lists = values
            .iter()
            .map(|(key, rows)| {
                (key, rows.iter().map(|row| format!("({})", row.iter().format(" "))).collect_vec())
            })
            .collect_vec();
        let queries = lists.iter().flat_map(|((join, variables), rows)| {
            let ask = async move |rows: &[String]| {
                let values =
                    format!("VALUES ({}) {{ {} }} ", variables.iter().format(" "), rows.join(" "));
                self.triples(
                    join,
                    if variables.is_empty() { join.body() } else { values + &join.body() },
                )
                .await
            };
            rows.chunks(BATCH).map(move |rows| self.batches.ask(rows, ask))
        });
        self.without_blank_nodes(stream::iter(queries).buffered(IN_FLIGHT).try_concat().await?)
    }
}
