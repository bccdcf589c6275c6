//! Corese's extensions that existing rules use: options in a service's URL, `xt:load`, and the
//! report of a call.

use crate::query::Function;
use crate::rdf::terms::text_of;
use crate::system::fingerprint;
use oxigraph::model::{Literal, NamedNode, Term};
use serde_json::{Value, json};
use std::sync::Arc;

/// `xt:load`, and the same function under our own name.
pub(super) const LOAD: [&str; 2] = ["http://ns.inria.fr/sparql-extension/load", "urn:quadrat:load"];
const GET: &str = "http://ns.inria.fr/sparql-extension/get";
const SERVER: &str = "function://fr.inria.corese.core.extension.Reportserver";
const REPORT: &str = "function://fr.inria.corese.core.extension.Reportreport";
/// `?mode=report` in a service's URL binds a variable of this name and the service's number.
pub(super) const REPORT_VARIABLE: &str = "_service_report_";
const OPTIONS: [&str; 6] = ["mode", "loop", "retry", "limit", "method", "timeout"];

/// Whether `iri` is one of the functions of Corese that are supplied.
pub fn is_corese_function(iri: &str) -> bool {
    [LOAD[0], GET, SERVER, REPORT].contains(&iri)
}

/// Splits a service's URL into the endpoint's and Corese's options. The parameters that `own`,
/// a catalog's URL, has itself are no options.
pub(super) fn split_options<'u>(url: &'u str, own: Option<&str>) -> (String, Vec<&'u str>) {
    let is_option = |pair: &&str| OPTIONS.contains(&pair.split('=').next().unwrap_or_default());
    if let Some(own) = own
        && let Some(added) = url.strip_prefix(own)
        && (added.is_empty() || added.starts_with(['?', '&']))
    {
        let added: Vec<_> = added.split(['?', '&']).skip(1).collect();
        if added.iter().all(is_option) {
            return (own.into(), added);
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

/// What is told of a call.
#[derive(Clone)]
pub(super) struct Report {
    pub url: String,
    pub server: Option<String>,
}

impl Report {
    pub fn term(&self) -> Term {
        Literal::from(json!({ "url": self.url, "server": self.server }).to_string()).into()
    }
}

/// The functions. `report` is that of the latest call.
pub(super) fn functions(report: Option<&Report>) -> [(NamedNode, Function); 5] {
    let constant = |value: Option<Term>| -> Function { Arc::new(move |_| value.clone()) };
    let get = |terms: &[Term]| {
        let [json, key] = terms else { return None };
        let json: Value = serde_json::from_str(&text_of(json)).ok()?;
        Some(Literal::from(json.get(&*text_of(key))?.as_str()?).into())
    };
    let server = report.and_then(|report| report.server.clone());
    let load: Function = Arc::new(|terms| Some(document_graph(&text_of(terms.first()?))));
    [
        (LOAD[0], load.clone()),
        (LOAD[1], load),
        (GET, Arc::new(get)),
        (SERVER, constant(server.map(|name| Literal::from(name).into()))),
        (REPORT, constant(report.map(Report::term))),
    ]
    .map(|(iri, function)| (NamedNode::new_unchecked(iri), function))
}
