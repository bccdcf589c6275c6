//! Sends updates, uploads and counting queries to a remote triple store, for `publish`, `load --to`
//! and `follow`. It handles Basic, Digest and Bearer authentication, and works around the size
//! limit of Virtuoso's transaction log.

use crate::http::{Caller, Login, Method, Request, Response, Retries};
use crate::source::{Failure, FailureKind, ServerLimit, Sources, count_in, excerpt, validate_rows};
use digest_auth::{AuthContext, WwwAuthenticateHeader};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use url::{Position, Url, form_urlencoded};

/// The prefix of the environment variables that hold the store's login.
pub const STORE_LOGIN_PREFIX: &str = "QUADRAT_STORE";
const LOGIN_HINT: &str = "the store refuses the login, or needs one (QUADRAT_STORE_USER and QUADRAT_STORE_PASSWORD, or QUADRAT_STORE_TOKEN)";

/// How Virtuoso logs an update: the values of its `log_enable`. Other stores ignore it.
#[derive(Clone, Copy)]
pub enum LogMode {
    /// One transaction that is not logged, and so is lost in a crash before the next checkpoint.
    Unlogged = 0,
    /// One logged transaction, whose size is limited.
    Logged = 1,
    /// A logged commit after each row.
    RowByRow = 3,
}

/// The HTTP authentication scheme that the store has asked for.
#[derive(Default)]
enum AuthScheme {
    #[default]
    Unknown,
    Basic,
    Digest(WwwAuthenticateHeader),
}

/// The URLs at which a store takes queries and updates, and how to send them.
pub struct StoreEndpoints {
    pub query: Url,
    pub update: Url,
    pub is_virtuoso: bool,
    pub login: Option<Login>,
    /// The time limit for one request, in place of the default.
    pub timeout: Option<Duration>,
}

/// A client for one remote triple store.
pub struct RemoteStore {
    pub endpoints: StoreEndpoints,
    sources: Arc<Sources>,
    scheme: Mutex<AuthScheme>,
}

/// The media type and the body of a form that holds `query`.
fn query_form(query: &str) -> (&'static str, String) {
    let body = form_urlencoded::Serializer::new(String::new()).append_pair("query", query).finish();
    (Request::form_content_type(query), body)
}

impl RemoteStore {
    pub fn new(endpoints: StoreEndpoints, sources: Arc<Sources>) -> Self {
        sources.client.trust(&endpoints.update);
        Self { endpoints, sources, scheme: Mutex::default() }
    }

    /// The `Authorization` header for a request to `url`. `None` without a login, and for a
    /// password until the store has named its scheme.
    fn authorization(&self, url: &Url) -> Option<String> {
        let login = self.endpoints.login.as_ref()?;
        let Login::Password { user, password } = login else { return Some(login.authorization()) };
        match &mut *self.scheme.lock().unwrap_or_else(PoisonError::into_inner) {
            // A store that wants a digest is never sent the password itself.
            AuthScheme::Unknown => None,
            AuthScheme::Basic => Some(login.authorization()),
            AuthScheme::Digest(challenge) => {
                let context = AuthContext::new_post(
                    user,
                    password,
                    &url[Position::BeforePath..],
                    None::<&[u8]>,
                );
                Some(challenge.respond(&context).ok()?.to_header_string())
            }
        }
    }

    /// Remembers the scheme that a refusal asks for: Digest if it is offered, or else Basic.
    fn remember_challenge(&self, response: &Response) {
        let challenges = response.headers.get_all("www-authenticate").into_iter();
        let mut digests = challenges
            .filter_map(|challenge| challenge.to_str().ok())
            .filter(|challenge| challenge.to_ascii_lowercase().starts_with("digest"));
        let digest = digests.find_map(|challenge| digest_auth::parse(challenge).ok());
        *self.scheme.lock().unwrap_or_else(PoisonError::into_inner) =
            digest.map_or(AuthScheme::Basic, AuthScheme::Digest);
    }

    fn request(&self, url: Url, body: (&'static str, String)) -> Request {
        let accept =
            "application/sparql-results+json, application/sparql-results+xml;q=0.9, */*;q=0.1";
        Request { body: Some(body), timeout: self.endpoints.timeout, ..Request::get(url, accept) }
    }

    /// Sends `request` with the login, and again if the store answers with a challenge.
    async fn send<T>(
        &self,
        mut request: Request,
        validate: impl Fn(&Response) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        // The first refusal tells the scheme, and a second may only be about a stale nonce.
        let mut tries =
            if matches!(self.endpoints.login, Some(Login::Password { .. })) { 3 } else { 1 };
        loop {
            request.headers = Vec::from_iter(
                self.authorization(&request.url).map(|header| ("authorization", header)),
            );
            let validate = |response: &Response| match response.status {
                401 | 403 => {
                    self.remember_challenge(response);
                    let server_message = response
                        .header("content-type")
                        .filter(|media_type| media_type.starts_with("text/plain"))
                        .map(|_| excerpt(&String::from_utf8_lossy(&response.body)) + "; ");
                    Err(response
                        .status_error(&(server_message.unwrap_or_default() + LOGIN_HINT))
                        .into())
                }
                _ => validate(response),
            };
            tries -= 1;
            match self.sources.client.send(&request, &Caller::default(), validate).await {
                Err(failure) if failure.status == Some(401) && tries > 0 => {}
                outcome => return outcome,
            }
        }
    }

    /// Posts `body`, a media type and a text, to `url`. Returns whether the response is a web page,
    /// which does not show that anything was done.
    pub async fn post(&self, url: Url, body: (&'static str, String)) -> Result<bool, Failure> {
        self.send_write(self.request(url, body)).await
    }

    /// Sends a file of N-Triples by the Graph Store Protocol.
    pub async fn upload(&self, method: Method, url: Url, file: &Path) -> Result<(), Failure> {
        let request = self.request(url, ("application/n-triples", String::new()));
        // A POST is not retried, because its blank nodes could be added twice.
        let retries = Retries { times: (method == Method::POST).then_some(0), delay: None };
        self.send_write(Request {
            method: Some(method),
            upload: Some(file.into()),
            retries,
            ..request
        })
        .await
        .map(drop)
    }

    /// Sends a request that writes. Returns whether the response is a web page.
    async fn send_write(&self, request: Request) -> Result<bool, Failure> {
        let validate = |response: &Response| match response.status {
            200..300 => Ok(response
                .header("content-type")
                .is_some_and(|media_type| media_type.contains("html"))),
            _ => Err(response
                .status_error(&excerpt(&String::from_utf8_lossy(&response.body)))
                .into()),
        };
        self.send(request, validate).await
    }

    /// Sends a SPARQL update. Returns whether the response is a web page, which does not show that
    /// anything was done.
    pub async fn update(&self, update: &str, mode: LogMode) -> Result<bool, Failure> {
        let body = match self.endpoints.is_virtuoso {
            true => query_form(&format!("DEFINE sql:log-enable {} {update}", mode as u8)),
            false if update.is_ascii() => ("application/sparql-update", update.into()),
            // Blazegraph would read it as ISO-8859-1.
            false => ("application/sparql-update; charset=UTF-8", update.into()),
        };
        self.post(self.endpoints.update.clone(), body).await
    }

    /// Sends an update, and again in `mode` if it is too large for Virtuoso's log. Returns whether
    /// that fallback was needed.
    async fn update_with_fallback(&self, update: &str, mode: LogMode) -> Result<bool, Failure> {
        match self.update(update, LogMode::Logged).await {
            Err(failure) if failure.server_limit() == Some(ServerLimit::TransactionLog) => {
                let outcome = self.update(update, mode).await;
                // Virtuoso keeps the mode for later requests.
                self.update("DROP SILENT GRAPH <urn:quadrat:staging:none>", LogMode::Logged)
                    .await?;
                outcome.map(|_| true)
            }
            outcome => outcome.map(|_| false),
        }
    }

    /// Drops a graph that no reader looks at, so that it need not go in one transaction.
    pub async fn drop_graph(&self, graph: &str) -> Result<(), Failure> {
        self.update_with_fallback(&format!("DROP SILENT GRAPH <{graph}>"), LogMode::RowByRow)
            .await
            .map(drop)
    }

    /// Sends an update that has to be one transaction, however large.
    pub async fn update_atomically(&self, update: &str) -> Result<(), Failure> {
        if self.update_with_fallback(update, LogMode::Unlogged).await?
            && self.checkpoint().await.is_err()
        {
            // Without the right to make a checkpoint, only the log can make the update durable.
            self.update_with_fallback(update, LogMode::RowByRow).await?;
        }
        Ok(())
    }

    /// Makes Virtuoso write its unlogged changes to its database file.
    async fn checkpoint(&self) -> Result<bool, Failure> {
        let query = "SELECT (bif:exec('checkpoint') AS ?done) WHERE { }";
        self.post(self.endpoints.update.clone(), query_form(query)).await
    }

    /// The number of triples in `graph`.
    pub async fn count_triples(&self, graph: &str) -> Result<u64, Failure> {
        self.count_solutions(&format!("GRAPH <{graph}> {{ ?s ?p ?o }}")).await
    }

    /// The number of solutions of `pattern`.
    pub async fn count_solutions(&self, pattern: &str) -> Result<u64, Failure> {
        let query = format!("SELECT (COUNT(*) AS ?n) WHERE {{ {pattern} }}");
        let rows = self
            .send(self.request(self.endpoints.query.clone(), query_form(&query)), |response| {
                validate_rows(response, &query)
            })
            .await?;
        count_in(&rows.rows).ok_or_else(|| {
            Failure::new(FailureKind::Malformed, "the store's answer to a COUNT has no number")
        })
    }
}
