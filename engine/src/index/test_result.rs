//! Classifies the outcome of a rule's *test*: the `ASK` queries that decide whether the rule's
//! on-success or its on-failure list runs.

use crate::federation::{Fault, Party, StatementOutcome};
use crate::source::FailureKind;

/// The result of one query of a test. A test's result is the greatest of its queries' results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum TestResult {
    /// The answer is false, the endpoint does not support the query, or a third party does not
    /// answer.
    Failed,
    /// There is no complete answer, so neither list runs.
    Unknown,
    Passed,
}

impl TestResult {
    /// Classifies the `outcome` of one query by its answer, or by its first fault.
    pub fn of(outcome: &StatementOutcome) -> Self {
        match outcome.faults.first() {
            None if outcome.is_false_ask => Self::Failed,
            None => Self::Passed,
            Some(Fault { party: Party::Third(_), kind, .. })
                if *kind != FailureKind::NotRecorded =>
            {
                Self::Failed
            }
            Some(Fault { party: Party::IndexedSource, kind, .. })
                if *kind == FailureKind::Unsupported =>
            {
                Self::Failed
            }
            Some(_) => Self::Unknown,
        }
    }
}
