//! Tests `quadrat mirror`, which copies the graphs of an endpoint into the embedded store or a tree
//! of files, by queries or from the dumps that their provenance names.

use crate::load::{canonical_quads, numbered_triples};
use crate::support::{MockResponse, MockServer, Project, RunOutput};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// Runs `quadrat mirror` on `server`, without provenance, and with further `arguments`.
fn mirror(project: &Project, server: &MockServer, arguments: &str) -> RunOutput {
    project.quadrat(&format!("mirror {} --rate 2000 --no-provenance {arguments}", server.url))
}

#[test]
fn every_graph_is_copied_completely_under_a_row_cap() {
    let blank_node_chain: String =
        (0..40).map(|n| format!("_:b{n} <urn:next> _:b{} ; <urn:n> {n} .\n", n + 1)).collect();
    let data = format!(
        "<urn:a> {{ {} }} <urn:b> {{ {blank_node_chain} <urn:x> a <urn:C> }} <urn:d> <urn:e> <urn:f> .",
        numbered_triples(0..130)
    );
    let project = Project::new();
    let server = MockServer::with_handler(&data, |request, data| data.answer(request).capped(25));
    mirror(&project, &server, "--dry-run")
        .assert_exit(0, &["urn:a: would copy 130", "urn:b: would copy 81"]);
    assert!(!project.path("output").exists());
    assert_eq!(mirror(&project, &server, "cr:everything").stdout, "urn:b: loaded 81 triples\n");
    mirror(&project, &server, "").assert_exit(0, &["urn:a: loaded 130", "urn:b: unchanged"]);
    assert_eq!(project.dumped_graph("urn:a"), canonical_quads(&numbered_triples(0..130)));
    assert_eq!(
        project.dumped_graph("urn:b"),
        canonical_quads(&(blank_node_chain + "<urn:x> a <urn:C> ."))
    );
    mirror(&project, &server, "cr:none").succeeded();
    assert!(project.dumped_graph(&server.url).contains(&"<urn:d> <urn:e> <urn:f>".into()));
    mirror(&project, &server, "urn:none").assert_exit(1, &["no triple"]);
}

#[test]
fn blank_nodes_that_change_their_labels_between_pages_are_refused() {
    let blank_node_chain: String =
        (0..40).map(|n| format!("_:b{n} <urn:next> _:b{} .\n", n + 1)).collect();
    let server =
        MockServer::with_handler(&format!("<urn:a> {{ {blank_node_chain} }}"), |request, data| {
            data.answer(request).capped(25).relabelled()
        });
    mirror(&Project::new(), &server, "").assert_exit(1, &["blank node"]);
}

#[test]
fn a_partial_copy_replaces_nothing_and_is_resumed() {
    let is_broken = Arc::new(AtomicBool::new(true));
    let flag = is_broken.clone();
    let server = MockServer::with_handler(
        &format!("<urn:a> {{ {} }}", numbered_triples(0..400)),
        move |request, data| {
            let is_late = request.serial > 12 && flag.load(Ordering::Relaxed);
            if is_late { MockResponse::new(404, "") } else { data.answer(request).capped(20) }
        },
    );
    let project = Project::new();
    project
        .write("old.nt", numbered_triples(0..2))
        .quadrat("load old.nt --graph urn:a --no-provenance")
        .succeeded();
    mirror(&project, &server, "urn:a").assert_exit(1, &["urn:a"]);
    assert_eq!(project.dumped_graph("urn:a").len(), 2);
    is_broken.store(false, Ordering::Relaxed);
    server.take_requests();
    mirror(&project, &server, "urn:a").succeeded();
    assert_eq!(project.dumped_graph("urn:a"), canonical_quads(&numbered_triples(0..400)));
    let resumed = server.take_requests().len();
    mirror(&project, &server, "urn:a").succeeded();
    assert!(resumed + 5 < server.take_requests().len());
}

#[test]
fn a_copy_that_differs_from_the_count_is_refused() {
    let server = MockServer::with_handler(
        &format!("<urn:a> {{ {} }}", numbered_triples(0..33)),
        |request, data| {
            let reply = data.answer(request);
            if request.query.contains("AS ?quadrat_total") {
                reply.replace("\"33\"", "\"34\"")
            } else {
                reply
            }
        },
    );
    mirror(&Project::new(), &server, "urn:a").assert_exit(1, &["33 triples came", "34"]);
}

#[test]
fn mirrored_files_stay_inside_their_folder_and_can_be_loaded() {
    let names = [
        "http://x/../../../../../../out",
        "http://x/a#b",
        "http://x/a?",
        "http://x/a:",
        "http://x/a:/spo.nt",
        "file:///etc/out",
    ];
    let data: String = names
        .iter()
        .enumerate()
        .map(|(n, name)| format!("<{name}> {{ {} }}", numbered_triples(n..n + 2)))
        .collect();
    let project = Project::new();
    let server = MockServer::new(&data);
    mirror(&project, &server, "--files a/b/c/d/tree").succeeded();
    let files = walkdir::WalkDir::new(project.path(""))
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    assert_eq!(
        files
            .inspect(|entry| assert!(entry.path().starts_with(project.path("a/b/c/d/tree"))))
            .count(),
        3 * names.len()
    );
    project.quadrat("load a --no-provenance").succeeded();
    assert_eq!(
        canonical_quads(&project.quadrat("dump --format trig").stdout),
        canonical_quads(&data)
    );
}

#[test]
fn dumps_are_found_by_the_provenance_of_their_loads() {
    let files = MockServer::with_handler("", |request, _| {
        MockResponse::new(
            200,
            numbered_triples(if request.target == "/a.nt" { 0..3 } else { 3..5 }),
        )
    });
    let first = Project::new();
    let second = Project::new();
    first.quadrat(&format!("load {}/a.nt --graph urn:a", files.origin)).succeeded();
    first.quadrat(&format!("load {}/b.nt --graph urn:a --append", files.origin)).succeeded();
    first
        .write("own.nt", numbered_triples(0..1))
        .quadrat("load own.nt --graph urn:local")
        .succeeded();
    let server = MockServer::new(&first.quadrat("dump --format trig").stdout);
    // A remote server must not make quadrat read a local file.
    mirror(&second, &server, "--dumps").assert_exit(1, &["urn:a: loaded 5", "error: urn:local"]);
    assert_eq!(second.dumped_graph("urn:a"), canonical_quads(&numbered_triples(0..5)));
    mirror(&second, &server, "urn:a --dumps --files tree").assert_exit(0, &["2 dump(s)"]);
    second.quadrat("load tree --store other").assert_exit(0, &["urn:a: loaded 5"]);
}

#[test]
fn only_the_dumps_of_the_latest_load_are_fetched_and_their_checksums_verified() {
    let has_changed = Arc::new(AtomicBool::new(false));
    let flag = has_changed.clone();
    let files = MockServer::with_handler("", move |request, _| {
        let end = if flag.load(Ordering::Relaxed) { 4 } else { 5 };
        MockResponse::new(
            200,
            numbered_triples(if request.target == "/a.nt" { 0..3 } else { 3..end }),
        )
    });
    let first = Project::new();
    let second = Project::new();
    for name in ["a", "b"] {
        first
            .quadrat(&format!("load {}/{name}.nt --graph urn:a --into one", files.origin))
            .succeeded();
        first.write(
            "all.trig",
            first.read("all.trig") + &first.quadrat("dump --format trig").stdout,
        );
    }
    let server = MockServer::new(&first.read("all.trig"));
    mirror(&second, &server, "urn:a --dumps --dry-run")
        .assert_exit(0, &[&format!("would fetch {}/b.nt\n", files.origin)]);
    mirror(&second, &server, "urn:a --dumps").succeeded();
    has_changed.store(true, Ordering::Relaxed);
    mirror(&second, &server, "urn:a --dumps").assert_exit(1, &["checksum"]);
    assert_eq!(second.dumped_graph("urn:a"), canonical_quads(&numbered_triples(3..5)));
}

#[test]
fn a_complete_copy_is_fetched_afresh_if_only_publishing_it_failed() {
    let project = Project::new();
    let server = MockServer::new(&format!("<urn:a> {{ {} }}", numbered_triples(0..3)));
    project.write("to.yaml", "maker: oxigraph\nurl: http://127.0.0.1:1");
    mirror(&project, &server, "urn:a --to to.yaml")
        .assert_exit(1, &["in the embedded store, but not"]);
    let first = server.take_requests().len();
    mirror(&project, &server, "urn:a").succeeded();
    assert_eq!(server.take_requests().len(), first);
}

#[test]
fn a_graph_that_describes_a_service_is_mirrored_without_a_warning() {
    let server = MockServer::new("<urn:a> { :endpoint a sd:Service }");
    let run = mirror(&Project::new(), &server, "");
    run.assert_exit(0, &["urn:a: loaded 1 triple"]);
    assert!(!run.stderr.contains("description of a SPARQL endpoint"), "{}", run.stderr);
}
