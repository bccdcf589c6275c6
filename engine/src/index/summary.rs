//! What a run says of itself, in `X.summary.json`.

use super::Stamp;
use crate::http::{Failure, Kind};
use crate::store::PACKINGS;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::path::{Path, PathBuf};

/// How far an endpoint's own answers can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// Every rule got a whole answer.
    Complete,
    /// Some did not, and wrote nothing. The problems say which and why.
    Partial,
    /// It never gave one whole SPARQL answer.
    Unreachable,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    /// The IRI of the rule, or of the file.
    pub rule: String,
    pub kind: Kind,
    pub message: String,
}

impl Problem {
    pub(super) fn new(rule: &str, failure: Failure) -> Self {
        Self { rule: rule.into(), kind: failure.kind, message: failure.message }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EndpointSummary {
    pub url: String,
    /// What the catalog calls it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    pub verdict: Verdict,
    pub requests: u64,
    pub seconds: f64,
    /// Terms in its answers that were mended or are not valid RDF.
    pub odd_terms: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub row_cap: Option<usize>,
    /// The files that were indexed in its place.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dump: Vec<String>,
    pub problems: Vec<Problem>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    pub format: u32,
    pub started: String,
    pub seconds: f64,
    /// In the index, not counting the traces.
    pub quads: usize,
    pub endpoints: Vec<EndpointSummary>,
    /// Those of the run as a whole: broken rules, third parties, the catalog. Each stands once.
    pub problems: Vec<Problem>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<Stamp>,
}

impl Summary {
    pub const FORMAT: u32 = 1;

    /// `X.summary.json` for `X.trig`, packed or not.
    pub fn path_beside(index: &Path) -> PathBuf {
        let is_packed = index.extension().is_some_and(|end| PACKINGS.iter().any(|own| end == *own));
        (if is_packed { index.with_extension("") } else { index.into() })
            .with_extension("summary.json")
    }

    /// The error follows the file's name in a sentence.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let summary = serde_json::from_str::<Self>(text).ok();
        summary
            .filter(|own| own.format == Self::FORMAT)
            .ok_or("is damaged, or from a later quadrat")
    }
}

/// To the millisecond.
pub(super) fn seconds_since(start: std::time::Instant) -> f64 {
    start.elapsed().as_millis() as f64 / 1000.0
}
