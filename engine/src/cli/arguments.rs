//! The top level of the command line: the global flags, and the list of commands with their
//! examples. Each command's flags are in that command's file. Doc comments are the `--help` text.

use super::catalog::CatalogCommand;
use super::diff::DiffFlags;
use super::drop::DropFlags;
use super::dump::DumpFlags;
use super::follow::FollowFlags;
use super::load::LoadFlags;
use super::merge::MergeFlags;
use super::mirror::MirrorFlags;
use super::publish::PublishFlags;
use super::query::QueryFlags;
use super::report::ReportFlags;
use super::river::RiverFlags;
use super::rules::RulesCommand;
use super::run::RunFlags;
use super::serve::ServeFlags;
use clap::{ArgAction, Parser, Subcommand};

/// Runs SPARQL rules against every dataset of a DCAT catalog, and writes an index of what each
/// knowledge graph holds.
#[derive(Parser)]
#[command(name = "quadrat", version, max_term_width = 100)]
#[command(
    after_help = "Exit status: 0 if the job finished (a dead endpoint is recorded, and does not \
    fail the job), 1 if it failed, 2 if the arguments, the config or the rules are invalid."
)]
pub(super) struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Log more, such as each entry's verdict; -vv also logs each query and retry
    #[arg(short, long, action = ArgAction::Count, global = true, help_heading = "Messages")]
    pub verbose: u8,
    /// Show no progress and no warnings
    #[arg(long, global = true, conflicts_with = "verbose", help_heading = "Messages")]
    pub quiet: bool,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Index the datasets of a catalog, from their endpoints or their dumps
    #[command(after_help = "Examples:
  quadrat run                                      index the demo catalog, offline
  quadrat run --endpoint http://localhost:8890/sparql --endpoint data.ttl.gz
  quadrat run --catalog catalog.ttl --rules index --rules my-rules/ -o output/mine.trig
  quadrat run --root ../IndeGx -c ../IndeGx/config/default.json")]
    Run(Box<RunFlags>),
    /// Combine the outputs of a run's shards, and run the post rules
    #[command(after_help = "The config, the root and the rules default to those of shard 0.

Example:
  quadrat run --shard 0/2 -o shards/0.trig
  quadrat run --shard 1/2 -o shards/1.trig
  quadrat merge shards/*.trig -o output/index.trig")]
    Merge(MergeFlags),
    /// Write, check and test rules
    #[command(subcommand)]
    Rules(RulesCommand),
    /// List and refresh catalogs of datasets, and check which datasets are online
    #[command(subcommand)]
    Catalog(CatalogCommand),
    /// Write a static website from an index, a status file or both
    #[command(after_help = "Example:
  quadrat report output/index.trig output/status.ttl -o output/site")]
    Report(ReportFlags),
    /// List what changed between two indexes
    #[command(after_help = "Example:
  quadrat diff yesterday.trig output/index.trig --format markdown")]
    Diff(DiffFlags),
    /// Load RDF into named graphs of the embedded store, with its provenance
    #[command(after_help = "Examples:
  quadrat load https://example.org/dump.nt.gz
  quadrat load part1.ttl part2.ttl --graph https://example.org/graph
  quadrat load sources/ --to triplestore.yaml")]
    Load(LoadFlags),
    /// Copy complete graphs from a SPARQL endpoint
    #[command(after_help = "Examples:
  quadrat mirror https://example.org/sparql
  quadrat mirror https://example.org/sparql https://example.org/graph --files copies/")]
    Mirror(MirrorFlags),
    /// Send the graphs of the embedded store or of a file to an external triple store
    #[command(after_help = "Example:
  quadrat publish output/index.trig --graph https://example.org/index --to triplestore.yaml")]
    Publish(PublishFlags),
    /// Delete graphs from the embedded store
    #[command(after_help = "Example:
  quadrat drop https://example.org/graph")]
    Drop(DropFlags),
    /// Keep a replica of part of a dataset up to date from its changesets
    #[command(
        after_help = "The interest file names the targets. --store only holds the saved state of targets that are endpoints.

Examples:
  quadrat follow interest.ttl --once --seed dump.nt.gz --from 2015-01-01-00-000000
  quadrat follow interest.ttl --poll 60 --output-feed output/feed
  quadrat follow interest.ttl --status"
    )]
    Follow(FollowFlags),
    /// Harvest RDF into OpenSearch or Elasticsearch, one document for each subject
    #[command(after_help = "Examples:
  quadrat river config/river.json --print
  quadrat river my-river.json --to http://localhost:9200")]
    River(RiverFlags),
    /// Run a SPARQL query on the embedded store, a file or an endpoint
    #[command(after_help = "Examples:
  quadrat query -q 'SELECT ?g (COUNT(*) AS ?n) { GRAPH ?g { ?s ?p ?o } } GROUP BY ?g'
  quadrat query output/index.trig --query-file classes.rq --format csv
  quadrat query --endpoint https://example.org/sparql --query-file all.rq -o all.csv")]
    Query(QueryFlags),
    /// Export the graphs of the embedded store or of a file as RDF
    #[command(after_help = "Example:
  quadrat dump --graph https://example.org/graph -o graph.nt.gz")]
    Dump(DumpFlags),
    /// Serve the embedded store or RDF files as a SPARQL endpoint, a GraphQL API and web pages
    #[command(
        after_help = "If QUADRAT_SERVE_TOKEN is set, /store accepts writes from clients that send that Bearer token.

Examples:
  quadrat serve                                       the store, at http://127.0.0.1:7800/
  quadrat serve output/index.trig output/status.ttl
  quadrat serve --bind 0.0.0.0:8080 --allow-origin '*' --mapping mine.graphql"
    )]
    Serve(ServeFlags),
    /// Print a script that completes commands and flags in a shell
    #[command(after_help = "Examples:
  quadrat completions bash > ~/.local/share/bash-completion/completions/quadrat
  quadrat completions fish > ~/.config/fish/completions/quadrat.fish")]
    Completions { shell: clap_complete::Shell },
    /// Print the JSON Schema of the config, for completion in an editor
    #[command(after_help = "Example:
  quadrat schema > config/schema.json")]
    Schema,
}
