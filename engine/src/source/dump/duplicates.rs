//! Removes the data that a dataset's files give more than once.
//!
//! A store keeps a duplicate triple once by itself, but not one with a blank node, which is another
//! node in each file. So triples that blank nodes connect are compared together, by a hash that
//! does not depend on labels.

use crate::rdf::encoding::BLANK_NODE;
use crate::rdf::read::count_with_noun;
use crate::rdf::{Id, IdQuad};
use crate::store::working::NumberedQuads;
use crate::system::SortedRuns;
use foldhash::quality::FixedState;
use itertools::Itertools;
use oxigraph::io::RdfFormat;
use petgraph::unionfind::UnionFind;
use std::cmp::Reverse;
use std::hash::{BuildHasher, Hash};
use std::io;
use std::ops::Range;

/// A blank node's hash covers the triples up to this many steps from it.
const ROUNDS: usize = 4;

fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

/// Hashes triples without regard to the labels of their blank nodes.
struct TripleHasher {
    /// The ids of the blank nodes.
    blank_nodes: Range<Id>,
    /// For each blank node, the hash of all the triples that blank nodes connect it with.
    component_hashes: Vec<u64>,
}

impl TripleHasher {
    fn new(quads: &NumberedQuads) -> io::Result<Self> {
        let blank_nodes = quads.terms.ids_of_kind(BLANK_NODE);
        let number = |id: Id| blank_nodes.contains(&id).then(|| (id - blank_nodes.start) as usize);
        let triples =
            quads.files.iter().flat_map(|file| file.iter()).map(|&[s, p, o, _]| [s, p, o]);
        let mut sorted = SortedRuns::of(
            &quads.scratch,
            triples.filter(|&[s, _, o]| number(s).or(number(o)).is_some()),
        )?;
        let triples = quads.scratch.collect(sorted.merged().dedup())?;
        let hash_triple = |node_hashes: &[u64], triple: [Id; 3]| {
            hash(triple.map(|id| number(id).map(|number| node_hashes[number]).ok_or(id)))
        };
        let mut node_hashes = vec![0_u64; blank_nodes.len()];
        for _ in 0..ROUNDS {
            let mut next_hashes = node_hashes.clone();
            for &triple @ [subject, _, object] in triples.iter() {
                for (position, node) in [subject, object].into_iter().enumerate() {
                    if let Some(node) = number(node) {
                        next_hashes[node] = next_hashes[node]
                            .wrapping_add(hash((position, hash_triple(&node_hashes, triple))));
                    }
                }
            }
            node_hashes = next_hashes;
        }
        let mut components = UnionFind::<Id>::new(blank_nodes.len());
        for (subject, object) in triples.iter().filter_map(|&[s, _, o]| number(s).zip(number(o))) {
            components.union(subject as Id, object as Id);
        }
        let components = components.into_labeling();
        let mut sums = vec![0_u64; blank_nodes.len()];
        for &triple @ [subject, _, object] in triples.iter() {
            let sum = &mut sums
                [components[number(subject).or(number(object)).expect("each has one")] as usize];
            *sum = sum.wrapping_add(hash_triple(&node_hashes, triple));
        }
        let component_hashes =
            components.iter().map(|&component| sums[component as usize]).collect();
        Ok(Self { blank_nodes, component_hashes })
    }

    /// The hash of a quad's triple, or of all the triples that blank nodes connect it with.
    fn hash(&self, [s, p, o, _]: IdQuad) -> u64 {
        let node = [s, o].into_iter().find(|id| self.blank_nodes.contains(id));
        node.map_or_else(
            || hash([s, p, o]),
            |node| self.component_hashes[(node - self.blank_nodes.start) as usize],
        )
    }
}

/// A file, or one member of an archive.
struct Part {
    /// The file's index in the list of files.
    file: usize,
    /// The part's quads among those of the file.
    range: Range<usize>,
    syntax: RdfFormat,
}

/// In place of a quad's position: the record only says that its part has a triple, in some graph.
const NO_QUAD: u64 = u64::MAX;

/// For each quad that an earlier one of `parts` has too, in another file or syntax: the index of
/// its part, its position in its file, and the index of that earlier part.
fn repeated_quads(quads: &NumberedQuads, parts: &[Part]) -> io::Result<SortedRuns<[u64; 3]>> {
    let hasher = &TripleHasher::new(quads)?;
    let records = (0..).zip(parts).flat_map(|(index, part)| {
        let file = &quads.files[part.file];
        part.range.clone().flat_map(move |position| {
            let quad @ [.., graph] = file[position];
            let triple = hasher.hash(quad);
            // A triple that names no graph duplicates one in any graph.
            let is_named = graph != quads.default_graph && !hasher.blank_nodes.contains(&graph);
            let key = if is_named { hash((triple, graph)) } else { triple };
            [[key, index, position as u64]]
                .into_iter()
                .chain(is_named.then_some([triple, index, NO_QUAD]))
        })
    });
    let mut records = SortedRuns::of(&quads.scratch, records)?;
    // The key of the last record, and the first part that has that key.
    let mut first = None;
    let repeated = records.merged().filter_map(|[key, index, position]| {
        let (_, earlier) =
            *first.insert(first.filter(|&(last, _)| last == key).unwrap_or((key, index)));
        let (part, other) = (&parts[index as usize], &parts[earlier as usize]);
        let is_elsewhere = other.file != part.file || other.syntax != part.syntax;
        (is_elsewhere && position != NO_QUAD).then_some([index, position, earlier])
    });
    SortedRuns::of(&quads.scratch, repeated)
}

/// Removes duplicate statements from the files of `quads`, and returns a message for each file that
/// lost some. Each file has a URL, and the first position and the syntax of each of its documents.
///
/// Two parts of a dump may well have blank nodes that look alike. So a file or member counts as a
/// copy only if another file has all of it, or if most of it is there in another syntax.
pub(super) fn remove(
    quads: &mut NumberedQuads,
    urls: &[String],
    documents: &[Vec<(usize, RdfFormat)>],
) -> io::Result<Vec<String>> {
    let mut parts = Vec::new();
    for (file, starts) in documents.iter().enumerate() {
        let ends = starts.iter().skip(1).map(|&(start, _)| start).chain([quads.files[file].len()]);
        parts.extend(starts.iter().zip(ends).map(|(&(start, syntax), end)| Part {
            file,
            range: start..end,
            syntax,
        }));
    }
    if parts.iter().map(|part| (part.file, part.syntax)).all_equal() {
        return Ok(Vec::new());
    }
    // The first copy is kept, so parts that name graphs go first, and then the larger ones.
    parts.sort_by_cached_key(|part| {
        let mut graphs =
            quads.files[part.file][part.range.clone()].iter().map(|&[.., graph]| graph);
        Reverse((graphs.any(|graph| graph != quads.default_graph), part.range.len()))
    });
    let mut repeated = repeated_quads(quads, &parts)?;
    // For each part, how many of its quads are repeated at all, and how many in another syntax.
    let mut counts = vec![(0, 0); parts.len()];
    for [index, _, earlier] in repeated.merged() {
        let (all, in_other_syntax) = &mut counts[index as usize];
        *all += 1;
        *in_other_syntax +=
            usize::from(parts[earlier as usize].syntax != parts[index as usize].syntax);
    }
    let is_copy = |index: usize| {
        let (length, (all, in_other_syntax)) = (parts[index].range.len(), counts[index]);
        all == length || 2 * in_other_syntax > length
    };
    // For each file, a file whose statements it duplicates.
    let mut originals = vec![None; urls.len()];
    let duplicates = repeated.merged().filter(|&[index, ..]| is_copy(index as usize)).map(
        |[index, position, earlier]| {
            let file = parts[index as usize].file;
            originals[file].get_or_insert(parts[earlier as usize].file);
            [file as u64, position]
        },
    );
    let mut duplicates = SortedRuns::of(&quads.scratch, duplicates)?;
    let mut duplicates = duplicates.merged().peekable();
    let mut messages = Vec::new();
    for (file, original) in originals.into_iter().enumerate() {
        let Some(original) = original else { continue };
        let all = &quads.files[file];
        let is_kept =
            |&(position, _): &(u64, _)| duplicates.next_if_eq(&[file as u64, position]).is_none();
        let kept =
            quads.scratch.collect((0..).zip(all.iter()).filter(is_kept).map(|(_, &quad)| quad))?;
        let statements = count_with_noun((all.len() - kept.len()) as u64, "statement");
        let (url, other) = (&urls[file], &urls[original]);
        messages.push(if kept.is_empty() {
            format!("all the data of {url} is in {other}, which was taken")
        } else if file == original {
            format!("{url} holds {statements} in more than one syntax, which are counted once")
        } else {
            format!(
                "{url} repeats {statements} of {other} in another syntax, which are counted once"
            )
        });
        quads.files[file] = kept;
    }
    Ok(messages)
}
