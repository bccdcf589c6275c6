//! Tests of `quadrat follow`: the triples that a replica holds after each changeset.
//!
//! A *replica* is a copy of the triples that match an *interest's* graph patterns (`bgp` required,
//! `ogp` optional). A *feed* is a numbered series of changesets, and a *seed* is the initial data.
//! `Project::interest` writes the interest file `i.ttl`, and `Project::publish` adds a changeset to
//! the folder `feed`.

mod feeds;
mod interests;
mod properties;
mod targets;

use crate::load::canonical_quads;
use crate::support::{IRAP, MockServer, PREFIXES, Project, RunOutput, n_triples};

/// The properties of a subscriber whose target is the embedded store in the folder `replica`.
pub const EMBEDDED_TARGET: &str = "i:targetType 'TDB' ; i:targetEndpoint 'replica'";
/// The patterns of an interest in athletes who have goals, and optionally in their pages.
const ATHLETE_PATTERNS: &str = "i:bgp '?a a :Athlete . ?a :goals ?n .' ; i:ogp '?a :page ?p .'";
/// The pattern of an interest in every triple with the predicate `:p`.
const ANY_P_PATTERN: &str = "i:bgp '?s :p ?o'";

/// Parses `turtle` with the tests' prefixes, into statements that can be compared with `==`.
pub fn parse_statements(turtle: &str) -> Vec<String> {
    canonical_quads(&format!("{PREFIXES}{turtle}"))
}

impl Project {
    /// Runs `follow --once` on `i.ttl`.
    fn follow(&self, flags: &str) -> RunOutput {
        self.quadrat(&format!("follow i.ttl --once --rate 5000 {flags}"))
    }

    /// Returns all statements in the embedded store in the folder `store`.
    pub fn dump_store(&self, store: &str) -> Vec<String> {
        canonical_quads(
            &self.quadrat(&format!("dump --format trig --store {store}")).succeeded().stdout,
        )
    }

    /// Publishes a changeset, follows it, and asserts that the replica equals `turtle`. `files`
    /// has the kind and the Turtle of each of the changeset's files.
    #[track_caller]
    fn assert_replica_after(&self, number: usize, files: &[(&str, &str)], turtle: &str) {
        self.publish_changeset(number, files).follow("").succeeded();
        assert_eq!(self.dump_store("replica"), parse_statements(turtle));
    }
}

#[test]
fn partial_matches_are_stored_outside_the_replica() {
    let project = Project::new();
    project
        .write_interest(&format!("{EMBEDDED_TARGET} ; i:piStoreBaseURI 'aside'"), ATHLETE_PATTERNS);
    let steps = [
        ("", ":a :goals 1 ; :page :x ; :age 3 .", "", ":a :goals 1 ; :page :x ."),
        ("", ":a a :Athlete .", ":a a :Athlete ; :goals 1 ; :page :x .", ""),
        (":a :page :x .", ":a :goals 2 .", ":a a :Athlete ; :goals 1, 2 .", ""),
        (":a :goals 1 .", ":a :page :y .", ":a a :Athlete ; :goals 2 ; :page :y .", ""),
        (":a :goals 2 .", ":a :goals 3 .", ":a a :Athlete ; :goals 3 ; :page :y .", ""),
        (":a :goals 3 .", "", "", ":a a :Athlete ; :page :y ."),
    ];
    for (number, (removed, added, replica, partial_matches)) in steps.into_iter().enumerate() {
        project.assert_replica_after(number, &[("removed", removed), ("added", added)], replica);
        assert_eq!(project.dump_store("aside"), parse_statements(partial_matches));
    }
    assert_eq!(project.query_rows("--store replica", "SELECT ?g { GRAPH ?g {} }"), [""; 0]);
}

#[test]
fn optional_patterns_match_together_and_invent_no_triples() {
    let project = Project::new();
    project.write_interest(
        EMBEDDED_TARGET,
        "i:bgp '?a :p ?b' ; i:ogp '?a a :Pro ; :team [ :name ?n ] FILTER(?n != ?b)'",
    );
    project.assert_replica_after(
        0,
        &[("added", ":a :p 1 ; :team :t . :t :name 1, 2 .")],
        ":a :p 1 .",
    );
    project.assert_replica_after(
        1,
        &[("added", ":a a :Pro .")],
        ":a :p 1 ; a :Pro ; :team :t . :t :name 2 .",
    );
}

#[test]
fn lexical_forms_and_blank_nodes_are_kept() {
    let project = Project::new();
    project.write_interest(
        EMBEDDED_TARGET,
        "i:bgp '?s :p ?o . ?s :tag \"x\"@EN-gb FILTER(STR(?o) != \"1\")'",
    );
    let tag = "_:n <http://example.org/tag> \"x\"@en-GB .\n";
    project.write_changeset(
        "feed",
        "2015-01-01-00-000000",
        &[("added", n_triples("_:n :p 1, 01, 1.50 .") + tag)],
    );
    project.follow("").succeeded();
    assert!(project.quadrat("dump --store replica").stdout.contains("@en-GB"));
    project.assert_replica_after(
        1,
        &[("removed", "_:n :p 1 ."), ("added", "_:m :p 2 .")],
        "[ :p 01, 1.50 ; :tag 'x'@en-gb ] .",
    );
    project.assert_replica_after(2, &[("removed", "_:n :tag 'x'@en-gb .")], "");
}

#[test]
fn a_seed_is_used_once_and_its_partial_matches_count() {
    let data = ":a a :Athlete ; :goals 1 . :b :goals 02 ; :page :x . :c :age 3 .";
    let server = MockServer::new(data);
    for seed in ["dump.ttl", "loaded", &server.url] {
        let project = Project::new();
        project.write_interest(EMBEDDED_TARGET, ATHLETE_PATTERNS).write_turtle("dump.ttl", data);
        project.quadrat("load dump.ttl --store loaded").succeeded();
        let follow =
            || project.follow(&format!("--seed {seed} --from 2015-01-01-00-000001")).succeeded();
        project.publish_changeset(0, &[("added", ":old a :Athlete ; :goals 0 .")]);
        follow();
        assert_eq!(project.dump_store("replica"), parse_statements(":a a :Athlete ; :goals 1 ."));
        project.publish_changeset(
            1,
            &[("removed", ":a :goals 1 . :b :goals 02 ."), ("added", ":b a :Athlete ; :goals 3 .")],
        );
        project.publish_changeset(2, &[("added", ":c :age 4 .")]);
        follow().assert_exit(0, &["2 changeset(s), 3 triple(s) added and 2 removed"]);
        assert_eq!(follow().stdout, "replica from feed: at 2015-01-01-00-000002, up to date\n");
        assert_eq!(
            project.dump_store("replica"),
            parse_statements(":b a :Athlete ; :goals 3 ; :page :x .")
        );
    }
}

#[test]
fn a_bad_seed_changes_nothing() {
    let (project, blank_node_server) = (Project::new(), MockServer::new("[] :p 1 ."));
    project.write_interest(EMBEDDED_TARGET, ANY_P_PATTERN).assert_replica_after(
        0,
        &[("added", ":a :p 1 .")],
        ":a :p 1 .",
    );
    project.write("cut.nt", "<urn:a> <http://example.org/p> <urn:b> .\n<urn:a> <http://exa");
    project.follow("--seed cut.nt").assert_exit(1, &["cut"]);
    project.follow("--seed none.nt").assert_exit(2, &["there is no file none.nt"]);
    project.follow("--seed").assert_exit(2, &["sourceEndpoint"]);
    project.follow(&format!("--seed {}", blank_node_server.url)).assert_exit(1, &["blank nodes"]);
    project.write_turtle("blank.ttl", "[] :p 1 .").quadrat("load blank.ttl").succeeded();
    project.follow("--seed output/store").assert_exit(1, &["blank nodes"]);
    project.assert_replica_after(1, &[("added", ":a :p 2 .")], ":a :p 1, 2 .");

    std::fs::remove_dir_all(project.path("replica")).unwrap();
    project.follow("--seed cut.nt").assert_exit(1, &["cut"]);
    project.follow("").assert_exit(2, &["its seed was not finished"]);
}

#[test]
fn a_wider_interest_under_the_same_flags_skips_nothing() {
    let project = Project::new();
    project
        .write_interest(EMBEDDED_TARGET, ANY_P_PATTERN)
        .publish_changeset(0, &[("added", ":a :p 1 .")])
        .follow("--from newest")
        .succeeded();
    project
        .publish_changeset(1, &[("removed", ":a :p 1 ."), ("added", ":b :p 1 ; :q 1 .")])
        .publish_changeset(2, &[("added", ":c :p 1 .")]);
    project
        .write_interest(EMBEDDED_TARGET, &format!("{ANY_P_PATTERN} ; i:ogp '?s :q ?q'"))
        .quadrat("follow i.ttl --status")
        .assert_exit(2, &["--seed"]);
    project.follow("--from newest").succeeded();
    assert_eq!(project.dump_store("replica"), parse_statements(":b :p 1 ; :q 1 . :c :p 1 ."));
}

#[test]
fn a_long_failed_match_is_retried_after_later_changesets() {
    let project = Project::new();
    project.write_interest(
        EMBEDDED_TARGET,
        "i:bgp '?a :team ?t . ?t :won ?m . ?m :name ?n FILTER(REGEX(?n, \"^cup\", \"i\"))'",
    );
    let losses: String =
        (0..50).map(|n| format!(":t :won :m{n} . :m{n} :name 'game' . ")).collect();
    project
        .publish_changeset(0, &[("added", &losses)])
        .publish_changeset(1, &[("added", ":a :team :t . :b :team :t .")]);
    project
        .publish_changeset(2, &[("added", ":m7 :name 'Cup'@en . :m9 :name 'cup' .")])
        .publish_changeset(3, &[("removed", ":m7 :name 'Cup'@en . :a :team :t .")]);
    project.assert_replica_after(
        4,
        &[("added", ":c :team :t .")],
        ":b :team :t . :c :team :t . :t :won :m9 . :m9 :name 'cup' .",
    );
}

#[test]
fn the_source_endpoint_is_queried_in_batches_and_may_change_lexical_forms() {
    let athletes: String = (0..250).map(|n| format!(":a{n} a :Athlete . ")).collect();
    let goals: String =
        (0..250).map(|n| format!(":a{n} :goals '{n}'^^xsd:nonNegativeInteger . ")).collect();
    let source = MockServer::with_handler(&format!("{athletes} {goals}"), |request, data| {
        data.answer(request).capped(40)
    });
    let project = Project::new();
    project.write_interest(
        &format!("{EMBEDDED_TARGET} ; i:piTrackingMethod 'LIVE_ON_SOURCE'"),
        &format!("{ATHLETE_PATTERNS} ; i:sourceEndpoint '{}'", source.url),
    );
    project
        .publish_changeset(0, &[("added", &athletes)])
        .publish_changeset(1, &[("added", ":z :age 1 .")])
        .follow("")
        .succeeded();
    assert_eq!(project.dump_store("replica").len(), 500);
    assert!(source.requests().len() < 30, "{}", source.requests().len());
    project.assert_replica_after(2, &[("removed", &goals)], "");
}

#[test]
fn a_narrower_interest_drops_triples_and_a_wider_one_needs_a_new_start() {
    let project = Project::new();
    let data = ":a a :Athlete ; :goals 1 ; :page :x . :b a :Athlete ; :goals 9 .";
    project.write_interest(EMBEDDED_TARGET, ATHLETE_PATTERNS).assert_replica_after(
        0,
        &[("added", &format!("{data} :b :age 2 ."))],
        data,
    );
    project.write_interest(EMBEDDED_TARGET, "i:bgp '?x a :Athlete ; :goals ?g FILTER(?g > 5)'");
    project.assert_replica_after(1, &[("added", ":a :goals 2 .")], ":b a :Athlete ; :goals 9 .");
    project
        .write_interest(EMBEDDED_TARGET, "i:bgp '?x a :Athlete ; :age ?n'")
        .follow("")
        .assert_exit(2, &["--seed"]);
    project.follow("--from 2015-01-01-00-000000").succeeded();
    assert_eq!(project.dump_store("replica"), parse_statements(":b a :Athlete ; :age 2 ."));
}

#[test]
fn feeds_are_independent_and_a_failing_feed_stops_no_other() {
    let project = Project::new();
    let interests =
        ":one i:subscriber :s, :t ; i:changesetBaseURI 'feed' ; i:bgp '?s :p ?o ; :q ?r' .
        :two i:subscriber :s ; i:changesetBaseURI 'other' ; i:bgp '?s :p ?o' .
        :t i:targetType 'TDB' ; i:targetEndpoint 'second' .";
    project.write_turtle("i.ttl", &format!("{IRAP} :s {EMBEDDED_TARGET} . {interests}"));
    project
        .publish_changeset(0, &[("added", ":a :p 1 ; :q 2 . :b :q 2 .")])
        .follow("")
        .assert_exit(1, &["other/lastPublishedFile.txt"]);
    assert_eq!(project.dump_store("second"), parse_statements(":a :p 1 ; :q 2 ."));
    project.write_changeset(
        "other",
        "2020-05-05-05-000000",
        &[("added", n_triples(":a :p 1 . :b :p 1 ."))],
    );
    project.assert_replica_after(1, &[("removed", ":a :p 1 .")], ":a :p 1 . :b :p 1 .");
    assert_eq!(project.dump_store("second"), parse_statements(""));
    project
        .write_turtle("dump.ttl", ":c :p 1 .")
        .follow("--seed dump.ttl")
        .assert_exit(2, &["--feed"]);
    project.follow("--seed dump.ttl --feed other").succeeded();
    assert_eq!(project.dump_store("replica"), parse_statements(":a :p 1 . :b :p 1 . :c :p 1 ."));
}

#[test]
fn saved_state_of_format_1_is_resumed() {
    let project = Project::new();
    let saved_store =
        std::path::Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/engine/tests/stores/2"));
    for file in walkdir::WalkDir::new(saved_store)
        .into_iter()
        .flatten()
        .filter(|entry| entry.path().is_file())
    {
        let name = file.path().strip_prefix(saved_store).unwrap().display();
        project.write(&format!("replica/{name}"), std::fs::read(file.path()).unwrap());
    }
    assert_eq!(
        project.dump_store("replica"),
        parse_statements(":a a :Athlete ; :goals 1 . <urn:g> { :x :y :z }")
    );
    project
        .write_interest(EMBEDDED_TARGET, ATHLETE_PATTERNS)
        .publish_changeset(0, &[("added", ":early a :Athlete ; :goals 1 .")]);
    let expected = ":a a :Athlete ; :goals 1 . :b a :Athlete ; :goals 2 . <urn:g> { :x :y :z }";
    project.assert_replica_after(2, &[("added", ":b a :Athlete .")], expected);
}
