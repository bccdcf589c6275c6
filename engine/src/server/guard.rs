//! Who may read and who may write.

use super::{Refusal, Shared};
use axum::extract::Request;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use sha2::{Digest, Sha256};
use std::net::IpAddr;
use subtle::ConstantTimeEq;
use tower_http::cors::{AllowOrigin, CorsLayer};

/// They keep other sites from including, framing or sniffing what is served.
const HEADERS: [(&str, &str); 4] = [
    ("server", concat!("quadrat/", env!("CARGO_PKG_VERSION"))),
    ("cross-origin-resource-policy", "same-origin"),
    ("content-security-policy", "frame-ancestors 'none'"),
    ("x-content-type-options", "nosniff"),
];

pub struct Access {
    /// The sites whose pages may read, or `*`.
    pub origins: Vec<String>,
    /// The names under which it may be asked, besides `localhost` and addresses. `None` is any.
    pub hosts: Option<Vec<String>>,
    /// Without one, nothing is written.
    pub token: Option<String>,
}

pub(super) fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

impl Access {
    fn allows(origins: &[String], origin: &str) -> bool {
        origins.iter().any(|own| own == "*" || own.eq_ignore_ascii_case(origin))
    }

    pub(super) fn cors(&self) -> CorsLayer {
        let origins = self.origins.clone();
        let allowed = move |origin: &HeaderValue, _: &_| {
            origin.to_str().is_ok_and(|own| Self::allows(&origins, own))
        };
        CorsLayer::new()
            .allow_origin(AllowOrigin::predicate(allowed))
            .allow_methods([Method::GET, Method::POST])
            .allow_headers([header::CONTENT_TYPE, header::ACCEPT])
    }

    fn admit(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let host = text(headers, "host").unwrap_or("localhost");
        let authority: Authority =
            host.parse().map_err(|_| Refusal::bad("the Host header is not valid"))?;
        let name = authority.host().trim_matches(['[', ']', '.']).to_ascii_lowercase();
        // A site can point its own name at this machine, and would then count as the same origin.
        let is_known = |hosts: &Vec<String>| {
            name == "localhost" || name.parse::<IpAddr>().is_ok() || hosts.contains(&name)
        };
        if !self.hosts.as_ref().is_none_or(is_known) {
            return Err(Refusal(
                StatusCode::FORBIDDEN,
                format!(
                    "this server does not go by that name, unless it is started with --allow-host {name}"
                ),
            ));
        }
        let is_own = |origin: &str| {
            origin.split_once("://").is_some_and(|own| own.1 == host)
                || text(headers, "sec-fetch-site") == Some("same-origin")
        };
        match text(headers, "origin")
            .filter(|&origin| !is_own(origin) && !Self::allows(&self.origins, origin))
        {
            Some(origin) => Err(Refusal(
                StatusCode::FORBIDDEN,
                format!(
                    "other sites cannot use this server, unless it is started with --allow-origin {origin}"
                ),
            )),
            None => Ok(()),
        }
    }

    pub(super) fn admit_writer(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let token = self.token.as_ref().ok_or_else(|| {
            Refusal(
                StatusCode::FORBIDDEN,
                "this server only reads; with QUADRAT_SERVE_TOKEN set, a store takes writes".into(),
            )
        })?;
        let given = text(headers, "authorization")
            .and_then(|own| own.split_once(' '))
            .filter(|own| own.0.eq_ignore_ascii_case("bearer"));
        match given
            .is_some_and(|own| Sha256::digest(own.1.trim()).ct_eq(&Sha256::digest(token)).into())
        {
            true => Ok(()),
            false => Err(Refusal(
                StatusCode::UNAUTHORIZED,
                "a write needs the server's token, as `Authorization: Bearer …`".into(),
            )),
        }
    }
}

pub(super) async fn check(service: Shared, request: Request, next: Next) -> Response {
    let (method, uri, started) =
        (request.method().clone(), request.uri().clone(), std::time::Instant::now());
    let mut response = match service.access.admit(request.headers()) {
        Ok(()) => next.run(request).await,
        Err(refusal) => refusal.into_response(),
    };
    let challenge =
        (response.status() == StatusCode::UNAUTHORIZED).then_some(("www-authenticate", "Bearer"));
    for (name, value) in HEADERS.into_iter().chain(challenge) {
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
