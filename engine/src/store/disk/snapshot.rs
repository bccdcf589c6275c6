//! A store on disk as it was at one moment. Later loads do not change it.

use super::directory::Directory;
use super::encoding::{Hash, hash_of};
use super::segment::Segment;
use super::{Manifest, Part, SEGMENTS, UNNAMED};
use crate::rdf::terms::graph_term;
use crate::rdf::{Id, IdQuad, quad_of};
use crate::store::dataset::Dataset;
use crate::store::orders::{self, GSPO, ORDERS};
use foldhash::{HashMap, HashSet};
use itertools::{Either, Itertools};
use oxigraph::model::{Quad, Term, TermRef};
use std::borrow::Cow;
use std::cmp::{Ordering, Reverse};
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock, PoisonError};

/// A long scan hands back the memory that it has mapped after this many quads.
const RELEASE_STRIDE: usize = 1 << 20;
/// With more segments, a [`Directory`] is made once a query has looked into each so many times.
const FEW: usize = 32;
/// The segment of a term whose place is not known, or that a query computed.
const SPARE: u32 = u32::MAX;

/// A term, and one place where it stands.
#[derive(Clone, Copy, Debug)]
pub struct DiskId {
    hash: [u64; 2],
    segment: u32,
    number: Id,
}

impl DiskId {
    /// With which `term` can be looked for in any snapshot. It cannot be turned into the term.
    pub fn of(term: TermRef<'_>) -> Self {
        Self::at(hash_of(term), SPARE, 0)
    }

    /// The same for a term of another snapshot.
    pub fn anywhere(self) -> Self {
        Self { segment: SPARE, ..self }
    }

    fn at(hash: Hash, segment: u32, number: Id) -> Self {
        Self { hash: [(hash >> 64) as u64, hash as u64], segment, number }
    }

    fn hash(self) -> Hash {
        Hash::from(self.hash[0]) << 64 | Hash::from(self.hash[1])
    }
}

impl PartialEq for DiskId {
    fn eq(&self, other: &Self) -> bool {
        self.hash == other.hash
    }
}

impl Eq for DiskId {}

impl Ord for DiskId {
    fn cmp(&self, other: &Self) -> Ordering {
        self.hash.cmp(&other.hash)
    }
}

impl PartialOrd for DiskId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl std::hash::Hash for DiskId {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write_u64(self.hash[1]);
    }
}

pub struct Snapshot {
    /// Each segment, the oldest first, and which of its graphs count, if not all do.
    segments: Vec<(Segment, Option<Vec<Id>>)>,
    /// The few that take quads away.
    removals: Vec<u32>,
    /// The segments that have a part of each graph.
    graphs: HashMap<DiskId, Vec<u32>>,
    has_non_canonical_literal: bool,
    unnamed: Hash,
    searches: AtomicUsize,
    directory: OnceLock<Directory>,
    counts: Mutex<HashMap<DiskId, usize>>,
}

impl Snapshot {
    /// The whole store in `folder`.
    pub fn open(folder: &Path) -> io::Result<Self> {
        Self::of_latest(folder, |manifest| Self::of(folder, manifest.parts()))
    }

    /// The store in `folder` without the provenance of its loads.
    pub fn open_data(folder: &Path) -> io::Result<Self> {
        Self::of_latest(folder, |manifest| {
            let provenance: HashSet<_> =
                manifest.provenance_parts(folder)?.into_iter().map(|part| &part.file).collect();
            Self::of(folder, manifest.parts().filter(|part| !provenance.contains(&part.file)))
        })
    }

    /// Only the provenance of the loads of the store in `folder`.
    pub fn open_provenance(folder: &Path) -> io::Result<Self> {
        Self::of_latest(folder, |manifest| Self::of(folder, manifest.provenance_parts(folder)?))
    }

    fn of_latest(folder: &Path, open: impl Fn(&Manifest) -> io::Result<Self>) -> io::Result<Self> {
        let mut manifest = Manifest::read(folder)?;
        loop {
            let error = match open(&manifest) {
                Ok(snapshot) => return Ok(snapshot),
                Err(error) => error,
            };
            // A load may have replaced a segment since the manifest was read.
            let later = Manifest::read(folder)?;
            if later.version == manifest.version {
                return Err(error);
            }
            manifest = later;
        }
    }

    /// Only `parts` of the store in `folder`.
    pub fn of<'a>(folder: &Path, parts: impl IntoIterator<Item = &'a Part>) -> io::Result<Self> {
        let mut snapshot = Self {
            segments: Vec::new(),
            removals: Vec::new(),
            graphs: HashMap::default(),
            has_non_canonical_literal: false,
            unnamed: hash_of(UNNAMED.into()),
            searches: 0.into(),
            directory: OnceLock::new(),
            counts: Mutex::default(),
        };
        for (index, part) in (0..).zip(parts.into_iter().sorted_by_key(|part| part.serial)) {
            snapshot.removals.extend(part.removes.then_some(index));
            let segment = Segment::open(&folder.join(SEGMENTS).join(&part.file))?;
            let number = |graph: &String| segment.number(hash_of(graph_term(graph).as_ref()));
            let live = part.graphs.iter().filter_map(number).sorted().collect_vec();
            snapshot.segments.push((segment, part.has_dead_graphs.then(|| live.clone())));
            snapshot.has_non_canonical_literal |= part.has_non_canonical_literal;
            for number in live {
                snapshot.graphs.entry(snapshot.id_at(index, number)).or_default().push(index);
            }
        }
        Ok(snapshot)
    }

    fn segment(&self, index: u32) -> &Segment {
        &self.segments[index as usize].0
    }

    fn id_at(&self, segment: u32, number: Id) -> DiskId {
        DiskId::at(self.segment(segment).hash(number), segment, number)
    }

    /// The quads that the sorted `scans` of these segments leave, each once.
    fn merged<'a>(
        &'a self,
        scans: impl Iterator<Item = (u32, impl Iterator<Item = [DiskId; 4]> + 'a)> + 'a,
        order: usize,
    ) -> impl Iterator<Item = [DiskId; 4]> + 'a {
        let key = move |(index, quad): &(u32, [DiskId; 4])| {
            (ORDERS[order].map(|i| quad[i]), Reverse(*index))
        };
        (scans.map(|(index, quads)| quads.map(move |quad| (index, quad))))
            .kmerge_by(move |a, b| key(a) < key(b))
            .dedup_by(|a, b| a.1 == b.1)
            .filter_map(|(index, quad)| (!self.removes(index)).then_some(quad))
    }

    fn removes(&self, index: u32) -> bool {
        self.removals.contains(&index)
    }

    pub fn has_graph(&self, graph: DiskId) -> bool {
        self.scan([None, None, None, Some(graph)]).next().is_some()
    }

    /// The graphs that have `triple`, whose terms may be those of another snapshot.
    pub fn graphs_with(&self, triple: [DiskId; 3]) -> impl Iterator<Item = DiskId> + '_ {
        let [s, p, o] = triple.map(|id| Some(id.anywhere()));
        self.scan([s, p, o, None]).map(|quad| quad[3])
    }

    pub fn terms<const N: usize>(&self, ids: [DiskId; N]) -> [Term; N] {
        ids.map(|id| self.term(id).into_owned())
    }

    /// The segments that may have all of `terms`, among `all` that come into question.
    fn among(
        &self,
        all: impl ExactSizeIterator<Item = u32>,
        terms: impl Iterator<Item = Hash>,
    ) -> impl Iterator<Item = u32> {
        let is_worth_it = all.len() > FEW && self.searches.fetch_add(1, Relaxed) > FEW;
        let build = || Directory::new(self.segments.iter().map(|(segment, _)| segment));
        let fewer =
            is_worth_it.then(|| self.directory.get_or_init(build).candidates(terms)).flatten();
        match fewer.filter(|fewer| fewer.len() < all.len()) {
            Some(fewer) => Either::Left(fewer.into_iter()),
            None => Either::Right(all),
        }
    }

    /// `pattern` in one segment's numbers, if that has its terms.
    fn numbers_in(&self, index: u32, pattern: [Option<DiskId>; 4]) -> Option<[Option<Id>; 4]> {
        let mut numbers = [None; 4];
        for (number, id) in numbers.iter_mut().zip(pattern) {
            *number = match id {
                Some(id) if id.segment == index => Some(id.number),
                Some(id) => Some(self.segment(index).number(id.hash())?),
                None => None,
            };
        }
        Some(numbers)
    }

    fn scan_in(
        &self,
        index: u32,
        pattern: [Option<DiskId>; 4],
        order: usize,
    ) -> Option<impl Iterator<Item = [DiskId; 4]> + '_> {
        let ((segment, live), numbers) =
            (&self.segments[index as usize], self.numbers_in(index, pattern)?);
        let quads = segment.scan(numbers, order);
        let quads = quads.filter(move |quad| {
            live.as_ref().is_none_or(|live| live.binary_search(&quad[3]).is_ok())
        });
        Some(quads.map(move |quad| quad.map(|number| self.id_at(index, number))))
    }

    /// Every quad of `graph`, or of the store, each once. Those of one subject come together.
    pub fn stream(&self, graph: Option<DiskId>) -> impl Iterator<Item = [DiskId; 4]> + '_ {
        let graphs = graph.map_or_else(|| self.graphs().collect(), |graph| vec![graph]);
        self.releasing(
            graphs.into_iter().flat_map(|graph| self.stream_graph(graph)),
            RELEASE_STRIDE,
        )
    }

    /// `items`, after each `stride` of which the mapped memory is handed back.
    fn releasing<T>(
        &self,
        items: impl Iterator<Item = T>,
        stride: usize,
    ) -> impl Iterator<Item = T> {
        (1_usize..).zip(items).map(move |(count, item)| {
            if count % stride == 0 {
                self.segments.iter().for_each(|(segment, _)| segment.release());
            }
            item
        })
    }

    /// One segment after another, which needs only that one's terms at hand. The subjects that
    /// several segments have come last, merged.
    fn stream_graph(&self, graph: DiskId) -> impl Iterator<Item = [DiskId; 4]> + '_ {
        let indexes = self.graphs.get(&graph).map_or(&[][..], Vec::as_slice);
        let numbered = move |index: u32, subject: Option<Id>| {
            let segment = self.segment(index);
            segment.scan([subject, None, None, segment.number(graph.hash())], GSPO)
        };
        let mut shared = vec![Vec::new(); indexes.len()];
        if indexes.len() > 1 {
            let subjects = indexes.iter().enumerate().map(|(at, &index)| {
                let numbers = numbered(index, None).map(|quad| quad[0]).dedup();
                numbers.map(move |number| (self.segment(index).hash(number), at, number))
            });
            let pairs = self.releasing(subjects.kmerge(), RELEASE_STRIDE / 8).tuple_windows();
            let twins = pairs.filter(|(a, b)| a.0 == b.0).flat_map(|(a, b)| [a, b]);
            twins.dedup().for_each(|(_, at, number)| shared[at].push(number));
        }
        let with_ids =
            move |index: u32| move |quad: IdQuad| quad.map(|number| self.id_at(index, number));
        let twins = indexes.iter().zip(shared.clone()).map(move |(&index, subjects)| {
            let quads = subjects.into_iter().flat_map(move |own| numbered(index, Some(own)));
            (index, quads.map(with_ids(index)))
        });
        let merged = self.merged(twins, GSPO);
        let adding = indexes.iter().zip(shared).filter(|&(&index, _)| !self.removes(index));
        let alone = adding.flat_map(move |(&index, subjects)| {
            numbered(index, None)
                .filter(move |quad| subjects.binary_search(&quad[0]).is_err())
                .map(with_ids(index))
        });
        alone.chain(merged)
    }

    /// The triples of `graph`.
    pub fn count(&self, graph: DiskId) -> usize {
        let count = || self.stream(Some(graph)).count();
        let known = self.counts.lock().unwrap_or_else(PoisonError::into_inner).get(&graph).copied();
        let count = known.unwrap_or_else(count);
        self.counts.lock().unwrap_or_else(PoisonError::into_inner).insert(graph, count);
        count
    }

    /// [`stream`](Self::stream), as terms.
    pub fn quads(&self, graph: Option<DiskId>) -> impl Iterator<Item = Quad> + '_ {
        self.stream(graph).filter_map(|[s, p, o, g]| {
            quad_of(self.terms([s, p, o]), (!self.is_unnamed(g)).then(|| self.term(g).into_owned()))
        })
    }
}

impl Dataset for Snapshot {
    type Id = DiskId;

    fn is_unnamed(&self, graph: DiskId) -> bool {
        graph.hash() == self.unnamed
    }

    fn id(&self, term: &Term) -> Option<DiskId> {
        let hash = hash_of(term.as_ref());
        let mut segments = self.among(0..self.segments.len() as u32, [hash].into_iter());
        segments.find_map(|index| Some(self.id_at(index, self.segment(index).number(hash)?)))
    }

    fn term(&self, id: DiskId) -> Cow<'_, Term> {
        Cow::Owned(self.segment(id.segment).term(id.number))
    }

    fn scan(&self, pattern: [Option<DiskId>; 4]) -> impl Iterator<Item = [DiskId; 4]> + '_ {
        let order = orders::order_for(pattern.map(|id| id.is_some()));
        let candidates = match pattern[3] {
            Some(graph) => {
                Either::Left(self.graphs.get(&graph).map_or(&[][..], Vec::as_slice).iter().copied())
            }
            None => Either::Right(0..self.segments.len() as u32),
        };
        let candidates = self.among(candidates, pattern.into_iter().flatten().map(DiskId::hash));
        let scans =
            candidates.filter_map(move |index| Some((index, self.scan_in(index, pattern, order)?)));
        match scans.at_most_one() {
            Ok(only) => {
                let adding = only.filter(|&(index, _)| !self.removes(index));
                Either::Left(adding.into_iter().flat_map(|(_, quads)| quads))
            }
            Err(several) => Either::Right(self.merged(several, order)),
        }
    }

    fn estimate(&self, pattern: [Option<DiskId>; 4]) -> Option<usize> {
        let order = orders::order_for(pattern.map(|id| id.is_some()));
        let segments = self
            .among(0..self.segments.len() as u32, pattern.into_iter().flatten().map(DiskId::hash));
        Some(
            segments
                .filter_map(|index| {
                    Some(self.segment(index).estimate(self.numbers_in(index, pattern)?, order))
                })
                .sum(),
        )
    }

    fn graphs(&self) -> impl Iterator<Item = DiskId> + '_ {
        let has_a_quad = |&graph: &DiskId| self.removals.is_empty() || self.has_graph(graph);
        self.graphs.keys().copied().filter(has_a_quad).sorted()
    }

    fn is_hidden(&self, _: DiskId) -> bool {
        false
    }

    fn has_non_canonical_literal(&self) -> bool {
        self.has_non_canonical_literal
    }

    fn spare_id(&self, number: usize) -> DiskId {
        DiskId { hash: [0, number as u64], segment: SPARE, number: number as Id }
    }

    fn spare_number(&self, id: DiskId) -> Option<usize> {
        (id.segment == SPARE).then_some(id.number as usize)
    }
}
