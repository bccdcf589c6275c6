//! Groups rows and computes their measures, in bounded memory.
//!
//! Every measure follows from a *tally*: how often each combination of some slots' values occurs.
//! Each thread counts in a small hash table, and moves full tables to an external sort. Reading the
//! sorted tallies side by side then gives one group after another.

use super::limits::{Interruption, Limits, ThreadLimits};
use super::plan::{Aggregation, Measure, Slot, UNBOUND};
use super::terms::Terms;
use crate::rdf::Id;
use crate::rdf::encoding::{self, BLANK_NODE};
use crate::system::{Array, Scratch, SortedRuns, cores};
use foldhash::HashMap;
use itertools::Itertools;
use oxigraph::model::Literal;
use std::cmp::Ordering;
use std::iter::Peekable;

/// The values of a tally's slots, four to a number, with the first in the highest bits. The lowest
/// 32 bits of the last number are left for the count.
type Record<const N: usize> = [u128; N];

fn value_at<const N: usize>(record: &Record<N>, position: usize) -> Id {
    (record[position / 4] >> (96 - 32 * (position % 4))) as Id
}

/// Splits a record into its values, with the count's bits cleared, and its count.
fn split_count<const N: usize>(mut record: Record<N>) -> (Record<N>, u64) {
    let count = record[N - 1] as u32;
    record[N - 1] -= u128::from(count);
    (record, count.into())
}

/// The tallies of one aggregation, which all threads add to.
pub(super) struct Tallies<'a, const N: usize> {
    aggregation: &'a Aggregation,
    scratch: &'a Scratch,
    /// For each tally, the slot that it has besides the keys, if any, and its records.
    tallies: Vec<(Option<Slot>, SortedRuns<Record<N>>)>,
}

/// The slot that the tally of `measure` has besides the keys.
fn extra_slot(measure: Measure) -> Option<Slot> {
    match measure {
        Measure::Rows => None,
        Measure::Values(slot) | Measure::DistinctValues(slot) | Measure::ExtremeText(slot, _) => {
            Some(slot)
        }
    }
}

/// The number of values in the longest record of `aggregation`.
pub(super) fn record_length(aggregation: &Aggregation) -> usize {
    aggregation.keys.len()
        + usize::from(aggregation.measures.iter().any(|&measure| extra_slot(measure).is_some()))
}

impl<'a, const N: usize> Tallies<'a, N> {
    pub fn new(aggregation: &'a Aggregation, scratch: &'a Scratch) -> Self {
        let slots = aggregation.measures.iter().filter_map(|&measure| extra_slot(measure)).unique();
        // Any tally also tells the number of rows.
        let tallies =
            slots.map(Some).pad_using(1, |_| None).map(|slot| (slot, SortedRuns::new(scratch)));
        Self { aggregation, scratch, tallies: tallies.collect() }
    }

    /// The counters for one thread.
    pub fn counters(&self) -> Vec<Counter<'_, N>> {
        let max_buffered = self.scratch.buffer_len::<Record<N>>(cores() * self.tallies.len());
        let counters = self.tallies.iter().map(|(extra, runs)| Counter {
            slots: self.aggregation.keys.iter().chain(extra).copied().collect(),
            counts: HashMap::default(),
            rows_counted: 0,
            buffer: Vec::new(),
            max_buffered,
            runs,
        });
        counters.collect()
    }

    /// The aggregation's result, row after row, in the order of the keys' ids.
    pub fn finish(
        mut self,
        terms: &Terms,
        limits: &mut ThreadLimits<'_>,
    ) -> Result<Array<Id>, Interruption> {
        let Aggregation { keys, measures, .. } = self.aggregation;
        let mut readers = self
            .tallies
            .iter_mut()
            .map(|(slot, runs)| {
                let records = runs.merged().map(split_count);
                let summed = records
                    .coalesce(|a, b| if a.0 == b.0 { Ok((a.0, a.1 + b.1)) } else { Err((a, b)) });
                (*slot, summed.peekable())
            })
            .collect_vec();
        let mut result = self.scratch.writer();
        let mut count_ids = HashMap::default();
        let mut states = vec![MeasureState::default(); measures.len()];
        // With no keys there is one group, even if it has no rows.
        let mut group = keys.is_empty().then_some([0; N]);
        while let Some(first) = group.take().or_else(|| Some(readers[0].1.peek()?.0)) {
            states.fill(MeasureState::default());
            for (index, (slot, records)) in readers.iter_mut().enumerate() {
                while let Some((record, count)) = next_in_group(records, &first, keys.len()) {
                    let value = slot.map_or(UNBOUND, |_| value_at(&record, keys.len()));
                    for (state, &measure) in states.iter_mut().zip(measures) {
                        if extra_slot(measure).map_or(index == 0, |wanted| Some(wanted) == *slot) {
                            state.add(measure, value, count, terms);
                        }
                    }
                    limits.spend(1)?;
                }
            }
            (0..keys.len()).try_for_each(|position| result.push(value_at(&first, position)))?;
            for (state, measure) in states.iter().zip(measures) {
                result.push(match measure {
                    Measure::ExtremeText(..) => state.text_id(terms)?,
                    _ => *count_ids
                        .entry(state.count)
                        .or_insert_with(|| terms.intern(Literal::from(state.count).into())),
                })?;
            }
        }
        Ok(result.finish()?)
    }
}

/// The next of `records`, if its first `keys` values are those of `first`.
fn next_in_group<const N: usize>(
    records: &mut Peekable<impl Iterator<Item = (Record<N>, u64)>>,
    first: &Record<N>,
    keys: usize,
) -> Option<(Record<N>, u64)> {
    records.next_if(|(record, _)| {
        (0..keys).all(|position| value_at(record, position) == value_at(first, position))
    })
}

/// One measure of the group that is being read.
#[derive(Clone, Default)]
struct MeasureState {
    count: u64,
    /// The term with the least or the greatest text so far.
    extreme: Option<Id>,
    /// A value has no text, which makes the whole aggregate an error.
    has_error: bool,
}

impl MeasureState {
    /// Takes in a distinct `value` that occurs in `rows` rows.
    fn add(&mut self, measure: Measure, value: Id, rows: u64, terms: &Terms) {
        match measure {
            Measure::Rows => self.count += rows,
            Measure::Values(_) | Measure::DistinctValues(_) if value == UNBOUND => {}
            Measure::Values(_) => self.count += rows,
            Measure::DistinctValues(_) => self.count += 1,
            Measure::ExtremeText(_, wanted) => self.add_text(value, wanted, terms),
        }
    }

    fn add_text(&mut self, value: Id, wanted: Ordering, terms: &Terms) {
        let encoded = terms.encoded(value);
        self.has_error |= matches!(encoded.first(), None | Some(&BLANK_NODE));
        let is_better = |best| {
            encoding::split(&encoded).1.cmp(encoding::split(&terms.encoded(best)).1) == wanted
        };
        if self.extreme.is_none_or(is_better) {
            self.extreme = Some(value);
        }
    }

    fn text_id(&self, terms: &Terms) -> Result<Id, Interruption> {
        let Some(extreme) = self.extreme.filter(|_| !self.has_error) else { return Ok(UNBOUND) };
        let text = String::from_utf8_lossy(encoding::split(&terms.encoded(extreme)).1).into_owned();
        terms.check_size(usize::MAX)?;
        Ok(terms.intern(Literal::from(text).into()))
    }
}

/// One thread's part of one tally.
pub(super) struct Counter<'a, const N: usize> {
    slots: Vec<Slot>,
    counts: HashMap<Record<N>, u32>,
    /// The sum of `counts`.
    rows_counted: usize,
    /// Records that have left `counts`, and wait to be sorted.
    buffer: Vec<Record<N>>,
    max_buffered: usize,
    runs: &'a SortedRuns<Record<N>>,
}

impl<const N: usize> Counter<'_, N> {
    /// The hash table is kept so small that it stays in the processor's cache.
    const MAX_COUNTS: usize = 40_000;

    /// Counts `rows`, which are `width` slots long.
    pub fn add(&mut self, rows: &[Id], width: usize, limits: &Limits) -> Result<(), Interruption> {
        let record_of = |row: &[Id]| {
            let mut record = [0; N];
            for (position, &slot) in self.slots.iter().enumerate() {
                record[position / 4 % N] |= u128::from(row[slot]) << (96 - 32 * (position % 4));
            }
            record
        };
        for (count, record) in rows.chunks_exact(width).map(record_of).dedup_with_count() {
            *self.counts.entry(record).or_default() += count as u32;
        }
        self.rows_counted += rows.len() / width;
        if self.counts.len() > Self::MAX_COUNTS.min(self.max_buffered)
            || self.rows_counted > i32::MAX as usize
        {
            self.empty_table();
        }
        if self.buffer.len() >= self.max_buffered { self.flush(limits) } else { Ok(()) }
    }

    fn empty_table(&mut self) {
        self.rows_counted = 0;
        self.buffer.extend(self.counts.drain().map(|(mut record, count)| {
            record[N - 1] |= u128::from(count);
            record
        }));
    }

    /// Hands all that has been counted to the sort.
    pub fn flush(&mut self, limits: &Limits) -> Result<(), Interruption> {
        self.empty_table();
        limits.add_sorted_bytes(size_of_val(&self.buffer[..]))?;
        Ok(self.runs.add(std::mem::take(&mut self.buffer))?)
    }
}
