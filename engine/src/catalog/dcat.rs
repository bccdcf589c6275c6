//! Finds datasets, with their endpoints, graphs and dumps, in DCAT, VoID, schema.org and service
//! descriptions.

use super::format::{Format, HDT};
use super::salvage::UNREADABLE;
use super::triples::Triples;
use crate::rdf::read::{is_dump_name, is_rdf_name};
use crate::rdf::terms::text_of;
use itertools::Itertools;
use oxigraph::io::RdfFormat;
use oxigraph::model::Term;
use regex::Regex;
use std::sync::LazyLock;

/// The properties that name an endpoint.
pub(super) const ENDPOINTS: &[&str] = &["void:sparqlEndpoint", "sd:endpoint", "dcat:endpointURL"];
const DOWNLOADS: &[&str] = &["dcat:downloadURL", "schema:contentUrl"];
pub(super) const DISTRIBUTIONS: &[&str] = &["dcat:distribution", "schema:distribution"];
/// The properties by which a catalog lists a dataset.
pub(super) const MEMBERS: &[&str] = &["dcat:dataset", "schema:dataset"];
pub(super) const DATASETS: &[&str] = &["dcat:Dataset", "void:Dataset", "schema:Dataset"];
pub(super) const CATALOGS: &[&str] = &["dcat:Catalog", "schema:DataCatalog"];
const SERVICES: &[&str] = &["dcat:DataService", "sd:Service"];
const FORMATS: &[&str] = &[
    "dcat:mediaType",
    "dcterms:format",
    "dce:format",
    "schema:encodingFormat",
    "schema:fileFormat",
    "dcat:compressFormat",
    "dcat:packageFormat",
];
/// The properties whose values are pieces of a dataset, though VoID calls them datasets.
const PIECES: &[&str] = &[
    "void:classPartition",
    "void:propertyPartition",
    "void:subset",
    "sd:graph",
    "sd:defaultGraph",
    "sd:defaultDataset",
];

/// Words that stand for another protocol.
static OTHER_PROTOCOL: LazyLock<Regex> = LazyLock::new(|| {
    let words = r"opengis|ogc|wms|wfs|wcs|wmts|csw|arcgis|openapis?|swagger|odata|graphql|oai|openarchives|soap|wsdl|rest|api|ckan";
    Regex::new(&format!(r"(?i)\b({words})\b")).expect("a valid pattern")
});

/// Whether the values of the property `name` may be fetched or asked.
pub(super) fn names_address(name: &str) -> bool {
    ENDPOINTS.contains(&name)
        || DOWNLOADS.contains(&name)
        || ["dcat:accessURL", "void:dataDump"].contains(&name)
}

pub(super) struct ListedEndpoint {
    pub url: String,
    pub graphs: Vec<String>,
}

pub(super) struct ListedDump {
    pub url: String,
    pub syntax: Option<RdfFormat>,
    pub is_rdf: bool,
}

/// A dataset or a service as a catalog gives it, with its addresses not yet checked.
pub(super) struct Listing<'a> {
    pub node: &'a Term,
    pub is_dataset: bool,
    pub endpoints: Vec<ListedEndpoint>,
    pub dumps: Vec<ListedDump>,
    /// Its files that are RDF in a form that is not read, with the name of that form.
    pub unread: Vec<(String, String)>,
    /// The formats of its distributions that are not RDF.
    pub other_formats: Vec<String>,
    /// The addresses of its services that do not speak SPARQL.
    pub other_services: Vec<String>,
}

impl Listing<'_> {
    fn add_other(&mut self, format: String, stated: &Format, url: String) {
        if format == HDT || stated.is_unread_archive(&url) {
            self.unread.push((url, format.clone()));
        }
        self.other_formats.push(format);
    }
}

fn says_sparql(text: &str) -> bool {
    text.to_ascii_lowercase().contains("sparql")
}

impl<'a> Triples<'a> {
    /// Its datasets, and the nodes that name an endpoint but are none.
    pub fn listings(&self) -> Vec<Listing<'a>> {
        let members = self
            .subjects()
            .flat_map(|node| self.values(node, &[MEMBERS, &["dcat:servesDataset"]].concat()));
        let nodes = self
            .subjects()
            .chain(members)
            .unique()
            .filter(|node| !node.is_literal() && text_of(node) != UNREADABLE);
        let listing = |node| {
            let is_dataset = self.is_dataset(node);
            (is_dataset || self.has(node, ENDPOINTS)).then(|| self.listing(node, is_dataset))
        };
        nodes
            .filter_map(listing)
            .filter(|listing| !self.is_set(listing.node, "qd:retired"))
            .collect()
    }

    /// Whether anything is said of where `node`'s data is.
    pub fn has_source(&self, node: &'a Term) -> bool {
        self.has(node, ENDPOINTS)
            || self.has(node, DISTRIBUTIONS)
            || self.has(node, &["void:dataDump", "dcat:accessService"])
            || self.is_value_of(node, &["dcat:servesDataset"])
    }

    fn is_subset(&self, node: &'a Term) -> bool {
        self.is_value_of(node, &["void:subset"]) && !self.is_a(node, &["void:Linkset"])
    }

    pub fn is_dataset(&self, node: &'a Term) -> bool {
        // Some catalogs give a dataset and its distribution the same IRI.
        let is_distribution = self.is_value_of(node, DISTRIBUTIONS)
            && !self.has(node, DISTRIBUTIONS)
            && !self.is_value_of(node, MEMBERS);
        if is_distribution || self.is_a(node, CATALOGS) || self.has(node, MEMBERS) {
            return false;
        } else if self.is_value_of(node, PIECES) || self.is_a(node, &["void:Linkset"]) {
            // A piece counts only where it can be measured apart from the whole.
            let endpoints = |node| self.texts(node, ENDPOINTS);
            let of_wholes = self.referrers(node, PIECES).flat_map(endpoints).collect_vec();
            return match &endpoints(node)[..] {
                [] if of_wholes.is_empty() => self.has_source(node),
                [] => {
                    self.is_subset(node) && (self.has_source(node) || !self.graphs(node).is_empty())
                }
                urls => {
                    !self.graphs(node).is_empty() || urls.iter().any(|url| !of_wholes.contains(url))
                }
            };
        }
        self.is_a(node, DATASETS)
            || self.is_value_of(node, MEMBERS)
            || self.is_value_of(node, &["dcat:servesDataset"])
            || !self.is_a(node, SERVICES)
                && !self.is_value_of(node, &["dcat:accessService"])
                && (self.has(node, DISTRIBUTIONS)
                    || self.has(node, &["void:sparqlEndpoint", "void:dataDump"]))
    }

    fn listing(&self, node: &'a Term, is_dataset: bool) -> Listing<'a> {
        let mut listing = Listing {
            node,
            is_dataset,
            endpoints: Vec::new(),
            dumps: Vec::new(),
            unread: Vec::new(),
            other_formats: Vec::new(),
            other_services: Vec::new(),
        };
        let graphs = if is_dataset { self.graphs(node) } else { Vec::new() };
        let services = self
            .referrers(node, &["dcat:servesDataset"])
            .chain(self.values(node, &["dcat:accessService"]));
        for service in [node].into_iter().chain(services) {
            self.add_service(service, &graphs, &mut listing);
        }
        if listing.endpoints.is_empty() && !graphs.is_empty() {
            for whole in self.referrers(node, &["void:subset"]) {
                self.add_service(whole, &graphs, &mut listing);
            }
        }
        for url in self.texts(node, &["void:dataDump"]) {
            match Format::Rdf(None).at(&url) {
                Format::Other(name) => listing.add_other(name, &Format::Rdf(None), url),
                _ => listing.dumps.push(ListedDump { url, syntax: None, is_rdf: true }),
            }
        }
        let mut distributions = self.values(node, DISTRIBUTIONS);
        let parts = self.values(node, &["dcterms:hasPart"]).into_iter();
        distributions.extend(parts.filter(|part| self.is_a(part, &["dcat:Distribution"])));
        if is_dataset && (self.has(node, DOWNLOADS) || self.has(node, &["dcat:accessURL"])) {
            distributions.push(node);
        }
        let vague = distributions
            .into_iter()
            .flat_map(|distribution| self.add_distribution(distribution, &graphs, &mut listing));
        let vague = vague.collect_vec();
        // An access URL of no stated format is mostly a web page, so it is tried only as a last resort.
        if listing.endpoints.is_empty()
            && listing.dumps.is_empty()
            && listing.other_formats.is_empty()
        {
            listing.dumps = vague;
        }
        listing
    }

    /// The graphs that `node` consists of. With a default graph, it is the whole endpoint.
    fn graphs(&self, node: &Term) -> Vec<String> {
        if self.has(node, &["sd:defaultGraph"]) {
            return Vec::new();
        }
        let named = self.values(node, &["sd:namedGraph"]).into_iter().flat_map(|graph| match self
            .texts(graph, &["sd:name"])
        {
            names if names.is_empty() && !graph.is_blank_node() => {
                vec![text_of(graph).trim().into()]
            }
            names => names,
        });
        self.texts(node, &["sd:name"]).into_iter().chain(named).collect()
    }

    fn add_service(&self, service: &'a Term, graphs: &[String], listing: &mut Listing<'a>) {
        let sure = self.texts(service, &ENDPOINTS[..2]);
        for url in self.texts(service, ENDPOINTS) {
            if sure.contains(&url) || self.speaks_sparql(service, &url) {
                listing.endpoints.push(ListedEndpoint { url, graphs: graphs.into() });
            } else {
                listing.other_services.push(url);
            }
        }
    }

    /// Adds what `distribution` is known to be, and gives the addresses of which nothing is known.
    fn add_distribution(
        &self,
        distribution: &'a Term,
        graphs: &[String],
        listing: &mut Listing<'a>,
    ) -> Vec<ListedDump> {
        let graphs = Some(self.graphs(distribution))
            .filter(|named| !named.is_empty())
            .unwrap_or(graphs.into());
        let before = listing.endpoints.len() + listing.other_services.len();
        for service in
            [distribution].into_iter().chain(self.values(distribution, &["dcat:accessService"]))
        {
            self.add_service(service, &graphs, listing);
        }
        let has_service = listing.endpoints.len() + listing.other_services.len() > before;
        let mut stated = Format::stated(&self.formats(distribution));
        let protocols = self.texts(distribution, &["dcterms:conformsTo", "schema:usageInfo"]);
        if protocols.iter().any(|protocol| says_sparql(protocol))
            && !self.has(distribution, &["dcat:downloadURL"])
        {
            stated = Format::Endpoint;
        }
        let (downloads, mut accesses) =
            (self.texts(distribution, DOWNLOADS), self.texts(distribution, &["dcat:accessURL"]));
        // Some catalogs give the file itself as the distribution.
        if self.is_bare(distribution) && is_dump_name(&text_of(distribution)) {
            accesses.push(text_of(distribution).into());
        }
        // Beside a download or a service, an access URL is a page about it, unless it is an endpoint.
        let is_endpoint = |url: &String| stated.at(url) == Format::Endpoint;
        let has_endpoint = has_service || downloads.iter().any(is_endpoint);
        accesses.retain(|url| match is_endpoint(url) {
            true => !has_endpoint,
            false => downloads.is_empty() && (!has_service || is_dump_name(url)),
        });
        let mut vague = Vec::new();
        for (url, is_download) in downloads
            .into_iter()
            .map(|url| (url, true))
            .chain(accesses.into_iter().map(|url| (url, false)))
        {
            let is_named = is_dump_name(url.split('?').next().unwrap_or_default());
            match stated.at(&url) {
                Format::Endpoint if is_named => {
                    listing.dumps.push(ListedDump { url, syntax: None, is_rdf: false })
                }
                Format::Endpoint => {
                    listing.endpoints.push(ListedEndpoint { url, graphs: graphs.clone() })
                }
                Format::Rdf(syntax) => {
                    listing.dumps.push(ListedDump { url, syntax, is_rdf: is_download || is_named })
                }
                Format::Other(name) => listing.add_other(name, &stated, url),
                Format::Unknown if !is_download && !is_named && !is_rdf_name(&url) => {
                    vague.push(ListedDump { url, syntax: None, is_rdf: false })
                }
                Format::Packed | Format::Unknown => {
                    listing.dumps.push(ListedDump { url, syntax: None, is_rdf: false })
                }
            }
        }
        vague
    }

    /// A format may be text, an IRI, or a node with a label.
    fn formats(&self, distribution: &Term) -> Vec<String> {
        let nodes = self.values(distribution, FORMATS).into_iter();
        let labels = nodes.flat_map(|node| {
            self.texts(node, &["rdf:value", "rdfs:label", "skos:prefLabel", "dcterms:title"])
        });
        labels.chain(self.texts(distribution, FORMATS)).collect()
    }

    /// What a service says of its protocol decides. If it says nothing, its URL and the rest of
    /// its description do, and with no sign either way it is tried.
    fn speaks_sparql(&self, service: &'a Term, url: &str) -> bool {
        let standards = self.texts(service, &["dcterms:conformsTo"]).join(" ");
        if says_sparql(&standards) || OTHER_PROTOCOL.is_match(&standards) {
            return says_sparql(&standards);
        }
        let about = self.edges(service, |name| name != "dcat:servesDataset");
        let description = about.map(|edge| text_of(edge.node)).join(" ");
        says_sparql(&description)
            || standards.is_empty()
                && !OTHER_PROTOCOL.is_match(url)
                && !description.contains("openapi")
    }
}
