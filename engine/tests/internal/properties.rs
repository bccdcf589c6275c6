//! A property test of federation: a random query has to give the same solutions whether its data is
//! local or behind `SERVICE`, at any batch size, page size and row cap. Oxigraph, with its
//! optimiser turned off, gives the expected solutions. The other internal tests share the
//! generators and helpers here.

use super::server::{MockDataset, MockServer, PREFIXES};
use crate::federation::{self, ExecutionContext};
use crate::http::{Client, Settings};
use crate::source::{Journal, JournalMode, Locator, SourceSettings, Sources};
use crate::sparql::{ParseOptions, Statement};
use crate::{query::Budget, rdf::Quads};
use itertools::Itertools;
use oxigraph::io::RdfFormat;
use oxigraph::model::{Quad, Term};
use oxigraph::sparql::results::QueryResultsFormat::Json;
use oxigraph::sparql::{QueryResults, SparqlEvaluator};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use std::sync::{Arc, Mutex};

/// A placeholder in generated patterns. It becomes `SERVICE <url>` for quadrat, and `GRAPH :remote`
/// for Oxigraph.
const REMOTE: &str = "REMOTE";
/// The variables that are compared. `?x` is bound to blank nodes, so a pattern uses it only once:
/// no join can match blank nodes across requests.
const COLUMNS: [&str; 6] = ["a", "b", "c", "d", "n", "x"];

/// Generates one of four variables.
pub fn variable() -> impl Strategy<Value = &'static str> {
    prop::sample::select(&["?a", "?b", "?c", "?d"][..])
}

/// Generates a triple pattern whose predicate is `:p0` or `:p1`.
pub fn triple_pattern() -> impl Strategy<Value = String> {
    let object = prop_oneof![5 => variable(), 1 => Just(":r1"), 1 => Just("2")];
    (variable(), 0..2, object).prop_map(|(s, p, o)| format!("{s} :p{p} {o} ."))
}

/// Generates groups, nested up to `depth`, that combine `leaf` patterns by joins, `OPTIONAL`,
/// `UNION`, `MINUS`, filters and subqueries.
pub fn nested_groups(
    leaf: impl Strategy<Value = String> + 'static,
    depth: u32,
) -> impl Strategy<Value = String> {
    leaf.prop_recursive(depth, 6, 2, |inner| {
        let operator = prop::sample::select(&["", "", "OPTIONAL", "UNION", "MINUS"][..]);
        let test = prop::sample::select(&["!BOUND(?)", "? != :r1", "isIRI(?)", "? = ?b"][..]);
        prop_oneof![
            8 => (inner.clone(), operator, inner.clone()).prop_map(|(a, operator, b)| format!("{{ {a} }} {operator} {{ {b} }}")),
            2 => (inner.clone(), test, variable()).prop_map(|(a, test, v)| format!("{{ {a} }} FILTER({})", test.replacen('?', v, 1))),
            1 => (inner.clone(), variable(), 0..2usize).prop_map(|(a, v, d)| format!("{{ SELECT {} {v} {{ {a} }} }}", ["", "DISTINCT"][d])),
            1 => (inner.clone(), variable()).prop_map(|(a, v)| format!("{{ SELECT {v} (COUNT(*) AS ?n) {{ {a} }} GROUP BY {v} }}")),
            1 => (inner, variable()).prop_map(|(a, v)| format!("{{ SELECT {v} {{ {a} }} ORDER BY {v} LIMIT 3 }}")),
        ]
    })
}

/// Generates a pattern that mixes `GRAPH :local` with [`REMOTE`] parts.
fn pattern() -> impl Strategy<Value = String> {
    let with_undef_values =
        (variable(), variable()).prop_map(|(s, o)| format!("VALUES {s} {{ UNDEF }} {s} :p0 {o}"));
    let leaf = prop_oneof![
        3 => triple_pattern().prop_map(|triple| format!("GRAPH :local {{ {triple} }}")),
        4 => prop_oneof![4 => nested_groups(triple_pattern(), 2), 1 => with_undef_values].prop_map(|body| format!("{REMOTE} {{ {body} }}")),
        1 => (triple_pattern(), triple_pattern(), 0..2usize).prop_map(|(a, b, not)| format!("GRAPH :local {{ {a} }} FILTER {} EXISTS {{ {REMOTE} {{ {b} }} }}", ["", "NOT"][not])),
        1 => variable().prop_map(|v| format!("VALUES {v} {{ :r0 :r1 UNDEF }}")),
    ];
    let blank_nodes = prop::option::weighted(
        0.3,
        variable().prop_map(|v| format!("{REMOTE} {{ {v} :blank ?x }}")),
    );
    (nested_groups(leaf, 3), blank_nodes)
        .prop_map(|(pattern, last)| format!("{{ {pattern} }} {}", last.unwrap_or_default()))
}

/// Generates a small graph in Turtle, whose objects are IRIs, integers and blank nodes.
pub fn turtle_data() -> impl Strategy<Value = String> {
    let triple = (0..4, 0..5, 0..6).prop_map(|(s, p, o)| match (p, o) {
        (4, _) => format!(":r{s} :blank _:n{}x .", o % 3),
        (_, 0..4) => format!(":r{s} :p{} :r{o} .", p % 2),
        _ => format!(":r{s} :p{} {} .", p % 2, o - 3),
    });
    prop::collection::vec(triple, 6..22).prop_map(|triples| triples.concat())
}

/// The rows as sorted strings with `_` for each blank node, and the number of distinct blank nodes.
fn comparable(rows: Vec<Vec<Option<Term>>>) -> (Vec<String>, usize) {
    let nodes =
        rows.iter().flatten().flatten().filter(|term| term.is_blank_node()).unique().count();
    let cell = |term: &Option<Term>| {
        term.as_ref().map(|term| if term.is_blank_node() { "_".into() } else { term.to_string() })
    };
    (
        rows.iter()
            .map(|row| format!("{:?}", row.iter().map(cell).collect_vec()))
            .sorted()
            .collect(),
        nodes,
    )
}

/// Oxigraph's solutions of `pattern`, with the Turtle `local` and `remote` in two graphs of one
/// store.
fn expected_solutions(local: &str, remote: &str, pattern: &str) -> Vec<Vec<Option<Term>>> {
    let store = oxigraph::store::Store::new().unwrap();
    store
        .load_from_slice(
            RdfFormat::TriG,
            &format!("{PREFIXES} :local {{ {local} }} :remote {{ {remote} }}"),
        )
        .unwrap();
    let query = format!(
        "{PREFIXES} SELECT ?{} {{ {} }}",
        COLUMNS.join(" ?"),
        pattern.replace(REMOTE, "GRAPH :remote")
    );
    let query = SparqlEvaluator::new().without_optimizations().parse_query(&query).unwrap();
    let QueryResults::Solutions(solutions) = query.on_store(&store).execute().unwrap() else {
        unreachable!()
    };
    solutions.map(|solution| solution.unwrap().values().to_vec()).collect()
}

/// A context for executing statements, with a temporary journal and practically no rate limit.
pub fn context() -> ExecutionContext {
    let client = Client::new(Settings { rate: 1e6, ..Settings::default() }).unwrap();
    let journal = Journal::temporary(JournalMode::Fresh).unwrap();
    let locator = Locator::new(".".into(), Vec::new());
    let sources = Sources::new(client, journal, locator, SourceSettings::default());
    ExecutionContext::new(sources, oxsdatatypes::DateTime::now(), Budget::default())
}

/// Runs `test` on generated `inputs`, with a fixed seed. The number of cases is `PROPTEST_CASES`,
/// or 300.
pub fn check_property<S: Strategy>(
    inputs: S,
    test: impl Fn(S::Value) -> Result<(), TestCaseError>,
) {
    let cases = std::env::var("PROPTEST_CASES").map_or(300, |cases| cases.parse().unwrap());
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    TestRunner::new(config).run(&inputs, test).unwrap_or_else(|failure| panic!("{failure}"));
}

/// quadrat's solutions of `pattern`, with the Turtle `local` in its store and the remote data at
/// `url`. An update writes each solution as a blank node, from which it is read back.
async fn federated_solutions(
    local: &str,
    pattern: &str,
    url: &str,
    batch_size: usize,
    page_size: Option<usize>,
) -> Vec<Vec<Option<Term>>> {
    let context = ExecutionContext { batch_size: Some(batch_size), page_size, ..context() };
    let template = COLUMNS.iter().map(|column| format!("; :{column} ?{column}")).join(" ");
    let pattern = pattern.replace(REMOTE, &format!("SERVICE <{url}>"));
    let update = format!(
        "{PREFIXES} INSERT DATA {{ GRAPH :local {{ {local} }} }} ; INSERT {{ [] a :Row {template} }} WHERE {{ {pattern} }}"
    );
    let mut store = Arc::default();
    let outcome = federation::run_action(
        &Statement::parse(&update, ParseOptions::default()).unwrap(),
        &mut store,
        &context,
    )
    .await;
    assert!(outcome.faults.is_empty(), "{:?}", outcome.faults);
    let quads = Quads::into_quads(store.quads()).filter(|quad| quad.graph_name.is_default_graph());
    let rows = quads.into_group_map_by(|quad| quad.subject.clone()).into_values();
    let cell = |row: &[Quad], column| {
        row.iter()
            .find(|quad| quad.predicate.as_str().ends_with(&format!("/{column}")))
            .map(|quad| quad.object.clone())
    };
    rows.map(|row| COLUMNS.iter().map(|column| cell(&row, column)).collect()).collect()
}

#[test]
fn federated_evaluation_gives_the_same_solutions_as_local_evaluation() {
    let data_and_cap = Arc::new(Mutex::new((MockDataset::new(""), 0)));
    let current = data_and_cap.clone();
    let server = MockServer::with_handler("", move |request, _| {
        let (data, cap) = &*current.lock().unwrap();
        data.answer_as(&request.query, request.serial, Json).capped(*cap)
    });
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let sizes = (1..6usize, prop::option::of(1..6usize), prop_oneof![Just(usize::MAX), 1..9usize]);
    check_property(
        (turtle_data(), turtle_data(), pattern(), sizes),
        |(local, remote, pattern, (batch, page, cap))| {
            *data_and_cap.lock().unwrap() = (MockDataset::new(&remote).unoptimised(), cap);
            let actual =
                runtime.block_on(federated_solutions(&local, &pattern, &server.url, batch, page));
            prop_assert_eq!(
                comparable(actual),
                comparable(expected_solutions(&local, &remote, &pattern))
            );
            Ok(())
        },
    );
}
