//! Tests the config file and the flags of `quadrat run`: defaults, compatibility with the configs
//! of IndeGx, error messages, and the files that a run writes.

use crate::failures::project_with_rules;
use crate::support::{Delivery, MockResponse, MockServer, Project};
use serde_json::{Value, json};

#[test]
fn a_run_without_arguments_indexes_the_demo_reproducibly() {
    let project = Project::new();
    let first = project.quadrat("run");
    first.assert_exit(0, &["6 datasets: 4 complete, 1 partial, 1 skipped", "output/index.trig"]);
    assert_eq!(first.stderr, "");
    assert_eq!(first.stable_content(), project.quadrat("run").stable_content());
    assert!(first.trig.contains("[ void:class schema:Book ;\n              void:entities 6 ;"));
}

#[test]
fn a_config_written_for_indegx_works_under_any_root() {
    let one = MockServer::new(":a :p 1 .");
    let two = MockServer::new("");
    let root = project_with_rules(1);
    root.write_turtle(
        "catalogs/c.ttl",
        &format!("[] void:sparqlEndpoint <{}>, <{}> .", one.url, two.url),
    );
    root.write_turtle("rules/r/post.ttl", "<> a mf:Manifest ; mf:entries ( <#e> ) . <#e> a kgi:TestQuery ; dcterms:title 'T' ; kgi:query 'ASK {}' ;
        kgi:onSuccess ( [ kgi:recommendedPagination 5 ; mf:action '''INSERT DATA { :s :out 9 }''' ] ) .");
    let config = json!({
        "pre": "", "manifest": "https://github.com/Wimmics/IndeGx/raw/main/rules/r/_manifest.ttl", "post": "file:///rules/r/post.ttl",
        "catalog": "file:///catalogs/c.ttl", "defaultQueryTimeout": 300, "nbFetchRetries": 10, "millisecondsBetweenRetries": 5000,
        "maxConccurentQueries": 300, "delayMillisecondsTimeForConccurentQuery": 1000, "manifestJSON": "/output/rules.json",
        "postManifestJSON": "/output/post.json", "logFile": "/output/run.log", "outputFile": "/output/index.trig",
        "queryLog": false, "resilience": true, "catalogBinSize": 1,
    });
    root.write("config/default.json", format!("\u{feff}{config:#}").replace('\n', "\r\n"))
        .write("output/run.log", "earlier\n");
    let elsewhere = Project::new();
    let run = root
        .run_command(&mut elsewhere.command(&format!("run --root {}", root.path("").display())))
        .succeeded();
    assert_eq!((run.out_values().join(" ").as_str(), run.stderr.as_str()), ("0 1 9", ""));
    assert!(!run.trig.contains("Logs") && !elsewhere.path("output").exists());
    assert!(
        root.read("output/run.log").starts_with("earlier\n")
            && root.read("output/run.log").contains(&one.url)
    );
    assert!(
        root.path("output/tmp/pre/indeg.trig").exists()
            && root.read("output/tmp/main/indeg.trig").contains("out")
    );
    assert_eq!(root.path("output/tmp/main").read_dir().unwrap().count(), 3);
    assert!(two.requests()[0].received_at > one.requests().last().unwrap().received_at);
    let entry =
        &serde_json::from_str::<Value>(&root.read("output/post.json")).unwrap()["entries"][0];
    assert_eq!(
        entry["test"],
        json!({ "uri": "file:///rules/r/post.ttl#e", "query": ["ASK {}"], "description": [], "title": ["T"] })
    );
    assert_eq!(entry["actionsSuccess"][0]["pagination"], 5);
    assert!(
        root.read("output/rules.json").contains(
            "\"uri\": \"https://github.com/Wimmics/IndeGx/raw/main/rules/r/_manifest.ttl\""
        )
    );
}

#[test]
fn config_errors_name_the_file_and_the_key() {
    let project = Project::new();
    project.write_config(
        json!({ "outputFiel": "x", "QueryLog": false, "hosts": { "a": { "rat": 1 } } }),
    );
    let run = project.quadrat("run");
    run.assert_exit(
        0,
        &["`outputFiel` is unknown", "nearest known one is `outputFile`", "`hosts.a.rat`"],
    );
    assert!(!run.trig.contains("Logs"));
    for (config, key) in [
        (json!({ "queryLog": "yes" }), "`queryLog`"),
        (json!({ "defaultQueryTimeout": -1 }), "`defaultQueryTimeout`"),
        (json!({ "maxConccurentQueries": 0 }), "`maxConccurentQueries`"),
        (json!({ "manifest": 3 }), "`manifest`"),
        (json!({ "contact": "a\r\nX: b" }), "`contact`"),
        (json!({ "rules": ["nonesuch"] }), "`rules`"),
        (json!({ "hosts": { "a": { "rate": 0 } } }), "hosts.a.rate"),
    ] {
        project.write_config(config).quadrat("run").assert_exit(2, &["config/default.json", key]);
    }
    project
        .write("c.json", "{\n\"a\": 1,\n}")
        .quadrat("run -c c.json")
        .assert_exit(2, &["c.json", "line 3"]);
    project.quadrat("run -c none.json").assert_exit(2, &["none.json"]);
}

#[test]
fn flags_override_the_config() {
    let project = project_with_rules(1);
    project
        .write_config(
            json!({ "catalog": "none.ttl", "post": "none.ttl", "outputFile": "other.trig" }),
        )
        .write_turtle("d.ttl", ":a :p 1 .");
    assert_eq!(project.run_rules("d.ttl -o output/index.trig").out_values(), ["1"]);
    assert!(!project.path("other.trig").exists());
    project.quadrat("run --rules r --endpoint d.ttl -o d.ttl").assert_exit(2, &["also an input"]);
    project.quadrat("run --rules r --endpoint nowhere.ttl").assert_exit(2, &["nowhere.ttl"]);
    project
        .write_turtle("in/d.ttl", "")
        .quadrat("run --rules r --endpoint in -o in/o.trig")
        .assert_exit(2, &["also an input"]);
    project.quadrat("run --rate 0").assert_exit(2, &["--rate"]);
}

#[test]
fn the_timeout_and_the_retries_of_downloads_come_from_the_config() {
    let hanging =
        MockServer::with_handler("", |_, _| MockResponse::new(200, "").delivered(Delivery::Never));
    let catalog = format!("[] <http://rdfs.org/ns/void#sparqlEndpoint> <{}> .", hanging.url);
    let files = MockServer::with_handler("", move |request, _| {
        if request.serial < 9 {
            MockResponse::new(503, "")
        } else {
            MockResponse::new(200, catalog.clone())
        }
    });
    let run = |retries: u32| {
        let config = json!({ "catalog": files.origin, "nbFetchRetries": retries, "millisecondsBetweenRetries": 1, "defaultQueryTimeout": 0.5 });
        project_with_rules(1).write_config(config).quadrat("run --rules r")
    };
    run(1).assert_exit(1, &["cannot fetch the catalog", "503"]);
    assert_eq!(files.requests().len(), 2);
    assert_eq!(run(6).succeeded().verdict(), "unreachable timeout");
}

#[test]
fn the_index_can_be_kept_as_an_oxigraph_store_and_used_as_a_source() {
    let project = Project::with_actions(&["INSERT DATA { GRAPH :g { :a :p 1, 2 } }"]);
    let run = project
        .write("e.ttl", "")
        .quadrat("run --rules r --endpoint e.ttl --keep-store -o kept.trig");
    if !cfg!(feature = "rocksdb") {
        return run.assert_exit(2, &["--features rocksdb"]);
    }
    assert_eq!(
        project_with_rules(1)
            .run_rules(&project.path("kept.run/store").display().to_string())
            .out_values(),
        ["2"]
    );
}
