//! Tests `quadrat diff`, which compares the endpoints, classes, properties and counts of two
//! indexes.

use crate::support::{MockResponse, MockServer, Project};
use serde_json::{Value, json};
use std::sync::{Arc, Mutex};

const OLD: &str = ":a a :Tree ; :height 1 . :b a :Moss .";
const NEW: &str = ":a a :Tree ; :age 1 . :b a :Tree . :c a :Fern .";

/// A rule that writes the endpoint's measured `void:triples`, and beside it false figures on
/// another node, as a dataset might assert them.
const COUNT: &str = "INSERT { GRAPH $rawEndpointUrl { $rawEndpointUrl void:sparqlEndpoint $rawEndpointUrl ; void:triples ?n .
            :claim void:sparqlEndpoint $rawEndpointUrl ; void:triples 1000 ; void:classes 1000 } }
        WHERE { SERVICE $rawEndpointUrl { SELECT (COUNT(*) AS ?n) { ?s ?p ?o } } }";

type QueryFilter = fn(&str) -> bool;

/// Indexes one endpoint into `old.trig` while it has the data [`OLD`], and into `new.trig` while it
/// has `new_data`. In the second run, the queries for which `times_out` is true get status 504.
fn index_twice(new_data: &'static str, times_out: QueryFilter) -> Project {
    let is_second_run = Arc::new(Mutex::new(false));
    let second_data = crate::support::MockDataset::new(new_data);
    let flag = is_second_run.clone();
    let server = MockServer::with_handler(OLD, move |request, data| match *flag.lock().unwrap() {
        false => data.answer(request),
        true if times_out(&request.query) => MockResponse::new(504, ""),
        true => second_data.answer(request),
    });
    let project = Project::new();
    for file in ["old.trig", "new.trig"] {
        project
            .quadrat_to_file(file, &format!("run --rate 2000 --endpoint {}", server.url))
            .succeeded();
        *is_second_run.lock().unwrap() = true;
    }
    project
}

/// Compares the two indexes that `files` names, asserts that no endpoint was added or removed, and
/// returns the changes of the first endpoint.
fn endpoint_diff(project: &Project, files: &str) -> Value {
    let diff = project.json(&format!("diff {files}"));
    assert_eq!([&diff["added"], &diff["removed"]], [&json!([]); 2]);
    diff["endpoints"][0].clone()
}

#[test]
fn changed_terms_and_counts_are_reported_in_three_formats() {
    let project = index_twice(NEW, |_| false);
    let diff = endpoint_diff(&project, "old.trig new.trig");
    assert_eq!(
        diff["classes"],
        json!({
            "added": [{"name": "http://example.org/Fern", "count": 1}],
            "removed": [{"name": "http://example.org/Moss", "count": 1}],
            "changed": [{"name": "http://example.org/Tree", "old": 1, "new": 2}],
        })
    );
    assert_eq!(diff["totals"][0], json!({"name": "triples", "old": 3, "new": 4}));
    assert_eq!((&diff["verdict"], &diff["notCompared"]), (&Value::Null, &json!([])));
    let phrases =
        ["1 changed", "triples: 3 → 4 (+1)", "property removed: http://example.org/height (1)"];
    project.quadrat("diff old.trig new.trig").assert_exit(0, &phrases);
    let phrases = ["## `http://127.0.0.1:", "- property added: `http://example.org/age` (1)"];
    project.quadrat("diff old.trig new.trig --format markdown").assert_exit(0, &phrases);
    assert_eq!(project.quadrat("diff old.trig old.trig").stdout, "Endpoints: 1 unchanged.\n");
}

#[test]
fn unmeasured_figures_count_as_neither_removed_nor_added() {
    let no_terms = json!({"added": [], "removed": [], "changed": []});
    let cases: [(QueryFilter, _); 2] =
        [(|_| true, "unreachable"), (|query| query.contains(" a ?c"), "partial")];
    for (times_out, verdict) in cases {
        let project = index_twice(OLD, times_out);
        for has_summary in [true, false] {
            if !has_summary {
                std::fs::remove_file(project.path("new.summary.json")).unwrap();
            }
            let diff = endpoint_diff(&project, "old.trig new.trig");
            assert_eq!(diff["verdict"], json!({"old": "complete", "new": verdict}));
            assert_ne!(diff["notCompared"], json!([]));
            for diff in [diff, endpoint_diff(&project, "new.trig old.trig")] {
                assert_eq!(
                    [&diff["classes"], &diff["properties"], &diff["totals"]],
                    [&no_terms, &no_terms, &json!([])]
                );
            }
        }
    }
}

#[test]
fn a_complete_class_list_is_compared_even_if_the_endpoint_is_partial() {
    let diff =
        endpoint_diff(&index_twice(NEW, |query| query.contains("LANG(")), "old.trig new.trig");
    assert_eq!(diff["verdict"]["new"], "partial");
    assert_eq!(diff["classes"]["removed"][0]["name"], "http://example.org/Moss");
}

#[test]
fn added_and_removed_endpoints_are_listed_and_a_mismatched_summary_is_ignored() {
    let project = Project::new();
    project.write_turtle("a.ttl", OLD).write_turtle("b.ttl", OLD).write_turtle("c.ttl", OLD);
    project.quadrat_to_file("old.trig", "run --endpoint a.ttl --endpoint b.ttl").succeeded();
    project.quadrat_to_file("new.trig", "run --endpoint b.ttl --endpoint c.ttl").succeeded();
    project.write("old.summary.json", project.read("new.summary.json"));
    let diff = project.json("diff old.trig new.trig");
    let names =
        ["added", "removed"].map(|key| diff[key][0].as_str().unwrap().rsplit('/').next().unwrap());
    assert_eq!((names, &diff["unchanged"]), (["c.ttl", "a.ttl"], &json!(1)));

    let index = project.read("new.trig");
    project.write("cut.trig", &index[..index.find("void:classPartition").unwrap()]);
    project.quadrat("diff old.trig cut.trig").assert_exit(2, &["cut.trig is not an index"]);
    project.quadrat("diff old.trig a.ttl").assert_exit(2, &["a.ttl tells of no endpoint"]);
    project.quadrat("diff old.trig none.trig").assert_exit(2, &["none.trig"]);
}

#[test]
fn void_figures_of_custom_rules_are_compared_but_asserted_ones_are_not() {
    let project = Project::with_actions(&[COUNT]);
    for (file, data) in [("old.trig", OLD), ("new.trig", NEW)] {
        project
            .write_turtle("d.ttl", data)
            .quadrat_to_file(file, "run --rules r --endpoint d.ttl")
            .succeeded();
    }
    assert_eq!(
        endpoint_diff(&project, "old.trig new.trig")["totals"],
        json!([{"name": "triples", "old": 3, "new": 4}])
    );
}

#[test]
fn without_a_summary_an_endpoint_with_no_figures_is_not_reported_as_removed() {
    for has_traces in [true, false] {
        let project = Project::with_actions(&[COUNT]);
        project.write_config(json!({"queryLog": has_traces})).write_turtle("a.ttl", OLD);
        for (name, data) in [("old", OLD), ("new", "broken")] {
            let flags = "run --rules r --endpoint a.ttl --endpoint b.ttl";
            project
                .write_turtle("b.ttl", data)
                .quadrat_to_file(&format!("{name}.trig"), flags)
                .succeeded();
            std::fs::remove_file(project.path(&format!("{name}.summary.json"))).unwrap();
        }
        let diff = endpoint_diff(&project, "old.trig new.trig");
        assert_eq!(diff["notCompared"], json!(["everything: the new index has no figures of it"]));
    }
}
