//! The summary of a run: a verdict and the problems for each dataset. It is written as
//! `X.summary.json` beside the index `X.trig`, and the library returns it.

use super::shard::ShardMetadata;
use crate::catalog::{Entry, Skipped};
use crate::federation::FaultKind;
use crate::http::without_secrets;
use crate::rdf::read::COMPRESSION_EXTENSIONS;
use crate::source::Source;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::path::{Path, PathBuf};

/// How completely one endpoint or dataset was indexed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// Every rule got a complete result.
    Complete,
    /// Some rules got no complete result and wrote nothing, or a part of the dumps could not be
    /// read. [`EndpointSummary::problems`] has the details.
    Partial,
    /// The endpoint never gave a complete SPARQL result, or none of the dumps could be read.
    Unreachable,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A failure that a run recorded before it went on, such as a query that timed out or a rule file
/// that could not be read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Problem {
    /// The IRI of the rule that failed, or of the file that could not be read.
    pub rule: String,
    /// The kind of failure.
    pub kind: FaultKind,
    /// A description of the failure, for people.
    pub message: String,
}

impl Problem {
    pub(super) fn new(rule: &str, kind: impl Into<FaultKind>, message: &str) -> Self {
        Self { rule: without_secrets(rule), kind: kind.into(), message: without_secrets(message) }
    }
}

/// A problem of the run as a whole, as opposed to one of an endpoint.
pub(super) struct RunProblem {
    /// Of the problems with the same key, only the first is reported.
    pub key: String,
    pub problem: Problem,
}

/// The result of running the rules on one endpoint or dataset.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct EndpointSummary {
    /// The endpoint's or the file's URL, or the catalog's IRI for the dataset.
    pub url: String,
    /// The title that the catalog gives the dataset.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// The IRIs of the catalog's datasets that this entry covers.
    #[serde(default)]
    pub datasets: Vec<String>,
    /// Whether several datasets share the endpoint, so that the figures describe them together.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shared: bool,
    /// The URL of the SPARQL endpoint, if that differs from `url`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub endpoint: Option<String>,
    /// The graphs of the endpoint to which the rules were restricted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub graphs: Vec<String>,
    /// How completely the entry was indexed.
    pub verdict: Verdict,
    /// The number of HTTP requests that were sent for this entry.
    pub requests: u64,
    /// The time that the rules took on this entry, in seconds.
    pub seconds: f64,
    /// The number of terms in the responses that were repaired or are not valid RDF.
    pub odd_terms: usize,
    /// The most rows that the endpoint returns in one response, if a response was seen to be
    /// truncated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub row_cap: Option<usize>,
    /// The URLs of the dumps that were indexed. Empty if the endpoint was indexed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dump: Vec<String>,
    /// A note on each file or system graph that was skipped with no loss of data, with the reason.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
    /// The endpoint's problems, if they caused the dumps to be indexed in its place.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub endpoint_problems: Vec<Problem>,
    /// The failures that left something unmeasured.
    pub problems: Vec<Problem>,
    /// The position of the entry in the catalog.
    #[serde(skip)]
    pub(super) position: usize,
}

impl EndpointSummary {
    /// The summary of `entry` before any rule has run. `source` has been opened, and `is_dump` says
    /// that it is the entry's dumps.
    pub(super) fn new(entry: &Entry, source: &Source, is_dump: bool) -> Self {
        let report = source.dump_report().cloned().unwrap_or_default();
        Self {
            url: entry.iri.as_str().into(),
            title: entry.title.clone(),
            datasets: entry.datasets.iter().map(|dataset| dataset.name.as_str().into()).collect(),
            shared: entry.datasets.len() > 1,
            endpoint: entry.service_url().filter(|_| {
                !entry.graphs.is_empty()
                    || entry.iri.as_str().contains('#') && !entry.is_named_after_endpoint()
            }),
            graphs: entry.graphs.iter().map(|graph| graph.as_str().into()).collect(),
            verdict: Verdict::Unreachable,
            requests: 0,
            seconds: 0.0,
            odd_terms: 0,
            row_cap: None,
            dump: if is_dump { report.loaded } else { Vec::new() },
            left_out: report.skipped,
            endpoint_problems: Vec::new(),
            problems: Vec::new(),
            position: entry.position,
        }
    }
}

/// The result of a run. The file `X.summary.json` beside the index `X.trig` holds the same.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Summary {
    /// The version of the summary's format.
    pub format: u32,
    /// When the run began, as an `xsd:dateTime`.
    pub started: String,
    /// The time that the run took, in seconds.
    pub seconds: f64,
    /// The number of quads in the index. The traces of the queries are not counted, unless a rule
    /// reads them.
    pub quads: usize,
    /// One entry for each endpoint or dataset that was indexed, in the catalog's order.
    pub endpoints: Vec<EndpointSummary>,
    /// The catalog's datasets on which no rules ran, each with the reason.
    #[serde(default)]
    pub skipped: Vec<Skipped>,
    /// Whether the catalog could be read only in part, so that it may have more datasets.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub partial_catalog: bool,
    /// The problems of the run as a whole, each listed once: broken rules, third-party services
    /// that failed, and faults in the catalog.
    pub problems: Vec<Problem>,
    /// Present if the run was one shard of a larger one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) shard: Option<ShardMetadata>,
}

impl Summary {
    pub(crate) const FORMAT: u32 = 1;

    /// The number of datasets that were indexed or skipped. An entry for which the catalog names no
    /// dataset counts as one.
    pub fn datasets(&self) -> usize {
        let names = self.endpoints.iter().flat_map(|entry| match &entry.datasets[..] {
            [] => std::slice::from_ref(&entry.url),
            datasets => datasets,
        });
        names.unique().count() + self.skipped.len()
    }

    /// The path of the summary of `index`: `X.summary.json` for `X.trig`, and for a compressed
    /// `X.trig.gz` too.
    pub fn path_beside(index: &Path) -> PathBuf {
        let is_compressed = index.extension().is_some_and(|extension| {
            COMPRESSION_EXTENSIONS.iter().any(|compression| extension == *compression)
        });
        (if is_compressed { index.with_extension("") } else { index.into() })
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

/// The seconds since `start`, to the millisecond.
pub(super) fn seconds_since(start: std::time::Instant) -> f64 {
    start.elapsed().as_millis() as f64 / 1000.0
}
