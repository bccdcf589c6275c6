//! Tests `quadrat query` and `dump` on files, the embedded store and remote endpoints: result
//! formats, paging, property paths, `GRAPH` and `ORDER BY`.

use crate::load::{canonical_quads, numbered_triples};
use crate::support::{MockServer, PREFIXES, Project};
use itertools::Itertools;

const DATA: &str = ":a :n 01, 2 ; :to [ :n 3 ] . :g { :a :n 2 . :b :n 10 ; :name 'x\\ny'@en }";

#[test]
fn a_file_and_a_store_give_the_same_results() {
    let project = Project::new();
    project.write_turtle("a.trig", DATA).write_turtle("b.ttl", ":c :n 2 . :a :n 2 .");
    project.quadrat("load a.trig --graph urn:a --no-provenance").succeeded();
    for source in ["", "a.trig", "output/store"] {
        assert_eq!(
            project.query_rows(source, "SELECT ?n { ?s :n ?n } ORDER BY DESC(?n)"),
            ["10", "3", "2", "01"]
        );
        assert_eq!(
            project.query_rows(source, "SELECT (SUM(?n) AS ?sum) FROM :g { ?s :n ?n }"),
            ["12"]
        );
        assert_eq!(
            project.query_rows(
                source,
                "SELECT (STR(?n) AS ?text) { :a :to?/:n ?n FILTER(?n != 2) } ORDER BY ?n"
            ),
            ["01", "3"]
        );
    }
    assert_eq!(
        project.query_rows("a.trig", "SELECT DISTINCT ?g { GRAPH ?g { ?s ?p ?o } }"),
        ["http://example.org/g"]
    );
    project.quadrat("load b.ttl --no-provenance").succeeded();
    assert_eq!(project.query_rows("", "SELECT (COUNT(*) AS ?n) { ?s :n 2 }"), ["2"]);
}

#[test]
fn results_are_written_in_the_requested_format() {
    let project = Project::new();
    project.write_turtle("a.trig", DATA);
    let ask = |query: &str, flags: &str| {
        project
            .write("q.rq", format!("\u{feff}{PREFIXES}\r\n{query}"))
            .quadrat(&format!("query a.trig --query-file q.rq {flags}"))
    };
    let name = "SELECT ?name { ?s :name ?name }";
    assert_eq!(ask(name, "").stdout, "name\nx y\n");
    assert_eq!(ask(name, "--format TSV").stdout, "?name\n\"x\\ny\"@en\n");
    ask(name, "-o out.srx").assert_exit(0, &["1 row in out.srx"]);
    assert!(project.read("out.srx").contains("xml:lang=\"en\""));
    ask("ASK { :a :n 01 }", "--format json").assert_exit(0, &["\"boolean\":true"]);
    assert_eq!(
        canonical_quads(&ask("CONSTRUCT { :all :has :some } { ?s ?p ?o }", "").stdout).len(),
        1
    );
    assert_eq!(canonical_quads(&ask("DESCRIBE :b", "--format ntriples").stdout).len(), 2);
    ask("DESCRIBE :b", "--format csv").assert_exit(2, &["turtle"]);
    ask("SELECT * {\n?s ?p }", "").assert_exit(2, &["line 3"]);
    ask("SELECT * { ?s no:p ?o }", "").assert_exit(2, &["no:"]);
    ask("CLEAR ALL", "").assert_exit(2, &["update"]);
    project.quadrat("dump a.trig -o out.ttl").assert_exit(2, &["--graph"]);
    project.quadrat("dump a.trig -o out.nq.zst").succeeded();
    assert_eq!(
        canonical_quads(&project.quadrat("dump out.nq.zst --format trig").stdout),
        canonical_quads(&format!("{PREFIXES}{DATA}"))
    );
}

#[test]
fn a_remote_result_is_complete_and_ordered_under_a_row_cap() {
    let project = Project::new();
    let server = MockServer::with_handler(&numbered_triples(0..120), |request, data| {
        data.answer(request).capped(50)
    });
    let flags = format!("--endpoint {} --rate 2000", server.url);
    let rows = project
        .query_rows(&flags, "SELECT ?o { ?s ?p ?o } ORDER BY DESC(xsd:integer(?o)) # last first");
    assert_eq!(rows, (0..120).rev().map(|n| n.to_string()).collect_vec());
    assert_eq!(
        project.query_rows(
            &flags,
            "SELECT ?o { ?s ?p ?o } ORDER BY xsd:integer(?o) LIMIT 70 OFFSET 5"
        ),
        (5..75).map(|n| n.to_string()).collect_vec()
    );
    let save = |query: &str, file: &str| {
        project
            .write("q.rq", query)
            .quadrat_to_file(file, &format!("query {flags} --query-file q.rq"))
            .succeeded()
            .trig
    };
    assert_eq!(
        canonical_quads(&save("DESCRIBE <urn:s:0> <urn:s:1>", "some.nt")),
        canonical_quads(&numbered_triples(0..14))
    );
    assert!(save("ASK { ?s ?p 'none' }", "ask.json").contains("false"));
    assert_eq!(
        canonical_quads(&save("CONSTRUCT WHERE { ?s ?p ?o }", "all.ttl")),
        canonical_quads(&numbered_triples(0..120))
    );
    let provenance = project.query_rows("all.ttl.prov.ttl", "SELECT ?n ?query ?at { [] dcterms:extent ?n ; prov:wasGeneratedBy [ prov:used ?at, [ prov:value ?query ] ] FILTER(isIRI(?at)) }");
    assert_eq!(provenance, [format!("120,CONSTRUCT WHERE {{ ?s ?p ?o }},{}", server.url)]);
}

#[test]
fn a_join_over_many_graphs_finds_every_match() {
    let project = Project::new();
    for n in 0..60 {
        project.write_turtle(
            &format!("all/{n}.ttl"),
            &format!(":r{n} :next :r{} ; a :C . :C a :D .", n + 1),
        );
    }
    project.quadrat("load all").succeeded();
    let count =
        |pattern: &str| project.query_rows("", &format!("SELECT (COUNT(*) AS ?n) {{ {pattern} }}"));
    assert_eq!(count("?a :next/:next/a/a :D"), ["58"]);
    assert_eq!(count("GRAPH ?g { ?a :next ?b } GRAPH ?h { ?b a :C } FILTER(?g != ?h)"), ["59"]);
    assert_eq!(count(":r0 :next+ ?b"), ["60"]);
}

#[test]
fn solutions_have_the_multiplicity_that_the_standard_specifies() {
    let project = Project::new();
    project.write_turtle(
        "data.trig",
        ":g { :a :p :b, :c ; :q :b . :b :p :d . :c :p :d } :h { :a :q :b }",
    );
    for (pattern, count) in [
        (":a :p|:q ?o", "3"),
        (":a (:p/:p)|^:q :d", "2"),
        (":a (:p|:q)+ ?o", "3"),
        ("GRAPH ?g { :a :p+ :d }", "1"),
        ("GRAPH ?g { VALUES ?o { :b UNDEF } MINUS { :a :p ?o } }", "3"),
        ("GRAPH ?g { ?s :q ?o OPTIONAL { ?s :none ?t } MINUS { ?t :p [] } }", "2"),
    ] {
        let query = format!("SELECT (COUNT(*) AS ?n) {{ {pattern} }}");
        assert_eq!(project.query_rows("data.trig", &query), [count], "{pattern}");
    }
}

#[test]
fn order_by_sorts_all_kinds_of_terms_with_and_without_a_limit() {
    let typed = |datatype: &str, texts: &[&str]| {
        texts.iter().map(|text| (text.to_string(), format!("'{text}'^^xsd:{datatype}"))).collect()
    };
    let numbers = (1..400).map(|n| (n.to_string(), n.to_string()));
    let texts = (1..400).map(|n| format!("{n}x")).sorted();
    // Terms in ascending order, each as its value in CSV and as Turtle.
    let sorted: [Vec<(String, String)>; 10] = [
        vec![("urn:a".into(), "<urn:a>".into())],
        typed("double", &["-INF", "-2.5E0"]),
        typed("int", &["-01", "00"]),
        numbers.collect(),
        typed("integer", &["9007199254740992", "9007199254740993"]),
        typed("date", &["-0044-03-15", "2020-01-01", "10000-01-01"]),
        typed("dateTime", &["2020-01-01T12:00:00+05:00", "2020-01-01T08:00:00Z"]),
        typed("dayTimeDuration", &["-PT1H", "PT9M", "PT10M"]),
        texts.map(|text| (text.clone(), format!("'{text}'"))).collect(),
        vec![("z".into(), "'z'@en".into()), ("é".into(), "'é'".into())],
    ];
    let (mut expected, terms): (Vec<_>, Vec<_>) = sorted.concat().into_iter().unzip();
    let project = Project::new();
    project.write_turtle(
        "data.ttl",
        &format!(":s :p {0} ; :q 1, 2 ; :n 's' . :t :p {0} ; :n 't' .", terms.join(",")),
    );
    let rows = |query: &str| project.query_rows("data.ttl", query);
    assert_eq!(rows("SELECT ?o { :s :p ?o } ORDER BY ?o"), expected);
    assert_eq!(rows("SELECT ?o { :s :p ?o } ORDER BY ?o LIMIT 9 OFFSET 399"), expected[399..408]);
    expected.reverse();
    assert_eq!(rows("SELECT ?o { :s :p ?o } ORDER BY DESC(?o) LIMIT 5"), expected[..5]);
    assert_eq!(
        rows("SELECT ?n { ?s :p ?o ; :n ?n } ORDER BY ?o DESC(?s) LIMIT 3"),
        ["t", "s", "t"]
    );
    assert_eq!(rows("SELECT DISTINCT ?o { ?s :p ?o } ORDER BY DESC(?o) LIMIT 3"), expected[..3]);
    assert_eq!(rows("SELECT ?o { ?s :p ?o ; :q ?o } ORDER BY DESC(?o) LIMIT 1"), ["2"]);
    assert_eq!(rows("SELECT ?n { ?s :n ?n OPTIONAL { ?s :q ?o } } ORDER BY ?o LIMIT 1"), ["t"]);
    assert_eq!(rows("SELECT ?o { :s :p ?o } ORDER BY RAND() LIMIT 500").len(), 500);
}

#[test]
fn graph_patterns_are_scoped_as_the_standard_specifies() {
    let project = Project::new();
    project.write_turtle("d.trig", ":a :in :g . :g { :a :n 1, 2 } :h { :a :n 3 }");
    for (pattern, rows) in [
        ("GRAPH ?g { { SELECT ?o { ?s :n ?o } ORDER BY ?o LIMIT 1 } }", &["1", "3"][..]),
        ("?s :in ?g BIND(EXISTS { GRAPH ?g { ?s :n ?n FILTER(?g = :g) } } AS ?o)", &["true"]),
        ("GRAPH :g { :absent :n* ?o }", &["http://example.org/absent"]),
        ("GRAPH :none { :absent :n* ?o }", &[]),
    ] {
        assert_eq!(
            project.query_rows("d.trig", &format!("SELECT ?o {{ {pattern} }} ORDER BY ?o")),
            rows,
            "{pattern}"
        );
    }
}
