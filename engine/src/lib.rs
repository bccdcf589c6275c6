//! quadrat runs rules against every endpoint of a catalog, and writes an index of what each
//! knowledge graph holds.
//!
//! Each module uses only those listed before it. `docs/architecture.md` is the guide.
//! The library serves the `quadrat` program, and its interface changes freely.

pub mod http;
pub mod store;

pub mod source;
pub mod sparql;

pub mod catalog;
pub mod federation;
pub mod manifest;

pub mod index;
pub mod sync;

pub mod authoring;
pub mod digest;
pub mod search;

pub mod web;

pub mod server;

pub mod cli;
