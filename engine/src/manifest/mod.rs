//! Reads folders of rules into a validated [`Plan`], for `quadrat run` and `quadrat rules`.
//!
//! Rules are written in Turtle, in the W3C's test manifest vocabulary. A *manifest* lists entries
//! and other manifests. An *entry* has an optional SPARQL test, and lists of what runs on success
//! and on failure. An *action* is a SPARQL update. All three are *assets*. Each mistake in them
//! becomes a [`Diagnostic`] with its position in a file.

mod build;
mod diagnostic;
mod files;
mod json;
mod only;
mod origin;
mod plan;
mod query;
mod rule_set;
mod standalone;
pub mod vocabulary;

pub use diagnostic::{Diagnostic, Severity};
pub use plan::{Action, Asset, AssetId, Plan, Role, Test};
pub use query::Query;
pub use rule_set::{Phase, RuleSet, RuleSetError};
