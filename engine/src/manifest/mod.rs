//! Rule folders to a checked plan, with the positions of all faults.

mod build;
mod diagnostic;
mod files;
mod json;
mod only;
mod query;
mod rule_set;
mod survey;
pub mod vocabulary;

pub use diagnostic::{Diagnostic, Severity, SourceFile};
pub use query::Query;
pub use rule_set::{Phase, RuleSet, RuleSetError};

use crate::source::Sources;
use std::sync::Arc;
use std::time::Duration;

/// The number of an asset in its [`Plan`].
pub type AssetId = usize;

/// The rules of one phase.
#[derive(Debug, Default)]
pub struct Plan {
    pub roots: Vec<AssetId>,
    pub assets: Vec<Asset>,
    /// What is wrong or odd. A [`Severity::Fatal`] one means that the plan must not run.
    pub diagnostics: Vec<Diagnostic>,
    /// The files that were read.
    pub files: Vec<Arc<SourceFile>>,
}

/// A manifest, an entry or an action. It runs at most once for each endpoint and phase.
#[derive(Debug)]
pub struct Asset {
    /// For a blank node, its parent's IRI with a fragment.
    pub iri: String,
    pub title: Option<String>,
    /// Assets that run first, whatever comes of them.
    pub required: Vec<AssetId>,
    pub role: Role,
}

#[derive(Debug)]
pub enum Role {
    Manifest {
        entries: Vec<AssetId>,
        includes: Vec<AssetId>,
        /// What runs after all the manifests of its phase.
        finally: Vec<AssetId>,
        /// It can run on the dataset's dump when the endpoint is dead or too slow.
        accepts_dump: bool,
    },
    Entry {
        /// Without one, the entry passes.
        test: Option<Test>,
        on_success: Vec<AssetId>,
        on_failure: Vec<AssetId>,
    },
    Action(Action),
    /// It could not be read, and a diagnostic says why.
    Broken,
}

#[derive(Debug)]
pub struct Test {
    /// One that passes is enough.
    pub queries: Vec<Query>,
    /// If it fails, figures disagree and the endpoint is partial.
    pub is_check: bool,
    pub descriptions: Vec<String>,
}

#[derive(Debug, Default)]
pub struct Action {
    pub updates: Vec<Query>,
    /// In place of the endpoint, for `$rawEndpointUrl`.
    pub endpoint: Option<oxigraph::model::NamedNode>,
    pub timeout: Option<Duration>,
    pub page_size: Option<usize>,
    pub batch_size: Option<usize>,
    /// Assets that run if the action gets no whole answer from the endpoint.
    pub fallback: Vec<AssetId>,
}

impl Asset {
    pub fn queries(&self) -> &[Query] {
        match &self.role {
            Role::Entry { test: Some(test), .. } => &test.queries,
            Role::Action(action) => &action.updates,
            _ => &[],
        }
    }

    /// The assets that it may lead to, in the order in which they would run.
    pub fn next(&self) -> Vec<AssetId> {
        let lists: &[&[AssetId]] = match &self.role {
            Role::Manifest { entries, includes, finally, .. } => &[entries, includes, finally],
            Role::Entry { on_success, on_failure, .. } => &[on_success, on_failure],
            Role::Action(action) => &[&action.fallback],
            Role::Broken => &[],
        };
        [&self.required[..], &lists.concat()].concat()
    }
}

impl Plan {
    /// Reads the manifests `roots`, and all that they lead to. Every query is parsed.
    pub async fn load(roots: &[String], phase: Phase, sources: &Sources) -> Self {
        let files = files::Files::read(roots, sources).await;
        tokio::task::block_in_place(|| build::build(&files, roots, phase))
    }

    /// What an index calls the rule `iri`. A file is named as if its rule set lay in `/rules`, so
    /// that the folders of this machine stay private.
    pub fn public_iri(&self, iri: &str) -> String {
        const RULES: &str = "file:///rules/";
        if !iri.starts_with("file:") || iri.starts_with(RULES) {
            return crate::http::without_secrets(iri);
        }
        let above_folder = |iri: &str| {
            let file = iri.split('#').next()?;
            file.rmatch_indices('/').nth(1).map(|(at, _)| file[..=at].to_owned())
        };
        let of_roots = self.roots.iter().filter_map(|&root| above_folder(&self.assets[root].iri));
        let private =
            of_roots.filter(|folder| iri.starts_with(folder)).max().or_else(|| above_folder(iri));
        format!("{RULES}{}", &iri[private.map_or(0, |folder| folder.len())..])
    }

    pub fn queries(&self) -> impl Iterator<Item = (&Asset, &Query)> {
        self.assets.iter().flat_map(|asset| asset.queries().iter().map(move |query| (asset, query)))
    }
}
