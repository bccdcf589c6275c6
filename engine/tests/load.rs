//! Tests `quadrat load` and `drop`, which change the embedded store. `dump` and `query` show what
//! they did. Other test files use the helpers here to generate triples and to compare graphs.

use crate::support::{Delivery, MockResponse, MockServer, PREFIXES, Project, gzip};
use itertools::Itertools;
use oxigraph::io::{RdfFormat, RdfParser, RdfSerializer};
use oxigraph::model::dataset::CanonicalizationAlgorithm;
use oxigraph::model::{BlankNode, Dataset, GraphName, Literal, NamedNode, Quad, Term};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::io::Write;
use std::process::Stdio;
use std::sync::{Arc, Mutex};

/// The graph that most tests load into.
pub const GRAPH: &str = "http://example.org/g";

/// N-Triples with one line for each number in `range`, which is the lexical form of its object.
pub fn numbered_triples(range: std::ops::Range<usize>) -> String {
    range.map(|n| format!("<urn:s:{}> <urn:p:{}> \"{n}\" .\n", n / 7, n % 3)).collect()
}

/// Parses `text`, and returns its quads as sorted strings with canonical blank node labels, so that
/// isomorphic datasets compare equal. Literals keep their lexical forms.
pub fn canonicalize(text: &str, syntax: RdfFormat) -> Vec<String> {
    let mut quads: Dataset =
        RdfParser::from_format(syntax).for_slice(text).map(Result::unwrap).collect();
    quads.canonicalize(CanonicalizationAlgorithm::Unstable);
    quads.iter().map(|quad| quad.to_string()).sorted().collect()
}

/// The quads of TriG, Turtle or N-Triples, as [`canonicalize`] gives them.
pub fn canonical_quads(text: &str) -> Vec<String> {
    canonicalize(text, RdfFormat::TriG)
}

impl Project {
    /// The canonical triples of the store's graph `name`, which may be followed by more flags for
    /// `dump`.
    pub fn dumped_graph(&self, name: &str) -> Vec<String> {
        canonical_quads(&self.quadrat(&format!("dump --graph {name}")).succeeded().stdout)
    }

    /// Runs `quadrat query` with `flags`, asserts success, and returns the solutions as lines of
    /// CSV without the header.
    pub fn query_rows(&self, flags: &str, query: &str) -> Vec<String> {
        let pml = "PREFIX pmlj: <http://inference-web.org/2.0/pml-justification.owl#> PREFIX skos: <http://www.w3.org/2004/02/skos/core#>";
        let mut command = self.command(&format!("query {flags} --format csv -q"));
        let run = self.run_command(command.arg(format!("{PREFIXES}{pml} {query}"))).succeeded();
        run.stdout.lines().skip(1).map(String::from).collect()
    }

    /// Loads the sources in `arguments` into [`GRAPH`], without provenance.
    fn load(&self, arguments: &str) -> crate::support::RunOutput {
        self.quadrat(&format!("load --no-provenance --graph {GRAPH} {arguments}"))
    }
}

/// A zip archive of `members`, each a name and its content.
fn zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, content) in members {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(content).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// Generates quads in the default graph. Their literals include non-canonical and ill-typed lexical
/// forms, and characters that need escaping.
fn arbitrary_quad() -> impl Strategy<Value = Quad> {
    let iri =
        "[a-cé]".prop_map(|name| NamedNode::new_unchecked(format!("http://example.org/{name}")));
    let blank = "[a-c]".prop_map(BlankNode::new_unchecked);
    let types = ["integer", "int", "decimal", "double", "boolean", "dateTime", "string", "gYear"];
    let lexical_forms = [
        "01",
        "+1",
        "1",
        "1.0",
        "1.50",
        "1e0",
        "1E0",
        "true",
        "0",
        "-0",
        " 1",
        "2020-01-01T00:00:00.000+00:00",
        "x",
    ];
    let typed =
        (prop::sample::select(lexical_forms.to_vec()), prop::sample::select(types.to_vec()))
            .prop_map(|(text, name)| {
                Literal::new_typed_literal(
                    text,
                    NamedNode::new_unchecked(format!("http://www.w3.org/2001/XMLSchema#{name}")),
                )
            });
    let tagged = ("[a \"\\\\\n\t<&😀]{0,5}", "en|de-ch")
        .prop_map(|(text, tag)| Literal::new_language_tagged_literal_unchecked(text, tag));
    let node = prop_oneof![iri.clone().prop_map(Term::from), blank.prop_map(Term::from)];
    let object = prop_oneof![node.clone(), typed.prop_map(Term::from), tagged.prop_map(Term::from)];
    (node, iri, object).prop_map(|(s, p, o)| {
        Quad::new(
            oxigraph::model::NamedOrBlankNode::try_from(s).unwrap(),
            p,
            o,
            GraphName::DefaultGraph,
        )
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_load_and_a_dump_preserve_every_lexical_form(
        quads in prop::collection::vec(arbitrary_quad(), 1..25),
        [from, to] in prop::array::uniform2(prop::sample::select(vec!["nt", "ttl", "nq", "trig", "rdf", "jsonld"])),
    ) {
        let [from_syntax, to_syntax] = [from, to].map(|extension| RdfFormat::from_extension(extension).unwrap());
        let mut writer = RdfSerializer::from_format(from_syntax).for_writer(Vec::new());
        quads.iter().for_each(|quad| writer.serialize_quad(quad).unwrap());
        let project = Project::new();
        project.write(&format!("in.{from}"), writer.finish().unwrap());
        project.quadrat(&format!("load in.{from} --graph {GRAPH} --separate-provenance")).succeeded();
        project.quadrat(&format!("dump --graph {GRAPH} -o out.{to}")).succeeded();
        let graph = if to_syntax.supports_datasets() { format!("<{GRAPH}>") } else { String::new() };
        let expected: String = quads.iter().map(|quad| format!("{quad} {graph} .\n")).collect();
        prop_assert_eq!(canonicalize(&project.read(&format!("out.{to}")), to_syntax), canonicalize(&expected, RdfFormat::NQuads));
    }
}

#[test]
fn compression_and_encoding_are_detected_from_the_content() {
    let project = Project::new();
    let text = numbered_triples(0..20);
    let first = numbered_triples(0..9);
    let second = numbered_triples(9..20);
    let xz = |text: &str| liblzma::encode_all(text.as_bytes(), 1).unwrap();
    let json = |n: usize| format!(r#"{{"@id": "urn:s:{}", "urn:p:{}": "{n}"}}"#, n / 7, n % 3);
    let files: [(&str, Vec<u8>); 10] = [
        ("a.nt.gz", [gzip(&first), gzip(&second)].concat()),
        ("b", [xz(&first), xz(&second)].concat()),
        ("c.ttl", zstd::encode_all(text.as_bytes(), 0).unwrap()),
        (
            "d.ZIP",
            zip(&[
                ("x/1.nt", first.as_bytes()),
                ("2.ttl.gz", &gzip(&second)),
                ("README", b"Hello"),
            ]),
        ),
        ("e.NT", format!("\u{feff}# head\r\n\r\n{}", text.replace('\n', "\r\n")).into()),
        ("f.nt", format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("g.jsonl", (0..20).map(json).join("\n").into()),
        ("h.json", format!("[\n{}\n]", (0..20).map(json).join(",\n")).into()),
        ("i.nt", text.trim_end().into()),
        ("j.nt", text.replace('\n', "\r").into()),
    ];
    for (name, content) in files {
        project.write(name, content).load(name).assert_exit(0, &["loaded 20 triples"]);
        assert_eq!(project.dumped_graph(GRAPH), canonical_quads(&text), "{name}");
    }
}

#[test]
fn language_tags_keep_their_case_and_match_case_insensitively() {
    let project = Project::new();
    let tags = ["en-GB", "en-gb", "EN", "zh-Hans", "en"];
    let text: String =
        (0..20_000).map(|n| format!("<urn:s> <urn:p> \"{n}\"@{} .\n", tags[n % 5])).collect();
    let dumped =
        || project.quadrat(&format!("dump --graph {GRAPH}")).stdout.lines().sorted().join("\n");
    for name in ["a.nt", "a.ttl"] {
        project.write(name, &text).load(name).succeeded();
        assert!(dumped() == text.lines().sorted().join("\n"), "{name}");
    }
    assert_eq!(
        project.query_rows("", "SELECT ?s { ?s ?p '0'@EN-gb, ?o FILTER(?o = '3'@zh-Hans) }"),
        ["urn:s"]
    );
    assert!(project.quadrat("query -q CONSTRUCT{?s?p?o}{?s?p?o}").stdout.contains("\"0\"@en-GB"));
    let files = [
        (
            "a.jsonld",
            r#"{"@context": {"@language": "pt-BR"}, "@id": "urn:s", "urn:p": ["a", "b"]}"#,
        ),
        (
            "a.rdf",
            r#"<r:Description xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="urn:" xml:lang='pt-BR' r:about="urn:s"><p>a</p><p>b</p></r:Description>"#,
        ),
    ];
    for (name, text) in files {
        project.write(name, text).load(name).succeeded();
        assert_eq!(dumped(), "<urn:s> <urn:p> \"a\"@pt-BR .\n<urn:s> <urn:p> \"b\"@pt-BR .");
    }
}

#[test]
fn a_bad_source_leaves_the_old_graph() {
    let project = Project::new();
    let new = numbered_triples(100..3000);
    project.write("old.nt", numbered_triples(0..5)).load("old.nt").succeeded();
    let compressed = gzip(&new);
    let archive = zip(&[("a.nt", new.as_bytes())]);
    let files: [(&str, &[u8], &str); 11] = [
        ("cut.nt", &new.as_bytes()[..new.len() - 9], "cut"),
        ("cut.ttl", &new.as_bytes()[..new.len() - 9], "line 2900"),
        ("cut.nt.gz", &compressed[..compressed.len() - 20], "cut.nt.gz"),
        ("cut.zip", &archive[..archive.len() / 2], "cut.zip"),
        ("cut.rdf", br#"<r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><r:Bag r:about="urn:a"/>"#, "cut.rdf"),
        ("page.nt", b"<!DOCTYPE html><html>Not found</html>", "web page"),
        ("words.nt", b"no such\nfile here\n<urn:a> <urn:b> <urn:c> .\n", "2 of its 3"),
        ("error.jsonld", br#"{"error": "not found"}"#, "no triples"),
        ("error.rdf", br#"<?xml version="1.0"?><error xmlns="urn:e"><code>Denied</code></error>"#, "not RDF"),
        ("text.nt", b"<urn:a> <urn:b> <urn:c> .\n<urn:a> <urn:b> <urn:d> .\n<urn:a> <urn:b> \"An end .", "cut"),
        ("empty.nt", b"", "no triples"),
    ];
    for (name, content, reason) in files {
        project.write(name, content).load(name).assert_exit(1, &[reason]);
    }
    assert_eq!(project.quadrat("run --endpoint cut.rdf").verdict(), "unreachable file");
    let server = MockServer::with_handler("", move |request, _| match request.target.as_str() {
        "/cut.nt" => {
            MockResponse::new(200, numbered_triples(100..102)).delivered(Delivery::Truncated)
        }
        _ => MockResponse::new(404, new.clone()),
    });
    project.load(&format!("{}/cut.nt", server.origin)).assert_exit(1, &["cannot download"]);
    project.load(&format!("old.nt {}/gone.nt", server.origin)).assert_exit(1, &["404"]);
    project.load("ftp://127.0.0.1/a.nt").assert_exit(1, &["ftp://", "not supported"]);
    assert_eq!(project.dumped_graph(GRAPH), canonical_quads(&numbered_triples(0..5)));
}

#[test]
fn bad_statements_go_to_a_rejects_file_and_are_counted() {
    let project = Project::new();
    let bad = "<urn:a b> <urn:p> \"x\" .\n<urn:a> <urn:p> \"x\"@toolongtobeatag .\n";
    for name in ["a.nt", "a.ttl"] {
        project.write(name, numbered_triples(0..3) + bad + &numbered_triples(3..6));
        project.load(&format!("{name} --strict")).assert_exit(1, &["line 4"]);
        let run = project.load(name).succeeded();
        run.assert_exit(0, &["loaded 6 triples, 2 rejected"]);
        let rejects =
            project.read(run.stdout.split_once("(see ").unwrap().1.trim_end_matches([')', '\n']));
        assert_eq!(
            rejects.lines().filter(|line| !line.starts_with('#')).collect_vec(),
            bad.lines().collect_vec()
        );
        assert_eq!(project.dumped_graph(GRAPH), canonical_quads(&numbered_triples(0..6)));
    }
}

#[test]
fn bad_json_ld_documents_are_rejected_and_counted() {
    let project = Project::new();
    let good = r#"{"@id": "urn:a", "urn:p": [1, 2, 3, 4], "note": "no data"}"#;
    for bad in ["{broken", r#"{"urn:p": 9, "@id": 5}"#, r#"{"@id": "urn:a b", "urn:p": 9}"#] {
        project.write("a.jsonl", [bad, good, good, good].join("\n"));
        project.load("a.jsonl --strict").assert_exit(1, &["document 1"]);
        project.load("a.jsonl").assert_exit(0, &["loaded 4 triples, 1 rejected"]);
    }
    let remote = r#"{"@context": "http://127.0.0.1:1/c", "@id": "urn:a", "p": 5}"#;
    project
        .write("a.jsonl", [good, remote, good].join("\n"))
        .load("a.jsonl")
        .assert_exit(1, &["--map"]);
    project
        .write("c.json", r#"{"@context": {"p": "urn:p"}}"#)
        .load("a.jsonl --map http://127.0.0.1:1/c=c.json")
        .assert_exit(0, &["loaded 5"]);
}

#[test]
fn api_keys_in_a_url_are_sent_and_never_stored() {
    let server = MockServer::with_handler("", |request, _| {
        MockResponse::new(
            if request.target.matches("hush").count() == 3 { 200 } else { 403 },
            numbered_triples(0..2),
        )
    });
    let project = Project::new();
    let url =
        format!("{}/a.nt?v=1&X-Amz-Signature=hush&private_token=hush&key=hush", server.origin);
    let printed = project.quadrat(&format!("load {url}")).succeeded().stdout
        + &project.quadrat("dump").stdout;
    assert!(
        printed.contains("a.nt?v=1>")
            && !(printed + &project.read("output/store/store.json")).contains("hush")
    );
    project.quadrat(&format!("load {url} {url}2")).assert_exit(0, &["a.nt?v=1#key2: loaded 2"]);
}

#[test]
fn a_load_replaces_appends_or_is_skipped() {
    let project = Project::new();
    let content = Arc::new(Mutex::new(numbered_triples(0..4)));
    let served = content.clone();
    let server = MockServer::with_handler("", move |request, _| {
        let text = served.lock().unwrap().clone();
        let tag = format!("\"{}\"", text.len());
        match request.headers.get("if-none-match") == Some(&tag) {
            true => MockResponse::new(304, ""),
            false => MockResponse::new(200, text).header("ETag", tag),
        }
    });
    let url = format!("{}/data", server.origin);
    project.load(&format!("{url} --dry-run")).assert_exit(0, &["would load 4 triples"]);
    assert!(!project.path("output").exists());
    project.load(&url).assert_exit(0, &["loaded 4"]);
    project.load(&url).assert_exit(0, &["unchanged"]);
    assert!(server.requests()[2].headers.contains_key("if-none-match"));
    project.load(&format!("{url} --force")).assert_exit(0, &["loaded 4"]);
    *content.lock().unwrap() = numbered_triples(2..9);
    project.load(&url).assert_exit(0, &["loaded 7"]);
    project
        .write("more.nt", numbered_triples(7..12) + "_:b <urn:p> _:b .\n")
        .load("more.nt --append")
        .assert_exit(0, &["added 6"]);
    project.load("more.nt --append").assert_exit(0, &["unchanged"]);
    assert_eq!(
        project.dumped_graph(GRAPH),
        canonical_quads(&(numbered_triples(2..12) + "_:b <urn:p> _:b ."))
    );
    project.load(&url).assert_exit(0, &["loaded 7"]);
    assert_eq!(project.dumped_graph(GRAPH), canonical_quads(&numbered_triples(2..9)));
}

#[test]
fn yaml_sources_and_sd_name_files_name_their_graphs() {
    let project = Project::new();
    let yaml = format!(
        "\u{feff}name: A\r\nidentifier: https:///a\r\nURL: https://a.example\r\ndistribution:\r\n  contentUrl: file://{}\r\n  encodingFormat: text/rdf+n3\r\n",
        project.path("a.data").display()
    );
    project
        .write("a.data", numbered_triples(0..3) + "bad line\n")
        .write("sources/a.yaml", yaml)
        .write("sources/triplestore.yaml", "url: http://127.0.0.1:1");
    for name in ["x/input_1", "y/input_2.rdf"] {
        project
            .write(&format!("tree/{name}"), "_:b <urn:p> 1 .")
            .write(&format!("tree/{name}.sd_name"), " urn:tree\r\n");
    }
    project
        .write("tree/x/input_1.prov.ttl", "<urn:not> <urn:the> <urn:data> .")
        .write("tree/gone.sd_name", "urn:gone");
    project
        .quadrat("load sources tree --no-provenance")
        .assert_exit(0, &["gone is missing", "1 rejected"]);
    let counts = project.query_rows(
        "",
        "SELECT ?g (COUNT(*) AS ?n) { GRAPH ?g { ?s ?p ?o } } GROUP BY ?g ORDER BY ?g",
    );
    assert_eq!(counts, ["https://a.example,3", "urn:tree,2"]);
    project
        .write("sources/0.yaml", "url: urn:far\ndistribution:\n  contentUrl: ftp://127.0.0.1/a.nt");
    project
        .quadrat("load sources --force")
        .assert_exit(1, &["urn:far", "https://a.example: loaded 3"]);
    project
        .write("b.yaml", "url: urn:b\ndistribution:\n  encodingFormat: text/turtle")
        .quadrat("load b.yaml")
        .assert_exit(2, &["b.yaml", "contenturl"]);
}

#[test]
fn quads_keep_their_graphs_until_a_later_load_replaces_them() {
    let project = Project::new();
    let all = || project.query_rows("", "SELECT ?g ?o { GRAPH ?g { ?s ?p ?o } } ORDER BY ?o");
    project
        .write_turtle("a.trig", ":s :p 1 . <urn:x> { :s :p 2 } <urn:y> { :s :p 3 }")
        .load("a.trig")
        .succeeded();
    project
        .write_turtle("b.ttl", ":s :p 4 .")
        .quadrat("load b.ttl --graph urn:x --no-provenance")
        .succeeded();
    assert_eq!(all(), [&format!("{GRAPH},1"), "urn:y,3", "urn:x,4"]);
    project.write_turtle("a.trig", ":s :p 5 .").load("a.trig").succeeded();
    assert_eq!(all(), ["urn:x,4", &format!("{GRAPH},5")]);
}

#[test]
fn provenance_records_the_user_the_file_and_the_previous_load() {
    let project = Project::new();
    let load = |arguments: &str| {
        let mut command = project.command(&format!("load --graph {GRAPH} {arguments}"));
        command.envs([
            ("USER", "a\"b"),
            ("CSV2RDF4LOD_CONVERT_PERSON_URI", "urn:me"),
            ("CSV2RDF4LOD_BASE_URI", "http://base.example"),
        ]);
        project.run_command(&mut command).succeeded()
    };
    project.write("a.nt", "<urn:a> <urn:b> <urn:c> .\n").write("b.nt", numbered_triples(0..2));
    let chain = format!(
        "SELECT ?g ?who (REPLACE(STR(?file), '.*/', '') AS ?name) (EXISTS {{ ?step pmlj:hasAntecedentList ([ pmlj:isConsequentOf [] ] []) }} AS ?follows) {{
            GRAPH ?g {{ [] pmlj:hasConclusion/skos:broader/sd:name <{GRAPH}> ; dcterms:created ?time ; pmlj:isConsequentOf ?step }}
            ?step <http://purl.org/net/provenance/ns#involvedActor>/<http://rdfs.org/sioc/ns#account_of> ?who ; pmlj:hasAntecedentList/(!:x)?/!:x/pmlj:hasConclusion ?file .
            ?file a <http://xmlns.com/foaf/0.1/Document> }} ORDER BY ?time"
    );
    let provenance_graphs = [
        ("", GRAPH),
        ("--separate-provenance", "http://base.example/graph-prov/example.org/g"),
        ("--separate-provenance --into one", "http://base.example/graph-prov"),
        ("--into urn:log", "urn:log"),
    ];
    for (flags, provenance_graph) in provenance_graphs {
        load(&format!("a.nt {flags}"));
        load(&format!("b.nt --append {flags}"));
        assert_eq!(
            project.query_rows("", &chain),
            [
                format!("{provenance_graph},urn:me,a.nt,false"),
                format!("{provenance_graph},urn:me,b.nt,true")
            ]
        );
        assert_eq!(project.dumped_graph(GRAPH).len() == 3, provenance_graph != GRAPH);
    }
    let file = "SELECT ?n { ?file void:triples ?n ; !:x [ !:x 'SHA-256', 'SUM' ] }";
    let sum = format!(
        "{:02x}",
        <sha2::Sha256 as sha2::Digest>::digest(numbered_triples(0..2)).iter().format("")
    );
    assert_eq!(project.query_rows("", &file.replace("SUM", &sum)), ["2"]);
}

#[test]
fn a_load_that_is_killed_leaves_the_old_graph_or_the_new() {
    let project = Project::new();
    let mut random = fastrand::Rng::with_seed(3);
    project.write("0.nt", numbered_triples(0..4000)).write("1.nt", numbered_triples(5000..11_000));
    let start = |which: usize| {
        project
            .command(&format!("load {which}.nt --graph {GRAPH} --force"))
            .stdout(Stdio::null())
            .spawn()
            .unwrap()
    };
    let started = std::time::Instant::now();
    assert!(start(1).wait().unwrap().success());
    let load_time = started.elapsed();
    for round in 0..30 {
        let mut load = start(round % 2);
        std::thread::sleep(load_time.mul_f64(1.3 * random.f64()));
        load.kill().and_then(|()| load.wait()).unwrap();
        let found = project.query_rows("", "SELECT (COUNT(*) AS ?n) ?said { ?s <urn:p:0>|<urn:p:1>|<urn:p:2> ?o . [] void:triples ?said } GROUP BY ?said");
        assert!(found == ["4000,4000"] || found == ["6000,6000"], "{found:?}");
    }
    assert!(start(0).wait().unwrap().success());
    assert_eq!(project.path("output/store/segments").read_dir().unwrap().count(), 2);
}

#[test]
fn a_store_allows_one_writer_and_concurrent_readers() {
    let project = Project::new();
    project.quadrat("dump").assert_exit(2, &["there is no store"]);
    project
        .write("a.nt", numbered_triples(0..3))
        .load("a.nt --store .")
        .assert_exit(2, &["holds other files"]);
    project.load("a.nt").succeeded();
    let lock = std::fs::File::open(project.path("output/store/store.lock")).unwrap();
    lock.lock().unwrap();
    project.load("a.nt").assert_exit(1, &["in use by another process"]);
    assert_eq!(project.dumped_graph(GRAPH).len(), 3);
    project
        .write("output/store/store.json", r#"{"format": 2}"#)
        .quadrat("dump")
        .assert_exit(1, &["later quadrat"]);
}

#[test]
fn a_store_can_be_indexed() {
    let project = Project::new();
    let trig =
        crate::index_rules::in_overlapping_graphs(&crate::support::data::random_dataset(60, 2));
    project.write_turtle("a.trig", &trig).load("a.trig").succeeded();
    crate::support::data::assert_exact(&project.quadrat("run --endpoint output/store"), &trig);
}

#[test]
fn a_store_gives_rules_the_terms_that_its_file_gives() {
    let project = Project::with_actions(&["INSERT { :all :out ?o, ?n } WHERE {
        SERVICE $rawEndpointUrl { SELECT ?o (COUNT(*) AS ?n) { ?s ?p ?o } GROUP BY ?o } }"]);
    project
        .write_turtle("a.ttl", ":a :p 'x'@en-GB, 01 . :b :p 'x'@EN-gb .")
        .load("a.ttl")
        .succeeded();
    let [file, store] = ["a.ttl", "output/store"].map(|source| {
        project.quadrat(&format!("run --rules r --endpoint {source}")).succeeded().stable_content()
    });
    assert!(file.contains("@en-gb") && file.contains("01") && file.contains('2'), "{file}");
    assert_eq!(store, file);
}

#[test]
fn a_store_of_format_1_opens() {
    let project = Project::new();
    let store = concat!(env!("CARGO_MANIFEST_DIR"), "/engine/tests/stores/1");
    let dump = project
        .run_command(project.command("dump --format trig --store").arg(store))
        .succeeded()
        .stdout;
    assert_eq!(
        canonical_quads(&dump),
        canonical_quads(
            "<urn:a> { <urn:s> <urn:p> 01, 'x'@en-GB, [ <urn:p> 'y' ], 4 } <urn:b> { <urn:s> <urn:p> 3 }"
        )
    );
    assert!(dump.contains("@en-GB"));
    let ask = project.run_command(
        project.command("query -q ASK{GRAPH<urn:a>{?s?p'x'@en-gb,01}} --store").arg(store),
    );
    ask.assert_exit(0, &["true"]);
}

#[test]
fn dropping_several_graphs_is_atomic() {
    let project = Project::new();
    project.quadrat("drop urn:h").assert_exit(2, &["there is no store"]);
    project
        .write("a.trig", "<urn:s> <urn:p> 1 . <urn:h> { <urn:s> <urn:p> 2 }")
        .load("a.trig")
        .succeeded();
    project.quadrat("drop urn:h urn:none").assert_exit(2, &["urn:none"]);
    project.quadrat(&format!("drop {GRAPH}")).assert_exit(0, &["dropped 1 triple\n"]);
    assert_eq!(project.query_rows("", "SELECT ?o { ?s ?p ?o }"), ["2"]);
    project.load("a.trig").assert_exit(0, &["loaded 2"]);
}
