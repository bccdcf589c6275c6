//! The examples in the README, the manual and `--help`.

use crate::support::{Project, Run, Served, Server};
use itertools::Itertools;
use serde_json::{Value, json};
use std::path::Path;
use std::process::Command;

const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

fn read(page: &str) -> String {
    std::fs::read_to_string(Path::new(REPOSITORY).join(page)).unwrap()
}

/// Each block's language and text.
fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'))
}

fn block(page: &str, language: &str) -> String {
    blocks(&read(page)).find(|own| own.0 == language).unwrap().1.into()
}

/// A folder with the repository's examples.
fn checkout() -> Project {
    let project = Project::new();
    let mut copy = Command::new("cp");
    copy.arg("-R")
        .args(["input", "config", "catalog"].map(|own| Path::new(REPOSITORY).join(own)))
        .arg(project.path(""));
    project.finish(&mut copy).succeeded();
    project
}

fn shell(project: &Project, text: &str) -> Command {
    let (mut shell, program) = (Command::new("sh"), Path::new(env!("CARGO_BIN_EXE_quadrat")));
    shell
        .args(["-ec", &format!("PATH=\"$0:$PATH\"\n{text}")])
        .arg(program.parent().unwrap())
        .current_dir(project.path(""));
    shell
}

/// Runs the `sh` blocks, and looks for each `text` block in what the last one printed. Gives their number.
fn work_through(project: &Project, page: &str) -> usize {
    let mut printed = String::new();
    for (language, text) in blocks(page) {
        if language == "sh" {
            let Run { status, stdout, stderr, .. } = project.finish(&mut shell(project, text));
            assert_eq!(status != 0, text.contains("# fails"), "{text}{stdout}{stderr}");
            printed = stdout;
        } else {
            text.lines().for_each(|line| {
                assert!(printed.contains(line.trim()), "`{line}` is not in:\n{printed}")
            });
        }
    }
    blocks(page).count()
}

#[test]
fn the_tutorial_works_as_written() {
    assert!(work_through(&Project::new(), &read("docs/tutorial.md")) > 8);
}

#[test]
fn the_readme_s_jobs_work_as_written() {
    let (project, readme) = (checkout(), read("README.md"));
    let jobs = readme.split("\n## ").find(|section| section.starts_with("Three jobs")).unwrap();
    let serve = jobs.lines().find(|line| line.starts_with("quadrat serve")).unwrap();
    assert!(work_through(&project, &jobs.replace(serve, "")) >= 3);
    assert!(project.read("output/index.report/index.html").contains("complete"));
    let server = Served::new(&mut shell(
        &project,
        &format!("exec {} --bind 127.0.0.1:0", serve.split('#').next().unwrap()),
    ));
    assert_eq!(server.rows("SELECT ?name { ?book a schema:Book ; schema:name ?name FILTER(REGEX(?name, '^M[ir]')) } ORDER BY ?name"), ["Middlemarch", "Mrs. Dalloway"]);
}

#[test]
fn the_manual_s_files_work() {
    let (project, endpoint) =
        (checkout(), Server::new(":a a dcat:Dataset ; dcterms:title 'Maps' ."));
    project.write("i.ttl", block("docs/follow.md", "turtle"));
    project
        .quadrat("follow i.ttl --once --map https://example.org/changesets=input/follow/feed")
        .ended(0, &["up to date"]);
    project.write(
        "r.json",
        block("docs/river.md", "json").replace("https://example.org/sparql", &endpoint.url),
    );
    project.quadrat("river r.json --print").ended(0, &["\"title\":\"Maps\""]);
    let server = project
        .write("m.graphql", block("docs/serve.md", "graphql"))
        .serve("input/demo/books.trig --mapping m.graphql");
    let books = json!({"data": {"books": [{"name": "Buddenbrooks", "author": "Thomas Mann"}]}});
    assert_eq!(server.graphql("{ books(limit: 1) { name author } }", Value::Null), books);
}

fn helps(command: &clap::Command) -> Vec<String> {
    let own = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    assert!(
        own.contains("Example") || command.has_subcommands(),
        "`{}` has no example",
        command.get_name()
    );
    command.get_subcommands().flat_map(helps).chain([own]).collect()
}

/// Most of them name hosts, and so cannot be run.
#[test]
fn every_command_that_is_shown_is_understood() {
    let pages =
        Path::new(REPOSITORY).join("docs").read_dir().unwrap().map(|own| own.unwrap().path());
    let pages = pages
        .filter(|own| own.extension().is_some_and(|own| own == "md"))
        .map(|own| std::fs::read_to_string(own).unwrap());
    let scripts = pages.chain([read("README.md")]).flat_map(|page| {
        blocks(&page).filter(|own| own.0 == "sh").map(|own| own.1.to_owned()).collect_vec()
    });
    let text = scripts.chain(helps(&quadrat::cli::command())).join("\n").replace("\\\n", " ");
    let commands =
        regex::Regex::new(r"(?m)^ *(?:[A-Z_]+=\S+ )*(quadrat .*?)(?:  .*| [#>|].*)?$").unwrap();
    let lines = commands.captures_iter(&text).map(|found| found[1].to_owned()).collect_vec();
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
    let (printed, manual) =
        (Project::new().quadrat("schema").succeeded().stdout, read("docs/config.md"));
    assert_eq!(printed, read("config/schema.json"), "run `quadrat schema > config/schema.json`");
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
        .finish(Command::new("bash").args(["-c", script]).current_dir(project.path("")))
        .ended(0, &["--once"]);
}
