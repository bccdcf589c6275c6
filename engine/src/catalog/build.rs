//! Groups the datasets and services that a catalog lists into entries, the units that `quadrat run`
//! indexes. An entry is an entire endpoint, some graphs of an endpoint, or a dataset's dumps.
//! Datasets that share an endpoint and name no graphs share an entry. This is the last step in
//! reading a catalog.

use super::dcat::Listing;
use super::documents::Documents;
use super::entry::{Dataset, Entry, Skipped, service_url};
use super::links::document_of;
use super::secrets::{printable_part, term_without_secrets};
use super::triples::{TripleIndex, prefixed_name};
use super::validate::{EndpointScope, ValidatedListing, validate};
use super::vocabulary::{UNREADABLE, address_node, is_address_property};
use crate::rdf::terms::{repair_iri, text_of};
use crate::source::{NamedBy, Sources};
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use itertools::Itertools;
use oxigraph::model::{NamedNode, Term};

/// The entries of a catalog, and what could not be made into one.
pub(super) struct Entries {
    pub entries: Vec<Entry>,
    pub skipped: Vec<Skipped>,
    /// A message for each address that was skipped.
    pub bad_addresses: Vec<String>,
}

/// Collects entries, one listing at a time.
struct Builder<'b, 'a> {
    triples: &'b TripleIndex<'a>,
    documents: &'b Documents,
    /// The entries so far, by IRI.
    entries: IndexMap<NamedNode, Entry>,
    /// How often each name has been asked of [`unique_name`](Self::unique_name).
    name_counts: HashMap<String, usize>,
}

impl Entries {
    /// Builds the entries of the catalog `documents`, whose triples are indexed in `triples`.
    pub fn build(triples: &TripleIndex<'_>, documents: &Documents, sources: &Sources) -> Self {
        let all = validate(triples.listings(), documents, &sources.client);
        let claimed = ClaimedEndpoints::of(&all);
        let mut builder = Builder {
            triples,
            documents,
            entries: IndexMap::new(),
            name_counts: HashMap::default(),
        };
        let mut skipped = Vec::new();
        for validated in &all {
            if !validated.is_real_dataset() {
                builder.add_service(validated, &claimed);
            } else if validated.endpoints.is_empty() && validated.dumps.is_empty() {
                skipped.extend(builder.skipped(validated));
            } else {
                builder.add_dataset(validated);
            }
        }
        // A status file carries over the skipped datasets of the catalog that it was made from.
        skipped.extend(triples.subjects().filter_map(|node| {
            let text = |property| triples.texts(node, &[property]).pop();
            Some(Skipped { dataset: text("qd:skippedDataset")?, reason: text("qd:reason")? })
        }));
        Self { entries: builder.finish(&all), skipped, bad_addresses: bad_addresses(&all) }
    }
}

/// A message for each invalid address, and for each service that does not speak SPARQL, unless a
/// dataset links to that service or its URL is also listed as an endpoint.
fn bad_addresses(all: &[ValidatedListing<'_>]) -> Vec<String> {
    let mut accounted_for = HashSet::default();
    for ValidatedListing { listing, .. } in all {
        accounted_for.extend(listing.endpoints.iter().map(|endpoint| &endpoint.url));
        if listing.is_dataset {
            accounted_for.extend(&listing.other_services);
        }
    }
    let not_sparql = all
        .iter()
        .filter(|validated| !validated.is_real_dataset())
        .flat_map(|validated| &validated.listing.other_services)
        .filter(|url| !accounted_for.contains(url))
        .map(|url| format!("{:?} is not a SPARQL service", printable_part(url)));
    all.iter().flat_map(|validated| validated.address_errors.clone()).chain(not_sparql).collect()
}

/// The endpoints that the catalog's datasets are in.
#[derive(Default)]
struct ClaimedEndpoints<'a> {
    /// The addresses as the datasets give them.
    iris: HashSet<&'a NamedNode>,
    /// The subset of `iris` for which some dataset names no graphs.
    entire: HashSet<&'a NamedNode>,
    /// The addresses without any parameters that name graphs.
    service_urls: HashSet<String>,
}

impl<'a> ClaimedEndpoints<'a> {
    fn of(all: &'a [ValidatedListing<'_>]) -> Self {
        let mut claimed = Self::default();
        let datasets = all.iter().filter(|validated| validated.is_real_dataset());
        for scope in datasets.flat_map(|dataset| &dataset.endpoints) {
            claimed.iris.insert(&scope.iri);
            claimed.service_urls.insert(service_url(&scope.address.url));
            if scope.graphs.is_empty() {
                claimed.entire.insert(&scope.iri);
            }
        }
        claimed
    }

    fn contains(&self, scope: &EndpointScope) -> bool {
        self.iris.contains(&scope.iri) || self.service_urls.contains(&scope.address.url)
    }
}

impl<'a> Builder<'_, 'a> {
    /// Returns `wanted` the first time, and then `wanted` with the fragment `#2`, `#3` and so on.
    fn unique_name(&mut self, wanted: String) -> String {
        let count = self.name_counts.entry(wanted.clone()).or_default();
        *count += 1;
        if *count == 1 { wanted } else { format!("{}#{count}", document_of(&wanted)) }
    }

    /// Makes the [`Dataset`] for a listing, with its name and its description.
    fn dataset(&mut self, validated: &ValidatedListing<'a>) -> Dataset {
        let node = term_without_secrets(validated.listing.node);
        let iri = node
            .is_named_node()
            .then(|| repair_iri(&text_of(&node)))
            .flatten()
            .filter(|iri| iri != UNREADABLE);
        let name = iri.clone().unwrap_or_else(|| {
            let name = self.unique_name(validated.first_address().unwrap_or_default());
            repair_iri(&name).unwrap_or_else(|| address_node(&name))
        });
        let description = self.triples.description(validated.listing.node);
        let usable = validated
            .endpoints
            .iter()
            .map(|scope| &scope.address)
            .chain(validated.dumps.iter().map(|dump| &dump.address));
        let trusted: HashSet<_> = usable
            .filter(|address| address.named_by == NamedBy::User)
            .map(|address| repair_iri(&address.url))
            .collect();
        let addresses = description
            .triples()
            .filter(|[_, property, _]| is_address_property(&prefixed_name(property)));
        let addresses = addresses.map(|[_, _, address]| text_of(address).trim().to_owned());
        let files = validated
            .dumps
            .iter()
            .filter(|dump| dump.skip_reason.is_none())
            .map(|dump| dump.address.url.clone());
        let is_harvested = |address: &String| {
            self.documents.named_by(address) == NamedBy::Server
                && !trusted.contains(&repair_iri(address))
        };
        Dataset {
            harvested_addresses: addresses.chain(files).filter(is_harvested).unique().collect(),
            is_copy: self.triples.has_flag(validated.listing.node, "qd:copied"),
            title: self.triples.title(validated.listing.node),
            dumps: validated.dumps.clone(),
            description: description.into(),
            node: iri.map_or(node, Term::from),
            name,
        }
    }

    /// Adds an entry for each endpoint of a service or an address node, unless the catalog says
    /// which datasets the endpoint holds. An endpoint that is listed in its own right is added even
    /// then, if no dataset stands for all of it.
    fn add_service(&mut self, validated: &ValidatedListing<'a>, claimed: &ClaimedEndpoints<'_>) {
        let Listing { node, is_dataset, .. } = validated.listing;
        let is_listed = is_dataset || self.triples.has_flag(node, "qd:listed");
        for scope in &validated.endpoints {
            let needs_entire_entry =
                is_listed && scope.graphs.is_empty() && !claimed.entire.contains(&scope.iri);
            if !claimed.contains(scope) || needs_entire_entry {
                let dataset = is_dataset.then(|| self.dataset(validated));
                self.add_to_entry(scope.iri.clone(), Some(scope), validated, dataset);
            }
        }
    }

    /// Adds a dataset to an entry for each of its endpoints or, if it has none, for its dumps.
    fn add_dataset(&mut self, validated: &ValidatedListing<'a>) {
        let dataset = self.dataset(validated);
        if validated.endpoints.is_empty() {
            let local_file = match &validated.dumps[..] {
                [only] if only.address.url.starts_with("file:") => repair_iri(&only.address.url),
                _ => None,
            };
            self.add_to_entry(
                local_file.unwrap_or(dataset.name.clone()),
                None,
                validated,
                Some(dataset.clone()),
            );
        }
        for scope in &validated.endpoints {
            let iri = if scope.graphs.is_empty() {
                scope.iri.clone()
            } else if dataset.name == scope.iri || self.entries.contains_key(&dataset.name) {
                scope.full_address()
            } else {
                dataset.name.clone()
            };
            self.add_to_entry(iri, Some(scope), validated, Some(dataset.clone()));
        }
    }

    /// Adds `dataset` to the entry `iri`, which is created if it is new. The entry reads the
    /// endpoint `scope`, or the listing's dumps if that is `None`. If an entry with other data
    /// already has that IRI, a fragment is added to it.
    fn add_to_entry(
        &mut self,
        mut iri: NamedNode,
        scope: Option<&EndpointScope>,
        validated: &ValidatedListing<'a>,
        dataset: Option<Dataset>,
    ) {
        // One dataset's IRI may be the address of another's data.
        let has_same_data = |entry: &Entry| match (scope, &entry.endpoint) {
            (Some(scope), Some(_)) => {
                entry.service_url() == Some(service_url(&scope.address.url))
                    && entry.graphs == scope.graphs
            }
            (None, None) => entry.dumps == validated.dumps,
            _ => entry.addresses().all(|address| address.url.starts_with("file:")),
        };
        while self.entries.get(&iri).is_some_and(|entry| !has_same_data(entry)) {
            iri = NamedNode::new_unchecked(self.unique_name(iri.into_string()));
        }
        let entry = self.entries.entry(iri.clone()).or_insert_with(|| Entry {
            endpoint: scope.map(|scope| scope.address.clone()),
            graphs: scope.map(|scope| scope.graphs.clone()).unwrap_or_default(),
            may_be_file: self.documents.is_table,
            ..Entry::new(iri)
        });
        if let (Some(endpoint), Some(scope)) = (&mut entry.endpoint, scope) {
            endpoint.named_by = endpoint.named_by.min(scope.address.named_by);
        }
        if entry.dumps.is_empty() {
            entry.dumps.clone_from(&validated.dumps);
        }
        entry.title = entry.title.take().or_else(|| self.triples.title(validated.listing.node));
        entry.datasets.extend(dataset);
    }

    /// Explains why a dataset with no usable endpoint or dump is skipped. `None` if the listing
    /// turns out not to be a dataset.
    fn skipped(&mut self, validated: &ValidatedListing<'a>) -> Option<Skipped> {
        let Listing { node, other_formats, other_services, .. } = &validated.listing;
        let pages = [text_of(node).into()]
            .into_iter()
            .chain(self.triples.texts(node, &["rdfs:seeAlso", "rdfs:isDefinedBy"]));
        let link_problem = pages
            .filter_map(|page: String| self.documents.link_problems.get(document_of(&page)))
            .max();
        // The node was only a link to a document, which described the dataset under another name.
        if link_problem == Some(&None) && self.triples.is_undescribed(node) {
            return None;
        }
        let formats = (!other_formats.is_empty()).then(|| {
            format!(
                "it is given as {}, and not in a syntax of RDF that is read",
                other_formats.iter().unique().take(8).join(", ")
            )
        });
        let services = other_services
            .iter()
            .map(|url| format!("its service {:?} is not a SPARQL service", printable_part(url)));
        let reasons = validated
            .address_errors
            .iter()
            .cloned()
            .chain(formats)
            .chain(services)
            .chain(link_problem.cloned().flatten());
        let reason = Some(reasons.unique().take(5).join("; ")).filter(|reason| !reason.is_empty());
        let dataset = match node.is_blank_node() {
            true => self.unique_name(
                self.triples.title(node).unwrap_or("a dataset with no IRI or title".into()),
            ),
            false => text_of(&term_without_secrets(node)).into(),
        };
        Some(Skipped {
            dataset,
            reason: reason.unwrap_or("the catalog gives no endpoint and no dump for it".into()),
        })
    }

    /// Completes the entries with their positions, their online status and their titles.
    fn finish(self, all: &[ValidatedListing<'a>]) -> Vec<Entry> {
        let mut online_by_url = HashMap::default();
        let mut service_titles = HashMap::default();
        for ValidatedListing { listing, endpoints, .. } in all {
            let statuses = self.triples.texts(listing.node, &["schema:serverStatus"]);
            for scope in endpoints {
                // `Option`'s order makes online win over offline, and offline over unknown.
                let is_online: &mut Option<bool> =
                    online_by_url.entry(&scope.address.url).or_default();
                *is_online = statuses
                    .iter()
                    .map(|status| !status.contains("/Offline"))
                    .max()
                    .max(*is_online);
                if let Some(title) =
                    self.triples.title(listing.node).filter(|_| !listing.is_dataset)
                {
                    service_titles.entry(&scope.address.url).or_insert(title);
                }
            }
        }
        let mut taken_names: HashSet<_> = self.entries.keys().cloned().collect();
        let finish = |(position, mut entry): (usize, Entry)| {
            let url = entry.endpoint.as_ref().map(|endpoint| &endpoint.url);
            let service_title = url
                .and_then(|url| service_titles.get(url))
                .filter(|_| entry.graphs.is_empty())
                .cloned();
            entry.is_online = url.and_then(|url| *online_by_url.get(url)?);
            if entry.datasets.len() > 1 && entry.endpoint.is_some() {
                // No single dataset's dumps can replace the shared endpoint. Each dataset can still
                // be indexed from its dumps, but only once under its name.
                entry.dumps.clear();
                for dataset in &mut entry.datasets {
                    let first_dump =
                        dataset.dumps.first().and_then(|dump| repair_iri(&dump.address.url));
                    dataset.name = first_dump
                        .filter(|_| dataset.node.is_blank_node())
                        .unwrap_or(dataset.name.clone());
                    if !taken_names.insert(dataset.name.clone()) {
                        dataset.dumps.clear();
                    }
                }
                entry.title = service_title.or_else(|| joined_title(&entry.datasets));
            } else {
                entry.title = entry.title.or(service_title);
            }
            Entry { position, ..entry }
        };
        self.entries.into_values().enumerate().map(finish).collect()
    }
}

/// A title for an entry with several datasets: up to three titles, or two and a count of the rest.
fn joined_title(datasets: &[Dataset]) -> Option<String> {
    let titles =
        datasets.iter().filter_map(|dataset| dataset.title.as_deref()).unique().collect_vec();
    match &titles[..] {
        [] => None,
        [first, second, rest @ ..] if rest.len() > 1 => {
            Some(format!("{first}; {second}; and {} more", rest.len()))
        }
        few => Some(few.join("; ")),
    }
}
