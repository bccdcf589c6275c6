//! `quadrat rules check`: finds the errors and warnings in a rule folder, or in a tree of them,
//! without running any rule.

use super::lints;
use crate::manifest::{Diagnostic, Plan, RuleSet, RuleSetError, Severity};
use crate::source::{DocumentLocation, Locator, NamedBy, Sources};
use crate::sparql::{Form, Operation};
use indexmap::IndexSet;
use itertools::Itertools;
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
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
    let path_of = |iri: &str| match locator.locate(iri, NamedBy::User) {
        Ok(DocumentLocation::File(path)) => path.canonicalize().unwrap_or(path),
        _ => PathBuf::from(iri),
    };
    // The diagnostics of each time that files were read.
    let mut readings = Vec::new();
    let mut reached_files = HashSet::new();
    // The files and folders that the rules `LOAD` as data.
    let mut loaded_paths = HashSet::new();
    let mut checked_queries = HashSet::new();
    for rules in rule_sets(name, locator)? {
        let plans = rules.load(sources).await;
        readings.push(lints::check_order(&plans));
        for plan in &plans {
            let mut diagnostics = plan.diagnostics.clone();
            reached_files.extend(plan.files.iter().map(|file| path_of(&file.iri)));
            for (asset, query) in plan
                .queries()
                .filter(|(_, query)| checked_queries.insert(query.statement.text.clone()))
            {
                diagnostics.extend(lints::check_query(asset, query));
                for iri in load_sources(&query.statement.form) {
                    loaded_paths.insert(path_of(iri));
                    if matches!(locator.locate(iri, NamedBy::User), Ok(DocumentLocation::File(path)) if !path.exists())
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
            readings.push(diagnostics);
        }
    }
    // Files that no manifest leads to are checked too, since they are probably meant to be used.
    let turtle_files = walk_rule_folder(Path::new(name)).filter(|entry| {
        entry.path().extension().is_some_and(|extension| extension.eq_ignore_ascii_case("ttl"))
    });
    let iris = turtle_files.map(|entry| Locator::iri_of_path(entry.path())).collect_vec();
    let standalone = Plan::load_standalone(&iris, &checked_queries, sources).await;
    let mut diagnostics = standalone.diagnostics.clone();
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
    readings.push(diagnostics);
    let diagnostics = sort_and_deduplicate(readings, path_of);
    Ok(CheckReport { diagnostics, files: reached_files.len() })
}

/// Sorts the diagnostics of all `readings` by file and position, and keeps the most severe report
/// of each problem.
///
/// A file may be read several times, under different IRIs or names: by each rule set and phase that
/// leads to it, and alone. Messages about one problem may then differ in how they name the file or
/// the rule. So a problem is identified by its position, its remedy, and its number among those of
/// its reading that have the same position and remedy.
fn sort_and_deduplicate(
    readings: Vec<Vec<Diagnostic>>,
    path_of: impl Fn(&str) -> PathBuf,
) -> Vec<Diagnostic> {
    let mut identified = Vec::new();
    for reading in readings {
        let mut messages = HashMap::<_, IndexSet<String>>::new();
        for diagnostic in reading {
            let position =
                diagnostic.location.as_ref().map(|(file, offset)| (path_of(&file.iri), *offset));
            let key = (position, diagnostic.remedy.clone());
            let (number, _) =
                messages.entry(key.clone()).or_default().insert_full(diagnostic.message.clone());
            identified.push(((key, number), diagnostic));
        }
    }
    identified.sort_by_cached_key(|(((position, _), _), diagnostic)| {
        (position.clone(), Reverse(diagnostic.severity))
    });
    let distinct = identified.into_iter().unique_by(|(identity, _)| identity.clone());
    distinct.map(|(_, diagnostic)| diagnostic).collect()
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
