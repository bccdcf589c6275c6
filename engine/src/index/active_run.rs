//! The steps that `quadrat run` and `quadrat merge` share before and after their rules: locking the
//! output, opening the journal (the file that records every response), and writing the index and
//! its summary.

use super::content::Index;
use super::error::RunError;
use super::indexer::{Indexer, Progress};
use super::job::Job;
use super::output::pending_json;
use super::run_folder::RunFolder;
use super::shard::ShardMetadata;
use super::summary::{Summary, seconds_since};
use crate::http::Client;
use crate::manifest::Plan;
use crate::source::Sources;
use crate::store::{Store, rocksdb};
use jiff::Timestamp;
use oxsdatatypes::DateTime;
use std::io;
use std::sync::Arc;
use std::time::Instant;

/// A job whose output is locked, and whose journal is open.
pub(super) struct ActiveRun<'a> {
    job: &'a Job,
    opened_at: Instant,
    folder: RunFolder,
    pub sources: Arc<Sources>,
}

impl<'a> ActiveRun<'a> {
    /// Checks the job's output, locks it, and opens the journal.
    pub fn open(job: &'a Job) -> Result<Self, RunError> {
        let opened_at = Instant::now();
        if job.keeps_store && !rocksdb::AVAILABLE {
            return Err(RunError::Setup(rocksdb::UNAVAILABLE.into()));
        }
        if job.output.exists() && !job.output.is_file()
            || job.output.extension().is_some_and(|extension| extension == "run")
        {
            return Err(RunError::Setup(format!(
                "the output {} has to be a file, such as index.trig",
                job.output.display()
            )));
        }
        let client = Client::new(job.http.clone())?;
        let folder = RunFolder::open(&job.output, job.journal_mode)?;
        let sources =
            Sources::new(client, folder.journal()?, job.locator.clone(), job.sources.clone());
        Ok(Self { job, opened_at, folder, sources })
    }

    /// Records the run's start, and writes the rules as JSON if the job asks for that. Returns an
    /// indexer for `plans`, and the start. `now` overrides the current time.
    pub fn begin(
        &self,
        plans: [Arc<Plan>; 3],
        now: Option<Timestamp>,
        progress: Arc<dyn Progress>,
    ) -> Result<(Arc<Indexer>, DateTime), RunError> {
        let started =
            self.folder.begin(&plans, now.and_then(|now| now.to_string().parse().ok()))?;
        for (plan, path) in plans.iter().zip(&self.job.manifest_json) {
            if let Some(path) = path {
                pending_json(path, &plan.to_json())?.commit().map_err(RunError::writing(path))?;
            }
        }
        let context = self.job.context(&self.sources, started);
        Ok((Indexer::new(plans, context, self.job.options, progress), started))
    }

    /// Awaits `work`, but fails as soon as a write to the journal fails.
    pub async fn unless_journal_fails<T>(
        &self,
        work: impl Future<Output = Result<T, RunError>>,
    ) -> Result<T, RunError> {
        let error = tokio::select! {
            result = work => match self.sources.journal.failed_to_write() {
                Some(error) => error,
                None => return result,
            },
            error = self.sources.journal.write_error() => error,
        };
        Err(RunError::Write(self.folder.path.join("journal"), io::Error::other(error)))
    }

    /// Writes the index and its summary, and returns them.
    pub fn finish(
        self,
        index: Index,
        started: DateTime,
        shard: Option<ShardMetadata>,
    ) -> Result<(Arc<Store>, Summary), RunError> {
        if self.job.keeps_store {
            index.save_store(&self.folder.path.join("store"))?;
        }
        let summary = index.publish(&self.job.output, |traces| Summary {
            format: Summary::FORMAT,
            started: started.to_string(),
            seconds: seconds_since(self.opened_at),
            quads: index.store.len().saturating_sub(index.uncounted_quads),
            endpoints: index.endpoints.clone(),
            skipped: index.skipped.clone(),
            partial_catalog: index.has_partial_catalog,
            problems: index.problems().cloned().collect(),
            shard: shard.map(|shard| ShardMetadata { traces: Some(traces), ..shard }),
        })?;
        Ok((index.store, summary))
    }
}
