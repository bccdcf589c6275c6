//! `quadrat merge`: combines the outputs of `quadrat run --shard I/N` into one index, and runs the
//! post rules, which are the rules that work on the entire index.

use super::exit::CommandError;
use super::flags::{ConfigFlags, PathFlags};
use super::run::{OutputFlags, RunFlags, finish_job, prepare_job, select_rules};
use super::run_display::RunProgress;
use super::settings::CommandSettings;
use crate::index::{self, Shards};
use crate::manifest::{Phase, RuleSet};
use clap::Args;
use std::path::PathBuf;
use std::sync::Arc;

#[derive(Args)]
pub(super) struct MergeFlags {
    /// The TriG file of each shard, which must have its .summary.json next to it
    #[arg(value_name = "RUN_OUTPUT", required = true)]
    shards: Vec<PathBuf>,
    /// Where to write the index, X.trig; X.summary.json and X.run/ go next to it
    #[arg(short, long, value_name = "FILE")]
    output: String,
    #[command(flatten)]
    outputs: OutputFlags,
    /// The shards' rule sets, if they have another path on this machine; may be repeated
    #[arg(long, value_name = "NAME|DIR")]
    rules: Vec<String>,
    /// The shards' post manifest, if it has another path on this machine
    #[arg(long, value_name = "FILE")]
    post: Option<String>,
    #[command(flatten)]
    common: ConfigFlags,
}

/// Merges the shards. The post rules default to those that shard 0 recorded, and so do the config,
/// the root and the URL mappings, if their paths exist on this machine.
pub(super) async fn run(flags: MergeFlags) -> Result<(), CommandError> {
    let shards =
        Shards::open(&flags.shards).map_err(|error| CommandError::Usage(error.to_string()))?;
    let recorded_options = shards.metadata().settings.clone();
    let recorded_paths = shards.metadata().locations.clone();
    let recorded_config =
        recorded_paths.config.filter(|file| file.is_file()).map(|file| file.display().to_string());
    let recorded_root = Some(recorded_paths.root).filter(|root| root.is_dir());
    let recorded_mappings = recorded_paths.map.into_iter().filter(|(_, path)| path.exists());
    let flags_name_rules = !flags.rules.is_empty() || flags.post.is_some();
    let run_flags = RunFlags {
        config: flags.common.config.or(recorded_config),
        paths: PathFlags {
            root: flags.common.paths.root.or(recorded_root),
            map: flags.common.paths.map.into_iter().chain(recorded_mappings).collect(),
        },
        output: Some(flags.output),
        outputs: flags.outputs,
        rules: flags.rules,
        post: flags.post,
        ..RunFlags::default()
    };
    let settings = CommandSettings::read(run_flags.config.as_deref(), &run_flags.paths)?;
    let post_manifests = match flags_name_rules {
        true => select_rules(&run_flags, &settings)?.roots(Phase::Post).to_vec(),
        false => recorded_paths.post,
    };
    let mut rules = RuleSet::default();
    post_manifests.into_iter().for_each(|manifest| rules.add_root(Phase::Post, manifest));
    let mut job = prepare_job(&run_flags, &settings, rules)?;
    job.options.infers = recorded_options.inference;
    job.options.keeps_traces = recorded_options.query_log;
    let result = index::merge(&job, shards, Arc::new(RunProgress)).await;
    finish_job(result, &job, &run_flags, &settings)
}
