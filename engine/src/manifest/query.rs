//! Parses one SPARQL query or update of a rule, and remembers where in its rule file it is written,
//! for diagnostics.

use super::diagnostic::{Diagnostic, Severity};
use super::files::PropertyValue;
use super::origin::QueryOrigin;
use crate::rdf::terms::text_of;
use crate::sparql::{Macro, ParseOptions, Statement, expand_macros, undefined_macro};

/// A test's query or an action's update.
#[derive(Debug)]
pub struct Query {
    pub statement: Statement,
    origin: QueryOrigin,
}

impl Query {
    /// Expands the `macros` in `value` and parses it. `iri` names the rule that the query belongs
    /// to.
    pub(super) fn parse(
        value: &PropertyValue,
        iri: &str,
        options: ParseOptions<'_>,
        macros: &[Macro],
    ) -> Result<Self, Box<Diagnostic>> {
        let text = text_of(&value.term);
        let origin = QueryOrigin::new(value);
        if !value.term.is_literal() {
            let error = Diagnostic::new(
                Severity::Error,
                iri,
                format!("{} is not a query, which has to be a string", value.term),
            );
            return Err(error.at(&value.file, value.file.mention_offset(&text)).into());
        }
        let parsed = expand_macros(&text, macros).and_then(|expanded| {
            Statement::parse(&expanded, ParseOptions { base: Some(&value.file.iri), ..options })
                .map_err(|error| {
                    let mut error = undefined_macro(&expanded, macros).unwrap_or(error);
                    error.offset = origin.offset_before_expansion(&expanded, error.offset);
                    error
                })
        });
        match parsed {
            Ok(statement) => Ok(Self { statement, origin }),
            Err(error) => {
                let remedy = error.remedy.unwrap_or_else(|| {
                    "repair the SPARQL; until then this query is skipped".into()
                });
                Err(Diagnostic::new(Severity::Error, iri, error.message)
                    .remedy(remedy)
                    .at(&value.file, origin.file_offset(error.offset))
                    .into())
            }
        }
    }

    /// Positions `diagnostic` at the first occurrence of `text` in the query, in any letter case.
    /// If `text` is empty or absent, the position is the query's start, after its prefixes.
    pub fn locate_text(&self, diagnostic: Diagnostic, text: &str) -> Diagnostic {
        diagnostic.at(&self.origin.file, self.origin.file_offset(self.origin.find(text)))
    }
}
