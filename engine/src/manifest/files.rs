//! Reads rule files, starting at the root manifests and following their lists to further files, and
//! merges their triples into one graph. Each triple remembers its file, for diagnostics. A plan is
//! built from the result.

use super::diagnostic::{Diagnostic, Severity, SourceFile};
use super::vocabulary::{
    ACTION, ENTRIES, FALLBACK, FINALLY, INCLUDE, ON_FAILURE, ON_SUCCESS, REQUIRED_ASSETS,
};
use crate::rdf::read::{Document, Tolerance, offset_of};
use crate::source::{Failure, Locator, Sources};
use foldhash::HashMap;
use futures::{StreamExt, stream};
use indexmap::{IndexMap, IndexSet};
use oxigraph::model::vocab::rdf;
use oxigraph::model::{NamedNode, Term};
use std::sync::Arc;

/// The properties whose values are lists of assets: manifests, entries or actions.
const LIST_PROPERTIES: [&str; 7] =
    [ENTRIES, INCLUDE, REQUIRED_ASSETS, ON_SUCCESS, ON_FAILURE, FALLBACK, FINALLY];
/// The limit on files in one phase. Only a server that generates manifests without end reaches it.
const MAX_FILES: usize = 100_000;

/// The property and object of a triple, and the file that states it.
pub(super) struct PropertyValue {
    pub property: NamedNode,
    pub term: Term,
    pub file: Arc<SourceFile>,
}

/// How much of a rule file could be read.
pub(super) enum ReadStatus {
    Complete,
    /// The file has a syntax error. The triples before it were kept.
    Partial(Diagnostic),
    /// The file could not be fetched or decoded.
    Failed(Failure),
}

/// The merged content of some rule files.
#[derive(Default)]
pub(super) struct RuleFiles {
    /// The status of each file that was tried, by IRI.
    pub statuses: IndexMap<String, ReadStatus>,
    /// The text of each file that could be fetched.
    pub source_files: Vec<Arc<SourceFile>>,
    /// The triples of all files, by subject.
    pub graph: HashMap<Term, Vec<PropertyValue>>,
    /// For each file's IRI, its subjects in their order in the file.
    pub subjects: HashMap<String, IndexSet<Term>>,
    /// Warnings from parsing. Errors are in `statuses`.
    pub diagnostics: Vec<Diagnostic>,
}

/// One rule file and its triples.
struct ParsedFile {
    file: SourceFile,
    document: Document,
    /// Whether the file parsed only after a final dot was added.
    lacks_dot: bool,
}

/// The IRI of the file that describes `iri`.
pub(super) fn file_of(iri: &str) -> &str {
    iri.split('#').next().unwrap_or(iri)
}

impl RuleFiles {
    /// Reads the files of `roots`, and all the files that their lists lead to.
    pub async fn read(roots: &[String], sources: &Sources) -> Self {
        let mut files = Self::default();
        let mut wanted: IndexSet<String> = roots.iter().map(|root| file_of(root).into()).collect();
        while !wanted.is_empty() && files.statuses.len() < MAX_FILES {
            files.add_all(Vec::from_iter(wanted.clone()), sources).await;
            let subjects = wanted.iter().filter_map(|iri| files.subjects.get(iri)).flatten();
            let members = subjects
                .flat_map(|subject| LIST_PROPERTIES.map(|list| files.members(subject, list)))
                .flatten();
            // An action that is already described needs no file of its own.
            wanted = (members.filter(|(member, _)| files.values(member, ACTION).next().is_none()))
                .filter_map(|(member, _)| match member {
                    Term::NamedNode(iri) if Locator::is_iri(iri.as_str()) => {
                        Some(file_of(iri.as_str()).to_owned())
                    }
                    _ => None,
                })
                .filter(|iri| !files.statuses.contains_key(iri))
                .collect();
        }
        files
    }

    /// Reads the files `iris`, but not the files that they lead to.
    pub async fn read_without_links(iris: &[String], sources: &Sources) -> Self {
        let mut files = Self::default();
        files.add_all(iris.to_vec(), sources).await;
        files
    }

    /// Reads the files `iris` concurrently, and adds them in order.
    async fn add_all(&mut self, iris: Vec<String>, sources: &Sources) {
        let results = stream::iter(iris.clone()).map(|iri| parse_file(iri, sources)).buffered(16);
        for (iri, result) in iris.iter().zip(results.collect::<Vec<_>>().await) {
            self.add(iri, result);
        }
    }

    /// Records the status of the file `iri`, and merges its triples into the graph.
    fn add(&mut self, iri: &str, result: Result<ParsedFile, Failure>) {
        let (file, document, lacks_dot) = match result {
            Ok(ParsedFile { file, document, lacks_dot }) => (Arc::new(file), document, lacks_dot),
            Err(failure) => {
                self.statuses.insert(iri.into(), ReadStatus::Failed(failure));
                return;
            }
        };
        self.source_files.push(file.clone());
        if lacks_dot {
            let warning =
                Diagnostic::new(Severity::Warning, iri, "the last statement lacks its dot");
            self.diagnostics.push(
                warning.at(&file, file.text.trim_end().len()).remedy("end the file with ` .`"),
            );
        }
        let status = document.faults().next().map_or(ReadStatus::Complete, |fault| {
            let error = Diagnostic::new(Severity::Error, iri, &fault.message);
            let error = error
                .at(&file, fault.position.map_or(0, |position| offset_of(&file.text, position)));
            ReadStatus::Partial(error.remedy("repair the syntax; nothing after this point is read"))
        });
        self.statuses.insert(iri.into(), status);
        let subjects = self.subjects.entry(iri.into()).or_default();
        for [subject, property, term] in document.quads.triples() {
            let Term::NamedNode(property) = property else { continue };
            subjects.insert(subject.clone());
            let values = self.graph.entry(subject.clone()).or_default();
            if !values.iter().any(|earlier| earlier.term == *term && earlier.property == *property)
            {
                values.push(PropertyValue {
                    property: property.clone(),
                    term: term.clone(),
                    file: file.clone(),
                });
            }
        }
    }

    pub fn values<'a>(
        &'a self,
        subject: &Term,
        property: &'a str,
    ) -> impl Iterator<Item = &'a PropertyValue> + use<'a> {
        let values = self.graph.get(subject).into_iter().flatten();
        values.filter(move |value| value.property.as_str() == property)
    }

    /// Whether `subject` has the `rdf:type` `class`.
    pub fn is_a(&self, subject: &Term, class: &str) -> bool {
        self.values(subject, rdf::TYPE.as_str()).any(|value| {
            value.term.as_ref() == oxigraph::model::NamedNodeRef::new_unchecked(class).into()
        })
    }

    /// The members of all the lists that `subject` has for `property`, each once, with the file
    /// that lists it. A value that is not a list is a list of one.
    pub fn members<'a>(
        &'a self,
        subject: &Term,
        property: &'a str,
    ) -> Vec<(&'a Term, &'a Arc<SourceFile>)> {
        let mut members = IndexMap::new();
        for list in self.values(subject, property) {
            let mut cells = IndexSet::new();
            let mut cell = Some(&list.term);
            while let Some(node) =
                cell.filter(|&node| node.as_ref() != rdf::NIL.into() && cells.insert(node))
            {
                let first = self.values(node, rdf::FIRST.as_str()).next();
                members.entry(first.map_or(node, |first| &first.term)).or_insert(&list.file);
                cell = self.values(node, rdf::REST.as_str()).next().map(|rest| &rest.term);
            }
        }
        members.into_iter().collect()
    }
}

/// Fetches and parses a rule file. A syntax error is left in the document, and is no failure.
async fn parse_file(iri: String, sources: &Sources) -> Result<ParsedFile, Failure> {
    let content = sources.fetch_input(&iri).await?;
    let text = content.text()?;
    let mut document = content.parse_text(&text, Tolerance::Statements);
    let mut lacks_dot = false;
    match &document.error {
        None => {}
        Some(error) if error.is_syntax_error() => {
            let repaired = content.parse_text(&format!("{text}\n."), Tolerance::Statements);
            if repaired.error.is_none() {
                document = repaired;
                lacks_dot = true;
            }
        }
        Some(error) => return Err(content.failure(error)),
    }
    document.repair();
    let name = content.name();
    Ok(ParsedFile { file: SourceFile { iri, name, text }, document, lacks_dot })
}
