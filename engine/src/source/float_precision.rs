//! Gets floats and doubles with all their digits from Virtuoso, which writes only six into a
//! response. `STR` gives them all, so a query whose result has such numbers is sent again with an
//! extra `STR` column for each column that has them.

use super::endpoint::Endpoint;
use super::failure::Failure;
use super::paging;
use super::select::{RowSink, Select, SelectResult};
use crate::rdf::Row;
use crate::rdf::terms::text_of;
use itertools::Itertools;
use oxigraph::model::vocab::xsd;
use oxigraph::model::{Literal, Term, Variable};
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

/// The literal in `cell`, if it is an `xsd:float` or an `xsd:double`.
fn as_float(cell: &Option<Term>) -> Option<&Literal> {
    match cell {
        Some(Term::Literal(literal)) if [xsd::FLOAT, xsd::DOUBLE].contains(&literal.datatype()) => {
            Some(literal)
        }
        _ => None,
    }
}

/// `rounded` with the value in `text`, which `STR` gave for it. `None` if that is the same value,
/// or not a finite number.
fn restored(rounded: &Literal, text: &str) -> Option<Term> {
    let text = match rounded.datatype() == xsd::FLOAT {
        true => text
            .parse::<f32>()
            .ok()
            .filter(|&number| number.is_finite() && Ok(number) != rounded.value().parse())
            .map(|number| format!("{number:?}")),
        false => text
            .parse::<f64>()
            .ok()
            .filter(|&number| number.is_finite() && Ok(number) != rounded.value().parse())
            .map(|_| text.into()),
    };
    Some(Literal::new_typed_literal(text?, rounded.datatype()).into())
}

/// Replaces the rounded floats in `columns` by their exact values. `row` ends with one `STR` cell
/// for each of `columns`, and those cells are removed.
fn with_exact_floats(row: &[Option<Term>], columns: &[usize]) -> Row {
    let Some(width) = row.len().checked_sub(columns.len()) else {
        return Row::new();
    };
    let (cells, texts) = row.split_at(width);
    let mut row = cells.to_vec();
    for (&column, text) in columns.iter().zip(texts) {
        if let (Some(rounded), Some(text)) = (as_float(&row[column]), text)
            && let Some(exact) = restored(rounded, &text_of(text))
        {
            row[column] = Some(exact);
        }
    }
    row
}

/// The columns in which a float has been seen. Clones share one set.
#[derive(Clone, Default)]
struct FloatColumns(Arc<Mutex<BTreeSet<usize>>>);

impl FloatColumns {
    /// Adds the columns in which `row` has a float, and returns whether there are any.
    fn observe(&self, row: &[Option<Term>]) -> bool {
        let mut columns = row.iter().positions(|cell| as_float(cell).is_some()).peekable();
        let has_float = columns.peek().is_some();
        self.0.lock().unwrap_or_else(PoisonError::into_inner).extend(columns);
        has_float
    }

    fn to_vec(&self) -> Vec<usize> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).iter().copied().collect()
    }
}

/// The complete result of `select`, with exact floats.
pub(super) async fn select(endpoint: &Endpoint, select: &Select) -> Result<SelectResult, Failure> {
    let float_columns = FloatColumns::default();
    // The sink must not get rounded floats. It gets their rows from the second query.
    let sink_without_floats = select.sink.clone().map(|RowSink(sink)| {
        let float_columns = float_columns.clone();
        RowSink(Arc::new(move |row| {
            if !float_columns.observe(row) {
                sink(row)
            }
        }))
    });
    let first =
        paging::select(endpoint, &Select { sink: sink_without_floats, ..select.clone() }).await?;
    for row in &first.rows {
        float_columns.observe(row);
    }
    let columns = float_columns.to_vec();
    if columns.is_empty() {
        return Ok(first);
    }
    drop(first);

    let mut with_texts = Select { body: format!("{{ {}\n}}", select.body), ..select.clone() };
    for &column in &columns {
        let value = &select.variables[column];
        let text = Variable::new_unchecked(format!("quadrat_digits_{column}"));
        with_texts.body += &format!(" BIND(IF(isNumeric({value}), STR({value}), \"\") AS {text})");
        with_texts.variables.push(text);
    }
    with_texts.sink = with_texts.sink.map(|RowSink(sink)| {
        let columns = columns.clone();
        RowSink(Arc::new(move |row| sink(&with_exact_floats(row, &columns))))
    });
    let mut selected = paging::select(endpoint, &with_texts).await?;
    for row in &mut selected.rows {
        *row = with_exact_floats(row, &columns);
    }
    Ok(selected)
}
