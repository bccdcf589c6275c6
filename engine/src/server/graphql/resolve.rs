//! Resolves the fields of a GraphQL query against the served RDF data.
//!
//! The executor asks for one object's field at a time. To avoid one SPARQL query for each object,
//! the objects at the same path in the response form a *batch*, and a field is looked up once for
//! the whole batch.

use super::limits::MAX_VALUES;
use super::mapping::ValueSource;
use crate::query::EvaluationError;
use crate::rdf::Rows;
use crate::rdf::terms::{english_first, text_of};
use crate::server::worker::RequestContext;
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

/// The state of resolving one request.
pub(super) struct Resolver<'a> {
    context: &'a RequestContext,
    /// The number of values in the response so far.
    value_count: Cell<usize>,
    /// The first error. After it nothing is looked up, and the response is discarded.
    failure: OnceCell<EvaluationError>,
}

/// The distinct values at one path in the response.
struct Batch {
    type_name: Name,
    terms: IndexSet<Term>,
    /// The fields that have been looked up for the batch, by their names and arguments.
    fields: RefCell<HashMap<String, Rc<FieldValues>>>,
}

/// The values of one field for a batch of parents.
struct FieldValues {
    batch: Rc<Batch>,
    /// For each parent, the indexes of its values in `batch`.
    indexes_by_parent: Vec<Vec<usize>>,
}

/// One object in the response: the term at `index` in `batch`.
pub(super) struct Object<'a> {
    resolver: &'a Resolver<'a>,
    batch: Rc<Batch>,
    index: usize,
}

/// A scalar argument as a literal. `None` for null.
fn argument_term(value: &JsonValue) -> Option<Term> {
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

/// Converts `term` to the scalar or enum type `type_name`. A term that cannot be converted stays a
/// string, for which the executor reports an error.
fn leaf_value(term: &Term, type_name: &str) -> JsonValue {
    let text = text_of(term);
    let is_integer = matches!(term, Term::Literal(literal) if literal.datatype() == xsd::INTEGER);
    let value = match type_name {
        "String" | "ID" => None,
        "Boolean" => match &*text {
            "true" | "1" => Some(true.into()),
            "false" | "0" => Some(false.into()),
            _ => None,
        },
        "Float" => {
            text.trim().parse::<f64>().ok().filter(|number| number.is_finite()).map(Into::into)
        }
        _ => text
            .trim()
            .parse::<i64>()
            .ok()
            .filter(|_| type_name == "Int" || is_integer)
            .map(Into::into),
    };
    value.unwrap_or_else(|| text.as_ref().into())
}

/// Sorts pairs of `?value` and `?order`, and returns the distinct values. The greatest `?order`
/// comes first, and ties are broken by language, English first, and then by text.
fn sorted_values(mut values: Vec<(Term, Option<Term>)>) -> Vec<Term> {
    let number = |order: &Option<Term>| {
        order.as_ref().and_then(|term| text_of(term).parse::<f64>().ok()).unwrap_or(f64::MIN)
    };
    values.sort_by(|(a, a_order), (b, b_order)| {
        let by_order = number(b_order)
            .total_cmp(&number(a_order))
            .then_with(|| b_order.as_ref().map(text_of).cmp(&a_order.as_ref().map(text_of)));
        by_order
            .then_with(|| (english_first(a), text_of(a)).cmp(&(english_first(b), text_of(b))))
            .then_with(|| a.to_string().cmp(&b.to_string()))
    });
    values.into_iter().map(|(value, _)| value).unique().collect()
}

impl<'a> Resolver<'a> {
    pub fn new(context: &'a RequestContext) -> Self {
        Self { context, value_count: Cell::new(0), failure: OnceCell::new() }
    }

    /// The `Query` object. Its term is only a placeholder.
    pub fn root(&'a self) -> Object<'a> {
        let terms = [Literal::from("").into()].into();
        Object {
            resolver: self,
            batch: Batch {
                type_name: Name::new_static_unchecked("Query"),
                terms,
                fields: RefCell::default(),
            }
            .into(),
            index: 0,
        }
    }

    /// The message of the error that stopped the request, if one did.
    pub fn failure(&self) -> Option<String> {
        self.failure.get().map(|error| match error {
            EvaluationError::Rows(MAX_VALUES) => {
                format!("the query is too expensive: an answer can have {MAX_VALUES} values")
            }
            error => self.context.error_response(error.clone()).message,
        })
    }

    /// Fills in `values` from `source`, for each of `parents` that has no value yet. The arguments
    /// are bound as terms, and never pasted into the query's text.
    fn add_values(
        &self,
        source: &ValueSource,
        parents: &IndexSet<Term>,
        arguments: &JsonMap,
        values: &mut [Vec<Term>],
    ) -> Result<(), EvaluationError> {
        let unresolved = parents.iter().zip(&mut *values).filter(|(_, found)| found.is_empty());
        let ValueSource::Pattern { pattern, limit } = source else {
            unresolved.for_each(|(parent, found)| found.push(parent.clone()));
            return Ok(());
        };
        let argument_values = arguments
            .iter()
            .filter_map(|(name, value)| Some((name.as_str(), argument_term(value)?)))
            .filter(|(name, _)| !["this", "value"].contains(name));
        let (names, argument_values): (Vec<_>, Vec<_>) = argument_values.unzip();
        let mut table =
            Rows::new(["this"].into_iter().chain(names).map(Variable::new_unchecked).collect());
        table.rows.extend(unresolved.map(|(parent, _)| {
            [parent].into_iter().chain(&argument_values).cloned().map(Some).collect()
        }));
        if table.rows.is_empty() {
            return Ok(());
        }
        let mut evaluation = self.context.evaluation();
        let mut found = HashMap::<usize, Vec<_>>::default();
        let lateral = GraphPattern::Lateral {
            left: evaluation.table(table).into(),
            right: pattern.clone().into(),
        };
        evaluation.for_each_row(
            lateral,
            &["this", "value", "order"].map(Variable::new_unchecked),
            |row| {
                if let [Some(parent), Some(value), order] = row
                    && let Some(index) = parents.get_index_of(parent)
                {
                    found.entry(index).or_default().push((value.clone(), order.clone()));
                }
            },
        )?;
        for (index, unsorted) in found {
            values[index] = sorted_values(unsorted);
            values[index].truncate(limit.unwrap_or(usize::MAX));
        }
        Ok(())
    }

    /// Finds the values of the field in `info` for all of `parents`, and applies its `offset` and
    /// `limit`.
    fn look_up(
        &self,
        parents: &Batch,
        info: &ResolveInfo<'_>,
    ) -> Result<FieldValues, EvaluationError> {
        let field = info.field_definition();
        let arguments = info.arguments();
        let mut values = vec![Vec::new(); parents.terms.len()];
        for source in &self.context.service.schema.value_sources
            [&(parents.type_name.clone(), field.name.clone())]
        {
            self.add_values(source, &parents.terms, arguments, &mut values)?;
        }
        let type_name = field.ty.inner_named_type().clone();
        let mut terms = IndexSet::new();
        let is_leaf = info.schema().get_object(&type_name).is_none();
        let number = |name: &str| {
            arguments.get(name).and_then(JsonValue::as_i64).map(|number| number.max(0) as usize)
        };
        let offset = number("offset").unwrap_or(0);
        let limit = if field.ty.is_list() { number("limit").unwrap_or(usize::MAX) } else { 1 };
        let indexes_by_parent = values.into_iter().map(|parent_values| {
            // For a scalar field, the same text in two languages is one value.
            let distinct = parent_values.into_iter().unique_by(|term| {
                if is_leaf { text_of(term).into_owned() } else { term.to_string() }
            });
            distinct.skip(offset).take(limit).map(|term| terms.insert_full(term).0).collect()
        });
        Ok(FieldValues {
            indexes_by_parent: indexes_by_parent.collect(),
            batch: Batch { type_name, terms, fields: RefCell::default() }.into(),
        })
    }
}

impl Object<'_> {
    /// The values of the field in `info` for this object's batch, which are looked up on first use.
    /// Fails if the response grows too large, or the time is up.
    fn field_values(&self, info: &ResolveInfo<'_>) -> Result<Rc<FieldValues>, EvaluationError> {
        let resolver = self.resolver;
        let key = format!("{}{:?}", info.field_name(), info.arguments());
        let cached = self.batch.fields.borrow().get(&key).cloned();
        let found = match cached {
            Some(found) => found,
            None => self
                .batch
                .fields
                .borrow_mut()
                .entry(key)
                .or_insert(resolver.look_up(&self.batch, info)?.into())
                .clone(),
        };
        // `__typename` is never resolved here, but costs as much as any field. So it is counted
        // with its parent, as is each fragment, which may hold it.
        let unresolved_fields = info
            .field_selections()
            .iter()
            .map(|field| {
                field
                    .selection_set
                    .selections
                    .iter()
                    .filter(|selection| {
                        selection.as_field().is_none_or(|field| field.name == "__typename")
                    })
                    .count()
            })
            .sum::<usize>();
        resolver.value_count.set(
            resolver.value_count.get()
                + found.indexes_by_parent[self.index].len().max(1) * (1 + unresolved_fields),
        );
        if resolver.value_count.get() > MAX_VALUES {
            Err(EvaluationError::Rows(MAX_VALUES))
        } else {
            resolver.context.check_deadline().map(|()| found)
        }
    }
}

impl ObjectValue for Object<'_> {
    fn type_name(&self) -> &str {
        &self.batch.type_name
    }

    fn resolve_field<'a>(
        &'a self,
        info: &'a ResolveInfo<'a>,
    ) -> Result<ResolvedValue<'a>, FieldError> {
        let resolver = self.resolver;
        let field = info.field_definition();
        if resolver.failure.get().is_some() || field.directives.has("none") {
            return Ok(ResolvedValue::null());
        }
        let found = match self.field_values(info) {
            Ok(found) => found,
            Err(error) => {
                resolver.failure.get_or_init(|| error);
                return Ok(ResolvedValue::null());
            }
        };
        let is_object = info.schema().get_object(&found.batch.type_name).is_some();
        let mut values = found.indexes_by_parent[self.index].clone().into_iter().map(
            move |index| match is_object {
                true => {
                    ResolvedValue::object(Object { resolver, batch: found.batch.clone(), index })
                }
                false => ResolvedValue::Leaf(leaf_value(
                    &found.batch.terms[index],
                    &found.batch.type_name,
                )),
            },
        );
        Ok(if field.ty.is_list() {
            ResolvedValue::list(values)
        } else {
            values.next().unwrap_or_else(ResolvedValue::null)
        })
    }
}
