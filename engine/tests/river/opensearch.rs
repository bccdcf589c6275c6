//! Tests of `quadrat river` against a real OpenSearch, which `.ci/run` installs. One test starts
//! the server, and runs each scenario on a separate search index.
//!
//! A *river* is a JSON file that says how RDF becomes search documents. It *owns* the documents
//! that it wrote, and may delete only those.

use super::with_full_iris;
use crate::support::real::opensearch;
use crate::support::{MockResponse, MockServer, PREFIXES, Project, RunOutput};
use itertools::Itertools;
use serde_json::{Value, json};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// A search index on the server at `url`, and a folder for the rivers that write to it.
struct SearchIndex<'a> {
    url: &'a str,
    name: &'a str,
    project: Project,
}

impl SearchIndex<'_> {
    /// Sends a request to the server. In both bodies, `:` stands for `http://example.org/`.
    fn request(&self, method: &str, path: &str, body: Value) -> Value {
        let mut curl = Command::new("curl");
        curl.args(["-sS", "--noproxy", "*", "-HContent-Type:application/json", "-X", method])
            .arg(format!("{}/{path}", self.url));
        curl.args((!body.is_null()).then(|| format!("-d{}", with_full_iris(&body))));
        let text = String::from_utf8(curl.output().unwrap().stdout).unwrap();
        serde_json::from_str(&text.replace("http://example.org/", ":")).unwrap()
    }

    fn search(&self, body: Value) -> Value {
        self.request("POST", &format!("{}/_search?size=100", self.name), body)
    }

    /// Returns the sorted IDs of the documents that match `query`, separated by spaces.
    fn matching_ids(&self, query: Value) -> String {
        let response = self.search(json!({"query": query}));
        response["hits"]["hits"]
            .as_array()
            .expect("hits")
            .iter()
            .map(|hit| hit["_id"].as_str().unwrap())
            .sorted()
            .join(" ")
    }

    fn ids(&self) -> String {
        self.matching_ids(json!({"match_all": {}}))
    }

    /// Returns the indexes whose names start with `self.name`, without aliases and hidden indexes.
    fn concrete_indexes(&self) -> Vec<String> {
        self.request("GET", &format!("{}*/_alias?expand_wildcards=open", self.name), Value::Null)
            .as_object()
            .unwrap()
            .keys()
            .cloned()
            .collect()
    }

    /// Writes the river file named `river`, and runs it against this index.
    fn run(&self, write_river: &str, options: Value, flags: &str) -> RunOutput {
        self.project.write(
            write_river,
            with_full_iris(
                &json!({"eeaRDF": options, "index": {"index": self.name, "type": "old"}}),
            ),
        );
        self.project.quadrat(&format!("river {write_river} --to {} --rate 2000 {flags}", self.url))
    }

    fn run_on_turtle(&self, write_river: &str, turtle: &str) -> RunOutput {
        self.project.write_turtle("data.ttl", turtle);
        self.run(write_river, json!({"uris": ["data.ttl"], "generateSortLabel": true}), "")
    }
}

fn searches_fold_accents(index: &SearchIndex<'_>) {
    let data = ":a dcterms:title 'Élan vital'@fr ; :p '2020-01-01' ; :p.q 'dotted' ; <http://example.org/r..s> 'odd' .
        :b dcterms:title 'Αθήνα', 'Москва', '東京都' ; :p 'no date' . :c dcterms:title 'Zoe\u{308}' ; :who 'name::Ada;;role::author' .";
    index.run_on_turtle("r.json", data).assert_exit(
        0,
        &["3 document(s) written to a fresh index", "is called http://example.org/p_q"],
    );
    let title = "http://purl.org/dc/terms/title";
    for (field, word, id) in [
        (title, "ELAN", ":a"),
        (title, "αθηνα", ":b"),
        (title, "москва", ":b"),
        (title, "東京", ":b"),
        (title, "zoë", ":c"),
        (":p", "date", ":b"),
        (":p_q", "dotted", ":a"),
        (":who.name", "ada", ":c"),
    ] {
        assert_eq!(index.matching_ids(json!({"match": {field: word}})), id, "{word}");
    }
    for (prefix, text) in [
        ("ela", "élan vital"),
        ("Élan v", "élan vital"),
        ("αθη", "αθήνα"),
        ("Моск", "москва"),
        ("東", "東京都"),
    ] {
        let response = index.search(
            json!({"suggest": {"s": {"prefix": prefix, "completion": {"field": "suggest"}}}}),
        );
        assert_eq!(response["suggest"]["s"][0]["options"][0]["text"], text);
    }
    assert_eq!(index.search(json!({"sort": "labelSort"}))["hits"]["hits"][0]["_id"], ":a");

    index.project.write_turtle("more.ttl", ":a :p 'new' . :nobody :p 1 .");
    index
        .run("update.json", json!({"uris": ["more.ttl"], "updateDocuments": true}), "")
        .assert_exit(1, &["1 document(s) written", "nobody: status 404"]);
    let updated =
        &index.search(json!({"query": {"ids": {"values": [":a"]}}}))["hits"]["hits"][0]["_source"];
    assert_eq!(
        (&updated[":p"], &updated[title], index.ids()),
        (&json!("new"), &json!("Élan vital"), ":a :b :c".into())
    );
}

fn a_full_run_replaces_only_documents_that_it_owns(index: &SearchIndex<'_>) {
    index.run_on_turtle("a.json", ":a :p 1 . :b :p 1 .").succeeded();
    let first = index.concrete_indexes();
    index.request(
        "PUT",
        &format!("{}/_settings", index.name),
        json!({"max_result_window": 77_777}),
    );
    index.project.write_turtle("more.ttl", ":b :q 1 .");
    index
        .run("update.json", json!({"uris": ["more.ttl"], "updateDocuments": true}), "")
        .succeeded();
    index.run_on_turtle("a.json", ":a :p 2 . :c :p 1 .").assert_exit(0, &["fresh"]);
    assert!(
        index.ids() == ":a :c"
            && index.concrete_indexes().len() == 1
            && index.concrete_indexes() != first
    );
    assert!(
        index
            .request("GET", &format!("{}/_settings", index.name), Value::Null)
            .to_string()
            .contains("77777")
    );
    index.run_on_turtle("a.json", "").assert_exit(1, &["--force"]);
    index
        .run_on_turtle("a.json", ":x :p 'plain' . :y :p 'a::b;;c::d' .")
        .assert_exit(1, &["status 400", "is as it was"]);
    assert!(index.ids() == ":a :c" && index.concrete_indexes().len() == 1);

    index.run_on_turtle("other/a.json", ":c :p 5 . :d :p 1 .").assert_exit(0, &["in place"]);
    index.run_on_turtle("a.json", ":e :p 1 .").assert_exit(0, &["in place, 1 deleted"]);
    assert_eq!(index.ids(), ":c :d :e");
    index.project.write_turtle("data.ttl", "");
    index
        .run("other/a.json", json!({"uris": ["data.ttl"]}), "--force")
        .assert_exit(0, &["2 deleted"]);
    index.run_on_turtle("a.json", ":f :p 1 .").assert_exit(0, &["fresh"]);
    index.request("PUT", &format!("{}/_doc/by-hand", index.name), json!({}));
    index.run_on_turtle("a.json", ":g :p 1 .").assert_exit(0, &["in place"]);
    assert_eq!(index.ids(), ":g by-hand");
    index.run("a.json", json!({"uris": ["data.ttl"]}), "--adopt").succeeded();
    assert_eq!(index.ids(), ":g");
}

fn a_river_owns_the_documents_of_its_killed_run(index: &SearchIndex<'_>) {
    index.request("PUT", &format!("{}/_doc/theirs", index.name), json!({}));
    let many: String = (0..3000).map(|n| format!(":s{n} :p 'é \\u0001 \" {n}' . ")).collect();
    index.run_on_turtle("r.json", ":a :p 1 .").succeeded();
    let mut command = index
        .project
        .write_turtle("data.ttl", &many)
        .command(&format!("river r.json --to {} --rate 10", index.url));
    let mut child = command.spawn().unwrap();
    while index.search(json!({}))["hits"]["total"]["value"].as_u64() < Some(100) {
        index.request("POST", &format!("{}/_refresh", index.name), Value::Null);
    }
    child.kill().and_then(|()| child.wait()).unwrap();
    index
        .run_on_turtle("r.json", ":b :p 1 .")
        .assert_exit(0, &["; 1 that this river did not write"]);
    assert_eq!(index.ids(), ":b theirs");
}

fn a_sync_adds_changes_and_deletes(index: &SearchIndex<'_>) {
    index.request(
        "PUT",
        index.name,
        json!({"settings": {"number_of_shards": 3}, "mappings": {"_meta": {"mine": 1}}}),
    );
    index.request("PUT", &format!("{}/_doc/theirs", index.name), json!({}));
    let (old, new) =
        ("'2001-01-01T00:00:00Z'^^xsd:dateTime", "'2999-01-01T00:00:00'^^xsd:dateTime");
    let count_fails = Arc::new(AtomicBool::new(false));
    let server_count_fails = count_fails.clone();
    let data = ["a", "b", "c", "d"]
        .map(|name| format!(":{name} a :A ; :at {old} ; :p 'first' ; :q 1 ."))
        .concat();
    let source = MockServer::with_handler(&data, move |request, data| {
        match server_count_fails.load(Relaxed) && request.query.contains("COUNT") {
            true => MockResponse::new(500, "too heavy"),
            false => data.answer(request).capped(3),
        }
    });
    let options = json!({"indexType": "sync", "endpoint": source.url, "syncTimeProp": ":at", "syncConditions": "?resource a <http://example.org/A>", "syncOldData": true});
    let sync = || index.run("s.json", options.clone(), "");
    sync().assert_exit(0, &["4 document(s) written in place, 0 deleted"]);
    sync().assert_exit(0, &["0 document(s) written in place, 0 deleted"]);
    source.data().update(&format!(
        "{PREFIXES} DELETE WHERE {{ :a ?p ?o }} ; DELETE WHERE {{ :b ?p ?o }} ; DELETE DATA {{ :c a :A }} ;
        INSERT DATA {{ :b a :A ; :at {new} ; :p 'second' . :e a :A ; :at {new} . :f a :A ; :at {new} }}"
    ));
    count_fails.store(true, Relaxed);
    sync().assert_exit(1, &["too heavy"]);
    assert_eq!(index.ids(), ":a :b :c :d theirs");
    count_fails.store(false, Relaxed);
    sync().assert_exit(0, &["3 document(s) written in place, 2 deleted"]);
    assert_eq!(
        [
            index.ids(),
            index.matching_ids(json!({"match": {":p": "second"}})),
            index.matching_ids(json!({"exists": {"field": ":q"}}))
        ],
        [":b :d :e :f theirs", ":b", ":d"]
    );
    assert_eq!(
        index.request("GET", &format!("{}/_mapping", index.name), Value::Null)[index.name]["mappings"]
            ["_meta"],
        json!({"mine": 1})
    );

    // A resource that matches again is fetched despite its old modification time. After the options
    // change, all resources are fetched.
    source.data().update(&format!("{PREFIXES} INSERT DATA {{ :c a :A . :g a :B ; :at {old} }}"));
    sync().succeeded();
    assert_eq!(index.ids(), ":b :c :d :e :f theirs");
    let mut other = options.clone();
    other["syncConditions"] = "?resource a <http://example.org/B>".into();
    index.run("s.json", other, "").succeeded();
    assert_eq!(index.ids(), ":g theirs");

    // A first sync starts from the time that the Java RDF River plugin saved in its status index.
    index.request("PUT", "status/_doc/java", json!({"name": "java", "updated_at": 1_500_000_000}));
    index.project.write(
        "j.json",
        with_full_iris(
            &json!({"eeaRDF": options, "index": {"index": index.name, "statusIndex": "status"}}),
        ),
    );
    index
        .project
        .quadrat(&format!("river j.json --name java --to {}", index.url))
        .assert_exit(0, &["3 document(s) written"]);
    assert!(
        index.request("GET", "status/_doc/java", Value::Null)["_source"]["updated_at"].as_i64()
            > Some(1_500_000_000)
    );
}

fn the_registry_job_sends_its_index(index: &SearchIndex<'_>) {
    index.project.quadrat("run -o output/registry/index.trig").succeeded();
    let mut job = Command::new("sh");
    job.args([concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/jobs.sh"), "search"])
        .current_dir(index.project.path(""));
    job.env("QUADRAT", env!("CARGO_BIN_EXE_quadrat")).env("QUADRAT_SEARCH_URL", index.url);
    index
        .project
        .run_command(
            job.env("QUADRAT_CONFIG", concat!(env!("CARGO_MANIFEST_DIR"), "/config/default.json")),
        )
        .succeeded();
    assert_eq!(
        index.matching_ids(json!({"query_string": {"query": "novels AND book"}})),
        "file:///input/demo/books.trig"
    );
}

#[test]
#[ignore = "needs OpenSearch"]
fn opensearch_is_filled_searched_and_synced() {
    let project = Project::new();
    let (_server, url) = opensearch(&project);
    let index = |name| SearchIndex { url: &url, name, project: Project::new() };
    searches_fold_accents(&index("accents"));
    a_full_run_replaces_only_documents_that_it_owns(&index("swapped"));
    a_sync_adds_changes_and_deletes(&index("synced"));
    a_river_owns_the_documents_of_its_killed_run(&index("killed"));
    the_registry_job_sends_its_index(&index("quadrat"));
}
