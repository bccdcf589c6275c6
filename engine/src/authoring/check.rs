//! `quadrat rules check`: finds the errors and warnings in a rule folder, or in a tree of them,
//! without running any rule.

use super::lints;
use crate::manifest::{Diagnostic, Plan, RuleSet, RuleSetError, Severity};
use crate::source::{Locator, NamedBy, Place, Sources};
use crate::sparql::{Form, Operation};
use itertools::Itertools;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

/// The result of checking rules.
pub struct CheckReport {
    /// The errors and warnings, in the order of files and lines.
    pub diagnostics: Vec<Diagnostic>,
    /// The number of rule files that were checked.
    pub files: usize,
}

/// `folder` and everything under it, except for `tests` folders and hidden names.
fn walk_rule_folder(folder: &Path) -> impl Iterator<Item = walkdir::DirEntry> {
    let may_hold_rules = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(name.starts_with('.') || name == "tests")
    };
    walkdir::WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(may_hold_rules)
        .flatten()
}

/// The rule set `name` or, if that is a folder with no root manifest, the outermost rule sets under
/// it.
fn rule_sets(name: &str, locator: &Locator) -> Result<Vec<RuleSet>, RuleSetError> {
    let open = |name: &str| {
        let mut rules = RuleSet::default();
        rules.add(name, locator).map(|()| rules)
    };
    open(name).map(|rules| vec![rules]).or_else(|error| {
        let mut found: Vec<(PathBuf, RuleSet)> = Vec::new();
        for entry in walk_rule_folder(Path::new(name)).filter(|entry| entry.file_type().is_dir()) {
            let is_inside_found = found.iter().any(|(folder, _)| entry.path().starts_with(folder));
            if !is_inside_found && let Ok(rules) = open(&Locator::iri_of_path(entry.path())) {
                found.push((entry.into_path(), rules));
            }
        }
        if found.is_empty() {
            Err(error)
        } else {
            Ok(found.into_iter().map(|(_, rules)| rules).collect())
        }
    })
}

/// Checks the rule set, folder or file `name`. Fails only if it has no rules.
pub async fn check(name: &str, sources: &Sources) -> Result<CheckReport, RuleSetError> {
    let locator = &sources.locator;
    let path_of = |iri: &str| match locator.place(iri, NamedBy::User) {
        Ok(Place::File(path)) => path.canonicalize().unwrap_or(path),
        _ => PathBuf::from(iri),
    };
    let mut diagnostics = Vec::new();
    let mut reached_files = HashSet::new();
    // The files and folders that the rules `LOAD` as data.
    let mut loaded_paths = HashSet::new();
    let mut checked_queries = HashSet::new();
    for rules in rule_sets(name, locator)? {
        let plans = rules.load(sources).await;
        diagnostics.extend(lints::check_order(&plans));
        for plan in &plans {
            diagnostics.extend(plan.diagnostics.iter().cloned());
            reached_files.extend(plan.files.iter().map(|file| path_of(&file.iri)));
            for (asset, query) in plan
                .queries()
                .filter(|(_, query)| checked_queries.insert(query.statement.text.clone()))
            {
                diagnostics.extend(lints::check_query(asset, query));
                for iri in load_sources(&query.statement.form) {
                    loaded_paths.insert(path_of(iri));
                    if matches!(locator.place(iri, NamedBy::User), Ok(Place::File(path)) if !path.exists())
                    {
                        let missing = Diagnostic::new(
                            Severity::Missing,
                            &asset.iri,
                            format!("{iri} is loaded, but is not there"),
                        );
                        diagnostics.push(query.locate_text(
                            missing.remedy("create the file, correct its name, or use `--root`"),
                            iri,
                        ));
                    }
                }
            }
        }
    }
    // Files that no manifest leads to are checked too, since they are probably meant to be used.
    let turtle_files = walk_rule_folder(Path::new(name)).filter(|entry| {
        entry.path().extension().is_some_and(|extension| extension.eq_ignore_ascii_case("ttl"))
    });
    let iris = turtle_files.map(|entry| Locator::iri_of_path(entry.path())).collect_vec();
    let standalone = Plan::survey(&iris, &checked_queries, sources).await;
    diagnostics.extend(standalone.diagnostics.iter().cloned());
    diagnostics
        .extend(standalone.queries().flat_map(|(asset, query)| lints::check_query(asset, query)));
    for file in &standalone.files {
        let path = path_of(&file.iri);
        if !path.ancestors().any(|path| loaded_paths.contains(path)) && reached_files.insert(path) {
            let warning =
                Diagnostic::new(Severity::Warning, &file.iri, "no manifest leads to this file");
            diagnostics.push(
                warning.at(file, 0).remedy("list it in `mf:entries` or `mf:include`, or delete it"),
            );
        }
    }
    let diagnostics = sort_and_deduplicate(diagnostics, path_of);
    Ok(CheckReport { diagnostics, files: reached_files.len() })
}

/// Sorts `diagnostics` by file and position, and keeps the most severe report of each problem.
///
/// A file may be read several times, under different IRIs or names: by each rule set and phase that
/// leads to it, and alone. Messages about one problem may then differ in how they name the file or
/// the rule. So two diagnostics count as one if they agree in position, in remedy, and in the last
/// word of the message, which is often the offending variable or function.
fn sort_and_deduplicate(
    mut diagnostics: Vec<Diagnostic>,
    path_of: impl Fn(&str) -> PathBuf,
) -> Vec<Diagnostic> {
    let position = |diagnostic: &Diagnostic| {
        diagnostic.place.as_ref().map(|(file, offset)| (path_of(&file.iri), *offset))
    };
    diagnostics.sort_by_cached_key(|diagnostic| {
        (position(diagnostic), std::cmp::Reverse(diagnostic.severity))
    });
    let identity = |diagnostic: &Diagnostic| {
        let last_word = diagnostic.message.split(' ').next_back().map(String::from);
        (position(diagnostic), diagnostic.remedy.clone(), last_word)
    };
    diagnostics.into_iter().unique_by(identity).collect()
}

/// The sources of a statement's `LOAD` operations that are not `SILENT`.
fn load_sources(form: &Form) -> Vec<&str> {
    let Form::Update { operations, .. } = form else { return Vec::new() };
    (operations.iter())
        .filter_map(|operation| match operation {
            Operation::Load { source, silent: false, .. } => Some(source.as_str()),
            _ => None,
        })
        .collect()
}
