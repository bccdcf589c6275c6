//! Finds the resources that have changed at a source since a given time, for a *sync*: a run of
//! `quadrat river` with `"indexType": "sync"`, which harvests only those resources.

use super::error::RiverError;
use super::json_options::JsonOptions;
use super::query_source::QuerySource;
use crate::rdf::terms::{is_well_formed, text_of};
use crate::sparql::algebra::always_bound_variables;
use crate::sparql::parse_query;
use itertools::Itertools;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
use oxigraph::model::{NamedNode, Term};
use spargebra::Query;
use spargebra::algebra::GraphPattern;

/// The default property for a resource's modification time.
const LAST_REFRESHED: &str = "http://cr.eionet.europa.eu/ontologies/contreg.rdf#lastRefreshed";
/// The most by which a time with no zone can differ from UTC.
const MAX_ZONE_OFFSET: SignedDuration = SignedDuration::from_hours(14);

/// A modification time, or the time from which changes count. Without a zone, it is read as UTC.
#[derive(Clone, Copy, Debug)]
pub(super) struct SyncTime {
    instant: Timestamp,
    has_zone: bool,
}

/// The options of a sync.
pub(super) struct SyncOptions {
    /// `startTime`: the time from which changes count, in place of the time of the last run.
    pub start: Option<SyncTime>,
    /// `syncOldData`: delete the documents of resources that no longer meet the conditions.
    pub deletes: bool,
    /// `syncTimeProp`: the property that holds the modification time.
    time_property: NamedNode,
    /// `syncConditions`: a graph pattern that `?resource` has to match.
    conditions: String,
    /// `graphSyncConditions`: a pattern for `?graph`. If it is set, the modification time is that
    /// of the resource's graph.
    graph_conditions: Option<String>,
}

/// A resource that has a modification time and meets the conditions.
pub(super) struct SyncCandidate {
    pub resource: NamedNode,
    pub has_changed: bool,
}

impl SyncTime {
    /// Parses ISO 8601, with or without dashes, a time of day and a zone.
    fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let zoned = |text: &str| text.parse().ok().map(|instant| Self { instant, has_zone: true });
        let unzoned = |text: &str| {
            Some(Self {
                instant: Offset::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok()?,
                has_zone: false,
            })
        };
        zoned(text).or_else(|| unzoned(text))
    }

    /// The time after which a change counts if the last run started at `instant`, so that a change
    /// at that very instant counts too.
    pub fn just_before(instant: Timestamp) -> Self {
        Self { instant: instant - SignedDuration::from_nanos(1), has_zone: true }
    }

    /// Whether this time may be later than `start`. If only one of the two has a zone, the other
    /// may be in any zone.
    fn may_be_after(self, start: Self) -> bool {
        let margin =
            if self.has_zone == start.has_zone { SignedDuration::ZERO } else { MAX_ZONE_OFFSET };
        self.instant.duration_since(start.instant) > -margin
    }
}

/// A graph pattern from the river file.
#[derive(Default)]
struct Conditions {
    /// The inside of a `WHERE { }`.
    text: String,
    /// Every solution binds `?resource`.
    binds_resource: bool,
}

/// Reads and validates the graph pattern under `key`.
fn read_conditions(
    options: &mut JsonOptions,
    key: &'static str,
) -> Result<Option<Conditions>, RiverError> {
    let Some(text) = options.text_or_empty(key)? else { return Ok(None) };
    let text = format!("{}\n", text.trim_start_matches('.'));
    let query = format!("SELECT * {{ {text} }}");
    match parse_query(&query)
        .map_err(|error| options.error(key, error.message_with_line(&query)))?
    {
        Query::Select { pattern: GraphPattern::Project { inner, .. }, .. } => {
            let binds_resource = always_bound_variables(&inner)
                .iter()
                .any(|variable| variable.as_str() == "resource");
            Ok(Some(Conditions { text, binds_resource }))
        }
        _ => Err(options.error(key, "expected the inside of a WHERE { }")),
    }
}

impl SyncOptions {
    /// Reads the options of a sync. `None` if the river does full runs, but the options are
    /// validated even then. `by_graph` is the flag `--by-graph`.
    pub fn read(
        options: &mut JsonOptions,
        time_property: Option<NamedNode>,
        by_graph: bool,
    ) -> Result<Option<Self>, RiverError> {
        let is_sync = options.choice("indexType", &["full", "sync"])? == Some("sync");
        let start = options.text("startTime")?.map(|text| {
            SyncTime::parse(&text).ok_or_else(|| {
                options.error("startTime", "expected a time such as 2013-12-06T15:00:00Z")
            })
        });
        let graph_conditions = read_conditions(options, "graphSyncConditions")?
            .map(|conditions| conditions.text)
            .or(by_graph.then(String::new));
        let Conditions { text: mut conditions, binds_resource } =
            read_conditions(options, "syncConditions")?.unwrap_or_default();
        if graph_conditions.is_some() && !binds_resource {
            conditions.insert_str(0, "?resource ?quadrat_p ?quadrat_o . ");
        }
        let time_property = time_property.unwrap_or(NamedNode::new_unchecked(LAST_REFRESHED));
        let sync = Self {
            start: start.transpose()?,
            deletes: options.flag("syncOldData", false)?,
            time_property,
            conditions,
            graph_conditions,
        };
        Ok(is_sync.then_some(sync))
    }

    /// Whether the modification times are those of graphs.
    pub fn is_by_graph(&self) -> bool {
        self.graph_conditions.is_some()
    }

    /// The resources at `source` that meet the conditions, and whether each has changed `since`.
    /// Unless the sync deletes, most of the unchanged ones are omitted.
    pub async fn candidates(
        &self,
        source: &QuerySource,
        since: Option<SyncTime>,
    ) -> Result<Vec<SyncCandidate>, RiverError> {
        let Self { time_property, conditions, .. } = self;
        let mut body = match &self.graph_conditions {
            None => format!("?resource {time_property} ?time . {conditions}"),
            Some(graph_conditions) => format!(
                "GRAPH ?graph {{ {conditions} }} {{ {} }} {graph_conditions}",
                source.pattern_in_any_graph(&format!("?graph {time_property} ?time")).await?
            ),
        };
        // Servers drop the rows whose values they cannot compare as times. So the filter compares
        // text, leaves a margin, and keeps each time that does not start with `YYYY-`.
        if let Some(day) = since
            .filter(|_| !self.deletes)
            .and_then(|since| since.instant.checked_sub(MAX_ZONE_OFFSET * 3).ok())
        {
            body += &format!(
                " FILTER(STR(?time) >= \"{}\" || SUBSTR(STR(?time), 5, 1) != \"-\")",
                day.strftime("%Y-%m-%d")
            );
        }
        let mut candidates = Vec::new();
        let mut first_invalid_time = None;
        for row in source.rows(body, &["resource", "time"]).await? {
            let Some((Term::NamedNode(resource), time)) = row.into_iter().flatten().collect_tuple()
            else {
                continue;
            };
            let text = text_of(&time);
            if !is_well_formed(&resource) {
                tracing::warn!(
                    "{:?} is not a valid IRI, so no query can ask for it",
                    resource.as_str()
                );
                continue;
            }
            // A date without a time of day counts as the end of that day.
            let is_date = text.get(10..).is_some_and(|rest| !rest.starts_with(['T', 't', ' ']));
            let time = if is_date {
                SyncTime::parse(&format!("{}T23:59:59", &text[..10]))
            } else {
                SyncTime::parse(&text)
            };
            if time.is_none() {
                first_invalid_time.get_or_insert_with(|| text.into_owned());
            }
            let has_changed = time.zip(since).is_none_or(|(time, since)| time.may_be_after(since));
            candidates.push(SyncCandidate { resource, has_changed });
        }
        if let Some(text) = first_invalid_time.filter(|_| since.is_some()) {
            tracing::warn!(
                "{text:?} is no time in ISO 8601; a resource with such a time always counts as changed"
            );
        }
        Ok(candidates)
    }
}
