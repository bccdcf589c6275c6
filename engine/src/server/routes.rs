//! Maps each URL path of `quadrat serve` to its handler, and starts the server.

use super::service::Service;
use super::{connections, graph_store, graphql, middleware, pages, sources, sparql};
use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::middleware::from_fn_with_state;
use axum::routing::{get, post};
use std::sync::Arc;
use tokio::net::TcpListener;

/// The limit on a request body, apart from an upload to `/store`. A query of one mebibyte may take
/// three when it is encoded as a form.
const MAX_BODY_BYTES: usize = 4 << 20;

impl Service {
    /// Serves the connections of `listener` until the process ends.
    pub async fn serve(self, listener: TcpListener) -> std::io::Result<()> {
        let service = Arc::new(self);
        let routes = Router::new()
            .route("/sparql", get(sparql::handle).post(sparql::handle))
            .route(
                "/store",
                get(graph_store::read)
                    .put(graph_store::write)
                    .post(graph_store::write)
                    .delete(graph_store::write),
            )
            .route("/graphql", get(graphql::handle).post(graphql::handle))
            .route("/gql.php", get(graphql::handle).post(graphql::handle))
            .route("/sources", post(sources::handle))
            .route("/graphs", get(pages::graphs))
            .route("/resource", get(pages::resource))
            .route("/editor", get(pages::editor).post(pages::editor))
            .fallback(get(pages::report_file))
            .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
            .layer(service.access.cors())
            .layer(from_fn_with_state(service.clone(), middleware::check_access));
        connections::serve(listener, routes.with_state(service)).await
    }
}
