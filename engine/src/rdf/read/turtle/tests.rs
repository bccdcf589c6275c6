//! Tests that a document is read the same however it is cut, and as Oxigraph's parser alone reads it.

use super::context::Context;
use super::plain::{self, Options};
use crate::rdf::read::parser::DocumentParser;
use crate::rdf::read::sink::Output;
use crate::rdf::read::tags::TagCases;
use crate::rdf::read::{
    QuadSink, Reader, SyntaxFault, Tally, Tolerance, anonymous_number, files_in,
};
use fastrand::Rng;
use itertools::Itertools;
use oxigraph::io::RdfFormat;
use oxigraph::model::Quad;
use std::io;

const BASE: &str = "http://base/a/b";
const PREFIXES: &str = "@prefix : <urn:x:> .\nPREFIX a.b: <http://a/>\n@prefix true: <c#> .\n";
const ONE_BLOCK: usize = 1 << 30;

/// A line for each quad and each skipped statement, with anonymous nodes as their numbers.
#[derive(Default)]
struct Log(Vec<String>);

impl Log {
    fn push(&mut self, line: &str) {
        let numbered = |word: &str| {
            let number =
                word.strip_prefix("_:").and_then(|label| anonymous_number(label.as_bytes()));
            number.map_or(word.into(), |number| format!("[{number}]"))
        };
        self.0.push(line.split(' ').map(numbered).join(" "));
    }
}

impl QuadSink for Log {
    fn accept(&mut self, quad: Quad) -> io::Result<()> {
        self.push(&quad.to_string());
        Ok(())
    }

    fn reject(&mut self, text: &[u8], fault: &SyntaxFault) -> io::Result<()> {
        self.push(&format!("{fault}: {}", String::from_utf8_lossy(text)));
        Ok(())
    }
}

fn read(
    text: &[u8],
    reader: &Reader,
    piece_bytes: Option<usize>,
    block_bytes: usize,
) -> Vec<String> {
    let (mut log, tag_cases) = (Log::default(), TagCases::default());
    let mut parser = DocumentParser {
        reader,
        base: &reader.base,
        member: None,
        tag_cases: reader.keeps_tag_case.then_some(&tag_cases),
        output: &mut Output { sink: &mut log, tally: &mut Tally::default() },
        memory_baseline: &Default::default(),
    };
    let syntax = reader.syntax.unwrap_or(RdfFormat::TriG);
    let result = parser.parse_turtle_in(piece_bytes, block_bytes, syntax, text);
    _ = result.inspect_err(|error| log.push(&error.to_string().replace(',', " ,")));
    log.0
}

fn reader(tolerance: Tolerance) -> Reader {
    Reader { tolerance, ..Reader::new(BASE) }
}

/// Writes random TriG that is valid.
struct Writer {
    random: Rng,
    text: String,
}

impl Writer {
    /// Writes one of the `choices`, which are divided by bars.
    fn token(&mut self, choices: &str) {
        self.text += self.random.choice(choices.split('|').collect_vec()).unwrap();
        self.text += self
            .random
            .choice([" ", " ", " ", " ", "\t", "\n  ", "\r\n ", " # a \" .\n "])
            .unwrap();
    }

    fn iri(&mut self) {
        self.token(
            r"<urn:a>|<../é#x>|<>|<urn:\u0041>|:|:a|:1.b|:é日|:a·|:a:b%41|:a\.\/|a.b:c|true:a",
        );
    }

    fn node(&mut self, depth: usize) {
        match self.random.u8(..8) {
            0 => self.token(
                "_:b|_:1.a-|_:é|_:abcdef0123456789abcdef0123456789|_:bcdef0123456789abc|[]|[ ]",
            ),
            1 if depth < 3 => {
                self.token("[");
                self.properties(depth + 1);
                self.token("]");
            }
            2 if depth < 3 => {
                self.token("(");
                (0..self.random.u8(..4)).for_each(|_| self.object(depth + 1));
                self.token(")");
            }
            _ => self.iri(),
        }
    }

    fn object(&mut self, depth: usize) {
        match self.random.u8(..5) {
            0 => self.token("1|-01|+.5|1.0|1e3|1.E-3|true|false"),
            1 => self.token(r#""a"@en-GB|'a'@De|"1"^^:t|"1"^^<t>|"a" ^^ <http://www.w3.org/2001/XMLSchema#string>"#),
            2 => self.token(concat!(
                r#"""|''|"a . # <"|'"'|"\t\"\\\u00e9\U0001F600"|"""a""b"c"""|"#,
                "'''a .\n:a :b :c .\n@prefix : <urn:y:> .\n'''"
            )),
            _ => self.node(depth),
        }
    }

    fn properties(&mut self, depth: usize) {
        for remaining in (0..self.random.u8(1..3)).rev() {
            if self.random.bool() {
                self.iri()
            } else {
                self.token("a")
            }
            self.object(depth);
            if self.random.u8(..4) == 0 {
                self.token(",");
                self.object(depth);
            }
            self.token(if remaining > 0 { ";|; ;" } else { "|||;" });
        }
    }

    fn triples(&mut self) {
        self.node(0);
        self.properties(0);
        self.text += self.random.choice([".\n", ".\n", ".\n\n", ". ", ". # }, a\n"]).unwrap();
    }

    fn document(seed: u64, has_graphs: bool) -> Vec<u8> {
        let mut writer = Self { random: Rng::with_seed(seed), text: PREFIXES.into() };
        for _ in 0..12 {
            match writer.random.u8(..8) {
                0 => writer
                    .token("@prefix : <z/> .\n|prefix : <urn:w:>\n|@base <c/> .\n|BASE <//d>\n"),
                1 | 2 if has_graphs => {
                    writer.token("{|<urn:g> {\n|:g\n{\n|GRAPH _:g {\n|[] {\n");
                    (0..writer.random.u8(..4)).for_each(|_| writer.triples());
                    writer.token("}\n|}|:a :b 'c' }\n|[ :b 1 ] }\n");
                }
                _ => writer.triples(),
            }
        }
        writer.text.into()
    }
}

/// `PROPTEST_CASES`, or a number for a quick run.
fn cases() -> u64 {
    std::env::var("PROPTEST_CASES").map_or(300, |cases| cases.parse().unwrap())
}

/// Changes, inserts or removes a byte, or cuts the text short.
fn damage(text: &mut Vec<u8>, random: &mut Rng) {
    let at = random.usize(PREFIXES.len().min(text.len() - 1)..text.len());
    let byte = *random.choice(b" \"'<>.,;#@^_:\\%-+[]()|ae1\xff").unwrap();
    match random.u8(..10) {
        0 => text.truncate(at + 1),
        1..4 => text[at] = byte,
        4..7 => text.insert(at, byte),
        _ => _ = text.remove(at),
    }
}

#[track_caller]
fn assert_same(actual: &[String], expected: &[String], text: &[u8]) {
    let difference = actual.iter().zip_longest(expected).find(|pair| pair.left() != pair.right());
    assert!(difference.is_none(), "{difference:#?} in\n{}", String::from_utf8_lossy(text));
}

#[test]
fn a_valid_document_is_read_the_same_however_it_is_cut() {
    let mut plain_documents = 0;
    for seed in 0..cases() {
        let text = Writer::document(seed, true);
        let tolerance = [Tolerance::Strict, Tolerance::Lenient][seed as usize % 2];
        let reader = Reader { keeps_tag_case: seed % 3 == 0, ..reader(tolerance) };
        let expected = read(&text, &reader, None, ONE_BLOCK);
        assert!(expected.iter().all(|line| line.starts_with(['<', '_', '['])), "{expected:?}");
        for (piece_bytes, block_bytes) in [(1, 1), (40, 1), (200, 100), (ONE_BLOCK >> 10, 1)] {
            assert_same(&read(&text, &reader, Some(piece_bytes), block_bytes), &expected, &text);
        }
        let options = Options { allows_graphs: true, keeps_tag_case: false };
        let plain = plain::parse(&text, true, &Context::new(BASE, true), options);
        plain_documents += u64::from(plain.length == text.len());
    }
    assert!(plain_documents > cases() / 50, "{plain_documents}");
}

#[test]
fn a_damaged_document_has_the_same_quads_and_errors_however_it_is_cut() {
    let mut faults = 0;
    for seed in 0..cases() {
        let mut random = Rng::with_seed(seed);
        let tolerance =
            [Tolerance::Strict, Tolerance::Statements, Tolerance::Lenient][seed as usize % 3];
        // Oxigraph's parser alone recovers into the graph that the lines seem to open.
        let mut text = Writer::document(seed, tolerance != Tolerance::Lenient);
        (0..random.u8(1..4)).for_each(|_| damage(&mut text, &mut random));
        // Only Oxigraph's parser counts a carriage return that is on its own as a line break.
        text.retain(|&byte| byte != b'\r');
        let syntax = (random.u8(..4) == 0).then_some(RdfFormat::Turtle);
        let reader = Reader { syntax, ..reader(tolerance) };
        let expected = read(&text, &reader, None, ONE_BLOCK);
        faults += u64::from(expected.iter().any(|line| line.starts_with("line ")));
        for piece_bytes in [1, 200, ONE_BLOCK >> 10] {
            assert_same(&read(&text, &reader, Some(piece_bytes), ONE_BLOCK), &expected, &text);
        }
    }
    assert!(faults > cases() / 3, "{faults}");
}

#[test]
fn after_an_error_the_graph_the_prefixes_and_the_line_numbers_are_still_right() {
    let statement =
        |n| if n % 7 == 3 { format!(" :s :p ?{n} .\n") } else { format!(" :s :p [ :q {n} ] .\n") };
    let text = format!("@prefix : <urn:x:> .\n:g\n{{\n{}}}\n", (0..100).map(statement).join(""));
    let reader = reader(Tolerance::Lenient);
    let expected = read(text.as_bytes(), &reader, Some(1 << 20), ONE_BLOCK);
    let (faults, quads): (Vec<_>, Vec<_>) =
        expected.iter().partition(|line| line.starts_with("line"));
    assert_eq!((faults.len(), quads.len()), (14, 2 * 86));
    assert!(faults[13].starts_with("line 98, column 8:"), "{faults:?}");
    assert!(quads.iter().all(|quad| quad.ends_with("<urn:x:g>")), "{quads:?}");
    for (piece_bytes, block_bytes) in [1, 50, 300].into_iter().cartesian_product([1, 50]) {
        assert_same(
            &read(text.as_bytes(), &reader, Some(piece_bytes), block_bytes),
            &expected,
            text.as_bytes(),
        );
    }
}

#[test]
fn a_long_prefix_cannot_make_a_piece_take_unbounded_memory() {
    let statements = (0..50).map(|n| format!("<urn:s> <urn:p> :{n} .\n")).join("");
    let text = format!("@prefix : <http://a/{}> .\n{statements}", "b".repeat(1 << 20));
    let parsed = plain::parse(text.as_bytes(), true, &Context::default(), Options::default());
    assert_eq!(parsed.block.quads.len(), 32);
}

#[test]
#[ignore = "needs the W3C's files, in QUADRAT_W3C_TESTS"]
fn the_w3c_files_are_read_as_oxigraph_reads_them() {
    let folder = std::env::var_os("QUADRAT_W3C_TESTS").expect("QUADRAT_W3C_TESTS is not set");
    let mut paths = files_in(folder.as_ref(), None).unwrap();
    paths.retain(|path| path.extension().is_some_and(|name| name == "ttl" || name == "trig"));
    assert!(!paths.is_empty());
    for (path, tolerance) in paths.iter().cartesian_product([Tolerance::Strict, Tolerance::Lenient])
    {
        let (text, reader) = (std::fs::read(path).unwrap(), reader(tolerance));
        let expected = read(&text, &reader, None, ONE_BLOCK);
        for (piece_bytes, block_bytes) in [(300, 100), (1 << 20, 32 << 10)] {
            let actual = read(&text, &reader, Some(piece_bytes), block_bytes);
            assert_same(&actual, &expected, path.as_os_str().as_encoded_bytes());
        }
    }
}
