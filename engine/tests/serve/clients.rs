//! Real clients, which `.ci/run` installs.

use crate::support::{Browser, Project, Reply, Served, Server};
use std::process::Command;

fn demo(flags: &str) -> (Project, Served) {
    let project = Project::new();
    project.quadrat("run").succeeded();
    let server = project.serve(&format!("output/index.trig {flags}"));
    (project, server)
}

#[test]
#[ignore = "needs SPARQLWrapper, rdflib and gql"]
fn python_s_clients() {
    let (project, server) = demo("");
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/engine/tests/clients.py");
    project
        .finish(Command::new("python3").args([script, &server.url]).env("no_proxy", "*"))
        .ended(0, &["5 endpoints"]);
}

#[test]
#[ignore = "needs chromedriver"]
fn chromium_edits_queries_and_explores() {
    let ((_project, server), browser) = (demo(""), Browser::new(1200));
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
    browser.assert_quiet_but_for(&server.url);
}

#[test]
#[ignore = "needs chromedriver"]
fn another_site_s_page_reads_only_if_it_is_allowed() {
    let sites = [(); 2].map(|()| {
        Server::with("", |_, _| Reply::new(200, "<p>Hello").header("Content-Type", "text/html"))
    });
    let ((_project, server), browser) =
        (demo(&format!("--allow-origin {}", sites[0].origin)), Browser::new(800));
    let read = |site: &Server| {
        browser.visit(&site.origin);
        let fetch = format!(
            "fetch('{}/sparql?query=ASK%7B%7D').then(own => own.ok, () => false)",
            server.url
        );
        let include = format!("new Promise(end => document.body.append(Object.assign(document.createElement('script'),
            {{src: '{}/quadrat/terms.js', onload: () => end(true), onerror: () => end(false)}})))", server.url);
        [fetch, include].map(|own| browser.evaluate(&own) == true)
    };
    assert_eq!(sites.each_ref().map(read), [[true, false], [false, false]]);
}
