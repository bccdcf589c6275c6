//! Accepts connections, and keeps a stalled or slow client from holding the server's resources.

use axum::Router;
use axum::body::Bytes;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;
use tokio::net::TcpListener;
use tokio_io_timeout::TimeoutWriter;
use tower_http::timeout::RequestBodyTimeoutLayer;

/// A client has this long for a request's head, and for each further piece that it sends or reads.
const PATIENCE: Duration = Duration::from_secs(30);
/// What the answers that clients have yet to read may hold together.
const MAX_UNSENT_BYTES: usize = 1 << 30;
/// A smaller answer is always sent.
const SMALL_BYTES: usize = 64 << 10;

static UNSENT_BYTES: AtomicUsize = AtomicUsize::new(0);

/// An answer, which counts until it has been sent or its client has gone.
struct Unsent(Bytes);

impl AsRef<[u8]> for Unsent {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Unsent {
    fn drop(&mut self) {
        UNSENT_BYTES.fetch_sub(self.0.len(), Relaxed);
    }
}

/// `answer`, if there is room to hold it until it is sent.
pub(super) fn hold(answer: Bytes) -> Option<Bytes> {
    let (length, others) = (answer.len(), UNSENT_BYTES.fetch_add(answer.len(), Relaxed));
    let answer = Bytes::from_owner(Unsent(answer));
    (others + length <= MAX_UNSENT_BYTES || length.min(others) <= SMALL_BYTES).then_some(answer)
}

/// It does not end.
pub(super) async fn serve(mut listener: TcpListener, routes: Router) -> ! {
    let service = TowerToHyperService::new(routes.layer(RequestBodyTimeoutLayer::new(PATIENCE)));
    let mut http = http1::Builder::new();
    // Without vectored writes, an answer would be copied to a buffer that is not counted.
    http.timer(TokioTimer::new()).header_read_timeout(PATIENCE).writev(true);
    loop {
        let (stream, _) = Listener::accept(&mut listener).await;
        let _ = stream.set_nodelay(true);
        let mut stream = TimeoutWriter::new(stream);
        stream.set_timeout(Some(PATIENCE));
        tokio::spawn(http.serve_connection(TokioIo::new(Box::pin(stream)), service.clone()));
    }
}
