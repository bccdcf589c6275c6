//! Tools for people who write rules: start a folder, check it, explain it, test it.

mod check;
mod explain;
mod fixtures;
mod layouts;
mod lints;
mod scaffold;

pub use check::{Checked, check};
pub use explain::{explain, mermaid};
pub use fixtures::{Fixture, Verdict, fixtures};
pub use scaffold::scaffold;
