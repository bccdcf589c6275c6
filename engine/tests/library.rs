//! Tests the library's public interface (`Client`, `Run` and `Store`), as a program outside this
//! package would use it.

use crate::support::{MockResponse, MockServer, Project};
use futures::FutureExt;
use itertools::Itertools;
use quadrat::{Answer, Client, Error, FailureKind, Limits, Run, Store, Verdict};
use std::time::Duration;

/// Polls `future` to its end without an async runtime, since the library must not need one.
fn block_on<T>(future: impl Future<Output = T> + Send) -> T {
    let mut future = std::pin::pin!(future);
    loop {
        match (&mut future).now_or_never() {
            Some(value) => return value,
            None => std::thread::sleep(Duration::from_millis(1)),
        }
    }
}

/// The default limits, with a request rate high enough not to slow a test.
fn fast_limits() -> Limits {
    let mut limits = Limits::default();
    limits.rate = 2000.0;
    limits
}

/// Turtle for `count` instances of `:Number`, each with a `:value`.
fn numbers(count: usize) -> String {
    (0..count).map(|number| format!(":n{number} a :Number ; :value {number} .")).join("\n")
}

#[test]
fn a_client_pages_past_a_row_cap_and_supports_select_ask_and_construct() {
    let server =
        MockServer::with_handler(&numbers(250), |request, data| data.answer(request).capped(40));
    let client = Client::with_limits(fast_limits()).unwrap();
    let ask = |query: &str| {
        block_on(client.query(&server.url, &format!("PREFIX : <http://example.org/> {query}")))
            .unwrap()
    };
    let answer = ask("SELECT ?value { ?n :value ?value } ORDER BY DESC(?value)");
    let values =
        answer.solutions().iter().map(|solution| solution["value"].to_string()).collect_vec();
    let expected = (0..250)
        .rev()
        .map(|number| quadrat::model::Literal::from(number).to_string())
        .collect_vec();
    assert_eq!(values, expected);
    assert!(matches!(ask("ASK { :n7 :value 8 }"), Answer::Boolean(false)));
    assert!(
        matches!(ask("CONSTRUCT WHERE { ?s ?p ?o }"), Answer::Graph(triples) if triples.len() == 500)
    );
}

#[test]
fn clones_of_a_client_share_a_rate_limit_and_cache_no_results() {
    let server = MockServer::new(&numbers(1));
    let mut limits = Limits::default();
    limits.rate = 10.0;
    let client = Client::with_limits(limits).unwrap();
    let count = || {
        block_on(client.clone().query(&server.url, "SELECT ?n { ?n a ?class }")).unwrap();
        server.requests().len()
    };
    let counts = (0..8).map(|_| count()).collect_vec();
    assert!(counts.is_sorted_by(|before, after| before < after), "{counts:?}");
    let requests = server.requests();
    let span = requests.last().unwrap().received_at - requests[0].received_at;
    assert!(
        span.as_secs_f64() * 10.0 + 11.0 >= requests.len() as f64,
        "{} in {span:?}",
        requests.len()
    );
}

#[test]
fn client_errors_give_their_kind_and_hide_credentials() {
    let server = MockServer::with_handler("", |_, _| {
        MockResponse::new(200, "<html><body>Welcome</body></html>")
    });
    let client = Client::with_limits(fast_limits()).unwrap();
    let url = server.url.replace("://", "://user:hush@");
    let error = block_on(client.query(&url, "ASK {}")).unwrap_err();
    assert!(matches!(error, Error::Source { kind: FailureKind::Html, .. }), "{error:?}");
    assert!(!format!("{error:?}").contains("hush"));
    for (endpoint, query) in
        [(&*server.url, "SELECT {"), (&server.url, "CLEAR ALL"), ("nowhere", "ASK {}")]
    {
        let error = block_on(client.query(endpoint, query)).unwrap_err();
        assert!(matches!(error, Error::Invalid(_)), "{endpoint} {query}: {error:?}");
    }
    let mut limits = Limits::default();
    limits.rate = f64::NAN;
    assert!(matches!(Client::with_limits(limits), Err(Error::Invalid(_))));
}

#[test]
fn a_run_writes_an_index_that_a_store_can_query() {
    let project = Project::new();
    let server = MockServer::new(&numbers(30));
    let dead = MockServer::with_handler("", |_, _| MockResponse::new(404, ""));
    let run = Run::of_sources([&server.url, &dead.url]).limits(fast_limits());
    let summary = block_on(run.clone().write_index(project.path("index.trig"))).unwrap();
    let verdicts = summary.endpoints.iter().map(|entry| entry.verdict).collect_vec();
    assert_eq!(verdicts, [Verdict::Complete, Verdict::Unreachable]);
    let index = block_on(Store::open(project.path("index.trig"))).unwrap();
    let query = "PREFIX void: <http://rdfs.org/ns/void#> ASK { ?d void:triples 60 ; void:classPartition [ void:entities 30 ] }";
    assert!(matches!(block_on(index.query(query)), Ok(Answer::Boolean(true))));
    let error =
        block_on(run.rules("no-such-set").write_index(project.path("other.trig"))).unwrap_err();
    assert!(
        matches!(&error, Error::Invalid(reason) if reason.contains("no-such-set")),
        "{error:?}"
    );
}

#[test]
fn a_store_opens_what_load_wrote_and_refuses_a_bad_file() {
    let project = Project::new();
    project.write("a.nt", "<urn:s> <urn:p> \"01\"^^<http://www.w3.org/2001/XMLSchema#int> .\n");
    project.quadrat("load a.nt --graph urn:g --store store").succeeded();
    let store = block_on(Store::open(project.path("store"))).unwrap();
    let answer = block_on(store.query("SELECT ?o { GRAPH <urn:g> { <urn:s> ?p ?o } }")).unwrap();
    assert!(matches!(answer.solutions(), [only] if only["o"].to_string().starts_with("\"01\"")));
    assert!(matches!(
        block_on(store.query("ASK { SERVICE SILENT <urn:s> {} }")),
        Err(Error::Invalid(_))
    ));
    project.write("bad.nt", "<urn:s> <urn:p> <urn:o> .\nnonsense .\n");
    assert!(matches!(block_on(Store::open(project.path("bad.nt"))), Err(Error::Failed(_))));
    assert!(matches!(block_on(Store::open(project.path("missing"))), Err(Error::Invalid(_))));
}
