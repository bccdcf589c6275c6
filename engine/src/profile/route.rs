//! Which datasets an entry holds, and how they were reached.

use crate::index::EndpointSummary;
use crate::store::Node;
use itertools::Itertools;

#[derive(Debug, Default)]
pub struct Route {
    pub datasets: Vec<String>,
    /// Its figures are those of several datasets together.
    pub is_shared: bool,
    /// Its endpoint, unless its URL is that.
    pub endpoint: Option<String>,
    pub graphs: Vec<String>,
    /// The dumps that were measured.
    pub dumps: Vec<String>,
    /// The files that were left out at no loss, and why.
    pub left_out: Vec<String>,
    /// Why its dumps were measured in place of its endpoint.
    pub endpoint_problems: Vec<String>,
}

impl Route {
    pub(super) fn of_activity(activity: Node<'_>) -> Self {
        let texts = |property| {
            let values = activity.values(property).filter(|value| !value.term().is_blank_node());
            values.map(|value| value.text().into_owned()).sorted().collect()
        };
        Self {
            datasets: texts("qd:dataset"),
            is_shared: activity.value("qd:isShared").is_some(),
            endpoint: activity.string("qd:endpoint"),
            graphs: texts("qd:graph"),
            dumps: activity
                .string("qd:dump")
                .iter()
                .flat_map(|urls| urls.split(' '))
                .map(String::from)
                .collect(),
            left_out: texts("qd:leftOut"),
            endpoint_problems: texts("qd:endpointProblem"),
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
            left_out: summary.left_out.clone(),
            endpoint_problems: problems.unique().collect(),
        }
    }

    /// Whether it has dumps and no endpoint.
    pub fn has_only_dumps(&self) -> bool {
        !self.dumps.is_empty() && self.endpoint_problems.is_empty()
    }
}
