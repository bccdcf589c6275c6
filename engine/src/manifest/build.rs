//! From the merged graph of rule files to a [`Plan`].

use super::diagnostic::{Diagnostic, Origin, Severity, SourceFile};
use super::files::{Files, Reading, Value, file_of};
use super::query::Query;
use super::rule_set::Phase;
use super::vocabulary::*;
use super::{Action, Asset, AssetId, Plan, Role, Test};
use crate::rdf::terms::text_of;
use crate::sparql::{Form, Macro, Options};
use foldhash::HashMap;
use itertools::Itertools;
use oxigraph::model::{NamedNode, Term};
use oxsdatatypes::{DayTimeDuration, Decimal};
use std::sync::Arc;
use std::time::Duration;

/// How deep assets may lead to one another.
const MAX_DEPTH: usize = 200;

/// How an asset came to be mentioned, which says what it is if it has no type.
#[derive(Clone, Copy, PartialEq)]
enum Listed {
    Manifest,
    Entry,
    FollowUp,
}

struct Builder<'a> {
    files: &'a Files,
    phase: Phase,
    plan: Plan,
    /// A term is another asset under other macros, so the key includes the asset that last
    /// defined some.
    ids: HashMap<(&'a Term, Option<AssetId>), AssetId>,
    /// The assets that lead to the one being built.
    path: Vec<(&'a Term, AssetId)>,
    macros: Vec<Macro>,
    definer: Option<AssetId>,
}

pub(super) fn build(files: &Files, roots: &[String], phase: Phase) -> Plan {
    let terms: Vec<Term> = roots.iter().map(|root| NamedNode::new_unchecked(root).into()).collect();
    let mut builder = Builder {
        files,
        phase,
        plan: Plan::default(),
        ids: HashMap::default(),
        path: Vec::new(),
        macros: Vec::new(),
        definer: None,
    };
    builder.plan.diagnostics.clone_from(&files.diagnostics);
    builder.plan.files.clone_from(&files.texts);
    for (iri, reading) in &files.readings {
        let is_root = roots.iter().any(|root| file_of(root) == iri);
        match reading {
            Reading::Failed(failure) if is_root => {
                builder.report(Diagnostic::new(Severity::Fatal, iri, &failure.message))
            }
            Reading::Part(error) => builder.report(Diagnostic {
                severity: if is_root { Severity::Fatal } else { Severity::Error },
                ..error.clone()
            }),
            Reading::Whole | Reading::Failed(_) => {}
        }
    }
    for (root, iri) in terms.iter().zip(roots) {
        let manifest = builder.manifest_of(root);
        if builder.is_manifest(manifest) {
            let id = builder.asset(manifest, iri.clone(), Listed::Manifest, None);
            builder.plan.roots.push(id);
        } else if let (Some(Reading::Whole), Some(first)) = (
            files.readings.get(file_of(iri)),
            files.subjects.get(file_of(iri)).and_then(|s| s.first()),
        ) {
            let error = Diagnostic::new(Severity::Fatal, iri, "the file describes no manifest");
            builder.report(
                error
                    .at(&files.graph[first][0].file, 0)
                    .remedy("add `<> a mf:Manifest ; mf:entries ( ... ) .`"),
            );
        } else if let Some(Reading::Whole) = files.readings.get(file_of(iri)) {
            builder.report(Diagnostic::new(
                Severity::Warning,
                iri,
                format!("{iri} is empty, so it has no rules"),
            ));
        }
    }
    builder.plan
}

impl<'a> Builder<'a> {
    fn report(&mut self, diagnostic: Diagnostic) {
        self.plan.diagnostics.push(diagnostic);
    }

    fn has(&self, term: &Term, properties: &[&str]) -> bool {
        properties.iter().any(|property| self.files.values(term, property).next().is_some())
    }

    fn is_manifest(&self, term: &Term) -> bool {
        // What has an entry's properties is one, whatever its type says.
        self.has(term, &[ENTRIES, INCLUDE, FINALLY])
            || self.files.is_a(term, MANIFEST) && !self.has(term, &[ON_SUCCESS, ON_FAILURE])
    }

    /// `term` itself; or, if that is a file that calls its one manifest otherwise, that manifest.
    fn manifest_of(&self, term: &'a Term) -> &'a Term {
        let subjects = self.files.subjects.get(&*text_of(term)).into_iter().flatten();
        match subjects.filter(|subject| self.is_manifest(subject)).exactly_one() {
            Ok(only) if !self.is_manifest(term) => only,
            _ => term,
        }
    }

    fn list(&mut self, subject: &Term, property: &'a str, listed: Listed) -> Vec<AssetId> {
        let parent =
            self.path.last().map(|&(_, id)| self.plan.assets[id].iri.clone()).unwrap_or_default();
        let list = property.rsplit(['#', ':']).next().unwrap_or_default();
        let members = (1..).zip(self.files.members(subject, property));
        members
            .map(|(position, (member, file))| {
                let iri = match member {
                    Term::NamedNode(iri) => iri.as_str().into(),
                    _ => format!(
                        "{parent}{}{list}-{position}",
                        if parent.contains('#') { "/" } else { "#" }
                    ),
                };
                let member =
                    if listed == Listed::Manifest { self.manifest_of(member) } else { member };
                self.asset(member, iri, listed, Some(file))
            })
            .collect()
    }

    /// `by` is the file that lists it.
    fn asset(
        &mut self,
        term: &'a Term,
        iri: String,
        listed: Listed,
        by: Option<&Arc<SourceFile>>,
    ) -> AssetId {
        let at_mention = |diagnostic: Diagnostic| match by {
            Some(file) => diagnostic.at(file, file.mention(&text_of(term))),
            None => diagnostic,
        };
        if let Some(start) = self.path.iter().position(|&(open, _)| open == term) {
            let cycle =
                self.path[start..].iter().map(|&(_, id)| &self.plan.assets[id].iri).join(" -> ");
            let error = Diagnostic::new(
                Severity::Fatal,
                &iri,
                format!("the rules form a cycle: {cycle} -> {iri}"),
            );
            self.report(at_mention(error.remedy("remove one of these links")));
            return self.path[start].1;
        }
        let id = self.plan.assets.len();
        let known = *self.ids.entry((term, self.definer)).or_insert(id);
        if known != id {
            return known;
        }
        let title =
            [TITLE, NAME].into_iter().find_map(|property| self.files.values(term, property).next());
        self.plan.assets.push(Asset {
            iri: iri.clone(),
            title: title.map(|title| text_of(&title.term).into_owned()),
            required: Vec::new(),
            role: Role::Broken,
        });
        if self.path.len() == MAX_DEPTH {
            let message = format!("the rules lead to one another more than {MAX_DEPTH} deep");
            self.report(at_mention(Diagnostic::new(Severity::Fatal, &iri, message)));
            return id;
        }
        self.path.push((term, id));
        let required = self.list(term, REQUIRED_ASSETS, Listed::FollowUp);
        let outer = (self.macros.len(), self.definer);
        self.define(term, id);
        let (role, fault) = self.role(term, &iri, listed);
        self.path.pop();
        self.macros.truncate(outer.0);
        self.definer = outer.1;
        if let Some(fault) = fault {
            self.report(at_mention(fault));
        }
        (self.plan.assets[id].required, self.plan.assets[id].role) = (required, role);
        id
    }

    /// Takes on the macros that the asset `id` defines.
    fn define(&mut self, term: &Term, id: AssetId) {
        for value in self.files.values(term, DEFINE) {
            let text = text_of(&value.term);
            match Macro::parse(&text) {
                Ok(defined) => self.macros.push(defined),
                Err(error) => {
                    let error =
                        Diagnostic::new(Severity::Error, &self.plan.assets[id].iri, error.message);
                    self.report(error.at(&value.file, Origin::new(value).offset(0)));
                }
            }
            self.definer = Some(id);
        }
    }

    fn role(&mut self, term: &'a Term, iri: &str, listed: Listed) -> (Role, Option<Diagnostic>) {
        let files = self.files;
        let fault = |severity, message: String, remedy: &str| {
            Some(Diagnostic::new(severity, iri, message).remedy(remedy))
        };
        if self.has(term, &[ACTION]) {
            return (self.action(term, iri).map_or(Role::Broken, Role::Action), None);
        }
        if self.is_manifest(term) {
            let role = Role::Manifest {
                entries: self.list(term, ENTRIES, Listed::Entry),
                includes: self.list(term, INCLUDE, Listed::Manifest),
                finally: self.list(term, FINALLY, Listed::Entry),
                accepts_dump: files
                    .values(term, ACCEPTS_DUMP)
                    .any(|value| text_of(&value.term) == "true"),
            };
            return (role, None);
        }
        let reading = term.is_named_node().then(|| files.readings.get(file_of(iri))).flatten();
        let is_entry = listed == Listed::Entry
            || [MANIFEST_ENTRY, MANIFEST].iter().any(|class| files.is_a(term, class));
        let is_check = files.is_a(term, CHECK);
        let has_test = is_check || files.is_a(term, TEST_QUERY);
        let missing = match reading {
            Some(Reading::Failed(failure)) if !has_test && failure.is_absence() => {
                let effect = if is_entry {
                    "so the entry has no test, and passes"
                } else {
                    "so it is skipped"
                };
                fault(
                    Severity::Missing,
                    format!("{}, {effect}", failure.message),
                    "create the file, or correct its name",
                )
            }
            // The test that it may hold is unknown, so neither of the entry's lists can be chosen.
            Some(Reading::Failed(failure)) if !has_test => {
                return (
                    Role::Broken,
                    fault(
                        Severity::Error,
                        format!("{iri}: {failure}"),
                        "check the address, or use `--map`",
                    ),
                );
            }
            Some(Reading::Part(_))
                if !self.has(term, &[QUERY]) && !files.is_a(term, DUMMY_TEST) =>
            {
                return (Role::Broken, None);
            }
            _ => None,
        };
        if !is_entry && !is_check {
            let (class, verb) = if listed == Listed::Manifest {
                ("mf:Manifest", "included")
            } else {
                ("mf:ManifestEntry", "listed")
            };
            let untyped = || {
                fault(
                    Severity::Warning,
                    format!("{iri} is {verb} but not typed, so it is skipped"),
                    &format!("type it `{class}`"),
                )
            };
            return (Role::Broken, missing.or_else(untyped));
        }
        let queries = files.values(term, QUERY).filter(|_| has_test);
        let queries =
            queries.filter_map(|text| self.query(text, iri, Options::default())).collect_vec();
        let (on_success, on_failure) = (
            self.list(term, ON_SUCCESS, Listed::FollowUp),
            self.list(term, ON_FAILURE, Listed::FollowUp),
        );
        match (has_test, self.has(term, &[QUERY])) {
            (true, false) => (
                Role::Broken,
                fault(
                    Severity::Error,
                    format!("the test {iri} has no query"),
                    "give it a `kgi:query`",
                ),
            ),
            (true, true) if queries.is_empty() => (Role::Broken, None),
            (_, has_query) => {
                let ignored =
                    (has_query && !has_test && !files.is_a(term, DUMMY_TEST)).then(|| {
                        fault(
                            Severity::Warning,
                            format!("{iri} has a query, which is ignored"),
                            "type it `kgi:TestQuery`",
                        )
                    });
                let descriptions = files
                    .values(term, DESCRIPTION)
                    .map(|value| text_of(&value.term).into_owned())
                    .collect();
                let test = has_test.then_some(Test { queries, is_check, descriptions });
                (Role::Entry { test, on_success, on_failure }, missing.or(ignored.flatten()))
            }
        }
    }

    fn action(&mut self, term: &'a Term, iri: &str) -> Option<Action> {
        let positive = |text: &str| text.trim().parse().ok().filter(|&n: &usize| n > 0);
        let mut action = Action {
            endpoint: self
                .setting(term, ENDPOINT, iri, "an IRI", |text| NamedNode::new(text.trim()).ok()),
            timeout: self.setting(term, TIMEOUT, iri, "a duration such as \"PT120S\"", duration),
            page_size: self.setting(
                term,
                RECOMMENDED_PAGINATION,
                iri,
                "a whole number above 0",
                positive,
            ),
            batch_size: self.setting(term, BATCH_SIZE, iri, "a whole number above 0", positive),
            fallback: self.list(term, FALLBACK, Listed::FollowUp),
            updates: Vec::new(),
        };
        let options = Options {
            wrap_construct: self.phase == Phase::Main && action.endpoint.is_none(),
            paged: action.page_size.is_some(),
            base: None,
        };
        for text in self.files.values(term, ACTION) {
            let query = self.query(text, iri, options)?;
            if !matches!(query.statement.form, Form::Update { .. }) {
                let error = Diagnostic::new(
                    Severity::Error,
                    iri,
                    "an action must be an update or a CONSTRUCT",
                );
                self.report(
                    query
                        .locate_text(error, "")
                        .remedy("write `INSERT { ... } WHERE { ... }`, or make it a test"),
                );
                return None;
            }
            action.updates.push(query);
        }
        Some(action)
    }

    /// The value of one of an action's settings. A wrong one is reported and left out.
    fn setting<T>(
        &mut self,
        term: &Term,
        property: &'a str,
        iri: &str,
        expected: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Option<T> {
        let value = self.files.values(term, property).next()?;
        let text = text_of(&value.term);
        let parsed = parse(&text);
        if parsed.is_none() && !text.is_empty() {
            let warning = Diagnostic::new(
                Severity::Warning,
                iri,
                format!("{} is not {expected}, and is ignored", value.term),
            );
            self.report(warning.at(&value.file, value.file.mention(property)));
        }
        parsed
    }

    fn query(&mut self, value: &Value, iri: &str, options: Options<'_>) -> Option<Query> {
        Query::parse(value, iri, options, &self.macros).map_err(|error| self.report(*error)).ok()
    }
}

/// An ISO 8601 duration, or a number of seconds.
fn duration(text: &str) -> Option<Duration> {
    let text = text.trim().to_ascii_uppercase();
    let seconds = text
        .parse::<DayTimeDuration>()
        .map(DayTimeDuration::as_seconds)
        .or_else(|_| text.parse::<Decimal>());
    let seconds = seconds.ok()?.to_string().parse().ok().filter(|&seconds: &f64| seconds > 0.0)?;
    Duration::try_from_secs_f64(seconds.min(1e8)).ok()
}
