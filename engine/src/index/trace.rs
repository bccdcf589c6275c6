//! The EARL trace of each query, for the graph `kgi:Logs`.

use crate::http::without_secrets;
use crate::manifest::{AssetId, Plan};
use crate::rdf::Quads;
use crate::rdf::prefixes::KGI;
use crate::sparql::Binding;
use crate::system::fingerprint;
use oxigraph::model::vocab::xsd;
use oxigraph::model::{BlankNode, Literal, NamedNode, NamedNodeRef, Term};
use oxsdatatypes::DateTime;
use std::sync::Arc;

pub const LOGS: NamedNodeRef<'_> = NamedNodeRef::new_unchecked("http://ns.inria.fr/kg/index#Logs");
const EARL: &str = "http://www.w3.org/ns/earl#";
const PROV: &str = "http://www.w3.org/ns/prov#";
const MAX_INFO: usize = 2000;

/// One query that was run.
pub(super) struct Trace {
    /// The entry that it belongs to.
    pub entry: AssetId,
    /// The asset that holds it, and its number there.
    pub query: (AssetId, usize),
    pub started: DateTime,
    pub ended: DateTime,
    /// Why it failed, if it did.
    pub info: Option<String>,
}

/// The traces of one endpoint in one phase. They become quads only when those are wanted.
pub(super) struct Traces {
    pub plan: Arc<Plan>,
    pub endpoint: NamedNode,
    pub list: Vec<Trace>,
    /// Rules find a trace by its test's own IRI.
    pub are_read_by_rules: bool,
}

/// The present, to the millisecond.
pub(super) fn now() -> DateTime {
    let text = DateTime::now().to_string();
    let short = text
        .split_once('.')
        .map(|(whole, fraction)| format!("{whole}.{:.3}Z", fraction.trim_end_matches('Z')));
    short.unwrap_or(text).parse().unwrap_or_else(|_| DateTime::now())
}

impl Traces {
    pub fn quads(&self) -> Quads {
        let mut quads = Quads::default();
        let logs = quads.intern(LOGS);
        for trace in &self.list {
            let (asset, number) = trace.query;
            let owner = &self.plan.assets[asset];
            let endpoint = match &owner.role {
                crate::manifest::Role::Action(action) => action.endpoint.as_ref(),
                _ => None,
            };
            let sent = Binding(endpoint.unwrap_or(&self.endpoint))
                .source(&owner.queries()[number].statement.text);
            let seed = fingerprint(&[
                self.endpoint.as_str(),
                &owner.iri,
                &format!("{asset} {number} {}", trace.started),
            ]);
            let [node, result] =
                [seed, seed ^ 1].map(|id| quads.intern(BlankNode::new_from_unique_id(id)));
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
            add(logs, iri(KGI, "trace"), BlankNode::new_from_unique_id(seed).into());
            add(node, iri(EARL, "subject"), self.endpoint.clone().into());
            let test = &self.plan.assets[trace.entry].iri;
            let test = if self.are_read_by_rules {
                without_secrets(test)
            } else {
                self.plan.public_iri(test)
            };
            add(node, iri(EARL, "test"), iri(&test, ""));
            add(node, iri(PROV, "startedAtTime"), time(trace.started));
            add(node, iri(PROV, "endedAtTime"), time(trace.ended));
            add(node, iri(EARL, "result"), BlankNode::new_from_unique_id(seed ^ 1).into());
            add(
                result,
                iri(EARL, "outcome"),
                iri(EARL, if trace.info.is_some() { "failed" } else { "passed" }),
            );
            add(result, iri(KGI, "sentQuery"), Literal::from(without_secrets(&sent)).into());
            add(result, iri(PROV, "generatedAtTime"), time(trace.ended));
            // PROV-O has no such property, but queries written for IndeGx ask for it.
            add(result, iri(PROV, "wasGeneratedAtTime"), time(trace.ended));
            if let Some(info) = &trace.info {
                let info = serde_json::Value::from(info.chars().take(MAX_INFO).collect::<String>());
                add(result, iri(EARL, "info"), Literal::from(info.to_string()).into());
            }
        }
        quads
    }
}
