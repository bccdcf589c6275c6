//! A search server that misbehaves.

use crate::support::{Project, Reply, Server};
use itertools::Itertools;
use serde_json::{Value, json};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// It has an index of someone else's, and answers each item with what `status` says of its id.
fn mock(status: impl Fn(&str) -> u16 + Send + Sync + 'static) -> Server {
    Server::with("", move |request, _| {
        let lines = request
            .body
            .lines()
            .step_by(2)
            .map(|line| serde_json::from_str::<Value>(line).unwrap());
        let answer = match request.target.split('?').next().unwrap().trim_start_matches("/base") {
            _ if !request.headers.contains_key("authorization") => return Reply::new(401, ""),
            "/_bulk" if request.body.lines().count() > 8 => return Reply::new(413, ""),
            "/_bulk" => {
                json!({"items": lines.map(|line| json!({"index": {"status": status(line["index"]["_id"].as_str().unwrap()), "error": {"reason": "why"}}})).collect_vec()})
            }
            "/rdfdata" => json!({"rdfdata": {}}),
            _ => json!({}),
        };
        Reply::new(200, answer.to_string())
    })
}

#[test]
fn each_item_is_checked_and_a_failure_holds_the_time() {
    let (project, busy) = (Project::new(), AtomicUsize::new(0));
    let server = mock(move |id| match id {
        "urn:s:3" if busy.fetch_add(1, Relaxed) < 2 => 429,
        "urn:s:20" => 400,
        _ => 201,
    });
    let send = |count: usize| {
        project.write(
            "data.nt",
            (0..count).map(|n| format!("<urn:s:{n}> <urn:p> \"x\" .\n")).collect::<String>(),
        );
        let mut command = project
            .river(json!({"uris": ["data.nt"], "bulkActions": "7"}))
            .command(&format!("river r.json --to {}/base/", server.origin));
        let run = project.finish(
            command.envs([("QUADRAT_SEARCH_USER", "me"), ("QUADRAT_SEARCH_PASSWORD", "secret")]),
        );
        let requests = server.take_requests();
        let state = requests
            .iter()
            .rfind(|own| own.method == "PUT")
            .map(|own| serde_json::from_str::<Value>(&own.body).unwrap());
        (run, requests, state.unwrap()["time"].is_string())
    };
    let (run, requests, has_time) = send(10);
    run.ended(0, &["10 document(s) written in place"]);
    let bulks = requests.iter().filter(|own| own.target == "/base/_bulk").collect_vec();
    assert!(
        has_time
            && bulks.iter().all(|own| own.headers["content-type"] == "application/x-ndjson"
                && own.body.lines().count() <= 14)
    );
    let lines = |text: &str| text.lines().map(String::from).sorted().dedup().collect_vec();
    assert_eq!(lines(&bulks.iter().map(|own| &own.body).join("")), lines(&project.print().stdout));

    let (run, _, has_time) = send(30);
    run.ended(1, &["29 document(s) written", "urn:s:20: status 400, why"]);
    assert!(!has_time);
    project
        .quadrat(&format!("river r.json --to {}", server.origin))
        .ended(1, &["QUADRAT_SEARCH_USER"]);
}
