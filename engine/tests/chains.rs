//! A chain of rules whose output keeps multiplying is stopped, and no other.

use crate::support::{Project, Server};
use itertools::Itertools;
use serde_json::json;

/// An update that writes `size` triples with `property`, if `pattern` matches.
fn writing(size: usize, property: &str, pattern: &str) -> String {
    let (hundred, others) = ((0..100).join(" "), (0..size / 100).join(" "));
    format!(
        "INSERT {{ ?s {property} ?b }} WHERE {{ {pattern} VALUES ?a {{ {hundred} }} VALUES ?b {{ {others} }} BIND(IRI(CONCAT(\"urn:{size}:\", STR(?a))) AS ?s) }}"
    )
}

fn outcome(updates: &[String], is_unlimited: bool) -> (String, usize) {
    let project = Project::with_actions(&updates.iter().map(String::as_str).collect_vec());
    project.config(json!({"unlimitedChains": is_unlimited, "queryLog": false}));
    let run = project.run(&Server::new("").url);
    (run.verdict(), run.summary["quads"].as_u64().unwrap() as usize)
}

#[test]
fn a_series_ends_where_it_would_multiply_again() {
    let series = |sizes: &[usize]| sizes.iter().map(|&size| writing(size, ":p", "")).collect_vec();
    assert_eq!(
        outcome(&series(&[200, 2_000, 20_000, 300]), false),
        ("partial runaway".into(), 22_200)
    );
    assert_eq!(
        outcome(&series(&[200, 20_000, 50_000, 300]), false),
        ("partial runaway".into(), 20_200)
    );
    assert_eq!(outcome(&series(&[200, 20_000, 30_000, 300]), false), ("complete".into(), 50_500));
    assert_eq!(outcome(&series(&[200, 2_000, 20_000, 300]), true), ("complete".into(), 22_500));
}

#[test]
fn a_cascade_ends_after_three_steps() {
    let step = |(number, size)| {
        writing(
            size,
            &format!(":p{}", number + 1),
            &format!("FILTER({number} = 0 || EXISTS {{ [] :p{number} [] }})"),
        )
    };
    let cascade = [100, 1_000, 5_000, 25_000, 300].into_iter().enumerate().map(step).collect_vec();
    assert_eq!(outcome(&cascade, false), ("partial runaway".into(), 31_100));
}
