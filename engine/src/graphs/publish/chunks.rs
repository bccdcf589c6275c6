//! Splits a graph into chunks of N-Triples for upload, so that no blank node is in two chunks. A
//! store would take the same label in two requests for two nodes.

use crate::store::Dataset;
use crate::store::disk::{DiskId, Snapshot};
use foldhash::{HashMap, HashSet};
use oxigraph::model::Term;
use oxigraph::model::vocab::xsd;
use std::fmt::Write;

/// A chunk also ends when its text is this long.
const MAX_BYTES: usize = 64 << 20;

/// Positions in a quad.
const SUBJECT: usize = 0;
const OBJECT: usize = 2;

/// The number of triples that were sent.
#[derive(Clone, Copy, Default)]
pub(super) struct SentTriples {
    pub triples: u64,
    /// How many of them a store may take for the same as another, as it may `1` and `01`.
    pub may_merge: u64,
}

/// Collects triples, and hands each full chunk to `send`.
struct Chunker<'a, F> {
    snapshot: &'a Snapshot,
    /// The number of triples after which a chunk ends.
    size: usize,
    send: F,
    /// The current chunk.
    text: String,
    lines: usize,
    count: SentTriples,
    /// The subject and predicate of the last typed literal.
    last_typed: Option<[DiskId; 2]>,
}

impl<F: FnMut(String) -> bool> Chunker<'_, F> {
    fn terms(&self, [s, p, o, _]: [DiskId; 4]) -> [Term; 3] {
        self.snapshot.terms([s, p, o])
    }

    /// Adds a triple, given both as ids and as terms, to the current chunk.
    fn add(&mut self, [subject_id, predicate_id, ..]: [DiskId; 4], [s, p, o]: &[Term; 3]) {
        let _ = writeln!(self.text, "{s} {p} {o} .");
        self.lines += 1;
        self.count.triples += 1;
        if matches!(o, Term::Literal(literal) if literal.language().is_none() && literal.datatype() != xsd::STRING)
        {
            let pair = Some([subject_id, predicate_id]);
            self.count.may_merge +=
                u64::from(std::mem::replace(&mut self.last_typed, pair) == pair);
        }
    }

    /// Sends the current chunk if it is full, or is the last. `None` if `send` wants no more.
    fn flush(&mut self, is_last: bool) -> Option<()> {
        if self.lines >= self.size || self.text.len() >= MAX_BYTES || is_last && self.lines > 0 {
            self.lines = 0;
            (self.send)(std::mem::take(&mut self.text)).then_some(())?;
        }
        Some(())
    }
}

/// Hands `graph` to `send` as N-Triples, about `size` triples at a time. Triples that blank nodes
/// connect stay in one chunk, however many they are. `None` if `send` returned false to stop.
pub(super) fn split(
    snapshot: &Snapshot,
    graph: DiskId,
    size: usize,
    send: impl FnMut(String) -> bool,
) -> Option<SentTriples> {
    let mut chunker = Chunker {
        snapshot,
        size,
        send,
        text: String::new(),
        lines: 0,
        count: SentTriples::default(),
        last_typed: None,
    };
    // The number of each blank node that is still to be sent, so that they go in a fixed order.
    let mut waiting = HashMap::default();
    for quad in snapshot.stream(Some(graph)) {
        let terms = chunker.terms(quad);
        match [SUBJECT, OBJECT].into_iter().find(|&position| terms[position].is_blank_node()) {
            Some(position) => {
                let number = waiting.len();
                waiting.entry(quad[position]).or_insert(number);
            }
            None => {
                chunker.add(quad, &terms);
                chunker.flush(false)?;
            }
        }
    }
    let mut starts: Vec<_> = waiting.iter().map(|(&node, &number)| (number, node)).collect();
    starts.sort_unstable();
    for (_, start) in starts {
        if !waiting.contains_key(&start) {
            continue;
        }
        let mut pending = vec![start];
        let mut reached = HashSet::from_iter([start]);
        while let Some(node) = pending.pop() {
            waiting.remove(&node);
            for (position, other) in [(SUBJECT, OBJECT), (OBJECT, SUBJECT)] {
                let mut pattern = [None, None, None, Some(graph)];
                pattern[position] = Some(node);
                for quad in snapshot.scan(pattern) {
                    let terms = chunker.terms(quad);
                    let other_is_blank = terms[other].is_blank_node();
                    if other_is_blank && reached.insert(quad[other]) {
                        pending.push(quad[other]);
                    }
                    // A triple between two blank nodes is added once, with its subject.
                    if position == SUBJECT || !other_is_blank {
                        chunker.add(quad, &terms);
                    }
                }
            }
        }
        chunker.flush(false)?;
    }
    chunker.flush(true)?;
    Some(chunker.count)
}
