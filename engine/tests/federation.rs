//! Tests the execution of `SERVICE` in a rule: which queries are sent to the endpoint, and how
//! their results are joined with local data.

use crate::support::{MockResponse, MockServer, Project, data};
use serde_json::json;

/// An action that writes five local resources of the class `:Wanted`, whose IRIs later actions send
/// as bindings. One is a blank node, and `:none` is on no server.
const LOCAL: &str = "INSERT DATA { :s1 a :Wanted . :s2 a :Wanted . :s3 a :Wanted . :none a :Wanted . [] a :Wanted }";

#[test]
fn a_service_body_is_sent_verbatim() {
    let server = MockServer::new(":a :p 1 .");
    let body = "\n  [] :p ?o  # a } comment\n  FILTER(?o != \"}\")\n";
    let run = Project::with_actions(&[&format!(
        "INSERT {{ :s :out ?o }} WHERE {{ service $rawEndpointUrl {{{body}}} }}"
    )])
    .run_rules(&server.url);
    assert_eq!(run.out_values(), ["1"]);
    assert_eq!(
        server.queries_containing("?o  #")[0],
        format!("PREFIX : <http://example.org/>\nSELECT * WHERE {{{body}}}")
    );
}

#[test]
fn bindings_are_sent_in_batches() {
    let server = MockServer::new(&data::numbers(50));
    let project = Project::with_actions(&[
        LOCAL,
        "INSERT { ?s :out ?o } WHERE { ?s a :Wanted SERVICE $rawEndpointUrl { ?s :p ?o } }",
    ]);
    assert_eq!(
        project.write_config(json!({ "batchSize": 3 })).run_rules(&server.url).out_values(),
        ["1", "2", "3"]
    );
    let sizes: Vec<_> = server
        .queries_containing("VALUES")
        .iter()
        .map(|query| query.matches("<http://example.org/").count() - 1)
        .collect();
    assert_eq!(sizes, [3, 1]);
}

#[test]
fn no_query_is_sent_if_the_local_pattern_has_no_solutions() {
    let server = MockServer::new(&data::numbers(5));
    Project::with_actions(&[
        LOCAL,
        "INSERT { :s :out ?o } WHERE { :no :such :triple SERVICE $rawEndpointUrl { ?s :p ?o } }",
        "INSERT { :s :out ?o } WHERE { ?s a :Wanted SERVICE $rawEndpointUrl { ?s :p ?o } FILTER(?s = :other) }",
    ]).run_rules(&server.url);
    assert!(server.queries_containing(":p").is_empty());
}

#[test]
fn bindings_reach_filters_binds_and_subqueries_in_the_body() {
    let server = MockServer::new(&data::numbers(50));
    for (body, expected) in [
        (
            "VALUES ?s { UNDEF } FILTER EXISTS { ?s :p ?any } BIND(STRAFTER(STR(?s), \"org/\") AS ?o)",
            ["s1", "s2", "s3"].as_slice(),
        ),
        (
            "VALUES ?s { UNDEF } { SELECT DISTINCT ?s { FILTER EXISTS { ?s :p 2 } } } BIND(?s AS ?o)",
            &[":s2"],
        ),
        (
            "VALUES ?s { UNDEF } { SELECT ?s (SUM(?n) AS ?o) { ?s :p ?n } GROUP BY ?s }",
            &["1", "2", "3"],
        ),
        ("SELECT (COUNT(?n) AS ?o) { VALUES ?s { UNDEF } ?s :p ?n }", &["0", "1", "1", "1"]),
        (
            "{ VALUES ?s { UNDEF } ?s :p 1 BIND(\"a\" AS ?o) } UNION { VALUES (?s) { (UNDEF) } . ?s :p 3 BIND(\"b\" AS ?o) }",
            &["a", "b"],
        ),
    ] {
        let update = format!(
            "INSERT {{ ?s :out ?o }} WHERE {{ ?s a :Wanted SERVICE $rawEndpointUrl {{ {body} }} }}"
        );
        assert_eq!(
            Project::with_actions(&[LOCAL, &update]).run_rules(&server.url).out_values(),
            expected,
            "{body}"
        );
    }
}

#[test]
fn a_variable_names_several_services() {
    let one = MockServer::new(":a :p 1 .");
    let two = MockServer::new(":a :p 2 .");
    let project = Project::with_actions(&[
        &format!("INSERT DATA {{ :list :has <{}>, \"{}?method=get&key=1\" }}", one.url, two.url),
        "INSERT { :s :out ?o } WHERE { SERVICE ?e { :a :p ?o } :list :has ?e }",
    ]);
    assert_eq!(project.run_rules(&one.url).out_values(), ["1", "2"]);
    assert!(
        two.requests().iter().all(|request| request.target.ends_with("&key=1") && !request.target.contains("method"))
    );
}

#[test]
fn a_nested_service_is_forwarded_to_the_endpoint() {
    let server = MockServer::with_handler("", |request, data| {
        data.answer_as(
            &request.query.replace("SERVICE :inner { ?s ?p ?o }", "BIND('nested' AS ?o)"),
            0,
            oxigraph::sparql::results::QueryResultsFormat::Json,
        )
    });
    let project = Project::with_actions(&[
        "INSERT { :s :out ?o } WHERE { SERVICE $rawEndpointUrl { SERVICE :inner { ?s ?p ?o } } }",
    ]);
    assert_eq!(project.run_rules(&server.url).out_values(), ["nested"]);
}

#[test]
fn a_failed_service_writes_nothing_unless_it_is_silent() {
    let server = MockServer::with_handler("", |request, data| {
        if request.query.contains(":p") {
            MockResponse::new(400, "no")
        } else {
            data.answer(request)
        }
    });
    let count = |silent| {
        format!(
            "INSERT {{ :s :out ?n }} WHERE {{ SELECT (COUNT(*) AS ?n) {{ SERVICE {silent} $rawEndpointUrl {{ ?s :p ?o }} }} }}"
        )
    };
    let run =
        Project::with_actions(&[&format!("{} ; INSERT DATA {{ :s :out 'next' }}", count(""))])
            .run_rules(&server.url);
    assert_eq!(
        (run.out_values(), run.verdict()),
        (vec!["next".into()], "partial unsupported".into())
    );
    let run = Project::with_actions(&[&count("SILENT")]).run_rules(&server.url);
    assert_eq!((run.out_values(), run.verdict()), (vec!["1".into()], "complete".into()));
}

#[test]
fn pages_are_fetched_once_for_the_whole_template() {
    let server = MockServer::new(&data::numbers(25));
    let project = Project::with_entries("[ kgi:recommendedPagination 10 ; mf:action '''
        INSERT { ?s :out ?o GRAPH ?s { ?s :p ?o } } WHERE { SERVICE $rawEndpointUrl { { SELECT * { ?s :p ?o } LIMIT 3 } } }''' ]");
    let run = project.run_rules(&server.url);
    assert_eq!((run.out_values().len(), run.select("* { GRAPH ?s { ?s :p ?o } }").len()), (25, 25));
    assert_eq!(server.queries_containing("LIMIT 10 OFFSET").len(), 3);
}

#[test]
fn an_ask_or_a_limit_fetches_only_what_it_needs() {
    let server = MockServer::new(&data::numbers(1200));
    let test = |filter: &str, name: &str| {
        format!(
            "[ a kgi:TestQuery ; kgi:query '''ASK {{ SERVICE $rawEndpointUrl {{ ?{name} :p ?o }} {filter} }}''' ; kgi:onSuccess ( [ mf:action '''INSERT DATA {{ :s :out \"{name}\" }}''' ] ) ]"
        )
    };
    let few = "[ mf:action '''INSERT { ?few :few ?o } WHERE { SELECT * { SERVICE $rawEndpointUrl { ?few :p ?o } } LIMIT 5 }''' ]";
    let entries = [
        test("", "any"),
        test("FILTER(?o = 0)", "first"),
        test("FILTER(?o = 1199)", "last"),
        test("FILTER(?o < 0)", "no"),
        few.into(),
    ];
    let run = Project::with_entries(&entries.concat()).run_rules(&server.url);
    assert_eq!(
        (run.out_values(), run.select("* { ?s :few ?o }").len()),
        (vec!["any".into(), "first".into(), "last".into()], 5)
    );
    assert!(matches!(&server.queries_containing("?any")[..], [only] if only.ends_with("LIMIT 1")));
    assert!(matches!(&server.queries_containing("?few")[..], [only] if only.ends_with("LIMIT 5")));
}

#[test]
fn only_the_columns_that_are_used_are_fetched() {
    let server = MockServer::new(&data::numbers(50));
    let run = Project::with_actions(&[
        "INSERT { :s :out ?p } WHERE { SERVICE $rawEndpointUrl { ?x ?p ?y } }",
    ])
    .run_rules(&server.url);
    assert_eq!(run.out_values(), [":p"]);
    assert_eq!(server.queries_containing("?x")[0], "SELECT DISTINCT ?p WHERE { ?x ?p ?y }");
}

#[test]
fn blank_nodes_of_different_servers_differ() {
    let server =
        || MockServer::with_handler("[] :p 1 .", |request, data| data.answer(request).relabelled());
    let one = server();
    let two = server();
    let project = Project::with_actions(&[
        "INSERT { ?s :out ?o } WHERE { SERVICE $rawEndpointUrl { ?s :p ?o } }",
    ]);
    assert_eq!(
        project.run_rules(&format!("{} --endpoint {}", one.url, two.url)).out_values(),
        ["1", "1"]
    );
}

#[test]
fn a_body_under_exists_sees_the_variables_around_it() {
    let update = "INSERT { :s :out ?x } WHERE { VALUES ?x { 1 9 } FILTER NOT EXISTS { SERVICE $rawEndpointUrl { ?s :p ?o FILTER(?o = ?x) } } }";
    assert_eq!(
        Project::with_actions(&[update]).run_rules(&MockServer::new(":a :p 1 .").url).out_values(),
        ["9"]
    );
}

#[test]
fn a_repaired_literal_is_not_sent_back_as_a_binding() {
    // To this server, what it calls `en_US` is not `en-US`.
    let server =
        MockServer::with_handler(":a :p 'x'@zz . :b :q 'x'@zz ; :n 1 .", |request, data| {
            data.answer(request).replace("\"zz\"", "\"en_US\"")
        });
    let project = Project::with_actions(&[
        "INSERT { :s :name ?o } WHERE { SERVICE $rawEndpointUrl { ?s :p ?o } }",
        "INSERT { :s :out ?n } WHERE { :s :name ?o SERVICE $rawEndpointUrl { ?s :q ?o ; :n ?n } }",
    ]);
    assert_eq!(project.run_rules(&server.url).out_values(), ["1"]);
}
