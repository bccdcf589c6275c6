//! A mock SPARQL server on loopback. A test gives it data and a handler, which can answer correctly
//! through Oxigraph, alter that answer, or send anything else. The server records every request.

use oxigraph::io::RdfFormat;
use oxigraph::sparql::results::{QueryResultsFormat, QueryResultsSerializer};
use oxigraph::sparql::{QueryResults, SparqlEvaluator};
use oxigraph::store::Store;
use serde_json::Value;
use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// The prefixes that tests use, in a syntax that both Turtle and SPARQL accept. They are on one
/// line, so that putting them before a text does not change its line numbers.
pub const PREFIXES: &str = "PREFIX : <http://example.org/> PREFIX kgi: <http://ns.inria.fr/kg/index#> \
    PREFIX mf: <http://www.w3.org/2001/sw/DataAccess/tests/test-manifest#> PREFIX qd: <urn:quadrat:> \
    PREFIX dcterms: <http://purl.org/dc/terms/> PREFIX dcat: <http://www.w3.org/ns/dcat#> \
    PREFIX void: <http://rdfs.org/ns/void#> PREFIX sd: <http://www.w3.org/ns/sparql-service-description#> \
    PREFIX earl: <http://www.w3.org/ns/earl#> PREFIX prov: <http://www.w3.org/ns/prov#> \
    PREFIX rdfs: <http://www.w3.org/2000/01/rdf-schema#> PREFIX owl: <http://www.w3.org/2002/07/owl#> \
    PREFIX pav: <http://purl.org/pav/> PREFIX schema: <https://schema.org/> \
    PREFIX xsd: <http://www.w3.org/2001/XMLSchema#> PREFIX xt: <http://ns.inria.fr/sparql-extension/> ";

/// An HTTP request that the server received.
#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// The path and the query string.
    pub target: String,
    /// The headers, by their names in lower case.
    pub headers: HashMap<String, String>,
    /// The SPARQL query from the URL, the form or the body. Empty if there is none.
    pub query: String,
    pub body: String,
    pub received_at: Instant,
    /// The request's position in the server's log, counted from 1.
    pub serial: usize,
    /// How many requests were being handled when this one arrived, including itself.
    pub in_flight: usize,
}

/// How the server sends a response.
#[derive(Clone, Copy, PartialEq)]
pub enum Delivery {
    /// The response is sent normally.
    Complete,
    /// The connection closes half way through the body.
    Truncated,
    /// Nothing is sent, and the connection stays open until the client gives up.
    Never,
    /// The body is followed by a space every 50 ms, without end.
    Drip,
    /// The body is repeated without end.
    Endless,
}

/// The HTTP response that a handler chooses.
#[derive(Clone)]
pub struct MockResponse {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
    pub delivery: Delivery,
}

impl MockResponse {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: Vec::new(), body: body.into(), delivery: Delivery::Complete }
    }

    pub fn header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }

    /// Sets how the response is sent.
    pub fn delivered(self, delivery: Delivery) -> Self {
        Self { delivery, ..self }
    }

    /// Applies `change` to the solutions of a SPARQL JSON result. Any other body stays as it is.
    pub fn edit_rows(mut self, change: impl FnOnce(&mut Vec<Value>)) -> Self {
        if let Ok(mut json) = serde_json::from_slice::<Value>(&self.body)
            && let Some(Value::Array(rows)) = json.pointer_mut("/results/bindings")
        {
            change(rows);
            self.body = json.to_string().into();
        }
        self
    }

    /// Keeps only the first `cap` solutions, as a server with a silent row cap does.
    pub fn capped(self, cap: usize) -> Self {
        self.edit_rows(|rows| rows.truncate(cap))
    }

    /// Relabels the blank nodes `b0`, `b1` and so on, as Fuseki does in each response.
    pub fn relabelled(self) -> Self {
        self.edit_rows(|rows| {
            let mut labels = indexmap::IndexSet::new();
            for term in rows.iter_mut().flat_map(|row| row.as_object_mut().unwrap().values_mut()) {
                if term["type"] == "bnode" {
                    let (number, _) = labels.insert_full(term["value"].to_string());
                    term["value"] = format!("b{number}").into();
                }
            }
        })
    }

    /// Replaces each `from` in the body with `to`.
    pub fn replace(self, from: &str, to: &str) -> Self {
        Self { body: String::from_utf8_lossy(&self.body).replace(from, to).into(), ..self }
    }
}

/// A mock server's dataset. It is held in two stores that scan it in opposite orders, so that a
/// test can imitate a server whose order of solutions changes between requests.
pub struct MockDataset {
    stores: [Store; 2],
    evaluator: SparqlEvaluator,
}

impl MockDataset {
    /// Parses `trig`, which may use [`PREFIXES`].
    pub fn new(trig: &str) -> Self {
        let text = format!("{PREFIXES}{trig}");
        let quads: Vec<_> = oxigraph::io::RdfParser::from_format(RdfFormat::TriG)
            .for_slice(&text)
            .map(Result::unwrap)
            .collect();
        let stores = [Store::new().unwrap(), Store::new().unwrap()];
        stores[0].extend(quads.iter().cloned()).unwrap();
        stores[1].extend(quads.into_iter().rev()).unwrap();
        Self { stores, evaluator: SparqlEvaluator::new() }
    }

    /// Turns off Oxigraph's optimiser, which gets a few unusual queries wrong.
    #[allow(dead_code, reason = "only the library's own tests use it")]
    pub fn unoptimised(self) -> Self {
        Self { evaluator: self.evaluator.without_optimizations(), ..self }
    }

    /// Executes the request as an update if it has that media type, and otherwise as a query.
    pub fn execute(&self, request: &Request) -> MockResponse {
        if request
            .headers
            .get("content-type")
            .is_none_or(|media_type| media_type != "application/sparql-update")
        {
            return self.answer(request);
        }
        self.update(&request.body);
        MockResponse::new(204, "")
    }

    /// Executes a SPARQL update.
    pub fn update(&self, update: &str) {
        self.stores.iter().for_each(|store| store.update(update).unwrap());
    }

    /// The default graph, as N-Triples.
    pub fn triples(&self) -> String {
        let quads = self.stores[0].iter().map(Result::unwrap);
        quads
            .filter(|quad| quad.graph_name.is_default_graph())
            .map(|quad| format!("{quad} .\n"))
            .collect()
    }

    /// The correct response to the request's query, in JSON.
    pub fn answer(&self, request: &Request) -> MockResponse {
        self.answer_as(&request.query, 0, QueryResultsFormat::Json)
    }

    /// The correct response to a `SELECT` or an `ASK`, in `format`. Even and odd values of `order`
    /// scan the data in opposite orders. An empty query gets status 404, and any other error 400.
    pub fn answer_as(&self, query: &str, order: usize, format: QueryResultsFormat) -> MockResponse {
        let evaluate = || -> Result<Vec<u8>, Box<dyn std::error::Error>> {
            let serializer = QueryResultsSerializer::from_format(format);
            let prepared = self.evaluator.clone().parse_query(query)?;
            Ok(match prepared.on_store(&self.stores[order % 2]).execute()? {
                QueryResults::Solutions(solutions) => {
                    let mut writer = serializer.serialize_solutions_to_writer(
                        Vec::new(),
                        solutions.variables().to_vec(),
                    )?;
                    for solution in solutions {
                        writer.serialize(&solution?)?;
                    }
                    writer.finish()?
                }
                QueryResults::Boolean(value) => {
                    serializer.serialize_boolean_to_writer(Vec::new(), value)?
                }
                QueryResults::Graph(_) => return Err("only SELECT and ASK are expected".into()),
            })
        };
        match evaluate() {
            _ if query.is_empty() => MockResponse::new(404, "no query"),
            Ok(body) => MockResponse::new(200, body)
                .header("Content-Type", format.media_type())
                .header("Server", "Test/1"),
            Err(error) => MockResponse::new(400, error.to_string()),
        }
    }
}

/// A TLS config with a new self-signed certificate for 127.0.0.1, and that certificate as PEM.
pub fn self_signed() -> (Arc<rustls::ServerConfig>, String) {
    let signed = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let key =
        rustls::pki_types::PrivateKeyDer::try_from(signed.signing_key.serialize_der()).unwrap();
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let tls = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![signed.cert.der().clone()], key)
        .unwrap();
    (tls.into(), signed.cert.pem())
}

/// Chooses the response to a request.
type Handler = dyn Fn(&Request, &MockDataset) -> MockResponse + Send + Sync;

/// The state that a [`Server`] shares with the threads of its connections.
struct ServerState {
    data: MockDataset,
    handler: Box<Handler>,
    log: Mutex<Vec<Request>>,
    in_flight: AtomicUsize,
}

/// A mock server on a free port. It keeps listening until the process ends, even if it is dropped.
pub struct MockServer {
    /// The scheme, host and port.
    pub origin: String,
    /// The origin followed by `/sparql`. The handler gets the requests for every other path too.
    pub url: String,
    state: Arc<ServerState>,
}

impl MockServer {
    /// Starts a server that answers every query on `trig` correctly.
    pub fn new(trig: &str) -> Self {
        Self::with_handler(trig, |request, data| data.answer(request))
    }

    /// Starts a server on 127.0.0.1 whose responses `handler` chooses.
    pub fn with_handler(
        trig: &str,
        handler: impl Fn(&Request, &MockDataset) -> MockResponse + Send + Sync + 'static,
    ) -> Self {
        Self::on_host("127.0.0.1", None, trig, handler)
    }

    /// Starts a server on the loopback address `host`. It speaks HTTPS if `tls` is given.
    pub fn on_host(
        host: &str,
        tls: Option<Arc<rustls::ServerConfig>>,
        trig: &str,
        handler: impl Fn(&Request, &MockDataset) -> MockResponse + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind((host, 0)).unwrap();
        let origin = format!(
            "http{}://{}",
            if tls.is_some() { "s" } else { "" },
            listener.local_addr().unwrap()
        );
        let state = Arc::new(ServerState {
            data: MockDataset::new(trig),
            handler: Box::new(handler),
            log: Mutex::default(),
            in_flight: 0.into(),
        });
        let server = Self { url: format!("{origin}/sparql"), origin, state: state.clone() };
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = state.clone();
                let tls = tls.clone();
                let _ = TcpStream::set_nodelay(&stream, true);
                std::thread::spawn(move || match tls {
                    Some(tls) => state.serve(rustls::StreamOwned::new(
                        rustls::ServerConnection::new(tls).unwrap(),
                        stream,
                    )),
                    None => state.serve(stream),
                });
            }
        });
        server
    }

    pub fn data(&self) -> &MockDataset {
        &self.state.data
    }

    /// The logged requests, in the order of their arrival.
    pub fn requests(&self) -> Vec<Request> {
        self.state.log.lock().unwrap().clone()
    }

    /// Returns the logged requests and empties the log, so that they are counted from 1 again.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.state.log.lock().unwrap())
    }

    /// The logged SPARQL queries that contain `text`.
    pub fn queries_containing(&self, text: &str) -> Vec<String> {
        self.requests()
            .into_iter()
            .map(|request| request.query)
            .filter(|query| query.contains(text))
            .collect()
    }
}

impl ServerState {
    /// Responds to the requests of one connection until it closes.
    fn serve(&self, stream: impl Read + Write) -> io::Result<()> {
        let mut stream = BufReader::new(stream);
        loop {
            let request = self.read_request(&mut stream)?;
            let reply = (self.handler)(&request, &self.data);
            self.in_flight.fetch_sub(1, Ordering::SeqCst);
            let stream = stream.get_mut();
            if reply.delivery == Delivery::Never {
                return stream.read(&mut [0]).map(drop);
            }
            let mut head = format!("HTTP/1.1 {} -\r\n", reply.status);
            reply.headers.iter().for_each(|(name, value)| head += &format!("{name}: {value}\r\n"));
            if matches!(reply.delivery, Delivery::Complete | Delivery::Truncated) {
                head += &format!("Content-Length: {}\r\n", reply.body.len());
            }
            let length = if reply.delivery == Delivery::Truncated {
                reply.body.len() / 2
            } else {
                reply.body.len()
            };
            stream.write_all(&[head.as_bytes(), b"\r\n", &reply.body[..length]].concat())?;
            loop {
                match reply.delivery {
                    Delivery::Complete => break,
                    Delivery::Drip => stream
                        .write_all(b" ")
                        .map(|()| std::thread::sleep(Duration::from_millis(50)))?,
                    Delivery::Endless => stream.write_all(&reply.body)?,
                    _ => return Ok(()),
                }
            }
        }
    }

    /// Reads the next request, logs it, and counts it as in flight.
    fn read_request(&self, stream: &mut impl BufRead) -> io::Result<Request> {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            if stream.read_until(b'\n', &mut head)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        let mut fields = [httparse::EMPTY_HEADER; 32];
        let mut parsed = httparse::Request::new(&mut fields);
        parsed.parse(&head).map_err(io::Error::other)?;
        let headers: HashMap<_, _> = (parsed.headers.iter())
            .map(|field| {
                (field.name.to_ascii_lowercase(), String::from_utf8_lossy(field.value).into_owned())
            })
            .collect();
        let mut body =
            vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
        stream.read_exact(&mut body)?;
        let target = parsed.path.unwrap().to_owned();
        let body = String::from_utf8(body).unwrap();
        let form = format!("{}&{body}", target.split_once('?').unwrap_or_default().1);
        let query = match headers.get("content-type").map(String::as_str) {
            Some("application/sparql-query") => body.clone(),
            _ => url::form_urlencoded::parse(form.as_bytes())
                .find(|(key, _)| key == "query")
                .unwrap_or_default()
                .1
                .into(),
        };
        let mut log = self.log.lock().unwrap();
        let serial = log.len() + 1;
        let in_flight = self.in_flight.fetch_add(1, Ordering::SeqCst) + 1;
        let method = parsed.method.unwrap().into();
        log.push(Request {
            method,
            target,
            headers,
            query,
            body,
            received_at: Instant::now(),
            serial,
            in_flight,
        });
        Ok(log[serial - 1].clone())
    }
}
