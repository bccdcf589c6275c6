//! The interface through which the RDF reader hands quads to its caller.

use super::block::QuadBlock;
use super::error::SyntaxFault;
use super::tally::Tally;
use oxigraph::io::RdfFormat;
use oxigraph::model::Quad;
use std::io;

/// Receives the quads that the reader parses, and the statements that it skips.
pub trait QuadSink {
    /// Called at the start of each document. Blank node labels are local to a document.
    fn begin(&mut self, _syntax: RdfFormat) {}

    /// Receives a quad. An error stops the reading.
    fn accept(&mut self, quad: Quad) -> io::Result<()>;

    /// Receives many quads at once. A sink that works on encoded terms saves much time here.
    fn accept_block(&mut self, block: &QuadBlock) -> io::Result<()> {
        block.decoded().try_for_each(|quad| self.accept(quad))
    }

    /// Receives a skipped statement. `text` is its source lines or its N-Quads form, and is empty
    /// if a file in an archive or a folder failed.
    fn reject(&mut self, _text: &[u8], _fault: &SyntaxFault) -> io::Result<()> {
        Ok(())
    }
}

/// The caller's sink, and the counts of what it has been given.
pub(super) struct Output<'a> {
    pub sink: &'a mut dyn QuadSink,
    pub tally: &'a mut Tally,
}
