//! Property tests of the query planner. On random data and random patterns, quadrat's local
//! evaluation has to give the same result as Oxigraph with its optimiser turned off.

use super::properties::{
    check_property, context, nested_groups, triple_pattern, turtle_data, variable,
};
use super::server::PREFIXES;
use crate::federation;
use crate::graphs::OpenedStore;
use crate::query::{Budget, Dialect, Evaluation};
use crate::rdf::Quads;
use crate::sparql::{ParseOptions, Statement};
use crate::store::{Dataset, Store};
use itertools::Itertools;
use oxigraph::io::{RdfFormat, RdfParser};
use oxigraph::sparql::QueryResults;
use oxigraph::sparql::SparqlEvaluator;
use proptest::prelude::*;
use spargebra::SparqlParser;
use std::sync::Arc;

/// Generates a group of two to six operands for the planner to reorder: `GRAPH` patterns, nested
/// groups, filters and `OPTIONAL`s. A `BIND` may follow them.
fn pattern() -> impl Strategy<Value = String> {
    let in_graph = |(graph, triple)| format!("GRAPH {graph} {{ {triple} }}");
    let leaf = (prop::sample::select(&[":g", ":g", ":h", "?g"][..]), triple_pattern())
        .prop_map(in_graph)
        .boxed();
    let values = prop::collection::vec(prop::sample::select(&["?b", "?c", "?d", "?e"][..]), 3..6);
    let ordered = (prop::sample::select(&[":g", "?g"][..]), values).prop_map(|(graph, values)| {
        let filters =
            values.iter().tuple_windows().map(|(a, b)| format!("FILTER(STR({a}) > STR({b}))"));
        format!("GRAPH {graph} {{ ?a :p0 {} }} {}", values.join(", "), filters.format(" "))
    });
    let operand = prop_oneof![
        10 => leaf.clone(),
        2 => ordered,
        2 => nested_groups(leaf.clone(), 2).prop_map(|group| format!("{{ {group} }}")),
        2 => (variable(), variable()).prop_map(|(a, b)| format!("FILTER(STR({a}) < STR({b}))")),
        1 => variable().prop_map(|v| format!("FILTER(!BOUND({v}) || {v} != :r1)")),
        2 => variable().prop_map(|v| format!("FILTER({v} IN (:r0, :r2, :r0))")),
        1 => leaf.clone().prop_map(|leaf| format!("FILTER NOT EXISTS {{ {leaf} }}")),
        1 => leaf.prop_map(|leaf| format!("OPTIONAL {{ {leaf} }}")),
    ];
    let last = prop::option::of(variable().prop_map(|v| format!("BIND(STR({v}) AS ?text)")));
    (prop::collection::vec(operand, 2..7), last)
        .prop_map(|(operands, last)| operands.into_iter().chain(last).join(" "))
}

#[test]
fn planning_changes_no_result() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let columns = prop::sample::subsequence(&["?a", "?b", "?c", "?e", "?g", "?text"][..], 0..3);
    check_property(
        (turtle_data(), turtle_data(), pattern(), columns),
        |(g, h, pattern, columns)| {
            let [subject, object] = [0, 1].map(|i| columns.get(i).unwrap_or(&":any"));
            let update = format!(
                "{PREFIXES} INSERT DATA {{ GRAPH :g {{ {g} }} GRAPH :h {{ {h} }} }} ;
            INSERT {{ {subject} :with {object} . :some :value {subject} }} WHERE {{ {pattern} }}"
            );
            let expected = oxigraph::store::Store::new().unwrap();
            let evaluator = SparqlEvaluator::new().without_optimizations();
            evaluator.parse_update(&update).unwrap().on_store(&expected).execute().unwrap();
            let statement = Statement::parse(&update, ParseOptions::default()).unwrap();
            let mut store = Arc::default();
            let outcome = runtime.block_on(async {
                federation::run_action(&statement, &mut store, &context()).await
            });
            prop_assert!(outcome.faults.is_empty(), "{:?}", outcome.faults);
            let [actual, expected] =
                [store.quads().into_quads().collect_vec(), expected.iter().try_collect().unwrap()]
                    .map(|quads| {
                        quads
                            .iter()
                            .filter(|quad| quad.graph_name.is_default_graph())
                            .map(|quad| quad.to_string())
                            .sorted()
                            .collect_vec()
                    });
            prop_assert_eq!(actual, expected);
            Ok(())
        },
    );
}

/// Generates a pattern with property paths and nested `GRAPH`s, and an equivalent reference pattern
/// that avoids the constructs that Oxigraph gets wrong.
fn patterns_with_paths() -> impl Strategy<Value = (String, String)> {
    let graph = || prop::sample::select(&[":g", ":h", "?g"][..]);
    let path = (variable(), variable(), 0..4).prop_map(|(a, b, kind)| match kind {
        0 => (format!("{a} :p0|:p1 {b}"), format!("{{ {a} :p0 {b} }} UNION {{ {a} :p1 {b} }}")),
        1 => (format!("{a} :p0/^:p1 {b}"), format!("{a} :p0 [ ^:p1 {b} ]")),
        2 => (format!("{a} :p0+ {b}"), format!("{a} :p0+ {b}")),
        _ => (format!("{a} !:p0 {b}"), format!("{a} !:p0 {b}")),
    });
    let in_graph =
        (prop::sample::select(&[":g", ":h"][..]), path).prop_map(|(graph, (tested, reference))| {
            (format!("GRAPH {graph} {{ {tested} }}"), format!("GRAPH {graph} {{ {reference} }}"))
        });
    let nested =
        (graph(), triple_pattern(), graph(), triple_pattern()).prop_map(|(outer, a, inner, b)| {
            (
                format!("GRAPH {outer} {{ {a} GRAPH {inner} {{ {b} }} }}"),
                format!("GRAPH {outer} {{ {a} }} GRAPH {inner} {{ {b} }}"),
            )
        });
    (prop::collection::vec(prop_oneof![in_graph, nested], 0..3), pattern()).prop_map(
        |(first, rest)| {
            let (tested, reference): (String, String) = first.into_iter().unzip();
            (tested + &rest, reference + &rest)
        },
    )
}

/// Evaluates `query` with quadrat, and returns the solutions as sorted strings, with their
/// duplicates.
fn sorted_solutions(data: Arc<impl Dataset>, query: &str) -> Vec<String> {
    let query = SparqlParser::new().parse_query(query).unwrap();
    let (rows, _) = Evaluation::new(data, Dialect::Standard, Budget::UNLIMITED)
        .first_rows(query, usize::MAX)
        .unwrap();
    rows.rows.iter().map(|row| format!("{row:?}")).sorted().collect()
}

#[test]
fn the_memory_and_disk_stores_give_each_solution_its_standard_multiplicity() {
    check_property(
        (turtle_data(), turtle_data(), patterns_with_paths()),
        |(g, h, (tested, reference))| {
            let trig = format!("{PREFIXES} :g {{ {g} }} :h {{ {h} }}");
            let quads: Vec<_> =
                RdfParser::from_format(RdfFormat::TriG).for_slice(&trig).try_collect().unwrap();
            let oracle = oxigraph::store::Store::new().unwrap();
            oracle.extend(quads.clone()).unwrap();
            let query = |pattern| format!("{PREFIXES} SELECT ?a ?b ?g ?text {{ {pattern} }}");
            let evaluator = SparqlEvaluator::new()
                .without_optimizations()
                .parse_query(&query(&reference))
                .unwrap();
            let QueryResults::Solutions(rows) = evaluator.on_store(&oracle).execute().unwrap()
            else {
                unreachable!()
            };
            let expected =
                rows.map(|row| format!("{:?}", row.unwrap().values())).sorted().collect_vec();
            let quads: Quads = quads.into_iter().collect();
            prop_assert_eq!(
                &sorted_solutions(Arc::new(Store::from(quads.clone())), &query(&tested)),
                &expected
            );
            prop_assert_eq!(
                &sorted_solutions(
                    OpenedStore::from_quads(quads).unwrap().snapshot.clone(),
                    &query(&tested)
                ),
                &expected
            );
            Ok(())
        },
    );
}
