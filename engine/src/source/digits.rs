//! Gets floats and doubles whole from Virtuoso, which writes only six of their digits into an answer.

use super::endpoint::Endpoint;
use super::failure::Failure;
use super::paging;
use super::select::{Drain, Select, Selected};
use crate::rdf::Row;
use crate::rdf::terms::text_of;
use itertools::Itertools;
use oxigraph::model::vocab::xsd;
use oxigraph::model::{Literal, Term, Variable};
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

fn float(term: &Option<Term>) -> Option<&Literal> {
    match term {
        Some(Term::Literal(own)) if [xsd::FLOAT, xsd::DOUBLE].contains(&own.datatype()) => {
            Some(own)
        }
        _ => None,
    }
}

/// `rounded` with the value that `STR` gave for it, if that is another.
fn restored(rounded: &Literal, text: &str) -> Option<Term> {
    let text = match rounded.datatype() == xsd::FLOAT {
        true => text
            .parse::<f32>()
            .ok()
            .filter(|&own| own.is_finite() && Ok(own) != rounded.value().parse())
            .map(|own| format!("{own:?}")),
        false => text
            .parse::<f64>()
            .ok()
            .filter(|&own| own.is_finite() && Ok(own) != rounded.value().parse())
            .map(|_| text.into()),
    };
    Some(Literal::new_typed_literal(text?, rounded.datatype()).into())
}

/// A row whose last cells are the texts of `columns`, without those.
fn mended(row: &[Option<Term>], columns: &[usize]) -> Row {
    let Some((row, texts)) = row.len().checked_sub(columns.len()).map(|own| row.split_at(own))
    else {
        return Row::new();
    };
    let mut row = row.to_vec();
    for (&column, text) in columns.iter().zip(texts) {
        if let Some(whole) = float(&row[column])
            .zip(text.as_ref())
            .and_then(|(own, text)| restored(own, &text_of(text)))
        {
            row[column] = Some(whole);
        }
    }
    row
}

/// An answer that turns out to have such numbers is asked for again, with their texts.
pub(super) async fn select(endpoint: &Endpoint, select: &Select) -> Result<Selected, Failure> {
    let columns = Arc::new(Mutex::new(BTreeSet::new()));
    let shared = columns.clone();
    let is_sound = move |row: &[Option<Term>]| {
        let mut floats = row.iter().positions(|term| float(term).is_some()).peekable();
        let is_sound = floats.peek().is_none();
        shared.lock().unwrap_or_else(PoisonError::into_inner).extend(floats);
        is_sound
    };
    let check = is_sound.clone();
    let only_sound = |Drain(take)| {
        Drain(Arc::new(move |row| {
            if check(row) {
                take(row)
            }
        }))
    };
    let first = paging::select(
        endpoint,
        &Select { drain: select.drain.clone().map(only_sound), ..select.clone() },
    )
    .await?;
    first.rows.iter().for_each(|row| _ = is_sound(row));
    let columns =
        columns.lock().unwrap_or_else(PoisonError::into_inner).iter().copied().collect_vec();
    if columns.is_empty() {
        return Ok(first);
    }
    drop(first);

    let mut again = Select { body: format!("{{ {}\n}}", select.body), ..select.clone() };
    for &column in &columns {
        let (value, text) = (
            &select.variables[column],
            Variable::new_unchecked(format!("quadrat_digits_{column}")),
        );
        again.body += &format!(" BIND(IF(isNumeric({value}), STR({value}), \"\") AS {text})");
        again.variables.push(text);
    }
    let own = columns.clone();
    again.drain =
        again.drain.map(|Drain(take)| Drain(Arc::new(move |row| take(&mended(row, &own)))));
    let mut selected = paging::select(endpoint, &again).await?;
    selected.rows.iter_mut().for_each(|row| *row = mended(row, &columns));
    Ok(selected)
}
