//! A store as Oxigraph's evaluator sees it: which graphs make up the dataset.

use super::dialect::Dialect;
use super::lexical_form::Spelling;
use super::monitor::Monitor;
use super::plan::ranks::Rank;
use crate::rdf::Dictionary;
use crate::rdf::terms::with_plain_tag;
use crate::store::Dataset;
use foldhash::HashMap;
use itertools::{Either, Itertools};
use oxigraph::model::{NamedNode, Term};
use spareval::{ExpressionTerm, InternalQuad, QueryableDataset};
use spargebra::algebra::QueryDataset;
use std::cell::RefCell;
use std::convert::Infallible;

type Ranks<Id> = HashMap<Id, Option<Rank<Id>>>;

pub(super) struct View<'a, D: Dataset> {
    store: &'a D,
    dialect: Dialect,
    /// The graphs of `FROM` and of `FROM NAMED`, if the query has such clauses.
    from: Option<Vec<D::Id>>,
    from_named: Option<Vec<D::Id>>,
    /// Terms that the store lacks, numbered after its own.
    computed: RefCell<Dictionary>,
    /// What those of them that are predicates stand for.
    ranks: RefCell<Ranks<D::Id>>,
    spelling: Option<Spelling>,
    watch: &'a Monitor,
}

impl<'a, D: Dataset> View<'a, D> {
    pub fn new(
        store: &'a D,
        dialect: Dialect,
        dataset: Option<&QueryDataset>,
        watch: &'a Monitor,
        spelling: Option<Spelling>,
    ) -> Self {
        let ids = |names: &Vec<NamedNode>| {
            (names.iter()).filter_map(|name| store.id(&name.clone().into())).collect()
        };
        Self {
            store,
            dialect,
            from: dataset.map(|dataset| ids(&dataset.default)),
            from_named: dataset.and_then(|dataset| dataset.named.as_ref().map(ids)),
            computed: RefCell::default(),
            ranks: RefCell::default(),
            spelling,
            watch,
        }
    }

    fn rank(&self, predicate: D::Id) -> Option<Rank<D::Id>> {
        let computed = self.store.spare_number(predicate)?;
        let read = || Rank::of(&self.computed.borrow()[computed], self.store);
        *self.ranks.borrow_mut().entry(predicate).or_insert_with(read)
    }

    fn is_named(&self, graph: D::Id) -> bool {
        match &self.from_named {
            Some(graphs) => graphs.contains(&graph),
            None => !self.store.is_unnamed(graph) || self.dialect == Dialect::Corese,
        }
    }

    pub fn is_listed(&self, graph: D::Id) -> bool {
        self.is_named(graph) && (self.from_named.is_some() || !self.store.is_hidden(graph))
    }

    fn is_in_default(&self, graph: D::Id) -> bool {
        match &self.from {
            Some(graphs) => graphs.contains(&graph),
            None => !self.store.is_hidden(graph),
        }
    }
}

impl<'a, D: Dataset> QueryableDataset<'a> for &'a View<'a, D> {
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
        view.watch.step();
        let graph_name = graph_name.map(|graph| graph.copied());
        let graph = match (graph_name, view.from.as_deref()) {
            (Some(None), Some(&[only])) => Some(only),
            _ => graph_name.flatten(),
        };
        let in_union = graph_name == Some(None);
        let pattern = [subject.copied(), predicate.copied(), object.copied(), graph];
        let quads = match predicate.and_then(|&id| view.rank(id)) {
            Some(rank) => Either::Left(rank.scan(view.store, pattern)),
            None => Either::Right(view.store.scan(pattern)),
        };
        quads
            .filter(move |&[.., graph]| {
                view.watch.step();
                match graph_name {
                    Some(None) => view.is_in_default(graph),
                    Some(Some(_)) => view.is_named(graph),
                    None => view.is_listed(graph),
                }
            })
            .dedup_by(move |a: &[D::Id; 4], b| in_union && a[..3] == b[..3])
            .map(move |[subject, predicate, object, graph]| {
                Ok(InternalQuad {
                    subject,
                    predicate,
                    object,
                    graph_name: (!in_union).then_some(graph),
                })
            })
    }

    fn internal_named_graphs(
        &self,
    ) -> impl Iterator<Item = Result<D::Id, Infallible>> + use<'a, D> {
        let view = *self;
        (view.store.graphs())
            .inspect(move |_| view.watch.step())
            .filter(move |&graph| view.is_listed(graph))
            .map(Ok)
    }

    fn internalize_term(&self, term: Term) -> Result<D::Id, Infallible> {
        self.watch.step();
        Ok(self
            .store
            .id(&term)
            .unwrap_or_else(|| self.store.spare_id(self.computed.borrow_mut().insert_full(term).0)))
    }

    fn externalize_expression_term(&self, id: D::Id) -> Result<ExpressionTerm, Infallible> {
        let term = with_plain_tag(self.externalize_term(id)?);
        self.spelling.iter().for_each(|spelling| spelling.note(&term));
        Ok(term.into())
    }

    fn externalize_term(&self, id: D::Id) -> Result<Term, Infallible> {
        self.watch.step();
        Ok(match self.store.spare_number(id) {
            Some(computed) => self.computed.borrow()[computed].clone(),
            None => self.store.term(id).into_owned(),
        })
    }
}
