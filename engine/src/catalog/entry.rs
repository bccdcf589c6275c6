//! The results of reading a catalog: each [`Entry`] is a unit that `quadrat run` indexes, and holds
//! any number of [`Dataset`]s. A dataset whose data cannot be reached is [`Skipped`].

use super::triples::prefixed_name;
use super::vocabulary::is_generated_node;
use crate::rdf::Quads;
use crate::rdf::terms::repair_iri;
use crate::source::{Address, Dump, graphs_in, without_graphs};
use itertools::Itertools;
use oxigraph::model::{NamedNode, Term};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use url::Url;

/// A dataset of a catalog.
#[derive(Clone, Debug)]
pub struct Dataset {
    /// The dataset's IRI or, for a blank node, its first address.
    pub name: NamedNode,
    /// The term that stands for the dataset in `description`.
    pub node: Term,
    pub title: Option<String>,
    pub dumps: Vec<Dump>,
    /// The catalog's triples about the dataset, without logins or keys.
    pub description: Arc<Quads>,
    /// The addresses in `description` that came from a server, and not from the user.
    pub(super) harvested_addresses: Vec<String>,
    /// Whether quadrat copied the description into this catalog, and so may replace it there.
    pub(super) is_copy: bool,
}

/// A dataset that the catalog lists, but that cannot be indexed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Skipped {
    /// The IRI of the dataset.
    pub dataset: String,
    /// Why the dataset was not indexed.
    pub reason: String,
}

/// The unit that a run indexes: an endpoint, some graphs of an endpoint, or a dataset's dumps.
#[derive(Clone, Debug)]
pub struct Entry {
    /// The entry's IRI in the index: the address of an entire endpoint or of a local file, and
    /// otherwise its dataset's name.
    pub iri: NamedNode,
    /// The entry's position in the catalog, from 0.
    pub position: usize,
    /// An endpoint, or a file or a store that is queried like one.
    pub endpoint: Option<Address>,
    /// The graphs of the endpoint that the entry is limited to. Empty for the entire endpoint.
    pub graphs: Vec<NamedNode>,
    /// The files that together hold all of the entry's data.
    pub dumps: Vec<Dump>,
    /// The entry's datasets. There are several only if they share an endpoint, and cannot be told
    /// apart there.
    pub datasets: Vec<Dataset>,
    pub title: Option<String>,
    /// Whether `endpoint` came from a list or a table, and so may be the address of a file.
    pub may_be_file: bool,
    /// Whether the endpoint was online at its latest check. `None` if the catalog does not say.
    pub is_online: Option<bool>,
}

impl Dataset {
    /// Whether the catalog says more about the dataset than its class, title, endpoint and origin.
    pub fn is_described(&self) -> bool {
        let basic_properties = [
            "rdf:type",
            "dcterms:title",
            "void:sparqlEndpoint",
            "sd:endpoint",
            "dcat:endpointURL",
            "pav:importedFrom",
        ];
        self.description
            .triples()
            .any(|[_, property, _]| !basic_properties.contains(&&*prefixed_name(property)))
    }
}

impl Entry {
    pub fn new(iri: NamedNode) -> Self {
        Self {
            iri,
            position: 0,
            endpoint: None,
            graphs: Vec::new(),
            dumps: Vec::new(),
            datasets: Vec::new(),
            title: None,
            may_be_file: false,
            is_online: None,
        }
    }

    /// An entry that reads `dataset` from its dumps.
    pub fn from_dumps(dataset: &Dataset) -> Self {
        Self {
            dumps: dataset.dumps.clone(),
            title: dataset.title.clone(),
            datasets: vec![dataset.clone()],
            ..Self::new(dataset.name.clone())
        }
    }

    /// The distinct addresses that indexing the entry may contact, with the endpoint first.
    pub fn addresses(&self) -> impl Iterator<Item = &Address> {
        let dumps =
            self.dumps.iter().chain(self.datasets.iter().flat_map(|dataset| &dataset.dumps));
        self.endpoint
            .iter()
            .chain(dumps.filter(|dump| dump.skip_reason.is_none()).map(|dump| &dump.address))
            .unique_by(|address| &address.url)
    }

    /// The endpoint's URL, without any parameters that name graphs.
    pub fn service_url(&self) -> Option<String> {
        self.endpoint.as_ref().map(|endpoint| service_url(&endpoint.url))
    }

    /// Whether the entry's IRI is the address of its endpoint, and not a dataset's name.
    pub fn is_named_after_endpoint(&self) -> bool {
        self.endpoint
            .as_ref()
            .is_some_and(|endpoint| repair_iri(&endpoint.url).as_ref() == Some(&self.iri))
    }

    /// The datasets whose descriptions belong in a refreshed catalog or a status file. There are
    /// none if an address and a title say everything about the entry.
    pub(super) fn datasets_to_copy(&self) -> impl Iterator<Item = &Dataset> {
        let is_plain = self.is_named_after_endpoint()
            && self.datasets.len() == 1
            && !self.datasets[0].is_described();
        self.datasets
            .iter()
            .filter(move |dataset| !is_plain && !is_generated_node(dataset.name.as_str()))
    }
}

/// `address` without any parameters that name graphs.
pub(super) fn service_url(address: &str) -> String {
    let url = Url::parse(address).ok().filter(|url| graphs_in(url).next().is_some());
    url.map_or(address.into(), |url| without_graphs(&url).into())
}
