//! Runs the main phase of a run: one task for each entry of the catalog, which is an endpoint or a
//! dataset's dumps. What the tasks wrote is merged into the index in the catalog's order.

use super::entry::EntryRun;
use super::in_memory::Index;
use super::indexer::Indexer;
use crate::catalog::Entry;
use crate::store::Store;
use crate::system::{cores, run_on_cpu_pool, run_on_cpu_pool_mut, with_priority};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::mpsc;

/// The number of entries that start at once. Each later one starts when the cores have caught up
/// with those before it, since until then it would only hold connections and responses.
const IMMEDIATE_STARTS: usize = 128;

impl Indexer {
    /// Runs the main rules on all of `entries` concurrently. Each sees `base`, which is what the
    /// pre rules wrote, and its own writes. The writes go into `index` in the order of `entries`.
    pub async fn run_main(
        self: &Arc<Self>,
        entries: &[Entry],
        base: &Arc<Store>,
        index: &mut Index,
    ) {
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
                let _ = task_sender.send(tokio::spawn(with_priority(rank, run.run(entry))));
            }
        });
        while let Some(task) = task_receiver.recv().await {
            let result =
                task.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
            index.skipped.extend(result.skipped);
            for output in result.outputs {
                run_on_cpu_pool_mut(&mut index.store, move |store| {
                    let store = Arc::make_mut(store);
                    store.remove(&output.removed, false);
                    store.insert(output.added);
                })
                .await;
                index.endpoints.push(output.summary);
                index.traces.extend(output.traces);
                index.add_problems(output.run_problems);
            }
        }
    }
}
