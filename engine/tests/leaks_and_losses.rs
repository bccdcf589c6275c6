//! Regression tests across commands. Secrets, local paths and terminal escapes must not leak into
//! any output, deeply nested input must not exhaust memory, and data must not be lost or altered
//! silently.
//!
//! Every secret in these tests contains `hush`.

use crate::support::data::assert_exact;
use crate::support::{MockDataset, MockResponse, MockServer, Project};
use itertools::Itertools;

/// The content of all files under `folder`, joined as one text.
fn text_of_files(project: &Project, folder: &str) -> String {
    let files = walkdir::WalkDir::new(project.path(folder)).into_iter().flatten();
    files
        .flat_map(|file| std::fs::read(file.path()))
        .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
        .collect()
}

#[test]
fn urls_that_differ_only_by_an_api_key_are_separate_entries() {
    let data = |number: usize| format!(":a :p {} .", (0..=number).join(", "));
    let stores = [0, 1, 2].map(|number| MockDataset::new(&data(number)));
    let server = MockServer::with_handler("", move |request, _| {
        let key = ["hush1", "hush2"].iter().position(|key| request.target.contains(key));
        // The first store is for the URL that has no key.
        stores[key.map_or(0, |position| position + 1)].answer(request)
    });
    let project = Project::new();
    let url = &server.url;
    project.write("c.txt", format!("{url}?key=hush1\n{url}\n{url}?api_token=hush2"));
    let run = project.quadrat("run --rate 2000 --catalog c.txt --report");
    for (number, fragment) in ["", "#key2", "#key3"].into_iter().enumerate() {
        let entries = run.summary["endpoints"].as_array().unwrap();
        assert!(entries.iter().any(|entry| entry["url"] == format!("{url}{fragment}")));
        assert_exact(&run.for_entry(&format!("{url}{fragment}")), &data(number));
    }
    assert!(!text_of_files(&project, "output").contains("hush"));
}

#[test]
fn secrets_and_local_paths_in_rules_stay_out_of_the_output() {
    let third_party = MockServer::with_handler(":a :p 1 .", |request, data| {
        match request.target.contains("apikey=hush")
            && request.headers.contains_key("authorization")
        {
            true => data.answer(request),
            false => MockResponse::new(403, request.target.clone()),
        }
    });
    let url = third_party.url.replace("://", "://bob:hush@");
    let project = Project::with_actions(&[
        &format!("INSERT {{ :s :out ?o }} WHERE {{ SERVICE <{url}?apikey=hush> {{ ?s ?p ?o }} }}"),
        &format!("LOAD <{url}.nt?token=hush>"),
    ]);
    std::fs::rename(project.path("rules/r"), project.path("mine")).unwrap();
    let run = project
        .quadrat(&format!("run --rules ./mine --report --endpoint {}", MockServer::new("").url));
    assert_eq!((run.out_values(), run.problem_kinds()), (vec!["1".into()], vec!["http-status"]));
    assert!(!(text_of_files(&project, "output") + &run.stderr).contains("hush"));
    assert!(
        run.trig.contains("<file:///rules/mine/_manifest.ttl#")
            && !run.trig.contains(project.path("").to_str().unwrap())
    );
}

#[test]
fn the_endpoint_of_an_action_is_written_without_its_credentials() {
    let server = MockServer::new(":a :p 1 .");
    let url = server.url.replace("://", "://bob:hush@");
    let update =
        "INSERT { $rawEndpointUrl :out ?o } WHERE { SERVICE $rawEndpointUrl { ?s ?p ?o } }";
    let project = Project::with_entries(&format!(
        "[ kgi:endpoint <{url}?apikey=hush> ; mf:action '''{update}''' ]"
    ));
    assert_eq!(project.run_locally().out_values(), ["1"]);
    assert!(server.requests().iter().all(|request| request.target.contains("apikey=hush")));
    assert!(!text_of_files(&project, "output").contains("hush"));
}

#[test]
fn provenance_names_the_user_and_paths_only_on_request_and_is_not_indexed() {
    let project = Project::new();
    let load = |variables: &[(&str, &str)]| {
        let mut load =
            project.write_turtle("d.ttl", ":a :p 1 .").command("load d.ttl --graph urn:g --force");
        project.run_command(load.env("USER", "alice").envs(variables.iter().copied())).succeeded();
        let dump = project.quadrat("dump").stdout;
        [dump.contains("alice"), dump.contains(project.path("").to_str().unwrap())]
    };
    assert_eq!(load(&[]), [false; 2]);
    assert_eq!(load(&[("CSV2RDF4LOD_CONVERT_PERSON_URI", "urn:me")]), [true; 2]);
    project.quadrat("load d.ttl --graph urn:h --separate-provenance").succeeded();
    assert_exact(&project.quadrat("run --endpoint output/store"), ":a :p 1 .");
    project.write("r.json", r#"{"type": "eeaRDF", "eeaRDF": {"tdbLocation": "output/store", "query": ["SELECT * { ?s ?p ?o }"]}}"#);
    assert_eq!(project.quadrat("river r.json --print").succeeded().stdout.lines().count(), 2);
}

#[test]
fn control_characters_from_input_never_reach_the_terminal() {
    let project = Project::new();
    project.write("bad.jsonld", r#"{"@context": "x:\u001b[31m\u009b", "@id": "urn:a"}"#);
    for command in ["load bad.jsonld", "run --endpoint bad.jsonld"] {
        let run = project.quadrat(command);
        assert!(!(run.stdout + &run.stderr).contains(['\x1b', '\u{9b}']), "{command}");
    }
}

#[test]
fn deep_json_is_refused_and_an_xml_literal_is_canonical() {
    let project = Project::new();
    let nested = |depth| format!("{}1{}", r#"{"urn:p":"#.repeat(depth), "}".repeat(depth));
    project.write("a.jsonld", nested(256)).quadrat("load a.jsonld").assert_exit(0, &["loaded 256"]);
    project
        .write("a.jsonld", nested(100_000))
        .quadrat("load a.jsonld")
        .assert_exit(1, &["nested more than 256 deep"]);
    project.write("a.rdf", r#"<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:e="urn:e:" xmlns:h="urn:h:">
        <rdf:Description><e:p rdf:parseType="Literal"><b>1 &lt; <h:i><h:br/></h:i></b></e:p></rdf:Description></rdf:RDF>"#);
    assert_eq!(
        project.quadrat("query a.rdf --format csv -q SELECT?o{?s?p?o}").stdout,
        "o\r\n\"<b>1 &lt; <h:i xmlns:h=\"\"urn:h:\"\"><h:br></h:br></h:i></b>\"\r\n"
    );
}

#[test]
fn a_small_but_deeply_nested_dump_cannot_exhaust_memory() {
    let xml = r#"<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="urn:e:">"#;
    for (name, text, message) in [
        ("a.ttl", "<urn:a> <urn:p> ".to_owned() + &"[a".repeat(500_000), "nested so deep"),
        ("a.rdf", xml.to_owned() + &"<C><p>".repeat(150_000), "more than 65536 statements"),
        (
            "a.ttl",
            format!("<urn:a> <urn:p> ({}) .", "1 ".repeat(400_000)),
            "more than 65536 statements",
        ),
    ] {
        let project = Project::new();
        let server = MockServer::with_handler("", move |_, _| MockResponse::new(200, &*text));
        project
            .write_config(serde_json::json!({"maxDumpSize": 1}))
            .write_turtle("c.ttl", &format!(":d void:dataDump <{}/{name}> .", server.origin));
        let summary = project.quadrat("run --catalog c.ttl").summary;
        assert!(summary["endpoints"][0]["problems"].to_string().contains(message), "{summary}");
    }
}

#[test]
fn an_empty_status_file_is_refused_and_not_overwritten() {
    let project = Project::new();
    project.write("c.txt", MockServer::new("").url).write("s.ttl", "");
    project.quadrat("catalog status c.txt -o s.ttl").assert_exit(2, &["is empty", "delete it"]);
}

#[test]
fn a_language_tag_in_json_ld_is_indexed_as_in_turtle_and_stored_as_written() {
    let project = Project::new();
    let values =
        r#"[{"@value": "x", "@language": "en-GB"}, {"@value": "x", "@language": "en-gb"}]"#;
    project.write("two.jsonld", format!(r#"{{"@id": "urn:s", "urn:p": {values}}}"#));
    project.quadrat("run --endpoint two.jsonld").succeeded();
    let index = project.read("output/index.trig");
    assert!(index.contains("void:triples 1") && !index.contains("void:triples 2"), "{index}");
    let context = r#""@context": {"name": {"@id": "urn:p", "@container": "@language"}}"#;
    for undefined_node in ["", r#", "undefined": {"urn:q": 1}"#] {
        project.write(
            "map.jsonld",
            format!(r#"{{{context}, "name": {{"zh-Hant": "x"}}{undefined_node}}}"#),
        );
        project.quadrat("dump map.jsonld").assert_exit(0, &["\"x\"@zh-Hant "]);
    }
}
