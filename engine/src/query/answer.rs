//! Evaluates a query of any form over a local store, and gives its answer in memory, as a table, or
//! serialized in a standard format. `quadrat query`, `serve` and the library use this.

use super::budget::Budget;
use super::error::EvaluationError;
use super::evaluate::Evaluation;
use crate::rdf::Rows;
use crate::rdf::write::{is_unwritable_in_xml, write_quads};
use crate::store::Dataset;
use itertools::Itertools;
use oxigraph::io::RdfFormat;
use oxigraph::model::{GraphName, Triple, Variable};
use oxigraph::sparql::results::{QueryResultsFormat, QueryResultsSerializer};
use siphasher::sip128::SipHasher13;
use spareval::{QueryResults, QuerySolution, QueryTripleIter};
use spargebra::Query;
use std::io::{self, Write};

const CONTROL_CHARACTER_IN_XML: &str =
    "XML cannot hold a control character of this answer; choose another format";

/// The syntax in which an answer is written: a results format for `SELECT` and `ASK`, or an RDF
/// syntax for `CONSTRUCT` and `DESCRIBE`.
#[derive(Clone, Copy, Debug)]
pub enum AnswerFormat {
    Solutions(QueryResultsFormat),
    Rdf(RdfFormat),
}

/// The answer to a query.
#[derive(Debug)]
pub enum Answer {
    /// The answer to a `SELECT`.
    Solutions(Vec<QuerySolution>),
    /// The answer to an `ASK`.
    Boolean(bool),
    /// The answer to a `CONSTRUCT` or a `DESCRIBE`, with each triple once.
    Graph(Vec<Triple>),
}

impl Answer {
    /// The solutions of a `SELECT`. Any other kind of query has none.
    pub fn solutions(&self) -> &[QuerySolution] {
        match self {
            Self::Solutions(solutions) => solutions,
            Self::Boolean(_) | Self::Graph(_) => &[],
        }
    }
}

/// Drops duplicate triples. Only a hash of each is kept in memory.
fn distinct_triples(triples: QueryTripleIter<'_>) -> impl Iterator<Item = io::Result<Triple>> {
    let mut seen = foldhash::HashSet::default();
    let is_new = move |triple: &Triple| {
        seen.insert(SipHasher13::new().hash(triple.to_string().as_bytes()).as_u128())
    };
    triples.map(|triple| triple.map_err(io::Error::other)).filter_ok(is_new)
}

impl<D: Dataset> Evaluation<D> {
    /// Evaluates `query` with its own dataset and base IRI. `consume` gets the results, and a check
    /// to call with the number of rows so far, which fails once that is over the budget.
    fn with_results<T>(
        mut self,
        query: Query,
        consume: impl FnOnce(QueryResults<'_>, &dyn Fn(u64) -> io::Result<()>) -> io::Result<T>,
    ) -> io::Result<T> {
        self.dataset = query.dataset().cloned();
        self.base_iri = query.base_iri().cloned();
        let answered = self.execute(query, |results, Budget { rows, .. }| {
            let check_count = |count| {
                if count > rows as u64 {
                    Err(io::Error::other(EvaluationError::Rows(rows)))
                } else {
                    Ok(())
                }
            };
            Ok(consume(results, &check_count))
        });
        answered.map_err(io::Error::other)?
    }

    /// Writes the answer to `query`, and gives the number of its rows or triples.
    pub fn write_answer(
        self,
        query: Query,
        format: AnswerFormat,
        out: &mut dyn Write,
    ) -> io::Result<u64> {
        self.with_results(query, |results, check_count| match (results, format) {
            (QueryResults::Boolean(value), AnswerFormat::Solutions(format)) => {
                let out = QueryResultsSerializer::from_format(format)
                    .serialize_boolean_to_writer(out, value)?;
                writeln!(out).map(|()| 1)
            }
            (QueryResults::Solutions(solutions), AnswerFormat::Solutions(format)) => {
                let serializer = QueryResultsSerializer::from_format(format);
                let mut writer = serializer
                    .serialize_solutions_to_writer(out, solutions.variables().to_vec())?;
                let mut count = 0;
                for solution in solutions {
                    let solution = solution.map_err(io::Error::other)?;
                    if format == QueryResultsFormat::Xml
                        && solution.iter().any(|(_, term)| is_unwritable_in_xml(term))
                    {
                        return Err(io::Error::other(CONTROL_CHARACTER_IN_XML));
                    }
                    writer.serialize(&solution)?;
                    count += 1;
                    check_count(count)?;
                }
                writer.finish().map(|_| count)
            }
            (QueryResults::Graph(triples), AnswerFormat::Rdf(syntax)) => {
                let quads = distinct_triples(triples).zip(1..).map(|(triple, count)| {
                    Ok(check_count(count).and(triple)?.in_graph(GraphName::DefaultGraph))
                });
                write_quads(quads, syntax, out)
            }
            _ => Err(io::Error::other("that format cannot hold this kind of answer")),
        })
    }

    /// The answer to `query`, in memory.
    pub fn collect(self, query: Query) -> io::Result<Answer> {
        self.with_results(query, |results, check_count| {
            Ok(match results {
                QueryResults::Boolean(value) => Answer::Boolean(value),
                QueryResults::Solutions(solutions) => Answer::Solutions(
                    solutions
                        .zip(1..)
                        .map(|(solution, count)| {
                            check_count(count).and(solution.map_err(io::Error::other))
                        })
                        .try_collect()?,
                ),
                QueryResults::Graph(triples) => Answer::Graph(
                    distinct_triples(triples)
                        .zip(1..)
                        .map(|(triple, count)| check_count(count).and(triple))
                        .try_collect()?,
                ),
            })
        })
    }

    /// The first `limit` rows of the answer to `query`, and the number of all its rows. A boolean
    /// becomes one row, and a graph becomes a row for each triple.
    pub fn first_rows(self, query: Query, limit: usize) -> io::Result<(Rows, u64)> {
        self.with_results(query, |results, check_count| match results {
            QueryResults::Solutions(solutions) => {
                let mut rows = Rows::new(solutions.variables().to_vec());
                let mut count = 0;
                for solution in solutions {
                    let solution = solution.map_err(io::Error::other)?;
                    if rows.rows.len() < limit {
                        let row =
                            rows.variables.iter().map(|variable| solution.get(variable).cloned());
                        rows.rows.push(row.collect());
                    }
                    count += 1;
                    check_count(count)?;
                }
                Ok((rows, count))
            }
            QueryResults::Boolean(value) => {
                let row = vec![Some(oxigraph::model::Literal::from(value).into())];
                Ok((
                    Rows { variables: vec![Variable::new_unchecked("answer")], rows: vec![row] },
                    1,
                ))
            }
            QueryResults::Graph(triples) => {
                let columns = ["subject", "predicate", "object"].map(Variable::new_unchecked);
                let mut rows = Rows::new(columns.into());
                let mut count = 0;
                for triple in distinct_triples(triples) {
                    let Triple { subject, predicate, object } = triple?;
                    if rows.rows.len() < limit {
                        rows.rows.push([subject.into(), predicate.into(), object].map(Some).into());
                    }
                    count += 1;
                    check_count(count)?;
                }
                Ok((rows, count))
            }
        })
    }
}
