//! `/graphql`: a schema whose fields are declared as paths and patterns over the store.

mod limits;
mod mapping;
mod resolve;

pub use mapping::{MappingError, Schema};

use super::formats::{Parameters, media_type, reply, wants_page};
use super::pages::page;
use super::work::{self, Work};
use super::{Refusal, Shared};
use crate::web::live::Explorer;
use apollo_compiler::parser::Parser;
use apollo_compiler::resolvers::Execution;
use apollo_compiler::response::JsonMap;
use apollo_compiler::validation::DiagnosticList;
use axum::body::Bytes;
use axum::http::{HeaderMap, Method, Uri};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    query: String,
    /// An object, or its JSON text.
    #[serde(default)]
    variables: Value,
    operation_name: Option<String>,
}

fn errors(all: impl IntoIterator<Item = impl serde::Serialize>) -> Value {
    json!({"errors": all.into_iter().take(20).collect::<Vec<_>>()})
}

fn error(message: impl ToString) -> Value {
    errors([json!({"message": message.to_string()})])
}

impl Request {
    fn read(uri: &Uri, headers: &HeaderMap, body: &Bytes) -> Result<Self, Refusal> {
        // The aggregator read JSON whatever its type was said to be.
        if body.trim_ascii_start().starts_with(b"{") && media_type(headers) != "application/graphql"
        {
            return serde_json::from_slice(body).map_err(|why| {
                Refusal::bad(format!("the body is not {{\"query\": …}} in JSON: {why}"))
            });
        }
        let parameters = Parameters::new(uri, headers, body, "application/graphql")?;
        Ok(Self {
            query: parameters
                .one("query")?
                .ok_or_else(|| Refusal::bad("there is no `query`"))?
                .into(),
            variables: parameters.one("variables")?.into(),
            operation_name: parameters.one("operationName")?.map(String::from),
        })
    }

    fn variables(&self) -> Result<JsonMap, Value> {
        let variables = match &self.variables {
            Value::String(text) if !text.trim().is_empty() => {
                serde_json::from_str::<Option<JsonMap>>(text).map(Option::unwrap_or_default)
            }
            // PHP writes an empty object as a list.
            own if own.is_null() || own.is_string() || *own == json!([]) => Ok(JsonMap::new()),
            own => JsonMap::deserialize(own),
        };
        variables.map_err(|_| error("`variables` has to be an object"))
    }

    /// The error is an answer too, with no `data`.
    fn execute(&self, work: &Work) -> Result<String, Value> {
        let (schema, variables) = (&work.service.schema.valid, self.variables()?);
        let mut parser = Parser::new().token_limit(limits::MAX_TOKENS).recursion_limit(100);
        let invalid = |why: DiagnosticList| errors(why.iter().map(|own| own.to_json()));
        let document = parser
            .parse_executable(schema, &self.query, "query")
            .map_err(|own| invalid(own.errors))?;
        let document = document.validate(schema).map_err(|own| invalid(own.errors))?;
        let refused = |why: apollo_compiler::request::RequestError| {
            errors([why.to_graphql_error(&document.sources)])
        };
        let operation = document
            .operations
            .get(self.operation_name.as_deref().filter(|own| !own.is_empty()))
            .map_err(refused)?;
        limits::check(&document, operation).map_err(error)?;
        apollo_compiler::introspection::check_max_depth(&document, operation).map_err(refused)?;
        let run = resolve::Run::new(work);
        let execution = Execution::new(schema, &document)
            .operation(operation)
            .raw_variable_values(&variables)
            .enable_schema_introspection(true);
        let answer = execution.execute_sync(&run.root()).map_err(refused)?;
        run.failure().map_or(Ok(()), |why| Err(error(why)))?;
        serde_json::to_string(&answer).map_err(error)
    }
}

pub(super) async fn answer(
    service: Shared,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let is_visit = method != Method::POST && uri.query().is_none() && wants_page(&headers);
    let answered = work::run(&service, move |work| {
        if is_visit {
            let schema = &work.service.schema;
            return page(Explorer {
                report: work.frame(),
                examples: &schema.examples,
                types: schema.outline(),
            });
        }
        let answer = Request::read(&uri, &headers, &body)?.execute(work);
        Ok(reply("application/json", answer.unwrap_or_else(|errors| errors.to_string())))
    });
    let as_json = |Refusal(status, why): Refusal| {
        (status, reply("application/json", error(why).to_string())).into_response()
    };
    answered.await.unwrap_or_else(as_json)
}
