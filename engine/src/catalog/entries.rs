//! Turns what a catalog lists into the units of a run.

use super::dcat::{Listing, names_address};
use super::description::{text_without_secrets, without_secrets};
use super::documents::Documents;
use super::format::HDT;
use super::links::document_of;
use super::past_login;
use super::record::{DROPPED, node_of};
use super::salvage::UNREADABLE;
use super::triples::{Triples, name_of};
use crate::rdf::Quads;
use crate::rdf::terms::{repair_iri, text_of};
use crate::source::{Address, Dump, NamedBy, Sources, graphs_in, with_graphs, without_graphs};
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use itertools::Itertools;
use oxigraph::model::{NamedNode, Term};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use url::Url;

/// A dataset of a catalog.
#[derive(Clone, Debug)]
pub struct Dataset {
    /// Its IRI or, for a blank node, its first address.
    pub name: NamedNode,
    /// What stands for it in its description.
    pub node: Term,
    pub title: Option<String>,
    pub dumps: Vec<Dump>,
    /// What the catalog says of it, with no secrets.
    pub description: Arc<Quads>,
    /// The addresses in its description that the user did not name.
    pub(super) harvested: Vec<String>,
    /// quadrat copied its description into this catalog, and replaces it there.
    pub(super) is_copy: bool,
}

/// A dataset that is in no entry.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Skipped {
    /// The IRI of the dataset.
    pub dataset: String,
    /// Why it was not indexed.
    pub reason: String,
}

/// Something to be indexed: an endpoint, some graphs of one, or a dataset's dumps.
#[derive(Clone, Debug)]
pub struct Entry {
    /// Its IRI in the index: the address of a whole endpoint or a file, and else its dataset's name.
    pub iri: NamedNode,
    /// Its place in the catalog.
    pub position: usize,
    /// An endpoint, or a file or a store that is queried like one.
    pub endpoint: Option<Address>,
    /// If there are any, it is only these graphs of the endpoint.
    pub graphs: Vec<NamedNode>,
    /// The files that hold all of it.
    pub dumps: Vec<Dump>,
    /// There are several only if they share an endpoint, and cannot be told apart there.
    pub datasets: Vec<Dataset>,
    pub title: Option<String>,
    /// Only its address is known, which may be that of a file.
    pub may_be_file: bool,
    /// At its endpoint's latest check, if the catalog tells of one.
    pub is_online: Option<bool>,
}

impl Dataset {
    /// Whether the catalog says more of it than its class, its title and its endpoint.
    pub fn is_described(&self) -> bool {
        let plain = [
            "rdf:type",
            "dcterms:title",
            "void:sparqlEndpoint",
            "sd:endpoint",
            "dcat:endpointURL",
            "pav:importedFrom",
        ];
        self.description.triples().any(|[_, property, _]| !plain.contains(&&*name_of(property)))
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

    /// `dataset` by its dumps.
    pub fn of_dumps(dataset: &Dataset) -> Self {
        Self {
            dumps: dataset.dumps.clone(),
            title: dataset.title.clone(),
            datasets: vec![dataset.clone()],
            ..Self::new(dataset.name.clone())
        }
    }

    /// Every address that its run may ask.
    pub fn addresses(&self) -> impl Iterator<Item = &Address> {
        let dumps =
            self.dumps.iter().chain(self.datasets.iter().flat_map(|dataset| &dataset.dumps));
        self.endpoint
            .iter()
            .chain(dumps.filter(|dump| dump.unread.is_none()).map(|dump| &dump.address))
            .unique_by(|address| &address.url)
    }

    /// Its endpoint's URL, without any parameters that name graphs.
    pub fn service(&self) -> Option<String> {
        self.endpoint.as_ref().map(|endpoint| service_of(&endpoint.url))
    }

    /// Whether it goes by the address of its endpoint.
    pub fn is_its_address(&self) -> bool {
        self.endpoint
            .as_ref()
            .is_some_and(|endpoint| repair_iri(&endpoint.url).as_ref() == Some(&self.iri))
    }
}

fn service_of(address: &str) -> String {
    let url = Url::parse(address).ok().filter(|url| graphs_in(url).next().is_some());
    url.map_or(address.into(), |url| without_graphs(&url).into())
}

/// An endpoint, or some of its graphs.
#[derive(Clone)]
struct Route {
    address: Address,
    /// The address as an IRI.
    iri: NamedNode,
    graphs: Vec<NamedNode>,
}

/// A listing whose addresses have been checked.
struct Checked<'a> {
    listing: Listing<'a>,
    routes: Vec<Route>,
    dumps: Vec<Dump>,
    /// Why each of its other addresses cannot be used.
    refusals: Vec<String>,
}

/// All that a catalog lists.
#[derive(Default)]
pub(super) struct Entries {
    pub entries: Vec<Entry>,
    pub skipped: Vec<Skipped>,
    /// What is wrong with each address that was left out.
    pub bad_addresses: Vec<String>,
}

struct Builder<'b, 'a> {
    triples: &'b Triples<'a>,
    documents: &'b Documents,
    sources: &'b Sources,
    entries: IndexMap<NamedNode, Entry>,
    /// The names that datasets with no IRI have been given, and how often each was wanted.
    names: HashMap<String, usize>,
}

impl Entries {
    pub fn of(triples: &Triples<'_>, documents: &Documents, sources: &Sources) -> Self {
        let mut builder = Builder {
            triples,
            documents,
            sources,
            entries: IndexMap::new(),
            names: HashMap::default(),
        };
        let listings = triples.listings();
        let endpoints =
            listings.iter().flat_map(|listing| &listing.endpoints).map(|endpoint| &endpoint.url);
        let dumps = listings.iter().flat_map(|listing| &listing.dumps).map(|dump| &dump.url);
        let (anonymous, others): (HashSet<_>, HashSet<_>) =
            endpoints.chain(dumps).partition(|url| **url == text_without_secrets(url));
        let twins = others
            .into_iter()
            .map(|url| text_without_secrets(url))
            .filter(|url| anonymous.contains(url));
        twins.flat_map(|url| Url::parse(&url)).for_each(|url| sources.client.reserve(&url));
        let all = listings.into_iter().map(|listing| builder.check(listing)).collect_vec();
        let mut found = Self {
            bad_addresses: all.iter().flat_map(|checked| checked.refusals.clone()).collect(),
            ..Self::default()
        };
        let of_datasets =
            all.iter().filter(|checked| checked.listing.is_dataset && !checked.is_record());
        let routes = of_datasets.clone().flat_map(|checked| &checked.routes).collect_vec();
        let named: HashMap<_, _> = routes
            .iter()
            .map(|route| (&route.iri, route.graphs.is_empty()))
            .into_grouping_map()
            .max()
            .into_iter()
            .collect();
        let served: HashSet<_> =
            routes.iter().map(|route| service_of(&route.address.url)).collect();
        let accounted: HashSet<_> = all
            .iter()
            .flat_map(|checked| {
                let endpoints = checked.listing.endpoints.iter().map(|endpoint| &endpoint.url);
                endpoints.chain(
                    checked.listing.other_services.iter().filter(|_| checked.listing.is_dataset),
                )
            })
            .collect();
        for checked in &all {
            let Listing { node, is_dataset, .. } = checked.listing;
            if is_dataset && !checked.is_record() {
                found.skipped.extend(builder.add_dataset(checked));
                continue;
            }
            let others =
                checked.listing.other_services.iter().filter(|url| !accounted.contains(url));
            found
                .bad_addresses
                .extend(others.map(|url| format!("{:?} is not a SPARQL service", past_login(url))));
            // A service is no entry by itself if the catalog says which datasets it has.
            let is_listed = is_dataset || triples.is_set(node, "qd:listed");
            for route in &checked.routes {
                let is_whole = named.get(&route.iri).copied();
                if is_whole.is_none() && !served.contains(&route.address.url)
                    || is_listed && is_whole != Some(true) && route.graphs.is_empty()
                {
                    let dataset = is_dataset.then(|| builder.dataset(checked));
                    builder.add(route.iri.clone(), Some(route), checked, dataset);
                }
            }
        }
        let recorded = triples.subjects().filter_map(|node| {
            let text = |property| triples.texts(node, &[property]).pop();
            Some(Skipped { dataset: text("qd:skippedDataset")?, reason: text("qd:reason")? })
        });
        found.skipped.extend(recorded);
        found.entries = builder.finish(&all);
        found
    }
}

impl Checked<'_> {
    /// Whether it is the node that a refreshed catalog makes of an address.
    fn is_record(&self) -> bool {
        self.routes
            .iter()
            .any(|route| self.listing.node.as_ref() == node_of(route.iri.as_str()).as_ref().into())
    }

    fn first_address(&self) -> Option<String> {
        let Some(route) = self.routes.first() else {
            return Some(self.dumps.first()?.address.url.clone());
        };
        Some(route.full_address().into_string())
    }
}

impl Route {
    /// Its address, with parameters for its graphs.
    fn full_address(&self) -> NamedNode {
        let url = Url::parse(&self.address.url)
            .ok()
            .filter(|url| graphs_in(url).unique().count() < self.graphs.len());
        url.and_then(|url| repair_iri(with_graphs(&url, &self.graphs).as_str()))
            .unwrap_or(self.iri.clone())
    }
}

impl<'a> Builder<'_, 'a> {
    /// The address `text`, whose login the client keeps.
    fn address(&self, text: &str) -> Result<(Address, Url), String> {
        let mut url = Url::parse(text)
            .map_err(|error| format!("{:?} is not a URL ({error})", past_login(text)))?;
        let had_login = self.sources.client.take_login(&mut url);
        let address = Address {
            url: if had_login { url.to_string() } else { text.into() },
            named_by: self.documents.named_by(text),
        };
        if !matches!(url.scheme(), "http" | "https" | "file") {
            return Err(format!("{:?} is not an http, https or file address", address.url));
        } else if address.named_by == NamedBy::User {
            self.sources.client.trust(&url);
        }
        Ok((address, url))
    }

    fn route(&self, text: &str, graphs: &[String]) -> Result<Route, String> {
        let (address, url) = self.address(text)?;
        // Registries give templates like `?query={SPARQL}`. Each request replaces that parameter.
        let is_template = address
            .url
            .split_once("query=")
            .is_some_and(|(start, _)| NamedNode::new(start).is_ok());
        let iri = NamedNode::new(&address.url)
            .or_else(|error| repair_iri(&address.url).filter(|_| is_template).ok_or(error))
            .map_err(|error| format!("{:?} is not a valid IRI ({error})", address.url))?;
        let graph = |name: &String| {
            NamedNode::new(name)
                .map_err(|error| format!("the graph name {name:?} is not a valid IRI ({error})"))
        };
        let graphs: Vec<_> =
            graphs.iter().map(graph).chain(graphs_in(&url).map(Ok)).try_collect()?;
        Ok(Route { address, iri, graphs: graphs.into_iter().unique().collect() })
    }

    fn check(&self, listing: Listing<'a>) -> Checked<'a> {
        let (mut routes, mut dumps, mut refusals) =
            (IndexMap::<String, Route>::new(), Vec::<Dump>::new(), Vec::new());
        for endpoint in listing.endpoints.iter().filter(|endpoint| endpoint.url != UNREADABLE) {
            match self.route(&endpoint.url, &endpoint.graphs) {
                // A dataset that names graphs of an endpoint is those graphs, however often it names the endpoint.
                Ok(route) => match routes.get_mut(&service_of(&route.address.url)) {
                    Some(known) if known.graphs.is_empty() => *known = route,
                    Some(known) => {
                        known.graphs =
                            known.graphs.iter().chain(&route.graphs).unique().cloned().collect()
                    }
                    None => _ = routes.insert(service_of(&route.address.url), route),
                },
                Err(why) => refusals.push(why),
            }
        }
        let dump = |url: String, named_by, is_rdf, unread| Dump {
            address: Address {
                url: repair_iri(&url).map_or(url, NamedNode::into_string),
                named_by,
            },
            syntax: None,
            is_rdf,
            unread,
        };
        let shown = |url: &str, is_rdf, why| {
            dump(text_without_secrets(url), NamedBy::Server, is_rdf, Some(why))
        };
        let listed = listing.dumps.iter().sorted_by_key(|listed| !listed.is_rdf);
        for listed in listed.unique_by(|listed| &listed.url) {
            if [UNREADABLE, DROPPED].contains(&&*listed.url) {
                dumps.push(shown(
                    &listed.url,
                    listed.is_rdf,
                    "the catalog has lost its address".into(),
                ));
                continue;
            }
            match self.address(&listed.url) {
                Ok((Address { url, named_by }, _)) => dumps.push(Dump {
                    syntax: listed.syntax,
                    ..dump(url, named_by, listed.is_rdf, None)
                }),
                Err(why) => {
                    dumps.push(shown(&listed.url, listed.is_rdf, why.clone()));
                    refusals.push(why)
                }
            }
        }
        // HDT is made from a whole dataset, and an archive may be a part of one.
        let unread = listing.unread.iter();
        dumps.extend(
            unread.map(|(url, format)| shown(url, format != HDT, format!("{format} is not read"))),
        );
        if dumps.iter().all(|dump| dump.unread.is_some()) {
            dumps.clear();
        }
        dumps.sort_by_key(|dump| dump.unread.is_some());
        Checked { listing, routes: routes.into_values().collect(), dumps, refusals }
    }

    /// A name for a dataset that has no IRI, which no other has.
    fn unique_name(&mut self, wanted: String) -> String {
        let count = self.names.entry(wanted.clone()).or_default();
        *count += 1;
        if *count == 1 { wanted } else { format!("{}#{count}", document_of(&wanted)) }
    }

    fn dataset(&mut self, checked: &Checked<'a>) -> Dataset {
        let node = without_secrets(checked.listing.node);
        let iri = node
            .is_named_node()
            .then(|| repair_iri(&text_of(&node)))
            .flatten()
            .filter(|iri| iri != UNREADABLE);
        let name = iri.clone().unwrap_or_else(|| {
            let name = self.unique_name(checked.first_address().unwrap_or_default());
            repair_iri(&name).unwrap_or_else(|| node_of(&name))
        });
        let description = self.triples.description(checked.listing.node);
        let usable = checked
            .routes
            .iter()
            .map(|route| &route.address)
            .chain(checked.dumps.iter().map(|dump| &dump.address));
        let trusted: HashSet<_> = usable
            .filter(|address| address.named_by == NamedBy::User)
            .map(|address| repair_iri(&address.url))
            .collect();
        let addresses =
            description.triples().filter(|[_, property, _]| names_address(&name_of(property)));
        let addresses = addresses.map(|[_, _, address]| text_of(address).trim().to_owned());
        let files = checked
            .dumps
            .iter()
            .filter(|dump| dump.unread.is_none())
            .map(|dump| dump.address.url.clone());
        let is_harvested = |address: &String| {
            self.documents.named_by(address) == NamedBy::Server
                && !trusted.contains(&repair_iri(address))
        };
        Dataset {
            harvested: addresses.chain(files).filter(is_harvested).unique().collect(),
            is_copy: self.triples.is_set(checked.listing.node, "qd:copied"),
            title: self.triples.title(checked.listing.node),
            dumps: checked.dumps.clone(),
            description: description.into(),
            node: iri.map_or(node, Term::from),
            name,
        }
    }

    /// Gives the dataset back if it cannot be indexed.
    fn add_dataset(&mut self, checked: &Checked<'a>) -> Option<Skipped> {
        if checked.routes.is_empty() && checked.dumps.is_empty() {
            return self.skipped(checked);
        }
        let dataset = self.dataset(checked);
        if checked.routes.is_empty() {
            let iri = match &checked.dumps[..] {
                [only] if only.address.url.starts_with("file:") => repair_iri(&only.address.url),
                _ => None,
            };
            self.add(iri.unwrap_or(dataset.name.clone()), None, checked, Some(dataset.clone()));
        }
        for route in &checked.routes {
            let iri = match () {
                () if route.graphs.is_empty() => route.iri.clone(),
                () if dataset.name == route.iri || self.entries.contains_key(&dataset.name) => {
                    route.full_address()
                }
                () => dataset.name.clone(),
            };
            self.add(iri, Some(route), checked, Some(dataset.clone()));
        }
        None
    }

    fn add(
        &mut self,
        mut iri: NamedNode,
        route: Option<&Route>,
        checked: &Checked<'a>,
        dataset: Option<Dataset>,
    ) {
        // One dataset's IRI may be the address of another's data.
        let is_same = |entry: &Entry| match (route, &entry.endpoint) {
            (Some(route), Some(_)) => {
                entry.service() == Some(service_of(&route.address.url))
                    && entry.graphs == route.graphs
            }
            (None, None) => entry.dumps == checked.dumps,
            _ => entry.addresses().all(|address| address.url.starts_with("file:")),
        };
        while self.entries.get(&iri).is_some_and(|entry| !is_same(entry)) {
            iri = NamedNode::new_unchecked(self.unique_name(iri.into_string()));
        }
        let entry = self.entries.entry(iri.clone()).or_insert_with(|| Entry {
            endpoint: route.map(|route| route.address.clone()),
            graphs: route.map(|route| route.graphs.clone()).unwrap_or_default(),
            may_be_file: self.documents.is_table,
            ..Entry::new(iri)
        });
        if let (Some(endpoint), Some(route)) = (&mut entry.endpoint, route) {
            endpoint.named_by = endpoint.named_by.min(route.address.named_by);
        }
        if entry.dumps.is_empty() {
            entry.dumps.clone_from(&checked.dumps);
        }
        entry.title = entry.title.take().or_else(|| self.triples.title(checked.listing.node));
        entry.datasets.extend(dataset);
    }

    fn skipped(&mut self, checked: &Checked<'a>) -> Option<Skipped> {
        let Listing { node, other_formats, other_services, .. } = &checked.listing;
        let pages = [text_of(node).into()]
            .into_iter()
            .chain(self.triples.texts(node, &["rdfs:seeAlso", "rdfs:isDefinedBy"]));
        let linked =
            pages.filter_map(|page: String| self.documents.linked.get(document_of(&page))).max();
        // The link was to a document, which gave the dataset under another name.
        if linked == Some(&None) && self.triples.is_bare(node) {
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
            .map(|url| format!("its service {:?} is not a SPARQL service", past_login(url)));
        let reasons = checked
            .refusals
            .iter()
            .cloned()
            .chain(formats)
            .chain(services)
            .chain(linked.cloned().flatten());
        let reason = Some(reasons.unique().take(5).join("; ")).filter(|reason| !reason.is_empty());
        let dataset = match node.is_blank_node() {
            true => self.unique_name(
                self.triples.title(node).unwrap_or("a dataset with no IRI or title".into()),
            ),
            false => text_of(&without_secrets(node)).into(),
        };
        Some(Skipped {
            dataset,
            reason: reason.unwrap_or("the catalog gives no endpoint and no dump for it".into()),
        })
    }

    fn finish(self, all: &[Checked<'a>]) -> Vec<Entry> {
        let (mut statuses, mut titles) = (HashMap::default(), HashMap::default());
        for Checked { listing, routes, .. } in all {
            let said = self.triples.texts(listing.node, &["schema:serverStatus"]);
            for route in routes {
                let status: &mut Option<bool> = statuses.entry(&route.address.url).or_default();
                *status = said.iter().map(|status| !status.contains("/Offline")).max().max(*status);
                if let Some(title) =
                    self.triples.title(listing.node).filter(|_| !listing.is_dataset)
                {
                    titles.entry(&route.address.url).or_insert(title);
                }
            }
        }
        let mut taken: HashSet<_> = self.entries.keys().cloned().collect();
        let finish = |(position, mut entry): (usize, Entry)| {
            let url = entry.endpoint.as_ref().map(|endpoint| &endpoint.url);
            let service_title =
                url.and_then(|url| titles.get(url)).filter(|_| entry.graphs.is_empty()).cloned();
            entry.is_online = url.and_then(|url| *statuses.get(url)?);
            if entry.datasets.len() > 1 && entry.endpoint.is_some() {
                // No one dataset's dump stands for them all. Each can stand for its own, once.
                entry.dumps.clear();
                for dataset in &mut entry.datasets {
                    let first_dump =
                        dataset.dumps.first().and_then(|dump| repair_iri(&dump.address.url));
                    dataset.name = first_dump
                        .filter(|_| dataset.node.is_blank_node())
                        .unwrap_or(dataset.name.clone());
                    if !taken.insert(dataset.name.clone()) {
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
