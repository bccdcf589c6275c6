//! What has changed at a source since a given time.

use super::error::RiverError;
use super::keys::Keys;
use super::origin::Origin;
use crate::rdf::terms::{is_well_formed, text_of};
use crate::sparql::algebra::certain;
use crate::sparql::parse_query;
use itertools::Itertools;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
use oxigraph::model::{NamedNode, Term};
use spargebra::Query;
use spargebra::algebra::GraphPattern;

const LAST_REFRESHED: &str = "http://cr.eionet.europa.eu/ontologies/contreg.rdf#lastRefreshed";
/// The most by which a time with no zone can differ from UTC.
const ANY_ZONE: SignedDuration = SignedDuration::from_hours(14);

/// A time, which counts as UTC if it has no zone.
#[derive(Clone, Copy, Debug)]
pub(super) struct Time {
    instant: Timestamp,
    has_zone: bool,
}

/// The options of a sync.
pub(super) struct Watch {
    pub start: Option<Time>,
    pub deletes: bool,
    property: NamedNode,
    conditions: String,
    /// With them, it is a resource's graph that has the time.
    graph_conditions: Option<String>,
}

impl Time {
    /// From ISO 8601, with or without its dashes, a time of day and a zone.
    fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let zoned = |text: &str| text.parse().ok().map(|instant| Self { instant, has_zone: true });
        let plain = |text: &str| {
            Some(Self {
                instant: Offset::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok()?,
                has_zone: false,
            })
        };
        zoned(text).or_else(|| plain(text))
    }

    /// The river's own changes are found from a run's very start on.
    pub fn of_run(instant: Timestamp) -> Self {
        Self { instant: instant - SignedDuration::from_nanos(1), has_zone: true }
    }

    /// Where only one of the two has a zone, the other may be in any.
    fn may_be_after(self, start: Self) -> bool {
        self.instant.duration_since(start.instant)
            > if self.has_zone == start.has_zone { SignedDuration::ZERO } else { -ANY_ZONE }
    }
}

/// A group's inside, and whether it gives `?resource` a value.
fn conditions(keys: &mut Keys, key: &'static str) -> Result<Option<(String, bool)>, RiverError> {
    let Some(text) = keys.any_text(key)? else { return Ok(None) };
    let text = format!("{}\n", text.trim_start_matches('.'));
    let query = format!("SELECT * {{ {text} }}");
    match parse_query(&query).map_err(|error| keys.wrong(key, error.located(&query)))? {
        Query::Select { pattern: GraphPattern::Project { inner, .. }, .. } => {
            Ok(Some((text, certain(&inner).iter().any(|own| own.as_str() == "resource"))))
        }
        _ => Err(keys.wrong(key, "expected the inside of a WHERE { }")),
    }
}

impl Watch {
    /// `None` for a full run.
    pub fn read(
        keys: &mut Keys,
        property: Option<NamedNode>,
        by_graph: bool,
    ) -> Result<Option<Self>, RiverError> {
        let is_sync = keys.choice("indexType", &["full", "sync"])? == Some("sync");
        let start = keys.text("startTime")?.map(|text| {
            Time::parse(&text).ok_or_else(|| {
                keys.wrong("startTime", "expected a time such as 2013-12-06T15:00:00Z")
            })
        });
        let graph_conditions = conditions(keys, "graphSyncConditions")?
            .map(|own| own.0)
            .or(by_graph.then(String::new));
        let (mut conditions, binds) = conditions(keys, "syncConditions")?.unwrap_or_default();
        if graph_conditions.is_some() && !binds {
            conditions.insert_str(0, "?resource ?quadrat_p ?quadrat_o . ");
        }
        let property = property.unwrap_or(NamedNode::new_unchecked(LAST_REFRESHED));
        let watch = Self {
            start: start.transpose()?,
            deletes: keys.flag("syncOldData", false)?,
            property,
            conditions,
            graph_conditions,
        };
        Ok(is_sync.then_some(watch))
    }

    pub fn is_by_graph(&self) -> bool {
        self.graph_conditions.is_some()
    }

    /// The resources that meet the conditions, and whether each has changed `since`. Unless it
    /// `deletes`, most of those that have not are left out.
    pub async fn resources(
        &self,
        origin: &Origin,
        since: Option<Time>,
    ) -> Result<Vec<(NamedNode, bool)>, RiverError> {
        let Self { property, conditions, .. } = self;
        let mut body = match &self.graph_conditions {
            None => format!("?resource {property} ?time . {conditions}"),
            Some(more) => format!(
                "GRAPH ?graph {{ {conditions} }} {{ {} }} {more}",
                origin.anywhere(&format!("?graph {property} ?time")).await?
            ),
        };
        // Servers drop what they cannot compare, so they compare only text, and with room to spare.
        if let Some(day) = since
            .filter(|_| !self.deletes)
            .and_then(|own| own.instant.checked_sub(ANY_ZONE * 3).ok())
        {
            body += &format!(
                " FILTER(STR(?time) >= \"{}\" || SUBSTR(STR(?time), 5, 1) != \"-\")",
                day.strftime("%Y-%m-%d")
            );
        }
        let (mut found, mut odd) = (Vec::new(), None);
        for (resource, time) in origin
            .rows(body, &["resource", "time"])
            .await?
            .into_iter()
            .filter_map(|row| row.into_iter().flatten().collect_tuple())
        {
            let (Term::NamedNode(resource), text) = (resource, text_of(&time)) else { continue };
            if !is_well_formed(&resource) {
                tracing::warn!(
                    "{:?} is not a valid IRI, so no query can ask for it",
                    resource.as_str()
                );
                continue;
            }
            // A day lasts until its end.
            let is_day = text.get(10..).is_some_and(|rest| !rest.starts_with(['T', 't', ' ']));
            let time = if is_day {
                Time::parse(&format!("{}T23:59:59", &text[..10]))
            } else {
                Time::parse(&text)
            };
            odd = odd.or(time.is_none().then(|| text.into_owned()));
            found.push((
                resource,
                time.zip(since).is_none_or(|(time, since)| time.may_be_after(since)),
            ));
        }
        if let Some(text) = odd.filter(|_| since.is_some()) {
            tracing::warn!(
                "{text:?} is no time in ISO 8601; a resource with such a time always counts as changed"
            );
        }
        Ok(found)
    }
}
