//! A run's working state, in the folder `X.run/` beside its output `X.trig`.

use super::error::RunError;
use super::trace;
use crate::manifest::Plan;
use crate::source::{Journal, JournalMode};
use crate::system::{fingerprint, lock, write_atomically};
use oxsdatatypes::DateTime;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

const FORMAT: u32 = 1;
const STATE: &str = "state.json";
const JOURNAL: &str = "journal";
/// A fresh run's journal has this name until its rules and catalog have proved readable, so that
/// a mistake in them does not cost the answers of the run before.
const NEW_JOURNAL: &str = "journal.new";

#[derive(Serialize, Deserialize)]
struct State {
    format: u32,
    /// What `NOW()` gives in this run.
    started: String,
    /// A fingerprint of each rule file, under its phase and IRI.
    rules: BTreeMap<String, String>,
}

/// The folder, locked against other runs for as long as this value lives.
pub(super) struct RunFolder {
    pub path: PathBuf,
    mode: JournalMode,
    earlier: Option<State>,
    _lock: File,
}

impl RunFolder {
    pub fn open(output: &Path, mut mode: JournalMode) -> Result<Self, RunError> {
        let path = output.with_extension("run");
        let state = path.join(STATE);
        if mode == JournalMode::Replay && !state.exists() {
            return Err(RunError::Setup(format!(
                "there is no recorded run to replay in {}",
                path.display()
            )));
        }
        let lock = lock(&path.join("lock")).map_err(RunError::writing(&path))?;
        let lock = lock.ok_or_else(|| RunError::InUse(output.into()))?;
        if mode == JournalMode::Resume && !state.exists() {
            tracing::warn!("there is no run to resume in {}, so a new one starts", path.display());
            mode = JournalMode::Fresh;
        }
        let read = || {
            let read = fs::read(&state)
                .ok()
                .and_then(|bytes| serde_json::from_slice::<State>(&bytes).ok());
            read.filter(|state| state.format == FORMAT)
                .ok_or_else(|| RunError::State(state.clone()))
        };
        let earlier = (mode != JournalMode::Fresh).then(read).transpose()?;
        Ok(Self { path, mode, earlier, _lock: lock })
    }

    pub fn journal(&self) -> Result<Journal, RunError> {
        let path =
            self.path.join(if self.mode == JournalMode::Fresh { NEW_JOURNAL } else { JOURNAL });
        Journal::open(&path, self.mode).map_err(|error| match error {
            crate::source::JournalError::Io(error) => RunError::writing(&path)(error),
            crate::source::JournalError::Format => RunError::State(path),
        })
    }

    /// Records that a run of `plans` begins, or checks that they are those of the run that is
    /// resumed. Gives the run's start, which is `now` if that is given.
    pub fn begin(
        &self,
        plans: &[Arc<Plan>; 3],
        now: Option<DateTime>,
    ) -> Result<DateTime, RunError> {
        let rules: BTreeMap<_, _> = (crate::manifest::Phase::ALL.into_iter().zip(plans))
            .flat_map(|(phase, plan)| plan.files.iter().map(move |file| (phase, file)))
            .map(|(phase, file)| {
                (
                    format!("{} ({})", file.iri, phase.name()),
                    format!("{:x}", fingerprint(&[&file.text])),
                )
            })
            .collect();
        let state = self.path.join(STATE);
        if let Some(earlier) = &self.earlier {
            let changed = rules
                .keys()
                .chain(earlier.rules.keys())
                .find(|file| rules.get(*file) != earlier.rules.get(*file));
            if let (Some(file), JournalMode::Resume) = (changed, self.mode) {
                return Err(RunError::Setup(format!(
                    "cannot resume, because the rules changed: {file} is new, changed or gone. \
                     Use --replay to run them on the recorded answers, or leave out --resume to start again"
                )));
            }
            let started = earlier.started.parse().map_err(|_| RunError::State(state))?;
            return match now {
                Some(now) if now != started => Err(RunError::Setup(format!(
                    "the recorded run started at {started}, which is not what --now says; leave out --resume and --replay to start again"
                ))),
                _ => Ok(started),
            };
        }
        let started = now.unwrap_or_else(trace::now);
        let new = State { format: FORMAT, started: started.to_string(), rules };
        fs::rename(self.path.join(NEW_JOURNAL), self.path.join(JOURNAL))
            .map_err(RunError::writing(&self.path))?;
        write_atomically(&state, |file| Ok(serde_json::to_writer_pretty(file, &new)?))
            .map_err(RunError::writing(&state))?;
        Ok(started)
    }
}
