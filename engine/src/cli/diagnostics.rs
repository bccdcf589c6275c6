//! Formats an error or a warning about a rule file as a compiler would: with its position, the
//! source line, an underline and a suggested fix. `run` and the `rules` commands use it.

use super::terminal;
use crate::manifest::{Diagnostic, Severity};
use miette::{GraphicalReportHandler, LabeledSpan, MietteDiagnostic, NamedSource, Report};

pub(super) fn render(diagnostic: &Diagnostic) -> String {
    let (severity, severity_name) = match diagnostic.severity {
        Severity::Warning => (miette::Severity::Warning, "warning"),
        _ => (miette::Severity::Error, "error"),
    };
    let mut annotated = MietteDiagnostic::new(&diagnostic.message).with_severity(severity);
    annotated.help.clone_from(&diagnostic.remedy);
    annotated.code = Some(match diagnostic.position() {
        Some((file, line, column)) => format!("{file}:{line}:{column}: {severity_name}"),
        None => severity_name.into(),
    });
    let report = match &diagnostic.location {
        Some((file, offset)) => {
            let word_length = file.text[*offset..].find(char::is_whitespace).unwrap_or_default();
            Report::new(annotated.with_label(LabeledSpan::underline(*offset..offset + word_length)))
                .with_source_code(NamedSource::new(&file.name, file.text.clone()))
        }
        None => Report::new(annotated),
    };
    let mut text = String::new();
    let handler = GraphicalReportHandler::new().with_wrap_lines(false).with_context_lines(1);
    let _ = handler.render_report(&mut text, report.as_ref());
    // Remove the blank line that miette puts after the position.
    text.replacen("\n\n", "\n", 1)
}

/// Prints `diagnostic` on standard error.
pub(super) fn print(diagnostic: &Diagnostic) {
    terminal::print_to_stderr(&render(diagnostic));
}
