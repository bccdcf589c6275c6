//! quadrat runs rules against every endpoint of a catalog, and writes an index of what each
//! knowledge graph holds.
//!
//! Each module uses only those listed before it. `docs/architecture.md` is the guide.
//! The library serves the `quadrat` program, and its interface changes freely.

pub mod system;

pub mod http;

pub mod rdf;

pub mod store;

pub mod sparql;

pub mod query;

pub mod source;

pub mod catalog;

pub mod federation;

pub mod manifest;

pub mod graphs;

pub mod index;

pub mod follow;

pub mod river;

pub mod authoring;

pub mod profile;

pub mod web;

pub mod server;

pub mod cli;
