//! Tests of catalogs that describe datasets, in DCAT, VoID or schema.org. Each dataset is indexed
//! through its endpoint, its graphs on a shared endpoint or its dumps, or is skipped with a reason.
//! This file has the helpers that the tests share.

mod dumps;
mod forms;
mod graphs;
mod omissions;
mod records;

use crate::support::{MockResponse, MockServer, PREFIXES, Project, RunOutput};
use oxigraph::io::{RdfFormat, RdfParser, RdfSerializer};
use std::collections::HashMap;
use std::io::Write;
use std::sync::{Arc, Mutex};

/// A mock web server for files. A request whose query string matches no file gets the file at its
/// path alone, or else status 404.
struct FileServer {
    server: MockServer,
    files: Arc<Mutex<HashMap<String, Vec<u8>>>>,
}

impl FileServer {
    fn new() -> Self {
        let files = Arc::<Mutex<HashMap<String, Vec<u8>>>>::default();
        let served = files.clone();
        let server = MockServer::with_handler("", move |request, _| {
            let files = served.lock().unwrap();
            let target = &request.target[1..];
            let file = files.get(target).or(files.get(target.split('?').next().unwrap()));
            file.map_or(MockResponse::new(404, "not found"), |file| {
                MockResponse::new(200, &file[..])
            })
        });
        Self { server, files }
    }

    /// Serves `content` as the file `name`, and returns its URL.
    fn put(&self, name: &str, content: impl Into<Vec<u8>>) -> String {
        self.files.lock().unwrap().insert(name.into(), content.into());
        self.url(name)
    }

    /// Serves `text`, which may use the tests' prefixes, as a Turtle file, and returns its URL.
    fn turtle(&self, name: &str, text: &str) -> String {
        self.put(name, serialize_as(text, "ttl"))
    }

    fn remove(&self, name: &str) {
        self.files.lock().unwrap().remove(name);
    }

    fn url(&self, name: &str) -> String {
        format!("{}/{name}", self.server.origin)
    }

    /// The path and query string of each request since the last call.
    fn take_requested_paths(&self) -> Vec<String> {
        self.server.take_requests().into_iter().map(|request| request.target).collect()
    }
}

/// Converts `turtle`, which may also be TriG, to the syntax of the file `extension`, with new
/// labels for its blank nodes.
fn serialize_as(turtle: &str, extension: &str) -> String {
    let text = format!("{PREFIXES} PREFIX hydra: <http://www.w3.org/ns/hydra/core#> {turtle}");
    let mut writer = RdfSerializer::from_format(RdfFormat::from_extension(extension).unwrap())
        .for_writer(Vec::new());
    for quad in RdfParser::from_format(RdfFormat::TriG).rename_blank_nodes().for_slice(&text) {
        writer.serialize_quad(&quad.unwrap()).unwrap();
    }
    String::from_utf8(writer.finish().unwrap()).unwrap()
}

/// A zip archive of `members`, each a name and its text.
fn zip(members: &[(&str, String)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, text) in members {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(text.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// A tar archive of `members`, each a name and its text.
fn tar(members: &[(&str, String)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, text) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        archive.append_data(&mut header, name, text.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap()
}

/// Writes the Turtle `catalog` to `c.ttl`, runs quadrat on it with `flags`, and asserts success.
fn index_catalog(project: &Project, catalog: &str, flags: &str) -> RunOutput {
    project
        .write_turtle("c.ttl", catalog)
        .quadrat(&format!("run --rate 2000 --catalog c.ttl {flags}"))
        .succeeded()
}

/// The values of `property`, such as `qd:verdict`, on the `prov:Activity` nodes in the run's index.
fn provenance(run: &RunOutput, property: &str) -> Vec<String> {
    run.select(&format!("?value {{ GRAPH ?g {{ [] a prov:Activity ; {property} ?value }} }}"))
}
