//! Answers that look whole and right, and are not.

use crate::index_rules::index;
use crate::support::data::{assert_exact, assert_none_wrong, dataset, numbers};
use crate::support::{Project, Reply, Server};
use serde_json::json;
use std::time::Duration;

const COPY: &str =
    "INSERT { :s :out ?o } WHERE { SERVICE $rawEndpointUrl { ?s ?p ?o FILTER(?o != :costly) } }";

/// It ends each query that has `marker` at its time limit, after `rows` rows, without a word.
fn timing_out(turtle: &str, marker: &'static str, rows: usize, can_count: bool) -> Server {
    Server::with(turtle, move |request, data| {
        let is_count = request.query.contains("quadrat_rows");
        if !request.query.contains(marker) || is_count && can_count {
            return data.answer(request);
        }
        std::thread::sleep(Duration::from_millis(700));
        data.answer(request).capped(if is_count { 0 } else { rows })
    })
}

#[test]
fn a_slow_answer_needs_a_second_witness() {
    for (rows, can_count) in [(0, false), (0, true), (7, false)] {
        let server = timing_out(&numbers(20), "costly", rows, can_count);
        let run = Project::with_actions(&[COPY]).run(&server.url);
        assert_eq!((run.verdict(), run.out().len()), ("partial incomplete".into(), 0));
    }
    for (rows, turtle) in [(20, numbers(20)), (0, String::new())] {
        let run = Project::with_actions(&[COPY]).run(&timing_out(&turtle, "costly", 20, true).url);
        assert_eq!((run.verdict(), run.out().len()), ("complete".into(), rows));
    }
    let ask = "[ a mf:ManifestEntry, kgi:TestQuery ; kgi:query 'ASK { SERVICE $rawEndpointUrl { ?s ?p ?o FILTER(?o != <urn:costly>) } }' ]";
    let run = Project::with_entries(ask).run(&timing_out(&numbers(3), "costly", 0, false).url);
    assert_eq!(run.verdict(), "partial incomplete");
}

#[test]
fn a_slow_first_answer_does_not_excuse_the_next() {
    let server = Server::with(&numbers(20), |request, data| {
        let is_costly = request.query.contains("costly");
        std::thread::sleep(Duration::from_millis(if is_costly || request.serial == 1 {
            700
        } else {
            0
        }));
        data.answer(request).capped(if is_costly { 0 } else { usize::MAX })
    });
    assert_eq!(Project::with_actions(&[COPY]).run(&server.url).verdict(), "partial incomplete");
}

#[test]
fn an_index_with_emptied_queries_is_partial() {
    let turtle = dataset(40, 1);
    let run = index(&timing_out(&turtle, "?target", 0, false).url);
    assert!(run.verdict().starts_with("partial"), "{}", run.summary);
    assert_none_wrong(&run, &turtle);
}

#[test]
fn a_river_counts_what_it_would_delete_by() {
    let server = Server::with(&numbers(20), |request, data| {
        let is_cut = request.query.contains("costly") && !request.query.contains("COUNT");
        data.answer(request).capped(if is_cut { 0 } else { usize::MAX })
    });
    let query = "SELECT * { ?s ?p ?o FILTER(?o != <urn:costly>) }";
    let river = json!({"type": "eeaRDF", "eeaRDF": {"endpoint": server.url, "query": [query]}});
    Project::new()
        .write("r.json", river.to_string())
        .quadrat("river r.json --print")
        .ended(1, &["fewer rows than it counts"]);
}

#[test]
fn a_group_of_nothing_is_no_partition() {
    let turtle = ":a :p :b .";
    let server = Server::with(turtle, |request, data| {
        let zero = json!({"n": {"type": "literal", "value": "0", "datatype": "http://www.w3.org/2001/XMLSchema#integer"}});
        data.answer(request).rows(|rows| {
            rows.extend((rows.is_empty() && request.query.contains("GROUP BY")).then_some(zero))
        })
    });
    let run = index(&server.url);
    assert_exact(&run, turtle);
    assert_eq!(
        run.select("?p { GRAPH ?g { [] ?p 0 } FILTER(?p IN (void:triples, void:entities)) }"),
        [""; 0]
    );
}

#[test]
fn each_make_s_way_to_end_early_is_known() {
    type Fault = fn(Reply) -> Reply;
    let faults: [(Fault, &str); 3] = [
        (
            |reply| reply.replace("]}}", "The SPARQL operation has been cancelled"),
            "partial timeout",
        ),
        (
            |reply| reply.replace("]}}", r#"]}, "warnings": ["hit complexity limit 2 times"]}"#),
            "partial incomplete",
        ),
        (|reply| reply.replace("😀", r"\U0001F600"), "complete"),
    ];
    for (fault, verdict) in faults {
        let server = Server::with(":a :p '😀' .", move |request, data| {
            match request.query.contains("costly") {
                true => fault(data.answer(request)),
                false => data.answer(request),
            }
        });
        let run = Project::with_actions(&[COPY]).run(&server.url);
        assert_eq!((&*run.verdict(), run.out().concat() == "😀"), (verdict, verdict == "complete"));
    }
}

#[test]
fn a_form_names_its_charset_only_if_it_is_not_ascii() {
    let server = Server::with(":a :p 'Köln', 'Bonn' .", |request, data| {
        let names_charset =
            request.headers.get("content-type").is_some_and(|name| name.ends_with("charset=UTF-8"));
        match request.method == "POST" && names_charset != request.query.is_ascii() {
            true => data.answer(request),
            false => Reply::new(405, ""),
        }
    });
    for city in ["Köln", "Bonn"] {
        let update = format!(
            "INSERT {{ :s :out ?s }} WHERE {{ SERVICE $rawEndpointUrl {{ ?s :p \"{city}\" }} }}"
        );
        assert_eq!(Project::with_actions(&[&update]).run(&server.url).out(), [":a"]);
    }
}

#[test]
fn pages_keep_the_order_of_a_query() {
    let turtle: String = (0..30).map(|n| format!(":s{} :rank {n} . ", n * 7 % 30)).collect();
    let (project, server) =
        (Project::new(), Server::with(&turtle, |request, data| data.answer(request).capped(8)));
    let query = "SELECT ?s { ?s ?p ?rank } ORDER BY DESC(?rank)";
    let ask = |source: &str, query: &str| {
        project.finish(
            project
                .turtle("d.ttl", &turtle)
                .command(&format!("query {source} --format csv -q"))
                .arg(query),
        )
    };
    let remote = format!("--rate 2000 --endpoint {}", server.url);
    assert_eq!(ask(&remote, query).succeeded().stdout, ask("d.ttl", query).stdout);
    ask(&remote, &query.replace("SELECT", "SELECT DISTINCT"))
        .ended(1, &["select what ORDER BY uses"]);
}
