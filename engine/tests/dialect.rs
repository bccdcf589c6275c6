//! Local evaluation, as rules written for Corese need it.

use crate::support::{Project, Reply, Server, data};
use serde_json::json;

fn out(updates: &[&str]) -> Vec<String> {
    let run = Project::with_actions(updates).run_locally();
    assert!(run.problems().is_empty(), "{}", run.summary);
    run.out()
}

fn value(expression: &str) -> String {
    out(&[&format!("INSERT {{ :s :out ?v }} WHERE {{ BIND({expression} AS ?v) }}")]).concat()
}

fn count(pattern: &str) -> String {
    format!("INSERT {{ :s :out ?n }} WHERE {{ SELECT (COUNT(*) AS ?n) {{ {pattern} }} }}")
}

#[test]
fn string_functions_take_any_term() {
    assert_eq!(
        value(r#"CONCAT(DAY("2027-01-02T00:00:00Z"^^xsd:dateTime), "-", 1, :a)"#),
        "2-1:a".replace(':', "http://example.org/")
    );
    assert_eq!(
        value(r#"STRSTARTS(:a, "http") && REGEX(12, "^1") && STRLEN(MD5(:a)) = 32"#),
        "true"
    );
    assert_eq!(value(r#"LANG(UCASE("a"@fr))"#), "fr");
    assert_eq!(value("STRLEN(MD5(STR(BNODE())))"), "32");
    assert_eq!(value(r#"IRI("http://example.org/a b")"#), ":a%20b");
    assert_eq!(value(r#"COALESCE(:unknown(1), "unbound")"#), "unbound");
}

#[test]
fn no_graph_means_the_union_with_each_triple_once() {
    let fill = "INSERT DATA { :a :p 1 GRAPH :g { :a :p 1, 2 } GRAPH :h { :a :p 2 } }";
    assert_eq!(out(&[fill, &count("?s ?p ?o")]), ["2"]);
    assert_eq!(out(&[fill, &count("GRAPH ?g { ?s ?p ?o }")]), ["4"]);
    assert_eq!(out(&[fill, "DELETE DATA { :a :p 1 }", &count("GRAPH ?g { ?s ?p ?o }")]), ["2"]);
    assert_eq!(out(&[fill, "CLEAR GRAPH :g", &count("GRAPH ?g { ?s ?p ?o }")]), ["2"]);
    assert_eq!(out(&[fill, "INSERT { :s :out ?o } USING :h WHERE { ?s :p ?o }"]), ["2"]);
    assert_eq!(
        out(&[
            fill,
            "INSERT { ?g :out ?n } WHERE { GRAPH ?g { SELECT (COUNT(*) AS ?n) { ?s :p ?o } } }"
        ]),
        ["1", "1", "2"]
    );
}

#[test]
fn traces_are_read_only_by_name() {
    assert_eq!(
        out(&[
            "INSERT DATA {}",
            &count("GRAPH ?g { ?t earl:test ?e }"),
            &count("GRAPH kgi:Logs { ?t earl:test ?e }")
        ]),
        ["0", "2"]
    );
}

#[test]
fn now_is_one_time_for_the_whole_run() {
    let now = "INSERT { :s :out ?now } WHERE { BIND(NOW() AS ?now) }";
    let run = Project::with_actions(&[now, &format!("{now} # again")]).run_locally();
    assert_eq!(run.out(), [run.summary["started"].as_str().unwrap()]);
}

#[test]
fn queries_that_only_corese_accepts_are_mended() {
    let fill = "INSERT DATA { :a :p 1, 2 ; :name \"A\" }";
    assert_eq!(
        out(&[
            fill,
            "INSERT { ?s :out ?name, ?n } WHERE { SELECT ?s ?name (SUM(?o) AS ?n) { ?s :p ?o ; :name ?name } GROUP BY ?s }"
        ]),
        ["3", "A"]
    );
    assert_eq!(
        out(&[
            fill,
            "INSERT { ?s :out ?n } WHERE { SELECT ?s ?n { ?s :p ?o BIND(MAX(?o) AS ?n) } GROUP BY ?s }"
        ]),
        ["2"]
    );
    assert_eq!(out(&["INSERT { :s :out ?v } WHERE { VALUES ?v { UNDEF } BIND(1 AS ?v) }"]), ["1"]);
}

#[test]
fn a_rule_can_define_functions() {
    let update = "INSERT { :s :out ?v } WHERE { VALUES ?x { 3 } BIND(:twice(:next(?x)) AS ?v) }
        function :next(?x) { ?x + 1 } function :twice(?y) { return(?y + :next(?y) - 1) }";
    assert_eq!(out(&[update]), ["8"]);
    for (function, word) in [
        ("function :f(?x) { let (?y = 1) { ?y } }", "`let` is not supported"),
        ("function :f(?x) { :f(?x) }", "calls itself"),
    ] {
        let run = Project::with_actions(&[&format!(
            "INSERT {{ :s :out ?v }} WHERE {{ BIND(:f(1) AS ?v) }} {function}"
        )])
        .run_locally();
        run.ended(0, &[word]);
        assert!(run.out().is_empty());
    }
}

#[test]
fn xt_load_and_the_server_header() {
    let server = Server::with("", |request, data| match request.target.as_str() {
        "/.well-known/void" => Reply::new(200, "<#d> <http://example.org/says> 'hello' .")
            .header("Content-Type", "text/turtle"),
        _ => data.answer(request),
    });
    let load = |path| {
        format!(
            "INSERT {{ :s :out ?o }} WHERE {{ BIND(xt:load(IRI(CONCAT(STRBEFORE($rawEndpointUrl, \"/sparql\"), \"{path}\"))) AS ?g) GRAPH ?g {{ ?s ?p ?o }} }}"
        )
    };
    let report = "PREFIX js: <function://fr.inria.corese.core.extension.Report>
        INSERT { :s :out ?server . :t :out ?got } WHERE {
            BIND(CONCAT(STR($rawEndpointUrl), \"?mode=report&limit=10\") AS ?url) SERVICE ?url { }
            BIND(js:server() AS ?server) BIND(xt:get(?_service_report_0, \"server\") AS ?got) }";
    let run = Project::with_actions(&[&load("/.well-known/void"), &load("/missing"), report])
        .run(&server.url);
    assert_eq!(run.out(), ["Test/1", "Test/1", "hello"]);
    assert_eq!((run.verdict().as_str(), run.problems().len()), ("complete", 0));
    assert!(run.select("* { GRAPH ?g { ?s :says ?o } }").is_empty());
    assert!(server.requests().iter().all(|request| !request.target.contains("mode=")));
}

#[test]
fn a_runaway_rule_stops_at_its_budget_and_the_run_goes_on() {
    let product = "?a :p ?b . ?c :p ?d . ?e :p ?f . ?g :p ?h . ?i :p ?j";
    for (key, value, update) in [
        ("localTimeout", json!(0.3), count(product)),
        (
            "localTimeout",
            json!(0.3),
            format!(
                "INSERT {{ :s :out 1 }} WHERE {{ FILTER NOT EXISTS {{ {product} FILTER(?b + ?d + ?f + ?h + ?j < 0) }} }}"
            ),
        ),
        ("localMaxRows", json!(1000), format!("INSERT {{ ?a :out ?j }} WHERE {{ {product} }}")),
        (
            "localMaxMemory",
            json!(8),
            format!("INSERT {{ ?a :out ?j }} WHERE {{ SELECT * {{ {product} }} ORDER BY ?j }}"),
        ),
    ] {
        let project = Project::with_actions(&[
            &format!("INSERT DATA {{ {} }}", data::numbers(200)),
            &update,
            "INSERT DATA { :s :out 'after' }",
        ]);
        let run = project.config(json!({ key: value })).run_locally();
        assert_eq!((run.out(), run.verdict()), (vec!["after".into()], "partial runaway".into()));
        assert!(run.summary.to_string().contains(key));
    }
}

#[test]
fn inference_runs_before_the_post_rules_if_asked() {
    let project = Project::with_actions(&[
        "INSERT DATA { :Oak rdfs:subClassOf :Tree . :has owl:inverseOf :of GRAPH :g { :a a :Oak ; :has :b } }",
    ]);
    project.turtle("rules/r/_post_manifest.ttl", "<> a mf:Manifest ; mf:entries ( [ mf:action '''INSERT { ?s :out ?o } WHERE { ?s a :Tree . ?o :of ?s }''' ] ) .");
    assert!(project.run_locally().out().is_empty());
    assert_eq!(project.config(json!({ "inference": true })).run_locally().out(), [":b"]);
}

#[test]
fn str_and_datatype_see_a_literal_as_it_is_written() {
    let update = "INSERT { :s :out ?v } WHERE { :a :p ?o FILTER(?o > 1) BIND(CONCAT(STR(?o), \" \", STRAFTER(DATATYPE(?o), \"#\")) AS ?v) }";
    assert_eq!(
        out(&["INSERT DATA { :a :p \"007\"^^xsd:int, 1.50, 2, 1 }", update]),
        ["007 int", "1.50 decimal", "2 integer"]
    );
}

#[test]
fn a_group_under_a_graph_variable_is_evaluated_in_each_graph() {
    let fill = "INSERT DATA { GRAPH :g { :a :p :b . :b :q :c } GRAPH :h { :a :p :e } }";
    for rest in ["MINUS { ?x :q ?y }", "{ VALUES ?y { :b } OPTIONAL { ?y :q ?z } }"] {
        assert_eq!(
            out(&[
                fill,
                &format!("INSERT {{ :s :out ?g }} WHERE {{ GRAPH ?g {{ ?s :p ?o {rest} }} }}")
            ]),
            [":g", ":h"]
        );
    }
}

#[test]
fn a_later_operation_can_have_its_own_prefixes() {
    let update = "PREFIX x: <urn:é:> INSERT DATA { :s :out x:a } ; PREFIX x: <urn:two:> INSERT DATA { :s :out x:a } ; INSERT DATA { :s :out x:b } ;";
    assert_eq!(out(&[update]), ["urn:two:a", "urn:two:b", "urn:é:a"]);
}

#[test]
fn a_query_that_nests_too_deep_is_refused_at_once() {
    for (open, close, levels) in [("(", ")", 70), ("REPLACE(", ", \"a\", \"b\")", 40)] {
        let update = format!(
            "INSERT {{ :s :out ?v }} WHERE {{ BIND({}1{} AS ?v) }}",
            open.repeat(levels),
            close.repeat(levels)
        );
        Project::with_actions(&[&update]).run_locally().ended(0, &["nest more than"]);
    }
}

#[test]
fn iris_and_tagged_strings_are_ordered_by_their_text() {
    for (comparison, expected) in [
        (":a < :b", "true"),
        (":a >= :b", "false"),
        (":a <= :a", "true"),
        ("'a'@en < 'b'", "true"),
        (":a < 'http://example.org/b'", ""),
        ("10 < 9", "false"),
    ] {
        assert_eq!(value(&format!("({comparison} )")), expected, "{comparison}");
    }
}

#[test]
fn min_and_max_follow_the_order_of_order_by() {
    let update = "INSERT { :s :out ?least, ?most } WHERE {
        SELECT (MIN(?v) AS ?least) (MAX(?v) AS ?most) { VALUES ?v { 10 \"2\" 9 \"1\" } } }";
    assert_eq!(out(&[update]), ["2", "9"]);
}

#[test]
fn an_alternative_gives_a_pair_for_each_way() {
    assert_eq!(out(&["INSERT DATA { :a :p :b ; :q :b }", &count("?s :p|:q ?o")]), ["2"]);
}

#[test]
fn a_copy_of_an_absent_graph_changes_nothing() {
    for (transfer, problems) in [("COPY", 1), ("MOVE", 1), ("COPY SILENT", 0)] {
        let update = format!(
            "INSERT DATA {{ GRAPH :g {{ :s :p 1 }} }} ; {transfer} :absent TO :g ; COPY :g TO :h"
        );
        let run = Project::with_actions(&[&update]).run_locally();
        assert_eq!(run.select("?g { GRAPH ?g { :s :p 1 } }"), [":g", ":h"]);
        assert_eq!(run.problems().len(), problems);
    }
}
