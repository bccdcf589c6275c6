//! The data behind the report's pages. It joins the *profiles* in an index, which say what each
//! endpoint holds, with the *status file* of `quadrat catalog status`, which says when each was
//! online.

use super::text;
use crate::catalog::Skipped;
use crate::catalog::status::{MonitoredAddress, Status};
use crate::profile::{AccessPath, IndexProfile, Profile};
use crate::system::slug;
use itertools::Itertools;
use jiff::Timestamp;
use std::cmp::Reverse;
use std::collections::HashSet;

/// The facts that the header, the navigation and the footer of every page show.
#[derive(Clone)]
pub struct SiteInfo {
    pub(super) title: String,
    /// The start of the run that wrote the index.
    pub(super) indexed_at: Option<Timestamp>,
    /// The time of the latest status check.
    pub(super) checked_at: Option<Timestamp>,
    /// The report has an index, and not only a status file.
    pub has_index: bool,
    pub has_endpoints: bool,
    /// The pages come from `quadrat serve`, and not from disk.
    pub(super) is_served: bool,
}

/// The content of a report.
pub struct Report<'a> {
    pub site: SiteInfo,
    /// The problems of the run as a whole.
    pub(super) problems: &'a [String],
    /// The catalog's datasets on which no rules ran.
    pub(super) skipped: &'a [Skipped],
    /// The entries, with the most triples first.
    pub entries: Vec<ReportEntry<'a>>,
}

/// An endpoint or a dataset that is in the index, in the status file or in both.
pub struct ReportEntry<'a> {
    pub url: &'a str,
    pub title: String,
    /// The file name of the entry's page in `endpoints/`, which depends on its URL alone.
    pub page: String,
    pub profile: Option<&'a Profile<'a>>,
    /// The endpoint's history in the status file.
    pub(super) availability: Option<&'a MonitoredAddress>,
}

impl<'a> ReportEntry<'a> {
    fn new(
        url: &'a str,
        profile: Option<&'a Profile<'a>>,
        availability: Option<&'a MonitoredAddress>,
    ) -> Self {
        let name = text::short_address(url);
        let is_endpoint_url = profile.is_none_or(|profile| {
            profile.access.endpoint.is_none() && !profile.access.has_only_dumps()
        });
        let status_title = availability
            .and_then(|availability| availability.title.as_deref())
            .filter(|_| is_endpoint_url);
        let title = status_title
            .or_else(|| profile?.title.as_deref().or(profile?.self_description.title.as_deref()));
        Self {
            url,
            title: text::shortened(
                title.unwrap_or(if url.starts_with("file:") { &name } else { url }),
                200,
            ),
            page: slug(&name, url) + ".html",
            profile,
            availability,
        }
    }

    /// The total at `position` in [`TOTALS`](crate::profile::TOTALS), if it was measured.
    pub(super) fn total(&self, position: usize) -> Option<u64> {
        self.profile?.statistics.as_ref()?.totals[position]
    }

    pub(super) fn total_triples(&self) -> Option<u64> {
        self.profile?.statistics.as_ref()?.total_triples()
    }

    /// Whether the latest status check found the endpoint online. `false` if it was never checked.
    pub(super) fn is_online(&self) -> bool {
        self.availability.is_some_and(|availability| availability.latest.condition.is_online())
    }

    pub(super) fn access(&self) -> Option<&'a AccessPath> {
        Some(&self.profile?.access)
    }

    pub(super) fn verdict(&self) -> Option<String> {
        Some(self.profile?.verdict?.to_string())
    }
}

impl<'a> Report<'a> {
    pub fn new(title: &'a str, index: &'a IndexProfile<'a>, status: &'a Status) -> Self {
        let accesses = index.profiles.values().map(|profile| &profile.access);
        let measured_urls: HashSet<_> =
            accesses.flat_map(|access| access.endpoint.iter().chain(&access.dumps)).collect();
        // If there is an index, an endpoint or a dump that was measured is shown with its dataset,
        // and any other dump is not shown.
        let monitored = status.listed_addresses().filter(|(url, availability)| {
            index.profiles.is_empty() || !availability.is_dump && !measured_urls.contains(url)
        });
        let entries =
            index.profiles.keys().chain(monitored.map(|(url, _)| url)).unique().map(|url| {
                let profile = index.profiles.get(url);
                let of_addresses = |access: &AccessPath| {
                    status.worst_of(&access.endpoint).or(status.worst_of(&access.dumps))
                };
                ReportEntry::new(
                    url,
                    profile,
                    status.worst_of([url]).or_else(|| of_addresses(&profile?.access)),
                )
            });
        let largest_first = |entry: &ReportEntry<'_>| {
            (Reverse((entry.total_triples(), entry.is_online())), entry.title.to_lowercase())
        };
        let entries = entries.sorted_by_cached_key(largest_first).collect_vec();
        let site = SiteInfo {
            title: title.into(),
            indexed_at: index.started,
            checked_at: status.last_check_time(),
            has_index: !index.profiles.is_empty(),
            has_endpoints: !entries.is_empty(),
            is_served: false,
        };
        Self { site, problems: &index.problems, skipped: &index.skipped, entries }
    }

    /// The word for an entry on the overview: "Endpoint", or "Dataset" unless all are plain
    /// endpoints.
    pub(super) fn entry_noun(&self) -> &'static str {
        let accesses = || self.entries.iter().filter_map(ReportEntry::access);
        let has_datasets =
            accesses().any(|access| access.has_only_dumps() || !access.graphs.is_empty());
        if has_datasets || !self.skipped.is_empty() { "Dataset" } else { "Endpoint" }
    }

    /// Adds links to the pages that only `quadrat serve` has.
    pub fn served(mut self) -> Self {
        self.site.is_served = true;
        self
    }
}
