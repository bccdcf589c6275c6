//! Finds the data that a dataset's files give more than once.
//!
//! A store keeps a repeated triple once by itself, but not one with a blank node, which is another
//! node in each file. So triples that blank nodes connect are compared as a whole, by a hash that
//! does not depend on labels.

use crate::rdf::read::{Document, counted};
use crate::rdf::{DEFAULT_GRAPH, Id, IdQuad, Quads};
use foldhash::HashMap;
use foldhash::quality::FixedState;
use itertools::Itertools;
use oxigraph::io::RdfFormat;
use petgraph::unionfind::UnionFind;
use std::cmp::Reverse;
use std::hash::{BuildHasher, Hash};
use std::ops::Range;

/// A blank node's hash takes in what lies this many steps from it.
const ROUNDS: usize = 4;

fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

/// For each quad, the hash of its triple, or of all the triples that blank nodes connect it with.
fn triple_hashes(quads: &Quads) -> Vec<u64> {
    let is_blank = |id: Id| quads.term(id).is_blank_node();
    let mut terms =
        quads.terms().map(|term| if term.is_blank_node() { 0 } else { hash(term) }).collect_vec();
    let with_blank = quads.ids().iter().filter(|&&[s, _, o, _]| is_blank(s) || is_blank(o));
    let with_blank = with_blank.map(|&[s, p, o, _]| [s, p, o]).unique().collect_vec();
    let of_triple = |terms: &[u64], triple: [Id; 3]| hash(triple.map(|id| terms[id as usize]));
    for _ in 0..ROUNDS {
        let mut next = terms.clone();
        for &triple @ [subject, _, object] in &with_blank {
            for (place, id) in
                [subject, object].into_iter().enumerate().filter(|&(_, id)| is_blank(id))
            {
                next[id as usize] =
                    next[id as usize].wrapping_add(hash((place, of_triple(&terms, triple))));
            }
        }
        terms = next;
    }
    let mut components = UnionFind::<Id>::new(terms.len());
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
        *sum = sum.wrapping_add(of_triple(&terms, triple));
    }
    let of_quad = |&[s, p, o, _]: &IdQuad| match component([s, p, o]) {
        None => of_triple(&terms, [s, p, o]),
        component => sums[&component],
    };
    quads.ids().iter().map(of_quad).collect()
}

/// A file, or one member of an archive.
struct Part {
    file: usize,
    range: Range<usize>,
    syntax: RdfFormat,
}

/// Takes out what `files` repeat, and the files of which nothing is then left. Says what it took.
///
/// Two parts of a dump may well have blank nodes that look alike. So a file or member counts as a
/// copy only if another file has all of it, or if most of it is there in another syntax.
pub(super) fn remove(files: &mut Vec<(String, Document)>) -> Vec<String> {
    let mut parts = Vec::new();
    for (file, (_, document)) in files.iter().enumerate() {
        let ends =
            document.parts.iter().skip(1).map(|&(start, _)| start).chain([document.quads.len()]);
        parts.extend(document.parts.iter().zip(ends).map(|(&(start, syntax), end)| Part {
            file,
            range: start..end,
            syntax,
        }));
    }
    if parts.iter().map(|part| (part.file, part.syntax)).all_equal() {
        return Vec::new();
    }
    let ids = |part: &Part| &files[part.file].1.quads.ids()[part.range.clone()];
    parts.sort_by_cached_key(|part| {
        Reverse((ids(part).iter().any(|quad| quad[3] != DEFAULT_GRAPH), part.range.len()))
    });
    let hashes = files.iter().map(|(_, document)| triple_hashes(&document.quads)).collect_vec();
    let mut is_repeat = hashes.iter().map(|hashes| vec![false; hashes.len()]).collect_vec();
    let mut originals = vec![None; files.len()];
    let mut seen = HashMap::<u64, &Part>::default();
    for part in &parts {
        let (quads, triples) = (&files[part.file].1.quads, &hashes[part.file][part.range.clone()]);
        // A triple that names no graph repeats one in any graph.
        let keys = triples.iter().zip(ids(part)).map(|(&triple, quad)| match quads.term(quad[3]) {
            graph if quad[3] == DEFAULT_GRAPH || graph.is_blank_node() => triple,
            graph => hash((triple, graph)),
        });
        let keys = keys.collect_vec();
        let is_other = |other: &&Part| other.file != part.file || other.syntax != part.syntax;
        let earlier = keys.iter().map(|key| seen.get(key).copied().filter(is_other)).collect_vec();
        let translated =
            earlier.iter().flatten().filter(|other| other.syntax != part.syntax).count();
        if earlier.iter().all(Option::is_some) || 2 * translated > keys.len() {
            for (at, other) in part.range.clone().zip(&earlier) {
                is_repeat[part.file][at] = other.is_some();
                originals[part.file] = originals[part.file].or(other.map(|other| other.file));
            }
        }
        for &key in keys.iter().chain(triples) {
            seen.entry(key).or_insert(part);
        }
    }
    let mut notes = Vec::new();
    for (file, (is_repeat, original)) in is_repeat.iter().zip(originals).enumerate() {
        let Some(original) = original else { continue };
        let (url, other) = (&files[file].0, &files[original].0);
        let repeats = is_repeat.iter().filter(|&&is_repeat| is_repeat).count();
        let statements = counted(repeats as u64, "statement");
        notes.push(match () {
            () if repeats == is_repeat.len() => {
                format!("all the data of {url} is in {other}, which was taken")
            }
            () if file == original => {
                format!("{url} holds {statements} in more than one syntax, which are counted once")
            }
            () => format!(
                "{url} repeats {statements} of {other} in another syntax, which are counted once"
            ),
        });
        files[file].1.quads.retain_at(|at| !is_repeat[at]);
    }
    files.retain(|(_, document)| !document.quads.is_empty());
    notes
}
