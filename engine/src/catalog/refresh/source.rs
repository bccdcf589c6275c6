//! A place that lists endpoints, as the config declares it, and how its list is fetched.

use super::json::JsonList;
use crate::catalog::Catalog;
use crate::catalog::entries::Dataset;
use crate::rdf::terms::text_of;
use crate::source::{Failure, FailureKind, NamedBy, Select, Sources};
use crate::sparql::algebra::{has_order_by, in_scope};
use crate::sparql::split_select;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use url::Url;

/// An element of the config's `sources`. `docs/catalogs.md` describes each key.
#[derive(Clone, Debug, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct Declared {
    pub kind: String,
    pub url: String,
    pub query: Option<String>,
    pub path: Option<String>,
    pub template: Option<String>,
    pub next: Option<String>,
    pub page: Option<Paging>,
    /// For people.
    pub note: Option<String>,
}

/// Pages that are asked for by a number in the URL.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Paging {
    pub parameter: String,
    #[serde(default = "one")]
    pub first: u64,
    #[serde(default = "one")]
    pub step: u64,
}

fn one() -> u64 {
    1
}

/// An address as a source spells it, and its title.
pub(super) type Found = (String, Option<String>);

/// What a source lists.
#[derive(Default)]
pub(super) struct List {
    pub endpoints: Vec<Found>,
    /// Those of which there is more to say than an endpoint and a title.
    pub datasets: Vec<Dataset>,
    /// The names of those datasets that are entries by themselves, and not by their endpoint.
    pub entries: Vec<String>,
    /// How many more it has that cannot be used.
    pub unusable: usize,
    /// Why it may have more.
    pub gap: Option<String>,
}

impl FromIterator<String> for List {
    fn from_iter<I: IntoIterator<Item = String>>(addresses: I) -> Self {
        Self {
            endpoints: addresses.into_iter().map(|address| (address, None)).collect(),
            ..Self::default()
        }
    }
}

enum Reader {
    Document,
    Query(Select),
    Json(JsonList),
}

/// A source whose declaration has been checked.
pub struct Directory {
    /// With no login.
    pub iri: String,
    reader: Reader,
}

impl Directory {
    /// `declared.url` is an IRI by now.
    pub fn new(declared: &Declared, sources: &Sources) -> Result<Self, String> {
        let mut url = Url::parse(&declared.url).map_err(|error| format!("`url`: {error}"))?;
        sources.client.take_login(&mut url);
        let Declared { query, path, template, next, page, .. } = declared;
        let for_json = path.is_some() || template.is_some() || next.is_some() || page.is_some();
        let reader = match (declared.kind.trim().to_ascii_lowercase().as_str(), query) {
            ("rdf" | "list", None) if !for_json => Reader::Document,
            ("sparql", Some(query)) if !for_json => Reader::Query(select(query)?),
            ("json", None) => Reader::Json(JsonList::new(declared)?),
            ("sparql", None) => return Err("the kind `sparql` needs a `query`".into()),
            ("rdf" | "list" | "sparql" | "json", _) => {
                return Err("`query` is for the kind `sparql` alone, and `path`, `template`, \
                    `next` and `page` are for `json`"
                    .into());
            }
            _ => return Err("`kind` has to be rdf, list, sparql or json".into()),
        };
        Ok(Self { iri: url.into(), reader })
    }

    pub(super) async fn list(&self, sources: &Arc<Sources>) -> Result<List, Failure> {
        match &self.reader {
            Reader::Document => {
                let catalog = Catalog::read(&self.iri, sources).await?;
                catalog.warnings.iter().for_each(|warning| tracing::info!("{warning}"));
                let mut list = List { unusable: catalog.warnings.len(), ..List::default() };
                for entry in &catalog.entries {
                    list.datasets.extend(entry.datasets_to_copy().cloned());
                    match entry.endpoint.as_ref().filter(|_| entry.is_its_address()) {
                        Some(endpoint) => {
                            list.endpoints.push((endpoint.url.clone(), entry.title.clone()))
                        }
                        None => list.entries.extend(
                            entry.datasets.first().map(|dataset| dataset.name.as_str().into()),
                        ),
                    }
                }
                Ok(List {
                    gap: catalog.warnings.last().filter(|_| catalog.is_partial()).cloned(),
                    ..list
                })
            }
            Reader::Query(select) => {
                let rows = sources.open(&self.iri, NamedBy::User).select(select).await?.rows;
                Ok(rows.iter().flatten().flatten().map(|url| text_of(url).into_owned()).collect())
            }
            Reader::Json(list) => {
                let url = Url::parse(&self.iri)
                    .map_err(|e| Failure::new(FailureKind::File, e.to_string()));
                Ok(list.addresses(url?, sources).await?.into_iter().collect())
            }
        }
    }
}

/// The distinct values of `query`'s `?endpoint`, or of its only variable.
fn select(query: &str) -> Result<Select, String> {
    let (prologue, body, pattern) = split_select(query).map_err(|why| format!("`query`: {why}"))?;
    let variables = in_scope(&pattern);
    let is_it = |name: &str| name == "endpoint" || variables.len() == 1;
    let wanted = (variables.iter().find(|variable| is_it(variable.as_str())))
        .ok_or("`query` has to select one variable, or `?endpoint`")?;
    Ok(Select {
        prologue: prologue.into(),
        body: format!("{body}\n"),
        variables: vec![wanted.clone()],
        distinct: true,
        has_order_by: has_order_by(&pattern),
        ..Select::default()
    })
}
