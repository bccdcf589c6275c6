//! A stable external merge sort for records of any length. Its runs are compressed, because sorted
//! rows of terms repeat most of their text.

use super::scratch::{Array, ArrayWriter, Scratch};
use itertools::Itertools;
use std::io::{self, BufRead, BufReader, BufWriter, Cursor, Read, Write};
use std::panic::resume_unwind;
use std::sync::Arc;
use std::thread::JoinHandle;

/// So many runs of one size are merged into one, since each takes memory while it is read.
const MAX_RUNS: usize = 256;
/// The logarithm of the number of bytes in which the compressor looks for repeats.
const WINDOW_LOG: u32 = 16;

/// A key, by whose bytes records are sorted, and a value.
pub struct Record {
    bytes: Vec<u8>,
    key_length: usize,
}

impl Record {
    pub fn key(&self) -> &[u8] {
        &self.bytes[..self.key_length]
    }

    pub fn value(&self) -> &[u8] {
        &self.bytes[self.key_length..]
    }
}

/// Sorted records, compressed. Each has the lengths of its key and its value before it.
#[derive(Clone)]
struct Run {
    bytes: Arc<Array<u8>>,
    /// The number of merges that its records have been through.
    merges: usize,
}

impl AsRef<[u8]> for Run {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Run {
    /// Unwinds with an `io::Error` if the temporary file is damaged.
    fn records(self) -> impl Iterator<Item = Record> + Send {
        let decoder = zstd::Decoder::with_buffer(Cursor::new(self));
        let mut input =
            BufReader::new(decoder.unwrap_or_else(|error| resume_unwind(Box::new(error))));
        let mut next = move || -> io::Result<_> {
            if input.fill_buf()?.is_empty() {
                return Ok(None);
            }
            let mut lengths = [0_usize; 2];
            input.read_exact(bytemuck::bytes_of_mut(&mut lengths))?;
            let mut bytes = vec![0; lengths[0] + lengths[1]];
            input.read_exact(&mut bytes)?;
            Ok(Some(Record { bytes, key_length: lengths[0] }))
        };
        std::iter::from_fn(move || next().unwrap_or_else(|error| resume_unwind(Box::new(error))))
    }
}

/// Takes the compressed bytes of a run.
struct RunOutput(ArrayWriter<u8>);

impl Write for RunOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.extend_from_slice(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Makes a run of `records`, which are the bytes of each with the length of its key.
fn write_run(
    records: impl Iterator<Item = (impl AsRef<[u8]>, usize)>,
    merges: usize,
    scratch: &Scratch,
) -> io::Result<Run> {
    let mut encoder = zstd::Encoder::new(RunOutput(scratch.writer()), -1)?;
    encoder.window_log(WINDOW_LOG)?;
    let mut output = BufWriter::new(encoder);
    for (bytes, key_length) in records {
        let bytes = bytes.as_ref();
        output.write_all(bytemuck::bytes_of(&[key_length, bytes.len() - key_length]))?;
        output.write_all(bytes)?;
    }
    Ok(Run { bytes: output.into_inner()?.finish()?.0.finish()?.into(), merges })
}

/// Records that wait to be sorted.
#[derive(Default)]
struct Buffer {
    bytes: Vec<u8>,
    /// For each record, the offsets in `bytes` of its key, its value and its end.
    offsets: Vec<[usize; 3]>,
}

impl Buffer {
    /// Makes a run of the records, and empties the buffer.
    fn take_run(&mut self, scratch: &Scratch) -> io::Result<Run> {
        self.offsets.sort_by_key(|&[key, value, _]| &self.bytes[key..value]);
        let record = |[key, value, end]: [usize; 3]| (&self.bytes[key..end], value - key);
        let run = write_run(self.offsets.drain(..).map(record), 0, scratch);
        self.bytes.clear();
        run
    }
}

/// Collects records. One buffer is sorted on another thread while the next is filled.
pub struct RecordSorter {
    scratch: Scratch,
    buffer: Buffer,
    sorting: Option<JoinHandle<(io::Result<Run>, Buffer)>>,
    runs: Vec<Run>,
}

impl RecordSorter {
    pub fn new(scratch: &Scratch) -> Self {
        Self {
            scratch: scratch.clone(),
            buffer: Buffer::default(),
            sorting: None,
            runs: Vec::new(),
        }
    }

    pub fn push(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        let Buffer { bytes, offsets } = &mut self.buffer;
        let start = bytes.len();
        bytes.extend_from_slice(key);
        bytes.extend_from_slice(value);
        offsets.push([start, start + key.len(), bytes.len()]);
        if bytes.len() + size_of_val(&offsets[..]) > self.scratch.buffer_bytes / 2 {
            let empty = self.wait_for_run()?;
            let mut full = std::mem::replace(&mut self.buffer, empty);
            let scratch = self.scratch.clone();
            self.sorting =
                Some(std::thread::Builder::new().spawn(move || (full.take_run(&scratch), full))?);
        }
        Ok(())
    }

    /// Adds the run that the other thread is making, if any, and gives an empty buffer.
    fn wait_for_run(&mut self) -> io::Result<Buffer> {
        let Some(thread) = self.sorting.take() else { return Ok(Buffer::default()) };
        let (run, buffer) = thread.join().unwrap_or_else(|panic| resume_unwind(panic));
        self.runs.push(run?);
        while let Some(first) = self.runs.len().checked_sub(MAX_RUNS)
            && let Ok(merges) = self.runs[first..].iter().map(|run| run.merges).all_equal_value()
        {
            let records = SortedRecords(self.runs.split_off(first)).iter();
            let records = records.map(|record| (record.bytes, record.key_length));
            self.runs.push(write_run(records, merges + 1, &self.scratch)?);
        }
        Ok(buffer)
    }

    pub fn finish(mut self) -> io::Result<SortedRecords> {
        let last = self.buffer.take_run(&self.scratch)?;
        self.wait_for_run()?;
        self.runs.push(last);
        Ok(SortedRecords(self.runs))
    }
}

/// The result of a [`RecordSorter`], which can be read any number of times.
pub struct SortedRecords(Vec<Run>);

impl SortedRecords {
    /// The records in the order of their keys, and those with equal keys in the order they came in.
    pub fn iter(&self) -> impl Iterator<Item = Record> + Send + use<> {
        let runs = self.0.iter().cloned().enumerate();
        runs.map(|(number, run)| Box::new(run.records().map(move |record| (record, number))))
            .kmerge_by(|a: &(Record, usize), b: &(Record, usize)| {
                (a.0.key(), a.1) < (b.0.key(), b.1)
            })
            .map(|(record, _)| record)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_come_back_in_a_stable_order_from_any_number_of_runs() {
        let mut scratch = Scratch::new(&std::env::temp_dir());
        scratch.buffer_bytes = 256;
        let mut random = fastrand::Rng::with_seed(1);
        for count in [0, 1, 50, 12 * MAX_RUNS] {
            let record = |number: usize| {
                let key = (0..random.usize(..3)).map(|_| random.u8(..3)).collect_vec();
                (key, number.to_string().repeat(number % 3).into_bytes())
            };
            let mut records = (0..count).map(record).collect_vec();
            let mut sorter = RecordSorter::new(&scratch);
            records.iter().for_each(|(key, value)| sorter.push(key, value).unwrap());
            let sorted = sorter.finish().unwrap();
            records.sort_by(|a, b| a.0.cmp(&b.0));
            let read = sorted.iter().map(|record| (record.key().into(), record.value().into()));
            assert_eq!(read.collect_vec(), records);
            assert!(sorted.0.len() < MAX_RUNS);
        }
    }
}
