//! The HTTP client with which `quadrat river` talks to a search server: OpenSearch or
//! Elasticsearch.

use super::error::RiverError;
use crate::http::{Caller, Client, Login, LoginSettings, Method, Request, Response};
use crate::source::{Failure, FailureKind, excerpt};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::Url;

const JSON: &str = "application/json";
const HITS_PER_PAGE: usize = 5000;

/// A client for one search server.
pub struct SearchServer {
    /// The server's URL, without credentials.
    pub url: Url,
    client: Client,
    /// The `Authorization` header, if the credentials came from the environment. Credentials that
    /// came in the URL are kept by `client` instead.
    authorization: Option<String>,
    /// What `client` remembers across all requests to this server, such as whether retries help.
    caller: Caller,
}

/// A document in a search result.
#[derive(Deserialize)]
pub(super) struct Hit {
    #[serde(rename = "_index")]
    pub index: String,
    #[serde(rename = "_id")]
    pub id: String,
    /// Changes with each write of the document. With `primary_term`, it identifies the version.
    #[serde(rename = "_seq_no")]
    pub sequence_number: u64,
    #[serde(rename = "_primary_term")]
    pub primary_term: u64,
    /// The document's fields, as far as they were requested.
    #[serde(rename = "_source", default)]
    pub source: Value,
}

/// Which fields of each document a scan returns.
pub(super) enum SourceFields {
    None,
    Only(&'static str),
    All,
}

/// The `error` of a server's response, as a short text.
pub(super) fn describe_error(error: &Value) -> String {
    let parts = [&error["type"], &error["reason"], &error["caused_by"]["reason"], error];
    excerpt(&parts.iter().filter_map(|part| part.as_str()).collect::<Vec<_>>().join(": "))
}

/// Parses the JSON body of a successful response, or turns the response into a failure.
fn parse_response<T: DeserializeOwned>(response: &Response) -> Result<T, Failure> {
    match (response.status, &response.body_error) {
        (200..300, Some(broken)) => Err(broken.clone().into()),
        (200..300, None) => serde_json::from_slice(&response.body).map_err(|_| {
            Failure::new(FailureKind::Malformed, "its answer is not that of a search server")
        }),
        (401, _) => {
            let reason =
                "it refuses the login, or needs one (QUADRAT_SEARCH_USER, QUADRAT_SEARCH_PASSWORD)";
            Err(response.status_error(reason).into())
        }
        _ => {
            let body = serde_json::from_slice::<Value>(&response.body).unwrap_or_default();
            Err(response.status_error(&describe_error(&body["error"])).into())
        }
    }
}

impl SearchServer {
    /// A client for the server at `url`. The credentials come from `url` if it has any, and
    /// otherwise from the environment variables `QUADRAT_SEARCH_*`.
    ///
    /// This lets `client` connect to the server's host even if its address is private, as that of
    /// `localhost` is. So `client` must not be the one that reads the RDF sources, or a URL in
    /// their data could reach that host too.
    pub fn new(mut url: Url, client: Client) -> Result<Self, RiverError> {
        client.trust(&url);
        // Moves any credentials from `url` into `client`, so that messages can show `url`.
        let has_login_in_url = client.take_login(&mut url);
        let login = if has_login_in_url {
            None
        } else {
            // The default settings name no other variables to read.
            Login::from_environment("QUADRAT_SEARCH", &LoginSettings::default())?
        };
        let authorization = login.as_ref().map(Login::authorization);
        Ok(Self { url, client, authorization, caller: Caller::default() })
    }

    pub(super) fn max_concurrent_requests(&self) -> usize {
        self.client.max_in_flight(&self.url)
    }

    /// Sends a request to `path` with the query string `query`, and parses the JSON response.
    /// `body` is a media type and the content.
    pub(super) async fn request<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &[&str],
        query: &str,
        body: Option<(&'static str, String)>,
    ) -> Result<T, Failure> {
        let mut url = self.url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        url.set_query((!query.is_empty()).then_some(query));
        // The client keeps credentials by exact URL, so extend those of `self.url` to this one.
        self.client.share_login(&self.url, &url);
        let headers =
            Vec::from_iter(self.authorization.clone().map(|value| ("authorization", value)));
        let request = Request { method: Some(method), body, headers, ..Request::get(url, JSON) };
        self.client.send(&request, &self.caller, parse_response).await.map_err(|failure| {
            failure.at(format!("{}/{}", self.url.as_str().trim_end_matches('/'), path.join("/")))
        })
    }

    /// Sends a request with a JSON body, or with no body if `body` is null.
    pub(super) async fn request_json(
        &self,
        method: Method,
        path: &[&str],
        query: &str,
        body: Value,
    ) -> Result<Value, Failure> {
        self.request(method, path, query, (!body.is_null()).then(|| (JSON, body.to_string()))).await
    }

    /// Sends a GET request. `None` if the status is 404.
    pub(super) async fn get(&self, path: &[&str], query: &str) -> Result<Option<Value>, Failure> {
        match self.request_json(Method::GET, path, query, Value::Null).await {
            Err(failure) if failure.status == Some(404) => Ok(None),
            result => result.map(Some),
        }
    }

    /// Makes all that has been written to `index` visible to searches.
    pub(super) async fn refresh(&self, index: &str) -> Result<(), Failure> {
        self.request_json(Method::POST, &[index, "_refresh"], "", Value::Null).await.map(drop)
    }

    /// Calls `visit` with every document of `index`, by the scroll API. Fails if any is missed.
    pub(super) async fn scan(
        &self,
        index: &str,
        fields: SourceFields,
        mut visit: impl FnMut(Hit),
    ) -> Result<(), Failure> {
        self.refresh(index).await?;
        let source = match fields {
            SourceFields::None => json!(false),
            SourceFields::Only(field) => json!([field]),
            // Any filter, even `*`, would change the order of a document's fields.
            SourceFields::All => json!(true),
        };
        let search = json!({"size": HITS_PER_PAGE, "sort": ["_doc"], "_source": source, "seq_no_primary_term": true, "track_total_hits": true});
        let mut page = self
            .request_json(
                Method::POST,
                &[index, "_search"],
                "scroll=5m&allow_partial_search_results=false",
                search,
            )
            .await?;
        let total = page["hits"]["total"]["value"].as_u64();
        let mut seen = 0;
        while let Ok(hits) = Vec::<Hit>::deserialize(&page["hits"]["hits"])
            && !hits.is_empty()
        {
            seen += hits.len() as u64;
            hits.into_iter().for_each(&mut visit);
            if Some(seen) >= total {
                break;
            }
            page = self
                .request_json(
                    Method::POST,
                    &["_search", "scroll"],
                    "",
                    json!({"scroll": "5m", "scroll_id": page["_scroll_id"]}),
                )
                .await?;
        }
        let _ = self
            .request_json(
                Method::DELETE,
                &["_search", "scroll"],
                "",
                json!({"scroll_id": page["_scroll_id"]}),
            )
            .await;
        if total != Some(seen) {
            let message = format!("{} did not list every document of {index}", self.url);
            return Err(Failure::new(FailureKind::Incomplete, message));
        }
        Ok(())
    }
}
