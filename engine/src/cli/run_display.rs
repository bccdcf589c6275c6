//! Shows the progress of `run` and `merge`, and the table and totals at their end.
//!
//! An *entry* is one thing that a run indexes: an endpoint, some of its graphs, or a dataset's
//! dumps. Its *verdict* says whether it was measured completely, in part or not at all.

use super::terminal;
use crate::index::{EndpointSummary, Progress, Summary, Verdict};
use crate::manifest::Phase;
use crate::rdf::read::count_with_noun;
use crate::web::text::shortened;
use itertools::Itertools;
use std::path::Path;

/// The most entries that the table shows. The summary file has all of them.
const MAX_TABLE_ROWS: usize = 20;

/// Shows a run's progress as a bar, and logs each entry's verdict and problems.
pub(super) struct RunProgress;

impl Progress for RunProgress {
    fn phase(&self, phase: Phase, entries: usize) {
        terminal::start_progress_bar(entries, "entries");
        terminal::set_progress_message(&format!("{} rules", phase.name()));
        tracing::info!("running the {} rules", phase.name());
    }

    fn entry(&self, summaries: &[&EndpointSummary]) {
        let message = summaries.first().map(|first| format!("{}: {}", first.verdict, first.url));
        terminal::advance_progress_bar(&message.unwrap_or_default());
        for entry in summaries {
            let EndpointSummary { url, verdict, requests, seconds, .. } = entry;
            let requests = count_with_noun(*requests, "request");
            tracing::info!("{url}: {verdict}, {requests}, {seconds} s");
            for problem in entry.endpoint_problems.iter().chain(&entry.problems) {
                tracing::info!("{url}: {} ({}): {}", problem.rule, problem.kind, problem.message);
            }
        }
    }
}

/// Prints a table of the entries, with the partial and unreachable ones first, and then the paths
/// of the index and its summary.
pub(super) fn print_entries(summary: &Summary, index_file: &Path) {
    let sorted = summary.endpoints.iter().sorted_by_key(|entry| match entry.verdict {
        Verdict::Partial => 0,
        Verdict::Unreachable => 1,
        Verdict::Complete => 2,
    });
    let rows = sorted.take(MAX_TABLE_ROWS).map(|entry| {
        vec![
            entry.url.clone(),
            entry.verdict.to_string(),
            entry.requests.to_string(),
            format!("{:.1}", entry.seconds),
            notes(entry),
        ]
    });
    let header = ["Entry", "Verdict", "Requests", "Seconds", "Note"];
    let mut table = terminal::format_table(&header, &[2, 3], rows);
    if summary.endpoints.len() > MAX_TABLE_ROWS {
        table += &format!("\n… and {} more", summary.endpoints.len() - MAX_TABLE_ROWS);
    }
    terminal::print_result(&format!(
        "{table}\n\nIndex:   {}\nSummary: {}",
        index_file.display(),
        index_file.with_extension("summary.json").display()
    ));
}

/// Returns an entry's cell in the column "Note": its first problem, the reason that a dump replaced
/// its endpoint, and whether it covers several datasets.
fn notes(entry: &EndpointSummary) -> String {
    let problem = entry.problems.first().map(|first| {
        let message = shortened(&first.message, 70);
        match entry.problems.len() - 1 {
            0 => message,
            more => format!("{message} (+{more} more)"),
        }
    });
    let fallback = entry.endpoint_problems.first().map(|problem| {
        format!("indexed from its dump; its endpoint: {}", shortened(&problem.message, 50))
    });
    let shared = entry.shared.then(|| "several datasets together".to_owned());
    [problem, fallback, shared].into_iter().flatten().filter(|note| !note.is_empty()).join("; ")
}

/// Returns the last line of a run, such as "6 datasets: 5 complete, 1 skipped; 838 quads in 0.1 s".
pub(super) fn totals(summary: &Summary) -> String {
    let verdicts = summary.endpoints.iter().map(|entry| entry.verdict).sorted().dedup_with_count();
    let skipped =
        (!summary.skipped.is_empty()).then(|| format!("{} skipped", summary.skipped.len()));
    let counts =
        verdicts.map(|(count, verdict)| format!("{count} {verdict}")).chain(skipped).join(", ");
    let datasets = summary.datasets();
    let entries = summary.endpoints.len();
    let mut totals = count_with_noun(datasets as u64, "dataset");
    if datasets != entries + summary.skipped.len() {
        totals += &format!(", in {entries} {}", if entries == 1 { "entry" } else { "entries" });
    }
    totals += &format!(": {counts}");
    totals +=
        &format!("; {} in {:.1} s", count_with_noun(summary.quads as u64, "quad"), summary.seconds);
    if !summary.problems.is_empty() {
        totals +=
            &format!("; {} problem(s) with rules, files or third parties", summary.problems.len());
    }
    if summary.partial_catalog {
        totals += "; the catalog was read only in part";
    }
    totals
}
