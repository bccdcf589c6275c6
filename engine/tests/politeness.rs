//! No host gets more than its limits. Only least times are checked, which hold on any machine.

use crate::failures::many_rules;
use crate::support::{Reply, Request, Server};
use serde_json::json;
use std::sync::Mutex;
use std::time::{Duration, Instant};

fn slow_server(host: &str) -> Server {
    Server::at(host, None, "", |request, data| {
        std::thread::sleep(Duration::from_millis(150));
        data.answer(request)
    })
}

fn most_in_flight(server: &Server) -> usize {
    server.requests().iter().map(|request| request.in_flight).max().unwrap()
}

/// From the second request to the last. The first may be slow to arrive.
fn span(requests: &[Request]) -> Duration {
    requests.last().unwrap().at - requests[1].at
}

#[test]
fn limits_are_for_the_host_however_many_urls_name_it() {
    let server = slow_server("127.0.0.1");
    let endpoints: String = (0..3).map(|i| format!(" --endpoint {}/{i}", server.url)).collect();
    let started = Instant::now();
    many_rules(10).quadrat(&format!("run --rules r {endpoints}")).succeeded();
    assert_eq!(server.requests().len(), 33);
    assert!(started.elapsed() >= Duration::from_millis(32 * 40));
    assert!(most_in_flight(&server) <= 4);
}

#[test]
fn requests_overlap_up_to_each_limit() {
    for (config, most) in [
        (json!({}), 4),
        (json!({ "perHost": 2, "maxConccurentQueries": 300 }), 2),
        (json!({ "maxConccurentQueries": 1 }), 1),
        (json!({ "hosts": { "127.0.0.1": { "perHost": 3 } } }), 3),
    ] {
        let server = slow_server("127.0.0.1");
        many_rules(8).config(config).run(&server.url);
        assert_eq!(most_in_flight(&server), most);
    }
}

#[test]
fn indegx_s_delay_spaces_an_endpoint_s_requests() {
    let server = Server::new("");
    many_rules(6)
        .config(json!({ "delayMillisecondsTimeForConccurentQuery": 200 }))
        .run(&server.url);
    assert!(span(&server.requests()) >= Duration::from_millis(4 * 200));
    let server = slow_server("127.0.0.1");
    many_rules(6)
        .config(json!({ "delayMillisecondsTimeForConccurentQuery": 1000 }))
        .run(&server.url);
    assert!(most_in_flight(&server) > 1);
}

#[test]
fn retry_after_pauses_the_whole_host_and_slows_it() {
    let (admitted, refused) =
        (Mutex::new(Vec::<Instant>::new()), std::sync::Arc::new(Mutex::new(Vec::new())));
    let refusals = refused.clone();
    let server = Server::with("", move |request, data| {
        let mut admitted = admitted.lock().unwrap();
        if admitted.iter().filter(|at| at.elapsed() < Duration::from_secs(1)).count() >= 8 {
            refusals.lock().unwrap().push(request.at);
            return Reply::new(429, "slow down").header("Retry-After", 1);
        }
        admitted.push(request.at);
        data.answer(request)
    });
    let run = many_rules(12).quadrat(&format!(
        "run --rules r --per-host 1 --endpoint {0}/a --endpoint {0}/b",
        server.url
    ));
    assert_eq!(run.succeeded().out().len(), 12);
    let (requests, refused) = (server.requests(), refused.lock().unwrap());
    assert!(refused.len() * 5 < requests.len());
    for refusal in refused.iter() {
        assert!(requests.iter().all(
            |request| request.at <= *refusal || request.at >= *refusal + Duration::from_secs(1)
        ));
    }
}

#[test]
fn a_ban_stops_all_requests() {
    let server = Server::with("", |request, data| {
        if request.serial < 3 {
            data.answer(request)
        } else {
            Reply::new(403, "You have been banned until tomorrow")
        }
    });
    assert_eq!(
        many_rules(20).run(&format!("{} --per-host 1", server.url)).verdict(),
        "partial throttled"
    );
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn the_user_agent_has_name_version_and_contact() {
    let server = Server::new("");
    many_rules(1).config(json!({ "contact": "ops@example.org" })).run(&server.url);
    assert_eq!(
        server.requests()[0].headers["user-agent"],
        format!("quadrat/{} (ops@example.org)", env!("CARGO_PKG_VERSION"))
    );
}

#[test]
fn a_host_can_have_a_proxy() {
    let proxy = Server::new(":a :p 1 .");
    let project = many_rules(1);
    project.config(json!({ "hosts": { "*.invalid": { "proxy": proxy.origin } } }));
    assert_eq!(project.run("http://behind.invalid/sparql").out(), ["1"]);
    assert!(proxy.requests()[0].target.starts_with("http://behind.invalid/sparql?"));
}

#[test]
fn after_a_time_out_queries_go_one_at_a_time() {
    let server = Server::with("", |request, data| {
        std::thread::sleep(Duration::from_millis(if request.serial > 2 { 100 } else { 0 }));
        if request.serial == 2 { Reply::new(504, "") } else { data.answer(request) }
    });
    many_rules(12).run(&server.url);
    assert!(server.requests()[6..].iter().all(|request| request.in_flight == 1));
}
