//! `quadrat diff`.

use crate::support::{Project, Reply, Server};
use serde_json::{Value, json};
use std::sync::{Arc, Mutex};

const OLD: &str = ":a a :Tree ; :height 1 . :b a :Moss .";
const NEW: &str = ":a a :Tree ; :age 1 . :b a :Tree . :c a :Fern .";

const COUNT: &str = "INSERT { GRAPH $rawEndpointUrl { $rawEndpointUrl void:sparqlEndpoint $rawEndpointUrl ; void:triples ?n .
            :claim void:sparqlEndpoint $rawEndpointUrl ; void:triples 1000 ; void:classes 1000 } }
        WHERE { SERVICE $rawEndpointUrl { SELECT (COUNT(*) AS ?n) { ?s ?p ?o } } }";

type Picks = fn(&str) -> bool;

/// Indexes one endpoint twice. The second time, it times out on the queries that `fails` picks.
fn twice(second: &'static str, fails: Picks) -> Project {
    let (is_second, later) = (Arc::new(Mutex::new(false)), crate::support::Data::new(second));
    let flag = is_second.clone();
    let server = Server::with(OLD, move |request, data| match *flag.lock().unwrap() {
        false => data.answer(request),
        true if fails(&request.query) => Reply::new(504, ""),
        true => later.answer(request),
    });
    let project = Project::new();
    for file in ["old.trig", "new.trig"] {
        project.writing(file, &format!("run --rate 2000 --endpoint {}", server.url)).succeeded();
        *is_second.lock().unwrap() = true;
    }
    project
}

fn only_endpoint(project: &Project, files: &str) -> Value {
    let diff = project.json(&format!("diff {files}"));
    assert_eq!([&diff["added"], &diff["removed"]], [&json!([]); 2]);
    diff["endpoints"][0].clone()
}

#[test]
fn terms_and_counts_that_changed_are_told_in_three_formats() {
    let project = twice(NEW, |_| false);
    let diff = only_endpoint(&project, "old.trig new.trig");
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
    let said =
        ["1 changed", "triples: 3 → 4 (+1)", "property removed: http://example.org/height (1)"];
    project.quadrat("diff old.trig new.trig").ended(0, &said);
    let said = ["## `http://127.0.0.1:", "- property added: `http://example.org/age` (1)"];
    project.quadrat("diff old.trig new.trig --format markdown").ended(0, &said);
    assert_eq!(project.quadrat("diff old.trig old.trig").stdout, "Endpoints: 1 unchanged.\n");
}

#[test]
fn what_was_not_measured_is_neither_removed_nor_added() {
    let no_terms = json!({"added": [], "removed": [], "changed": []});
    let cases: [(Picks, _); 2] =
        [(|_| true, "unreachable"), (|query| query.contains(" a ?c"), "partial")];
    for (fails, verdict) in cases {
        let project = twice(OLD, fails);
        for has_summary in [true, false] {
            if !has_summary {
                std::fs::remove_file(project.path("new.summary.json")).unwrap();
            }
            let diff = only_endpoint(&project, "old.trig new.trig");
            assert_eq!(diff["verdict"], json!({"old": "complete", "new": verdict}));
            assert_ne!(diff["notCompared"], json!([]));
            for diff in [diff, only_endpoint(&project, "new.trig old.trig")] {
                assert_eq!(
                    [&diff["classes"], &diff["properties"], &diff["totals"]],
                    [&no_terms, &no_terms, &json!([])]
                );
            }
        }
    }
}

#[test]
fn a_list_that_is_whole_is_compared_though_the_endpoint_is_partial() {
    let diff = only_endpoint(&twice(NEW, |query| query.contains("LANG(")), "old.trig new.trig");
    assert_eq!(diff["verdict"]["new"], "partial");
    assert_eq!(diff["classes"]["removed"][0]["name"], "http://example.org/Moss");
}

#[test]
fn endpoints_come_and_go_and_a_summary_of_another_run_is_ignored() {
    let project = Project::new();
    project.turtle("a.ttl", OLD).turtle("b.ttl", OLD).turtle("c.ttl", OLD);
    project.writing("old.trig", "run --endpoint a.ttl --endpoint b.ttl").succeeded();
    project.writing("new.trig", "run --endpoint b.ttl --endpoint c.ttl").succeeded();
    project.write("old.summary.json", project.read("new.summary.json"));
    let diff = project.json("diff old.trig new.trig");
    let names =
        ["added", "removed"].map(|key| diff[key][0].as_str().unwrap().rsplit('/').next().unwrap());
    assert_eq!((names, &diff["unchanged"]), (["c.ttl", "a.ttl"], &json!(1)));

    let whole = project.read("new.trig");
    project.write("cut.trig", &whole[..whole.find("void:classPartition").unwrap()]);
    project.quadrat("diff old.trig cut.trig").ended(2, &["cut.trig is not an index"]);
    project.quadrat("diff old.trig a.ttl").ended(2, &["a.ttl tells of no endpoint"]);
    project.quadrat("diff old.trig none.trig").ended(2, &["none.trig"]);
}

#[test]
fn void_from_other_rules_is_compared_but_not_what_a_dataset_asserts() {
    let project = Project::with_actions(&[COUNT]);
    for (file, data) in [("old.trig", OLD), ("new.trig", NEW)] {
        project.turtle("d.ttl", data).writing(file, "run --rules r --endpoint d.ttl").succeeded();
    }
    assert_eq!(
        only_endpoint(&project, "old.trig new.trig")["totals"],
        json!([{"name": "triples", "old": 3, "new": 4}])
    );
}

#[test]
fn with_no_summary_an_endpoint_of_which_other_rules_wrote_nothing_is_not_gone() {
    for has_traces in [true, false] {
        let project = Project::with_actions(&[COUNT]);
        project.config(json!({"queryLog": has_traces})).turtle("a.ttl", OLD);
        for (name, data) in [("old", OLD), ("new", "broken")] {
            let flags = "run --rules r --endpoint a.ttl --endpoint b.ttl";
            project.turtle("b.ttl", data).writing(&format!("{name}.trig"), flags).succeeded();
            std::fs::remove_file(project.path(&format!("{name}.summary.json"))).unwrap();
        }
        let diff = only_endpoint(&project, "old.trig new.trig");
        assert_eq!(diff["notCompared"], json!(["everything: the new index has no figures of it"]));
    }
}
