//! What is known of one source: the triples on disk, and the changes that are not yet.

use super::Triple;
use crate::rdf::terms::scoped_blank_node;
use crate::store::Dataset;
use crate::store::disk::{DiskId, Snapshot, Staging};
use foldhash::HashMap;
use itertools::Itertools;
use oxigraph::model::{NamedNode, Term};
use std::collections::BTreeSet;
use std::io;

pub(super) type Ids = [DiskId; 3];

/// What a triple that fits a pattern is to the replica.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Status {
    /// Part of a full match.
    Matched,
    /// In no match, and not in the target.
    Aside,
    /// In no match, but it was in the target before we came.
    Found,
}

/// The graphs in which one source's triples are kept, one for each [`Status`].
#[derive(Clone)]
pub(super) struct Shelves {
    track: usize,
    graphs: [(Status, Term, DiskId); 3],
}

impl Shelves {
    pub fn new(track: usize) -> Self {
        let graphs =
            [(Status::Matched, "matched"), (Status::Aside, "aside"), (Status::Found, "found")].map(
                |(status, name)| {
                    let graph =
                        Term::from(NamedNode::new_unchecked(format!("urn:quadrat:{name}:{track}")));
                    let id = DiskId::of(graph.as_ref());
                    (status, graph, id)
                },
            );
        Self { track, graphs }
    }

    pub fn id(&self, status: Status) -> DiskId {
        self.graphs[status as usize].2
    }

    pub fn status(&self, graph: DiskId) -> Option<Status> {
        self.graphs.iter().find(|own| own.2 == graph).map(|own| own.0)
    }

    pub fn put(&self, triple: &Triple, status: Status, into: &mut Staging) -> io::Result<()> {
        into.push_triple(triple, self.graphs[status as usize].1.as_ref())
    }

    /// A label means the same node in all that comes from one source, and nowhere else.
    pub fn scoped(&self, term: &Term) -> Term {
        match term {
            Term::BlankNode(node) => scoped_blank_node(self.track as u128, node.as_str()).into(),
            other => other.clone(),
        }
    }
}

struct Changed {
    on_disk: Option<Status>,
    now: Option<Status>,
}

pub(super) struct Known {
    pub snapshot: Snapshot,
    pub shelves: Shelves,
    changed: HashMap<Ids, Changed>,
    /// The triples that the disk lacks, turned so as to start with subject, predicate and object.
    fresh: [BTreeSet<[Option<DiskId>; 3]>; 3],
    terms: HashMap<DiskId, Term>,
}

fn turned<T>(mut triple: [T; 3], by: usize) -> [T; 3] {
    triple.rotate_left(by % 3);
    triple
}

pub(super) fn ids_of(triple: &Triple) -> Ids {
    triple.each_ref().map(|term| DiskId::of(term.as_ref()))
}

impl Known {
    pub fn new(snapshot: Snapshot, shelves: Shelves) -> Self {
        Self {
            snapshot,
            shelves,
            changed: HashMap::default(),
            fresh: Default::default(),
            terms: HashMap::default(),
        }
    }

    /// Notes the terms of a triple that may be new.
    pub fn intern(&mut self, triple: Triple) -> Ids {
        triple.map(|term| {
            let id = DiskId::of(term.as_ref());
            self.terms.entry(id).or_insert(term);
            id
        })
    }

    /// Of a triple that was interned or came from a scan.
    pub fn term(&self, id: DiskId) -> Term {
        self.terms.get(&id).cloned().unwrap_or_else(|| self.snapshot.term(id).into_owned())
    }

    pub fn status(&self, triple: Ids) -> Option<Status> {
        match self.changed.get(&triple) {
            Some(changed) => changed.now,
            None => self.snapshot.graphs_with(triple).find_map(|graph| self.shelves.status(graph)),
        }
    }

    pub fn set(&mut self, triple: Ids, now: Option<Status>) {
        let on_disk =
            self.changed.get(&triple).map_or_else(|| self.status(triple), |own| own.on_disk);
        for (by, fresh) in self.fresh.iter_mut().enumerate().filter(|_| on_disk.is_none()) {
            let key = turned(triple.map(Some), by);
            _ = if now.is_some() { fresh.insert(key) } else { fresh.remove(&key) };
        }
        _ = match now == on_disk {
            true => self.changed.remove(&triple),
            false => self.changed.insert(triple, Changed { on_disk, now }),
        };
    }

    /// The triples that have these terms, with any status.
    pub fn scan(&self, pattern: [Option<DiskId>; 3]) -> impl Iterator<Item = Ids> + '_ {
        let [s, p, o] = pattern;
        let stored = (self.snapshot.scan([s, p, o, None]))
            .filter(|quad| self.shelves.status(quad[3]).is_some())
            .map(|[s, p, o, _]| [s, p, o])
            .dedup()
            .filter(|triple| self.changed.get(triple).is_none_or(|own| own.now.is_some()));
        let by = (0..3)
            .find(|&by| pattern[by].is_some() && pattern[(by + 2) % 3].is_none())
            .unwrap_or(0);
        let start = turned(pattern, by);
        let fresh = (self.fresh[by].range(start..))
            .take_while(move |key| (0..3).all(|i| start[i].is_none() || start[i] == key[i]))
            .filter_map(move |&[a, b, c]| Some(turned([a?, b?, c?], 3 - by)));
        fresh.chain(stored)
    }

    /// How many triples have changed, and how many terms it holds for them.
    pub fn weight(&self) -> usize {
        self.changed.len() + self.terms.len()
    }

    pub fn has_changes(&self) -> bool {
        !self.changed.is_empty()
    }

    /// Writes the changes as quads that are `added` and `removed`.
    pub fn stage(&self, added: &mut Staging, removed: &mut Staging) -> io::Result<()> {
        for (ids, changed) in &self.changed {
            let triple = ids.map(|id| self.term(id));
            for (status, staging) in [(changed.now, &mut *added), (changed.on_disk, &mut *removed)]
            {
                status.map_or(Ok(()), |status| self.shelves.put(&triple, status, staging))?;
            }
        }
        Ok(())
    }
}
