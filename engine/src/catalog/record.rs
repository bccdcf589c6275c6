//! What the two files that quadrat keeps up to date have in common: a refreshed catalog and a
//! status file. Both are Turtle in IndeGx's vocabulary, and each run builds on the one before.

use super::dcat::names_address;
use super::entries::{Dataset, Entry};
use super::error::CatalogError;
use super::triples::name_of;
use super::{Catalog, salvage};
use crate::rdf::Quads;
use crate::rdf::prefixes::{KGI, expand};
use crate::rdf::terms::{is_well_formed, repair_iri, text_of};
use crate::rdf::write::TrigWriter;
use crate::source::{FailureKind, Locator, Sources};
use crate::store::{Graph, Node, Store};
use crate::system::{lock, write_atomically};
use itertools::Itertools;
use jiff::Timestamp;
use oxigraph::model::vocab::xsd;
use oxigraph::model::{GraphName, Literal, NamedNode, Term};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};

/// What SPARQL's `ENCODE_FOR_URI` encodes.
pub(super) const RESERVED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// What stands in a copied description for a file whose address was dropped.
pub(super) const DROPPED: &str = "urn:quadrat:dropped";

/// The node that stands for the endpoint `url`.
pub(super) fn node_of(url: &str) -> NamedNode {
    let kgi = expand("kgi:").into_string();
    NamedNode::new_unchecked(format!("{kgi}{}", utf8_percent_encode(url, RESERVED)))
}

/// Whether `node` is one of those that quadrat and IndeGx make for a catalog or an address.
pub(super) fn is_named(node: &str) -> bool {
    let name = node.strip_prefix(KGI).unwrap_or_default();
    name.eq_ignore_ascii_case("catalog") || name.contains("%3A")
}

impl Entry {
    /// Its datasets, unless an address and a title say all that there is to say of it.
    pub(super) fn datasets_to_copy(&self) -> impl Iterator<Item = &Dataset> {
        let is_plain =
            self.is_its_address() && self.datasets.len() == 1 && !self.datasets[0].is_described();
        self.datasets.iter().filter(move |dataset| !is_plain && !is_named(dataset.name.as_str()))
    }
}

/// The present, to the millisecond.
pub(super) fn now() -> Timestamp {
    Timestamp::from_millisecond(Timestamp::now().as_millisecond()).unwrap_or_default()
}

pub(super) fn time_literal(time: Timestamp) -> Literal {
    Literal::new_typed_literal(time.to_string(), xsd::DATE_TIME)
}

/// The values of `property` that are times. One with no zone is in UTC.
pub(super) fn times(node: Node<'_>, property: &'static str) -> impl Iterator<Item = Timestamp> {
    let in_utc = |value: Node<'_>| format!("{}Z", value.text().trim()).parse().ok();
    node.values(property).filter_map(move |value| value.parse().or_else(|| in_utc(value)))
}

/// A file that is about to be brought up to date. No other process can open it meanwhile.
pub struct Record {
    path: PathBuf,
    /// What it holds now, if anything.
    pub earlier: Option<Catalog>,
    _lock: File,
}

impl Record {
    pub async fn open(path: &Path, sources: &Sources) -> Result<Self, CatalogError> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let extension = path.extension().unwrap_or("ttl".as_ref()).to_ascii_lowercase();
        if path.exists() && !path.is_file()
            || !["ttl", "trig", "n3"].iter().any(|e| extension == *e)
        {
            return Err(CatalogError::Wrong(format!(
                "the output {} has to be a Turtle file (.ttl); `catalog list` gives other formats",
                path.display()
            )));
        }
        let lock = lock(&path.with_file_name(format!(".{name}.lock")))
            .map_err(|error| CatalogError::Write(path.into(), error))?
            .ok_or_else(|| {
                CatalogError::Failed(format!("another run is writing {}", path.display()))
            })?;
        let mut record = Self { path: path.into(), earlier: None, _lock: lock };
        if path.metadata().is_ok_and(|file| file.len() == 0) {
            let path = path.display();
            return Err(CatalogError::Wrong(format!(
                "{path} is empty, so what it held is lost; restore it, or delete it to start afresh"
            )));
        } else if path.exists() {
            let earlier = Catalog::read_file(&Locator::iri_of_path(path), sources).await;
            record.earlier = Some(earlier.map_err(|failure| match failure.kind {
                FailureKind::File => record.refusal(&format!("cannot be read ({failure})")),
                _ => record.refusal("is not RDF"),
            })?);
        }
        Ok(record)
    }

    /// Why the file cannot be built on.
    pub(super) fn refusal(&self, why: &str) -> CatalogError {
        let path = self.path.display();
        CatalogError::Wrong(format!("{path} {why}, and was left as it is; write to another file"))
    }

    /// The datasets whose descriptions were copied into the file.
    pub(super) fn copies(&self) -> impl Iterator<Item = &Dataset> {
        self.earlier.iter().flat_map(Catalog::datasets).filter(|dataset| dataset.is_copy)
    }

    /// Replaces the file by `quads`, the descriptions of `copies`, and what people have added to it.
    /// That is all but earlier copies, our own properties, the `managed` ones of the nodes that
    /// IndeGx names, and the addresses that are `excluded`.
    pub(super) fn save(
        self,
        mut quads: Quads,
        copies: &[Dataset],
        managed: &[&'static str],
        excluded: impl Fn(&str) -> bool,
    ) -> Result<(), CatalogError> {
        for dataset in copies {
            let mut description = (*dataset.description).clone();
            description.retain(|[subject, ..]| !is_named(&text_of(subject)));
            quads.extend(description.into_quads());
            quads.say(&dataset.node, "qd:copied", [Literal::from(true)]);
            for address in dataset.harvested.iter().filter_map(|address| repair_iri(address)) {
                quads.say(&address, "qd:harvested", [Literal::from(true)]);
            }
        }
        if let Some(earlier) = &self.earlier {
            let triples = |is_copy: bool| {
                let datasets = earlier.datasets().filter(move |dataset| dataset.is_copy == is_copy);
                datasets.flat_map(|dataset| dataset.description.triples()).collect::<HashSet<_>>()
            };
            let (copied, added) = (triples(true), triples(false));
            let managed: Vec<_> = managed.iter().map(|name| expand(name).into()).collect();
            let ours = expand("qd:");
            let mut rest = earlier.store.quads();
            rest.retain(|triple @ [subject, property, object]| {
                let is_ours = text_of(property).starts_with(ours.as_str())
                    || is_named(&text_of(subject)) && managed.contains(property)
                    || copied.contains(&triple) && !added.contains(&triple)
                    || names_address(&name_of(property)) && excluded(&text_of(object));
                let is_readable = |t: &Term| is_well_formed(t) && text_of(t) != salvage::UNREADABLE;
                !is_ours && triple.into_iter().all(is_readable)
            });
            rest.move_to(GraphName::DefaultGraph, true);
            quads.extend(rest.into_quads());
        }
        write_atomically(&self.path, |file| TrigWriter::new(file).write(&Store::from(quads)))
            .map_err(|error| CatalogError::Write(self.path, error))
    }
}

impl Catalog {
    /// The nodes that name each endpoint as a refreshed catalog does, by its URL.
    pub(super) fn nodes_by_endpoint(&self) -> HashMap<NamedNode, Vec<Node<'_>>> {
        let pairs = self.store.union().pairs("void:sparqlEndpoint");
        pairs
            .filter_map(|(node, url)| Some((repair_iri(url.text().trim())?, node)))
            .into_group_map()
    }

    /// The node `root`, if quadrat wrote the file. Fails if it is not whole, or of a later format.
    pub(super) fn own_root(&self, format: Format) -> Result<Option<Node<'_>>, String> {
        match (root_in(self.store.union(), format)?, &self.first_fault) {
            (Some(_), Some(fault)) => Err(format!("is damaged ({fault})")),
            (root, _) => Ok(root),
        }
    }
}

/// A file's root node, and the property that has its format's version.
type Format = (&'static str, &'static str);

/// Version 2 adds copied descriptions and the checks of dumps. A file with neither has version 1,
/// which earlier releases read.
pub(super) fn version(has_datasets: bool) -> Literal {
    Literal::from(1 + u32::from(has_datasets))
}

pub(super) fn root_in(
    graph: Graph<'_>,
    (root, property): Format,
) -> Result<Option<Node<'_>>, String> {
    let root = graph.node(expand(root).as_str());
    match root.and_then(|root| root.string(property)) {
        None => Ok(None),
        Some(format) if !["1", "2"].contains(&&*format) => {
            Err(format!("has format {format}, which needs a later quadrat"))
        }
        Some(_) => Ok(root),
    }
}
