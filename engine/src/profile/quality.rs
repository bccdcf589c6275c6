//! Reads the scores that the rule set `quality` gave one endpoint, which it wrote in the Data
//! Quality Vocabulary (DQV).

use crate::store::Graph;
use itertools::Itertools;

/// The value of one metric.
#[derive(Debug)]
pub struct Score {
    pub label: String,
    /// From 0 to 1.
    pub value: f64,
    pub comment: String,
}

/// A quality dimension, with the scores of its metrics.
#[derive(Debug)]
pub struct Dimension {
    pub label: String,
    /// The mean of the scores. `None` if one of the metrics could not be measured.
    pub mean: Option<f64>,
    pub scores: Vec<Score>,
}

/// The dimensions in an endpoint's quality graph. They and their scores are sorted by label.
pub(super) fn read(graph: Graph<'_>) -> Vec<Dimension> {
    let measured =
        graph.subjects_and_objects("dqv:isMeasurementOf").filter_map(|(measurement, metric)| {
            let metric = metric.in_graph("urn:quadrat:quality")?;
            let score = Score {
                label: metric.display_text(&["skos:prefLabel"])?,
                value: measurement.parse_single_value("dqv:value")?,
                comment: measurement.string("rdfs:comment").unwrap_or_default(),
            };
            let dimension = metric.value("dqv:inDimension")?.display_text(&["skos:prefLabel"])?;
            let is_mean = metric.value("qd:meanOf").is_some();
            Some((dimension, (is_mean, score)))
        });
    let dimensions = measured.into_group_map().into_iter().map(|(label, measurements)| {
        let (means, mut scores): (Vec<_>, Vec<_>) =
            measurements.into_iter().partition(|(is_mean, _)| *is_mean);
        scores.sort_by(|(_, a), (_, b)| a.label.cmp(&b.label));
        let scores = scores.into_iter().map(|(_, score)| score).collect();
        Dimension { label, mean: means.first().map(|(_, mean)| mean.value), scores }
    });
    dimensions.sorted_by(|a, b| a.label.cmp(&b.label)).collect()
}
