//! Runs `quadrat serve` as a child process, and sends HTTP requests to it.

use super::real::ChildGuard;
use super::{PREFIXES, Project};
use reqwest::header::HeaderMap;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

/// A running `quadrat serve`. Dropping it kills the process.
pub struct ServeProcess {
    /// The server's base URL, without a trailing slash.
    pub url: String,
    pub process: ChildGuard,
    runtime: tokio::runtime::Runtime,
}

/// An HTTP response from `quadrat serve`.
pub struct ServeResponse {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

impl Project {
    /// Starts `quadrat serve` with `arguments` on a free port.
    pub fn serve(&self, arguments: &str) -> ServeProcess {
        ServeProcess::new(&mut self.command(&format!("serve --bind 127.0.0.1:0 {arguments}")))
    }
}

impl ServeResponse {
    /// Asserts that the response has this `status`, and that its body contains `text`.
    #[track_caller]
    pub fn assert_response(&self, status: u16, text: &str) -> &Self {
        assert!(self.status == status && self.body.contains(text), "{} {}", self.status, self.body);
        self
    }

    /// The value of a header, or an empty string if it is absent.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

impl ServeProcess {
    /// Spawns `command`, and takes the URL from the first line that it prints.
    pub fn new(command: &mut Command) -> Self {
        let mut process = ChildGuard(command.stdout(Stdio::piped()).spawn().unwrap());
        let first_line = BufReader::new(process.0.stdout.as_mut().unwrap())
            .lines()
            .next()
            .expect("it starts")
            .unwrap();
        let url = first_line[first_line.find("http").unwrap()..].trim_end_matches('/').into();
        Self { url, process, runtime: tokio::runtime::Runtime::new().unwrap() }
    }

    /// Sends a request. `request_line` is a method and a path, such as `GET /sparql`.
    pub fn send(&self, request_line: &str, headers: &[(&str, &str)], body: &str) -> ServeResponse {
        let (method, path) = request_line.split_once(' ').unwrap();
        self.runtime.block_on(async {
            let client = reqwest::Client::builder()
                .no_proxy()
                .timeout(std::time::Duration::from_secs(60))
                .build()
                .unwrap();
            let request = client.request(method.parse().unwrap(), format!("{}{path}", self.url));
            let request =
                headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
            let response = request.body(body.to_owned()).send().await.unwrap();
            let status = response.status().as_u16();
            let headers = response.headers().clone();
            ServeResponse { status, headers, body: response.text().await.unwrap() }
        })
    }

    pub fn get(&self, path: &str) -> ServeResponse {
        self.send(&format!("GET {path}"), &[], "")
    }

    /// Posts a SPARQL query of any form, which may use [`PREFIXES`], and asks for the media type
    /// `accept`.
    pub fn query(&self, query: &str, accept: &str) -> ServeResponse {
        self.send(
            "POST /sparql",
            &[("content-type", "application/sparql-query"), ("accept", accept)],
            &format!("{PREFIXES}{query}"),
        )
    }

    /// The solutions of a `SELECT` as lines of CSV, without the header, and with `:` for
    /// `http://example.org/`.
    #[track_caller]
    pub fn query_rows(&self, query: &str) -> Vec<String> {
        self.query(query, "text/csv")
            .assert_response(200, "")
            .body
            .replace("http://example.org/", ":")
            .lines()
            .skip(1)
            .map(String::from)
            .collect()
    }

    /// Posts a GraphQL query, and returns the JSON response with `:` for `http://example.org/`.
    pub fn graphql(&self, query: &str, variables: Value) -> Value {
        let body = json!({"query": query, "variables": variables}).to_string();
        let response = self.send("POST /gql.php", &[("content-type", "application/json")], &body);
        serde_json::from_str(&response.body.replace("http://example.org/", ":")).unwrap()
    }
}
