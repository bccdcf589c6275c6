//! Parses the *plain* statements of Turtle and TriG into numbered terms: those that are valid and
//! have nothing rare in them. It stops before any other statement, and words no errors.

use super::context::Context;
use super::tokens::{Tokens, has_name_characters};
use crate::rdf::encoding::{self, IRI};
use crate::rdf::iri::is_iri;
use crate::rdf::quads::{Id, IdQuad};
use crate::rdf::read::block::{NO_GRAPH, QuadBlock};
use crate::rdf::read::interner::{Interner, Suffix};
use oxigraph::model::vocab::{rdf, xsd};
use oxigraph::model::{GraphName, NamedNodeRef, NamedOrBlankNode};
use oxiri::Iri;
use std::borrow::Cow;

/// The deepest nesting of a plain statement. The parser recurses for each level.
const MAX_DEPTH: usize = 100;
/// The parser stops when its terms take more than this. Long prefixes can make them far longer than
/// the text.
const MAX_TERM_BYTES: usize = 32 << 20;
/// While a text is parsed, its anonymous nodes have the ids from this one up.
const FIRST_ANONYMOUS: Id = 1 << 31;

#[derive(Clone, Copy, Default)]
pub(super) struct Options {
    pub allows_graphs: bool,
    pub keeps_tag_case: bool,
}

/// The plain statements at the start of a text.
pub(super) struct Statements {
    /// The quads. The ids that follow those of its terms stand for the anonymous nodes.
    pub block: QuadBlock,
    pub anonymous_count: usize,
    /// The length of the statements. They end with a line, or with the document.
    pub length: usize,
    pub line_breaks: usize,
    /// The context after the statements.
    pub context: Context,
}

/// Parses `text`, which starts between two statements. `is_last` says that the document ends with it.
pub(super) fn parse(text: &[u8], is_last: bool, context: &Context, options: Options) -> Statements {
    let mut parser = Parser::new(text, context.clone(), options);
    let mut length = 0;
    let mut is_complete = parser.reopen_graph().is_some();
    while is_complete && let Some(next) = parser.tokens.peek_in_line() {
        if next == b'\n' && parser.tokens.take_exactly(b"\n") {
            length = text.len() - parser.tokens.rest.len();
        } else {
            is_complete = parser.statement().is_some();
        }
    }
    let ends_document = is_complete && is_last && parser.context.graph.is_none();
    if length < text.len() && !ends_document {
        // Parsing again undoes all that the last line has added.
        return parse(&text[..length], false, context, options);
    }
    let Parser { terms: Interner { terms, .. }, mut quads, anonymous_count, context, .. } = parser;
    number_anonymous_nodes(&mut quads, anonymous_count, terms.hashes.len() as Id);
    Statements {
        block: QuadBlock { terms, quads },
        anonymous_count,
        length: text.len(),
        line_breaks: memchr::memchr_iter(b'\n', text).count(),
        context,
    }
}

/// Applies the directives and braces at the start of `line` to `context`.
pub(super) fn apply(line: &[u8], context: &mut Context) {
    let options = Options { allows_graphs: true, ..Options::default() };
    let mut parser = Parser::new(line, std::mem::take(context), options);
    while parser.statement().is_some() {}
    *context = parser.context;
}

/// Gives the `count` anonymous nodes of `quads` the ids from `next` up, in the order of their first
/// use.
fn number_anonymous_nodes(quads: &mut [IdQuad], count: usize, mut next: Id) {
    let mut ids = vec![None; count];
    for id in quads.as_flattened_mut() {
        if let Some(new_id) = ids.get_mut(id.wrapping_sub(FIRST_ANONYMOUS) as usize) {
            *id = *new_id.get_or_insert_with(|| {
                next += 1;
                next - 1
            });
        }
    }
}

/// A recursive descent parser. A method returns `None` if the statement is not plain.
struct Parser<'a> {
    tokens: Tokens<'a>,
    context: Context,
    allows_graphs: bool,
    terms: Interner,
    quads: Vec<IdQuad>,
    /// The id of the context's graph.
    graph: Id,
    anonymous_count: usize,
    /// The token that completed the latest quad, and the index of the first quad that it completed.
    latest_token: (Place, usize),
    /// Space for the IRI of one prefixed name.
    iri: Vec<u8>,
}

/// A token's place, as the length of the text from it on.
type Place = usize;

impl<'a> Parser<'a> {
    fn new(text: &'a [u8], context: Context, options: Options) -> Self {
        Self {
            tokens: Tokens { rest: text },
            context,
            allows_graphs: options.allows_graphs,
            terms: Interner::new(options.keeps_tag_case),
            quads: Vec::new(),
            graph: NO_GRAPH,
            anonymous_count: 0,
            latest_token: (Place::MAX, 0),
            iri: Vec::new(),
        }
    }

    /// Numbers the graph that is open at the start of the text.
    fn reopen_graph(&mut self) -> Option<()> {
        self.graph = match &self.context.graph {
            Some(GraphName::NamedNode(name)) => {
                self.terms.iri(&[&[IRI], name.as_str().as_bytes()].concat())?
            }
            Some(GraphName::BlankNode(name)) => self.terms.term(name.as_ref().into()),
            _ => NO_GRAPH,
        };
        Some(())
    }

    /// The place of the next token.
    fn place(&mut self) -> Place {
        self.tokens.peek();
        self.tokens.rest.len()
    }

    /// Adds a quad that the token at `place` has completed. Where one token completes several,
    /// Oxigraph's parser gives the last one first. So does this one, because the order of the quads
    /// must not depend on which of the two reads a statement.
    fn add(&mut self, [subject, predicate, object]: [Id; 3], place: Place) {
        if self.latest_token.0 != place {
            self.latest_token = (place, self.quads.len());
        }
        self.quads.insert(self.latest_token.1, [subject, predicate, object, self.graph]);
    }

    fn constant(&mut self, iri: NamedNodeRef<'_>) -> Id {
        self.terms.term(iri.into())
    }

    fn anonymous_node(&mut self) -> Id {
        self.anonymous_count += 1;
        FIRST_ANONYMOUS + self.anonymous_count as Id - 1
    }

    /// Parses a directive, a graph's opening or closing brace, or the triples up to a dot.
    fn statement(&mut self) -> Option<()> {
        self.check_size()?;
        let is_in_graph = self.context.graph.is_some();
        match self.tokens.peek()? {
            b'}' if is_in_graph => {
                (self.context.graph, self.graph) = (None, NO_GRAPH);
                return self.tokens.expect(b'}');
            }
            b'{' => return self.open_graph(None),
            b'@' if !is_in_graph => {
                self.tokens.expect(b'@')?;
                let name = self.tokens.tag();
                return self.directive(name).and_then(|()| self.tokens.expect(b'.'));
            }
            b'[' => {
                self.tokens.expect(b'[')?;
                let subject = self.anonymous_node();
                let has_properties = self.tokens.peek()? != b']';
                if has_properties {
                    self.properties(subject, 1)?;
                }
                self.tokens.expect(b']')?;
                if !(has_properties && matches!(self.tokens.peek()?, b'.' | b'}')) {
                    self.properties(subject, 0)?;
                }
            }
            b'(' => {
                let subject = self.collection(None, 1)?;
                self.properties(subject, 0)?;
            }
            _ => {
                if !is_in_graph && let Some(keyword) = self.tokens.keyword() {
                    return match &keyword.to_ascii_lowercase()[..] {
                        b"graph" => self.node().and_then(|name| self.open_graph(Some(name))),
                        name => self.directive(name),
                    };
                }
                let subject = self.node()?;
                if self.tokens.peek()? == b'{' {
                    return self.open_graph(Some(subject));
                }
                self.properties(subject, 0)?;
            }
        }
        (self.tokens.accept(b'.') || is_in_graph && self.tokens.peek()? == b'}').then_some(())
    }

    fn open_graph(&mut self, name: Option<Id>) -> Option<()> {
        (self.allows_graphs && self.context.graph.is_none())
            .then(|| self.tokens.expect(b'{'))??;
        let term = name.map(|id| encoding::decode(self.terms.terms.get(id)));
        let node = term.map(NamedOrBlankNode::try_from).transpose().ok()?;
        self.context.graph = Some(node.map_or(GraphName::DefaultGraph, GraphName::from));
        self.graph = name.unwrap_or(NO_GRAPH);
        Some(())
    }

    /// Parses what follows the `name` of a directive.
    fn directive(&mut self, name: &[u8]) -> Option<()> {
        self.tokens.peek()?;
        let prefix = match name {
            b"prefix" => Some(self.prefix().filter(|prefix| {
                has_name_characters(prefix) && !matches!(prefix, [..b'A' | b'_', ..])
            })?),
            b"base" => None,
            _ => return None,
        };
        let iri = (self.tokens.peek()? == b'<').then(|| self.absolute_iri())??;
        let iri = String::from_utf8(iri[1..].into()).ok()?;
        match prefix {
            Some(prefix) => _ = self.context.prefixes.insert(prefix.into(), iri),
            None => self.context.base = Some(Iri::parse(iri).ok()?),
        }
        Some(())
    }

    /// Parses the predicates and objects of `subject`, which lies within `depth` brackets.
    fn properties(&mut self, subject: Id, depth: usize) -> Option<()> {
        loop {
            let predicate = match (self.tokens.peek()?, self.tokens.rest.get(1)?) {
                (b'_', _) => return None,
                (b'a', ..b'-' | b'<' | b'[') if self.tokens.take_exactly(b"a") => {
                    self.constant(rdf::TYPE)
                }
                _ => self.node()?,
            };
            self.object(subject, predicate, depth)?;
            while self.tokens.accept(b',') {
                self.object(subject, predicate, depth)?;
            }
            let mut has_semicolon = false;
            while self.tokens.accept(b';') {
                has_semicolon = true;
            }
            if !has_semicolon || matches!(self.tokens.peek()?, b'.' | b']' | b'}') {
                return Some(());
            }
        }
    }

    fn check_size(&self) -> Option<()> {
        (self.terms.terms.text_bytes() <= MAX_TERM_BYTES).then_some(())
    }

    /// Parses an object, and adds its quad.
    fn object(&mut self, subject: Id, predicate: Id, depth: usize) -> Option<()> {
        self.check_size()?;
        let mut place = self.place();
        let object = match *self.tokens.rest.first()? {
            b'[' | b'(' if depth >= MAX_DEPTH => return None,
            b'[' => {
                self.tokens.expect(b'[')?;
                let node = self.anonymous_node();
                if self.tokens.peek()? != b']' {
                    self.properties(node, depth + 1)?;
                }
                place = self.place();
                self.tokens.expect(b']').map(|()| node)?
            }
            b'(' => return self.collection(Some([subject, predicate]), depth + 1).map(drop),
            mark @ (b'"' | b'\'') => {
                let value = self.tokens.string(mark)?;
                place = self.place();
                self.literal(&value)?
            }
            b'0'..=b'9' | b'+' | b'-' | b'.' => {
                let (value, datatype) = self.tokens.number()?;
                self.terms.literal(value, Suffix::Datatype(datatype.as_str().as_bytes()))?
            }
            b't' | b'f' if { self.tokens }.keyword().is_some() => {
                let value = self.tokens.word();
                let datatype = Suffix::Datatype(xsd::BOOLEAN.as_str().as_bytes());
                matches!(value, b"true" | b"false")
                    .then(|| self.terms.literal(value, datatype))??
            }
            _ => self.node()?,
        };
        self.add([subject, predicate, object], place);
        Some(())
    }

    /// Parses a collection, and returns its first node. `link` is the subject and the predicate
    /// whose object it is, if it is one.
    fn collection(&mut self, mut link: Option<[Id; 2]>, depth: usize) -> Option<Id> {
        self.tokens.expect(b'(')?;
        let mut head = None;
        loop {
            let place = self.place();
            let is_end = self.tokens.accept(b')');
            let node = if is_end { self.constant(rdf::NIL) } else { self.anonymous_node() };
            if let Some([subject, predicate]) = link {
                self.add([subject, predicate, node], place);
            }
            head = head.or(Some(node));
            if is_end {
                return head;
            }
            let first = self.constant(rdf::FIRST);
            self.object(node, first, depth)?;
            link = Some([node, self.constant(rdf::REST)]);
        }
    }

    /// Parses the language tag or the datatype that follows the string `value`, if there is one.
    fn literal(&mut self, value: &[u8]) -> Option<Id> {
        if self.tokens.take_exactly(b"@") {
            self.terms.literal(value, Suffix::Tag(self.tokens.tag()))
        } else if !self.tokens.take_exactly(b"^^") {
            self.terms.literal(value, Suffix::None)
        } else if self.tokens.peek()? == b'<' {
            self.with_bracketed_iri(|terms, iri| terms.literal(value, Suffix::Datatype(&iri[1..])))
        } else {
            self.expand_prefixed_name()?;
            self.terms.literal(value, Suffix::Datatype(&self.iri[1..]))
        }
    }

    /// Parses an IRI, a prefixed name or a labelled blank node.
    fn node(&mut self) -> Option<Id> {
        match self.tokens.peek()? {
            b'<' => self.with_bracketed_iri(Interner::iri),
            b'_' => self.terms.blank_node(self.tokens.label()?),
            _ => self.expand_prefixed_name().and_then(|()| self.terms.iri(&self.iri)),
        }
    }

    /// Parses an IRI in brackets, and interns the term that `intern` makes of it. Most IRIs are
    /// absolute, so one is resolved only if it is refused as it stands.
    fn with_bracketed_iri(
        &mut self,
        intern: impl Fn(&mut Interner, &[u8]) -> Option<Id>,
    ) -> Option<Id> {
        let iri = self.tokens.bracketed_iri()?;
        intern(&mut self.terms, &iri).or_else(|| {
            let iri = self.resolved(&iri)?;
            intern(&mut self.terms, &iri)
        })
    }

    /// Parses an IRI in brackets, and returns it resolved and with its opening bracket.
    fn absolute_iri(&mut self) -> Option<Cow<'a, [u8]>> {
        let iri = self.tokens.bracketed_iri()?;
        if is_iri(&iri[1..]) { Some(iri) } else { self.resolved(&iri).map(Cow::Owned) }
    }

    /// Resolves `iri` against the base IRI. Both it and the result have an opening bracket.
    fn resolved(&self, iri: &[u8]) -> Option<Vec<u8>> {
        let resolved = self.context.base.as_ref()?.resolve(str::from_utf8(&iri[1..]).ok()?).ok()?;
        Some([&[IRI], resolved.as_bytes()].concat())
    }

    /// Parses a prefix and its colon.
    fn prefix(&mut self) -> Option<&'a [u8]> {
        Some(self.tokens.word()).filter(|_| self.tokens.take_exactly(b":"))
    }

    /// Parses a prefixed name into `self.iri`, with an opening bracket.
    fn expand_prefixed_name(&mut self) -> Option<()> {
        let prefix = self.prefix()?;
        self.iri.clear();
        self.iri.push(IRI);
        self.iri.extend_from_slice(self.context.prefixes.get(prefix)?.as_bytes());
        self.tokens.local_name(&mut self.iri)
    }
}
