//! Tests the forms in which a catalog can describe its datasets: DCAT distributions and services,
//! VoID, schema.org, folders of files, Hydra pages and linked descriptions.

use super::{FileServer, serialize_as};
use crate::support::Project;
use serde_json::{Value, json};

/// The output of `catalog list` as lines, with `:` for `http://example.org/`. Each entry gives its
/// URL, endpoint, graphs and dumps. A line `skipped DATASET` follows for each skipped dataset.
pub fn catalog_lines(project: &Project, catalog: &str) -> Vec<String> {
    let join_fields = |row: &Value, fields: &[&str]| {
        let values = fields
            .iter()
            .flat_map(|&field| row[field].as_array().cloned().unwrap_or(vec![row[field].clone()]));
        let texts: Vec<_> = values.filter_map(|value| value.as_str().map(String::from)).collect();
        texts.join(" ").replace("http://example.org/", ":")
    };
    let [entries, skipped] =
        ["", "--skipped"].map(|flag| project.json(&format!("catalog list {catalog} {flag}")));
    let entries = entries
        .as_array()
        .unwrap()
        .iter()
        .map(|row| join_fields(row, &["url", "endpoint", "graphs", "dumps"]));
    entries
        .chain(
            skipped
                .as_array()
                .unwrap()
                .iter()
                .map(|row| format!("skipped {}", join_fields(row, &["dataset"]))),
        )
        .collect()
}

/// A catalog that names endpoints and dumps in many forms. `:t`, `:w` and `:x` have no usable
/// source.
pub const MIXED_CATALOG: &str = "PREFIX eu: <http://publications.europa.eu/resource/authority/file-type/>
    :c a dcat:Catalog ; dcat:dataset :a, :b, :t .
    :a dcat:distribution [ dcat:accessURL :a-api ; dcterms:format eu:SPARQLQ ] .
    :b dcat:distribution [ dcat:accessURL :b-api ; dcterms:conformsTo <https://www.w3.org/TR/sparql11-protocol/> ; sd:name :g ],
        [ dcat:accessURL :page ; dcat:downloadURL :b-file ; dcat:mediaType 'Text/Turtle; charset=utf-8' ],
        [ dcat:downloadURL :b.csv ] .
    :e dcat:distribution [ dcat:accessURL :e-file ; dcterms:format [ rdfs:label 'N-Triples' ] ; dcat:compressFormat 'application/gzip' ] .
    :f a schema:Dataset ; schema:distribution :f ; schema:contentUrl 'http://example.org/f-api' ; schema:encodingFormat 'application/sparql-query' .
    :v a void:Dataset ; void:dataDump :v1.nt, :v2.nt, :v.hdt ; void:classPartition [ a void:Dataset ; void:class :C ] .
    :t a dcat:Dataset ; dcterms:description 'Tables' ; dcat:distribution [ dcat:downloadURL :t.zip ; dcat:mediaType 'text/csv' ] .
    :w a dcat:Dataset . [] dcat:servesDataset :w ; dcat:endpointURL :maps ; dcterms:conformsTo <http://www.opengis.net/def/serviceType/ogc/wms> .
    :x void:dataDump <ftp://example.org/x.nt> .";

/// The lines that [`catalog_lines`] gives for the usable datasets of [`MIXED_CATALOG`].
pub const ENTRIES: [&str; 5] =
    [":a-api :a-api", ":b :b-api :g :b-file", ":e :e-file", ":f-api :f-api", ":v :v1.nt :v2.nt"];

#[test]
fn every_dataset_is_an_entry_or_is_skipped_with_its_reason() {
    let project = Project::new();
    for extension in ["ttl", "rdf", "jsonld"] {
        project.write(&format!("c.{extension}"), serialize_as(MIXED_CATALOG, extension));
        let all = catalog_lines(&project, &format!("c.{extension}"));
        assert_eq!(all, [&ENTRIES[..], &["skipped :t", "skipped :w", "skipped :x"]].concat());
    }
    let reasons = project.catalog_column("c.ttl --skipped", "reason");
    assert!(
        ["text/csv", "not a SPARQL service", "ftp:"]
            .iter()
            .zip(&reasons)
            .all(|(word, reason)| reason.contains(word)),
        "{reasons:?}"
    );
    let table = project.quadrat("catalog list c.ttl --format csv").stdout;
    assert_eq!(catalog_lines(project.write("c.csv", table), "c.csv"), ENTRIES);
}

#[test]
fn a_folder_of_schema_org_descriptions_needs_no_network() {
    let project = Project::new();
    let dataset = |name: &str, context: &str| {
        let distribution = json!({ "@type": "DataDownload", "contentUrl": format!("http://example.org/{name}.nt") });
        json!({ "@context": context, "id": format!("http://example.org/{name}"), "type": "Dataset", "name": name, "distribution": distribution }).to_string()
    };
    project
        .write("c/a.jsonld", dataset("a", "https://schema.org"))
        .write("c/deep/b.json", dataset("b", "http://schema.org/"));
    project.write("c/README.md", "http://example.org/readme").write("c/package.json", "{}");
    assert_eq!(catalog_lines(&project, "c"), [":a :a.nt", ":b :b.nt"]);
    project.write("c/cut.jsonld", &dataset("c", "https://schema.org")[..90]);
    project.quadrat("catalog list c").assert_exit(0, &["read only in part", "cut.jsonld"]);
}

#[test]
fn rdf_that_does_not_parse_is_never_a_list_of_urls() {
    let project = Project::new();
    for text in [
        "{\n\"@context\": {\"a\": \"urn:a\"},\n\"a\": [\n\"http://example.org/wiki\"\n],,\n}",
        "<?xml version='1.0'?>\n<a>\nhttp://example.org/wiki\n</b>",
        "<http://example.org/wiki>\n    a void:Dataset ;\n    void:sparqlEndpoint <http://example.org/sparql> .",
    ] {
        let run = project.write("catalog", text).quadrat("catalog list catalog");
        assert!(run.status == 2 && run.stdout.is_empty(), "{}", run.stdout);
    }
}

/// Serves page `number` of a catalog, with one dataset and its dump, and returns the URL of the
/// page. `paging` is a Turtle predicate-object list with its Hydra links.
fn put_catalog_page(site: &FileServer, number: usize, paging: &str) -> String {
    let dump = site.turtle(&format!("{number}.ttl"), ":a :p 1 .");
    site.turtle(
        &format!("catalog?page={number}"),
        &format!(":d{number} a dcat:Dataset ; void:dataDump <{dump}> . [] {paging} ."),
    )
}

#[test]
fn hydra_pages_are_followed_and_a_failed_page_removes_no_dataset() {
    let site = FileServer::new();
    let project = Project::new();
    let first = put_catalog_page(
        &site,
        1,
        &format!("hydra:next <{}> ; hydra:totalItems 3", site.url("catalog?page=2")),
    );
    put_catalog_page(&site, 2, "hydra:nextPage '?page=3'");
    put_catalog_page(&site, 3, &format!("hydra:next <{first}>"));
    let run = |output: &str| {
        project.quadrat(&format!("run --rate 2000 --strict --catalog {first} -o {output}"))
    };
    run("old.trig").assert_exit(0, &["3 datasets: 3 complete"]);
    project.quadrat(&format!("catalog status {first} -o s.ttl")).assert_exit(0, &["3 online"]);

    site.remove("catalog?page=3");
    run("new.trig").assert_exit(1, &["2 datasets: 2 complete", "read only in part", "page=3"]);
    std::fs::remove_file(project.path("new.summary.json")).unwrap();
    let diff = project.json("diff old.trig new.trig");
    assert_eq!(
        (&diff["removed"], &diff["endpoints"][0]["url"]),
        (&json!([]), &json!("http://example.org/d3"))
    );
    project.quadrat(&format!("catalog status {first} -o s.ttl")).succeeded();
    assert_eq!(project.catalog_column("s.ttl", "status"), ["online"; 3]);

    put_catalog_page(&site, 2, &format!("hydra:next <{first}>"));
    run("new.trig").assert_exit(1, &["says that it has 3 datasets"]);
}

#[test]
fn linked_descriptions_are_fetched_but_a_remote_catalog_cannot_link_to_a_local_file() {
    let site = FileServer::new();
    let project = Project::new();
    let [a, b, gone, part] = ["a#it", "b.ttl", "gone", "a-dump"].map(|name| site.url(name));
    let file = format!(
        "file://{}",
        project.write_turtle("own.ttl", ":own void:dataDump :own.nt .").path("own.ttl").display()
    );
    site.turtle("a", &format!("<{a}> dcat:distribution <{part}> ."));
    site.turtle("a-dump", &format!("<{part}> dcat:downloadURL :a.nt ."));
    site.turtle("b.ttl", ":b void:sparqlEndpoint :sparql .");
    let url = site.turtle("c.ttl", &format!(":c dcat:dataset <{a}>, <{b}>, <{gone}>, <{file}> ."));
    let expected = [
        format!("{a} :a.nt"),
        ":sparql :sparql".into(),
        format!("skipped {gone}"),
        format!("skipped {file}"),
    ];
    assert_eq!(catalog_lines(&project, &url), expected);
    project.quadrat(&format!("catalog list {url}")).assert_exit(0, &["read only in part", "404"]);
}
