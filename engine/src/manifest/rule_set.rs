//! Resolves the names that a user gives to `--rules` to root manifests: the files at which the
//! rules of each phase of a run start.

use super::plan::Plan;
use crate::source::{Locator, Sources};
use itertools::Itertools;
use std::path::Path;
use std::sync::Arc;

/// The part of a run that a rule belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Runs once, before any endpoint.
    Pre,
    /// Runs once for each endpoint.
    Main,
    /// Runs once at the end, on the entire index.
    Post,
}

impl Phase {
    pub const ALL: [Self; 3] = [Self::Pre, Self::Main, Self::Post];

    pub fn name(self) -> &'static str {
        match self {
            Self::Pre => "pre",
            Self::Main => "main",
            Self::Post => "post",
        }
    }

    /// The names that a folder's root manifest for this phase may have, in order of preference. The
    /// rule sets of the older indexer IndeGx use all of them.
    fn file_names(self) -> &'static [&'static str] {
        match self {
            Self::Pre => &["_pre_manifest.ttl", "pre/_manifest.ttl"],
            Self::Main => {
                &["_manifest.ttl", "manifest.ttl", "_rootManifest.ttl", "main/_manifest.ttl"]
            }
            Self::Post => &["_post_manifest.ttl", "_postRootManifest.ttl", "post/_manifest.ttl"],
        }
    }
}

/// The IRIs of the root manifests of each phase.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RuleSet([Vec<String>; 3]);

impl RuleSet {
    pub fn roots(&self, phase: Phase) -> &[String] {
        &self.0[phase as usize]
    }

    pub fn add_root(&mut self, phase: Phase, iri: String) {
        if !self.roots(phase).contains(&iri) {
            self.0[phase as usize].push(iri);
        }
    }

    /// Reads the plans of the three phases, in the order of [`Phase::ALL`].
    pub async fn load(&self, sources: &Sources) -> [Arc<Plan>; 3] {
        let mut plans: [Arc<Plan>; 3] = Default::default();
        for (phase, plan) in Phase::ALL.into_iter().zip(&mut plans) {
            *plan = Arc::new(Plan::load(self.roots(phase), phase, sources).await);
        }
        plans
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(Vec::is_empty)
    }

    /// These rules, or the built-in rule set `index` if there are none.
    pub fn or_default(mut self, locator: &Locator) -> Result<Self, RuleSetError> {
        if self.is_empty() {
            self.add("file:///rules/index", locator)?;
        }
        Ok(self)
    }

    /// Adds the root manifests of the folder `name`: a path, a `file:` IRI, or the name of a rule
    /// set that is under the root's `rules/` or is built in. If `name` is a file, it is the
    /// manifest of the phase that its name indicates, and by default of the main phase.
    pub fn add(&mut self, name: &str, locator: &Locator) -> Result<(), RuleSetError> {
        let as_path = Locator::iri_of_name(name);
        let as_rule_name = Locator::iri_of_path(&Path::new("/rules").join(name));
        for folder in [&as_path, &as_rule_name] {
            let root = |phase: Phase| {
                let mut iris = phase
                    .file_names()
                    .iter()
                    .map(|file| format!("{}/{file}", folder.trim_end_matches('/')));
                Some((phase, iris.find(|iri| locator.has_file(iri))?))
            };
            let roots = Phase::ALL.into_iter().filter_map(root).collect_vec();
            if !roots.is_empty() {
                for (phase, iri) in roots {
                    self.add_root(phase, iri);
                }
                return Ok(());
            }
        }
        if locator.has_file(&as_path) {
            let phase = [Phase::Pre, Phase::Post]
                .into_iter()
                .find(|phase| as_path.ends_with(phase.file_names()[0]));
            self.add_root(phase.unwrap_or(Phase::Main), as_path);
            return Ok(());
        }
        Err(match Path::new(name).is_dir() {
            true => RuleSetError::NoManifest(name.into()),
            false => RuleSetError::NotFound(name.into()),
        })
    }
}

/// The reason that a name which a user gave leads to no rules.
#[derive(Debug, thiserror::Error)]
pub enum RuleSetError {
    #[error("the folder {0} has no _manifest.ttl")]
    NoManifest(String),
    #[error("there is no rule folder {0}; those that ship are: {shipped}", shipped = Locator::built_in_rule_sets().join(", "))]
    NotFound(String),
}
