//! Tests that no dataset, dump, table row or page of a catalog is dropped silently. Each is either
//! indexed or reported as missing.

use super::{FileServer, index_catalog};
use crate::support::data::assert_exact;
use crate::support::{MockServer, Project};
use serde_json::json;

#[test]
fn the_iri_of_a_distribution_may_resolve_to_its_description_or_its_data() {
    let site = FileServer::new();
    let project = Project::new();
    let data = site.turtle("data.ttl", ":a :p 1, 2 .");
    let about = site
        .turtle("about.ttl", &format!("<{}> dcat:downloadURL <{data}> .", site.url("about.ttl")));
    for iri in [about, data] {
        assert_exact(
            &index_catalog(&project, &format!(":d dcat:distribution <{iri}> ."), ""),
            ":a :p 1, 2 .",
        );
    }
}

#[test]
fn an_unreadable_part_of_a_dump_makes_the_dataset_partial() {
    let site = FileServer::new();
    let project = Project::new();
    let first = site.turtle("1.ttl", ":a :p 1 .");
    for (other, verdict) in [
        (site.url("2.nt.7z"), "partial file"),
        ("ftp://127.0.0.1/2.nt".into(), "partial file"),
        (site.url("1.nt.7z"), "complete"),
        (site.url("all.hdt"), "complete"),
    ] {
        let run = index_catalog(&project, &format!(":d void:dataDump <{first}>, <{other}> ."), "");
        assert_eq!(run.verdict(), verdict, "{other}");
        assert!(run.summary["endpoints"][0].to_string().contains(&other));
    }
    project
        .write_turtle("c.ttl", &format!(":d void:dataDump <{first}>, <http://127.0.0.2:1/2.nt> ."));
    project.write_config(
        json!({"sources": [{"kind": "rdf", "url": "c.ttl"}], "hosts": {"127.0.0.1": {}}}),
    );
    project.quadrat("catalog refresh -o r.ttl").succeeded();
    assert_eq!(project.quadrat("run --catalog r.ttl").verdict(), "partial file");
}

#[test]
fn a_dump_that_replaces_an_endpoint_is_restricted_to_the_graphs_of_the_dataset() {
    let site = FileServer::new();
    let project = Project::new();
    let dump =
        site.put("all.trig", super::serialize_as(":g { :a :p 1 } :h { :a :p 2, 3 }", "trig"));
    let catalog = format!(
        ":d void:sparqlEndpoint <http://127.0.0.1:1/sparql> ; sd:name :g ; void:dataDump <{dump}> ."
    );
    assert_exact(&index_catalog(&project, &catalog, ""), ":a :p 1 .");
}

#[test]
fn subsets_are_entries_and_a_default_graph_selects_the_entire_endpoint() {
    let site = FileServer::new();
    let project = Project::new();
    let server = MockServer::new(":a :p 0 . :g { :a :p 1 }");
    let url = &server.url;
    let dump = site.turtle("d.ttl", ":a :p 2 .");
    let run = index_catalog(&project, &format!(
        ":all void:sparqlEndpoint <{url}> ; sd:defaultGraph [] ; sd:namedGraph [ sd:name :g ] ; void:subset :graph, :dump .
        :graph sd:name :g . :dump void:dataDump <{dump}> ."
    ), "");
    assert_exact(&run.for_entry(url), ":a :p 0, 1 .");
    assert_exact(&run.for_entry(":dump"), ":a :p 2 .");
    assert_eq!(run.summary["endpoints"].as_array().unwrap().len(), 3);
}

#[test]
fn each_row_of_a_table_is_accounted_for() {
    let project = Project::new();
    let server = MockServer::new(":a :p 1 .");
    project.write(
        "c.csv",
        format!("title,iri,endpoint\nC,urn:c,\nD,urn:d,{0}\nE,urn:e,{0}\n", server.url),
    );
    let run = project.quadrat("run --rate 2000 --catalog c.csv");
    assert_eq!(run.summary["endpoints"][0]["datasets"], json!(["urn:d", "urn:e"]));
    assert_eq!(run.summary["skipped"][0]["dataset"], "urn:c");
}

#[test]
fn a_status_file_remembers_skipped_datasets_and_unread_pages() {
    let site = FileServer::new();
    let project = Project::new();
    let server = MockServer::new(":a :p 1 .");
    let empty = site.put("2.ttl", "");
    let first = site.turtle("1.ttl", &format!(":d void:sparqlEndpoint <{}> . :none a dcat:Dataset ; dcterms:description 'No source' . [] hydra:nextPage <{empty}> .", server.url));
    project.write_config(json!({"hosts": {"127.0.0.1": {}}}));
    for catalog in [&first, "s.ttl"] {
        project
            .quadrat(&format!("catalog status {catalog} -o s.ttl"))
            .assert_exit(0, &["read only in part"]);
        project
            .quadrat("run --rate 2000 --catalog s.ttl --strict")
            .assert_exit(1, &["1 complete, 1 skipped", "read only in part"]);
    }
}

#[test]
fn pages_that_differ_only_by_a_token_are_all_read() {
    let site = FileServer::new();
    let project = Project::new();
    let pages = ["c.ttl", "c.ttl?token=2", "c.ttl?token=3"];
    for (number, name) in pages.iter().enumerate() {
        let next =
            pages.get(number + 1).map(|next| format!("[] hydra:next <{}> .", site.url(next)));
        site.turtle(
            name,
            &format!(":d{number} void:sparqlEndpoint :e{number} . {}", next.unwrap_or_default()),
        );
    }
    assert_eq!(project.catalog_column(&site.url(pages[0]), "url").len(), 3);
}
