//! Tests `quadrat catalog refresh`, which harvests endpoint URLs from the configured sources
//! (SPARQL, JSON, RDF or lists) and merges them into a catalog.

use crate::support::{MockResponse, MockServer, Project, RunOutput};
use itertools::Itertools;
use serde_json::{Value, json};
use std::sync::{Arc, Mutex};

/// Writes a config with these `sources`, and refreshes the catalog `c.ttl`.
fn refresh(project: &Project, sources: Value) -> RunOutput {
    project.write_config(json!({"sources": sources, "rate": 2000, "retries": 0}));
    project.quadrat_to_file("c.ttl", "catalog refresh")
}

/// The sorted URLs in the catalog `c.ttl`.
fn catalog_urls(project: &Project) -> Vec<String> {
    project.catalog_column("c.ttl", "url").into_iter().sorted().collect()
}

/// A made-up endpoint URL. These URLs sort by their `number`.
fn endpoint_url(number: usize) -> String {
    format!("https://{number:03}.example.org/sparql")
}

#[test]
fn equivalent_urls_are_merged_scheme_twins_linked_and_unusable_urls_dropped() {
    let project = Project::new();
    let listed = json!([
        "http://a.example.org/sparql/",
        "HTTP://A.Example.org:80/sparql",
        " http://a.example.org/sparql#x ",
        "https://a.example.org:443/sparql/",
        "http://a.example.org/SPARQL",
        "http://a.example.org:8890/sparql",
        "http://me:hush@b.example.org/q?graph=1&query={QUERY}",
        "http://localhost:8890/sparql",
        "http://10.0.0.1/",
        "http://[::1]/",
        "http://2130706433/",
        "http://wiki/sparql",
        "http://printer.local/",
        "file:///etc/hosts",
        "ftp://c.example.org/",
        "n/a",
        "",
        "http://c.example.org/{name}/sparql",
        "http://c.example.org/sparql (down)",
        "http://c.example.org/.well-known/genid/1",
        null,
        7,
    ]);
    project.write("list.json", listed.to_string());
    let run = refresh(&project, json!([{"kind": "json", "url": "list.json", "path": "$[*]"}]));
    run.assert_exit(0, &["5 dataset(s), 5 new"]);
    let expected = [
        "http://a.example.org/SPARQL",
        "http://a.example.org/sparql",
        "http://a.example.org:8890/sparql",
        "http://b.example.org/q?graph=1",
        "https://a.example.org/sparql/",
    ];
    let shape = "?url { kgi:Catalog pav:lastRefreshedOn ?time ; dcat:dataset ?node .
        ?node a dcat:Dataset ; void:sparqlEndpoint ?url ; dcat:endpointURL ?url ; pav:importedFrom ?source ;
            qd:sighting [ qd:source ?source ; qd:firstSeen ?time ; qd:lastSeen ?time ]
        FILTER(STR(?node) = CONCAT(STR(kgi:), ENCODE_FOR_URI(STR(?url)))) }";
    assert_eq!(run.select(shape), expected);
    assert_eq!(run.select("?url { [] qd:twin/dcat:endpointURL ?url }"), [expected[1], expected[4]]);
    assert!(!run.trig.contains("hush"));
}

#[test]
fn a_query_is_paged_past_a_row_cap() {
    let data =
        (0..130).map(|i| format!(":i{i} :endpoint '{}' ; :n {i} .", endpoint_url(i))).join("");
    let project = Project::new();
    let server = MockServer::with_handler(&data, |request, data| data.answer(request).capped(50));
    let query = "PREFIX x: <http://example.org/> SELECT ?n ?endpoint { ?i x:endpoint ?endpoint ; x:n ?n } # all";
    refresh(&project, json!([{"kind": "sparql", "url": server.url, "query": query}])).succeeded();
    assert_eq!(catalog_urls(&project), (0..130).map(endpoint_url).collect_vec());
}

#[test]
fn json_is_paged_by_link_header_next_field_or_page_number() {
    let server = MockServer::with_handler("", |request, _| {
        let (path, number) = request.target.split_once("?page=").unwrap_or((&request.target, "0"));
        let page: usize = if path == "/deaf" { 0 } else { number.parse().unwrap() };
        // The JSONPath selects nothing on the second page, and `/deaf` ignores the page number.
        let items = (page < 3).then(|| json!({"url": endpoint_url(page), "wanted": page != 1}));
        let next = (page < 2).then(|| format!("{path}?page={}", page + 1));
        let reply = MockResponse::new(
            200,
            json!({"items": Vec::from_iter(items), "next": next}).to_string(),
        );
        match (path, next) {
            ("/header", Some(next)) => {
                reply.header("Link", format!("</no>; rel=\"first\", <{next}>; rel=\"next\""))
            }
            ("/short", _) if page == 3 => MockResponse::new(404, ""),
            _ => reply,
        }
    });
    let numbered = json!({"page": {"parameter": "page", "first": 0}});
    for (path, mut source, requests, url_count) in [
        ("header", json!({}), 3, 2),
        ("body", json!({"next": "$.next"}), 3, 2),
        ("number", numbered.clone(), 4, 2),
        ("short", numbered.clone(), 4, 2),
        ("deaf", numbered, 2, 1),
    ] {
        source["kind"] = "JSON".into();
        source["url"] = format!("{}/{path}", server.origin).into();
        source["path"] = "$.items[?@.wanted == true].url".into();
        let project = Project::new();
        refresh(&project, json!([source])).succeeded();
        assert_eq!(
            catalog_urls(&project),
            [endpoint_url(0), endpoint_url(2)][..url_count],
            "{path}"
        );
        assert_eq!(server.take_requests().len(), requests, "{path}");
    }
}

#[test]
fn a_failing_or_empty_source_removes_nothing() {
    let reply = Arc::new(Mutex::new(MockResponse::new(
        200,
        format!("{}\n{}", endpoint_url(1), endpoint_url(2)),
    )));
    let shared = reply.clone();
    let project = Project::new();
    let server = MockServer::with_handler("", move |_, _| shared.lock().unwrap().clone());
    project.write_turtle("own.ttl", &format!("[] sd:endpoint '{}' .", endpoint_url(2)));
    let sources = json!([{"kind": "list", "url": server.url}, {"kind": "rdf", "url": "own.ttl"}]);
    let sightings = |run: &RunOutput| {
        let source = &server.url;
        run.select(&format!(
            "?url ?first ?last {{ [] dcat:endpointURL ?url ; pav:importedFrom <{source}> ;
                qd:sighting [ qd:source <{source}> ; qd:firstSeen ?first ; qd:lastSeen ?last ] }}"
        ))
    };
    let first = sightings(&refresh(&project, sources.clone()));
    assert_eq!(first.len(), 2);
    for bad in [
        MockResponse::new(500, ""),
        MockResponse::new(200, ""),
        MockResponse::new(200, "<html>Moved"),
    ] {
        *reply.lock().unwrap() = bad;
        let run = refresh(&project, sources.clone());
        run.assert_exit(0, &["what it listed before stays", "2 dataset(s), 0 new"]);
        assert_eq!(sightings(&run), first);
    }
    let before = project.read("c.ttl");
    let run = refresh(&project, json!([sources[0]]));
    run.assert_exit(1, &["nothing was written"]);
    assert_eq!(run.trig, before);

    *reply.lock().unwrap() = MockResponse::new(200, endpoint_url(1) + "/");
    let later = sightings(&refresh(&project, sources));
    let without_last_seen = |row: &str| row.rsplit_once(' ').unwrap().0.to_owned();
    assert!(
        without_last_seen(&later[0]) == without_last_seen(&first[0])
            && later[0] != first[0]
            && later[1..] == first[1..]
    );
}

#[test]
fn a_catalog_from_indegx_keeps_its_endpoints_sources_and_manual_additions() {
    let project = Project::new();
    project.write("list.txt", [endpoint_url(1), endpoint_url(2), endpoint_url(3).replace("https", "http")].join("\n")).write_turtle("c.ttl", "
        kgi:Catalog pav:lastRefreshedOn '2024-02-01T07:40:00Z'^^xsd:dateTime ; dcat:dataset kgi:https%3A%2F%2F001.example.org%2Fsparql%2F .
        kgi:https%3A%2F%2F001.example.org%2Fsparql%2F void:sparqlEndpoint <https://001.example.org/sparql/> ;
            pav:importedFrom :old ; dcterms:title 'One' .
        kgi:http%3A%2F%2Flocalhost%2F void:sparqlEndpoint <http://localhost/> ; pav:importedFrom :old .
        kgi:http%3A%2F%2Fbroken void:sparqlEndpoint :/broken .
        :mine void:sparqlEndpoint <http://10.0.0.1/sparql>, <https://003.example.org/other> .");
    project.write_config(
        json!({"sources": [{"kind": "list", "url": "list.txt"}], "exclude": ["003.example.org"]}),
    );
    for _ in 0..2 {
        let run = project.quadrat_to_file("c.ttl", "catalog refresh").succeeded();
        assert_eq!(
            catalog_urls(&project),
            ["http://10.0.0.1/sparql".into(), endpoint_url(1) + "/", endpoint_url(2)]
        );
        assert_eq!(run.select("?t { [] pav:importedFrom :old ; dcterms:title ?t . kgi:Catalog pav:lastRefreshedOn [] }"), ["One"]);
        assert_eq!(run.select("?url { [] qd:harvested true ; dcat:endpointURL ?url }").len(), 2);
    }
}

#[test]
fn a_private_host_is_kept_only_if_the_config_lists_it() {
    let project = Project::new();
    let server = MockServer::new(":a :p 1 .");
    let sources = json!([{"kind": "list", "url": "list.txt"}]);
    refresh(project.write("list.txt", &server.url), sources.clone())
        .assert_exit(1, &["1 address(es) dropped"]);
    project.write("open.json", json!({"sources": sources, "hosts": {"127.0.0.1": {}}}).to_string());
    project.quadrat("catalog refresh -c open.json -o c.ttl").succeeded();
    project.quadrat("catalog status c.ttl -o s.ttl").assert_exit(0, &["blocked"]);
    project.quadrat("catalog status c.ttl -o s.ttl -c open.json").assert_exit(0, &["1 online"]);
    project.quadrat("catalog refresh -o s.ttl").assert_exit(2, &["left as it is"]);
}

#[test]
fn an_invalid_source_is_reported_before_any_request() {
    let server = MockServer::new("");
    for (mut source, message) in [
        (json!({"kind": "xml"}), "`kind` has to be"),
        (json!({"kind": "json"}), "needs a `path`"),
        (json!({"kind": "json", "path": "results.url"}), "not a JSONPath"),
        (json!({"kind": "rdf", "path": "$"}), "are for `json`"),
        (json!({"kind": "sparql", "query": "SELECT ?a ?b {}"}), "one variable"),
        (json!({"kind": "sparql", "query": "ASK {}"}), "expected a SELECT"),
    ] {
        source["url"] = server.url.clone().into();
        refresh(&Project::new(), json!([{"kind": "rdf", "url": server.url}, source]))
            .assert_exit(2, &["sources[1]", message]);
    }
    assert!(server.requests().is_empty());
}

/// Each source in `config/public.json` is pointed at a mock server that imitates its format.
#[test]
fn the_shipped_sources_read_their_formats() {
    let item = |name, sparql: Value, access| json!({"ownerAccountName": "o", "name": name, "sparql": sparql, "access": access});
    let druid = json!({"results": [
        item("a b", "true".into(), "public"), item("c", true.into(), "public"),
        item("d", "false".into(), "public"), item("e", "true".into(), "internal"),
    ]});
    let cloud = json!({"x": {"sparql": [{"access_url": endpoint_url(1)}], "example": [{"access_url": endpoint_url(99)}]}, "y": {"sparql": []}});
    let data = format!(
        ":a <http://www.wikidata.org/prop/direct/P5305> <{}> .
        :b <https://linkedopendata.eu/prop/direct/P35> <https://linkedopendata.eu/entity/Q3287501> ;
            <https://linkedopendata.eu/prop/direct/P445> <{}> .
        :c dcat:endpointURL <{}> . :d dcat:endpointURL <https://maps.example.org/wms> .",
        endpoint_url(2),
        endpoint_url(3),
        endpoint_url(4)
    );
    let server = MockServer::with_handler(&data, move |request, data| match &request.target {
        path if path.ends_with("lod-data.json") => MockResponse::new(200, cloud.to_string()),
        path if path.ends_with("/search") => {
            MockResponse::new(200, json!([{"id": 1, "endpoint_url": endpoint_url(5)}]).to_string())
        }
        path if path.ends_with("/datasets") => MockResponse::new(200, druid.to_string()),
        path if path.ends_with(".ttl") => MockResponse::new(
            200,
            format!(
                "<#a> <http://www.w3.org/ns/sparql-service-description#endpoint> '{} ' .",
                endpoint_url(6)
            ),
        ),
        _ => data.answer(request),
    });
    let shipped = include_str!("../../config/public.json");
    let local = shipped.replace(r#""url": "https://"#, &format!(r#""url": "{}/"#, server.origin));
    let project = Project::new();
    let config = serde_json::from_str::<Value>(&local).unwrap();
    assert!(
        config["sources"]
            .as_array()
            .unwrap()
            .iter()
            .all(|source| source["url"].as_str().unwrap().starts_with(&server.origin))
    );
    assert_eq!(refresh(&project, config["sources"].clone()).succeeded().stderr, "");
    let druid = ["a%20b", "c"]
        .map(|name| format!("https://api.druid.datalegend.net/datasets/o/{name}/sparql"));
    assert_eq!(catalog_urls(&project), (1..=6).map(endpoint_url).chain(druid).collect_vec());
}

#[test]
fn a_source_gives_titles_and_its_api_key_stays_secret() {
    let server =
        MockServer::with_handler("", |request, _| match request.target.contains("token=hush") {
            true => MockResponse::new(200, format!("name,url\nOne,{}", endpoint_url(1))),
            false => MockResponse::new(401, ""),
        });
    let project = Project::new();
    for _ in 0..2 {
        let run =
            refresh(&project, json!([{"kind": "list", "url": server.url.clone() + "?token=hush"}]));
        assert_eq!(run.select("?title { [] dcterms:title ?title }"), ["One"]);
        assert!(!(run.trig + &run.stdout).contains("hush"));
    }
}
