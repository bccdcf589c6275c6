//! Reads how a run reached the data of one entry of the catalog: through an endpoint, some of its
//! graphs, or dumps. The index and its summary both record this.

use crate::index::EndpointSummary;
use crate::store::Node;
use itertools::Itertools;

/// The datasets of one entry, and the endpoint, graphs or dumps through which they were measured.
#[derive(Debug, Default)]
pub struct AccessPath {
    pub datasets: Vec<String>,
    /// Several datasets share the endpoint, and were measured together.
    pub is_shared: bool,
    /// The endpoint's URL, if that differs from the entry's.
    pub endpoint: Option<String>,
    /// The graphs of the endpoint to which the rules were restricted.
    pub graphs: Vec<String>,
    /// The dumps that were measured.
    pub dumps: Vec<String>,
    /// A note on each file or graph that was skipped with no loss of data.
    pub skipped_notes: Vec<String>,
    /// The endpoint's problems, if they caused the dumps to be measured in its place.
    pub endpoint_problems: Vec<String>,
}

impl AccessPath {
    /// Reads the `prov:Activity` in which the rules recorded their run on the entry.
    pub(super) fn of_activity(activity: Node<'_>) -> Self {
        let sorted_values = |property| {
            let values = activity.values(property).filter(|value| !value.term().is_blank_node());
            values.map(|value| value.text().into_owned()).sorted().collect()
        };
        Self {
            datasets: sorted_values("qd:dataset"),
            is_shared: activity.value("qd:isShared").is_some(),
            endpoint: activity.string("qd:endpoint"),
            graphs: sorted_values("qd:graph"),
            dumps: activity
                .string("qd:dump")
                .iter()
                .flat_map(|urls| urls.split(' '))
                .map(String::from)
                .collect(),
            skipped_notes: sorted_values("qd:leftOut"),
            endpoint_problems: sorted_values("qd:endpointProblem"),
        }
    }

    pub(super) fn of_summary(summary: &EndpointSummary) -> Self {
        let problems = summary.endpoint_problems.iter().map(|problem| problem.message.clone());
        Self {
            datasets: summary.datasets.clone(),
            is_shared: summary.shared,
            endpoint: summary.endpoint.clone(),
            graphs: summary.graphs.clone(),
            dumps: summary.dump.clone(),
            skipped_notes: summary.left_out.clone(),
            endpoint_problems: problems.unique().collect(),
        }
    }

    /// Whether the entry has dumps and no endpoint.
    pub fn has_only_dumps(&self) -> bool {
        !self.dumps.is_empty() && self.endpoint_problems.is_empty()
    }
}
