//! Presents a store to Oxigraph's evaluator as the RDF dataset of one query.
//!
//! The view decides which graphs are the default and the named graphs, and gives ids to the terms
//! that the query computes. Each access also counts as a step towards the next check of the query's
//! budget.

use super::budget::bytes_of_computed;
use super::dialect::Dialect;
use super::lexical_form::LexicalForms;
use super::monitor::Monitor;
use super::plan::value_sets::{TrimmedPredicate, is_trimmed_predicate};
use super::view_term::{HeldTerm, ViewTerm};
use crate::rdf::Dictionary;
use crate::rdf::terms::with_lowercase_tag;
use crate::store::Dataset;
use foldhash::HashMap;
use itertools::{Either, Itertools};
use oxigraph::model::{NamedNode, Term};
use spareval::{ExpressionTerm, InternalQuad, QueryableDataset};
use spargebra::algebra::QueryDataset;
use std::cell::{Cell, RefCell};
use std::convert::Infallible;
use std::marker::PhantomData;

type TrimmedPredicates<Id> = HashMap<Id, Option<TrimmedPredicate<Id>>>;

/// In a large query, computed terms get ids until they take this much memory. Tests take little, so
/// that they meet terms of both kinds.
const MAX_COMPUTED_BYTES: usize = if cfg!(test) { 1 << 10 } else { 32 << 20 };

/// The most terms whose ids are remembered.
const MAX_RECENT_IDS: usize = 1 << 14;

/// A store, as one evaluation sees it.
pub(super) struct DatasetView<'a, D: Dataset, T> {
    store: &'a D,
    dialect: Dialect,
    /// The graphs of `FROM`, if the query names its dataset.
    from: Option<Vec<D::Id>>,
    /// The graphs of `FROM NAMED`, if the query names its dataset.
    from_named: Option<Vec<D::Id>>,
    /// The terms that the query uses and the store lacks. Their ids follow the store's.
    computed_terms: RefCell<Dictionary>,
    computed_bytes: Cell<usize>,
    /// The ids that were last searched for in the store. Only a large query remembers them.
    recent_ids: RefCell<HashMap<Term, D::Id>>,
    /// A cache for [`Self::trimmed_predicate`].
    trimmed_predicates: RefCell<TrimmedPredicates<D::Id>>,
    /// Is told each term that an expression reads, so that `STR` can see its lexical form.
    lexical_forms: Option<LexicalForms>,
    monitor: &'a Monitor,
    held_terms: PhantomData<T>,
}

impl<'a, D: Dataset, T: HeldTerm> DatasetView<'a, D, T> {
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
            computed_bytes: Cell::new(0),
            recent_ids: RefCell::default(),
            trimmed_predicates: RefCell::default(),
            lexical_forms,
            monitor,
            held_terms: PhantomData,
        }
    }

    /// The id of `term` in the store, or else the term.
    fn stored_id(&self, term: Term) -> Result<D::Id, Term> {
        if T::NEW.is_none() {
            return self.store.id(&term).ok_or(term);
        }
        let mut recent = self.recent_ids.borrow_mut();
        if let Some(&id) = recent.get(&term) {
            return Ok(id);
        }
        let Some(id) = self.store.id(&term) else { return Err(term) };
        if recent.len() == MAX_RECENT_IDS {
            recent.clear();
        }
        recent.insert(term, id);
        Ok(id)
    }

    /// Decodes `predicate`, if it is an IRI that the planner made up to mean a real predicate
    /// without each subject's least and greatest values.
    fn trimmed_predicate(&self, predicate: D::Id) -> Option<TrimmedPredicate<D::Id>> {
        let index = self.store.computed_term_number(predicate)?;
        let decode =
            || TrimmedPredicate::decode(self.computed_terms.borrow().get_index(index)?, self.store);
        *self.trimmed_predicates.borrow_mut().entry(predicate).or_insert_with(decode)
    }

    /// The quads that match a pattern. For `graph_name`, `Some(None)` is the default graph, and `None`
    /// is every named graph.
    fn quads(
        &'a self,
        [subject, predicate, object]: [Option<D::Id>; 3],
        graph_name: Option<Option<D::Id>>,
    ) -> impl Iterator<Item = InternalQuad<ViewTerm<D::Id, T>>> {
        let graph = match (graph_name, self.from.as_deref()) {
            (Some(None), Some(&[only])) => Some(only),
            _ => graph_name.flatten(),
        };
        let reads_default_graph = graph_name == Some(None);
        let pattern = [subject, predicate, object, graph];
        let quads = match predicate.and_then(|id| self.trimmed_predicate(id)) {
            Some(trimmed) => Either::Left(trimmed.scan(self.store, pattern)),
            None => Either::Right(self.store.scan(pattern)),
        };
        quads
            .filter(move |&[.., graph]| {
                self.monitor.step();
                match graph_name {
                    Some(None) => self.is_in_default(graph),
                    Some(Some(_)) => self.is_named(graph),
                    None => self.is_enumerated(graph),
                }
            })
            // The default graph is a union, so a triple that several graphs hold counts once.
            .dedup_by(move |a: &[D::Id; 4], b| reads_default_graph && a[..3] == b[..3])
            .map(move |[subject, predicate, object, graph]| InternalQuad {
                subject: ViewTerm::Id(subject),
                predicate: ViewTerm::Id(predicate),
                object: ViewTerm::Id(object),
                graph_name: (!reads_default_graph).then_some(ViewTerm::Id(graph)),
            })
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

impl<'a, D: Dataset, T: HeldTerm> QueryableDataset<'a> for &'a DatasetView<'a, D, T> {
    type InternalTerm = ViewTerm<D::Id, T>;
    type Error = Infallible;

    fn internal_quads_for_pattern(
        &self,
        subject: Option<&Self::InternalTerm>,
        predicate: Option<&Self::InternalTerm>,
        object: Option<&Self::InternalTerm>,
        graph_name: Option<Option<&Self::InternalTerm>>,
    ) -> impl Iterator<Item = Result<InternalQuad<ViewTerm<D::Id, T>>, Infallible>> + use<'a, D, T>
    {
        self.monitor.step();
        // A term without an id matches nothing, and so does an id that no term has.
        let id = |term: &Self::InternalTerm| match term {
            ViewTerm::Id(id) => *id,
            ViewTerm::Held(_) => self.store.computed_term_id(self.computed_terms.borrow().len()),
        };
        let triple = [subject, predicate, object].map(|term| term.map(id));
        self.quads(triple, graph_name.map(|graph| graph.map(id))).map(Ok)
    }

    fn internal_named_graphs(
        &self,
    ) -> impl Iterator<Item = Result<ViewTerm<D::Id, T>, Infallible>> + use<'a, D, T> {
        let view = *self;
        (view.store.graphs())
            .inspect(move |_| view.monitor.step())
            .filter(move |&graph| view.is_enumerated(graph))
            .map(|graph| Ok(ViewTerm::Id(graph)))
    }

    fn internalize_term(&self, term: Term) -> Result<Self::InternalTerm, Infallible> {
        self.monitor.step();
        let mut computed = self.computed_terms.borrow_mut();
        if T::NEW.is_some()
            && let Some(number) = computed.get_index_of(&term)
        {
            return Ok(ViewTerm::Id(self.store.computed_term_id(number)));
        }
        let term = match self.stored_id(term) {
            Ok(id) => return Ok(ViewTerm::Id(id)),
            Err(term) => term,
        };
        if let Some(hold) = T::NEW {
            if self.computed_bytes.get() >= MAX_COMPUTED_BYTES && !is_trimmed_predicate(&term) {
                return Ok(ViewTerm::Held(hold(term)));
            }
            self.computed_bytes.update(|bytes| bytes + bytes_of_computed(&term));
        }
        Ok(ViewTerm::Id(self.store.computed_term_id(computed.insert_full(term).0)))
    }

    fn externalize_expression_term(
        &self,
        term: Self::InternalTerm,
    ) -> Result<ExpressionTerm, Infallible> {
        let term = with_lowercase_tag(self.externalize_term(term)?);
        if let Some(lexical_forms) = &self.lexical_forms {
            lexical_forms.record(&term);
        }
        Ok(term.into())
    }

    fn externalize_term(&self, term: Self::InternalTerm) -> Result<Term, Infallible> {
        self.monitor.step();
        Ok(match term {
            ViewTerm::Held(term) => term.into_term(),
            ViewTerm::Id(id) => match self.store.computed_term_number(id) {
                Some(index) => self.computed_terms.borrow()[index].clone(),
                None => self.store.term(id).into_owned(),
            },
        })
    }
}
