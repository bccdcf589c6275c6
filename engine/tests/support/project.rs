//! A folder in which the program is run, and what it left there.

use super::PREFIXES;
use itertools::Itertools;
use oxigraph::io::RdfFormat;
use oxigraph::model::Term;
use oxigraph::sparql::{QueryResults, SparqlEvaluator};
use oxigraph::store::Store;
use serde_json::Value;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

/// An action, in Turtle.
pub fn action(update: &str) -> String {
    format!("[ mf:action '''{update} ''' ]")
}

pub struct Project(tempfile::TempDir);

pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
    pub summary: Value,
    pub trig: String,
}

impl Project {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// One whose main manifest has these entries.
    pub fn with_entries(entries: &str) -> Self {
        let project = Self::new();
        project.turtle(
            "rules/r/_manifest.ttl",
            &format!("<> a mf:Manifest ; mf:entries ( {entries} ) ."),
        );
        project
    }

    pub fn with_actions(updates: &[&str]) -> Self {
        Self::with_entries(&updates.iter().map(|update| action(update)).join("\n"))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    /// Writes Turtle. The prefixes are declared for it, and in each of its strings in `'''`.
    pub fn turtle(&self, name: &str, text: &str) -> &Self {
        let parts = text
            .split("'''")
            .enumerate()
            .map(|(i, part)| if i % 2 == 1 { format!("{PREFIXES}{part}") } else { part.into() });
        self.write(name, format!("{PREFIXES}{}", parts.format("'''")))
    }

    pub fn config(&self, config: Value) -> &Self {
        self.write("config/default.json", config.to_string())
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// The program, with arguments that are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_quadrat"));
        command
            .args(arguments.split_whitespace())
            .current_dir(self.0.path())
            .env_clear()
            .env("NO_COLOR", "1");
        command.envs(std::env::var_os("LD_LIBRARY_PATH").map(|path| ("LD_LIBRARY_PATH", path)));
        command
    }

    pub fn finish(&self, command: &mut Command) -> Run {
        let output = command.output().unwrap();
        Run {
            status: output.status.code().unwrap_or(-1),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
            summary: serde_json::from_str(&self.read("output/index.summary.json"))
                .unwrap_or_default(),
            trig: self.read("output/index.trig"),
        }
    }

    pub fn quadrat(&self, arguments: &str) -> Run {
        self.finish(&mut self.command(arguments))
    }

    /// Runs the rules `r` on `endpoint`, which may be followed by more flags, and expects success.
    pub fn run(&self, endpoint: &str) -> Run {
        self.quadrat(&format!("run --rules r --rate 2000 --endpoint {endpoint}")).succeeded()
    }

    /// Runs the program, and takes the RDF in `file` for what it wrote.
    pub fn writing(&self, file: &str, arguments: &str) -> Run {
        let run = self.quadrat(&format!("{arguments} -o {file}"));
        Run { trig: self.read(file), ..run }
    }

    /// What the program prints with `--format json`.
    pub fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(
            &self.quadrat(&format!("{arguments} --format json")).succeeded().stdout,
        )
        .unwrap()
    }

    /// The `field` of each line of `catalog list`.
    pub fn listed(&self, arguments: &str, field: &str) -> Vec<String> {
        let lines = self.json(&format!("catalog list {arguments}"));
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        lines.as_array().unwrap().iter().map(|line| text(&line[field])).collect()
    }

    /// Runs the rules `r` on an empty file.
    pub fn run_locally(&self) -> Run {
        self.write("empty.ttl", "").run("empty.ttl")
    }
}

impl Run {
    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert_eq!(self.status, 0, "{}{}", self.stdout, self.stderr);
        self
    }

    /// Expects this status, and each of `words` in what it printed.
    #[track_caller]
    pub fn ended(&self, status: i32, words: &[&str]) {
        let said = format!("{}{}", self.stdout, self.stderr);
        assert_eq!(self.status, status, "{said}");
        words.iter().for_each(|word| assert!(said.contains(word), "`{word}` is not in:\n{said}"));
    }

    pub fn store(&self) -> Store {
        let store = Store::new().unwrap();
        store.load_from_slice(RdfFormat::TriG, &self.trig).unwrap();
        store
    }

    /// The sorted solutions of `SELECT select`, each as one line, with `:` for `example.org`.
    pub fn select(&self, select: &str) -> Vec<String> {
        let store = self.store();
        let query =
            SparqlEvaluator::new().parse_query(&format!("{PREFIXES} SELECT {select}")).unwrap();
        let QueryResults::Solutions(solutions) = query.on_store(&store).execute().unwrap() else {
            unreachable!()
        };
        let cell = |term: &Option<Term>| match term {
            Some(Term::NamedNode(iri)) => iri.as_str().replace("http://example.org/", ":"),
            Some(Term::Literal(literal)) => literal.value().into(),
            Some(_) => "_".into(),
            None => "-".into(),
        };
        solutions
            .map(|solution| solution.unwrap().values().iter().map(cell).join(" "))
            .sorted()
            .collect()
    }

    /// The objects of `:out` in the default graph.
    pub fn out(&self) -> Vec<String> {
        self.select("?o { ?s :out ?o }")
    }

    /// The first endpoint's verdict, and then the kinds of its problems.
    pub fn verdict(&self) -> String {
        let endpoint = &self.summary["endpoints"][0];
        let kinds = endpoint["problems"].as_array().unwrap().iter().map(|problem| &problem["kind"]);
        std::iter::once(&endpoint["verdict"])
            .chain(kinds)
            .map(|word| word.as_str().unwrap())
            .dedup()
            .join(" ")
    }

    /// The kinds of the run's own problems.
    pub fn problems(&self) -> Vec<&str> {
        self.summary["problems"]
            .as_array()
            .unwrap()
            .iter()
            .map(|problem| problem["kind"].as_str().unwrap())
            .collect()
    }

    /// The index without its traces and the time of the run.
    pub fn content(&self) -> String {
        let index = self.trig.split("\nkgi:Logs {").next().unwrap();
        index
            .lines()
            .filter(|line| !line.contains("startedAtTime") && !line.starts_with("@prefix"))
            .join("\n")
    }
}
