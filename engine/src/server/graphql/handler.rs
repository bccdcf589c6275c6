//! Handles `/graphql`: reads a GraphQL request, validates and executes it, and sends the response
//! as JSON. A browser that sends no query gets the explorer page.

use super::limits;
use super::resolve::Resolver;
use crate::server::error::ErrorResponse;
use crate::server::formats::{Parameters, accepts_html, content_type, ok_response};
use crate::server::pages::html_response;
use crate::server::service::ServiceState;
use crate::server::worker::{self, RequestContext};
use crate::web::server_pages::ExplorerPage;
use apollo_compiler::parser::Parser;
use apollo_compiler::request::RequestError;
use apollo_compiler::resolvers::Execution;
use apollo_compiler::response::JsonMap;
use apollo_compiler::validation::DiagnosticList;
use axum::body::Bytes;
use axum::http::{HeaderMap, Method, Uri};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::{Value, json};

/// A GraphQL request, as its JSON body has it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct GraphqlRequest {
    query: String,
    /// An object, or its JSON text.
    #[serde(default)]
    variables: Value,
    operation_name: Option<String>,
}

/// A GraphQL response with no `data`, and the first 20 of `errors`.
fn errors_json(errors: impl IntoIterator<Item = impl serde::Serialize>) -> Value {
    json!({"errors": errors.into_iter().take(20).collect::<Vec<_>>()})
}

/// A GraphQL response with one error.
fn message_json(message: impl ToString) -> Value {
    errors_json([json!({"message": message.to_string()})])
}

impl GraphqlRequest {
    /// Reads the request from a JSON body, a form, an `application/graphql` body or the URL.
    fn read(uri: &Uri, headers: &HeaderMap, body: &Bytes) -> Result<Self, ErrorResponse> {
        // The Linked Data Aggregator, which this replaces, read JSON whatever the `Content-Type`
        // was.
        if body.trim_ascii_start().starts_with(b"{")
            && content_type(headers) != "application/graphql"
        {
            return serde_json::from_slice(body).map_err(|reason| {
                ErrorResponse::bad_request(format!(
                    "the body is not {{\"query\": …}} in JSON: {reason}"
                ))
            });
        }
        let parameters = Parameters::new(uri, headers, body, "application/graphql")?;
        Ok(Self {
            query: parameters
                .one("query")?
                .ok_or_else(|| ErrorResponse::bad_request("there is no `query`"))?
                .into(),
            variables: parameters.one("variables")?.into(),
            operation_name: parameters.one("operationName")?.map(String::from),
        })
    }

    /// The variables as an object. The error is the response to send.
    fn variables(&self) -> Result<JsonMap, Value> {
        let variables = match &self.variables {
            Value::String(text) if !text.trim().is_empty() => {
                serde_json::from_str::<Option<JsonMap>>(text).map(Option::unwrap_or_default)
            }
            // PHP writes an empty object as a list.
            other if other.is_null() || other.is_string() || *other == json!([]) => {
                Ok(JsonMap::new())
            }
            other => JsonMap::deserialize(other),
        };
        variables.map_err(|_| message_json("`variables` has to be an object"))
    }

    /// Executes the request, and returns the response's JSON. The error is a response too, with no
    /// `data`.
    fn execute(&self, context: &RequestContext) -> Result<String, Value> {
        let schema = &context.service.schema.valid;
        let variables = self.variables()?;
        let mut parser = Parser::new().token_limit(limits::MAX_TOKENS).recursion_limit(100);
        let invalid = |diagnostics: DiagnosticList| {
            errors_json(diagnostics.iter().map(|diagnostic| diagnostic.to_json()))
        };
        let document = parser
            .parse_executable(schema, &self.query, "query")
            .map_err(|parsed| invalid(parsed.errors))?;
        let document = document.validate(schema).map_err(|validated| invalid(validated.errors))?;
        let request_error =
            |reason: RequestError| errors_json([reason.to_graphql_error(&document.sources)]);
        let operation = document
            .operations
            .get(self.operation_name.as_deref().filter(|name| !name.is_empty()))
            .map_err(request_error)?;
        limits::check(&document, operation).map_err(message_json)?;
        apollo_compiler::introspection::check_max_depth(&document, operation)
            .map_err(request_error)?;
        let resolver = Resolver::new(context);
        let execution = Execution::new(schema, &document)
            .operation(operation)
            .raw_variable_values(&variables)
            .enable_schema_introspection(true);
        let response = execution.execute_sync(&resolver.root()).map_err(request_error)?;
        if let Some(reason) = resolver.failure() {
            return Err(message_json(reason));
        }
        serde_json::to_string(&response).map_err(message_json)
    }
}

/// Responds to a GraphQL request. An error in the query has the status 200, and every error is
/// JSON.
pub async fn handle(
    service: ServiceState,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let wants_explorer = method != Method::POST && uri.query().is_none() && accepts_html(&headers);
    let result = worker::run(&service, move |context| {
        if wants_explorer {
            let schema = &context.service.schema;
            return html_response(ExplorerPage {
                site: &context.report().site,
                examples: &schema.examples,
                types: schema.outline(),
            });
        }
        let response = GraphqlRequest::read(&uri, &headers, &body)?.execute(context);
        Ok(ok_response("application/json", response.unwrap_or_else(|errors| errors.to_string())))
    });
    let as_json = |ErrorResponse { status, message }: ErrorResponse| {
        (status, ok_response("application/json", message_json(message).to_string())).into_response()
    };
    result.await.unwrap_or_else(as_json)
}
