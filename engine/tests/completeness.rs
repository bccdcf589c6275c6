//! Tests that a rule gets the complete result of a remote query despite row caps, sort limits and
//! truncated responses. Where that is impossible, the endpoint has to be marked partial, and the
//! rule must write nothing.

use crate::support::{MockDataset, MockResponse, MockServer, Project, Request, RunOutput, data};
use itertools::Itertools;
use oxigraph::sparql::results::QueryResultsFormat::{Json, Xml};
use regex::Regex;
use serde_json::json;

/// The number of triples on the server in most tests.
const ROWS: usize = 95;
/// A rule that copies the server's `:p` triples, with their objects as values of `:out`.
const COPY: &str =
    "INSERT { [] :subject ?s ; :out ?o } WHERE { SERVICE $rawEndpointUrl { ?s :p ?o } }";

/// Runs [`COPY`] against a server with the data `trig` and this `handler`.
fn run_copy(
    trig: &str,
    handler: impl Fn(&Request, &MockDataset) -> MockResponse + Send + Sync + 'static,
) -> RunOutput {
    Project::with_actions(&[COPY]).run_rules(&MockServer::with_handler(trig, handler).url)
}

/// Asserts that [`COPY`] gets all [`ROWS`] rows from a server with this `handler`.
#[track_caller]
fn assert_complete(
    handler: impl Fn(&Request, &MockDataset) -> MockResponse + Send + Sync + 'static,
) {
    let run = run_copy(&data::numbers(ROWS), handler);
    assert_eq!(run.verdict(), "complete", "{}", run.summary);
    assert_eq!(run.out_values(), (0..ROWS).map(|n| n.to_string()).sorted().collect_vec());
}

/// Asserts that the endpoint is partial with a problem of this `kind`, and that nothing is written,
/// if `corrupt` is applied to each response to the rule's query.
#[track_caller]
fn assert_partial(
    kind: &str,
    corrupt: impl Fn(MockResponse) -> MockResponse + Send + Sync + 'static,
) {
    let run =
        run_copy(&data::numbers(ROWS), move |request, data| match request.query.contains(":p") {
            true => corrupt(data.answer(request)),
            false => data.answer(request),
        });
    assert_eq!(
        (run.verdict(), run.out_values().len()),
        (format!("partial {kind}"), 0),
        "{}",
        run.summary
    );
}

/// The request's query with each match of the regular expression `pattern` removed.
fn query_without(pattern: &str, request: &Request) -> String {
    Regex::new(pattern).unwrap().replace_all(&request.query, "").into()
}

/// Virtuoso's error for a sorted query whose `LIMIT` and `OFFSET` add up to more than `limit`.
/// `None` for any other query.
fn sort_refusal(request: &Request, limit: usize) -> Option<MockResponse> {
    let slice = Regex::new(r"ORDER BY[^{}]*LIMIT (\d+)(?: OFFSET (\d+))?")
        .unwrap()
        .captures(&request.query)?;
    let rows: usize =
        slice.iter().skip(1).flatten().map(|n| n.as_str().parse::<usize>().unwrap()).sum();
    (rows > limit).then(|| MockResponse::new(500, format!("Virtuoso 22023 Error SR353: Sorted TOP clause specifies more then {rows} rows to sort. Only {limit} are allowed.")))
}

#[test]
fn paging_gets_all_rows_under_any_row_cap() {
    for cap in [1, 7, 19, 94, 95, 96] {
        assert_complete(move |request, data| {
            data.answer_as(&request.query, request.serial, Json).capped(cap)
        });
    }
    assert_complete(|request, data| data.answer(request).capped(10).header("X-SPARQL-MaxRows", 10));
}

#[test]
fn a_total_in_the_response_reveals_truncation() {
    assert_complete(|request, data| match request.query.ends_with("?s :p ?o }") {
        true => data
            .answer(request)
            .capped(10)
            .replace("]}}", "]},\"meta\":{\"result-size-total\":95}}"),
        false => data.answer(request),
    });
}

#[test]
fn paging_works_around_sort_limits_and_missing_offset_or_count() {
    assert_complete(|request, data| {
        sort_refusal(request, 20).unwrap_or_else(|| data.answer(request).capped(10))
    });
    // The order of a subquery is lost, and the sort limit is below the cap.
    assert_complete(|request, data| {
        sort_refusal(request, 6).unwrap_or_else(|| {
            data.answer_as(&query_without(r"ORDER BY \?o \?s", request), request.serial, Json)
                .capped(10)
        })
    });
    assert_complete(|request, data| {
        data.answer_as(&query_without(r"OFFSET \d+", request), 0, Json).capped(10)
    });
    assert_complete(|request, data| {
        if request.query.contains("OFFSET") {
            MockResponse::new(400, "no OFFSET")
        } else {
            data.answer(request).capped(10)
        }
    });
    assert_complete(|request, data| {
        if request.query.contains("COUNT") {
            MockResponse::new(400, "SPARQL 1.0")
        } else {
            data.answer(request).capped(10)
        }
    });
}

#[test]
fn a_server_that_cannot_be_paged_is_partial() {
    let run = run_copy(&data::numbers(ROWS), |request, data| {
        data.answer_as(
            &query_without(r"ORDER BY( \?\w+)+|OFFSET \d+", request),
            request.serial,
            Json,
        )
        .capped(10)
    });
    assert_eq!((run.verdict(), run.out_values().len()), ("partial incomplete".into(), 0));
}

#[test]
fn duplicate_rows_keep_their_multiplicity_across_pages() {
    let trig = (0..ROWS).map(|n| format!(":s{n} :p {} .", n % 31)).join("");
    let server = MockServer::with_handler(&trig, |request, data| {
        data.answer_as(&request.query, request.serial, Json).capped(10)
    });
    let run = Project::with_actions(&[
        "INSERT { [] :out ?o } WHERE { SERVICE $rawEndpointUrl { SELECT ?o { ?s :p ?o } } }",
    ])
    .run_rules(&server.url);
    assert_eq!(run.out_values(), (0..ROWS).map(|n| (n % 31).to_string()).sorted().collect_vec());
}

#[test]
fn limit_and_sample_are_paged_correctly_when_the_row_order_changes() {
    let server = MockServer::with_handler(
        &(data::numbers(ROWS) + &data::numbers(ROWS).replace(":p ", ":p -1")),
        |request, data| data.answer_as(&request.query, request.serial, Json).capped(10),
    );
    for (select, rows) in [
        ("SELECT * { ?s :p ?o } LIMIT 35", 35),
        ("SELECT ?s (SAMPLE(?n) AS ?o) { ?s :p ?n } GROUP BY ?s", ROWS),
    ] {
        let run = Project::with_actions(&[&format!(
            "INSERT {{ ?s :out ?o }} WHERE {{ SERVICE $rawEndpointUrl {{ {select} }} }}"
        )])
        .run_rules(&server.url);
        assert_eq!(
            (run.verdict().as_str(), run.out_values().len()),
            ("complete", rows),
            "{select}"
        );
    }
}

#[test]
fn blank_nodes_keep_their_identity_across_pages_or_the_endpoint_is_partial() {
    let trig = |node_count: usize| {
        (0..node_count * 3).map(|n| format!("_:b{} :p {} .", n % node_count, n * 3)).join("")
            + &data::numbers(40)
    };
    let count_nodes = |run: &RunOutput| {
        run.select("(COUNT(DISTINCT ?s) AS ?n) { [] :subject ?s FILTER(isBlank(?s)) }").concat()
    };
    assert_eq!(
        count_nodes(&run_copy(&trig(12), |request, data| data.answer(request).capped(10))),
        "12"
    );
    assert_eq!(
        count_nodes(&run_copy(&trig(3), |request, data| data
            .answer(request)
            .capped(10)
            .relabelled())),
        "3"
    );
    let run = run_copy(&trig(12), |request, data| data.answer(request).capped(10).relabelled());
    assert_eq!((run.verdict(), run.out_values().len()), ("partial blank-nodes".into(), 0));
}

#[test]
fn truncated_or_failed_responses_with_a_success_status_are_rejected() {
    let cut_and_append = |text: &'static str| {
        move |reply: MockResponse| MockResponse {
            body: [&reply.body[..reply.body.len() / 2], text.as_bytes()].concat(),
            ..reply
        }
    };
    assert_partial("incomplete", |reply| reply.header("X-SQL-State", "S1TAT"));
    assert_partial("incomplete", |reply| MockResponse { status: 206, ..reply });
    assert_partial(
        "timeout",
        cut_and_append("SPARQL-QUERY: queryStr=SELECT\njava.util.concurrent.TimeoutException"),
    );
    assert_partial(
        "timeout",
        cut_and_append("\n##  Query cancelled due to timeout during execution   ##\n"),
    );
    assert_partial("incomplete", |reply| {
        reply.replace("]}}", "]}}\n!!!!>># An error has occurred while exporting")
    });
    assert_partial("malformed", |reply| reply.replace("]}}", "]}} and then it broke"));
    assert_partial("cut", cut_and_append(""));
    assert_partial("malformed", |_| MockResponse::new(200, r#"{"boolean":false}"#));
}

#[test]
fn a_count_with_no_row_is_a_failure_and_not_zero() {
    let server =
        MockServer::with_handler(":a :p 1 .", |request, data| data.answer(request).capped(0));
    let update = "INSERT { :s :out ?total } WHERE { OPTIONAL { SERVICE $rawEndpointUrl { SELECT (COUNT(*) AS ?n) { ?s ?p ?o } } } BIND(COALESCE(?n, 0) AS ?total) }";
    let run = Project::with_actions(&[update]).run_rules(&server.url);
    assert_eq!((run.verdict(), run.out_values().len()), ("partial incomplete".into(), 0));
}

#[test]
fn xml_results_are_read_despite_a_wrong_media_type() {
    assert_complete(|request, data| {
        MockResponse::new(200, data.answer_as(&request.query, 0, Xml).body)
            .header("Content-Type", "text/plain")
    });
}

#[test]
fn an_invalid_term_loses_its_row_and_is_counted() {
    let server = MockServer::with_handler(&data::numbers(5), |request, data| {
        data.answer(request).replace("org/s3", "org/s 3")
    });
    let count = "INSERT { :s :count ?n } WHERE { SELECT (COUNT(?s) AS ?n) { SERVICE $rawEndpointUrl { ?s :p ?o } } }";
    let run = Project::with_actions(&[COPY, count]).run_rules(&server.url);
    assert_eq!(
        (run.verdict(), run.out_values().join(" ")),
        ("partial bad-term".into(), "0 1 2 4".into())
    );
    assert_eq!(run.select("?n { :s :count ?n }"), ["5"]);
    assert!(run.summary["endpoints"][0]["oddTerms"].as_u64() >= Some(1));
}

#[test]
fn a_batch_that_is_too_expensive_is_halved() {
    let server = MockServer::with_handler(&data::numbers(40), |request, data| {
        match request.query.matches("org/s").count() {
            0..=5 => data.answer(request),
            _ => MockResponse::new(
                500,
                "Virtuoso 42000 Error The estimated execution time 900 (sec) exceeds the limit of 400 (sec).",
            ),
        }
    });
    let fill = format!("INSERT DATA {{ {} }}", data::numbers(40));
    let run = Project::with_actions(&[
        &fill,
        "INSERT { ?s :out ?o } WHERE { ?s :p [] SERVICE $rawEndpointUrl { ?s :p ?o } }",
    ])
    .run_rules(&server.url);
    assert_eq!((run.verdict().as_str(), run.out_values().len()), ("complete", 40));
    assert_eq!(server.queries_containing("VALUES").len(), 3 + 8);
}

#[test]
fn a_large_result_is_paged_and_too_many_rows_are_refused() {
    let server = MockServer::new(&data::numbers(300));
    let project = Project::with_actions(&[COPY]);
    assert_eq!(
        project
            .write_config(json!({ "maxAnswerSize": 0.02 }))
            .run_rules(&server.url)
            .out_values()
            .len(),
        300
    );
    let run = project
        .write_config(json!({ "maxAnswerSize": 0.02, "maxRows": 200 }))
        .run_rules(&server.url);
    assert_eq!((run.verdict(), run.out_values().len()), ("partial too-large".into(), 0));
}

#[test]
fn blank_node_labels_reused_across_responses_are_not_merged() {
    let bags = |bags: usize| (0..bags * 25).map(|n| format!("_:bag{} :p {n} .", n / 25)).join("");
    let run = |trig: &str| {
        Project::with_actions(&[
            "INSERT { ?a :out ?m } WHERE { SERVICE $rawEndpointUrl { ?a :p ?m } }",
        ])
        .run_rules(
            &MockServer::with_handler(trig, |request, data| {
                data.answer(request).capped(10).relabelled()
            })
            .url,
        )
    };
    assert_eq!(run(&bags(3)).verdict(), "partial blank-nodes");
    assert_eq!(run(&bags(1)).select("(COUNT(*) AS ?n) { ?a :out ?m } GROUP BY ?a"), ["25"]);

    let server = MockServer::with_handler(
        &(0..14).map(|n| format!(":s{n} :q [] .")).join(""),
        |request, data| data.answer(request).relabelled(),
    );
    let count = "INSERT { :s :out ?n } WHERE { SELECT (COUNT(DISTINCT ?o) AS ?n) { ?s :p [] SERVICE $rawEndpointUrl { ?s :q ?o } } }";
    let project =
        Project::with_actions(&[&format!("INSERT DATA {{ {} }}", data::numbers(14)), count]);
    assert_eq!(
        project.write_config(json!({ "batchSize": 2 })).run_rules(&server.url).out_values(),
        ["14"]
    );
}

#[test]
fn a_sum_is_paged_by_a_key_that_the_rule_does_not_use() {
    let server = MockServer::with_handler(&data::numbers(30), |request, data| {
        data.answer(request).capped(7)
    });
    let update = "INSERT { :s :out ?t } WHERE { SERVICE $rawEndpointUrl { SELECT ?s (SUM(?o) AS ?t) { ?s :p ?o } GROUP BY ?s } }";
    assert_eq!(Project::with_actions(&[update]).run_rules(&server.url).out_values().len(), 30);
}
