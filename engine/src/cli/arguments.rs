//! The command line.

use super::follow::FollowFlags;
use super::load::{DropFlags, LoadFlags, MirrorFlags, PublishFlags};
use super::query::{DumpFlags, QueryFlags};
use super::river::RiverFlags;
use super::serve::ServeFlags;
use crate::catalog::status::Condition;
use crate::index::Shard;
use crate::source::Locator;
use clap::builder::PossibleValuesParser;
use clap::{ArgAction, Args, Parser, Subcommand, ValueEnum};
use jiff::Timestamp;
use std::num::NonZeroUsize;
use std::path::PathBuf;

/// Runs SPARQL rules against every dataset of a DCAT catalog, and writes an index of what each
/// knowledge graph holds.
#[derive(Parser)]
#[command(name = "quadrat", version, max_term_width = 100)]
#[command(
    after_help = "Exit status: 0 the job was done (a dead endpoint is a finding), 1 it was not, \
    2 the arguments, config or rules are wrong."
)]
pub(super) struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Log more, such as each entry's verdict; twice, each query and retry
    #[arg(short, long, action = ArgAction::Count, global = true, help_heading = "Messages")]
    pub verbose: u8,
    /// Show no progress and no warnings
    #[arg(long, global = true, conflicts_with = "verbose", help_heading = "Messages")]
    pub quiet: bool,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Index the datasets of a catalog, by their endpoints or their dumps
    #[command(after_help = "Examples:
  quadrat run                                      the demo catalog, with no network
  quadrat run --endpoint http://localhost:8890/sparql --endpoint data.ttl.gz
  quadrat run --catalog catalog.ttl --rules index --rules my-rules/ -o output/mine.trig
  quadrat run --root ../IndeGx -c ../IndeGx/config/default.json")]
    Run(Box<Run>),
    /// Join the outputs of a run's shards, and run the post rules
    #[command(after_help = "The config, the root and the rules are by default those of shard 0.

Example:
  quadrat run --shard 0/2 -o shards/0.trig
  quadrat run --shard 1/2 -o shards/1.trig
  quadrat merge shards/*.trig -o output/index.trig")]
    Merge(Merge),
    /// Write, check and test rules
    #[command(subcommand)]
    Rules(Rules),
    /// List, refresh and watch catalogs of datasets
    #[command(subcommand)]
    Catalog(CatalogCommand),
    /// Write a static site from an index, a status file or both
    #[command(after_help = "Example:
  quadrat report output/index.trig output/status.ttl -o output/site")]
    Report(ReportFlags),
    /// Say what changed between two indexes
    #[command(after_help = "Example:
  quadrat diff yesterday.trig output/index.trig --format markdown")]
    Diff(DiffFlags),
    /// Load RDF into named graphs of the embedded store, with its provenance
    #[command(after_help = "Examples:
  quadrat load https://example.org/dump.nt.gz
  quadrat load part1.ttl part2.ttl --graph https://example.org/graph
  quadrat load sources/ --to triplestore.yaml")]
    Load(LoadFlags),
    /// Copy graphs from an endpoint, whole
    #[command(after_help = "Examples:
  quadrat mirror https://example.org/sparql
  quadrat mirror https://example.org/sparql https://example.org/graph --files copies/")]
    Mirror(MirrorFlags),
    /// Send the store's graphs, or a file's, to an outside store
    #[command(after_help = "Example:
  quadrat publish output/index.trig --graph https://example.org/index --to triplestore.yaml")]
    Publish(PublishFlags),
    /// Take graphs out of the embedded store
    #[command(after_help = "Example:
  quadrat drop https://example.org/graph")]
    Drop(DropFlags),
    /// Keep a replica of part of a dataset up to date from its changesets
    #[command(
        after_help = "The file names the targets. --store only holds the state of those that are endpoints.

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
    /// Answer a SPARQL query from the store, a file or an endpoint
    #[command(after_help = "Examples:
  quadrat query -q 'SELECT ?g (COUNT(*) AS ?n) { GRAPH ?g { ?s ?p ?o } } GROUP BY ?g'
  quadrat query output/index.trig --query-file classes.rq --format csv
  quadrat query --endpoint https://example.org/sparql --query-file all.rq -o all.csv")]
    Query(QueryFlags),
    /// Write the store's graphs, or a file's, as RDF
    #[command(after_help = "Example:
  quadrat dump --graph https://example.org/graph -o graph.nt.gz")]
    Dump(DumpFlags),
    /// Serve the store or an index: SPARQL, GraphQL and pages
    #[command(after_help = "With a token in QUADRAT_SERVE_TOKEN, /store takes writes.

Examples:
  quadrat serve                                       the store, at http://127.0.0.1:7800/
  quadrat serve output/index.trig output/status.ttl
  quadrat serve --bind 0.0.0.0:8080 --allow-origin '*' --mapping mine.graphql")]
    Serve(ServeFlags),
    /// Print a script that completes commands and flags in a shell
    #[command(after_help = "Examples:
  quadrat completions bash > ~/.local/share/bash-completion/completions/quadrat
  quadrat completions fish > ~/.config/fish/completions/quadrat.fish")]
    Completions { shell: clap_complete::Shell },
    /// Print the JSON Schema of the config, for an editor
    #[command(after_help = "Example:
  quadrat schema > config/schema.json")]
    Schema,
}

#[derive(Subcommand)]
pub(super) enum CatalogCommand {
    /// Print a catalog's entries, with their status if it is a status file
    #[command(after_help = "Examples:
  quadrat catalog list catalog/public.ttl
  quadrat catalog list output/status.ttl --status online --format csv")]
    List {
        /// DCAT, VoID or schema.org in any RDF syntax, a folder of those, a status file, a list of
        /// URLs or a CSV table, by path or URL
        file: String,
        #[arg(long, value_enum, default_value_t, ignore_case = true)]
        format: ListFormat,
        /// Only the entries with this status or condition; may be repeated
        #[arg(long, value_delimiter = ',', ignore_case = true, value_parser = states())]
        status: Vec<String>,
        /// Print the datasets that cannot be indexed, with the reasons
        #[arg(long, conflicts_with = "status")]
        skipped: bool,
        #[command(flatten)]
        common: Common,
    },
    /// Add the datasets that the config's `sources` list; with none, those of public registries
    #[command(after_help = "Examples:
  quadrat catalog refresh -o catalog/public.ttl
  quadrat catalog refresh -c my-sources.json -o catalog/mine.ttl")]
    Refresh {
        /// The catalog to bring up to date, in Turtle; what it already lists stays
        #[arg(short, long, value_name = "FILE")]
        output: String,
        #[command(flatten)]
        common: Common,
        #[command(flatten)]
        limits: Limits,
    },
    /// Check which endpoints and dumps are alive, and add the results to their history
    #[command(after_help = "Example:
  quadrat catalog status catalog.ttl -o output/status.ttl --timeout 30 --prometheus status.prom")]
    Status {
        /// The catalog, in any form that `catalog list` reads
        file: String,
        /// The status file, in Turtle, which holds the history and works as a catalog
        #[arg(short, long, value_name = "FILE")]
        output: String,
        /// Also write the results as JSON
        #[arg(long, value_name = "FILE")]
        json: Option<String>,
        /// Also write them in Prometheus's text format
        #[arg(long, value_name = "FILE")]
        prometheus: Option<String>,
        #[command(flatten)]
        common: Common,
        #[command(flatten)]
        limits: Limits,
    },
}

fn states() -> PossibleValuesParser {
    ["online", "offline"].into_iter().chain(Condition::all().map(Condition::name)).into()
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub(super) enum ListFormat {
    #[default]
    Table,
    Csv,
    Json,
    Prometheus,
}

#[derive(Args)]
pub(super) struct ReportFlags {
    /// What `run` and `catalog status` wrote, by path or URL
    #[arg(value_name = "FILE", required = true)]
    pub files: Vec<String>,
    /// The site's folder
    #[arg(short, long, value_name = "DIR")]
    pub output: PathBuf,
    /// What stands at the top of each page
    #[arg(long, default_value = super::report::DEFAULT_TITLE)]
    pub title: String,
}

#[derive(Args)]
pub(super) struct DiffFlags {
    /// The earlier index, by path or URL
    pub old: String,
    /// The later one
    pub new: String,
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    pub format: DiffFormat,
    /// Classes or properties to show in each list, or 0 for all; JSON always has all
    #[arg(long, value_name = "N", default_value_t = 20)]
    pub limit: usize,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub(super) enum DiffFormat {
    #[default]
    Text,
    #[value(alias = "md")]
    Markdown,
    Json,
}

/// The config, and where the files are.
#[derive(Args)]
pub(super) struct Common {
    /// A JSON config [default: config/default.json under the root, if it is there]
    #[arg(short, long, value_name = "CONFIG")]
    pub config: Option<String>,
    #[command(flatten)]
    pub places: Places,
}

#[derive(Subcommand)]
pub(super) enum Rules {
    /// Show the rule sets that ship
    #[command(after_help = "Example:
  quadrat rules list")]
    List,
    /// Make a rule folder with one rule and its test
    #[command(after_help = "Example:
  quadrat rules new my-rules")]
    New {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Find mistakes without running anything; exits with 2 if there is an error
    #[command(after_help = "Example:
  quadrat rules check my-rules")]
    Check {
        /// A rule folder, a folder of them, or a manifest
        #[arg(value_name = "DIR|FILE")]
        rules: String,
        #[command(flatten)]
        places: Places,
    },
    /// Show the order of the rules, and the queries that they would send
    #[command(after_help = "Example:
  quadrat rules explain index --mermaid")]
    Explain {
        /// A rule folder, a manifest, or a set that ships
        #[arg(value_name = "DIR|FILE")]
        rules: String,
        /// Draw the rules as a Mermaid flowchart
        #[arg(long)]
        mermaid: bool,
        /// What to show for $rawEndpointUrl; nothing is sent to it
        #[arg(long, value_name = "URL", default_value = "http://example.org/sparql")]
        endpoint: String,
        #[command(flatten)]
        places: Places,
    },
    /// Run the rules on each fixture in DIR/tests, and compare with what is expected
    #[command(after_help = "Example:
  quadrat rules test my-rules --bless")]
    Test {
        #[arg(value_name = "DIR")]
        rules: String,
        /// Write the results as the expected ones
        #[arg(long)]
        bless: bool,
        /// Apply OWL 2 RL inference before the post rules
        #[arg(long)]
        inference: bool,
        #[command(flatten)]
        places: Places,
    },
}

#[derive(Args, Default)]
pub(super) struct Run {
    /// A JSON config [default: config/default.json under the root, if it is there]
    #[arg(short, long, value_name = "CONFIG")]
    pub config: Option<String>,
    /// Where to write the TriG; X.summary.json and X.run/ go beside it [default: output/index.trig]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<String>,
    #[command(flatten)]
    pub outputs: Outputs,
    /// Go on with an interrupted run: ask only what has no answer yet
    #[arg(long, conflicts_with = "replay")]
    pub resume: bool,
    /// Run the rules on the answers of the last run, with no network
    #[arg(long)]
    pub replay: bool,
    /// The run's start, such as 2027-01-02T09:00:00Z; give all shards of a run the same
    #[arg(long, value_name = "TIME")]
    pub now: Option<Timestamp>,

    /// DCAT in any RDF syntax, a status file, a list of URLs or a CSV table, by path or URL
    #[arg(long, value_name = "FILE", conflicts_with = "endpoint", help_heading = "What to index")]
    pub catalog: Option<String>,
    /// An endpoint's URL, an RDF file, a folder or a store, in place of a catalog; may be repeated
    #[arg(long, value_name = "SOURCE", help_heading = "What to index")]
    pub endpoint: Vec<String>,
    /// Ask nothing of the endpoints that the catalog, a status file, says are offline
    #[arg(long, help_heading = "What to index")]
    pub skip_offline: bool,
    /// Index only part I of N, counted from 0, and leave the post rules to `quadrat merge`
    #[arg(long, value_name = "I/N", conflicts_with = "only", help_heading = "What to index")]
    pub shard: Option<Shard>,

    /// A rule set that ships, or a rule folder; may be repeated [default: index]
    #[arg(long, value_name = "NAME|DIR", help_heading = "Rules")]
    pub rules: Vec<String>,
    /// The manifest that runs once, first
    #[arg(long, value_name = "FILE", help_heading = "Rules")]
    pub pre: Option<String>,
    /// The manifest that runs for each entry
    #[arg(long, value_name = "FILE", help_heading = "Rules")]
    pub manifest: Option<String>,
    /// The manifest that runs once, on the whole index
    #[arg(long, value_name = "FILE", help_heading = "Rules")]
    pub post: Option<String>,
    /// Try one rule, with what it requires, and print what it wrote; no file is written
    #[arg(long, value_name = "RULE", conflicts_with_all = ["resume", "replay"], help_heading = "Rules")]
    pub only: Option<String>,
    /// Apply OWL 2 RL inference to the index before the post rules
    #[arg(long, help_heading = "Rules")]
    pub inference: bool,
    #[command(flatten, next_help_heading = "Rules")]
    pub places: Places,

    #[command(flatten)]
    pub limits: Limits,
    /// Time for one endpoint in all, after which it is partial [default: 3600]
    #[arg(long, value_name = "SECONDS", value_parser = positive, help_heading = "Limits")]
    pub endpoint_budget: Option<f64>,
}

/// What a run gives besides its index.
#[derive(Args, Default)]
pub(super) struct Outputs {
    /// Also write a report, X.report/index.html
    #[arg(long, overrides_with = "report")]
    pub report: bool,
    /// Also write the index to an Oxigraph store, X.run/store; it needs a build with RocksDB
    #[arg(long)]
    pub keep_store: bool,
    /// Exit with 1 unless every entry is complete, and the whole catalog was read
    #[arg(long)]
    pub strict: bool,
}

#[derive(Args)]
pub(super) struct Merge {
    /// The TriG file of each shard, with its summary beside it
    #[arg(value_name = "RUN_OUTPUT", required = true)]
    pub shards: Vec<PathBuf>,
    /// Where to write the TriG; X.summary.json and X.run/ go beside it
    #[arg(short, long, value_name = "FILE")]
    pub output: String,
    #[command(flatten)]
    pub outputs: Outputs,
    /// The shards' rule sets, if they lie elsewhere on this machine; may be repeated
    #[arg(long, value_name = "NAME|DIR")]
    pub rules: Vec<String>,
    /// The same for their post manifest
    #[arg(long, value_name = "FILE")]
    pub post: Option<String>,
    #[command(flatten)]
    pub common: Common,
}

/// How hard hosts are asked.
#[derive(Args, Default)]
pub(super) struct Limits {
    /// Time for one request, its body included [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = positive, help_heading = "Limits")]
    pub timeout: Option<f64>,
    /// Requests in flight on one host [default: 4]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    pub per_host: Option<NonZeroUsize>,
    /// Requests a second to one host [default: 25]
    #[arg(long, value_name = "PER_SECOND", value_parser = positive, help_heading = "Limits")]
    pub rate: Option<f64>,
}

/// Where the files are that configs and rules name.
#[derive(Args, Default)]
pub(super) struct Places {
    /// Where /rules, /input, /output, /config and /catalog are [default: the current directory]
    #[arg(long, value_name = "DIR")]
    pub root: Option<PathBuf>,
    /// Read the URLs that start with a prefix from a folder, or one URL from a file; may be repeated
    #[arg(long, value_name = "URL_PREFIX=DIR", value_parser = mapping)]
    pub map: Vec<(String, PathBuf)>,
}

impl Places {
    /// With `more` mappings, over which those of the flags win.
    pub fn locator(&self, more: Vec<(String, PathBuf)>) -> Result<Locator, super::Exit> {
        let root = self.root.clone().unwrap_or_default();
        if self.root.is_some() && !root.is_dir() {
            return Err(super::Exit::Usage(format!("{} is not a folder", root.display())));
        }
        match self.map.iter().find(|(_, copy)| !copy.exists()) {
            Some((_, copy)) => {
                Err(super::Exit::Usage(format!("--map: there is no {}", copy.display())))
            }
            None => Ok(Locator::new(root, [self.map.clone(), more].concat())),
        }
    }
}

/// The range in which a time in seconds or a rate is of any use.
pub(super) fn in_range(number: f64) -> Result<f64, String> {
    (1e-4..=1e8)
        .contains(&number)
        .then_some(number)
        .ok_or_else(|| "expected a number above 0, and at most 100000000".into())
}

pub(super) fn positive(text: &str) -> Result<f64, String> {
    in_range(text.parse().unwrap_or(f64::NAN))
}

fn mapping(text: &str) -> Result<(String, PathBuf), String> {
    let pair = text
        .rsplit_once('=')
        .filter(|(prefix, folder)| Locator::is_iri(prefix) && !folder.is_empty());
    pair.map(|(prefix, folder)| (prefix.into(), folder.into()))
        .ok_or_else(|| "expected URL_PREFIX=DIR".into())
}
