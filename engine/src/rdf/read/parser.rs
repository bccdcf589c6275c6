//! The part of parsing an RDF document that is the same for every syntax: validating terms, passing
//! quads to the caller's sink, and counting the statements that are skipped. The files for each
//! syntax add their methods to [`DocumentParser`].

use super::block::QuadBlock;
use super::error::{ReadError, SyntaxFault};
use super::limits::{BYTES_PER_STATEMENT, MemoryLimited};
use super::reader::{Reader, Tolerance};
use super::sink::Output;
use super::tags::TagCases;
use crate::rdf::terms::is_well_formed;
use crate::system::bytes_held_by_this_thread;
use oxigraph::model::{GraphNameRef, Quad, TermRef};
use std::cell::Cell;
use std::io;

/// A file that starts with this many bad statements is not RDF, and is not read further.
const MAX_LEADING_BAD_STATEMENTS: u64 = 100_000;

/// The state for parsing one document.
pub(super) struct DocumentParser<'a, 'o> {
    /// The options.
    pub reader: &'a Reader,
    /// The base IRI.
    pub base: &'a str,
    /// The document's path within its archive or folder, if it is in one.
    pub member: Option<&'a str>,
    /// The letter case of the document's language tags, if it has to be restored.
    pub tag_cases: Option<&'a TagCases>,
    pub output: &'a mut Output<'o>,
    /// The memory that the thread held after the last statement. Growth beyond it is the parser's.
    pub memory_baseline: &'a Cell<isize>,
}

impl<'a> DocumentParser<'a, '_> {
    /// `input`, which fails once its parser holds too much memory for one statement.
    pub fn memory_limited<R>(&self, input: R) -> MemoryLimited<'a, R> {
        self.memory_baseline.set(bytes_held_by_this_thread());
        MemoryLimited { input, baseline: self.memory_baseline, max_bytes: self.reader.max_bytes }
    }

    pub fn is_strict(&self) -> bool {
        self.reader.tolerance == Tolerance::Strict
    }

    /// Passes a quad to the sink without validating its terms. Fails if there are more statements
    /// than the size limit allows.
    pub fn accept(&mut self, quad: Quad) -> Result<(), ReadError> {
        self.count_accepted(1)?;
        let quad = match self.tag_cases {
            Some(tag_cases) => tag_cases.restore(quad),
            None => quad,
        };
        self.output.sink.accept(quad).map_err(ReadError::Sink)?;
        self.memory_baseline.set(bytes_held_by_this_thread());
        Ok(())
    }

    /// Like [`accept`](Self::accept), for many quads whose language tags are as they should be.
    pub fn accept_block(&mut self, block: &QuadBlock) -> Result<(), ReadError> {
        self.count_accepted(block.quads.len() as u64)?;
        self.output.sink.accept_block(block).map_err(ReadError::Sink)
    }

    fn count_accepted(&mut self, statements: u64) -> Result<(), ReadError> {
        self.output.tally.accepted += statements;
        let max_statements = self.reader.max_bytes / BYTES_PER_STATEMENT;
        if self.output.tally.accepted > max_statements {
            let reason = format!(
                "it has more than {max_statements} statements, one for each {BYTES_PER_STATEMENT} bytes that it may unpack to"
            );
            return Err(io::Error::other(reason).into());
        }
        Ok(())
    }

    /// Accepts `quad` if its terms are valid, and rejects it otherwise. This is for parsers that do
    /// not validate terms.
    pub fn validate_and_accept(&mut self, quad: Quad) -> Result<(), ReadError> {
        match self.invalid_term(&quad) {
            None => self.accept(quad),
            Some(fault) => self.reject_quad(&quad, fault),
        }
    }

    /// The fault for the first invalid term of `quad`. `None` if all are valid, or validation is
    /// off.
    pub fn invalid_term(&self, quad: &Quad) -> Option<SyntaxFault> {
        if !self.reader.checks_terms {
            return None;
        }
        let graph = match quad.graph_name.as_ref() {
            GraphNameRef::NamedNode(name) => Some(name.into()),
            _ => None,
        };
        let terms: [TermRef<'_>; 3] =
            [quad.subject.as_ref().into(), quad.predicate.as_ref().into(), quad.object.as_ref()];
        let mut terms = terms.into_iter().chain(graph);
        let message = match terms.find(|&term| !is_well_formed(term))? {
            TermRef::Literal(literal) => match literal.language() {
                Some(tag) => format!("the language tag {tag:?} is not valid"),
                None => format!("the datatype {} is not valid", literal.datatype()),
            },
            iri => format!("{iri} is not a valid IRI"),
        };
        Some(SyntaxFault::new(message, None))
    }

    /// Skips a statement that could be parsed, and reports it in N-Quads.
    pub fn reject_quad(&mut self, quad: &Quad, fault: SyntaxFault) -> Result<(), ReadError> {
        self.reject(format!("{quad} .").replace(['\n', '\r'], " ").as_bytes(), fault)
    }

    /// Skips the statement with the source `text`, and counts it. Fails in strict mode, and if the
    /// input has started with too many bad statements.
    pub fn reject(&mut self, text: &[u8], fault: SyntaxFault) -> Result<(), ReadError> {
        if self.is_strict() {
            return Err(ReadError::Syntax(fault));
        }
        let fault = SyntaxFault { member: self.member.map(String::from), ..fault };
        self.output.sink.reject(text, &fault).map_err(ReadError::Sink)?;
        let tally = &mut *self.output.tally;
        tally.rejected += 1;
        tally.record_fault(fault);
        match tally.accepted == 0 && tally.rejected > MAX_LEADING_BAD_STATEMENTS {
            true => Err(ReadError::NotRdf(format!("it is not RDF ({})", tally.faults[0]))),
            false => Ok(()),
        }
    }
}
