//! Requests to OpenSearch or Elasticsearch.

use super::error::RiverError;
use crate::http::{Caller, Client, Login, Method, Request, Response};
use crate::source::{Failure, FailureKind, excerpt};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::Url;

const JSON: &str = "application/json";
const PAGE: usize = 5000;

pub struct Server {
    /// With no login.
    pub url: Url,
    client: Client,
    authorization: Option<String>,
    caller: Caller,
}

/// A document that is in an index.
#[derive(Deserialize)]
pub(super) struct Hit {
    #[serde(rename = "_index")]
    pub index: String,
    #[serde(rename = "_id")]
    pub id: String,
    #[serde(rename = "_seq_no")]
    pub sequence: u64,
    #[serde(rename = "_primary_term")]
    pub term: u64,
    #[serde(rename = "_source", default)]
    pub source: Value,
}

/// An error of the server's in words.
pub(super) fn reason(error: &Value) -> String {
    let parts = [&error["type"], &error["reason"], &error["caused_by"]["reason"], error];
    excerpt(&parts.iter().filter_map(|own| own.as_str()).collect::<Vec<_>>().join(": "))
}

impl Server {
    /// `client` is its own, so that no address in the data counts as named for being on its host.
    pub fn new(mut url: Url, client: Client) -> Result<Self, RiverError> {
        client.trust(&url);
        let login = match client.take_login(&mut url) {
            true => None,
            false => Login::from_environment("QUADRAT_SEARCH", &Default::default())?,
        };
        let authorization = login.as_ref().map(Login::authorization);
        Ok(Self { url, client, authorization, caller: Caller::default() })
    }

    pub(super) fn in_flight(&self) -> usize {
        self.client.in_flight(&self.url)
    }

    pub(super) async fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &[&str],
        query: &str,
        body: Option<(&'static str, String)>,
    ) -> Result<T, Failure> {
        let mut url = self.url.clone();
        url.path_segments_mut().into_iter().for_each(|mut own| _ = own.pop_if_empty().extend(path));
        url.set_query((!query.is_empty()).then_some(query));
        self.client.share_login(&self.url, &url);
        let headers = Vec::from_iter(self.authorization.clone().map(|own| ("authorization", own)));
        let request = Request { method: Some(method), body, headers, ..Request::get(url, JSON) };
        let judge = |response: &Response| {
            match (response.status, &response.broken) {
            (200..300, Some(broken)) => Err(broken.clone().into()),
            (200..300, None) => serde_json::from_slice(&response.body).map_err(|_| {
                Failure::new(FailureKind::Malformed, "its answer is not that of a search server")
            }),
            (401, _) => Err(response.status_failure(
                "it refuses the login, or needs one (QUADRAT_SEARCH_USER, QUADRAT_SEARCH_PASSWORD)",
            ).into()),
            _ => Err(response.status_failure(&reason(
                &serde_json::from_slice::<Value>(&response.body).unwrap_or_default()["error"],
            )).into()),
        }
        };
        self.client.send(&request, &self.caller, judge).await.map_err(|failure| {
            failure.at(format!("{}/{}", self.url.as_str().trim_end_matches('/'), path.join("/")))
        })
    }

    pub(super) async fn call(
        &self,
        method: Method,
        path: &[&str],
        query: &str,
        body: Value,
    ) -> Result<Value, Failure> {
        self.send(method, path, query, (!body.is_null()).then(|| (JSON, body.to_string()))).await
    }

    /// `None` if it is not there.
    pub(super) async fn get(&self, path: &[&str], query: &str) -> Result<Option<Value>, Failure> {
        match self.call(Method::GET, path, query, Value::Null).await {
            Err(failure) if failure.status == Some(404) => Ok(None),
            found => found.map(Some),
        }
    }

    pub(super) async fn refresh(&self, index: &str) -> Result<(), Failure> {
        self.call(Method::POST, &[index, "_refresh"], "", Value::Null).await.map(drop)
    }

    /// Hands over every document of `index`, with these `fields`, or fails.
    pub(super) async fn scan(
        &self,
        index: &str,
        fields: &[&str],
        mut take: impl FnMut(Hit),
    ) -> Result<(), Failure> {
        self.refresh(index).await?;
        // Any filter would change the order of a document's fields.
        let source =
            if let [] | ["*"] = fields { json!(!fields.is_empty()) } else { json!(fields) };
        let search = json!({"size": PAGE, "sort": ["_doc"], "_source": source, "seq_no_primary_term": true, "track_total_hits": true});
        let mut page = self
            .call(
                Method::POST,
                &[index, "_search"],
                "scroll=5m&allow_partial_search_results=false",
                search,
            )
            .await?;
        let (total, mut seen) = (page["hits"]["total"]["value"].as_u64(), 0);
        while let Ok(hits) = Vec::<Hit>::deserialize(&page["hits"]["hits"])
            && !hits.is_empty()
        {
            seen += hits.len() as u64;
            hits.into_iter().for_each(&mut take);
            if Some(seen) >= total {
                break;
            }
            page = self
                .call(
                    Method::POST,
                    &["_search", "scroll"],
                    "",
                    json!({"scroll": "5m", "scroll_id": page["_scroll_id"]}),
                )
                .await?;
        }
        let _ = self
            .call(
                Method::DELETE,
                &["_search", "scroll"],
                "",
                json!({"scroll_id": page["_scroll_id"]}),
            )
            .await;
        match total == Some(seen) {
            true => Ok(()),
            false => Err(Failure::new(
                FailureKind::Incomplete,
                format!("{} did not list every document of {index}", self.url),
            )),
        }
    }
}
