//! Generated test datasets, and assertions on the VoID figures that a run computed for them. The
//! expected figures are counted here in Rust, without SPARQL.

use super::{PREFIXES, RunOutput};
use itertools::Itertools;
use oxigraph::io::{RdfFormat, RdfParser};
use oxigraph::model::Triple;
use oxigraph::model::vocab::rdf;
use std::collections::BTreeMap;

/// Turtle with the triple `:sN :p N` for each N below `count`.
pub fn numbers(count: usize) -> String {
    (0..count).map(|n| format!(":s{n} :p {n} .\n")).join("")
}

/// Random Turtle, one triple a line, with many classes and properties, blank nodes, language tags
/// and shared objects. The same `seed` gives the same text.
pub fn random_dataset(resources: usize, seed: u64) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let node = |i: usize| if i % 17 == 16 { format!("_:n{i}") } else { format!(":r{i}") };
    let mut text = String::new();
    for i in 0..resources {
        for _ in 0..random.usize(0..3) {
            text += &format!("{} a :C{} .\n", node(i), random.usize(0..resources / 8 + 1));
        }
        for _ in 0..5 {
            let object = match random.u8(0..4) {
                0 => format!("\"érable \\\"{}\\\"\"@{}", random.u8(..), ["en", "fr"][i % 2]),
                1 => random.u8(..).to_string(),
                2 => format!("<http://other.example.net/{}>", random.u8(..)),
                _ => node(random.usize(0..resources)),
            };
            text += &format!("{} :p{} {object} .\n", node(i), random.usize(0..resources / 6 + 1));
        }
    }
    text
}

/// VoID counts, by key. A key is the local name of a total such as `triples`, or names a partition:
/// `CLASS -`, `- PROPERTY` or `CLASS PROPERTY`.
type Figures = BTreeMap<String, usize>;

/// Counts the figures of the union of all graphs in `trig`.
fn expected_figures(trig: &str) -> Figures {
    let text = format!("{PREFIXES}{trig}");
    let quads = RdfParser::from_format(RdfFormat::TriG).for_slice(&text);
    let triples = quads.map(|quad| Triple::from(quad.unwrap())).unique().collect_vec();
    let types = triples
        .iter()
        .filter(|triple| triple.predicate == rdf::TYPE)
        .map(|triple| (&triple.subject, &triple.object))
        .into_group_map();
    let abbreviate =
        |term: String| term.trim_matches(['<', '>']).replace("http://example.org/", ":");
    let mut figures = Figures::from([
        ("triples".into(), triples.len()),
        ("classes".into(), types.values().flatten().unique().count()),
        ("properties".into(), triples.iter().map(|triple| &triple.predicate).unique().count()),
        ("distinctSubjects".into(), triples.iter().map(|triple| &triple.subject).unique().count()),
        ("distinctObjects".into(), triples.iter().map(|triple| &triple.object).unique().count()),
    ]);
    let classes = |subject| {
        types.get(&subject).into_iter().flatten().map(|class| abbreviate(class.to_string()))
    };
    for triple in &triples {
        let property = abbreviate(triple.predicate.to_string());
        let pairs = classes(&triple.subject).map(|class| format!("{class} {property}"));
        let instance = (triple.predicate == rdf::TYPE)
            .then(|| format!("{} -", abbreviate(triple.object.to_string())));
        for key in pairs.chain(instance).chain([format!("- {property}")]) {
            *figures.entry(key).or_default() += 1;
        }
    }
    figures
}

/// Reads the figures from the `computed` graphs of the run's index.
fn indexed_figures(run: &RunOutput) -> Figures {
    let rows = run.select(
        "?a ?b ?n { GRAPH ?g { ?d a void:Dataset
            { ?d ?a ?n FILTER(isNumeric(?n)) }
            UNION { ?d void:classPartition [ void:class ?a ; void:entities ?n ] }
            UNION { ?d void:propertyPartition [ void:property ?b ; void:triples ?n ] }
            UNION { ?d void:classPartition [ void:class ?a ; void:propertyPartition [ void:property ?b ; void:triples ?n ] ] }
        } FILTER(STRENDS(STR(?g), 'computed')) }",
    );
    let parse_row = |row: &String| {
        let (key, count) = row.rsplit_once(' ').unwrap();
        // The key of a total is a VoID property, followed by ` -` for the unbound `?b`.
        let total = key
            .strip_prefix("http://rdfs.org/ns/void#")
            .filter(|name| name.starts_with(char::is_lowercase));
        let key = total.map_or(key, |total| &total[..total.len() - 2]);
        (key.into(), count.parse().unwrap())
    };
    let figures: Figures = rows.iter().map(parse_row).collect();
    assert_eq!(figures.len(), rows.len(), "a figure stands twice");
    figures
}

/// Asserts that the run's first endpoint is complete, and that the index has exactly the figures of
/// `trig`.
#[track_caller]
pub fn assert_exact(run: &RunOutput, trig: &str) {
    assert_eq!(run.verdict(), "complete", "{}", run.summary);
    assert_eq!(indexed_figures(run), expected_figures(trig));
}

/// Asserts that each figure in the index is right for `trig`, and returns how many are missing.
#[track_caller]
pub fn assert_none_wrong(run: &RunOutput, trig: &str) -> usize {
    let indexed = indexed_figures(run);
    let expected = expected_figures(trig);
    indexed.iter().for_each(|(name, count)| assert_eq!(Some(count), expected.get(name), "{name}"));
    expected.len() - indexed.len()
}

impl RunOutput {
    /// This run's output, with the summary and the index narrowed to the catalog entry `url`. A
    /// leading `:` stands for `http://example.org/`.
    #[track_caller]
    pub fn for_entry(&self, url: &str) -> Self {
        let url =
            url.strip_prefix(':').map_or(url.into(), |name| format!("http://example.org/{name}"));
        let mut entries = self.summary["endpoints"].as_array().unwrap().iter();
        let summary = entries.find(|entry| entry["url"] == url);
        let summary = summary.unwrap_or_else(|| panic!("{url} is not in {}", self.summary));
        let graph_prefix = format!("<urn:quadrat:index:{url}/");
        let quads =
            RdfParser::from_format(RdfFormat::TriG).for_slice(&self.trig).map(Result::unwrap);
        let quads = quads.filter(|quad| quad.graph_name.to_string().starts_with(&graph_prefix));
        Self {
            status: self.status,
            stdout: self.stdout.clone(),
            stderr: self.stderr.clone(),
            summary: serde_json::json!({ "endpoints": [summary] }),
            trig: quads
                .map(|quad| format!("{} {{ {} . }}\n", quad.graph_name.clone(), Triple::from(quad)))
                .collect(),
        }
    }
}
