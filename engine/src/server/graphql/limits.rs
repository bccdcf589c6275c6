//! Limits the size of a GraphQL query and of its response, so that one request cannot exhaust the
//! server.

use apollo_compiler::ExecutableDocument;
use apollo_compiler::executable::{Operation, Selection, SelectionSet};

pub(super) const MAX_TOKENS: usize = 20_000;
/// The most values in one response.
pub(super) const MAX_VALUES: usize = 500_000;
const MAX_DEPTH: usize = 12;
/// The most selections in a query, with each fragment counted wherever it is spread.
const MAX_SELECTIONS: usize = 2000;
/// The most uses of `__schema`. The standard introspection query has about 200 selections, and each
/// may return all the schema's fields.
const MAX_SCHEMA_FIELDS: usize = 3;

#[derive(Default)]
struct SelectionCounts {
    selections: usize,
    schema_fields: usize,
}

/// Adds the selections of `set` to `counts`, and fails at the first limit that is exceeded. `depth`
/// is `None` within an introspection field, since clients nest those deeply.
fn visit(
    document: &ExecutableDocument,
    set: &SelectionSet,
    depth: Option<usize>,
    counts: &mut SelectionCounts,
) -> Result<(), String> {
    for selection in &set.selections {
        counts.selections += 1;
        let (inner, depth) = match selection {
            Selection::Field(field) => {
                counts.schema_fields += usize::from(field.name == "__schema");
                (
                    Some(&field.selection_set),
                    depth.filter(|_| !field.name.starts_with("__")).map(|depth| depth + 1),
                )
            }
            Selection::InlineFragment(fragment) => (Some(&fragment.selection_set), depth),
            Selection::FragmentSpread(spread) => {
                (spread.fragment_def(document).map(|fragment| &fragment.selection_set), depth)
            }
        };
        if depth > Some(MAX_DEPTH) {
            return Err(format!(
                "the query is too deep; the limit is {MAX_DEPTH} fields within each other"
            ));
        } else if counts.selections > MAX_SELECTIONS || counts.schema_fields > MAX_SCHEMA_FIELDS {
            return Err(format!(
                "the query is too large; the limit is {MAX_SELECTIONS} fields, and {MAX_SCHEMA_FIELDS} times `__schema`"
            ));
        }
        inner.map_or(Ok(()), |inner| visit(document, inner, depth, counts))?;
    }
    Ok(())
}

/// Fails with the reason if `operation` is too deep or too large.
pub(super) fn check(document: &ExecutableDocument, operation: &Operation) -> Result<(), String> {
    visit(document, &operation.selection_set, Some(0), &mut SelectionCounts::default())
}
