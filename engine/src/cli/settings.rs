//! What the commands that send requests take from their flags and their config. Flags win.

use super::arguments::{Common, Limits, Places};
use super::config::{Config, Positive};
use super::exit::Exit;
use crate::http::{self, Client, Retries};
use crate::source::{Journal, JournalMode, Locator, NamedBy, Place, SourceSettings, Sources};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

/// Every stock config of IndeGx has this delay, and there it spaces nothing.
const STOCK_DELAY: u32 = 1000;

/// A config, and where the files are that it names.
pub(super) struct Setup {
    pub config: Config,
    pub locator: Locator,
    pub warnings: Vec<String>,
    pub copies: bool,
}

impl Setup {
    /// With the config `name`, or else the root's default one, if there is one.
    pub fn new(name: Option<&str>, places: &Places) -> Result<Self, Exit> {
        let locator = places.locator(Vec::new())?;
        let file = match name {
            // IndeGx's scripts name a config by its path in the container.
            Some(name) => Some(match locator.place(&Locator::iri_of_name(name), NamedBy::User) {
                Ok(Place::File(path))
                    if Locator::is_iri(name) || !Path::new(name).exists() && path.exists() =>
                {
                    path
                }
                _ => name.into(),
            }),
            None => Some(locator.root().join("config/default.json")).filter(|own| own.exists()),
        };
        let read = file.map(|file| Config::read(&file)).transpose().map_err(Exit::Usage)?;
        let (config, warnings) = read.unwrap_or_default();
        let bare = Self { config, locator, warnings, copies: false };
        let maps =
            bare.config.map.iter().map(|(prefix, folder)| (prefix.clone(), bare.path(folder)));
        Ok(Self { locator: places.locator(maps.collect())?, ..bare })
    }

    /// A copy is as large and takes as long as it must, unless the config bounds it. A spinner starts.
    pub fn for_copies(common: &Common) -> Result<Self, Exit> {
        let mut setup = Self::new(common.config.as_deref(), &common.places)?;
        setup.config.max_rows.get_or_insert(NonZeroUsize::new(50_000_000).expect("not 0"));
        setup.config.endpoint_budget.get_or_insert(Positive(7.0 * 86_400.0));
        super::terminal::count_to(0, "");
        Ok(Self { copies: true, ..setup })
    }

    /// A mistake in the config.
    pub fn wrong(&self, message: impl std::fmt::Display) -> Exit {
        Exit::Usage(format!("{}: {message}", self.config.file.display()))
    }

    /// A relative path in a config is looked for under the root, and then beside the config.
    fn path(&self, path: &Path) -> PathBuf {
        let (under_root, beside) = (self.locator.path(path), self.config.file.with_file_name(path));
        if !under_root.exists() && beside.exists() { beside } else { under_root }
    }

    /// The IRI of something that the config names.
    pub fn iri(&self, name: &str) -> String {
        match Path::new(name) {
            path if path.is_relative() && !Locator::is_iri(name) => {
                Locator::iri_of_path(&self.path(path))
            }
            _ => Locator::iri_of_name(name),
        }
    }

    /// Where a config's path or a `file:` IRI leads, for a file that is to be written.
    pub fn output_path(&self, name: &str) -> PathBuf {
        let path = url::Url::parse(name).ok().and_then(|url| url.to_file_path().ok());
        self.locator.path(&path.unwrap_or_else(|| name.into()))
    }

    /// The same for a flag.
    pub fn flag_output(&self, name: &str) -> PathBuf {
        if Locator::is_iri(name) { self.output_path(name) } else { name.into() }
    }

    pub fn http(&self, flags: &Limits) -> http::Settings {
        let (config, usual) = (&self.config, http::Settings::default());
        let mut hosts = config.hosts.clone();
        for host in hosts.values_mut() {
            host.ca_bundle = host.ca_bundle.take().map(|path| self.path(&path));
            // A flag is a ceiling for the hosts that have limits of their own too.
            host.per_host = host.per_host.map(|own| own.min(flags.per_host.unwrap_or(own)));
            host.rate = host.rate.map(|own| own.min(flags.rate.unwrap_or(own)));
        }
        let timeout = flags.timeout.map(Positive).or(config.default_query_timeout);
        http::Settings {
            timeout: timeout.map_or(usual.timeout, Positive::seconds),
            per_host: flags.per_host.or(config.per_host).map_or(usual.per_host, NonZeroUsize::get),
            rate: flags.rate.or(config.rate.map(|rate| rate.0)).unwrap_or(usual.rate),
            total: config.max_concurrent_queries.map(NonZeroUsize::get),
            retries: config.retries.map_or(usual.retries, u32::from),
            max_answer_bytes: (config.max_answer_size)
                .map_or(usual.max_answer_bytes, Positive::mebibytes),
            contact: config.contact.clone(),
            hosts,
            ..usual
        }
    }

    pub fn sources(&self, endpoint_budget: Option<f64>) -> SourceSettings {
        let (config, usual) = (&self.config, SourceSettings::default());
        let milliseconds = |count: u32| Duration::from_millis(count.into());
        let delay = config.delay_milliseconds.filter(|&delay| delay != STOCK_DELAY && delay > 0);
        let budget = endpoint_budget.map(Positive).or(config.endpoint_budget);
        SourceSettings {
            spacing: delay.map(milliseconds),
            copies: self.copies,
            system_graphs: config.system_graphs.iter().map(|graph| graph.0.clone()).collect(),
            data_graphs: config.data_graphs.iter().map(|graph| graph.0.clone()).collect(),
            budget: budget.map_or(usual.budget, Positive::seconds),
            max_rows: config.max_rows.map_or(usual.max_rows, NonZeroUsize::get),
            max_dump_bytes: (config.max_dump_size)
                .map_or(usual.max_dump_bytes, |size| u64::from(size) << 20),
            file_retries: Retries {
                times: config.nb_fetch_retries,
                delay: config.milliseconds_between_retries.map(milliseconds),
            },
            ..usual
        }
    }

    /// Sources for a command that keeps no journal. The config's warnings are shown.
    pub fn connect(&self, settings: http::Settings) -> Result<Arc<Sources>, Exit> {
        self.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        let client = Client::new(settings).map_err(|error| self.wrong(error))?;
        let journal = Journal::temporary(JournalMode::Fresh)
            .map_err(|error| Exit::Failed(format!("cannot start: {error}")))?;
        Ok(Sources::new(client, journal, self.locator.clone(), self.sources(None)))
    }
}
