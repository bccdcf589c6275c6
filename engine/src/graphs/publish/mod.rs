//! Sends graphs to a remote triple store, for `publish` and `load --to`.

mod chunks;
mod settings;
mod target;
mod vendor;

pub use target::PublishTarget;
