//! The threads for work that keeps a core busy, so that the network's tasks never wait for it.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{LazyLock, Mutex, PoisonError};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;

/// Enough for the deepest query and the longest chain of rules that are accepted.
pub const STACK_BYTES: usize = 256 << 20;

pub fn cores() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *CORES
}

/// A runtime on which runs and requests can work: multi-threaded, and with large stacks.
pub fn new_runtime() -> std::io::Result<Runtime> {
    Builder::new_multi_thread().enable_all().thread_stack_size(STACK_BYTES).build()
}

/// One thread for each core, which also bounds the memory that such work holds.
static POOL: LazyLock<Runtime> = LazyLock::new(|| {
    (Builder::new_current_thread()
        .max_blocking_threads(cores().max(2))
        .thread_stack_size(STACK_BYTES)
        .build())
    .expect("a runtime without drivers needs nothing from the system")
});

type Job = Box<dyn FnOnce() + Send>;

/// The work that waits for a core, by its place in line and then in the order it came.
static WAITING: Mutex<BTreeMap<(usize, u64), Job>> = Mutex::new(BTreeMap::new());

tokio::task_local! {
    static PLACE: usize;
}

/// Runs `task`, whose work gives way to that of any task with an earlier `place`. When the cores
/// cannot keep up, tasks then finish one after another, and few hold their memory at once.
pub async fn in_line<T>(place: usize, task: impl Future<Output = T>) -> T {
    PLACE.scope(place, task).await
}

/// Runs `work` when a core is free.
pub async fn compute<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    static SERIAL: AtomicU64 = AtomicU64::new(0);
    let waiting = || WAITING.lock().unwrap_or_else(PoisonError::into_inner);
    let (sender, receiver) = oneshot::channel();
    let job = move || _ = sender.send(catch_unwind(AssertUnwindSafe(work)));
    let turn = (PLACE.try_get().unwrap_or_default(), SERIAL.fetch_add(1, Ordering::Relaxed));
    waiting().insert(turn, Box::new(job));
    POOL.spawn_blocking(move || {
        let first = waiting().pop_first();
        first.into_iter().for_each(|(_, job)| job());
    });
    receiver.await.expect("every job is run").unwrap_or_else(|panic| resume_unwind(panic))
}

/// Like [`compute`], for work that changes `state`.
pub async fn change<S: Default + Send + 'static, T: Send + 'static>(
    state: &mut S,
    work: impl FnOnce(&mut S) -> T + Send + 'static,
) -> T {
    let mut taken = std::mem::take(state);
    let value;
    (value, *state) = compute(move || (work(&mut taken), taken)).await;
    value
}
