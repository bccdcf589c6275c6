//! Tests of `quadrat serve` while its data changes: through the Graph Store Protocol, through
//! `quadrat load`, or because a served file is rewritten.

use crate::load::{canonical_quads, numbered_triples};
use crate::support::{Project, ServeProcess};
use std::io::Write;
use std::time::{Duration, Instant};

const AUTHORIZATION: (&str, &str) = ("authorization", "Bearer secret");
const TURTLE: (&str, &str) = ("content-type", "text/turtle");

/// Serves the store `served`, and accepts writes with the token in [`AUTHORIZATION`].
fn serve_writable_store(project: &Project) -> ServeProcess {
    ServeProcess::new(
        project
            .command("serve --bind 127.0.0.1:0 --store served")
            .env("QUADRAT_SERVE_TOKEN", "secret"),
    )
}

#[test]
fn the_graph_store_protocol_reads_and_writes_graphs() {
    let project = Project::new();
    project.write("both.trig", "<urn:s> <urn:p> 1 . <urn:other> { <urn:s> <urn:p> 9 }");
    project.quadrat("load both.trig --graph urn:g --store served --no-provenance").succeeded();
    let server = serve_writable_store(&project);
    let send = |method: &str, body: &str| {
        server.send(&format!("{method} /store?graph=urn:g"), &[AUTHORIZATION, TURTLE], body)
    };
    let served_graph = || canonical_quads(&server.get("/store?graph=urn:g").body);
    server.send("PUT /store?graph=urn:g", &[TURTLE], "").assert_response(401, "token");
    server
        .send("DELETE /store?graph=urn:g", &[("authorization", "Bearer secre")], "")
        .assert_response(401, "");
    server.send("PUT /store", &[AUTHORIZATION, TURTLE], "").assert_response(400, "?graph=");
    server.send("PUT /store?graph=urn:g", &[AUTHORIZATION], "x").assert_response(415, "");
    send("PUT", "<urn:s> <urn:p> 02, _:b .").assert_response(204, "");
    send("POST", "<urn:s> <urn:p> 02, _:b .").assert_response(204, "");
    send("PUT", "<urn:s> <urn:p> 3 . <urn:s>").assert_response(400, "as it was");
    server
        .send(
            "PUT /store?graph=urn:g",
            &[AUTHORIZATION, ("content-type", "application/trig")],
            "<urn:other> { <urn:s> <urn:p> 3 }",
        )
        .assert_response(400, "urn:other");
    let json = ("content-type", "application/json");
    server
        .send("PUT /store?graph=urn:g", &[AUTHORIZATION, json], r#"{"error": 1}"#)
        .assert_response(400, "as it was");
    server
        .send("PUT /store?default", &[AUTHORIZATION, TURTLE], "<s> <p> 1 .")
        .assert_response(400, "as it was");
    let mut truncated_upload = std::net::TcpStream::connect(&server.url[7..]).unwrap();
    write!(truncated_upload, "PUT /store?graph=urn:g HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer secret\r\nContent-Type: text/turtle\r\nContent-Length: 99\r\n\r\n<urn:s> <urn:p> 4 .").unwrap();
    truncated_upload
        .shutdown(std::net::Shutdown::Write)
        .and_then(|()| std::io::read_to_string(truncated_upload))
        .unwrap();
    assert_eq!(served_graph(), canonical_quads("<urn:s> <urn:p> 02, [], [] ."));
    send("DELETE", "").assert_response(204, "");
    send("DELETE", "").assert_response(404, "");
    send("PUT", "").assert_response(204, "");
    send("GET", "").assert_response(404, "");
    send("PUT", "<urn:s> <urn:p> 5 .").assert_response(201, "");
    server
        .send("PUT /store?default", &[AUTHORIZATION, TURTLE], "<urn:s> <urn:p> 6 .")
        .assert_response(204, "");
    drop(server);
    assert_eq!(
        project.dump_store("served"),
        canonical_quads(
            "<urn:s> <urn:p> 6 . <urn:g> { <urn:s> <urn:p> 5 } <urn:other> { <urn:s> <urn:p> 9 }"
        )
    );
}

#[test]
fn a_load_replaces_a_served_graph_atomically() {
    let project = Project::new();
    let server = serve_writable_store(&project);
    let load = |range, flags: &str, token| {
        let mut command = project
            .write("data.nt", numbered_triples(range))
            .command(&format!("load data.nt --graph urn:g --no-provenance {flags}"));
        project.run_command(command.env("QUADRAT_STORE_TOKEN", token))
    };
    let to = format!("--to {}", server.url);
    let count = || server.query_rows("SELECT (COUNT(*) AS ?n) { ?s ?p ?o }").remove(0);
    load(0..30_000, &to, "wrong").assert_exit(1, &["QUADRAT_STORE_TOKEN"]);
    load(0..30_000, &to, "secret").assert_exit(0, &["sent to 1"]);
    project.write("to.yaml", format!("maker: quadrat\nurl: {}", server.url));
    std::thread::scope(|scope| {
        let loading = scope.spawn(|| load(0..20_000, "--to to.yaml", "secret").succeeded());
        while !loading.is_finished() {
            assert!(["30000", "20000"].contains(&&*count()));
        }
    });
    load(20_000..20_005, &format!("{to} --append"), "secret").succeeded();
    assert_eq!(count(), "20005");
    load(0..7, "--store served", "").succeeded();
    assert_eq!(count(), "7");
}

#[test]
fn a_changed_file_is_reloaded_only_if_it_is_valid() {
    let project = Project::new();
    let mut command =
        project.write_turtle("data.ttl", ":a :p 1 .").command("serve data.ttl --bind 127.0.0.1:0");
    let server =
        ServeProcess::new(command.stderr(std::fs::File::create(project.path("log")).unwrap()));
    let wait_for = |condition: &dyn Fn() -> bool| {
        let started = Instant::now();
        while !condition() {
            assert!(started.elapsed().as_secs() < 60);
            std::thread::sleep(Duration::from_millis(50));
        }
    };
    project.write_turtle("data.ttl", ":a :p 2 . :a");
    wait_for(&|| project.read("log").contains("still served"));
    assert_eq!(server.query_rows("SELECT ?o { ?s ?p ?o }"), ["1"]);
    project.write_turtle("data.ttl", ":a :p 3 .");
    wait_for(&|| server.query_rows("SELECT ?o { ?s ?p ?o }") == ["3"]);
}
