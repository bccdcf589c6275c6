//! Tests of the real program against servers on loopback.

mod support;

mod authoring;
mod catalogs;
mod completeness;
mod config;
mod datasets;
mod deploy;
mod dialect;
mod diff;
mod failures;
mod federation;
mod follow;
mod index_rules;
mod load;
mod manifests;
mod manual;
mod mirror;
mod planning;
mod politeness;
mod properties;
mod publish;
mod query;
mod real_servers;
mod refresh;
mod report;
mod resume;
mod river;
mod safety;
mod serve;
mod shards;
mod status;
