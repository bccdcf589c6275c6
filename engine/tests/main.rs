//! Tests of the real program against servers on loopback.

mod support;

mod authoring;
mod catalogs;
mod completeness;
mod config;
mod dialect;
mod failures;
mod federation;
mod index_rules;
mod manifests;
mod politeness;
mod properties;
mod real_servers;
mod resume;
mod safety;
