//! The flags and setup shared by the commands that use the embedded store, which is quadrat's
//! triple store in a folder: `load`, `mirror`, `publish`, `drop`, `query`, `dump` and `follow`.

use super::exit::CommandError;
use super::flags::{ConfigFlags, LimitFlags};
use super::settings::CommandSettings;
use super::terminal;
use crate::graphs::OpenedStore;
use crate::graphs::publish::PublishTarget;
use crate::rdf::read::Tolerance;
use crate::source::Sources;
use clap::Args;
use oxigraph::model::NamedNode;
use std::path::PathBuf;
use std::sync::Arc;

/// The flags that choose the store, the config and the limits on requests.
#[derive(Args)]
pub(super) struct StoreFlags {
    /// The embedded store's folder [default: output/store]
    #[arg(long, value_name = "DIR")]
    store: Option<PathBuf>,
    #[command(flatten)]
    config: ConfigFlags,
    #[command(flatten)]
    limits: LimitFlags,
}

impl StoreFlags {
    /// Reads the config and starts a spinner. The store itself is not opened yet.
    pub fn context(&self) -> Result<StoreContext, CommandError> {
        let settings = CommandSettings::read_for_copying(&self.config)?;
        let folder = self.store.clone().unwrap_or_else(|| settings.output_path("/output/store"));
        Ok(StoreContext { sources: settings.open_sources(&self.limits)?, folder })
    }
}

/// The store's location, and the handle through which a command reads endpoints and files.
pub(super) struct StoreContext {
    pub sources: Arc<Sources>,
    pub folder: PathBuf,
}

impl StoreContext {
    /// Opens the external stores that `--to` names, each by a `triplestore.yaml` or a URL.
    pub fn external_stores(&self, names: &[PathBuf]) -> Result<Vec<PublishTarget>, CommandError> {
        let open =
            |name: &PathBuf| Ok(PublishTarget::open(name, &self.sources, terminal::show_activity)?);
        names.iter().map(open).collect()
    }

    /// Opens `file` for reading, or the store if there is no `file`. The triples of the file's
    /// default graph go into `graph`, or else into a graph named by the file's URL.
    pub async fn open_file_or_store(
        &self,
        file: Option<&str>,
        graph: Option<NamedNode>,
        tolerance: Tolerance,
    ) -> Result<OpenedStore, CommandError> {
        let Some(file) = file else { return Ok(OpenedStore::open(&self.folder)?) };
        let progress = terminal::show_activity;
        Ok(OpenedStore::open_or_load(
            &[file.into()],
            graph.as_ref(),
            &self.sources,
            tolerance,
            progress,
        )
        .await?)
    }
}
