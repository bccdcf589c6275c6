//! Runs the main phase of a run: one task for each entry of the catalog, which is an endpoint or a
//! dataset's dumps. What a task wrote leaves memory as soon as the task ends.

use super::content::Index;
use super::entry::EntryRun;
use super::entry_output::EntryResult;
use super::error::RunError;
use super::indexer::Indexer;
use crate::catalog::Entry;
use crate::rdf::Quads;
use crate::store::Store;
use crate::store::working::StagedQuads;
use crate::system::{cores, run_on_cpu_pool, with_priority};
use std::io;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use tokio::sync::mpsc;

/// The number of entries that start at once. Each later one starts when the cores have caught up
/// with those before it, since until then it would only hold connections and responses.
const IMMEDIATE_STARTS: usize = 128;

impl Indexer {
    /// Runs the main rules on all of `entries` concurrently. Each sees `base`, which is what the
    /// pre rules wrote, and its own writes. The writes go into `index`. Returns the quads of
    /// `base` that were deleted.
    pub async fn run_main(
        self: &Arc<Self>,
        entries: &[Entry],
        base: &Arc<Store>,
        index: &mut Index,
    ) -> Result<Vec<Quads>, RunError> {
        let staged = StagedQuads::for_store(&self.context.sources.journal.scratch());
        let staged = Arc::new(Mutex::new(Some(staged)));
        let shared = staged.clone();
        let (task_sender, mut task_receiver) = mpsc::unbounded_channel();
        let indexer = self.clone();
        let entries = entries.to_vec();
        let base = base.clone();
        let has_partial_catalog = index.has_partial_catalog;
        tokio::spawn(async move {
            for (rank, entry) in (1..).zip(entries) {
                if rank > IMMEDIATE_STARTS && rank.is_multiple_of(cores()) {
                    tokio::time::sleep(Duration::from_millis(1)).await;
                    // This empty job returns when the work of all earlier entries has had its turn.
                    with_priority(rank, run_on_cpu_pool(|| ())).await;
                }
                let run =
                    EntryRun { indexer: indexer.clone(), base: base.clone(), has_partial_catalog };
                let staged = shared.clone();
                let task = async { stage_writes(run.run(entry).await, staged).await };
                let _ = task_sender.send(tokio::spawn(with_priority(rank, task)));
            }
        });
        let mut removed = Vec::new();
        while let Some(task) = task_receiver.recv().await {
            let result =
                task.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
            let result = result.map_err(RunError::Scratch)?;
            index.skipped.extend(result.skipped);
            for output in result.outputs {
                removed.extend(Some(output.removed).filter(|quads| !quads.is_empty()));
                index.endpoints.push(output.summary);
                index.traces.extend(output.traces);
                index.add_problems(output.run_problems);
            }
        }
        let staged = staged.lock().unwrap_or_else(PoisonError::into_inner).take();
        index.absorb(staged.expect("it is taken only here"), removed.clone()).await?;
        Ok(removed)
    }
}

/// Moves the quads that an entry's rules added to `staged`.
async fn stage_writes(
    mut result: EntryResult,
    staged: Arc<Mutex<Option<StagedQuads>>>,
) -> io::Result<EntryResult> {
    run_on_cpu_pool(move || {
        for added in result.outputs.iter_mut().map(|output| std::mem::take(&mut output.added)) {
            let mut staged = staged.lock().unwrap_or_else(PoisonError::into_inner);
            staged.as_mut().expect("it is taken after the last entry").extend(&added)?;
        }
        Ok(result)
    })
    .await
}
