//! What the user sees: logs and progress on standard error, results on standard output.

use super::exit::Exit;
use crate::index::{EndpointSummary, Progress, Summary, Verdict};
use crate::manifest::Phase;
use crate::rdf::read::counted;
use crate::web::text::shortened;
use comfy_table::{CellAlignment, Table, presets};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use itertools::Itertools;
use regex::{Captures, Regex};
use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::writer::OptionalWriter;
use tracing_subscriber::prelude::*;

/// Entries that the table shows. The summary file has all.
const MAX_ROWS: usize = 20;

static BAR: LazyLock<ProgressBar> = LazyLock::new(ProgressBar::hidden);
static IS_QUIET: AtomicBool = AtomicBool::new(false);
static LOG_FILE: OnceLock<File> = OnceLock::new();

/// `text` with an escape in place of each character that would steer a terminal.
fn printable(text: &str) -> Cow<'_, str> {
    static CONTROL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\r\n|[\p{Cc}\u{202A}-\u{202E}\u{2066}-\u{2069}--\n\t]")
            .expect("a valid pattern")
    });
    CONTROL.replace_all(text, |found: &Captures<'_>| match &found[0] {
        "\r\n" => "\r\n".into(),
        control => control.chars().map(|c| format!("\\u{:04X}", u32::from(c))).collect::<String>(),
    })
}

/// Standard error, with the progress bar out of the way.
struct Stderr;

impl Write for Stderr {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(bytes);
        BAR.suspend(|| io::stderr().write_all(printable(&text).as_bytes())).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Standard output, from whose first byte on there is no progress bar. A file or a pipe gets the
/// data as it is.
pub(super) struct Stdout;

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        done();
        static IS_TERMINAL: LazyLock<bool> = LazyLock::new(|| io::stdout().is_terminal());
        if !*IS_TERMINAL {
            return io::stdout().write(bytes);
        }
        for chunk in bytes.utf8_chunks() {
            io::stdout().write_all(printable(chunk.valid()).as_bytes())?;
            io::stdout().write_all(chunk.invalid())?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush()
    }
}

pub(super) fn start_logging(verbose: u8, quiet: bool) {
    let level = match verbose {
        _ if quiet => LevelFilter::OFF,
        0 => LevelFilter::WARN,
        1 => LevelFilter::INFO,
        _ => LevelFilter::DEBUG,
    };
    IS_QUIET.store(quiet, Ordering::Relaxed);
    if !quiet {
        BAR.set_draw_target(ProgressDrawTarget::stderr());
    }
    let ours = |level| Targets::new().with_target("quadrat", level);
    let layer = || {
        tracing_subscriber::fmt::layer()
            .with_ansi(false)
            .with_target(false)
            .log_internal_errors(false)
    };
    // An error that ends the program is printed plainly, and only the file gets it as a log line.
    let below_error =
        tracing_subscriber::filter::filter_fn(|event| *event.level() != tracing::Level::ERROR);
    let screen = layer()
        .without_time()
        .with_writer(|| Stderr)
        .with_filter(ours(level))
        .with_filter(below_error);
    let file = layer()
        .with_writer(|| OptionalWriter::from(LOG_FILE.get()))
        .with_filter(ours(level.max(LevelFilter::INFO)));
    tracing_subscriber::registry().with(screen.boxed().and_then(file.boxed())).init();
}

/// From now on, logs are appended to `path` too.
pub(super) fn log_to(path: &Path) -> Result<(), Exit> {
    let file = (path.parent().map_or(Ok(()), fs::create_dir_all))
        .and_then(|()| File::options().create(true).append(true).open(path))
        .map_err(|error| {
            Exit::Failed(format!("cannot write the log {}: {error}", path.display()))
        })?;
    let _ = LOG_FILE.set(file);
    Ok(())
}

pub(super) fn to_stderr(text: &str) {
    let _ = Stderr.write_all(format!("{text}\n").as_bytes());
}

/// A reader that has gone, as `head` does, is no error.
pub(super) fn to_stdout(text: &str) {
    done();
    line(text.trim_end());
}

/// One of several results, while the work goes on.
pub(super) fn line(text: &str) {
    let _ = BAR.suspend(|| writeln!(io::stdout(), "{}", printable(text)));
}

pub(super) fn done() {
    BAR.finish_and_clear();
}

/// Shows what long work is doing. Where there is no terminal, a line now and then does.
pub(super) fn doing(what: &str) {
    static SAID: LazyLock<Mutex<Instant>> = LazyLock::new(|| Instant::now().into());
    BAR.set_message(what.replace(char::is_control, " "));
    let mut said = SAID.lock().unwrap_or_else(PoisonError::into_inner);
    if BAR.is_hidden()
        && said.elapsed() > Duration::from_secs(5)
        && !IS_QUIET.load(Ordering::Relaxed)
    {
        *said = Instant::now();
        to_stderr(&BAR.message());
    }
}

/// Shows why nothing happens, on a terminal only.
pub(super) fn waiting(why: &str) {
    BAR.set_message(printable(why).into_owned());
}

pub(super) fn error(message: &str) {
    BAR.finish_and_clear();
    tracing::error!("{message}");
    to_stderr(&format!("error: {message}"));
}

/// Shows a bar that [`count`] moves, until `length` of `unit` are done. With none, a spinner.
pub(super) fn count_to(length: usize, unit: &str) {
    let bar =
        if length > 0 { format!("{{bar:30}} {{pos}}/{{len}} {unit} ") } else { String::new() };
    let template = format!("{{spinner}} {{elapsed:>4}} {bar}{{wide_msg}}");
    BAR.set_style(ProgressStyle::with_template(&template).expect("a valid template"));
    BAR.set_length(length as u64);
    if !BAR.is_hidden() {
        BAR.enable_steady_tick(Duration::from_millis(200));
    }
}

pub(super) fn count(done: &str) {
    BAR.inc(1);
    BAR.set_message(printable(done).into_owned());
}

/// Shows a run's progress.
pub(super) struct Bar;

impl Progress for Bar {
    fn phase(&self, phase: Phase, endpoints: usize) {
        count_to(endpoints, "entries");
        BAR.set_message(format!("{} rules", phase.name()));
        tracing::info!("running the {} rules", phase.name());
    }

    fn entry(&self, summaries: &[&EndpointSummary]) {
        count(
            &summaries
                .first()
                .map(|first| format!("{}: {}", first.verdict, first.url))
                .unwrap_or_default(),
        );
        for endpoint in summaries {
            tracing::info!(
                "{}: {}, {} requests, {} s",
                endpoint.url,
                endpoint.verdict,
                endpoint.requests,
                endpoint.seconds
            );
            for problem in endpoint.endpoint_problems.iter().chain(&endpoint.problems) {
                tracing::info!(
                    "{}: {} ({}): {}",
                    endpoint.url,
                    problem.rule,
                    problem.kind,
                    problem.message
                );
            }
        }
    }
}

/// A table with no lines, whose `numbers` columns are set to the right.
pub(super) fn table(
    header: &[&str],
    numbers: &[usize],
    rows: impl IntoIterator<Item = Vec<String>>,
) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    for (i, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        if numbers.contains(&i) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}

/// Shows the entries and the files, and gives the totals, which are the last line of a run.
pub(super) fn show_summary(summary: &Summary, output: &Path) -> String {
    let worst_first = summary.endpoints.iter().sorted_by_key(|endpoint| match endpoint.verdict {
        Verdict::Partial => 0,
        Verdict::Unreachable => 1,
        Verdict::Complete => 2,
    });
    let rows = worst_first.take(MAX_ROWS).map(|endpoint| {
        let mut why = endpoint
            .problems
            .first()
            .map(|problem| shortened(&problem.message, 70))
            .unwrap_or_default();
        if endpoint.problems.len() > 1 {
            why += &format!(" (+{} more)", endpoint.problems.len() - 1);
        }
        let stand_in = endpoint.endpoint_problems.first().map(|problem| {
            format!("indexed from its dump; its endpoint: {}", shortened(&problem.message, 50))
        });
        let shared = endpoint.shared.then(|| "several datasets together".to_owned());
        let why = [Some(why), stand_in, shared]
            .into_iter()
            .flatten()
            .filter(|note| !note.is_empty())
            .join("; ");
        vec![
            endpoint.url.clone(),
            endpoint.verdict.to_string(),
            endpoint.requests.to_string(),
            format!("{:.1}", endpoint.seconds),
            why,
        ]
    });
    let mut text = table(&["Entry", "Verdict", "Requests", "Seconds", "Note"], &[2, 3], rows);
    if summary.endpoints.len() > MAX_ROWS {
        text += &format!("\n… and {} more", summary.endpoints.len() - MAX_ROWS);
    }
    let counts =
        summary.endpoints.iter().map(|endpoint| endpoint.verdict).sorted().dedup_with_count();
    let skipped =
        (!summary.skipped.is_empty()).then(|| format!("{} skipped", summary.skipped.len()));
    let counts =
        counts.map(|(count, verdict)| format!("{count} {verdict}")).chain(skipped).join(", ");
    let (datasets, entries) = (summary.datasets(), summary.endpoints.len());
    let mut totals = counted(datasets as u64, "dataset");
    if datasets != entries + summary.skipped.len() {
        totals += &format!(", in {entries} {}", if entries == 1 { "entry" } else { "entries" });
    }
    totals += &format!(": {counts}");
    totals += &format!("; {} quads in {:.1} s", summary.quads, summary.seconds);
    if !summary.problems.is_empty() {
        totals +=
            &format!("; {} problem(s) with rules, files or third parties", summary.problems.len());
    }
    if summary.partial_catalog {
        totals += "; the catalog was read only in part";
    }
    tracing::info!("{totals}");
    let details = output.with_extension("summary.json");
    to_stdout(&format!("{text}\n\nIndex:   {}\nSummary: {}", output.display(), details.display()));
    totals
}
