//! The benchmark. It times the real program against servers on loopback, and prints a Markdown
//! table. Run it with `cargo bench`; `cargo bench -- --help` lists the options.

#[path = "../tests/support/mod.rs"]
#[expect(dead_code, unused_imports, reason = "the tests use the rest")]
mod support;

mod files;
mod follow;
mod graphs;
mod measure;
mod mock_hosts;
mod river;
mod runs;
mod serve;

use clap::Parser;
use std::path::PathBuf;

#[derive(Parser)]
struct Flags {
    /// Run only the groups with these names: index, indegx, status, file, graphs, many-graphs,
    /// aggregates, follow, river, serve, catalog
    groups: Vec<String>,
    /// The data that each mock host serves, as Turtle or N-Triples [default: generated]
    #[arg(long, value_name = "FILE")]
    data: Option<PathBuf>,
    /// A checkout of IndeGx, whose rule sets the group `indegx` runs
    #[arg(long, value_name = "DIR")]
    indegx: Option<PathBuf>,
    /// A shell command to time beside `index` on 1 and 20 hosts. It finds the hosts in the DCAT
    /// file $CATALOG, and in $ENDPOINTS, one on each line
    #[arg(long, value_name = "COMMAND")]
    peer: Option<String>,
    /// An RDF file that the group `file` indexes, and `aggregates` queries. Repeat the flag for several files
    #[arg(long, value_name = "FILE")]
    dump: Vec<PathBuf>,
    /// A shell command to time beside `index` on each `--dump`. It finds the file in $DUMP
    #[arg(long, value_name = "COMMAND")]
    dump_peer: Option<String>,
    /// Add the runs that take minutes: 10 million triples, and holistic_indexing on 20 hosts
    #[arg(long)]
    large: bool,
    /// Ignored; `cargo bench` always passes this flag
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() {
    measure::run_as_meter_if_requested();
    let flags = Flags::parse();
    let wants =
        |group: &str| flags.groups.is_empty() || flags.groups.iter().any(|name| name == group);
    rlimit::increase_nofile_limit(1 << 16).unwrap();
    let data = match &flags.data {
        Some(file) => std::fs::read_to_string(file).unwrap(),
        None => support::data::random_dataset(300, 1),
    };
    measure::print_header();
    if wants("index") {
        runs::index(&data, flags.peer.as_deref());
    }
    if let Some(checkout) = flags.indegx.filter(|_| wants("indegx")) {
        runs::indegx(&data, &checkout.canonicalize().unwrap(), flags.large);
    }
    if wants("status") {
        runs::status(&data);
    }
    if wants("file") {
        for dump in &flags.dump {
            files::index_dump(&dump.canonicalize().unwrap(), flags.dump_peer.as_deref());
        }
        files::index(if flags.large { 1_000_000 } else { 100_000 });
    }
    if wants("graphs") {
        graphs::run(if flags.large { 1_000_000 } else { 100_000 });
    }
    if wants("many-graphs") {
        graphs::many_graphs();
    }
    if wants("aggregates") {
        flags.dump.iter().for_each(|dump| graphs::aggregates(&dump.canonicalize().unwrap()));
    }
    if wants("follow") {
        follow::run(if flags.large { 1_000_000 } else { 100_000 });
    }
    if wants("river") {
        river::run(100_000);
    }
    if wants("serve") {
        serve::run(if flags.large { 10_000_000 } else { 1_000_000 });
    }
    if wants("catalog") {
        files::catalogs();
    }
}
