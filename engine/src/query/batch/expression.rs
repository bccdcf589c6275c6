//! Computes a plan's functions for a batch of rows, once for each distinct input.

use super::limits::Interruption;
use super::plan::{Function, Slot, UNBOUND};
use super::terms::Terms;
use crate::query::error::EvaluationError;
use crate::rdf::encoding::{self, SIMPLE_LITERAL, TAGGED_LITERAL, TYPED_LITERAL};
use crate::rdf::{Id, Rows};
use crate::sparql::algebra::Node;
use foldhash::HashMap;
use indexmap::IndexSet;
use itertools::Itertools;
use oxigraph::model::vocab::{rdf, xsd};
use oxigraph::model::{Literal, NamedNode, Term, Variable};
use spargebra::algebra::Expression;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{PoisonError, RwLock};

/// Evaluates an expression for each of some rows. `None` is an error in that row.
pub(in crate::query) type EvaluateExpression<'a> =
    dyn Fn(&Expression, Rows) -> Result<Vec<Option<Term>>, EvaluationError> + Sync + 'a;

/// The ids of a function's inputs, the last one in the lowest bits.
type Inputs = u128;

/// The values of a function that have been computed. Its size is bounded, so it may forget some.
enum Memo {
    /// For a function of one term. An entry is found by the low bits of the input, and holds the
    /// input plus one in its high half and the value in its low half. It is 0 while it is empty.
    OneInput(Vec<AtomicU64>),
    SeveralInputs {
        values: RwLock<HashMap<Inputs, Id>>,
        max_entries: usize,
    },
}

/// A function of a plan, with its remembered values. All threads share it.
pub(super) struct MemoizedFunction<'a> {
    function: &'a Function,
    memo: Memo,
}

impl<'a> MemoizedFunction<'a> {
    pub fn new(function: &'a Function, terms: &Terms, max_bytes: usize) -> Self {
        let has_one_input = match function {
            Function::Expression(expression) => {
                Node::Expression(expression).mentioned_variables().iter().unique().count() == 1
            }
            Function::Lang | Function::Datatype => true,
        };
        let memo = if has_one_input {
            let entries = (terms.store.terms().count() as usize + 1024).min(max_bytes / 8);
            // Zeroed memory costs nothing until it is written to.
            Memo::OneInput(bytemuck::zeroed_vec(entries.next_power_of_two()))
        } else {
            Memo::SeveralInputs { values: RwLock::default(), max_entries: max_bytes / 256 }
        };
        Self { function, memo }
    }

    /// Sets the slot `to` of each of `rows`, which are `width` slots long, from its `inputs`.
    pub fn apply(
        &self,
        rows: &mut [Id],
        width: usize,
        (inputs, to): (&[Slot], Slot),
        terms: &Terms,
        evaluate: &EvaluateExpression<'_>,
    ) -> Result<(), Interruption> {
        let inputs_of = |row: &[Id]| {
            inputs.iter().fold(0, |packed: Inputs, &slot| packed << 32 | Inputs::from(row[slot]))
        };
        let mut missing = IndexSet::<Inputs, foldhash::fast::RandomState>::default();
        // The rows that wait for a value, each with the index of its inputs in `missing`.
        let mut waiting = Vec::new();
        let mut fill = |remembered: &dyn Fn(Inputs) -> Option<Id>| {
            let mut last = None;
            for (index, row) in rows.chunks_exact_mut(width).enumerate() {
                let inputs = inputs_of(row);
                last = last
                    .filter(|&(last_inputs, _)| last_inputs == inputs)
                    .or_else(|| Some((inputs, remembered(inputs)?)));
                match last {
                    Some((_, value)) => row[to] = value,
                    None => waiting.push((index, missing.insert_full(inputs).0)),
                }
            }
        };
        match &self.memo {
            Memo::OneInput(entries) => fill(&|input| {
                let entry = entries[input as usize & (entries.len() - 1)].load(Relaxed);
                (entry >> 32 == input as u64 + 1).then_some(entry as Id)
            }),
            Memo::SeveralInputs { values, .. } => {
                let values = values.read().unwrap_or_else(PoisonError::into_inner);
                fill(&|inputs| values.get(&inputs).copied());
            }
        }
        if missing.is_empty() {
            return Ok(());
        }
        let values = self.compute(missing.iter().copied(), inputs.len(), terms, evaluate)?;
        for (row, index) in waiting {
            rows[row * width + to] = values[index];
        }
        self.remember(missing.into_iter().zip(values));
        Ok(())
    }

    fn remember(&self, computed: impl Iterator<Item = (Inputs, Id)>) {
        match &self.memo {
            Memo::OneInput(entries) => {
                for (input, value) in computed.filter(|&(input, _)| input != UNBOUND.into()) {
                    let entry = (input as u64 + 1) << 32 | u64::from(value);
                    entries[input as usize & (entries.len() - 1)].store(entry, Relaxed);
                }
            }
            Memo::SeveralInputs { values, max_entries } => {
                let mut values = values.write().unwrap_or_else(PoisonError::into_inner);
                if values.len() > *max_entries {
                    values.clear();
                }
                values.extend(computed);
            }
        }
    }

    fn compute(
        &self,
        inputs: impl Iterator<Item = Inputs>,
        arity: usize,
        terms: &Terms,
        evaluate: &EvaluateExpression<'_>,
    ) -> Result<Vec<Id>, Interruption> {
        let Function::Expression(expression) = self.function else {
            return Ok(self.accessor_values(inputs.map(|input| input as Id), terms));
        };
        let row = |inputs: Inputs| {
            (0..arity).rev().map(|position| terms.term((inputs >> (32 * position)) as Id)).collect()
        };
        let variables =
            (0..arity).map(|number| Variable::new_unchecked(number.to_string())).collect();
        let values = evaluate(expression, Rows { variables, rows: inputs.map(row).collect() })?;
        let mut ids = HashMap::default();
        let id_of = |value: Option<Term>| {
            *ids.entry(value).or_insert_with_key(|value| {
                value.clone().map_or(UNBOUND, |term| terms.intern(term))
            })
        };
        Ok(values.into_iter().map(id_of).collect())
    }

    /// The values of `LANG` or `DATATYPE`, which a literal's encoding holds.
    fn accessor_values(&self, inputs: impl Iterator<Item = Id>, terms: &Terms) -> Vec<Id> {
        let value_of = |kind: u8, qualifier: &str| -> Option<Term> {
            Some(match (self.function, kind) {
                (Function::Lang, TAGGED_LITERAL) => {
                    Literal::from(qualifier.to_ascii_lowercase()).into()
                }
                (Function::Lang, SIMPLE_LITERAL | TYPED_LITERAL) => Literal::from("").into(),
                (_, SIMPLE_LITERAL) => xsd::STRING.into(),
                (_, TAGGED_LITERAL) => rdf::LANG_STRING.into(),
                (_, TYPED_LITERAL) => NamedNode::new_unchecked(qualifier).into(),
                _ => return None,
            })
        };
        // By the start of a literal's encoding: its kind, and its tag or datatype.
        let mut known = HashMap::<Vec<u8>, Id>::default();
        let id_of = |input| {
            let encoded = terms.encoded(input);
            let Some(start) = encoded.get(..=encoding::split(&encoded).0.len()) else {
                return UNBOUND;
            };
            known.get(start).copied().unwrap_or_else(|| {
                let value = value_of(start[0], &String::from_utf8_lossy(&start[1..]));
                *known
                    .entry(start.into())
                    .or_insert(value.map_or(UNBOUND, |term| terms.intern(term)))
            })
        };
        inputs.map(id_of).collect()
    }
}
