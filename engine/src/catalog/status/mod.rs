//! `quadrat catalog status`: checks which endpoints and dumps of a catalog are online, and keeps
//! the history of all checks in a *status file*. The report and the server's pages read that file
//! too.

mod check;
mod condition;
mod file;
mod history;
mod model;
mod target;

pub use condition::Condition;
pub use history::CheckTally;
pub use model::{MonitoredAddress, Status, WINDOWS};
