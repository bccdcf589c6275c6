//! `quadrat merge`.

use super::arguments::{Merge, Places, Run};
use super::exit::Exit;
use super::settings::Setup;
use super::{run, terminal};
use crate::index::{self, Shards};
use crate::manifest::{Phase, RuleSet};
use std::sync::Arc;

/// What the flags leave open is as it was for shard 0.
pub(super) async fn run(flags: Merge) -> Result<(), Exit> {
    let shards = Shards::open(&flags.shards).map_err(|error| Exit::Usage(error.to_string()))?;
    let (terms, earlier) = (shards.stamp().terms.clone(), shards.stamp().whereabouts.clone());
    let names_rules = !flags.rules.is_empty() || flags.post.is_some();
    let config =
        earlier.config.filter(|file| file.is_file()).map(|file| file.display().to_string());
    let maps = earlier.map.into_iter().filter(|(_, copy)| copy.exists());
    let flags = Run {
        config: flags.common.config.or(config),
        places: Places {
            root: flags.common.places.root.or(Some(earlier.root).filter(|root| root.is_dir())),
            map: flags.common.places.map.into_iter().chain(maps).collect(),
        },
        output: Some(flags.output),
        outputs: flags.outputs,
        rules: flags.rules,
        post: flags.post,
        ..Run::default()
    };
    let setup = Setup::new(flags.config.as_deref(), &flags.places)?;
    let post = match names_rules {
        true => run::rules(&flags, &setup)?.roots(Phase::Post).to_vec(),
        false => earlier.post,
    };
    let mut rules = RuleSet::default();
    post.into_iter().for_each(|root| rules.add_root(Phase::Post, root));
    let mut job = run::start(&flags, &setup, rules)?;
    (job.options.infers, job.options.keeps_traces) = (terms.inference, terms.query_log);
    let done = index::merge(&job, shards, Arc::new(terminal::Bar)).await;
    run::end(done, &job, &flags, &setup)
}
