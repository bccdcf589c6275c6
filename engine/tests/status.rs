//! `catalog status`.

use crate::support::{Delivery, Project, Reply, Run, Server, self_signed};
use itertools::Itertools;
use serde_json::{Value, json};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

const TRIPLE: &str = ":a :p 1 .";

fn check(project: &Project, urls: &[&str]) -> Run {
    project.write("c.txt", urls.join("\n"));
    project.writing("s.ttl", "catalog status c.txt --timeout 2 --rate 500")
}

fn line(project: &Project, url: &str) -> Value {
    let lines = project.json("catalog list s.ttl");
    lines.as_array().unwrap().iter().find(|line| line["url"] == url).unwrap().clone()
}

/// One that is online while the flag is set.
fn switched() -> (Server, Arc<AtomicBool>) {
    let is_up = Arc::new(AtomicBool::new(true));
    let flag = is_up.clone();
    let server = Server::with(TRIPLE, move |request, data| match flag.load(Ordering::SeqCst) {
        true => data.answer(request),
        false => Reply::new(404, ""),
    });
    (server, is_up)
}

#[test]
fn each_kind_of_endpoint_gets_its_condition() {
    let mut hosts = (1..).map(|i| format!("127.0.1.{i}"));
    let mut always =
        |reply: Reply| Server::at(&hosts.next().unwrap(), None, "", move |_, _| reply.clone());
    let first = |reply: Reply| {
        Server::with(TRIPLE, move |request, data| match request.serial {
            1 => reply.clone(),
            _ => data.answer(request),
        })
    };
    let redirect = |status| {
        Server::with(TRIPLE, move |request, data| match request.target.starts_with("/new") {
            true => data.answer(request),
            false => Reply::new(status, "").header("Location", "/new"),
        })
    };
    let only_trivial = Server::with(TRIPLE, |request, data| match request.serial {
        1 => data.answer(request),
        _ => Reply::new(200, "").delivered(Delivery::Never),
    });
    let servers = [
        ("ok", Server::new(TRIPLE)),
        ("moved", redirect(301)),
        ("ok", redirect(302)),
        ("ok", Server::new(":g { :a :p 1 }")),
        ("empty", Server::new("")),
        ("ok", first(Reply::new(503, "later"))),
        ("ok", first(Reply::new(504, ""))),
        ("ok", first(Reply::new(429, "").header("Retry-After", 1))),
        ("ok", first(Reply::new(405, ""))),
        ("ok", only_trivial),
        (
            "ok",
            Server::with(TRIPLE, |own, data| {
                if own.query.contains("ASK") { Reply::new(500, "") } else { data.answer(own) }
            }),
        ),
        ("login", always(Reply::new(401, ""))),
        ("login", always(Reply::new(403, "<html>"))),
        ("throttled", always(Reply::new(429, "").header("Retry-After", 300))),
        ("throttled", always(Reply::new(429, ""))),
        ("html", always(Reply::new(200, "<!DOCTYPE html><p>For sale"))),
        ("timeout", always(Reply::new(200, "").delivered(Delivery::Never))),
        ("timeout", always(Reply::new(200, "{").delivered(Delivery::Drip))),
        ("gone", always(Reply::new(410, ""))),
        ("error", always(Reply::new(503, ""))),
        ("error", always(Reply::new(200, r#"{"hello": 1}"#))),
    ];
    let plain = always(Reply::new(200, ""));
    let tls = Server::at("127.0.1.100", Some(self_signed().0), "", |_, _| Reply::new(200, ""));
    let mut expected = servers.iter().map(|(condition, own)| (*condition, &*own.url)).collect_vec();
    expected.extend([
        ("refused", "http://127.0.0.1:1/sparql"),
        ("tls", &tls.url),
        ("error", &plain.url),
    ]);

    let project = Project::new();
    let run = check(&project, &expected.iter().map(|own| own.1).collect_vec()).succeeded();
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
    let (good, moved) = (line(&project, &servers[0].1.url), line(&project, &servers[1].1.url));
    assert!(good["server"] == "Test/1" && good["latency"].is_f64() && good["reason"].is_null());
    assert_eq!(moved["movedTo"], format!("{}/new", servers[1].1.origin));
    assert_eq!(servers[0].1.requests().len(), 2);
    assert_eq!(
        project.listed("s.ttl --status login,GONE", "condition"),
        ["login", "login", "gone"]
    );
    assert_eq!(project.listed("s.ttl --status online", "url").len(), 11);
}

#[test]
fn many_urls_on_one_host_keep_to_its_limits_and_each_gets_a_check() {
    let server = Server::with(TRIPLE, |request, data| {
        std::thread::sleep(std::time::Duration::from_millis(20));
        match request.target.starts_with("/dead") {
            true => Reply::new(200, "").delivered(Delivery::Never),
            false => data.answer(request),
        }
    });
    let urls =
        (0..30).map(|i| format!("{}/{}{i}", server.origin, if i < 10 { "dead" } else { "live" }));
    let project = Project::new();
    project.write("c.txt", urls.format("\n").to_string());
    project
        .quadrat("catalog status c.txt -o s.ttl --timeout 1 --rate 500")
        .ended(0, &["20 online, 10 offline"]);
    assert!(server.requests().iter().all(|request| request.in_flight <= 4));
}

#[test]
fn a_dead_network_records_nothing() {
    let (project, server) = (Project::new(), Server::new(TRIPLE));
    let dead = (1..=5).map(|i| format!("http://127.0.0.{i}:1/sparql")).collect_vec();
    let mut urls = dead.iter().map(String::as_str).collect_vec();
    check(&project, &urls).ended(1, &["none of 5 hosts", "nothing was recorded"]);
    assert!(!project.path("s.ttl").exists());
    let before = check(&project, &urls[..2]).succeeded().trig;
    assert_eq!(check(&project, &urls).trig, before);
    urls.push(&server.url);
    check(&project, &urls).ended(0, &["1 online, 5 offline"]);
}

#[test]
fn history_is_kept_through_outages_and_absences() {
    let (project, (server, is_up), other) = (Project::new(), switched(), Server::new(TRIPLE));
    let both = [&*server.url, &other.url];
    let times = |run: &Run| {
        run.select(&format!(
            "?first ?last ?history {{ ?node sd:endpoint <{}> ; pav:sourceAccessedOn ?first ;
                pav:sourceLastAccessedOn ?last ; dcterms:available ?last ; qd:history ?history }}",
            server.url
        ))
    };
    let first = times(&check(&project, &both)).concat();
    is_up.store(false, Ordering::SeqCst);
    assert_eq!(times(&check(&project, &both)), [format!("{first}G")]);
    assert_eq!(times(&check(&project, &[&other.url])), [format!("{first}G")]);
    assert_eq!(project.listed("s.ttl", "url"), [&*other.url]);
    is_up.store(true, Ordering::SeqCst);
    let last = times(&check(&project, &both)).concat();
    let (first, last) = (first.split(' ').collect_vec(), last.split(' ').collect_vec());
    assert!(last[0] == first[0] && last[1] != first[1] && last[2..] == ["oG-o"], "{last:?}");
    assert_eq!(line(&project, &server.url)["uptime365d"], 0.6667);
}

/// This is format 1, which every later version has to read.
#[test]
fn uptime_is_given_over_four_spans() {
    let project = Project::new();
    project.turtle("s.ttl", &format!(
        "kgi:catalog qd:statusFormat 1 ; qd:checks '1700000000 {}' ; dcat:service :n .
        :n sd:endpoint :sparql ; schema:serverStatus schema:Online ; qd:condition 'empty' ;
            schema:dateModified '2024-12-18T22:13:20Z'^^xsd:dateTime ; qd:history '500o242T30-24oH3oe' .",
        "43200 ".repeat(800)
    ));
    let line = line(&project, "http://example.org/sparql");
    let uptimes = [1, 7, 30, 365].map(|days| line[format!("uptime{days}d")].clone());
    assert_eq!(json!(uptimes), json!([1.0, 0.9286, 0.9333, 0.6529]));
    assert_eq!(line["condition"], "empty");
}

#[test]
fn a_file_of_indegx_is_read_as_history() {
    let (project, (server, is_up)) = (Project::new(), switched());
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
    let run = check(project.turtle("s.ttl", &old), &[&server.url]).succeeded();
    assert_eq!(run.select(select), expected);
    assert!(run.trig.contains("Ours to keep"));
    let copied = project.turtle("old.ttl", &old).writing("new.ttl", "catalog status old.ttl");
    assert_eq!(copied.select(select), expected);
}

#[test]
fn a_file_that_cannot_be_built_on_is_left_as_it_is() {
    let (project, server) = (Project::new(), Server::new(TRIPLE));
    let whole = check(&project, &[&server.url]).succeeded().trig;
    for (text, why) in [
        (whole[..whole.find("kgi:catalog").unwrap()].to_owned(), "its end is missing"),
        (whole.replace("qd:history \"o\"", "qd:history \"9o\""), "is damaged"),
        (whole.replace("qd:history \"o\"", "qd:history oops"), "is damaged"),
        (whole.replace("statusFormat 1", "statusFormat 3"), "needs a later quadrat"),
        (
            format!("[] <http://rdfs.org/ns/void#sparqlEndpoint> <{}> .", server.url),
            "not a status file",
        ),
        ("Dear diary".into(), "cannot be read"),
    ] {
        let run = check(project.write("s.ttl", &text), &[&server.url]);
        run.ended(2, &[why, "left as it is"]);
        assert_eq!(run.trig, text);
    }
    project.quadrat("catalog status c.txt -o s.json").ended(2, &["Turtle"]);
    project.quadrat("catalog status c.txt -o n.ttl --json c.txt").ended(2, &["of their own"]);
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn a_run_can_skip_the_offline_ones() {
    let (project, (down, is_up), up) = (Project::new(), switched(), Server::new(TRIPLE));
    is_up.store(false, Ordering::SeqCst);
    check(&project, &[&down.url, &up.url]).succeeded();
    is_up.store(true, Ordering::SeqCst);
    let asked = down.requests().len();
    let run = project.quadrat("run --catalog s.ttl --rate 2000 --skip-offline");
    run.ended(0, &["1 complete, 1 unreachable", "was offline at its latest status check"]);
    assert_eq!(down.requests().len(), asked);
    project.quadrat("run --catalog s.ttl --rate 2000").ended(0, &["2 complete"]);
}

#[test]
fn an_address_from_a_server_stays_untrusted_in_the_status_file() {
    let inner = Server::at("127.0.0.2", None, TRIPLE, |request, data| data.answer(request));
    let list = inner.url.clone();
    let (project, outer) = (Project::new(), Server::with("", move |_, _| Reply::new(200, &*list)));
    project
        .quadrat(&format!("catalog status {}/list -o s.ttl", outer.origin))
        .ended(0, &["blocked"]);
    project.quadrat("catalog status s.ttl -o s.ttl").ended(0, &["blocked"]);
    assert_eq!(project.quadrat("run --catalog s.ttl").verdict(), "unreachable blocked");
    assert!(inner.requests().is_empty());
}

#[test]
fn json_and_prometheus_text_are_written_and_hold_no_login() {
    let server = Server::with(TRIPLE, |request, data| match request.headers.get("authorization") {
        Some(_) => {
            Reply { headers: vec![("Server", r#"a "b" \c"#.into())], ..data.answer(request) }
        }
        None => Reply::new(401, ""),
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
fn one_that_closes_its_host_does_not_take_the_others_offline() {
    let server =
        Server::with(TRIPLE, |request, data| match request.target.starts_with("/closed") {
            true => Reply::new(503, "").header("Retry-After", 3600),
            false => data.answer(request),
        });
    let urls = ["closed", "a", "b", "c"].map(|path| format!("{}/{path}", server.origin));
    let project = Project::new();
    project.write("c.txt", urls.join("\n"));
    let check =
        || project.writing("s.ttl", "catalog status c.txt --rate 5 --per-host 1").succeeded();
    check();
    let run = check();
    assert_eq!(project.listed("s.ttl --status online", "uptime1d"), ["1.0"; 3]);
    assert_eq!(
        run.select("?history { [] qd:condition 'throttled' ; qd:history ?history }"),
        ["2P"]
    );
}

#[test]
fn a_key_in_a_url_is_sent_and_never_written() {
    let server = Server::with(TRIPLE, |request, data| match &request.target {
        path if !path.contains("api_key=hush") || !path.contains("graph=1") => Reply::new(401, ""),
        path if path.starts_with("/sparql") => {
            Reply::new(301, "").header("Location", format!("/new{path}"))
        }
        _ => data.answer(request),
    });
    let (project, url) = (Project::new(), format!("{}?api_key=hush&graph=1", server.url));
    let status = check(&project, &[&url]);
    status.ended(0, &["1 online", "needs the login under `hosts`"]);
    let run = project.quadrat("run --catalog c.txt --rate 2000 -vv");
    assert_eq!(run.verdict(), "complete");
    assert!([status, run].iter().all(|own| {
        ![&own.trig, &own.stdout, &own.stderr].iter().any(|text| text.contains("hush"))
    }));
}
