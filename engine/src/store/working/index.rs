//! The sorted indexes of a working store. Each is built when a query first needs it.

use super::numbered::NumberedQuads;
use super::source::SortedSource;
use super::subjects::{SubjectDirectory, SubjectIndex};
use super::terms::StoredTerms;
use crate::rdf::encoding::TermHash;
use crate::rdf::{Id, IdQuad};
use crate::store::buffer::UNNAMED_GRAPH;
use crate::store::orders::{self, GPOS, GSPO, Key, ORDERS, POSG, SPOG};
use crate::system::{Array, Scratch, SortedRuns, cores};
use itertools::Itertools;
use rayon::prelude::*;
use std::collections::BTreeSet;
use std::io;
use std::sync::{Arc, OnceLock};

/// A temporary, read-only store. A clone is another handle to the same store.
#[derive(Clone)]
pub struct WorkingStore(Arc<Content>);

struct Content {
    scratch: Scratch,
    terms: StoredTerms,
    default_graph: Option<Id>,
    /// The graphs that have a quad, sorted.
    graphs: Vec<Id>,
    quad_count: usize,
    has_non_canonical_literal: bool,
    /// The quads in SPOG order. Unless the store reads a source, the other orders are built from it.
    by_subject: Lazy<SubjectIndex>,
    /// The quads of the first few predicates that were looked up by subject very often.
    by_predicate: [OnceLock<(Id, Result<SubjectIndex, String>)>; 8],
    /// The other orders, by their numbers.
    other_orders: [Lazy<Array<Key>>; ORDERS.len()],
}

/// An index that is built on first use. The error is the message of a failed build.
type Lazy<T> = OnceLock<Result<T, String>>;

fn get_or_build<T>(index: &Lazy<T>, build: impl FnOnce() -> io::Result<T>) -> io::Result<&T> {
    let built = index.get_or_init(|| build().map_err(|error| error.to_string()));
    built.as_ref().map_err(|message| io::Error::other(message.clone()))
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
        let by_subject = SubjectIndex::new(scratch.collect(runs.merged().dedup())?, &scratch)?;
        let mut graphs = BTreeSet::new();
        graphs.extend(by_subject.keys.iter().map(|&key| orders::from_key(key, SPOG)[3]).dedup());
        Ok(Self(Arc::new(Content {
            quad_count: by_subject.keys.len(),
            by_subject: Ok(by_subject).into(),
            by_predicate: Default::default(),
            other_orders: Default::default(),
            scratch,
            terms: StoredTerms::of_dictionary(terms),
            default_graph: Some(default_graph),
            graphs: graphs.into_iter().collect(),
            has_non_canonical_literal,
        })))
    }

    /// A store that reads `source`, which has at most `quad_count` quads, in the `graphs` with these
    /// hashes.
    pub(in crate::store) fn over(
        source: impl SortedSource,
        graphs: impl Iterator<Item = TermHash>,
        quad_count: usize,
        has_non_canonical_literal: bool,
        scratch: &Scratch,
    ) -> Self {
        let graphs = graphs.filter_map(|hash| source.id(hash)).sorted().collect();
        let terms = StoredTerms::of_source(source, scratch);
        Self(Arc::new(Content {
            scratch: scratch.clone(),
            default_graph: terms.id(UNNAMED_GRAPH.into()),
            terms,
            graphs,
            quad_count,
            has_non_canonical_literal,
            by_subject: Default::default(),
            by_predicate: Default::default(),
            other_orders: Default::default(),
        }))
    }

    pub fn scratch(&self) -> &Scratch {
        &self.0.scratch
    }

    pub fn terms(&self) -> &StoredTerms {
        &self.0.terms
    }

    /// Whether `graph` is the name of the default graph.
    #[inline]
    pub fn is_default_graph(&self, graph: Id) -> bool {
        self.0.default_graph == Some(graph)
    }

    /// The graphs that have a quad, sorted.
    pub fn graphs(&self) -> &[Id] {
        &self.0.graphs
    }

    /// The number of quads. For a store that reads a source, it may be too high.
    pub fn quad_count(&self) -> usize {
        self.0.quad_count
    }

    /// Whether a term is a literal that the evaluator would rewrite to its canonical form.
    pub fn has_non_canonical_term(&self) -> bool {
        self.0.has_non_canonical_literal
    }

    /// The index for patterns that bind these of subject, predicate, object and graph. It may have
    /// to be built first, with rayon, so this must not be called on one of rayon's threads.
    pub fn index_for(&self, is_bound: [bool; 4]) -> io::Result<Index<'_>> {
        match orders::order_for(is_bound) {
            GSPO if is_bound[0] => self.index_in(SPOG),
            order => self.index_in(order),
        }
    }

    /// The index in `order`, or in an equivalent one if there is only one graph.
    pub(in crate::store) fn index_in(&self, order: usize) -> io::Result<Index<'_>> {
        let Content { scratch, terms, graphs, by_subject, other_orders, .. } = &*self.0;
        let order = match order {
            GSPO if graphs.len() < 2 => SPOG,
            GPOS if graphs.len() < 2 => POSG,
            order => order,
        };
        let build = || match terms.source() {
            Some(source) => source.keys(order, scratch),
            None => {
                let keys = self.index_in(SPOG)?.keys;
                let mut runs = sort(&[keys], |&key| orders::from_key(key, SPOG), order, scratch)?;
                scratch.collect(runs.merged())
            }
        };
        if order == SPOG {
            let index = get_or_build(by_subject, || SubjectIndex::new(build()?, scratch))?;
            return Ok(Index::by_subject(index, false));
        }
        let keys = get_or_build(&other_orders[order], build)?;
        Ok(Index { keys, order, subjects: None, has_one_predicate: false })
    }

    /// An index in which `predicate` is quick to look up by subject, if that is worth making for so
    /// many `lookups`. It is kept for later queries. This must not be called on rayon's threads.
    pub fn index_of_predicate(
        &self,
        predicate: Id,
        lookups: usize,
    ) -> io::Result<Option<Index<'_>>> {
        let Content { scratch, by_predicate, .. } = &*self.0;
        let index = self.index_for([false, true, false, false])?;
        let quads = index.range([None, Some(predicate), None, None]);
        if lookups < quads.len() / 4 || lookups < self.quad_count() / 100 {
            return Ok(None);
        }
        let build = || {
            let mut runs = sort(&[quads], |&key| index.quad(key), SPOG, scratch)?;
            SubjectIndex::new(scratch.collect(runs.merged())?, scratch)
        };
        let mut slots = by_predicate.iter().map(|slot| {
            slot.get_or_init(|| (predicate, build().map_err(|error| error.to_string())))
        });
        match slots.find(|&&(indexed, _)| indexed == predicate) {
            Some((_, Ok(index))) => Ok(Some(Index::by_subject(index, true))),
            Some((_, Err(message))) => Err(io::Error::other(message.clone())),
            None => Ok(None),
        }
    }
}

/// The quads of a working store, or those of one predicate, in one order.
#[derive(Clone, Copy)]
pub struct Index<'a> {
    keys: &'a [Key],
    order: usize,
    /// Set if the order starts with the subject.
    subjects: Option<SubjectDirectory<'a>>,
    has_one_predicate: bool,
}

impl<'a> Index<'a> {
    fn by_subject(index: &'a SubjectIndex, has_one_predicate: bool) -> Self {
        Self {
            keys: &index.keys,
            order: SPOG,
            subjects: Some(index.directory()),
            has_one_predicate,
        }
    }

    /// The keys of a range that includes every match of `pattern`. Other quads may lie between them.
    #[inline(always)]
    pub fn range(&self, pattern: [Option<Id>; 4]) -> &'a [Key] {
        let Some((subject, subjects)) = pattern[0].zip(self.subjects) else {
            return self.search(self.keys, pattern);
        };
        let keys = &self.keys[subjects.positions(subject)];
        let is_narrowest = pattern[1].is_none() || self.has_one_predicate && pattern[2].is_none();
        if keys.is_empty() || is_narrowest { keys } else { self.search(keys, pattern) }
    }

    fn search(&self, keys: &'a [Key], pattern: [Option<Id>; 4]) -> &'a [Key] {
        let (low, high) = orders::bounds(pattern, self.order);
        let keys = &keys[keys.partition_point(|&key| key < low)..];
        // Most ranges are short, so their end is sought in growing steps from their start.
        let mut limit = 1;
        while keys.get(limit).is_some_and(|&key| key <= high) {
            limit *= 4;
        }
        &keys[..keys[..limit.min(keys.len())].partition_point(|&key| key <= high)]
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
