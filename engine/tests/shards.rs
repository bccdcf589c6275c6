//! Tests `run --shard I/N`, which indexes one of N parts of a catalog, and `quadrat merge`, which
//! joins the parts and runs the post rules.

use crate::support::data::random_dataset;
use crate::support::{MockServer, Project, RunOutput, action};
use itertools::Itertools;
use serde_json::Value;

/// The flag that fixes the time of a run, so that separate runs can be compared.
const NOW: &str = "--now 2027-01-02T09:00:00Z";

/// Starts three servers, and writes the catalog `c.txt`. It lists two endpoints on each server, and
/// an unreachable one on a fourth host.
fn start_servers(project: &Project) -> Vec<MockServer> {
    let servers = (1..=3).map(|i| {
        MockServer::on_host(
            &format!("127.0.2.{i}"),
            None,
            &random_dataset(20, i),
            |request, data| data.answer(request),
        )
    });
    let servers = servers.collect_vec();
    let urls = ["a", "b"]
        .iter()
        .flat_map(|path| servers.iter().map(move |server| format!("{}/{path}", server.origin)));
    project.write("c.txt", urls.chain(["http://127.0.0.1:1/".into()]).join("\n"));
    servers
}

/// Runs all `count` shards, last first, and returns the paths of their indexes, joined by spaces.
fn run_shards(project: &Project, flags: &str, count: usize) -> String {
    let run = |i| {
        project
            .quadrat(&format!("run --catalog c.txt --rate 2000 {flags} --shard {i}/{count}"))
            .succeeded();
        format!("output/index.shard-{i}-of-{count}.trig")
    };
    (0..count).rev().map(run).join(" ")
}

/// The run's index, traces and summary, without the times and request counts that differ between
/// runs.
fn comparable_output(mut run: RunOutput) -> (String, Vec<String>, Value) {
    let traces =
        run.select("?url ?test { GRAPH kgi:Logs { [] earl:subject ?url ; earl:test ?test } }");
    run.summary["seconds"].take();
    for endpoint in run.summary["endpoints"].as_array_mut().unwrap() {
        (endpoint["seconds"], endpoint["requests"]) = Default::default();
    }
    (run.stable_content(), traces, run.summary)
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
        project.write_turtle(
            &format!("rules/r/_{phase}_manifest.ttl"),
            &format!("<> mf:entries ( {action} ) ."),
        );
    }
    let _servers = start_servers(&project);
    let flags = format!("--rules r --rules index {NOW}");
    let unsharded = comparable_output(
        project.quadrat(&format!("run --catalog c.txt --rate 2000 {flags}")).succeeded(),
    );
    let (index, _, _) = &unsharded;
    assert!(
        index.contains("qd:catalog") && index.contains("\"none\"") && !index.contains("\"2.2\"")
    );
    for count in [1, 3, 6] {
        let merged = project.quadrat(&format!(
            "merge {} -o output/index.trig",
            run_shards(&project, &flags, count)
        ));
        assert_eq!(comparable_output(merged.succeeded()), unsharded, "{count} shards");
    }
    // A summary need not say where the traces are. They are then parsed, and written among the graphs.
    let shards = run_shards(&project, &flags, 2);
    for name in shards.split(' ').map(|shard| shard.replace(".trig", ".summary.json")) {
        let mut summary: Value = serde_json::from_str(&project.read(&name)).unwrap();
        summary["shard"].as_object_mut().unwrap().remove("traces").unwrap();
        project.write(&name, summary.to_string());
    }
    let merged = project.quadrat(&format!("merge {shards} -o output/index.trig")).succeeded();
    let (_, traces, summary) = comparable_output(merged);
    assert_eq!((traces, summary), (unsharded.1, unsharded.2));
}

#[test]
fn each_host_is_in_one_shard_and_shards_skip_the_post_rules() {
    let project = Project::new();
    let servers = start_servers(&project);
    let urls = |i| {
        let run = project.quadrat_to_file(
            "output/index.trig",
            &format!("run --catalog c.txt --rate 2000 --shard {i}/2"),
        );
        assert!(!run.trig.contains("qd:catalog"));
        let endpoints = run.summary["endpoints"].as_array().unwrap().iter();
        endpoints
            .map(|endpoint| {
                endpoint["url"].as_str().unwrap().rsplit_once('/').unwrap().0.to_owned()
            })
            .sorted()
            .collect_vec()
    };
    let origins =
        |numbers: &[usize]| numbers.iter().map(|&i| servers[i].origin.clone()).collect_vec();
    assert_eq!(urls(0), origins(&[0, 0, 2, 2]));
    assert_eq!(urls(1)[1..], origins(&[1, 1]));
    for wrong in ["2/2", "1", "0/0", "a/b"] {
        project.quadrat(&format!("run --shard {wrong}")).assert_exit(2, &["expected I/N"]);
    }
}

#[test]
fn a_missing_repeated_mismatched_or_damaged_shard_is_refused() {
    let project = Project::with_actions(&["INSERT DATA { :a :p 1 }"]);
    project.write_turtle(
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
        project
            .quadrat_to_file(&format!("{name}.trig"), &format!("run --catalog {flags}"))
            .succeeded();
    }
    project
        .write("cut.trig", "")
        .write("cut.summary.json", project.read("1.summary.json"))
        .write("spoilt.trig", project.read("1.trig").replace("earl:outcome", "earl outcome"))
        .write("spoilt.summary.json", project.read("1.summary.json"))
        .write("bare.trig", "");
    for (files, message) in [
        ("0.trig", "missing: 1/2"),
        ("0.trig 1.trig 1.trig", "shard 1/2 is repeated"),
        ("0.trig third.trig", "another number of shards"),
        ("0.trig catalog.trig", "another catalog"),
        ("0.trig rules.trig", "other rules"),
        ("0.trig now.trig", "another --now"),
        ("0.trig whole.trig", "of a whole run"),
        ("0.trig cut.trig", "run that shard again"),
        ("0.trig spoilt.trig", "spoilt.trig is damaged"),
        ("0.trig bare.trig", "has to lie beside"),
        ("0.trig 1.trig --rules index", "post rules are not those"),
    ] {
        project.quadrat_to_file("all.trig", &format!("merge {files}")).assert_exit(2, &[message]);
        assert!(!project.path("all.trig").exists());
    }
    project.quadrat("merge 0.trig 1.trig -o 1.trig").assert_exit(2, &["is one of the shards"]);
    std::fs::rename(project.path("rules/r"), project.path("moved")).unwrap();
    assert_eq!(
        project
            .quadrat_to_file("all.trig", "merge 1.trig 0.trig --rules moved")
            .succeeded()
            .out_values(),
        ["1"]
    );
}
