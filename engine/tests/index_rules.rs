//! Tests that the default rule set, `index`, computes exact VoID figures however a server arranges
//! its graphs, caps its rows or times out, and that it writes no figure that a server got wrong.

use crate::support::data::{assert_exact, assert_none_wrong, random_dataset};
use crate::support::{MockResponse, MockServer, Project, RunOutput};
use itertools::Itertools;
use oxigraph::sparql::results::QueryResultsFormat::Json;

/// Runs the default rule set on `endpoint` in a new project, and asserts success.
pub fn index_endpoint(endpoint: &str) -> RunOutput {
    Project::new().quadrat(&format!("run --rate 2000 --endpoint {endpoint}")).succeeded()
}

/// TriG that spreads the lines of `turtle` over the default graph and the graphs `:g` and `:h`.
/// Every line is in at least one of them, and some are in several.
pub fn in_overlapping_graphs(turtle: &str) -> String {
    let part = |keep: fn(usize) -> bool| {
        turtle.lines().enumerate().filter(|(i, _)| keep(*i)).map(|(_, line)| line).join("\n")
    };
    format!(
        "{}\n:g {{ {} }}\n:h {{ {} }}",
        part(|i| i % 3 == 0),
        part(|i| i % 2 == 0),
        part(|i| i % 4 != 0)
    )
}

#[test]
fn figures_are_exact_for_each_layout_of_graphs() {
    let turtle = random_dataset(60, 1);
    for trig in [
        String::new(),
        turtle.clone(),
        format!(":g {{ {turtle} }}"),
        in_overlapping_graphs(&turtle),
    ] {
        assert_exact(&index_endpoint(&MockServer::new(&trig).url), &trig);
        let project = Project::new();
        assert_exact(
            &project.write_turtle("data.trig", &trig).quadrat("run --endpoint data.trig"),
            &trig,
        );
    }
    let system = "<http://www.openlinksw.com/schemas/virtrdf#> { :map a <http://www.openlinksw.com/schemas/virtrdf#QuadMap> }";
    assert_exact(&index_endpoint(&MockServer::new(&format!("{turtle} {system}")).url), &turtle);
    let no_graphs = MockServer::with_handler(&turtle, |request, data| {
        if request.query.contains("GRAPH") {
            MockResponse::new(400, "triples only")
        } else {
            data.answer(request)
        }
    });
    assert_exact(&index_endpoint(&no_graphs.url), &turtle);
}

#[test]
fn a_class_that_is_a_blank_node_is_counted() {
    let run = index_endpoint(&MockServer::new(":a a :C, [] .").url);
    assert_eq!(run.verdict(), "complete");
    assert_eq!(run.select("?n { GRAPH ?g { [] void:classes ?n } }"), ["2"]);
}

#[test]
fn a_capped_and_shuffling_server_gives_the_same_index() {
    let turtle = random_dataset(80, 2);
    let is_capping = std::sync::Arc::new(std::sync::atomic::AtomicBool::new(false));
    let flag = is_capping.clone();
    let server = MockServer::with_handler(&turtle, move |request, data| {
        match flag.load(std::sync::atomic::Ordering::SeqCst) {
            true => data.answer_as(&request.query, request.serial, Json).capped(25),
            false => data.answer(request),
        }
    });
    let plain = index_endpoint(&server.url);
    is_capping.store(true, std::sync::atomic::Ordering::SeqCst);
    let capped = index_endpoint(&server.url);
    assert_exact(&capped, &turtle);
    assert_eq!(
        capped.stable_content().replace("        qd:rowCap 25 ;\n", ""),
        plain.stable_content()
    );
}

#[test]
fn queries_that_time_out_are_split_into_smaller_ones() {
    let trig = in_overlapping_graphs(&random_dataset(60, 3));
    let unsplit = index_endpoint(&MockServer::new(&trig).url);
    let server = MockServer::with_handler(&trig, |request, data| {
        let is_heavy = ["COUNT", "MIN"].iter().any(|word| request.query.contains(word))
            && !["VALUES", "quadrat_rows", "DISTINCT ?c)"]
                .iter()
                .any(|word| request.query.contains(word));
        if is_heavy { MockResponse::new(504, "") } else { data.answer(request) }
    });
    let split = index_endpoint(&server.url);
    assert_exact(&split, &trig);
    let details =
        "?p ?o { GRAPH ?g { [] ?p ?o FILTER(isLiteral(?o) && STRENDS(STR(?g), 'computed')) } }";
    assert_eq!(split.select(details), unsplit.select(details));
}

#[test]
fn distinct_objects_are_summed_from_literals_and_other_terms_after_a_timeout() {
    let trig = in_overlapping_graphs(&random_dataset(60, 3));
    let server = MockServer::with_handler(&trig, |request, data| {
        let is_heavy =
            ["DISTINCT ?o) AS ?n", "DISTINCT ?p ?o"].map(|marker| request.query.contains(marker));
        if is_heavy.contains(&true) { MockResponse::new(504, "") } else { data.answer(request) }
    });
    assert_exact(&index_endpoint(&server.url), &trig);
}

#[test]
fn silently_emptied_results_are_detected_as_inconsistent() {
    let turtle = random_dataset(60, 4);
    for marker in [
        "GROUP BY ?p\n",
        "GROUP BY ?c\n",
        "GROUP BY ?c ?p\n",
        "GROUP BY ?tag",
        "?p ?datatype\n",
        "?c ?p ?target\n",
    ] {
        let server = MockServer::with_handler(&turtle, move |request, data| {
            data.answer(request).capped(if request.query.contains(marker) { 0 } else { usize::MAX })
        });
        let run = index_endpoint(&server.url);
        assert_eq!(run.verdict(), "partial inconsistent", "{marker}");
        assert_none_wrong(&run, &turtle);
    }
}

#[test]
fn well_known_void_and_the_service_description_go_in_the_asserted_graph() {
    let server = MockServer::with_handler("", |request, data| match request.target.as_str() {
        "/.well-known/void" => {
            MockResponse::new(200, "<urn:d> <http://purl.org/dc/terms/title> 'Well known' .")
        }
        "/sparql" => MockResponse::new(
            200,
            "[] a <http://www.w3.org/ns/sparql-service-description#Service> ; <http://purl.org/dc/terms/title> 'Service' .",
        ),
        _ => data.answer(request),
    });
    let titles = index_endpoint(&server.url)
        .select("?t { GRAPH ?g { [] dcterms:title ?t } FILTER(STRENDS(STR(?g), 'asserted')) }");
    assert_eq!(titles, ["Service", "Well known"]);
}

#[test]
fn a_server_that_rejects_the_graph_keyword_never_gets_a_count_of_zero() {
    let refusing = |trig| {
        MockServer::with_handler(trig, |request, data| {
            if request.query.contains("GRAPH") {
                MockResponse::new(400, "no")
            } else {
                data.answer(request)
            }
        })
    };
    let run = index_endpoint(&refusing(":g { :a :p 1 }").url);
    assert_eq!(
        (run.verdict().as_str(), run.stable_content().contains("void:triples")),
        ("partial inconsistent", false)
    );
    assert!(
        index_endpoint(&refusing(":a :p 1 .").url)
            .stable_content()
            .contains("qd:scope qd:DefaultGraphOnly")
    );
    for set in ["summary", "quality", "vocabulary-usage"] {
        let verdict = |trig| {
            let flags = format!("run --rate 2000 --rules {set} --endpoint {}", refusing(trig).url);
            Project::new().quadrat(&flags).verdict()
        };
        assert_eq!(verdict(":g { :a :p 1 }"), "partial inconsistent", "{set}");
        assert_eq!(verdict(":a :p 1 ."), "complete", "{set}");
    }
}

#[test]
fn the_datatypes_of_a_file_are_reported_as_written() {
    let run = Project::new()
        .write_turtle("d.ttl", ":a a :C ; :p '1'^^xsd:int, '1'^^xsd:long, 1 .")
        .quadrat("run --endpoint d.ttl");
    let datatypes = run.select("(STRAFTER(STR(?d), '#') AS ?name) { GRAPH ?g { [] <http://ldf.fi/void-ext#datatype> ?d } }");
    assert_eq!(datatypes, ["int", "integer", "long"]);
}
