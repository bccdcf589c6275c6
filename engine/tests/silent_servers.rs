//! Tests servers that give a wrong or truncated result with status 200, for example when they reach
//! a time limit, and other quirks that raise no error. quadrat has to get the right result or
//! report the failure.

use crate::index_rules::index_endpoint;
use crate::support::data::{assert_exact, assert_none_wrong, numbers, random_dataset};
use crate::support::{MockResponse, MockServer, Project};
use serde_json::json;
use std::time::Duration;

/// A rule that copies every object to `:out`. The word `costly` lets a handler recognise the rule's
/// query.
const COPY: &str =
    "INSERT { :s :out ?o } WHERE { SERVICE $rawEndpointUrl { ?s ?p ?o FILTER(?o != :costly) } }";

/// A server that answers each query containing `marker` slowly and with at most `rows` rows, as if
/// it had reached a time limit, and reports no error. quadrat's query for the number of rows is
/// answered correctly if `can_count` is true, and otherwise with no row.
fn silently_timing_out(
    turtle: &str,
    marker: &'static str,
    rows: usize,
    can_count: bool,
) -> MockServer {
    MockServer::with_handler(turtle, move |request, data| {
        let is_count = request.query.contains("quadrat_rows");
        if !request.query.contains(marker) || is_count && can_count {
            return data.answer(request);
        }
        std::thread::sleep(Duration::from_millis(700));
        data.answer(request).capped(if is_count { 0 } else { rows })
    })
}

#[test]
fn a_slow_result_is_accepted_only_if_a_count_confirms_it() {
    for (rows, can_count) in [(0, false), (0, true), (7, false)] {
        let server = silently_timing_out(&numbers(20), "costly", rows, can_count);
        let run = Project::with_actions(&[COPY]).run_rules(&server.url);
        assert_eq!((run.verdict(), run.out_values().len()), ("partial incomplete".into(), 0));
    }
    for (rows, turtle) in [(20, numbers(20)), (0, String::new())] {
        let run = Project::with_actions(&[COPY])
            .run_rules(&silently_timing_out(&turtle, "costly", 20, true).url);
        assert_eq!((run.verdict(), run.out_values().len()), ("complete".into(), rows));
    }
    let ask = "[ a mf:ManifestEntry, kgi:TestQuery ; kgi:query 'ASK { SERVICE $rawEndpointUrl { ?s ?p ?o FILTER(?o != <urn:costly>) } }' ]";
    let run = Project::with_entries(ask)
        .run_rules(&silently_timing_out(&numbers(3), "costly", 0, false).url);
    assert_eq!(run.verdict(), "partial incomplete");
}

#[test]
fn a_slow_first_response_does_not_make_later_slow_results_trusted() {
    let server = MockServer::with_handler(&numbers(20), |request, data| {
        let is_costly = request.query.contains("costly");
        std::thread::sleep(Duration::from_millis(if is_costly || request.serial == 1 {
            700
        } else {
            0
        }));
        data.answer(request).capped(if is_costly { 0 } else { usize::MAX })
    });
    assert_eq!(
        Project::with_actions(&[COPY]).run_rules(&server.url).verdict(),
        "partial incomplete"
    );
}

#[test]
fn an_index_with_silently_emptied_results_is_partial() {
    let turtle = random_dataset(40, 1);
    let run = index_endpoint(&silently_timing_out(&turtle, "?target", 0, false).url);
    assert!(run.verdict().starts_with("partial"), "{}", run.summary);
    assert_none_wrong(&run, &turtle);
}

#[test]
fn river_fails_if_a_result_has_fewer_rows_than_its_count() {
    let server = MockServer::with_handler(&numbers(20), |request, data| {
        let is_cut = request.query.contains("costly") && !request.query.contains("COUNT");
        data.answer(request).capped(if is_cut { 0 } else { usize::MAX })
    });
    let query = "SELECT * { ?s ?p ?o FILTER(?o != <urn:costly>) }";
    let river = json!({"type": "eeaRDF", "eeaRDF": {"endpoint": server.url, "query": [query]}});
    Project::new()
        .write("r.json", river.to_string())
        .quadrat("river r.json --print")
        .assert_exit(1, &["fewer rows than it counts"]);
}

#[test]
fn a_spurious_empty_group_does_not_become_a_partition() {
    let turtle = ":a :p :b .";
    let server = MockServer::with_handler(turtle, |request, data| {
        let zero = json!({"n": {"type": "literal", "value": "0", "datatype": "http://www.w3.org/2001/XMLSchema#integer"}});
        data.answer(request).edit_rows(|rows| {
            rows.extend((rows.is_empty() && request.query.contains("GROUP BY")).then_some(zero))
        })
    });
    let run = index_endpoint(&server.url);
    assert_exact(&run, turtle);
    assert_eq!(
        run.select("?p { GRAPH ?g { [] ?p 0 } FILTER(?p IN (void:triples, void:entities)) }"),
        [""; 0]
    );
}

#[test]
fn vendor_specific_truncation_notices_and_escapes_are_recognised() {
    type Quirk = fn(MockResponse) -> MockResponse;
    let quirks: [(Quirk, &str); 3] = [
        (
            |reply| reply.replace("]}}", "The SPARQL operation has been cancelled"),
            "partial timeout",
        ),
        (
            |reply| reply.replace("]}}", r#"]}, "warnings": ["hit complexity limit 2 times"]}"#),
            "partial incomplete",
        ),
        (|reply| reply.replace("😀", r"\U0001F600"), "complete"),
    ];
    for (quirk, verdict) in quirks {
        let server = MockServer::with_handler(":a :p '😀' .", move |request, data| match request
            .query
            .contains("costly")
        {
            true => quirk(data.answer(request)),
            false => data.answer(request),
        });
        let run = Project::with_actions(&[COPY]).run_rules(&server.url);
        assert_eq!(
            (&*run.verdict(), run.out_values().concat() == "😀"),
            (verdict, verdict == "complete")
        );
    }
}

#[test]
fn a_posted_form_declares_its_charset_only_if_it_is_not_ascii() {
    let server = MockServer::with_handler(":a :p 'Köln', 'Bonn' .", |request, data| {
        let names_charset =
            request.headers.get("content-type").is_some_and(|name| name.ends_with("charset=UTF-8"));
        match request.method == "POST" && names_charset != request.query.is_ascii() {
            true => data.answer(request),
            false => MockResponse::new(405, ""),
        }
    });
    for city in ["Köln", "Bonn"] {
        let update = format!(
            "INSERT {{ :s :out ?s }} WHERE {{ SERVICE $rawEndpointUrl {{ ?s :p \"{city}\" }} }}"
        );
        assert_eq!(Project::with_actions(&[&update]).run_rules(&server.url).out_values(), [":a"]);
    }
}

#[test]
fn paging_preserves_order_by() {
    let turtle: String = (0..30).map(|n| format!(":s{} :rank {n} . ", n * 7 % 30)).collect();
    let project = Project::new();
    let server = MockServer::with_handler(&turtle, |request, data| data.answer(request).capped(8));
    let query = "SELECT ?s { ?s ?p ?rank } ORDER BY DESC(?rank)";
    let ask = |source: &str, query: &str| {
        project.run_command(
            project
                .write_turtle("d.ttl", &turtle)
                .command(&format!("query {source} --format csv -q"))
                .arg(query),
        )
    };
    let remote = format!("--rate 2000 --endpoint {}", server.url);
    assert_eq!(ask(&remote, query).succeeded().stdout, ask("d.ttl", query).stdout);
    ask(&remote, &query.replace("SELECT", "SELECT DISTINCT"))
        .assert_exit(1, &["select what ORDER BY uses"]);
}
