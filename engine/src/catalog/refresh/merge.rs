//! Merges a catalog file's earlier content with what the registries list now, and describes the
//! result in triples, for `quadrat catalog refresh`. Unusable addresses are dropped and duplicates
//! are merged. A dataset that has more than an endpoint and a title gets a *copy* of its
//! description, which each refresh replaces.

use super::address::{UrlKey, canonical_url, is_private, is_under, url_key};
use super::registry::RegistryContents;
use crate::catalog::entry::Dataset;
use crate::catalog::managed_file::{FileFormat, format_version, time_literal, times};
use crate::catalog::read::Catalog;
use crate::catalog::secrets::printable_part;
use crate::catalog::triples::prefixed_name;
use crate::catalog::vocabulary::{DROPPED, address_node, is_address_property};
use crate::http::Client;
use crate::rdf::Quads;
use crate::rdf::prefixes::expand;
use crate::rdf::terms::{repair_iri, text_of};
use crate::source::{Failure, NamedBy};
use itertools::Itertools;
use jiff::Timestamp;
use oxigraph::model::{BlankNode, Literal, NamedNode, Term};
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use url::Url;

pub(super) const CATALOG_FORMAT: FileFormat =
    FileFormat { root: "kgi:Catalog", version_property: "qd:catalogFormat" };
/// The properties of generated nodes that each refresh rewrites, besides the `qd:` ones.
pub(super) const MANAGED_PROPERTIES: &[&str] = &[
    "rdf:type",
    "dcat:dataset",
    "pav:lastRefreshedOn",
    "void:sparqlEndpoint",
    "dcat:endpointURL",
    "pav:importedFrom",
];

/// The result of reading one registry.
#[derive(Debug, Default)]
pub struct RegistryReport {
    /// The registry's URL.
    pub source: String,
    /// The reason that the registry could not be read. The counts are then 0.
    pub failure: Option<Failure>,
    /// The number of entries that the registry lists, with duplicates merged.
    pub found: usize,
    /// How many of those entries the catalog did not have.
    pub new: usize,
    /// The number of invalid, private and excluded addresses.
    pub dropped: usize,
}

/// An endpoint of the merged catalog.
struct CatalogEndpoint {
    url: String,
    /// The title from the first registry that gave one.
    title: Option<String>,
    /// Whether the file already has a title for the endpoint, which then stays as it is.
    has_title: bool,
    /// Whether the file did not have the endpoint before.
    is_new: bool,
    /// Whether the address came from a server, and not from the user.
    is_harvested: bool,
    /// For each registry, when it first and last listed the endpoint. `None` if the file does not
    /// say, as one from the older indexer IndeGx does not.
    sightings: BTreeMap<String, Option<(Timestamp, Timestamp)>>,
}

/// The catalog that a refresh is building.
pub(super) struct Merger<'a> {
    endpoints: BTreeMap<UrlKey, CatalogEndpoint>,
    /// The datasets whose descriptions are copied, by name.
    copies: BTreeMap<String, Dataset>,
    /// The names of the datasets that people described in the file, which stay as they are.
    user_described: HashSet<String>,
    /// The entries that are named after a dataset and not an endpoint, and whether each is new.
    named_entries: BTreeMap<String, bool>,
    /// The URL prefixes in the config's `exclude`.
    excluded: &'a [Url],
    client: &'a Client,
}

impl<'a> Merger<'a> {
    pub fn new(excluded: &'a [Url], client: &'a Client) -> Self {
        Self {
            endpoints: BTreeMap::new(),
            copies: BTreeMap::new(),
            user_described: HashSet::new(),
            named_entries: BTreeMap::new(),
            excluded,
            client,
        }
    }

    /// The number of entries in the merged catalog.
    pub fn entry_count(&self) -> usize {
        self.endpoints.len() + self.named_entries.len()
    }

    /// The number of entries that the file did not have before.
    pub fn new_entry_count(&self) -> usize {
        self.endpoints.values().filter(|endpoint| endpoint.is_new).count()
            + self.named_entries.values().filter(|&&is_new| is_new).count()
    }

    /// The datasets whose descriptions are to be copied into the file.
    pub fn copies(&self) -> Vec<Dataset> {
        self.copies.values().cloned().collect()
    }

    pub fn is_excluded(&self, url: &Url) -> bool {
        self.excluded.iter().any(|prefix| is_under(url, prefix))
    }

    /// `text` as a canonical URL. `None`, with a log line, if it is invalid, excluded, or private
    /// when it may not be.
    fn accept(&self, text: &str, may_be_private: bool) -> Option<Url> {
        let url = canonical_url(text)
            .filter(|url| may_be_private || !is_private(url, self.client))
            .filter(|url| !self.is_excluded(url));
        if url.is_none() {
            tracing::info!("dropped {:?}", printable_part(text));
        }
        url
    }

    /// Finds or adds the endpoint `url`, which is `written` so in the file or the registry. The
    /// form that the file has stays, since status histories and indexes refer to it. Among several
    /// forms the shortest wins, and then one in lower case.
    fn add_endpoint(&mut self, url: &Url, written: &str, is_new: bool) -> &mut CatalogEndpoint {
        let endpoint = self.endpoints.entry(url_key(url)).or_insert_with(|| CatalogEndpoint {
            url: written.into(),
            title: None,
            has_title: false,
            is_new,
            is_harvested: true,
            sightings: BTreeMap::new(),
        });
        let rank = |text: &str| (text.len(), text.bytes().any(|byte| byte.is_ascii_uppercase()));
        if endpoint.is_new == is_new && rank(written) < rank(&endpoint.url) {
            endpoint.url = written.into();
        }
        endpoint
    }

    /// Adds the file's earlier content. `is_from_quadrat` says whether quadrat wrote the file. If
    /// it did not, the endpoints that were imported from a registry count as harvested.
    pub fn add_earlier(&mut self, earlier: &Catalog, is_from_quadrat: bool) {
        for dataset in earlier.datasets() {
            let name = dataset.name.as_str().to_owned();
            match dataset.is_copy {
                true => self
                    .copies
                    .extend(self.copy_description(dataset, true).map(|copy| (name, copy))),
                false if dataset.node.is_named_node() => _ = self.user_described.insert(name),
                false => {}
            }
        }
        let nodes_by_endpoint = earlier.nodes_by_endpoint();
        for entry in &earlier.entries {
            let Some(endpoint) =
                entry.endpoint.as_ref().filter(|_| entry.is_named_after_endpoint())
            else {
                self.named_entries.extend(
                    entry.datasets.first().map(|dataset| (dataset.name.as_str().into(), false)),
                );
                continue;
            };
            let nodes = || nodes_by_endpoint.get(&entry.iri).into_iter().flatten();
            let imported = nodes().flat_map(|node| node.values("pav:importedFrom"));
            let mut sightings: BTreeMap<_, _> =
                imported.map(|source| (source.text().into(), None)).collect();
            for sighting in nodes().flat_map(|node| node.values("qd:sighting")) {
                let span =
                    times(sighting, "qd:firstSeen").min().zip(times(sighting, "qd:lastSeen").max());
                sightings.extend(sighting.string("qd:source").map(|source| (source, span)));
            }
            let is_harvested =
                endpoint.named_by == NamedBy::Server || !is_from_quadrat && !sightings.is_empty();
            if let Some(url) = self.accept(&endpoint.url, is_from_quadrat || !is_harvested) {
                let merged = self.add_endpoint(&url, entry.iri.as_str(), false);
                merged.is_harvested &= is_harvested;
                merged.has_title |= entry.title.is_some();
                for (source, span) in sightings {
                    let kept_span = merged.sightings.entry(source).or_default();
                    *kept_span = kept_span.or(span);
                }
            }
        }
    }

    /// `dataset` with only the addresses that are accepted, and each endpoint in the form that the
    /// catalog has. `None` if no address is left.
    fn copy_description(&self, dataset: &Dataset, may_be_private: bool) -> Option<Dataset> {
        let mut description = Quads::default();
        let mut harvested_addresses = Vec::new();
        for [subject, property, mut object] in
            dataset.description.triples().map(|triple| triple.map(Term::clone))
        {
            let text = text_of(&object).trim().to_owned();
            let is_dump = dataset.dumps.iter().any(|dump| dump.address.url == text);
            if is_address_property(&prefixed_name(&property)) || is_dump {
                let Some(url) = self.accept(&text.replace(' ', "%20"), may_be_private) else {
                    if is_dump {
                        description.push_triple([
                            subject,
                            property,
                            NamedNode::new_unchecked(DROPPED).into(),
                        ]);
                    }
                    continue;
                };
                let endpoint = self.endpoints.get(&url_key(&url)).filter(|_| !is_dump);
                object = endpoint
                    .map_or(object, |endpoint| NamedNode::new_unchecked(&endpoint.url).into());
                harvested_addresses.push(text_of(&object).trim().to_owned());
            }
            description.push_triple([subject, property, object]);
        }
        (!harvested_addresses.is_empty()).then(|| Dataset {
            description: description.into(),
            harvested_addresses,
            ..dataset.clone()
        })
    }

    /// Adds the `contents` that the registry at `source` listed at `time`.
    pub fn add_registry(
        &mut self,
        source: &str,
        contents: &RegistryContents,
        time: Timestamp,
    ) -> RegistryReport {
        let urls = contents
            .endpoints
            .iter()
            .filter_map(|listed| Some((self.accept(&listed.address, false)?, &listed.title)))
            .collect_vec();
        let mut found = HashSet::new();
        let mut new = 0;
        for (url, title) in &urls {
            let endpoint = self.add_endpoint(url, url.as_str(), true);
            endpoint.title = endpoint.title.take().or_else(|| (*title).clone());
            let span = endpoint.sightings.entry(source.into()).or_default();
            *span = Some((span.map_or(time, |(first, _)| first), time));
            if found.insert(url_key(url)) && endpoint.is_new {
                new += 1;
            }
        }
        for dataset in contents
            .datasets
            .iter()
            .filter(|dataset| !self.user_described.contains(dataset.name.as_str()))
        {
            let Some(mut copy) = self.copy_description(dataset, false) else { continue };
            Arc::make_mut(&mut copy.description).push_values(
                &dataset.node,
                "pav:importedFrom",
                repair_iri(source),
            );
            self.copies.insert(dataset.name.as_str().into(), copy);
        }
        let is_kept =
            |name: &&String| self.copies.contains_key(*name) || self.user_described.contains(*name);
        let entries = contents.named_entries.iter().filter(is_kept).collect_vec();
        for &name in &entries {
            let is_new = *self.named_entries.entry(name.clone()).or_insert(true);
            new += usize::from(is_new);
        }
        let dropped = contents.endpoints.len() - urls.len() + contents.named_entries.len()
            - entries.len()
            + contents.unusable;
        RegistryReport {
            source: source.into(),
            failure: None,
            found: found.len() + entries.len(),
            new,
            dropped,
        }
    }

    /// The triples of the catalog's root and its endpoints, for a refresh at `time`. They do not
    /// include the copied descriptions.
    pub fn quads(&self, time: Timestamp) -> Quads {
        let mut quads = Quads::default();
        let root = expand(CATALOG_FORMAT.root);
        quads.push_values(&root, "rdf:type", [expand("dcat:Catalog")]);
        quads.push_values(
            &root,
            CATALOG_FORMAT.version_property,
            [format_version(!self.copies.is_empty())],
        );
        quads.push_values(&root, "pav:lastRefreshedOn", [time_literal(time)]);
        quads.push_values(
            &root,
            "dcat:dataset",
            self.copies.values().map(|dataset| dataset.node.clone()),
        );
        for (key, endpoint) in &self.endpoints {
            let node = address_node(&endpoint.url);
            let url = NamedNode::new_unchecked(&endpoint.url);
            let twin = self.endpoints.get(&key.with_other_scheme());
            quads.push_values(&root, "dcat:dataset", [node.clone()]);
            quads.push_values(&node, "rdf:type", [expand("dcat:Dataset")]);
            quads.push_values(&node, "void:sparqlEndpoint", [url.clone()]);
            quads.push_values(&node, "dcat:endpointURL", [url]);
            quads.push_values(
                &node,
                "dcterms:title",
                endpoint.title.as_deref().filter(|_| !endpoint.has_title).map(Literal::from),
            );
            quads.push_values(&node, "qd:twin", twin.map(|twin| address_node(&twin.url)));
            quads.push_values(
                &node,
                "qd:harvested",
                endpoint.is_harvested.then(|| Literal::from(true)),
            );
            for (source, span) in &endpoint.sightings {
                quads.push_values(&node, "pav:importedFrom", repair_iri(source));
                if let Some((first, last)) = *span {
                    let sighting = BlankNode::default();
                    quads.push_values(&node, "qd:sighting", [sighting.clone()]);
                    quads.push_values(&sighting, "qd:source", repair_iri(source));
                    quads.push_values(&sighting, "qd:firstSeen", [time_literal(first)]);
                    quads.push_values(&sighting, "qd:lastSeen", [time_literal(last)]);
                }
            }
        }
        quads
    }
}
