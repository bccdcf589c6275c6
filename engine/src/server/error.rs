//! The error type of the server's request handlers.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use std::fmt::Display;

/// An HTTP error status, and a message that is sent as plain text.
#[derive(Debug)]
pub(super) struct ErrorResponse {
    pub status: StatusCode,
    pub message: String,
}

impl ErrorResponse {
    pub fn new(status: StatusCode, message: String) -> Self {
        Self { status, message }
    }

    pub fn bad_request(reason: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, reason.to_string())
    }

    /// The query exceeds a limit on its size, its rows or its memory.
    pub fn too_expensive(reason: impl Display) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, format!("the query is too expensive: {reason}"))
    }

    /// A failure of the server itself. The reason may name files, so it is logged and not sent.
    pub fn internal(reason: impl Display) -> Self {
        tracing::warn!("{reason}");
        Self::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            "the server failed, and its log says why".into(),
        )
    }
}

impl IntoResponse for ErrorResponse {
    fn into_response(self) -> Response {
        (self.status, self.message + "\n").into_response()
    }
}
