//! A store as Oxigraph's evaluator sees it: which graphs make up the dataset, and the watch on
//! an evaluation's time and memory.

use super::evaluate::{Budget, EvaluationError};
use super::plan::ranks::Rank;
use super::quads::{DEFAULT_GRAPH, Dictionary, Id, IdQuad};
use super::spelling::Spelling;
use super::{Dialect, Store, meter};
use foldhash::HashMap;
use itertools::{Either, Itertools};
use oxigraph::model::{NamedNode, Term};
use spareval::{ExpressionTerm, InternalQuad, QueryableDataset};
use spargebra::algebra::QueryDataset;
use std::cell::{Cell, RefCell};
use std::convert::Infallible;
use std::time::Instant;

/// Steps between two looks at the clock.
const STRIDE: u32 = 64;

pub(super) struct View<'a> {
    store: &'a Store,
    dialect: Dialect,
    /// The graphs of `FROM` and of `FROM NAMED`, if the query has such clauses.
    from: Option<Vec<Id>>,
    from_named: Option<Vec<Id>>,
    /// Terms that the store lacks, numbered after its own.
    computed: RefCell<Dictionary>,
    /// What those of them that are predicates stand for.
    ranks: RefCell<HashMap<Id, Option<Rank>>>,
    spelling: Option<Spelling>,
    budget: Budget,
    started: Instant,
    held_at_start: isize,
    steps: Cell<u32>,
}

impl<'a> View<'a> {
    pub fn new(
        store: &'a Store,
        dialect: Dialect,
        dataset: Option<&QueryDataset>,
        budget: Budget,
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
            budget,
            started: Instant::now(),
            held_at_start: meter::held_by_this_thread(),
            steps: Cell::new(0),
        }
    }

    /// Ends the evaluation if it is over its budget.
    ///
    /// It unwinds, because the evaluator does not stop at an error: its joins, sorts and groups
    /// collect errors and carry on, and `EXISTS` takes one for a match.
    fn step(&self) {
        let steps = self.steps.get().wrapping_add(1);
        self.steps.set(steps);
        if !steps.is_multiple_of(STRIDE) {
            return;
        }
        let held = meter::held_by_this_thread().wrapping_sub(self.held_at_start);
        let error = if self.started.elapsed() > self.budget.time {
            EvaluationError::Time(self.budget.time)
        } else if usize::try_from(held).is_ok_and(|held| held > self.budget.bytes) {
            EvaluationError::Memory(self.budget.bytes)
        } else {
            return;
        };
        std::panic::resume_unwind(Box::new(error));
    }

    fn rank(&self, predicate: Id) -> Option<Rank> {
        let computed = predicate.checked_sub(self.store.next_id())?;
        let read = || Rank::of(&self.computed.borrow()[computed as usize], self.store);
        *self.ranks.borrow_mut().entry(predicate).or_insert_with(read)
    }

    fn is_named(&self, graph: Id) -> bool {
        match &self.from_named {
            Some(graphs) => graphs.contains(&graph),
            None => graph != DEFAULT_GRAPH || self.dialect == Dialect::Corese,
        }
    }

    fn is_listed(&self, graph: Id) -> bool {
        self.is_named(graph) && (self.from_named.is_some() || !self.store.is_hidden(graph))
    }

    fn is_in_default(&self, graph: Id) -> bool {
        match &self.from {
            Some(graphs) => graphs.contains(&graph),
            None => !self.store.is_hidden(graph),
        }
    }
}

impl<'a> QueryableDataset<'a> for &'a View<'a> {
    type InternalTerm = Id;
    type Error = Infallible;

    fn internal_quads_for_pattern(
        &self,
        subject: Option<&Id>,
        predicate: Option<&Id>,
        object: Option<&Id>,
        graph_name: Option<Option<&Id>>,
    ) -> impl Iterator<Item = Result<InternalQuad<Id>, Infallible>> + use<'a> {
        let view = *self;
        view.step();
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
                view.step();
                match graph_name {
                    Some(None) => view.is_in_default(graph),
                    Some(Some(_)) => view.is_named(graph),
                    None => view.is_listed(graph),
                }
            })
            .dedup_by(move |a: &IdQuad, b| in_union && a[..3] == b[..3])
            .map(move |[subject, predicate, object, graph]| {
                Ok(InternalQuad {
                    subject,
                    predicate,
                    object,
                    graph_name: (!in_union).then_some(graph),
                })
            })
    }

    fn internal_named_graphs(&self) -> impl Iterator<Item = Result<Id, Infallible>> + use<'a> {
        let view = *self;
        (view.store.graphs())
            .inspect(move |_| view.step())
            .filter(move |&graph| view.is_listed(graph))
            .map(Ok)
    }

    fn internalize_term(&self, term: Term) -> Result<Id, Infallible> {
        self.step();
        Ok(self.store.id(&term).unwrap_or_else(|| {
            self.store.next_id() + self.computed.borrow_mut().insert_full(term).0 as Id
        }))
    }

    fn externalize_expression_term(&self, id: Id) -> Result<ExpressionTerm, Infallible> {
        let term = self.externalize_term(id)?;
        self.spelling.iter().for_each(|spelling| spelling.note(&term));
        Ok(term.into())
    }

    fn externalize_term(&self, id: Id) -> Result<Term, Infallible> {
        self.step();
        Ok(match id.checked_sub(self.store.next_id()) {
            Some(computed) => self.computed.borrow()[computed as usize].clone(),
            None => self.store.term(id).clone(),
        })
    }
}
