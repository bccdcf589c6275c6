//! The triples that a replica of `quadrat follow` knows from one feed: those in its saved state on
//! disk, overlaid with the changes in memory that have not been committed yet.
//!
//! Only triples that match a triple pattern of the replica's interests are known. Each has a
//! [`MatchStatus`], which on disk is the graph that the triple is in.

use super::pattern::Triple;
use crate::rdf::terms::scoped_blank_node;
use crate::store::Dataset;
use crate::store::disk::{DiskId, Snapshot, Staging};
use foldhash::HashMap;
use itertools::Itertools;
use oxigraph::model::{NamedNode, Term};
use std::collections::BTreeSet;
use std::io;

/// The ids of a triple's subject, predicate and object.
pub(super) type TripleIds = [DiskId; 3];

/// The role of a known triple. The *target* is the store that holds the replica.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum MatchStatus {
    /// In a solution of an interest, and therefore in the target.
    Matched,
    /// In no solution, and not in the target. A later changeset may complete the match.
    Partial,
    /// In no solution, but the target had the triple before the replica began, and keeps it.
    Preexisting,
}

#[derive(Clone)]
struct StatusGraph {
    status: MatchStatus,
    name: Term,
    id: DiskId,
}

/// The graphs of the saved state that hold one feed's triples, one for each [`MatchStatus`].
#[derive(Clone)]
pub(super) struct StatusGraphs {
    /// The number of the feed within the replica.
    cursor_index: usize,
    /// In the order of the variants of [`MatchStatus`].
    graphs: [StatusGraph; 3],
}

impl StatusGraphs {
    pub fn new(cursor_index: usize) -> Self {
        // The labels are part of the stored format.
        let labels = [
            (MatchStatus::Matched, "matched"),
            (MatchStatus::Partial, "aside"),
            (MatchStatus::Preexisting, "found"),
        ];
        let graphs = labels.map(|(status, label)| {
            let iri = format!("urn:quadrat:{label}:{cursor_index}");
            let name = Term::from(NamedNode::new_unchecked(iri));
            StatusGraph { status, id: DiskId::of(name.as_ref()), name }
        });
        Self { cursor_index, graphs }
    }

    /// The id of the graph for `status`.
    pub fn id(&self, status: MatchStatus) -> DiskId {
        self.graphs[status as usize].id
    }

    /// The status that a graph stands for. `None` for a graph of another feed.
    pub fn status(&self, graph_id: DiskId) -> Option<MatchStatus> {
        self.graphs.iter().find(|graph| graph.id == graph_id).map(|graph| graph.status)
    }

    /// Writes `triple` to `staging`, in the graph for `status`.
    pub fn stage(
        &self,
        triple: &Triple,
        status: MatchStatus,
        staging: &mut Staging,
    ) -> io::Result<()> {
        staging.push_triple(triple, self.graphs[status as usize].name.as_ref())
    }

    /// Relabels a blank node, so that its label means the same node in all that comes from this
    /// feed, and nowhere else. Other terms are unchanged.
    pub fn scope_blank_node(&self, term: &Term) -> Term {
        match term {
            Term::BlankNode(node) => {
                scoped_blank_node(self.cursor_index as u128, node.as_str()).into()
            }
            other => other.clone(),
        }
    }
}

/// An uncommitted change of a triple's status. `None` means that the triple is not known.
struct StatusChange {
    on_disk: Option<MatchStatus>,
    now: Option<MatchStatus>,
}

/// The known triples of one feed, with their statuses.
pub(super) struct KnownTriples {
    /// The saved state, which also holds the triples of the replica's other feeds.
    pub snapshot: Snapshot,
    pub graphs: StatusGraphs,
    changes: HashMap<TripleIds, StatusChange>,
    /// The triples that are not on disk, in the orders SPO, POS and OSP. Every id is `Some`, so
    /// that a pattern with trailing `None`s sorts just before its matches.
    new_triple_indexes: [BTreeSet<[Option<DiskId>; 3]>; 3],
    /// The terms that were interned, which the snapshot may lack.
    terms: HashMap<DiskId, Term>,
}

fn rotated<T>(mut triple: [T; 3], rotation: usize) -> [T; 3] {
    triple.rotate_left(rotation % 3);
    triple
}

/// The ids of a triple's terms. They are hashes, and so need no store.
pub(super) fn ids_of(triple: &Triple) -> TripleIds {
    triple.each_ref().map(|term| DiskId::of(term.as_ref()))
}

impl KnownTriples {
    pub fn new(snapshot: Snapshot, graphs: StatusGraphs) -> Self {
        Self {
            snapshot,
            graphs,
            changes: HashMap::default(),
            new_triple_indexes: Default::default(),
            terms: HashMap::default(),
        }
    }

    /// Remembers the terms of a triple that may be new, without making the triple known.
    pub fn intern(&mut self, triple: Triple) -> TripleIds {
        triple.map(|term| {
            let id = DiskId::of(term.as_ref());
            self.terms.entry(id).or_insert(term);
            id
        })
    }

    /// The term of an id that came from [`Self::intern`] or [`Self::scan`].
    pub fn term(&self, id: DiskId) -> Term {
        self.terms.get(&id).cloned().unwrap_or_else(|| self.snapshot.term(id).into_owned())
    }

    /// The current status of `triple`. `None` if it is not known.
    pub fn status(&self, triple: TripleIds) -> Option<MatchStatus> {
        match self.changes.get(&triple) {
            Some(change) => change.now,
            None => self.snapshot.graphs_with(triple).find_map(|graph| self.graphs.status(graph)),
        }
    }

    /// Changes the status of `triple` in memory. `None` removes the triple.
    pub fn set_status(&mut self, triple: TripleIds, now: Option<MatchStatus>) {
        let on_disk =
            self.changes.get(&triple).map_or_else(|| self.status(triple), |change| change.on_disk);
        if on_disk.is_none() {
            for (rotation, index) in self.new_triple_indexes.iter_mut().enumerate() {
                let key = rotated(triple.map(Some), rotation);
                if now.is_some() {
                    index.insert(key);
                } else {
                    index.remove(&key);
                }
            }
        }
        if now == on_disk {
            self.changes.remove(&triple);
        } else {
            self.changes.insert(triple, StatusChange { on_disk, now });
        }
    }

    /// The known triples, of any status, that match `pattern`, in which `None` is a wildcard.
    pub fn scan(&self, pattern: [Option<DiskId>; 3]) -> impl Iterator<Item = TripleIds> + '_ {
        let [s, p, o] = pattern;
        let on_disk = (self.snapshot.scan([s, p, o, None]))
            .filter(|&[.., graph]| self.graphs.status(graph).is_some())
            .map(|[s, p, o, _]| [s, p, o])
            .dedup()
            .filter(|triple| self.changes.get(triple).is_none_or(|change| change.now.is_some()));
        // The index in whose order the pattern's bound terms come first.
        let rotation =
            (0..3).find(|&i| pattern[i].is_some() && pattern[(i + 2) % 3].is_none()).unwrap_or(0);
        let prefix = rotated(pattern, rotation);
        let in_memory = (self.new_triple_indexes[rotation].range(prefix..))
            .take_while(move |key| (0..3).all(|i| prefix[i].is_none() || prefix[i] == key[i]))
            .filter_map(move |&[a, b, c]| Some(rotated([a?, b?, c?], 3 - rotation)));
        in_memory.chain(on_disk)
    }

    /// The number of changed triples plus the number of interned terms, as a measure of memory use.
    pub fn entries_in_memory(&self) -> usize {
        self.changes.len() + self.terms.len()
    }

    pub fn has_changes(&self) -> bool {
        !self.changes.is_empty()
    }

    /// Writes the uncommitted changes as quads to be `added` to the saved state and `removed` from
    /// it.
    pub fn stage_changes(&self, added: &mut Staging, removed: &mut Staging) -> io::Result<()> {
        for (ids, change) in &self.changes {
            let triple = ids.map(|id| self.term(id));
            if let Some(status) = change.now {
                self.graphs.stage(&triple, status, added)?;
            }
            if let Some(status) = change.on_disk {
                self.graphs.stage(&triple, status, removed)?;
            }
        }
        Ok(())
    }
}
