//! Removes the data that a dataset's files give more than once.
//!
//! A store keeps a duplicate triple once by itself, but not one with a blank node, which is another
//! node in each file. So triples that blank nodes connect are compared together, by a hash that
//! does not depend on labels.

use crate::rdf::read::{Document, count_with_noun};
use crate::rdf::{DEFAULT_GRAPH, Id, IdQuad, Quads};
use foldhash::HashMap;
use foldhash::quality::FixedState;
use itertools::Itertools;
use oxigraph::io::RdfFormat;
use petgraph::unionfind::UnionFind;
use std::cmp::Reverse;
use std::hash::{BuildHasher, Hash};
use std::ops::Range;

/// A blank node's hash covers the triples up to this many steps from it.
const ROUNDS: usize = 4;

fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

/// For each quad, the hash of its triple, or of all the triples that blank nodes connect it with.
fn triple_hashes(quads: &Quads) -> Vec<u64> {
    let is_blank = |id: Id| quads.term(id).is_blank_node();
    let mut term_hashes =
        quads.terms().map(|term| if term.is_blank_node() { 0 } else { hash(term) }).collect_vec();
    let with_blank = quads.ids().iter().filter(|&&[s, _, o, _]| is_blank(s) || is_blank(o));
    let with_blank = with_blank.map(|&[s, p, o, _]| [s, p, o]).unique().collect_vec();
    let hash_triple =
        |term_hashes: &[u64], triple: [Id; 3]| hash(triple.map(|id| term_hashes[id as usize]));
    for _ in 0..ROUNDS {
        let mut next_hashes = term_hashes.clone();
        for &triple @ [subject, _, object] in &with_blank {
            for (position, id) in
                [subject, object].into_iter().enumerate().filter(|&(_, id)| is_blank(id))
            {
                next_hashes[id as usize] = next_hashes[id as usize]
                    .wrapping_add(hash((position, hash_triple(&term_hashes, triple))));
            }
        }
        term_hashes = next_hashes;
    }
    let mut components = UnionFind::<Id>::new(term_hashes.len());
    for &[subject, _, object] in with_blank.iter().filter(|&&[s, _, o]| is_blank(s) && is_blank(o))
    {
        components.union(subject, object);
    }
    let component = |[s, _, o]: [Id; 3]| {
        [s, o].into_iter().find(|&id| is_blank(id)).map(|id| components.find(id))
    };
    let mut sums = HashMap::<_, u64>::default();
    for &triple in &with_blank {
        let sum = sums.entry(component(triple)).or_default();
        *sum = sum.wrapping_add(hash_triple(&term_hashes, triple));
    }
    let hash_quad = |&[s, p, o, _]: &IdQuad| match component([s, p, o]) {
        None => hash_triple(&term_hashes, [s, p, o]),
        component => sums[&component],
    };
    quads.ids().iter().map(hash_quad).collect()
}

/// A file, or one member of an archive.
struct Part {
    /// The file's index in the list of files.
    file: usize,
    /// The part's quads among those of the file.
    range: Range<usize>,
    syntax: RdfFormat,
}

/// Removes duplicate statements from `files`, each a URL and its document, and then the files that
/// are left empty. Returns a message for each file that lost statements.
///
/// Two parts of a dump may well have blank nodes that look alike. So a file or member counts as a
/// copy only if another file has all of it, or if most of it is there in another syntax.
pub(super) fn remove(files: &mut Vec<(String, Document)>) -> Vec<String> {
    let mut parts = Vec::new();
    for (file, (_, document)) in files.iter().enumerate() {
        let ends = document
            .file_starts
            .iter()
            .skip(1)
            .map(|&(start, _)| start)
            .chain([document.quads.len()]);
        parts.extend(document.file_starts.iter().zip(ends).map(|(&(start, syntax), end)| Part {
            file,
            range: start..end,
            syntax,
        }));
    }
    if parts.iter().map(|part| (part.file, part.syntax)).all_equal() {
        return Vec::new();
    }
    let quads_of = files.iter().map(|(_, document)| &document.quads).collect_vec();
    let ids = |part: &Part| &quads_of[part.file].ids()[part.range.clone()];
    // The first copy is kept, so parts that name graphs go first, and then the larger ones.
    parts.sort_by_cached_key(|part| {
        Reverse((ids(part).iter().any(|&[.., graph]| graph != DEFAULT_GRAPH), part.range.len()))
    });
    let hashes = files.iter().map(|(_, document)| triple_hashes(&document.quads)).collect_vec();
    let mut is_duplicate = hashes.iter().map(|hashes| vec![false; hashes.len()]).collect_vec();
    // For each file, a file whose statements it duplicates.
    let mut originals = vec![None; files.len()];
    let mut seen = HashMap::<u64, &Part>::default();
    for part in &parts {
        let quads = quads_of[part.file];
        let triples = &hashes[part.file][part.range.clone()];
        // A triple that names no graph duplicates one in any graph.
        let keys = triples.iter().zip(ids(part)).map(|(&triple, &[.., graph_id])| {
            match quads.term(graph_id) {
                graph if graph_id == DEFAULT_GRAPH || graph.is_blank_node() => triple,
                graph => hash((triple, graph)),
            }
        });
        let keys = keys.collect_vec();
        let is_other = |other: &&Part| other.file != part.file || other.syntax != part.syntax;
        let earlier = keys.iter().map(|key| seen.get(key).copied().filter(is_other)).collect_vec();
        let in_other_syntax =
            earlier.iter().flatten().filter(|other| other.syntax != part.syntax).count();
        if earlier.iter().all(Option::is_some) || 2 * in_other_syntax > keys.len() {
            for (index, other) in part.range.clone().zip(&earlier) {
                is_duplicate[part.file][index] = other.is_some();
                originals[part.file] = originals[part.file].or(other.map(|other| other.file));
            }
        }
        for &key in keys.iter().chain(triples) {
            seen.entry(key).or_insert(part);
        }
    }
    let mut messages = Vec::new();
    for (file, (is_duplicate, original)) in is_duplicate.iter().zip(originals).enumerate() {
        let Some(original) = original else { continue };
        let (url, _) = &files[file];
        let (other, _) = &files[original];
        let duplicates = is_duplicate.iter().filter(|&&is_duplicate| is_duplicate).count();
        let statements = count_with_noun(duplicates as u64, "statement");
        messages.push(if duplicates == is_duplicate.len() {
            format!("all the data of {url} is in {other}, which was taken")
        } else if file == original {
            format!("{url} holds {statements} in more than one syntax, which are counted once")
        } else {
            format!(
                "{url} repeats {statements} of {other} in another syntax, which are counted once"
            )
        });
        let (_, document) = &mut files[file];
        document.quads.retain_at(|index| !is_duplicate[index]);
    }
    files.retain(|(_, document)| !document.quads.is_empty());
    messages
}
