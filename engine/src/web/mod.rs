//! The report: pages about an index and a status file, which work from disk and fetch nothing;
//! and the further pages of a server.
//!
//! Askama escapes whatever goes into a page, and only [`text::link`] makes a link of an address.

mod chart;
mod diagram;
mod endpoint;
mod examples;
pub mod live;
mod overview;
mod site;
mod strip;
mod terms;
pub mod text;

pub use site::{ASSETS, SiteError, write_site};

use crate::catalog::Skipped;
use crate::catalog::status::{Status, Watched};
use crate::profile::{IndexProfile, Profile, Route};
use crate::system::slug;
use itertools::Itertools;
use jiff::Timestamp;
use std::collections::HashSet;

/// What stands around each page.
#[derive(Clone)]
pub struct Frame {
    title: String,
    indexed: Option<Timestamp>,
    checked: Option<Timestamp>,
    pub has_index: bool,
    pub has_endpoints: bool,
    /// It is served, and not read from disk.
    is_live: bool,
}

/// What a report is made of.
pub struct Report<'a> {
    pub frame: Frame,
    problems: &'a [String],
    skipped: &'a [Skipped],
    pub subjects: Vec<Subject<'a>>,
}

impl std::ops::Deref for Report<'_> {
    type Target = Frame;

    fn deref(&self) -> &Frame {
        &self.frame
    }
}

/// An endpoint, of which the index, the status file or both know.
pub struct Subject<'a> {
    pub url: &'a str,
    pub title: String,
    /// The name of its page in `endpoints/`, which depends on its URL alone.
    pub page: String,
    pub profile: Option<&'a Profile<'a>>,
    watched: Option<&'a Watched>,
}

impl<'a> Subject<'a> {
    fn new(url: &'a str, profile: Option<&'a Profile<'a>>, watched: Option<&'a Watched>) -> Self {
        let name = text::short_address(url);
        let is_address = profile.is_none_or(|profile| {
            profile.route.endpoint.is_none() && !profile.route.has_only_dumps()
        });
        let given = watched.and_then(|watched| watched.title.as_deref()).filter(|_| is_address);
        let title = given.or_else(|| profile?.title.as_deref().or(profile?.about.title.as_deref()));
        Self {
            url,
            title: text::shortened(
                title.unwrap_or(if url.starts_with("file:") { &name } else { url }),
                200,
            ),
            page: slug(&name, url) + ".html",
            profile,
            watched,
        }
    }

    fn total(&self, index: usize) -> Option<u64> {
        self.profile?.figures.as_ref()?.totals[index]
    }

    fn route(&self) -> Option<&'a Route> {
        Some(&self.profile?.route)
    }

    fn verdict(&self) -> Option<String> {
        Some(self.profile?.verdict?.to_string())
    }
}

impl<'a> Report<'a> {
    pub fn new(title: &'a str, digest: &'a IndexProfile<'a>, status: &'a Status) -> Self {
        let routes = digest.profiles.values().map(|profile| &profile.route);
        let measured: HashSet<_> =
            routes.flat_map(|route| route.endpoint.iter().chain(&route.dumps)).collect();
        // Beside an index, an address is shown with its dataset, and an unused dump not at all.
        let checked = status.current().filter(|(url, watched)| {
            digest.profiles.is_empty() || !watched.is_dump && !measured.contains(url)
        });
        let subjects =
            digest.profiles.keys().chain(checked.map(|(url, _)| url)).unique().map(|url| {
                let profile = digest.profiles.get(url);
                let of_route = |route: &Route| {
                    status.worst_of(&route.endpoint).or(status.worst_of(&route.dumps))
                };
                Subject::new(
                    url,
                    profile,
                    status.worst_of([url]).or_else(|| of_route(&profile?.route)),
                )
            });
        let largest_first = |own: &Subject<'_>| {
            let is_online = own.watched.is_some_and(|own| own.latest.condition.is_online());
            (std::cmp::Reverse((own.total(0), is_online)), own.title.to_lowercase())
        };
        let subjects = subjects.sorted_by_cached_key(largest_first).collect_vec();
        let frame = Frame {
            title: title.into(),
            indexed: digest.started,
            checked: status.checked(),
            has_index: !digest.profiles.is_empty(),
            has_endpoints: !subjects.is_empty(),
            is_live: false,
        };
        Self { frame, problems: &digest.problems, skipped: &digest.skipped, subjects }
    }

    /// What its rows are called.
    fn noun(&self) -> &'static str {
        let routes = || self.subjects.iter().filter_map(Subject::route);
        let has_datasets = routes().any(|route| route.has_only_dumps() || !route.graphs.is_empty());
        if has_datasets || !self.skipped.is_empty() { "Dataset" } else { "Endpoint" }
    }

    /// With links to the server's own pages.
    pub fn live(mut self) -> Self {
        self.frame.is_live = true;
        self
    }
}
