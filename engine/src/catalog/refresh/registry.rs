//! A *registry* is a place that lists endpoints and datasets: another catalog, a SPARQL endpoint or
//! a JSON API. This file validates a registry's settings and fetches its contents, for `quadrat
//! catalog refresh`.

use super::config::RegistryConfig;
use super::json::JsonApi;
use crate::catalog::entry::Dataset;
use crate::catalog::read::Catalog;
use crate::rdf::terms::text_of;
use crate::source::{Failure, FailureKind, NamedBy, Select, Sources};
use crate::sparql::algebra::{has_order_by, in_scope};
use crate::sparql::split_select;
use std::sync::Arc;
use url::Url;

/// An endpoint's address as a registry writes it, not yet validated.
pub(super) struct DiscoveredEndpoint {
    pub address: String,
    pub title: Option<String>,
}

/// The endpoints and datasets that a registry lists.
#[derive(Default)]
pub(super) struct RegistryContents {
    pub endpoints: Vec<DiscoveredEndpoint>,
    /// The datasets that are described by more than an endpoint and a title.
    pub datasets: Vec<Dataset>,
    /// The names of the datasets whose entries are named after them, and not after an endpoint.
    pub named_entries: Vec<String>,
    /// The number of invalid addresses and unread parts.
    pub unusable: usize,
    /// A warning, if the registry was read only in part.
    pub unread_part: Option<String>,
}

impl FromIterator<String> for RegistryContents {
    fn from_iter<I: IntoIterator<Item = String>>(addresses: I) -> Self {
        Self {
            endpoints: addresses
                .into_iter()
                .map(|address| DiscoveredEndpoint { address, title: None })
                .collect(),
            ..Self::default()
        }
    }
}

/// How a registry is read.
enum RegistryKind {
    Catalog,
    Sparql(Select),
    Json(JsonApi),
}

/// A registry whose settings have been validated.
pub struct Registry {
    /// The registry's URL, without any login.
    pub iri: String,
    kind: RegistryKind,
}

impl Registry {
    /// Validates `config`, whose `url` must already be an IRI and not a path. The error is a
    /// message for the user.
    pub fn new(config: &RegistryConfig, sources: &Sources) -> Result<Self, String> {
        let mut url = Url::parse(&config.url).map_err(|error| format!("`url`: {error}"))?;
        sources.client.take_login(&mut url);
        let RegistryConfig { query, path, template, next, page, .. } = config;
        let has_json_keys =
            path.is_some() || template.is_some() || next.is_some() || page.is_some();
        let kind = match (config.kind.trim().to_ascii_lowercase().as_str(), query) {
            ("rdf" | "list", None) if !has_json_keys => RegistryKind::Catalog,
            ("sparql", Some(query)) if !has_json_keys => {
                RegistryKind::Sparql(endpoint_query(query)?)
            }
            ("json", None) => RegistryKind::Json(JsonApi::new(config)?),
            ("sparql", None) => return Err("the kind `sparql` needs a `query`".into()),
            ("rdf" | "list" | "sparql" | "json", _) => {
                return Err("`query` is for the kind `sparql` alone, and `path`, `template`, \
                    `next` and `page` are for `json`"
                    .into());
            }
            _ => return Err("`kind` has to be rdf, list, sparql or json".into()),
        };
        Ok(Self { iri: url.into(), kind })
    }

    /// Reads everything that the registry lists.
    pub(super) async fn fetch(&self, sources: &Arc<Sources>) -> Result<RegistryContents, Failure> {
        match &self.kind {
            RegistryKind::Catalog => {
                let catalog = Catalog::read(&self.iri, sources).await?;
                for warning in &catalog.warnings {
                    tracing::info!("{warning}");
                }
                let mut contents = RegistryContents {
                    unusable: catalog.warnings.len(),
                    ..RegistryContents::default()
                };
                for entry in &catalog.entries {
                    contents.datasets.extend(entry.datasets_to_copy().cloned());
                    match entry.endpoint.as_ref().filter(|_| entry.is_named_after_endpoint()) {
                        Some(endpoint) => contents.endpoints.push(DiscoveredEndpoint {
                            address: endpoint.url.clone(),
                            title: entry.title.clone(),
                        }),
                        None => contents.named_entries.extend(
                            entry.datasets.first().map(|dataset| dataset.name.as_str().into()),
                        ),
                    }
                }
                Ok(RegistryContents {
                    unread_part: catalog.warnings.last().filter(|_| catalog.is_partial()).cloned(),
                    ..contents
                })
            }
            RegistryKind::Sparql(select) => {
                let rows = sources.open(&self.iri, NamedBy::User).select(select).await?.rows;
                Ok(rows.iter().flatten().flatten().map(|url| text_of(url).into_owned()).collect())
            }
            RegistryKind::Json(api) => {
                let url = Url::parse(&self.iri)
                    .map_err(|error| Failure::new(FailureKind::File, error.to_string()));
                Ok(api.addresses(url?, sources).await?.into_iter().collect())
            }
        }
    }
}

/// Turns the user's `query` into one for the distinct values of `?endpoint`, or of its only
/// variable.
fn endpoint_query(query: &str) -> Result<Select, String> {
    let (prologue, body, pattern) =
        split_select(query).map_err(|reason| format!("`query`: {reason}"))?;
    let variables = in_scope(&pattern);
    let is_endpoint = |name: &str| name == "endpoint" || variables.len() == 1;
    let wanted = (variables.iter().find(|variable| is_endpoint(variable.as_str())))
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
