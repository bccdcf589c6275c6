//! `run --shard` and `merge`.

use crate::support::data::dataset;
use crate::support::{Project, Run, Server, action};
use itertools::Itertools;
use serde_json::Value;

const NOW: &str = "--now 2027-01-02T09:00:00Z";

/// Seven endpoints on four hosts, one of them dead.
fn fleet(project: &Project) -> Vec<Server> {
    let servers = (1..=3).map(|i| {
        Server::at(&format!("127.0.2.{i}"), None, &dataset(20, i), |own, data| data.answer(own))
    });
    let servers = servers.collect_vec();
    let urls = ["a", "b"]
        .iter()
        .flat_map(|path| servers.iter().map(move |own| format!("{}/{path}", own.origin)));
    project.write("c.txt", urls.chain(["http://127.0.0.1:1/".into()]).join("\n"));
    servers
}

fn shards(project: &Project, flags: &str, count: usize) -> String {
    let run = |i| {
        project
            .quadrat(&format!("run --catalog c.txt --rate 2000 {flags} --shard {i}/{count}"))
            .succeeded();
        format!("output/index.shard-{i}-of-{count}.trig")
    };
    (0..count).rev().map(run).join(" ")
}

/// Its index, its traces less their times, and its summary less its times and requests.
fn outcome(mut run: Run) -> (String, Vec<String>, Value) {
    let traces =
        run.select("?url ?test { GRAPH kgi:Logs { [] earl:subject ?url ; earl:test ?test } }");
    run.summary["seconds"].take();
    for endpoint in run.summary["endpoints"].as_array_mut().unwrap() {
        (endpoint["seconds"], endpoint["requests"]) = Default::default();
    }
    (run.content(), traces, run.summary)
}

#[test]
fn merged_shards_equal_one_run() {
    let project = Project::with_actions(&[
        "INSERT { ?node :seen $rawEndpointUrl, [ :size ?n ] } WHERE {
            ?node a :Shared SERVICE $rawEndpointUrl { SELECT (COUNT(*) AS ?n) { ?s ?p ?o } } }",
        "DELETE { GRAPH :todo { ?node :url ?url } } WHERE {
            GRAPH :todo { ?node :url ?url } FILTER(CONTAINS(STR($rawEndpointUrl), ?url)) }",
        "LOAD <file:///input/missing.ttl>",
    ]);
    let pre = action(
        "INSERT DATA { [] a :Shared ; :spelt 01 GRAPH :todo { [] :url '2.1', '2.2', '2.3', 'none' } }",
    );
    let post = action(
        "INSERT { :all :out ?urls, ?first, [ :at ?now ] } WHERE {
            SELECT (GROUP_CONCAT(?url) AS ?urls) (SAMPLE(?url) AS ?first) (NOW() AS ?now) {
                ?node :seen ?url FILTER(isIRI(?url)) } }",
    );
    for (phase, action) in [("pre", pre), ("post", post)] {
        project.turtle(
            &format!("rules/r/_{phase}_manifest.ttl"),
            &format!("<> mf:entries ( {action} ) ."),
        );
    }
    let _servers = fleet(&project);
    let flags = format!("--rules r --rules index {NOW}");
    let whole =
        outcome(project.quadrat(&format!("run --catalog c.txt --rate 2000 {flags}")).succeeded());
    assert!(
        whole.0.contains("qd:catalog")
            && whole.0.contains("\"none\"")
            && !whole.0.contains("\"2.2\"")
    );
    for count in [1, 3, 6] {
        let merged = project
            .quadrat(&format!("merge {} -o output/index.trig", shards(&project, &flags, count)));
        assert_eq!(outcome(merged.succeeded()), whole, "{count} shards");
    }
}

#[test]
fn a_host_is_in_one_shard_and_the_post_rules_wait() {
    let project = Project::new();
    let servers = fleet(&project);
    let urls = |i| {
        let run = project.writing(
            "output/index.trig",
            &format!("run --catalog c.txt --rate 2000 --shard {i}/2"),
        );
        assert!(!run.trig.contains("qd:catalog"));
        let endpoints = run.summary["endpoints"].as_array().unwrap().iter();
        endpoints
            .map(|own| own["url"].as_str().unwrap().rsplit_once('/').unwrap().0.to_owned())
            .sorted()
            .collect_vec()
    };
    let origins =
        |numbers: &[usize]| numbers.iter().map(|&i| servers[i].origin.clone()).collect_vec();
    assert_eq!(urls(0), origins(&[0, 0, 2, 2]));
    assert_eq!(urls(1)[1..], origins(&[1, 1]));
    for wrong in ["2/2", "1", "0/0", "a/b"] {
        project.quadrat(&format!("run --shard {wrong}")).ended(2, &["expected I/N"]);
    }
}

#[test]
fn a_missing_repeated_mismatched_or_damaged_shard_is_refused() {
    let project = Project::with_actions(&["INSERT DATA { :a :p 1 }"]);
    project.turtle(
        "rules/r/_post_manifest.ttl",
        &format!("<> mf:entries ( {} ) .", action("INSERT DATA { :a :out 1 }")),
    );
    project
        .write("a.ttl", "")
        .write("b.ttl", "")
        .write("c.txt", "a.ttl\nb.ttl")
        .write("other.txt", "b.ttl\na.ttl");
    for (name, flags) in [
        ("0", "c.txt --rules r --shard 0/2"),
        ("1", "c.txt --rules r --shard 1/2"),
        ("third", "c.txt --rules r --shard 1/3"),
        ("catalog", "other.txt --rules r --shard 1/2"),
        ("rules", "c.txt --shard 1/2"),
        ("now", "c.txt --rules r --shard 1/2 --now 2020-01-01T00:00:00Z"),
        ("whole", "c.txt --rules r"),
    ] {
        project.writing(&format!("{name}.trig"), &format!("run --catalog {flags}")).succeeded();
    }
    project
        .write("cut.trig", "")
        .write("cut.summary.json", project.read("1.summary.json"))
        .write("bare.trig", "");
    for (files, words) in [
        ("0.trig", "missing: 1/2"),
        ("0.trig 1.trig 1.trig", "shard 1/2 is repeated"),
        ("0.trig third.trig", "another number of shards"),
        ("0.trig catalog.trig", "another catalog"),
        ("0.trig rules.trig", "other rules"),
        ("0.trig now.trig", "another --now"),
        ("0.trig whole.trig", "of a whole run"),
        ("0.trig cut.trig", "run that shard again"),
        ("0.trig bare.trig", "has to lie beside"),
        ("0.trig 1.trig --rules index", "post rules are not those"),
    ] {
        project.writing("all.trig", &format!("merge {files}")).ended(2, &[words]);
        assert!(!project.path("all.trig").exists());
    }
    project.quadrat("merge 0.trig 1.trig -o 1.trig").ended(2, &["is one of the shards"]);
    std::fs::rename(project.path("rules/r"), project.path("moved")).unwrap();
    assert_eq!(
        project.writing("all.trig", "merge 1.trig 0.trig --rules moved").succeeded().out(),
        ["1"]
    );
}
