//! Plans and evaluates SPARQL queries over a store, within a budget of time, rows and memory.

mod answer;
mod budget;
mod cancellation;
mod dialect;
mod error;
mod evaluate;
mod filter;
mod hooks;
mod lexical_form;
mod monitor;
mod plan;
mod sorting;
mod view;

pub use answer::{Answer, Format};
pub use budget::Budget;
pub use cancellation::Cancellation;
pub use dialect::{Dialect, coerces_argument};
pub use error::EvaluationError;
pub use evaluate::{Evaluation, Function};
pub use filter::Filter;
