//! `quadrat serve`, and requests to it.

use super::real::Running;
use super::{PREFIXES, Project};
use reqwest::header::HeaderMap;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

pub struct Served {
    /// With no `/` at its end.
    pub url: String,
    pub process: Running,
    runtime: tokio::runtime::Runtime,
}

pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

impl Project {
    pub fn serve(&self, arguments: &str) -> Served {
        Served::new(&mut self.command(&format!("serve --bind 127.0.0.1:0 {arguments}")))
    }
}

impl Answer {
    /// Expects this status, and `words` in the body.
    #[track_caller]
    pub fn is(&self, status: u16, words: &str) -> &Self {
        assert!(
            self.status == status && self.body.contains(words),
            "{} {}",
            self.status,
            self.body
        );
        self
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |own| own.to_str().unwrap())
    }
}

impl Served {
    pub fn new(command: &mut Command) -> Self {
        let mut process = Running(command.stdout(Stdio::piped()).spawn().unwrap());
        let first = BufReader::new(process.0.stdout.as_mut().unwrap())
            .lines()
            .next()
            .expect("it starts")
            .unwrap();
        let url = first[first.find("http").unwrap()..].trim_end_matches('/').into();
        Self { url, process, runtime: tokio::runtime::Runtime::new().unwrap() }
    }

    /// `line` is a method and a path.
    pub fn send(&self, line: &str, headers: &[(&str, &str)], body: &str) -> Answer {
        let (method, path) = line.split_once(' ').unwrap();
        self.runtime.block_on(async {
            let client = reqwest::Client::builder()
                .no_proxy()
                .timeout(std::time::Duration::from_secs(60))
                .build()
                .unwrap();
            let request = client.request(method.parse().unwrap(), format!("{}{path}", self.url));
            let request =
                headers.iter().fold(request, |own, &(name, value)| own.header(name, value));
            let response = request.body(body.to_owned()).send().await.unwrap();
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            Answer { status, headers, body: response.text().await.unwrap() }
        })
    }

    pub fn get(&self, path: &str) -> Answer {
        self.send(&format!("GET {path}"), &[], "")
    }

    pub fn ask(&self, query: &str, accept: &str) -> Answer {
        self.send(
            "POST /sparql",
            &[("content-type", "application/sparql-query"), ("accept", accept)],
            &format!("{PREFIXES}{query}"),
        )
    }

    /// The rows in CSV, with `:` for `example.org`.
    #[track_caller]
    pub fn rows(&self, query: &str) -> Vec<String> {
        self.ask(query, "text/csv")
            .is(200, "")
            .body
            .replace("http://example.org/", ":")
            .lines()
            .skip(1)
            .map(String::from)
            .collect()
    }

    pub fn graphql(&self, query: &str, variables: Value) -> Value {
        let body = json!({"query": query, "variables": variables}).to_string();
        let answer = self.send("POST /gql.php", &[("content-type", "application/json")], &body);
        serde_json::from_str(&answer.body.replace("http://example.org/", ":")).unwrap()
    }
}
