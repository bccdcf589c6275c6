//! Reads rule files whether or not a manifest leads to them, for `rules check`.

use super::diagnostic::{Diagnostic, Severity};
use super::files::{Files, Reading};
use super::query::Query;
use super::vocabulary::*;
use super::{Action, Asset, Plan, Role};
use crate::rdf::terms::text_of;
use crate::source::Sources;
use crate::sparql::Options;
use crate::system::nearest;
use oxigraph::model::Term;
use oxigraph::model::vocab::rdf;
use std::collections::HashSet;

/// Terms of the W3C's manifests that mean nothing here, and are no mistake.
const OTHER_MF_TERMS: [&str; 6] =
    ["result", "requires", "notable", "status", "feature", "assumedTestBase"];

impl Plan {
    /// The faults of the files `iris`, and an action for each of their queries that is not among
    /// those `known`, read as main rules. It has no roots.
    pub async fn survey(iris: &[String], known: &HashSet<String>, sources: &Sources) -> Self {
        let files = Files::read_only(iris, sources).await;
        let mut plan = Self {
            files: files.texts.clone(),
            diagnostics: files.diagnostics.clone(),
            ..Self::default()
        };
        for (iri, reading) in &files.readings {
            match reading {
                Reading::Part(error) => plan.diagnostics.push(error.clone()),
                Reading::Failed(failure) => {
                    plan.diagnostics.push(Diagnostic::new(Severity::Error, iri, &failure.message))
                }
                Reading::Whole => {}
            }
        }
        let has_macros =
            files.graph.values().flatten().any(|value| value.property.as_str() == DEFINE);
        for (subject, values) in &files.graph {
            let is_rule = values.iter().any(|value| {
                let iri = term_of(value);
                iri.starts_with(MF)
                    || KGI_TERMS.contains(&&*iri) && iri != ENDPOINT
                    || QD_TERMS.contains(&&*iri)
            });
            plan.diagnostics.extend(values.iter().filter(|_| is_rule).filter_map(misspelt));
            for value in
                values.iter().filter(|value| [ACTION, QUERY].contains(&value.property.as_str()))
            {
                let text = text_of(&value.term);
                // Which macros a query sees is known only from what leads to it.
                if !value.term.is_literal()
                    || known.contains(&*text)
                    || has_macros && text.replace("$rawEndpointUrl", "").contains('$')
                {
                    continue;
                }
                let iri =
                    if let Term::NamedNode(iri) = subject { iri.as_str() } else { &value.file.iri };
                match Query::parse(
                    value,
                    iri,
                    Options { wrap_construct: true, ..Options::default() },
                    &[],
                ) {
                    Ok(query) => plan.assets.push(Asset {
                        iri: iri.into(),
                        title: None,
                        required: Vec::new(),
                        role: Role::Action(Action { updates: vec![query], ..Action::default() }),
                    }),
                    Err(error) => plan.diagnostics.push(*error),
                }
            }
        }
        plan
    }
}

/// The property, or for `rdf:type` the class.
fn term_of(value: &super::files::Value) -> String {
    if value.property == rdf::TYPE {
        text_of(&value.term).into()
    } else {
        value.property.as_str().into()
    }
}

fn misspelt(value: &super::files::Value) -> Option<Diagnostic> {
    let iri = term_of(value);
    let vocabularies = [("mf", MF, MF_TERMS), ("kgi", KGI, KGI_TERMS), ("qd", QD, QD_TERMS)];
    let (prefix, local) = vocabularies
        .iter()
        .find_map(|(prefix, namespace, _)| Some((*prefix, iri.strip_prefix(namespace)?)))?;
    let known = vocabularies.iter().flat_map(|(prefix, namespace, terms)| {
        terms.iter().map(move |term| format!("{prefix}:{}", &term[namespace.len()..]))
    });
    let (known, written): (Vec<_>, _) = (known.collect(), format!("{prefix}:{local}"));
    if known.contains(&written) || prefix == "mf" && OTHER_MF_TERMS.contains(&local) {
        return None;
    }
    let same_name =
        known.iter().map(String::as_str).find(|term| term.ends_with(&format!(":{local}")));
    let near = same_name.or_else(|| nearest(&written, known.iter().map(String::as_str)))?;
    let warning = Diagnostic::new(
        Severity::Warning,
        &value.file.iri,
        format!("{written} is not a term of the rule language, and is ignored"),
    );
    Some(warning.at(&value.file, value.file.mention(&iri)).remedy(format!("did you mean {near}?")))
}
