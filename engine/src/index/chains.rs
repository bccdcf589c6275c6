//! Stops a chain of rules whose output keeps multiplying.
//!
//! A *series* is of actions that write the same properties, such as one for pairs, one for triples
//! and so on. A *cascade* is of actions that each read what the one before wrote.

use crate::manifest::{Action, AssetId};
use std::collections::BTreeSet;

/// An action that writes less starts no chain.
const FEW_QUADS: usize = 100;
/// A chain whose latest action wrote less is never stopped.
const MANY_QUADS: usize = 20_000;
const SERIES_FACTOR: usize = 2;
/// Harmless rules often refine what others wrote, so a cascade has to grow faster, and for longer.
const CASCADE_FACTOR: usize = 4;

type Topics = BTreeSet<String>;

/// An action that has run.
struct Link {
    action: AssetId,
    quads: usize,
    writes: Topics,
    /// How often in a row the output of its series, and that of its cascade, has multiplied.
    series: usize,
    cascade: usize,
}

/// What an action may do. The asset is the latest of its chain.
#[derive(Clone, Copy)]
pub(super) enum Allowance {
    Any,
    /// With more solutions, its series would multiply once more.
    Solutions(usize, AssetId),
    Nothing(AssetId),
}

#[derive(Default)]
pub(super) struct Chains(Vec<Link>);

fn writes(action: &Action) -> Topics {
    action.updates.iter().flat_map(|query| query.statement.writes()).collect()
}

impl Chains {
    fn in_series(&mut self, action: &Action) -> Option<&mut Link> {
        let writes = writes(action);
        self.0.iter_mut().rfind(|link| link.writes == writes && !writes.is_empty())
    }

    fn in_cascade(&self, action: &Action) -> Option<&Link> {
        let reads: Topics =
            action.updates.iter().flat_map(|query| query.statement.reads()).collect();
        let read = self.0.iter().filter(|link| !link.writes.is_disjoint(&reads));
        read.max_by_key(|link| (link.cascade, link.quads))
    }

    pub fn allowance(&mut self, action: &Action) -> Allowance {
        let is_large = |link: &Link| link.quads >= MANY_QUADS;
        if !self.0.iter().any(is_large) {
            return Allowance::Any;
        } else if let Some(link) =
            self.in_cascade(action).filter(|link| is_large(link) && link.cascade > 2)
        {
            return Allowance::Nothing(link.action);
        }
        let templates = action.updates.iter().flat_map(|query| query.statement.templates());
        let width = templates.map(|(insert, ..)| insert.len()).max().unwrap_or(1).max(1);
        match self.in_series(action).filter(|link| is_large(link)) {
            Some(link) if link.series > 1 => Allowance::Nothing(link.action),
            Some(link) if link.series == 1 => {
                Allowance::Solutions(SERIES_FACTOR * link.quads / width, link.action)
            }
            _ => Allowance::Any,
        }
    }

    /// `action` has passed its allowance, so its series ends.
    pub fn end(&mut self, action: &Action) {
        self.in_series(action).into_iter().for_each(|link| link.series += 1);
    }

    pub fn note(&mut self, id: AssetId, action: &Action, quads: usize) {
        if quads >= FEW_QUADS {
            let series = self
                .in_series(action)
                .filter(|link| quads >= SERIES_FACTOR * link.quads)
                .map_or(0, |link| link.series + 1);
            let cascade = self
                .in_cascade(action)
                .filter(|link| quads >= CASCADE_FACTOR * link.quads)
                .map_or(0, |link| link.cascade + 1);
            self.0.push(Link { action: id, quads, writes: writes(action), series, cascade });
        }
    }
}
