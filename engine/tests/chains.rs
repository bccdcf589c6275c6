//! Tests the limit that stops a chain of actions whose output keeps multiplying. In a *series*, the
//! actions write the same properties. In a *cascade*, each action reads what the one before wrote.

use crate::support::{MockServer, Project};
use itertools::Itertools;
use serde_json::json;

/// An update that writes `size` triples with `property`, if `pattern` matches.
fn insert_triples(size: usize, property: &str, pattern: &str) -> String {
    let hundred = (0..100).join(" ");
    let others = (0..size / 100).join(" ");
    format!(
        "INSERT {{ ?s {property} ?b }} WHERE {{ {pattern} VALUES ?a {{ {hundred} }} VALUES ?b {{ {others} }} BIND(IRI(CONCAT(\"urn:{size}:\", STR(?a))) AS ?s) }}"
    )
}

/// Runs `updates` as actions, and returns the verdict and the number of quads in the index.
/// `is_unlimited` turns the limit off.
fn verdict_and_quads(updates: &[String], is_unlimited: bool) -> (String, usize) {
    let project = Project::with_actions(&updates.iter().map(String::as_str).collect_vec());
    project.write_config(json!({"unlimitedChains": is_unlimited, "queryLog": false}));
    let run = project.run_rules(&MockServer::new("").url);
    (run.verdict(), run.summary["quads"].as_u64().unwrap() as usize)
}

#[test]
fn a_series_of_actions_is_stopped_before_its_output_multiplies_again() {
    let series =
        |sizes: &[usize]| sizes.iter().map(|&size| insert_triples(size, ":p", "")).collect_vec();
    assert_eq!(
        verdict_and_quads(&series(&[200, 2_000, 20_000, 300]), false),
        ("partial runaway".into(), 22_200)
    );
    assert_eq!(
        verdict_and_quads(&series(&[200, 20_000, 50_000, 300]), false),
        ("partial runaway".into(), 20_200)
    );
    assert_eq!(
        verdict_and_quads(&series(&[200, 20_000, 30_000, 300]), false),
        ("complete".into(), 50_500)
    );
    assert_eq!(
        verdict_and_quads(&series(&[200, 2_000, 20_000, 300]), true),
        ("complete".into(), 22_500)
    );
}

#[test]
fn a_cascade_of_actions_is_stopped_after_three_growing_steps() {
    let step = |(number, size)| {
        insert_triples(
            size,
            &format!(":p{}", number + 1),
            &format!("FILTER({number} = 0 || EXISTS {{ [] :p{number} [] }})"),
        )
    };
    let cascade = [100, 1_000, 5_000, 25_000, 300].into_iter().enumerate().map(step).collect_vec();
    assert_eq!(verdict_and_quads(&cascade, false), ("partial runaway".into(), 31_100));
}
