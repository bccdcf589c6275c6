//! Answers a whole SPARQL query, and writes quads and answers in the standard formats.

use super::{Budget, Dataset, Evaluation, EvaluationError, PACKINGS, Rows};
use itertools::Itertools;
use oxigraph::io::{RdfFormat, RdfSerializer};
use oxigraph::model::{
    BlankNode, GraphName, NamedNode, NamedOrBlankNode, Quad, Term, Triple, Variable,
};
use oxigraph::sparql::results::{QueryResultsFormat, QueryResultsSerializer};
use siphasher::sip128::SipHasher13;
use spareval::{QueryResults, QueryTripleIter};
use spargebra::Query;
use std::io::{self, Write};
use std::path::Path;

/// Each syntax's name and its usual extension.
pub const SYNTAXES: [[&str; 2]; 6] = [
    ["turtle", "ttl"],
    ["trig", "trig"],
    ["ntriples", "nt"],
    ["nquads", "nq"],
    ["rdfxml", "rdf"],
    ["jsonld", "jsonld"],
];

/// By one of those, in any letter case.
pub fn syntax_named(name: &str) -> Option<RdfFormat> {
    let extension =
        SYNTAXES.iter().find(|own| own[0].eq_ignore_ascii_case(name)).map_or(name, |own| own[1]);
    RdfFormat::from_extension(extension).filter(|_| name != "txt")
}

/// How to write an answer.
#[derive(Clone, Copy, Debug)]
pub enum Format {
    Solutions(QueryResultsFormat),
    Rdf(RdfFormat),
}

/// The quad of these terms, unless one cannot stand in its place.
pub fn quad_of([subject, predicate, object]: [Term; 3], graph: Option<Term>) -> Option<Quad> {
    let graph = match graph {
        Some(name) => NamedOrBlankNode::try_from(name).ok()?.into(),
        None => GraphName::DefaultGraph,
    };
    Some(Quad::new(
        NamedOrBlankNode::try_from(subject).ok()?,
        NamedNode::try_from(predicate).ok()?,
        object,
        graph,
    ))
}

fn is_lost_in_xml(term: &Term) -> bool {
    matches!(term, Term::Literal(text) if text.value().contains(|c| c < ' ' && !matches!(c, '\t' | '\n')))
}

/// A label has to start with a letter there, and some text and predicates cannot be written.
fn fit_for_xml(mut quad: Quad) -> io::Result<Quad> {
    let mut name = quad
        .predicate
        .as_str()
        .chars()
        .rev()
        .take_while(|&c| c.is_alphanumeric() || "_-.".contains(c));
    if is_lost_in_xml(&quad.object) || !name.any(|c| c.is_alphabetic() || c == '_') {
        let triple: String = quad.to_string().chars().take(300).collect();
        return Err(io::Error::other(format!(
            "RDF/XML cannot hold {triple}; choose another syntax"
        )));
    }
    let relabel =
        |node: &mut BlankNode| *node = BlankNode::new_unchecked(format!("b{}", node.as_str()));
    if let NamedOrBlankNode::BlankNode(node) = &mut quad.subject {
        relabel(node);
    }
    if let Term::BlankNode(node) = &mut quad.object {
        relabel(node);
    }
    Ok(quad)
}

/// Gives how many were written.
pub fn write_quads(
    quads: impl Iterator<Item = io::Result<Quad>>,
    syntax: RdfFormat,
    out: impl Write,
) -> io::Result<u64> {
    let (mut writer, mut count) = (RdfSerializer::from_format(syntax).for_writer(out), 0);
    for quad in quads {
        writer.serialize_quad(&if syntax == RdfFormat::RdfXml {
            fit_for_xml(quad?)?
        } else {
            quad?
        })?;
        count += 1;
    }
    writer.finish().map(|_| count)
}

/// Has `fill` write to `out`, packed as the extension of `name` says.
pub fn packed<T>(
    name: &Path,
    out: impl Write,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<T>,
) -> io::Result<T> {
    fn through<W: Write, T, U>(
        encoder: W,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<T>,
        finish: impl FnOnce(W) -> io::Result<U>,
    ) -> io::Result<T> {
        let mut buffered = io::BufWriter::new(encoder);
        let value = fill(&mut buffered)?;
        finish(buffered.into_inner().map_err(io::IntoInnerError::into_error)?).map(|_| value)
    }
    let extension = name.extension().unwrap_or_default().to_ascii_lowercase();
    match PACKINGS.into_iter().find(|own| extension == *own) {
        Some("gz") => {
            through(flate2::write::GzEncoder::new(out, Default::default()), fill, |own| {
                own.finish()
            })
        }
        Some("bz2") => {
            through(bzip2::write::BzEncoder::new(out, Default::default()), fill, |own| own.finish())
        }
        Some("xz") => through(liblzma::write::XzEncoder::new(out, 6), fill, |own| own.finish()),
        Some(_) => through(zstd::Encoder::new(out, 0)?, fill, |own| own.finish()),
        None => through(out, fill, |mut own| own.flush()),
    }
}

fn distinct(triples: QueryTripleIter<'_>) -> impl Iterator<Item = io::Result<Triple>> {
    let mut seen = foldhash::HashSet::default();
    let is_new = move |triple: &Triple| {
        seen.insert(SipHasher13::new().hash(triple.to_string().as_bytes()).as_u128())
    };
    triples.map(|own| own.map_err(io::Error::other)).filter_ok(is_new)
}

impl<D: Dataset> Evaluation<D> {
    /// `take` gets a check to call with each count so far.
    fn answer<T>(
        mut self,
        query: Query,
        take: impl FnOnce(QueryResults<'_>, &dyn Fn(u64) -> io::Result<()>) -> io::Result<T>,
    ) -> io::Result<T> {
        (self.dataset, self.base_iri) = (query.dataset().cloned(), query.base_iri().cloned());
        let answered = self.execute(query, |results, Budget { rows, .. }| {
            let allows = |count| {
                if count > rows as u64 {
                    Err(io::Error::other(EvaluationError::Rows(rows)))
                } else {
                    Ok(())
                }
            };
            Ok(take(results, &allows))
        });
        answered.map_err(io::Error::other)?
    }

    /// Writes the answer to `query`, and gives the number of its rows or triples.
    pub fn write_answer(
        self,
        query: Query,
        format: Format,
        out: &mut dyn Write,
    ) -> io::Result<u64> {
        self.answer(query, |results, allows| match (results, format) {
            (QueryResults::Boolean(value), Format::Solutions(format)) => {
                let out = QueryResultsSerializer::from_format(format)
                    .serialize_boolean_to_writer(out, value)?;
                writeln!(out).map(|()| 1)
            }
            (QueryResults::Solutions(solutions), Format::Solutions(format)) => {
                let serializer = QueryResultsSerializer::from_format(format);
                let mut writer = serializer
                    .serialize_solutions_to_writer(out, solutions.variables().to_vec())?;
                let mut count = 0;
                for solution in solutions {
                    let solution = solution.map_err(io::Error::other)?;
                    if format == QueryResultsFormat::Xml && solution.iter().any(|(_, term)| is_lost_in_xml(term)) {
                        return Err(io::Error::other("XML cannot hold a control character of this answer; choose another format"));
                    }
                    writer.serialize(&solution)?;
                    count += 1;
                    allows(count)?;
                }
                writer.finish().map(|_| count)
            }
            (QueryResults::Graph(triples), Format::Rdf(syntax)) => {
                let quads = distinct(triples).zip(1..).map(|(triple, count)| Ok(allows(count).and(triple)?.in_graph(GraphName::DefaultGraph)));
                write_quads(quads, syntax, out)
            }
            _ => Err(io::Error::other("that format cannot hold this kind of answer")),
        })
    }

    /// The first `limit` rows of the answer to `query`, and how many it has.
    pub fn first_rows(self, query: Query, limit: usize) -> io::Result<(Rows, u64)> {
        self.answer(query, |results, allows| match results {
            QueryResults::Solutions(solutions) => {
                let (mut rows, mut count) = (Rows::new(solutions.variables().to_vec()), 0);
                for solution in solutions {
                    let solution = solution.map_err(io::Error::other)?;
                    rows.rows.extend((rows.rows.len() < limit).then(|| {
                        rows.variables.iter().map(|v| solution.get(v).cloned()).collect()
                    }));
                    count += 1;
                    allows(count)?;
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
                let (mut rows, mut count) = (
                    Rows::new(
                        ["subject", "predicate", "object"].map(Variable::new_unchecked).into(),
                    ),
                    0,
                );
                for triple in distinct(triples) {
                    let Triple { subject, predicate, object } = triple?;
                    rows.rows.extend(
                        (rows.rows.len() < limit)
                            .then(|| [subject.into(), predicate.into(), object].map(Some).into()),
                    );
                    count += 1;
                    allows(count)?;
                }
                Ok((rows, count))
            }
        })
    }
}
