//! Reads the inputs of a run or a merge, the rules and the catalog, before any rule runs. A fatal
//! error in them ends the run. Any other is recorded as a problem of the run.

use super::content::Index;
use super::error::RunError;
use super::job::{DatasetSelection, Job};
use super::summary::Problem;
use crate::catalog::{Catalog, Entry};
use crate::federation::FaultKind;
use crate::manifest::{Plan, Severity};
use crate::source::{FailureKind, Locator, Sources};
use itertools::Itertools;
use std::sync::Arc;

/// Reads the rules of the pre, main and post phases, and records their problems in `index`.
pub(super) async fn read_rules(
    job: &Job,
    sources: &Sources,
    index: &mut Index,
) -> Result<[Arc<Plan>; 3], RunError> {
    let plans = job.rules.load(sources).await;
    let diagnostics = plans
        .iter()
        .flat_map(|plan| &plan.diagnostics)
        .unique_by(|diagnostic| diagnostic.to_string());
    let (fatal, non_fatal): (Vec<_>, Vec<_>) =
        diagnostics.cloned().partition(|diagnostic| diagnostic.severity == Severity::Fatal);
    for diagnostic in non_fatal {
        tracing::warn!("{diagnostic}");
        let kind = match diagnostic.severity {
            Severity::Error => FaultKind::BrokenRule,
            Severity::Missing => FailureKind::File.into(),
            _ => continue,
        };
        let message = diagnostic.to_string();
        index.problems.insert(message.clone(), Problem::new(&diagnostic.rule, kind, &message));
    }
    if fatal.is_empty() { Ok(plans) } else { Err(RunError::Rules(fatal)) }
}

/// Reads the catalog's entries, and records its warnings and skipped datasets in `index`. Fails if
/// the catalog has no dataset, or if the output would overwrite or be read as an input.
pub(super) async fn read_entries(
    job: &Job,
    sources: &Sources,
    index: &mut Index,
) -> Result<Vec<Entry>, RunError> {
    let catalog = match &job.endpoints {
        DatasetSelection::List(list) => Catalog::from_sources(list, sources)?,
        DatasetSelection::Catalog(iri) => {
            Catalog::read(iri, sources).await.map_err(|failure| match failure.is_bad_file() {
                true => RunError::Setup(failure.message),
                false => RunError::Catalog(failure),
            })?
        }
    };
    for warning in &catalog.warnings {
        tracing::warn!("{warning}");
        index
            .problems
            .insert(warning.clone(), Problem::new(&catalog.iri, FailureKind::File, warning));
    }
    catalog.require_datasets()?;
    let output = Locator::iri_of_path(&job.output);
    let folder = output.rsplit_once('/').map_or("", |(folder, _)| folder);
    let holds_output = |input: &str| [&*output, folder].contains(&input.trim_end_matches('/'));
    let addresses = || catalog.entries.iter().flat_map(Entry::addresses);
    if holds_output(&catalog.iri) || addresses().any(|address| holds_output(&address.url)) {
        return Err(RunError::Setup(format!(
            "the output {} is also an input; write it elsewhere",
            job.output.display()
        )));
    }
    index.has_partial_catalog = catalog.is_partial();
    index.skipped = catalog.skipped;
    Ok(catalog.entries)
}
