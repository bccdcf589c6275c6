//! The figures about a source that go into a run's summary.

/// Figures about the requests to a source so far, and about its responses.
#[derive(Clone, Debug, Default)]
pub struct SourceStats {
    /// The number of HTTP requests sent to the source.
    pub requests: u64,
    /// The number of terms in its results that were repaired or are ill-formed.
    pub invalid_terms: usize,
    /// The most rows that the source gives in one response. `None` unless a response was seen to be
    /// truncated.
    pub row_cap: Option<usize>,
}
