//! Tests that rules see all of a source's data, and nothing else, under each *layout*: data in the
//! default graph, in named graphs, or in graphs that overlap. *System graphs*, which hold a
//! server's configuration, have to be skipped. Rules get this from the macros `$match` and `$once`.

use crate::index_rules::{in_overlapping_graphs, index_endpoint};
use crate::support::data::{assert_exact, random_dataset};
use crate::support::{MockServer, Project};
use serde_json::json;

/// A rule that counts the distinct `:p` triples under any layout.
const COUNT: &str = "INSERT { :s :out ?n } WHERE { SERVICE $rawEndpointUrl {
    SELECT (COUNT(*) AS ?n) { SELECT $once() ?s ?o { $match(?s, :p, ?o) } } } }";

/// The three system graphs of a Virtuoso at `data.example.org`.
const SYSTEM_GRAPHS: &str = "<http://www.openlinksw.com/schemas/virtrdf#> { :map a <http://www.openlinksw.com/schemas/virtrdf#QuadMap> }
    <http://data.example.org/sparql> { <http://data.example.org/sparql> a sd:Service ; sd:feature sd:UnionDefaultGraph }
    <http://data.example.org/DAV/> { <http://data.example.org/DAV/home/> <http://www.openlinksw.com/schemas/DAV#ownerUser> :dav }";

#[test]
fn the_match_macro_sees_each_triple_once_under_each_layout() {
    let turtle = ":a :p 1 .\n:a :p 2 .\n:b :p 1 .\n:b :p 2 .\n:c :q 1 .";
    for trig in [turtle.into(), format!(":g {{ {turtle} }}"), in_overlapping_graphs(turtle)] {
        assert_eq!(
            Project::with_actions(&[COUNT]).run_rules(&MockServer::new(&trig).url).out_values(),
            ["4"]
        );
    }
    let server = MockServer::new(turtle);
    for (group, rows) in [
        ("?s :p 1 $match(?s, :p, ?o)", 2),
        ("$match(?s, :p, ?o) . ?s :p 1", 2),
        ("$match(?s, :p, ?o) UNION { ?s :q ?o }", 2),
        ("?s :p 1 OPTIONAL $match(?s, :q, ?o)", 0),
    ] {
        let update =
            format!("INSERT {{ :s :out ?o }} WHERE {{ SERVICE $rawEndpointUrl {{ {group} }} }}");
        let run = Project::with_actions(&[&update]).run_rules(&server.url);
        assert_eq!((run.verdict(), run.out_values().len()), ("complete".into(), rows), "{group}");
    }
}

#[test]
fn system_graphs_are_recognised_by_their_content_and_listed() {
    let turtle = random_dataset(30, 1);
    for graph in [
        "http://localhost:8890/DAV",
        "http://www.w3.org/ns/ldp#",
        "http://www.w3.org/2002/07/owl#",
        "http://b.example/sparql",
    ] {
        let data = format!("<{graph}> {{ {turtle} }}");
        assert_exact(&index_endpoint(&MockServer::new(&data).url), &turtle);
        let server = MockServer::new(&format!("{data} {SYSTEM_GRAPHS}"));
        let run = index_endpoint(&server.url);
        assert_exact(&run, &turtle);
        assert_eq!(run.select("?g { GRAPH ?any { [] qd:systemGraph ?g } }").len(), 3);
        let copied =
            Project::new().quadrat(&format!("mirror {} --rate 2000", server.url)).succeeded();
        assert!(
            copied.stdout.starts_with(graph) && copied.stdout.lines().count() == 1,
            "{}",
            copied.stdout
        );
    }
}

#[test]
fn the_config_overrides_which_graphs_are_data() {
    let server = MockServer::new(&format!(":g {{ :a :p 1 }} :h {{ :a :p 2 }} {SYSTEM_GRAPHS}"));
    let project = Project::new();
    project.write_config(json!({"systemGraphs": ["http://example.org/h"], "dataGraphs": ["http://data.example.org/DAV/"]}));
    let run = project.quadrat(&format!("run --rate 2000 --endpoint {} --report", server.url));
    assert_exact(
        &run,
        ":a :p 1 . <http://data.example.org/DAV/home/> <http://www.openlinksw.com/schemas/DAV#ownerUser> :dav .",
    );
    let page = project
        .path("output/index.report/endpoints")
        .read_dir()
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    assert!(
        std::fs::read_to_string(page).unwrap().contains("http://example.org/h is a system graph")
    );
}

#[test]
fn check_and_test_catch_a_rule_that_works_under_only_one_layout() {
    for (old, new, warning, layout) in [
        ("", "", "all well", "1 passed"),
        ("$match(?s, :p, ?o)", "?s :p ?o", "only the default graph", "an empty default graph"),
        ("$match(?s, :p, ?o)", "GRAPH ?g { ?s :p ?o }", "only named graphs", "FAILED"),
        ("$once()", "", "all well", "graphs that overlap"),
    ] {
        let project = Project::with_actions(&[&COUNT.replace(old, new)]);
        project
            .write_turtle("rules/r/tests/t.ttl", ":a :p 1, 2 .")
            .write_turtle("rules/r/tests/t.expected.trig", ":s :out 2 .");
        project.quadrat("rules check r").assert_exit(0, &[warning]);
        project.quadrat("rules test r").assert_exit(i32::from(!old.is_empty()), &[layout]);
    }
    let checked =
        |old, new| Project::with_actions(&[&COUNT.replace(old, new)]).quadrat("rules check r");
    checked("$once() ?s ?o", "$once() *").assert_exit(2, &["and not by `*`"]);
    checked(":p,", ":p/:q,").assert_exit(0, &["a path in `$match`"]);
    let misspelt = Project::with_actions(&[&COUNT.replace("$match", "$mtach")]);
    misspelt.quadrat("rules check r").assert_exit(2, &["the macro $mtach is not defined"]);
}
