//! Tests `quadrat catalog status`, which checks whether each endpoint of a catalog is online and
//! keeps the history in a *status file*. An endpoint's *condition* is the result of its latest
//! check, such as `ok`, `timeout` or `gone`. `qd:history` has a letter for each check, with a count
//! before a repeated one.

use crate::support::{Delivery, MockResponse, MockServer, Project, RunOutput, self_signed};
use itertools::Itertools;
use serde_json::{Value, json};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

const TRIPLE: &str = ":a :p 1 .";

/// Writes `urls` to the catalog `c.txt`, and checks them into the status file `s.ttl`.
fn check_status(project: &Project, urls: &[&str]) -> RunOutput {
    project.write("c.txt", urls.join("\n"));
    project.quadrat_to_file("s.ttl", "catalog status c.txt --timeout 2 --rate 500")
}

/// The JSON row that `catalog list` prints for `url` from the status file `s.ttl`.
fn status_row(project: &Project, url: &str) -> Value {
    let rows = project.json("catalog list s.ttl");
    rows.as_array().unwrap().iter().find(|row| row["url"] == url).unwrap().clone()
}

/// A server and its flag. The server works while the flag is true, as it is at first, and otherwise
/// responds with 404.
fn switchable_server() -> (MockServer, Arc<AtomicBool>) {
    let is_up = Arc::new(AtomicBool::new(true));
    let flag = is_up.clone();
    let server =
        MockServer::with_handler(TRIPLE, move |request, data| match flag.load(Ordering::SeqCst) {
            true => data.answer(request),
            false => MockResponse::new(404, ""),
        });
    (server, is_up)
}

#[test]
fn each_kind_of_response_is_classified_as_its_condition() {
    let mut hosts = (1..).map(|i| format!("127.0.1.{i}"));
    let mut always = |reply: MockResponse| {
        MockServer::on_host(&hosts.next().unwrap(), None, "", move |_, _| reply.clone())
    };
    let failing_once = |reply: MockResponse| {
        MockServer::with_handler(TRIPLE, move |request, data| match request.serial {
            1 => reply.clone(),
            _ => data.answer(request),
        })
    };
    let redirect = |status| {
        MockServer::with_handler(TRIPLE, move |request, data| {
            match request.target.starts_with("/new") {
                true => data.answer(request),
                false => MockResponse::new(status, "").header("Location", "/new"),
            }
        })
    };
    let hangs_after_first =
        MockServer::with_handler(TRIPLE, |request, data| match request.serial {
            1 => data.answer(request),
            _ => MockResponse::new(200, "").delivered(Delivery::Never),
        });
    let servers = [
        ("ok", MockServer::new(TRIPLE)),
        ("moved", redirect(301)),
        ("ok", redirect(302)),
        ("ok", MockServer::new(":g { :a :p 1 }")),
        ("empty", MockServer::new("")),
        ("ok", failing_once(MockResponse::new(503, "later"))),
        ("ok", failing_once(MockResponse::new(504, ""))),
        ("ok", failing_once(MockResponse::new(429, "").header("Retry-After", 1))),
        ("ok", failing_once(MockResponse::new(405, ""))),
        ("ok", hangs_after_first),
        (
            "ok",
            MockServer::with_handler(TRIPLE, |request, data| {
                if request.query.contains("ASK") {
                    MockResponse::new(500, "")
                } else {
                    data.answer(request)
                }
            }),
        ),
        ("login", always(MockResponse::new(401, ""))),
        ("login", always(MockResponse::new(403, "<html>"))),
        ("throttled", always(MockResponse::new(429, "").header("Retry-After", 300))),
        ("throttled", always(MockResponse::new(429, ""))),
        ("html", always(MockResponse::new(200, "<!DOCTYPE html><p>For sale"))),
        ("timeout", always(MockResponse::new(200, "").delivered(Delivery::Never))),
        ("timeout", always(MockResponse::new(200, "{").delivered(Delivery::Drip))),
        ("gone", always(MockResponse::new(410, ""))),
        ("error", always(MockResponse::new(503, ""))),
        ("error", always(MockResponse::new(200, r#"{"hello": 1}"#))),
    ];
    let plain = always(MockResponse::new(200, ""));
    let tls = MockServer::on_host("127.0.1.100", Some(self_signed().0), "", |_, _| {
        MockResponse::new(200, "")
    });
    let mut expected =
        servers.iter().map(|(condition, server)| (*condition, &*server.url)).collect_vec();
    expected.extend([
        ("refused", "http://127.0.0.1:1/sparql"),
        ("tls", &tls.url),
        ("error", &plain.url),
    ]);

    let project = Project::new();
    let run =
        check_status(&project, &expected.iter().map(|&(_, url)| url).collect_vec()).succeeded();
    let rows = expected.iter().map(|(condition, url)| {
        let status = if ["ok", "empty", "moved"].contains(condition) {
            "Online"
        } else {
            "OfflineTemporarily"
        };
        format!("{url} https://schema.org/{status} {condition}")
    });
    let select = "?url ?status ?condition { kgi:catalog a dcat:Catalog ; dcat:service ?node .
        ?node a sd:Service, dcat:DataService ; dcat:endpointURL ?url ; sd:endpoint ?url ;
            schema:serverStatus ?status ; schema:dateModified ?time ; qd:condition ?condition
        FILTER(STR(?node) = CONCAT(STR(kgi:), ENCODE_FOR_URI(STR(?url)))) }";
    assert_eq!(run.select(select), rows.sorted().collect_vec());
    let good = status_row(&project, &servers[0].1.url);
    let moved = status_row(&project, &servers[1].1.url);
    assert!(good["server"] == "Test/1" && good["latency"].is_f64() && good["reason"].is_null());
    assert_eq!(moved["movedTo"], format!("{}/new", servers[1].1.origin));
    assert_eq!(servers[0].1.requests().len(), 2);
    assert_eq!(
        project.catalog_column("s.ttl --status login,GONE", "condition"),
        ["login", "login", "gone"]
    );
    assert_eq!(project.catalog_column("s.ttl --status online", "url").len(), 11);
}

#[test]
fn many_urls_on_one_host_keep_to_its_limits_and_each_gets_a_check() {
    let server = MockServer::with_handler(TRIPLE, |request, data| {
        std::thread::sleep(std::time::Duration::from_millis(20));
        match request.target.starts_with("/dead") {
            true => MockResponse::new(200, "").delivered(Delivery::Never),
            false => data.answer(request),
        }
    });
    let urls =
        (0..30).map(|i| format!("{}/{}{i}", server.origin, if i < 10 { "dead" } else { "live" }));
    let project = Project::new();
    project.write("c.txt", urls.format("\n").to_string());
    project
        .quadrat("catalog status c.txt -o s.ttl --timeout 1 --rate 500")
        .assert_exit(0, &["20 online, 10 offline"]);
    assert!(server.requests().iter().all(|request| request.in_flight <= 4));
}

#[test]
fn nothing_is_recorded_if_no_host_can_be_reached() {
    let project = Project::new();
    let server = MockServer::new(TRIPLE);
    let dead = (1..=5).map(|i| format!("http://127.0.0.{i}:1/sparql")).collect_vec();
    let mut urls = dead.iter().map(String::as_str).collect_vec();
    check_status(&project, &urls).assert_exit(1, &["none of 5 hosts", "nothing was recorded"]);
    assert!(!project.path("s.ttl").exists());
    let before = check_status(&project, &urls[..2]).succeeded().trig;
    assert_eq!(check_status(&project, &urls).trig, before);
    urls.push(&server.url);
    check_status(&project, &urls).assert_exit(0, &["1 online, 5 offline"]);
}

#[test]
fn history_is_kept_through_outages_and_absences() {
    let project = Project::new();
    let (server, is_up) = switchable_server();
    let other = MockServer::new(TRIPLE);
    let both = [&*server.url, &other.url];
    let times = |run: &RunOutput| {
        run.select(&format!(
            "?first ?last ?history {{ ?node sd:endpoint <{}> ; pav:sourceAccessedOn ?first ;
                pav:sourceLastAccessedOn ?last ; dcterms:available ?last ; qd:history ?history }}",
            server.url
        ))
    };
    let first = times(&check_status(&project, &both)).concat();
    is_up.store(false, Ordering::SeqCst);
    assert_eq!(times(&check_status(&project, &both)), [format!("{first}G")]);
    assert_eq!(times(&check_status(&project, &[&other.url])), [format!("{first}G")]);
    assert_eq!(project.catalog_column("s.ttl", "url"), [&*other.url]);
    is_up.store(true, Ordering::SeqCst);
    let last = times(&check_status(&project, &both)).concat();
    let first = first.split(' ').collect_vec();
    let last = last.split(' ').collect_vec();
    assert!(last[0] == first[0] && last[1] != first[1] && last[2..] == ["oG-o"], "{last:?}");
    assert_eq!(status_row(&project, &server.url)["uptime365d"], 0.6667);
}

/// The status file is in format 1, which every later version has to read.
#[test]
fn uptime_is_computed_over_four_windows() {
    let project = Project::new();
    project.write_turtle("s.ttl", &format!(
        "kgi:catalog qd:statusFormat 1 ; qd:checks '1700000000 {}' ; dcat:service :n .
        :n sd:endpoint :sparql ; schema:serverStatus schema:Online ; qd:condition 'empty' ;
            schema:dateModified '2024-12-18T22:13:20Z'^^xsd:dateTime ; qd:history '500o242T30-24oH3oe' .",
        "43200 ".repeat(800)
    ));
    let row = status_row(&project, "http://example.org/sparql");
    let uptimes = [1, 7, 30, 365].map(|days| row[format!("uptime{days}d")].clone());
    assert_eq!(json!(uptimes), json!([1.0, 0.9286, 0.9333, 0.6529]));
    assert_eq!(row["condition"], "empty");
}

#[test]
fn a_status_file_from_indegx_is_read_as_history() {
    let project = Project::new();
    let (server, is_up) = switchable_server();
    is_up.store(false, Ordering::SeqCst);
    let node = format!(
        "<http://ns.inria.fr/kg/index#{}>",
        server.url.replace(':', "%3A").replace('/', "%2F")
    );
    let old = format!(
        "kgi:catalog a dcat:Catalog ; dcat:service {node} .
        {node} a sd:Service, dcat:DataService ; dcat:endpointURL <{0}> ; sd:endpoint <{0}> ;
            schema:serverStatus schema:Online ; rdfs:comment 'Ours to keep' ;
            schema:dateModified '2025-11-16T06:51:29.211Z'^^xsd:dateTime ;
            pav:sourceAccessedOn '2024-01-11T11:44:03'^^xsd:dateTime ;
            pav:sourceLastAccessedOn '2025-11-16T06:51:29.211Z'^^xsd:dateTime, '2025-11-16T05:45:14Z'^^xsd:dateTime .",
        server.url
    );
    let select = "?first ?last ?history { ?node pav:sourceAccessedOn ?first ; pav:sourceLastAccessedOn ?last ;
        schema:serverStatus ?status ; schema:dateModified ?time ; qd:history ?history }";
    let expected = ["2024-01-11T11:44:03Z 2025-11-16T06:51:29.211Z oG"];
    let run = check_status(project.write_turtle("s.ttl", &old), &[&server.url]).succeeded();
    assert_eq!(run.select(select), expected);
    assert!(run.trig.contains("Ours to keep"));
    let copied =
        project.write_turtle("old.ttl", &old).quadrat_to_file("new.ttl", "catalog status old.ttl");
    assert_eq!(copied.select(select), expected);
}

#[test]
fn a_damaged_or_foreign_status_file_is_not_overwritten() {
    let project = Project::new();
    let server = MockServer::new(TRIPLE);
    let intact = check_status(&project, &[&server.url]).succeeded().trig;
    for (text, reason) in [
        (intact[..intact.find("kgi:catalog").unwrap()].to_owned(), "its end is missing"),
        (intact.replace("qd:history \"o\"", "qd:history \"9o\""), "is damaged"),
        (intact.replace("qd:history \"o\"", "qd:history oops"), "is damaged"),
        (intact.replace("statusFormat 1", "statusFormat 3"), "needs a later quadrat"),
        (
            format!("[] <http://rdfs.org/ns/void#sparqlEndpoint> <{}> .", server.url),
            "not a status file",
        ),
        ("Dear diary".into(), "cannot be read"),
    ] {
        let run = check_status(project.write("s.ttl", &text), &[&server.url]);
        run.assert_exit(2, &[reason, "left as it is"]);
        assert_eq!(run.trig, text);
    }
    project.quadrat("catalog status c.txt -o s.json").assert_exit(2, &["Turtle"]);
    project.quadrat("catalog status c.txt -o n.ttl --json c.txt").assert_exit(2, &["of their own"]);
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn a_run_can_skip_offline_endpoints() {
    let project = Project::new();
    let (down, is_up) = switchable_server();
    let up = MockServer::new(TRIPLE);
    is_up.store(false, Ordering::SeqCst);
    check_status(&project, &[&down.url, &up.url]).succeeded();
    is_up.store(true, Ordering::SeqCst);
    let request_count = down.requests().len();
    let run = project.quadrat("run --catalog s.ttl --rate 2000 --skip-offline");
    run.assert_exit(0, &["1 complete, 1 unreachable", "was offline at its latest status check"]);
    assert_eq!(down.requests().len(), request_count);
    project.quadrat("run --catalog s.ttl --rate 2000").assert_exit(0, &["2 complete"]);
}

#[test]
fn an_address_from_a_server_stays_untrusted_in_the_status_file() {
    let private =
        MockServer::on_host("127.0.0.2", None, TRIPLE, |request, data| data.answer(request));
    let list = private.url.clone();
    let project = Project::new();
    let catalog_server = MockServer::with_handler("", move |_, _| MockResponse::new(200, &*list));
    project
        .quadrat(&format!("catalog status {}/list -o s.ttl", catalog_server.origin))
        .assert_exit(0, &["blocked"]);
    project.quadrat("catalog status s.ttl -o s.ttl").assert_exit(0, &["blocked"]);
    assert_eq!(project.quadrat("run --catalog s.ttl").verdict(), "unreachable blocked");
    assert!(private.requests().is_empty());
}

#[test]
fn json_and_prometheus_text_are_written_and_hold_no_login() {
    let server = MockServer::with_handler(TRIPLE, |request, data| {
        match request.headers.get("authorization") {
            Some(_) => MockResponse {
                headers: vec![("Server", r#"a "b" \c"#.into())],
                ..data.answer(request)
            },
            None => MockResponse::new(401, ""),
        }
    });
    let project = Project::new();
    project.write("c.txt", server.url.replace("//", "//me:hush@"));
    project.quadrat("catalog status c.txt -o s.ttl --json s.json --prometheus s.prom").succeeded();
    let json: Value = serde_json::from_str(&project.read("s.json")).unwrap();
    assert_eq!(json, project.json("catalog list s.ttl"));
    for sample in [
        "# TYPE quadrat_endpoint_up gauge\nquadrat_endpoint_up{url=\"URL\"} 1\n",
        r#"quadrat_endpoint_info{url="URL",condition="ok",server="a \"b\" \\c"} 1"#,
        r#"quadrat_endpoint_uptime_ratio{url="URL",window="365d"} 1"#,
    ] {
        assert!(project.read("s.prom").contains(&sample.replace("URL", &server.url)), "{sample}");
    }
    assert!(["s.ttl", "s.json", "s.prom"].iter().all(|file| !project.read(file).contains("hush")));
}

#[test]
fn a_long_retry_after_from_one_endpoint_does_not_mark_its_whole_host_offline() {
    let server = MockServer::with_handler(TRIPLE, |request, data| {
        match request.target.starts_with("/closed") {
            true => MockResponse::new(503, "").header("Retry-After", 3600),
            false => data.answer(request),
        }
    });
    let urls = ["closed", "a", "b", "c"].map(|path| format!("{}/{path}", server.origin));
    let project = Project::new();
    project.write("c.txt", urls.join("\n"));
    let check_status = || {
        project.quadrat_to_file("s.ttl", "catalog status c.txt --rate 5 --per-host 1").succeeded()
    };
    check_status();
    let run = check_status();
    assert_eq!(project.catalog_column("s.ttl --status online", "uptime1d"), ["1.0"; 3]);
    assert_eq!(
        run.select("?history { [] qd:condition 'throttled' ; qd:history ?history }"),
        ["2P"]
    );
}

#[test]
fn an_api_key_in_a_url_is_sent_and_never_written() {
    let server = MockServer::with_handler(TRIPLE, |request, data| match &request.target {
        path if !path.contains("api_key=hush") || !path.contains("graph=1") => {
            MockResponse::new(401, "")
        }
        path if path.starts_with("/sparql") => {
            MockResponse::new(301, "").header("Location", format!("/new{path}"))
        }
        _ => data.answer(request),
    });
    let project = Project::new();
    let url = format!("{}?api_key=hush&graph=1", server.url);
    let status = check_status(&project, &[&url]);
    status.assert_exit(0, &["1 online", "needs the login under `hosts`"]);
    let run = project.quadrat("run --catalog c.txt --rate 2000 -vv");
    assert_eq!(run.verdict(), "complete");
    assert!([status, run].iter().all(|output| {
        ![&output.trig, &output.stdout, &output.stderr].iter().any(|text| text.contains("hush"))
    }));
}
