//! `quadrat rules`.

use super::arguments::{Places, Rules};
use super::exit::Exit;
use super::{diagnostics, terminal};
use crate::authoring::{self, Verdict};
use crate::http::{Client, Settings};
use crate::index::Options;
use crate::manifest::{Plan, RuleSet, Severity};
use crate::source::{Journal, JournalMode, Locator, NamedBy, Place, SourceSettings, Sources};
use itertools::Itertools;
use oxigraph::model::NamedNode;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(super) async fn run(command: Rules) -> Result<(), Exit> {
    match command {
        Rules::List => list().await,
        Rules::New { folder } => new(&folder),
        Rules::Check { rules, places } => check(&rules, places).await,
        Rules::Explain { rules, mermaid, endpoint, places } => {
            let endpoint = NamedNode::new(&endpoint)
                .map_err(|error| Exit::Usage(format!("--endpoint {endpoint}: {error}")))?;
            let sources = sources(&rules, places, Vec::new(), JournalMode::Fresh)?;
            let plans = plans(&rules, &sources).await?;
            terminal::to_stdout(&if mermaid {
                authoring::mermaid(&plans)
            } else {
                authoring::explain(&plans, &endpoint)
            });
            Ok(())
        }
        Rules::Test { rules, bless, inference, places } => {
            test(&rules, places, bless, inference).await
        }
    }
}

/// With no `--root`, rules that lie in a folder named `rules` have its parent for their root.
fn sources(
    rules: &str,
    mut places: Places,
    maps: Vec<(String, PathBuf)>,
    mode: JournalMode,
) -> Result<Arc<Sources>, Exit> {
    if places.root.is_none() {
        let in_rules = Path::new(rules)
            .ancestors()
            .find(|folder| folder.ends_with("rules") && folder.is_dir());
        places.root =
            in_rules.and_then(Path::parent).filter(|root| root.is_dir()).map(Path::to_owned);
    }
    let failed = |error: String| Exit::Failed(format!("cannot start: {error}"));
    let client = Client::new(Settings::default()).map_err(|error| failed(error.to_string()))?;
    let journal = Journal::temporary(mode).map_err(|error| failed(error.to_string()))?;
    Ok(Sources::new(
        client,
        journal,
        places.locator(maps)?,
        SourceSettings { offline: mode == JournalMode::Replay, ..SourceSettings::default() },
    ))
}

/// The plans of the rule set `name`. Its errors are shown, and fatal ones end the command.
async fn plans(name: &str, sources: &Sources) -> Result<[Arc<Plan>; 3], Exit> {
    let mut rules = RuleSet::default();
    rules.add(name, &sources.locator)?;
    let plans = rules.load(sources).await;
    let errors =
        plans.iter().flat_map(|plan| &plan.diagnostics).filter(|d| d.severity > Severity::Warning);
    let worst = errors
        .unique_by(|d| d.to_string())
        .inspect(|d| diagnostics::show(d))
        .map(|d| d.severity)
        .max();
    if worst == Some(Severity::Fatal) {
        Err(Exit::Usage("the rules cannot run".into()))
    } else {
        Ok(plans)
    }
}

async fn list() -> Result<(), Exit> {
    let sources = sources("", Places::default(), Vec::new(), JournalMode::Replay)?;
    let mut rows = Vec::new();
    for name in Locator::shipped_rules() {
        let [_, main, _] = plans(&format!("file:///rules/{name}"), &sources).await?;
        let title = main.roots.first().and_then(|&root| main.assets[root].title.clone());
        rows.push(vec![name.into(), title.unwrap_or_default()]);
    }
    terminal::to_stdout(&terminal::table(&["Name", "What it finds out"], &[], rows));
    Ok(())
}

fn new(folder: &Path) -> Result<(), Exit> {
    let name = folder.display();
    authoring::scaffold(folder).map_err(|error| match error.kind() {
        std::io::ErrorKind::AlreadyExists => {
            Exit::Usage(format!("{name} is already there, and was left as it is"))
        }
        _ => Exit::Failed(format!("cannot write {name}: {error}")),
    })?;
    terminal::to_stdout(&format!(
        "Made {name}. Its rules are in _manifest.ttl. Next:\n  quadrat rules check {name}\n  quadrat rules test {name}\n  quadrat run --rules {name}"
    ));
    Ok(())
}

async fn check(name: &str, places: Places) -> Result<(), Exit> {
    let sources = sources(name, places, Vec::new(), JournalMode::Fresh)?;
    let checked = authoring::check(name, &sources).await?;
    let errors = checked.diagnostics.iter().filter(|d| d.severity > Severity::Warning).count();
    let totals = match (errors, checked.diagnostics.len() - errors) {
        (0, 0) => format!("{} file(s) checked, all well", checked.files),
        (errors, warnings) => {
            format!("{} file(s) checked: {errors} error(s), {warnings} warning(s)", checked.files)
        }
    };
    terminal::to_stdout(
        &checked.diagnostics.iter().map(diagnostics::render).chain([totals]).join("\n"),
    );
    if errors == 0 { Ok(()) } else { Err(Exit::Usage(format!("{name} has {errors} error(s)"))) }
}

async fn test(name: &str, places: Places, bless: bool, infers: bool) -> Result<(), Exit> {
    let folder =
        match places.locator(Vec::new())?.place(&format!("file:///rules/{name}"), NamedBy::User) {
            Ok(Place::File(under_root)) if !Path::new(name).exists() && under_root.exists() => {
                under_root
            }
            _ => name.into(),
        };
    if !folder.is_dir() {
        return Err(Exit::Usage(format!("there is no folder {name}")));
    }
    let tests = folder.join("tests");
    let fixtures = authoring::fixtures(&tests).ok().filter(|found| !found.is_empty());
    let fixtures = fixtures.ok_or_else(|| {
        Exit::Usage(format!("there is no fixture in {}; put an RDF file there", tests.display()))
    })?;
    let inputs = Some(tests.join("input"))
        .filter(|input| input.is_dir())
        .map(|input| ("file:///input/".into(), input));
    let sources = sources(name, places, Vec::from_iter(inputs), JournalMode::Replay)?;
    let plans = plans(name, &sources).await?;
    if plans.iter().flat_map(|plan| &plan.diagnostics).any(|d| d.severity == Severity::Error) {
        return Err(Exit::Usage("the rules have errors".into()));
    }
    let mut failed = 0;
    for fixture in &fixtures {
        terminal::to_stdout(&match fixture
            .run(&plans, &sources, Options { infers, ..Options::default() }, bless)
            .await
        {
            Verdict::Passed => format!("ok      {}", fixture.name),
            Verdict::Blessed => format!("wrote   {}", fixture.expected.display()),
            Verdict::Failed(why) => {
                failed += 1;
                format!("FAILED  {}\n{why}", fixture.name)
            }
        });
    }
    terminal::to_stdout(&format!("{} passed, {failed} failed", fixtures.len() - failed));
    if failed == 0 { Ok(()) } else { Err(Exit::Failed(format!("{failed} fixture(s) failed"))) }
}
