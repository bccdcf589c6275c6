//! Benchmarks the query throughput of `quadrat serve` with many concurrent clients, and compares it
//! with Oxigraph's server.

use crate::files::write_triples;
use crate::support::real::{command, free_ports, start};
use crate::support::{PREFIXES, Project};
use std::time::{Duration, Instant};

const CLIENTS: u64 = 64;
const TIME_PER_QUERY: Duration = Duration::from_secs(4);
/// Names and templates of queries. `{r}` becomes the number of a random resource, and `{c}` that of
/// a random class other than the few largest.
const QUERIES: [(&str, &str); 6] = [
    ("a resource", "SELECT * { :r{r} ?p ?o }"),
    ("its neighbours", "SELECT * { :r{r} ?p ?n . ?n a ?c OPTIONAL { ?n :p1 ?o } }"),
    ("1,000 rows", "SELECT * { ?s a :C{c} ; ?p ?o } LIMIT 1000"),
    ("a count", "SELECT (COUNT(*) AS ?n) { ?s a :C{c} }"),
    (
        "a sorted join",
        "SELECT ?p (COUNT(*) AS ?n) { ?s a :C{c} ; ?p ?o } GROUP BY ?p ORDER BY DESC(?n) LIMIT 10",
    ),
    ("triples", "CONSTRUCT { ?s ?p ?o } { ?s ?q :r{r} ; ?p ?o }"),
];

/// Returns the responses a second that `url` gives to `query`. Any failure ends the benchmark.
fn throughput(url: &str, query: &'static str, resources: usize) -> f64 {
    let started = Instant::now();
    let run_client = |seed| async move {
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let mut random = fastrand::Rng::with_seed(seed);
        let mut responses = 0;
        while started.elapsed() < TIME_PER_QUERY {
            let query = query
                .replace("{r}", &random.usize(..resources).to_string())
                .replace("{c}", &random.u8(10..100).to_string());
            let request = client
                .post(url)
                .header("content-type", "application/sparql-query")
                .header("accept", "application/sparql-results+json, text/turtle");
            let prefix = &PREFIXES[..PREFIXES.find('>').unwrap() + 1];
            request
                .body(format!("{prefix} {query}"))
                .send()
                .await
                .unwrap()
                .error_for_status()
                .unwrap()
                .bytes()
                .await
                .unwrap();
            responses += 1;
        }
        responses
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let responses: u32 =
        runtime.block_on(futures::future::join_all((0..CLIENTS).map(run_client))).into_iter().sum();
    f64::from(responses) / started.elapsed().as_secs_f64()
}

pub fn run(triples: usize) {
    let project = Project::new();
    let [port, _] = free_ports();
    write_triples(&project, "data.nt", triples);
    project.quadrat("load data.nt --no-provenance").succeeded();
    for line in ["oxigraph load -l peer -f data.nt", "oxigraph optimize -l peer"] {
        assert!(command(&project, line).status().expect("Oxigraph's program").success());
    }
    let server = project.serve("");
    let _oxigraph =
        start(&project, &format!("oxigraph serve -l peer -b 127.0.0.1:{port}"), &[port]);
    for (name, query) in QUERIES {
        let [quadrat, oxigraph] =
            [format!("{}/sparql", server.url), format!("http://127.0.0.1:{port}/query")]
                .map(|url| throughput(&url, query, triples / 10));
        println!(
            "| `serve`, {triples} triples, {name} | | | | {quadrat:.0} answers/s; {:.1}x `oxigraph serve` |",
            quadrat / oxigraph
        );
    }
}
