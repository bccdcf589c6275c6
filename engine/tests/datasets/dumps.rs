//! Tests datasets that are indexed from their dumps: archives, dumps in several parts or copies,
//! damaged dumps, and dumps that replace an unreachable endpoint.

use super::{FileServer, index_catalog, provenance, serialize_as, tar, zip};
use crate::support::data::{assert_exact, assert_none_wrong, numbers, random_dataset};
use crate::support::{Delivery, MockResponse, MockServer, Project, gzip};
use serde_json::json;

/// Two parts of one dataset. Their blank nodes have the same triples, but are different nodes.
const PARTS: [&str; 2] = [":a :p 1, 2 . [] a :C .", ":b :p 3, 4 . [] a :C ."];

#[test]
fn every_archive_format_gives_the_same_figures_in_every_command() {
    let site = FileServer::new();
    let project = Project::new();
    let all_parts = PARTS.join("");
    let members = [
        ("d/1.ttl", serialize_as(PARTS[0], "ttl")),
        ("d/e/2.rdf", serialize_as(PARTS[1], "rdf")),
        ("README.md", "Notes".into()),
    ];
    site.put("context.json", r#"{"@context": {"@vocab": "http://example.org/", "unused": null}}"#);
    let json = r#"{"@context": "context.json", "@graph": [{"@id": "http://example.org/a", "p": [1, 2], "unused": 0},
        {"@id": "http://example.org/b", "p": [3, 4]}, {"@type": "C"}, {"@type": "C"}]}"#;
    for url in [
        site.put("all.zip", zip(&members)),
        site.put("all.tar.gz", gzip(tar(&members))),
        site.put("archive", tar(&members)),
        site.put("download", serialize_as(&all_parts, "ttl")),
        site.put("all.jsonld", json),
    ] {
        let run = index_catalog(
            &project,
            &format!(":d dcat:distribution [ dcat:downloadURL <{url}> ] ."),
            "",
        );
        assert_exact(&run.for_entry(":d"), &all_parts);
        let node = "?dump ?endpoint { GRAPH ?g { ?d prov:specializationOf :d ; void:dataDump ?dump OPTIONAL { ?d void:sparqlEndpoint ?endpoint } } }";
        assert_eq!(run.select(node), [format!("{url} -")]);
        assert_exact(&project.quadrat(&format!("run --rate 2000 --endpoint {url}")), &all_parts);
        let count =
            project.quadrat(&format!("query {url} -q SELECT(COUNT(*)AS?n){{?s?p?o}} --format csv"));
        assert_eq!(count.stdout, "n\r\n6\r\n", "{url}: {}", count.stderr);
        let loaded = Project::with_actions(&[&format!("LOAD <{url}>")]).run_locally();
        assert_eq!(loaded.select("* { ?s ?p ?o }").len(), 6, "{url}");
    }
    for (name, text) in &members {
        project.write(&format!("nested/{name}"), text);
    }
    for _ in 0..2 {
        project
            .quadrat("run --endpoint nested -o nested/out/index.trig")
            .assert_exit(0, &["1 complete"]);
        assert!(project.read("nested/out/index.trig").contains("void:triples 6"));
    }
}

#[test]
fn parts_are_joined_and_copies_are_counted_once() {
    let site = FileServer::new();
    let project = Project::new();
    let turtle = random_dataset(60, 3) + ":l :p ( 1 1 [ :q 2 ] ) .";
    let index_dumps = |urls: &[String]| {
        let distributions =
            urls.iter().map(|url| format!(":d dcat:distribution [ dcat:downloadURL <{url}> ] ."));
        index_catalog(&project, &distributions.collect::<String>(), "")
    };
    let put = |name: &str, turtle: &str| {
        site.put(name, serialize_as(turtle, name.rsplit('.').next().unwrap()))
    };
    assert_exact(&index_dumps(&[put("1.nt", PARTS[0]), put("2.nt", PARTS[1])]), &PARTS.join(""));

    let copies = index_dumps(&[
        put("a.ttl", &turtle),
        put("b.rdf", &turtle),
        put("c.jsonld", &turtle),
        put("mirror/a.ttl", &turtle),
    ]);
    assert_exact(&copies, &turtle);
    let notes = provenance(&copies, "qd:leftOut");
    assert!(
        notes.len() == 3 && notes.iter().all(|note| note.contains("all the data of")),
        "{notes:?}"
    );

    let parts_and_union =
        [put("1.nt", PARTS[0]), put("2.nt", PARTS[1]), put("all.ttl", &PARTS.join(""))];
    assert_exact(&index_dumps(&parts_and_union), &PARTS.join(""));
    let twice =
        zip(&[("d.nt", serialize_as(&turtle, "nt")), ("d.rdf", serialize_as(&turtle, "rdf"))]);
    assert_exact(&index_dumps(&[site.put("twice.zip", twice)]), &turtle);

    let alternatives =
        [put("d.rdf", &turtle), site.put("d.nt.gz", gzip(serialize_as(&turtle, "nt")))];
    site.take_requested_paths();
    assert_exact(&index_dumps(&alternatives), &turtle);
    assert_eq!(site.take_requested_paths(), ["/d.nt.gz"]);
    site.remove("d.nt.gz");
    assert_exact(&index_dumps(&alternatives), &turtle);
}

#[test]
fn a_dump_with_errors_gives_figures_for_the_rest_and_locates_the_errors() {
    let site = FileServer::new();
    let project = Project::new();
    let turtle = numbers(9);
    let lines = serialize_as(&turtle, "nt");
    let members = [("good.nt", lines.clone()), ("bad.rdf", "<?xml version='1.0'?><rdf:RDF".into())];
    let broken = "@prefix : <http://example.org/> .\n".to_owned()
        + &turtle.replace(":s4", ":x :p \"open .\n:s4");
    for (urls, phrases) in [
        (
            vec![site.put("d.nt", format!("<urn:a b> <urn:p> <urn:o> .\n{lines}oops .\n"))],
            &["2 bad statements", "line 1,", "line 11,"][..],
        ),
        (vec![site.put("d.ttl", &*broken)], &["1 bad statement", "line 6,"]),
        (
            vec![
                site.put(
                    "e.ttl",
                    broken
                        .replace(" 4 .", " '4'^^<http://www.w3.org/2001/XMLSchema#integer> .")
                        .replace('\'', "\""),
                ),
            ],
            &["1 bad statement", "line 6,"],
        ),
        (vec![site.put("d.tgz", gzip(tar(&members)))], &["1 bad file", "bad.rdf"]),
        (vec![site.put("1.nt", &*lines), site.url("2.nt")], &["2.nt", "404"]),
    ] {
        let run =
            index_catalog(&project, &format!(":d void:dataDump <{}> .", urls.join(">, <")), "");
        assert_eq!(
            (run.verdict(), assert_none_wrong(&run, &turtle)),
            (format!("partial {}", if urls.len() > 1 { "http-status" } else { "file" }), 0)
        );
        assert_eq!(provenance(&run, "qd:verdict"), ["partial"]);
        let problems = provenance(&run, "qd:problems").concat();
        assert!(phrases.iter().all(|phrase| problems.contains(phrase)), "{problems}");
    }
}

#[test]
fn a_truncated_oversized_or_non_rdf_dump_gives_no_figures() {
    let site = FileServer::new();
    let project = Project::new();
    let lines = serialize_as(&numbers(20_000), "nt");
    let compressed = gzip(&lines[..50_000]);
    let archive =
        tar(&[("1.ttl", "<urn:a> <urn:b> 1 .".into()), ("2.ttl", "<urn:a> <urn:b> 2 .".into())]);
    project.write_config(json!({ "maxDumpSize": 1 }));
    for (url, reason) in [
        (site.put("cut.nt.gz", &compressed[..compressed.len() / 2]), "cannot read"),
        (site.put("cut.nt", &lines[..10_030]), "it was cut"),
        (site.put("cut.tar", &archive[..1024]), "cut or damaged"),
        (site.put("large.nt", &*lines), "maxDumpSize"),
        (site.put("large.nt.gz", gzip(&lines)), "maxDumpSize"),
        (site.put("page.ttl", "<html><body>Moved</body></html>"), "web page"),
        (site.put("empty.nt", ""), "no triples"),
    ] {
        let run = index_catalog(&project, &format!(":d void:dataDump <{url}> ."), "");
        assert!(
            run.verdict().starts_with("unreachable") && !run.trig.contains("/computed> {"),
            "{url}"
        );
        assert!(provenance(&run, "qd:problems")[0].contains(reason), "{}", run.summary);
    }
    let tables = site.put("tables.zip", zip(&[("a.csv", "a,b".into())]));
    let run = index_catalog(
        &project,
        &format!(":d dcat:distribution [ dcat:downloadURL <{tables}> ] ."),
        "",
    );
    assert!(run.summary["skipped"][0]["reason"].as_str().unwrap().contains("a.csv"));
    assert!(run.stdout.lines().last().unwrap().starts_with("1 dataset: 1 skipped"));

    site.take_requested_paths();
    let run = index_catalog(
        project.write_config(json!({ "maxDumpSize": 0 })),
        &format!(":d void:dataDump <{tables}> ."),
        "",
    );
    assert!(
        run.summary["skipped"][0]["reason"].as_str().unwrap().contains("maxDumpSize")
            && site.take_requested_paths().is_empty()
    );
}

#[test]
fn a_dump_replaces_a_dead_endpoint_and_the_summary_and_index_agree_on_the_verdict() {
    let site = FileServer::new();
    let project = Project::new();
    let turtle = random_dataset(30, 5);
    let dead = site.url("sparql");
    let dump = site.turtle("dump.ttl", &turtle);
    let catalog = format!(":d void:sparqlEndpoint <{dead}> ; void:dataDump <{dump}> .");
    let run = index_catalog(&project, &catalog, "");
    assert_exact(&run.for_entry(&dead), &turtle);
    assert_eq!(
        (provenance(&run, "qd:verdict"), provenance(&run, "qd:dump")),
        (vec!["complete".into()], vec![dump])
    );
    assert!(provenance(&run, "qd:endpointProblem")[0].contains("404"));
    // The set `features` needs the endpoint, so something is missing.
    let run = index_catalog(&project, &catalog, "--rules index --rules features");
    assert_eq!(
        (run.verdict(), provenance(&run, "qd:verdict")),
        ("partial http-status".into(), vec!["partial".into()])
    );
}

#[test]
fn every_rule_set_runs_on_a_dump_and_quality_scores_the_catalog() {
    let project = Project::with_actions(&[
        "INSERT { $rawEndpointUrl :out ?o } WHERE { SERVICE $rawEndpointUrl { ?s :p ?o } }",
    ]);
    let site = FileServer::new();
    let catalog = format!(
        ":d a dcat:Dataset ; dcterms:title 'Woods' ; dcterms:description 'Of <b>oak</b>' ; dcat:keyword 'trees' ; void:triples 99 ;
            dcterms:publisher :office ; dcterms:license :licence ; dcat:distribution [ dcat:downloadURL <{}?token=hush> ] .
        :office <http://xmlns.com/foaf/0.1/name> 'Forest Office' . :other dcterms:title 'Other' .",
        site.turtle("d.ttl", ":a :p 7 .")
    );
    let run = index_catalog(
        &project,
        &catalog,
        "--report --rules index --rules r --rules quality --rules summary --rules features",
    );
    assert_exact(&run, ":a :p 7 .");
    assert_eq!(run.select("* { ?s :out ?o }"), ["7 :d"]);
    let words = run.select("?o { GRAPH <urn:quadrat:index:http://example.org/d/catalog> { ?s ?p ?o FILTER(isLiteral(?o)) } }");
    assert_eq!(words, ["Forest Office", "Of <b>oak</b>", "Woods", "trees"]);
    assert!(
        run.trig.contains("The catalog describes this dataset.")
            && run.trig.contains("as http://purl.org/dc/terms/license")
    );
    assert!(
        !run.stable_content().contains("qd:entry")
            && !format!("{}{}", run.trig, run.summary).contains("hush")
    );
    let page =
        std::fs::read_dir(project.path("output/index.report/endpoints")).unwrap().next().unwrap();
    let page = std::fs::read_to_string(page.unwrap().path()).unwrap();
    assert!(
        ["Forest Office", "trees", "/d.ttl", "oak"].iter().all(|word| page.contains(word))
            && !page.contains("<b>oak")
    );
    assert_eq!(site.take_requested_paths(), ["/d.ttl?token=hush"]);

    let replayed = index_catalog(&project, &catalog, "--replay --rules index");
    assert_exact(&replayed, ":a :p 7 .");
    assert!(site.take_requested_paths().is_empty());
}

#[test]
fn dumps_in_a_fetched_catalog_obey_the_address_guard_and_host_limits() {
    let site = FileServer::new();
    let project = Project::with_actions(&["LOAD $rawEndpointUrl"]);
    let secret = format!(
        "file://{}",
        project.write_turtle("secret.ttl", ":s :p 'hush' .").path("secret.ttl").display()
    );
    let other = MockServer::on_host("127.0.0.2", None, "", |_, _| {
        MockResponse::new(200, "<urn:a> <urn:b> 1 .")
    });
    let parts: Vec<_> =
        (0..12).map(|n| site.turtle(&format!("{n}.ttl"), &format!(":s :p {n} ."))).collect();
    let catalog = format!(
        ":file void:dataDump <{secret}> . :private void:dataDump <{}/d.ttl> . <{secret}#d> void:dataDump <{}> .",
        other.origin,
        parts.join(">, <")
    );
    let url = site.turtle("c.ttl", &catalog);
    let run = project
        .quadrat(&format!("run --rate 2000 --per-host 2 --rules index --rules r --catalog {url}"));
    assert_eq!(
        [run.for_entry(&secret).verdict(), run.for_entry(":private").verdict()],
        ["unreachable blocked"; 2]
    );
    assert!(other.requests().is_empty() && !run.trig.contains("hush"));
    assert!(site.server.requests().iter().all(|request| request.in_flight <= 2));
}

/// More than a MiB of Turtle with `count` anonymous nodes, which is enough to be parsed early.
fn large_turtle(name: &str, count: usize) -> String {
    let padding = format!("#{}\n", "-".repeat((3 << 20) / count));
    let statement = |n| format!("<{name}{n}> <urn:p> [ <urn:q> _:shared ] .\n{padding}");
    (0..count).map(statement).collect()
}

#[test]
fn a_dump_that_is_parsed_during_its_download_has_only_the_quads_of_the_last_attempt() {
    let stored =
        zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    archive.start_file("d.ttl", stored).unwrap();
    std::io::Write::write_all(&mut archive, large_turtle("urn:new", 100).as_bytes()).unwrap();
    let archive = archive.finish().unwrap().into_inner();
    let server = MockServer::with_handler("", move |request, _| match &*request.target {
        "/retried.ttl" if request.serial == 1 => {
            MockResponse::new(200, large_turtle("urn:old", 100)).delivered(Delivery::Truncated)
        }
        "/retried.ttl" => MockResponse::new(200, large_turtle("urn:new", 100)),
        "/moved.ttl" => MockResponse::new(302, "").header("Location", "/new/d.ttl"),
        "/new/d.ttl" => MockResponse::new(200, large_turtle("", 100)),
        "/d.zip" => MockResponse::new(200, &archive[..]),
        _ => MockResponse::new(200, large_turtle("urn:new", 100) + "<urn:cut> <urn:p"),
    });
    let query =
        "SELECT(COUNT(DISTINCT?b)AS?n)(COUNT(DISTINCT?o)AS?m)(MIN(STR(?s))AS?x){?s?p?b.?b?q?o}";
    let read = |name: &str| {
        Project::new().quadrat(&format!("query {}/{name} --format csv -q {query}", server.origin))
    };
    read("retried.ttl").assert_exit(0, &["100,1,urn:new0"]);
    assert_eq!(server.take_requests().len(), 2);
    read("moved.ttl").assert_exit(0, &[&format!("100,1,{}/new/0", server.origin)]);
    read("d.zip").assert_exit(0, &["100,1,urn:new0"]);
    read("cut.ttl").assert_exit(1, &["line 201", "it was cut"]);
}

#[test]
fn blank_nodes_keep_their_meaning_however_a_file_is_parsed() {
    let project = Project::new();
    // A label that looks like a parser's own is used before, in and after a rare statement.
    let labelled = "_:abcdef0123456789abcdef0123456789 <urn:r> [] .\n";
    let part = large_turtle("urn:s", 200);
    project.write("d.trig", format!("{labelled}{part}[] {{ {labelled} }}\n{part}{labelled}"));
    let count = "SELECT(COUNT(DISTINCT?s)AS?n)(COUNT(DISTINCT?o)AS?m){{?s<urn:r>?o}UNION{GRAPH?g{?s<urn:r>?o}}}";
    project.quadrat(&format!("query d.trig --format csv -q {count}")).assert_exit(0, &["1,3"]);
    project
        .quadrat("query d.trig --format csv -q SELECT(COUNT(DISTINCT?b)AS?n){?b<urn:q>?o}")
        .assert_exit(0, &["400"]);
}
