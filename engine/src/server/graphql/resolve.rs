//! Finds fields' values. A field is looked up once for all the objects at one place in the answer.

use super::limits::MAX_VALUES;
use super::mapping::Way;
use crate::query::EvaluationError;
use crate::rdf::Rows;
use crate::rdf::terms::{english_first, text_of};
use crate::server::work::Work;
use apollo_compiler::Name;
use apollo_compiler::resolvers::{FieldError, ObjectValue, ResolveInfo, ResolvedValue};
use apollo_compiler::response::{JsonMap, JsonValue};
use foldhash::HashMap;
use indexmap::IndexSet;
use itertools::Itertools;
use oxigraph::model::vocab::xsd;
use oxigraph::model::{Literal, Term, Variable};
use spargebra::algebra::GraphPattern;
use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

/// One request.
pub(super) struct Run<'a> {
    work: &'a Work,
    values: Cell<usize>,
    /// After it, nothing is looked up, and the answer is thrown away.
    failure: OnceCell<EvaluationError>,
}

/// The distinct values at one place in the answer.
struct Batch {
    kind: Name,
    terms: IndexSet<Term>,
    /// By each field's name and arguments.
    found: RefCell<HashMap<String, Rc<Found>>>,
}

/// A field's values, and for each parent which are its own.
struct Found {
    batch: Rc<Batch>,
    places: Vec<Vec<usize>>,
}

pub(super) struct Object<'a> {
    run: &'a Run<'a>,
    batch: Rc<Batch>,
    place: usize,
}

fn literal(value: &JsonValue) -> Option<Term> {
    let literal = match value {
        JsonValue::String(text) => text.as_str().into(),
        JsonValue::Bool(truth) => Literal::from(*truth),
        JsonValue::Number(number) => {
            number.as_i64().map(Literal::from).or(number.as_f64().map(Literal::from))?
        }
        _ => return None,
    };
    Some(literal.into())
}

/// What cannot be read as `kind` stays text, for which the executor reports an error.
fn leaf(term: &Term, kind: &str) -> JsonValue {
    let text = text_of(term);
    let is_integer = matches!(term, Term::Literal(own) if own.datatype() == xsd::INTEGER);
    let value = match kind {
        "String" | "ID" => None,
        "Boolean" => ["false", "true", "0", "1"]
            .iter()
            .position(|own| *own == text)
            .map(|at| (at % 2 == 1).into()),
        "Float" => text.trim().parse::<f64>().ok().filter(|own| own.is_finite()).map(Into::into),
        _ => {
            text.trim().parse::<i64>().ok().filter(|_| kind == "Int" || is_integer).map(Into::into)
        }
    };
    value.unwrap_or_else(|| text.as_ref().into())
}

/// By any `?order`, the greatest first, and then always the same way.
fn sorted(mut values: Vec<(Term, Option<Term>)>) -> Vec<Term> {
    let number = |order: &Option<Term>| {
        order.as_ref().and_then(|own| text_of(own).parse::<f64>().ok()).unwrap_or(f64::MIN)
    };
    values.sort_by(|(a, first), (b, second)| {
        let by_order = number(second)
            .total_cmp(&number(first))
            .then_with(|| second.as_ref().map(text_of).cmp(&first.as_ref().map(text_of)));
        by_order
            .then_with(|| (english_first(a), text_of(a)).cmp(&(english_first(b), text_of(b))))
            .then_with(|| a.to_string().cmp(&b.to_string()))
    });
    values.into_iter().map(|own| own.0).unique().collect()
}

impl<'a> Run<'a> {
    pub fn new(work: &'a Work) -> Self {
        Self { work, values: Cell::new(0), failure: OnceCell::new() }
    }

    pub fn root(&'a self) -> Object<'a> {
        let terms = [Literal::from("").into()].into();
        Object {
            run: self,
            batch: Batch {
                kind: Name::new_static_unchecked("Query"),
                terms,
                found: RefCell::default(),
            }
            .into(),
            place: 0,
        }
    }

    pub fn failure(&self) -> Option<String> {
        self.failure.get().map(|error| match error {
            EvaluationError::Rows(MAX_VALUES) => {
                format!("the query is too expensive: an answer can have {MAX_VALUES} values")
            }
            error => self.work.refusal(error.clone()).1,
        })
    }

    /// Adds to `values` what `way` gives for each of `parents`. Arguments go in as terms, never as text.
    fn follow(
        &self,
        way: &Way,
        parents: &IndexSet<Term>,
        arguments: &JsonMap,
        values: &mut [Vec<Term>],
    ) -> Result<(), EvaluationError> {
        let lacking = parents.iter().zip(&mut *values).enumerate().filter(|own| own.1.1.is_empty());
        let Way::Pattern { pattern, limit } = way else {
            lacking.for_each(|(_, (parent, own))| own.push(parent.clone()));
            return Ok(());
        };
        let given = arguments
            .iter()
            .filter_map(|(name, value)| Some((name.as_str(), literal(value)?)))
            .filter(|own| !["this", "value"].contains(&own.0));
        let (names, given): (Vec<_>, Vec<_>) = given.unzip();
        let mut table =
            Rows::new(["this"].into_iter().chain(names).map(Variable::new_unchecked).collect());
        table.rows.extend(lacking.map(|(_, (parent, _))| {
            [parent].into_iter().chain(&given).cloned().map(Some).collect()
        }));
        if table.rows.is_empty() {
            return Ok(());
        }
        let (mut evaluation, mut found) =
            (self.work.evaluation(), HashMap::<usize, Vec<_>>::default());
        let each = GraphPattern::Lateral {
            left: evaluation.table(table).into(),
            right: pattern.clone().into(),
        };
        evaluation.for_each(
            each,
            &["this", "value", "order"].map(Variable::new_unchecked),
            |row| {
                if let [Some(parent), Some(value), order] = row
                    && let Some(place) = parents.get_index_of(parent)
                {
                    found.entry(place).or_default().push((value.clone(), order.clone()));
                }
            },
        )?;
        for (place, own) in found {
            values[place] = sorted(own);
            values[place].truncate(limit.unwrap_or(usize::MAX));
        }
        Ok(())
    }

    fn look_up(&self, parents: &Batch, info: &ResolveInfo<'_>) -> Result<Found, EvaluationError> {
        let (field, arguments, mut values) =
            (info.field_definition(), info.arguments(), vec![Vec::new(); parents.terms.len()]);
        for way in &self.work.service.schema.ways[&(parents.kind.clone(), field.name.clone())] {
            self.follow(way, &parents.terms, arguments, &mut values)?;
        }
        let (kind, mut terms) = (field.ty.inner_named_type().clone(), IndexSet::new());
        let is_leaf = info.schema().get_object(&kind).is_none();
        let number = |name: &str| {
            arguments.get(name).and_then(JsonValue::as_i64).map(|own| own.max(0) as usize)
        };
        let (offset, limit) = (
            number("offset").unwrap_or(0),
            if field.ty.is_list() { number("limit").unwrap_or(usize::MAX) } else { 1 },
        );
        let places = values.into_iter().map(|own| {
            // One text in two languages is one value, unless something can be asked of it.
            let own = own.into_iter().unique_by(|term| {
                if is_leaf { text_of(term).into_owned() } else { term.to_string() }
            });
            own.skip(offset).take(limit).map(|term| terms.insert_full(term).0).collect()
        });
        Ok(Found {
            places: places.collect(),
            batch: Batch { kind, terms, found: RefCell::default() }.into(),
        })
    }
}

impl Object<'_> {
    fn found(&self, info: &ResolveInfo<'_>) -> Result<Rc<Found>, EvaluationError> {
        let (run, key) = (self.run, format!("{}{:?}", info.field_name(), info.arguments()));
        let known = self.batch.found.borrow().get(&key).cloned();
        let found = match known {
            Some(found) => found,
            None => self
                .batch
                .found
                .borrow_mut()
                .entry(key)
                .or_insert(run.look_up(&self.batch, info)?.into())
                .clone(),
        };
        // `__typename` costs as much as any field, and does not come here.
        let width = info
            .field_selections()
            .iter()
            .map(|own| {
                own.selection_set
                    .selections
                    .iter()
                    .filter(|own| own.as_field().is_none_or(|own| own.name == "__typename"))
                    .count()
            })
            .sum::<usize>();
        run.values.set(run.values.get() + found.places[self.place].len().max(1) * (1 + width));
        if run.values.get() > MAX_VALUES {
            Err(EvaluationError::Rows(MAX_VALUES))
        } else {
            run.work.go_on().map(|()| found)
        }
    }
}

impl ObjectValue for Object<'_> {
    fn type_name(&self) -> &str {
        &self.batch.kind
    }

    fn resolve_field<'a>(
        &'a self,
        info: &'a ResolveInfo<'a>,
    ) -> Result<ResolvedValue<'a>, FieldError> {
        let (run, field) = (self.run, info.field_definition());
        let is_filled = run.failure.get().is_none() && !field.directives.has("none");
        let Some(found) = is_filled
            .then(|| self.found(info).map_err(|error| run.failure.set(error)).ok())
            .flatten()
        else {
            return Ok(ResolvedValue::null());
        };
        let is_object = info.schema().get_object(&found.batch.kind).is_some();
        let mut values =
            found.places[self.place].clone().into_iter().map(move |place| match is_object {
                true => ResolvedValue::object(Object { run, batch: found.batch.clone(), place }),
                false => ResolvedValue::Leaf(leaf(&found.batch.terms[place], &found.batch.kind)),
            });
        Ok(if field.ty.is_list() {
            ResolvedValue::list(values)
        } else {
            values.next().unwrap_or_else(ResolvedValue::null)
        })
    }
}
