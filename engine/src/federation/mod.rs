//! Executes a rule's query or update, which may have `SERVICE` parts.
//!
//! The part of a query that feeds a `SERVICE` is evaluated, the remote rows are fetched, and a
//! table of them takes the place of the `SERVICE`. What is left at the end is a local query. So no
//! thread ever waits on the network.

mod call;
mod context;
mod corese;
mod document_cache;
mod execute;
mod fault;
mod load;
mod resolve;
mod template;
mod third_parties;

pub use context::{ExecutionContext, INDEX_ENDPOINT};
pub use corese::is_corese_function;
pub use execute::{StatementOutcome, prefetch, run_action, run_test, run_test_without_index};
pub use fault::{Fault, FaultKind, Party};
