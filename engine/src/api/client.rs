//! Complete answers from SPARQL endpoints.

use super::error::Error;
use super::limits::Limits;
use super::runtime::on_own_threads;
use crate::graphs::remote_query;
use crate::http;
use crate::query::Answer;
use crate::source::{Journal, JournalMode, Locator, SourceSettings, Sources};
use crate::sparql::parse_query;
use std::sync::Arc;

/// Asks SPARQL endpoints for complete answers, and keeps to each host's limits.
///
/// The limits hold for all queries of a client and of its clones together, so a program should
/// have one client. A host that bans it, or asks for a pause of over ten minutes, is not asked
/// again by that client.
#[derive(Clone)]
pub struct Client {
    http: Arc<http::Client>,
    settings: SourceSettings,
}

impl Client {
    /// A client with the default [`Limits`].
    pub fn new() -> Result<Self, Error> {
        Self::with_limits(Limits::default())
    }

    /// A client with other limits. It fails if one of them is out of range.
    pub fn with_limits(limits: Limits) -> Result<Self, Error> {
        // A client may live long, and a server that was down may come back.
        let http = http::Client::new(http::Settings { gives_up_ports: false, ..limits.http()? });
        let settings = SourceSettings { exact_floats: true, ..limits.sources() };
        Ok(Self { http: http.map_err(Error::invalid)?.into(), settings })
    }

    /// The complete answer of the endpoint at the URL `endpoint` to a `SELECT`, `ASK`, `CONSTRUCT`
    /// or `DESCRIBE` query. A login in the URL is sent to that server alone, and is in no error.
    pub async fn query(&self, endpoint: &str, sparql: &str) -> Result<Answer, Error> {
        let (sources, endpoint, text) = (
            self.sources()?,
            endpoint.to_owned(),
            sparql.trim_start_matches('\u{feff}').to_owned(),
        );
        on_own_threads(async move || {
            let query = parse_query(&text)
                .map_err(|error| Error::Invalid(error.message_with_line(&text)))?;
            let fetched = remote_query::fetch(&endpoint, &text, query, &sources).await;
            let fetched = fetched.map_err(Error::of_graphs)?;
            fetched.evaluation.collect(fetched.query).map_err(Error::failed)
        })
        .await
    }

    /// Sources with an empty journal, so that no answer comes from an earlier call.
    pub(super) fn sources(&self) -> Result<Arc<Sources>, Error> {
        let journal = Journal::temporary(JournalMode::Fresh).map_err(Error::failed)?;
        Ok(Sources::new(self.http.clone(), journal, Locator::default(), self.settings.clone()))
    }
}
