//! Counts the statements and files that the RDF reader accepted and skipped, and words those counts
//! for messages.

use super::error::{ReadError, SyntaxFault};
use super::limits::BYTES_PER_STATEMENT;
use itertools::Itertools;

/// The most faults, and the most names of non-RDF files, that are kept.
const MAX_KEPT: usize = 1000;
/// The most faults or file names that a message shows.
const MAX_SHOWN: usize = 3;

/// The statistics of reading one file, archive or folder.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    /// The number of statements that were passed to the caller.
    pub accepted: u64,
    /// The number of statements that were skipped because of a fault.
    pub rejected: u64,
    /// The number of files in an archive or a folder that could not be read to their end.
    pub bad_files: u64,
    /// The first faults, of both skipped statements and bad files.
    pub faults: Vec<SyntaxFault>,
    /// The number of files in an archive or a folder that were skipped because they are not RDF.
    pub non_rdf_files: u64,
    /// The names of the first of the non-RDF files.
    pub non_rdf_names: Vec<String>,
    /// The size of the input, after decompression.
    pub bytes: u64,
}

impl Tally {
    pub(super) fn record_fault(&mut self, fault: SyntaxFault) {
        if self.faults.len() < MAX_KEPT {
            self.faults.push(fault);
        }
    }

    pub(super) fn skip_non_rdf(&mut self, name: &str) {
        self.non_rdf_files += 1;
        if self.non_rdf_names.len() < MAX_KEPT {
            self.non_rdf_names.push(name.into());
        }
    }

    /// The faults that were skipped, followed by the `error` that ended the reading, if any.
    pub fn faults_and(&self, error: Option<&ReadError>) -> impl Iterator<Item = SyntaxFault> {
        self.faults.iter().cloned().chain(error.map(ReadError::to_fault))
    }

    /// Whether the input would have been read the same with a size limit of `max_bytes`.
    pub fn is_within(&self, max_bytes: u64) -> bool {
        self.bytes <= max_bytes && self.accepted <= max_bytes / BYTES_PER_STATEMENT
    }

    /// Fails if at least half of the statements were rejected, or if there are bad files and no
    /// statement was accepted.
    pub fn check_mostly_valid(&self) -> Result<(), ReadError> {
        let Self { accepted, rejected, .. } = self;
        match self.faults.first() {
            Some(first) if *accepted == 0 && self.bad_files > 0 => {
                Err(ReadError::NotRdf(format!("no file in it can be read. The first: {first}")))
            }
            Some(first) if rejected >= accepted => Err(ReadError::NotRdf(format!(
                "{rejected} of its {} statements are bad, so it is hardly RDF of the expected syntax. The first: {first}",
                rejected + accepted
            ))),
            _ => Ok(()),
        }
    }

    /// A message with the number of bad statements and files, and the first few faults. `None` if
    /// there were none.
    pub fn describe_faults(&self) -> Option<String> {
        let counts = [(self.rejected, "bad statement"), (self.bad_files, "bad file")];
        let counts = counts.into_iter().filter(|&(count, _)| count > 0);
        let counts = counts.map(|(count, noun)| count_with_noun(count, noun)).join(" and ");
        let total = self.rejected + self.bad_files;
        let first = if total > MAX_SHOWN as u64 { ", the first" } else { "" };
        let places =
            self.faults.iter().map(SyntaxFault::to_string).unique().take(MAX_SHOWN).join("; ");
        (total > 0).then(|| format!("{counts} left out{first}: {places}"))
    }

    /// A message about the files that were skipped because they are not RDF. `None` if there were
    /// none.
    pub fn describe_non_rdf_files(&self) -> Option<String> {
        let names =
            self.non_rdf_names.iter().take(MAX_SHOWN).map(|name| format!("{name:?}")).join(", ");
        let more = if self.non_rdf_files > MAX_SHOWN as u64 { ", …" } else { "" };
        (self.non_rdf_files > 0).then(|| {
            format!(
                "{} left out as not RDF: {names}{more}",
                count_with_noun(self.non_rdf_files, "file")
            )
        })
    }
}

/// `count` and `noun`, in the plural if it has to be.
pub fn count_with_noun(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
