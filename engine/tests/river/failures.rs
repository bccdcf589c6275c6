//! Tests of `quadrat river` against a mock search server that throttles and refuses documents.

use crate::support::{MockResponse, MockServer, Project};
use itertools::Itertools;
use serde_json::{Value, json};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Starts a search server that has an index `rdfdata` which the river did not create. It requires
/// credentials, refuses a bulk request of over four documents, and answers each document with the
/// HTTP status that `status` returns for its ID.
fn mock_search_server(status: impl Fn(&str) -> u16 + Send + Sync + 'static) -> MockServer {
    MockServer::with_handler("", move |request, _| {
        let lines = request
            .body
            .lines()
            .step_by(2)
            .map(|line| serde_json::from_str::<Value>(line).unwrap());
        let response = match request.target.split('?').next().unwrap().trim_start_matches("/base") {
            _ if !request.headers.contains_key("authorization") => {
                return MockResponse::new(401, "");
            }
            "/_bulk" if request.body.lines().count() > 8 => return MockResponse::new(413, ""),
            "/_bulk" => {
                json!({"items": lines.map(|line| json!({"index": {"status": status(line["index"]["_id"].as_str().unwrap()), "error": {"reason": "why"}}})).collect_vec()})
            }
            "/rdfdata" => json!({"rdfdata": {}}),
            _ => json!({}),
        };
        MockResponse::new(200, response.to_string())
    })
}

#[test]
fn each_bulk_item_is_checked_and_a_failed_run_saves_no_time() {
    let (project, attempts) = (Project::new(), AtomicUsize::new(0));
    let server = mock_search_server(move |id| match id {
        "urn:s:3" if attempts.fetch_add(1, Relaxed) < 2 => 429,
        "urn:s:20" => 400,
        _ => 201,
    });
    let send = |count: usize| {
        project.write(
            "data.nt",
            (0..count).map(|n| format!("<urn:s:{n}> <urn:p> \"x\" .\n")).collect::<String>(),
        );
        let mut command = project
            .write_river(json!({"uris": ["data.nt"], "bulkActions": "7"}))
            .command(&format!("river r.json --to {}/base/", server.origin));
        let run = project.run_command(
            command.envs([("QUADRAT_SEARCH_USER", "me"), ("QUADRAT_SEARCH_PASSWORD", "secret")]),
        );
        let requests = server.take_requests();
        let state = requests
            .iter()
            .rfind(|request| request.method == "PUT")
            .map(|request| serde_json::from_str::<Value>(&request.body).unwrap());
        (run, requests, state.unwrap()["time"].is_string())
    };
    let (run, requests, saved_time) = send(10);
    run.assert_exit(0, &["10 document(s) written in place"]);
    let bulks = requests.iter().filter(|request| request.target == "/base/_bulk").collect_vec();
    assert!(
        saved_time
            && bulks
                .iter()
                .all(|request| request.headers["content-type"] == "application/x-ndjson"
                    && request.body.lines().count() <= 14)
    );
    let lines = |text: &str| text.lines().map(String::from).sorted().dedup().collect_vec();
    assert_eq!(
        lines(&bulks.iter().map(|request| &request.body).join("")),
        lines(&project.print_river().stdout)
    );

    let (run, _, saved_time) = send(30);
    run.assert_exit(1, &["29 document(s) written", "urn:s:20: status 400, why"]);
    assert!(!saved_time);
    project
        .quadrat(&format!("river r.json --to {}", server.origin))
        .assert_exit(1, &["QUADRAT_SEARCH_USER"]);
}
