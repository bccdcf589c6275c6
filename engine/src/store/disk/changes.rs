//! Adds and removes single quads, at a cost that hardly grows with the store.
//!
//! Each change is a generation of segments. The latest generations are merged whenever they have
//! outgrown the one before them, so there are few, and a quad is rewritten only a few times.

use super::Part;
use super::snapshot::Snapshot;
use super::writer::{Staging, Writer};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::io;

/// A generation with fewer quads is always merged with those after it.
const SMALL: usize = 2048;

/// The segments of one change. They last until the store is [compacted](Writer::compact).
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Change {
    pub added: Vec<Part>,
    pub removed: Vec<Part>,
}

impl Change {
    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.removed.is_empty()
    }
}

impl Writer {
    /// No quad may be both `added` and `removed`.
    pub fn change(&mut self, mut added: Staging, mut removed: Staging) -> io::Result<Change> {
        let change = Change { added: added.finish()?, removed: removed.finish()? };
        let removals = change.removed.iter().map(|part| Part { removes: true, ..part.clone() });
        let mut parts = removals.chain(change.added.clone()).collect_vec();
        if !parts.is_empty() {
            self.number(&mut parts);
        }
        self.manifest.changes.extend(parts);
        Ok(change)
    }

    /// All that the store has, committed or not.
    pub fn whole(&self) -> io::Result<Snapshot> {
        self.snapshot(self.manifest.parts())
    }

    /// Merges the generations that are due. What the store has stays the same.
    pub fn compact(&mut self) -> io::Result<()> {
        let generations = self.manifest.changes.chunk_by(|a, b| a.serial == b.serial).rev();
        let (mut later, mut parts, mut due) = (0, 0, 0);
        for generation in generations {
            let quads: usize = generation.iter().map(|part| part.quads).sum();
            parts += generation.len();
            if later > 0 && quads <= later.max(SMALL) {
                due = parts;
            }
            later += quads;
        }
        if due == 0 {
            return Ok(());
        }
        let kept = self.manifest.changes.len() - due;
        let merged = &self.manifest.changes[kept..];
        let (mut added, mut removed) = (self.stage(), self.stage());
        let copy = |from: &Snapshot, quad, to: &mut Staging| {
            to.push(from.terms::<4>(quad).each_ref().map(Into::into))
        };
        let latest = self.snapshot(merged)?;
        latest.stream(None).try_for_each(|quad| copy(&latest, quad, &mut added))?;

        let removals = merged.iter().filter(|part| part.removes);
        let removals = removals.map(|part| Part { removes: false, ..part.clone() }).collect_vec();
        if !removals.is_empty() {
            let others = self.manifest.parts().count() - due;
            let (earlier, whole) =
                (self.snapshot(self.manifest.parts().take(others))?, self.whole()?);
            let removals = self.snapshot(&removals)?;
            for quad @ [s, p, o, g] in removals.stream(None) {
                let is_in = |store: &Snapshot| store.graphs_with([s, p, o]).contains(&g);
                if is_in(&earlier) && !is_in(&whole) {
                    copy(&removals, quad, &mut removed)?;
                }
            }
        }
        self.manifest.changes.truncate(kept);
        self.change(added, removed).map(drop)
    }
}
