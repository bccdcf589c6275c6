//! Tools for people who write rules: start a folder, check it, explain it, test it.

mod check;
mod explain;
mod fixtures;
mod layouts;
mod lints;
mod scaffold;

pub use check::check;
pub use explain::{explain, mermaid};
pub use fixtures::{Verdict, fixtures};
pub use scaffold::scaffold;
