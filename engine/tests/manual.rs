//! Tests that the examples in the README, the manual and `--help` work as written, and that the
//! config schema and the shell completions are current.

use crate::support::{MockServer, Project, RunOutput, ServeProcess};
use itertools::Itertools;
use serde_json::{Value, json};
use std::path::Path;
use std::process::Command;

const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

/// The text of a file, given by its path in the repository.
fn read_page(path: &str) -> String {
    std::fs::read_to_string(Path::new(REPOSITORY).join(path)).unwrap()
}

/// The language and the text of each fenced code block in the Markdown `page`.
fn code_blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'))
}

/// The first code block in `language` of the file at `path` in the repository.
fn first_code_block(path: &str, language: &str) -> String {
    let page = read_page(path);
    let (_, text) = code_blocks(&page).find(|&(tag, _)| tag == language).unwrap();
    text.into()
}

/// A project with a copy of the repository's `input`, `config` and `catalog` folders.
fn checkout() -> Project {
    let project = Project::new();
    let mut copy = Command::new("cp");
    copy.arg("-R")
        .args(["input", "config", "catalog"].map(|folder| Path::new(REPOSITORY).join(folder)))
        .arg(project.path(""));
    project.run_command(&mut copy).succeeded();
    project
}

/// A command that runs the script `text` in the project's folder, with `quadrat` on the `PATH`.
fn shell(project: &Project, text: &str) -> Command {
    let mut shell = Command::new("sh");
    let program = Path::new(env!("CARGO_BIN_EXE_quadrat"));
    shell
        .args(["-ec", &format!("PATH=\"$0:$PATH\"\n{text}")])
        .arg(program.parent().unwrap())
        .current_dir(project.path(""));
    shell
}

/// Runs each `sh` block of `page`, which has to fail if and only if it contains `# fails`. Each
/// line of any other block has to be in the output of the `sh` block before it. Returns the number
/// of blocks.
fn run_code_blocks(project: &Project, page: &str) -> usize {
    let mut printed = String::new();
    for (language, text) in code_blocks(page) {
        if language == "sh" {
            let RunOutput { status, stdout, stderr, .. } =
                project.run_command(&mut shell(project, text));
            assert_eq!(status != 0, text.contains("# fails"), "{text}{stdout}{stderr}");
            printed = stdout;
        } else {
            text.lines().for_each(|line| {
                assert!(printed.contains(line.trim()), "`{line}` is not in:\n{printed}")
            });
        }
    }
    code_blocks(page).count()
}

#[test]
fn the_tutorial_works_as_written() {
    assert!(run_code_blocks(&Project::new(), &read_page("docs/tutorial.md")) > 8);
}

#[test]
fn the_three_jobs_in_the_readme_work_as_written() {
    let project = checkout();
    let readme = read_page("README.md");
    let jobs = readme.split("\n## ").find(|section| section.starts_with("Three jobs")).unwrap();
    let serve = jobs.lines().find(|line| line.starts_with("quadrat serve")).unwrap();
    assert!(run_code_blocks(&project, &jobs.replace(serve, "")) >= 3);
    assert!(project.read("output/index.report/index.html").contains("complete"));
    let server = ServeProcess::new(&mut shell(
        &project,
        &format!("exec {} --bind 127.0.0.1:0", serve.split('#').next().unwrap()),
    ));
    assert_eq!(server.query_rows("SELECT ?name { ?book a schema:Book ; schema:name ?name FILTER(REGEX(?name, '^M[ir]')) } ORDER BY ?name"), ["Middlemarch", "Mrs. Dalloway"]);
}

#[test]
fn the_example_files_in_the_manual_work() {
    let project = checkout();
    let endpoint = MockServer::new(":a a dcat:Dataset ; dcterms:title 'Maps' .");
    project.write("i.ttl", first_code_block("docs/follow.md", "turtle"));
    project
        .quadrat("follow i.ttl --once --map https://example.org/changesets=input/follow/feed")
        .assert_exit(0, &["up to date"]);
    project.write(
        "r.json",
        first_code_block("docs/river.md", "json")
            .replace("https://example.org/sparql", &endpoint.url),
    );
    project.quadrat("river r.json --print").assert_exit(0, &["\"title\":\"Maps\""]);
    let server = project
        .write("m.graphql", first_code_block("docs/serve.md", "graphql"))
        .serve("input/demo/books.trig --mapping m.graphql");
    let books = json!({"data": {"books": [{"name": "Buddenbrooks", "author": "Thomas Mann"}]}});
    assert_eq!(server.graphql("{ books(limit: 1) { name author } }", Value::Null), books);
}

/// The text that ends the `--help` of `command` and of each of its subcommands. Asserts that every
/// command without subcommands has an example.
fn help_examples(command: &clap::Command) -> Vec<String> {
    let after_help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    assert!(
        after_help.contains("Example") || command.has_subcommands(),
        "`{}` has no example",
        command.get_name()
    );
    command.get_subcommands().flat_map(help_examples).chain([after_help]).collect()
}

/// The commands are parsed and not run, because most of them name remote hosts.
#[test]
fn every_documented_command_line_parses() {
    let pages =
        Path::new(REPOSITORY).join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let pages = pages
        .filter(|path| path.extension().is_some_and(|extension| extension == "md"))
        .map(|path| std::fs::read_to_string(path).unwrap());
    let scripts = pages.chain([read_page("README.md")]).flat_map(|page| {
        code_blocks(&page)
            .filter(|&(language, _)| language == "sh")
            .map(|(_, text)| text.to_owned())
            .collect_vec()
    });
    let text =
        scripts.chain(help_examples(&quadrat::cli::command())).join("\n").replace("\\\n", " ");
    let commands =
        regex::Regex::new(r"(?m)^ *(?:[A-Z_]+=\S+ )*(quadrat .*?)(?:  .*| [#>|].*)?$").unwrap();
    let lines = commands.captures_iter(&text).map(|captures| captures[1].to_owned()).collect_vec();
    for line in &lines {
        let words = Command::new("sh")
            .args(["-fc", &format!("printf '%s\\n' {line}")])
            .output()
            .unwrap()
            .stdout;
        let parsed =
            quadrat::cli::command().try_get_matches_from(String::from_utf8(words).unwrap().lines());
        assert!(parsed.is_ok(), "{line}: {}", parsed.unwrap_err());
    }
    assert!(lines.len() > 60, "{}", lines.len());
}

#[test]
fn the_schema_is_current_and_the_manual_has_each_key() {
    let printed = Project::new().quadrat("schema").succeeded().stdout;
    let manual = read_page("docs/config.md");
    assert_eq!(
        printed,
        read_page("config/schema.json"),
        "run `quadrat schema > config/schema.json`"
    );
    let schema: Value = serde_json::from_str(&printed).unwrap();
    for keys in [&schema["properties"], &schema["$defs"]["HostSettings"]["properties"]] {
        keys.as_object()
            .unwrap()
            .keys()
            .for_each(|key| assert!(manual.contains(&format!("`{key}`")), "{key}"));
    }
}

#[test]
fn bash_completes_commands_and_flags() {
    let project = Project::new();
    project.write("complete.sh", project.quadrat("completions bash").succeeded().stdout);
    let script = ". ./complete.sh; COMP_WORDS=(quadrat follow --on); COMP_CWORD=2; _quadrat quadrat --on follow; echo ${COMPREPLY[@]}";
    project
        .run_command(Command::new("bash").args(["-c", script]).current_dir(project.path("")))
        .assert_exit(0, &["--once"]);
}
