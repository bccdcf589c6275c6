//! Runs the library's work on quadrat's own threads, whatever executor the caller has.

use super::error::Error;
use crate::system::new_runtime;
use std::io;
use std::sync::LazyLock;
use tokio::runtime::Runtime;
use tokio::sync::oneshot;

static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(new_runtime);

/// Gives the result of `work`. If the caller drops this future, `work` is dropped at its next `await`.
pub(super) async fn on_own_threads<T: Send + 'static>(
    work: impl AsyncFnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    let runtime = RUNTIME.as_ref().map_err(Error::failed)?;
    let (mut sender, receiver) = oneshot::channel();
    runtime.spawn_blocking(move || {
        runtime.handle().block_on(async move {
            tokio::select! {
                result = work() => drop(sender.send(result)),
                () = sender.closed() => {}
            }
        })
    });
    receiver.await.map_err(|_| Error::failed("quadrat met a fault of its own"))?
}
