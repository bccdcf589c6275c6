//! Tests of how `quadrat follow` reads a feed of changesets (gaps, late files and failed
//! downloads), and of the feed that it writes with `--output-feed`.
//!
//! A changeset's ID is `YEAR-MONTH-DAY-HOUR-NUMBER`. The *cursor* is the last changeset applied.

use super::{ANY_P_PATTERN, ATHLETE_PATTERNS, EMBEDDED_TARGET, parse_statements};
use crate::support::{Delivery, MockResponse, MockServer, Project, Request, gzip, n_triples};
use itertools::Itertools;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// Serves the project's folder `feed` over HTTP, and writes an interest in that feed. `fault` may
/// change each reply.
fn serve_feed(
    project: &Project,
    lists_folders: bool,
    fault: impl Fn(&Request, MockResponse) -> MockResponse + Send + Sync + 'static,
) -> MockServer {
    let root = project.path("");
    let server = MockServer::with_handler("", move |request, _| {
        let path = root.join(&request.target[1..]);
        let reply = match (std::fs::read(&path), path.read_dir()) {
            (Ok(bytes), _) => MockResponse::new(200, bytes),
            (_, Ok(entries)) if lists_folders => MockResponse::new(
                200,
                entries
                    .map(|entry| format!("<a href=\"{}\">", entry.unwrap().file_name().display()))
                    .join(""),
            ),
            _ => MockResponse::new(404, ""),
        };
        fault(request, reply)
    });
    project.write_interest(
        EMBEDDED_TARGET,
        &format!("{ANY_P_PATTERN} ; i:changesetBaseURI '{}/feed'", server.origin),
    );
    server
}

/// Publishes a changeset for each ID, of which the nth adds `:a :p n`. Returns all those triples.
fn publish_numbered(project: &Project, ids: &[&str]) -> Vec<String> {
    for (n, id) in ids.iter().enumerate() {
        project.write_changeset("feed", id, &[("added", n_triples(&format!(":a :p {n} .")))]);
    }
    parse_statements(&format!(":a :p {} .", (0..ids.len()).format(", ")))
}

#[test]
fn gaps_and_empty_hours_are_crossed() {
    let project = Project::new();
    serve_feed(&project, false, |_, reply| reply);
    let ids = [
        "2015-12-31-22-000007",
        "2015-12-31-22-000017",
        "2016-01-01-01-000004",
        "2016-01-01-02-000000",
        "2016-01-01-02-000030",
    ];
    let expected = publish_numbered(&project, &ids);
    project.follow("").assert_exit(2, &["--from", "lastDownloadDate.dat"]);
    project.write_changeset(
        "feed",
        "2015-12-31-22-000006",
        &[("added", n_triples(":before :p 1 ."))],
    );
    project.write("feed/lastPublishedFile.txt", "\u{feff}2016-01-01-02-000030\r\n");
    project.write("lastDownloadDate.dat", "\u{feff} 2015-12-31-22-000007\r\n");
    project
        .follow("")
        .assert_exit(1, &["gap of 9 changeset(s) from 2015-12-31-22-000008 on, and 2 more"]);
    assert_eq!(project.dump_store("replica"), expected);
    project.quadrat("follow i.ttl --status").assert_exit(1, &["in doubt"]);
    project.follow("--accept-gaps").assert_exit(0, &["up to date"]);
    project.quadrat("follow i.ttl --status").assert_exit(0, &["up to date"]);
}

#[test]
fn long_gaps_are_crossed_where_folders_cannot_be_listed() {
    let project = Project::new();
    serve_feed(&project, false, |_, reply| reply);
    let late = (90..130).map(|number| format!("2016-01-01-10-{number:06}")).collect_vec();
    let mut ids = vec!["2016-01-01-09-000000", "2016-01-01-09-000011", "2016-01-01-10-000005"];
    ids.extend(late.iter().map(String::as_str).chain(["2016-01-01-11-000000"]));
    let expected = publish_numbered(&project, &ids);
    project.follow("--from 2016-01-01-09-000000").assert_exit(1, &["in doubt"]);
    assert_eq!(project.dump_store("replica"), expected);
}

#[test]
fn a_late_changeset_is_applied_in_feed_order() {
    for (late, last, status) in [
        ("09-000001", "09-000002", 1),
        ("09-000001", "10-000000", 0),
        ("10-000000", "11-000000", 0),
    ] {
        let project = Project::new();
        let publish = |id: &str, kind: &'static str, turtle: &str| {
            project.write_changeset(
                "feed",
                &format!("2016-01-01-{id}"),
                &[(kind, n_triples(turtle))],
            );
        };
        project.write_interest(EMBEDDED_TARGET, ANY_P_PATTERN);
        publish("09-000000", "added", ":a :p 1, 2 .");
        publish(last, "added", ":a :p 2, 3 .");
        project.follow("").assert_exit(status, &[]);
        publish(late, "removed", ":a :p 1, 2 .");
        project.write("feed/lastPublishedFile.txt", format!("2016-01-01-{last}"));
        project.follow("").assert_exit(0, &["came late", "up to date"]);
        assert_eq!(project.dump_store("replica"), parse_statements(":a :p 2, 3 ."));
    }
}

#[test]
fn a_late_file_is_applied_in_feed_order() {
    let project = Project::new();
    project
        .write_interest(EMBEDDED_TARGET, ANY_P_PATTERN)
        .publish_changeset(0, &[("added", ":a :p 1, 2 .")])
        .publish_changeset(1, &[("added", ":b :p 1 .")]);
    project.assert_replica_after(2, &[("added", ":a :p 2 .")], ":a :p 1, 2 . :b :p 1 .");
    project.publish_changeset(1, &[("removed", ":a :p 1, 2 .")]).assert_replica_after(
        2,
        &[],
        ":a :p 2 . :b :p 1 .",
    );
}

#[test]
fn a_removal_that_cannot_be_read_stops_the_feed() {
    let project = Project::new();
    project.write_interest(EMBEDDED_TARGET, ANY_P_PATTERN).assert_replica_after(
        0,
        &[("added", ":a :p 1 .")],
        ":a :p 1 .",
    );
    let remove = |number: u32, line: &str| {
        let removed = format!("{line}\n{}", n_triples(":b :p 1 ."));
        project
            .write_changeset("feed", &format!("2015-01-01-00-{number:06}"), &[("removed", removed)])
            .follow("")
    };
    remove(1, "<urn:a%zz> <urn:p> <urn:o> .").assert_exit(0, &["skipped 1 bad line", "up to date"]);
    remove(2, "<urn:a> <urn:p> \"v\"")
        .assert_exit(1, &["what it changes is not known", "at 2015-01-01-00-000001"]);
}

#[test]
fn folder_listings_bridge_any_gap() {
    let ids = [
        "2015-02-28-23-000000",
        "2015-02-28-23-000040",
        "2015-03-01-00-000012",
        "2019-10-09-08-000000",
    ];
    let (local, remote) = (Project::new(), Project::new());
    let server = serve_feed(&remote, true, |_, reply| reply);
    for project in [local.write_interest(EMBEDDED_TARGET, ANY_P_PATTERN), &remote] {
        let expected = publish_numbered(project, &ids);
        project.follow("--accept-gaps").succeeded();
        assert_eq!(project.dump_store("replica"), expected);
    }
    assert!(server.requests().len() < 400, "{}", server.requests().len());
}

#[test]
fn the_four_files_take_effect_in_order_and_bad_lines_are_skipped() {
    let project = Project::new();
    project.write_interest(EMBEDDED_TARGET, ANY_P_PATTERN).assert_replica_after(
        0,
        &[("added", ":a :p 1, 2 . :b :p 1 . :c :p 1 .")],
        ":a :p 1, 2 . :b :p 1 . :c :p 1 .",
    );
    let clear = "<http://example.org/a> <http://dbpedia.org/delete> \" ?p ?o \" .\n<http://example.org/b> ?p ?o";
    let added = format!("\u{feff}# comment\r\n<a b> <c> .\n{}<urn:cut", n_triples(":c :p 1, 3 ."));
    let files = [
        ("clear", clear.into()),
        ("removed", n_triples(":c :p 1 .")),
        ("added", added),
        ("reinserted", n_triples(":a :p 2 .")),
    ];
    project
        .write_changeset("feed", "2015-01-01-00-000001", &files)
        .follow("")
        .assert_exit(0, &["000001.added.nt.gz: skipped 2 bad line(s)"]);
    assert_eq!(project.dump_store("replica"), parse_statements(":a :p 2 . :c :p 1, 3 ."));
}

#[test]
fn the_newest_changeset_is_waited_for_and_read_again() {
    let project = Project::new();
    project.write_interest(EMBEDDED_TARGET, ANY_P_PATTERN).assert_replica_after(
        0,
        &[("added", ":a :p 1 .")],
        ":a :p 1 .",
    );
    project
        .publish_changeset(1, &[])
        .follow("")
        .assert_exit(0, &["at 2015-01-01-00-000000, 1 changeset(s) behind"]);
    project.assert_replica_after(1, &[("clear", ":a :x :x .")], "");
    project
        .publish_changeset(1, &[("reinserted", ":a :p 1 .")])
        .publish_changeset(2, &[("added", ":b :p 1 .")]);
    project
        .quadrat("follow i.ttl --status")
        .assert_exit(0, &["1 changeset(s) behind 2015-01-01-00-000002"]);
    project.assert_replica_after(2, &[], ":a :p 1 . :b :p 1 .");
}

#[test]
fn a_failed_download_stops_before_its_changeset() {
    type Fault = fn(MockResponse) -> MockResponse;
    let faults: [(Fault, &str); 10] = [
        (|_| MockResponse::new(500, ""), "500"),
        (|_| MockResponse::new(403, ""), "403"),
        (|reply| reply.delivered(Delivery::Truncated), "broke off"),
        (|reply| reply.delivered(Delivery::Never), "timed out"),
        (|reply| MockResponse::new(200, &reply.body[..reply.body.len() - 3]), "cut or damaged"),
        (|_| MockResponse::new(200, ""), "empty"),
        (|_| MockResponse::new(200, "<!DOCTYPE html><p>Log in"), "web page"),
        (|_| MockResponse::new(200, "<h1>Down</h1>\n"), "neither gzip"),
        (|_| MockResponse::new(200, "<?xml version='1.0'?><Error/>\n"), "added.nt.gz"),
        (|_| MockResponse::new(200, "Try later\n"), "neither gzip"),
    ];
    std::thread::scope(|scope| {
        for (fault, message) in faults {
            scope.spawn(move || {
                let (project, is_broken) = (Project::new(), Arc::new(Mutex::new(true)));
                let server_is_broken = is_broken.clone();
                serve_feed(&project, true, move |request, reply| {
                    match request.target.contains("000001.added")
                        && *server_is_broken.lock().unwrap()
                    {
                        true => fault(reply),
                        false => reply,
                    }
                });
                project
                    .publish_changeset(0, &[("added", ":a :p 0 .")])
                    .publish_changeset(1, &[("removed", ":a :p 0 ."), ("added", ":a :p 1 .")]);
                project.publish_changeset(2, &[("added", ":a :p 2 .")]);
                project.follow("--timeout 1").assert_exit(
                    1,
                    &[
                        "000001.added.nt.gz",
                        message,
                        "at 2015-01-01-00-000000, 2 changeset(s) behind",
                    ],
                );
                assert_eq!(project.dump_store("replica"), parse_statements(":a :p 0 ."));
                *is_broken.lock().unwrap() = false;
                project.assert_replica_after(2, &[], ":a :p 1, 2 .");
            });
        }
    });
}

#[test]
fn a_feed_that_is_not_understood_is_refused() {
    let project = Project::new();
    project
        .write_interest(EMBEDDED_TARGET, ANY_P_PATTERN)
        .write("feed/lastPublishedFile.txt", "2015-01-01-00-00000001420070400000-000001");
    project.follow("").assert_exit(1, &["time stamp"]);
    project
        .write("feed/lastPublishedFile.txt", "2015-02-30-00-000000")
        .follow("")
        .assert_exit(1, &["not a changeset's id"]);
    project
        .publish_changeset(0, &[])
        .write("lastDownloadDate.dat", "yesterday")
        .follow("")
        .assert_exit(2, &["lastDownloadDate.dat"]);
}

#[test]
fn changesets_are_prefetched_and_credentials_are_not_written() {
    let project = Project::new();
    let server = serve_feed(&project, true, |request, reply| {
        std::thread::sleep(Duration::from_millis(20));
        match request.headers.contains_key("authorization") {
            true if request.target.ends_with(".gz") && reply.status == 200 => {
                reply.header("Content-Encoding", "gzip")
            }
            true => reply,
            false => MockResponse::new(401, ""),
        }
    });
    project.write("i.ttl", project.read("i.ttl").replace("http://127", "http://me:secret@127"));
    let expected = publish_numbered(
        &project,
        &["2015-01-01-00-000000", "2015-01-01-00-000001", "2015-01-01-00-000002"],
    );
    let run = project.follow("--per-host 12").succeeded();
    assert_eq!(project.dump_store("replica"), expected);
    assert!(server.requests().iter().any(|request| request.in_flight > 4));
    assert!(!(run.stdout + &project.read("replica/follow/default/store.json")).contains("secret"));
}

#[test]
fn polling_continues_after_an_error() {
    let project = Project::new();
    project
        .write_interest(EMBEDDED_TARGET, ANY_P_PATTERN)
        .publish_changeset(0, &[("added", ":a :p 0 .")])
        .follow("")
        .succeeded();
    project
        .publish_changeset(1, &[])
        .write("feed/2015/01/01/00/000001.added.nt.gz", &gzip("<urn:a>")[..12]);
    let mut command = project.command("follow i.ttl --poll 0.05");
    let log = std::fs::File::create(project.path("log")).unwrap();
    let mut child = command.stdout(std::process::Stdio::null()).stderr(log).spawn().unwrap();
    let started = Instant::now();
    let eventually = |condition: &dyn Fn() -> bool| {
        std::iter::repeat_with(condition)
            .take_while(|_| started.elapsed().as_secs() < 60)
            .any(|is_met| is_met)
    };
    let has_failed = eventually(&|| project.read("log").contains("trying again"));
    project
        .publish_changeset(1, &[("added", ":a :p 1 .")])
        .publish_changeset(2, &[("added", ":a :p 2 .")]);
    let has_caught_up =
        eventually(&|| project.dump_store("replica") == parse_statements(":a :p 0, 1, 2 ."));
    child.kill().and_then(|()| child.wait()).unwrap();
    assert!(has_failed && has_caught_up, "{}", project.read("log"));
}

#[test]
fn the_output_feed_begins_with_the_whole_replica_and_misses_nothing() {
    let (project, downstream) = (Project::new(), Project::new());
    let athlete = ":a a :Athlete ; :goals 1 .";
    project.write_interest(EMBEDDED_TARGET, ATHLETE_PATTERNS).assert_replica_after(
        0,
        &[("added", &format!("{athlete} :b :page :x ."))],
        athlete,
    );
    downstream.write_interest(
        EMBEDDED_TARGET,
        &format!("i:bgp '?s ?p ?o' ; i:changesetBaseURI '{}'", project.path("out").display()),
    );
    downstream.write("lastDownloadDate.dat", "2015-01-01-00-000009");
    project
        .publish_changeset(1, &[("added", ":b :age 1 .")])
        .publish_changeset(2, &[("added", ":b a :Athlete ; :goals 2 .")]);
    project.publish_changeset(3, &[("removed", ":a :goals 1 .")]).follow("-o out").succeeded();
    downstream.follow("").assert_exit(0, &["3 changeset(s)"]);
    assert_eq!(
        downstream.dump_store("replica"),
        parse_statements(":b a :Athlete ; :goals 2 ; :page :x .")
    );
    project.assert_replica_after(
        4,
        &[("removed", ":b :goals 2 ."), ("added", ":a :goals 5 .")],
        ":a a :Athlete ; :goals 5 .",
    );
    project.follow("-o out").succeeded();
    downstream.follow("").assert_exit(0, &["1 changeset(s), 2 triple(s) added and 3 removed"]);
    std::fs::remove_dir_all(project.path("out")).unwrap();
    project
        .publish_changeset(5, &[("removed", ":a :goals 5 ."), ("added", ":a :goals 6 .")])
        .follow("")
        .succeeded();
    project.follow("-o out").succeeded();
    downstream.follow("").assert_exit(0, &["has begun again"]);
    assert_eq!(downstream.dump_store("replica"), parse_statements(":a a :Athlete ; :goals 6 ."));
    project.follow("-o feed").assert_exit(2, &["is not that of replica"]);
}

#[test]
fn following_stops_if_the_feed_dropped_the_changesets_at_the_cursor() {
    let project = Project::new();
    project.write_interest(EMBEDDED_TARGET, ANY_P_PATTERN).assert_replica_after(
        0,
        &[("added", ":a :p 0 .")],
        ":a :p 0 .",
    );
    std::fs::remove_dir_all(project.path("feed")).unwrap();
    project.assert_replica_after(1, &[("added", ":a :p 1 .")], ":a :p 0, 1 .");
    std::fs::remove_dir_all(project.path("feed")).unwrap();
    project
        .publish_changeset(7, &[("added", ":a :p 7 .")])
        .follow("")
        .assert_exit(1, &["no longer has 2015-01-01-00-000001"]);
    project.follow("--from 2015-01-01-00-000007").succeeded();
    assert_eq!(project.dump_store("replica"), parse_statements(":a :p 0, 1, 7 ."));
}
