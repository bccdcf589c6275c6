//! Adds and removes single quads in a store on disk, at a cost that hardly grows with the store.
//!
//! The store's files, its *segments*, are immutable. So each change writes new ones for its
//! additions and its deletions, which together are a *generation*. Compaction merges the latest
//! generations whenever they have outgrown the one before them. There are thus few generations, and
//! a quad is rewritten only a few times.

use super::manifest::SegmentEntry;
use super::merge::outgrown_count;
use super::snapshot::Snapshot;
use super::staging::Staging;
use super::writer::Writer;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::io;

/// The segments of one change. They can be read until the store is [compacted](Writer::compact).
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Change {
    pub added: Vec<SegmentEntry>,
    pub removed: Vec<SegmentEntry>,
}

impl Change {
    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.removed.is_empty()
    }
}

impl Writer {
    /// Adds the quads staged in `added`, and deletes those in `removed`, as a new generation. No
    /// quad may be in both. The change still has to be committed.
    pub fn apply_change(&mut self, mut added: Staging, mut removed: Staging) -> io::Result<Change> {
        let change = Change { added: added.finish()?, removed: removed.finish()? };
        let removals =
            change.removed.iter().map(|entry| SegmentEntry { removes: true, ..entry.clone() });
        let mut entries = removals.chain(change.added.clone()).collect_vec();
        if !entries.is_empty() {
            self.assign_serial(&mut entries);
        }
        self.manifest.changes.extend(entries);
        Ok(change)
    }

    /// A snapshot of the complete store, including what has not been committed.
    pub fn full_snapshot(&self) -> io::Result<Snapshot> {
        self.snapshot(self.manifest.segments())
    }

    /// Merges the latest generations into one, if they have outgrown an earlier one. The store's
    /// quads stay the same.
    pub fn compact(&mut self) -> io::Result<()> {
        let merge_count = segments_to_merge(&self.manifest.changes);
        if merge_count == 0 {
            return Ok(());
        }
        let kept = self.manifest.changes.len() - merge_count;
        let merged = &self.manifest.changes[kept..];
        let mut added = self.stage();
        let mut removed = self.stage();
        let copy = |from: &Snapshot, quad, to: &mut Staging| {
            to.push(from.terms::<4>(quad).each_ref().map(Into::into))
        };
        let latest = self.snapshot(merged)?;
        latest.stream(None).try_for_each(|quad| copy(&latest, quad, &mut added))?;

        // A deletion is kept only if it still hides a quad of an earlier segment. To be listed, the
        // deletions are opened as if they were additions.
        let removals = merged.iter().filter(|entry| entry.removes);
        let removals =
            removals.map(|entry| SegmentEntry { removes: false, ..entry.clone() }).collect_vec();
        if !removals.is_empty() {
            let earlier_count = self.manifest.segments().count() - merge_count;
            let earlier = self.snapshot(self.manifest.segments().take(earlier_count))?;
            let current = self.full_snapshot()?;
            let removals = self.snapshot(&removals)?;
            for quad @ [s, p, o, g] in removals.stream(None) {
                let is_in = |store: &Snapshot| store.graphs_with([s, p, o]).contains(&g);
                if is_in(&earlier) && !is_in(&current) {
                    copy(&removals, quad, &mut removed)?;
                }
            }
        }
        self.manifest.changes.truncate(kept);
        self.apply_change(added, removed).map(drop)
    }
}

/// How many segments at the end of `changes` are to be merged.
fn segments_to_merge(changes: &[SegmentEntry]) -> usize {
    let generations = || changes.chunk_by(|a, b| a.serial == b.serial).rev();
    let sizes = generations().map(|generation| generation.iter().map(|entry| entry.quads).sum());
    generations().take(outgrown_count(sizes)).map(<[_]>::len).sum()
}
