//! Plans and evaluates SPARQL queries over a local store, within a budget of time, rows and memory.
//!
//! [`Evaluation`] is the entry point. It rewrites and plans a query, and hands it to Oxigraph's
//! evaluator, `spareval`. Nothing here uses the network.

mod answer;
mod batch;
mod budget;
mod budget_checks;
mod cancellation;
mod dialect;
mod error;
mod evaluate;
mod filter;

mod lexical_form;
mod membership;
mod monitor;
mod plan;
mod sorting;
mod spill;
mod tables;
mod view;
mod view_term;

pub use answer::{Answer, AnswerFormat};
pub use budget::Budget;
pub use cancellation::Cancellation;
pub use dialect::{Dialect, coerces_argument};
pub use error::EvaluationError;
pub use evaluate::{CustomFunction, Evaluation};
pub use filter::Filter;
