//! Serves a store or some files: SPARQL, the Graph Store Protocol, GraphQL and pages.

mod connections;
mod coverage;
mod formats;
mod graph_store;
pub mod graphql;
mod guard;
mod pages;
mod size;
mod snapshot;
mod sparql;
mod work;

pub use guard::Access;
pub use snapshot::ServedData;

use crate::query::Budget;
use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Router, middleware};
use std::sync::Arc;
use tokio::net::TcpListener;

/// For a query. One of a mebibyte may take three in a form.
const MAX_BODY: usize = 4 << 20;

pub struct Service {
    pub shelf: ServedData,
    pub access: Access,
    pub schema: graphql::Schema,
    /// For each query.
    pub budget: Budget,
    pub title: String,
}

type Shared = axum::extract::State<Arc<Service>>;

/// Why a request is not answered.
#[derive(Debug)]
struct Refusal(StatusCode, String);

impl Refusal {
    fn bad(why: impl ToString) -> Self {
        Self(StatusCode::BAD_REQUEST, why.to_string())
    }

    fn too_expensive(why: impl std::fmt::Display) -> Self {
        Self(StatusCode::UNPROCESSABLE_ENTITY, format!("the query is too expensive: {why}"))
    }

    /// The reason may name files, so it stays in the log.
    fn broken(why: impl std::fmt::Display) -> Self {
        tracing::warn!("{why}");
        Self(StatusCode::INTERNAL_SERVER_ERROR, "the server failed, and its log says why".into())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, self.1 + "\n").into_response()
    }
}

impl Service {
    /// It does not end.
    pub async fn serve(self, listener: TcpListener) -> std::io::Result<()> {
        let service = Arc::new(self);
        let routes = Router::new()
            .route("/sparql", get(sparql::answer).post(sparql::answer))
            .route(
                "/store",
                get(graph_store::read)
                    .put(graph_store::write)
                    .post(graph_store::write)
                    .delete(graph_store::write),
            )
            .route("/graphql", get(graphql::answer).post(graphql::answer))
            .route("/gql.php", get(graphql::answer).post(graphql::answer))
            .route("/sources", post(coverage::answer))
            .route("/graphs", get(pages::graphs))
            .route("/resource", get(pages::resource))
            .route("/editor", get(pages::editor).post(pages::editor))
            .fallback(get(pages::of_report))
            .layer(DefaultBodyLimit::max(MAX_BODY))
            .layer(service.access.cors())
            .layer(middleware::from_fn_with_state(service.clone(), guard::check));
        connections::serve(listener, routes.with_state(service)).await
    }
}
