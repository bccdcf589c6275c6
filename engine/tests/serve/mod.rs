//! Tests of `quadrat serve`: the SPARQL protocol, the limits on queries, and access control.

mod clients;
mod graphql;
mod pages;
mod writes;

use crate::index_rules::{in_overlapping_graphs, index_endpoint};
use crate::load::numbered_triples;
use crate::support::data::{assert_exact, random_dataset};
use crate::support::{Project, ServeProcess};
use itertools::Itertools;
use std::io::Write;
use std::time::{Duration, Instant};

const DATA: &str = ":a :p 1 . :g { :a :p 1, 'é' } :h { :a :p 1, 02 }";

/// Serves `trig` from a file. The project holds that file, so keep it while the server runs.
fn serve_trig(trig: &str, flags: &str) -> (Project, ServeProcess) {
    let project = Project::new();
    let server = project.write_turtle("data.trig", trig).serve(&format!("data.trig {flags}"));
    (project, server)
}

#[test]
fn each_request_form_and_result_format_works() {
    let (_project, server) = serve_trig(DATA, "");
    let query = "query=SELECT+%3Fo+%7B%3Fs+%3Fp+%3Fo%7D";
    let form = ("content-type", "application/x-www-form-urlencoded; charset=UTF-8");
    for response in
        [server.get(&format!("/sparql?{query}")), server.send("POST /sparql", &[form], query)]
    {
        assert_eq!(
            response.assert_response(200, "\"02\"").header("content-type"),
            "application/sparql-results+json"
        );
    }
    let (select, construct) = ("SELECT * { ?s ?p ?o }", "CONSTRUCT WHERE { ?s ?p ?o }");
    let cases = [
        (
            select,
            "text/csv;q=0.5, application/sparql-results+xml;charset=utf-8",
            "application/sparql-results+xml",
            "<sparql",
        ),
        (select, "text/*", "text/csv; charset=utf-8", "é"),
        (select, "text/tab-separated-values", "text/tab-separated-values; charset=utf-8", "\"é\""),
        (select, "text/html, */*;q=0.1", "application/sparql-results+json", "bindings"),
        ("ASK {}", "application/json", "application/json", "true"),
        (construct, "*/*", "text/turtle; charset=utf-8", "02"),
        (
            construct,
            "application/sparql-results+json, application/rdf+xml;q=0.9",
            "application/rdf+xml",
            "rdf:RDF",
        ),
        (select, "application/xml", "application/xml", "<sparql"),
        (construct, "text/plain", "text/plain; charset=utf-8", "<http://example.org/a> "),
        ("DESCRIBE :a", "application/ld+json", "application/ld+json", "@id"),
    ];
    for (query, accept, media_type, text) in cases {
        assert_eq!(
            server.query(query, accept).assert_response(200, text).header("content-type"),
            media_type
        );
    }
    server.get(&format!("/sparql?{query}&format=csv")).assert_response(200, "o\r\n");
    server
        .get("/sparql?query=DESCRIBE+%3Chttp://example.org/a%3E&format=RDFXML")
        .assert_response(200, "rdf:RDF");
    server.query(select, "text/turtle").assert_response(406, "text/csv");
    server.query("SELECT\n{", "*/*").assert_response(400, "line 2");
    for ungrouped in ["", "GROUP BY ?p", "GROUP BY ?p ORDER BY ?s"] {
        let query = format!("SELECT ?s (COUNT(*) AS ?n) {{ ?s ?p ?o }} {ungrouped}");
        server.query(&query, "*/*").assert_response(400, "?s is selected, but is not grouped");
    }
    server.get("/sparql?query=%EF%BB%BFASK%7B%7D").assert_response(200, "true");
    server.get(&format!("/sparql?{query}&{query}")).assert_response(400, "twice");
    server.send("POST /sparql", &[("content-type", "text/plain")], select).assert_response(415, "");
    server.send("POST /sparql", &[form], &"x".repeat((4 << 20) + 1)).assert_response(413, "");
    server
        .get("/sparql")
        .assert_response(200, "UnionDefaultGraph")
        .assert_response(200, &format!("<{}/sparql>", server.url));
}

#[test]
fn the_default_graph_is_the_union_unless_a_dataset_is_given() {
    let (_project, server) = serve_trig(DATA, "");
    assert_eq!(server.query_rows("SELECT (COUNT(*) AS ?n) { ?s ?p ?o }"), ["3"]);
    assert_eq!(server.query_rows("SELECT (COUNT(*) AS ?n) FROM :g FROM :h { ?s ?p 1 }"), ["1"]);
    assert_eq!(server.query_rows("SELECT ?g { GRAPH ?g {} } ORDER BY ?g"), [":g", ":h"]);
    assert_eq!(
        server.query_rows("SELECT ?g FROM NAMED :h { { ?s ?p ?o } UNION { GRAPH ?g {} } }"),
        [":h"]
    );
    let query = "query=SELECT+*+FROM+%3Chttp://example.org/g%3E+%7B%3Fs+%3Fp+%3Fo%7D&default-graph-uri=http://example.org/h";
    assert!(!server.get(&format!("/sparql?{query}")).assert_response(200, "02").body.contains('é'));
}

#[test]
fn the_endpoint_is_read_only_and_fetches_nothing() {
    let (_project, server) = serve_trig(DATA, "");
    let other = crate::support::MockServer::new(":x :y :z .");
    server
        .query(
            &format!("ASK {{ FILTER EXISTS {{ SERVICE SILENT <{}> {{ ?s ?p ?o }} }} }}", other.url),
            "*/*",
        )
        .assert_response(400, "SERVICE");
    server.query(&format!("LOAD <{}>", other.url), "*/*").assert_response(400, "update");
    server
        .send("POST /sparql", &[("content-type", "application/sparql-update")], "CLEAR ALL")
        .assert_response(403, "only reads");
    server
        .send("PUT /store?default", &[("content-type", "text/turtle")], "")
        .assert_response(403, "");
    assert_eq!(
        server.query_rows(&format!("SELECT * FROM <{}> {{ ?s ?p ?o }}", other.url)),
        [""; 0]
    );
    assert!(other.requests().is_empty());
}

#[test]
fn a_query_over_a_limit_is_refused_and_never_truncated() {
    let (_project, server) = serve_trig(&numbered_triples(0..3000), "--timeout 0.3 --max-rows 100");
    assert_eq!(server.query_rows("SELECT * { ?s ?p ?o } LIMIT 100").len(), 100);
    server.query("SELECT * { ?s ?p ?o }", "*/*").assert_response(422, "100 rows");
    server.query("CONSTRUCT WHERE { ?s ?p ?o }", "*/*").assert_response(422, "100 rows");
    let tables: String =
        (0..12).map(|n| format!("VALUES ?v{n} {{ 0 1 2 3 4 5 6 7 8 9 }} ")).collect();
    let endless = [
        "?a ?b ?c . ?d ?e ?f . ?g ?h ?i . ?j ?k ?l".into(),
        tables,
        "{ {} UNION {} } ".repeat(50),
        "OPTIONAL { VALUES () { () () () () } } ".repeat(25),
    ];
    for pattern in endless {
        let response = server.query(&format!("SELECT (COUNT(*) AS ?n) {{ {pattern} }}"), "*/*");
        assert!(response.body.contains("stopped at its budget"), "{pattern}: {}", response.body);
    }
    let doubling: String =
        (0..60).map(|n| format!("BIND(CONCAT(?v{n}, ?v{n}) AS ?v{}) ", n + 1)).collect();
    let response =
        server.query(&format!("ASK {{ BIND('ab' AS ?v0) {doubling} FILTER(?v60 = '') }}"), "*/*");
    assert!(response.body.contains("stopped at its budget"), "{}", response.body);
    server
        .query(
            &format!(
                "SELECT * {{ BIND('{}' AS ?a) BIND(REPLACE(?a, 'x', ?a) AS ?b) }}",
                "x".repeat(200_000)
            ),
            "*/*",
        )
        .assert_response(422, "MiB");
    let twice = "{ { SELECT * { VALUES ?a { 1 } } } { SELECT * { VALUES ?b { 2 } } } }";
    assert_eq!(
        server.query_rows(&format!("SELECT (COUNT(DISTINCT *) AS ?n) {{ {twice} UNION {twice} }}")),
        ["1"]
    );
    assert_eq!(server.query_rows("SELECT * { BIND(REPLACE('ab'@en, 'a', 'c') AS ?b) }"), ["cb"]);
}

#[test]
fn a_query_too_large_to_plan_is_refused() {
    let (_project, server) = serve_trig(DATA, "");
    let repeated =
        |count, part: &dyn Fn(usize) -> String, separator| (0..count).map(part).join(separator);
    let union = |count| repeated(count, &|n| format!("{{ ?s :p {n} }}"), " UNION ");
    let optional = |count| repeated(count, &|n| format!("OPTIONAL {{ ?s :p{n} ?o{n} }}"), " ");
    let listed = format!("?s ?p ?o FILTER(?o IN ({}))", repeated(1100, &|n| n.to_string(), ","));
    for pattern in [union(100), optional(50), listed] {
        server.query(&format!("ASK {{ {pattern} }}"), "*/*").assert_response(200, "true");
    }
    for pattern in [
        union(1002),
        union(40_000),
        format!("FILTER({})", repeated(1002, &|n| format!("?o = {n}"), "||")),
        format!("FILTER EXISTS {{ {} }}", optional(251)),
        format!("?s {} ?o", repeated(251, &|_| ":p".into(), "/")),
        format!("?s ({})* ?o", repeated(251, &|_| ":p".into(), "|")),
    ] {
        server
            .query(&format!("ASK {{ {pattern} }}"), "*/*")
            .assert_response(422, "it has more than");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_query_whose_client_has_gone_is_stopped_and_others_are_answered_meanwhile() {
    let (_project, server) = serve_trig(&numbered_triples(0..3000), "--timeout 600");
    let running_threads = || {
        let threads =
            std::fs::read_dir(format!("/proc/{}/task", server.process.0.id())).unwrap().flatten();
        threads
            .filter(|thread| {
                std::fs::read_to_string(thread.path().join("stat"))
                    .is_ok_and(|stat| stat.contains(") R "))
            })
            .count()
    };
    let eventually = |condition: &dyn Fn(usize) -> bool| {
        let started = Instant::now();
        std::iter::repeat_with(|| {
            std::thread::sleep(Duration::from_millis(20));
            running_threads()
        })
        .take_while(|_| started.elapsed().as_secs() < 60)
        .any(condition)
    };
    let clients = [(); 6].map(|()| {
        let mut stream = std::net::TcpStream::connect(&server.url[7..]).unwrap();
        let query = "SELECT+(COUNT(*)+AS+%3Fn)%7B%3Fa+%3Fb+%3Fc.%3Fd+%3Fe+%3Ff.%3Fg+%3Fh+%3Fi.%3Fj+%3Fk+%3Fl%7D";
        write!(stream, "GET /sparql?query={query} HTTP/1.1\r\nHost: localhost\r\n\r\n").map(|()| stream).unwrap()
    });
    assert!(eventually(&|count| count >= 6));
    assert_eq!(server.query_rows("SELECT (COUNT(*) AS ?n) { ?s ?p ?o }"), ["3000"]);
    drop(clients);
    assert!(eventually(&|count| count == 0));
}

#[test]
fn other_origins_and_host_names_must_be_allowed() {
    let (_project, server) =
        serve_trig(DATA, "--allow-origin https://Friend.example/page --allow-host data.example");
    let ask_with_header =
        |name, value: &str| server.send("GET /sparql?query=ASK%7B%7D", &[(name, value)], "");
    assert_eq!(
        ask_with_header("origin", "https://friend.example")
            .assert_response(200, "true")
            .header("access-control-allow-origin"),
        "https://friend.example"
    );
    assert_eq!(
        ask_with_header("origin", &server.url)
            .assert_response(200, "true")
            .header("cross-origin-resource-policy"),
        "same-origin"
    );
    for origin in ["https://other.example", "null", "http://127.0.0.1:1"] {
        assert_eq!(
            ask_with_header("origin", origin)
                .assert_response(403, "--allow-origin")
                .header("access-control-allow-origin"),
            ""
        );
    }
    ask_with_header("host", "rebound.example:7800").assert_response(403, "--allow-host");
    for host in ["data.example", "LOCALHOST:1", "[::1]:7800"] {
        ask_with_header("host", host).assert_response(200, "true");
    }
    let preflight_headers = [
        ("origin", "https://friend.example"),
        ("access-control-request-method", "POST"),
        ("access-control-request-headers", "content-type"),
    ];
    assert!(
        server
            .send("OPTIONS /graphql", &preflight_headers, "")
            .assert_response(200, "")
            .header("access-control-allow-headers")
            .contains("content-type")
    );
}

#[test]
fn quadrat_indexes_and_mirrors_its_own_server_exactly() {
    let trig = in_overlapping_graphs(&random_dataset(400, 7));
    let (_project, server) = serve_trig(&trig, "");
    assert_exact(&index_endpoint(&format!("{}/sparql", server.url)), &trig);
    let (project, server) = serve_trig(&numbered_triples(0..1500), "--max-rows 1000");
    project
        .quadrat(&format!("mirror {}/sparql cr:none --rate 500", server.url))
        .assert_exit(0, &["loaded 1500 triples"]);
}

#[test]
fn startup_errors_name_their_cause() {
    let (project, server) = serve_trig(DATA, "");
    project.quadrat("serve").assert_exit(2, &["is not a store", "quadrat load"]);
    project.quadrat("serve none.trig").assert_exit(2, &["none.trig"]);
    project.quadrat("serve data.trig --bind 7800").assert_exit(2, &["ADDRESS:PORT"]);
    project
        .quadrat(&format!("serve data.trig --bind {}", &server.url[7..]))
        .assert_exit(1, &["cannot listen"]);
}
