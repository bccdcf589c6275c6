//! Tests how `quadrat run` classifies each failure of an endpoint, which requests it retries, and
//! how many requests a failing endpoint gets.

use crate::support::{
    Delivery, MockDataset, MockResponse, MockServer, Project, Request, self_signed,
};
use serde_json::json;
use std::io::Write;

const DATA: &str = ":a :p 1 .";

/// A project whose rule set `r` has `count` actions. Action N sends a distinct query, with the
/// variable `?ruleN`, and writes the number of `:p` triples as an object of `:out`.
pub fn project_with_rules(count: usize) -> Project {
    let updates: Vec<_> = (0..count)
        .map(|i| format!("INSERT {{ :s{i} :out ?n }} WHERE {{ SERVICE $rawEndpointUrl {{ SELECT (COUNT(*) AS ?n) {{ ?rule{i} :p ?o }} }} }}"))
        .collect();
    Project::with_actions(&updates.iter().map(String::as_str).collect::<Vec<_>>())
}

#[test]
fn a_dead_endpoint_gets_at_most_a_dozen_requests() {
    let unfinished_json = r#"{"head":{"vars":["s"]},"results":{"bindings":["#;
    let mut bomb = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    bomb.write_all(&vec![b' '; 8 << 20]).unwrap();
    for (kind, reply) in [
        ("html", MockResponse::new(200, "<!DOCTYPE html><html><body>Welcome</body></html>")),
        ("malformed", MockResponse::new(200, "{\"hello\": 1}")),
        ("http-status", MockResponse::new(404, "")),
        ("http-status", MockResponse::new(401, "log in")),
        ("http-status", MockResponse::new(503, "down")),
        ("http-status", MockResponse::new(302, "").header("Location", "/sparql")),
        ("unsupported", MockResponse::new(400, "no")),
        ("throttled", MockResponse::new(429, "").header("Retry-After", 86400)),
        ("cut", MockResponse::new(200, unfinished_json).delivered(Delivery::Truncated)),
        ("timeout", MockResponse::new(200, "").delivered(Delivery::Never)),
        ("timeout", MockResponse::new(200, unfinished_json).delivered(Delivery::Drip)),
        (
            "too-large",
            MockResponse::new(200, unfinished_json.repeat(999)).delivered(Delivery::Endless),
        ),
        (
            "too-large",
            MockResponse::new(200, bomb.finish().unwrap()).header("Content-Encoding", "gzip"),
        ),
    ] {
        let server = MockServer::with_handler("", move |_, _| reply.clone());
        let run = project_with_rules(30).run_rules(&format!("{} --timeout 1", server.url));
        assert_eq!((run.verdict(), run.out_values().len()), (format!("unreachable {kind}"), 0));
        assert_eq!(run.summary["endpoints"][0]["problems"].as_array().unwrap().len(), 1);
        assert_eq!(run.summary["endpoints"][0]["requests"], server.requests().len());
        assert!(server.requests().len() <= 12, "{kind}: {}", server.requests().len());
    }
    let run = project_with_rules(30).run_rules("http://127.0.0.1:1/sparql");
    assert_eq!(
        (run.verdict().as_str(), &run.summary["endpoints"][0]["requests"]),
        ("unreachable refused", &json!(2))
    );
}

#[test]
fn a_name_that_cannot_be_resolved_is_a_dns_failure() {
    // A label this long is refused before any name server is asked.
    assert_eq!(
        project_with_rules(1)
            .run_rules(&format!("http://{}.invalid/sparql", "a".repeat(70)))
            .verdict(),
        "unreachable dns"
    );
}

#[test]
fn an_endpoint_that_stops_responding_is_abandoned() {
    let server = MockServer::with_handler(DATA, |request, data| {
        if request.serial > 5 {
            MockResponse::new(200, "").delivered(Delivery::Never)
        } else {
            data.answer(request)
        }
    });
    let run = project_with_rules(40).run_rules(&format!("{} --timeout 0.5", server.url));
    assert_eq!((run.verdict().as_str(), run.out_values().len()), ("partial timeout", 4));
    assert!(server.requests().len() <= 5 + 12);
}

#[test]
fn transient_errors_are_retried() {
    let server = MockServer::with_handler(DATA, |request, data| match request.serial % 5 {
        1 => MockResponse::new(503, "try again"),
        3 => data.answer(request).delivered(Delivery::Truncated),
        _ => data.answer(request),
    });
    let run = project_with_rules(12).run_rules(&server.url);
    assert_eq!((run.verdict().as_str(), run.out_values().len()), ("complete", 12));
}

#[test]
fn a_query_that_timed_out_or_was_refused_is_never_sent_again() {
    for (kind, reply) in [
        ("timeout", MockResponse::new(200, "").delivered(Delivery::Never)),
        (
            "timeout",
            MockResponse::new(429, r#"{"exception": "Operation timed out. Last operation: Sort"}"#),
        ),
        ("timeout", MockResponse::new(503, "Query evaluation took too long")),
        ("timeout", MockResponse::new(408, "")),
        ("timeout", MockResponse::new(503, "Query timed out").header("Retry-After", 0)),
        ("timeout", MockResponse::new(500, "TimeLimitExceededException")),
        (
            "timeout",
            MockResponse::new(
                500,
                "Virtuoso S1TAT Error Query did not complete due to ANYTIME timeout",
            ),
        ),
        (
            "too-large",
            MockResponse::new(
                500,
                "Virtuoso 42000 Error The estimated execution time 0 (sec) exceeds the limit",
            ),
        ),
        (
            "too-large",
            MockResponse::new(500, "Tried to allocate 4 GB, but only 1 GB were available"),
        ),
        ("unsupported", MockResponse::new(500, "Virtuoso 37000 Error SP031: SPARQL compiler")),
    ] {
        let server = MockServer::with_handler(DATA, move |request, data| {
            if request.query.contains("?slow") { reply.clone() } else { data.answer(request) }
        });
        let update = "INSERT { :s :out ?slow } WHERE { SERVICE $rawEndpointUrl { ?s :p ?slow } }";
        let run = Project::with_actions(&[update, &format!("{update} # twice")])
            .run_rules(&format!("{} --timeout 0.7", server.url));
        assert_eq!(
            (run.verdict(), server.queries_containing("?slow").len()),
            (format!("partial {kind}"), 1)
        );
    }
}

#[test]
fn a_query_echoed_in_an_error_does_not_affect_its_classification() {
    let server =
        MockServer::with_handler(DATA, |request, data| match request.query.contains("timed out") {
            true => MockResponse::new(400, format!("cannot parse: {}", request.query)),
            false => data.answer(request),
        });
    let run = Project::with_actions(&[
        "INSERT { :s :out ?s } WHERE { SERVICE $rawEndpointUrl { ?s :p \"timed out\" } }",
    ])
    .run_rules(&server.url);
    assert_eq!(run.verdict(), "partial unsupported");
}

#[test]
fn the_http_method_that_works_is_learnt_once() {
    /// `get` for a request with no media type, and otherwise the media type without `application/`.
    fn query_encoding(request: &Request) -> &str {
        request.headers.get("content-type").map_or("get", |media_type| &media_type[12..])
    }
    let padding = "#".repeat(900);
    for (accepted, status) in
        [("get", 405), ("get", 400), ("x-www-form-urlencoded", 405), ("sparql-query", 415)]
    {
        let server = MockServer::with_handler(DATA, move |request, data| {
            if query_encoding(request) == accepted {
                data.answer(request)
            } else {
                MockResponse::new(status, "")
            }
        });
        let updates: Vec<_> = (0..8)
            .map(|i| format!("INSERT {{ :s{i} :out ?n }} WHERE {{ SERVICE $rawEndpointUrl {{ ?rule{i} :p ?n {}\n }} }}", &padding[..i % 2 * 900]))
            .collect();
        let run = Project::with_actions(&updates.iter().map(String::as_str).collect::<Vec<_>>())
            .run_rules(&server.url);
        assert_eq!((run.verdict().as_str(), run.out_values().len()), ("complete", 8), "{accepted}");
        assert!(
            server.requests().iter().filter(|request| query_encoding(request) != accepted).count()
                <= 3
        );
        assert!(server.requests().iter().all(|request| !request.headers["accept"].contains('*')));
    }
}

#[test]
fn redirects_keep_the_query() {
    for (status, posts_only) in [(301, false), (301, true), (302, true), (307, false), (308, true)]
    {
        let server =
            MockServer::with_handler(DATA, move |request: &Request, data: &MockDataset| {
                match request.target.starts_with("/new") {
                    false => MockResponse::new(status, "").header("Location", "/new"),
                    true if posts_only && request.method == "GET" => MockResponse::new(405, ""),
                    true => data.answer(request),
                }
            });
        let run = project_with_rules(5).run_rules(&server.url);
        assert_eq!(
            (run.out_values().len(), &run.summary["endpoints"][0]["url"]),
            (5, &json!(server.url))
        );
        let redirected = server
            .requests()
            .iter()
            .filter(|request| request.target.starts_with("/sparql"))
            .count();
        assert_eq!(redirected <= 2, matches!(status, 301 | 308));
    }
    let last = std::sync::Mutex::new(MockResponse::new(404, ""));
    let server =
        MockServer::with_handler(DATA, move |request, data| match request.target.as_str() {
            "/result" => last.lock().unwrap().clone(),
            _ => {
                *last.lock().unwrap() = data.answer(request);
                MockResponse::new(303, "").header("Location", "/result")
            }
        });
    assert_eq!(project_with_rules(1).run_rules(&server.url).out_values(), ["1"]);
}

#[test]
fn tls_errors_are_classified_and_a_host_can_have_custom_root_certificates() {
    let (tls, certificate) = self_signed();
    let server =
        MockServer::on_host("127.0.0.1", Some(tls), DATA, |request, data| data.answer(request));
    let project = project_with_rules(1);
    assert_eq!(project.run_rules(&server.url).verdict(), "unreachable tls");
    project.write("ca.pem", certificate);
    for host in [json!({ "caBundle": "ca.pem" }), json!({ "insecure": true })] {
        assert_eq!(
            project
                .write_config(json!({ "hosts": { "127.0.0.1": host } }))
                .run_rules(&server.url)
                .verdict(),
            "complete"
        );
    }
}

#[test]
fn an_endpoint_that_exceeds_its_time_budget_is_partial() {
    let server = MockServer::with_handler(DATA, |request, data| {
        match request.query.contains("?rule0") || !request.query.contains("?rule") {
            true => data.answer(request),
            false => MockResponse::new(200, "").delivered(Delivery::Never),
        }
    });
    let run = project_with_rules(20).quadrat(&format!(
        "run --rules r --endpoint {} --endpoint-budget 1.5 --strict",
        server.url
    ));
    run.assert_exit(1, &["--strict"]);
    assert_eq!((run.verdict().as_str(), run.out_values().len()), ("partial budget", 1));
}
