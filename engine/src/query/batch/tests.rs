//! Compares batch evaluation with Oxigraph's evaluator, on random queries and data. The buffers are
//! so small that every dictionary, index and tally goes through temporary files.

use super::compile::compile;
use super::terms::Terms;
use crate::query::budget::Budget;
use crate::query::dialect::Dialect;
use crate::query::evaluate::Evaluation;
use crate::rdf::read::{Reader, Tally};
use crate::sparql::algebra::{Node, in_scope, pattern_of};
use crate::sparql::parse_query;
use crate::store::working::{NumberedQuads, StagedQuads, WorkingStore};
use crate::store::{Dataset, Store};
use crate::system::Scratch;
use fastrand::Rng;
use itertools::Itertools;
use spargebra::algebra::GraphPattern;
use std::sync::Arc;

const PREFIXES: &str = "PREFIX : <urn:x:> PREFIX xsd: <http://www.w3.org/2001/XMLSchema#>\n";
const IRIS: [&str; 5] = [":a", ":b", ":c", ":p", ":g"];
const LITERALS: [&str; 10] =
    ["1", "01", "'1'^^xsd:int", "1.0", "true", "''", "'b'", "'b'@en", "'c'@de", "'x'^^xsd:integer"];
const VARIABLES: [&str; 4] = ["?a", "?b", "?c", "?d"];

/// Makes random text from a grammar, and numbers the variables that it binds.
struct Generator(Rng, usize);

impl Generator {
    fn one_of(&mut self, choices: &[&str]) -> String {
        choices[self.0.usize(..choices.len())].into()
    }

    /// Replaces each `%` and the letter after it by random text of that kind.
    fn expand(&mut self, template: &str, depth: usize) -> String {
        let mut parts = template.split('%');
        let start = parts.next().unwrap().to_owned();
        parts.fold(start, |text, part| {
            let inner = self.template(part.as_bytes()[0], depth);
            text + &self.expand(&inner, depth.saturating_sub(1)) + &part[1..]
        })
    }

    fn template(&mut self, kind: u8, depth: usize) -> String {
        match kind {
            b'v' => self.one_of(&VARIABLES),
            b'i' => self.one_of(&IRIS),
            b'l' => self.one_of(&LITERALS),
            b'n' => {
                self.1 += 1;
                format!("?new{}", self.1)
            }
            b'k' => self.one_of(&["%v", "%v", "%v", "?new1", "?g"]),
            b's' => self.one_of(&["%v", "%v", "%v", "%v", "%i", "[]"]),
            b'o' => self.one_of(&["%s", "%s", "%s", "%s", "%l", ":none"]),
            b't' => self.one_of(&[
                "%s :p %o .",
                "%s :q %o .",
                "%s %v %o .",
                "%s %v %v .",
                "GRAPH ?g { %v :p %o }",
                "GRAPH %i { %v %v %v }",
                "GRAPH %v { %v :q %v }",
                "%v :p/:q %v .",
            ]),
            b'e' if depth == 0 => self.one_of(&["%k", "%k", "%l", "%i"]),
            b'e' => self.one_of(&[
                "%k",
                "isIRI(%k)",
                "!isBlank(%k)",
                "isLiteral(%k)",
                "LANG(%k)",
                "DATATYPE(%k)",
                "STR(%k)",
                "BOUND(%k)",
                "(%e = %e)",
                "(%e != %e)",
                "(%e < %e)",
                "(%e && %e)",
                "(%e || %e)",
                "IF(%e, %e, %e)",
                "COALESCE(%e, %e)",
                "STRLEN(STR(%k))",
                "(%k + 1)",
                "(%k IN (%i, %l))",
                "xsd:integer(%k)",
                "UCASE(%e)",
                "sameTerm(%k, %k)",
            ]),
            b'p' if depth == 0 => "%t".into(),
            b'p' => self.one_of(&[
                "%t",
                "%t %t",
                "%p %t",
                "%p FILTER(%e)",
                "{ %p FILTER(%e) } %t",
                "%p BIND(%e AS %n)",
                "{ %p } UNION { %p }",
                "%p OPTIONAL { %t }",
                "%p FILTER EXISTS { %t }",
                "%p FILTER NOT EXISTS { %t }",
                "{ %q } %t",
                "{ %q }",
                "VALUES %v { %i %l UNDEF } %t",
                "GRAPH ?g { %v :p %v . %v :q %v FILTER(%e) }",
            ]),
            b'm' => self.one_of(&[
                "(COUNT(*) AS %n)",
                "(COUNT(%e) AS %n)",
                "(COUNT(DISTINCT %k) AS %n)",
                "(COUNT(DISTINCT %e) AS %n)",
                "(MIN(STR(%k)) AS %n)",
                "(MAX(STR(%k)) AS %n)",
            ]),
            _ => self.one_of(&[
                "SELECT DISTINCT %k { %p }",
                "SELECT DISTINCT ?a ?b ?new1 { %p }",
                "SELECT DISTINCT * { %p }",
                "SELECT %m %m { %p }",
                "SELECT ?a %m %m { %p } GROUP BY ?a",
                "SELECT ?a ?b ?c ?g %m { %p } GROUP BY ?a ?b ?c ?g",
                "SELECT ?key %m { %p } GROUP BY (%e AS ?key)",
            ]),
        }
    }

    fn trig(&mut self) -> String {
        let graphs = [&["{"][..], &[":g {"], &["{", ":g {", ":a {"]][self.0.usize(..3)];
        let quad = |_| {
            let parts = [
                graphs,
                &["%i", "%i", "_:n", "_:m"],
                &[":p", ":q", ":a"],
                &["%i", "%i", "%l", "_:n"],
                &["}"],
            ]
            .map(|choices| self.one_of(choices));
            self.expand(&parts.join(" "), 0)
        };
        PREFIXES.to_owned() + &(0..60).map(quad).join("\n")
    }
}

fn working_store(trig: &str) -> WorkingStore {
    let mut scratch = Scratch::new(&std::env::temp_dir());
    scratch.buffer_bytes = 256;
    let mut staged = StagedQuads::new("data", &scratch);
    Reader::new("urn:x:").read(trig.as_bytes(), &mut staged, &mut Tally::default()).unwrap();
    WorkingStore::new(NumberedQuads::new(vec![staged], &scratch).unwrap()).unwrap()
}

/// The same quads, with the same blank nodes, in the store that never evaluates in batches.
fn in_memory(store: &WorkingStore) -> Store {
    let term = |id| store.terms().term(id);
    let quads = store.scan([None; 4]).filter_map(|[s, p, o, g]| {
        crate::rdf::quad_of([s, p, o].map(term), (!store.is_default_graph(g)).then(|| term(g)))
    });
    quads.collect::<crate::rdf::Quads>().into()
}

fn sorted_rows<D: Dataset>(store: &Arc<D>, pattern: &GraphPattern) -> Vec<String> {
    let evaluation = Evaluation::new(store.clone(), Dialect::Standard, Budget::UNLIMITED);
    let rows = evaluation.rows(pattern.clone(), &in_scope(pattern)).unwrap().rows;
    let cell = |term: &Option<_>| term.as_ref().map_or("-".into(), ToString::to_string);
    rows.iter().map(|row| row.iter().map(cell).join(" ")).sorted().collect()
}

#[test]
fn batches_give_the_rows_that_oxigraph_gives() {
    let seeds = std::env::var("PROPTEST_CASES").map_or(40, |cases| cases.parse().unwrap());
    let (mut queries, mut compiled, mut with_rows) = (0, 0, 0);
    for seed in 0..seeds {
        let mut generator = Generator(Rng::with_seed(seed), 0);
        let trig = generator.trig();
        let working = Arc::new(working_store(&trig));
        let memory = Arc::new(in_memory(&working));
        for _ in 0..40 {
            generator.1 = 0;
            let text = generator.expand("%q", 4);
            let Ok(query) = parse_query(&format!("{PREFIXES}{text}")) else { continue };
            let pattern = pattern_of(&query);
            let (rows, expected) = (sorted_rows(&working, pattern), sorted_rows(&memory, pattern));
            assert_eq!(rows, expected, "seed {seed}: {text}");
            let terms = Terms::new((*working).clone());
            let mut compiles = |node: Node<'_>| matches!(node, Node::Pattern(part) if compile(part, &terms).is_some());
            queries += 1;
            compiled += usize::from(Node::Pattern(pattern).any(&mut compiles));
            with_rows += usize::from(rows.len() > 1);
        }
    }
    assert!(
        2 * compiled > queries && 10 * with_rows > queries,
        "{compiled} and {with_rows} of {queries}"
    );
}
