//! Groups rows and computes their measures, in bounded memory.
//!
//! Every measure follows from a *tally*: how often each combination of some slots' values occurs.
//! Each thread counts in a small hash table, and moves full tables to an external sort. Reading a
//! sorted tally then gives one group after another.

use super::limits::{Interruption, Limits, ThreadLimits};
use super::plan::{Aggregation, Measure, Slot, UNBOUND};
use super::sink::{Sink, SinkWriter};
use super::terms::Terms;
use crate::rdf::Id;
use crate::rdf::encoding::{self, BLANK_NODE};
use crate::system::{Array, Scratch, SortedRuns, cores, on_threads};
use foldhash::HashMap;
use itertools::Itertools;
use oxigraph::model::Literal;
use std::cmp::Ordering;
use std::sync::{Mutex, PoisonError};

/// The values of a tally's slots, four to a number, with the first in the highest bits. The lowest
/// 32 bits of the last number are left for the count.
type Record<const N: usize> = [u128; N];

#[inline(always)]
fn record_of<const N: usize>(values: impl Iterator<Item = Id>) -> Record<N> {
    let mut words = [[0; 4]; N];
    words.as_flattened_mut().iter_mut().zip(values).for_each(|(place, value)| *place = value);
    words.map(|word| word.into_iter().fold(0, |number, value| number << 32 | u128::from(value)))
}

fn value_at<const N: usize>(record: &Record<N>, position: usize) -> Id {
    (record[position / 4] >> (96 - 32 * (position % 4))) as Id
}

fn with_count<const N: usize>(mut record: Record<N>, count: u32) -> Record<N> {
    record[N - 1] |= u128::from(count);
    record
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
        Measure::Rows | Measure::Copies => None,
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

    /// The aggregation's result, row after row, in the order of the keys' ids.
    pub fn finish(self, terms: &Terms, limits: &Limits<'_>) -> Result<Array<Id>, Interruption> {
        let Aggregation { keys, measures, .. } = self.aggregation;
        let first_slot = self.tallies[0].0;
        let slot_for = |measure: Measure| extra_slot(measure).or(first_slot);
        let threads = self.tallies.iter().filter(|(_, runs)| runs.count() > 10_000).count();
        let waiting = Mutex::new(self.tallies.into_iter());
        let next = || waiting.lock().unwrap_or_else(PoisonError::into_inner).next();
        let read = |(slot, runs)| {
            let its_measures =
                measures.iter().copied().filter(|&measure| slot_for(measure) == slot).collect_vec();
            let groups = read_groups(runs, keys.len(), &its_measures, terms, limits)?;
            Ok::<_, Interruption>((slot, (groups, keys.len() + its_measures.len())))
        };
        let tables = on_threads(threads, || std::iter::from_fn(next).map(read).collect_vec());
        let mut tables: HashMap<_, _> = tables.into_iter().flatten().try_collect()?;
        if tables.len() == 1 {
            return Ok(tables.remove(&first_slot).expect("the only one").0);
        }
        // All tallies have the same groups in the same order, so their columns are put side by side.
        let mut columns =
            (0..keys.len()).map(|column| (&tables[&first_slot], column)).collect_vec();
        for (index, &measure) in measures.iter().enumerate() {
            let earlier =
                measures[..index].iter().filter(|&&other| slot_for(other) == slot_for(measure));
            columns.push((&tables[&slot_for(measure)], keys.len() + earlier.count()));
        }
        let (groups, width) = &tables[&first_slot];
        let row =
            |group| columns.iter().map(move |&((ids, width), column)| ids[group * width + column]);
        Ok(self.scratch.collect((0..groups.len() / width).flat_map(row))?)
    }
}

impl<const N: usize> Sink for Tallies<'_, N> {
    fn writer(&self) -> Box<dyn SinkWriter + '_> {
        let max_buffered = self.scratch.buffer_len::<Record<N>>(cores() * self.tallies.len());
        let counters = self.tallies.iter().map(|(extra, runs)| Counter {
            slots: self.aggregation.keys.iter().chain(extra).copied().collect(),
            counts: HashMap::default(),
            additions: 0,
            uncounted: 0,
            buffer: Vec::new(),
            max_buffered,
            runs,
        });
        Box::new(counters.collect_vec())
    }
}

impl<const N: usize> SinkWriter for Vec<Counter<'_, N>> {
    fn add(
        &mut self,
        _: usize,
        rows: &[Id],
        width: usize,
        limits: &Limits<'_>,
    ) -> Result<(), Interruption> {
        self.iter_mut().try_for_each(|counter| counter.add(rows, width, limits))
    }

    fn flush(&mut self, limits: &Limits<'_>) -> Result<(), Interruption> {
        self.iter_mut().try_for_each(|counter| counter.flush(limits))
    }
}

/// Reads one tally, and gives a row for each group: its `keys` values, and then `measures`.
fn read_groups<const N: usize>(
    mut runs: SortedRuns<Record<N>>,
    keys: usize,
    measures: &[Measure],
    terms: &Terms,
    limits: &Limits<'_>,
) -> Result<Array<Id>, Interruption> {
    let is_stopped = false.into();
    let mut limits = ThreadLimits::new(limits, &is_stopped);
    let mut result = terms.store.scratch().writer();
    let mut count_ids = HashMap::default();
    let mut write_group = |key: Record<N>, states: &mut [MeasureState]| {
        (0..keys).try_for_each(|position| result.push(value_at(&key, position)))?;
        for (state, measure) in states.iter_mut().map(std::mem::take).zip(measures) {
            result.push(match measure {
                Measure::ExtremeText(..) => state.text_id(terms)?,
                Measure::Copies => {
                    state.count.try_into().map_err(|_| Interruption::TooManyTerms)?
                }
                _ => *count_ids
                    .entry(state.count)
                    .or_insert_with(|| terms.intern(Literal::from(state.count).into())),
            })?;
        }
        Ok::<_, Interruption>(())
    };
    let key_mask: Record<N> = record_of(std::iter::repeat_n(Id::MAX, keys));
    let key_of = |record: Record<N>| std::array::from_fn(|word| record[word] & key_mask[word]);
    let mut states = vec![MeasureState::default(); measures.len()];
    let mut previous = None;
    for (record, count) in runs.merged().map(split_count) {
        if let Some(key) = previous.map(key_of).filter(|&key| key != key_of(record)) {
            write_group(key, &mut states)?;
        }
        let is_new = previous.replace(record) != Some(record);
        for (state, &measure) in states.iter_mut().zip(measures) {
            state.add(measure, value_at(&record, keys), is_new, count, terms);
        }
        limits.spend(1)?;
    }
    // With no keys there is one group, even if it has no rows.
    if let Some(record) = previous.or((keys == 0).then_some([0; N])) {
        write_group(key_of(record), &mut states)?;
    }
    Ok(result.finish()?)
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
    /// Takes in a `value` that occurs in `rows` rows. Unless it `is_new`, the last call had it too.
    #[inline]
    fn add(&mut self, measure: Measure, value: Id, is_new: bool, rows: u64, terms: &Terms) {
        match measure {
            Measure::Rows | Measure::Copies => self.count += rows,
            Measure::Values(_) | Measure::DistinctValues(_) if value == UNBOUND => {}
            Measure::Values(_) => self.count += rows,
            Measure::DistinctValues(_) => self.count += u64::from(is_new),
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
struct Counter<'a, const N: usize> {
    slots: Vec<Slot>,
    counts: HashMap<Record<N>, u32>,
    /// How many times `counts` has been added to.
    additions: usize,
    /// So many more records go straight to `buffer`, because the last table hardly had a repeated one.
    uncounted: usize,
    /// Records that have left `counts`, and wait to be sorted.
    buffer: Vec<Record<N>>,
    max_buffered: usize,
    runs: &'a SortedRuns<Record<N>>,
}

impl<const N: usize> Counter<'_, N> {
    /// The hash table is kept so small that it stays in the processor's cache.
    const MAX_COUNTS: usize = 20_000;

    /// Counts `rows`, which are `width` slots long.
    fn add(&mut self, rows: &[Id], width: usize, limits: &Limits<'_>) -> Result<(), Interruption> {
        let mut rows = rows.chunks_exact(width).peekable();
        while let Some(row) = rows.next() {
            let mut count = 1;
            while rows
                .next_if(|next| self.slots.iter().all(|&slot| next[slot] == row[slot]))
                .is_some()
            {
                count += 1;
            }
            let record = record_of(self.slots.iter().map(|&slot| row[slot]));
            if self.uncounted > 0 {
                self.uncounted -= 1;
                self.buffer.push(with_count(record, count));
                continue;
            }
            self.additions += 1;
            match self.counts.get_mut(&record) {
                Some(total) if *total < u32::MAX / 2 => *total += count,
                _ => {
                    let overflow = self.counts.insert(record, count);
                    self.buffer.extend(overflow.map(|total| with_count(record, total)));
                }
            }
        }
        if self.counts.len() > Self::MAX_COUNTS.min(self.max_buffered) {
            let is_useless = 10 * self.counts.len() > 8 * self.additions;
            self.uncounted = if is_useless { 16 * self.additions } else { 0 };
            self.empty_table();
        }
        if self.buffer.len() >= self.max_buffered { self.flush(limits) } else { Ok(()) }
    }

    fn empty_table(&mut self) {
        self.additions = 0;
        self.buffer.extend(self.counts.drain().map(|(record, count)| with_count(record, count)));
    }

    /// Hands all that has been counted to the sort.
    fn flush(&mut self, limits: &Limits<'_>) -> Result<(), Interruption> {
        self.empty_table();
        limits.add_sorted_bytes(size_of_val(&self.buffer[..]))?;
        Ok(self.runs.add(std::mem::take(&mut self.buffer))?)
    }
}
