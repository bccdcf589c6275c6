//! A SPARQL server on loopback whose every reply a test can choose.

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

/// For Turtle and SPARQL alike. It is one line, so that line numbers stay as a test writes them.
pub const PREFIXES: &str = "PREFIX : <http://example.org/> PREFIX kgi: <http://ns.inria.fr/kg/index#> \
    PREFIX mf: <http://www.w3.org/2001/sw/DataAccess/tests/test-manifest#> PREFIX qd: <urn:quadrat:> \
    PREFIX dcterms: <http://purl.org/dc/terms/> PREFIX dcat: <http://www.w3.org/ns/dcat#> \
    PREFIX void: <http://rdfs.org/ns/void#> PREFIX sd: <http://www.w3.org/ns/sparql-service-description#> \
    PREFIX earl: <http://www.w3.org/ns/earl#> PREFIX prov: <http://www.w3.org/ns/prov#> \
    PREFIX rdfs: <http://www.w3.org/2000/01/rdf-schema#> PREFIX owl: <http://www.w3.org/2002/07/owl#> \
    PREFIX pav: <http://purl.org/pav/> PREFIX schema: <https://schema.org/> \
    PREFIX xsd: <http://www.w3.org/2001/XMLSchema#> PREFIX xt: <http://ns.inria.fr/sparql-extension/> ";

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub target: String,
    pub headers: HashMap<String, String>,
    pub query: String,
    pub body: String,
    pub at: Instant,
    /// Counted from 1, as is `in_flight`.
    pub serial: usize,
    pub in_flight: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Delivery {
    Whole,
    /// The connection closes half way through the body.
    Cut,
    Never,
    /// After the body, a byte now and then, for ever.
    Drip,
    /// The body, again and again.
    Endless,
}

#[derive(Clone)]
pub struct Reply {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
    pub delivery: Delivery,
}

impl Reply {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: Vec::new(), body: body.into(), delivery: Delivery::Whole }
    }

    pub fn header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }

    pub fn delivered(self, delivery: Delivery) -> Self {
        Self { delivery, ..self }
    }

    /// Changes the rows of a reply in JSON.
    pub fn rows(mut self, change: impl FnOnce(&mut Vec<Value>)) -> Self {
        if let Ok(mut json) = serde_json::from_slice::<Value>(&self.body)
            && let Some(Value::Array(rows)) = json.pointer_mut("/results/bindings")
        {
            change(rows);
            self.body = json.to_string().into();
        }
        self
    }

    pub fn capped(self, cap: usize) -> Self {
        self.rows(|rows| rows.truncate(cap))
    }

    /// Numbers the blank nodes anew, as Fuseki does in each answer.
    pub fn relabelled(self) -> Self {
        self.rows(|rows| {
            let mut labels = indexmap::IndexSet::new();
            for term in rows.iter_mut().flat_map(|row| row.as_object_mut().unwrap().values_mut()) {
                if term["type"] == "bnode" {
                    term["value"] =
                        format!("b{}", labels.insert_full(term["value"].to_string()).0).into();
                }
            }
        })
    }

    pub fn replace(self, from: &str, to: &str) -> Self {
        Self { body: String::from_utf8_lossy(&self.body).replace(from, to).into(), ..self }
    }
}

/// A server's data, in two stores that scan it in opposite orders.
pub struct Data {
    stores: [Store; 2],
    evaluator: SparqlEvaluator,
}

impl Data {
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

    /// Oxigraph's optimiser gets a few odd queries wrong.
    #[allow(dead_code, reason = "only the library's own tests use it")]
    pub fn unoptimised(self) -> Self {
        Self { evaluator: self.evaluator.without_optimizations(), ..self }
    }

    /// Carries out an update, or answers a query.
    pub fn obey(&self, request: &Request) -> Reply {
        if request.headers.get("content-type").is_none_or(|own| own != "application/sparql-update")
        {
            return self.answer(request);
        }
        self.update(&request.body);
        Reply::new(204, "")
    }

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

    /// The right answer.
    pub fn answer(&self, request: &Request) -> Reply {
        self.answer_as(&request.query, 0, QueryResultsFormat::Json)
    }

    pub fn answer_as(&self, query: &str, order: usize, format: QueryResultsFormat) -> Reply {
        let evaluate = || -> Result<Vec<u8>, Box<dyn std::error::Error>> {
            let serializer = QueryResultsSerializer::from_format(format);
            Ok(
                match self
                    .evaluator
                    .clone()
                    .parse_query(query)?
                    .on_store(&self.stores[order % 2])
                    .execute()?
                {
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
                },
            )
        };
        match evaluate() {
            _ if query.is_empty() => Reply::new(404, "no query"),
            Ok(body) => Reply::new(200, body)
                .header("Content-Type", format.media_type())
                .header("Server", "Test/1"),
            Err(error) => Reply::new(400, error.to_string()),
        }
    }
}

/// TLS for 127.0.0.1 that no one trusts, and its certificate as PEM.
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

type Handler = dyn Fn(&Request, &Data) -> Reply + Send + Sync;

struct Shared {
    data: Data,
    handler: Box<Handler>,
    log: Mutex<Vec<Request>>,
    in_flight: AtomicUsize,
}

pub struct Server {
    /// Its scheme, host and port.
    pub origin: String,
    pub url: String,
    shared: Arc<Shared>,
}

impl Server {
    pub fn new(trig: &str) -> Self {
        Self::with(trig, |request, data| data.answer(request))
    }

    pub fn with(
        trig: &str,
        handler: impl Fn(&Request, &Data) -> Reply + Send + Sync + 'static,
    ) -> Self {
        Self::at("127.0.0.1", None, trig, handler)
    }

    pub fn at(
        host: &str,
        tls: Option<Arc<rustls::ServerConfig>>,
        trig: &str,
        handler: impl Fn(&Request, &Data) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind((host, 0)).unwrap();
        let origin = format!(
            "http{}://{}",
            if tls.is_some() { "s" } else { "" },
            listener.local_addr().unwrap()
        );
        let shared = Arc::new(Shared {
            data: Data::new(trig),
            handler: Box::new(handler),
            log: Mutex::default(),
            in_flight: 0.into(),
        });
        let server = Self { url: format!("{origin}/sparql"), origin, shared: shared.clone() };
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (shared, tls) = (shared.clone(), tls.clone());
                let _ = TcpStream::set_nodelay(&stream, true);
                std::thread::spawn(move || match tls {
                    Some(tls) => shared.serve(rustls::StreamOwned::new(
                        rustls::ServerConnection::new(tls).unwrap(),
                        stream,
                    )),
                    None => shared.serve(stream),
                });
            }
        });
        server
    }

    pub fn data(&self) -> &Data {
        &self.shared.data
    }

    pub fn requests(&self) -> Vec<Request> {
        self.shared.log.lock().unwrap().clone()
    }

    /// The requests since it was last asked.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.shared.log.lock().unwrap())
    }

    /// The queries so far that hold `text`.
    pub fn queries(&self, text: &str) -> Vec<String> {
        self.requests()
            .into_iter()
            .map(|request| request.query)
            .filter(|query| query.contains(text))
            .collect()
    }
}

impl Shared {
    fn serve(&self, stream: impl Read + Write) -> io::Result<()> {
        let mut stream = BufReader::new(stream);
        loop {
            let request = self.read(&mut stream)?;
            let reply = (self.handler)(&request, &self.data);
            self.in_flight.fetch_sub(1, Ordering::SeqCst);
            let stream = stream.get_mut();
            if reply.delivery == Delivery::Never {
                return stream.read(&mut [0]).map(drop);
            }
            let mut head = format!("HTTP/1.1 {} -\r\n", reply.status);
            reply.headers.iter().for_each(|(name, value)| head += &format!("{name}: {value}\r\n"));
            if matches!(reply.delivery, Delivery::Whole | Delivery::Cut) {
                head += &format!("Content-Length: {}\r\n", reply.body.len());
            }
            let length = if reply.delivery == Delivery::Cut {
                reply.body.len() / 2
            } else {
                reply.body.len()
            };
            stream.write_all(&[head.as_bytes(), b"\r\n", &reply.body[..length]].concat())?;
            loop {
                match reply.delivery {
                    Delivery::Whole => break,
                    Delivery::Drip => stream
                        .write_all(b" ")
                        .map(|()| std::thread::sleep(Duration::from_millis(50)))?,
                    Delivery::Endless => stream.write_all(&reply.body)?,
                    _ => return Ok(()),
                }
            }
        }
    }

    fn read(&self, stream: &mut impl BufRead) -> io::Result<Request> {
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
        let (target, body) = (parsed.path.unwrap().to_owned(), String::from_utf8(body).unwrap());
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
        let (serial, in_flight) =
            (log.len() + 1, self.in_flight.fetch_add(1, Ordering::SeqCst) + 1);
        let method = parsed.method.unwrap().into();
        log.push(Request {
            method,
            target,
            headers,
            query,
            body,
            at: Instant::now(),
            serial,
            in_flight,
        });
        Ok(log[serial - 1].clone())
    }
}
