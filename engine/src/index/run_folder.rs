//! The folder `X.run/` beside the output `X.trig`, which holds what `--resume` and `--replay` need:
//! the *journal* of every response that the run received, and `state.json`.

use super::error::RunError;
use super::trace;
use crate::manifest::{Phase, Plan};
use crate::source::{Journal, JournalError, JournalMode};
use crate::system::{fingerprint, try_lock_file, write_atomically};
use oxsdatatypes::DateTime;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The version of the format of `state.json`.
const FORMAT: u32 = 1;
const STATE_FILE: &str = "state.json";
const JOURNAL_FILE: &str = "journal";
/// A fresh run's journal has this name until its rules and catalog have been read, so that a
/// mistake in them does not destroy the previous run's journal.
const NEW_JOURNAL_FILE: &str = "journal.new";

/// The content of `state.json`.
#[derive(Serialize, Deserialize)]
struct RecordedRun {
    format: u32,
    /// The value of `NOW()` in this run.
    started: String,
    /// A fingerprint of each rule file, by its IRI and phase.
    rules: BTreeMap<String, String>,
}

/// The folder, locked against other runs for as long as this value lives.
pub(super) struct RunFolder {
    pub path: PathBuf,
    mode: JournalMode,
    /// The run that is resumed or replayed. `None` in a fresh run.
    recorded: Option<RecordedRun>,
    _lock: File,
}

impl RunFolder {
    /// Locks the folder for `output`. If there is no run to resume, a fresh one starts.
    pub fn open(output: &Path, mut mode: JournalMode) -> Result<Self, RunError> {
        let path = output.with_extension("run");
        let state_path = path.join(STATE_FILE);
        if mode == JournalMode::Replay && !state_path.exists() {
            return Err(RunError::Setup(format!(
                "there is no recorded run to replay in {}",
                path.display()
            )));
        }
        let lock = try_lock_file(&path.join("lock")).map_err(RunError::writing(&path))?;
        let lock = lock.ok_or_else(|| RunError::InUse(output.into()))?;
        if mode == JournalMode::Resume && !state_path.exists() {
            tracing::warn!("there is no run to resume in {}, so a new one starts", path.display());
            mode = JournalMode::Fresh;
        }
        let read = || {
            let parsed = fs::read(&state_path)
                .ok()
                .and_then(|bytes| serde_json::from_slice::<RecordedRun>(&bytes).ok());
            parsed
                .filter(|state| state.format == FORMAT)
                .ok_or_else(|| RunError::DamagedRunFolder(state_path.clone()))
        };
        let recorded = (mode != JournalMode::Fresh).then(read).transpose()?;
        Ok(Self { path, mode, recorded, _lock: lock })
    }

    /// Opens the journal: a new one for a fresh run, and otherwise the recorded one.
    pub fn journal(&self) -> Result<Journal, RunError> {
        let path = self.path.join(if self.mode == JournalMode::Fresh {
            NEW_JOURNAL_FILE
        } else {
            JOURNAL_FILE
        });
        Journal::open(&path, self.mode).map_err(|error| match error {
            JournalError::Io(error) => RunError::writing(&path)(error),
            JournalError::Format => RunError::DamagedRunFolder(path),
        })
    }

    /// Records that a run of `plans` begins, or checks that a resumed run has the same rules as
    /// before. Returns the run's start: the recorded one, or else `now`, or else the current time.
    pub fn begin(
        &self,
        plans: &[Arc<Plan>; 3],
        now: Option<DateTime>,
    ) -> Result<DateTime, RunError> {
        let rules: BTreeMap<_, _> = (Phase::ALL.into_iter().zip(plans))
            .flat_map(|(phase, plan)| plan.files.iter().map(move |file| (phase, file)))
            .map(|(phase, file)| {
                (
                    format!("{} ({})", file.iri, phase.name()),
                    format!("{:x}", fingerprint(&[&file.text])),
                )
            })
            .collect();
        let state_path = self.path.join(STATE_FILE);
        if let Some(recorded) = &self.recorded {
            let changed = rules
                .keys()
                .chain(recorded.rules.keys())
                .find(|file| rules.get(*file) != recorded.rules.get(*file));
            if let (Some(file), JournalMode::Resume) = (changed, self.mode) {
                return Err(RunError::Setup(format!(
                    "cannot resume, because the rules changed: {file} is new, changed or gone. \
                     Use --replay to run them on the recorded answers, or leave out --resume to start again"
                )));
            }
            let started =
                recorded.started.parse().map_err(|_| RunError::DamagedRunFolder(state_path))?;
            return match now {
                Some(now) if now != started => Err(RunError::Setup(format!(
                    "the recorded run started at {started}, which is not what --now says; leave out --resume and --replay to start again"
                ))),
                _ => Ok(started),
            };
        }
        let started = now.unwrap_or_else(trace::now);
        let state = RecordedRun { format: FORMAT, started: started.to_string(), rules };
        fs::rename(self.path.join(NEW_JOURNAL_FILE), self.path.join(JOURNAL_FILE))
            .map_err(RunError::writing(&self.path))?;
        write_atomically(&state_path, |file| Ok(serde_json::to_writer_pretty(file, &state)?))
            .map_err(RunError::writing(&state_path))?;
        Ok(started)
    }
}
