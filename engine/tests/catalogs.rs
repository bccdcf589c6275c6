//! Catalogs, and files as endpoints.

use crate::failures::many_rules;
use crate::support::{Project, Run};
use std::io::Write;

fn urls(run: &Run) -> Vec<String> {
    let endpoints = run.summary["endpoints"].as_array().unwrap().iter();
    endpoints
        .map(|endpoint| endpoint["url"].as_str().unwrap().replace("http://127.0.0.1:1/", ""))
        .collect()
}

fn read(project: &Project, name: &str) -> Run {
    project.quadrat(&format!("run --rules r --rate 2000 --catalog {name}"))
}

#[test]
fn endpoints_are_found_by_three_properties() {
    let project = many_rules(0);
    project.turtle("c.trig", r#"BASE <http://127.0.0.1:1/>
        [] void:sparqlEndpoint <a>, " http://127.0.0.1:1/b ", <a> .
        :g { [] sd:endpoint <c> }
        [] dcat:endpointURL <d> ; dcterms:conformsTo <https://www.w3.org/TR/sparql11-protocol/> .
        [] dcat:endpointURL <e/sparql> .
        [] dcat:endpointURL <maps> ; dcterms:conformsTo <http://www.opengis.net/def/serviceType/ogc/wms> .
        [] dcat:endpointURL <api/v1> ."#);
    let run = read(&project, "c.trig");
    run.ended(0, &["maps\" is not a SPARQL service"]);
    assert_eq!(urls(&run), ["a", "b", "c", "d", "e/sparql"]);
}

#[test]
fn a_bad_iri_or_statement_costs_its_entry_alone() {
    let project = many_rules(0);
    project.turtle("c.ttl", "BASE <http://127.0.0.1:1/>
        :c dcat:dataset [ void:sparqlEndpoint <a> ], [ void:sparqlEndpoint :/bad ], [ void:sparqlEndpoint <b> ] .
        :d void:sparqlEndpoint <http://127.0.0.1:1/{SPARQL}>, 'not a URL', <mailto:x@example.org> .
        :e void:sparqlEndpoint nope:x .
        :f void:sparqlEndpoint <c>
        :g void:sparqlEndpoint <d> .");
    let run = read(&project, "c.ttl");
    run.ended(0, &["{SPARQL}", "not a URL", "mailto", "c.ttl, line 2", "c.ttl, line 4"]);
    assert_eq!(urls(&run), ["a", "b", "c", "d"]);
    read(project.write("none.ttl", ""), "none.ttl").ended(2, &["lists no endpoint"]);
    read(project.write("page.ttl", "<html><body>"), "page.ttl").ended(2, &["web page"]);
}

#[test]
fn a_catalog_can_be_in_any_syntax_packing_and_encoding() {
    let (property, url) = ("http://rdfs.org/ns/void#sparqlEndpoint", "http://127.0.0.1:1/a");
    let triple = format!("<urn:d> <{property}> <{url}> .\r\n");
    let xml = format!(
        r#"<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:v="http://rdfs.org/ns/void#">
        <rdf:Description><v:sparqlEndpoint rdf:resource="{url}"/></rdf:Description></rdf:RDF>"#
    );
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(triple.as_bytes()).unwrap();
    let project = many_rules(0);
    for (name, content) in [
        ("c.NT", format!("\u{feff}{triple}").into_bytes()),
        ("c.nq", triple.replace(" .", " <urn:g> .").into()),
        ("c.ttl.gz", gzip.finish().unwrap()),
        ("c.nt.zst", zstd::encode_all(triple.as_bytes(), 1).unwrap()),
        (
            "utf16.ttl",
            format!("\u{feff}{triple}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        ),
        ("c.rdf", xml.clone().into()),
        ("catalog", xml.into()),
        ("c.json", format!(r#"[ {{ "{property}": {{ "@id": "{url}" }} }} ]"#).into()),
    ] {
        assert_eq!(urls(&read(project.write(name, content), name).succeeded()), ["a"], "{name}");
    }
}

#[test]
fn an_entry_can_be_a_file_and_a_broken_one_gives_no_figure() {
    let project = many_rules(1);
    project
        .turtle("data/good.ttl", ":a :p 1, 01 .")
        .turtle("data/dump.nt.ttl", ":a :p 1 .")
        .turtle("data/bad.ttl", ":a :p 1 .\n:b oops");
    project.turtle("data/c.ttl", "[] void:sparqlEndpoint <bad.ttl>, <good.ttl>, <none.ttl> . [] void:dataDump <dump.nt.ttl> .");
    let run = read(&project, "data/c.ttl").succeeded();
    assert_eq!((run.out().join(" "), run.verdict()), ("1 2".into(), "unreachable file".into()));
    assert!(
        run.summary.to_string().contains("bad.ttl, line 2")
            && urls(&run)[1].starts_with("file:///")
    );
}
