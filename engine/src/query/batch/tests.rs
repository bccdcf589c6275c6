//! Compares batch evaluation and spilling with Oxigraph's evaluator, on random queries and data. The
//! buffers are so small that every dictionary, index, tally, sort and hash join goes through temporary files.

use super::compile::compile;
use super::terms::Terms;
use crate::query::budget::Budget;
use crate::query::dialect::Dialect;
use crate::query::evaluate::Evaluation;
use crate::query::spill::scratch_for;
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
/// A query is skipped if one of its parts has more rows, since each few rows take a temporary file.
const MAX_ROWS: usize = 5000;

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
                "IF(%e, STR(%k), IF(isIRI(%k), LANG(%k), BOUND(%k)))",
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
                "{ %q } { %q }",
                "{ %r } { %r }",
                "{ %j } { %j } %t",
                "?a %v %o OPTIONAL { %j }",
                "?a %v %o MINUS { ?a %v %o . %t }",
                "%p { %r }",
                "%p OPTIONAL { %r }",
                "%p OPTIONAL { { %r } FILTER(%e) }",
                "%p OPTIONAL { %p }",
                "%p MINUS { %t }",
                "%p MINUS { %p }",
                "%p FILTER NOT EXISTS { %t %t }",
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
                "(COUNT(DISTINCT *) AS %n)",
                "(SUM(%k) AS %n)",
                "(SUM(DISTINCT STRLEN(STR(%k))) AS %n)",
                "(AVG(COALESCE(%k + 1, 0)) AS %n)",
                "(COALESCE(xsd:double(MIN(?b)), MIN(?b)) AS %n)",
                "(MAX(UCASE(%k)) AS %n)",
                "(isIRI(SAMPLE(IF(isIRI(%k), :a, :b))) AS %n)",
                "(STRLEN(GROUP_CONCAT(STR(%k))) AS %n)",
            ]),
            b'j' => self.one_of(&[
                "SELECT ?a %m { ?a %v %o } GROUP BY ?a",
                "SELECT ?a ?d { ?a :p ?c OPTIONAL { ?c :q ?d } }",
                "SELECT DISTINCT ?a ?b { ?a %v ?b }",
            ]),
            b'r' => self.one_of(&[
                "%q",
                "%j",
                "SELECT * { %t }",
                "SELECT ?a ?b { ?a %v %o . %p }",
                "SELECT (STR(?c) AS ?a) ?b { ?b %v ?c }",
            ]),
            b'c' => self.one_of(&["%k", "DESC(%k)", "ASC(%e)", "DESC(%e)"]),
            b'z' => self.one_of(&["", "", "LIMIT 5", "OFFSET 3 LIMIT 1000000"]),
            // These criteria leave no ties between different rows.
            b'y' => "?a STR(?a) DATATYPE(?a) DESC(?b) STR(?b) DATATYPE(?b)".into(),
            b'S' => self.one_of(&[
                "SELECT ?a ?b { %p } ORDER BY %c %c %y %z",
                "SELECT DISTINCT ?a ?b { %p } ORDER BY %c %y %z",
                "SELECT ?a (GROUP_CONCAT(STR(?c)) AS ?b) {
                    SELECT * { ?a ?d ?c FILTER(!isBlank(?c)) } ORDER BY STR(?c)
                } GROUP BY ?a ORDER BY %y",
                "SELECT ?a ?b { ?a ?c ?b } ORDER BY %c %c %y %z",
                "SELECT ?b (COUNT(*) AS ?a) { ?b ?c ?d . %p } GROUP BY ?b ORDER BY %y %z",
            ]),
            _ => self.one_of(&[
                "SELECT DISTINCT %k { %p }",
                "SELECT DISTINCT ?a ?b ?new1 { %p }",
                "SELECT DISTINCT * { %p }",
                "SELECT * { %p }",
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

fn working_store(trig: &str, buffer_bytes: usize) -> WorkingStore {
    let mut scratch = Scratch::new(&std::env::temp_dir());
    scratch.buffer_bytes = buffer_bytes;
    let mut staged = StagedQuads::new("data", &scratch);
    Reader::new("urn:x:").read(trig.as_bytes(), &mut staged, &mut Tally::default()).unwrap();
    WorkingStore::new(NumberedQuads::new(vec![staged], &scratch).unwrap()).unwrap()
}

/// The same quads, with the same blank nodes, in the store that never evaluates in batches or spills.
fn in_memory(store: &WorkingStore) -> Store {
    let term = |id| store.terms().term(id);
    let quads = store.scan([None; 4]).filter_map(|[s, p, o, g]| {
        crate::rdf::quad_of([s, p, o].map(term), (!store.is_default_graph(g)).then(|| term(g)))
    });
    quads.collect::<crate::rdf::Quads>().into()
}

fn rows_of<D: Dataset>(store: &Arc<D>, pattern: &GraphPattern) -> Vec<String> {
    let evaluation = Evaluation::new(store.clone(), Dialect::Standard, Budget::UNLIMITED);
    let rows = evaluation.rows(pattern.clone(), &in_scope(pattern)).unwrap().rows;
    let cell = |term: &Option<_>| term.as_ref().map_or("-".into(), ToString::to_string);
    rows.iter().map(|row| row.iter().map(cell).join(" ")).collect()
}

/// Calls `check` with the stores, the pattern and a description of each random query of `template`.
fn for_each_query(
    template: &str,
    queries_per_seed: usize,
    mut check: impl FnMut(&Arc<WorkingStore>, &Arc<Store>, &GraphPattern, &str),
) {
    let seeds = std::env::var("PROPTEST_CASES").map_or(40, |cases| cases.parse().unwrap());
    for seed in 0..seeds {
        let mut generator = Generator(Rng::with_seed(seed), 0);
        let trig = generator.trig();
        let working = Arc::new(working_store(&trig, [128, 256, 2048][seed as usize % 3]));
        let memory = Arc::new(in_memory(&working));
        assert!(scratch_for(&*working, usize::MAX).is_some());
        for _ in 0..queries_per_seed {
            generator.1 = 0;
            let text = generator.expand(template, 4);
            let Ok(query) = parse_query(&format!("{PREFIXES}{text}")) else { continue };
            let pattern = pattern_of(&query);
            let budget = Budget { rows: MAX_ROWS, ..Budget::UNLIMITED };
            let is_small = |part: &GraphPattern| {
                Evaluation::new(memory.clone(), Dialect::Standard, budget)
                    .rows(part.clone(), &[])
                    .is_ok()
            };
            let mut is_large =
                |node: Node<'_>| matches!(node, Node::Pattern(part) if !is_small(part));
            if !Node::Pattern(pattern).any(&mut is_large) {
                check(&working, &memory, pattern, &format!("seed {seed}: {text}"));
            }
        }
    }
}

#[test]
fn spilled_sorts_give_the_order_that_oxigraph_gives() {
    let mut with_rows = 0;
    for_each_query("%S", 10, |working, memory, pattern, description| {
        let rows = rows_of(working, pattern);
        assert_eq!(rows, rows_of(memory, pattern), "{description}");
        with_rows += usize::from(rows.len() > 4);
    });
    assert!(with_rows > 40, "{with_rows}");
}

#[test]
fn a_filtered_scan_under_a_limit_gives_the_first_rows_of_the_scan() {
    let triples = (0..900).map(|n| format!(":s{} :p{} {n} .", n % 31, n % 3)).join("\n");
    let store = Arc::new(working_store(&format!("{PREFIXES}{triples}"), 256));
    let rows = |text: String| {
        rows_of(&store, pattern_of(&parse_query(&format!("{PREFIXES}{text}")).unwrap()))
    };
    for triple in ["?s ?p ?o", "?s :p1 ?o"] {
        let query = format!("SELECT ?o ?none ?s {{ {triple} FILTER(?o > 300) }}");
        let all = rows(query.clone());
        assert!(all.len() > 150);
        assert_eq!(rows(format!("{query} LIMIT 150")), all[..150]);
        assert_eq!(rows(format!("{query} LIMIT 5000")), all);
    }
}

#[test]
fn a_selected_variable_that_nothing_binds_keeps_its_column() {
    let store = Arc::new(working_store("<urn:a> <urn:p> 1 .", 256));
    let query = parse_query("SELECT DISTINCT ?none ?o { ?s ?p ?o }").unwrap();
    let evaluation = Evaluation::new(store, Dialect::Standard, Budget::UNLIMITED);
    let (rows, count) = evaluation.first_rows(query, 1).unwrap();
    assert_eq!((rows.variables.iter().join(" "), count), ("?none ?o".into(), 1));
}

#[test]
fn batches_and_partitions_give_the_rows_that_oxigraph_gives() {
    let (mut queries, mut compiled, mut with_rows) = (0, 0, 0);
    for_each_query("%q", 40, |working, memory, pattern, description| {
        let [rows, expected] = [rows_of(working, pattern), rows_of(memory, pattern)]
            .map(|rows| rows.into_iter().sorted().collect_vec());
        assert_eq!(rows, expected, "{description}");
        let terms = Terms::new((**working).clone());
        let mut compiles =
            |node: Node<'_>| matches!(node, Node::Pattern(part) if compile(part, &terms).is_some());
        queries += 1;
        compiled += usize::from(Node::Pattern(pattern).any(&mut compiles));
        with_rows += usize::from(rows.len() > 1);
    });
    assert!(
        3 * compiled > queries && 10 * with_rows > queries,
        "{compiled} and {with_rows} of {queries}"
    );
}
