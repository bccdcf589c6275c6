//! Builds a [`Plan`] from the merged triples of rule files. Starting at the root manifests, it
//! classifies each listed node as a manifest, an entry or an action (all called *assets*), parses
//! its queries, and reports mistakes as diagnostics.

use super::diagnostic::{Diagnostic, Severity, SourceFile};
use super::files::{PropertyValue, ReadStatus, RuleFiles, file_of};
use super::origin::QueryOrigin;
use super::plan::{Action, Asset, AssetId, Plan, Role, Test};
use super::query::Query;
use super::rule_set::Phase;
use super::vocabulary::*;
use crate::rdf::terms::text_of;
use crate::source::Sources;
use crate::sparql::{Form, Macro, ParseOptions};
use foldhash::HashMap;
use itertools::Itertools;
use oxigraph::model::{NamedNode, Term};
use oxsdatatypes::{DayTimeDuration, Decimal};
use std::sync::Arc;
use std::time::Duration;

/// How deep assets may lead to one another.
const MAX_DEPTH: usize = 200;

/// The kind of list that an asset is in, which decides what the asset is if it has no type.
#[derive(Clone, Copy, PartialEq)]
enum ListedAs {
    /// A root, or a member of `mf:include`.
    Manifest,
    /// A member of `mf:entries` or `qd:finally`.
    Entry,
    /// A member of any other list, such as `kgi:onSuccess`.
    FollowUp,
}

/// The state of a depth-first walk through the rules.
struct Builder<'a> {
    files: &'a RuleFiles,
    phase: Phase,
    plan: Plan,
    /// The assets built so far, by node and `macro_scope`. The same node is a different asset under
    /// different macros.
    ids: HashMap<(&'a Term, Option<AssetId>), AssetId>,
    /// The assets that lead to the one being built, which show cycles.
    path: Vec<(&'a Term, AssetId)>,
    /// The macros that the assets in `path` define.
    macros: Vec<Macro>,
    /// The innermost asset in `path` that defines macros.
    macro_scope: Option<AssetId>,
}

impl Plan {
    /// Reads the manifests `roots` and all the files that they lead to, and parses every query.
    /// Errors become the plan's diagnostics.
    pub async fn load(roots: &[String], phase: Phase, sources: &Sources) -> Self {
        let files = RuleFiles::read(roots, sources).await;
        tokio::task::block_in_place(|| build(&files, roots, phase))
    }
}

/// Builds the plan that starts at the manifests `roots`.
fn build(files: &RuleFiles, roots: &[String], phase: Phase) -> Plan {
    let terms: Vec<Term> = roots.iter().map(|root| NamedNode::new_unchecked(root).into()).collect();
    let mut builder = Builder {
        files,
        phase,
        plan: Plan::default(),
        ids: HashMap::default(),
        path: Vec::new(),
        macros: Vec::new(),
        macro_scope: None,
    };
    builder.plan.diagnostics.clone_from(&files.diagnostics);
    builder.plan.files.clone_from(&files.source_files);
    for (iri, status) in &files.statuses {
        let is_root = roots.iter().any(|root| file_of(root) == iri);
        match status {
            ReadStatus::Failed(failure) if is_root => {
                builder.report(Diagnostic::new(Severity::Fatal, iri, &failure.message))
            }
            ReadStatus::Partial(error) => builder.report(Diagnostic {
                severity: if is_root { Severity::Fatal } else { Severity::Error },
                ..error.clone()
            }),
            ReadStatus::Complete | ReadStatus::Failed(_) => {}
        }
    }
    for (root, iri) in terms.iter().zip(roots) {
        let manifest = builder.manifest_of(root);
        if builder.is_manifest(manifest) {
            let id = builder.asset(manifest, iri.clone(), ListedAs::Manifest, None);
            builder.plan.roots.push(id);
        } else if let Some(ReadStatus::Complete) = files.statuses.get(file_of(iri)) {
            let first_subject =
                files.subjects.get(file_of(iri)).and_then(|subjects| subjects.first());
            builder.report(match first_subject {
                Some(subject) => {
                    Diagnostic::new(Severity::Fatal, iri, "the file describes no manifest")
                        .at(&files.graph[subject][0].file, 0)
                        .remedy("add `<> a mf:Manifest ; mf:entries ( ... ) .`")
                }
                None => Diagnostic::new(
                    Severity::Warning,
                    iri,
                    format!("{iri} is empty, so it has no rules"),
                ),
            });
        }
    }
    builder.plan
}

impl<'a> Builder<'a> {
    fn report(&mut self, diagnostic: Diagnostic) {
        self.plan.diagnostics.push(diagnostic);
    }

    /// Whether `term` has any of `properties`.
    fn has(&self, term: &Term, properties: &[&str]) -> bool {
        properties.iter().any(|property| self.files.values(term, property).next().is_some())
    }

    fn is_manifest(&self, term: &Term) -> bool {
        // A node with an entry's properties is an entry, whatever its type says.
        self.has(term, &[ENTRIES, INCLUDE, FINALLY])
            || self.files.is_a(term, MANIFEST) && !self.has(term, &[ON_SUCCESS, ON_FAILURE])
    }

    /// The manifest that `term` refers to: `term` itself or, if it is a file whose only manifest
    /// has another IRI, that manifest.
    fn manifest_of(&self, term: &'a Term) -> &'a Term {
        let subjects = self.files.subjects.get(&*text_of(term)).into_iter().flatten();
        match subjects.filter(|subject| self.is_manifest(subject)).exactly_one() {
            Ok(only) if !self.is_manifest(term) => only,
            _ => term,
        }
    }

    /// Builds the assets that `subject` lists under `property`. A blank node is named after its
    /// parent, the property and its position.
    fn list(&mut self, subject: &Term, property: &'a str, listed_as: ListedAs) -> Vec<AssetId> {
        let parent =
            self.path.last().map(|&(_, id)| self.plan.assets[id].iri.clone()).unwrap_or_default();
        let list_name = property.rsplit(['#', ':']).next().unwrap_or_default();
        let members = (1..).zip(self.files.members(subject, property));
        members
            .map(|(position, (member, file))| {
                let iri = match member {
                    Term::NamedNode(iri) => iri.as_str().into(),
                    _ => format!(
                        "{parent}{}{list_name}-{position}",
                        if parent.contains('#') { "/" } else { "#" }
                    ),
                };
                let member =
                    if listed_as == ListedAs::Manifest { self.manifest_of(member) } else { member };
                self.asset(member, iri, listed_as, Some(file))
            })
            .collect()
    }

    /// Builds the asset `term` and all that it leads to, unless that has been done. `listing_file`
    /// is the file whose list names it.
    fn asset(
        &mut self,
        term: &'a Term,
        iri: String,
        listed_as: ListedAs,
        listing_file: Option<&Arc<SourceFile>>,
    ) -> AssetId {
        let at_mention = |diagnostic: Diagnostic| match listing_file {
            Some(file) => diagnostic.at(file, file.mention_offset(&text_of(term))),
            None => diagnostic,
        };
        if let Some(start) = self.path.iter().position(|&(ancestor, _)| ancestor == term) {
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
        let existing = *self.ids.entry((term, self.macro_scope)).or_insert(id);
        if existing != id {
            return existing;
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
        let required = self.list(term, REQUIRED_ASSETS, ListedAs::FollowUp);
        let outer_macro_count = self.macros.len();
        let outer_scope = self.macro_scope;
        self.define_macros(term, id);
        let (role, diagnostic) = self.role(term, &iri, listed_as);
        self.path.pop();
        self.macros.truncate(outer_macro_count);
        self.macro_scope = outer_scope;
        if let Some(diagnostic) = diagnostic {
            self.report(at_mention(diagnostic));
        }
        self.plan.assets[id].required = required;
        self.plan.assets[id].role = role;
        id
    }

    /// Brings into scope the macros that `term`, the asset `id`, defines.
    fn define_macros(&mut self, term: &Term, id: AssetId) {
        for value in self.files.values(term, DEFINE) {
            let text = text_of(&value.term);
            match Macro::parse(&text) {
                Ok(defined) => self.macros.push(defined),
                Err(error) => {
                    let error =
                        Diagnostic::new(Severity::Error, &self.plan.assets[id].iri, error.message);
                    self.report(error.at(&value.file, QueryOrigin::new(value).file_offset(0)));
                }
            }
            self.macro_scope = Some(id);
        }
    }

    /// Classifies and builds the node `term`. The caller reports the diagnostic, if there is one,
    /// at the place where the node is listed.
    fn role(
        &mut self,
        term: &'a Term,
        iri: &str,
        listed_as: ListedAs,
    ) -> (Role, Option<Diagnostic>) {
        let files = self.files;
        if self.has(term, &[ACTION]) {
            return (self.action(term, iri).map_or(Role::Broken, Role::Action), None);
        }
        if self.is_manifest(term) {
            let role = Role::Manifest {
                entries: self.list(term, ENTRIES, ListedAs::Entry),
                includes: self.list(term, INCLUDE, ListedAs::Manifest),
                finally: self.list(term, FINALLY, ListedAs::Entry),
                accepts_dump: files
                    .values(term, ACCEPTS_DUMP)
                    .any(|value| text_of(&value.term) == "true"),
            };
            return (role, None);
        }
        self.entry(term, iri, listed_as)
    }

    /// Like [`role`](Self::role), for a node that is neither an action nor a manifest.
    fn entry(
        &mut self,
        term: &'a Term,
        iri: &str,
        listed_as: ListedAs,
    ) -> (Role, Option<Diagnostic>) {
        let files = self.files;
        let diagnostic = |severity, message: String, remedy: &str| {
            Some(Diagnostic::new(severity, iri, message).remedy(remedy))
        };
        let status = term.is_named_node().then(|| files.statuses.get(file_of(iri))).flatten();
        let is_entry = listed_as == ListedAs::Entry
            || [MANIFEST_ENTRY, MANIFEST].iter().any(|class| files.is_a(term, class));
        let is_check = files.is_a(term, CHECK);
        let has_test = is_check || files.is_a(term, TEST_QUERY);
        let missing = match status {
            Some(ReadStatus::Failed(failure)) if !has_test && failure.is_not_found() => {
                let effect = if is_entry {
                    "so the entry has no test, and passes"
                } else {
                    "so it is skipped"
                };
                diagnostic(
                    Severity::Missing,
                    format!("{}, {effect}", failure.message),
                    "create the file, or correct its name",
                )
            }
            // The file may hold a test, so neither of the entry's lists can be chosen.
            Some(ReadStatus::Failed(failure)) if !has_test => {
                return (
                    Role::Broken,
                    diagnostic(
                        Severity::Error,
                        format!("{iri}: {failure}"),
                        "check the address, or use `--map`",
                    ),
                );
            }
            Some(ReadStatus::Partial(_))
                if !self.has(term, &[QUERY]) && !files.is_a(term, DUMMY_TEST) =>
            {
                return (Role::Broken, None);
            }
            _ => None,
        };
        if !is_entry && !is_check {
            let (class, verb) = if listed_as == ListedAs::Manifest {
                ("mf:Manifest", "included")
            } else {
                ("mf:ManifestEntry", "listed")
            };
            let untyped = || {
                diagnostic(
                    Severity::Warning,
                    format!("{iri} is {verb} but not typed, so it is skipped"),
                    &format!("type it `{class}`"),
                )
            };
            return (Role::Broken, missing.or_else(untyped));
        }
        let queries = files.values(term, QUERY).filter(|_| has_test);
        let queries =
            queries.filter_map(|text| self.query(text, iri, ParseOptions::default())).collect_vec();
        let on_success = self.list(term, ON_SUCCESS, ListedAs::FollowUp);
        let on_failure = self.list(term, ON_FAILURE, ListedAs::FollowUp);
        let has_query = self.has(term, &[QUERY]);
        if has_test && !has_query {
            let message = format!("the test {iri} has no query");
            return (Role::Broken, diagnostic(Severity::Error, message, "give it a `kgi:query`"));
        } else if has_test && queries.is_empty() {
            // Each query's syntax error has been reported.
            return (Role::Broken, None);
        }
        let ignored_query = if has_query && !has_test && !files.is_a(term, DUMMY_TEST) {
            let message = format!("{iri} has a query, which is ignored");
            diagnostic(Severity::Warning, message, "type it `kgi:TestQuery`")
        } else {
            None
        };
        let descriptions = files
            .values(term, DESCRIPTION)
            .map(|value| text_of(&value.term).into_owned())
            .collect();
        let test = has_test.then_some(Test { queries, is_check, descriptions });
        (Role::Entry { test, on_success, on_failure }, missing.or(ignored_query))
    }

    /// Builds an action. `None`, after reporting an error, if one of its updates is invalid.
    fn action(&mut self, term: &'a Term, iri: &str) -> Option<Action> {
        let positive = |text: &str| text.trim().parse().ok().filter(|&number: &usize| number > 0);
        let mut action = Action {
            endpoint: self
                .setting(term, ENDPOINT, iri, "an IRI", |text| NamedNode::new(text.trim()).ok()),
            timeout: self.setting(
                term,
                TIMEOUT,
                iri,
                "a duration such as \"PT120S\"",
                parse_duration,
            ),
            page_size: self.setting(
                term,
                RECOMMENDED_PAGINATION,
                iri,
                "a whole number above 0",
                positive,
            ),
            batch_size: self.setting(term, BATCH_SIZE, iri, "a whole number above 0", positive),
            fallback: self.list(term, FALLBACK, ListedAs::FollowUp),
            updates: Vec::new(),
        };
        let options = ParseOptions {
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

    /// The parsed value of an action's `property`. An invalid value is reported, with a description
    /// of what is `expected`, and ignored.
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
            self.report(warning.at(&value.file, value.file.mention_offset(property)));
        }
        parsed
    }

    /// Parses a query with the macros in scope. `None` after reporting an error.
    fn query(
        &mut self,
        value: &PropertyValue,
        iri: &str,
        options: ParseOptions<'_>,
    ) -> Option<Query> {
        Query::parse(value, iri, options, &self.macros).map_err(|error| self.report(*error)).ok()
    }
}

/// Parses a positive ISO 8601 duration, or a number of seconds.
fn parse_duration(text: &str) -> Option<Duration> {
    let text = text.trim().to_ascii_uppercase();
    let seconds = text
        .parse::<DayTimeDuration>()
        .map(DayTimeDuration::as_seconds)
        .or_else(|_| text.parse::<Decimal>());
    let seconds = seconds.ok()?.to_string().parse().ok().filter(|&seconds: &f64| seconds > 0.0)?;
    Duration::try_from_secs_f64(seconds.min(1e8)).ok()
}
