//! Locks, reads and rewrites a *managed file*: the output of `quadrat catalog refresh` or of
//! `quadrat catalog status`. Both are Turtle in the vocabulary of IndeGx, the older indexer. Each
//! run builds on the file's earlier content, and keeps the triples that people have added.

use super::entry::Dataset;
use super::error::CatalogError;
use super::read::Catalog;
use super::triples::prefixed_name;
use super::vocabulary::{UNREADABLE, is_address_property, is_generated_node};
use crate::rdf::Quads;
use crate::rdf::prefixes::expand;
use crate::rdf::terms::{is_well_formed, repair_iri, text_of};
use crate::rdf::write::TrigWriter;
use crate::source::{FailureKind, Locator, Sources};
use crate::store::{Graph, Node, Store};
use crate::system::{try_lock_file, write_atomically};
use itertools::Itertools;
use jiff::Timestamp;
use oxigraph::model::vocab::xsd;
use oxigraph::model::{GraphName, Literal, NamedNode, Term};
use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};

/// The current time, to the millisecond.
pub(super) fn now() -> Timestamp {
    Timestamp::from_millisecond(Timestamp::now().as_millisecond()).unwrap_or_default()
}

pub(super) fn time_literal(time: Timestamp) -> Literal {
    Literal::new_typed_literal(time.to_string(), xsd::DATE_TIME)
}

/// The values of `property` that are timestamps. A value with no time zone is read as UTC.
pub(super) fn times(node: Node<'_>, property: &'static str) -> impl Iterator<Item = Timestamp> {
    let in_utc = |value: Node<'_>| format!("{}Z", value.text().trim()).parse().ok();
    node.values(property).filter_map(move |value| value.parse().or_else(|| in_utc(value)))
}

/// A managed file that is about to be rewritten. A lock keeps other runs out meanwhile.
pub struct ManagedFile {
    path: PathBuf,
    /// The file's current content. `None` if the file does not exist yet.
    pub(super) earlier: Option<Catalog>,
    _lock: File,
}

impl ManagedFile {
    /// Locks the file and reads it, if it exists. Fails if it is not named like a Turtle file, is
    /// locked, is empty or cannot be read.
    pub async fn open(path: &Path, sources: &Sources) -> Result<Self, CatalogError> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let extension = path.extension().unwrap_or("ttl".as_ref()).to_ascii_lowercase();
        if path.exists() && !path.is_file()
            || !["ttl", "trig", "n3"].iter().any(|allowed| extension == *allowed)
        {
            return Err(CatalogError::Usage(format!(
                "the output {} has to be a Turtle file (.ttl); `catalog list` gives other formats",
                path.display()
            )));
        }
        let lock = try_lock_file(&path.with_file_name(format!(".{name}.lock")))
            .map_err(|error| CatalogError::Write(path.into(), error))?
            .ok_or_else(|| {
                CatalogError::Failed(format!("another run is writing {}", path.display()))
            })?;
        let mut file = Self { path: path.into(), earlier: None, _lock: lock };
        if path.metadata().is_ok_and(|metadata| metadata.len() == 0) {
            let path = path.display();
            return Err(CatalogError::Usage(format!(
                "{path} is empty, so what it held is lost; restore it, or delete it to start afresh"
            )));
        } else if path.exists() {
            let earlier = Catalog::read_file(&Locator::iri_of_path(path), sources).await;
            file.earlier = Some(earlier.map_err(|failure| match failure.kind {
                FailureKind::File => file.refusal(&format!("cannot be read ({failure})")),
                _ => file.refusal("is not RDF"),
            })?);
        }
        Ok(file)
    }

    /// The error for a file that cannot be built on. `reason` continues a sentence that starts with
    /// the file's path.
    pub(super) fn refusal(&self, reason: &str) -> CatalogError {
        let path = self.path.display();
        CatalogError::Usage(format!(
            "{path} {reason}, and was left as it is; write to another file"
        ))
    }

    /// The datasets whose descriptions were copied into the file.
    pub(super) fn copies(&self) -> impl Iterator<Item = &Dataset> {
        self.earlier.iter().flat_map(Catalog::datasets).filter(|dataset| dataset.is_copy)
    }

    /// Replaces the file by `quads`, the descriptions of `copies`, and the triples that people have
    /// added. An earlier triple is kept unless it is unreadable, or
    ///
    /// - has a `qd:` property,
    /// - gives one of the `managed_properties` for a generated node,
    /// - belongs only to a copied description, or
    /// - gives an address for which `is_excluded` holds.
    pub(super) fn save(
        self,
        mut quads: Quads,
        copies: &[Dataset],
        managed_properties: &[&'static str],
        is_excluded: impl Fn(&str) -> bool,
    ) -> Result<(), CatalogError> {
        for dataset in copies {
            let mut description = (*dataset.description).clone();
            description.retain(|[subject, ..]| !is_generated_node(&text_of(subject)));
            quads.extend(description.into_quads());
            quads.push_values(&dataset.node, "qd:copied", [Literal::from(true)]);
            for address in
                dataset.harvested_addresses.iter().filter_map(|address| repair_iri(address))
            {
                quads.push_values(&address, "qd:harvested", [Literal::from(true)]);
            }
        }
        if let Some(earlier) = &self.earlier {
            let description_triples = |is_copy: bool| {
                let datasets = earlier.datasets().filter(move |dataset| dataset.is_copy == is_copy);
                datasets.flat_map(|dataset| dataset.description.triples()).collect::<HashSet<_>>()
            };
            let copied = description_triples(true);
            let added = description_triples(false);
            let managed_properties: Vec<_> =
                managed_properties.iter().map(|name| expand(name).into()).collect();
            let quadrat_namespace = expand("qd:");
            let mut kept = earlier.store.quads();
            kept.retain(|triple @ [subject, property, object]| {
                let is_replaced = text_of(property).starts_with(quadrat_namespace.as_str())
                    || is_generated_node(&text_of(subject))
                        && managed_properties.contains(property)
                    || copied.contains(&triple) && !added.contains(&triple)
                    || is_address_property(&prefixed_name(property))
                        && is_excluded(&text_of(object));
                let is_readable = |term: &Term| is_well_formed(term) && text_of(term) != UNREADABLE;
                !is_replaced && triple.into_iter().all(is_readable)
            });
            kept.move_to_graph(GraphName::DefaultGraph, true);
            quads.extend(kept.into_quads());
        }
        write_atomically(&self.path, |file| TrigWriter::new(file).write(&Store::from(quads)))
            .map_err(|error| CatalogError::Write(self.path, error))
    }
}

impl Catalog {
    /// The subjects of `void:sparqlEndpoint`, by the endpoint's URL.
    pub(super) fn nodes_by_endpoint(&self) -> HashMap<NamedNode, Vec<Node<'_>>> {
        let pairs = self.store.union().subjects_and_objects("void:sparqlEndpoint");
        pairs
            .filter_map(|(node, url)| Some((repair_iri(url.text().trim())?, node)))
            .into_group_map()
    }

    /// The root node, if quadrat wrote the catalog in `format`. Fails if such a file has a syntax
    /// error, or a later version of the format.
    pub(super) fn quadrat_root(&self, format: FileFormat) -> Result<Option<Node<'_>>, String> {
        match (root_in(self.store.union(), format)?, &self.first_syntax_error) {
            (Some(_), Some(fault)) => Err(format!("is damaged ({fault})")),
            (root, _) => Ok(root),
        }
    }
}

/// The prefixed names by which one kind of managed file is recognised.
#[derive(Clone, Copy)]
pub(super) struct FileFormat {
    /// The file's root node.
    pub root: &'static str,
    /// The root's property that gives the version of the format.
    pub version_property: &'static str,
}

/// The version to write. Version 2 adds copied descriptions and the checks of dumps. A file with
/// neither has version 1, which earlier releases read.
pub(super) fn format_version(has_datasets: bool) -> Literal {
    Literal::from(1 + u32::from(has_datasets))
}

/// The root node of `format`. `None` if it has no version, so that quadrat did not write `graph`.
/// Fails if the version is unknown.
pub(super) fn root_in(graph: Graph<'_>, format: FileFormat) -> Result<Option<Node<'_>>, String> {
    let root = graph.node(expand(format.root).as_str());
    match root.and_then(|root| root.string(format.version_property)) {
        None => Ok(None),
        Some(version) if !["1", "2"].contains(&&*version) => {
            Err(format!("has format {version}, which needs a later quadrat"))
        }
        Some(_) => Ok(root),
    }
}
