//! The `SERVICE` bodies of a rule: cutting them out of its text, analysing them, and filling in the
//! values that are sent with them.

mod analysis;
mod body;
mod extract;
mod inputs;

pub use body::ServiceBody;
pub(super) use extract::extract_services;
