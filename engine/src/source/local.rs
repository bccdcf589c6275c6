//! A file or a store that is queried like an endpoint.

use super::{Facts, Fetch, NamedBy, Select, Selected, Sources};
use crate::http::{Caller, Failure, Kind};
use crate::store::{Budget, Dialect, Evaluation, EvaluationError, Recovery, Store, compute};
use spargebra::{Query, SparqlParser};
use std::sync::Arc;
use tokio::sync::OnceCell;

pub(super) struct Local {
    sources: Arc<Sources>,
    files: Vec<String>,
    /// For each file, unpacked, in place of the usual limit.
    max_bytes: Option<u64>,
    named_by: NamedBy,
    caller: Caller,
    dialect: Dialect,
    store: OnceCell<Result<Arc<Store>, Failure>>,
}

impl Local {
    pub fn files(
        sources: Arc<Sources>,
        files: Vec<String>,
        named_by: NamedBy,
        max_bytes: Option<u64>,
    ) -> Self {
        Self {
            sources,
            files,
            max_bytes,
            named_by,
            caller: Caller::default(),
            dialect: Dialect::Standard,
            store: OnceCell::new(),
        }
    }

    pub fn ready(
        sources: Arc<Sources>,
        store: Result<Arc<Store>, Failure>,
        dialect: Dialect,
    ) -> Self {
        Self {
            dialect,
            store: OnceCell::from(store),
            ..Self::files(sources, Vec::new(), NamedBy::User, None)
        }
    }

    pub fn is_given_up(&self) -> bool {
        matches!(self.store.get(), Some(Err(_)))
    }

    pub fn facts(&self) -> Facts {
        Facts { requests: self.caller.requests(), ..Facts::default() }
    }

    pub async fn open(&self) -> Result<Arc<Store>, Failure> {
        self.store.get_or_init(|| self.read()).await.clone()
    }

    async fn read(&self) -> Result<Arc<Store>, Failure> {
        let mut store = Store::default();
        for iri in &self.files {
            let fetch = Fetch {
                caller: Some(&self.caller),
                max_bytes: self.max_bytes,
                ..Fetch::by(self.named_by)
            };
            let content = self.sources.content(iri, fetch).await?;
            store = compute(move || {
                let document = content.parse(Recovery::Stop)?;
                if let Some(fault) = document.faults.first() {
                    // Figures from a part of the file would be wrong.
                    return Err(Failure::new(Kind::File, format!("{}, {fault}", content.name())));
                }
                match store.is_empty() {
                    true => store = document.quads.into(),
                    false => store.insert(document.quads),
                }
                Ok(store)
            })
            .await?;
        }
        Ok(Arc::new(store))
    }

    pub async fn select(&self, select: &Select) -> Result<Selected, Failure> {
        let store = self.open().await?;
        let unsupported = |message: String| Failure::new(Kind::Unsupported, message);
        let query = SparqlParser::new().parse_query(&select.text(select.limit));
        let Query::Select { pattern, base_iri, .. } =
            query.map_err(|e| unsupported(e.to_string()))?
        else {
            return Err(unsupported("not a SELECT query".into()));
        };
        let budget = Budget {
            time: select.timeout.unwrap_or(self.sources.client.settings().timeout),
            rows: self.sources.settings.max_rows,
            bytes: Budget::default().bytes + 200 * store.len(),
        };
        let mut evaluation = Evaluation::new(store, self.dialect, budget);
        evaluation.base_iri = base_iri;
        let variables = select.variables.clone();
        match compute(move || evaluation.rows(pattern, &variables)).await {
            Ok(rows) => Ok(Selected::new(rows.rows, select.limit)),
            Err(EvaluationError::Query(message)) => Err(unsupported(message)),
            Err(EvaluationError::Rows(limit)) => Err(super::too_many_rows(limit)),
            Err(error @ EvaluationError::Time(_)) => {
                Err(Failure::new(Kind::Timeout, format!("the query {error}")))
            }
            Err(error) => Err(Failure::new(Kind::TooLarge, format!("the query {error}"))),
        }
    }
}
