//! Integration tests. Most of them run the built `quadrat` program in a temporary folder, against
//! mock servers on loopback. `support` has the helpers that they share.

mod support;

mod architecture;
mod authoring;
mod catalogs;
mod chains;
mod completeness;
mod config;
mod damage;
mod datasets;
mod deploy;
mod dialect;
mod diff;
mod failures;
mod federation;
mod follow;
mod index_rules;
mod layouts;
mod leaks_and_losses;
mod library;
mod load;
mod manifests;
mod manual;
mod mirror;
mod politeness;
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
mod silent_servers;
mod status;
