//! Reads the files that manifests lead to, and merges them into one graph.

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

/// The properties whose values are lists of assets.
const LISTS: [&str; 7] =
    [ENTRIES, INCLUDE, REQUIRED_ASSETS, ON_SUCCESS, ON_FAILURE, FALLBACK, FINALLY];
/// Files in one phase. Only manifests that a server makes up without end get this far.
const MAX_FILES: usize = 100_000;

/// A value of a property, and the file that gives it.
pub(super) struct Value {
    pub property: NamedNode,
    pub term: Term,
    pub file: Arc<SourceFile>,
}

pub(super) enum Reading {
    Whole,
    /// It has a syntax error, and what precedes that was kept.
    Part(Diagnostic),
    Failed(Failure),
}

#[derive(Default)]
pub(super) struct Files {
    pub readings: IndexMap<String, Reading>,
    pub texts: Vec<Arc<SourceFile>>,
    pub graph: HashMap<Term, Vec<Value>>,
    /// The subjects of each file, in its order.
    pub subjects: HashMap<String, IndexSet<Term>>,
    pub diagnostics: Vec<Diagnostic>,
}

/// The IRI of the file that describes `iri`.
pub(super) fn file_of(iri: &str) -> &str {
    iri.split('#').next().unwrap_or(iri)
}

impl Files {
    pub async fn read(roots: &[String], sources: &Sources) -> Self {
        let mut files = Self::default();
        let mut wanted: IndexSet<String> = roots.iter().map(|root| file_of(root).into()).collect();
        while !wanted.is_empty() && files.readings.len() < MAX_FILES {
            files.add_all(Vec::from_iter(wanted.clone()), sources).await;
            let subjects = wanted.iter().filter_map(|iri| files.subjects.get(iri)).flatten();
            let members = subjects
                .flat_map(|subject| LISTS.map(|list| files.members(subject, list)))
                .flatten();
            wanted = (members.filter(|(member, _)| files.values(member, ACTION).next().is_none()))
                .filter_map(|(member, _)| match member {
                    Term::NamedNode(iri) if Locator::is_iri(iri.as_str()) => {
                        Some(file_of(iri.as_str()).to_owned())
                    }
                    _ => None,
                })
                .filter(|iri| !files.readings.contains_key(iri))
                .collect();
        }
        files
    }

    /// The files `iris` alone, without those that they lead to.
    pub async fn read_only(iris: &[String], sources: &Sources) -> Self {
        let mut files = Self::default();
        files.add_all(iris.to_vec(), sources).await;
        files
    }

    async fn add_all(&mut self, iris: Vec<String>, sources: &Sources) {
        let readings = stream::iter(iris.clone()).map(|iri| read_one(iri, sources)).buffered(16);
        for (iri, reading) in iris.iter().zip(readings.collect::<Vec<_>>().await) {
            self.add(iri, reading);
        }
    }

    fn add(&mut self, iri: &str, read: Result<(SourceFile, Document, bool), Failure>) {
        let (file, document, lacks_dot) = match read {
            Ok((file, document, lacks_dot)) => (Arc::new(file), document, lacks_dot),
            Err(failure) => {
                self.readings.insert(iri.into(), Reading::Failed(failure));
                return;
            }
        };
        self.texts.push(file.clone());
        if lacks_dot {
            let warning =
                Diagnostic::new(Severity::Warning, iri, "the last statement lacks its dot");
            self.diagnostics.push(
                warning.at(&file, file.text.trim_end().len()).remedy("end the file with ` .`"),
            );
        }
        let reading = document.faults().next().map_or(Reading::Whole, |fault| {
            let error = Diagnostic::new(Severity::Error, iri, &fault.message);
            let error = error
                .at(&file, fault.position.map_or(0, |position| offset_of(&file.text, position)));
            Reading::Part(error.remedy("mend the syntax; nothing after this point is read"))
        });
        self.readings.insert(iri.into(), reading);
        let subjects = self.subjects.entry(iri.into()).or_default();
        for [subject, property, term] in document.quads.triples() {
            let Term::NamedNode(property) = property else { continue };
            subjects.insert(subject.clone());
            let values = self.graph.entry(subject.clone()).or_default();
            if !values.iter().any(|known| known.term == *term && known.property == *property) {
                values.push(Value {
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
    ) -> impl Iterator<Item = &'a Value> + use<'a> {
        let values = self.graph.get(subject).into_iter().flatten();
        values.filter(move |value| value.property.as_str() == property)
    }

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
            while let Some(here) =
                cell.filter(|&here| here.as_ref() != rdf::NIL.into() && cells.insert(here))
            {
                let first = self.values(here, rdf::FIRST.as_str()).next();
                members.entry(first.map_or(here, |first| &first.term)).or_insert(&list.file);
                cell = self.values(here, rdf::REST.as_str()).next().map(|rest| &rest.term);
            }
        }
        members.into_iter().collect()
    }
}

/// The file, its triples, and whether it lacked its last dot.
async fn read_one(iri: String, sources: &Sources) -> Result<(SourceFile, Document, bool), Failure> {
    let content = sources.input(&iri).await?;
    let text = content.text()?;
    let mut document = content.parse_text(&text, Tolerance::Statements);
    let mut lacks_dot = false;
    match &document.error {
        None => {}
        Some(error) if error.is_of_syntax() => {
            let mended = content.parse_text(&format!("{text}\n."), Tolerance::Statements);
            if mended.error.is_none() {
                (document, lacks_dot) = (mended, true);
            }
        }
        Some(error) => return Err(content.failure(error)),
    }
    document.repair();
    let name = content.name();
    Ok((SourceFile { iri, name, text }, document, lacks_dot))
}
