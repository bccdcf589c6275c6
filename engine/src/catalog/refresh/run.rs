//! Runs `quadrat catalog refresh`: reads the catalog file, fetches all registries (the places that
//! list endpoints) concurrently, merges what they list, and rewrites the file.

use super::address::canonical_url;
use super::merge::{CATALOG_FORMAT, MANAGED_PROPERTIES, Merger, RegistryReport};
use super::registry::Registry;
use crate::catalog::error::CatalogError;
use crate::catalog::managed_file::{ManagedFile, now};
use crate::source::Sources;
use futures::future::join_all;
use std::sync::Arc;
use url::Url;

/// The result of a refresh.
#[derive(Debug)]
pub struct RefreshReport {
    /// A report for each registry, in the config's order.
    pub registries: Vec<RegistryReport>,
    /// The number of entries that the catalog has now.
    pub entries: usize,
    /// How many of those entries are new.
    pub new: usize,
}

/// Adds what `registries` list to the catalog in `file`, and removes the addresses under the
/// prefixes `excluded`. `on_fetched` is called with each registry's URL once it has been tried.
///
/// Fails without touching the file if it is not a catalog, if all registries fail, or if the
/// catalog would be empty.
pub async fn refresh(
    registries: &[Registry],
    excluded: &[Url],
    file: ManagedFile,
    sources: &Arc<Sources>,
    on_fetched: impl Fn(&str) + Sync,
) -> Result<RefreshReport, CatalogError> {
    let mut merger = Merger::new(excluded, &sources.client);
    if let Some(earlier) = &file.earlier {
        let is_from_quadrat =
            earlier.quadrat_root(CATALOG_FORMAT).map_err(|reason| file.refusal(&reason))?.is_some();
        let graph = earlier.store.union();
        let is_status = graph.subjects_and_objects("schema:serverStatus").next().is_some();
        if is_status
            || earlier.store.is_empty()
            || earlier.require_datasets().is_err() && !is_from_quadrat
        {
            return Err(file.refusal("is not a catalog in RDF"));
        }
        if !is_from_quadrat && graph.subjects_and_objects("qd:sighting").next().is_some() {
            return Err(file.refusal("is damaged (its end is missing)"));
        }
        for warning in &earlier.warnings {
            tracing::warn!("{warning}");
        }
        merger.add_earlier(earlier, is_from_quadrat);
    }
    let time = now();
    let fetches = join_all(registries.iter().map(async |registry| {
        let contents = registry.fetch(sources).await;
        on_fetched(&registry.iri);
        (&registry.iri, contents)
    }));
    let mut reports = Vec::new();
    for (source, contents) in fetches.await {
        reports.push(match contents {
            Ok(contents) => {
                if let Some(part) = &contents.unread_part {
                    tracing::warn!("{source}: {part}; what it listed before stays");
                }
                merger.add_registry(source, &contents, time)
            }
            Err(failure) => {
                tracing::warn!("{source}: {failure}; what it listed before stays");
                RegistryReport {
                    source: source.clone(),
                    failure: Some(failure),
                    ..RegistryReport::default()
                }
            }
        });
    }
    for empty in reports.iter().filter(|report| report.failure.is_none() && report.found == 0) {
        let RegistryReport { source, dropped, .. } = empty;
        tracing::warn!(
            "{source} gave no endpoint ({dropped} address(es) dropped); what it listed before stays"
        );
    }
    if reports.iter().all(|report| report.failure.is_some()) || merger.entry_count() == 0 {
        return Err(CatalogError::Failed(
            "no source gave an endpoint, so nothing was written".into(),
        ));
    }
    let is_excluded =
        |address: &str| canonical_url(address).is_some_and(|url| merger.is_excluded(&url));
    file.save(merger.quads(time), &merger.copies(), MANAGED_PROPERTIES, is_excluded)?;
    Ok(RefreshReport {
        registries: reports,
        entries: merger.entry_count(),
        new: merger.new_entry_count(),
    })
}
