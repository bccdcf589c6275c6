//! Which program an endpoint runs. A proxy may hide its name, so its behaviour counts too.

use super::Endpoint;
use super::scope::Scope;
use crate::rdf::terms::text_of;
use crate::source::failure::{Failure, FailureKind};

/// The makes, in lower case, that are known to say so when they run out of time.
const CANDID: [&str; 5] = ["virtuoso", "oxigraph", "fuseki", "qlever", "quadrat"];
/// Only Virtuoso has this function. It needs no data.
const BUILT_IN: &str = "SELECT (<bif:length>(\"quadrat\") AS ?n) WHERE { }";

/// The make that a `Server` header names, if it reports its time-outs.
pub(super) fn candid_make(server: Option<&str>) -> Option<&'static str> {
    let server = server?.to_ascii_lowercase();
    CANDID.into_iter().find(|make| server.contains(make))
}

impl Endpoint {
    pub async fn is_virtuoso(&self) -> Result<bool, Failure> {
        if let Some(make) = candid_make(self.server().await?.as_deref()) {
            return Ok(make == CANDID[0]);
        }
        match self.ask_in(Scope::WHOLE, BUILT_IN, None, true).await {
            Ok(answer) => {
                Ok(answer.rows.rows.iter().flatten().flatten().any(|n| text_of(n) == "7"))
            }
            Err(failure)
                if matches!(
                    failure.kind,
                    FailureKind::Unsupported
                        | FailureKind::HttpStatus
                        | FailureKind::Malformed
                        | FailureKind::Html
                ) =>
            {
                Ok(false)
            }
            Err(failure) => Err(failure),
        }
    }
}
