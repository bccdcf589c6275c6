//! Writes the inputs of `quadrat follow`. A *feed* is a folder of numbered changesets in the layout
//! of DBpedia Live. An *interest*, in the iRap vocabulary, has the graph patterns that select what
//! to replicate.

use super::{PREFIXES, Project};
use oxigraph::io::{RdfFormat, RdfParser};
use std::io::Write;

/// Declares `i:` as the prefix of the iRap vocabulary.
pub const IRAP: &str = "PREFIX i: <http://eis.iai.uni-bonn.de/irap/ontology/> ";

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(bytes.as_ref()).and_then(|()| encoder.finish()).unwrap()
}

/// Converts Turtle, which may use [`PREFIXES`], to N-Triples. Blank nodes keep their labels.
pub fn n_triples(turtle: &str) -> String {
    let text = format!("{PREFIXES}{turtle}");
    let quads = RdfParser::from_format(RdfFormat::Turtle).for_slice(&text);
    quads.map(|quad| format!("{} .\n", quad.unwrap())).collect()
}

impl Project {
    /// Writes `i.ttl`, with one subscriber and one interest. Each argument is a Turtle
    /// predicate-object list for that node. The feed is the folder `feed`, unless `interest` names
    /// another.
    pub fn write_interest(&self, subscriber: &str, interest: &str) -> &Self {
        let feed = if interest.contains("BaseURI") { "" } else { "i:changesetBaseURI 'feed' ;" };
        self.write_turtle("i.ttl", &format!("{IRAP} :s a i:Subscriber ; {subscriber} . :i a i:Interest ; i:subscriber :s ; {feed} {interest} ."))
    }

    /// Adds the changeset `id` to the folder `feed`, and marks it as the latest. Each of `files` is
    /// a kind, such as `added` or `removed`, and its N-Triples. Empty files are skipped.
    pub fn write_changeset(
        &self,
        feed: &str,
        id: &str,
        files: &[(&str, impl AsRef<[u8]>)],
    ) -> &Self {
        for (kind, text) in files.iter().filter(|(_, text)| !text.as_ref().is_empty()) {
            self.write(&format!("{feed}/{}.{kind}.nt.gz", id.replace('-', "/")), gzip(text));
        }
        self.write(&format!("{feed}/lastPublishedFile.txt"), id)
    }

    /// Adds changeset `number` of one fixed hour to the folder named `feed`. Each of `files` is a
    /// kind, such as `added` or `removed`, and its Turtle.
    pub fn publish_changeset(&self, number: usize, files: &[(&str, &str)]) -> &Self {
        let files: Vec<_> = files.iter().map(|&(kind, turtle)| (kind, n_triples(turtle))).collect();
        self.write_changeset("feed", &format!("2015-01-01-00-{number:06}"), &files)
    }
}
