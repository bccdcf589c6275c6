//! Turns the arguments of `load` into the list of files for each graph.
//!
//! An argument is a URL, a file, a folder, or a YAML file in the Linked Data Aggregator's format,
//! which names a dump and its graph. A file `X.sd_name`, as csv2rdf4lod and `mirror --files` write
//! it, holds the name of the graph for the file `X`.

use super::error::GraphError;
use super::yaml::read_yaml;
use crate::rdf::read::{files_in, is_dump_name, read_text_file, syntax_of_name};
use crate::rdf::terms::{parse_user_iri, repair_iri};
use crate::source::{Locator, NamedBy, Sources};
use indexmap::IndexMap;
use itertools::Itertools;
use oxigraph::io::RdfFormat;
use oxigraph::model::NamedNode;
use serde::Deserialize;
use std::path::{Path, PathBuf};
use url::Url;

/// The extension of a file that holds a graph's name.
pub(super) const SD_NAME: &str = "sd_name";

/// A file to load, on disk or on the web.
#[derive(Clone, Debug)]
pub struct Input {
    /// The file's URL, without any login.
    pub url: String,
    pub named_by: NamedBy,
    pub syntax: Option<RdfFormat>,
    /// A local file that is read in place of the URL.
    pub local_copy: Option<PathBuf>,
    /// The checksum that the file has to have, if one is known.
    pub sha256: Option<String>,
}

/// A graph, and all the files to load into it.
#[derive(Clone, Debug)]
pub struct LoadRequest {
    pub graph: NamedNode,
    pub inputs: Vec<Input>,
}

/// A source's description in the Linked Data Aggregator's format. Other keys are ignored.
#[derive(Deserialize)]
#[serde(expecting = "the keys `url` and `distribution`")]
struct SourceDescription {
    /// The name of the graph.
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

/// A file, and its graph if a YAML or `.sd_name` file names one.
type InputWithGraph = (Input, Option<NamedNode>);

impl Input {
    /// The input at the URL `address`. A login in the URL is handed to the HTTP client.
    pub fn new(address: &str, named_by: NamedBy, sources: &Sources) -> Result<Self, GraphError> {
        let mut url = Url::parse(address.trim()).map_err(|error| {
            GraphError::Settings(format!(
                "not a URL that starts with http:// or https:// ({error})"
            ))
        })?;
        let had_login = sources.client.take_login(&mut url);
        let as_written = if had_login { url.as_str() } else { address.trim() };
        let iri = repair_iri(as_written).map_or(url.to_string(), NamedNode::into_string);
        Ok(Self {
            syntax: syntax_of_name(url.path()),
            url: iri,
            named_by,
            local_copy: None,
            sha256: None,
        })
    }

    fn from_path(path: &Path) -> Self {
        let url = Locator::iri_of_path(path);
        Self {
            syntax: syntax_of_name(&url),
            url,
            named_by: NamedBy::User,
            local_copy: Some(path.into()),
            sha256: None,
        }
    }
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|extension| {
        extensions.iter().any(|known| extension.eq_ignore_ascii_case(known))
    })
}

fn is_yaml(path: &Path) -> bool {
    has_extension(path, &["yaml", "yml"])
}

/// Parses `text`, which was read from `file`, as a graph's IRI.
fn parse_graph_name(text: &str, file: &Path) -> Result<NamedNode, GraphError> {
    let text = text.trim();
    parse_user_iri(text).map_err(|error| {
        GraphError::Settings(format!(
            "{}: the graph's name {text:?} is not an IRI ({error})",
            file.display()
        ))
    })
}

/// The dump and the graph that the YAML file at `path` describes.
fn input_from_yaml(path: &Path, sources: &Sources) -> Result<InputWithGraph, GraphError> {
    let SourceDescription { url, distribution: Distribution { content_url, encoding_format } } =
        read_yaml(path)?;
    let mut input = match Locator::is_iri(&content_url) {
        true => Input::new(&content_url, NamedBy::User, sources).map_err(|error| {
            GraphError::Settings(format!("{}: contentUrl: {error}", path.display()))
        })?,
        false => Input::from_path(&path.with_file_name(content_url.trim())),
    };
    input.syntax = match encoding_format.map(|format| format.trim().to_lowercase()).as_deref() {
        // The aggregator uses this type for N-Triples. The content tells N-Triples from Turtle.
        Some("text/rdf+n3") => Some(RdfFormat::N3),
        stated => stated.and_then(RdfFormat::from_media_type).or(input.syntax),
    };
    Ok((input, Some(parse_graph_name(&url, path)?)))
}

/// The data file beside the `.sd_name` file `name_file`, and its graph. `None`, with a warning, if
/// the data file is missing.
fn input_from_sd_name(name_file: &Path) -> Result<Option<InputWithGraph>, GraphError> {
    let data_file = name_file.with_extension("");
    if !data_file.is_file() {
        tracing::warn!(
            "{} is missing, so {} names a graph for nothing",
            data_file.display(),
            name_file.display()
        );
        return Ok(None);
    }
    let text = read_text_file(name_file, 1 << 20)
        .map_err(|error| GraphError::Settings(format!("{}: {error}", name_file.display())))?;
    // The tools that write such trees guess the extension, so the content decides.
    let syntax = syntax_of_name(&data_file.to_string_lossy())
        .filter(|syntax| matches!(syntax, RdfFormat::NTriples | RdfFormat::NQuads));
    Ok(Some((
        Input { syntax, ..Input::from_path(&data_file) },
        Some(parse_graph_name(&text, name_file)?),
    )))
}

/// The files to load from `folder`. If it has `.sd_name` files, only their data files count.
/// Otherwise each source in YAML counts, and each RDF file that none of those names.
fn inputs_in_folder(folder: &Path, sources: &Sources) -> Result<Vec<InputWithGraph>, GraphError> {
    let files = files_in(folder, None).map_err(|error| GraphError::Settings(error.to_string()))?;
    if files.iter().any(|file| has_extension(file, &[SD_NAME])) {
        return files
            .iter()
            .filter(|file| has_extension(file, &[SD_NAME]))
            .map(|file| input_from_sd_name(file))
            .flatten_ok()
            .collect();
    }
    let is_source = |file: &&PathBuf| {
        // A YAML file that cannot be read is taken for a source, so that its fault is reported.
        is_yaml(file)
            && read_yaml::<serde_norway::Value>(file).map_or(true, |yaml| {
                yaml.get("distribution").is_some() || yaml.get("identifier").is_some()
            })
    };
    let mut inputs: Vec<_> =
        files.iter().filter(is_source).map(|file| input_from_yaml(file, sources)).try_collect()?;
    let described_urls: std::collections::HashSet<_> =
        inputs.iter().map(|(input, _)| input.url.clone()).collect();
    let is_data = |file: &&PathBuf| is_dump_name(&file.to_string_lossy());
    let rdf_files = files.iter().filter(is_data).map(|file| Input::from_path(file));
    inputs.extend(
        rdf_files.filter(|input| !described_urls.contains(&input.url)).map(|input| (input, None)),
    );
    Ok(inputs)
}

/// Resolves `names` (files, URLs, sources in YAML and folders), and groups the files by graph. All
/// go to `graph`, if that is given. A file for which nothing names a graph goes to the graph of its
/// own address.
pub fn load_requests(
    names: &[String],
    graph: Option<&NamedNode>,
    sources: &Sources,
) -> Result<Vec<LoadRequest>, GraphError> {
    let mut by_graph = IndexMap::<NamedNode, Vec<Input>>::new();
    for name in names {
        let path = Path::new(name);
        let name_file = PathBuf::from(format!("{name}.{SD_NAME}"));
        let found = if Locator::is_iri(name) {
            vec![(Input::new(name, NamedBy::User, sources)?, None)]
        } else if path.is_dir() {
            inputs_in_folder(path, sources)?
        } else if !path.exists() {
            return Err(GraphError::Settings(format!("there is no file {name}")));
        } else if is_yaml(path) {
            vec![input_from_yaml(path, sources)?]
        } else if has_extension(path, &[SD_NAME]) {
            Vec::from_iter(input_from_sd_name(path)?)
        } else if name_file.is_file() {
            Vec::from_iter(input_from_sd_name(&name_file)?)
        } else {
            vec![(Input::from_path(path), None)]
        };
        if found.is_empty() {
            return Err(GraphError::Settings(format!(
                "{name} has no RDF file, source in YAML or .sd_name file to load"
            )));
        }
        for (input, named_graph) in found {
            let graph = graph
                .cloned()
                .or(named_graph)
                .unwrap_or_else(|| NamedNode::new_unchecked(&input.url));
            by_graph.entry(graph).or_default().push(input);
        }
    }
    let without_duplicates =
        |inputs: Vec<Input>| inputs.into_iter().unique_by(|input| input.url.clone()).collect();
    Ok(by_graph
        .into_iter()
        .map(|(graph, inputs)| LoadRequest { graph, inputs: without_duplicates(inputs) })
        .collect())
}
