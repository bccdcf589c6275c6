//! The count of what was read, and of what was not.

use super::error::{ReadError, SyntaxFault};
use itertools::Itertools;

/// So many faults, and so many files that are not RDF, are kept by name.
const MAX_NAMED: usize = 1000;
/// So many faults are shown in a message.
const MAX_SHOWN: usize = 3;

/// What came of reading a file.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub accepted: u64,
    /// Statements that were left out.
    pub rejected: u64,
    /// Files in an archive or a folder that could not be read to their end.
    pub bad_files: u64,
    /// The first faults of both kinds.
    pub faults: Vec<SyntaxFault>,
    /// Files in an archive or a folder that are not RDF.
    pub other_files: u64,
    /// The first of their names.
    pub other_names: Vec<String>,
    /// The size of the file, unpacked.
    pub bytes: u64,
}

impl Tally {
    pub(super) fn note(&mut self, fault: SyntaxFault) {
        self.faults.extend((self.faults.len() < MAX_NAMED).then_some(fault));
    }

    pub(super) fn pass_over(&mut self, name: &str) {
        self.other_files += 1;
        self.other_names.extend((self.other_names.len() < MAX_NAMED).then(|| name.into()));
    }

    /// Fails if at least half of the file's statements are bad, or it has only bad files.
    pub fn check(&self) -> Result<(), ReadError> {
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

    /// What was left out for a fault, with the count and the first few places.
    pub fn damage(&self) -> Option<String> {
        let counts = [(self.rejected, "bad statement"), (self.bad_files, "bad file")];
        let counts = counts.into_iter().filter(|&(count, _)| count > 0);
        let counts = counts.map(|(count, noun)| counted(count, noun)).join(" and ");
        let total = self.rejected + self.bad_files;
        let first = if total > MAX_SHOWN as u64 { ", the first" } else { "" };
        let places =
            self.faults.iter().map(SyntaxFault::to_string).unique().take(MAX_SHOWN).join("; ");
        (total > 0).then(|| format!("{counts} left out{first}: {places}"))
    }

    /// The files that were passed over because they are not RDF.
    pub fn passed_over(&self) -> Option<String> {
        let names =
            self.other_names.iter().take(MAX_SHOWN).map(|name| format!("{name:?}")).join(", ");
        let more = if self.other_files > MAX_SHOWN as u64 { ", …" } else { "" };
        (self.other_files > 0).then(|| {
            format!("{} left out as not RDF: {names}{more}", counted(self.other_files, "file"))
        })
    }
}

/// `count` and `noun`, in the plural if it has to be.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
