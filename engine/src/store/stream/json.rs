//! JSON-LD, as one document or as one on each line.

use super::{JSON_LD, MAX_LINE, NO_CONTEXT, Reading, Sink, is_statement, wrong};
use crate::store::ReadError;
use oxigraph::model::Quad;
use std::io::{self, BufRead, Read};

fn is_json(text: &[u8]) -> bool {
    serde_json::from_slice::<serde::de::IgnoredAny>(text).is_ok()
}

/// Whether most lines of `sample` are JSON objects.
pub(super) fn is_json_lines(sample: &[u8]) -> bool {
    let lines = || sample.split(|&byte| byte == b'\n').filter(|line| is_statement(line));
    2 * lines().filter(|line| line.starts_with(b"{") && is_json(line)).count() > lines().count()
}

/// A document's quads, held back until it is known to be good.
#[derive(Default)]
struct Held(Vec<Result<Quad, (Vec<u8>, String)>>);

impl Sink for Held {
    fn begin(&mut self) {}

    fn accept(&mut self, quad: Quad) -> io::Result<()> {
        self.0.push(Ok(quad));
        Ok(())
    }

    fn reject(&mut self, text: &[u8], why: &str) -> io::Result<()> {
        self.0.push(Err((text.into(), why.into())));
        Ok(())
    }
}

impl Reading<'_> {
    /// One JSON-LD document; or one on each line, if it `has_lines` or the first is a whole one.
    pub(super) fn json(
        &self,
        has_lines: bool,
        mut input: impl BufRead,
        sink: &mut dyn Sink,
    ) -> Result<(), ReadError> {
        let mut line = Vec::new();
        while line.trim_ascii().is_empty()
            && input.by_ref().take(MAX_LINE).read_until(b'\n', &mut line)? > 0
        {}
        if !has_lines && !is_json(&line) {
            return self.whole(JSON_LD, line.chain(input), sink);
        }
        for number in 1.. {
            let mut held = Held::default();
            let read = if is_statement(&line) {
                self.whole(JSON_LD, &line[..], &mut held)
            } else {
                Ok(())
            };
            match read.map_err(|error| format!("document {number}: {error}")) {
                Ok(()) => held.0.into_iter().try_for_each(|own| match own {
                    Ok(quad) => sink.accept(quad),
                    Err((text, why)) => sink.reject(&text, &why),
                })?,
                // A context that cannot be had, or a cut, is no fault of the line's.
                Err(why)
                    if self.is_strict
                        || why.contains(NO_CONTEXT)
                        || !line.ends_with(b"\n") && !is_json(&line) =>
                {
                    return Err(wrong(why));
                }
                Err(why) => sink.reject(line.trim_ascii_end(), &why)?,
            }
            line.clear();
            if input.by_ref().take(MAX_LINE).read_until(b'\n', &mut line)? == 0 {
                break;
            }
            sink.begin();
        }
        Ok(())
    }
}
