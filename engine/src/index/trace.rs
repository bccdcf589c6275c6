//! Records a *trace* of each query that a rule ran: its text, its start and end, and whether it
//! failed. The index has the traces in the graph `kgi:Logs`, in the EARL vocabulary, as IndeGx's
//! has.

use crate::http::without_secrets;
use crate::manifest::{AssetId, Plan, Role};
use crate::rdf::Quads;
use crate::rdf::prefixes::KGI;
use crate::sparql::EndpointBinding;
use crate::system::fingerprint;
use oxigraph::model::vocab::xsd;
use oxigraph::model::{BlankNode, Literal, NamedNode, NamedNodeRef, Term};
use oxsdatatypes::DateTime;
use std::sync::Arc;

/// The graph of the traces.
pub const LOGS: NamedNodeRef<'_> = NamedNodeRef::new_unchecked("http://ns.inria.fr/kg/index#Logs");
const EARL: &str = "http://www.w3.org/ns/earl#";
const PROV: &str = "http://www.w3.org/ns/prov#";
/// The reason for a failure is cut to this length.
const MAX_REASON_CHARS: usize = 2000;

/// One query that was run.
pub(super) struct Trace {
    /// The manifest entry that the query ran for, which is the trace's `earl:test`.
    pub entry: AssetId,
    /// The test or action that holds the query, and the query's index there.
    pub query: (AssetId, usize),
    pub started: DateTime,
    pub ended: DateTime,
    /// `None` if the query succeeded.
    pub failure_reason: Option<String>,
}

/// The traces of one endpoint in one phase. They are converted to quads only when needed.
pub(super) struct Traces {
    pub plan: Arc<Plan>,
    pub endpoint: NamedNode,
    pub list: Vec<Trace>,
    /// Rules query these traces, so `earl:test` has to be the IRI that rules know the entry by, and
    /// not its public form.
    pub are_read_by_rules: bool,
}

/// The current time, truncated to milliseconds.
pub(super) fn now() -> DateTime {
    let text = DateTime::now().to_string();
    let truncated = text.split_once('.').map(|(up_to_seconds, fraction)| {
        format!("{up_to_seconds}.{:.3}Z", fraction.trim_end_matches('Z'))
    });
    truncated.unwrap_or(text).parse().unwrap_or_else(|_| DateTime::now())
}

impl Traces {
    /// The traces as quads in [`LOGS`].
    pub fn quads(&self) -> Quads {
        let mut quads = Quads::default();
        let logs = quads.intern(LOGS);
        for trace in &self.list {
            let (asset_id, query_index) = trace.query;
            let asset = &self.plan.assets[asset_id];
            let endpoint = match &asset.role {
                Role::Action(action) => action.endpoint.as_ref(),
                _ => None,
            };
            let query_text = EndpointBinding(endpoint.unwrap_or(&self.endpoint))
                .bind_rule_text(&asset.queries()[query_index].statement.text);
            let node_id = fingerprint(&[
                self.endpoint.as_str(),
                &asset.iri,
                &format!("{asset_id} {query_index} {}", trace.started),
            ]);
            let [assertion, result] =
                [node_id, node_id ^ 1].map(|id| quads.intern(BlankNode::new_from_unique_id(id)));
            let iri = |namespace: &str, name: &str| {
                Term::from(NamedNode::new_unchecked([namespace, name].concat()))
            };
            let time = |time: DateTime| {
                Term::from(Literal::new_typed_literal(time.to_string(), xsd::DATE_TIME))
            };
            let mut add = |subject, property: Term, object: Term| {
                let quad = [subject, quads.intern(property), quads.intern(object), logs];
                quads.push_ids(quad);
            };
            add(logs, iri(KGI, "trace"), BlankNode::new_from_unique_id(node_id).into());
            add(assertion, iri(EARL, "subject"), self.endpoint.clone().into());
            let test = &self.plan.assets[trace.entry].iri;
            let test = if self.are_read_by_rules {
                without_secrets(test)
            } else {
                self.plan.public_iri(test)
            };
            add(assertion, iri(EARL, "test"), iri(&test, ""));
            add(assertion, iri(PROV, "startedAtTime"), time(trace.started));
            add(assertion, iri(PROV, "endedAtTime"), time(trace.ended));
            add(assertion, iri(EARL, "result"), BlankNode::new_from_unique_id(node_id ^ 1).into());
            add(
                result,
                iri(EARL, "outcome"),
                iri(EARL, if trace.failure_reason.is_some() { "failed" } else { "passed" }),
            );
            add(result, iri(KGI, "sentQuery"), Literal::from(without_secrets(&query_text)).into());
            add(result, iri(PROV, "generatedAtTime"), time(trace.ended));
            // PROV-O has no such property, but queries written for IndeGx ask for it.
            add(result, iri(PROV, "wasGeneratedAtTime"), time(trace.ended));
            if let Some(failure_reason) = &trace.failure_reason {
                let failure_reason = serde_json::Value::from(
                    failure_reason.chars().take(MAX_REASON_CHARS).collect::<String>(),
                );
                add(result, iri(EARL, "info"), Literal::from(failure_reason.to_string()).into());
            }
        }
        quads
    }
}
