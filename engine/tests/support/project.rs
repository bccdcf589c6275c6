//! Runs the `quadrat` program in a temporary folder, and inspects what it printed and wrote.
//!
//! By convention a test's rule set is called `r`, and its rules write the values to be checked as
//! objects of the property `:out`.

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

/// The Turtle of a manifest entry whose action is the SPARQL `update`.
pub fn action(update: &str) -> String {
    format!("[ mf:action '''{update} ''' ]")
}

/// A temporary folder that is the program's working directory. Dropping it deletes the folder.
pub struct Project(tempfile::TempDir);

/// The output of one execution of the program.
pub struct RunOutput {
    /// The exit code, or -1 if a signal ended the process.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
    /// The content of `output/index.summary.json`, or null if there is none.
    pub summary: Value,
    /// The content of `output/index.trig`, or empty if there is none.
    pub trig: String,
}

impl Project {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// A project whose rule set `r` has these manifest entries, given in Turtle.
    pub fn with_entries(entries: &str) -> Self {
        let project = Self::new();
        project.write_turtle(
            "rules/r/_manifest.ttl",
            &format!("<> a mf:Manifest ; mf:entries ( {entries} ) ."),
        );
        project
    }

    /// A project whose rule set `r` has one action for each SPARQL update.
    pub fn with_actions(updates: &[&str]) -> Self {
        Self::with_entries(&updates.iter().map(|update| action(update)).join("\n"))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a file, and creates the folders above it.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    /// Writes a Turtle file. [`PREFIXES`] is put at its start, and at the start of each `'''`
    /// string, since those hold SPARQL.
    pub fn write_turtle(&self, name: &str, text: &str) -> &Self {
        let parts = text
            .split("'''")
            .enumerate()
            .map(|(i, part)| if i % 2 == 1 { format!("{PREFIXES}{part}") } else { part.into() });
        self.write(name, format!("{PREFIXES}{}", parts.format("'''")))
    }

    /// Writes the config file that the program reads by default.
    pub fn write_config(&self, config: Value) -> &Self {
        self.write("config/default.json", config.to_string())
    }

    /// The text of a file, or an empty string if it cannot be read.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// A command that runs the program in this folder with a clean environment. `arguments` is
    /// split at whitespace, with no quoting.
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

    /// Runs `command` to its end, and reads the index and the summary from their default paths.
    pub fn run_command(&self, command: &mut Command) -> RunOutput {
        let output = command.output().unwrap();
        RunOutput {
            status: output.status.code().unwrap_or(-1),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
            summary: serde_json::from_str(&self.read("output/index.summary.json"))
                .unwrap_or_default(),
            trig: self.read("output/index.trig"),
        }
    }

    /// Runs the program with `arguments`, which is split at whitespace.
    pub fn quadrat(&self, arguments: &str) -> RunOutput {
        self.run_command(&mut self.command(arguments))
    }

    /// Runs the rule set `r` on `endpoint`, which may be followed by more flags, and asserts
    /// success.
    pub fn run_rules(&self, endpoint: &str) -> RunOutput {
        self.quadrat(&format!("run --rules r --rate 2000 --endpoint {endpoint}")).succeeded()
    }

    /// Runs the program with `-o file`. [`Run::trig`] then holds the content of `file`.
    pub fn quadrat_to_file(&self, file: &str, arguments: &str) -> RunOutput {
        let run = self.quadrat(&format!("{arguments} -o {file}"));
        RunOutput { trig: self.read(file), ..run }
    }

    /// Runs the program with `--format json`, asserts success, and parses what it printed.
    pub fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(
            &self.quadrat(&format!("{arguments} --format json")).succeeded().stdout,
        )
        .unwrap()
    }

    /// The value of `field` in each row that `catalog list` prints with `arguments`.
    pub fn catalog_column(&self, arguments: &str, field: &str) -> Vec<String> {
        let rows = self.json(&format!("catalog list {arguments}"));
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        rows.as_array().unwrap().iter().map(|row| text(&row[field])).collect()
    }

    /// Runs the rule set `r` with an empty file as its endpoint, for rules that need no server.
    pub fn run_locally(&self) -> RunOutput {
        self.write("empty.ttl", "").run_rules("empty.ttl")
    }
}

impl RunOutput {
    /// Asserts that the exit code is 0.
    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert_eq!(self.status, 0, "{}{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that the exit code is `status`, and that each of `phrases` is in stdout or stderr.
    #[track_caller]
    pub fn assert_exit(&self, status: i32, phrases: &[&str]) {
        let printed = format!("{}{}", self.stdout, self.stderr);
        assert_eq!(self.status, status, "{printed}");
        phrases.iter().for_each(|phrase| {
            assert!(printed.contains(phrase), "`{phrase}` is not in:\n{printed}")
        });
    }

    /// The index, loaded into an Oxigraph store.
    pub fn store(&self) -> Store {
        let store = Store::new().unwrap();
        store.load_from_slice(RdfFormat::TriG, &self.trig).unwrap();
        store
    }

    /// Evaluates `SELECT {select}` on the index, and returns the solutions as sorted lines. Values
    /// are separated by spaces. An IRI has `:` for `http://example.org/`, a literal is its lexical
    /// form, a blank node is `_`, and an unbound variable is `-`.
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

    /// The sorted objects of `:out` in the index's default graph.
    pub fn out_values(&self) -> Vec<String> {
        self.select("?o { ?s :out ?o }")
    }

    /// The first endpoint's verdict followed by the kinds of its problems, such as `partial
    /// timeout`. Consecutive repeats are dropped.
    pub fn verdict(&self) -> String {
        let endpoint = &self.summary["endpoints"][0];
        let kinds = endpoint["problems"].as_array().unwrap().iter().map(|problem| &problem["kind"]);
        std::iter::once(&endpoint["verdict"])
            .chain(kinds)
            .map(|word| word.as_str().unwrap())
            .dedup()
            .join(" ")
    }

    /// The kinds of the problems that the summary lists for the run itself, and not for an
    /// endpoint.
    pub fn problem_kinds(&self) -> Vec<&str> {
        self.summary["problems"]
            .as_array()
            .unwrap()
            .iter()
            .map(|problem| problem["kind"].as_str().unwrap())
            .collect()
    }

    /// The text of the index without its prefixes, its traces and the run's start time, so that two
    /// runs can be compared.
    pub fn stable_content(&self) -> String {
        let index = self.trig.split("\nkgi:Logs {").next().unwrap();
        index
            .lines()
            .filter(|line| !line.contains("startedAtTime") && !line.starts_with("@prefix"))
            .join("\n")
    }
}
