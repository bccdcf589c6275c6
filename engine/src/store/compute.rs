//! The threads for work that keeps a core busy, so that the network's tasks never wait for it.

use super::Store;
use std::sync::{Arc, LazyLock};
use tokio::runtime::{Builder, Runtime};

/// Enough for the deepest query and the longest chain of rules that are accepted.
pub const STACK_BYTES: usize = 256 << 20;

/// One thread for each core, which also bounds the memory that such work holds.
static POOL: LazyLock<Runtime> = LazyLock::new(|| {
    let cores = std::thread::available_parallelism().map_or(2, |cores| cores.get().max(2));
    (Builder::new_current_thread()
        .max_blocking_threads(cores)
        .thread_stack_size(STACK_BYTES)
        .build())
    .expect("a runtime without drivers needs nothing from the system")
});

/// Runs `work` when a core is free.
pub async fn compute<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    POOL.spawn_blocking(work)
        .await
        .unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}

/// Like [`compute`], for work that changes `store`.
pub async fn change<T: Send + 'static>(
    store: &mut Arc<Store>,
    work: impl FnOnce(&mut Arc<Store>) -> T + Send + 'static,
) -> T {
    let mut taken = std::mem::take(store);
    let value;
    (value, *store) = compute(move || (work(&mut taken), taken)).await;
    value
}
