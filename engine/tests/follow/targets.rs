//! Tests of the targets of `quadrat follow`, which are the embedded stores and SPARQL endpoints
//! that hold a replica: targets that also have other data, and endpoints that refuse updates.

use super::{ANY_P_PATTERN, ATHLETE_PATTERNS, EMBEDDED_TARGET, parse_statements};
use crate::load::canonical_quads;
use crate::support::{MockResponse, MockServer, Project};
use itertools::Itertools;
use std::sync::{Arc, Mutex};

/// Returns the properties of a subscriber whose target is the endpoint `server`.
pub fn endpoint_target(server: &MockServer) -> String {
    format!("i:targetType 'SPARQL_ENDPOINT' ; i:targetEndpoint '{}'", server.url)
}

#[test]
fn matching_triples_in_the_target_count_as_source_data_and_others_are_kept() {
    let existing = ":a a :Athlete ; :goals 01 ; :age 3 . :b :goals 2 . :c :page :x . :d :page :y .";
    let (project, server) =
        (Project::new(), MockServer::with_handler(existing, |request, data| data.execute(request)));
    project
        .write_turtle("had.ttl", existing)
        .quadrat("load had.ttl --store replica --no-provenance")
        .succeeded();
    project.publish_changeset(
        0,
        &[("removed", ":a :goals 01 . :c :page :x ."), ("added", ":b a :Athlete .")],
    );
    let expected = parse_statements(":a :age 3 . :b a :Athlete ; :goals 2 . :d :page :y .");
    project.write_interest(&endpoint_target(&server), ATHLETE_PATTERNS).follow("").succeeded();
    assert_eq!(canonical_quads(&server.data().triples()), expected);
    let loaded = project.dump_store("replica");
    project.write_interest(EMBEDDED_TARGET, ATHLETE_PATTERNS).follow("--seed replica").succeeded();
    let replica = parse_statements(":b a :Athlete ; :goals 2 .");
    assert_eq!(
        project.dump_store("replica"),
        loaded.into_iter().chain(replica).sorted().collect_vec()
    );
}

#[test]
fn other_graphs_of_a_store_are_not_touched() {
    let project = Project::new();
    let load = |graph: &str| {
        project
            .write_turtle("data.ttl", ":a :p 1 .")
            .quadrat(&format!("load data.ttl --store replica --no-provenance --graph {graph}"))
            .succeeded()
    };
    load("urn:before");
    project.write_interest(&format!("{EMBEDDED_TARGET} ; qd:graph <urn:replica>"), ANY_P_PATTERN);
    project.assert_replica_after(
        0,
        &[("added", ":a :p 1, 2 .")],
        "<urn:before> { :a :p 1 } <urn:replica> { :a :p 1, 2 }",
    );
    load("urn:after");
    project.assert_replica_after(
        1,
        &[("removed", ":a :p 1, 2 .")],
        "<urn:before> { :a :p 1 } <urn:after> { :a :p 1 }",
    );
    assert_eq!(
        project.query_rows("--store replica", "SELECT DISTINCT ?g { GRAPH ?g {} } ORDER BY ?g"),
        ["urn:after", "urn:before"]
    );
}

#[test]
fn a_replica_that_was_dropped_is_filled_again() {
    let project = Project::new();
    project.write_interest(&format!("{EMBEDDED_TARGET} ; qd:graph <urn:replica>"), ANY_P_PATTERN);
    project.assert_replica_after(0, &[("added", ":a :p 1, 2 .")], "<urn:replica> { :a :p 1, 2 }");
    for (number, files) in [(1, ("removed", ":a :p 1 .")), (2, ("added", ":a :p 2 ."))] {
        project.quadrat("drop urn:replica --store replica").succeeded();
        project.assert_replica_after(number, &[files], "<urn:replica> { :a :p 2 }");
    }
}

#[test]
fn a_refused_update_does_not_advance_the_cursor() {
    let refusal = Arc::new(Mutex::new(None::<MockResponse>));
    let server_refusal = refusal.clone();
    let server = MockServer::with_handler("", move |request, data| {
        match server_refusal.lock().unwrap().clone() {
            Some(reply) if request.body.contains(" DATA") => reply,
            _ => data.execute(request),
        }
    });
    let project = Project::new();
    project
        .write_interest(&endpoint_target(&server), ANY_P_PATTERN)
        .publish_changeset(0, &[("added", ":a :p :zero .")])
        .follow("")
        .succeeded();
    project.publish_changeset(1, &[("removed", ":a :p :zero ."), ("added", ":a :p :one .")]);
    let page = MockResponse::new(200, "<html>Editor").header("Content-Type", "text/html");
    for (reply, message) in [
        (MockResponse::new(400, "read only"), "read only"),
        (MockResponse::new(401, ""), "QUADRAT_STORE_USER"),
        (page, "web page"),
    ] {
        *refusal.lock().unwrap() = Some(reply);
        project.follow("").assert_exit(1, &["did not take an update", message]);
        project
            .quadrat("follow i.ttl --status")
            .assert_exit(0, &["at 2015-01-01-00-000000, 1 changeset(s) behind"]);
    }
    *refusal.lock().unwrap() = None;
    project.follow("").assert_exit(0, &["up to date"]);
    assert_eq!(canonical_quads(&server.data().triples()), parse_statements(":a :p :one ."));
}

#[test]
fn an_endpoint_keeps_a_value_with_two_lexical_forms_and_gets_iris_for_blank_nodes() {
    let (project, target, partial_matches) = (
        Project::new(),
        MockServer::with_handler("", |request, data| data.execute(request)),
        MockServer::with_handler("", |request, data| data.execute(request)),
    );
    project.write_interest(
        &format!("{} ; i:piStoreBaseURI '{}'", endpoint_target(&target), partial_matches.url),
        ATHLETE_PATTERNS,
    );
    project
        .publish_changeset(
            0,
            &[("added", ":a a :Athlete ; :goals 1, 01 . _:b a :Athlete ; :goals 2 .")],
        )
        .follow("")
        .succeeded();
    assert_eq!(target.data().triples().matches("<urn:quadrat:genid:").count(), 2);
    project
        .publish_changeset(1, &[("removed", ":a :goals 01 . _:b :goals 2 .")])
        .follow("")
        .succeeded();
    assert_eq!(
        canonical_quads(&target.data().triples()),
        parse_statements(":a a :Athlete ; :goals 1 .")
    );
    assert_eq!(partial_matches.data().triples().lines().count(), 1);
}

#[test]
fn a_large_replica_stays_exact_and_in_few_segments() {
    let (project, mut random) = (Project::new(), fastrand::Rng::with_seed(3));
    let mut source = std::collections::BTreeSet::new();
    let line = |n: &u16| format!("<urn:s:{}> <http://example.org/p> \"{n}\" .\n", n / 3);
    project.write_interest(EMBEDDED_TARGET, ANY_P_PATTERN);
    for number in 0..14 {
        let [removed, added] = [6000, 2500].map(|count| {
            std::iter::repeat_with(|| random.u16(..20_000))
                .take(count / (1 + number % 3))
                .collect::<Vec<_>>()
        });
        removed.iter().for_each(|n| _ = source.remove(n));
        source.extend(&added);
        let files = [("removed", removed), ("added", added)]
            .map(|(kind, numbers)| (kind, numbers.iter().map(line).collect::<String>()));
        project
            .write_changeset("feed", &format!("2015-01-01-00-{number:06}"), &files)
            .follow("")
            .succeeded();
        assert_eq!(
            project.query_rows("--store replica", "SELECT (COUNT(*) AS ?n) { ?s :p ?o }"),
            [source.len().to_string()]
        );
        assert!(project.path("replica/segments").read_dir().unwrap().count() <= 8);
    }
    assert_eq!(
        project.dump_store("replica"),
        canonical_quads(&source.iter().map(line).collect::<String>())
    );
}

#[test]
fn a_refused_triple_is_named_and_can_be_skipped() {
    let server = MockServer::with_handler("", |request, data| {
        match request.body.contains("poison") || request.body.lines().count() > 9 {
            true => MockResponse::new(400, "bad value"),
            false => data.execute(request),
        }
    });
    let project = Project::new();
    let accepted = format!(":a :p {} .", (0..20).join(", "));
    project
        .write_interest(&endpoint_target(&server), ANY_P_PATTERN)
        .publish_changeset(0, &[("added", &format!("{accepted} :b :p 'poison' ."))]);
    project.follow("").assert_exit(
        1,
        &[
            "<http://example.org/b> <http://example.org/p> \"poison\"",
            "bad value",
            "--skip-refused",
        ],
    );
    project.follow("--skip-refused").assert_exit(0, &["poison", "up to date"]);
    assert_eq!(canonical_quads(&server.data().triples()), parse_statements(&accepted));
}

#[test]
fn a_seed_repairs_the_target_and_includes_its_existing_triples() {
    let (project, server) = (
        Project::new(),
        MockServer::with_handler(":old :p 1 . :a :p 1 .", |request, data| data.execute(request)),
    );
    project
        .write_interest(&endpoint_target(&server), ANY_P_PATTERN)
        .write_turtle("1.ttl", ":a :p 1 . :b :p 1 .")
        .write_turtle("2.ttl", ":a :p 1 . :b :p 1 .");
    project
        .publish_changeset(0, &[("removed", ":old :p 1 . :a :p 1 .")])
        .follow("--seed 1.ttl")
        .succeeded();
    assert_eq!(canonical_quads(&server.data().triples()), parse_statements(":b :p 1 ."));
    server.data().update("CLEAR ALL");
    project.follow("--seed 2.ttl").succeeded();
    assert_eq!(canonical_quads(&server.data().triples()), parse_statements(":b :p 1 ."));
}

#[test]
fn two_replicas_in_one_store_leave_each_other_alone() {
    let project = Project::new();
    project
        .write_interest(&format!("{EMBEDDED_TARGET} ; qd:graph :g"), ANY_P_PATTERN)
        .assert_replica_after(0, &[("added", ":a :p 1 ; :q 1 .")], ":g { :a :p 1 }");
    project.write_interest(EMBEDDED_TARGET, "i:bgp '?s :p ?o ; :q ?q'").assert_replica_after(
        0,
        &[],
        ":a :p 1 ; :q 1 . :g { :a :p 1 }",
    );
    project.assert_replica_after(1, &[("removed", ":a :q 1 .")], ":g { :a :p 1 }");
}
