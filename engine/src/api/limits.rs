//! How hard hosts may be asked.

use super::error::Error;
use crate::http;
use crate::source::SourceSettings;
use std::time::Duration;

/// The limits on requests. The defaults are those of the `quadrat` program.
///
/// ```
/// let mut limits = quadrat::Limits::default();
/// limits.rate = 2.0;
/// limits.contact = Some("mailto:registry@example.org".into());
/// let client = quadrat::Client::with_limits(limits)?;
/// # Ok::<(), quadrat::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Limits {
    /// The most requests a second to one host.
    pub rate: f64,
    /// The most requests that one host is sent at once.
    pub per_host: usize,
    /// The time that one request may take.
    pub timeout: Duration,
    /// The time that one endpoint gets in all: for one [`Client::query`](super::Client::query)
    /// with its pages, or for all the rules of a run.
    pub endpoint_budget: Duration,
    /// The most rows in one answer, over all its pages. A longer answer is an error.
    pub max_rows: usize,
    /// Where a host's operators can reach you. It goes into the `User-Agent` header.
    pub contact: Option<String>,
}

impl Default for Limits {
    fn default() -> Self {
        let http::Settings { rate, per_host, timeout, contact, .. } = Default::default();
        let SourceSettings { budget, max_rows, .. } = Default::default();
        Self { rate, per_host, timeout, endpoint_budget: budget, max_rows, contact }
    }
}

impl Limits {
    pub(super) fn http(&self) -> Result<http::Settings, Error> {
        let Self { rate, per_host, timeout, contact, .. } = self.clone();
        let is_header_text = |text: &String| text.bytes().all(|byte| (b' '..=b'~').contains(&byte));
        if !(1e-4..=1e6).contains(&rate) || !(1..=1_000_000).contains(&per_host) {
            Err(Error::invalid("`rate` and `per_host` have to be above 0, and at most a million"))
        } else if !contact.iter().all(is_header_text) {
            Err(Error::invalid("`contact` goes into a header, so it has to be one line of ASCII"))
        } else {
            Ok(http::Settings {
                rate,
                per_host,
                timeout: timeout.min(A_YEAR),
                contact,
                ..Default::default()
            })
        }
    }

    pub(super) fn sources(&self) -> SourceSettings {
        let (budget, max_rows) =
            (self.endpoint_budget.min(A_YEAR), self.max_rows.min(i32::MAX as usize - 1));
        SourceSettings { budget, max_rows, ..Default::default() }
    }
}

/// Stands in for any longer time, since a deadline cannot lie `Duration::MAX` ahead.
const A_YEAR: Duration = Duration::from_secs(365 * 86_400);
