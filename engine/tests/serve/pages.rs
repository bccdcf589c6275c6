//! Tests of the web pages of `quadrat serve`, and of `/sources`, which lists the indexed endpoints
//! that can answer a query.

use crate::support::{PREFIXES, Project};
use serde_json::Value;

#[test]
fn pages_show_graphs_provenance_and_resources() {
    let project = Project::new();
    project.write_turtle(
        "data.ttl",
        ":a rdfs:label '<script>x</script>' ; :p <javascript:alert(1)>, [ :q 1 ] . :b :p :a .",
    );
    project.quadrat("load data.ttl --graph urn:g --separate-provenance").succeeded();
    let server = project.serve("");
    server
        .get("/")
        .assert_response(200, "urn:g</a></th>\n  <td class=\"number\">5<")
        .assert_response(200, "/data.ttl<small title=");
    let page = server.get("/resource?iri=%3Chttp://example.org/a%3E");
    page.assert_response(200, "What points to it")
        .assert_response(200, "resource?iri=javascript%3Aalert")
        .assert_response(200, "&#60;script&#62;x");
    assert!(!page.body.contains("<script>x") && !page.body.contains("href=\"javascript"));
    let blank_node_link =
        page.body.split('"').find(|attribute| attribute.starts_with("resource?iri=_")).unwrap();
    server.get(&format!("/{blank_node_link}")).assert_response(200, "http://example.org/q");
    server.get("/resource?iri=no%20iri").assert_response(200, "not an IRI");
    server
        .get("/editor?query=DESCRIBE%20%3Chttp://example.org/b%3E")
        .assert_response(200, "1 row<");
    assert!(
        !server
            .get("/editor?query=%3C/textarea%3E%3Cb%3E")
            .assert_response(200, "syntax error")
            .body
            .contains("<b>")
    );
    server.get("/endpoints/none.html").assert_response(404, "");
}

#[test]
fn a_served_index_has_report_pages_and_finds_endpoints_for_a_query() {
    let project = Project::new();
    project
        .write_turtle("a.ttl", ":x a :C ; :p 1 .")
        .write_turtle("b.ttl", ":x a :D ; :p 1 ; :q 2 .");
    project.quadrat("run --endpoint a.ttl --endpoint b.ttl --report").succeeded();
    project.quadrat("load output/index.trig").succeeded();
    let main_element = |page: &str| page[page.find("<main").unwrap()..].to_owned();
    for server in [project.serve("output/index.trig"), project.serve("")] {
        assert_eq!(
            main_element(&server.get("/").body),
            main_element(&project.read("output/index.report/index.html"))
        );
        // Returns the first letters of the files that `/sources` lists for `pattern`.
        let sources = |pattern: &str| {
            let response = server.send(
                "POST /sources",
                &[("content-type", "application/sparql-query")],
                &format!("{PREFIXES} SELECT * {{ {pattern} }}"),
            );
            let json: Value = serde_json::from_str(&response.body).unwrap();
            let endpoints = json["endpoints"].as_array().unwrap();
            for endpoint in endpoints {
                server
                    .get(&format!("/{}", endpoint["page"].as_str().unwrap()))
                    .assert_response(200, "Classes");
            }
            endpoints
                .iter()
                .map(|endpoint| &endpoint["title"].as_str().unwrap()[..1])
                .collect::<std::collections::BTreeSet<_>>()
                .into_iter()
                .collect::<String>()
        };
        let patterns = [
            "?s a :C ; :p ?o",
            "?s :p ?o OPTIONAL { ?s :q ?r }",
            "{ ?s a :E } UNION { ?s :q ?o }",
            "?s a :C ; :q ?o",
            "?s :none*/(:q|:r) ?o MINUS { ?s a :C }",
            "?s :p ?o FILTER(?o > 0 && EXISTS { ?s :q ?r } && NOT EXISTS { ?s :r ?r })",
        ];
        assert_eq!(patterns.map(sources), ["a", "ab", "b", "", "b", "b"]);
    }
}
