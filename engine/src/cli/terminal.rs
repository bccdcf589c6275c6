//! Prints for all commands: results on standard output, and logs and the progress bar on standard
//! error. Text may come from remote servers, so control characters are escaped.

use super::exit::CommandError;
use comfy_table::{CellAlignment, Table, presets};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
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

static PROGRESS_BAR: LazyLock<ProgressBar> = LazyLock::new(ProgressBar::hidden);
static IS_QUIET: AtomicBool = AtomicBool::new(false);
static LOG_FILE: OnceLock<File> = OnceLock::new();

/// Replaces each control character and each override of the text direction by a `\uXXXX` escape.
/// Line ends and tabs are kept.
fn escape_controls(text: &str) -> Cow<'_, str> {
    static CONTROL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\r\n|[\p{Cc}\u{202A}-\u{202E}\u{2066}-\u{2069}--\n\t]")
            .expect("a valid pattern")
    });
    CONTROL.replace_all(text, |captures: &Captures<'_>| match &captures[0] {
        "\r\n" => "\r\n".into(),
        control => control.chars().map(|c| format!("\\u{:04X}", u32::from(c))).collect::<String>(),
    })
}

/// A writer to standard error that hides the progress bar while it writes.
struct Stderr;

impl Write for Stderr {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(bytes);
        PROGRESS_BAR
            .suspend(|| io::stderr().write_all(escape_controls(&text).as_bytes()))
            .map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A writer to standard output that removes the progress bar. It escapes control characters only
/// for a terminal, so a file or a pipe gets the data unchanged.
pub(super) struct Stdout;

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        finish_progress();
        static IS_TERMINAL: LazyLock<bool> = LazyLock::new(|| io::stdout().is_terminal());
        if !*IS_TERMINAL {
            return io::stdout().write(bytes);
        }
        for chunk in bytes.utf8_chunks() {
            io::stdout().write_all(escape_controls(chunk.valid()).as_bytes())?;
            io::stdout().write_all(chunk.invalid())?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush()
    }
}

/// Sets up logging and the progress bar. `verbose` is the number of `-v` flags.
pub(super) fn start_logging(verbose: u8, quiet: bool) {
    let level = match verbose {
        _ if quiet => LevelFilter::OFF,
        0 => LevelFilter::WARN,
        1 => LevelFilter::INFO,
        _ => LevelFilter::DEBUG,
    };
    IS_QUIET.store(quiet, Ordering::Relaxed);
    if !quiet {
        PROGRESS_BAR.set_draw_target(ProgressDrawTarget::stderr());
    }
    let quadrat_only = |level| Targets::new().with_target("quadrat", level);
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
        .with_filter(quadrat_only(level))
        .with_filter(below_error);
    let file = layer()
        .with_writer(|| OptionalWriter::from(LOG_FILE.get()))
        .with_filter(quadrat_only(level.max(LevelFilter::INFO)));
    tracing_subscriber::registry().with(screen.boxed().and_then(file.boxed())).init();
}

/// Appends all later logs to `path` too, with at least the detail of `-v`.
pub(super) fn log_to_file(path: &Path) -> Result<(), CommandError> {
    let file = (path.parent().map_or(Ok(()), fs::create_dir_all))
        .and_then(|()| File::options().create(true).append(true).open(path))
        .map_err(|error| {
            CommandError::Failed(format!("cannot write the log {}: {error}", path.display()))
        })?;
    let _ = LOG_FILE.set(file);
    Ok(())
}

pub(super) fn print_to_stderr(text: &str) {
    let _ = Stderr.write_all(format!("{text}\n").as_bytes());
}

/// Removes the progress bar, and prints a command's result on standard output.
pub(super) fn print_result(text: &str) {
    finish_progress();
    print_line(text.trim_end());
}

/// Prints a line on standard output, and keeps the progress bar. Write errors are ignored, because
/// a reader such as `head` may close the pipe.
pub(super) fn print_line(text: &str) {
    let _ = PROGRESS_BAR.suspend(|| writeln!(io::stdout(), "{}", escape_controls(text)));
}

/// Removes the progress bar or the spinner.
pub(super) fn finish_progress() {
    PROGRESS_BAR.finish_and_clear();
}

/// Shows the current step of a long task next to the spinner. Without a terminal, prints it on
/// standard error instead, at most once in five seconds.
pub(super) fn show_activity(activity: &str) {
    static LAST_PRINTED: LazyLock<Mutex<Instant>> = LazyLock::new(|| Instant::now().into());
    PROGRESS_BAR.set_message(activity.replace(char::is_control, " "));
    let mut last_printed = LAST_PRINTED.lock().unwrap_or_else(PoisonError::into_inner);
    if PROGRESS_BAR.is_hidden()
        && last_printed.elapsed() > Duration::from_secs(5)
        && !IS_QUIET.load(Ordering::Relaxed)
    {
        *last_printed = Instant::now();
        print_to_stderr(&PROGRESS_BAR.message());
    }
}

/// Sets the text next to the progress bar, which only a terminal shows.
pub(super) fn set_progress_message(message: &str) {
    PROGRESS_BAR.set_message(escape_controls(message).into_owned());
}

/// Prints the error that ends the program, and writes it to the log file.
pub(super) fn print_fatal_error(message: &str) {
    finish_progress();
    tracing::error!("{message}");
    print_to_stderr(&format!("error: {message}"));
}

pub(super) fn start_spinner() {
    start_progress_bar(0, "");
}

/// Shows a bar of `length` steps, labelled with `unit`. If `length` is 0, shows only a spinner.
pub(super) fn start_progress_bar(length: usize, unit: &str) {
    let bar =
        if length > 0 { format!("{{bar:30}} {{pos}}/{{len}} {unit} ") } else { String::new() };
    let template = format!("{{spinner}} {{elapsed:>4}} {bar}{{wide_msg}}");
    PROGRESS_BAR.set_style(ProgressStyle::with_template(&template).expect("a valid template"));
    PROGRESS_BAR.set_length(length as u64);
    if !PROGRESS_BAR.is_hidden() {
        PROGRESS_BAR.enable_steady_tick(Duration::from_millis(200));
    }
}

/// Counts one step as finished, and shows `message` next to the bar.
pub(super) fn advance_progress_bar(message: &str) {
    PROGRESS_BAR.inc(1);
    set_progress_message(message);
}

/// Formats a table without borders. `right_aligned` lists column numbers, counted from 0.
pub(super) fn format_table(
    header: &[&str],
    right_aligned: &[usize],
    rows: impl IntoIterator<Item = Vec<String>>,
) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    for (i, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        if right_aligned.contains(&i) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}
