//! Tests that the files which `catalog status` and `catalog refresh` write keep each dataset's
//! endpoint, graphs and dumps, so that they can serve as catalogs themselves.

use super::forms::{ENTRIES, MIXED_CATALOG, catalog_lines};
use super::{FileServer, index_catalog};
use crate::support::data::assert_exact;
use crate::support::{MockServer, Project};
use itertools::Itertools;
use serde_json::json;

#[test]
fn a_status_file_covers_dumps_and_lists_the_same_entries_as_its_catalog() {
    let site = FileServer::new();
    let project = Project::new();
    let server = MockServer::new(":g { :a :p 1 } :h { :a :p 2, 3 }");
    let url = &server.url;
    let dump = site.turtle("d.ttl", ":a :p 4 .");
    let gone = site.url("gone.ttl");
    let catalog = |title: &str| {
        format!(
            ":graph void:sparqlEndpoint <{url}> ; sd:name :g . :whole void:sparqlEndpoint <{url}> .
            :dump dcterms:title '{title}' ; dcat:distribution [ dcat:downloadURL <{dump}> ] .
            [] dcat:distribution [ dcat:downloadURL <{gone}> ] ."
        )
    };
    for title in ["Old", "New"] {
        project
            .write_turtle("c.ttl", &catalog(title))
            .quadrat("catalog status c.ttl -o s.ttl")
            .assert_exit(0, &["2 online, 1 offline"]);
        project.quadrat("catalog status s.ttl -o s.ttl").assert_exit(0, &["2 online, 1 offline"]);
    }
    let status = project.read("s.ttl");
    assert_eq!(
        (status.matches("\"4o\"").count(), status.matches("dcat:distribution").count()),
        (2, 2)
    );
    assert!(status.contains("New") && !status.contains("Old") && status.contains("statusFormat 2"));
    let sorted = |catalog| catalog_lines(&project, catalog).into_iter().sorted().collect_vec();
    assert_eq!(sorted("s.ttl"), sorted("c.ttl"));
    assert_eq!(project.catalog_column("s.ttl --status offline", "url"), [&*gone]);
    let run = project.quadrat("run --rate 2000 --catalog s.ttl --skip-offline");
    assert_exact(&run.for_entry(":graph"), ":a :p 1 .");
    assert_exact(&run.for_entry(":dump"), ":a :p 4 .");
    project.quadrat("report output/index.trig s.ttl -o site").succeeded();
    assert_eq!(
        project.read("site/index.html").matches("data-states=\"complete online\"").count(),
        3
    );

    index_catalog(&project, &format!(":whole void:sparqlEndpoint <{url}> ."), "");
    project.quadrat("catalog status c.ttl -o s.ttl").succeeded();
    assert_eq!(project.catalog_column("s.ttl", "url"), [&**url]);
}

#[test]
fn a_refresh_keeps_all_sources_of_a_dataset_and_trusts_none_of_their_addresses() {
    let site = FileServer::new();
    let project = Project::new();
    let hostile = ":h void:dataDump <file:///etc/data.nt>, <http://10.0.0.1/d.nt> .
        :v dcterms:publisher [ void:dataDump <file:///etc/other.nt> ] .";
    let url = site.turtle("c.ttl", &format!("{MIXED_CATALOG} {hostile}"));
    project.write_config(json!({ "sources": [{ "kind": "rdf", "url": url }] }));
    let refreshed = |new: &str| {
        project.quadrat("catalog refresh -o r.ttl").assert_exit(0, &[new]);
        catalog_lines(&project, "r.ttl").into_iter().sorted().collect_vec()
    };
    assert_eq!(refreshed("5 dataset(s), 5 new"), ENTRIES);
    let lines = project.read("r.ttl").lines().count();
    assert_eq!(refreshed("5 dataset(s), 0 new"), ENTRIES);
    assert_eq!(project.read("r.ttl").lines().count(), lines);
    assert!(!project.read("r.ttl").contains("/etc/"));

    site.turtle("c.ttl", ":v void:dataDump :v3.nt .");
    assert_eq!(refreshed("5 dataset(s), 0 new"), [&ENTRIES[..4], &[":v :v3.nt"]].concat());
    let run = project.quadrat_to_file("r.ttl", "catalog refresh");
    assert_eq!(run.select("?url { ?d void:dataDump|dcat:distribution/dcat:downloadURL ?url FILTER NOT EXISTS { ?url qd:harvested true } }"), [""; 0]);
}
