//! Shows a fault in a rule as a compiler would: place, line, caret and remedy.

use super::terminal;
use crate::manifest::{Diagnostic, Severity};
use miette::{GraphicalReportHandler, LabeledSpan, MietteDiagnostic, NamedSource, Report};

pub(super) fn render(diagnostic: &Diagnostic) -> String {
    let (severity, word) = match diagnostic.severity {
        Severity::Warning => (miette::Severity::Warning, "warning"),
        _ => (miette::Severity::Error, "error"),
    };
    let mut shown = MietteDiagnostic::new(&diagnostic.message).with_severity(severity);
    shown.help.clone_from(&diagnostic.remedy);
    shown.code = Some(match diagnostic.position() {
        Some((file, line, column)) => format!("{file}:{line}:{column}: {word}"),
        None => word.into(),
    });
    let report = match &diagnostic.place {
        Some((file, offset)) => {
            let word = file.text[*offset..].find(char::is_whitespace).unwrap_or_default();
            Report::new(shown.with_label(LabeledSpan::underline(*offset..offset + word)))
                .with_source_code(NamedSource::new(&file.name, file.text.clone()))
        }
        None => Report::new(shown),
    };
    let mut text = String::new();
    let handler = GraphicalReportHandler::new().with_wrap_lines(false).with_context_lines(1);
    let _ = handler.render_report(&mut text, report.as_ref());
    text.replacen("\n\n", "\n", 1)
}

pub(super) fn show(diagnostic: &Diagnostic) {
    terminal::to_stderr(&render(diagnostic));
}
