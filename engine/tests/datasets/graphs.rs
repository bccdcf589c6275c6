//! Tests datasets that share one endpoint. Each is measured separately if the catalog names its
//! graphs. Otherwise the endpoint is measured once for all of them.

use super::{FileServer, index_catalog, provenance};
use crate::support::data::{assert_exact, numbers, random_dataset};
use crate::support::{MockServer, Project};
use oxigraph::sparql::results::QueryResultsFormat::Json;
use regex::Regex;

/// The endpoint's TriG, followed by the Turtle of two of its graphs: the museum's `:g` and the
/// archive's `:h`.
fn endpoint_data() -> [String; 3] {
    let museum = random_dataset(40, 1);
    let archive = numbers(30);
    [format!(":x :p 0 . :g {{ {museum} }} :h {{ {archive} }} :i {{ :y :p 0 }}"), museum, archive]
}

/// A catalog of two datasets at the endpoint `url`. `:museum` names its graph by `sd:name`, and
/// `:archive` by a `default-graph-uri` parameter.
fn two_graph_catalog(url: &str) -> String {
    format!(
        ":service dcat:endpointURL <{url}> ; dcat:servesDataset :museum, :archive .
        :museum dcat:distribution [ dcat:accessService :service ; sd:name :g ] .
        :archive dcat:distribution [ dcat:accessURL <{url}?default-graph-uri=http%3A%2F%2Fexample.org%2Fh> ] ."
    )
}

/// `query` without its `FROM` and `FROM NAMED` clauses.
fn without_from(query: &str) -> String {
    Regex::new(" FROM (NAMED )?<[^>]*>").unwrap().replace_all(query, "").into()
}

#[test]
fn graphs_are_measured_separately_by_any_rules_and_under_a_row_cap() {
    let [trig, museum, archive] = endpoint_data();
    let server = MockServer::with_handler(&trig, |request, data| data.answer(request).capped(20));
    let project = Project::with_actions(&[
        "INSERT { $rawEndpointUrl :out ?n } WHERE { SERVICE $rawEndpointUrl { SELECT (COUNT(*) AS ?n) { ?s :p ?o } } }",
        "INSERT { $rawEndpointUrl :out ?g } WHERE { SERVICE $rawEndpointUrl { GRAPH ?g { ?s ?p ?o } } }",
    ]);
    let run = index_catalog(&project, &two_graph_catalog(&server.url), "--rules index --rules r");
    assert_exact(&run.for_entry(":museum"), &museum);
    assert_exact(&run.for_entry(":archive"), &archive);
    assert_eq!(
        run.select("?s ?o { ?s :out ?o }"),
        [":archive 30", ":archive :h", ":museum 0", ":museum :g"]
    );
    let node = "?endpoint { GRAPH ?g { [] prov:specializationOf :archive ; void:sparqlEndpoint ?endpoint } }";
    assert_eq!(run.select(node), [&*server.url]);
    assert!(run.stdout.lines().last().unwrap().starts_with("2 datasets: 2 complete"));
}

#[test]
fn protocol_parameters_replace_an_ignored_from_and_ignoring_both_gives_no_figures() {
    let [trig, museum, _] = endpoint_data();
    let by_parameters = MockServer::with_handler(&trig, |request, data| {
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
        &index_catalog(&Project::new(), &two_graph_catalog(&by_parameters.url), "")
            .for_entry(":museum"),
        &museum,
    );

    let ignores_both = MockServer::with_handler(&trig, |request, data| {
        data.answer_as(&without_from(&request.query), 0, Json)
    });
    let run = index_catalog(&Project::new(), &two_graph_catalog(&ignores_both.url), "")
        .for_entry(":museum");
    assert!(run.verdict() == "unreachable unsupported" && !run.trig.contains("triples"));
}

#[test]
fn a_missing_graph_is_a_failure_and_not_a_count_of_zero() {
    let [trig, _, archive] = endpoint_data();
    let url = MockServer::new(&trig).url;
    let catalog = format!(
        ":lost void:sparqlEndpoint <{url}> ; sd:namedGraph :none .
        :half void:sparqlEndpoint <{url}> ; sd:namedGraph [ sd:name :none ], [ sd:name :h ] .
        [] void:sparqlEndpoint <{url}> ; sd:name :h ."
    );
    let run = index_catalog(&Project::new(), &catalog, "");
    assert_eq!(
        [":lost", ":half"].map(|name| run.for_entry(name).verdict()),
        ["unreachable incomplete", "partial incomplete"]
    );
    assert_exact(
        &run.for_entry(&format!("{url}?default-graph-uri=http%3A%2F%2Fexample.org%2Fh")),
        &archive,
    );
}

#[test]
fn datasets_without_graphs_are_measured_together_or_from_their_dumps_if_the_endpoint_is_dead() {
    let [trig, museum, archive] = endpoint_data();
    let site = FileServer::new();
    let project = Project::new();
    let catalog = |url: &str| {
        format!(
            ":museum dcterms:title 'Museum' ; void:sparqlEndpoint <{url}> ; void:dataDump <{}> .
            :archive dcterms:title 'Archive' ; void:sparqlEndpoint <{url}> ; void:dataDump <{}> .
            :library void:sparqlEndpoint <{url}> .",
            site.turtle("museum.ttl", &museum),
            site.turtle("archive.ttl", &archive)
        )
    };
    let run = index_catalog(&project, &catalog(&MockServer::new(&trig).url), "");
    assert_exact(&run, &trig);
    assert_eq!(run.summary["endpoints"][0]["title"], "Museum; Archive");
    assert_eq!(
        run.select("?part { GRAPH ?g { [] rdfs:comment ?why ; dcterms:hasPart ?part } }"),
        [":archive", ":library", ":museum"]
    );
    assert!(
        run.stdout.contains("3 datasets, in 1 entry: 1 complete")
            && site.take_requested_paths().is_empty()
    );
    std::fs::rename(project.path("output"), project.path("old")).unwrap();

    let run = index_catalog(&project, &catalog(&site.url("sparql")), "");
    assert_exact(&run.for_entry(":museum"), &museum);
    assert_exact(&run.for_entry(":archive"), &archive);
    assert!(provenance(&run.for_entry(":archive"), "qd:endpointProblem")[0].contains("404"));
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
    assert_eq!(merged.stable_content(), run.stable_content());
    assert_eq!(merged.summary["endpoints"].as_array().unwrap().len(), 3);
}
