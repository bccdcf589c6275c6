//! Tests of `quadrat serve` with real clients, which `.ci/run` installs: Python libraries and
//! Chromium.

use crate::support::{Browser, MockResponse, MockServer, Project, ServeProcess};
use std::process::Command;

/// Indexes the demo catalog, and serves that index.
fn serve_demo_index(flags: &str) -> (Project, ServeProcess) {
    let project = Project::new();
    project.quadrat("run").succeeded();
    let server = project.serve(&format!("output/index.trig {flags}"));
    (project, server)
}

#[test]
#[ignore = "needs SPARQLWrapper, rdflib and gql"]
fn python_clients_can_query_the_server() {
    let (project, server) = serve_demo_index("");
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/engine/tests/clients.py");
    project
        .run_command(Command::new("python3").args([script, &server.url]).env("no_proxy", "*"))
        .assert_exit(0, &["5 endpoints"]);
}

#[test]
#[ignore = "needs chromedriver"]
fn chromium_edits_queries_and_explores() {
    let ((_project, server), browser) = (serve_demo_index(""), Browser::new(1200));
    browser.visit(&format!("{}/sparql", server.url));
    browser.tab_to("run");
    browser.press("\n");
    browser.wait_for("#answer h2", "5 rows");
    browser.evaluate("document.getElementById('query').value = ''");
    browser.tab_to("query");
    browser.press("ASK { ?s a <https://schema.org/Book> }");
    browser.wait_for("#count", "2 of 5");
    browser.tab_to("Novels and where they are set");
    browser.press("\n");
    browser.wait_for("h1", "Novels");
    browser.visit(&format!("{}/graphql", server.url));
    browser.tab_to("run");
    browser.press("\n");
    browser.wait_for("#answer", "\"triples\": 50");
    for page in ["", "terms.html", "graphs", "resource?iri=https://library.example.org/dataset"] {
        browser.visit(&format!("{}/{page}", server.url));
    }
    browser.assert_quiet_except(&server.url);
}

#[test]
#[ignore = "needs chromedriver"]
fn a_browser_reads_across_origins_only_if_allowed() {
    let sites = [(); 2].map(|()| {
        MockServer::with_handler("", |_, _| {
            MockResponse::new(200, "<p>Hello").header("Content-Type", "text/html")
        })
    });
    let ((_project, server), browser) =
        (serve_demo_index(&format!("--allow-origin {}", sites[0].origin)), Browser::new(800));
    let read = |site: &MockServer| {
        browser.visit(&site.origin);
        let fetch = format!(
            "fetch('{}/sparql?query=ASK%7B%7D').then(response => response.ok, () => false)",
            server.url
        );
        let include = format!("new Promise(end => document.body.append(Object.assign(document.createElement('script'),
            {{src: '{}/quadrat/terms.js', onload: () => end(true), onerror: () => end(false)}})))", server.url);
        [fetch, include].map(|script| browser.evaluate(&script) == true)
    };
    assert_eq!(sites.each_ref().map(read), [[true, false], [false, false]]);
}
