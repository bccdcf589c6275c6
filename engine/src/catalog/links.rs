//! The further documents of a catalog: its next page, and the descriptions that it only links to.

use super::dcat::{CATALOGS, DATASETS, DISTRIBUTIONS, MEMBERS};
use super::triples::Triples;
use crate::rdf::prefixes::KGI;
use crate::rdf::read::{is_dump_name, is_rdf_name};
use crate::rdf::terms::text_of;
use itertools::Itertools;
use oxigraph::model::Term;
use url::Url;

const DESCRIBED_BY: &[&str] = &["rdfs:seeAlso", "rdfs:isDefinedBy", "foaf:isPrimaryTopicOf"];

/// What a page says of the sequence that it is in.
pub(super) struct Paging {
    pub next: Vec<String>,
    pub total: Option<usize>,
    pub datasets: Vec<Term>,
}

/// The address of the document that `iri` is in.
pub(super) fn document_of(iri: &str) -> &str {
    iri.split('#').next().unwrap_or(iri)
}

impl<'a> Triples<'a> {
    pub fn paging(&self, base: &str) -> Paging {
        let texts =
            |names: &'static [&str]| self.subjects().flat_map(|node| self.texts(node, names));
        let resolved = |link: String| Some(Url::parse(base).ok()?.join(&link).ok()?.into());
        Paging {
            next: texts(&["hydra:next", "hydra:nextPage"]).filter_map(resolved).collect(),
            total: texts(&["hydra:totalItems"]).filter_map(|total| total.parse().ok()).max(),
            datasets: self
                .subjects()
                .chain(self.members())
                .filter(|node| self.is_a(node, DATASETS) || self.is_value_of(node, MEMBERS))
                .cloned()
                .collect(),
        }
    }

    fn members(&self) -> impl Iterator<Item = &'a Term> {
        self.subjects().flat_map(|node| self.values(node, MEMBERS))
    }

    /// Whether nothing is said of `node` but its class.
    pub fn is_bare(&self, node: &Term) -> bool {
        self.edges(node, |name| name != "rdf:type").next().is_none()
    }

    /// The distributions of which there is only an IRI, which is that of an RDF file.
    pub fn bare_files(&self) -> Vec<String> {
        let distributions = self.subjects().flat_map(|node| self.values(node, DISTRIBUTIONS));
        let iris =
            distributions.filter(|node| self.is_bare(node)).map(|node| text_of(node).into_owned());
        iris.filter(|iri| is_rdf_name(document_of(iri))).unique().collect()
    }

    /// The documents that should describe what is listed here and not described. `root` is the
    /// catalog's address.
    pub fn links(&self, root: &str, is_new: impl Fn(&str) -> bool) -> Vec<String> {
        let origin = |iri: &str| Url::parse(iri).ok().map(|url| url.origin());
        let mut links = Vec::new();
        for node in self.subjects() {
            let is_catalog = self.is_a(node, CATALOGS);
            let mut listed =
                self.values(node, &[MEMBERS, &["dcat:catalog", "dcat:service"]].concat());
            if is_catalog {
                listed.extend(self.values(node, &["dcterms:hasPart"]));
                let records = self.values(node, &["dcat:record"]).into_iter();
                listed
                    .extend(records.flat_map(|record| self.values(record, &["foaf:primaryTopic"])));
                // The dump of a catalog holds its descriptions, so it is read before any other link.
                let mut dumps = self.texts(node, &["void:dataDump"]);
                dumps.retain(|url| is_rdf_name(url) && is_new(url));
                if !dumps.is_empty() && listed.iter().all(|member| self.is_bare(member)) {
                    return dumps;
                }
            }
            for member in listed
                .into_iter()
                .filter(|member| !self.has_source(member) && !self.has(member, MEMBERS))
            {
                let (iri, pages) = (text_of(member), self.texts(member, DESCRIBED_BY));
                let is_stub = !self.has(member, &["dcterms:description", "schema:description"]);
                let is_near = is_rdf_name(document_of(&iri)) || origin(&iri) == origin(root);
                match pages.into_iter().filter(|page| is_stub || is_rdf_name(page)).collect_vec() {
                    pages if !pages.is_empty() => links.extend(pages),
                    _ if self.is_bare(member) || is_stub && is_near => links.push(iri.into()),
                    _ => {}
                }
            }
            let parts =
                self.values(node, &[DISTRIBUTIONS, &["dcat:accessService"]].concat()).into_iter();
            let parts =
                parts.filter(|part| self.is_bare(part)).map(|part| text_of(part).into_owned());
            links.extend(parts.filter(|iri| !is_dump_name(iri)));
        }
        let is_fetchable = |iri: &String| {
            ["http://", "https://", "file:"].iter().any(|scheme| iri.starts_with(scheme))
                && !iri.starts_with(KGI)
        };
        links
            .into_iter()
            .filter(is_fetchable)
            .map(|iri| document_of(&iri).to_owned())
            .filter(|iri| is_new(iri))
            .unique()
            .collect()
    }
}
