//! Against a real OpenSearch, which `.ci/run` installs.

use super::long;
use crate::support::real::opensearch;
use crate::support::{PREFIXES, Project, Reply, Run, Server};
use itertools::Itertools;
use serde_json::{Value, json};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// One index, and a folder for the rivers that write to it.
struct Index<'a> {
    url: &'a str,
    name: &'a str,
    project: Project,
}

impl Index<'_> {
    fn call(&self, method: &str, path: &str, body: Value) -> Value {
        let mut curl = Command::new("curl");
        curl.args(["-sS", "--noproxy", "*", "-HContent-Type:application/json", "-X", method])
            .arg(format!("{}/{path}", self.url));
        curl.args((!body.is_null()).then(|| format!("-d{}", long(&body))));
        let text = String::from_utf8(curl.output().unwrap().stdout).unwrap();
        serde_json::from_str(&text.replace("http://example.org/", ":")).unwrap()
    }

    fn search(&self, body: Value) -> Value {
        self.call("POST", &format!("{}/_search?size=100", self.name), body)
    }

    fn found(&self, query: Value) -> String {
        let answer = self.search(json!({"query": query}));
        answer["hits"]["hits"]
            .as_array()
            .expect("hits")
            .iter()
            .map(|hit| hit["_id"].as_str().unwrap())
            .sorted()
            .join(" ")
    }

    fn ids(&self) -> String {
        self.found(json!({"match_all": {}}))
    }

    /// The real indexes whose names start with its own, but for hidden ones.
    fn real(&self) -> Vec<String> {
        self.call("GET", &format!("{}*/_alias?expand_wildcards=open", self.name), Value::Null)
            .as_object()
            .unwrap()
            .keys()
            .cloned()
            .collect()
    }

    fn run(&self, river: &str, options: Value, flags: &str) -> Run {
        self.project.write(
            river,
            long(&json!({"eeaRDF": options, "index": {"index": self.name, "type": "old"}})),
        );
        self.project.quadrat(&format!("river {river} --to {} --rate 2000 {flags}", self.url))
    }

    fn load(&self, river: &str, turtle: &str) -> Run {
        self.project.turtle("data.ttl", turtle);
        self.run(river, json!({"uris": ["data.ttl"], "generateSortLabel": true}), "")
    }
}

fn searches_fold_accents(index: &Index<'_>) {
    let data = ":a dcterms:title 'Élan vital'@fr ; :p '2020-01-01' ; :p.q 'dotted' ; <http://example.org/r..s> 'odd' .
        :b dcterms:title 'Αθήνα', 'Москва', '東京都' ; :p 'no date' . :c dcterms:title 'Zoe\u{308}' ; :who 'name::Ada;;role::author' .";
    index
        .load("r.json", data)
        .ended(0, &["3 document(s) written to a fresh index", "is called http://example.org/p_q"]);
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
        assert_eq!(index.found(json!({"match": {field: word}})), id, "{word}");
    }
    for (prefix, text) in [
        ("ela", "élan vital"),
        ("Élan v", "élan vital"),
        ("αθη", "αθήνα"),
        ("Моск", "москва"),
        ("東", "東京都"),
    ] {
        let answer = index.search(
            json!({"suggest": {"s": {"prefix": prefix, "completion": {"field": "suggest"}}}}),
        );
        assert_eq!(answer["suggest"]["s"][0]["options"][0]["text"], text);
    }
    assert_eq!(index.search(json!({"sort": "labelSort"}))["hits"]["hits"][0]["_id"], ":a");

    index.project.turtle("more.ttl", ":a :p 'new' . :nobody :p 1 .");
    index
        .run("update.json", json!({"uris": ["more.ttl"], "updateDocuments": true}), "")
        .ended(1, &["1 document(s) written", "nobody: status 404"]);
    let updated =
        &index.search(json!({"query": {"ids": {"values": [":a"]}}}))["hits"]["hits"][0]["_source"];
    assert_eq!(
        (&updated[":p"], &updated[title], index.ids()),
        (&json!("new"), &json!("Élan vital"), ":a :b :c".into())
    );
}

fn a_full_run_swaps_only_what_is_its_own(index: &Index<'_>) {
    index.load("a.json", ":a :p 1 . :b :p 1 .").succeeded();
    let first = index.real();
    index.call("PUT", &format!("{}/_settings", index.name), json!({"max_result_window": 77_777}));
    index.project.turtle("more.ttl", ":b :q 1 .");
    index
        .run("update.json", json!({"uris": ["more.ttl"], "updateDocuments": true}), "")
        .succeeded();
    index.load("a.json", ":a :p 2 . :c :p 1 .").ended(0, &["fresh"]);
    assert!(index.ids() == ":a :c" && index.real().len() == 1 && index.real() != first);
    assert!(
        index
            .call("GET", &format!("{}/_settings", index.name), Value::Null)
            .to_string()
            .contains("77777")
    );
    index.load("a.json", "").ended(1, &["--force"]);
    index
        .load("a.json", ":x :p 'plain' . :y :p 'a::b;;c::d' .")
        .ended(1, &["status 400", "is as it was"]);
    assert!(index.ids() == ":a :c" && index.real().len() == 1);

    index.load("other/a.json", ":c :p 5 . :d :p 1 .").ended(0, &["in place"]);
    index.load("a.json", ":e :p 1 .").ended(0, &["in place, 1 deleted"]);
    assert_eq!(index.ids(), ":c :d :e");
    index.project.turtle("data.ttl", "");
    index.run("other/a.json", json!({"uris": ["data.ttl"]}), "--force").ended(0, &["2 deleted"]);
    index.load("a.json", ":f :p 1 .").ended(0, &["fresh"]);
    index.call("PUT", &format!("{}/_doc/by-hand", index.name), json!({}));
    index.load("a.json", ":g :p 1 .").ended(0, &["in place"]);
    assert_eq!(index.ids(), ":g by-hand");
    index.run("a.json", json!({"uris": ["data.ttl"]}), "--adopt").succeeded();
    assert_eq!(index.ids(), ":g");
}

fn what_a_killed_run_wrote_is_still_its_own(index: &Index<'_>) {
    index.call("PUT", &format!("{}/_doc/theirs", index.name), json!({}));
    let many: String = (0..3000).map(|n| format!(":s{n} :p 'é \\u0001 \" {n}' . ")).collect();
    index.load("r.json", ":a :p 1 .").succeeded();
    let mut command = index
        .project
        .turtle("data.ttl", &many)
        .command(&format!("river r.json --to {} --rate 10", index.url));
    let mut child = command.spawn().unwrap();
    while index.search(json!({}))["hits"]["total"]["value"].as_u64() < Some(100) {
        index.call("POST", &format!("{}/_refresh", index.name), Value::Null);
    }
    child.kill().and_then(|()| child.wait()).unwrap();
    index.load("r.json", ":b :p 1 .").ended(0, &["; 1 that this river did not write"]);
    assert_eq!(index.ids(), ":b theirs");
}

fn a_sync_adds_changes_and_deletes(index: &Index<'_>) {
    index.call(
        "PUT",
        index.name,
        json!({"settings": {"number_of_shards": 3}, "mappings": {"_meta": {"mine": 1}}}),
    );
    index.call("PUT", &format!("{}/_doc/theirs", index.name), json!({}));
    let (old, new) =
        ("'2001-01-01T00:00:00Z'^^xsd:dateTime", "'2999-01-01T00:00:00'^^xsd:dateTime");
    let is_cutting = Arc::new(AtomicBool::new(false));
    let flag = is_cutting.clone();
    let data = ["a", "b", "c", "d"]
        .map(|name| format!(":{name} a :A ; :at {old} ; :p 'first' ; :q 1 ."))
        .concat();
    let source = Server::with(&data, move |request, data| {
        match flag.load(Relaxed) && request.query.contains("COUNT") {
            true => Reply::new(500, "too heavy"),
            false => data.answer(request).capped(3),
        }
    });
    let options = json!({"indexType": "sync", "endpoint": source.url, "syncTimeProp": ":at", "syncConditions": "?resource a <http://example.org/A>", "syncOldData": true});
    let sync = || index.run("s.json", options.clone(), "");
    sync().ended(0, &["4 document(s) written in place, 0 deleted"]);
    sync().ended(0, &["0 document(s) written in place, 0 deleted"]);
    source.data().update(&format!(
        "{PREFIXES} DELETE WHERE {{ :a ?p ?o }} ; DELETE WHERE {{ :b ?p ?o }} ; DELETE DATA {{ :c a :A }} ;
        INSERT DATA {{ :b a :A ; :at {new} ; :p 'second' . :e a :A ; :at {new} . :f a :A ; :at {new} }}"
    ));
    is_cutting.store(true, Relaxed);
    sync().ended(1, &["too heavy"]);
    assert_eq!(index.ids(), ":a :b :c :d theirs");
    is_cutting.store(false, Relaxed);
    sync().ended(0, &["3 document(s) written in place, 2 deleted"]);
    assert_eq!(
        [
            index.ids(),
            index.found(json!({"match": {":p": "second"}})),
            index.found(json!({"exists": {"field": ":q"}}))
        ],
        [":b :d :e :f theirs", ":b", ":d"]
    );
    assert_eq!(
        index.call("GET", &format!("{}/_mapping", index.name), Value::Null)[index.name]["mappings"]
            ["_meta"],
        json!({"mine": 1})
    );

    // What comes back with its old time is fetched again, and so is all under other options.
    source.data().update(&format!("{PREFIXES} INSERT DATA {{ :c a :A . :g a :B ; :at {old} }}"));
    sync().succeeded();
    assert_eq!(index.ids(), ":b :c :d :e :f theirs");
    let mut other = options.clone();
    other["syncConditions"] = "?resource a <http://example.org/B>".into();
    index.run("s.json", other, "").succeeded();
    assert_eq!(index.ids(), ":g theirs");

    // A river that is new to the index goes on from the Java river's time.
    index.call("PUT", "status/_doc/java", json!({"name": "java", "updated_at": 1_500_000_000}));
    index.project.write(
        "j.json",
        long(&json!({"eeaRDF": options, "index": {"index": index.name, "statusIndex": "status"}})),
    );
    index
        .project
        .quadrat(&format!("river j.json --name java --to {}", index.url))
        .ended(0, &["3 document(s) written"]);
    assert!(
        index.call("GET", "status/_doc/java", Value::Null)["_source"]["updated_at"].as_i64()
            > Some(1_500_000_000)
    );
}

fn the_registry_s_job_sends_its_index(index: &Index<'_>) {
    index.project.quadrat("run -o output/registry/index.trig").succeeded();
    let mut job = Command::new("sh");
    job.args([concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/jobs.sh"), "search"])
        .current_dir(index.project.path(""));
    job.env("QUADRAT", env!("CARGO_BIN_EXE_quadrat")).env("QUADRAT_SEARCH_URL", index.url);
    index
        .project
        .finish(
            job.env("QUADRAT_CONFIG", concat!(env!("CARGO_MANIFEST_DIR"), "/config/default.json")),
        )
        .succeeded();
    assert_eq!(
        index.found(json!({"query_string": {"query": "novels AND book"}})),
        "file:///input/demo/books.trig"
    );
}

#[test]
#[ignore = "needs OpenSearch"]
fn opensearch_is_filled_searched_and_kept_in_step() {
    let project = Project::new();
    let (_server, url) = opensearch(&project);
    let index = |name| Index { url: &url, name, project: Project::new() };
    searches_fold_accents(&index("accents"));
    a_full_run_swaps_only_what_is_its_own(&index("swapped"));
    a_sync_adds_changes_and_deletes(&index("synced"));
    what_a_killed_run_wrote_is_still_its_own(&index("killed"));
    the_registry_s_job_sends_its_index(&index("quadrat"));
}
