//! Stops a chain of actions whose output keeps multiplying. An *action* is a rule that writes to
//! the index.
//!
//! There are two kinds of chain. A *series* consists of actions that write the same properties,
//! such as one for pairs of properties, one for triples of them and so on. A *cascade* consists of
//! actions that each read what the previous one wrote.

use crate::manifest::{Action, AssetId};
use std::collections::BTreeSet;

/// An action that writes fewer quads is no part of a chain.
const MIN_QUADS_TO_RECORD: usize = 100;
/// A chain whose latest action wrote fewer quads is never stopped.
const MIN_QUADS_TO_STOP: usize = 20_000;
/// A series grows when an action writes this many times as much as the previous one.
const SERIES_FACTOR: usize = 2;
/// The same for a cascade. Harmless rules often refine what others wrote, so a cascade has to grow
/// faster, and for longer.
const CASCADE_FACTOR: usize = 4;

/// The properties and classes that an action's updates read or write.
type TermSet = BTreeSet<String>;

/// An action that has run.
struct PastAction {
    action: AssetId,
    /// The number of quads that the action added.
    quads: usize,
    writes: TermSet,
    /// How many times in a row the output of the action's series has multiplied.
    series_growths: usize,
    /// The same for its cascade.
    cascade_growths: usize,
}

/// How much an action may write. `previous` is the latest action of the chain that limits it.
#[derive(Clone, Copy)]
pub(super) enum OutputLimit {
    Unlimited,
    /// With more than `max` solutions, the action's series would multiply once more.
    Solutions {
        max: usize,
        previous: AssetId,
    },
    /// The action must not run.
    Blocked {
        previous: AssetId,
    },
}

/// Tracks the chains among the actions that have run for one endpoint in one phase.
#[derive(Default)]
pub(super) struct ChainLimiter {
    history: Vec<PastAction>,
}

fn writes(action: &Action) -> TermSet {
    action.updates.iter().flat_map(|query| query.statement.vocabulary_inserted()).collect()
}

impl ChainLimiter {
    /// The latest action that wrote the same properties and classes as `action` does.
    fn previous_in_series(&mut self, action: &Action) -> Option<&mut PastAction> {
        let writes = writes(action);
        self.history.iter_mut().rfind(|past| past.writes == writes && !writes.is_empty())
    }

    /// Of the actions whose output `action` reads, the one whose cascade has grown most.
    fn previous_in_cascade(&self, action: &Action) -> Option<&PastAction> {
        let reads: TermSet =
            action.updates.iter().flat_map(|query| query.statement.vocabulary_read()).collect();
        let read = self.history.iter().filter(|past| !past.writes.is_disjoint(&reads));
        read.max_by_key(|past| (past.cascade_growths, past.quads))
    }

    /// Decides how much `action`, which is about to run, may write.
    pub fn limit_for(&mut self, action: &Action) -> OutputLimit {
        let is_large = |past: &PastAction| past.quads >= MIN_QUADS_TO_STOP;
        if !self.history.iter().any(is_large) {
            return OutputLimit::Unlimited;
        } else if let Some(past) = self
            .previous_in_cascade(action)
            .filter(|past| is_large(past) && past.cascade_growths > 2)
        {
            return OutputLimit::Blocked { previous: past.action };
        }
        let templates = action.updates.iter().flat_map(|query| query.statement.templates());
        let quads_per_solution =
            templates.map(|(insert, ..)| insert.len()).max().unwrap_or(1).max(1);
        match self.previous_in_series(action).filter(|past| is_large(past)) {
            Some(past) if past.series_growths > 1 => OutputLimit::Blocked { previous: past.action },
            Some(past) if past.series_growths == 1 => OutputLimit::Solutions {
                max: SERIES_FACTOR * past.quads / quads_per_solution,
                previous: past.action,
            },
            _ => OutputLimit::Unlimited,
        }
    }

    /// Records that `action` exceeded its limit, so that the rest of its series is blocked.
    pub fn end_series(&mut self, action: &Action) {
        if let Some(past) = self.previous_in_series(action) {
            past.series_growths += 1;
        }
    }

    /// Records that `action` has run and added `quads` quads.
    pub fn record(&mut self, id: AssetId, action: &Action, quads: usize) {
        if quads >= MIN_QUADS_TO_RECORD {
            let series_growths = self
                .previous_in_series(action)
                .filter(|past| quads >= SERIES_FACTOR * past.quads)
                .map_or(0, |past| past.series_growths + 1);
            let cascade_growths = self
                .previous_in_cascade(action)
                .filter(|past| quads >= CASCADE_FACTOR * past.quads)
                .map_or(0, |past| past.cascade_growths + 1);
            self.history.push(PastAction {
                action: id,
                quads,
                writes: writes(action),
                series_growths,
                cascade_growths,
            });
        }
    }
}
