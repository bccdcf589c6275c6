//! Tests how quadrat evaluates the local parts of a rule: the extensions and deviations from SPARQL
//! that rules written for the Corese engine rely on, corner cases of the standard, and the limits
//! on one evaluation.

use crate::support::{MockResponse, MockServer, Project, data};
use serde_json::json;

/// Runs `updates` as actions, asserts that the run lists no problem, and returns the objects of
/// `:out`.
fn run_updates(updates: &[&str]) -> Vec<String> {
    let run = Project::with_actions(updates).run_locally();
    assert!(run.problem_kinds().is_empty(), "{}", run.summary);
    run.out_values()
}

/// The value of a SPARQL expression, or an empty string if it raises an error.
fn evaluate(expression: &str) -> String {
    run_updates(&[&format!("INSERT {{ :s :out ?v }} WHERE {{ BIND({expression} AS ?v) }}")])
        .concat()
}

/// An update that writes the number of solutions of `pattern` as an object of `:out`.
fn insert_count(pattern: &str) -> String {
    format!("INSERT {{ :s :out ?n }} WHERE {{ SELECT (COUNT(*) AS ?n) {{ {pattern} }} }}")
}

#[test]
fn string_functions_take_any_term() {
    assert_eq!(
        evaluate(r#"CONCAT(DAY("2027-01-02T00:00:00Z"^^xsd:dateTime), "-", 1, :a)"#),
        "2-1:a".replace(':', "http://example.org/")
    );
    assert_eq!(
        evaluate(r#"STRSTARTS(:a, "http") && REGEX(12, "^1") && STRLEN(MD5(:a)) = 32"#),
        "true"
    );
    assert_eq!(evaluate(r#"LANG(UCASE("a"@fr))"#), "fr");
    assert_eq!(evaluate("STRLEN(MD5(STR(BNODE())))"), "32");
    assert_eq!(evaluate(r#"IRI("http://example.org/a b")"#), ":a%20b");
    assert_eq!(evaluate(r#"COALESCE(:unknown(1), "unbound")"#), "unbound");
}

#[test]
fn an_expression_is_tested_against_a_list_of_iris() {
    for (test, expected) in [
        ("DATATYPE(1) IN (xsd:date, xsd:integer)", "true"),
        ("DATATYPE(1) NOT IN (xsd:date, xsd:integer)", "false"),
        ("DATATYPE(1.0) IN (xsd:date, xsd:integer)", "false"),
        ("STR(:a) IN (:a, :b)", "false"),
        ("DATATYPE(?unbound) IN (:a, :b)", "error"),
        ("DATATYPE(?unbound) NOT IN (:a, :b)", "error"),
    ] {
        assert_eq!(evaluate(&format!(r#"COALESCE({test}, "error")"#)), expected, "{test}");
    }
}

#[test]
fn the_default_graph_is_the_union_of_all_graphs_without_duplicates() {
    let fill = "INSERT DATA { :a :p 1 GRAPH :g { :a :p 1, 2 } GRAPH :h { :a :p 2 } }";
    assert_eq!(run_updates(&[fill, &insert_count("?s ?p ?o")]), ["2"]);
    assert_eq!(run_updates(&[fill, &insert_count("GRAPH ?g { ?s ?p ?o }")]), ["4"]);
    assert_eq!(
        run_updates(&[fill, "DELETE DATA { :a :p 1 }", &insert_count("GRAPH ?g { ?s ?p ?o }")]),
        ["2"]
    );
    assert_eq!(
        run_updates(&[fill, "CLEAR GRAPH :g", &insert_count("GRAPH ?g { ?s ?p ?o }")]),
        ["2"]
    );
    assert_eq!(run_updates(&[fill, "INSERT { :s :out ?o } USING :h WHERE { ?s :p ?o }"]), ["2"]);
    assert_eq!(
        run_updates(&[
            fill,
            "INSERT { ?g :out ?n } WHERE { GRAPH ?g { SELECT (COUNT(*) AS ?n) { ?s :p ?o } } }"
        ]),
        ["1", "1", "2"]
    );
}

#[test]
fn the_graph_of_traces_is_visible_only_by_its_name() {
    assert_eq!(
        run_updates(&[
            "INSERT DATA {}",
            &insert_count("GRAPH ?g { ?t earl:test ?e }"),
            &insert_count("GRAPH kgi:Logs { ?t earl:test ?e }")
        ]),
        ["0", "2"]
    );
}

#[test]
fn now_is_constant_for_a_run() {
    let now = "INSERT { :s :out ?now } WHERE { BIND(NOW() AS ?now) }";
    let run = Project::with_actions(&[now, &format!("{now} # again")]).run_locally();
    assert_eq!(run.out_values(), [run.summary["started"].as_str().unwrap()]);
}

#[test]
fn queries_that_only_corese_accepts_are_repaired() {
    let fill = "INSERT DATA { :a :p 1, 2 ; :name \"A\" }";
    assert_eq!(
        run_updates(&[
            fill,
            "INSERT { ?s :out ?name, ?n } WHERE { SELECT ?s ?name (SUM(?o) AS ?n) { ?s :p ?o ; :name ?name } GROUP BY ?s }"
        ]),
        ["3", "A"]
    );
    assert_eq!(
        run_updates(&[
            fill,
            "INSERT { ?s :out ?n } WHERE { SELECT ?s ?n { ?s :p ?o BIND(MAX(?o) AS ?n) } GROUP BY ?s }"
        ]),
        ["2"]
    );
    assert_eq!(
        run_updates(&["INSERT { :s :out ?v } WHERE { VALUES ?v { UNDEF } BIND(1 AS ?v) }"]),
        ["1"]
    );
}

#[test]
fn a_rule_can_define_functions() {
    let update = "INSERT { :s :out ?v } WHERE { VALUES ?x { 3 } BIND(:twice(:next(?x)) AS ?v) }
        function :next(?x) { ?x + 1 } function :twice(?y) { return(?y + :next(?y) - 1) }";
    assert_eq!(run_updates(&[update]), ["8"]);
    for (function, word) in [
        ("function :f(?x) { let (?y = 1) { ?y } }", "`let` is not supported"),
        ("function :f(?x) { :f(?x) }", "calls itself"),
    ] {
        let run = Project::with_actions(&[&format!(
            "INSERT {{ :s :out ?v }} WHERE {{ BIND(:f(1) AS ?v) }} {function}"
        )])
        .run_locally();
        run.assert_exit(0, &[word]);
        assert!(run.out_values().is_empty());
    }
}

#[test]
fn xt_load_fetches_a_document_and_service_reports_give_the_server_header() {
    let server = MockServer::with_handler("", |request, data| match request.target.as_str() {
        "/.well-known/void" => MockResponse::new(200, "<#d> <http://example.org/says> 'hello' .")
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
        .run_rules(&server.url);
    assert_eq!(run.out_values(), ["Test/1", "Test/1", "hello"]);
    assert_eq!((run.verdict().as_str(), run.problem_kinds().len()), ("complete", 0));
    assert!(run.select("* { GRAPH ?g { ?s :says ?o } }").is_empty());
    assert!(server.requests().iter().all(|request| !request.target.contains("mode=")));
}

#[test]
fn a_runaway_rule_stops_at_its_budget_and_the_run_continues() {
    let product = "?a :p ?b . ?c :p ?d . ?e :p ?f . ?g :p ?h . ?i :p ?j";
    for (key, value, update) in [
        ("localTimeout", json!(0.3), insert_count(product)),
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
        let run = project.write_config(json!({ key: value })).run_locally();
        assert_eq!(
            (run.out_values(), run.verdict()),
            (vec!["after".into()], "partial runaway".into())
        );
        assert!(run.summary.to_string().contains(key));
    }
}

#[test]
fn inference_runs_before_the_post_rules_if_asked() {
    let project = Project::with_actions(&[
        "INSERT DATA { :Oak rdfs:subClassOf :Tree . :has owl:inverseOf :of GRAPH :g { :a a :Oak ; :has :b } }",
    ]);
    project.write_turtle("rules/r/_post_manifest.ttl", "<> a mf:Manifest ; mf:entries ( [ mf:action '''INSERT { ?s :out ?o } WHERE { ?s a :Tree . ?o :of ?s }''' ] ) .");
    assert!(project.run_locally().out_values().is_empty());
    assert_eq!(
        project.write_config(json!({ "inference": true })).run_locally().out_values(),
        [":b"]
    );
}

#[test]
fn str_and_datatype_see_the_original_lexical_form_and_datatype() {
    let update = "INSERT { :s :out ?v } WHERE { :a :p ?o FILTER(?o > 1) BIND(CONCAT(STR(?o), \" \", STRAFTER(DATATYPE(?o), \"#\")) AS ?v) }";
    assert_eq!(
        run_updates(&["INSERT DATA { :a :p \"007\"^^xsd:int, 1.50, 2, 1 }", update]),
        ["007 int", "1.50 decimal", "2 integer"]
    );
}

#[test]
fn a_group_under_a_graph_variable_is_evaluated_in_each_graph() {
    let fill = "INSERT DATA { GRAPH :g { :a :p :b . :b :q :c } GRAPH :h { :a :p :e } }";
    for rest in ["MINUS { ?x :q ?y }", "{ VALUES ?y { :b } OPTIONAL { ?y :q ?z } }"] {
        assert_eq!(
            run_updates(&[
                fill,
                &format!("INSERT {{ :s :out ?g }} WHERE {{ GRAPH ?g {{ ?s :p ?o {rest} }} }}")
            ]),
            [":g", ":h"]
        );
    }
}

#[test]
fn each_operation_of_an_update_can_redeclare_prefixes() {
    let update = "PREFIX x: <urn:é:> INSERT DATA { :s :out x:a } ; PREFIX x: <urn:two:> INSERT DATA { :s :out x:a } ; INSERT DATA { :s :out x:b } ;";
    assert_eq!(run_updates(&[update]), ["urn:two:a", "urn:two:b", "urn:é:a"]);
}

#[test]
fn a_query_that_nests_too_deep_is_refused_at_once() {
    for (open, close, levels) in [("(", ")", 70), ("REPLACE(", ", \"a\", \"b\")", 40)] {
        let update = format!(
            "INSERT {{ :s :out ?v }} WHERE {{ BIND({}1{} AS ?v) }}",
            open.repeat(levels),
            close.repeat(levels)
        );
        Project::with_actions(&[&update]).run_locally().assert_exit(0, &["nest more than"]);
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
        assert_eq!(evaluate(&format!("({comparison} )")), expected, "{comparison}");
    }
}

#[test]
fn min_and_max_follow_the_order_of_order_by() {
    let update = "INSERT { :s :out ?least, ?most } WHERE {
        SELECT (MIN(?v) AS ?least) (MAX(?v) AS ?most) { VALUES ?v { 10 \"2\" 9 \"1\" } } }";
    assert_eq!(run_updates(&[update]), ["2", "9"]);
}

#[test]
fn an_alternative_path_gives_one_solution_for_each_branch() {
    assert_eq!(
        run_updates(&["INSERT DATA { :a :p :b ; :q :b }", &insert_count("?s :p|:q ?o")]),
        ["2"]
    );
}

#[test]
fn a_copy_of_an_absent_graph_changes_nothing() {
    for (transfer, problems) in [("COPY", 1), ("MOVE", 1), ("COPY SILENT", 0)] {
        let update = format!(
            "INSERT DATA {{ GRAPH :g {{ :s :p 1 }} }} ; {transfer} :absent TO :g ; COPY :g TO :h"
        );
        let run = Project::with_actions(&[&update]).run_locally();
        assert_eq!(run.select("?g { GRAPH ?g { :s :p 1 } }"), [":g", ":h"]);
        assert_eq!(run.problem_kinds().len(), problems);
    }
}
