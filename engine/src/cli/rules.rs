//! `quadrat rules`: the commands for people who write SPARQL rules, which are `list`, `new`,
//! `check`, `explain` and `test`.
//!
//! A *rule set* is a folder of rules, and a *manifest* is a Turtle file that lists rules. A *plan*
//! is the parsed and checked rules of one phase of a run: pre, main or post.

use super::exit::CommandError;
use super::flags::PathFlags;
use super::{diagnostics, terminal};
use crate::authoring::{self, FixtureResult};
use crate::http::{Client, Settings};
use crate::index::IndexerOptions;
use crate::manifest::{Plan, RuleSet, Severity};
use crate::source::{
    DocumentLocation, Journal, JournalMode, Locator, NamedBy, SourceSettings, Sources,
};
use clap::Subcommand;
use itertools::Itertools;
use oxigraph::model::NamedNode;
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(Subcommand)]
pub(super) enum RulesCommand {
    /// List the built-in rule sets
    #[command(after_help = "Example:
  quadrat rules list")]
    List,
    /// Create a rule folder with one rule and its test
    #[command(after_help = "Example:
  quadrat rules new my-rules")]
    New {
        /// The folder to create
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Find mistakes without running anything; exits with status 2 if there is an error
    #[command(after_help = "Example:
  quadrat rules check my-rules")]
    Check {
        /// A rule folder, a folder of rule folders, or a manifest
        #[arg(value_name = "DIR|FILE")]
        rules: String,
        #[command(flatten)]
        paths: PathFlags,
    },
    /// Show the order of the rules, and the queries that they would send
    #[command(after_help = "Example:
  quadrat rules explain index --mermaid")]
    Explain {
        /// A rule folder, a manifest, or a built-in rule set
        #[arg(value_name = "DIR|FILE")]
        rules: String,
        /// Draw the rules as a Mermaid flowchart
        #[arg(long)]
        mermaid: bool,
        /// The URL to show for $rawEndpointUrl; no request is sent to it
        #[arg(long, value_name = "URL", default_value = "http://example.org/sparql")]
        endpoint: String,
        #[command(flatten)]
        paths: PathFlags,
    },
    /// Run the rules on each RDF file in DIR/tests, and compare their output with the expected
    /// output
    #[command(after_help = "Example:
  quadrat rules test my-rules --bless")]
    Test {
        /// A rule folder
        #[arg(value_name = "DIR")]
        rules: String,
        /// Save the actual output as the expected output
        #[arg(long)]
        bless: bool,
        /// Apply OWL 2 RL inference before the post rules
        #[arg(long)]
        inference: bool,
        #[command(flatten)]
        paths: PathFlags,
    },
}

pub(super) async fn run(command: RulesCommand) -> Result<(), CommandError> {
    match command {
        RulesCommand::List => list().await,
        RulesCommand::New { folder } => create(&folder),
        RulesCommand::Check { rules, paths } => check(&rules, paths).await,
        RulesCommand::Explain { rules, mermaid, endpoint, paths } => {
            let endpoint = NamedNode::new(&endpoint)
                .map_err(|error| CommandError::Usage(format!("--endpoint {endpoint}: {error}")))?;
            let sources = open_sources(&rules, paths, Vec::new(), JournalMode::Fresh)?;
            let plans = load_plans(&rules, &sources).await?;
            terminal::print_result(&if mermaid {
                authoring::mermaid(&plans)
            } else {
                authoring::explain(&plans, &endpoint)
            });
            Ok(())
        }
        RulesCommand::Test { rules, bless, inference, paths } => {
            test(&rules, paths, bless, inference).await
        }
    }
}

/// Returns the handle through which rule files and test data are read. `JournalMode::Replay`
/// forbids network access. Without `--root`, if the path `rules` is inside a folder named `rules`,
/// the parent of that folder is the root.
fn open_sources(
    rules: &str,
    mut paths: PathFlags,
    extra_mappings: Vec<(String, PathBuf)>,
    mode: JournalMode,
) -> Result<Arc<Sources>, CommandError> {
    if paths.root.is_none() {
        let rules_folder = Path::new(rules)
            .ancestors()
            .find(|folder| folder.ends_with("rules") && folder.is_dir());
        paths.root =
            rules_folder.and_then(Path::parent).filter(|root| root.is_dir()).map(Path::to_owned);
    }
    let failed = |error: String| CommandError::Failed(format!("cannot start: {error}"));
    let client = Client::new(Settings::default()).map_err(|error| failed(error.to_string()))?;
    let journal = Journal::temporary(mode).map_err(|error| failed(error.to_string()))?;
    Ok(Sources::new(
        client,
        journal,
        paths.locator(extra_mappings)?,
        SourceSettings { offline: mode == JournalMode::Replay, ..SourceSettings::default() },
    ))
}

/// Loads the pre, main and post plans of the rule set `name`, and prints their errors. Fails if an
/// error is fatal.
async fn load_plans(name: &str, sources: &Sources) -> Result<[Arc<Plan>; 3], CommandError> {
    let mut rules = RuleSet::default();
    rules.add(name, &sources.locator)?;
    let plans = rules.load(sources).await;
    let errors = plans
        .iter()
        .flat_map(|plan| &plan.diagnostics)
        .filter(|diagnostic| diagnostic.severity > Severity::Warning);
    let worst = errors
        .unique_by(|diagnostic| diagnostic.to_string())
        .inspect(|diagnostic| diagnostics::print(diagnostic))
        .map(|diagnostic| diagnostic.severity)
        .max();
    if worst == Some(Severity::Fatal) {
        Err(CommandError::Usage("the rules cannot run".into()))
    } else {
        Ok(plans)
    }
}

async fn list() -> Result<(), CommandError> {
    let sources = open_sources("", PathFlags::default(), Vec::new(), JournalMode::Replay)?;
    let mut rows = Vec::new();
    for name in Locator::built_in_rule_sets() {
        let [_, main, _] = load_plans(&format!("file:///rules/{name}"), &sources).await?;
        let title = main.roots.first().and_then(|&root| main.assets[root].title.clone());
        rows.push(vec![name.into(), title.unwrap_or_default()]);
    }
    terminal::print_result(&terminal::format_table(&["Name", "What it finds out"], &[], rows));
    Ok(())
}

fn create(folder: &Path) -> Result<(), CommandError> {
    let name = folder.display();
    authoring::scaffold(folder).map_err(|error| match error.kind() {
        std::io::ErrorKind::AlreadyExists => {
            CommandError::Usage(format!("{name} is already there, and was left as it is"))
        }
        _ => CommandError::Failed(format!("cannot write {name}: {error}")),
    })?;
    terminal::print_result(&format!(
        "Made {name}. Its rules are in _manifest.ttl. Next:\n  quadrat rules check {name}\n  quadrat rules test {name}\n  quadrat run --rules {name}"
    ));
    Ok(())
}

async fn check(name: &str, paths: PathFlags) -> Result<(), CommandError> {
    let sources = open_sources(name, paths, Vec::new(), JournalMode::Fresh)?;
    let checked = authoring::check(name, &sources).await?;
    let errors = checked
        .diagnostics
        .iter()
        .filter(|diagnostic| diagnostic.severity > Severity::Warning)
        .count();
    let totals = match (errors, checked.diagnostics.len() - errors) {
        (0, 0) => format!("{} file(s) checked, all well", checked.files),
        (errors, warnings) => {
            format!("{} file(s) checked: {errors} error(s), {warnings} warning(s)", checked.files)
        }
    };
    terminal::print_result(
        &checked.diagnostics.iter().map(diagnostics::render).chain([totals]).join("\n"),
    );
    if errors == 0 {
        Ok(())
    } else {
        Err(CommandError::Usage(format!("{name} has {errors} error(s)")))
    }
}

/// Runs the rule set `name` on each *fixture*, which is an RDF file in its `tests` folder. `bless`
/// saves the output as the expected output, and `infers` applies OWL 2 RL inference.
async fn test(name: &str, paths: PathFlags, bless: bool, infers: bool) -> Result<(), CommandError> {
    // If there is no folder `name`, look for it in the `rules` folder under the root.
    let folder =
        match paths.locator(Vec::new())?.locate(&format!("file:///rules/{name}"), NamedBy::User) {
            Ok(DocumentLocation::File(under_root))
                if !Path::new(name).exists() && under_root.exists() =>
            {
                under_root
            }
            _ => name.into(),
        };
    if !folder.is_dir() {
        return Err(CommandError::Usage(format!("there is no folder {name}")));
    }
    let tests = folder.join("tests");
    let fixtures = authoring::fixtures(&tests).ok().filter(|fixtures| !fixtures.is_empty());
    let fixtures = fixtures.ok_or_else(|| {
        CommandError::Usage(format!(
            "there is no fixture in {}; put an RDF file there",
            tests.display()
        ))
    })?;
    // If `tests/input` exists, the rules read `/input` from there.
    let input_mapping = Some(tests.join("input"))
        .filter(|input| input.is_dir())
        .map(|input| ("file:///input/".into(), input));
    let sources = open_sources(name, paths, Vec::from_iter(input_mapping), JournalMode::Replay)?;
    let plans = load_plans(name, &sources).await?;
    if plans
        .iter()
        .flat_map(|plan| &plan.diagnostics)
        .any(|diagnostic| diagnostic.severity == Severity::Error)
    {
        return Err(CommandError::Usage("the rules have errors".into()));
    }
    let mut failed = 0;
    for fixture in &fixtures {
        let options = IndexerOptions { infers, ..IndexerOptions::default() };
        let verdict = fixture.run(&plans, &sources, options, bless).await;
        terminal::print_result(&match verdict {
            FixtureResult::Passed => format!("ok      {}", fixture.name),
            FixtureResult::Blessed => format!("wrote   {}", fixture.expected.display()),
            FixtureResult::Failed(reason) => {
                failed += 1;
                format!("FAILED  {}\n{reason}", fixture.name)
            }
        });
    }
    terminal::print_result(&format!("{} passed, {failed} failed", fixtures.len() - failed));
    if failed == 0 {
        Ok(())
    } else {
        Err(CommandError::Failed(format!("{failed} fixture(s) failed")))
    }
}
