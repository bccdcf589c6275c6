//! The sources that `quadrat river` can query, a SPARQL endpoint or a local store, and the queries
//! with which it harvests triples from them.

use super::error::RiverError;
use crate::graphs::by_predicate::{count_query, predicates_to_split_by};
use crate::graphs::remote_query::{as_select, triple_of, with_dataset};
use crate::graphs::{OpenedStore, Progress};
use crate::query::{Budget, Dialect, Evaluation};
use crate::rdf::Row;
use crate::rdf::read::Tolerance;
use crate::source::{
    BatchLimit, Failure, FailureKind, NamedBy, RowSink, Select, Source, Sources, count_in,
};
use crate::sparql::algebra::{Node, always_bound_variables, in_scope, pattern_of};
use crate::sparql::parse_query;
use crate::store::{JENA_IS_UNREADABLE, StoreError, StoreKind, UNNAMED_GRAPH, rocksdb};
use itertools::Itertools;
use oxigraph::model::{NamedNode, Term, Variable};
use spargebra::Query;
use spargebra::algebra::{GraphPattern, QueryDataset};
use spargebra::term::{TermPattern, TriplePattern};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use tokio::sync::OnceCell;
use url::Url;

/// A query of a river file, converted to a `SELECT` so that its result can be fetched in pages.
pub(super) struct HarvestQuery {
    parsed: Query,
    select: Select,
    /// The triples that each row of `select` stands for.
    template: Vec<[TermPattern; 3]>,
}

/// Where a term of a triple template gets its value.
enum TemplateTerm {
    Constant(Term),
    /// This column of each row.
    Column(usize),
    /// A variable that the query does not bind.
    Unbound,
}

/// A river's `endpoint` or its `tdbLocation`.
pub(super) enum QuerySource {
    Endpoint {
        url: Url,
        source: Source,
        sources: Arc<Sources>,
        /// Found out by a query when it is first needed.
        has_named_graphs: OnceCell<bool>,
        batch_limit: BatchLimit,
    },
    Store {
        name: String,
        store: OpenedStore,
    },
}

impl HarvestQuery {
    /// Parses a `CONSTRUCT`, a `DESCRIBE`, or a `SELECT` of `?s ?p ?o`. The error is a message for
    /// the user.
    pub fn new(text: &str) -> Result<Self, String> {
        let query = parse_query(text).map_err(|error| error.message_with_line(text))?;
        let (mut select, mut template) = as_select(text, &query);
        match &query {
            Query::Ask { .. } => return Err("an ASK gives no triples".into()),
            Query::Select { pattern, .. } => {
                let names = ["s", "p", "o"];
                if let Some(name) = names.iter().find(|&&name| {
                    in_scope(pattern).iter().all(|variable| variable.as_str() != name)
                }) {
                    return Err(format!(
                        "a SELECT has to give ?s, ?p and ?o, and this has no ?{name}"
                    ));
                }
                template.push(triple_of(names));
            }
            _ => {}
        }
        let template = template
            .into_iter()
            .map(|TriplePattern { subject, predicate, object }| [subject, predicate.into(), object])
            .collect_vec();
        select.variables.retain(|variable| {
            template.iter().flatten().contains(&TermPattern::from(variable.clone()))
        });
        select.distinct = !select.variables.is_empty();
        select.verify_by_count = true;
        Ok(Self { parsed: query, select, template })
    }

    /// Whether the user wrote a `SELECT`, whose IRI objects are not replaced by their labels.
    pub fn is_select(&self) -> bool {
        matches!(self.parsed, Query::Select { .. })
    }

    /// A variable that every row binds to a predicate of the template. `None` if there is none, or
    /// if two requests may not have the same rows.
    fn predicate_variable(&self) -> Option<&Variable> {
        let pattern = pattern_of(&self.parsed);
        let mut is_slice =
            |node: Node<'_>| matches!(node, Node::Pattern(GraphPattern::Slice { .. }));
        if Node::Pattern(pattern).is_volatile() || Node::Pattern(pattern).any(&mut is_slice) {
            return None;
        }
        let is_describe = matches!(self.parsed, Query::Describe { .. });
        let always_bound = always_bound_variables(pattern);
        self.template.iter().find_map(|[_, predicate, _]| match predicate {
            TermPattern::Variable(variable) if is_describe || always_bound.contains(variable) => {
                Some(variable)
            }
            _ => None,
        })
    }

    /// Passes each row of the result at an endpoint to `row_sink`, perhaps more than once.
    async fn fetch(&self, source: &Source, row_sink: RowSink) -> Result<(), Failure> {
        let whole = Select { sink: Some(row_sink), ..self.select.clone() };
        // A server that cannot count or list the predicates may still give the result.
        let count = async || {
            let query = Select { may_be_refused: true, ..count_query(&whole) };
            count_in(&source.select(&query).await.ok()?.rows)
        };
        if let Some(variable) = self.predicate_variable()
            && let Some(expected) = count().await
            && let Ok(Some(predicates)) =
                predicates_to_split_by(source, &whole, variable, expected).await
        {
            let mut fetched = 0;
            for predicate in predicates {
                let body = format!("VALUES {variable} {{ {predicate} }} {{{}}}", whole.body);
                match source.select(&Select { body, ..whole.clone() }).await {
                    Err(failure) if failure.kind == FailureKind::Unsupported => break,
                    result => fetched += result?.rows.len() as u64,
                }
            }
            // A missing row would delete a document, so too few are asked for again, all at once.
            if fetched >= expected || count().await.is_some_and(|now| fetched >= now) {
                return Ok(());
            }
        }
        source.select(&whole).await.map(drop)
    }
}

impl QuerySource {
    pub fn endpoint(url: &Url, sources: &Arc<Sources>) -> Self {
        let source = sources.open(url.as_str(), NamedBy::User);
        Self::Endpoint {
            url: url.clone(),
            source,
            sources: sources.clone(),
            has_named_graphs: OnceCell::new(),
            batch_limit: BatchLimit::default(),
        }
    }

    /// Opens an embedded store, an Oxigraph store, or an RDF file.
    pub async fn store(
        name: &str,
        sources: &Arc<Sources>,
        progress: Progress,
    ) -> Result<Self, RiverError> {
        let folder = Path::new(name);
        let store = match StoreKind::of(folder) {
            Some(StoreKind::Jena) => {
                return Err(RiverError::Settings(format!("tdbLocation: {JENA_IS_UNREADABLE}")));
            }
            Some(StoreKind::Oxigraph) => OpenedStore::from_quads(
                rocksdb::read(folder).map_err(|error| StoreError::new(folder, error))?,
            )?,
            Some(StoreKind::Embedded) => OpenedStore::open_without_provenance(folder)?,
            None => {
                OpenedStore::open_or_load(
                    &[name.into()],
                    Some(&UNNAMED_GRAPH.into_owned()),
                    sources,
                    Tolerance::Statements,
                    progress,
                )
                .await?
            }
        };
        Ok(Self::Store { name: name.into(), store })
    }

    /// Whether the source is an endpoint that has failed so often that it gets no more requests.
    pub fn is_given_up(&self) -> bool {
        matches!(self, Self::Endpoint { source, .. } if source.is_given_up())
    }

    /// Runs `select`, and passes each row to `row_sink`. `dataset` applies only to a store.
    async fn for_each_row(
        &self,
        mut select: Select,
        dataset: Option<&QueryDataset>,
        row_sink: RowSink,
    ) -> Result<(), Failure> {
        match self {
            Self::Endpoint { url, source, .. } => {
                select.sink = Some(row_sink);
                source.select(&select).await.map(drop).map_err(|failure| failure.at(url))
            }
            Self::Store { name, store } => {
                let unsupported = |reason: &dyn std::fmt::Display| {
                    Failure::new(FailureKind::Unsupported, reason.to_string()).at(name)
                };
                // The callers accept duplicate rows, and removing them would take memory.
                select.distinct = false;
                let query = spargebra::SparqlParser::new()
                    .parse_query(&select.text(None))
                    .map_err(|reason| unsupported(&reason))?;
                let Query::Select { pattern, base_iri, .. } = query else {
                    unreachable!("it starts with SELECT")
                };
                let mut evaluation =
                    Evaluation::new(store.snapshot.clone(), Dialect::Standard, Budget::UNLIMITED);
                evaluation.dataset = dataset.cloned();
                evaluation.base_iri = base_iri;
                evaluation
                    .for_each_row(pattern, &select.variables, &*row_sink.0)
                    .map_err(|reason| unsupported(&reason))
            }
        }
    }

    /// The values of `variables` in all solutions of the graph pattern `body`. Rows may be
    /// repeated.
    pub async fn rows(&self, body: String, variables: &[&str]) -> Result<Vec<Row>, Failure> {
        let rows = Arc::new(Mutex::new(Vec::new()));
        let shared = rows.clone();
        let row_sink = RowSink(Arc::new(move |row| {
            shared.lock().unwrap_or_else(PoisonError::into_inner).push(row.to_vec())
        }));
        self.for_each_row(Select::new(body, variables, true), None, row_sink).await?;
        Ok(std::mem::take(&mut rows.lock().unwrap_or_else(PoisonError::into_inner)))
    }

    /// Calls `visit` with each triple of the result of `query`. After a failure, it may have seen
    /// only some.
    pub async fn for_each_triple(
        &self,
        query: &HarvestQuery,
        visit: impl Fn([&Term; 3]) + Send + Sync + 'static,
    ) -> Result<(), Failure> {
        let columns = &query.select.variables;
        let template_term = |term: &TermPattern| match term.clone() {
            TermPattern::Variable(variable) => {
                let column = columns.iter().position(|column| *column == variable);
                column.map_or(TemplateTerm::Unbound, TemplateTerm::Column)
            }
            TermPattern::NamedNode(iri) => TemplateTerm::Constant(iri.into()),
            TermPattern::Literal(literal) => TemplateTerm::Constant(literal.into()),
            TermPattern::BlankNode(node) => TemplateTerm::Constant(node.into()),
        };
        let template =
            query.template.iter().map(|triple| triple.each_ref().map(template_term)).collect_vec();
        let row_sink = RowSink(Arc::new(move |row| {
            for triple in &template {
                let terms = triple.each_ref().map(|term| match term {
                    TemplateTerm::Constant(term) => Some(term),
                    TemplateTerm::Column(column) => row[*column].as_ref(),
                    TemplateTerm::Unbound => None,
                });
                if let [Some(s), Some(p), Some(o)] = terms {
                    visit([s, p, o]);
                }
            }
        }));
        let dataset = query.parsed.dataset();
        match self {
            Self::Endpoint { url, sources, .. } if dataset.is_some() => {
                let url = with_dataset(url, &query.parsed, sources);
                let source = sources.open(url.as_str(), NamedBy::User);
                query.fetch(&source, row_sink).await.map_err(|failure| failure.at(&url))
            }
            Self::Endpoint { url, source, .. } => {
                query.fetch(source, row_sink).await.map_err(|failure| failure.at(url))
            }
            Self::Store { .. } => self.for_each_row(query.select.clone(), dataset, row_sink).await,
        }
    }

    /// Rewrites `pattern` to match in the default graph or in any named graph. It stays unchanged
    /// for a store, whose queries see all its graphs, and for an endpoint without named graphs.
    pub async fn pattern_in_any_graph(&self, pattern: &str) -> Result<String, Failure> {
        let Self::Endpoint { url, source, has_named_graphs, .. } = self else {
            return Ok(pattern.into());
        };
        let probe = async || {
            let select = Select {
                limit: Some(1),
                may_be_refused: true,
                ..Select::new("GRAPH ?g { ?s ?p ?o }".into(), &["g"], false)
            };
            match source.select(&select).await {
                Ok(result) => Ok(!result.rows.is_empty()),
                Err(failure) if failure.kind == FailureKind::Unsupported => Ok(false),
                Err(failure) => Err(failure.at(url)),
            }
        };
        Ok(match has_named_graphs.get_or_try_init(probe).await? {
            true => format!("{{ {pattern} }} UNION {{ GRAPH ?quadrat_graph {{ {pattern} }} }}"),
            false => pattern.into(),
        })
    }

    /// The triples of `subjects` that have one of `properties`, or any property if that list is
    /// empty. They come from the default graph unless `in_any_graph`.
    pub async fn triples_of(
        &self,
        subjects: &[NamedNode],
        properties: &[NamedNode],
        in_any_graph: bool,
    ) -> Result<Vec<[Term; 3]>, Failure> {
        let mut triples = Vec::new();
        let no_limit = BatchLimit::default();
        let batch_limit =
            if let Self::Endpoint { batch_limit, .. } = self { batch_limit } else { &no_limit };
        // One query for each property, or one with a variable predicate.
        for property in properties.iter().map(Some).pad_using(1, |_| None) {
            // The predicate comes last, so that a fixed one can be appended to each row.
            let (pattern, columns): (String, &[&str]) = match property {
                Some(property) => (format!("?s {property} ?o"), &["s", "o"]),
                None => ("?s ?p ?o".into(), &["s", "o", "p"]),
            };
            let pattern =
                if in_any_graph { self.pattern_in_any_graph(&pattern).await? } else { pattern };
            let query_batch = async |batch: &[NamedNode]| {
                self.rows(
                    format!("VALUES ?s {{ {} }} {pattern}", batch.iter().format(" ")),
                    columns,
                )
                .await
            };
            let rows = batch_limit.ask(subjects, query_batch).await?.into_iter();
            let terms =
                rows.map(|row| row.into_iter().flatten().chain(property.cloned().map(Term::from)));
            triples.extend(terms.filter_map(Itertools::collect_array).map(|[s, o, p]| [s, p, o]));
        }
        Ok(triples)
    }
}
