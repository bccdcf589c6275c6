//! The middleware around every request to `quadrat serve`: it checks access, adds the headers that
//! all responses have, and logs the request.

use super::service::ServiceState;
use axum::extract::Request;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use std::time::Instant;

/// The headers that every response gets.
const RESPONSE_HEADERS: [(&str, &str); 4] = [
    ("server", concat!("quadrat/", env!("CARGO_PKG_VERSION"))),
    // Another site's page may not load the response as a script, an image or the like.
    ("cross-origin-resource-policy", "same-origin"),
    // No page may show the response in a frame.
    ("content-security-policy", "frame-ancestors 'none'"),
    // A browser must use the declared media type, and not guess one from the content.
    ("x-content-type-options", "nosniff"),
];

/// Passes `request` on to its handler if its `Host` and `Origin` headers are allowed, and otherwise
/// responds with an error. Either way, adds [`RESPONSE_HEADERS`] and `Vary: accept` to the
/// response, and logs the method, the path, the status and the time taken.
pub(super) async fn check_access(service: ServiceState, request: Request, next: Next) -> Response {
    let method = request.method().clone();
    let uri = request.uri().clone();
    let started = Instant::now();
    // Every client counts as a reader. The handler of a write also checks the client's token.
    let mut response = match service.access.check_reader(request.headers()) {
        Ok(()) => next.run(request).await,
        Err(error_response) => error_response.into_response(),
    };
    // A 401 has to say how to authenticate.
    let challenge =
        (response.status() == StatusCode::UNAUTHORIZED).then_some(("www-authenticate", "Bearer"));
    for (name, value) in RESPONSE_HEADERS.into_iter().chain(challenge) {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response.headers_mut().append(header::VARY, HeaderValue::from_static("accept"));
    tracing::info!(
        "{method} {} {} {} ms",
        uri.path(),
        response.status().as_u16(),
        started.elapsed().as_millis()
    );
    response
}
