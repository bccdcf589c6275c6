//! Tests of the sources from which `quadrat river` builds search documents: endpoints, stores and
//! files. A *full run* reads everything, and a *sync* only the resources that have changed.

use super::without_generated_fields;
use crate::support::{MockResponse, MockServer, PREFIXES, Project};
use itertools::Itertools;
use serde_json::{Value, json};

/// Returns the sorted IDs of `documents`, separated by spaces.
fn ids(documents: &Value) -> String {
    documents.as_object().unwrap().keys().sorted().join(" ")
}

/// Returns Turtle for `count` resources, each with literals, a labelled link and a blank node.
fn things(count: usize) -> String {
    (0..count).map(|n| format!(":t{n} a :Thing ; :n {n}, 'x{n}'@fr ; :near :p{n} ; :part [ :q 1 ] . :p{n} rdfs:label 'Place {n}' . ")).collect()
}

#[test]
fn every_source_and_form_gives_the_same_documents_under_a_row_cap() {
    let (project, data) = (Project::new(), things(300));
    let server = MockServer::with_handler(&data, |request, data| {
        data.answer(request).capped(70).relabelled()
    });
    project.write_turtle("data.ttl", &data).quadrat("load data.ttl --no-provenance").succeeded();
    let queries = [
        "CONSTRUCT { ?s ?p ?o } WHERE { ?s a :Thing ; ?p ?o }",
        "DESCRIBE ?x { ?x a :Thing }",
        "SELECT ?o ?p ?s { ?s a :Thing ; ?p ?o }",
    ];
    for ((key, source), query) in
        [("endpoint", &*server.url), ("tdbLocation", "output/store"), ("tdbLocation", "data.ttl")]
            .into_iter()
            .cartesian_product(queries)
    {
        let documents = project.write_river(without_generated_fields(json!({key: source, "query": format!("{PREFIXES}{query}"), "proplist": [":n", ":near"], "addLanguage": true}))).documents();
        let document = |n: usize| {
            let near =
                if query.starts_with("SELECT") { format!(":p{n}") } else { format!("Place {n}") };
            (
                format!(":t{n}"),
                json!({":n": [n.to_string(), format!("x{n}")], ":near": near, "language": "fr"}),
            )
        };
        assert_eq!(documents, Value::from_iter((0..300).map(document)), "{key} {query}");
        assert!(server.take_requests().len() < 50);
    }
}

#[test]
fn a_large_result_is_fetched_one_predicate_at_a_time() {
    let values = |count: usize| (0..count).join(", ");
    let subjects: String = (0..1000).map(|n| format!(":t{n} a :T . ")).collect();
    let data = format!("{subjects} :all :p {} ; :q {} ; :r :b, [] .", values(60), values(39));
    let query = format!("{PREFIXES} CONSTRUCT {{ ?s ?p ?o }} {{ ?s a :T . :all ?p ?o }} # end");
    let project = Project::new();
    let documents = |key: &str, source: &str| {
        project
            .write_river(without_generated_fields(json!({key: source, "query": query})))
            .documents()
    };
    project.write_turtle("data.ttl", &data);
    let expected = documents("tdbLocation", "data.ttl");
    assert_eq!(expected[":t999"][":p"].as_array().unwrap().len(), 60);

    let capped = MockServer::with_handler(&data, |request, data| {
        data.answer(request).capped(40_000).relabelled()
    });
    assert!(documents("endpoint", &capped.url) == expected);
    let pages = capped.queries_containing("OFFSET");
    assert!(!pages.is_empty());
    assert!(pages.iter().all(|page| page.contains("VALUES ?p { <http://example.org/p> }")));

    // This server finds nothing for a predicate in `VALUES`, so the query is then sent whole.
    let faulty = MockServer::with_handler(&data, |request, data| {
        let query = request.query.replace("VALUES ?p { <http:", "VALUES ?p { <none:");
        data.answer_as(&query, 0, oxigraph::sparql::results::QueryResultsFormat::Json)
    });
    assert!(documents("endpoint", &faulty.url) == expected);
}

#[test]
fn a_subject_in_several_sources_is_one_document_or_none() {
    let (project, server) =
        (Project::new(), MockServer::new(":a :p 1 ; :q :b . :g { :b rdfs:label 'B' . :a :r 9 }"));
    let queries = ["p", "q"].map(|name| format!("{PREFIXES} CONSTRUCT WHERE {{ ?s :{name} ?o }}"));
    project
        .write_turtle("a,b.ttl", ":a :p 1, 2 .")
        .write_turtle("q.rq", "CONSTRUCT { ?s ?p ?o } { GRAPH ?g { ?s ?p ?o FILTER(?o = 9) } }");
    project.write_river(without_generated_fields(
        json!({"endpoint": server.url, "query": queries, "queryPath": "q.rq", "uris": ["a,b.ttl"]}),
    ));
    assert_eq!(project.documents(), json!({":a": {":p": ["1", "2"], ":q": "B", ":r": "9"}}));
    let run = project.write_turtle("a,b.ttl", ":a :p").print_river();
    assert_eq!((run.status, run.stdout.as_str()), (1, ""));
}

#[test]
fn many_unordered_triples_are_grouped_by_subject_on_disk() {
    let text = "y".repeat(900);
    let lines: String =
        (0..60_000).map(|n| format!("<urn:s:{}> <urn:p> \"{n} {text}\" .\n", n % 20_000)).collect();
    let documents = Project::new()
        .write("data.nt", lines)
        .write_river(without_generated_fields(json!({"uris": ["data.nt"]})))
        .documents();
    let sizes = documents
        .as_object()
        .unwrap()
        .values()
        .map(|document| document["urn:p"].as_array().unwrap().len());
    assert_eq!(sizes.counts(), [(3, 20_000)].into());
}

#[test]
fn a_sync_fetches_possibly_changed_resources_in_any_time_format() {
    let times = [
        ("after", "'2013-12-06T15:00:01Z'^^xsd:dateTime"),
        ("zoned", "'2013-12-06T10:30:00-05:00'^^xsd:dateTime"),
        ("plain", "'2013-12-06T09:00:00'^^xsd:dateTime"),
        ("day", "'2013-12-06'^^xsd:date"),
        ("text", "'2014-01-01 00:00:00'"),
        ("odd", "'1 May'"),
        ("before", "'2013-12-06T16:00:00+02:00'^^xsd:dateTime"),
        ("old", "'2013-12-05T00:00:00'^^xsd:dateTime"),
    ];
    let data = times.map(|(name, time)| format!(":{name} a :A ; :at {time} .")).concat()
        + ":other a :B ; :at '2020-01-01' .";
    let (project, server) = (Project::new(), MockServer::new(&data));
    let sync = |start: &str, conditions: &str, deletes: bool| {
        let options = json!({"indexType": "SYNC", "endpoint": server.url, "syncTimeProp": ":at", "startTime": start, "syncConditions": conditions, "syncOldData": deletes});
        ids(&project.write_river(options).documents())
    };
    let is_a = "?resource a <http://example.org/A>";
    for (conditions, deletes) in [
        (format!("{is_a} . # note"), false),
        (format!("{{ {is_a} }} UNION {{ ?resource a <urn:none> }}"), true),
    ] {
        assert_eq!(
            sync("2013-12-06T15:00:00Z", &conditions, deletes),
            ":after :day :odd :plain :text :zoned"
        );
    }
    assert_eq!(sync("20131206T15:00:00", is_a, false), ":after :before :day :odd :text :zoned");
    assert_eq!(sync("", "", false).split(' ').count(), 9);
}

#[test]
fn a_sync_by_graph_continues_after_one_resource_fails() {
    let data = ":new :at '2020-01-01' ; :kind :web . :old :at '2001-01-01' ; :kind :web . :meta { :mail :at '2020-01-01' }
        :new { :a :p 1 . :bad :p 1 } :old { :b :p 1 } :mail { :c :p 1 }";
    let server =
        MockServer::with_handler(data, |request, data| match request.query.contains("/bad>") {
            true => MockResponse::new(400, "no"),
            false => data.answer(request),
        });
    let mut options = json!({"indexType": "sync", "endpoint": server.url, "syncTimeProp": ":at", "startTime": "2010-01-01"});
    let project = Project::new();
    project
        .write_river(options.clone())
        .quadrat("river r.json --print --by-graph --rate 5000")
        .assert_exit(1, &["org/a\"", "org/c\"", "1 document(s) failed", "/bad>"]);
    options["graphSyncConditions"] =
        "?graph <http://example.org/kind> ?kind FILTER(?resource != <urn:x>)".into();
    assert_eq!(project.write_river(options).print_river().stdout.lines().count(), 2);
}

#[test]
fn labels_come_in_smaller_batches_from_a_server_that_takes_only_short_urls() {
    let server = MockServer::with_handler(&things(300), |request, data| {
        match (request.method.as_str(), request.target.len()) {
            ("POST", _) => MockResponse::new(405, ""),
            (_, 4000..) => MockResponse::new(414, ""),
            _ => data.answer(request),
        }
    });
    let query = "CONSTRUCT WHERE { ?s <http://example.org/near> ?o }";
    let documents = Project::new()
        .write_river(without_generated_fields(json!({"endpoint": server.url, "query": query})))
        .documents();
    assert!((0..300).all(|n| documents[format!(":t{n}")][":near"] == format!("Place {n}")));
}

#[test]
fn subjects_that_get_one_id_are_one_document() {
    let documents = super::documents_of(
        ":old :p 1 . :new :p 2 . :newer :p 3 .",
        without_generated_fields(json!({"replaceResourceURI": "old,new"})),
    );
    assert_eq!(documents, json!({":new": {":p": ["1", "2"]}, ":newer": {":p": "3"}}));
}
