//! Feeds of changesets, and interests in them.

use super::{PREFIXES, Project};
use oxigraph::io::{RdfFormat, RdfParser};
use std::io::Write;

pub const IRAP: &str = "PREFIX i: <http://eis.iai.uni-bonn.de/irap/ontology/> ";

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    packer.write_all(bytes.as_ref()).and_then(|()| packer.finish()).unwrap()
}

/// Blank nodes keep their labels.
pub fn n_triples(turtle: &str) -> String {
    let text = format!("{PREFIXES}{turtle}");
    let quads = RdfParser::from_format(RdfFormat::Turtle).for_slice(&text);
    quads.map(|quad| format!("{} .\n", quad.unwrap())).collect()
}

impl Project {
    /// Writes `i.ttl`: one subscriber with one interest in the folder `feed`.
    pub fn interest(&self, subscriber: &str, interest: &str) -> &Self {
        let feed = if interest.contains("BaseURI") { "" } else { "i:changesetBaseURI 'feed' ;" };
        self.turtle("i.ttl", &format!("{IRAP} :s a i:Subscriber ; {subscriber} . :i a i:Interest ; i:subscriber :s ; {feed} {interest} ."))
    }

    /// Adds a changeset to the folder `feed`, as the newest. Its `files` are kinds and N-Triples.
    pub fn changeset(&self, feed: &str, id: &str, files: &[(&str, impl AsRef<[u8]>)]) -> &Self {
        for (kind, text) in files.iter().filter(|own| !own.1.as_ref().is_empty()) {
            self.write(&format!("{feed}/{}.{kind}.nt.gz", id.replace('-', "/")), gzip(text));
        }
        self.write(&format!("{feed}/lastPublishedFile.txt"), id)
    }

    /// The same in `feed`, within one hour, from Turtle.
    pub fn publish(&self, number: usize, files: &[(&str, &str)]) -> &Self {
        let files: Vec<_> = files.iter().map(|&(kind, turtle)| (kind, n_triples(turtle))).collect();
        self.changeset("feed", &format!("2015-01-01-00-{number:06}"), &files)
    }
}
