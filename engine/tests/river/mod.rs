//! Tests of `quadrat river`: the JSON documents that each option produces.
//!
//! A *river* is a JSON file that says how RDF becomes one search document for each subject. These
//! tests use `--print`, so they need no search server.

mod failures;
mod opensearch;
mod sources;

use crate::support::{MockResponse, MockServer, Project, RunOutput};
use itertools::Itertools;
use serde_json::{Map, Value, json};

const ABOUT: &str = "http://www.w3.org/1999/02/22-rdf-syntax-ns#about";

/// Serializes `value`, with `http://example.org/` in place of the `:` that starts a string.
fn with_full_iris(value: &Value) -> String {
    regex::Regex::new(r#"([\[{,:])":"#)
        .unwrap()
        .replace_all(&value.to_string(), "$1\"http://example.org/")
        .into()
}

impl Project {
    /// Writes the river file `r.json`, with `options` as its `eeaRDF` object.
    fn write_river(&self, options: Value) -> &Self {
        self.write("r.json", with_full_iris(&json!({"type": "eeaRDF", "eeaRDF": options})))
    }

    fn print_river(&self) -> RunOutput {
        self.quadrat("river r.json --print --rate 5000")
    }

    /// Runs `r.json`, and returns its documents by ID, with `:` in place of `http://example.org/`.
    fn documents(&self) -> Value {
        let text = self.print_river().succeeded().stdout.replace("http://example.org/", ":");
        let lines = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let documents = lines
            .tuples()
            .map(|(action, document)| {
                (action["index"]["_id"].as_str().unwrap().to_owned(), document)
            })
            .collect_vec();
        assert!(documents.iter().map(|(id, _)| id).all_unique());
        Map::from_iter(documents).into()
    }
}

/// Turns off the fields for the IRI, the language and suggestions, unless `options` sets them.
fn without_generated_fields(mut options: Value) -> Value {
    for (key, value) in [
        ("includeResourceURI", json!(false)),
        ("addLanguage", json!("FALSE")),
        ("maxSuggestInputLength", json!("0")),
    ] {
        options.as_object_mut().unwrap().entry(key).or_insert(value);
    }
    options
}

/// Returns the documents, by ID, that a river with `options` makes from `turtle`.
fn documents_of(turtle: &str, mut options: Value) -> Value {
    options["uris"] = json!(["data.ttl"]);
    Project::new().write_turtle("data.ttl", turtle).write_river(options).documents()
}

#[test]
fn the_default_options_give_the_expected_documents() {
    let data = r#":a :title " Oslo: a map "@EN-gb, "Kart"@no ; :subject :maps, :bare, [] ; :year 1901 ; :ok true ; :none " " ;
        :note "two\nlines \"quoted\"" . :maps rdfs:label "Maps" . [] :title "x" ."#;
    let expected = json!({
        ":a": {ABOUT: ":a", ":title": ["Kart", "Oslo: a map"], ":subject": ["Maps", ":bare"], ":year": "1901", ":ok": "true",
            ":note": "two\nlines \"quoted\"", "language": ["en-gb", "no"],
            "suggest": {"input": ["kart", "maps", "oslo a map", "two lines \"quoted\""]}},
        ":maps": {ABOUT: ":maps", "http://www.w3.org/2000/01/rdf-schema#label": "Maps", "language": "en", "suggest": {"input": ["maps"]}},
    });
    assert_eq!(documents_of(data, json!({})), expected);
}

#[test]
fn lists_maps_and_replacements_apply_in_order() {
    let data = r#":a :p :x, :y, "say \"it\""@de ; :q "Organisation", "secret"@fr ; :r 1 ; :s 2 . :x :name "X" . :y :name "Y" ."#;
    let options = json!({
        "proplist": [":r", ":s", ":name"], "listtype": "black", "uriDescription": ":name", "addLanguage": true, "maxSuggestInputLength": 9,
        "whiteMap": {":p": ["X", "say 'it'", ":y"]}, "blackMap": {":q": ["secret", "organisation"]},
        "normObj": {"Organisation": "Organization", "Organization": "twice", "say 'it'": "said"},
        "normProp": {":p": "pool", ":q": ["pool", "copy"], ":s": "s"}, "normMissing": {"s": "unused", "gap": [1, "b"]}, "addCounting": true,
    });
    let expected = json!({
        "pool": ["Organization", "X", "said"], "copy": "Organization", "s": "2", "gap": ["1", "b"], "language": "de",
        "suggest": {"input": ["say \"it\"", "x"]}, "items_count_pool": 3, "items_count_copy": 1, "items_count_s": 1,
        "items_count_gap": 2, "items_count_language": 1, "items_count_suggest": 2,
    });
    assert_eq!(documents_of(data, without_generated_fields(options))[":a"], expected);
    assert_eq!(
        documents_of(
            data,
            without_generated_fields(
                json!({"proplist": [":r"], "normMap": "{\"http://example.org/s\": \"s\"}"})
            )
        )[":a"],
        json!({":r": "1", "s": "2"})
    );
}

#[test]
fn a_label_comes_from_the_first_property_with_a_value_in_the_language() {
    let data = ":a :p :one, :two, :three, :four . :one :l 'Eins'@de, 'Plain' ; :m 'No'@de . :two :l 'Deux'@fr ; :m 'Zwei' .
        :three :l 'Three'@en . :four :l 'Vier'@de-AT, ' '@de .";
    let documents = documents_of(
        data,
        without_generated_fields(json!({"uriDescription": [":l", ":m"], "language": "de"})),
    );
    assert_eq!(documents[":a"][":p"], json!(["Eins", "Vier", "Zwei", ":three"]));
    assert_eq!(
        documents_of(
            ":a :p :b . :b rdfs:label 'B' .",
            without_generated_fields(json!({"uriDescription": []}))
        )[":a"][":p"],
        ":b"
    );
}

#[test]
fn a_context_names_properties() {
    let project = Project::new();
    let context = json!({"@context": [{"ex": "http://example.org/", "@vocab": "http://example.org/v/"},
        {"one": {"@id": "ex:p"}, "two": "ex:q", "three": {"@id": "ex:r"}, "four": {"@type": "@id"}, "id": "@id", "back": {"@reverse": "ex:s"}}]});
    let server = MockServer::with_handler("", move |_, _| {
        MockResponse::new(200, format!("\u{feff}{context}"))
    });
    project
        .write_turtle("data.ttl", ":a :p 1 ; :q 2 ; :r 3 ; <http://example.org/v/four> 4 ; :s 5 .")
        .write("names.json", r#"{"http://example.org/r": "own"}"#);
    project.write_river(without_generated_fields(
        json!({"urls": "data.ttl", "context": server.url, "normProp": "names.json"}),
    ));
    assert_eq!(
        project.documents()[":a"],
        json!({"one": "1", "two": "2", "own": "3", "four": "4", ":s": "5"})
    );
}

#[test]
fn ids_sort_labels_suggestions_and_inner_objects() {
    let long_name = "x".repeat(600);
    let data = format!(
        ":old :p :old ; rdfs:label 'A' ; dcterms:title 'Zed'@fr, '(The) “Title”: one!'@en ; :who 'name::Ada;;role::author', 'plain' ;
            :code 'a::b;; c' ; :word 'Élan [vital]?', '3 men', 'http thing' . :{long_name} :p 1 ."
    );
    let options = json!({"replaceResourceURI": "old,new", "includeResourceURI": true, "normProp": {ABOUT: "uri"}, "generateSortLabel": true,
        "uriDescription": [], "maxSuggestInputLength": 13, "lowerCaseSuggestInput": false, "removeIllegalCharsForSuggestion": false});
    let documents = documents_of(&data, without_generated_fields(options));
    let new = &documents[":new"];
    assert_eq!(
        (&new["uri"], &new[":p"], &new["labelSort"]),
        (&json!(":new"), &json!(":old"), &json!("The Title one"))
    );
    assert_eq!(
        (&new[":who"], &new[":code"]),
        (&json!([{"name": "Ada", "role": "author"}, {"value": "plain"}]), &json!("a::b;; c"))
    );
    assert_eq!(new["suggest"]["input"], json!(["A", "Zed", "a::b;; c", "Élan [vital]?"]));
    let (id, document) =
        documents.as_object().unwrap().iter().find(|(id, _)| *id != ":new").unwrap();
    assert!(id.len() < 100 && document["uri"] == format!(":{long_name}"));
}

#[test]
fn embedding_stops_at_a_cycle() {
    let data =
        ":a :in :b ; :n 'Aa' . :b :in :c ; :n 'Bb' . :c :in :a ; :n 'Cc' . :d :in :nothing .";
    let options = json!({"embedResourceUsingProperty": ":in", "maxSuggestInputLength": 2, "uriDescription": [":n"]});
    let expected = json!({":in": "Bb", ":n": "Aa", "suggest": {"input": ["aa", "bb"]},
        "_embedded": {":in": "Cc", ":n": "Bb", "_embedded": {":in": "Aa", ":n": "Cc"}}});
    let documents = documents_of(data, without_generated_fields(options.clone()));
    assert_eq!((&documents[":a"], &documents[":d"]), (&expected, &json!({":in": ":nothing"})));
    let server = MockServer::new(data);
    let mut options = without_generated_fields(options);
    options["endpoint"] = server.url.into();
    options["query"] = "DESCRIBE <http://example.org/a>".into();
    assert_eq!(Project::new().write_river(options).documents(), json!({":a": expected}));
}

#[test]
fn text_comes_from_the_web_and_never_from_a_file() {
    let (project, pages) = (
        Project::new(),
        MockServer::with_handler("", |request, _| match request.target.as_str() {
            "/old" => MockResponse::new(200, b"caf\xE9 \x80"),
            "/new" => MockResponse::new(200, "café"),
            _ => MockResponse::new(404, ""),
        }),
    );
    let origin = &pages.origin;
    let secret = project.write("secret", "x").path("secret");
    project.write_turtle(
        "data.ttl",
        &format!(
            ":a :t <{origin}/old> . :b :t '{origin}/new' . :c :t <{origin}/none>, <file://{0}>, '{0}' .",
            secret.display()
        ),
    );
    project.write_river(without_generated_fields(
        json!({"uris": ["data.ttl"], "indexTextFrom": ":t"}),
    ));
    assert!(!project.print_river().stdout.contains("textContent") && pages.requests().is_empty());
    let documents = project.write_config(json!({"hosts": {"127.0.0.1": {}}})).documents();
    assert_eq!(
        [":a", ":b", ":c"].map(|id| documents[id]["textContent"].as_str()),
        [Some("café €"), Some("café"), None]
    );
}

#[test]
fn an_error_in_the_river_file_names_its_position_or_key() {
    let project = Project::new();
    let texts = [
        ("{\n \"eeaRDF\": {\n  \"é\": 1\n  \"b\": 2 } }", "r.json: line 4, column 3"),
        ("{ \"eeaRDF\": {\r\n \"query\": [\"é\r\n ] } }", "line 2, column 13"),
        ("{ \"eeaRDF\": {\n \"query\": [\"x\n ] } }", "line 2, column 13: a string is not closed"),
        ("{ \"eeaRDF\": { \"é\": 1, } }", "line 1, column 23: trailing comma"),
        ("{}", "eeaRDF: it is missing"),
        (r#"{"eeaRDF": {"uris": ["x"]}, "index": {"index": "a,*"}}"#, "cannot name an index"),
    ];
    for (text, message) in texts {
        project.write("r.json", text).print_river().assert_exit(2, &[message]);
    }
    project.write("jena/nodes.dat", "").write("a.ttl", "");
    let options = [
        (json!({}), "uris: it is missing"),
        (json!({"query": "DESCRIBE <urn:a>"}), "endpoint: it is missing"),
        (json!({"tdbLocation": "jena", "query": "DESCRIBE <urn:a>"}), "Jena"),
        (
            json!({"tdbLocation": "a.ttl", "query": ["SELECT ?s ?o { ?s ?p ?o }"]}),
            "query 1: a SELECT has to give ?s, ?p and ?o",
        ),
        (json!({"tdbLocation": "a.ttl", "queryPath": "none.rq"}), "queryPath: cannot read none.rq"),
        (json!({"indexType": "sync", "syncConditions": "?resource a"}), "syncConditions: line"),
        (json!({"indexType": "sync", "startTime": "06/12/2013"}), "startTime"),
        (json!({"indexType": "snyc"}), "indexType: expected full or sync"),
        (json!({"uris": ["a.ttl"], "addLanguage": "maybe"}), "addLanguage"),
        (json!({"uris": ["a.ttl"], "normProp": {"urn:p": "_id"}}), "cannot be a field's name"),
        (json!({"uris": ["none.ttl"]}), "none.ttl"),
    ];
    for (options, message) in options {
        project.write_river(options).print_river().assert_exit(2, &[message]);
    }
    project.write("r.json", "\u{feff}".to_owned() + r#"{"syncReq": {"eeaRDF": {"uris": ["b.nt"], "updateDocuments": true, "normprop": {}}, "index": {"index": "x", "type": "t"}}}"#);
    let run = project.write("b.nt", "<urn:a> <urn:p> \"1\" .").print_river();
    run.assert_exit(
        0,
        &["normprop: the key is unknown and ignored; the nearest known one is `normProp`"],
    );
    assert!(
        run.stdout.starts_with("{\"update\":{\"_index\":\"x\",\"_id\":\"urn:a\"}}\n{\"doc\":{")
            && run.stdout.ends_with("}}\n")
    );
    project.quadrat("river r.json").assert_exit(2, &["--to"]);
}

#[test]
fn the_example_river_makes_a_document_for_each_endpoint() {
    let project = Project::new();
    project.quadrat("run").succeeded();
    let run = project
        .quadrat(concat!("river --print ", env!("CARGO_MANIFEST_DIR"), "/config/river.json"))
        .succeeded();
    let books = run
        .stdout
        .lines()
        .find(|line| line.contains("\"endpoint\":\"file:///input/demo/books.trig\""));
    let books: Value = serde_json::from_str(books.unwrap()).unwrap();
    assert_eq!(
        (&books["title"], &books["triples"]),
        (&json!("Novels and where they are set"), &json!("50"))
    );
    assert!(books["suggest"]["input"].as_array().unwrap().contains(&json!("birth date")));
    assert_eq!(books["class"].as_array().unwrap().len(), 3);
}
