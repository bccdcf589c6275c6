//! A register's datasets: each is indexed by its endpoint, its graphs or its dumps, or is skipped.

mod dumps;
mod forms;
mod graphs;
mod omissions;
mod records;

use crate::support::{PREFIXES, Project, Reply, Run, Server};
use oxigraph::io::{RdfFormat, RdfParser, RdfSerializer};
use std::collections::HashMap;
use std::io::Write;
use std::sync::{Arc, Mutex};

/// A web server with files, which ignores queries.
struct Site {
    server: Server,
    files: Arc<Mutex<HashMap<String, Vec<u8>>>>,
}

impl Site {
    fn new() -> Self {
        let files = Arc::<Mutex<HashMap<String, Vec<u8>>>>::default();
        let served = files.clone();
        let server = Server::with("", move |request, _| {
            let (files, target) = (served.lock().unwrap(), &request.target[1..]);
            let file = files.get(target).or(files.get(target.split('?').next().unwrap()));
            file.map_or(Reply::new(404, "not found"), |file| Reply::new(200, &file[..]))
        });
        Self { server, files }
    }

    /// Serves `content`, and gives its URL.
    fn put(&self, name: &str, content: impl Into<Vec<u8>>) -> String {
        self.files.lock().unwrap().insert(name.into(), content.into());
        self.url(name)
    }

    fn turtle(&self, name: &str, text: &str) -> String {
        self.put(name, written(text, "ttl"))
    }

    fn remove(&self, name: &str) {
        self.files.lock().unwrap().remove(name);
    }

    fn url(&self, name: &str) -> String {
        format!("{}/{name}", self.server.origin)
    }

    fn asked(&self) -> Vec<String> {
        self.server.take_requests().into_iter().map(|request| request.target).collect()
    }
}

/// `turtle` in the syntax of `extension`, with new labels for its blank nodes.
fn written(turtle: &str, extension: &str) -> String {
    let text = format!("{PREFIXES} PREFIX hydra: <http://www.w3.org/ns/hydra/core#> {turtle}");
    let mut writer = RdfSerializer::from_format(RdfFormat::from_extension(extension).unwrap())
        .for_writer(Vec::new());
    for quad in RdfParser::from_format(RdfFormat::TriG).rename_blank_nodes().for_slice(&text) {
        writer.serialize_quad(&quad.unwrap()).unwrap();
    }
    String::from_utf8(writer.finish().unwrap()).unwrap()
}

fn zip(members: &[(&str, String)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, text) in members {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(text.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn tar(members: &[(&str, String)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, text) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        archive.append_data(&mut header, name, text.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap()
}

/// Indexes `catalog`, which is in Turtle.
fn index(project: &Project, catalog: &str, flags: &str) -> Run {
    project
        .turtle("c.ttl", catalog)
        .quadrat(&format!("run --rate 2000 --catalog c.ttl {flags}"))
        .succeeded()
}

/// The verdict and the problems that the index itself gives.
fn provenance(run: &Run, property: &str) -> Vec<String> {
    run.select(&format!("?value {{ GRAPH ?g {{ [] a prov:Activity ; {property} ?value }} }}"))
}
