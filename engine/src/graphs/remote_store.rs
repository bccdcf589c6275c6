//! The requests to an outside store, with its login.

use crate::http::{Caller, Login, Method, Request, Response, Retries};
use crate::source::{Failure, FailureKind, ServerLimit, Sources, count_in, excerpt, validate_rows};
use digest_auth::{AuthContext, WwwAuthenticateHeader};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use url::{Position, Url, form_urlencoded};

/// The start of the names of the variables that hold the login.
pub const STORE_LOGIN_PREFIX: &str = "QUADRAT_STORE";
const LOGIN_HINT: &str = "the store refuses the login, or needs one (QUADRAT_STORE_USER and QUADRAT_STORE_PASSWORD, or QUADRAT_STORE_TOKEN)";

/// Virtuoso's `log_enable`.
#[derive(Clone, Copy)]
pub enum LogMode {
    Unlogged = 0,
    Usual = 1,
    RowByRow = 3,
}

/// How the store has asked for the password.
#[derive(Default)]
enum Scheme {
    #[default]
    NotYet,
    Basic,
    Digest(WwwAuthenticateHeader),
}

/// Where a store takes queries and updates.
pub struct StoreEndpoints {
    pub query: Url,
    pub update: Url,
    pub is_virtuoso: bool,
    pub login: Option<Login>,
    /// How long it may work on a request, in place of the usual time.
    pub patience: Option<Duration>,
}

pub struct RemoteStore {
    pub endpoints: StoreEndpoints,
    sources: Arc<Sources>,
    scheme: Mutex<Scheme>,
}

/// The media type and the body of a form that holds `query`.
fn form(query: &str) -> (&'static str, String) {
    let body = form_urlencoded::Serializer::new(String::new()).append_pair("query", query).finish();
    (Request::form_type(query), body)
}

impl RemoteStore {
    pub fn new(endpoints: StoreEndpoints, sources: Arc<Sources>) -> Self {
        sources.client.trust(&endpoints.update);
        Self { endpoints, sources, scheme: Mutex::default() }
    }

    fn authorization(&self, url: &Url) -> Option<String> {
        let login = self.endpoints.login.as_ref()?;
        let Login::Password { user, password } = login else { return Some(login.authorization()) };
        match &mut *self.scheme.lock().unwrap_or_else(PoisonError::into_inner) {
            // A store that wants a digest is never sent the password itself.
            Scheme::NotYet => None,
            Scheme::Basic => Some(login.authorization()),
            Scheme::Digest(challenge) => {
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

    fn note_challenge(&self, response: &Response) {
        let challenges = response.headers.get_all("www-authenticate").into_iter();
        let mut digests = challenges
            .filter_map(|own| own.to_str().ok())
            .filter(|own| own.to_ascii_lowercase().starts_with("digest"));
        let digest = digests.find_map(|own| digest_auth::parse(own).ok());
        *self.scheme.lock().unwrap_or_else(PoisonError::into_inner) =
            digest.map_or(Scheme::Basic, Scheme::Digest);
    }

    fn request(&self, url: Url, body: (&'static str, String)) -> Request {
        let accept =
            "application/sparql-results+json, application/sparql-results+xml;q=0.9, */*;q=0.1";
        Request { body: Some(body), timeout: self.endpoints.patience, ..Request::get(url, accept) }
    }

    async fn send<T>(
        &self,
        mut request: Request,
        judge: impl Fn(&Response) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        // The first refusal tells the scheme, and a second may only be about a stale nonce.
        let mut tries =
            if matches!(self.endpoints.login, Some(Login::Password { .. })) { 3 } else { 1 };
        loop {
            request.headers =
                Vec::from_iter(self.authorization(&request.url).map(|own| ("authorization", own)));
            let judge = |response: &Response| match response.status {
                401 | 403 => {
                    self.note_challenge(response);
                    let said = response
                        .header("content-type")
                        .filter(|own| own.starts_with("text/plain"))
                        .map(|_| excerpt(&String::from_utf8_lossy(&response.body)) + "; ");
                    Err(response.status_failure(&(said.unwrap_or_default() + LOGIN_HINT)).into())
                }
                _ => judge(response),
            };
            tries -= 1;
            match self.sources.client.send(&request, &Caller::default(), judge).await {
                Err(failure) if failure.status == Some(401) && tries > 0 => {}
                outcome => return outcome,
            }
        }
    }

    /// Tells whether the answer is a web page, which says nothing of what was done.
    pub async fn change(&self, url: Url, body: (&'static str, String)) -> Result<bool, Failure> {
        self.send_change(self.request(url, body)).await
    }

    /// Sends a file of N-Triples by the Graph Store Protocol.
    pub async fn upload(&self, method: Method, url: Url, file: &Path) -> Result<(), Failure> {
        let request = self.request(url, ("application/n-triples", String::new()));
        // Blank nodes that were added twice would be there twice.
        let retries = Retries { times: (method == Method::POST).then_some(0), delay: None };
        self.send_change(Request {
            method: Some(method),
            upload: Some(file.into()),
            retries,
            ..request
        })
        .await
        .map(drop)
    }

    async fn send_change(&self, request: Request) -> Result<bool, Failure> {
        let judge = |response: &Response| match response.status {
            200..300 => Ok(response.header("content-type").is_some_and(|own| own.contains("html"))),
            _ => Err(response
                .status_failure(&excerpt(&String::from_utf8_lossy(&response.body)))
                .into()),
        };
        self.send(request, judge).await
    }

    pub async fn update(&self, update: &str, mode: LogMode) -> Result<bool, Failure> {
        let body = match self.endpoints.is_virtuoso {
            true => form(&format!("DEFINE sql:log-enable {} {update}", mode as u8)),
            false if update.is_ascii() => ("application/sparql-update", update.into()),
            // Blazegraph would read it as ISO-8859-1.
            false => ("application/sparql-update; charset=UTF-8", update.into()),
        };
        self.change(self.endpoints.update.clone(), body).await
    }

    /// Falls back to `mode` if the update is too large for Virtuoso's log, and tells if it did.
    async fn update_or(&self, update: &str, mode: LogMode) -> Result<bool, Failure> {
        match self.update(update, LogMode::Usual).await {
            Err(failure) if failure.server_limit() == Some(ServerLimit::TransactionLog) => {
                let outcome = self.update(update, mode).await;
                // Virtuoso keeps the mode for later requests.
                self.update("DROP SILENT GRAPH <urn:quadrat:staging:none>", LogMode::Usual).await?;
                outcome.map(|_| true)
            }
            outcome => outcome.map(|_| false),
        }
    }

    /// Empties a graph that no reader looks at.
    pub async fn discard(&self, graph: &str) -> Result<(), Failure> {
        self.update_or(&format!("DROP SILENT GRAPH <{graph}>"), LogMode::RowByRow).await.map(drop)
    }

    /// An update that has to be one transaction, however large.
    pub async fn update_at_once(&self, update: &str) -> Result<(), Failure> {
        if self.update_or(update, LogMode::Unlogged).await? && self.checkpoint().await.is_err() {
            // Without the right to that, only the log can make it last.
            self.update_or(update, LogMode::RowByRow).await?;
        }
        Ok(())
    }

    /// Makes Virtuoso write to its database file what its log lacks.
    async fn checkpoint(&self) -> Result<bool, Failure> {
        let query = "SELECT (bif:exec('checkpoint') AS ?done) WHERE { }";
        self.change(self.endpoints.update.clone(), form(query)).await
    }

    pub async fn count(&self, graph: &str) -> Result<u64, Failure> {
        self.solutions(&format!("GRAPH <{graph}> {{ ?s ?p ?o }}")).await
    }

    /// How many `pattern` has.
    pub async fn solutions(&self, pattern: &str) -> Result<u64, Failure> {
        let query = format!("SELECT (COUNT(*) AS ?n) WHERE {{ {pattern} }}");
        let rows = self
            .send(self.request(self.endpoints.query.clone(), form(&query)), |response| {
                validate_rows(response, &query)
            })
            .await?;
        count_in(&rows.rows).ok_or_else(|| {
            Failure::new(FailureKind::Malformed, "the store's answer to a COUNT has no number")
        })
    }
}
