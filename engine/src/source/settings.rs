//! The limits and options that apply to every source: an endpoint, a dump or a store.

use crate::http::Retries;
use crate::sparql::DataGraphs;
use oxigraph::model::NamedNode;
use std::path::PathBuf;
use std::time::Duration;

/// Limits and options for each source. They come from flags and the config.
#[derive(Clone, Debug)]
pub struct SourceSettings {
    /// The minimum time between two requests to one endpoint.
    pub request_interval: Option<Duration>,
    /// The total time that one endpoint gets.
    pub budget: Duration,
    /// The most rows in one result, over all its pages.
    pub max_rows: usize,
    /// How the download of a manifest or a catalog is retried.
    pub file_retries: Retries,
    /// The largest size of a downloaded file, after decompression.
    pub max_file_bytes: u64,
    /// The largest total size of one dataset's dumps on the web, after decompression. With 0, no
    /// dump is fetched. With `None`, the limit is what the disk can hold.
    pub max_dump_bytes: Option<u64>,
    /// Treat every document on the web as missing.
    pub offline: bool,
    /// Send a query to Virtuoso again if it rounded floats, to get all their digits. This is for
    /// commands that keep results as data.
    pub exact_floats: bool,
    /// The folder that a run writes to. It is skipped when a folder around it is read.
    pub output_folder: Option<PathBuf>,
    /// Graphs that never count as a source's data.
    pub system_graphs: Vec<NamedNode>,
    /// Graphs that always count as data, even if they look like a server's settings.
    pub data_graphs: Vec<NamedNode>,
    /// Makes local files imitate a server that keeps its data in these graphs, for rule tests.
    pub simulated_layout: Option<DataGraphs>,
}

impl Default for SourceSettings {
    fn default() -> Self {
        Self {
            request_interval: None,
            budget: Duration::from_secs(3600),
            max_rows: 2_000_000,
            file_retries: Retries::default(),
            max_file_bytes: 1 << 30,
            max_dump_bytes: None,
            offline: false,
            exact_floats: false,
            output_folder: None,
            system_graphs: Vec::new(),
            data_graphs: Vec::new(),
            simulated_layout: None,
        }
    }
}
