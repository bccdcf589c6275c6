//! Accepts the server's connections, and keeps a stalled or slow client from holding its resources.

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

/// A client has this long to send a request's headers, and for each further chunk that it sends or
/// reads.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(30);
/// The most memory for all the response bodies that clients have yet to read.
const MAX_UNSENT_BYTES: usize = 1 << 30;
/// A body up to this size is always sent, and so is any body while the others total no more than
/// this.
const SMALL_BODY_BYTES: usize = 64 << 10;

static UNSENT_BYTES: AtomicUsize = AtomicUsize::new(0);

/// A response body that counts in [`UNSENT_BYTES`] until it is sent or its client disconnects.
struct CountedBody(Bytes);

impl AsRef<[u8]> for CountedBody {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for CountedBody {
    fn drop(&mut self) {
        UNSENT_BYTES.fetch_sub(self.0.len(), Relaxed);
    }
}

/// Counts `body` against [`MAX_UNSENT_BYTES`] for as long as it lives. `None` if there is no room.
pub(super) fn count_until_sent(body: Bytes) -> Option<Bytes> {
    let length = body.len();
    let other_bytes = UNSENT_BYTES.fetch_add(length, Relaxed);
    let body = Bytes::from_owner(CountedBody(body));
    (other_bytes + length <= MAX_UNSENT_BYTES || length.min(other_bytes) <= SMALL_BODY_BYTES)
        .then_some(body)
}

/// Serves `routes` over HTTP/1 on each connection of `listener`, until the process ends.
pub(super) async fn serve(mut listener: TcpListener, routes: Router) -> ! {
    let service =
        TowerToHyperService::new(routes.layer(RequestBodyTimeoutLayer::new(CLIENT_TIMEOUT)));
    let mut http = http1::Builder::new();
    // Without vectored writes, a body would be copied to a buffer that is not counted.
    http.timer(TokioTimer::new()).header_read_timeout(CLIENT_TIMEOUT).writev(true);
    loop {
        let (stream, _) = Listener::accept(&mut listener).await;
        let _ = stream.set_nodelay(true);
        let mut stream = TimeoutWriter::new(stream);
        stream.set_timeout(Some(CLIENT_TIMEOUT));
        tokio::spawn(http.serve_connection(TokioIo::new(Box::pin(stream)), service.clone()));
    }
}
