//! Finds the root manifests of a rule folder.

use super::Plan;
use crate::source::{Locator, Sources};
use itertools::Itertools;
use std::path::Path;
use std::sync::Arc;

/// When rules run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Once, first.
    Pre,
    /// Once for each endpoint.
    Main,
    /// Once, on the whole index.
    Post,
}

impl Phase {
    pub const ALL: [Self; 3] = [Self::Pre, Self::Main, Self::Post];

    pub fn name(self) -> &'static str {
        ["pre", "main", "post"][self as usize]
    }

    /// Where a folder has its root manifest for this phase. IndeGx's sets use all of these.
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

    /// The plans of the three phases.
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

    /// These rules, or the rule set `index` if there are none.
    pub fn or_default(mut self, locator: &Locator) -> Result<Self, RuleSetError> {
        if self.is_empty() {
            self.add("file:///rules/index", locator)?;
        }
        Ok(self)
    }

    /// Adds the rules of a folder: a path, a `file:` IRI, or a name under the root's `rules/`
    /// or among those that ship. A file is the manifest of the phase that its name says, or of
    /// the main one.
    pub fn add(&mut self, name: &str, locator: &Locator) -> Result<(), RuleSetError> {
        let given = Locator::iri_of_name(name);
        let named = Locator::iri_of_path(&Path::new("/rules").join(name));
        for folder in [&given, &named] {
            let root = |phase: Phase| {
                let mut iris = phase
                    .file_names()
                    .iter()
                    .map(|file| format!("{}/{file}", folder.trim_end_matches('/')));
                Some((phase, iris.find(|iri| locator.has_file(iri))?))
            };
            let roots = Phase::ALL.into_iter().filter_map(root).collect_vec();
            if !roots.is_empty() {
                roots.into_iter().for_each(|(phase, iri)| self.add_root(phase, iri));
                return Ok(());
            }
        }
        if locator.has_file(&given) {
            let phase = [Phase::Pre, Phase::Post]
                .into_iter()
                .find(|phase| given.ends_with(phase.file_names()[0]));
            self.add_root(phase.unwrap_or(Phase::Main), given);
            return Ok(());
        }
        Err(match Path::new(name).is_dir() {
            true => RuleSetError::NoManifest(name.into()),
            false => RuleSetError::NotFound(name.into()),
        })
    }
}

/// Why the name that a user gave leads to no rules.
#[derive(Debug, thiserror::Error)]
pub enum RuleSetError {
    #[error("the folder {0} has no _manifest.ttl")]
    NoManifest(String),
    #[error("there is no rule folder {0}; those that ship are: {shipped}", shipped = Locator::shipped_rules().join(", "))]
    NotFound(String),
}
