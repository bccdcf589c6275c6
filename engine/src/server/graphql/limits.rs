//! How large a GraphQL query may be.

use apollo_compiler::ExecutableDocument;
use apollo_compiler::executable::{Operation, Selection, SelectionSet};

pub(super) const MAX_TOKENS: usize = 20_000;
/// Values in one answer.
pub(super) const MAX_VALUES: usize = 500_000;
const MAX_DEPTH: usize = 12;
/// With each fragment counted wherever it is spread.
const MAX_SELECTIONS: usize = 2000;
/// The usual query for the schema has about 200 selections, and each may give all its fields.
const MAX_SCHEMAS: usize = 3;

#[derive(Default)]
struct Tally {
    selections: usize,
    schemas: usize,
}

/// `depth` is `None` within the schema, whose clients go deep into each type.
fn visit(
    document: &ExecutableDocument,
    set: &SelectionSet,
    depth: Option<usize>,
    tally: &mut Tally,
) -> Result<(), String> {
    for selection in &set.selections {
        tally.selections += 1;
        let (inner, depth) = match selection {
            Selection::Field(field) => {
                tally.schemas += usize::from(field.name == "__schema");
                (
                    Some(&field.selection_set),
                    depth.filter(|_| !field.name.starts_with("__")).map(|own| own + 1),
                )
            }
            Selection::InlineFragment(fragment) => (Some(&fragment.selection_set), depth),
            Selection::FragmentSpread(spread) => {
                (spread.fragment_def(document).map(|own| &own.selection_set), depth)
            }
        };
        if depth > Some(MAX_DEPTH) {
            return Err(format!(
                "the query is too deep; the limit is {MAX_DEPTH} fields within each other"
            ));
        } else if tally.selections > MAX_SELECTIONS || tally.schemas > MAX_SCHEMAS {
            return Err(format!(
                "the query is too large; the limit is {MAX_SELECTIONS} fields, and {MAX_SCHEMAS} times `__schema`"
            ));
        }
        inner.map_or(Ok(()), |inner| visit(document, inner, depth, tally))?;
    }
    Ok(())
}

pub(super) fn check(document: &ExecutableDocument, operation: &Operation) -> Result<(), String> {
    visit(document, &operation.selection_set, Some(0), &mut Tally::default())
}
