//! The SPARQL extension functions in the `qd:` namespace, through which a rule learns how the run
//! has gone so far, such as `qd:verdict()` and `qd:failed(rule)`.

use super::summary::{Problem, RunProblem, Verdict};
use crate::manifest::Plan;
use crate::manifest::vocabulary::QD;
use crate::query::CustomFunction;
use crate::rdf::terms::text_of;
use crate::source::Source;
use itertools::Itertools;
use oxigraph::model::{Literal, NamedNode, Term};
use std::sync::Arc;

/// The local names of all functions in the `qd:` namespace. This file defines all but `load`, which
/// `federation` resolves.
pub const NAMES: [&str; 8] =
    ["version", "verdict", "problems", "server", "rowCap", "dump", "failed", "load"];

/// The verdict on `source`, given the `problems` that the rules have had with it.
pub(super) async fn verdict(source: &Source, problems: &[Problem]) -> Verdict {
    match source.connect().await {
        Err(_) => Verdict::Unreachable,
        Ok(_) if problems.is_empty() => Verdict::Complete,
        Ok(_) => Verdict::Partial,
    }
}

/// The functions, with the values that they have at this point of the run.
///
/// `source` is the endpoint or dump being indexed, and `problems` are those that rules had with it.
/// Outside the main phase `source` is `None`, and the functions about it are unbound.
pub(super) async fn current(
    plan: &Plan,
    source: Option<&Source>,
    problems: &[Problem],
    run_problems: &[RunProblem],
    dump_urls: &[String],
) -> Vec<(NamedNode, CustomFunction)> {
    let values = match source {
        Some(source) => SourceValues::new(plan, source, problems, dump_urls).await,
        None => SourceValues::default(),
    };
    let all_problems = run_problems.iter().map(|keyed| &keyed.problem).chain(problems);
    let failed_rules = all_problems.map(|problem| problem.rule.clone()).collect();
    let functions = [
        ("version", constant(non_empty_literal(env!("CARGO_PKG_VERSION").into()))),
        ("verdict", constant(values.verdict)),
        ("problems", constant(values.problems)),
        ("server", constant(values.server)),
        ("rowCap", constant(values.row_cap)),
        ("dump", constant(values.dump)),
        ("failed", failed(failed_rules)),
    ];
    functions
        .map(|(name, function)| (NamedNode::new_unchecked([QD, name].concat()), function))
        .into()
}

/// The values of the functions that describe the source being indexed. `None` is unbound.
#[derive(Default)]
struct SourceValues {
    verdict: Option<Term>,
    problems: Option<Term>,
    server: Option<Term>,
    row_cap: Option<Term>,
    dump: Option<Term>,
}

impl SourceValues {
    async fn new(plan: &Plan, source: &Source, problems: &[Problem], dump_urls: &[String]) -> Self {
        let line =
            |problem: &Problem| format!("{}: {}", plan.public_iri(&problem.rule), problem.message);
        let (server, problem_lines) = match source.connect().await {
            Ok(server) => (server, problems.iter().map(line).join("\n")),
            Err(failure) => (None, failure.message),
        };
        Self {
            verdict: non_empty_literal(verdict(source, problems).await.to_string()),
            problems: non_empty_literal(problem_lines),
            server: server.and_then(non_empty_literal),
            row_cap: source.stats().row_cap.map(|rows| Literal::from(rows as i64).into()),
            dump: non_empty_literal(dump_urls.join(" ")),
        }
    }
}

fn non_empty_literal(text: String) -> Option<Term> {
    (!text.is_empty()).then(|| Literal::from(text).into())
}

/// A function that ignores its arguments and returns `value`.
fn constant(value: Option<Term>) -> CustomFunction {
    Arc::new(move |_: &[Term]| value.clone())
}

/// `qd:failed(iri)`: whether one of `failed_rules` is `iri`, or is in the file or folder `iri`.
fn failed(failed_rules: Vec<String>) -> CustomFunction {
    Arc::new(move |arguments: &[Term]| {
        let iri = text_of(arguments.first()?);
        let is_within = |rule: &String| {
            rule.strip_prefix(&*iri)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with(['#', '/']))
        };
        Some(Literal::from(failed_rules.iter().any(is_within)).into())
    })
}
