//! The warnings of `quadrat rules check` about rules that run, but probably not as their author
//! means. Corese is the SPARQL engine of the older indexer IndeGx, whose non-standard dialect
//! quadrat accepts.

use crate::federation::is_corese_function;
use crate::index::FUNCTIONS;
use crate::manifest::vocabulary::QD;
use crate::manifest::{Asset, AssetId, Diagnostic, Plan, Query, Severity};
use crate::query::coerces_argument;
use crate::sparql::algebra::{Node, in_scope};
use crate::sparql::{DataGraphs, Statement};
use crate::system::closest_match;
use itertools::Itertools;
use spargebra::algebra::{Expression, Function};
use spargebra::term::TermPattern;
use std::collections::{HashMap, HashSet};

/// The warnings about one `query` of the rule `asset`.
pub(super) fn check_query(asset: &Asset, query: &Query) -> Vec<Diagnostic> {
    let statement = &query.statement;
    let mut warnings = Vec::new();
    // The warning points at the first occurrence of `text` in the query.
    let mut warn = |message: String, remedy: &str, text: &str| {
        warnings.push(query.locate_text(
            Diagnostic::new(Severity::Warning, &asset.iri, message).remedy(remedy),
            text,
        ));
    };
    for repair in &statement.repairs {
        warn(format!("Corese's dialect: {repair}"), "write it in standard SPARQL", "");
    }
    if statement.services.iter().any(|body| body.has_multi_step_match()) {
        warn(
            "a path in `$match` does not lead from one named graph to another".into(),
            "write one `$match` for each step",
            "$match",
        );
    }
    for body in statement.services.iter().filter(|body| body.targets_indexed_source()) {
        let visible = match body.only_graphs_read(&statement.text) {
            Some(DataGraphs::Default) => {
                "the default graph, which is empty on some servers and holds their settings on others"
            }
            Some(_) => {
                "named graphs, which some servers do not have, and which may repeat a triple"
            }
            None => continue,
        };
        warn(
            format!("this pattern sees only {visible}"),
            "write each triple pattern as `$match(?s, ?p, ?o)`",
            "SERVICE",
        );
    }
    check_templates(statement, &mut warn);
    check_functions(statement, &mut warn);
    warnings
}

/// Calls `warn` for each variable of an `INSERT` or `DELETE` template that is never bound.
fn check_templates(statement: &Statement, warn: &mut impl FnMut(String, &str, &str)) {
    for (insert, delete, pattern) in statement.templates() {
        let bound = in_scope(pattern);
        let unbound = |term: &TermPattern| match term {
            TermPattern::Variable(variable)
                if !bound.contains(variable)
                    && !variable.as_str().starts_with("_service_report") =>
            {
                Some(variable.clone())
            }
            _ => None,
        };
        let variables = [insert, delete]
            .into_iter()
            .flat_map(|template| template.iter().flatten().flatten().filter_map(unbound).unique());
        for variable in variables {
            let suggestion =
                closest_match(variable.as_str(), bound.iter().map(|variable| variable.as_str()));
            let remedy = suggestion.map_or("bind it in the WHERE part".into(), |suggestion| {
                format!("bind it in the WHERE part; the nearest that is bound is ?{suggestion}")
            });
            warn(
                format!("no triple is written for the template's {variable}, which is never bound"),
                &remedy,
                &variable.to_string(),
            );
        }
    }
}

/// Calls `warn` for each function call that is unknown, or works only in Corese's dialect.
fn check_functions(statement: &Statement, warn: &mut impl FnMut(String, &str, &str)) {
    for pattern in statement.form.patterns() {
        Node::Pattern(pattern).for_each(|node| match node {
            Node::Expression(Expression::FunctionCall(Function::Custom(name), _)) => {
                let iri = name.as_str();
                let quadrat_name = iri.strip_prefix(QD);
                let local = prefixed_suffix(iri);
                if is_corese_function(iri) {
                    warn(
                        format!("Corese's dialect: the function {name}"),
                        "`qd:load` and `qd:server` do the same",
                        &local,
                    );
                } else if !quadrat_name
                    .is_some_and(|quadrat_name| FUNCTIONS.contains(&quadrat_name))
                    && !iri.starts_with("http://www.w3.org/2001/XMLSchema#")
                {
                    let suggestion = quadrat_name
                        .and_then(|quadrat_name| closest_match(quadrat_name, FUNCTIONS));
                    let remedy = suggestion.map_or(
                        "define it after the query, or correct its name".into(),
                        |suggestion| format!("the nearest is qd:{suggestion}"),
                    );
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
}

/// `:` and the local name of `iri`, by which a prefixed name can be found in a query.
fn prefixed_suffix(iri: &str) -> String {
    format!(":{}", iri.rsplit(['#', '/', ':']).next().unwrap_or_default())
}

/// A rule, in the list of all rules in the order in which they would run.
struct Step<'a> {
    asset: &'a Asset,
    /// The position in that list of the last rule that this one leads to.
    last_descendant: usize,
}

/// Appends to `steps` the rules that the asset `id` requires, the asset itself, and the rules that
/// it leads to. Rules in `visited` are skipped.
fn add_steps<'a>(
    plan: &'a Plan,
    id: AssetId,
    visited: &mut HashSet<AssetId>,
    steps: &mut Vec<Step<'a>>,
) {
    if !visited.insert(id) {
        return;
    }
    let asset = &plan.assets[id];
    for &required in &asset.required {
        add_steps(plan, required, visited, steps);
    }
    let position = steps.len();
    steps.push(Step { asset, last_descendant: position });
    for next in asset.successors() {
        add_steps(plan, next, visited, steps);
    }
    steps[position].last_descendant = steps.len() - 1;
}

/// Warns of each rule that reads a property or a class which only a later rule writes.
pub(super) fn check_order(plans: &[std::sync::Arc<Plan>; 3]) -> Vec<Diagnostic> {
    let mut steps = Vec::new();
    for plan in plans {
        let mut visited = HashSet::new();
        for &root in &plan.roots {
            add_steps(plan, root, &mut visited, &mut steps);
        }
    }
    let mut first_writer = HashMap::new();
    for (position, Step { asset, .. }) in steps.iter().enumerate() {
        for term in asset.queries().iter().flat_map(|query| query.statement.vocabulary_inserted()) {
            first_writer.entry(term).or_insert(position);
        }
    }
    let mut warnings = Vec::new();
    for &Step { asset, last_descendant } in &steps {
        for query in asset.queries() {
            // A test may well ask whether what its own actions write is there already.
            let late = query.statement.vocabulary_read().into_iter().find_map(|term| {
                Some((
                    *first_writer.get(&term).filter(|&&position| position > last_descendant)?,
                    term,
                ))
            });
            if let Some((writer, term)) = late {
                let message = format!(
                    "this rule reads {term}, which is first written by the later rule {}",
                    steps[writer].asset.iri
                );
                let warning = Diagnostic::new(Severity::Warning, &asset.iri, message)
                    .remedy("list that rule first, or name it in `kgi:requiredAssets`");
                warnings
                    .push(query.locate_text(warning, &prefixed_suffix(term.trim_end_matches('>'))));
            }
        }
    }
    warnings
}
