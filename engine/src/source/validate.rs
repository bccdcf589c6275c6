//! Validates a SPARQL server's response, and classifies its errors. Status 200 does not prove that
//! a result is complete, and servers report the same error under different statuses, so the body
//! decides.

use super::failure::{Failure, FailureKind};
use super::results::{self, Results, Unreadable};
use crate::http::{HttpErrorKind, Response};
use regex::Regex;
use std::sync::LazyLock;

/// Phrases in servers' error messages, in lower case. The first kind that has a match wins.
const ERROR_PHRASES: [(FailureKind, &[&str]); 3] = [
    (
        FailureKind::Timeout,
        &[
            "s1tat",
            "s1t00",
            "timed out",
            "timeoutexception",
            "query timeout",
            "due to timeout",
            "took too long",
            "timelimitexceeded",
            "deadline exceeded",
            "was cancelled",
            "has been cancelled",
            "querycancelledexception",
            "queryinterruptedexception",
        ],
    ),
    (
        FailureKind::TooLarge,
        &[
            "sr353",
            "estimated execution time",
            "d1ctx",
            "allowed cost",
            "too expensive",
            "too complex",
            "out of memory",
            "outofmemory",
            "tried to allocate",
            "memory limit",
            "memory pool",
            "too many arguments",
            "lines of code",
            "max row length",
        ],
    ),
    (
        FailureKind::Unsupported,
        &[
            "virtuoso 37000",
            "virtuoso 42000",
            "virtuoso s0022",
            "malformedquery",
            "syntax error",
            "parse error",
            "not supported",
            "unsupported",
            "not implemented",
        ],
    ),
];

/// The starts of the messages that servers append when they fail in the middle of a response.
const TRAILING_ERRORS: [&str; 4] = [
    "SPARQL-QUERY: queryStr=",
    "!!!!>>#",
    "Query cancelled due to timeout",
    "The SPARQL operation has been cancelled",
];

/// The number of rows in one response of `quadrat serve`.
pub fn validate_rows(response: &Response, query: &str) -> Result<crate::rdf::Rows, Failure> {
    validate(response, query).map(|results| results.rows)
}

/// Parses the results in `response` to `query`. Fails if the response is an error, or shows any
/// sign of being incomplete.
pub(super) fn validate(response: &Response, query: &str) -> Result<Results, Failure> {
    let status = response.status;
    let is_anytime_result = response.header("x-sql-state") == Some("S1TAT")
        || response.header("x-sparql-anytime").is_some();
    if status == 206 || is_anytime_result && status < 300 {
        let message =
            "the server ran out of time and sent an incomplete answer (an anytime query, S1TAT)";
        return Err(Failure::new(FailureKind::Incomplete, message).with_status(status));
    }
    if !(200..300).contains(&status) {
        return Err(classify_error_status(response, query));
    }
    let unreadable = match &response.body_error {
        Some(error) if error.kind != HttpErrorKind::Truncated => return Err(error.clone().into()),
        Some(_) => Unreadable::Cut,
        None => match results::read(&response.body) {
            Ok(Results { warning: Some(warning), .. }) => {
                let message =
                    format!("the server warns that its answer is not whole: {}", excerpt(&warning));
                return Err(Failure::new(FailureKind::Incomplete, message).with_status(status));
            }
            Ok(results) => return Ok(results),
            Err(unreadable) => unreadable,
        },
    };
    let tail = &response.body[response.body.len().saturating_sub(64 << 10)..];
    let tail = without_echo(tail, query);
    let appended = TRAILING_ERRORS.iter().find_map(|start| Some(&tail[tail.find(start)?..]));
    Err(match (appended, unreadable) {
        (Some(error), _) => Failure::new(
            classify_message(error)
                .filter(|&kind| kind != FailureKind::Unsupported)
                .unwrap_or(FailureKind::Incomplete),
            format!("the server failed after it had begun to answer: {}", excerpt(error)),
        )
        .with_status(status),
        (_, Unreadable::Cut) => {
            response.body_error.clone().map(Failure::from).unwrap_or_else(|| {
                Failure::new(FailureKind::Cut, "the answer broke off before its end")
            })
        }
        (_, Unreadable::WebPage) => {
            Failure::new(FailureKind::Html, "it answers with an HTML page, not with SPARQL results")
        }
        (_, Unreadable::Broken(reason)) => Failure::new(
            FailureKind::Malformed,
            format!("the results are broken: {}", excerpt(&reason)),
        ),
        (_, Unreadable::NotResults) => Failure::new(
            classify_message(&tail).unwrap_or(FailureKind::Malformed),
            format!("the answer is not SPARQL results: {}", excerpt(&tail)),
        ),
    })
}

/// The failure for a response with an error status.
fn classify_error_status(response: &Response, query: &str) -> Failure {
    let text = without_echo(&response.body, query);
    let is_web_page = results::is_web_page(&response.body);
    let mut failure =
        Failure::from(response.status_error(&excerpt(if is_web_page { "" } else { &text })));
    let kind_in_header =
        (response.header("x-sql-state") == Some("S1TAT")).then_some(FailureKind::Timeout);
    failure.kind = match (response.status, kind_in_header.or_else(|| classify_message(&text))) {
        (400 | 422, Some(FailureKind::Unsupported) | None) | (501, _) => FailureKind::Unsupported,
        (400 | 422 | 500, Some(kind)) => kind,
        // QLever gives 429 for a time-out, and GraphDB and Fuseki 503. Waiting helps in neither.
        (429 | 503, Some(FailureKind::Timeout)) => FailureKind::Timeout,
        _ => failure.kind,
    };
    failure
}

/// The kind of failure that a server's error message describes, if it has a known phrase.
fn classify_message(error: &str) -> Option<FailureKind> {
    let error = error.to_ascii_lowercase();
    let found = ERROR_PHRASES
        .iter()
        .find(|(_, phrases)| phrases.iter().any(|phrase| error.contains(phrase)));
    found.map(|(kind, _)| *kind)
}

/// `body` as text, without the copy of `query` that error messages often hold. The query's words
/// could be mistaken for the server's.
fn without_echo(body: &[u8], query: &str) -> String {
    let in_json = serde_json::to_string(query).unwrap_or_default();
    String::from_utf8_lossy(body)
        .replace(query, "")
        .replace(&in_json, "")
        .replace("SPARQL query:", "")
}

/// The start of a server's message, on one line and safe for a terminal.
pub fn excerpt(text: &str) -> String {
    let words =
        text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let line = words.take(60).collect::<Vec<_>>().join(" ");
    line.chars().take(300).collect()
}

/// A limit that a server names in its error, and that there is a way around.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ServerLimit {
    /// The rows in one answer of `quadrat serve`.
    Rows,
    /// The number of rows that Virtuoso sorts.
    SortedRows(usize),
    /// The size of one transaction in Virtuoso's log.
    TransactionLog,
}

impl Failure {
    /// The server's limit that this failure ran into, if any. It is read from the message, because
    /// servers name their limits only in words, and the journal keeps the message.
    pub fn server_limit(&self) -> Option<ServerLimit> {
        static LIMITS: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = r"(?<sort>SR353(?:.*Only (?<rows>\d+))?)|(?<log>SR325)|stopped at its budget of \d+ rows";
            Regex::new(pattern).expect("a valid pattern")
        });
        let captures = LIMITS.captures(&self.message)?;
        Some(if captures.name("sort").is_some() {
            let rows = captures.name("rows").and_then(|rows| rows.as_str().parse().ok());
            ServerLimit::SortedRows(rows.unwrap_or(10_000))
        } else if captures.name("log").is_some() {
            ServerLimit::TransactionLog
        } else {
            ServerLimit::Rows
        })
    }

    /// The most rows that the server sorts, if this is its refusal to sort more.
    pub(super) fn sort_limit(&self) -> Option<usize> {
        match self.server_limit()? {
            ServerLimit::SortedRows(rows) => Some(rows),
            _ => None,
        }
    }
}
