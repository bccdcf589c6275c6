//! Warnings about rules that run, but probably not as their author means.

use crate::federation::is_corese_function;
use crate::index::FUNCTIONS;
use crate::manifest::vocabulary::QD;
use crate::manifest::{Asset, AssetId, Diagnostic, Plan, Query, Severity};
use crate::query::coerces_argument;
use crate::sparql::Graphs;
use crate::sparql::algebra::{Node, in_scope};
use crate::system::nearest;
use itertools::Itertools;
use spargebra::algebra::{Expression, Function};
use spargebra::term::TermPattern;
use std::collections::{HashMap, HashSet};

/// The warnings about one query.
pub(super) fn query(asset: &Asset, query: &Query) -> Vec<Diagnostic> {
    let statement = &query.statement;
    let mut found = Vec::new();
    let mut warn = |message: String, remedy: &str, text: &str| {
        found.push(query.locate_text(
            Diagnostic::new(Severity::Warning, &asset.iri, message).remedy(remedy),
            text,
        ));
    };
    for repair in &statement.repairs {
        warn(format!("Corese's dialect: {repair}"), "write it in standard SPARQL", "");
    }
    if statement.services.iter().any(|body| body.matches_path()) {
        warn(
            "a path in `$match` does not lead from one named graph to another".into(),
            "write one `$match` for each step",
            "$match",
        );
    }
    for body in statement.services.iter().filter(|body| body.is_own()) {
        let seen = match body.sole_graphs(&statement.text) {
            Some(Graphs::Default) => {
                "the default graph, which is empty on some servers and holds their settings on others"
            }
            Some(_) => {
                "named graphs, which some servers do not have, and which may repeat a triple"
            }
            None => continue,
        };
        warn(
            format!("this pattern sees only {seen}"),
            "write each triple pattern as `$match(?s, ?p, ?o)`",
            "SERVICE",
        );
    }
    for (insert, delete, pattern) in statement.templates() {
        let bound = in_scope(pattern);
        let unbound = |term: &TermPattern| match term {
            TermPattern::Variable(v)
                if !bound.contains(v) && !v.as_str().starts_with("_service_report") =>
            {
                Some(v.clone())
            }
            _ => None,
        };
        let variables = [insert, delete]
            .into_iter()
            .flat_map(|template| template.iter().flatten().flatten().filter_map(unbound).unique());
        for variable in variables {
            let near = nearest(variable.as_str(), bound.iter().map(|v| v.as_str()));
            let remedy = near.map_or("bind it in the WHERE part".into(), |near| {
                format!("bind it in the WHERE part; the nearest that is bound is ?{near}")
            });
            warn(
                format!("no triple is written for the template's {variable}, which is never bound"),
                &remedy,
                &variable.to_string(),
            );
        }
    }
    for pattern in statement.form.patterns() {
        Node::Pattern(pattern).each(|node| match node {
            Node::Expression(Expression::FunctionCall(Function::Custom(name), _)) => {
                let (iri, own) = (name.as_str(), name.as_str().strip_prefix(QD));
                let local = prefixed_end(iri);
                if is_corese_function(iri) {
                    warn(
                        format!("Corese's dialect: the function {name}"),
                        "`qd:load` and `qd:server` do the same",
                        &local,
                    );
                } else if !own.is_some_and(|own| FUNCTIONS.contains(&own))
                    && !iri.starts_with("http://www.w3.org/2001/XMLSchema#")
                {
                    let near = own.and_then(|own| nearest(own, FUNCTIONS));
                    let remedy = near
                        .map_or("define it after the query, or correct its name".into(), |near| {
                            format!("the nearest is qd:{near}")
                        });
                    warn(
                        format!("there is no value for the unknown function {name}"),
                        &remedy,
                        &local,
                    );
                }
            }
            Node::Expression(call @ Expression::FunctionCall(function, _))
                if coerces_argument(call) =>
            {
                let message =
                    format!("Corese's dialect: what is not a string is given to {function}");
                warn(message, "put it in STR(...)", &function.to_string());
            }
            _ => {}
        });
    }
    found
}

/// How `iri` ends when it is written with a prefix.
fn prefixed_end(iri: &str) -> String {
    format!(":{}", iri.rsplit(['#', '/', ':']).next().unwrap_or_default())
}

/// The assets in the order in which they would run, each with the place of the last one that it
/// leads to.
fn run_order(
    plan: &Plan,
    id: AssetId,
    seen: &mut HashSet<AssetId>,
    order: &mut Vec<(AssetId, usize)>,
) {
    if !seen.insert(id) {
        return;
    }
    let asset = &plan.assets[id];
    asset.required.iter().for_each(|&required| run_order(plan, required, seen, order));
    let place = order.len();
    order.push((id, place));
    asset.next().into_iter().for_each(|next| run_order(plan, next, seen, order));
    order[place].1 = order.len() - 1;
}

/// Warns of each rule that reads what no earlier rule writes, and a later one does.
pub(super) fn order(plans: &[std::sync::Arc<Plan>; 3]) -> Vec<Diagnostic> {
    let mut steps: Vec<(&Asset, usize)> = Vec::new();
    for plan in plans {
        let (mut order, mut seen, before) = (Vec::new(), HashSet::new(), steps.len());
        plan.roots.iter().for_each(|&root| run_order(plan, root, &mut seen, &mut order));
        steps.extend(order.into_iter().map(|(id, last)| (&plan.assets[id], before + last)));
    }
    let mut first_writer = HashMap::new();
    for (place, (asset, _)) in steps.iter().enumerate() {
        for topic in asset.queries().iter().flat_map(|query| query.statement.writes()) {
            first_writer.entry(topic).or_insert(place);
        }
    }
    let mut found = Vec::new();
    for &(asset, last) in &steps {
        for query in asset.queries() {
            // A test may well ask whether what its own actions write is there already.
            let late = query.statement.reads().into_iter().find_map(|topic| {
                Some((*first_writer.get(&topic).filter(|&&place| place > last)?, topic))
            });
            if let Some((writer, topic)) = late {
                let message = format!(
                    "this rule reads {topic}, which is first written by the later rule {}",
                    steps[writer].0.iri
                );
                let warning = Diagnostic::new(Severity::Warning, &asset.iri, message)
                    .remedy("list that rule first, or name it in `kgi:requiredAssets`");
                found.push(query.locate_text(warning, &prefixed_end(topic.trim_end_matches('>'))));
            }
        }
    }
    found
}
