//! Runs a batch plan over a working store, on all cores.
//!
//! Each leaf of the plan, with the steps above it, is a *pipeline*. The leaf's rows are cut into
//! pieces, and each thread takes one piece after another through all the steps, in batches.

use super::aggregate::{Tallies, record_length};
use super::expression::{EvaluateExpression, MemoizedFunction};
use super::limits::{Interruption, Limits, ThreadLimits};
use super::plan::{
    Aggregation, Lookup, LookupKind, Node, Place, Plan, Probe, Root, Slot, Step, UNBOUND,
};
use super::sink::{FirstRows, Sink, SinkWriter};
use super::terms::Terms;
use crate::rdf::Id;
use crate::rdf::encoding::{BLANK_NODE, IRI};
use crate::store::Key;
use crate::store::working::Index;
use crate::system::{Array, on_threads};
use itertools::Itertools;
use std::hint::black_box;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

/// The number of rows that go through a step at once, and of a leaf's rows in one piece.
/// Tests take few, so that small data makes many batches.
const BATCH_ROWS: usize = if cfg!(test) { 16 } else { 4096 };

/// The result of `plan`: the ids of its columns, row after row.
pub(super) fn execute(
    plan: &Plan,
    terms: &Terms,
    limits: &Limits<'_>,
    evaluate: &EvaluateExpression<'_>,
) -> Result<Array<Id>, Interruption> {
    let memo_bytes = (4 * terms.store.scratch().buffer_bytes).min(limits.monitor.budget.bytes)
        / plan.functions.len().max(2);
    let functions =
        plan.functions.iter().map(|function| MemoizedFunction::new(function, terms, memo_bytes));
    let execution =
        Execution { width: plan.width, functions: functions.collect(), terms, limits, evaluate };
    match &plan.root {
        Root::Groups(aggregation) => execution.aggregate(aggregation),
        Root::FirstRows(node, slots, count) => {
            let rows = FirstRows::new(slots, *count);
            execution.run(node, &[], &rows)?;
            Ok(terms.store.scratch().collect(rows.finish())?)
        }
    }
}

/// What all threads share.
struct Execution<'a> {
    width: usize,
    functions: Vec<MemoizedFunction<'a>>,
    terms: &'a Terms,
    limits: &'a Limits<'a>,
    evaluate: &'a EvaluateExpression<'a>,
}

/// A step, with the index that it needs if it is a lookup that can match, and with its table if it
/// is a probe.
type PreparedStep<'a> = (&'a Step, Option<Index<'a>>, &'a [Id]);

/// The rows of a leaf.
enum Leaf<'a> {
    /// The result of an aggregation: rows that have a value for each of these slots.
    Aggregated(&'a [Slot], &'a [Id]),
    /// A few complete rows, one after another.
    Rows(&'a [Id]),
    /// The matches of a lookup for a few rows. Each row comes with the keys that may match.
    Scans(&'a Lookup, Index<'a>, Vec<(&'a [Id], &'a [Key])>),
}

impl Leaf<'_> {
    /// The number of rows or, for each scan, of keys.
    fn lengths(&self, width: usize) -> Vec<usize> {
        match self {
            Self::Aggregated(slots, ids) => vec![ids.len() / slots.len()],
            Self::Rows(rows) => vec![rows.len() / width],
            Self::Scans(.., scans) => scans.iter().map(|(_, keys)| keys.len()).collect(),
        }
    }
}

/// The work that a thread takes at once: the number of a scan, and positions among its keys or
/// among the leaf's rows.
type Piece = (usize, Range<usize>);

impl<'a> Execution<'a> {
    fn aggregate(&self, aggregation: &'a Aggregation) -> Result<Array<Id>, Interruption> {
        if record_length(aggregation) < 4 {
            self.aggregate_in::<1>(aggregation)
        } else {
            self.aggregate_in::<2>(aggregation)
        }
    }

    /// Aggregates with records of `N` 128-bit numbers.
    fn aggregate_in<const N: usize>(
        &self,
        aggregation: &'a Aggregation,
    ) -> Result<Array<Id>, Interruption> {
        let tallies = Tallies::<N>::new(aggregation, self.terms.store.scratch());
        self.run(&aggregation.input, &[], &tallies)?;
        tallies.finish(self.terms, self.limits)
    }

    /// Takes the rows of `node` through `steps` into `sink`.
    fn run(
        &self,
        node: &'a Node,
        steps: &[PreparedStep<'_>],
        sink: &dyn Sink,
    ) -> Result<(), Interruption> {
        match node {
            Node::Then(input, step) => {
                let index = match step {
                    Step::Lookup(lookup) => self.index_for(lookup)?,
                    _ => None,
                };
                // A branch that joins with a term that the store lacks has no rows.
                if index.is_none()
                    && matches!(step, Step::Lookup(Lookup { kind: LookupKind::Join, .. }))
                {
                    return Ok(());
                }
                let table = match step {
                    Step::Probe(probe) => Some(self.aggregate(&probe.table)?),
                    _ => None,
                };
                let prepared = (step, index, table.as_deref().unwrap_or_default());
                self.run(input, &[&[prepared], steps].concat(), sink)
            }
            Node::Union(left, right) => {
                self.run(left, steps, sink)?;
                self.run(right, steps, sink)
            }
            Node::Unit => self.run_from(Leaf::Rows(&vec![UNBOUND; self.width]), steps, sink),
            Node::Values(slots, values) => {
                let mut rows = vec![UNBOUND; values.len() * self.width];
                for (row, values) in rows.chunks_exact_mut(self.width).zip(values) {
                    slots.iter().zip(values).for_each(|(&slot, &id)| row[slot] = id);
                }
                self.run_from(Leaf::Rows(&rows), steps, sink)
            }
            Node::Aggregated(aggregation, slots) => {
                self.run_from(Leaf::Aggregated(slots, &self.aggregate(aggregation)?), steps, sink)
            }
        }
    }

    /// Takes the rows of `leaf` through `steps`. A few rows would keep only one thread busy, so they
    /// are taken as far as the next join first, and the matches of that join are shared out.
    fn run_from(
        &self,
        leaf: Leaf<'_>,
        steps: &[PreparedStep<'_>],
        sink: &dyn Sink,
    ) -> Result<(), Interruption> {
        let may_multiply_rows = |(step, ..): &PreparedStep<'_>| match step {
            Step::Lookup(lookup) => !matches!(lookup.kind, LookupKind::Exists(_)),
            other => matches!(other, Step::Probe(_)),
        };
        let (before, rest) = steps.split_at(steps.iter().position(may_multiply_rows).unwrap_or(0));
        let (lookup, index, later) = match rest {
            [(Step::Lookup(lookup), Some(index), _), later @ ..]
                if matches!(lookup.kind, LookupKind::Join)
                    && leaf.lengths(self.width).iter().sum::<usize>() <= BATCH_ROWS =>
            {
                (lookup, *index, later)
            }
            _ => return self.run_pipeline(&leaf, steps, sink),
        };
        let slots = (0..self.width).collect_vec();
        let rows = FirstRows::new(&slots, BATCH_ROWS);
        self.run_pipeline(&leaf, before, &rows)?;
        let rows = rows.finish().collect_vec();
        let scans =
            rows.chunks_exact(self.width).map(|row| (row, index.range(pattern_for(lookup, row))));
        self.run_from(Leaf::Scans(lookup, index, scans.collect()), later, sink)
    }

    /// The index in which `lookup` finds its matches. `None` if it cannot have any.
    fn index_for(&self, lookup: &Lookup) -> Result<Option<Index<'a>>, Interruption> {
        let store = &self.terms.store;
        let is_missing =
            |place: &Place| matches!(place, Place::Term(id) if !self.terms.is_stored(*id));
        let has_graph = match lookup.places[3] {
            Place::AnyGraph => true,
            Place::Term(graph) => {
                !store.is_default_graph(graph) && store.graphs().binary_search(&graph).is_ok()
            }
            _ => store.graphs().iter().any(|&graph| !store.is_default_graph(graph)),
        };
        let is_bound = lookup.places.map(|place| matches!(place, Place::Term(_) | Place::Bound(_)));
        let can_match = has_graph && !lookup.places.iter().any(is_missing);
        Ok(can_match.then(|| store.index_for(is_bound)).transpose()?)
    }

    fn run_pipeline(
        &self,
        leaf: &Leaf<'_>,
        steps: &[PreparedStep<'_>],
        sink: &dyn Sink,
    ) -> Result<(), Interruption> {
        let lengths = leaf.lengths(self.width);
        let row_count: usize = lengths.iter().sum();
        let mut steps = steps.to_vec();
        for (step, index, _) in steps.iter_mut().filter(|(_, index, _)| index.is_some()) {
            if let Step::Lookup(Lookup {
                places: [Place::Bound(_), Place::Term(predicate), ..],
                ..
            }) = step
            {
                *index = self.terms.store.index_of_predicate(*predicate, row_count)?.or(*index);
            }
        }
        let steps = &steps[..];
        let pieces = lengths.iter().enumerate().flat_map(|(scan, &length)| {
            (0..length)
                .step_by(BATCH_ROWS)
                .map(move |start| (scan, start..length.min(start + BATCH_ROWS)))
        });
        let (pieces, is_stopped) = (Mutex::new(pieces.enumerate()), AtomicBool::new(false));
        let next_piece = || pieces.lock().unwrap_or_else(PoisonError::into_inner).next();
        let work = || {
            let mut worker = Worker {
                execution: self,
                output: sink.writer(),
                piece_number: 0,
                limits: ThreadLimits::new(self.limits, &is_stopped),
            };
            while !sink.is_full()
                && let Some((number, piece)) = next_piece()
            {
                worker.piece_number = number;
                worker.run_piece(leaf, piece, steps)?;
            }
            worker.output.flush(self.limits)
        };
        let results = on_threads(row_count.div_ceil(BATCH_ROWS), || {
            work().inspect_err(|_| is_stopped.store(true, Relaxed))
        });
        results
            .into_iter()
            .filter(|result| !matches!(result, Err(Interruption::ByOtherThread)))
            .try_collect()
    }

    /// Whether the term `id` is of the `kind` that a [`Step::IsKind`] asks for.
    fn is_kind(&self, id: Id, kind: Option<u8>) -> Id {
        let found = match id {
            UNBOUND => return UNBOUND,
            _ if self.terms.is_stored(id) => self.terms.store.terms().kind(id),
            _ => self.terms.encoded(id)[0],
        };
        let found = Some(found).filter(|kind| [IRI, BLANK_NODE].contains(kind));
        self.terms.booleans[usize::from(found == kind)]
    }
}

/// The ids that `lookup` searches for, with the values of `row`.
#[inline]
fn pattern_for(lookup: &Lookup, row: &[Id]) -> [Option<Id>; 4] {
    lookup.places.map(|place| match place {
        Place::Term(id) => Some(id),
        Place::Bound(slot) => Some(row[slot]),
        Place::Free(_) | Place::AnyGraph => None,
    })
}

/// One thread of a pipeline.
struct Worker<'a> {
    execution: &'a Execution<'a>,
    output: Box<dyn SinkWriter + 'a>,
    /// The number of the piece that is being worked on.
    piece_number: usize,
    limits: ThreadLimits<'a>,
}

impl Worker<'_> {
    /// Takes the rows of `leaf` in one piece through `steps`.
    fn run_piece(
        &mut self,
        leaf: &Leaf<'_>,
        (scan, piece): Piece,
        steps: &[PreparedStep<'_>],
    ) -> Result<(), Interruption> {
        let width = self.execution.width;
        self.limits.spend(piece.len())?;
        let mut rows = Vec::with_capacity(piece.len() * width);
        match *leaf {
            Leaf::Rows(all) => rows.extend_from_slice(&all[piece.start * width..piece.end * width]),
            Leaf::Aggregated(slots, ids) => {
                rows.resize(piece.len() * width, UNBOUND);
                let values = ids[piece.start * slots.len()..].chunks_exact(slots.len());
                for (row, values) in rows.chunks_exact_mut(width).zip(values) {
                    slots.iter().zip(values).for_each(|(&slot, &id)| row[slot] = id);
                }
            }
            Leaf::Scans(lookup, index, ref scans) => {
                let (row, keys) = scans[scan];
                for position in piece {
                    self.extend_with_match(&mut rows, row, lookup, index, keys, position);
                }
            }
        }
        self.push(&mut rows, steps)
    }

    /// If the quad at `position` in `keys` matches `lookup` for `row`, adds `row` to `output` with
    /// the lookup's variables bound, and gives `true`.
    #[inline(always)]
    fn extend_with_match(
        &self,
        output: &mut Vec<Id>,
        row: &[Id],
        lookup: &Lookup,
        index: Index<'_>,
        keys: &[Key],
        position: usize,
    ) -> bool {
        let quad = index.quad(keys[position]);
        let is_in_wrong_graph = match lookup.places[3] {
            // The copies of a triple are adjacent, and the union of all graphs has it once.
            Place::AnyGraph => position > 0 && keys[position - 1] >> 32 == keys[position] >> 32,
            _ => self.execution.terms.store.is_default_graph(quad[3]),
        };
        if is_in_wrong_graph {
            return false;
        }
        let start = output.len();
        output.extend_from_slice(row);
        let extended = &mut output[start..];
        let mut is_match = true;
        for (place, id) in lookup.places.into_iter().zip(quad) {
            match place {
                Place::Free(slot) if extended[slot] == UNBOUND => extended[slot] = id,
                Place::Free(slot) | Place::Bound(slot) => is_match &= extended[slot] == id,
                Place::Term(wanted) => is_match &= wanted == id,
                Place::AnyGraph => {}
            }
        }
        if !is_match {
            output.truncate(start);
        }
        is_match
    }

    /// Takes a batch of `rows` through `steps` into the sink. Leaves `rows` empty.
    fn push(
        &mut self,
        rows: &mut Vec<Id>,
        mut steps: &[PreparedStep<'_>],
    ) -> Result<(), Interruption> {
        let Execution { width, terms, limits, functions, evaluate, .. } = self.execution;
        let width = *width;
        while let [(step, index, table), later @ ..] = steps
            && !rows.is_empty()
        {
            steps = later;
            match step {
                Step::Lookup(lookup) => {
                    self.look_up(rows, lookup, *index, later)?;
                    rows.clear();
                }
                Step::Probe(probe) => {
                    self.probe(rows, probe, table, later)?;
                    rows.clear();
                }
                Step::Filter(slot) => {
                    let mut kept = 0;
                    for start in (0..rows.len()).step_by(width) {
                        if rows[start + slot] == terms.booleans[1] {
                            if kept != start {
                                rows.copy_within(start..start + width, kept);
                            }
                            kept += width;
                        }
                    }
                    rows.truncate(kept);
                }
                &&Step::Copy { from, to } => {
                    rows.chunks_exact_mut(width).for_each(|row| row[to] = row[from])
                }
                &&Step::CopyIf { test: (test, wanted), from, to } => {
                    let wanted = terms.booleans[usize::from(wanted)];
                    for row in rows.chunks_exact_mut(width) {
                        row[to] = if row[test] == wanted { row[from] } else { UNBOUND };
                    }
                }
                &&Step::IsKind { kind, of, to } => rows
                    .chunks_exact_mut(width)
                    .for_each(|row| row[to] = self.execution.is_kind(row[of], kind)),
                Step::Apply { function, inputs, to } => {
                    functions[*function].apply(rows, width, (inputs, *to), terms, evaluate)?;
                    terms.check_size(limits.monitor.budget.bytes)?;
                    self.limits.spend(rows.len() / width)?;
                }
            }
        }
        self.output.add(self.piece_number, rows, width, limits)?;
        rows.clear();
        Ok(())
    }

    /// Applies `probe`, whose sorted result is `table`, to each of `rows`, and takes the results
    /// through the `later` steps.
    fn probe(
        &mut self,
        rows: &[Id],
        Probe { on, to, kind, .. }: &Probe,
        table: &[Id],
        later: &[PreparedStep<'_>],
    ) -> Result<(), Interruption> {
        let (width, table_width) = (self.execution.width, on.len() + to.len() + 1);
        let mut output = Vec::with_capacity(rows.len());
        for row in rows.chunks_exact(width) {
            let compare =
                |entry: &[Id]| entry[..on.len()].iter().cmp(on.iter().map(|&slot| &row[slot]));
            let (mut first, mut end) = (0, table.len() / table_width);
            while first < end {
                let middle = first.midpoint(end);
                if compare(&table[middle * table_width..]).is_lt() {
                    first = middle + 1;
                } else {
                    end = middle;
                }
            }
            let entries = table[first * table_width..].chunks_exact(table_width);
            let mut matches = entries.take_while(|entry| compare(entry).is_eq()).peekable();
            if kind.keeps_row(matches.peek().is_some()) {
                output.extend_from_slice(row);
            }
            for entry in matches.filter(|_| !matches!(kind, LookupKind::Exists(_))) {
                for _ in 0..entry[table_width - 1] {
                    self.limits.spend(1)?;
                    let start = output.len();
                    output.extend_from_slice(row);
                    to.iter()
                        .zip(&entry[on.len()..])
                        .for_each(|(slot, &id)| output[start + slot] = id);
                    if output.len() >= BATCH_ROWS * width {
                        self.push(&mut output, later)?;
                    }
                }
            }
        }
        self.limits.spend(rows.len() / width)?;
        self.push(&mut output, later)
    }

    /// Applies `lookup` to each of `rows`, and takes the results through the `later` steps.
    fn look_up(
        &mut self,
        rows: &[Id],
        lookup: &Lookup,
        index: Option<Index<'_>>,
        later: &[PreparedStep<'_>],
    ) -> Result<(), Interruption> {
        let width = self.execution.width;
        let mut output = Vec::with_capacity(rows.len());
        // In a large index each look-up misses the processor's cache. These loops have no branch
        // that waits for a key, so many of their reads are under way at once.
        let range = |row| index.map_or(&[][..], |index| index.range(pattern_for(lookup, row)));
        let ranges = rows.chunks_exact(width).map(range).collect_vec();
        black_box(ranges.iter().filter_map(|keys| keys.first()).fold(0, |all, key| all ^ key));
        for (row, keys) in rows.chunks_exact(width).zip(ranges) {
            let mut has_match = false;
            if let Some(index) = index {
                for position in 0..keys.len() {
                    self.limits.spend(1)?;
                    if !self.extend_with_match(&mut output, row, lookup, index, keys, position) {
                        continue;
                    }
                    has_match = true;
                    if let LookupKind::Exists(_) = lookup.kind {
                        output.truncate(output.len() - width);
                        break;
                    } else if output.len() >= BATCH_ROWS * width {
                        self.push(&mut output, later)?;
                    }
                }
            }
            if lookup.kind.keeps_row(has_match) {
                output.extend_from_slice(row);
            }
        }
        self.limits.spend(rows.len() / width)?;
        self.push(&mut output, later)
    }
}
