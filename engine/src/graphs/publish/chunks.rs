//! Cuts a graph into requests, so that no blank node stands in two of them.

use crate::store::Dataset;
use crate::store::disk::{DiskId, Snapshot};
use foldhash::{HashMap, HashSet};
use oxigraph::model::Term;
use oxigraph::model::vocab::xsd;
use std::fmt::Write;

/// A chunk also ends when its text is this long.
const MAX_BYTES: usize = 64 << 20;

/// How many triples were sent.
#[derive(Clone, Copy, Default)]
pub(super) struct Count {
    pub triples: u64,
    /// Those that a store may take for the same as another, as it may `1` and `01`.
    pub may_merge: u64,
}

struct Cutter<'a, F> {
    snapshot: &'a Snapshot,
    size: usize,
    send: F,
    text: String,
    lines: usize,
    count: Count,
    /// The subject and predicate of the last typed literal.
    last_typed: Option<[DiskId; 2]>,
}

impl<F: FnMut(String) -> bool> Cutter<'_, F> {
    fn terms(&self, [s, p, o, _]: [DiskId; 4]) -> [Term; 3] {
        self.snapshot.terms([s, p, o])
    }

    fn add(&mut self, quad: [DiskId; 4], [s, p, o]: &[Term; 3]) {
        let _ = writeln!(self.text, "{s} {p} {o} .");
        self.lines += 1;
        self.count.triples += 1;
        if matches!(o, Term::Literal(own) if own.language().is_none() && own.datatype() != xsd::STRING)
        {
            let pair = Some([quad[0], quad[1]]);
            self.count.may_merge +=
                u64::from(std::mem::replace(&mut self.last_typed, pair) == pair);
        }
    }

    /// Sends the chunk if it is full, or is the last. `None` if no more are wanted.
    fn cut(&mut self, is_last: bool) -> Option<()> {
        if self.lines >= self.size || self.text.len() >= MAX_BYTES || is_last && self.lines > 0 {
            self.lines = 0;
            (self.send)(std::mem::take(&mut self.text)).then_some(())?;
        }
        Some(())
    }
}

/// Hands `graph` to `send` as N-Triples, about `size` at a time, for as long as that says yes.
/// Triples that blank nodes tie together stay in one chunk, however many they are.
pub(super) fn cut(
    snapshot: &Snapshot,
    graph: DiskId,
    size: usize,
    send: impl FnMut(String) -> bool,
) -> Option<Count> {
    let mut cutter = Cutter {
        snapshot,
        size,
        send,
        text: String::new(),
        lines: 0,
        count: Count::default(),
        last_typed: None,
    };
    // The number of each blank node that is still to be sent, so that they go in a fixed order.
    let mut waiting = HashMap::default();
    for quad in snapshot.stream(Some(graph)) {
        let terms = cutter.terms(quad);
        match [0, 2].into_iter().find(|&i| terms[i].is_blank_node()) {
            Some(place) => {
                let number = waiting.len();
                waiting.entry(quad[place]).or_insert(number);
            }
            None => {
                cutter.add(quad, &terms);
                cutter.cut(false)?;
            }
        }
    }
    let mut starts: Vec<_> = waiting.iter().map(|(&node, &number)| (number, node)).collect();
    starts.sort_unstable();
    for (_, start) in starts {
        if !waiting.contains_key(&start) {
            continue;
        }
        let (mut pending, mut reached) = (vec![start], HashSet::from_iter([start]));
        while let Some(node) = pending.pop() {
            waiting.remove(&node);
            for (place, other) in [(0, 2), (2, 0)] {
                let mut pattern = [None, None, None, Some(graph)];
                pattern[place] = Some(node);
                for quad in snapshot.scan(pattern) {
                    let terms = cutter.terms(quad);
                    let leads_on = terms[other].is_blank_node();
                    pending
                        .extend((leads_on && reached.insert(quad[other])).then_some(quad[other]));
                    // One between two blank nodes goes with its subject.
                    if place == 0 || !leads_on {
                        cutter.add(quad, &terms);
                    }
                }
            }
        }
        cutter.cut(false)?;
    }
    cutter.cut(true)?;
    Some(cutter.count)
}
