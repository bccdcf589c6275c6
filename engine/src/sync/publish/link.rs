//! The requests to an outside store, with its login.

use super::settings::{Login, Settings};
use crate::http::{Caller, Failure, Kind, Request, Response};
use crate::source::{Sources, excerpt, judge_rows};
use crate::store::terms::text_of;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use digest_auth::{AuthContext, WwwAuthenticateHeader};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use url::{Position, Url, form_urlencoded};

/// A store may work this long on a chunk, or on moving a graph.
const PATIENCE: Duration = Duration::from_secs(6 * 3600);
const FORM: &str = "application/x-www-form-urlencoded";

/// Virtuoso's `log_enable`.
#[derive(Clone, Copy)]
enum LogMode {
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

pub(super) struct Link {
    pub settings: Settings,
    sources: Arc<Sources>,
    scheme: Mutex<Scheme>,
}

fn form(query: &str) -> String {
    form_urlencoded::Serializer::new(String::new()).append_pair("query", query).finish()
}

impl Link {
    pub fn new(settings: Settings, sources: Arc<Sources>) -> Self {
        sources.client.trust(&settings.update);
        Self { settings, sources, scheme: Mutex::default() }
    }

    fn authorization(&self, url: &Url) -> Option<String> {
        let (user, password) = match &self.settings.login {
            Login::None => return None,
            Login::Token(token) => return Some(format!("Bearer {token}")),
            Login::Password { user, password } => (user, password),
        };
        match &mut *self.scheme.lock().unwrap_or_else(PoisonError::into_inner) {
            // A store that wants a digest is never sent the password itself.
            Scheme::NotYet => None,
            Scheme::Basic => {
                Some(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
            }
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

    async fn post<T>(
        &self,
        url: Url,
        body: (&'static str, String),
        judge: impl Fn(&Response) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let accept =
            "application/sparql-results+json, application/sparql-results+xml;q=0.9, */*;q=0.1";
        let mut request =
            Request { body: Some(body), timeout: Some(PATIENCE), ..Request::get(url, accept) };
        // The first refusal tells the scheme, and a second may only be about a stale nonce.
        let mut tries = if matches!(self.settings.login, Login::Password { .. }) { 3 } else { 1 };
        loop {
            request.headers =
                Vec::from_iter(self.authorization(&request.url).map(|own| ("authorization", own)));
            let judge = |response: &Response| match response.status {
                401 | 403 => {
                    self.note_challenge(response);
                    Err(response.status_failure("the store refuses the login, or needs one (QUADRAT_STORE_USER, QUADRAT_STORE_PASSWORD)"))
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

    async fn change(&self, url: Url, body: (&'static str, String)) -> Result<(), Failure> {
        let judge = |response: &Response| match response.status {
            200..300 => Ok(()),
            _ => Err(response.status_failure(&excerpt(&String::from_utf8_lossy(&response.body)))),
        };
        self.post(url, body, judge).await
    }

    pub async fn upload(&self, graph: &str, triples: String) -> Result<(), Failure> {
        self.change(self.settings.upload_url(graph), (self.settings.media_type, triples)).await
    }

    async fn update(&self, update: &str, mode: LogMode) -> Result<(), Failure> {
        let body = match self.settings.is_virtuoso {
            true => (FORM, form(&format!("DEFINE sql:log-enable {} {update}", mode as u8))),
            false => ("application/sparql-update", update.into()),
        };
        self.change(self.settings.update.clone(), body).await
    }

    /// Falls back to `mode` if the update is too large for Virtuoso's log, and tells if it did.
    async fn update_or(&self, update: &str, mode: LogMode) -> Result<bool, Failure> {
        match self.update(update, LogMode::Usual).await {
            Err(failure) if failure.message.contains("SR325") => {
                let outcome = self.update(update, mode).await;
                // Virtuoso keeps the mode for later requests.
                self.update("DROP SILENT GRAPH <urn:quadrat:staging:none>", LogMode::Usual).await?;
                outcome.map(|()| true)
            }
            outcome => outcome.map(|()| false),
        }
    }

    /// Empties a graph that no reader looks at.
    pub async fn discard(&self, graph: &str) -> Result<(), Failure> {
        self.update_or(&format!("DROP SILENT GRAPH <{graph}>"), LogMode::RowByRow).await.map(drop)
    }

    /// An update that has to be one transaction, however large.
    pub async fn update_at_once(&self, update: &str) -> Result<(), Failure> {
        if self.update_or(update, LogMode::Unlogged).await? {
            tracing::warn!(
                "the graph is too large for Virtuoso's log (TransactionAfterImageLimit), so if \
                Virtuoso crashes before its next checkpoint, it has the old graph again"
            );
        }
        Ok(())
    }

    pub async fn count(&self, graph: &str) -> Result<u64, Failure> {
        let query = format!("SELECT (COUNT(*) AS ?n) WHERE {{ GRAPH <{graph}> {{ ?s ?p ?o }} }}");
        let rows = self
            .post(self.settings.query.clone(), (FORM, form(&query)), |response| {
                judge_rows(response, &query)
            })
            .await?;
        let count = rows.rows.first().and_then(|row| text_of(row.first()?.as_ref()?).parse().ok());
        count.ok_or_else(|| {
            Failure::new(Kind::Malformed, "the store's answer to a COUNT has no number")
        })
    }
}
