//! The report: pages about an index and a status file, which work from disk and fetch nothing.
//!
//! Askama escapes whatever goes into a page, and only [`text::link`] makes a link of an address.

mod chart;
mod diagram;
mod endpoint;
mod examples;
mod overview;
mod site;
mod strip;
mod terms;
pub mod text;

pub use site::{SiteError, write_site};

use crate::catalog::status::{Status, Watched};
use crate::digest::{Digest, Profile};
use crate::store::terms::slug;
use itertools::Itertools;
use jiff::Timestamp;

/// What a report is made of.
pub struct Report<'a> {
    title: &'a str,
    indexed: Option<Timestamp>,
    checked: Option<Timestamp>,
    has_index: bool,
    problems: &'a [String],
    subjects: Vec<Subject<'a>>,
}

/// An endpoint, of which the index, the status file or both know.
struct Subject<'a> {
    url: &'a str,
    title: String,
    /// The name of its page in `endpoints/`, which depends on its URL alone.
    page: String,
    profile: Option<&'a Profile<'a>>,
    watched: Option<&'a Watched>,
}

impl<'a> Subject<'a> {
    fn new(url: &'a str, profile: Option<&'a Profile<'a>>, watched: Option<&'a Watched>) -> Self {
        let name = text::short_address(url);
        let given = watched.and_then(|watched| watched.title.as_deref());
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

    fn verdict(&self) -> Option<String> {
        Some(self.profile?.verdict?.to_string())
    }
}

impl<'a> Report<'a> {
    pub fn new(title: &'a str, digest: &'a Digest<'a>, status: &'a Status) -> Self {
        let urls = digest.profiles.keys().chain(status.current().map(|(url, _)| url)).unique();
        let subjects = urls.map(|url| {
            let watched = status.endpoints.get(url).filter(|watched| !watched.is_retired);
            Subject::new(url, digest.profiles.get(url), watched)
        });
        let largest_first = |own: &Subject<'_>| {
            let is_online = own.watched.is_some_and(|own| own.latest.condition.is_online());
            (std::cmp::Reverse((own.total(0), is_online)), own.title.to_lowercase())
        };
        Self {
            title,
            indexed: digest.started,
            checked: status.checked(),
            problems: &digest.problems,
            has_index: !digest.profiles.is_empty(),
            subjects: subjects.sorted_by_cached_key(largest_first).collect(),
        }
    }
}
