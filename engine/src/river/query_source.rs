//! An endpoint or a store, and the queries that a river puts to it.

use super::error::RiverError;
use crate::graphs::remote_query::{as_select, triple_of, with_dataset};
use crate::graphs::{Opened, Progress};
use crate::query::{Budget, Dialect, Evaluation};
use crate::rdf::Row;
use crate::rdf::read::Tolerance;
use crate::source::{BatchLimit, Drain, Failure, FailureKind, NamedBy, Select, Source, Sources};
use crate::sparql::algebra::in_scope;
use crate::sparql::parse_query;
use crate::store::disk::UNNAMED;
use crate::store::{JENA_IS_UNREADABLE, StoreError, StoreKind, rocksdb};
use itertools::Itertools;
use oxigraph::model::{NamedNode, Term, Variable};
use spargebra::Query;
use spargebra::algebra::QueryDataset;
use spargebra::term::{TermPattern, TriplePattern};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use tokio::sync::OnceCell;
use url::Url;

/// A river's query, as rows and the triples that each stands for.
pub(super) struct Question {
    query: Query,
    select: Select,
    template: Vec<[TermPattern; 3]>,
}

pub(super) enum Origin {
    Endpoint {
        url: Url,
        source: Source,
        sources: Arc<Sources>,
        knows_graphs: OnceCell<bool>,
        batches: BatchLimit,
    },
    Store {
        name: String,
        store: Opened,
    },
}

impl Question {
    pub fn new(text: &str) -> Result<Self, String> {
        let query = parse_query(text).map_err(|error| error.located(text))?;
        let (mut select, mut template) = as_select(text, &query);
        match &query {
            Query::Ask { .. } => return Err("an ASK gives no triples".into()),
            Query::Select { pattern, .. } => {
                let names = ["s", "p", "o"];
                if let Some(name) = names
                    .iter()
                    .find(|&&name| in_scope(pattern).iter().all(|own| own.as_str() != name))
                {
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
        select
            .variables
            .retain(|own| template.iter().flatten().contains(&TermPattern::from(own.clone())));
        select.distinct = !select.variables.is_empty();
        select.needs_witness = true;
        Ok(Self { query, select, template })
    }

    /// Whether its IRI objects are plain text.
    pub fn is_select(&self) -> bool {
        matches!(self.query, Query::Select { .. })
    }
}

impl Origin {
    pub fn endpoint(url: &Url, sources: &Arc<Sources>) -> Self {
        let source = sources.open(url.as_str(), NamedBy::User);
        Self::Endpoint {
            url: url.clone(),
            source,
            sources: sources.clone(),
            knows_graphs: OnceCell::new(),
            batches: BatchLimit::default(),
        }
    }

    /// An embedded store, one of Oxigraph's, or RDF files.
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
            Some(StoreKind::Oxigraph) => Opened::of_quads(
                rocksdb::read(folder).map_err(|error| StoreError::new(folder, error))?,
            )?,
            Some(StoreKind::Embedded) => Opened::data_of_store(folder)?,
            None => {
                Opened::of(
                    &[name.into()],
                    Some(&UNNAMED.into_owned()),
                    sources,
                    Tolerance::Statements,
                    progress,
                )
                .await?
            }
        };
        Ok(Self::Store { name: name.into(), store })
    }

    pub fn is_given_up(&self) -> bool {
        matches!(self, Self::Endpoint { source, .. } if source.is_given_up())
    }

    async fn drain(
        &self,
        mut select: Select,
        dataset: Option<&QueryDataset>,
        drain: Drain,
    ) -> Result<(), Failure> {
        match self {
            Self::Endpoint { url, source, .. } => {
                select.drain = Some(drain);
                source.select(&select).await.map(drop).map_err(|failure| failure.at(url))
            }
            Self::Store { name, store } => {
                let failed = |why: &dyn std::fmt::Display| {
                    Failure::new(FailureKind::Unsupported, why.to_string()).at(name)
                };
                // A drain does not mind repeats, and finding them would take memory.
                select.distinct = false;
                let query = spargebra::SparqlParser::new()
                    .parse_query(&select.text(None))
                    .map_err(|why| failed(&why))?;
                let Query::Select { pattern, base_iri, .. } = query else {
                    unreachable!("it starts with SELECT")
                };
                let mut evaluation =
                    Evaluation::new(store.snapshot.clone(), Dialect::Standard, Budget::NONE);
                (evaluation.dataset, evaluation.base_iri) = (dataset.cloned(), base_iri);
                evaluation
                    .for_each(pattern, &select.variables, &*drain.0)
                    .map_err(|why| failed(&why))
            }
        }
    }

    /// All the rows of `body`, some perhaps twice.
    pub async fn rows(&self, body: String, variables: &[&str]) -> Result<Vec<Row>, Failure> {
        let rows = Arc::new(Mutex::new(Vec::new()));
        let shared = rows.clone();
        let drain = Drain(Arc::new(move |row| {
            shared.lock().unwrap_or_else(PoisonError::into_inner).push(row.to_vec())
        }));
        self.drain(Select::new(body, variables, true), None, drain).await?;
        Ok(std::mem::take(&mut rows.lock().unwrap_or_else(PoisonError::into_inner)))
    }

    /// Hands over the triples of `question`. After a failure they are only some.
    pub async fn answer(
        &self,
        question: &Question,
        take: impl Fn([&Term; 3]) + Send + Sync + 'static,
    ) -> Result<(), Failure> {
        let column =
            |variable: &Variable| question.select.variables.iter().position(|own| own == variable);
        let place = |term: &TermPattern| match term.clone() {
            TermPattern::Variable(variable) => (column(&variable), None),
            TermPattern::NamedNode(iri) => (None, Some(Term::from(iri))),
            TermPattern::Literal(literal) => (None, Some(literal.into())),
            TermPattern::BlankNode(node) => (None, Some(node.into())),
        };
        let template =
            question.template.iter().map(|triple| triple.each_ref().map(place)).collect_vec();
        let drain = Drain(Arc::new(move |row| {
            for triple in &template {
                let terms = triple
                    .each_ref()
                    .map(|(column, term)| column.map_or(term.as_ref(), |at| row[at].as_ref()));
                if let [Some(s), Some(p), Some(o)] = terms {
                    take([s, p, o]);
                }
            }
        }));
        let (select, dataset) = (question.select.clone(), question.query.dataset());
        match self {
            Self::Endpoint { url, sources, .. } if dataset.is_some() => {
                Self::endpoint(&with_dataset(url, &question.query, sources), sources)
                    .drain(select, None, drain)
                    .await
            }
            _ => self.drain(select, dataset, drain).await,
        }
    }

    /// A group in which `pattern` may match in the default graph or in any other.
    pub async fn anywhere(&self, pattern: &str) -> Result<String, Failure> {
        let Self::Endpoint { url, source, knows_graphs, .. } = self else {
            return Ok(pattern.into());
        };
        let probe = async || {
            let select = Select {
                limit: Some(1),
                is_test: true,
                ..Select::new("GRAPH ?g { ?s ?p ?o }".into(), &["g"], false)
            };
            match source.select(&select).await {
                Ok(answer) => Ok(!answer.rows.is_empty()),
                Err(failure) if failure.kind == FailureKind::Unsupported => Ok(false),
                Err(failure) => Err(failure.at(url)),
            }
        };
        Ok(match knows_graphs.get_or_try_init(probe).await? {
            true => format!("{{ {pattern} }} UNION {{ GRAPH ?quadrat_graph {{ {pattern} }} }}"),
            false => pattern.into(),
        })
    }

    /// The triples of `subjects`: those with these `properties`, or all; in any graph, or in the default one.
    pub async fn triples_of(
        &self,
        subjects: &[NamedNode],
        properties: &[NamedNode],
        in_any_graph: bool,
    ) -> Result<Vec<[Term; 3]>, Failure> {
        let (mut triples, whole) = (Vec::new(), BatchLimit::default());
        let batches = if let Self::Endpoint { batches, .. } = self { batches } else { &whole };
        for property in properties.iter().map(Some).pad_using(1, |_| None) {
            let (pattern, columns) = property
                .map_or(("?s ?p ?o".into(), &["s", "o", "p"][..]), |own| {
                    (format!("?s {own} ?o"), &["s", "o"])
                });
            let pattern = if in_any_graph { self.anywhere(&pattern).await? } else { pattern };
            let ask = async |batch: &[NamedNode]| {
                self.rows(
                    format!("VALUES ?s {{ {} }} {pattern}", batch.iter().format(" ")),
                    columns,
                )
                .await
            };
            let rows = batches.ask(subjects, ask).await?.into_iter();
            let terms =
                rows.map(|row| row.into_iter().flatten().chain(property.cloned().map(Term::from)));
            triples.extend(terms.filter_map(Itertools::collect_array).map(|[s, o, p]| [s, p, o]));
        }
        Ok(triples)
    }
}
