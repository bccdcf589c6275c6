//! `/sources`: which indexed endpoints have the classes and properties that a query needs.

use super::formats::{Parameters, reply};
use super::{Refusal, Shared, work};
use crate::sparql::algebra::{children, conjuncts, pattern_of};
use crate::sparql::parse_query;
use crate::web::Report;
use axum::body::Bytes;
use axum::http::{HeaderMap, Uri};
use axum::response::Response;
use foldhash::HashSet;
use itertools::Itertools;
use oxigraph::model::NamedNode;
use oxigraph::model::vocab::rdf;
use serde_json::json;
use spargebra::algebra::{Expression, GraphPattern, PropertyPathExpression};
use spargebra::term::{NamedNodePattern, TermPattern, TriplePattern};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Chance {
    No,
    /// It lacks a term, but was not wholly listed.
    Maybe,
    Yes,
}

struct Endpoint {
    url: String,
    title: String,
    page: String,
    /// Its classes and its properties, and whether each list is whole.
    terms: [(HashSet<String>, bool); 2],
}

pub(super) struct Coverage(Vec<Endpoint>);

impl Endpoint {
    fn has(&self, list: usize, term: &NamedNode) -> Chance {
        match &self.terms[list] {
            (terms, _) if terms.contains(term.as_str()) => Chance::Yes,
            (_, true) => Chance::No,
            (_, false) => Chance::Maybe,
        }
    }

    fn triple(&self, triple: &TriplePattern) -> Chance {
        match (&triple.predicate, &triple.object) {
            (NamedNodePattern::NamedNode(own), TermPattern::NamedNode(class))
                if *own == rdf::TYPE =>
            {
                self.has(0, class)
            }
            (NamedNodePattern::NamedNode(property), _) => self.has(1, property),
            _ => Chance::Yes,
        }
    }

    fn path(&self, path: &PropertyPathExpression) -> Chance {
        use PropertyPathExpression::*;
        match path {
            NamedNode(property) => self.has(1, property),
            Reverse(inner) | OneOrMore(inner) => self.path(inner),
            Sequence(a, b) => self.path(a).min(self.path(b)),
            Alternative(a, b) => self.path(a).max(self.path(b)),
            ZeroOrMore(_) | ZeroOrOne(_) | NegatedPropertySet(_) => Chance::Yes,
        }
    }

    fn pattern(&self, pattern: &GraphPattern) -> Chance {
        let chance = match pattern {
            GraphPattern::Bgp { patterns } => patterns.iter().map(|own| self.triple(own)).min(),
            GraphPattern::Path { path, .. } => Some(self.path(path)),
            GraphPattern::Union { left, right } => {
                Some(self.pattern(left).max(self.pattern(right)))
            }
            GraphPattern::LeftJoin { left, .. } | GraphPattern::Minus { left, .. } => {
                Some(self.pattern(left))
            }
            GraphPattern::Filter { expr, inner } => {
                let required = conjuncts(expr).into_iter().filter_map(|own| match own {
                    Expression::Exists(pattern) => Some(pattern),
                    _ => None,
                });
                required.chain([inner]).map(|own| self.pattern(own)).min()
            }
            other => children(other).into_iter().map(|own| self.pattern(own)).min(),
        };
        chance.unwrap_or(Chance::Yes)
    }
}

impl Coverage {
    pub fn new(report: &Report<'_>) -> Self {
        let endpoints = report.subjects.iter().filter_map(|subject| {
            let (profile, figures) = (subject.profile?, subject.profile?.figures.as_ref()?);
            let [classes, properties] = [&figures.classes, &figures.properties]
                .map(|all| all.iter().map(|own| own.name.to_string()).collect());
            let [has_classes, has_properties] = profile.has_whole_lists();
            let page = format!("endpoints/{}", subject.page);
            Some(Endpoint {
                url: subject.url.into(),
                title: subject.title.clone(),
                page,
                terms: [(classes, has_classes), (properties, has_properties)],
            })
        });
        Self(endpoints.collect())
    }
}

pub(super) async fn answer(
    service: Shared,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Response, Refusal> {
    let parameters = Parameters::new(&uri, &headers, &body, "application/sparql-query")?;
    work::run(&service, move |work| {
        let text = parameters.one("query")?.unwrap_or_default();
        // It is asked while a query is typed, so a wrong one is no failure.
        let query = match parse_query(text) {
            Ok(query) => query,
            Err(error) => return Ok(reply("application/json", json!({"error": error.located(text)}).to_string())),
        };
        let Coverage(all) = &work.edition.site(&work.service.title).coverage;
        let chances = all.iter().map(|own| (own.pattern(pattern_of(&query)), own)).filter(|own| own.0 > Chance::No);
        let found = chances.sorted_by_key(|own| std::cmp::Reverse(own.0)).map(|(chance, own)| {
            json!({"url": own.url, "title": own.title, "page": own.page, "certain": chance == Chance::Yes})
        });
        Ok(reply("application/json", json!({"indexed": all.len(), "endpoints": found.collect_vec()}).to_string()))
    })
    .await
}
