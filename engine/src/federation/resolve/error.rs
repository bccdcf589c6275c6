//! The reasons why fetching the remote parts of a rule's pattern can stop early.

use crate::federation::fault::{Fault, FaultKind};

/// The most documents that one `xt:load`, or endpoints that one `SERVICE ?v`, may reach.
const MAX_ADDRESSES: usize = 10_000;

/// The reason why a pattern was not resolved.
pub enum ResolveError {
    Fault(Fault),
    /// The statement runs ahead of its turn, and its next step reads the index that rules write.
    NeedsIndex,
}

impl ResolveError {
    /// A fault that is blamed on the rule itself.
    pub(super) fn of_rule(kind: FaultKind, message: String) -> Self {
        Self::Fault(Fault::of_rule(kind, message))
    }

    /// The fault, for a caller that gave the resolver the index. Panics on `NeedsIndex`.
    pub fn into_fault(self) -> Fault {
        match self {
            Self::Fault(fault) => fault,
            Self::NeedsIndex => unreachable!("a resolver that has a store does not ask for one"),
        }
    }
}

/// Fails if `count` is more addresses than a rule may contact at once.
pub(super) fn check_address_count(count: usize) -> Result<(), ResolveError> {
    if count <= MAX_ADDRESSES {
        return Ok(());
    }
    Err(ResolveError::of_rule(
        FaultKind::Runaway,
        format!("it would contact {count} addresses, and the limit is {MAX_ADDRESSES}"),
    ))
}
