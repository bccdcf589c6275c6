//! Decides who may read from the server and who may write to it, from a request's `Host`, `Origin`
//! and `Authorization` headers.

use super::error::ErrorResponse;
use super::formats::header_text;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use sha2::{Digest, Sha256};
use std::net::IpAddr;
use subtle::ConstantTimeEq;
use tower_http::cors::{AllowOrigin, CorsLayer};

/// The access settings of `quadrat serve`.
pub struct Access {
    /// The origins whose pages may read from the server. `*` is any.
    pub origins: Vec<String>,
    /// The host names that requests may use, besides `localhost` and IP addresses. `None` allows
    /// any.
    pub hosts: Option<Vec<String>>,
    /// The bearer token for writes. Without one, the server is read-only.
    pub token: Option<String>,
}

impl Access {
    fn allows_origin(origins: &[String], origin: &str) -> bool {
        origins.iter().any(|allowed| allowed == "*" || allowed.eq_ignore_ascii_case(origin))
    }

    /// The layer that adds CORS headers for the allowed origins.
    pub(super) fn cors(&self) -> CorsLayer {
        let origins = self.origins.clone();
        let allowed = move |origin: &HeaderValue, _: &_| {
            origin.to_str().is_ok_and(|origin| Self::allows_origin(&origins, origin))
        };
        CorsLayer::new()
            .allow_origin(AllowOrigin::predicate(allowed))
            .allow_methods([Method::GET, Method::POST])
            .allow_headers([header::CONTENT_TYPE, header::ACCEPT])
    }

    /// Fails unless the request's host and origin are allowed. Every request is checked so.
    pub(super) fn check_reader(&self, headers: &HeaderMap) -> Result<(), ErrorResponse> {
        let host = header_text(headers, "host").unwrap_or("localhost");
        let authority: Authority =
            host.parse().map_err(|_| ErrorResponse::bad_request("the Host header is not valid"))?;
        let name = authority.host().trim_matches(['[', ']', '.']).to_ascii_lowercase();
        // Against DNS rebinding: another site can point its name at this machine, and would then
        // count as the same origin.
        let is_allowed_host = |hosts: &Vec<String>| {
            name == "localhost" || name.parse::<IpAddr>().is_ok() || hosts.contains(&name)
        };
        if !self.hosts.as_ref().is_none_or(is_allowed_host) {
            return Err(ErrorResponse::new(
                StatusCode::FORBIDDEN,
                format!(
                    "this server does not go by that name, unless it is started with --allow-host {name}"
                ),
            ));
        }
        let is_same_origin = |origin: &str| {
            origin.split_once("://").is_some_and(|(_, authority)| authority == host)
                || header_text(headers, "sec-fetch-site") == Some("same-origin")
        };
        match header_text(headers, "origin").filter(|&origin| {
            !is_same_origin(origin) && !Self::allows_origin(&self.origins, origin)
        }) {
            Some(origin) => Err(ErrorResponse::new(
                StatusCode::FORBIDDEN,
                format!(
                    "other sites cannot use this server, unless it is started with --allow-origin {origin}"
                ),
            )),
            None => Ok(()),
        }
    }

    /// Fails unless the request has the server's token.
    pub(super) fn check_writer(&self, headers: &HeaderMap) -> Result<(), ErrorResponse> {
        let token = self.token.as_ref().ok_or_else(|| {
            ErrorResponse::new(
                StatusCode::FORBIDDEN,
                "this server only reads; with QUADRAT_SERVE_TOKEN set, a store takes writes".into(),
            )
        })?;
        let given = header_text(headers, "authorization")
            .and_then(|authorization| authorization.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .map(|(_, credentials)| credentials.trim());
        // Comparing hashes in constant time reveals neither the token nor its length.
        let is_token = |given: &str| Sha256::digest(given).ct_eq(&Sha256::digest(token)).into();
        match given.is_some_and(is_token) {
            true => Ok(()),
            false => Err(ErrorResponse::new(
                StatusCode::UNAUTHORIZED,
                "a write needs the server's token, as `Authorization: Bearer …`".into(),
            )),
        }
    }
}
