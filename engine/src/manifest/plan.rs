//! A [`Plan`] holds the rules of one phase of a run, parsed and ready to execute. It is a graph of
//! *assets*: manifests, which list other assets; entries, which branch on a SPARQL test; and
//! actions, which are SPARQL updates.

use super::diagnostic::{Diagnostic, SourceFile};
use super::query::Query;
use oxigraph::model::NamedNode;
use std::sync::Arc;
use std::time::Duration;

/// The index of an asset in [`Plan::assets`].
pub type AssetId = usize;

/// The rules of one phase.
#[derive(Debug, Default)]
pub struct Plan {
    /// The assets at which the phase starts, normally its root manifests.
    pub roots: Vec<AssetId>,
    pub assets: Vec<Asset>,
    /// The errors and warnings in the rules. With a fatal one, the plan must not run.
    pub diagnostics: Vec<Diagnostic>,
    /// The files that were read.
    pub files: Vec<Arc<SourceFile>>,
}

/// A manifest, an entry or an action. It runs at most once for each endpoint and phase.
#[derive(Debug)]
pub struct Asset {
    /// The asset's IRI. A blank node gets its parent's IRI with a fragment.
    pub iri: String,
    pub title: Option<String>,
    /// The assets that run first, whatever their results.
    pub required: Vec<AssetId>,
    pub role: Role,
}

/// The kind of an asset, with the content of that kind.
#[derive(Debug)]
pub enum Role {
    Manifest {
        entries: Vec<AssetId>,
        includes: Vec<AssetId>,
        /// The entries that run after all the manifests of the phase.
        finally: Vec<AssetId>,
        /// Whether the manifest can run on a dataset's dump when the endpoint is offline or too
        /// slow.
        accepts_dump: bool,
    },
    Entry {
        /// An entry without a test passes.
        test: Option<Test>,
        on_success: Vec<AssetId>,
        on_failure: Vec<AssetId>,
    },
    Action(Action),
    /// The asset could not be read, and is skipped. A diagnostic gives the reason.
    Broken,
}

/// The condition of an entry.
#[derive(Debug)]
pub struct Test {
    /// The test passes if any of these passes.
    pub queries: Vec<Query>,
    /// Whether the test is a `qd:Check`. Its failure means that figures disagree, and marks the
    /// endpoint as partly indexed.
    pub is_check: bool,
    /// The test's `dcterms:description` values.
    pub descriptions: Vec<String>,
}

/// SPARQL updates that write to the index, with the settings for their remote requests.
#[derive(Debug, Default)]
pub struct Action {
    pub updates: Vec<Query>,
    /// The value for `$rawEndpointUrl`, in place of the endpoint that is being indexed.
    pub endpoint: Option<NamedNode>,
    pub timeout: Option<Duration>,
    /// The value of `kgi:recommendedPagination`: the rows to request at a time.
    pub page_size: Option<usize>,
    /// The value of `qd:batchSize`: the initial number of `VALUES` rows to send in one request.
    pub batch_size: Option<usize>,
    /// The assets that run if the action gets no complete result from the endpoint.
    pub fallback: Vec<AssetId>,
}

impl Asset {
    /// The queries of a test, or the updates of an action.
    pub fn queries(&self) -> &[Query] {
        match &self.role {
            Role::Entry { test: Some(test), .. } => &test.queries,
            Role::Action(action) => &action.updates,
            _ => &[],
        }
    }

    /// The assets that this one requires or may lead to, in the order in which they would run.
    pub fn successors(&self) -> Vec<AssetId> {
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
    /// The name of the rule `iri` in an index. A local file is named as if its rule set lay in
    /// `/rules`, so that the machine's folders stay private.
    pub fn public_iri(&self, iri: &str) -> String {
        const RULES: &str = "file:///rules/";
        if !iri.starts_with("file:") || iri.starts_with(RULES) {
            return crate::http::without_secrets(iri);
        }
        let parent_of_folder = |iri: &str| {
            let file = iri.split('#').next()?;
            file.rmatch_indices('/').nth(1).map(|(slash, _)| file[..=slash].to_owned())
        };
        let root_parents =
            self.roots.iter().filter_map(|&root| parent_of_folder(&self.assets[root].iri));
        let private_prefix = root_parents
            .filter(|folder| iri.starts_with(folder))
            .max()
            .or_else(|| parent_of_folder(iri));
        format!("{RULES}{}", &iri[private_prefix.map_or(0, |folder| folder.len())..])
    }

    /// Every query in the plan, with its asset.
    pub fn queries(&self) -> impl Iterator<Item = (&Asset, &Query)> {
        self.assets.iter().flat_map(|asset| asset.queries().iter().map(move |query| (asset, query)))
    }
}
