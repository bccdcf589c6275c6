//! A *segment*, an immutable file of the store on disk, as a snapshot sees it: with only the quads of
//! those graphs and parts that the snapshot's entries list. These are the *live* quads.

use super::id::DiskId;
use super::manifest::{Manifest, SEGMENTS_FOLDER, SegmentEntry};
use super::segment::{Damaged, Segment};
use crate::rdf::encoding::hash_of;
use crate::rdf::terms::graph_term;
use crate::rdf::{Id, IdQuad};
use foldhash::HashMap;
use itertools::Itertools;
use std::io;
use std::path::Path;

/// Which quads of one part are live.
#[derive(Clone)]
enum Live {
    All,
    /// Those of the graphs with these term numbers, which are sorted.
    Graphs(Box<[Id]>),
}

pub(super) struct OpenSegment {
    pub file: Segment,
    /// Whether the segment's quads are deletions from the earlier segments.
    pub removes: bool,
    /// For each part up to the last that is listed, its live quads.
    parts: Vec<Live>,
    /// Whether every quad of the file is live.
    pub is_all_live: bool,
}

impl OpenSegment {
    /// Opens the one file of `entries` in the store `folder`, and adds it to `segments`, and its
    /// position there to its `graphs`. If damage hides the names of some graphs, those get an
    /// unreadable segment instead.
    pub fn open(
        folder: &Path,
        entries: &[&SegmentEntry],
        segments: &mut Vec<Self>,
        graphs: &mut HashMap<DiskId, Vec<u32>>,
    ) -> io::Result<()> {
        let SegmentEntry { file: name, part, removes, .. } = entries[0];
        let path = folder.join(SEGMENTS_FOLDER).join(name);
        let names = entries.iter().flat_map(|entry| &entry.graphs).map(String::as_str);
        let names = names.unique().collect_vec();
        let is_listed = || {
            Manifest::read(folder)
                .is_ok_and(|manifest| manifest.segments().any(|listed| listed.file == *name))
        };
        // A file is also missing if a load has replaced it since the manifest was read.
        let file = match Segment::open(&path, &names) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && is_listed() => {
                Segment::unreadable(&path, &names)
            }
            opened => opened?,
        };
        let hash = |name: &str| hash_of(graph_term(name).as_ref());
        let (mut numbers, mut damaged) = (HashMap::default(), Vec::new());
        let mut add_graph = |hash, index: usize, number| {
            graphs.entry(DiskId::new(hash, index as u32, number)).or_default().push(index as u32)
        };
        for (name, hash) in names.iter().map(|&name| (name, hash(name))) {
            match file.try_number(hash) {
                Ok(Some(number)) => {
                    numbers.insert(name, number);
                    add_graph(hash, segments.len(), number);
                }
                Ok(None) | Err(Damaged) => damaged.push(name),
            }
        }
        let mut parts = Vec::new();
        for entry in entries {
            let number = entry.part_number();
            parts.resize(parts.len().max(number + 1), Live::Graphs(Box::default()));
            let live = entry.graphs.iter().filter_map(|name| numbers.get(&**name).copied());
            parts[number] = match entry.has_dead_graphs || !damaged.is_empty() {
                true => Live::Graphs(live.sorted().collect()),
                false => Live::All,
            };
        }
        let listed_quads: usize = entries.iter().map(|entry| entry.quads).sum();
        let is_all_live = part.is_none_or(|part| part.file_quads == listed_quads)
            && parts.iter().all(|live| matches!(live, Live::All));
        if !numbers.is_empty() {
            segments.push(Self { file, removes: *removes, parts, is_all_live });
        }
        if !damaged.is_empty() {
            damaged.iter().for_each(|name| add_graph(hash(name), segments.len(), 0));
            let file = Segment::unreadable(&path, &damaged);
            segments.push(Self { file, removes: *removes, parts: Vec::new(), is_all_live: false });
        }
        Ok(())
    }

    /// Whether a quad of the file, with the number of its part, is live.
    #[inline]
    pub fn is_live(&self, &(quad, part): &(IdQuad, u32)) -> bool {
        self.is_all_live
            || self.parts.get(part as usize).is_some_and(|live| match live {
                Live::All => true,
                Live::Graphs(graphs) => graphs.binary_search(&quad[3]).is_ok(),
            })
    }

    /// The live quads that match `pattern`, sorted in `order`, each once.
    pub fn scan(
        &self,
        pattern: [Option<Id>; 4],
        order: usize,
    ) -> impl Iterator<Item = IdQuad> + '_ {
        let mut previous = None;
        let quads =
            self.file.scan(pattern, order).filter(|quad| self.is_live(quad)).map(|(quad, _)| quad);
        quads.filter(move |&quad| !self.file.has_parts() || previous.replace(quad) != Some(quad))
    }
}

/// Passes `items` through, and releases the mapped pages of `segments` after every `stride` of them.
pub(super) fn releasing_pages<T>(
    segments: &[OpenSegment],
    items: impl Iterator<Item = T>,
    stride: usize,
) -> impl Iterator<Item = T> {
    let mut left = stride;
    items.inspect(move |_| {
        left -= 1;
        if left == 0 {
            left = stride;
            segments.iter().for_each(|segment| segment.file.release_pages());
        }
    })
}
