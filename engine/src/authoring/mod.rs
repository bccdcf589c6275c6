//! The commands for people who write rules: `quadrat rules new` (`scaffold`), `rules check`
//! (`check`), `rules explain` (`explain`) and `rules test` (`fixtures`).

mod check;
mod explain;
mod fixtures;
mod layouts;
mod lints;
mod scaffold;

pub use check::check;
pub use explain::{explain, mermaid};
pub use fixtures::{FixtureResult, fixtures};
pub use scaffold::scaffold;
