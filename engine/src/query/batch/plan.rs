//! The plan by which a part of a query is evaluated in batches.
//!
//! A *row* is an array of term ids, with one *slot* for each variable and each intermediate value
//! of the whole plan. Rows flow from the leaves of a [`Node`] tree, through steps, into an
//! [`Aggregation`].

use crate::rdf::Id;
use spargebra::algebra::Expression;

/// The position of a value in a row.
pub(super) type Slot = usize;

/// In a slot: the variable is unbound, or its expression gave an error.
pub(super) const UNBOUND: Id = Id::MAX;

/// The most values in the key of an aggregation.
pub(super) const MAX_KEY_LENGTH: usize = 7;
/// The most inputs of one expression.
pub(super) const MAX_INPUTS: usize = 4;

/// A source of rows.
pub(super) enum Node {
    /// One row in which nothing is bound.
    Unit,
    /// The rows of `VALUES`, each with a value for each of the slots.
    Values(Vec<Slot>, Vec<Vec<Id>>),
    Union(Box<Node>, Box<Node>),
    /// The result of an aggregation, and the slots that its columns go to.
    Aggregated(Box<Aggregation>, Vec<Slot>),
    /// The rows of a node, after a step.
    Then(Box<Node>, Step),
}

impl Node {
    pub fn then(self, step: Step) -> Self {
        Self::Then(self.into(), step)
    }
}

/// What is done with each row.
pub(super) enum Step {
    /// Looks a triple pattern up, with the row's values for its variables.
    Lookup(Lookup),
    /// Like a lookup, in the result of a subquery.
    Probe(Box<Probe>),
    /// Keeps the rows in which the slot holds `true`.
    Filter(Slot),
    Copy {
        from: Slot,
        to: Slot,
    },
    /// Like `Copy` in the rows in which the slot `test` holds this boolean. In others, `to` is unbound.
    CopyIf {
        test: (Slot, bool),
        from: Slot,
        to: Slot,
    },
    /// Sets `to` to whether the term in `of` is of the kind that this byte of the encoding stands
    /// for. With `None`, the kind is any literal.
    IsKind {
        kind: Option<u8>,
        of: Slot,
        to: Slot,
    },
    /// Sets `to` to the value of the plan's function with this index.
    Apply {
        function: usize,
        inputs: Vec<Slot>,
        to: Slot,
    },
}

/// One place of a triple pattern, or its graph.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    Term(Id),
    /// A variable that every row has bound.
    Bound(Slot),
    /// A variable that is bound by the match, unless a row has a value for it.
    Free(Slot),
    /// For the graph: the union of all graphs.
    AnyGraph,
}

pub(super) struct Lookup {
    /// Subject, predicate, object and graph.
    pub places: [Place; 4],
    pub kind: LookupKind,
}

/// The rows of `table` match a row if they start with its values for the slots in `on`.
pub(super) struct Probe {
    /// Its keys are the values to match and then those for `to`. Its one measure is `Copies`.
    pub table: Aggregation,
    pub on: Vec<Slot>,
    pub to: Vec<Slot>,
    pub kind: LookupKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LookupKind {
    /// Gives a row for each match.
    Join,
    /// Like `Join`, but keeps a row that has no match.
    Optional,
    /// Keeps each row once if it has a match or, with `false`, if it has none.
    Exists(bool),
}

impl LookupKind {
    /// Whether a row goes on as it is.
    pub fn keeps_row(self, has_match: bool) -> bool {
        match self {
            Self::Join => false,
            Self::Optional => !has_match,
            Self::Exists(is_wanted) => has_match == is_wanted,
        }
    }
}

/// A function of a few terms, whose values are remembered.
#[derive(PartialEq, Eq)]
pub(super) enum Function {
    Lang,
    Datatype,
    /// An expression for Oxigraph's evaluator, in which the inputs are called `?0`, `?1` and so on.
    Expression(Expression),
}

/// Groups the rows of `input` by the slots in `keys`. The result has a row for each group: its keys
/// and then its measures. With no measures, this is `DISTINCT`.
pub(super) struct Aggregation {
    pub input: Node,
    pub keys: Vec<Slot>,
    pub measures: Vec<Measure>,
}

#[derive(Clone, Copy)]
pub(super) enum Measure {
    /// `COUNT(*)`
    Rows,
    /// The number of rows itself, and not the id of a literal.
    Copies,
    /// `COUNT(?v)`
    Values(Slot),
    /// `COUNT(DISTINCT ?v)`
    DistinctValues(Slot),
    /// `MIN(STR(?v))` with `Less`, and `MAX(STR(?v))` with `Greater`.
    ExtremeText(Slot, std::cmp::Ordering),
}

/// What a plan gives.
pub(super) enum Root {
    Groups(Aggregation),
    /// The values of some slots in the first so many rows of a node that has one leaf.
    FirstRows(Node, Vec<Slot>, usize),
}

impl Root {
    /// The number of columns by whose ids the result is sorted.
    pub fn key_count(&self) -> usize {
        match self {
            Self::Groups(aggregation) => aggregation.keys.len(),
            Self::FirstRows(..) => 0,
        }
    }
}

/// A compiled part of a query.
pub(super) struct Plan {
    pub root: Root,
    /// The number of slots in a row.
    pub width: usize,
    pub functions: Vec<Function>,
}
