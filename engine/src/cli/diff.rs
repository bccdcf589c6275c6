//! `quadrat diff`.

use super::arguments::{DiffFlags, DiffFormat};
use super::exit::Exit;
use super::{report, terminal};
use crate::profile::OutputFile;
use crate::profile::diff::{Change, Diff, EndpointDiff, Moved, Term};
use crate::web::text::{number, shortened};
use itertools::Itertools;

pub(super) async fn run(flags: DiffFlags) -> Result<(), Exit> {
    let sources = report::sources()?;
    let read = async |file: &str| match OutputFile::read(file, &sources).await? {
        OutputFile::Index(index) => Ok(index),
        OutputFile::Status(_) => {
            Err(Exit::Usage(format!("{file} is a status file, and not an index")))
        }
    };
    let (old, new) = tokio::try_join!(read(&flags.old), read(&flags.new))?;
    let diff = Diff::new(&old.profile()?, &new.profile()?);
    terminal::to_stdout(&match flags.format {
        DiffFormat::Json => serde_json::to_string_pretty(&diff).expect("a diff is plain data"),
        format => Writer::new(format == DiffFormat::Markdown, flags.limit).diff(&diff),
    });
    // Freeing two indexes term by term takes a while, and the process is about to end.
    std::mem::forget((old, new));
    Ok(())
}

/// Writes a diff for people.
struct Writer {
    is_markdown: bool,
    limit: usize,
    text: String,
}

impl Writer {
    fn new(is_markdown: bool, limit: usize) -> Self {
        Self {
            is_markdown,
            limit: if limit == 0 { usize::MAX } else { limit },
            text: String::new(),
        }
    }

    /// A URL or a term, which comes from a server. Markdown leaves a code span as it is.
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

    fn list(&mut self, lines: Vec<String>, kind: &str) {
        lines.iter().take(self.limit).for_each(|line| self.line(line));
        if lines.len() > self.limit {
            self.line(&format!("… and {} more {kind}", number(lines.len() - self.limit)));
        }
    }

    fn diff(mut self, diff: &Diff) -> String {
        let changed = diff.endpoints.iter().filter(|own| own.has_changed()).count();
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
            .filter(|own| own.0 > 0)
            .map(|(n, state)| format!("{} {state}", number(n)));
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

    fn endpoint(&mut self, diff: &EndpointDiff) {
        let movement = |Moved { old, new, .. }: &Moved| {
            let sign = if new > old { '+' } else { '-' };
            format!("{} → {} ({sign}{})", number(old), number(new), number(old.abs_diff(*new)))
        };
        self.heading(&self.quoted(&diff.url));
        if let Some(Change { old, new }) = diff.verdict {
            self.line(&format!("verdict: {old} → {new}"));
        }
        diff.totals.iter().for_each(|own| self.line(&format!("{}: {}", own.name, movement(own))));
        for (kind, kinds, terms) in
            [("class", "classes", &diff.classes), ("property", "properties", &diff.properties)]
        {
            for (verb, terms) in [("added", &terms.added), ("removed", &terms.removed)] {
                let line = |Term { name, count }: &Term| {
                    let count = count.map(|count| format!(" ({})", number(count)));
                    format!("{kind} {verb}: {}{}", self.quoted(name), count.unwrap_or_default())
                };
                self.list(terms.iter().map(line).collect(), &format!("{kinds} {verb}"));
            }
            let line =
                |own: &Moved| format!("{kind} {}: {}", self.quoted(&own.name), movement(own));
            self.list(
                terms.changed.iter().map(line).collect(),
                &format!("{kinds} whose count moved"),
            );
        }
        diff.not_compared.iter().for_each(|why| self.line(&format!("not compared: {why}")));
    }
}
