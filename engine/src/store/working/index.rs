//! The sorted indexes of a working store. Each is built when a query first needs it.

use super::dictionary::TermDictionary;
use super::numbered::NumberedQuads;
use crate::rdf::{Id, IdQuad};
use crate::store::orders::{self, GPOS, GSPO, Key, ORDERS, POSG, SPOG};
use crate::system::{Array, Scratch, SortedRuns, cores};
use itertools::Itertools;
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, OnceLock};

/// A temporary, read-only store. A clone is another handle to the same store.
#[derive(Clone)]
pub struct WorkingStore(Arc<Content>);

struct Content {
    scratch: Scratch,
    terms: TermDictionary,
    default_graph: Id,
    /// The graphs that have a quad, each with its number of quads.
    graphs: BTreeMap<Id, usize>,
    has_non_canonical_literal: bool,
    /// The quads in SPOG order, from which the other orders are built.
    by_subject: Array<Key>,
    /// For each id and one more, the position in `by_subject` of the first quad whose subject is
    /// not below that id.
    subject_starts: Array<u64>,
    /// The other orders, by their numbers. The error is the message of a failed build.
    other_orders: [OnceLock<Result<Array<Key>, String>>; ORDERS.len()],
}

/// The keys of the quads of `parts` in `order`, sorted on all cores.
fn sort<T: Sync>(
    parts: &[&[T]],
    quad_of: impl Fn(&T) -> IdQuad + Sync,
    order: usize,
    scratch: &Scratch,
) -> io::Result<SortedRuns<Key>> {
    let total: usize = parts.iter().map(|part| part.len()).sum();
    let run_length =
        total.div_ceil(cores()).max(1 << 16).min(2 * scratch.buffer_len::<Key>(cores()));
    let runs = SortedRuns::new(scratch);
    let slices = parts.iter().flat_map(|part| part.chunks(run_length)).collect_vec();
    let add_run = |slice: &[T]| {
        runs.add(slice.iter().map(|item| orders::to_key(quad_of(item), order)).collect())
    };
    match slices[..] {
        [only] => add_run(only)?,
        _ => slices.into_par_iter().try_for_each(add_run)?,
    }
    Ok(runs)
}

impl WorkingStore {
    /// Indexes `quads`, of which each is kept once.
    pub fn new(quads: NumberedQuads) -> io::Result<Self> {
        let NumberedQuads { scratch, terms, files, default_graph, has_non_canonical_literal } =
            quads;
        let mut runs =
            sort(&files.iter().map(|file| &file[..]).collect_vec(), |&quad| quad, SPOG, &scratch)?;
        drop(files);
        let mut by_subject = scratch.writer();
        let mut subject_starts = scratch.writer();
        let mut graphs = BTreeMap::new();
        for key in runs.merged().dedup() {
            let [subject, .., graph] = orders::from_key(key, SPOG);
            while subject_starts.len() <= subject as usize {
                subject_starts.push(by_subject.len() as u64)?;
            }
            *graphs.entry(graph).or_default() += 1;
            by_subject.push(key)?;
        }
        while subject_starts.len() <= terms.count() as usize {
            subject_starts.push(by_subject.len() as u64)?;
        }
        Ok(Self(Arc::new(Content {
            by_subject: by_subject.finish()?,
            subject_starts: subject_starts.finish()?,
            other_orders: Default::default(),
            scratch,
            terms,
            default_graph,
            graphs,
            has_non_canonical_literal,
        })))
    }

    pub fn scratch(&self) -> &Scratch {
        &self.0.scratch
    }

    pub fn terms(&self) -> &TermDictionary {
        &self.0.terms
    }

    /// The id of the default graph's name.
    pub fn default_graph(&self) -> Id {
        self.0.default_graph
    }

    /// The graphs that have a quad, each with its number of quads.
    pub fn graph_sizes(&self) -> &BTreeMap<Id, usize> {
        &self.0.graphs
    }

    pub fn quad_count(&self) -> usize {
        self.0.by_subject.len()
    }

    /// Whether a term is a literal that the evaluator would rewrite to its canonical form.
    pub fn has_non_canonical_term(&self) -> bool {
        self.0.has_non_canonical_literal
    }

    /// The index for patterns that bind these of subject, predicate, object and graph. It may have
    /// to be built first, with rayon, so this must not be called on one of rayon's threads.
    pub fn index_for(&self, is_bound: [bool; 4]) -> io::Result<Index<'_>> {
        let Content { scratch, graphs, by_subject, subject_starts, other_orders, .. } = &*self.0;
        let order = match orders::order_for(is_bound) {
            GSPO if graphs.len() < 2 || is_bound[0] => SPOG,
            GPOS if graphs.len() < 2 => POSG,
            order => order,
        };
        if order == SPOG {
            return Ok(Index { keys: by_subject, order, subject_starts });
        }
        let build = || {
            let mut runs = sort(&[by_subject], |&key| orders::from_key(key, SPOG), order, scratch)?;
            scratch.collect(runs.merged())
        };
        match other_orders[order].get_or_init(|| build().map_err(|error| error.to_string())) {
            Ok(keys) => Ok(Index { keys, order, subject_starts: &[] }),
            Err(message) => Err(io::Error::other(message.clone())),
        }
    }
}

/// All the quads of a working store, in one order.
#[derive(Clone, Copy)]
pub struct Index<'a> {
    keys: &'a [Key],
    order: usize,
    /// Empty unless the order starts with the subject.
    subject_starts: &'a [u64],
}

impl<'a> Index<'a> {
    /// The keys of a range that includes every match of `pattern`. Other quads may lie between them.
    #[inline]
    pub fn range(&self, pattern: [Option<Id>; 4]) -> &'a [Key] {
        let mut keys = self.keys;
        if let (Some(subject), SPOG) = (pattern[0], self.order) {
            let Some(&[start, end]) =
                self.subject_starts.get(subject as usize..subject as usize + 2)
            else {
                return &[];
            };
            keys = &keys[start as usize..end as usize];
            if keys.is_empty() || pattern[1].is_none() {
                return keys;
            }
        }
        let (low, high) = orders::bounds(pattern, self.order);
        let keys = &keys[keys.partition_point(|&key| key < low)..];
        &keys[..keys.partition_point(|&key| key <= high)]
    }

    /// The quad of one of this index's keys.
    #[inline]
    pub fn quad(&self, key: Key) -> IdQuad {
        orders::from_key(key, self.order)
    }

    /// The quads that match `pattern`.
    pub fn scan(self, pattern: [Option<Id>; 4]) -> impl Iterator<Item = IdQuad> + 'a {
        let quads = self.range(pattern).iter().map(move |&key| self.quad(key));
        quads.filter(move |quad| orders::matches_pattern(quad, &pattern))
    }
}
