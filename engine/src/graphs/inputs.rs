//! From what a user names to the files that go into each graph.

use super::error::GraphError;
use super::yaml::read_yaml;
use crate::rdf::read::{files_in, is_dump_name, read_text_file, syntax_of_name};
use crate::rdf::terms::{repair_iri, typed_iri};
use crate::source::{Locator, NamedBy, Sources};
use indexmap::IndexMap;
use itertools::Itertools;
use oxigraph::io::RdfFormat;
use oxigraph::model::NamedNode;
use serde::Deserialize;
use std::path::{Path, PathBuf};
use url::Url;

pub(super) const SD_NAME: &str = "sd_name";

/// A file to load, on disk or on the web.
#[derive(Clone, Debug)]
pub struct Input {
    /// With no login.
    pub url: String,
    pub named_by: NamedBy,
    pub syntax: Option<RdfFormat>,
    /// A file that stands in for the URL.
    pub copy: Option<PathBuf>,
    /// What its checksum has to be.
    pub sha256: Option<String>,
}

/// All that goes into one graph.
#[derive(Clone, Debug)]
pub struct Order {
    pub graph: NamedNode,
    pub inputs: Vec<Input>,
}

/// A source of the Linked Data Aggregator. Its other keys are for people.
#[derive(Deserialize)]
#[serde(expecting = "the keys `url` and `distribution`")]
struct Source {
    url: String,
    distribution: Distribution,
}

#[derive(Deserialize)]
struct Distribution {
    #[serde(rename = "contenturl")]
    content_url: String,
    #[serde(rename = "encodingformat")]
    encoding_format: Option<String>,
}

/// A file, and its graph if something names one.
type Found = (Input, Option<NamedNode>);

impl Input {
    pub fn new(address: &str, named_by: NamedBy, sources: &Sources) -> Result<Self, GraphError> {
        let mut url = Url::parse(address.trim()).map_err(|error| {
            GraphError::Settings(format!(
                "not a URL that starts with http:// or https:// ({error})"
            ))
        })?;
        let had_login = sources.client.take_login(&mut url);
        let spelt = if had_login { url.as_str() } else { address.trim() };
        let spelt = repair_iri(spelt).map_or(url.to_string(), NamedNode::into_string);
        Ok(Self {
            syntax: syntax_of_name(url.path()),
            url: spelt,
            named_by,
            copy: None,
            sha256: None,
        })
    }

    fn of_path(path: &Path) -> Self {
        let url = Locator::iri_of_path(path);
        Self {
            syntax: syntax_of_name(&url),
            url,
            named_by: NamedBy::User,
            copy: Some(path.into()),
            sha256: None,
        }
    }
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension()
        .is_some_and(|own| extensions.iter().any(|known| own.eq_ignore_ascii_case(known)))
}

fn is_yaml(path: &Path) -> bool {
    has_extension(path, &["yaml", "yml"])
}

fn graph_name(text: &str, file: &Path) -> Result<Option<NamedNode>, GraphError> {
    let text = text.trim();
    typed_iri(text).map(Some).map_err(|error| {
        GraphError::Settings(format!(
            "{}: the graph's name {text:?} is not an IRI ({error})",
            file.display()
        ))
    })
}

fn of_yaml(path: &Path, sources: &Sources) -> Result<Found, GraphError> {
    let Source { url, distribution: Distribution { content_url, encoding_format } } =
        read_yaml(path)?;
    let mut input = match Locator::is_iri(&content_url) {
        true => Input::new(&content_url, NamedBy::User, sources).map_err(|error| {
            GraphError::Settings(format!("{}: contentUrl: {error}", path.display()))
        })?,
        false => Input::of_path(&path.with_file_name(content_url.trim())),
    };
    input.syntax = match encoding_format.map(|own| own.trim().to_lowercase()).as_deref() {
        // The aggregator means N-Triples by it. The content tells that from Turtle.
        Some("text/rdf+n3") => Some(RdfFormat::N3),
        stated => stated.and_then(RdfFormat::from_media_type).or(input.syntax),
    };
    Ok((input, graph_name(&url, path)?))
}

fn of_sd_name(name: &Path) -> Result<Option<Found>, GraphError> {
    let data = name.with_extension("");
    if !data.is_file() {
        tracing::warn!(
            "{} is missing, so {} names a graph for nothing",
            data.display(),
            name.display()
        );
        return Ok(None);
    }
    let text = read_text_file(name, 1 << 20)
        .map_err(|error| GraphError::Settings(format!("{}: {error}", name.display())))?;
    // The tools that write such trees guess the extension, so the content decides.
    let syntax = syntax_of_name(&data.to_string_lossy())
        .filter(|own| matches!(own, RdfFormat::NTriples | RdfFormat::NQuads));
    Ok(Some((Input { syntax, ..Input::of_path(&data) }, graph_name(&text, name)?)))
}

/// In a tree with `.sd_name` files, only those count. Elsewhere, each source in YAML does, and
/// each RDF file that none of them names.
fn of_folder(folder: &Path, sources: &Sources) -> Result<Vec<Found>, GraphError> {
    let files = files_in(folder, None).map_err(|error| GraphError::Settings(error.to_string()))?;
    if files.iter().any(|file| has_extension(file, &[SD_NAME])) {
        return files
            .iter()
            .filter(|file| has_extension(file, &[SD_NAME]))
            .map(|file| of_sd_name(file))
            .flatten_ok()
            .collect();
    }
    let is_source = |file: &&PathBuf| {
        // One that cannot be read is taken for a source, so that its fault is reported.
        is_yaml(file)
            && read_yaml::<serde_norway::Value>(file).map_or(true, |own| {
                own.get("distribution").is_some() || own.get("identifier").is_some()
            })
    };
    let mut found: Vec<_> =
        files.iter().filter(is_source).map(|file| of_yaml(file, sources)).try_collect()?;
    let named: std::collections::HashSet<_> =
        found.iter().map(|(input, _)| input.url.clone()).collect();
    let is_data = |file: &&PathBuf| is_dump_name(&file.to_string_lossy());
    let plain = files.iter().filter(is_data).map(|file| Input::of_path(file));
    found.extend(plain.filter(|input| !named.contains(&input.url)).map(|input| (input, None)));
    Ok(found)
}

/// What `names` stand for: files, URLs, sources in YAML, and folders. All of it goes to `graph`, if
/// that is given. A file for which nothing names a graph has its own address for one.
pub fn orders(
    names: &[String],
    graph: Option<&NamedNode>,
    sources: &Sources,
) -> Result<Vec<Order>, GraphError> {
    let mut orders = IndexMap::<NamedNode, Vec<Input>>::new();
    for name in names {
        let path = Path::new(name);
        let beside = PathBuf::from(format!("{name}.{SD_NAME}"));
        let found = match () {
            () if Locator::is_iri(name) => vec![(Input::new(name, NamedBy::User, sources)?, None)],
            () if path.is_dir() => of_folder(path, sources)?,
            () if !path.exists() => {
                return Err(GraphError::Settings(format!("there is no file {name}")));
            }
            () if is_yaml(path) => vec![of_yaml(path, sources)?],
            () if has_extension(path, &[SD_NAME]) => Vec::from_iter(of_sd_name(path)?),
            () if beside.is_file() => Vec::from_iter(of_sd_name(&beside)?),
            () => vec![(Input::of_path(path), None)],
        };
        if found.is_empty() {
            return Err(GraphError::Settings(format!(
                "{name} has no RDF file, source in YAML or .sd_name file to load"
            )));
        }
        for (input, own) in found {
            let graph =
                graph.cloned().or(own).unwrap_or_else(|| NamedNode::new_unchecked(&input.url));
            orders.entry(graph).or_default().push(input);
        }
    }
    let once =
        |inputs: Vec<Input>| inputs.into_iter().unique_by(|input| input.url.clone()).collect();
    Ok(orders.into_iter().map(|(graph, inputs)| Order { graph, inputs: once(inputs) }).collect())
}
