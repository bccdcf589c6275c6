//! Finds the faults in a rule folder, or in a tree of them, without running anything.

use super::lints;
use crate::manifest::{Diagnostic, Plan, RuleSet, RuleSetError, Severity};
use crate::source::{Locator, NamedBy, Place, Sources};
use crate::sparql::{Form, Operation};
use itertools::Itertools;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

/// What a check found.
pub struct Checked {
    /// In the order of files and lines.
    pub diagnostics: Vec<Diagnostic>,
    pub files: usize,
}

/// The folders and Turtle files under `folder`, less fixtures and hidden ones.
fn contents(folder: &Path) -> impl Iterator<Item = walkdir::DirEntry> {
    let is_rules = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(name.starts_with('.') || name == "tests")
    };
    walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(is_rules).flatten()
}

/// The rule set `name`; or, if that is a folder with no manifest of its own, those under it.
fn rule_sets(name: &str, locator: &Locator) -> Result<Vec<RuleSet>, RuleSetError> {
    let open = |name: &str| {
        let mut rules = RuleSet::default();
        rules.add(name, locator).map(|()| rules)
    };
    open(name).map(|rules| vec![rules]).or_else(|error| {
        let mut found: Vec<(PathBuf, RuleSet)> = Vec::new();
        for entry in contents(Path::new(name)).filter(|entry| entry.file_type().is_dir()) {
            if !found.iter().any(|(folder, _)| entry.path().starts_with(folder)) {
                found.extend(
                    open(&Locator::iri_of_path(entry.path()))
                        .ok()
                        .map(|rules| (entry.into_path(), rules)),
                );
            }
        }
        if found.is_empty() {
            Err(error)
        } else {
            Ok(found.into_iter().map(|(_, rules)| rules).collect())
        }
    })
}

/// Checks the rule set, folder or file `name`.
pub async fn check(name: &str, sources: &Sources) -> Result<Checked, RuleSetError> {
    let locator = &sources.locator;
    let path_of = |iri: &str| match locator.place(iri, NamedBy::User) {
        Ok(Place::File(path)) => path.canonicalize().unwrap_or(path),
        _ => PathBuf::from(iri),
    };
    let (mut diagnostics, mut reached, mut loaded) = (Vec::new(), HashSet::new(), HashSet::new());
    let mut checked_queries = HashSet::new();
    for rules in rule_sets(name, locator)? {
        let plans = rules.load(sources).await;
        diagnostics.extend(lints::order(&plans));
        for plan in &plans {
            diagnostics.extend(plan.diagnostics.iter().cloned());
            reached.extend(plan.files.iter().map(|file| path_of(&file.iri)));
            for (asset, query) in plan
                .queries()
                .filter(|(_, query)| checked_queries.insert(query.statement.text.clone()))
            {
                diagnostics.extend(lints::query(asset, query));
                for iri in loads(&query.statement.form) {
                    loaded.insert(path_of(iri));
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
    // What no manifest leads to is read too, since it is probably meant to be used.
    let turtle = contents(Path::new(name))
        .filter(|entry| entry.path().extension().is_some_and(|e| e.eq_ignore_ascii_case("ttl")));
    let iris = turtle.map(|entry| Locator::iri_of_path(entry.path())).collect_vec();
    let survey = Plan::survey(&iris, &checked_queries, sources).await;
    diagnostics.extend(survey.diagnostics.iter().cloned());
    diagnostics.extend(survey.queries().flat_map(|(asset, query)| lints::query(asset, query)));
    for file in &survey.files {
        let path = path_of(&file.iri);
        if !path.ancestors().any(|path| loaded.contains(path)) && reached.insert(path) {
            let warning =
                Diagnostic::new(Severity::Warning, &file.iri, "no manifest leads to this file");
            diagnostics.push(
                warning.at(file, 0).remedy("list it in `mf:entries` or `mf:include`, or delete it"),
            );
        }
    }
    let place =
        |d: &Diagnostic| d.place.as_ref().map(|(file, offset)| (path_of(&file.iri), *offset));
    diagnostics.sort_by_cached_key(|d| (place(d), std::cmp::Reverse(d.severity)));
    let diagnostics = diagnostics.into_iter().unique_by(|d| {
        (place(d), d.remedy.clone(), d.message.split(' ').next_back().map(String::from))
    });
    Ok(Checked { diagnostics: diagnostics.collect(), files: reached.len() })
}

/// The sources of a statement's `LOAD` operations that are not `SILENT`.
fn loads(form: &Form) -> Vec<&str> {
    let Form::Update { operations, .. } = form else { return Vec::new() };
    (operations.iter())
        .filter_map(|operation| match operation {
            Operation::Load { source, silent: false, .. } => Some(source.as_str()),
            _ => None,
        })
        .collect()
}
