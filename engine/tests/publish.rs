//! Tests `quadrat publish`, which uploads graphs to a remote triple store, against a mock store.
//! `real_servers.rs` tests it against real ones.

use crate::load::{canonical_quads, numbered_triples};
use crate::support::{MockResponse, MockServer, Project, Request};
use itertools::Itertools;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Whether the request uploads triples. Only uploads have a query string, which names the graph.
fn is_upload(request: &Request) -> bool {
    request.target.contains('?')
}

/// A mock triple store that answers each request with the number of lines uploaded before it. If
/// `refuse` returns a response, that is sent instead and the request is not counted.
fn mock_store(
    refuse: impl Fn(&Request) -> Option<MockResponse> + Send + Sync + 'static,
) -> MockServer {
    let count = AtomicUsize::new(0);
    MockServer::with_handler("", move |request, data| {
        refuse(request).unwrap_or_else(|| {
            let added = if is_upload(request) { request.body.lines().count() } else { 0 };
            let query =
                format!("SELECT ({} AS ?n) {{}}", count.fetch_add(added, Ordering::Relaxed));
            data.answer(&Request { query, ..request.clone() })
        })
    })
}

/// A project with `turtle` in `a.ttl`, and a target file `to.yaml` that has the URL of `server` and
/// the YAML `keys`.
fn publishing_project(server: &MockServer, keys: &str, turtle: &str) -> Project {
    let project = Project::new();
    project.write("to.yaml", format!("url: {}/db/\n{keys}", server.origin)).write("a.ttl", turtle);
    project
}

/// The arguments that publish `a.ttl` to the target in `to.yaml`.
const PUBLISH: &str = "publish a.ttl --graph urn:g --to to.yaml --rate 2000";

#[test]
fn each_vendor_gets_its_upload_and_update_urls_and_media_type() {
    let vendors = [
        ("maker: Oxigraph", "/db/store?graph=urn%3A", "application/n-triples", "/db/update"),
        ("maker: fuseki", "/db/data?graph=urn%3A", "application/n-triples", "/db/update"),
        (
            "maker: blazegraph\nupdate_endpoint:\nquery_endpoint: q\nupload_endpoint: q",
            "/db/q?context-uri=urn%3A",
            "text/rdf+n3",
            "/db/q",
        ),
        (
            "maker: RDF4J",
            "/db/statements?context=%3Curn%3A",
            "application/n-triples",
            "/db/statements",
        ),
        (
            "upload_endpoint: r\ngraph_parameter: rdf-graphs\nupdate_endpoint: u",
            "/db/r/rdf-graphs/service?graph=urn%3A",
            "application/n-triples",
            "/db/u",
        ),
    ];
    for (keys, upload, media_type, update) in vendors {
        let server = mock_store(|_| None);
        publishing_project(&server, keys, &numbered_triples(0..3))
            .quadrat(PUBLISH)
            .assert_exit(0, &["sent 3 triples"]);
        let requests = server.requests();
        let sent = requests.iter().find(|request| is_upload(request)).unwrap();
        assert!(sent.target.starts_with(upload), "{}", sent.target);
        assert_eq!(sent.headers["content-type"], media_type);
        assert_eq!(
            requests
                .iter()
                .find(|request| request.body.ends_with("TO GRAPH <urn:g>"))
                .unwrap()
                .target,
            update
        );
    }
}

#[test]
fn chunks_never_split_a_blank_node_and_keep_lexical_forms() {
    let lists: String =
        (0..9).map(|n| format!("<urn:l:{n}> <urn:p> (0{n} [ <urn:q> 1.50 ] 1e{n}) .\n")).collect();
    let server = mock_store(|_| None);
    let turtle = numbered_triples(0..30) + &lists;
    publishing_project(&server, "maker: oxigraph\ntriples_chunk_size: 10", &turtle)
        .quadrat(PUBLISH)
        .succeeded();
    let chunks =
        server.requests().into_iter().filter(is_upload).map(|request| request.body).collect_vec();
    assert!(chunks.len() > 6);
    let as_stored: String = chunks
        .iter()
        .enumerate()
        .map(|(n, chunk)| chunk.replace("_:", &format!("_:c{n}x")))
        .collect();
    assert_eq!(canonical_quads(&as_stored), canonical_quads(&turtle));
}

#[test]
fn a_refused_or_lost_chunk_leaves_the_graph_unchanged() {
    for (status, reason) in [(400, "was refused"), (200, "the store counts 20")] {
        let server = mock_store(move |request| {
            request.body.contains("\"17\"").then(|| MockResponse::new(status, "no"))
        });
        publishing_project(
            &server,
            "maker: oxigraph\ntriples_chunk_size: 10",
            &numbered_triples(0..30),
        )
        .quadrat(PUBLISH)
        .assert_exit(1, &[reason, "as it was"]);
        let requests = server.requests();
        assert!(
            requests
                .iter()
                .all(|request| !request.body.contains("urn:g")
                    && !request.target.contains("urn%3Ag"))
        );
        assert!(
            requests.last().unwrap().body.starts_with("DROP SILENT GRAPH <urn:quadrat:staging")
        );
    }
}

#[test]
fn the_login_comes_from_the_environment_and_is_never_shown() {
    let server =
        mock_store(|request| match request.headers.get("authorization").map(String::as_str) {
            Some("Basic bWU6cmlnaHQ=") => None,
            other => Some(
                MockResponse::new(401, format!("{other:?}"))
                    .header("WWW-Authenticate", "Basic realm=\"x\""),
            ),
        });
    let project = publishing_project(
        &server,
        "maker: fuseki\nuser: me\npassword_env: WORD",
        &numbered_triples(0..3),
    );
    project.quadrat(PUBLISH).assert_exit(2, &["WORD is not set"]);
    let run = project.run_command(project.command(PUBLISH).env("WORD", "wrong"));
    run.assert_exit(1, &["refuses the login"]);
    assert!(!run.stderr.contains("wrong") && !run.stderr.contains("bWU6"));
    project.run_command(project.command(PUBLISH).env("WORD", "right")).succeeded();
    project
        .write("to.yaml", "maker: fuseki\nurl: http://127.0.0.1:1\npassword: x")
        .quadrat(PUBLISH)
        .assert_exit(2, &["password_env"]);
}
