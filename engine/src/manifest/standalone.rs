//! Reads rule files on their own, whether or not a manifest leads to them, so that `quadrat rules
//! check` finds syntax errors and misspelt terms in unused files too.

use super::diagnostic::{Diagnostic, Severity};
use super::files::{PropertyValue, ReadStatus, RuleFiles};
use super::plan::{Action, Asset, Plan, Role};
use super::query::Query;
use super::vocabulary::*;
use crate::rdf::prefixes::KGI;
use crate::rdf::terms::text_of;
use crate::source::Sources;
use crate::sparql::ParseOptions;
use crate::system::closest_match;
use oxigraph::model::Term;
use oxigraph::model::vocab::rdf;
use std::collections::HashSet;

/// Terms of the W3C's manifest vocabulary that quadrat ignores, but that are not misspelt.
const IGNORED_MF_TERMS: [&str; 6] =
    ["result", "requires", "notable", "status", "feature", "assumedTestBase"];

impl Plan {
    /// A plan that cannot run, since it has no roots. It has the diagnostics of the files `iris`,
    /// and an action for each of their queries whose text is not in `parsed_queries`. Those queries
    /// are parsed as rules of the main phase.
    pub async fn load_standalone(
        iris: &[String],
        parsed_queries: &HashSet<String>,
        sources: &Sources,
    ) -> Self {
        let files = RuleFiles::read_without_links(iris, sources).await;
        let mut plan = Self {
            files: files.source_files.clone(),
            diagnostics: files.diagnostics.clone(),
            ..Self::default()
        };
        for (iri, status) in &files.statuses {
            match status {
                ReadStatus::Partial(error) => plan.diagnostics.push(error.clone()),
                ReadStatus::Failed(failure) => {
                    plan.diagnostics.push(Diagnostic::new(Severity::Error, iri, &failure.message))
                }
                ReadStatus::Complete => {}
            }
        }
        let has_macros =
            files.graph.values().flatten().any(|value| value.property.as_str() == DEFINE);
        for (subject, values) in &files.graph {
            let is_rule = values.iter().any(|value| {
                let iri = vocabulary_term(value);
                iri.starts_with(MF)
                    || KGI_TERMS.contains(&&*iri) && iri != ENDPOINT
                    || QD_TERMS.contains(&&*iri)
            });
            if is_rule {
                plan.diagnostics.extend(values.iter().filter_map(misspelling_warning));
            }
            for value in
                values.iter().filter(|value| [ACTION, QUERY].contains(&value.property.as_str()))
            {
                let text = text_of(&value.term);
                // A query that may use a macro is skipped: the macros in scope depend on the
                // manifests that lead to it.
                if !value.term.is_literal()
                    || parsed_queries.contains(&*text)
                    || has_macros && text.replace("$rawEndpointUrl", "").contains('$')
                {
                    continue;
                }
                let iri =
                    if let Term::NamedNode(iri) = subject { iri.as_str() } else { &value.file.iri };
                match Query::parse(
                    value,
                    iri,
                    ParseOptions { wrap_construct: true, ..ParseOptions::default() },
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

/// The IRI of a triple's property or, for `rdf:type`, of its class.
fn vocabulary_term(value: &PropertyValue) -> String {
    if value.property == rdf::TYPE {
        text_of(&value.term).into()
    } else {
        value.property.as_str().into()
    }
}

/// A warning if the triple's term is in a namespace of the rule language and is not defined there,
/// but resembles a term that is.
fn misspelling_warning(value: &PropertyValue) -> Option<Diagnostic> {
    let iri = vocabulary_term(value);
    let vocabularies = [("mf", MF, MF_TERMS), ("kgi", KGI, KGI_TERMS), ("qd", QD, QD_TERMS)];
    let (prefix, local) = vocabularies
        .iter()
        .find_map(|(prefix, namespace, _)| Some((*prefix, iri.strip_prefix(namespace)?)))?;
    let known = vocabularies.iter().flat_map(|(prefix, namespace, terms)| {
        terms.iter().map(move |term| format!("{prefix}:{}", &term[namespace.len()..]))
    });
    let known: Vec<_> = known.collect();
    let written = format!("{prefix}:{local}");
    if known.contains(&written) || prefix == "mf" && IGNORED_MF_TERMS.contains(&local) {
        return None;
    }
    let same_name =
        known.iter().map(String::as_str).find(|term| term.ends_with(&format!(":{local}")));
    let suggestion =
        same_name.or_else(|| closest_match(&written, known.iter().map(String::as_str)))?;
    let warning = Diagnostic::new(
        Severity::Warning,
        &value.file.iri,
        format!("{written} is not a term of the rule language, and is ignored"),
    );
    Some(
        warning
            .at(&value.file, value.file.mention_offset(&iri))
            .remedy(format!("did you mean {suggestion}?")),
    )
}
