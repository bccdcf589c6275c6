//! The scores that the rule set `quality` gave one endpoint.

use crate::store::Graph;
use itertools::Itertools;

#[derive(Debug)]
pub struct Score {
    pub label: String,
    /// From 0 to 1.
    pub value: f64,
    pub comment: String,
}

#[derive(Debug)]
pub struct Dimension {
    pub label: String,
    /// There is none if one of its metrics could not be measured.
    pub mean: Option<f64>,
    pub scores: Vec<Score>,
}

pub(super) fn read(graph: Graph<'_>) -> Vec<Dimension> {
    let measured = graph.pairs("dqv:isMeasurementOf").filter_map(|(measurement, metric)| {
        let metric = metric.in_graph("urn:quadrat:quality")?;
        let score = Score {
            label: metric.words(&["skos:prefLabel"])?,
            value: measurement.one("dqv:value")?,
            comment: measurement.string("rdfs:comment").unwrap_or_default(),
        };
        let dimension = metric.value("dqv:inDimension")?.words(&["skos:prefLabel"])?;
        Some((dimension, (metric.value("qd:meanOf").is_some(), score)))
    });
    let dimensions = measured.into_group_map().into_iter().map(|(label, all)| {
        let (means, mut scores): (Vec<_>, Vec<_>) = all.into_iter().partition(|own| own.0);
        scores.sort_by(|a, b| a.1.label.cmp(&b.1.label));
        let scores = scores.into_iter().map(|(_, score)| score).collect();
        Dimension { label, mean: means.first().map(|(_, mean)| mean.value), scores }
    });
    dimensions.sorted_by(|a, b| a.label.cmp(&b.label)).collect()
}
