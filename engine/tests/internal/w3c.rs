//! Runs the W3C's SPARQL 1.0 and 1.1 evaluation tests against quadrat's stores and evaluator.
//! `QUADRAT_W3C_TESTS` has to name a checkout of `w3c/rdf-tests`.

use super::properties::context;
use crate::graphs::OpenedStore;
use crate::query::{AnswerFormat, Budget, Dialect, Evaluation};
use crate::rdf::{Quads, canonical_form};
use crate::sparql::{ParseOptions, Statement};
use crate::store::Store;
use itertools::Itertools;
use oxigraph::io::{RdfFormat, RdfParser};
use oxigraph::model::dataset::CanonicalizationAlgorithm;
use oxigraph::model::{BlankNode, Dataset, GraphName, Literal, NamedNode, Quad, Term};
use oxigraph::sparql::results::{
    QueryResultsFormat, QueryResultsParser, SliceQueryResultsParserOutput,
};
use spargebra::algebra::QueryDataset;
use spargebra::{Query, SparqlParser};
use std::error::Error;
use std::sync::Arc;
use url::Url;

type TestResult<T = ()> = Result<T, Box<dyn Error>>;

const MF: &str = "http://www.w3.org/2001/sw/DataAccess/tests/test-manifest#";
const QT: &str = "http://www.w3.org/2001/sw/DataAccess/tests/test-query#";
const UT: &str = "http://www.w3.org/2009/sparql/tests/test-update#";
const RS: &str = "http://www.w3.org/2001/sw/DataAccess/tests/result-set#";
const RDF: &str = "http://www.w3.org/1999/02/22-rdf-syntax-ns#";
/// The named graph that holds the default graph of a query test.
const DATA_GRAPH: &str = "urn:test:default-graph";
const SUITES: [&str; 3] = [
    "sparql10/manifest-evaluation.ttl",
    "sparql11/manifest-sparql11-query.ttl",
    "sparql11/manifest-sparql11-update.ttl",
];

/// Each reason for which tests are known to fail, with those tests as `folder/name`.
const KNOWN_FAILURES: &[(&str, &[&str])] = &[
    (
        "as in Corese, a rule's DELETE without GRAPH removes from every graph",
        &[
            "delete/dawg-delete-05",
            "delete/dawg-delete-using-01",
            "delete-where/dawg-delete-where-05",
            "delete-data/dawg-delete-data-05",
        ],
    ),
    (
        "REDUCED may drop any repeats, and this runner expects one outcome",
        &["reduced/reduced-1", "reduced/reduced-2"],
    ),
    (
        "the parser takes true and false in lower case only, and says so",
        &["expr-builtin/case-insensitive-booleans"],
    ),
    (
        "a date and a dateTime are unequal here, where the test expects an error",
        &["open-world/date-2"],
    ),
];

/// The content of the file at a `file:` IRI.
fn read_text(iri: &str) -> TestResult<String> {
    Ok(std::fs::read_to_string(Url::parse(iri)?.to_file_path().map_err(|()| "not a file")?)?)
}

/// Parses the RDF file at a `file:` IRI, and puts its triples in `graph`.
fn read_quads(iri: &str, graph: impl Into<GraphName>) -> TestResult<Vec<Quad>> {
    let syntax = iri.rsplit('.').next().and_then(RdfFormat::from_extension).ok_or("not RDF")?;
    let parser = RdfParser::from_format(syntax).with_base_iri(iri)?.with_default_graph(graph);
    Ok(parser.rename_blank_nodes().for_slice(&read_text(iri)?).try_collect()?)
}

/// The triples of a manifest or a result set.
struct Document(Vec<Quad>);

impl Document {
    /// The objects of the triples with this subject and property.
    fn values(&self, subject: &Term, property: &str) -> Vec<Term> {
        let quads = self.0.iter().filter(|quad| {
            subject.as_ref() == quad.subject.as_ref().into() && quad.predicate == property
        });
        quads.map(|quad| quad.object.clone()).collect()
    }

    fn value(&self, subject: &Term, property: &str) -> Option<Term> {
        self.values(subject, property).pop()
    }

    /// The objects of `property`, whatever the subject.
    fn objects(&self, property: &str) -> Vec<Term> {
        self.0
            .iter()
            .filter(|quad| quad.predicate == property)
            .map(|quad| quad.object.clone())
            .collect()
    }

    /// The members of the RDF lists that are objects of `property`.
    fn members(&self, property: &str) -> Vec<Term> {
        let cells = self.objects(property).into_iter().flat_map(|list| {
            std::iter::successors(Some(list), |cell| self.value(cell, &format!("{RDF}rest")))
        });
        cells.filter_map(|cell| self.value(&cell, &format!("{RDF}first"))).collect()
    }
}

/// The text of an IRI, or the lexical form of a literal.
fn term_text(term: &Term) -> String {
    crate::rdf::terms::text_of(term).into()
}

/// Encodes solutions as a graph with a blank node for each, so that they can be compared by
/// isomorphism. If `is_ordered`, each node also has its position.
fn solutions_as_graph(rows: Vec<Vec<(String, Term)>>, is_ordered: bool) -> Vec<Quad> {
    let quads = rows.into_iter().zip(0..).flat_map(|(row, position)| {
        let node = BlankNode::default();
        let cells = row
            .into_iter()
            .chain([("-".into(), Literal::from(if is_ordered { position } else { 0 }).into())]);
        cells.map(move |(name, term)| {
            Quad::new(
                node.clone(),
                NamedNode::new_unchecked(format!("urn:{name}")),
                term,
                GraphName::DefaultGraph,
            )
        })
    });
    quads.collect()
}

/// Parses SPARQL results, and encodes them as a graph. A boolean becomes one solution that binds
/// `ask`.
fn parse_solutions(
    bytes: &[u8],
    format: QueryResultsFormat,
    is_ordered: bool,
) -> TestResult<Vec<Quad>> {
    let rows = match QueryResultsParser::from_format(format).for_slice(bytes)? {
        SliceQueryResultsParserOutput::Boolean(value) => {
            vec![vec![("ask".into(), Literal::from(value).into())]]
        }
        SliceQueryResultsParserOutput::Solutions(rows) => rows
            .map_ok(|row| {
                row.iter().map(|(name, term)| (name.as_str().into(), term.clone())).collect()
            })
            .try_collect()?,
    };
    Ok(solutions_as_graph(rows, is_ordered))
}

/// Reads a test's expected result as a graph. The file has SPARQL results, a result set in RDF, or,
/// if `gives_triples`, the graph that the query should return.
fn expected_result(iri: &str, gives_triples: bool, is_ordered: bool) -> TestResult<Vec<Quad>> {
    if let Some(format) = iri.rsplit('.').next().and_then(QueryResultsFormat::from_extension) {
        return parse_solutions(read_text(iri)?.as_bytes(), format, is_ordered);
    }
    let result_set = Document(read_quads(iri, GraphName::DefaultGraph)?);
    let rs = |name| format!("{RS}{name}");
    if gives_triples {
        return Ok(result_set.0);
    }
    let cell = |binding: Term| {
        Some((
            term_text(&result_set.value(&binding, &rs("variable"))?),
            result_set.value(&binding, &rs("value"))?,
        ))
    };
    let position = |row: &Term| {
        result_set.value(row, &rs("index")).and_then(|index| term_text(&index).parse::<u32>().ok())
    };
    let rows = result_set.objects(&rs("solution")).into_iter().sorted_by_key(position);
    let rows = rows
        .map(|row| result_set.values(&row, &rs("binding")).into_iter().filter_map(cell).collect());
    let boolean =
        result_set.objects(&rs("boolean")).into_iter().map(|value| vec![("ask".into(), value)]);
    Ok(solutions_as_graph(rows.chain(boolean).collect(), is_ordered))
}

/// Fails unless the datasets are isomorphic once their literals are in canonical form, so that
/// numbers are compared by value.
fn compare(actual: Vec<Quad>, expected: Vec<Quad>) -> TestResult {
    let [actual, expected] = [actual, expected].map(|quads| {
        let canonicalize_object = |quad: Quad| Quad {
            object: canonical_form(&quad.object).unwrap_or(quad.object),
            ..quad
        };
        let mut dataset: Dataset = quads.into_iter().map(canonicalize_object).collect();
        dataset.canonicalize(CanonicalizationAlgorithm::Unstable);
        dataset
    });
    if actual == expected {
        Ok(())
    } else {
        Err(format!("it gives\n{actual}and not\n{expected}").into())
    }
}

/// Evaluates `query` with quadrat, and returns its result as a graph.
fn actual_result<D: crate::store::Dataset>(
    data: Arc<D>,
    query: Query,
    is_ordered: bool,
) -> TestResult<Vec<Quad>> {
    let evaluation = Evaluation::new(data, Dialect::Standard, Budget::default());
    let mut bytes = Vec::new();
    if crate::sparql::algebra::returns_graph(&query) {
        evaluation.write_answer(query, AnswerFormat::Rdf(RdfFormat::NTriples), &mut bytes)?;
        return Ok(RdfParser::from_format(RdfFormat::NTriples).for_slice(&bytes).try_collect()?);
    }
    evaluation.write_answer(
        query,
        AnswerFormat::Solutions(QueryResultsFormat::Json),
        &mut bytes,
    )?;
    parse_solutions(&bytes, QueryResultsFormat::Json, is_ordered)
}

/// Runs a query test on the store in memory and on the store on disk. A query without `FROM` is
/// given an explicit dataset, because its default graph would otherwise be the union of all graphs.
fn query_test(manifest: &Document, action: &Term, result: &Term) -> TestResult {
    let files = |name| {
        manifest
            .values(action, &format!("{QT}{name}"))
            .iter()
            .map(term_text)
            .map(NamedNode::new_unchecked)
            .collect_vec()
    };
    let file = files("query").pop().ok_or("no query")?.into_string();
    let mut query = SparqlParser::new().with_base_iri(&file)?.parse_query(&read_text(&file)?)?;
    let is_ordered = matches!(&query, Query::Select { .. })
        && read_text(&file)?
            .rsplit('}')
            .next()
            .is_some_and(|end| end.to_uppercase().contains("ORDER"));
    let (Query::Select { dataset, .. }
    | Query::Construct { dataset, .. }
    | Query::Describe { dataset, .. }
    | Query::Ask { dataset, .. }) = &mut query;
    let mut data = Vec::new();
    let default = NamedNode::new_unchecked(DATA_GRAPH);
    for file in files("data") {
        data.extend(read_quads(file.as_str(), default.clone())?);
    }
    let dataset = dataset.get_or_insert(QueryDataset {
        default: vec![default.clone()],
        named: Some(files("graphData")),
    });
    for file in dataset
        .default
        .iter()
        .chain(dataset.named.iter().flatten())
        .unique()
        .filter(|&file| *file != default)
    {
        data.extend(read_quads(file.as_str(), file.clone())?);
    }
    let data: Quads = data.into_iter().collect();
    let expected = expected_result(
        &term_text(result),
        crate::sparql::algebra::returns_graph(&query),
        is_ordered,
    )?;
    compare(
        actual_result(Arc::new(Store::from(data.clone())), query.clone(), is_ordered)?,
        expected.clone(),
    )?;
    compare(
        actual_result(OpenedStore::from_quads(data)?.snapshot.clone(), query, is_ordered)?,
        expected,
    )
}

/// Runs an update test the way that a rule's action is run. Only the store in memory takes updates.
async fn update_test(manifest: &Document, action: &Term, result: &Term) -> TestResult {
    let ut = |name| format!("{UT}{name}");
    let dataset = |node: &Term| {
        let mut all = Vec::new();
        for file in manifest.values(node, &ut("data")) {
            all.extend(read_quads(&term_text(&file), GraphName::DefaultGraph)?);
        }
        for graph in manifest.values(node, &ut("graphData")) {
            let name = manifest
                .value(&graph, "http://www.w3.org/2000/01/rdf-schema#label")
                .ok_or("no name")?;
            let file = manifest.value(&graph, &ut("graph")).ok_or("no file")?;
            all.extend(read_quads(&term_text(&file), NamedNode::new(term_text(&name))?)?);
        }
        TestResult::Ok(all)
    };
    let file = term_text(&manifest.value(action, &ut("request")).ok_or("no request")?);
    let statement = Statement::parse(
        &read_text(&file)?,
        ParseOptions { base: Some(&file), ..ParseOptions::default() },
    )
    .map_err(|error| error.message)?;
    let mut store = Arc::new(Store::from(dataset(action)?.into_iter().collect::<Quads>()));
    let outcome = crate::federation::run_action(&statement, &mut store, &context()).await;
    match outcome.faults.first() {
        Some(fault) => Err(fault.message.clone().into()),
        None => compare(store.quads().into_quads().collect(), dataset(result)?),
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the W3C's files, in QUADRAT_W3C_TESTS"]
async fn the_w3c_evaluation_tests_pass() {
    let folder = std::env::var_os("QUADRAT_W3C_TESTS").expect("QUADRAT_W3C_TESTS is not set");
    let root =
        Url::from_directory_path(std::fs::canonicalize(folder).unwrap().join("sparql")).unwrap();
    let mut pending = SUITES.map(|suite| root.join(suite).unwrap().to_string()).to_vec();
    let mut passed = 0;
    let mut known_failures = 0;
    let mut surprises = Vec::new();
    while let Some(iri) = pending.pop() {
        let manifest = Document(read_quads(&iri, GraphName::DefaultGraph).unwrap());
        pending.extend(manifest.members(&format!("{MF}include")).iter().map(term_text));
        for test in manifest.members(&format!("{MF}entries")) {
            let [action, result] =
                ["action", "result"].map(|name| manifest.value(&test, &format!("{MF}{name}")));
            let (Some(action), Some(result)) = (action, result) else { continue };
            let outcome = match manifest.value(&action, &format!("{QT}query")) {
                Some(_) => query_test(&manifest, &action, &result),
                None => update_test(&manifest, &action, &result).await,
            };
            let name = format!(
                "{}/{}",
                iri.rsplit('/').nth(1).unwrap(),
                term_text(&test).rsplit('#').next().unwrap()
            );
            match (outcome, KNOWN_FAILURES.iter().any(|(_, names)| names.contains(&name.as_str())))
            {
                (Ok(()), false) => passed += 1,
                (Err(_), true) => known_failures += 1,
                (Ok(()), true) => {
                    surprises.push(format!("{name}: it passes, and is listed as failing"))
                }
                (Err(error), false) => surprises.push(format!("FAIL {name}: {error}")),
            }
        }
    }
    eprintln!("{passed} passed, and {known_failures} failed for a known reason");
    assert!(passed > 500 && surprises.is_empty(), "{}", surprises.join("\n"));
}
