//! The one reader of RDF. It takes files as people save them (compressed, in archives and folders,
//! with a byte order mark, slightly wrong), hands over their quads one by one, and counts what it
//! leaves out.

mod archive;
mod document;
mod error;
mod json;
mod limits;
mod lines;
mod names;
mod schema_org;
mod syntax;
mod tags;
mod tally;
mod text;
mod turtle;
mod xml;
mod xml_literal;

pub use archive::{files_in, is_archive};
pub use document::Document;
pub use error::{ReadError, SyntaxFault, offset_of};
pub use names::{
    COMPRESSION_EXTENSIONS, STORE_MANIFEST, extension, in_unread_archive, is_dump_name,
    is_rdf_name, is_vague_name, stem, syntax_of_name,
};
pub use schema_org::built_in_context;
pub use syntax::{is_markup, looks_like_rdf};
pub use tally::{Tally, counted};
pub use text::{read_text, read_text_file};

use super::terms::is_well_formed;
use crate::system::held_by_this_thread;
use limits::{BYTES_PER_STATEMENT, Guarded};
use oxigraph::io::{JsonLdProfileSet, RdfFormat};
use oxigraph::model::{GraphNameRef, Quad, TermRef};
use std::cell::Cell;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tags::Tags;

/// So much of a file's start is looked at to tell its syntax.
const SAMPLE: u64 = 64 << 10;
const MAX_LINE: u64 = 256 << 20;
/// A file that starts with this many bad statements is not RDF, and is not read further.
const MAX_BAD_START: u64 = 100_000;
const JSON_LD: RdfFormat = RdfFormat::JsonLd { profile: JsonLdProfileSet::empty() };

/// Gives the JSON-LD context at a URL.
pub type Contexts = Arc<dyn Fn(&str) -> Result<Vec<u8>, String> + Send + Sync>;

/// Where what is read goes.
pub trait Sink {
    /// A new document in `syntax` begins, whose blank nodes are not those of the one before.
    fn begin(&mut self, _syntax: RdfFormat) {}

    fn accept(&mut self, quad: Quad) -> io::Result<()>;

    /// `text` is what was left out: some lines, a statement in N-Quads, or nothing for a whole file.
    fn reject(&mut self, _text: &[u8], _fault: &SyntaxFault) -> io::Result<()> {
        Ok(())
    }
}

/// Which faults the reader goes on after.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tolerance {
    /// None.
    Strict,
    /// Those that cost exactly one statement: a bad line, or a term that is not valid.
    #[default]
    Statements,
    /// Also a syntax error in Turtle or TriG, and a bad file in an archive or a folder.
    Lenient,
}

/// How to read a file.
#[derive(Clone)]
pub struct Reader {
    /// What the file's name or its source says. Its content may overrule that.
    pub syntax: Option<RdfFormat>,
    pub base: String,
    pub tolerance: Tolerance,
    /// Reject a statement with an IRI or a language tag that is not valid.
    pub checks_terms: bool,
    /// Leave language tags as they are written, and not in lower case.
    pub keeps_tag_case: bool,
    /// Refuse XML without RDF's namespace, which is valid but more likely an error message.
    pub is_wary: bool,
    /// Nothing says that the file is RDF, so it is read only if its content looks like RDF.
    pub is_doubtful: bool,
    /// What the file may unpack to.
    pub max_bytes: u64,
    pub contexts: Contexts,
    /// A folder that is no part of any folder that is read.
    pub ignored: Option<PathBuf>,
}

impl Reader {
    /// A reader that knows no JSON-LD context but the built-in one.
    pub fn new(base: &str) -> Self {
        let contexts = |url: &str| {
            built_in_context(url).ok_or_else(|| "nothing is fetched here, so include it".into())
        };
        Self {
            syntax: None,
            base: base.into(),
            tolerance: Tolerance::default(),
            checks_terms: true,
            keeps_tag_case: false,
            is_wary: false,
            is_doubtful: false,
            max_bytes: u64::MAX,
            contexts: Arc::new(contexts),
            ignored: None,
        }
    }

    /// Reads a file or an archive. It fails for one that is cut or is not RDF, and for a fault
    /// that is not tolerated. `tally` then tells how far it got.
    pub fn read(
        &self,
        mut input: impl Read,
        sink: &mut dyn Sink,
        tally: &mut Tally,
    ) -> Result<(), ReadError> {
        archive::Walk::new(self).run(sink, tally, |walk, output| walk.stream(&mut input, output))
    }

    /// Like [`read`](Self::read), for a file or a folder on disk.
    pub fn read_path(
        &self,
        path: &Path,
        sink: &mut dyn Sink,
        tally: &mut Tally,
    ) -> Result<(), ReadError> {
        archive::Walk::new(self).run(sink, tally, |walk, output| walk.path(path, output))
    }
}

/// The sink, and the count of what it was given.
struct Output<'a> {
    sink: &'a mut dyn Sink,
    tally: &'a mut Tally,
}

/// The reading of one document.
struct Parse<'a, 'o> {
    reader: &'a Reader,
    base: &'a str,
    member: Option<&'a str>,
    tags: Option<&'a Tags>,
    output: &'a mut Output<'o>,
    /// The memory that the thread held after the last statement.
    held: &'a Cell<isize>,
}

impl Parse<'_, '_> {
    /// Reads `text`, of which `sample` has been taken. `stated` is what its name or source says.
    fn read(
        self,
        stated: Option<RdfFormat>,
        sample: &[u8],
        text: impl Read,
    ) -> Result<(), ReadError> {
        use RdfFormat::{JsonLd, N3, NQuads, NTriples, RdfXml, TriG, Turtle};
        let syntax = match (syntax::of_content(sample)?, stated) {
            (TriG, Some(NTriples)) if !self.is_strict() && syntax::starts_with_quad(sample) => {
                NQuads
            }
            (TriG, Some(stated @ (NTriples | NQuads | RdfXml | JsonLd { .. }))) => stated,
            (TriG, None | Some(N3)) if syntax::is_in_lines(sample) => NQuads,
            (TriG, Some(Turtle)) if self.is_strict() => Turtle,
            (RdfXml, _)
                if self.reader.is_wary
                    && !String::from_utf8_lossy(sample).contains(syntax::RDF_NAMESPACE) =>
            {
                let why =
                    "it is XML without RDF's namespace, so it is likely not RDF; --force loads it";
                return Err(ReadError::NotRdf(why.into()));
            }
            (found, _) => found,
        };
        let scans_tags = self.reader.keeps_tag_case && !matches!(syntax, JsonLd { .. });
        let tags = scans_tags.then(Tags::default);
        let input: Box<dyn Read + '_> = match &tags {
            Some(tags) => Box::new(tags.watch(sample.chain(text))),
            None => Box::new(sample.chain(text)),
        };
        let (input, mut parse) = (BufReader::new(input), Parse { tags: tags.as_ref(), ..self });
        parse.output.sink.begin(syntax);
        parse.held.set(held_by_this_thread());
        let (base, max_bytes) = (parse.held, parse.reader.max_bytes);
        match syntax {
            NTriples | NQuads => parse.lines(syntax, input),
            JsonLd { .. } => parse.json(json::is_json_lines(sample), input),
            RdfXml => parse.xml(Guarded { input, base, max_bytes }),
            _ => parse.turtle(syntax, BufReader::new(Guarded { input, base, max_bytes })),
        }
    }

    fn is_strict(&self) -> bool {
        self.reader.tolerance == Tolerance::Strict
    }

    /// Hands over a quad whose terms need no check.
    fn accept(&mut self, quad: Quad) -> Result<(), ReadError> {
        self.output.tally.accepted += 1;
        let quad = match self.tags {
            Some(tags) => tags.restore(quad),
            None => quad,
        };
        let most = self.reader.max_bytes / BYTES_PER_STATEMENT;
        if self.output.tally.accepted > most {
            let why = format!(
                "it has more than {most} statements, one for each {BYTES_PER_STATEMENT} bytes that it may unpack to"
            );
            return Err(io::Error::other(why).into());
        }
        self.output.sink.accept(quad).map_err(ReadError::Sink)?;
        self.held.set(held_by_this_thread());
        Ok(())
    }

    /// Hands over a quad from a parser that does not check terms, or rejects it.
    fn check(&mut self, quad: Quad) -> Result<(), ReadError> {
        match self.invalid_term(&quad) {
            None => self.accept(quad),
            Some(fault) => self.reject_quad(&quad, fault),
        }
    }

    fn invalid_term(&self, quad: &Quad) -> Option<SyntaxFault> {
        let graph = match quad.graph_name.as_ref() {
            GraphNameRef::NamedNode(name) => Some(name.into()),
            _ => None,
        };
        let terms: [TermRef<'_>; 3] =
            [quad.subject.as_ref().into(), quad.predicate.as_ref().into(), quad.object.as_ref()];
        let mut terms = terms.into_iter().chain(graph).filter(|_| self.reader.checks_terms);
        let message = match terms.find(|&term| !is_well_formed(term))? {
            TermRef::Literal(literal) => match literal.language() {
                Some(tag) => format!("the language tag {tag:?} is not valid"),
                None => format!("the datatype {} is not valid", literal.datatype()),
            },
            iri => format!("{iri} is not a valid IRI"),
        };
        Some(SyntaxFault::new(message, None))
    }

    fn reject_quad(&mut self, quad: &Quad, fault: SyntaxFault) -> Result<(), ReadError> {
        self.reject(format!("{quad} .").replace(['\n', '\r'], " ").as_bytes(), fault)
    }

    /// Leaves out one statement.
    fn reject(&mut self, text: &[u8], fault: SyntaxFault) -> Result<(), ReadError> {
        if self.is_strict() {
            return Err(ReadError::Syntax(fault));
        }
        let fault = SyntaxFault { member: self.member.map(String::from), ..fault };
        self.output.sink.reject(text, &fault).map_err(ReadError::Sink)?;
        let tally = &mut *self.output.tally;
        tally.rejected += 1;
        tally.note(fault);
        match tally.accepted == 0 && tally.rejected > MAX_BAD_START {
            true => Err(ReadError::NotRdf(format!("it is not RDF ({})", tally.faults[0]))),
            false => Ok(()),
        }
    }
}

/// The error for a file that ends within a statement, where the parser found `fault`.
fn cut(fault: SyntaxFault) -> ReadError {
    let message =
        format!("it ends within a statement, so it was cut or is not RDF ({})", fault.message);
    ReadError::Syntax(SyntaxFault { message, ..fault })
}

fn too_long(what: &str) -> ReadError {
    ReadError::Syntax(SyntaxFault::new(
        format!("{what} is longer than {} MiB", MAX_LINE >> 20),
        None,
    ))
}
