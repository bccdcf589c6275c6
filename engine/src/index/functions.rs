//! The functions through which rules learn what the engine knows about the endpoint.

use super::summary::{Problem, Verdict};
use super::walk::Shared;
use crate::manifest::Plan;
use crate::manifest::vocabulary::QD;
use crate::query::Function;
use crate::rdf::terms::text_of;
use crate::source::Source;
use itertools::Itertools;
use oxigraph::model::{Literal, NamedNode, Term};
use std::sync::Arc;

/// The names of all functions in our namespace, those without arguments first.
pub const NAMES: [&str; 8] =
    ["version", "verdict", "problems", "server", "rowCap", "dump", "failed", "load"];

pub(super) async fn verdict(source: &Source, problems: &[Problem]) -> Verdict {
    match source.reach().await {
        Err(_) => Verdict::Unreachable,
        Ok(_) if problems.is_empty() => Verdict::Complete,
        Ok(_) => Verdict::Partial,
    }
}

/// Each function, with the value that it has now. Outside the main phase there is no `source`.
pub(super) async fn current(
    plan: &Plan,
    source: Option<&Source>,
    problems: &[Problem],
    shared: &[Shared],
    dump: &[String],
) -> Vec<(NamedNode, Function)> {
    let rules = shared
        .iter()
        .map(|(_, problem)| problem)
        .chain(problems)
        .map(|problem| problem.rule.clone())
        .collect_vec();
    let text = |text: String| (!text.is_empty()).then(|| Literal::from(text).into());
    let mut values: [Option<Term>; 6] = Default::default();
    values[0] = text(env!("CARGO_PKG_VERSION").into());
    if let Some(source) = source {
        let (server, unreached) = match source.reach().await {
            Ok(server) => (server, None),
            Err(failure) => (None, Some(failure.message)),
        };
        values[1] = text(verdict(source, problems).await.to_string());
        values[2] = text(unreached.unwrap_or_else(|| {
            problems
                .iter()
                .map(|p| format!("{}: {}", plan.public_iri(&p.rule), p.message))
                .join("\n")
        }));
        values[3] = server.and_then(text);
        values[4] = source.facts().row_cap.map(|rows| Literal::from(rows as i64).into());
        values[5] = text(dump.join(" "));
    }
    let function = |(name, value): (&str, Option<Term>)| {
        (
            NamedNode::new_unchecked([QD, name].concat()),
            Arc::new(move |_: &[Term]| value.clone()) as Function,
        )
    };

    let failed = move |terms: &[Term]| {
        let rule = text_of(terms.first()?);
        let is_it = |failed: &String| {
            failed
                .strip_prefix(&*rule)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with(['#', '/']))
        };
        Some(Literal::from(rules.iter().any(is_it)).into())
    };
    let failed = (NamedNode::new_unchecked([QD, "failed"].concat()), Arc::new(failed) as Function);
    NAMES.into_iter().zip(values).map(function).chain([failed]).collect()
}
