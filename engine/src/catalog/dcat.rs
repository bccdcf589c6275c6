//! Finds endpoints and dumps in DCAT, VoID and service descriptions.

use super::Listing;
use crate::store::terms::{best_text, text_of};
use crate::store::{Quads, is_rdf_name};
use foldhash::HashMap;
use itertools::Itertools;
use oxigraph::model::Term;
use regex::Regex;
use std::sync::LazyLock;

const SPARQL_ENDPOINT: &str = "http://rdfs.org/ns/void#sparqlEndpoint";
const DATA_DUMP: &str = "http://rdfs.org/ns/void#dataDump";
const SD_ENDPOINT: &str = "http://www.w3.org/ns/sparql-service-description#endpoint";
const ENDPOINT_URL: &str = "http://www.w3.org/ns/dcat#endpointURL";
/// The properties that name an endpoint.
pub(super) const ADDRESSES: [&str; 3] = [SPARQL_ENDPOINT, SD_ENDPOINT, ENDPOINT_URL];
const DISTRIBUTION: &str = "http://www.w3.org/ns/dcat#distribution";
const DOWNLOAD_URL: &str = "http://www.w3.org/ns/dcat#downloadURL";
const ACCESS_SERVICE: &str = "http://www.w3.org/ns/dcat#accessService";
const SERVES_DATASET: &str = "http://www.w3.org/ns/dcat#servesDataset";
const CONFORMS_TO: &str = "http://purl.org/dc/terms/conformsTo";
const TITLE: &str = "http://purl.org/dc/terms/title";
const SERVER_STATUS: &str = "https://schema.org/serverStatus";
const HARVESTED: &str = "urn:quadrat:harvested";
const RETIRED: &str = "urn:quadrat:retired";

/// Words that stand for another protocol.
static OTHER_PROTOCOL: LazyLock<Regex> = LazyLock::new(|| {
    let words = r"opengis|ogc|wms|wfs|wcs|wmts|csw|arcgis|openapis?|swagger|odata|graphql|oai|openarchives|soap|wsdl|rest|api|ckan";
    Regex::new(&format!(r"(?i)\b({words})\b")).expect("a valid pattern")
});

#[derive(Default)]
struct Graph<'a> {
    properties: HashMap<&'a Term, Vec<(&'a str, &'a Term)>>,
    referrers: HashMap<(&'a str, &'a Term), Vec<&'a Term>>,
}

/// What `quads` list, and the URLs of their services that do not speak SPARQL.
pub(super) fn listings(quads: &Quads) -> (Vec<Listing>, Vec<String>) {
    let triples = || {
        quads.triples().filter_map(|[subject, property, object]| match property {
            Term::NamedNode(property) => Some((subject, property.as_str(), object)),
            _ => None,
        })
    };
    let mut graph = Graph::default();
    for (subject, property, object) in triples() {
        graph.properties.entry(subject).or_default().push((property, object));
        if [ACCESS_SERVICE, DISTRIBUTION].contains(&property) {
            graph.referrers.entry((property, object)).or_default().push(subject);
        }
    }
    let (mut listings, mut others, mut served) =
        (Vec::new(), Vec::new(), foldhash::HashSet::default());
    for (subject, property, object) in triples() {
        let is_set = |flag| graph.values(subject, flag).any(|value| text_of(value) == "true");
        if !ADDRESSES.contains(&property) {
            continue;
        }
        if is_set(RETIRED) {
            served.insert(subject);
            continue;
        }
        let address = text_of(object).into_owned();
        if property == ENDPOINT_URL && !graph.speaks_sparql(subject, &address) {
            others.push(address);
            continue;
        }
        let datasets = graph.datasets_of(subject);
        let dumps = datasets.iter().flat_map(|dataset| graph.dumps(dataset)).unique().collect();
        let statuses = graph.values(subject, SERVER_STATUS).map(text_of).collect_vec();
        listings.push(Listing {
            address,
            dumps,
            title: graph.title(&datasets),
            is_online: statuses.iter().map(|status| !status.contains("/Offline")).max(),
            is_harvested: is_set(HARVESTED),
        });
        served.extend(datasets);
    }
    // A dataset that has only a file on this machine is that file.
    let datasets =
        triples().filter(|(_, property, _)| [DATA_DUMP, DISTRIBUTION].contains(property));
    for dataset in
        datasets.map(|(dataset, ..)| dataset).unique().filter(|dataset| !served.contains(dataset))
    {
        let files = graph.dumps(dataset).into_iter().filter(|dump| dump.starts_with("file:"));
        let title = graph.title(&[dataset]);
        listings.extend(files.map(|address| Listing {
            address,
            title: title.clone(),
            ..Listing::default()
        }));
    }
    let listed: foldhash::HashSet<_> = listings.iter().map(|listing| &listing.address).collect();
    others.retain(|address| !listed.contains(address));
    (listings, others)
}

impl<'a> Graph<'a> {
    fn values(&self, subject: &Term, property: &'a str) -> impl Iterator<Item = &'a Term> {
        let properties = self.properties.get(subject).into_iter().flatten();
        properties.filter(move |(known, _)| *known == property).map(|(_, value)| *value)
    }

    fn title(&self, datasets: &[&Term]) -> Option<String> {
        datasets.iter().find_map(|dataset| best_text(self.values(dataset, TITLE)))
    }

    /// What a service says of its protocol decides. If it says nothing, its URL and the rest of
    /// its description do, and with no sign either way it is tried.
    fn speaks_sparql(&self, service: &Term, url: &str) -> bool {
        let says_sparql = |text: &str| text.to_ascii_lowercase().contains("sparql");
        let standards = self.values(service, CONFORMS_TO).map(text_of).join(" ");
        if says_sparql(&standards) || OTHER_PROTOCOL.is_match(&standards) {
            return says_sparql(&standards);
        }
        let description =
            self.properties[service].iter().map(|(_, value)| text_of(value)).join(" ");
        says_sparql(&description)
            || standards.is_empty()
                && !OTHER_PROTOCOL.is_match(url)
                && !description.contains("openapi")
    }

    /// `subject` itself, and the datasets that it serves.
    fn datasets_of(&self, subject: &'a Term) -> Vec<&'a Term> {
        let referrers =
            |property, term| self.referrers.get(&(property, term)).into_iter().flatten().copied();
        let accessed = referrers(ACCESS_SERVICE, subject).chain([subject]);
        let distributed = accessed.flat_map(|term| referrers(DISTRIBUTION, term).chain([term]));
        distributed.chain(self.values(subject, SERVES_DATASET)).unique().collect()
    }

    /// The files that make up `dataset`: all of VoID's, or those of DCAT's first distribution in RDF.
    fn dumps(&self, dataset: &Term) -> Vec<String> {
        let addresses = |subject, property| {
            self.values(subject, property).map(|term| text_of(term).trim().to_owned()).collect_vec()
        };
        let is_rdf = |distribution: &&Term| {
            let description = self.properties.get(distribution).into_iter().flatten();
            description.map(|(_, value)| text_of(value).to_ascii_lowercase()).any(|text| {
                is_rdf_name(&text)
                    || ["turtle", "n-triples", "n-quads", "trig", "rdf+xml", "ld+json"]
                        .iter()
                        .any(|name| text.contains(name))
            })
        };
        let distributions =
            self.values(dataset, DISTRIBUTION).filter(is_rdf).map(|d| addresses(d, DOWNLOAD_URL));
        (std::iter::once(addresses(dataset, DATA_DUMP)).chain(distributions))
            .find(|files| !files.is_empty())
            .unwrap_or_default()
    }
}
