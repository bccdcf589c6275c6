//! Seeded datasets, and their VoID figures counted without SPARQL.

use super::{PREFIXES, Run};
use itertools::Itertools;
use oxigraph::io::{RdfFormat, RdfParser};
use oxigraph::model::Triple;
use oxigraph::model::vocab::rdf;
use std::collections::BTreeMap;

/// `count` triples `:sN :p N`.
pub fn numbers(count: usize) -> String {
    (0..count).map(|n| format!(":s{n} :p {n} .\n")).join("")
}

/// Turtle with many classes and properties, blank nodes, languages and shared objects.
pub fn dataset(resources: usize, seed: u64) -> String {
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

type Figures = BTreeMap<String, usize>;

fn true_figures(trig: &str) -> Figures {
    let text = format!("{PREFIXES}{trig}");
    let quads = RdfParser::from_format(RdfFormat::TriG).for_slice(&text);
    let triples = quads.map(|quad| Triple::from(quad.unwrap())).unique().collect_vec();
    let types = triples
        .iter()
        .filter(|t| t.predicate == rdf::TYPE)
        .map(|t| (&t.subject, &t.object))
        .into_group_map();
    let name = |term: String| term.trim_matches(['<', '>']).replace("http://example.org/", ":");
    let mut figures = Figures::from([
        ("triples".into(), triples.len()),
        ("classes".into(), types.values().flatten().unique().count()),
        ("properties".into(), triples.iter().map(|t| &t.predicate).unique().count()),
        ("distinctSubjects".into(), triples.iter().map(|t| &t.subject).unique().count()),
        ("distinctObjects".into(), triples.iter().map(|t| &t.object).unique().count()),
    ]);
    let classes =
        |subject| types.get(&subject).into_iter().flatten().map(|class| name(class.to_string()));
    for triple in &triples {
        let property = name(triple.predicate.to_string());
        let pairs = classes(&triple.subject).map(|class| format!("{class} {property}"));
        let instance = (triple.predicate == rdf::TYPE)
            .then(|| format!("{} -", name(triple.object.to_string())));
        for key in pairs.chain(instance).chain([format!("- {property}")]) {
            *figures.entry(key).or_default() += 1;
        }
    }
    figures
}

fn claimed_figures(run: &Run) -> Figures {
    let rows = run.select(
        "?a ?b ?n { GRAPH ?g { ?d a void:Dataset
            { ?d ?a ?n FILTER(isNumeric(?n)) }
            UNION { ?d void:classPartition [ void:class ?a ; void:entities ?n ] }
            UNION { ?d void:propertyPartition [ void:property ?b ; void:triples ?n ] }
            UNION { ?d void:classPartition [ void:class ?a ; void:propertyPartition [ void:property ?b ; void:triples ?n ] ] }
        } FILTER(STRENDS(STR(?g), 'computed')) }",
    );
    let figures: Figures = (rows.iter().map(|row| row.rsplit_once(' ').unwrap()))
        .map(|(key, n)| {
            (
                key.strip_prefix("http://rdfs.org/ns/void#")
                    .filter(|name| name.starts_with(char::is_lowercase))
                    .map_or(key, |total| &total[..total.len() - 2])
                    .into(),
                n.parse().unwrap(),
            )
        })
        .collect();
    assert_eq!(figures.len(), rows.len(), "a figure stands twice");
    figures
}

/// Expects a complete run with every figure of `trig`.
#[track_caller]
pub fn assert_exact(run: &Run, trig: &str) {
    assert_eq!(run.verdict(), "complete", "{}", run.summary);
    assert_eq!(claimed_figures(run), true_figures(trig));
}

/// Expects no wrong figure, and gives the number of missing ones.
#[track_caller]
pub fn assert_none_wrong(run: &Run, trig: &str) -> usize {
    let (claimed, truth) = (claimed_figures(run), true_figures(trig));
    claimed.iter().for_each(|(name, n)| assert_eq!(Some(n), truth.get(name), "{name}"));
    truth.len() - claimed.len()
}

impl Run {
    /// What it wrote for the entry `url` alone, in which `:` stands for `example.org`.
    #[track_caller]
    pub fn entry(&self, url: &str) -> Self {
        let url =
            url.strip_prefix(':').map_or(url.into(), |name| format!("http://example.org/{name}"));
        let mut entries = self.summary["endpoints"].as_array().unwrap().iter();
        let summary = entries.find(|entry| entry["url"] == url);
        let summary = summary.unwrap_or_else(|| panic!("{url} is not in {}", self.summary));
        let stem = format!("<urn:quadrat:index:{url}/");
        let quads =
            RdfParser::from_format(RdfFormat::TriG).for_slice(&self.trig).map(Result::unwrap);
        let quads = quads.filter(|quad| quad.graph_name.to_string().starts_with(&stem));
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
