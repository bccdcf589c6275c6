//! Combines a command's flags with its JSON config, into the settings for HTTP and for reading
//! sources (endpoints, dumps and stores). Flags override the config.

use super::config::{Config, Positive};
use super::exit::CommandError;
use super::flags::{ConfigFlags, LimitFlags, PathFlags};
use super::terminal;
use crate::http::{self, Client, Retries};
use crate::source::{
    DocumentLocation, Journal, JournalMode, Locator, NamedBy, SourceSettings, Sources,
};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

/// The delay between requests in every stock config of IndeGx, the older indexer whose files
/// quadrat reads. The delay has no effect in IndeGx, so this value counts as unset.
const INDEGX_STOCK_DELAY_MILLISECONDS: u32 = 1000;

/// A command's config, with the resolver for the paths and URLs in it.
pub(super) struct CommandSettings {
    pub config: Config,
    pub locator: Locator,
    /// Warnings from reading the config, such as an unknown key.
    warnings: Vec<String>,
    /// Whether the command keeps the results of its queries as data, as `mirror` does.
    copies_data: bool,
}

impl CommandSettings {
    /// Reads the config `config_name`, or else `config/default.json` under the root if it exists.
    pub fn read(config_name: Option<&str>, paths: &PathFlags) -> Result<Self, CommandError> {
        let locator = paths.locator(Vec::new())?;
        let file = match config_name {
            Some(name) => Some(config_path(name, &locator)),
            None => Some(locator.root().join("config/default.json")).filter(|file| file.exists()),
        };
        let (config, warnings) = match file {
            Some(file) => Config::read(&file).map_err(CommandError::Usage)?,
            None => Default::default(),
        };
        let mut settings = Self { config, locator, warnings, copies_data: false };
        let mappings = (settings.config.map.iter())
            .map(|(prefix, folder)| (prefix.clone(), settings.input_path(folder)))
            .collect();
        settings.locator = paths.locator(mappings)?;
        Ok(settings)
    }

    /// Reads the config for a command that copies whole graphs, and starts a spinner. Such a
    /// command gets far higher default limits on rows and time than an indexing run.
    pub fn read_for_copying(flags: &ConfigFlags) -> Result<Self, CommandError> {
        let mut settings = Self::read(flags.config.as_deref(), &flags.paths)?;
        settings.config.max_rows.get_or_insert(NonZeroUsize::new(50_000_000).expect("not 0"));
        settings.config.endpoint_budget.get_or_insert(Positive(7.0 * 86_400.0));
        terminal::start_spinner();
        Ok(Self { copies_data: true, ..settings })
    }

    /// Returns the default settings, for a command that reads no config.
    pub fn without_config() -> Result<Self, CommandError> {
        Ok(Self {
            config: Config::default(),
            locator: PathFlags::default().locator(Vec::new())?,
            warnings: Vec::new(),
            copies_data: false,
        })
    }

    pub fn log_config_warnings(&self) {
        self.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    }

    /// Returns a usage error that names the config file.
    pub fn config_error(&self, message: impl std::fmt::Display) -> CommandError {
        CommandError::Usage(format!("{}: {message}", self.config.file.display()))
    }

    /// Resolves an input path from the config: under the root first, and then next to the config.
    fn input_path(&self, path: &Path) -> PathBuf {
        let under_root = self.locator.path(path);
        let next_to_config = self.config.file.with_file_name(path);
        if !under_root.exists() && next_to_config.exists() { next_to_config } else { under_root }
    }

    /// Resolves an input path or URL from the config to an IRI.
    pub fn input_iri(&self, name: &str) -> String {
        let path = Path::new(name);
        if path.is_relative() && !Locator::is_iri(name) {
            Locator::iri_of_path(&self.input_path(path))
        } else {
            Locator::iri_of_name(name)
        }
    }

    /// Resolves an output path or `file:` IRI from the config. A relative path is under the root.
    pub fn output_path(&self, name: &str) -> PathBuf {
        let path = url::Url::parse(name).ok().and_then(|url| url.to_file_path().ok());
        self.locator.path(&path.unwrap_or_else(|| name.into()))
    }

    /// Resolves an output from a flag. A `file:` IRI is resolved as in the config, and a path is
    /// used as it is.
    pub fn flag_output_path(&self, name: &str) -> PathBuf {
        if Locator::is_iri(name) { self.output_path(name) } else { name.into() }
    }

    pub fn http_settings(&self, flags: &LimitFlags) -> http::Settings {
        let config = &self.config;
        let default = http::Settings::default();
        let mut hosts = config.hosts.clone();
        for host in hosts.values_mut() {
            host.ca_bundle = host.ca_bundle.take().map(|path| self.input_path(&path));
            // A flag can lower a limit that the config sets for one host, but cannot raise it.
            host.per_host = host.per_host.map(|limit| limit.min(flags.per_host.unwrap_or(limit)));
            host.rate = host.rate.map(|rate| rate.min(flags.rate.unwrap_or(rate)));
        }
        let timeout = flags.timeout.map(Positive).or(config.default_query_timeout);
        let per_host = flags.per_host.or(config.per_host);
        http::Settings {
            timeout: timeout.map_or(default.timeout, Positive::seconds),
            per_host: per_host.map_or(default.per_host, NonZeroUsize::get),
            rate: flags.rate.or(config.rate.map(|Positive(rate)| rate)).unwrap_or(default.rate),
            total: config.max_concurrent_queries.map(NonZeroUsize::get),
            retries: config.retries.map_or(default.retries, u32::from),
            max_answer_bytes: (config.max_answer_size)
                .map_or(default.max_answer_bytes, Positive::mebibytes),
            contact: config.contact.clone(),
            hosts,
            ..default
        }
    }

    /// Returns the settings for reading sources. `endpoint_budget` is the flag, in seconds.
    pub fn source_settings(&self, endpoint_budget: Option<f64>) -> SourceSettings {
        let config = &self.config;
        let default = SourceSettings::default();
        let milliseconds = |count: u32| Duration::from_millis(count.into());
        let delay = (config.delay_milliseconds)
            .filter(|&delay| delay != INDEGX_STOCK_DELAY_MILLISECONDS && delay > 0);
        let budget = endpoint_budget.map(Positive).or(config.endpoint_budget);
        SourceSettings {
            request_interval: delay.map(milliseconds),
            exact_floats: self.copies_data,
            system_graphs: config.system_graphs.iter().map(|graph| graph.0.clone()).collect(),
            data_graphs: config.data_graphs.iter().map(|graph| graph.0.clone()).collect(),
            budget: budget.map_or(default.budget, Positive::seconds),
            max_rows: config.max_rows.map_or(default.max_rows, NonZeroUsize::get),
            max_dump_bytes: config.max_dump_size.map(|size| u64::from(size) << 20),
            file_retries: Retries {
                times: config.nb_fetch_retries,
                delay: config.milliseconds_between_retries.map(milliseconds),
            },
            ..default
        }
    }

    /// Logs the config's warnings, and returns the handle through which a command reads endpoints
    /// and files. Responses go to a temporary journal, so they cannot be resumed or replayed.
    pub fn open_sources(&self, limits: &LimitFlags) -> Result<Arc<Sources>, CommandError> {
        self.open_sources_with(self.http_settings(limits))
    }

    /// Like [`Self::open_sources`], for a command that adjusts the HTTP settings.
    pub fn open_sources_with(&self, http: http::Settings) -> Result<Arc<Sources>, CommandError> {
        self.log_config_warnings();
        let client = Client::new(http).map_err(|error| self.config_error(error))?;
        let journal = Journal::temporary(JournalMode::Fresh)
            .map_err(|error| CommandError::Failed(format!("cannot start: {error}")))?;
        Ok(Sources::new(client, journal, self.locator.clone(), self.source_settings(None)))
    }
}

/// Resolves the value of `--config`. IndeGx's scripts give the path in their container, such as
/// `/config/default.json`, so a path that does not exist is also looked for under the root.
fn config_path(name: &str, locator: &Locator) -> PathBuf {
    match locator.locate(&Locator::iri_of_name(name), NamedBy::User) {
        Ok(DocumentLocation::File(path))
            if Locator::is_iri(name) || !Path::new(name).exists() && path.exists() =>
        {
            path
        }
        _ => name.into(),
    }
}
