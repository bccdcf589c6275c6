//! The thread pool for CPU-bound work, such as parsing and evaluating queries. Async tasks hand
//! such work to the pool, so that it never blocks the tasks that do network I/O.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{LazyLock, Mutex, PoisonError};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;

/// The stack size of each thread: enough for the deepest query and the longest chain of rules that
/// quadrat accepts.
const STACK_BYTES: usize = 256 << 20;

/// The number of CPU cores that this process may use.
pub fn cores() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *CORES
}

/// Builds the tokio runtime for quadrat's async tasks: multi-threaded, and with large stacks.
pub fn new_runtime() -> std::io::Result<Runtime> {
    Builder::new_multi_thread().enable_all().thread_stack_size(STACK_BYTES).build()
}

/// A runtime of which only the blocking threads are used. There is one for each core (at least
/// two), which also bounds the memory that running jobs hold.
static POOL: LazyLock<Runtime> = LazyLock::new(|| {
    (Builder::new_current_thread()
        .max_blocking_threads(cores().max(2))
        .thread_stack_size(STACK_BYTES)
        .build())
    .expect("a runtime without drivers needs nothing from the system")
});

type Job = Box<dyn FnOnce() + Send>;

/// The jobs that wait for a thread, ordered by priority and then by arrival.
static QUEUE: Mutex<BTreeMap<(usize, u64), Job>> = Mutex::new(BTreeMap::new());

tokio::task_local! {
    /// The priority of the current task's jobs. Lower numbers run first, and the default is 0.
    static PRIORITY: usize;
}

/// Runs `task` with a `priority` for the jobs that it hands to the pool. Lower numbers run first.
/// When the cores cannot keep up, tasks thus finish one after another, and few hold their memory at
/// once.
pub async fn with_priority<T>(priority: usize, task: impl Future<Output = T>) -> T {
    PRIORITY.scope(priority, task).await
}

/// Runs `work` on the pool when a thread is free. A panic in `work` is resumed in the caller.
pub async fn run_on_cpu_pool<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    static ARRIVALS: AtomicU64 = AtomicU64::new(0);
    let queue = || QUEUE.lock().unwrap_or_else(PoisonError::into_inner);
    let (sender, receiver) = oneshot::channel();
    let job = move || _ = sender.send(catch_unwind(AssertUnwindSafe(work)));
    let position =
        (PRIORITY.try_get().unwrap_or_default(), ARRIVALS.fetch_add(1, Ordering::Relaxed));
    queue().insert(position, Box::new(job));
    // Each job adds one blocking task, which runs whichever job is first in the queue by then.
    POOL.spawn_blocking(move || {
        let first = queue().pop_first();
        if let Some((_, job)) = first {
            job();
        }
    });
    receiver.await.expect("every job is run").unwrap_or_else(|panic| resume_unwind(panic))
}

/// Like [`run_on_cpu_pool`], for work that mutates `state`. The state is moved to the pool and back, so it
/// is left at its default if the future is dropped early.
pub async fn run_on_cpu_pool_mut<S: Default + Send + 'static, T: Send + 'static>(
    state: &mut S,
    work: impl FnOnce(&mut S) -> T + Send + 'static,
) -> T {
    let mut taken = std::mem::take(state);
    let job = move || {
        let result = work(&mut taken);
        (result, taken)
    };
    let (result, changed) = run_on_cpu_pool(job).await;
    *state = changed;
    result
}

/// Calls `work` on this thread and at the same time on others, on one for each core but on no more
/// than `max_threads`. Unlike a pool's, the threads are new, so a long job cannot hold up a short one.
pub fn on_threads<T: Send>(max_threads: usize, work: impl Fn() -> T + Sync) -> Vec<T> {
    std::thread::scope(|scope| {
        let spawn =
            |_| std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, &work).ok();
        let others: Vec<_> = (1..max_threads.min(cores())).map_while(spawn).collect();
        let mut results = vec![work()];
        results.extend(
            others
                .into_iter()
                .map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic))),
        );
        results
    })
}
