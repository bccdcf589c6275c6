//! Finds the datasets and services in a catalog's triples, with their endpoints, graphs and dumps.
//! It understands DCAT, VoID, schema.org and SPARQL service descriptions. Each dataset or service
//! becomes a [`Listing`], whose addresses are validated in a later step.

use super::content_kind::{ContentKind, HDT};
use super::triples::TripleIndex;
use super::vocabulary::{
    CATALOG_CLASSES, DATASET_CLASSES, DISTRIBUTION_PROPERTIES, DOWNLOAD_PROPERTIES,
    ENDPOINT_PROPERTIES, MEMBER_PROPERTIES, UNREADABLE,
};
use crate::rdf::read::{is_dump_name, is_rdf_name};
use crate::rdf::terms::text_of;
use itertools::Itertools;
use oxigraph::io::RdfFormat;
use oxigraph::model::Term;
use regex::Regex;
use std::sync::LazyLock;

const SERVICE_CLASSES: &[&str] = &["dcat:DataService", "sd:Service"];
/// The properties that state a distribution's format.
const FORMAT_PROPERTIES: &[&str] = &[
    "dcat:mediaType",
    "dcterms:format",
    "dce:format",
    "schema:encodingFormat",
    "schema:fileFormat",
    "dcat:compressFormat",
    "dcat:packageFormat",
];
/// The properties whose values are pieces of a dataset, though they may be typed as datasets.
const PIECE_PROPERTIES: &[&str] = &[
    "void:classPartition",
    "void:propertyPartition",
    "void:subset",
    "sd:graph",
    "sd:defaultGraph",
    "sd:defaultDataset",
];

/// Matches the names of protocols other than SPARQL.
static OTHER_PROTOCOL: LazyLock<Regex> = LazyLock::new(|| {
    let words = r"opengis|ogc|wms|wfs|wcs|wmts|csw|arcgis|openapis?|swagger|odata|graphql|oai|openarchives|soap|wsdl|rest|api|ckan";
    Regex::new(&format!(r"(?i)\b({words})\b")).expect("a valid pattern")
});

/// A SPARQL endpoint, as the catalog gives it.
pub(super) struct ListedEndpoint {
    pub url: String,
    /// The named graphs that hold the dataset. Empty if the dataset is the entire endpoint.
    pub graphs: Vec<String>,
}

/// A file that may hold a dataset's RDF, as the catalog gives it.
pub(super) struct ListedDump {
    pub url: String,
    /// The syntax that the catalog states.
    pub syntax: Option<RdfFormat>,
    /// Whether the file is known to be RDF. If not, it is fetched to find out.
    pub is_rdf: bool,
}

/// A dataset or a service as a catalog gives it, with its addresses not yet validated.
pub(super) struct Listing<'a> {
    pub node: &'a Term,
    /// `false` for a service, or any other node that only names an endpoint.
    pub is_dataset: bool,
    pub endpoints: Vec<ListedEndpoint>,
    pub dumps: Vec<ListedDump>,
    /// The URL and format name of each file that is RDF in a form that quadrat cannot read, such as
    /// HDT.
    pub unsupported_files: Vec<(String, String)>,
    /// The formats of the distributions that quadrat cannot read as RDF.
    pub other_formats: Vec<String>,
    /// The addresses of the services that do not speak SPARQL.
    pub other_services: Vec<String>,
}

impl Listing<'_> {
    /// Records that the file at `url` has a `format` that quadrat cannot read. `stated` is what the
    /// catalog says of the file.
    fn add_other_format(&mut self, format: String, stated: &ContentKind, url: String) {
        if format == HDT || stated.is_unread_archive(&url) {
            self.unsupported_files.push((url, format.clone()));
        }
        self.other_formats.push(format);
    }
}

fn mentions_sparql(text: &str) -> bool {
    text.to_ascii_lowercase().contains("sparql")
}

impl<'a> TripleIndex<'a> {
    /// A listing for each dataset, and for each other node that names an endpoint. Nodes that a
    /// status file marks as retired are skipped.
    pub fn listings(&self) -> Vec<Listing<'a>> {
        let members = self.subjects().flat_map(|node| {
            self.values(node, &[MEMBER_PROPERTIES, &["dcat:servesDataset"]].concat())
        });
        let nodes = self
            .subjects()
            .chain(members)
            .unique()
            .filter(|node| !node.is_literal() && text_of(node) != UNREADABLE);
        let listing = |node| {
            let is_dataset = self.is_dataset(node);
            (is_dataset || self.has(node, ENDPOINT_PROPERTIES))
                .then(|| self.listing(node, is_dataset))
        };
        nodes
            .filter_map(listing)
            .filter(|listing| !self.has_flag(listing.node, "qd:retired"))
            .collect()
    }

    /// Whether the catalog says where `node`'s data is.
    pub fn has_source(&self, node: &'a Term) -> bool {
        self.has(node, ENDPOINT_PROPERTIES)
            || self.has(node, DISTRIBUTION_PROPERTIES)
            || self.has(node, &["void:dataDump", "dcat:accessService"])
            || self.is_value_of(node, &["dcat:servesDataset"])
    }

    /// Whether `node` is a `void:subset` of some dataset, and not a linkset.
    fn is_subset(&self, node: &'a Term) -> bool {
        self.is_value_of(node, &["void:subset"]) && !self.is_a(node, &["void:Linkset"])
    }

    /// Whether `node` is a dataset, by its class or by the way it is used.
    pub fn is_dataset(&self, node: &'a Term) -> bool {
        // Some catalogs give a dataset and its distribution the same IRI.
        let is_distribution = self.is_value_of(node, DISTRIBUTION_PROPERTIES)
            && !self.has(node, DISTRIBUTION_PROPERTIES)
            && !self.is_value_of(node, MEMBER_PROPERTIES);
        if is_distribution || self.is_a(node, CATALOG_CLASSES) || self.has(node, MEMBER_PROPERTIES)
        {
            return false;
        } else if self.is_value_of(node, PIECE_PROPERTIES) || self.is_a(node, &["void:Linkset"]) {
            // A piece is a dataset only if its data can be reached apart from its parent's.
            let endpoints = |node| self.texts(node, ENDPOINT_PROPERTIES);
            let parent_endpoints =
                self.subjects_with(node, PIECE_PROPERTIES).flat_map(endpoints).collect_vec();
            return match &endpoints(node)[..] {
                [] if parent_endpoints.is_empty() => self.has_source(node),
                [] => {
                    self.is_subset(node) && (self.has_source(node) || !self.graphs(node).is_empty())
                }
                urls => {
                    !self.graphs(node).is_empty()
                        || urls.iter().any(|url| !parent_endpoints.contains(url))
                }
            };
        }
        self.is_a(node, DATASET_CLASSES)
            || self.is_value_of(node, MEMBER_PROPERTIES)
            || self.is_value_of(node, &["dcat:servesDataset"])
            || !self.is_a(node, SERVICE_CLASSES)
                && !self.is_value_of(node, &["dcat:accessService"])
                && (self.has(node, DISTRIBUTION_PROPERTIES)
                    || self.has(node, &["void:sparqlEndpoint", "void:dataDump"]))
    }

    /// Collects the endpoints and dumps of `node`, of its services and of its distributions.
    fn listing(&self, node: &'a Term, is_dataset: bool) -> Listing<'a> {
        let mut listing = Listing {
            node,
            is_dataset,
            endpoints: Vec::new(),
            dumps: Vec::new(),
            unsupported_files: Vec::new(),
            other_formats: Vec::new(),
            other_services: Vec::new(),
        };
        let graphs = if is_dataset { self.graphs(node) } else { Vec::new() };
        let services = self
            .subjects_with(node, &["dcat:servesDataset"])
            .chain(self.values(node, &["dcat:accessService"]));
        for service in [node].into_iter().chain(services) {
            self.add_service(service, &graphs, &mut listing);
        }
        if listing.endpoints.is_empty() && !graphs.is_empty() {
            for parent in self.subjects_with(node, &["void:subset"]) {
                self.add_service(parent, &graphs, &mut listing);
            }
        }
        for url in self.texts(node, &["void:dataDump"]) {
            match ContentKind::Rdf(None).refined_by_url(&url) {
                ContentKind::Other(name) => {
                    listing.add_other_format(name, &ContentKind::Rdf(None), url)
                }
                _ => listing.dumps.push(ListedDump { url, syntax: None, is_rdf: true }),
            }
        }
        let mut distributions = self.values(node, DISTRIBUTION_PROPERTIES);
        let parts = self.values(node, &["dcterms:hasPart"]).into_iter();
        distributions.extend(parts.filter(|part| self.is_a(part, &["dcat:Distribution"])));
        if is_dataset
            && (self.has(node, DOWNLOAD_PROPERTIES) || self.has(node, &["dcat:accessURL"]))
        {
            distributions.push(node);
        }
        let unknown_urls = distributions
            .into_iter()
            .flat_map(|distribution| self.add_distribution(distribution, &graphs, &mut listing));
        let unknown_urls = unknown_urls.collect_vec();
        // An access URL of no stated format is mostly a web page, so it is only a last resort.
        if listing.endpoints.is_empty()
            && listing.dumps.is_empty()
            && listing.other_formats.is_empty()
        {
            listing.dumps = unknown_urls;
        }
        listing
    }

    /// The named graphs that `node` consists of. Empty if it has a default graph, since it is then
    /// the entire endpoint.
    fn graphs(&self, node: &Term) -> Vec<String> {
        if self.has(node, &["sd:defaultGraph"]) {
            return Vec::new();
        }
        let names_of = |graph: &Term| {
            let names = self.texts(graph, &["sd:name"]);
            if names.is_empty() && !graph.is_blank_node() {
                return vec![text_of(graph).trim().into()];
            }
            names
        };
        let named = self.values(node, &["sd:namedGraph"]).into_iter().flat_map(names_of);
        self.texts(node, &["sd:name"]).into_iter().chain(named).collect()
    }

    /// Adds the URLs of `service` to `listing`: as endpoints if they speak SPARQL, and otherwise as
    /// other services.
    fn add_service(&self, service: &'a Term, graphs: &[String], listing: &mut Listing<'a>) {
        let sparql_urls = self.texts(service, &["void:sparqlEndpoint", "sd:endpoint"]);
        for url in self.texts(service, ENDPOINT_PROPERTIES) {
            if sparql_urls.contains(&url) || self.speaks_sparql(service, &url) {
                listing.endpoints.push(ListedEndpoint { url, graphs: graphs.into() });
            } else {
                listing.other_services.push(url);
            }
        }
    }

    /// Adds the endpoints and dumps of `distribution` to `listing`. Returns the access URLs whose
    /// content is unknown, which are not added.
    fn add_distribution(
        &self,
        distribution: &'a Term,
        dataset_graphs: &[String],
        listing: &mut Listing<'a>,
    ) -> Vec<ListedDump> {
        let mut graphs = self.graphs(distribution);
        if graphs.is_empty() {
            graphs = dataset_graphs.into();
        }
        let services_before = listing.endpoints.len() + listing.other_services.len();
        for service in
            [distribution].into_iter().chain(self.values(distribution, &["dcat:accessService"]))
        {
            self.add_service(service, &graphs, listing);
        }
        let has_service = listing.endpoints.len() + listing.other_services.len() > services_before;
        let mut stated = ContentKind::stated(&self.formats(distribution));
        let protocols = self.texts(distribution, &["dcterms:conformsTo", "schema:usageInfo"]);
        if protocols.iter().any(|protocol| mentions_sparql(protocol))
            && !self.has(distribution, &["dcat:downloadURL"])
        {
            stated = ContentKind::Endpoint;
        }
        let downloads = self.texts(distribution, DOWNLOAD_PROPERTIES);
        let mut access_urls = self.texts(distribution, &["dcat:accessURL"]);
        // Some catalogs give the file itself as the distribution.
        if self.is_undescribed(distribution) && is_dump_name(&text_of(distribution)) {
            access_urls.push(text_of(distribution).into());
        }
        // Beside a download or a service, an access URL is a page about it, unless it is an
        // endpoint.
        let is_endpoint = |url: &String| stated.refined_by_url(url) == ContentKind::Endpoint;
        let has_endpoint = has_service || downloads.iter().any(is_endpoint);
        access_urls.retain(|url| match is_endpoint(url) {
            true => !has_endpoint,
            false => downloads.is_empty() && (!has_service || is_dump_name(url)),
        });
        let mut unknown_urls = Vec::new();
        let download_count = downloads.len();
        for (position, url) in downloads.into_iter().chain(access_urls).enumerate() {
            let is_download = position < download_count;
            let has_dump_name = is_dump_name(url.split('?').next().unwrap_or_default());
            match stated.refined_by_url(&url) {
                ContentKind::Endpoint if has_dump_name => {
                    listing.dumps.push(ListedDump { url, syntax: None, is_rdf: false })
                }
                ContentKind::Endpoint => {
                    listing.endpoints.push(ListedEndpoint { url, graphs: graphs.clone() })
                }
                ContentKind::Rdf(syntax) => listing.dumps.push(ListedDump {
                    url,
                    syntax,
                    is_rdf: is_download || has_dump_name,
                }),
                ContentKind::Other(name) => listing.add_other_format(name, &stated, url),
                ContentKind::Unknown if !is_download && !has_dump_name && !is_rdf_name(&url) => {
                    unknown_urls.push(ListedDump { url, syntax: None, is_rdf: false })
                }
                ContentKind::Compressed | ContentKind::Unknown => {
                    listing.dumps.push(ListedDump { url, syntax: None, is_rdf: false })
                }
            }
        }
        unknown_urls
    }

    /// The stated formats of `distribution`. Each may be text, an IRI, or a node with a label.
    fn formats(&self, distribution: &Term) -> Vec<String> {
        let nodes = self.values(distribution, FORMAT_PROPERTIES).into_iter();
        let labels = nodes.flat_map(|node| {
            self.texts(node, &["rdf:value", "rdfs:label", "skos:prefLabel", "dcterms:title"])
        });
        labels.chain(self.texts(distribution, FORMAT_PROPERTIES)).collect()
    }

    /// Whether `service` at `url` should be treated as a SPARQL endpoint. A known protocol in
    /// `dcterms:conformsTo` decides. Otherwise the URL and the rest of the description do, and with
    /// no sign either way the result is `true`.
    fn speaks_sparql(&self, service: &'a Term, url: &str) -> bool {
        let standards = self.texts(service, &["dcterms:conformsTo"]).join(" ");
        if mentions_sparql(&standards) || OTHER_PROTOCOL.is_match(&standards) {
            return mentions_sparql(&standards);
        }
        let edges = self.edges(service, |name| name != "dcat:servesDataset");
        let description = edges.map(|edge| text_of(edge.node)).join(" ");
        mentions_sparql(&description)
            || standards.is_empty()
                && !OTHER_PROTOCOL.is_match(url)
                && !description.contains("openapi")
    }
}
