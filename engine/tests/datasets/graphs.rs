//! Datasets that share an endpoint.

use super::{Site, index, provenance};
use crate::support::data::{assert_exact, dataset, numbers};
use crate::support::{Project, Server};
use oxigraph::sparql::results::QueryResultsFormat::Json;
use regex::Regex;

fn data() -> [String; 3] {
    let (museum, archive) = (dataset(40, 1), numbers(30));
    [format!(":x :p 0 . :g {{ {museum} }} :h {{ {archive} }} :i {{ :y :p 0 }}"), museum, archive]
}

fn two_graphs(url: &str) -> String {
    format!(
        ":service dcat:endpointURL <{url}> ; dcat:servesDataset :museum, :archive .
        :museum dcat:distribution [ dcat:accessService :service ; sd:name :g ] .
        :archive dcat:distribution [ dcat:accessURL <{url}?default-graph-uri=http%3A%2F%2Fexample.org%2Fh> ] ."
    )
}

fn without_from(query: &str) -> String {
    Regex::new(" FROM (NAMED )?<[^>]*>").unwrap().replace_all(query, "").into()
}

#[test]
fn graphs_are_measured_apart_under_any_rules_and_past_a_row_cap() {
    let [trig, museum, archive] = data();
    let server = Server::with(&trig, |request, data| data.answer(request).capped(20));
    let project = Project::with_actions(&[
        "INSERT { $rawEndpointUrl :out ?n } WHERE { SERVICE $rawEndpointUrl { SELECT (COUNT(*) AS ?n) { ?s :p ?o } } }",
        "INSERT { $rawEndpointUrl :out ?g } WHERE { SERVICE $rawEndpointUrl { GRAPH ?g { ?s ?p ?o } } }",
    ]);
    let run = index(&project, &two_graphs(&server.url), "--rules index --rules r");
    assert_exact(&run.entry(":museum"), &museum);
    assert_exact(&run.entry(":archive"), &archive);
    assert_eq!(
        run.select("?s ?o { ?s :out ?o }"),
        [":archive 30", ":archive :h", ":museum 0", ":museum :g"]
    );
    let node = "?endpoint { GRAPH ?g { [] prov:specializationOf :archive ; void:sparqlEndpoint ?endpoint } }";
    assert_eq!(run.select(node), [&*server.url]);
    assert!(run.stdout.lines().last().unwrap().starts_with("2 datasets: 2 complete"));
}

#[test]
fn a_server_that_ignores_from_gets_parameters_and_one_that_ignores_both_gives_no_figures() {
    let [trig, museum, _] = data();
    let by_parameters = Server::with(&trig, |request, data| {
        let form = url::form_urlencoded::parse(
            request.target.split_once('?').unwrap_or_default().1.as_bytes(),
        );
        let clause = |(name, graph)| match name {
            name if name == "default-graph-uri" => format!(" FROM <{graph}>"),
            name if name == "named-graph-uri" => format!(" FROM NAMED <{graph}>"),
            _ => String::new(),
        };
        let clauses = form.map(clause).collect::<String>() + " WHERE ";
        data.answer_as(&without_from(&request.query).replacen(" WHERE ", &clauses, 1), 0, Json)
    });
    assert_exact(
        &index(&Project::new(), &two_graphs(&by_parameters.url), "").entry(":museum"),
        &museum,
    );

    let deaf =
        Server::with(&trig, |request, data| data.answer_as(&without_from(&request.query), 0, Json));
    let run = index(&Project::new(), &two_graphs(&deaf.url), "").entry(":museum");
    assert!(run.verdict() == "unreachable unsupported" && !run.trig.contains("triples"));
}

#[test]
fn a_graph_that_the_endpoint_lacks_is_no_count_of_zero() {
    let [trig, _, archive] = data();
    let url = Server::new(&trig).url;
    let catalog = format!(
        ":lost void:sparqlEndpoint <{url}> ; sd:namedGraph :none .
        :half void:sparqlEndpoint <{url}> ; sd:namedGraph [ sd:name :none ], [ sd:name :h ] .
        [] void:sparqlEndpoint <{url}> ; sd:name :h ."
    );
    let run = index(&Project::new(), &catalog, "");
    assert_eq!(
        [":lost", ":half"].map(|name| run.entry(name).verdict()),
        ["unreachable incomplete", "partial incomplete"]
    );
    assert_exact(
        &run.entry(&format!("{url}?default-graph-uri=http%3A%2F%2Fexample.org%2Fh")),
        &archive,
    );
}

#[test]
fn with_no_graphs_the_endpoint_is_measured_once_or_falls_apart_into_dumps() {
    let ([trig, museum, archive], site, project) = (data(), Site::new(), Project::new());
    let catalog = |url: &str| {
        format!(
            ":museum dcterms:title 'Museum' ; void:sparqlEndpoint <{url}> ; void:dataDump <{}> .
            :archive dcterms:title 'Archive' ; void:sparqlEndpoint <{url}> ; void:dataDump <{}> .
            :library void:sparqlEndpoint <{url}> .",
            site.turtle("museum.ttl", &museum),
            site.turtle("archive.ttl", &archive)
        )
    };
    let run = index(&project, &catalog(&Server::new(&trig).url), "");
    assert_exact(&run, &trig);
    assert_eq!(run.summary["endpoints"][0]["title"], "Museum; Archive");
    assert_eq!(
        run.select("?part { GRAPH ?g { [] rdfs:comment ?why ; dcterms:hasPart ?part } }"),
        [":archive", ":library", ":museum"]
    );
    assert!(run.stdout.contains("3 datasets, in 1 entry: 1 complete") && site.asked().is_empty());
    std::fs::rename(project.path("output"), project.path("old")).unwrap();

    let run = index(&project, &catalog(&site.url("sparql")), "");
    assert_exact(&run.entry(":museum"), &museum);
    assert_exact(&run.entry(":archive"), &archive);
    assert!(provenance(&run.entry(":archive"), "qd:endpointProblem")[0].contains("404"));
    assert_eq!(
        run.summary["endpoints"][0]["datasets"],
        serde_json::json!(["http://example.org/library"])
    );
    assert_eq!(
        project.json("diff old/index.trig output/index.trig")["removed"],
        serde_json::json!([])
    );

    for shard in 0..2 {
        project
            .quadrat(&format!("run --rate 2000 --catalog c.ttl --shard {shard}/2 -o {shard}.trig"))
            .succeeded();
    }
    let merged = project.quadrat("merge 0.trig 1.trig -o output/index.trig").succeeded();
    assert_eq!(merged.content(), run.content());
    assert_eq!(merged.summary["endpoints"].as_array().unwrap().len(), 3);
}
