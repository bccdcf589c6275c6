//! The extensions of the Corese engine that existing rules use:
//!
//! - options in the URL of a `SERVICE`, such as `?mode=report`;
//! - `xt:load(iri)`, which gives a graph that holds a document;
//! - the report of a `SERVICE` call, and the functions that read it.

use crate::query::CustomFunction;
use crate::rdf::terms::text_of;
use crate::system::fingerprint;
use oxigraph::model::{Literal, NamedNode, Term};
use serde_json::{Value, json};
use std::sync::Arc;

const XT_LOAD: &str = "http://ns.inria.fr/sparql-extension/load";
const QD_LOAD: &str = "urn:quadrat:load";
/// `xt:load`, and the same function in quadrat's namespace.
pub(super) const LOAD_FUNCTIONS: [&str; 2] = [XT_LOAD, QD_LOAD];
/// `xt:get(json, key)` gives a string from a JSON object, such as a report.
const GET_FUNCTION: &str = "http://ns.inria.fr/sparql-extension/get";
/// Gives the server software that answered the latest call.
const SERVER_FUNCTION: &str = "function://fr.inria.corese.core.extension.Reportserver";
/// Gives the report of the latest call.
const REPORT_FUNCTION: &str = "function://fr.inria.corese.core.extension.Reportreport";
/// `?mode=report` in a service's URL binds a variable of this name and the service's number.
pub(super) const REPORT_VARIABLE_PREFIX: &str = "_service_report_";
/// The URL parameters that are meant for Corese, and are not sent to the endpoint.
const URL_OPTIONS: [&str; 6] = ["mode", "loop", "retry", "limit", "method", "timeout"];

/// Whether `iri` is one of Corese's functions that quadrat implements.
pub fn is_corese_function(iri: &str) -> bool {
    [XT_LOAD, GET_FUNCTION, SERVER_FUNCTION, REPORT_FUNCTION].contains(&iri)
}

/// Splits a service's URL into the endpoint's URL and Corese's options, each as `key=value`. The
/// parameters of `indexed_url`, the URL of the source that is being indexed, are never options.
pub(super) fn split_options<'u>(url: &'u str, indexed_url: Option<&str>) -> (String, Vec<&'u str>) {
    let is_option = |pair: &&str| URL_OPTIONS.contains(&pair.split('=').next().unwrap_or_default());
    if let Some(indexed_url) = indexed_url
        && let Some(added) = url.strip_prefix(indexed_url)
        && (added.is_empty() || added.starts_with(['?', '&']))
    {
        let added: Vec<_> = added.split(['?', '&']).skip(1).collect();
        if added.iter().all(is_option) {
            return (indexed_url.into(), added);
        }
    }
    let Some((path, query)) = url.split_once('?') else {
        return (url.into(), Vec::new());
    };
    let (options, kept): (Vec<_>, Vec<_>) = query.split('&').partition(is_option);
    (if kept.is_empty() { path.into() } else { format!("{path}?{}", kept.join("&")) }, options)
}

/// The graph in which `xt:load` puts the document `iri`.
pub(super) fn document_graph(iri: &str) -> Term {
    NamedNode::new_unchecked(format!("urn:quadrat:document:{:x}", fingerprint(&[iri]))).into()
}

/// The facts about a `SERVICE` call that a rule can read.
#[derive(Clone)]
pub(super) struct ServiceReport {
    pub url: String,
    /// The server software, if the endpoint names it.
    pub server: Option<String>,
}

impl ServiceReport {
    /// The report as a string of JSON.
    pub fn term(&self) -> Term {
        Literal::from(json!({ "url": self.url, "server": self.server }).to_string()).into()
    }
}

/// The implementations of the functions, with `report` as the report of the latest call. `xt:load`
/// only gives the name of the graph: the document is fetched before the evaluation.
pub(super) fn functions(report: Option<&ServiceReport>) -> [(NamedNode, CustomFunction); 5] {
    let constant = |value: Option<Term>| -> CustomFunction { Arc::new(move |_| value.clone()) };
    let get = |terms: &[Term]| {
        let [json, key] = terms else { return None };
        let json: Value = serde_json::from_str(&text_of(json)).ok()?;
        Some(Literal::from(json.get(&*text_of(key))?.as_str()?).into())
    };
    let server = report.and_then(|report| report.server.clone());
    let load: CustomFunction = Arc::new(|terms| Some(document_graph(&text_of(terms.first()?))));
    [
        (XT_LOAD, load.clone()),
        (QD_LOAD, load),
        (GET_FUNCTION, Arc::new(get)),
        (SERVER_FUNCTION, constant(server.map(|name| Literal::from(name).into()))),
        (REPORT_FUNCTION, constant(report.map(ServiceReport::term))),
    ]
    .map(|(iri, function)| (NamedNode::new_unchecked(iri), function))
}
