//! The flags and value parsers that several commands share. The doc comments of the fields are the
//! `--help` text.

use super::exit::CommandError;
use crate::rdf::terms::parse_user_iri;
use crate::source::Locator;
use clap::Args;
use oxigraph::model::NamedNode;
use std::num::NonZeroUsize;
use std::path::PathBuf;

/// The flags that choose the config file, and say how its paths are resolved.
#[derive(Args)]
pub(super) struct ConfigFlags {
    /// A JSON config [default: config/default.json under the root, if it exists]
    #[arg(short, long, value_name = "CONFIG")]
    pub config: Option<String>,
    #[command(flatten)]
    pub paths: PathFlags,
}

/// The flags that limit HTTP requests.
#[derive(Args, Default)]
pub(super) struct LimitFlags {
    /// The time limit for one request, including its response's body [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = parse_positive, help_heading = "Limits")]
    pub timeout: Option<f64>,
    /// The most concurrent requests to one host [default: 4]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    pub per_host: Option<NonZeroUsize>,
    /// The most requests a second to one host [default: 25]
    #[arg(long, value_name = "PER_SECOND", value_parser = parse_positive, help_heading = "Limits")]
    pub rate: Option<f64>,
}

/// The flags that say where to find the files that configs and rules name.
#[derive(Args, Default)]
pub(super) struct PathFlags {
    /// The folder that holds /rules, /input, /output, /config and /catalog [default: the current
    /// directory]
    #[arg(long, value_name = "DIR")]
    pub root: Option<PathBuf>,
    /// Read the URLs that start with a prefix from a folder, or one URL from a file; may be
    /// repeated
    #[arg(long, value_name = "URL_PREFIX=DIR", value_parser = parse_url_mapping)]
    pub map: Vec<(String, PathBuf)>,
}

impl PathFlags {
    /// Returns the resolver of paths and URLs for these flags. `--map` overrides `extra_mappings`.
    /// Fails if a flag names a path that does not exist.
    pub fn locator(&self, extra_mappings: Vec<(String, PathBuf)>) -> Result<Locator, CommandError> {
        let root = self.root.clone().unwrap_or_default();
        if self.root.is_some() && !root.is_dir() {
            return Err(CommandError::Usage(format!("{} is not a folder", root.display())));
        }
        if let Some((_, missing)) = self.map.iter().find(|(_, path)| !path.exists()) {
            return Err(CommandError::Usage(format!("--map: there is no {}", missing.display())));
        }
        Ok(Locator::new(root, [self.map.clone(), extra_mappings].concat()))
    }
}

/// Accepts `number` if it is in the range that is useful for a time in seconds, a rate or a size.
pub(super) fn validate_positive(number: f64) -> Result<f64, String> {
    (1e-4..=1e8)
        .contains(&number)
        .then_some(number)
        .ok_or_else(|| "expected a number above 0, and at most 100000000".into())
}

pub(super) fn parse_positive(text: &str) -> Result<f64, String> {
    validate_positive(text.parse().unwrap_or(f64::NAN))
}

/// Parses an absolute IRI, with or without angle brackets.
pub(super) fn parse_iri(text: &str) -> Result<NamedNode, String> {
    parse_user_iri(text).map_err(|error| format!("not an IRI ({error})"))
}

fn parse_url_mapping(text: &str) -> Result<(String, PathBuf), String> {
    match text.rsplit_once('=') {
        Some((prefix, path)) if Locator::is_iri(prefix) && !path.is_empty() => {
            Ok((prefix.into(), path.into()))
        }
        _ => Err("expected URL_PREFIX=DIR".into()),
    }
}
