//! A statement, and the place in a rule file where it is written.

use super::diagnostic::{Diagnostic, Origin, Severity};
use super::files::Value;
use crate::rdf::terms::text_of;
use crate::sparql::{Macro, Options, Statement, expand, undefined_macro};

/// A test's query or an action's update.
#[derive(Debug)]
pub struct Query {
    pub statement: Statement,
    origin: Origin,
}

impl Query {
    /// Parses `value`, a query of the asset `iri`.
    pub(super) fn parse(
        value: &Value,
        iri: &str,
        options: Options<'_>,
        macros: &[Macro],
    ) -> Result<Self, Box<Diagnostic>> {
        let (text, origin) = (text_of(&value.term), Origin::new(value));
        if !value.term.is_literal() {
            let error = Diagnostic::new(
                Severity::Error,
                iri,
                format!("{} is not a query, which has to be a string", value.term),
            );
            return Err(error.at(&value.file, value.file.mention(&text)).into());
        }
        let parsed = expand(&text, macros).and_then(|expanded| {
            Statement::parse(&expanded, Options { base: Some(&value.file.iri), ..options }).map_err(
                |error| {
                    let mut error = undefined_macro(&expanded, macros).unwrap_or(error);
                    error.offset = origin.unexpanded(&expanded, error.offset);
                    error
                },
            )
        });
        match parsed {
            Ok(statement) => Ok(Self { statement, origin }),
            Err(error) => {
                let remedy = error
                    .remedy
                    .unwrap_or_else(|| "mend the SPARQL; until then this query is skipped".into());
                Err(Diagnostic::new(Severity::Error, iri, error.message)
                    .remedy(remedy)
                    .at(&value.file, origin.offset(error.offset))
                    .into())
            }
        }
    }

    /// Places `diagnostic` where the query first has `text`, in any letter case, or at its start.
    pub fn locate_text(&self, diagnostic: Diagnostic, text: &str) -> Diagnostic {
        diagnostic.at(&self.origin.file, self.origin.offset(self.origin.find(text)))
    }
}
