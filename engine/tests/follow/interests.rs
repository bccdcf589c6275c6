//! Tests of how `quadrat follow` reads valid and invalid interest files. An interest file names a
//! feed of changesets, the graph patterns to replicate, and the subscriber whose store receives
//! them.

use super::{ANY_P_PATTERN, EMBEDDED_TARGET, parse_statements};
use crate::support::{IRAP, Project};

#[test]
fn a_mistake_names_its_node_and_property() {
    let project = Project::new();
    project.write("jena/nodes.dat", "");
    let subscribers = [
        ("i:targetEndpoint 'x'", "targetType: it is missing"),
        ("i:targetType 'TDB'", "targetEndpoint: it is missing"),
        ("i:targetType 'HDT' ; i:targetEndpoint 'x'", "targetType: \"HDT\" is none of"),
        (
            "i:targetType 'VIRTUOSO_JDBC' ; i:targetEndpoint 'x'",
            "targetType: VIRTUOSO_JDBC is not supported",
        ),
        ("i:targetType 'TDB' ; i:targetEndpoint 'x', 'y'", "targetEndpoint: it has several values"),
        (
            "i:targetType 'TDB' ; i:targetEndpoint 'jena'",
            "targetEndpoint: it holds a Jena TDB store",
        ),
        (
            "i:targetType 'TDB' ; i:targetEndpoint 'http://127.0.0.1:1/'",
            "targetEndpoint: it has to be a folder",
        ),
        (
            "i:targetType 'SPARQL_ENDPOINT' ; i:targetEndpoint 'x'",
            "targetEndpoint: an endpoint's address",
        ),
        (
            "i:targetType 'TDB' ; i:targetEndpoint 'x' ; i:piTrackingMethod 'LIVE'",
            "piTrackingMethod: \"LIVE\"",
        ),
    ];
    for (subscriber, message) in subscribers {
        project
            .write_interest(subscriber, ANY_P_PATTERN)
            .follow("")
            .assert_exit(2, &[&format!("<http://example.org/s>, {message}")]);
    }
    let too_many_patterns = format!("i:bgp '{}'", "?a :p [] . ".repeat(41));
    let interests = [
        ("i:ogp '?a :p ?b'", "bgp: it is missing"),
        (
            "<http://example.org/other/bgp> '?a :p ?b'",
            "bgp: it is missing; <http://example.org/other/bgp> would have to be",
        ),
        ("i:bgp '?a dbo:p ?b'", "bgp: at \"dbo:p ?b\""),
        ("i:bgp '?a :p'", "bgp: at its end"),
        ("i:bgp '?a :p+ ?b'", "bgp: it has a path"),
        ("i:bgp '?a :p ?b OPTIONAL { ?a :q ?c }'", "bgp: it has OPTIONAL"),
        ("i:bgp '{ ?a :p ?b } UNION { ?a :q ?b }'", "bgp: it has UNION"),
        ("i:bgp '?a :p ?b FILTER NOT EXISTS { ?a :q 1 }'", "bgp: it has EXISTS"),
        ("i:bgp '?a :p ?b FILTER(?b < NOW())'", "bgp: it has NOW()"),
        ("i:bgp '?a :p ?b FILTER(:near(?b))'", "bgp: it has the function"),
        ("i:bgp '?a :p ?b FILTER(!BOUND(?c))' ; i:ogp '?a :q ?c'", "bgp: its FILTER uses ?c"),
        ("i:bgp '?a :p ?b' ; i:ogp '?a :q ?c MINUS { ?a :r ?c }'", "ogp: it has MINUS"),
        ("i:bgp '?a :p ?b FILTER(REGEX(?b, \"(x\"))'", "bgp: \"(x\" is not a regular expression"),
        (&too_many_patterns, "bgp: an interest can have 40"),
        (
            "i:bgp '?a :p ?b' ; i:changesetBaseURI 'example.org/feed' ; i:changesetPublicationType 'REMOTE'",
            "changesetBaseURI: a REMOTE",
        ),
    ];
    for (interest, message) in interests {
        project
            .write_interest(EMBEDDED_TARGET, interest)
            .follow("")
            .assert_exit(2, &[&format!("<http://example.org/i>, {message}")]);
    }
    project
        .write_interest(
            &format!("{EMBEDDED_TARGET} ; i:piTrackingMethod 'LIVE_ON_SOURCE'"),
            ANY_P_PATTERN,
        )
        .follow("")
        .assert_exit(2, &["/i>, sourceEndpoint"]);
    project
        .write_interest(
            &format!("{EMBEDDED_TARGET} ; i:piStoreBaseURI './replica/'"),
            ANY_P_PATTERN,
        )
        .follow("")
        .assert_exit(2, &["piStoreBaseURI"]);
    project
        .write_turtle("i.ttl", &format!("{IRAP} :i a i:Interest . :j i:subscriber :nobody ."))
        .follow("")
        .assert_exit(2, &["/i>, subscriber", "/j>, subscriber"]);
    project.write_turtle("i.ttl", ":a :b :c .").follow("").assert_exit(2, &["it has no"]);
    project.write_turtle("i.ttl", "\n:a :b").follow("").assert_exit(2, &["i.ttl, line 2"]);
    assert!(!project.path("replica").exists());
}

#[test]
fn a_loosely_written_interest_file_is_accepted() {
    let project = Project::new();
    let interest = "i:bgp \"\"\"?s :p/^:q ?o # any\n FILTER(xsd:integer('1') = 1)\"\"\" ; i:ogp '' ; i:opg 'x' ; i:changesetBaseURI <feed/>";
    project.write_interest(
        "i:targetType ' tdb ' ; i:targetEndpoint <replica> ; i:piTrackingMethod i:LOCAL",
        interest,
    );
    project.write("i.ttl", format!("\u{feff}{}", project.read("i.ttl").replace('\n', "\r\n")));
    project.publish_changeset(0, &[("added", ":a :p 1, 2 . :b :q 1 .")]).follow("").assert_exit(
        0,
        &["opg: the property is unknown and ignored", "nearest known one is `ogp`"],
    );
    assert_eq!(project.dump_store("replica"), parse_statements(":a :p 1 . :b :q 1 ."));
}

#[test]
fn a_moved_feed_continues_at_its_cursor() {
    let project = Project::new();
    project.write_interest(EMBEDDED_TARGET, ANY_P_PATTERN).assert_replica_after(
        0,
        &[("added", ":a :p 1 .")],
        ":a :p 1 .",
    );
    project.publish_changeset(1, &[("removed", ":a :p 1 .")]);
    std::fs::rename(project.path("feed"), project.path("moved")).unwrap();
    project
        .write_interest(EMBEDDED_TARGET, &format!("{ANY_P_PATTERN} ; i:changesetBaseURI 'moved'"))
        .follow("")
        .assert_exit(0, &["new address", "1 changeset(s)"]);
    assert_eq!(project.dump_store("replica"), parse_statements(""));
}
