//! The *profile* of one endpoint or dataset: all that an index and its summary say of it. The report
//! shows profiles, and `quadrat diff` compares them.

use super::access::AccessPath;
use super::description::Description;
use super::quality::Dimension;
use super::statistics::{Partition, Statistics};
use crate::federation::FaultKind;
use crate::index::Verdict;
use crate::source::FailureKind;
use crate::store::Node;

/// A failure that left something unmeasured.
#[derive(Debug)]
pub struct MeasurementProblem {
    /// The IRI of the rule that failed, if it is known.
    pub rule: Option<String>,
    /// Only the summary records the kind, so this is `None` for an index without one.
    pub kind: Option<FaultKind>,
    pub message: String,
}

impl MeasurementProblem {
    /// Parses one line of `qd:problems`, which is `RULE_IRI: MESSAGE` or only a message.
    fn parse(line: &str) -> Self {
        let is_iri = |text: &str| text.contains("://") && !text.contains(' ');
        let (rule, message) = match line.split_once(": ") {
            Some((rule, message)) if is_iri(rule) => (Some(rule.into()), message),
            _ => (None, line),
        };
        Self { rule, kind: None, message: message.into() }
    }
}

/// All that an index says of one endpoint or dataset.
#[derive(Default)]
pub struct Profile<'a> {
    /// The title that the catalog gives it.
    pub title: Option<String>,
    pub verdict: Option<Verdict>,
    pub problems: Vec<MeasurementProblem>,
    /// The endpoint's `Server` header.
    pub server: Option<String>,
    /// The most rows that the endpoint returns in one response.
    pub row_cap: Option<usize>,
    pub access: AccessPath,
    /// The description that the dataset holds of itself.
    pub self_description: Description,
    /// The catalog's description of each dataset at this endpoint.
    pub catalog_descriptions: Vec<Description>,
    pub statistics: Option<Statistics<'a>>,
    pub quality: Vec<Dimension>,
}

impl Profile<'_> {
    /// Reads the `prov:Activity` in which the rules recorded their run on this endpoint.
    pub(super) fn of_activity(activity: Node<'_>) -> Self {
        let verdict = activity.string("qd:verdict");
        let problems = activity.string("qd:problems").unwrap_or_default();
        Self {
            verdict: verdict.and_then(|word| serde_json::from_value(word.into()).ok()),
            problems: problems.lines().map(MeasurementProblem::parse).collect(),
            server: activity.string("qd:server"),
            row_cap: activity.parse_single_value("qd:rowCap"),
            access: AccessPath::of_activity(activity),
            ..Self::default()
        }
    }

    /// Whether the list of classes is complete, so that a class that it lacks is not in the data.
    pub fn lists_all_classes(&self) -> bool {
        let statistics = self.statistics.as_ref();
        statistics.is_some_and(|statistics| {
            self.is_complete(&statistics.classes, statistics.total_classes())
        })
    }

    /// Whether the list of properties is complete.
    pub fn lists_all_properties(&self) -> bool {
        let statistics = self.statistics.as_ref();
        statistics.is_some_and(|statistics| {
            self.is_complete(&statistics.properties, statistics.total_properties())
        })
    }

    /// A list is complete if its length is the `total`. The total is counted separately and includes
    /// blank nodes, which no list has, so a list from a complete run of the rule set `index` counts too.
    fn is_complete(&self, list: &[Partition<'_>], total: Option<u64>) -> bool {
        let is_trusted = self.verdict == Some(Verdict::Complete)
            && self.statistics.as_ref().is_some_and(|statistics| statistics.is_from_index_rules);
        !self.has_damaged_files()
            && (total == Some(list.len() as u64) || is_trusted && !list.is_empty())
    }

    /// Whether some of the files that were measured, or of their statements, could not be read.
    pub fn has_damaged_files(&self) -> bool {
        let is_of_file = |problem: &MeasurementProblem| {
            !self.access.dumps.is_empty() || problem.kind == Some(FailureKind::File.into())
        };
        self.problems.iter().any(is_of_file)
    }
}
