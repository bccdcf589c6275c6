//! The middleware around every request to the server: it checks access, adds the headers that all
//! responses have, and logs the request.

use super::service::ServiceState;
use axum::extract::Request;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use std::time::Instant;

/// The server's name, and headers that keep other sites from including, framing or sniffing a
/// response.
const RESPONSE_HEADERS: [(&str, &str); 4] = [
    ("server", concat!("quadrat/", env!("CARGO_PKG_VERSION"))),
    ("cross-origin-resource-policy", "same-origin"),
    ("content-security-policy", "frame-ancestors 'none'"),
    ("x-content-type-options", "nosniff"),
];

/// Passes `request` on to its handler if its host and origin are allowed.
pub(super) async fn check_access(service: ServiceState, request: Request, next: Next) -> Response {
    let method = request.method().clone();
    let uri = request.uri().clone();
    let started = Instant::now();
    let mut response = match service.access.check_reader(request.headers()) {
        Ok(()) => next.run(request).await,
        Err(error_response) => error_response.into_response(),
    };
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
