//! The `quadrat` program: reads the arguments and the config, runs a command, shows its progress
//! and chooses the exit status. No other module prints.

// From the command line to the exit status.
mod arguments;
mod exit;
mod program;

// One file for each command, with its flags.
mod catalog;
mod diff;
mod drop;
mod dump;
mod follow;
mod load;
mod merge;
mod mirror;
mod publish;
mod query;
mod report;
mod river;
mod rules;
mod run;
mod serve;

// Flags and settings that several commands share.
mod config;
mod flags;
mod import;
mod provenance;
mod settings;
mod store;

// Output that several commands share.
mod diagnostics;
mod graph_results;
mod output;
mod run_display;
mod terminal;

pub use program::{command, main};
