//! Tests how `quadrat run` executes the manifests of a rule set: the order of entries, tests and
//! their `kgi:onSuccess` and `kgi:onFailure` lists, actions, fallbacks, checks, macros, and the pre
//! and post phases. An *asset* is a manifest or one of its entries.

use crate::support::{MockResponse, MockServer, Project, action};

/// An action that appends `label` to the text in `:out`, which thus shows the order in which
/// actions ran.
fn step(label: &str) -> String {
    action(&format!(
        "DELETE {{ :s :out ?old }} INSERT {{ :s :out ?new }} WHERE {{ OPTIONAL {{ :s :out ?old }} BIND(CONCAT(COALESCE(?old, \"\"), \"{label}\") AS ?new) }}"
    ))
}

/// A manifest entry with the test queries `queries`, given as Turtle strings. It appends `NAME+` to
/// the text in `:out` on success, and `NAME-` on failure.
fn test_entry(queries: &str, name: &str) -> String {
    format!(
        "[ a mf:ManifestEntry, kgi:TestQuery ; kgi:query {queries} ; kgi:onSuccess ( {} ) ; kgi:onFailure ( {} ) ]",
        step(&format!("{name}+")),
        step(&format!("{name}-"))
    )
}

#[test]
fn assets_run_once_in_list_order_with_required_ones_first() {
    let project = Project::new();
    let entry = |name: &str| {
        format!("<{name}.ttl> a mf:ManifestEntry ; kgi:onSuccess ( {} ) .", step(name))
    };
    let manifest = "<> a mf:Manifest ; mf:include ( <sub/_manifest.ttl> ) ; mf:entries ( <a.ttl> <b.ttl> <a.ttl> <c.ttl> ) .
        <b.ttl> kgi:requiredAssets ( <c.ttl> <d.ttl> ) .";
    project.write_turtle(
        "rules/r/_manifest.ttl",
        &[manifest.into(), entry("a"), entry("b"), entry("c")].concat(),
    );
    for name in ["a", "b", "c"] {
        project.write_turtle(&format!("rules/r/{name}.ttl"), "<> a kgi:DummyTest .");
    }
    project.write_turtle("rules/r/d.ttl", &entry("d"));
    project.write_turtle(
        "rules/r/sub/_manifest.ttl",
        &format!(
            "<> a mf:Manifest ; mf:entries ( <../a.ttl> <#e> ) . <#e> kgi:onSuccess ( {} ) .",
            step("e")
        ),
    );
    let run = project.run_locally();
    assert_eq!(run.out_values(), ["acdbe"]);
    assert!(run.problem_kinds().is_empty());
}

#[test]
fn a_test_of_any_query_form_selects_the_success_or_failure_list() {
    let server = MockServer::new(":a :p 1 .");
    let tests = [
        test_entry("'''ASK { SERVICE $rawEndpointUrl { ?s :p 1 } }'''", "a"),
        test_entry("'''ASK { SERVICE $rawEndpointUrl { ?s :p 2 } }'''", "b"),
        test_entry("'''SELECT * { SERVICE $rawEndpointUrl { ?s :nothing ?o } }'''", "c"),
        test_entry("'''CONSTRUCT { ?s :out ?o } { SERVICE $rawEndpointUrl { ?s :p ?o } }'''", "d"),
        test_entry("'''DESCRIBE :a'''", "e"),
        test_entry("'''INSERT DATA { :a :seen true }'''", "f"),
        test_entry("'''ASK { :a :seen true }'''", "g"),
        test_entry("'''ASK { :a :p 1 }''', '''ASK {}'''", "h"),
        test_entry(
            "'''SELECT * { SERVICE $rawEndpointUrl { ?s ?p ?o FILTER(:unknown(?s)) } }'''",
            "i",
        ),
    ];
    let run = Project::with_entries(&tests.concat()).run_rules(&server.url);
    assert_eq!(run.out_values(), ["a+b-c+d+e+f+g+h+i-"]);
    assert_eq!(run.verdict(), "complete");
}

#[test]
fn a_test_without_a_complete_result_runs_neither_list() {
    let server = MockServer::with_handler("", |request, data| {
        if request.query.contains(":heavy") {
            MockResponse::new(504, "")
        } else {
            data.answer(request)
        }
    });
    let dead = "'''ASK { SERVICE <http://127.0.0.1:1/sparql> { ?s ?p ?o } }'''";
    let tests = [
        test_entry("'''ASK { SERVICE $rawEndpointUrl { ?s :heavy ?o } }'''", "own"),
        test_entry(dead, "third"),
        test_entry(dead, "again"),
    ];
    let run = Project::with_entries(&tests.concat()).run_rules(&server.url);
    assert_eq!(run.out_values(), ["third-again-"]);
    assert_eq!(run.verdict(), "partial timeout");
    assert_eq!(run.problem_kinds(), ["refused"]);
}

#[test]
fn a_dependency_cycle_is_reported_before_any_request() {
    let server = MockServer::new("");
    let project = Project::new();
    project.write_turtle("rules/r/_manifest.ttl", "<> a mf:Manifest ; mf:entries ( <#a> ) .
        <#a> a mf:ManifestEntry ; kgi:requiredAssets ( <#b> ) . <#b> a mf:ManifestEntry ; kgi:requiredAssets ( <#a> ) .");
    let file = "file:///rules/r/_manifest.ttl";
    project
        .quadrat(&format!("run --rules r --endpoint {}", server.url))
        .assert_exit(2, &[&format!("{file}#a -> {file}#b -> {file}#a")]);
    assert!(server.requests().is_empty());
}

#[test]
fn a_broken_rule_does_not_stop_the_others() {
    let project = Project::new();
    let broken =
        [action("INSERT {"), action("SELECT * {}"), test_entry("'''ASK { ?s }'''", "x")].concat();
    // The file lacks its last dot, and an entry and an include lack their files.
    project.write_turtle("rules/r/_manifest.ttl", &format!(
        "<lost.ttl> kgi:onSuccess ( {} <untyped.ttl> {} ) . <mistyped.ttl> a mf:Manifest ; kgi:onSuccess ( {} ) .
        <> a mf:Manifest ; mf:include ( <gone.ttl> ) ; mf:entries ( {broken} <lost.ttl> <half.ttl> <mistyped.ttl> )",
        step("a"), step("b"), step("c"),
    ));
    project
        .write_turtle("rules/r/untyped.ttl", &format!("<> kgi:onSuccess ( {} ) .", step("never")));
    project.write_turtle(
        "rules/r/half.ttl",
        &format!("<> kgi:onSuccess ( {} ) . oops <> a kgi:TestQuery .", step("never")),
    );
    project.write_turtle("rules/r/mistyped.ttl", "<> a kgi:DummyTest .");
    let run = project.run_locally();
    assert_eq!(run.out_values(), ["abc"]);
    assert_eq!(run.verdict(), "complete");
    assert_eq!(
        run.problem_kinds(),
        ["broken-rule", "broken-rule", "broken-rule", "broken-rule", "file", "file"]
    );
}

#[test]
fn an_unreadable_root_manifest_ends_the_run() {
    let project = Project::new();
    project.quadrat("run --manifest none.ttl").assert_exit(2, &["none.ttl"]);
    project
        .write_turtle("bad.ttl", "<> a mf:Manifest ;\n mf:entries ( ] .")
        .quadrat("run --manifest bad.ttl")
        .assert_exit(2, &["bad.ttl:2:15"]);
    project
        .write_turtle("data.ttl", ":a :b :c .")
        .quadrat("run --manifest data.ttl")
        .assert_exit(2, &["no manifest"]);
    assert!(!project.path("output/index.trig").exists());
}

#[test]
fn phases_share_the_index_and_endpoints_do_not_see_each_other() {
    let one = MockServer::new(":a :p 1 .");
    let two = MockServer::new(":a :p 2 .");
    let project = Project::with_actions(&[
        "INSERT { $rawEndpointUrl :has ?o } WHERE { :pre :wants ?p SERVICE $rawEndpointUrl { ?s ?p ?o } }",
        "INSERT { $rawEndpointUrl :out ?n } WHERE { SELECT (COUNT(*) AS ?n) { ?e :has ?o } }",
        "DELETE DATA { :pre :wants :p }",
    ]);
    let manifest = |update| format!("<> a mf:Manifest ; mf:entries ( {} ) .", action(update));
    project.write_turtle("rules/r/_pre_manifest.ttl", &manifest("INSERT DATA { :pre :wants :p }"));
    project.write_turtle("rules/r/_post_manifest.ttl", &manifest(
        "INSERT { :post :out ?n, $rawEndpointUrl } WHERE { SERVICE $rawEndpointUrl { SELECT (SUM(?o) AS ?n) { ?e :has ?o } } }",
    ));
    let run = project.run_rules(&format!("{} --endpoint {}", one.url, two.url));
    assert_eq!(run.out_values(), ["1", "1", "3", "http://corese:8080/sparql"]);
    assert!(run.select("* { :pre ?p ?o }").is_empty());
}

#[test]
fn an_action_can_name_its_endpoint_and_a_construct_is_sent_to_the_endpoint() {
    let indexed = MockServer::new(":a :p 'own' . :b :out 'short' .");
    let other = MockServer::new(":a :p 'other' .");
    let project = Project::with_entries(&format!(
        "[ kgi:endpoint <{}> ; mf:action '''INSERT {{ :s :out ?o }} WHERE {{ SERVICE $rawEndpointUrl {{ ?s :p ?o }} }}''' ] {} {} {}",
        other.url,
        action("CONSTRUCT { :s :out ?o } WHERE { ?s :p ?o }"),
        action("CONSTRUCT WHERE { :b :out ?o }"),
        action("INSERT DATA { :s :out \"at $rawEndpointUrl\" }"),
    ));
    assert_eq!(
        project.run_rules(&indexed.url).out_values(),
        [&format!("at <{}>", indexed.url), "other", "own", "short"]
    );
}

#[test]
fn the_timeout_of_a_rule_applies_to_its_requests() {
    let server = MockServer::with_handler(":a :p 1 .", |request, data| {
        std::thread::sleep(std::time::Duration::from_millis(if request.query.contains(":p") {
            900
        } else {
            0
        }));
        data.answer(request)
    });
    let slow = |timeout: &str, name: &str| {
        format!(
            "[ kgi:timeout \"{timeout}\"^^xsd:duration ; mf:action '''INSERT {{ :s :out \"{name}\" }} WHERE {{ SERVICE $rawEndpointUrl {{ ?{name} :p 1 }} }}''' ]"
        )
    };
    let run = Project::with_entries(&(slow("PT30S", "long") + &slow("PT0.3S", "short")))
        .run_rules(&format!("{} --timeout 0.6", server.url));
    assert_eq!((run.out_values(), run.verdict()), (vec!["long".into()], "partial timeout".into()));
}

#[test]
fn load_reads_files_folders_and_urls_and_goes_on_after_a_failure() {
    let server = MockServer::with_handler("", |_, _| {
        MockResponse::new(200, "<urn:s> <http://example.org/out> 'web' .")
    });
    let project = Project::with_actions(&[&format!(
        "LOAD <file:///input/none.ttl> ; LOAD SILENT <file:///input/quiet.ttl> ; LOAD <file:///input/half.ttl> ; DROP GRAPH :absent ;
        LOAD <near.ttl> INTO GRAPH :g ; LOAD <{}/data> ; LOAD <https://mapped.example/x/y.ttl> ; LOAD <file:///input/many/> ;
        LOAD <https://raw.githubusercontent.com/Wimmics/IndeGx/main/input/many/a.ttl> INTO GRAPH :g",
        server.origin
    )]);
    project.write(
        "input/half.ttl",
        "<urn:s> <http://example.org/out> '01'^^xsd:int, <urn:a b> . oops",
    );
    project
        .write_turtle("rules/r/near.ttl", ":s :out 'near' .")
        .write_turtle("copy/y.ttl", ":s :out 'mapped' .");
    project
        .write_turtle("input/many/a.ttl", ":s :out 'a' .")
        .write_turtle("input/many/b.trig", ":s :out 'b' .")
        .write("empty.ttl", "");
    let run = project.run_rules("empty.ttl --map https://mapped.example/x/=copy");
    assert_eq!(run.out_values(), ["1", "a", "b", "mapped", "web"]);
    assert!(run.trig.contains("\"01\"^^xsd:int"));
    assert_eq!(run.select("?o { GRAPH :g { ?s ?p ?o } }"), ["a", "near"]);
    assert_eq!(run.problem_kinds(), ["file", "file"]);
    let one_file = project.run_rules("empty.ttl --map https://mapped.example/x/y.ttl=copy/y.ttl");
    assert_eq!(one_file.out_values(), run.out_values());
}

#[test]
fn every_query_leaves_a_trace() {
    let server = MockServer::new("");
    let project = Project::new();
    project.write_turtle("rules/r/_manifest.ttl", &format!(
        "<> a mf:Manifest ; mf:entries ( <#e> ) . <#e> a kgi:TestQuery ; kgi:query 'ASK {{ SERVICE $rawEndpointUrl {{ ?s ?p ?o }} }}' ; kgi:onFailure ( {} ) .",
        action("INSERT DATA { :s :out 1 }")
    ));
    let traces = project.run_rules(&server.url).select(
        "?subject ?test (STRAFTER(STR(?outcome), '#') AS ?word) ?info (CONTAINS(?query, STR(?subject)) AS ?sent) { GRAPH kgi:Logs {
            kgi:Logs kgi:trace [ earl:subject ?subject ; earl:test ?test ; prov:startedAtTime ?start ; prov:endedAtTime ?end ; earl:result ?r ] .
            ?r earl:outcome ?outcome ; kgi:sentQuery ?query OPTIONAL { ?r earl:info ?info } FILTER(?start <= ?end) } }",
    );
    let start = format!("{} file:///rules/r/_manifest.ttl#e", server.url);
    assert_eq!(
        traces,
        [format!("{start} failed \"false\" true"), format!("{start} passed - false")]
    );
}

#[test]
fn a_fallback_clears_a_failure_only_if_it_succeeds() {
    let server = MockServer::with_handler(":a :p 1 .", |request, data| {
        if request.query.contains("?heavy") {
            MockResponse::new(504, "")
        } else {
            data.answer(request)
        }
    });
    let ask = |variable| {
        format!(
            "'''INSERT {{ :s :out {variable} }} WHERE {{ SERVICE $rawEndpointUrl {{ ?s :p {variable} }} }}'''"
        )
    };
    let run = |fallback: &str| {
        Project::with_entries(&format!(
            "[ mf:action {} ; qd:fallback ( {fallback} ) ]",
            ask("?heavy")
        ))
        .run_rules(&server.url)
    };
    let recovered = run(&format!("[ mf:action {} ]", ask("?light")));
    assert_eq!(
        (recovered.out_values(), recovered.verdict()),
        (vec!["1".into()], "complete".into())
    );
    assert_eq!(run(&format!("[ mf:action {} ]", ask("?heavy2"))).verdict(), "partial timeout");
    assert_eq!(run("[ a mf:ManifestEntry ]").verdict(), "partial timeout");
}

#[test]
fn a_failed_check_makes_the_endpoint_partial_and_extension_functions_report_it() {
    let server = MockServer::with_handler(&crate::support::data::numbers(30), |request, data| {
        data.answer(request).capped(7)
    });
    let project = Project::with_entries(&format!(
        "{} [ a qd:Check ; dcterms:title 'sums agree' ; kgi:query 'ASK {{ FILTER(false) }}' ] {}",
        action("INSERT { ?s :p ?o } WHERE { SERVICE $rawEndpointUrl { ?s :p ?o } }"),
        action(
            "INSERT { :s :out ?text } WHERE { BIND(CONCAT(qd:verdict(), \" \", qd:server(), \" \", qd:rowCap(), \" \", qd:failed(<>), \" \", STRAFTER(qd:problems(), \": \")) AS ?text) }"
        ),
    ));
    let run = project.run_rules(&server.url);
    assert_eq!(run.verdict(), "partial inconsistent");
    assert_eq!(run.out_values(), ["partial Test/1 7 true this check failed: sums agree"]);
}

#[test]
fn an_included_manifest_uses_the_macros_of_each_includer() {
    let project = Project::new();
    let include = |text: &str| {
        format!(
            "[ a mf:Manifest ; qd:define '$value(?v) {{ {text} }}' ; mf:include ( <shared.ttl> ) ]"
        )
    };
    project.write_turtle(
        "rules/r/_manifest.ttl",
        &format!(
            "<> a mf:Manifest ; mf:include ( {} {} ) .",
            include("BIND(1 AS ?own) BIND(?own AS ?v)"),
            include("VALUES ?v { 20 }")
        ),
    );
    project.write_turtle(
        "rules/r/shared.ttl",
        &format!(
            "<> a mf:Manifest ; mf:entries ( {} ) .",
            action("INSERT { :s :out ?n } WHERE { $value(?a) $value(?b) BIND(?a + ?b AS ?n) }")
        ),
    );
    assert_eq!(project.run_locally().out_values(), ["2", "40"]);
}
