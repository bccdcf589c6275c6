//! Reads a store on disk as it was at one moment. Later loads do not change a snapshot.
//!
//! The store consists of *segments*: immutable files of sorted quads, each of which numbers its own
//! terms. A segment holds either additions or deletions, and of the segments that have a quad, the
//! latest decides. A scan merges the scans of the segments that may have matches.

use super::checksums::catch_damage;
use super::id::{DiskId, NO_SEGMENT};
use super::manifest::{Manifest, SegmentEntry};
use super::open_segment::{OpenSegment, releasing_pages};
use super::renumbering::Renumbering;
use super::segment::{Damaged, Segment};
use crate::rdf::encoding::{TermHash, decode, hash_of};
use crate::rdf::{Id, IdQuad, quad_of};
use crate::store::buffer::UNNAMED_GRAPH;
use crate::store::dataset::Dataset;
use crate::store::orders::{self, GSPO, Key, ORDERS};
use crate::store::working::WorkingStore;
use crate::system::Scratch;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use itertools::{Either, Itertools};
use oxigraph::model::{NamedNodeRef, Quad, Term};
use std::borrow::Cow;
use std::cmp::Reverse;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

/// A long scan releases the mapped pages after this many quads.
const RELEASE_STRIDE: usize = 1 << 20;

/// A query that reads fewer quads than this is quick enough without a working store.
const MIN_ROWS_FOR_WORKING_STORE: usize = 20_000;

/// A read-only view of some or all segments of a store.
pub struct Snapshot {
    /// The segments, the oldest first. Other fields, and ids, refer to them by index.
    pub(super) segments: Arc<[OpenSegment]>,
    /// For each graph, the segments that have quads of it.
    graphs: HashMap<DiskId, Vec<u32>>,
    has_non_canonical_literal: bool,
    /// The hash of [`UNNAMED_GRAPH`].
    unnamed_hash: TermHash,
    /// The cached results of [`count`](Self::count).
    counts: Mutex<HashMap<DiskId, usize>>,
    /// The view for heavy queries, once one has needed it. It holds `None` if it cannot be made.
    working_store: OnceLock<Option<WorkingStore>>,
}

/// Groups `entries` by their files, the oldest first.
pub(super) fn by_file<'a>(
    entries: impl IntoIterator<Item = &'a SegmentEntry>,
) -> IndexMap<&'a str, Vec<&'a SegmentEntry>> {
    let mut files = IndexMap::<_, Vec<_>>::new();
    for entry in entries.into_iter().sorted_by_key(|entry| entry.serial) {
        files.entry(&*entry.file).or_default().push(entry);
    }
    files
}

impl Snapshot {
    /// Opens the complete store in `folder`.
    pub fn open(folder: &Path) -> io::Result<Self> {
        Self::open_latest(folder, |manifest| Self::of(folder, manifest.segments()))
    }

    /// Opens the store in `folder` without the provenance of its loads.
    pub fn open_data(folder: &Path) -> io::Result<Self> {
        Self::open_latest(folder, |manifest| {
            let provenance: HashSet<_> = provenance_segments(manifest, folder)?
                .into_iter()
                .map(std::ptr::from_ref)
                .collect();
            let is_data = |&entry: &_| !provenance.contains(&std::ptr::from_ref(entry));
            Self::of(folder, manifest.segments().filter(is_data))
        })
    }

    /// Opens only the provenance of the loads of the store in `folder`.
    pub fn open_provenance(folder: &Path) -> io::Result<Self> {
        Self::open_latest(folder, |manifest| {
            Self::of(folder, provenance_segments(manifest, folder)?)
        })
    }

    /// Calls `open` with the current manifest, and again if it fails and the manifest has changed
    /// meanwhile.
    fn open_latest(
        folder: &Path,
        open: impl Fn(&Manifest) -> io::Result<Self>,
    ) -> io::Result<Self> {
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

    /// Opens only these segments of the store in `folder`.
    pub fn of<'a>(
        folder: &Path,
        entries: impl IntoIterator<Item = &'a SegmentEntry>,
    ) -> io::Result<Self> {
        let files = by_file(entries);
        let (mut segments, mut graphs) = (Vec::new(), HashMap::default());
        for entries in files.values() {
            OpenSegment::open(folder, entries, &mut segments, &mut graphs)?;
        }
        Ok(Self {
            segments: segments.into(),
            graphs,
            has_non_canonical_literal: files
                .values()
                .flatten()
                .any(|entry| entry.has_non_canonical_literal),
            unnamed_hash: hash_of(UNNAMED_GRAPH.into()),
            counts: Mutex::default(),
            working_store: OnceLock::new(),
        })
    }

    fn segment(&self, index: u32) -> &Segment {
        &self.segments[index as usize].file
    }

    /// The id of the term that has this number in this segment.
    fn id_at(&self, segment: u32, number: Id) -> DiskId {
        DiskId::new(self.segment(segment).hash(number), segment, number)
    }

    /// Merges `scans`, which are pairs of a segment's index and its quads sorted in `order`. Each
    /// quad comes once, unless the latest segment that has it deletes it.
    fn merge_scans<'a>(
        &'a self,
        scans: impl Iterator<Item = (u32, impl Iterator<Item = [DiskId; 4]> + 'a)> + 'a,
        order: usize,
    ) -> impl Iterator<Item = [DiskId; 4]> + 'a {
        let key = move |(index, quad): &(u32, [DiskId; 4])| {
            (ORDERS[order].map(|i| quad[i]), Reverse(*index))
        };
        (scans.map(|(index, quads)| quads.map(move |quad| (index, quad))))
            .kmerge_by(move |a, b| key(a) < key(b))
            .dedup_by(|(_, a), (_, b)| a == b)
            .filter_map(|(index, quad)| (!self.removes(index)).then_some(quad))
    }

    /// Whether the segment at `index` holds deletions.
    fn removes(&self, index: u32) -> bool {
        self.segments[index as usize].removes
    }

    /// Whether all segments are as they were written. This reads them whole.
    pub(super) fn is_intact(&self) -> bool {
        self.segments.iter().all(|open| open.file.is_intact())
    }

    /// Whether `graph` has a quad.
    pub fn has_graph(&self, graph: DiskId) -> bool {
        self.scan([None, None, None, Some(graph)]).next().is_some()
    }

    /// The graphs that have `triple`, whose ids may come from another snapshot.
    pub fn graphs_with(&self, triple: [DiskId; 3]) -> impl Iterator<Item = DiskId> + '_ {
        let [s, p, o] = triple.map(|id| Some(id.without_location()));
        self.scan([s, p, o, None]).map(|quad| quad[3])
    }

    /// The terms for ids of this snapshot.
    pub fn terms<const N: usize>(&self, ids: [DiskId; N]) -> [Term; N] {
        ids.map(|id| self.term(id).into_owned())
    }

    /// `pattern` in the term numbers of one segment. `None` if the segment lacks one of its terms.
    fn numbers_in(
        &self,
        index: u32,
        pattern: [Option<DiskId>; 4],
    ) -> Result<Option<[Option<Id>; 4]>, Damaged> {
        let mut numbers = [None; 4];
        for (number, id) in numbers.iter_mut().zip(pattern) {
            *number = match id {
                Some(id) if id.segment == index => Some(id.number),
                Some(id) => match self.segment(index).try_number(id.hash())? {
                    None => return Ok(None),
                    found => found,
                },
                None => None,
            };
        }
        Ok(Some(numbers))
    }

    /// The live matches of `pattern` in one segment, sorted in `order`. `None` if the
    /// segment lacks one of the pattern's terms.
    fn scan_in(
        &self,
        index: u32,
        pattern: [Option<DiskId>; 4],
        order: usize,
    ) -> Option<impl Iterator<Item = [DiskId; 4]> + '_> {
        let segment = &self.segments[index as usize];
        let numbers = self
            .numbers_in(index, pattern)
            .unwrap_or_else(|Damaged| segment.file.unwind_for_damage())?;
        let quads = segment.scan(numbers, order);
        Some(quads.map(move |quad| quad.map(|number| self.id_at(index, number))))
    }

    /// Every quad of `graph`, or with `None` of the store, each once and with bounded memory.
    /// Within a graph, the quads of one subject are adjacent.
    pub fn stream(&self, graph: Option<DiskId>) -> impl Iterator<Item = [DiskId; 4]> + '_ {
        let graphs = graph.map_or_else(|| self.graphs().collect(), |graph| vec![graph]);
        let quads = graphs.into_iter().flat_map(|graph| self.stream_graph(graph));
        releasing_pages(&self.segments, quads, RELEASE_STRIDE)
    }

    /// The quads of `graph`, one segment after another, so that only one segment's pages are needed
    /// at a time. The subjects that occur in several segments come last, merged.
    fn stream_graph(&self, graph: DiskId) -> impl Iterator<Item = [DiskId; 4]> + '_ {
        let indexes = self.graphs.get(&graph).map_or(&[][..], Vec::as_slice);
        let scan_segment = move |index: u32, subject: Option<Id>| {
            let graph = self.segment(index).number(graph.hash());
            self.segments[index as usize].scan([subject, None, None, graph], GSPO)
        };
        // For each segment, the sorted numbers of its subjects that another segment has too.
        let mut shared = vec![Vec::new(); indexes.len()];
        if indexes.len() > 1 {
            let subjects = indexes.iter().enumerate().map(|(at, &index)| {
                let numbers = scan_segment(index, None).map(|quad| quad[0]).dedup();
                numbers.map(move |number| (self.segment(index).hash(number), at, number))
            });
            let pairs = releasing_pages(&self.segments, subjects.kmerge(), RELEASE_STRIDE / 8)
                .tuple_windows();
            let repeated = pairs
                .filter(|((hash, ..), (next_hash, ..))| hash == next_hash)
                .flat_map(|(a, b)| [a, b]);
            for (_, at, number) in repeated.dedup() {
                shared[at].push(number);
            }
        }
        let with_ids =
            move |index: u32| move |quad: IdQuad| quad.map(|number| self.id_at(index, number));
        let shared_scans = indexes.iter().zip(shared.clone()).map(move |(&index, subjects)| {
            let quads =
                subjects.into_iter().flat_map(move |subject| scan_segment(index, Some(subject)));
            (index, quads.map(with_ids(index)))
        });
        let merged = self.merge_scans(shared_scans, GSPO);
        let additions = indexes.iter().zip(shared).filter(|&(&index, _)| !self.removes(index));
        let unshared = additions.flat_map(move |(&index, subjects)| {
            scan_segment(index, None)
                .filter(move |quad| subjects.binary_search(&quad[0]).is_err())
                .map(with_ids(index))
        });
        unshared.chain(merged)
    }

    /// A working store that reads its terms from the segments. Each of its indexes is merged from
    /// theirs, into `scratch`, when a query first needs it.
    pub fn to_working_store(&self, scratch: &Scratch) -> io::Result<WorkingStore> {
        catch_damage(|| {
            let source = Renumbering::new(self.segments.clone(), false, scratch)?;
            let graphs = self.graphs().map(DiskId::hash);
            let size = self.estimate([None; 4]).unwrap_or_default();
            Ok(WorkingStore::over(source, graphs, size, self.has_non_canonical_literal, scratch))
        })?
    }

    /// The number of triples in `graph`. The first call for a graph scans it.
    pub fn count(&self, graph: DiskId) -> usize {
        let counts = || self.counts.lock().unwrap_or_else(PoisonError::into_inner);
        let cached = counts().get(&graph).copied();
        let count = cached.unwrap_or_else(|| self.stream(Some(graph)).count());
        counts().insert(graph, count);
        count
    }

    /// Like [`stream`](Self::stream), but with terms, and with [`UNNAMED_GRAPH`] as the default graph.
    pub fn quads(&self, graph: Option<DiskId>) -> impl Iterator<Item = Quad> + '_ {
        self.stream(graph).filter_map(|[s, p, o, g]| {
            quad_of(
                self.terms([s, p, o]),
                (!self.is_default_graph(g)).then(|| self.term(g).into_owned()),
            )
        })
    }
}

/// The segments that hold the provenance of loads. A load writes its provenance last, to a separate
/// segment. That is gone if its graph was dropped, so a load that has lost quads is checked.
fn provenance_segments<'a>(
    manifest: &'a Manifest,
    folder: &Path,
) -> io::Result<Vec<&'a SegmentEntry>> {
    let mut entries = Vec::new();
    for load in manifest.loads.values().flatten() {
        let (Some(node), Some(last)) = (&load.provenance_node, load.segments.last()) else {
            continue;
        };
        let node = Some(DiskId::of(NamedNodeRef::new_unchecked(node).into()));
        if !load.settings_fingerprint.is_empty()
            || Snapshot::of(folder, [last])?.scan([node, None, None, None]).next().is_some()
        {
            entries.push(last);
        }
    }
    Ok(entries)
}

impl Dataset for Snapshot {
    type Id = DiskId;

    fn is_default_graph(&self, graph: DiskId) -> bool {
        graph.hash() == self.unnamed_hash
    }

    fn id(&self, term: &Term) -> Option<DiskId> {
        let hash = hash_of(term.as_ref());
        // A damaged segment matters only if no other has the term.
        let mut damaged = None;
        let found = (0..self.segments.len() as u32).find_map(|index| {
            let number =
                self.segment(index).try_number(hash).inspect_err(|_| damaged = Some(index));
            Some(DiskId::new(hash, index, number.ok()??))
        });
        let graph =
            || self.graphs.get_key_value(&DiskId::of(term.as_ref())).map(|(&graph, _)| graph);
        found.or_else(|| {
            damaged.map(|index| graph().unwrap_or_else(|| self.segment(index).unwind_for_damage()))
        })
    }

    fn term(&self, id: DiskId) -> Cow<'_, Term> {
        Cow::Owned(decode(self.segment(id.segment).encoded(id.number)))
    }

    fn scan(&self, pattern: [Option<DiskId>; 4]) -> impl Iterator<Item = [DiskId; 4]> + '_ {
        let order = orders::order_for(pattern.map(|id| id.is_some()));
        let candidates = match pattern[3] {
            Some(graph) => {
                Either::Left(self.graphs.get(&graph).map_or(&[][..], Vec::as_slice).iter().copied())
            }
            None => Either::Right(0..self.segments.len() as u32),
        };
        let scans =
            candidates.filter_map(move |index| Some((index, self.scan_in(index, pattern, order)?)));
        match scans.at_most_one() {
            Ok(only) => {
                let additions = only.filter(|&(index, _)| !self.removes(index));
                Either::Left(additions.into_iter().flat_map(|(_, quads)| quads))
            }
            Err(several) => Either::Right(self.merge_scans(several, order)),
        }
    }

    fn estimate(&self, pattern: [Option<DiskId>; 4]) -> Option<usize> {
        let order = orders::order_for(pattern.map(|id| id.is_some()));
        Some(
            (0..self.segments.len() as u32)
                .filter_map(|index| {
                    self.segment(index).estimate(self.numbers_in(index, pattern).ok()??, order).ok()
                })
                .sum(),
        )
    }

    /// An index of a working store costs far less for each quad than Oxigraph's evaluator does for each
    /// row. So it pays if the query reads a good part of the store, and none of its patterns narrows
    /// it to a small one.
    fn working_store(&self, matches: &dyn Fn() -> Vec<usize>) -> Option<WorkingStore> {
        let matches = matches();
        let (fewest, all) = (*matches.iter().min()?, matches.iter().sum::<usize>());
        if all < MIN_ROWS_FOR_WORKING_STORE {
            return None;
        }
        let size = self.estimate([None; 4])?;
        let make = || {
            let scratch = Scratch::new(&std::env::temp_dir());
            let has_space = |free| free > (size * size_of::<Key>() * ORDERS.len()) as u64;
            scratch.free_bytes().is_ok_and(has_space).then(|| self.to_working_store(&scratch))?.ok()
        };
        if all >= size / 8 && fewest >= size / 100 {
            self.working_store.get_or_init(make).clone()
        } else {
            None
        }
    }

    fn graphs(&self) -> impl Iterator<Item = DiskId> + '_ {
        let has_removals = self.segments.iter().any(|segment| segment.removes);
        let has_a_quad = move |&graph: &DiskId| !has_removals || self.has_graph(graph);
        self.graphs.keys().copied().filter(has_a_quad).sorted()
    }

    fn is_hidden(&self, _: DiskId) -> bool {
        false
    }

    fn has_non_canonical_literal(&self) -> bool {
        self.has_non_canonical_literal
    }

    fn computed_term_id(&self, number: usize) -> DiskId {
        DiskId::new(number as TermHash, NO_SEGMENT, number as Id)
    }

    fn computed_term_number(&self, id: DiskId) -> Option<usize> {
        (id.segment == NO_SEGMENT).then_some(id.number as usize)
    }
}
