//! Tests that quadrat keeps to each host's limits on request rate and concurrency, obeys
//! `Retry-After` and bans, and sends its user agent. Only lower bounds on durations are asserted,
//! since they hold on any machine.

use crate::failures::project_with_rules;
use crate::support::{MockResponse, MockServer, Request};
use serde_json::json;
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// A server that takes 150 ms for each response, so that concurrent requests overlap.
fn slow_server(host: &str) -> MockServer {
    MockServer::on_host(host, None, "", |request, data| {
        std::thread::sleep(Duration::from_millis(150));
        data.answer(request)
    })
}

/// The largest number of requests that `server` handled at once.
fn peak_concurrency(server: &MockServer) -> usize {
    server.requests().iter().map(|request| request.in_flight).max().unwrap()
}

/// The time from the second request to the last. The first is skipped, as it may be slow to arrive.
fn time_span(requests: &[Request]) -> Duration {
    requests.last().unwrap().received_at - requests[1].received_at
}

#[test]
fn all_urls_of_a_host_share_its_limits() {
    let server = slow_server("127.0.0.1");
    let endpoints: String = (0..3).map(|i| format!(" --endpoint {}/{i}", server.url)).collect();
    let started = Instant::now();
    project_with_rules(10).quadrat(&format!("run --rules r {endpoints}")).succeeded();
    assert_eq!(server.requests().len(), 33);
    assert!(started.elapsed() >= Duration::from_millis(32 * 40));
    assert!(peak_concurrency(&server) <= 4);
}

#[test]
fn requests_overlap_up_to_each_limit() {
    for (config, limit) in [
        (json!({}), 4),
        (json!({ "perHost": 2, "maxConccurentQueries": 300 }), 2),
        (json!({ "maxConccurentQueries": 1 }), 1),
        (json!({ "hosts": { "127.0.0.1": { "perHost": 3 } } }), 3),
    ] {
        let server = slow_server("127.0.0.1");
        project_with_rules(8).write_config(config).run_rules(&server.url);
        assert_eq!(peak_concurrency(&server), limit);
    }
}

#[test]
fn the_delay_setting_of_indegx_spaces_the_requests_to_an_endpoint() {
    let server = MockServer::new("");
    project_with_rules(6)
        .write_config(json!({ "delayMillisecondsTimeForConccurentQuery": 200 }))
        .run_rules(&server.url);
    assert!(time_span(&server.requests()) >= Duration::from_millis(4 * 200));
    let server = slow_server("127.0.0.1");
    project_with_rules(6)
        .write_config(json!({ "delayMillisecondsTimeForConccurentQuery": 1000 }))
        .run_rules(&server.url);
    assert!(peak_concurrency(&server) > 1);
}

#[test]
fn retry_after_pauses_and_slows_all_requests_to_the_host() {
    let admitted = Mutex::new(Vec::<Instant>::new());
    let refused = std::sync::Arc::new(Mutex::new(Vec::new()));
    let refusals = refused.clone();
    let server = MockServer::with_handler("", move |request, data| {
        let mut admitted = admitted.lock().unwrap();
        if admitted.iter().filter(|at| at.elapsed() < Duration::from_secs(1)).count() >= 8 {
            refusals.lock().unwrap().push(request.received_at);
            return MockResponse::new(429, "slow down").header("Retry-After", 1);
        }
        admitted.push(request.received_at);
        data.answer(request)
    });
    let run = project_with_rules(12).quadrat(&format!(
        "run --rules r --per-host 1 --endpoint {0}/a --endpoint {0}/b",
        server.url
    ));
    assert_eq!(run.succeeded().out_values().len(), 12);
    let requests = server.requests();
    let refused = refused.lock().unwrap();
    assert!(refused.len() * 5 < requests.len());
    for refusal in refused.iter() {
        assert!(requests.iter().all(|request| request.received_at <= *refusal
            || request.received_at >= *refusal + Duration::from_secs(1)));
    }
}

#[test]
fn a_ban_stops_all_requests() {
    let server = MockServer::with_handler("", |request, data| {
        if request.serial < 3 {
            data.answer(request)
        } else {
            MockResponse::new(403, "You have been banned until tomorrow")
        }
    });
    assert_eq!(
        project_with_rules(20).run_rules(&format!("{} --per-host 1", server.url)).verdict(),
        "partial throttled"
    );
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn the_user_agent_has_name_version_and_contact() {
    let server = MockServer::new("");
    project_with_rules(1)
        .write_config(json!({ "contact": "ops@example.org" }))
        .run_rules(&server.url);
    assert_eq!(
        server.requests()[0].headers["user-agent"],
        format!("quadrat/{} (ops@example.org)", env!("CARGO_PKG_VERSION"))
    );
}

#[test]
fn a_host_can_have_a_proxy() {
    let proxy = MockServer::new(":a :p 1 .");
    let project = project_with_rules(1);
    project.write_config(json!({ "hosts": { "*.invalid": { "proxy": proxy.origin } } }));
    assert_eq!(project.run_rules("http://behind.invalid/sparql").out_values(), ["1"]);
    assert!(proxy.requests()[0].target.starts_with("http://behind.invalid/sparql?"));
}

#[test]
fn after_a_timeout_queries_are_sent_one_at_a_time() {
    let server = MockServer::with_handler("", |request, data| {
        std::thread::sleep(Duration::from_millis(if request.serial > 2 { 100 } else { 0 }));
        if request.serial == 2 { MockResponse::new(504, "") } else { data.answer(request) }
    });
    project_with_rules(12).run_rules(&server.url);
    assert!(server.requests()[6..].iter().all(|request| request.in_flight == 1));
}
