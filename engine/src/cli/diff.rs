//! `quadrat diff`: prints what changed between two indexes, which are the TriG files of dataset
//! statistics that `quadrat run` writes.

use super::exit::CommandError;
use super::flags::LimitFlags;
use super::settings::CommandSettings;
use super::terminal;
use crate::profile::OutputFile;
use crate::profile::diff::{Change, CountChange, CountedTerm, Diff, EndpointDiff};
use crate::web::text::{number, shortened};
use clap::{Args, ValueEnum};
use itertools::Itertools;

#[derive(Args)]
pub(super) struct DiffFlags {
    /// The earlier index, by path or URL
    old: String,
    /// The later index, by path or URL
    new: String,
    /// The output format
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: DiffFormat,
    /// The most classes or properties to show in each list, or 0 for all; JSON always has all
    #[arg(long, value_name = "N", default_value_t = 20)]
    limit: usize,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum DiffFormat {
    #[default]
    Text,
    #[value(alias = "md")]
    Markdown,
    Json,
}

pub(super) async fn run(flags: DiffFlags) -> Result<(), CommandError> {
    let sources = CommandSettings::without_config()?.open_sources(&LimitFlags::default())?;
    let read = async |file: &str| match OutputFile::read(file, &sources).await? {
        OutputFile::Index(index) => Ok(index),
        OutputFile::Status(_) => {
            Err(CommandError::Usage(format!("{file} is a status file, and not an index")))
        }
    };
    let (old, new) = tokio::try_join!(read(&flags.old), read(&flags.new))?;
    let diff = Diff::new(&old.profile()?, &new.profile()?);
    terminal::print_result(&match flags.format {
        DiffFormat::Json => serde_json::to_string_pretty(&diff).expect("a diff is plain data"),
        format => DiffWriter::new(format, flags.limit).render(&diff),
    });
    // Freeing two indexes term by term takes a while, and the process is about to end.
    std::mem::forget((old, new));
    Ok(())
}

/// Renders a diff as plain text or Markdown.
struct DiffWriter {
    is_markdown: bool,
    /// The most lines in one list of classes or properties.
    limit: usize,
    text: String,
}

impl DiffWriter {
    fn new(format: DiffFormat, limit: usize) -> Self {
        Self {
            is_markdown: format == DiffFormat::Markdown,
            limit: if limit == 0 { usize::MAX } else { limit },
            text: String::new(),
        }
    }

    /// Formats a URL or a term. It comes from a server, so in Markdown it goes into a code span,
    /// where it cannot inject markup.
    fn quoted(&self, name: &str) -> String {
        let name = shortened(name, 2000);
        if self.is_markdown { format!("`{}`", name.replace('`', "%60")) } else { name }
    }

    fn heading(&mut self, heading: &str) {
        self.text += &match self.is_markdown {
            true => format!("\n## {heading}\n\n"),
            false => format!("\n{heading}\n"),
        };
    }

    fn line(&mut self, line: &str) {
        self.text += &format!("{}{line}\n", if self.is_markdown { "- " } else { "  " });
    }

    /// Appends `lines` up to the limit, and then the number of further `plural_noun`.
    fn list(&mut self, lines: Vec<String>, plural_noun: &str) {
        lines.iter().take(self.limit).for_each(|line| self.line(line));
        if lines.len() > self.limit {
            self.line(&format!("… and {} more {plural_noun}", number(lines.len() - self.limit)));
        }
    }

    fn render(mut self, diff: &Diff) -> String {
        let changed = diff.endpoints.iter().filter(|endpoint| endpoint.has_changed()).count();
        let counts = [
            (diff.added.len(), "new"),
            (diff.removed.len(), "gone"),
            (changed, "changed"),
            (diff.unchanged, "unchanged"),
            (diff.endpoints.len() - changed, "not wholly compared"),
            (diff.unmeasured, "measured in neither index"),
        ];
        let counts = counts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, label)| format!("{} {label}", number(count)));
        self.text = format!("Endpoints: {}.\n", counts.format(", "));
        for (heading, urls) in [("New endpoints", &diff.added), ("Gone endpoints", &diff.removed)] {
            if !urls.is_empty() {
                self.heading(heading);
                urls.iter().for_each(|url| self.line(&self.quoted(url)));
            }
        }
        diff.endpoints.iter().for_each(|endpoint| self.endpoint(endpoint));
        self.text
    }

    /// Appends the section about one endpoint that is in both indexes.
    fn endpoint(&mut self, diff: &EndpointDiff) {
        let count_change = |CountChange { old, new, .. }: &CountChange| {
            let sign = if new > old { '+' } else { '-' };
            format!("{} → {} ({sign}{})", number(old), number(new), number(old.abs_diff(*new)))
        };
        self.heading(&self.quoted(&diff.url));
        if let Some(Change { old, new }) = diff.verdict {
            self.line(&format!("verdict: {old} → {new}"));
        }
        for total in &diff.totals {
            self.line(&format!("{}: {}", total.name, count_change(total)));
        }
        for (singular, plural, terms) in
            [("class", "classes", &diff.classes), ("property", "properties", &diff.properties)]
        {
            for (verb, terms) in [("added", &terms.added), ("removed", &terms.removed)] {
                let line = |CountedTerm { name, count }: &CountedTerm| {
                    let count = count.map(|count| format!(" ({})", number(count)));
                    format!("{singular} {verb}: {}{}", self.quoted(name), count.unwrap_or_default())
                };
                self.list(terms.iter().map(line).collect(), &format!("{plural} {verb}"));
            }
            let line = |term: &CountChange| {
                format!("{singular} {}: {}", self.quoted(&term.name), count_change(term))
            };
            self.list(
                terms.changed.iter().map(line).collect(),
                &format!("{plural} whose count moved"),
            );
        }
        diff.not_compared.iter().for_each(|reason| self.line(&format!("not compared: {reason}")));
    }
}
