//! Tests of the targets of `quadrat follow`, which are the embedded stores and SPARQL endpoints
//! that hold a replica: targets that also have other data, and endpoints that refuse updates.

use super::{ANY_P_PATTERN, ATHLETE_PATTERNS, STORE, set};
use crate::load::triples;
use crate::support::{Project, Reply, Server};
use itertools::Itertools;
use std::sync::{Arc, Mutex};

/// Returns the properties of a subscriber whose target is the endpoint `server`.
pub fn endpoint_target(server: &Server) -> String {
    format!("i:targetType 'SPARQL_ENDPOINT' ; i:targetEndpoint '{}'", server.url)
}

#[test]
fn matching_triples_in_the_target_count_as_source_data_and_others_are_kept() {
    let existing = ":a a :Athlete ; :goals 01 ; :age 3 . :b :goals 2 . :c :page :x . :d :page :y .";
    let (project, server) =
        (Project::new(), Server::with(existing, |request, data| data.obey(request)));
    project
        .turtle("had.ttl", existing)
        .quadrat("load had.ttl --store replica --no-provenance")
        .succeeded();
    project
        .publish(0, &[("removed", ":a :goals 01 . :c :page :x ."), ("added", ":b a :Athlete .")]);
    let expected = set(":a :age 3 . :b a :Athlete ; :goals 2 . :d :page :y .");
    project.interest(&endpoint_target(&server), ATHLETE_PATTERNS).follow("").succeeded();
    assert_eq!(triples(&server.data().triples()), expected);
    let loaded = project.held("replica");
    project.interest(STORE, ATHLETE_PATTERNS).follow("--seed replica").succeeded();
    let replica = set(":b a :Athlete ; :goals 2 .");
    assert_eq!(project.held("replica"), loaded.into_iter().chain(replica).sorted().collect_vec());
}

#[test]
fn other_graphs_of_a_store_are_not_touched() {
    let project = Project::new();
    let load = |graph: &str| {
        project
            .turtle("data.ttl", ":a :p 1 .")
            .quadrat(&format!("load data.ttl --store replica --no-provenance --graph {graph}"))
            .succeeded()
    };
    load("urn:before");
    project.interest(&format!("{STORE} ; qd:graph <urn:replica>"), ANY_P_PATTERN);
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
        project.rows("--store replica", "SELECT DISTINCT ?g { GRAPH ?g {} } ORDER BY ?g"),
        ["urn:after", "urn:before"]
    );
}

#[test]
fn a_replica_that_was_dropped_is_filled_again() {
    let project = Project::new();
    project.interest(&format!("{STORE} ; qd:graph <urn:replica>"), ANY_P_PATTERN);
    project.assert_replica_after(0, &[("added", ":a :p 1, 2 .")], "<urn:replica> { :a :p 1, 2 }");
    for (number, files) in [(1, ("removed", ":a :p 1 .")), (2, ("added", ":a :p 2 ."))] {
        project.quadrat("drop urn:replica --store replica").succeeded();
        project.assert_replica_after(number, &[files], "<urn:replica> { :a :p 2 }");
    }
}

#[test]
fn a_refused_update_does_not_advance_the_cursor() {
    let refusal = Arc::new(Mutex::new(None::<Reply>));
    let server_refusal = refusal.clone();
    let server =
        Server::with("", move |request, data| match server_refusal.lock().unwrap().clone() {
            Some(reply) if request.body.contains(" DATA") => reply,
            _ => data.obey(request),
        });
    let project = Project::new();
    project
        .interest(&endpoint_target(&server), ANY_P_PATTERN)
        .publish(0, &[("added", ":a :p :zero .")])
        .follow("")
        .succeeded();
    project.publish(1, &[("removed", ":a :p :zero ."), ("added", ":a :p :one .")]);
    let page = Reply::new(200, "<html>Editor").header("Content-Type", "text/html");
    for (reply, message) in [
        (Reply::new(400, "read only"), "read only"),
        (Reply::new(401, ""), "QUADRAT_STORE_USER"),
        (page, "web page"),
    ] {
        *refusal.lock().unwrap() = Some(reply);
        project.follow("").ended(1, &["did not take an update", message]);
        project
            .quadrat("follow i.ttl --status")
            .ended(0, &["at 2015-01-01-00-000000, 1 changeset(s) behind"]);
    }
    *refusal.lock().unwrap() = None;
    project.follow("").ended(0, &["up to date"]);
    assert_eq!(triples(&server.data().triples()), set(":a :p :one ."));
}

#[test]
fn an_endpoint_keeps_a_value_with_two_lexical_forms_and_gets_iris_for_blank_nodes() {
    let (project, target, partial_matches) = (
        Project::new(),
        Server::with("", |request, data| data.obey(request)),
        Server::with("", |request, data| data.obey(request)),
    );
    project.interest(
        &format!("{} ; i:piStoreBaseURI '{}'", endpoint_target(&target), partial_matches.url),
        ATHLETE_PATTERNS,
    );
    project
        .publish(0, &[("added", ":a a :Athlete ; :goals 1, 01 . _:b a :Athlete ; :goals 2 .")])
        .follow("")
        .succeeded();
    assert_eq!(target.data().triples().matches("<urn:quadrat:genid:").count(), 2);
    project.publish(1, &[("removed", ":a :goals 01 . _:b :goals 2 .")]).follow("").succeeded();
    assert_eq!(triples(&target.data().triples()), set(":a a :Athlete ; :goals 1 ."));
    assert_eq!(partial_matches.data().triples().lines().count(), 1);
}

#[test]
fn a_large_replica_stays_exact_and_in_few_segments() {
    let (project, mut random) = (Project::new(), fastrand::Rng::with_seed(3));
    let mut source = std::collections::BTreeSet::new();
    let line = |n: &u16| format!("<urn:s:{}> <http://example.org/p> \"{n}\" .\n", n / 3);
    project.interest(STORE, ANY_P_PATTERN);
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
            .changeset("feed", &format!("2015-01-01-00-{number:06}"), &files)
            .follow("")
            .succeeded();
        assert_eq!(
            project.rows("--store replica", "SELECT (COUNT(*) AS ?n) { ?s :p ?o }"),
            [source.len().to_string()]
        );
        assert!(project.path("replica/segments").read_dir().unwrap().count() <= 8);
    }
    assert_eq!(project.held("replica"), triples(&source.iter().map(line).collect::<String>()));
}

#[test]
fn a_refused_triple_is_named_and_can_be_skipped() {
    let server = Server::with("", |request, data| {
        match request.body.contains("poison") || request.body.lines().count() > 9 {
            true => Reply::new(400, "bad value"),
            false => data.obey(request),
        }
    });
    let project = Project::new();
    let accepted = format!(":a :p {} .", (0..20).join(", "));
    project
        .interest(&endpoint_target(&server), ANY_P_PATTERN)
        .publish(0, &[("added", &format!("{accepted} :b :p 'poison' ."))]);
    project.follow("").ended(
        1,
        &[
            "<http://example.org/b> <http://example.org/p> \"poison\"",
            "bad value",
            "--skip-refused",
        ],
    );
    project.follow("--skip-refused").ended(0, &["poison", "up to date"]);
    assert_eq!(triples(&server.data().triples()), set(&accepted));
}

#[test]
fn a_seed_repairs_the_target_and_includes_its_existing_triples() {
    let (project, server) =
        (Project::new(), Server::with(":old :p 1 . :a :p 1 .", |request, data| data.obey(request)));
    project
        .interest(&endpoint_target(&server), ANY_P_PATTERN)
        .turtle("1.ttl", ":a :p 1 . :b :p 1 .")
        .turtle("2.ttl", ":a :p 1 . :b :p 1 .");
    project.publish(0, &[("removed", ":old :p 1 . :a :p 1 .")]).follow("--seed 1.ttl").succeeded();
    assert_eq!(triples(&server.data().triples()), set(":b :p 1 ."));
    server.data().update("CLEAR ALL");
    project.follow("--seed 2.ttl").succeeded();
    assert_eq!(triples(&server.data().triples()), set(":b :p 1 ."));
}

#[test]
fn two_replicas_in_one_store_leave_each_other_alone() {
    let project = Project::new();
    project.interest(&format!("{STORE} ; qd:graph :g"), ANY_P_PATTERN).assert_replica_after(
        0,
        &[("added", ":a :p 1 ; :q 1 .")],
        ":g { :a :p 1 }",
    );
    project.interest(STORE, "i:bgp '?s :p ?o ; :q ?q'").assert_replica_after(
        0,
        &[],
        ":a :p 1 ; :q 1 . :g { :a :p 1 }",
    );
    project.assert_replica_after(1, &[("removed", ":a :q 1 .")], ":g { :a :p 1 }");
}
