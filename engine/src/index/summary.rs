//! What a run says of itself, in `X.summary.json`.

use super::shard::Stamp;
use crate::catalog::{Entry, Skipped};
use crate::federation::FaultKind;
use crate::http::without_secrets;
use crate::rdf::read::COMPRESSION_EXTENSIONS;
use crate::source::Source;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::path::{Path, PathBuf};

/// How far an entry's figures can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// Every rule got a whole answer.
    Complete,
    /// Some did not and wrote nothing, or a part of its dumps is bad. The problems say what and why.
    Partial,
    /// It never gave one whole SPARQL answer, or none of its dumps can be read.
    Unreachable,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Something that a rule could not do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Problem {
    /// The IRI of the rule, or of the file.
    pub rule: String,
    /// What kind of trouble it was.
    pub kind: FaultKind,
    /// The reason in words.
    pub message: String,
}

impl Problem {
    pub(super) fn new(rule: &str, kind: impl Into<FaultKind>, message: &str) -> Self {
        Self { rule: without_secrets(rule), kind: kind.into(), message: without_secrets(message) }
    }
}

/// What came of running the rules on one endpoint or dataset.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct EndpointSummary {
    /// The endpoint's or the file's URL, or the catalog's IRI for the dataset.
    pub url: String,
    /// What the catalog calls it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// The catalog's datasets that it holds.
    #[serde(default)]
    pub datasets: Vec<String>,
    /// Its figures are those of several datasets together.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shared: bool,
    /// Its endpoint, unless `url` is that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub endpoint: Option<String>,
    /// The graphs of the endpoint to which the rules were restricted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub graphs: Vec<String>,
    /// How far its figures can be trusted.
    pub verdict: Verdict,
    /// The number of HTTP requests that were sent to it.
    pub requests: u64,
    /// The time that its rules took.
    pub seconds: f64,
    /// Terms in its answers that were mended or are not valid RDF.
    pub odd_terms: usize,
    /// The most rows that the endpoint gives in one answer, if an answer was seen to be cut.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub row_cap: Option<usize>,
    /// The dumps that were indexed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dump: Vec<String>,
    /// The files that were left out at no loss, and why.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
    /// Why its dumps were indexed in place of its endpoint.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub endpoint_problems: Vec<Problem>,
    /// What could not be measured, and why.
    pub problems: Vec<Problem>,
    /// Of its entry in the catalog.
    #[serde(skip)]
    pub(super) position: usize,
}

impl EndpointSummary {
    /// What is known of `entry` before any rule has run on `source`, which has been opened.
    pub(super) fn new(entry: &Entry, source: &Source, is_dump: bool) -> Self {
        let report = source.dump_report().cloned().unwrap_or_default();
        Self {
            url: entry.iri.as_str().into(),
            title: entry.title.clone(),
            datasets: entry.datasets.iter().map(|dataset| dataset.name.as_str().into()).collect(),
            shared: entry.datasets.len() > 1,
            endpoint: entry.service().filter(|_| {
                !entry.graphs.is_empty()
                    || entry.iri.as_str().contains('#') && !entry.is_its_address()
            }),
            graphs: entry.graphs.iter().map(|graph| graph.as_str().into()).collect(),
            verdict: Verdict::Unreachable,
            requests: 0,
            seconds: 0.0,
            odd_terms: 0,
            row_cap: None,
            dump: if is_dump { report.taken } else { Vec::new() },
            left_out: report.left_out,
            endpoint_problems: Vec::new(),
            problems: Vec::new(),
            position: entry.position,
        }
    }
}

/// What came of a run. The file `X.summary.json` beside the index `X.trig` holds the same.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Summary {
    /// The version of the summary's format.
    pub format: u32,
    /// When the run began, as an `xsd:dateTime`.
    pub started: String,
    /// The time that the run took.
    pub seconds: f64,
    /// In the index, not counting the traces.
    pub quads: usize,
    /// One entry for each endpoint or dataset that was indexed, in the catalog's order.
    pub endpoints: Vec<EndpointSummary>,
    /// The catalog's datasets that are in no entry.
    #[serde(default)]
    pub skipped: Vec<Skipped>,
    /// The catalog could be read only in part, so it may have more datasets.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub partial_catalog: bool,
    /// Those of the run as a whole: broken rules, third parties, the catalog. Each stands once.
    pub problems: Vec<Problem>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) shard: Option<Stamp>,
}

impl Summary {
    pub(crate) const FORMAT: u32 = 1;

    /// How many datasets it accounts for. An entry for which the catalog names none counts as one.
    pub fn datasets(&self) -> usize {
        let names = self.endpoints.iter().flat_map(|entry| match &entry.datasets[..] {
            [] => std::slice::from_ref(&entry.url),
            datasets => datasets,
        });
        names.unique().count() + self.skipped.len()
    }

    /// `X.summary.json` for `X.trig`, packed or not.
    pub fn path_beside(index: &Path) -> PathBuf {
        let is_packed = index
            .extension()
            .is_some_and(|end| COMPRESSION_EXTENSIONS.iter().any(|own| end == *own));
        (if is_packed { index.with_extension("") } else { index.into() })
            .with_extension("summary.json")
    }

    /// Parses the `text` of the file `name`.
    pub(crate) fn parse(name: impl fmt::Display, text: &str) -> Result<Self, DamagedSummary> {
        let summary = serde_json::from_str::<Self>(text).ok();
        summary
            .filter(|summary| summary.format == Self::FORMAT)
            .ok_or_else(|| DamagedSummary(name.to_string()))
    }
}

/// The file of this name is not a summary in the known format.
#[derive(Debug, thiserror::Error)]
#[error("{0} is damaged, or from a later quadrat")]
pub struct DamagedSummary(String);

/// To the millisecond.
pub(super) fn seconds_since(start: std::time::Instant) -> f64 {
    start.elapsed().as_millis() as f64 / 1000.0
}
