//! Tests that quadrat does not trust what a server sends. Redirects, data and fetched catalogs must
//! not lead it to private hosts or local files, remote terms must not inject SPARQL, and
//! credentials must reach only their host.
//!
//! The secrets that must not leak contain `hush`.

use crate::failures::project_with_rules;
use crate::support::{MockResponse, MockServer, Project};
use serde_json::json;

/// A server on a second loopback address, which quadrat may contact only if the config lists it.
fn private_server() -> MockServer {
    MockServer::on_host("127.0.0.2", None, ":a :p 'secret' .", |request, data| data.answer(request))
}

#[test]
fn a_redirect_cannot_reach_a_private_host_unless_the_config_lists_it() {
    let private = private_server();
    let location = private.url.clone();
    let server = MockServer::with_handler("", move |_, _| {
        MockResponse::new(301, "").header("Location", &location)
    });
    let project = project_with_rules(1);
    assert_eq!(project.run_rules(&server.url).verdict(), "unreachable blocked");
    assert!(private.requests().is_empty());
    assert_eq!(
        project
            .write_config(json!({ "hosts": { "127.0.0.2": {} } }))
            .run_rules(&server.url)
            .out_values(),
        ["1"]
    );
}

#[test]
fn addresses_in_data_cannot_reach_private_hosts_or_files() {
    let private = private_server();
    let local = MockServer::new("");
    let project = Project::with_actions(&[
        "INSERT { :s :out ?o } WHERE { SERVICE $rawEndpointUrl { :a :link ?e } SERVICE SILENT ?e { ?s :p ?o } }",
        "INSERT { :s :out ?o } WHERE { SERVICE $rawEndpointUrl { :a :link ?e } BIND(xt:load(?e) AS ?g) GRAPH ?g { ?s :p ?o } }",
    ]);
    project.write_turtle("input/secret.ttl", ":a :p 'secret' .");
    let by_name = local.url.replace("127.0.0.1", "localhost");
    let by_number = private.url.replace("127.0.0.2", "0x7f000002");
    let server = MockServer::new(&format!(
        ":a :link <{}>, <{by_name}>, <{by_number}>, <file:///input/secret.ttl> .",
        private.url
    ));
    let run = project.run_rules(&server.url);
    assert!(
        run.out_values().is_empty() && private.requests().is_empty() && local.requests().is_empty()
    );
    assert_eq!(run.problem_kinds(), ["blocked"; 4]);
}

#[test]
fn a_fetched_catalog_cannot_name_private_hosts_or_files() {
    let private = private_server();
    let project = project_with_rules(1);
    project.write_turtle("input/secret.ttl", ":a :p 'secret' .");
    let catalog = format!(
        "[] <http://rdfs.org/ns/void#sparqlEndpoint> <{}>, <file:///input/secret.ttl> .",
        private.url
    );
    let server = MockServer::with_handler("", move |_, _| MockResponse::new(200, catalog.clone()));
    let run =
        project.quadrat(&format!("run --rules r --catalog {}/catalog", server.origin)).succeeded();
    assert_eq!(run.stdout.matches("unreachable").count(), 3);
    assert!(run.out_values().is_empty() && private.requests().is_empty());
}

#[test]
fn credentials_reach_their_host_and_nothing_else() {
    let other = private_server();
    let location = other.url.clone();
    let server =
        MockServer::with_handler(":a :p 1 .", move |request, data| match request.query.as_str() {
            query if query.contains("?rule0") => {
                MockResponse::new(307, "").header("Location", &location)
            }
            query if query.contains("?rule1") => {
                MockResponse::new(400, format!("bad: {:?}", request.headers))
            }
            _ => data.answer(request),
        });
    let project = project_with_rules(3);
    let host_settings = json!({ "tokenEnv": "TOKEN", "headersEnv": { "X-Key": "KEY" }, "headers": { "X-Plain": "yes" } });
    project.write_config(
        json!({ "logFile": "run.log", "hosts": { "127.0.0.1": host_settings, "127.0.0.2": {} } }),
    );
    let arguments = format!("run -vv --rules r --endpoint {}", server.url);
    project.quadrat(&arguments).assert_exit(2, &["hosts.127.0.0.1.headersEnv", "KEY"]);
    let run = project
        .run_command(project.command(&arguments).env("TOKEN", "hush-token").env("KEY", "hush-key"))
        .succeeded();
    assert_eq!(run.out_values().len(), 2);
    for request in server.requests() {
        let header = |name: &str| request.headers[name].as_str();
        assert_eq!(
            [header("authorization"), header("x-key"), header("x-plain")],
            ["Bearer hush-token", "hush-key", "yes"]
        );
    }
    let journal = std::fs::read(project.path("output/index.run/journal")).unwrap();
    let seen = format!(
        "{:?}{}{}{}{}{}",
        other.requests(),
        run.stderr,
        run.trig,
        run.summary,
        project.read("run.log"),
        String::from_utf8_lossy(&journal)
    );
    assert!(!other.requests().is_empty() && !seen.contains("hush"));
}

#[test]
fn a_login_in_a_url_is_used_but_not_written() {
    let server = MockServer::new(":a :p 1 .");
    let run =
        project_with_rules(1).run_rules(&format!("{} -vv", server.url.replace("//", "//me:hush@")));
    assert!(
        server
            .requests()
            .iter()
            .all(|request| request.headers["authorization"] == "Basic bWU6aHVzaA==")
    );
    assert!(!format!("{}{}{}{}", run.stdout, run.stderr, run.trig, run.summary).contains("hush"));
}

#[test]
fn remote_terms_cannot_inject_sparql_into_a_later_query() {
    let texts = r#""a\" } } # \\", "$rawEndpointUrl <urn:quadrat:e> \u0000", "two\nlines"@en"#;
    let server = MockServer::with_handler(
        &format!(":a :p {texts}, :evil . :b :q {texts} ."),
        |request, data| data.answer(request).replace("org/evil", "org/x> } ?s ?p ?o { <x"),
    );
    let update = |filter| {
        format!(
            "INSERT {{ [] :out ?s }} WHERE {{ SERVICE $rawEndpointUrl {{ :a :p ?v }} SERVICE $rawEndpointUrl {{ ?s :q ?v }} {filter} }}"
        )
    };
    for filter in ["", "FILTER(isLiteral(?v))"] {
        assert_eq!(
            Project::with_actions(&[&update(filter)]).run_rules(&server.url).out_values(),
            [":b"; 3]
        );
    }
    assert!(
        server.queries_containing("org/x>").is_empty()
            && !server.queries_containing("VALUES").is_empty()
    );
}

#[test]
fn a_permanent_redirect_keeps_credentials_only_on_the_same_port() {
    let other = MockServer::new(":a :p 1 .");
    let location = other.url.clone();
    let moved = MockServer::with_handler("", move |_, _| {
        MockResponse::new(301, "").header("Location", &location)
    });
    let project = project_with_rules(1);
    project.write_config(json!({ "hosts": { "127.0.0.1": { "headers": { "X-Key": "hush" } } } }));
    assert_eq!(project.run_rules(&moved.url).out_values(), ["1"]);
    assert!(!format!("{:?}", other.requests()).contains("hush"));

    let server = MockServer::with_handler(":a :p 1 .", |request, data| {
        match request.target.starts_with("/new") {
            _ if !request.headers.contains_key("authorization") => MockResponse::new(401, ""),
            true => data.answer(request),
            false => MockResponse::new(301, "").header("Location", "/new"),
        }
    });
    assert_eq!(project.run_rules(&server.url.replace("//", "//me:pw@")).out_values(), ["1"]);
}

#[test]
fn no_part_of_a_long_token_or_of_a_login_in_a_catalog_is_written() {
    let server = MockServer::with_handler("", |request, _| {
        MockResponse::new(401, format!("invalid: {:?}", request.headers.get("authorization")))
    });
    let project = Project::new();
    project.write_config(json!({ "hosts": { "127.0.0.1": { "tokenEnv": "TOKEN" } } }));
    project.write_turtle(
        "c.ttl",
        &format!(
            "[] void:sparqlEndpoint <{}>, 'http://me:hush@bad:port/' ; void:dataDump <{}/d.nt> .",
            server.url,
            MockServer::with_handler("", |_, _| MockResponse::new(200, "<urn:a> <urn:b> 1 ."))
                .origin
                .replace("//", "//me:hush@")
        )
        .replace("d.nt", "d.ttl"),
    );
    let run = project
        .run_command(project.command("run --catalog c.ttl").env("TOKEN", "hush".repeat(120)));
    run.assert_exit(0, &["indexed from its dump"]);
    assert!(!format!("{}{}{}{}", run.stdout, run.stderr, run.trig, run.summary).contains("hush"));
}
