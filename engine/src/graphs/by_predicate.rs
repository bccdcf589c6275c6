//! Decides whether a query for triples is sent to an endpoint whole, or once for each predicate.
//! `mirror` and `river` both split large results this way, since a server sorts all that a query
//! matches for each page of it.

use crate::rdf::terms::is_well_formed;
use crate::source::{Failure, Select, Source};
use itertools::Itertools;
use oxigraph::model::{NamedNode, Variable};

/// A result with more rows is asked for one predicate at a time.
const MAX_ROWS_AT_ONCE: u64 = 100_000;

/// The query that counts the rows of `select`.
pub fn count_query(select: &Select) -> Select {
    let body = format!("SELECT (COUNT(*) AS ?quadrat_total) {}", select.group());
    Select {
        prologue: select.prologue.clone(),
        at_most: Some(1),
        always_has_row: true,
        ..Select::new(body, &["quadrat_total"], false)
    }
}

/// The values of `predicate` in the result of `select`, which has `row_count` rows, in a fixed order.
/// `None` if the result is to be fetched whole: it is small, or no query could name one of them.
pub async fn predicates_to_split_by(
    source: &Source,
    select: &Select,
    predicate: &Variable,
    row_count: u64,
) -> Result<Option<Vec<NamedNode>>, Failure> {
    if row_count <= MAX_ROWS_AT_ONCE {
        return Ok(None);
    }
    let listing = Select {
        prologue: select.prologue.clone(),
        verify_by_count: select.verify_by_count,
        ..Select::new(select.body.clone(), &[predicate.as_str()], true)
    };
    let values = source.select(&listing).await?.rows.into_iter().flatten();
    let iris = values
        .sorted_by_cached_key(|value| value.as_ref().map(ToString::to_string))
        .map(|value| value.filter(|value| is_well_formed(value))?.try_into().ok());
    Ok(iris.collect::<Option<Vec<_>>>().filter(|iris| !iris.is_empty()))
}
