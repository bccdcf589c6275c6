//! Tests `run`, `mirror`, `publish`, `follow` and `river` against a real Virtuoso and a real
//! Oxigraph server. The tests are ignored by default. `.ci/run` installs both servers and runs
//! them.

use crate::follow::{EMBEDDED_TARGET, parse_statements};
use crate::index_rules::{in_overlapping_graphs, index_endpoint};
use crate::load::{canonical_quads, numbered_triples};
use crate::support::data::{assert_exact, numbers, random_dataset};
use crate::support::real::{ChildGuard, command, free_ports, start};
use crate::support::{PREFIXES, Project};

/// The environment variables that give quadrat the default login of a new Virtuoso.
const LOGIN: [(&str, &str); 2] = [("QUADRAT_STORE_USER", "dba"), ("QUADRAT_STORE_PASSWORD", "dba")];

const VIRTUOSO_COMMAND: &str = "virtuoso-t +foreground +configfile virtuoso.ini";

/// Starts Virtuoso with a row cap of 100 and a sort limit of 200. Returns the process, and its
/// ports for SQL and HTTP.
fn start_virtuoso(project: &Project) -> (ChildGuard, [u16; 2]) {
    let [sql, http] = free_ports();
    project.write("virtuoso.ini", format!(
        "[Database]\nDatabaseFile=v.db\nErrorLogFile=v.log\nLockFile=v.lck\nTransactionFile=v.trx\nxa_persistent_file=v.pxa\nTempStorage=Temp\n\
        [Temp]\nDatabaseFile=t.db\nTransactionFile=t.trx\n[Parameters]\nServerPort=127.0.0.1:{sql}\nDirsAllowed=.\nMaxSortedTopRows=200\n\
        [HTTPServer]\nServerPort=127.0.0.1:{http}\nServerThreads=10\n[SPARQL]\nResultSetMaxRows=100\n[URIQA]\nDefaultHost=data.example.org\n"
    ));
    (start(project, VIRTUOSO_COMMAND, &[sql, http]), [sql, http])
}

#[test]
#[ignore = "needs virtuoso-t and isql-vt"]
fn virtuoso_is_indexed_exactly_under_a_row_cap_and_a_sort_limit() {
    let project = Project::new();
    let (_server, [sql, http]) = start_virtuoso(&project);
    let load = |turtle: &str, graph: &str| {
        project.write(
            "data.ttl",
            PREFIXES.replace("PREFIX", "@prefix").replace("> ", "> .\n") + turtle,
        );
        let mut isql = command(&project, &format!("isql-vt 127.0.0.1:{sql} dba dba"));
        assert!(
            isql.arg(format!(
                "exec=DB.DBA.TTLP(file_to_string_output('data.ttl'), '', '{graph}');"
            ))
            .status()
            .unwrap()
            .success()
        );
    };
    let url = format!("http://127.0.0.1:{http}/sparql");
    assert_exact(&index_endpoint(&url), "");
    let turtle = random_dataset(400, 6);
    load(&turtle, "urn:one");
    let run = index_endpoint(&url);
    assert_exact(&run, &turtle);
    assert_eq!(run.summary["endpoints"][0]["rowCap"], 100);

    let shared: String =
        turtle.split_inclusive('\n').filter(|line| !line.contains("_:")).take(500).collect();
    load(&(shared + &numbers(50)), "urn:two");
    assert_exact(&index_endpoint(&url), &(turtle.clone() + &numbers(50)));

    project
        .write_turtle("c.ttl", &format!(":one void:sparqlEndpoint <{url}> ; sd:name <urn:one> ."));
    assert_exact(&project.quadrat("run --rate 2000 --catalog c.ttl").for_entry(":one"), &turtle);

    let copy = Project::with_actions(&[
        "INSERT { ?s ?p ?o } WHERE { SERVICE $rawEndpointUrl { GRAPH <urn:one> { ?s ?p ?o } } }",
    ])
    .run_rules(&url);
    assert_exact(
        &project
            .write_turtle(
                "copy.trig",
                &format!(
                    "PREFIX rdf: <http://www.w3.org/1999/02/22-rdf-syntax-ns#> {}",
                    copy.stable_content()
                ),
            )
            .quadrat("run --endpoint copy.trig"),
        &turtle,
    );
}

#[test]
#[ignore = "needs Oxigraph's server"]
fn oxigraph_is_indexed_exactly_with_overlapping_graphs() {
    let project = Project::new();
    let [port, _] = free_ports();
    let trig = in_overlapping_graphs(&random_dataset(400, 7));
    assert!(
        command(project.write_turtle("data.trig", &trig), "oxigraph load -l store -f data.trig")
            .status()
            .unwrap()
            .success()
    );
    let _server =
        start(&project, &format!("oxigraph serve-read-only -l store -b 127.0.0.1:{port}"), &[port]);
    let url = format!("http://127.0.0.1:{port}/query");
    assert_exact(&index_endpoint(&url), &trig);
    project.write_turtle("c.ttl", &format!(":two void:sparqlEndpoint <{url}> ; sd:name :g, :h ."));
    let run = project.quadrat("run --rate 2000 --catalog c.ttl");
    assert_exact(&run.for_entry(":two"), &trig[trig.find(":g {").unwrap()..]);
}

/// Publishes and appends to graphs in the store that `to.yaml` describes, and asserts after each
/// change that mirroring `endpoint` gives the same triples back.
fn assert_round_trips(project: &Project, endpoint: &str) {
    let quadrat = |arguments: &str| {
        project
            .run_command(project.command(&format!("{arguments} --rate 500")).envs(LOGIN))
            .succeeded()
    };
    let assert_has = |graph: &str, turtle: &str| {
        quadrat(&format!("mirror {endpoint} {graph} --store back --no-provenance"));
        assert_eq!(project.dumped_graph(&format!("{graph} --store back")), canonical_quads(turtle));
    };
    let lists: String = (0..40)
        .map(|n| format!("<urn:l:{n}> <urn:p> ({n} [ <urn:q> 'é\\n😀\\\\\"'@de-ch ]) .\n"))
        .collect();
    let first = numbered_triples(0..700) + &lists;
    let second = numbered_triples(600..900);
    project.write("1.ttl", &first).write("2.nt", &second).write("3.nt", numbered_triples(0..5));
    quadrat("publish 1.ttl --graph urn:g --to to.yaml");
    assert_has("urn:g", &first);
    let load = "--graph urn:g --to to.yaml --separate-provenance";
    quadrat(&format!("load 2.nt {load}")).assert_exit(0, &["sent to 1"]);
    assert_has("urn:g", &second);
    assert_eq!(quadrat(&format!("load 2.nt {load}")).stdout, "urn:g: unchanged, skipped\n");
    quadrat(&format!("load 3.nt --append {load}"));
    assert_has("urn:g", &(second.clone() + &numbered_triples(0..5)));
    quadrat("publish 1.ttl --graph urn:g --to to.yaml");
    quadrat("publish --to to.yaml");
    assert_has("urn:g", &(second + &numbered_triples(0..5)));
    quadrat("load 1.ttl --graph urn:h --no-provenance");
    quadrat("publish --graph urn:h --to to.yaml");
    quadrat("load 2.nt --graph urn:h --no-provenance --append --to to.yaml");
    assert_has("urn:h", &(first + &numbered_triples(600..900)));
    let all = quadrat(&format!("mirror {endpoint} --dry-run")).stdout;
    assert_eq!(all.lines().count(), 3, "{all}");
}

#[test]
#[ignore = "needs virtuoso-t"]
fn graphs_published_to_virtuoso_are_mirrored_back_unchanged() {
    let project = Project::new();
    let (server, [sql, http]) = start_virtuoso(&project);
    project.write(
        "to.yaml",
        format!("maker: virtuoso\nurl: http://127.0.0.1:{http}\ntriples_chunk_size: 150"),
    );
    assert_round_trips(&project, &format!("http://127.0.0.1:{http}/sparql"));

    let mut isql = command(&project, &format!("isql-vt 127.0.0.1:{sql} dba dba"));
    assert!(
        isql.arg("exec=__dbf_set('txn_after_image_limit', 100000);").status().unwrap().success()
    );
    let mut publish = project
        .write("4.nt", numbered_triples(0..12_000))
        .command("publish 4.nt --graph urn:g --to to.yaml --rate 500");
    project.run_command(publish.envs(LOGIN)).assert_exit(0, &["sent 12000"]);
    project.write("4.nt", numbered_triples(5_000..18_000));
    project.run_command(&mut publish).assert_exit(0, &["sent 13000"]);

    drop(server);
    std::fs::remove_file(project.path("v.lck")).unwrap();
    let _restarted = start(&project, VIRTUOSO_COMMAND, &[sql, http]);
    let flags = format!("--endpoint http://127.0.0.1:{http}/sparql");
    assert_eq!(
        project.query_rows(&flags, "SELECT (COUNT(*) AS ?n) { GRAPH <urn:g> { ?s ?p ?o } }"),
        ["13000"]
    );
}

#[test]
#[ignore = "needs virtuoso-t and nginx"]
fn virtuoso_behind_nginx_is_indexed_with_data_in_its_dav_graph() {
    let project = Project::new();
    let [port, _] = free_ports();
    let (_server, [_, http]) = start_virtuoso(&project);
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path tmp;"))
        .concat();
    project.write("nginx.conf", format!(
        "daemon off; master_process off; pid nginx.pid; events {{}} http {{ access_log off; {temporary}
        server {{ listen 127.0.0.1:{port}; location / {{ proxy_pass http://127.0.0.1:{http}; }} }} }}"
    ));
    let _proxy = start(&project, "/usr/sbin/nginx -p . -c nginx.conf -e stderr", &[port]);
    let url = format!("http://127.0.0.1:{port}/sparql");
    let graph = "http://localhost:8890/DAV";
    let turtle = random_dataset(40, 8) + ":köln :name 'Köln' ; :lat '52.3702157'^^xsd:double .";
    project
        .write_turtle("d.ttl", &turtle)
        .write("to.yaml", format!("maker: virtuoso\nurl: http://127.0.0.1:{http}"));
    project
        .run_command(
            project.command(&format!("publish d.ttl --graph {graph} --to to.yaml")).envs(LOGIN),
        )
        .succeeded();

    let run = index_endpoint(&url);
    assert_exact(&run, &turtle);
    let skipped = run.summary["endpoints"][0]["leftOut"].to_string();
    assert!(
        skipped.contains("http://data.example.org/DAV/ is")
            && skipped.contains("http://data.example.org/sparql is"),
        "{skipped}"
    );
    let copied = project.quadrat(&format!("mirror {url} --rate 500")).succeeded().stdout;
    assert!(copied.starts_with(graph) && copied.lines().count() == 1, "{copied}");
    assert_eq!(
        project.query_rows("", "SELECT (STR(?lat) AS ?text) { ?s :name 'Köln' ; :lat ?lat }"),
        ["52.3702157"]
    );
}

#[test]
#[ignore = "needs Oxigraph's server"]
fn graphs_published_to_oxigraph_are_mirrored_back_unchanged() {
    let project = Project::new();
    let [port, _] = free_ports();
    let _server = start(&project, &format!("oxigraph serve -l store -b 127.0.0.1:{port}"), &[port]);
    project.write(
        "to.yaml",
        format!("maker: oxigraph\nurl: http://127.0.0.1:{port}\ntriples_chunk_size: 150"),
    );
    assert_round_trips(&project, &format!("http://127.0.0.1:{port}/query"));
}

/// Follows a feed into the store that takes queries at the URL `query` and updates at the URL
/// `update`, and then uses that store as the live source of a local replica. Asserts the content
/// along the way.
fn assert_follows_feed(project: &Project, query: &str, update: &str) {
    let quadrat = |arguments: &str| {
        project
            .run_command(project.command(&format!("{arguments} --rate 500")).envs(LOGIN))
            .succeeded()
    };
    let assert_has = |turtle: &str| {
        let mut command =
            project.command(&format!("query --endpoint {query} --rate 500 --format nt -q"));
        command.arg(
            "CONSTRUCT { ?s ?p ?o } { ?s ?p ?o FILTER(STRSTARTS(STR(?p), 'http://example.org/')) }",
        );
        assert_eq!(
            canonical_quads(&project.run_command(&mut command).succeeded().stdout),
            parse_statements(turtle)
        );
    };
    let target = format!(
        "i:targetType 'SPARQL_ENDPOINT' ; i:targetEndpoint <{query}> ; i:targetUpdateURI <{update}>"
    );
    project.write_interest(&target, "i:bgp '?a :is :Athlete ; :goals ?n' ; i:ogp '?a :page ?p'");
    let many: String = (0..700).map(|n| format!(":m{n} :is :Athlete ; :goals {n} . ")).collect();
    let tricky_literals = r#":b :is :Athlete ; :goals 2, 1.5, "2015-01-02"^^xsd:date ; :page "é\n😀\\\"} ;"@de-ch, 'a\\u0041', "" ."#;
    project.publish_changeset(
        0,
        &[("added", &format!(":a :goals 1 ; :page :home . {tricky_literals} {many}"))],
    );
    quadrat("follow i.ttl --once");
    assert_has(&format!("{tricky_literals} {many}"));
    project.publish_changeset(
        1,
        &[
            ("removed", ":b :is :Athlete ."),
            ("added", ":a :is :Athlete . _:x :is :Athlete ; :goals 3 ."),
        ],
    );
    project.publish_changeset(2, &[("removed", "_:x :goals 3 .")]);
    quadrat("follow i.ttl --once");
    let a = ":a :is :Athlete ; :goals 1 ; :page :home .";
    assert_has(&format!("{a} {many}"));

    // Without its local state, `follow` reads back what the remote store holds, past any row cap.
    std::fs::remove_dir_all(project.path("output/store")).unwrap();
    let gone: String = (0..700).map(|n| format!(":m{n} :is :Athlete . ")).collect();
    project.publish_changeset(3, &[("removed", &gone), ("added", ":a :goals 9 .")]);
    quadrat("follow i.ttl --once --from newest");
    assert_has(&format!("{a} :a :goals 9 ."));

    // A server may round a number in its results, or keep one of two that are equal.
    let numbers = ":a :goals '52.516666'^^xsd:float, 1234567.125e0 .";
    project.publish_changeset(4, &[("added", &format!("{numbers} :a :goals 9e0 ."))]);
    quadrat("follow i.ttl --once");
    project.publish_changeset(5, &[("removed", ":a :goals 9e0 .")]);
    quadrat("follow i.ttl --once");

    let live = format!("i:bgp '?a :goals ?n ; :page ?p' ; i:sourceEndpoint <{query}>");
    project
        .write_interest(&format!("{EMBEDDED_TARGET} ; i:piTrackingMethod 'LIVE_ON_SOURCE'"), &live);
    quadrat("follow i.ttl --once --seed --from newest");
    let goals = project.query_rows("--store replica", "SELECT ?n { :a :goals ?n } ORDER BY ?n");
    assert_eq!(goals, ["1", "9", "52.516666", "1234567.125"]);
    project.publish_changeset(6, &[("removed", numbers)]);
    quadrat("follow i.ttl --once");
    assert_eq!(project.dump_store("replica"), parse_statements(":a :goals 1, 9 ; :page :home ."));
}

#[test]
#[ignore = "needs virtuoso-t"]
fn a_feed_is_followed_into_virtuoso() {
    let project = Project::new();
    let (_server, [_, http]) = start_virtuoso(&project);
    let url = format!("http://127.0.0.1:{http}/sparql");
    assert_follows_feed(&project, &url, &format!("{url}-auth"));
}

#[test]
#[ignore = "needs Oxigraph's server"]
fn a_feed_is_followed_into_oxigraph() {
    let project = Project::new();
    let [port, _] = free_ports();
    let _server = start(&project, &format!("oxigraph serve -l store -b 127.0.0.1:{port}"), &[port]);
    assert_follows_feed(
        &project,
        &format!("http://127.0.0.1:{port}/query"),
        &format!("http://127.0.0.1:{port}/update"),
    );
}

#[test]
#[ignore = "needs virtuoso-t"]
fn river_reads_virtuoso_past_its_sort_limit() {
    let project = Project::new();
    let (_server, [_, http]) = start_virtuoso(&project);
    let data: String = (0..450)
        .map(|n| {
            format!(":s{n} :p{} :o{n} ; :size 1234.{n}1e0 . :o{n} rdfs:label 'Label {n}' . ", n % 2)
        })
        .collect();
    project
        .write_turtle("data.ttl", &data)
        .write("to.yaml", format!("maker: virtuoso\nurl: http://127.0.0.1:{http}"));
    project.run_command(project.command("publish data.ttl --to to.yaml").envs(LOGIN)).succeeded();
    let queries = [
        "CONSTRUCT { ?s ?p ?o } { { ?s :p0 ?o BIND(:p AS ?p) } UNION { ?s :p1 ?o BIND(:p AS ?p) } }",
        "CONSTRUCT WHERE { ?s :size ?n }",
    ];
    let print = |key: &str, source: &str| {
        let river = serde_json::json!({"eeaRDF": {key: source, "query": queries.map(|query| format!("{PREFIXES}{query}"))}});
        project
            .write("r.json", river.to_string())
            .quadrat("river r.json --print --rate 500")
            .succeeded()
            .stdout
    };
    let expected = print("tdbLocation", "data.ttl").replace("1e0", "1");
    assert_eq!(print("endpoint", &format!("http://127.0.0.1:{http}/sparql")), expected);
    assert!(expected.contains("\"Label 449\"") && expected.contains("1234.4491"));
}
