//! Presents a store to Oxigraph's evaluator as the RDF dataset of one query.
//!
//! The view decides which graphs are the default and the named graphs, and gives ids to the terms
//! that the query computes. Each access also counts as a step towards the next check of the query's
//! budget.

use super::dialect::Dialect;
use super::lexical_form::LexicalForms;
use super::monitor::Monitor;
use super::plan::value_sets::TrimmedPredicate;
use crate::rdf::Dictionary;
use crate::rdf::terms::with_lowercase_tag;
use crate::store::Dataset;
use foldhash::HashMap;
use itertools::{Either, Itertools};
use oxigraph::model::{NamedNode, Term};
use spareval::{ExpressionTerm, InternalQuad, QueryableDataset};
use spargebra::algebra::QueryDataset;
use std::cell::RefCell;
use std::convert::Infallible;

type TrimmedPredicates<Id> = HashMap<Id, Option<TrimmedPredicate<Id>>>;

/// A store, as one evaluation sees it.
pub(super) struct DatasetView<'a, D: Dataset> {
    store: &'a D,
    dialect: Dialect,
    /// The graphs of `FROM`, if the query names its dataset.
    from: Option<Vec<D::Id>>,
    /// The graphs of `FROM NAMED`, if the query names its dataset.
    from_named: Option<Vec<D::Id>>,
    /// The terms that the query uses and the store lacks. Their ids follow the store's.
    computed_terms: RefCell<Dictionary>,
    /// A cache for [`Self::trimmed_predicate`].
    trimmed_predicates: RefCell<TrimmedPredicates<D::Id>>,
    /// Is told each term that an expression reads, so that `STR` can see its lexical form.
    lexical_forms: Option<LexicalForms>,
    monitor: &'a Monitor,
}

impl<'a, D: Dataset> DatasetView<'a, D> {
    pub fn new(
        store: &'a D,
        dialect: Dialect,
        dataset: Option<&QueryDataset>,
        monitor: &'a Monitor,
        lexical_forms: Option<LexicalForms>,
    ) -> Self {
        let ids = |names: &Vec<NamedNode>| {
            (names.iter()).filter_map(|name| store.id(&name.clone().into())).collect()
        };
        Self {
            store,
            dialect,
            from: dataset.map(|dataset| ids(&dataset.default)),
            from_named: dataset.and_then(|dataset| dataset.named.as_ref().map(ids)),
            computed_terms: RefCell::default(),
            trimmed_predicates: RefCell::default(),
            lexical_forms,
            monitor,
        }
    }

    /// Decodes `predicate`, if it is an IRI that the planner made up to mean a real predicate
    /// without each subject's least and greatest values.
    fn trimmed_predicate(&self, predicate: D::Id) -> Option<TrimmedPredicate<D::Id>> {
        let index = self.store.computed_term_number(predicate)?;
        let decode = || TrimmedPredicate::decode(&self.computed_terms.borrow()[index], self.store);
        *self.trimmed_predicates.borrow_mut().entry(predicate).or_insert_with(decode)
    }

    /// Whether `GRAPH <graph>` can read `graph`.
    fn is_named(&self, graph: D::Id) -> bool {
        match &self.from_named {
            Some(graphs) => graphs.contains(&graph),
            None => !self.store.is_default_graph(graph) || self.dialect == Dialect::Corese,
        }
    }

    /// Whether `GRAPH ?g` visits `graph`. It skips the store's hidden graphs unless `FROM NAMED`
    /// lists them.
    pub fn is_enumerated(&self, graph: D::Id) -> bool {
        self.is_named(graph) && (self.from_named.is_some() || !self.store.is_hidden(graph))
    }

    /// Whether `graph` is a part of the query's default graph.
    fn is_in_default(&self, graph: D::Id) -> bool {
        match &self.from {
            Some(graphs) => graphs.contains(&graph),
            None => !self.store.is_hidden(graph),
        }
    }
}

impl<'a, D: Dataset> QueryableDataset<'a> for &'a DatasetView<'a, D> {
    type InternalTerm = D::Id;
    type Error = Infallible;

    fn internal_quads_for_pattern(
        &self,
        subject: Option<&D::Id>,
        predicate: Option<&D::Id>,
        object: Option<&D::Id>,
        graph_name: Option<Option<&D::Id>>,
    ) -> impl Iterator<Item = Result<InternalQuad<D::Id>, Infallible>> + use<'a, D> {
        let view = *self;
        view.monitor.step();
        // `Some(None)` asks for the default graph, and `None` for every named graph.
        let graph_name = graph_name.map(|graph| graph.copied());
        let graph = match (graph_name, view.from.as_deref()) {
            (Some(None), Some(&[only])) => Some(only),
            _ => graph_name.flatten(),
        };
        let reads_default_graph = graph_name == Some(None);
        let pattern = [subject.copied(), predicate.copied(), object.copied(), graph];
        let quads = match predicate.and_then(|&id| view.trimmed_predicate(id)) {
            Some(trimmed) => Either::Left(trimmed.scan(view.store, pattern)),
            None => Either::Right(view.store.scan(pattern)),
        };
        quads
            .filter(move |&[.., graph]| {
                view.monitor.step();
                match graph_name {
                    Some(None) => view.is_in_default(graph),
                    Some(Some(_)) => view.is_named(graph),
                    None => view.is_enumerated(graph),
                }
            })
            // The default graph is a union, so a triple that several graphs hold counts once.
            .dedup_by(move |a: &[D::Id; 4], b| reads_default_graph && a[..3] == b[..3])
            .map(move |[subject, predicate, object, graph]| {
                Ok(InternalQuad {
                    subject,
                    predicate,
                    object,
                    graph_name: (!reads_default_graph).then_some(graph),
                })
            })
    }

    fn internal_named_graphs(
        &self,
    ) -> impl Iterator<Item = Result<D::Id, Infallible>> + use<'a, D> {
        let view = *self;
        (view.store.graphs())
            .inspect(move |_| view.monitor.step())
            .filter(move |&graph| view.is_enumerated(graph))
            .map(Ok)
    }

    fn internalize_term(&self, term: Term) -> Result<D::Id, Infallible> {
        self.monitor.step();
        Ok(self.store.id(&term).unwrap_or_else(|| {
            self.store.computed_term_id(self.computed_terms.borrow_mut().insert_full(term).0)
        }))
    }

    fn externalize_expression_term(&self, id: D::Id) -> Result<ExpressionTerm, Infallible> {
        let term = with_lowercase_tag(self.externalize_term(id)?);
        if let Some(lexical_forms) = &self.lexical_forms {
            lexical_forms.record(&term);
        }
        Ok(term.into())
    }

    fn externalize_term(&self, id: D::Id) -> Result<Term, Infallible> {
        self.monitor.step();
        Ok(match self.store.computed_term_number(id) {
            Some(index) => self.computed_terms.borrow()[index].clone(),
            None => self.store.term(id).into_owned(),
        })
    }
}
