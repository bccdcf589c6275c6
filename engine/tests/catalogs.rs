//! Tests how `run --catalog` and `catalog list` read a catalog of endpoints from RDF, a list of
//! URLs or a table, and how they treat bad entries and entries that are local files.

use crate::failures::project_with_rules;
use crate::support::{MockServer, Project, RunOutput};
use std::io::Write;

/// The URLs of the endpoints in the run's summary, relative to `http://127.0.0.1:1/`, where nothing
/// listens.
fn endpoint_urls(run: &RunOutput) -> Vec<String> {
    let endpoints = run.summary["endpoints"].as_array().unwrap().iter();
    endpoints
        .map(|endpoint| endpoint["url"].as_str().unwrap().replace("http://127.0.0.1:1/", ""))
        .collect()
}

/// Runs the rule set `r` on the catalog file `name`.
fn run_catalog(project: &Project, name: &str) -> RunOutput {
    project.quadrat(&format!("run --rules r --rate 2000 --catalog {name}"))
}

#[test]
fn endpoints_are_found_by_their_void_sd_and_dcat_properties() {
    let project = project_with_rules(0);
    project.write_turtle("c.trig", r#"BASE <http://127.0.0.1:1/>
        [] void:sparqlEndpoint <a>, " http://127.0.0.1:1/b ", <a> .
        :g { [] sd:endpoint <c> }
        [] dcat:endpointURL <d> ; dcterms:conformsTo <https://www.w3.org/TR/sparql11-protocol/> .
        [] dcat:endpointURL <e/sparql> .
        [] dcat:endpointURL <maps> ; dcterms:conformsTo <http://www.opengis.net/def/serviceType/ogc/wms> .
        [] dcat:endpointURL <api/v1> ."#);
    let run = run_catalog(&project, "c.trig");
    run.assert_exit(0, &["maps\" is not a SPARQL service"]);
    assert_eq!(endpoint_urls(&run), ["a", "b", "c", "d", "e/sparql"]);
}

#[test]
fn a_bad_iri_or_statement_loses_only_its_entry() {
    let project = project_with_rules(0);
    project.write_turtle("c.ttl", "BASE <http://127.0.0.1:1/>
        :c dcat:dataset [ void:sparqlEndpoint <a> ], [ void:sparqlEndpoint :/bad ], [ void:sparqlEndpoint <b> ] .
        :d void:sparqlEndpoint <http://127.0.0.1:1/{SPARQL}>, 'not a URL', <mailto:x@example.org> .
        :e void:sparqlEndpoint nope:x .
        :f void:sparqlEndpoint <c>
        :g void:sparqlEndpoint <d> .");
    let run = run_catalog(&project, "c.ttl");
    run.assert_exit(0, &["{SPARQL}", "not a URL", "mailto", "c.ttl, line 2", "c.ttl, line 4"]);
    assert_eq!(endpoint_urls(&run), ["a", "b", "c", "d"]);
    run_catalog(project.write("none.ttl", ""), "none.ttl").assert_exit(2, &["lists no endpoint"]);
    run_catalog(project.write("page.ttl", "<html><body>"), "page.ttl")
        .assert_exit(2, &["web page"]);
}

#[test]
fn a_catalog_can_have_any_syntax_compression_and_encoding() {
    let property = "http://rdfs.org/ns/void#sparqlEndpoint";
    let url = "http://127.0.0.1:1/a";
    let triple = format!("<urn:d> <{property}> <{url}> .\r\n");
    let xml = format!(
        r#"<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:v="http://rdfs.org/ns/void#">
        <rdf:Description><v:sparqlEndpoint rdf:resource="{url}"/></rdf:Description></rdf:RDF>"#
    );
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(triple.as_bytes()).unwrap();
    let project = project_with_rules(0);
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
        assert_eq!(
            endpoint_urls(&run_catalog(project.write(name, content), name).succeeded()),
            ["a"],
            "{name}"
        );
    }
}

#[test]
fn an_entry_can_be_a_file_and_a_broken_one_gives_no_figure() {
    let project = project_with_rules(1);
    project
        .write_turtle("data/good.ttl", ":a :p 1, 01 .")
        .write_turtle("data/dump.nt.ttl", ":a :p 1 .")
        .write_turtle("data/bad.ttl", ":a :p 1 .\n:b oops");
    project.write_turtle("data/c.ttl", "[] void:sparqlEndpoint <bad.ttl>, <good.ttl>, <none.ttl> . [] void:dataDump <dump.nt.ttl> .");
    let run = run_catalog(&project, "data/c.ttl").succeeded();
    assert_eq!(
        (run.out_values().join(" "), run.verdict()),
        ("1 2".into(), "unreachable file".into())
    );
    assert!(
        run.summary.to_string().contains("bad.ttl, line 2")
            && endpoint_urls(&run)[1].starts_with("file:///")
    );
}

#[test]
fn url_lists_and_tables_are_read_in_all_common_dialects() {
    let a = "http://127.0.0.1:1/a";
    let b = "http://127.0.0.1:1/b?x=1,2;y";
    let project = project_with_rules(0);
    for (name, text) in [
        ("c.txt", format!("{a}\n{b}\n")),
        ("c", format!("\u{feff}# Ours, so far\r\n\r\n  {a}  # new\r\n{b}\r\n{a}")),
        ("c.txt", format!("My endpoints, 2026\n\n{a}\n\"{b}\"")),
        ("c.csv", format!("URL\n{a}\n{b}")),
        (
            "c.csv",
            format!(
                "name,home page,SPARQL Endpoint\nA,http://example.org/,{a}\n,,\n\"B, \"\"b\"\"\",,\"{b}\""
            ),
        ),
        ("c.CSV", format!("Our list of endpoints;;\n;;\n#;Title;url\n1;A, a;{a}\n2;B;\"{b}\"\n")),
        ("c.csv", format!("Endpoint home page,name,URL\nhttp://example.org/,#1 A,{a}\n,B,\"{b}\"")),
        ("c.csv", format!("name,url\n#1 A,\"{a}; {b}\"\n#Gone,http://example.org/")),
        ("c.csv", format!("{a},A\n{a}\n{a},C\n\"{b}\",B")),
        ("c.txt", format!("{a},\n{b}")),
        ("c.tsv", format!("?endpoint\n<{a}>\n<{b}>")),
        ("c.tsv", format!("A\t{a}\nB\t{b}")),
        ("c.csv", format!("{a},A\n\"{b}\",B")),
    ] {
        let run = run_catalog(project.write(name, &text), name).succeeded();
        assert_eq!(
            (endpoint_urls(&run), &*run.stderr),
            (vec!["a".into(), "b?x=1,2;y".into()], ""),
            "{text}"
        );
    }
    let list = |text: &str| project.write("c.csv", text).quadrat("catalog list c.csv");
    list(&format!("{a},{a}/home\n{a}2,{a}2/home")).assert_exit(2, &["columns 1 and 2 hold URLs"]);
    list(&format!("example.org/first\n{a}\nexample.org/last"))
        .assert_exit(0, &["/first\" is not a URL", "/last\" is not a URL"]);
    list(&format!("url,name\n{a},\"A\n{a}2,B")).assert_exit(2, &["is never closed"]);
    project
        .write("c.csv", b"url,name\nhttp://example.org/,For\xeat")
        .quadrat("catalog list c.csv")
        .assert_exit(2, &["not in UTF-8"]);
    project.write("c.csv", format!("url,status\n{a},Online\n{a}2,offline"));
    assert_eq!(project.catalog_column("c.csv --status online", "url"), [a]);
    project.write_turtle("data.ttl", ":a :p 1 .").write("files.txt", "data.ttl");
    assert_eq!(run_catalog(&project, "files.txt").verdict(), "complete");
}

#[test]
fn a_query_template_in_an_endpoint_url_is_ignored() {
    let project = project_with_rules(0);
    let server = MockServer::new("");
    project.write_turtle(
        "c.ttl",
        &format!("[] void:sparqlEndpoint <{}?query={{SPARQL}}> .", server.url),
    );
    assert_eq!(run_catalog(&project, "c.ttl").verdict(), "complete");
}

#[test]
fn the_csv_listing_escapes_formulas_and_can_be_read_as_a_catalog() {
    let titles =
        ["=1+1", " +1", "-1", "@SUM(A1)", r"\t=1", "a;=1", r"a\n=1", r"Plain, \u001b[0m 1-1"];
    let entries = titles
        .iter()
        .enumerate()
        .map(|(i, title)| format!("[] void:sparqlEndpoint :e{i} ; dcterms:title '{title}' ."));
    let project = Project::new();
    project.write_turtle("c.ttl", &entries.collect::<String>());
    let csv = project.quadrat("catalog list c.ttl --format csv").succeeded().stdout;
    let shown =
        ["'=1+1", "'+1", "'-1", "'@SUM(A1)", "'=1", "a;'=1", "a\n'=1", r"Plain, \u001B[0m 1-1"];
    assert_eq!(project.write("c.csv", csv).catalog_column("c.csv", "title"), shown);
    assert_eq!(project.catalog_column("c.csv", "url"), project.catalog_column("c.ttl", "url"));
    assert!(!project.quadrat("catalog list c.ttl").stdout.contains('\x1b'));
    project
        .quadrat("catalog list c.ttl --status online")
        .assert_exit(2, &["gives no endpoint's status"]);
}

#[test]
fn the_public_catalog_is_read_without_a_warning() {
    let project = Project::new();
    let run = project
        .write("c.ttl", include_str!("../../catalog/public.ttl"))
        .quadrat("catalog list c.ttl");
    assert!(run.stderr.is_empty() && run.stdout.lines().count() > 900, "{}", run.stderr);
}
