//! Finds the links from a catalog to its further documents: its next page, and the descriptions of
//! datasets that it only names. The catalog's reader fetches them.

use super::triples::TripleIndex;
use super::vocabulary::{
    CATALOG_CLASSES, DATASET_CLASSES, DISTRIBUTION_PROPERTIES, MEMBER_PROPERTIES,
};
use crate::rdf::prefixes::KGI;
use crate::rdf::read::{is_dump_name, is_rdf_name};
use crate::rdf::terms::text_of;
use itertools::Itertools;
use oxigraph::model::Term;
use url::Url;

/// The properties that link a node to a document about it.
const DESCRIBED_BY: &[&str] = &["rdfs:seeAlso", "rdfs:isDefinedBy", "foaf:isPrimaryTopicOf"];

/// The Hydra paging information on one page of a catalog.
pub(super) struct HydraPage {
    /// The absolute URLs that the page gives for the next page.
    pub next: Vec<String>,
    /// The number of datasets that all the pages are said to have.
    pub total: Option<usize>,
    /// The datasets on this page.
    pub datasets: Vec<Term>,
}

/// `iri` without its fragment.
pub(super) fn document_of(iri: &str) -> &str {
    iri.split('#').next().unwrap_or(iri)
}

impl<'a> TripleIndex<'a> {
    /// Reads the paging information of a page that came from `base`.
    pub fn hydra_page(&self, base: &str) -> HydraPage {
        let texts =
            |names: &'static [&str]| self.subjects().flat_map(|node| self.texts(node, names));
        let resolved = |link: String| Some(Url::parse(base).ok()?.join(&link).ok()?.into());
        HydraPage {
            next: texts(&["hydra:next", "hydra:nextPage"]).filter_map(resolved).collect(),
            total: texts(&["hydra:totalItems"]).filter_map(|total| total.parse().ok()).max(),
            datasets: self
                .subjects()
                .chain(self.members())
                .filter(|node| {
                    self.is_a(node, DATASET_CLASSES) || self.is_value_of(node, MEMBER_PROPERTIES)
                })
                .cloned()
                .collect(),
        }
    }

    /// The nodes that some catalog lists as its datasets.
    fn members(&self) -> impl Iterator<Item = &'a Term> {
        self.subjects().flat_map(|node| self.values(node, MEMBER_PROPERTIES))
    }

    /// The IRIs of the distributions that have no description, and are named like an RDF file.
    pub fn undescribed_rdf_distributions(&self) -> Vec<String> {
        let distributions =
            self.subjects().flat_map(|node| self.values(node, DISTRIBUTION_PROPERTIES));
        let iris = distributions
            .filter(|node| self.is_undescribed(node))
            .map(|node| text_of(node).into_owned());
        iris.filter(|iri| is_rdf_name(document_of(iri))).unique().collect()
    }

    /// The URLs of the documents that should describe the nodes that are listed here but not
    /// described. `root` is the catalog's address, and `is_new` says whether a URL is yet to be
    /// read.
    pub fn description_links(&self, root: &str, is_new: impl Fn(&str) -> bool) -> Vec<String> {
        let origin = |iri: &str| Url::parse(iri).ok().map(|url| url.origin());
        let mut links = Vec::new();
        for node in self.subjects() {
            let is_catalog = self.is_a(node, CATALOG_CLASSES);
            let mut listed =
                self.values(node, &[MEMBER_PROPERTIES, &["dcat:catalog", "dcat:service"]].concat());
            if is_catalog {
                listed.extend(self.values(node, &["dcterms:hasPart"]));
                let records = self.values(node, &["dcat:record"]).into_iter();
                listed
                    .extend(records.flat_map(|record| self.values(record, &["foaf:primaryTopic"])));
                // A catalog's dump holds its descriptions, so it is read before any other link.
                let mut dumps = self.texts(node, &["void:dataDump"]);
                dumps.retain(|url| is_rdf_name(url) && is_new(url));
                if !dumps.is_empty() && listed.iter().all(|member| self.is_undescribed(member)) {
                    return dumps;
                }
            }
            for member in listed
                .into_iter()
                .filter(|member| !self.has_source(member) && !self.has(member, MEMBER_PROPERTIES))
            {
                let (iri, pages) = (text_of(member), self.texts(member, DESCRIBED_BY));
                let is_stub = !self.has(member, &["dcterms:description", "schema:description"]);
                let is_likely_description =
                    is_rdf_name(document_of(&iri)) || origin(&iri) == origin(root);
                match pages.into_iter().filter(|page| is_stub || is_rdf_name(page)).collect_vec() {
                    pages if !pages.is_empty() => links.extend(pages),
                    _ if self.is_undescribed(member) || is_stub && is_likely_description => {
                        links.push(iri.into())
                    }
                    _ => {}
                }
            }
            let parts = self
                .values(node, &[DISTRIBUTION_PROPERTIES, &["dcat:accessService"]].concat())
                .into_iter();
            let parts = parts
                .filter(|part| self.is_undescribed(part))
                .map(|part| text_of(part).into_owned());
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
