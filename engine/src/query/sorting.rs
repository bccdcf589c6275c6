//! Implements `ORDER BY`, `MIN` and `MAX` by sort keys: strings that compare as their terms should.
//!
//! Oxigraph's order is not transitive where numbers and strings meet (9 < 10 < "2" < 9), so it
//! sorts those wrongly, or panics. It also sorts all rows, however few a `LIMIT` wants. So a
//! planned query is rewritten to call the custom functions of this file.

use crate::rdf::terms::with_lowercase_tag;
use crate::sparql::algebra::{self, Node, Rewrite, call};
use oxigraph::model::{Literal, NamedNode, Term, Variable};
use oxsdatatypes::{Date, DateTime, Decimal, Duration, GYear, GYearMonth, Time};
use spareval::{AggregateFunctionAccumulator, ExpressionTerm, QueryEvaluator};
use spargebra::algebra::{
    AggregateExpression, AggregateFunction, Expression, GraphPattern, OrderExpression,
};
use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

const XSD: &str = "http://www.w3.org/2001/XMLSchema#";
const SORT_KEY: &str = "urn:quadrat:sorting:key";
const MIN: &str = "urn:quadrat:sorting:min";
const MAX: &str = "urn:quadrat:sorting:max";
/// The function that is false for a row which enough other rows are known to precede.
const MAY_BE_FIRST: &str = "urn:quadrat:sorting:first";
/// Under a larger `LIMIT`, all rows are sorted.
const MAX_TOP_ROWS: usize = 100_000;

/// The signed 128-bit number that `bytes` begin with, in hex digits that sort as the number does.
fn sortable_hex(bytes: &[u8]) -> Option<String> {
    Some(format!("{:032x}", u128::from_be_bytes(*bytes.first_chunk()?) ^ 1 << 127))
}

/// The sort key of a number, a duration, a date or a time, by its value. `None` for any other
/// literal, and for an invalid one.
fn value_key(literal: &Literal) -> Option<String> {
    let text = literal.value();
    let datatype = literal.datatype().as_str().strip_prefix(XSD)?;
    let value = match datatype {
        "integer" | "decimal" | "float" | "double" => {
            // Adding zero turns -0 into 0. The decimal orders numbers that are equal as doubles.
            let number = text.parse::<f64>().ok()? + 0.0;
            let bits = if number < 0.0 { !number.to_bits() } else { number.to_bits() | 1 << 63 };
            let exact = text.parse::<Decimal>().unwrap_or_default();
            return Some(format!("2{bits:016x}{}", sortable_hex(&exact.to_be_bytes())?));
        }
        "duration" | "yearMonthDuration" | "dayTimeDuration" => {
            let duration = text.parse::<Duration>().ok()?;
            let integer_parts = [
                duration.years(),
                duration.months(),
                duration.days(),
                duration.hours(),
                duration.minutes(),
            ];
            let parts = integer_parts.map(Decimal::from).into_iter().chain([duration.seconds()]);
            let parts =
                parts.map(|part| sortable_hex(&part.to_be_bytes())).collect::<Option<String>>();
            return Some(format!("3duration {}", parts?));
        }
        "dateTime" => text.parse::<DateTime>().ok()?.to_be_bytes(),
        "date" => text.parse::<Date>().ok()?.to_be_bytes(),
        "time" => text.parse::<Time>().ok()?.to_be_bytes(),
        "gYear" => text.parse::<GYear>().ok()?.to_be_bytes(),
        "gYearMonth" => text.parse::<GYearMonth>().ok()?.to_be_bytes(),
        _ => return None,
    };
    Some(format!("3{datatype} {}", sortable_hex(&value)?))
}

/// A string that sorts as `term` should. Its first digit orders the kinds: blank nodes, IRIs,
/// numbers, each datatype of time, and then all other literals by their lexical forms.
fn sort_key(term: &Term) -> String {
    match term {
        Term::BlankNode(node) => format!("0{}", node.as_str()),
        Term::NamedNode(node) => format!("1{}", node.as_str()),
        Term::Literal(literal) => value_key(literal).unwrap_or_else(|| {
            let datatype = literal.datatype().as_str();
            let tag_or_datatype =
                literal.language().unwrap_or(datatype.strip_prefix(XSD).unwrap_or(datatype));
            format!("4{}\0{tag_or_datatype}", literal.value())
        }),
    }
}

/// Appends bytes to `key` that sort as the `value` of one criterion of `ORDER BY` should. They are
/// never the start of those of another value, so the next criterion can follow them.
pub(super) fn append_sort_key(value: Option<&Term>, is_descending: bool, key: &mut Vec<u8>) {
    let start = key.len();
    // A function gets a literal in its canonical form.
    let as_argument = |term: &Term| ExpressionTerm::from(with_lowercase_tag(term.clone())).into();
    let text = value.map(|term| sort_key(&as_argument(term))).unwrap_or_default();
    key.extend(text.bytes().map(|byte| byte + 1).chain([0]));
    if is_descending {
        key[start..].iter_mut().for_each(|byte| *byte = !*byte);
    }
}

/// Moves a `DISTINCT` below the `ORDER BY` of its query, if that sorts only by what is selected.
/// Fewer rows are then sorted, and the `DISTINCT` need not keep their order.
pub(super) struct DistinctBeforeSort;

impl Rewrite for DistinctBeforeSort {
    fn pattern(&mut self, pattern: &mut GraphPattern) {
        let GraphPattern::Distinct { inner: projection } = pattern else { return };
        let GraphPattern::Project { inner: sorted, variables } = &mut **projection else { return };
        let is_by_selected =
            algebra::expressions(sorted).into_iter().map(Node::Expression).all(|key| {
                !key.is_volatile()
                    && key.mentioned_variables().iter().all(|used| variables.contains(used))
            });
        if let GraphPattern::OrderBy { inner, .. } = &mut **sorted
            && is_by_selected
        {
            **inner = algebra::distinct(std::mem::take(inner), variables.clone());
            *pattern = std::mem::take(projection);
        }
    }
}

/// The least or the greatest term so far, with its key.
struct MinMaxAccumulator {
    /// `Less` for `MIN`, and `Greater` for `MAX`.
    wanted: Ordering,
    best: Option<(String, Term)>,
}

impl AggregateFunctionAccumulator for MinMaxAccumulator {
    fn accumulate(&mut self, term: Term) {
        let key = sort_key(&term);
        if self.best.as_ref().is_none_or(|(best, _)| key.cmp(best) == self.wanted) {
            self.best = Some((key, term));
        }
    }

    fn finish(&mut self) -> Option<Term> {
        self.best.take().map(|(_, term)| term)
    }
}

/// Rewrites a planned query so that it sorts by keys, and takes `MIN` and `MAX` by them.
#[derive(Default)]
pub(super) struct Sorting {
    /// The number of variables that have been made for sort keys.
    key_count: usize,
    /// Set if rows are filtered before they are sorted.
    top_rows: Option<TopRows>,
}

/// The rows that a query with `ORDER BY` and `LIMIT` needs.
#[derive(Clone, Copy)]
struct TopRows {
    /// `OFFSET` plus `LIMIT`.
    count: usize,
    /// The first sort criterion is `DESC`.
    is_descending: bool,
}

impl Rewrite for Sorting {
    fn pattern(&mut self, pattern: &mut GraphPattern) {
        if let GraphPattern::Group { aggregates, .. } = pattern {
            for (_, aggregate) in aggregates {
                if let AggregateExpression::FunctionCall {
                    name: name @ (AggregateFunction::Min | AggregateFunction::Max),
                    ..
                } = aggregate
                {
                    *name = AggregateFunction::Custom(NamedNode::new_unchecked(
                        if *name == AggregateFunction::Min { MIN } else { MAX },
                    ));
                }
            }
        }
        let GraphPattern::OrderBy { inner, expression } = pattern else { return };
        for OrderExpression::Asc(criterion) | OrderExpression::Desc(criterion) in expression {
            self.key_count += 1;
            let variable = Variable::new_unchecked(format!("_:key{}", self.key_count));
            let expression =
                call(SORT_KEY, vec![std::mem::replace(criterion, variable.clone().into())]);
            **inner = GraphPattern::Extend { inner: std::mem::take(inner), variable, expression };
        }
    }
}

impl Sorting {
    /// Makes `query` drop the rows that its `LIMIT` does not want before they are sorted. It has yet
    /// to be rewritten, and the evaluator needs [`Self::register_functions`].
    pub fn filter_top_rows(query: &mut GraphPattern) -> Self {
        Self { key_count: 0, top_rows: add_top_rows_filter(query) }
    }

    /// Adds the custom functions and aggregates that the rewritten query calls.
    pub fn register_functions(&self, evaluator: QueryEvaluator) -> QueryEvaluator {
        let evaluator = evaluator
            .with_custom_function(NamedNode::new_unchecked(SORT_KEY), |terms| {
                Some(Literal::from(sort_key(terms.first()?)).into())
            });
        let extremes = [(MIN, Ordering::Less), (MAX, Ordering::Greater)];
        let evaluator = extremes.into_iter().fold(evaluator, |evaluator, (name, wanted)| {
            evaluator.with_custom_aggregate_function(NamedNode::new_unchecked(name), move || {
                Box::new(MinMaxAccumulator { wanted, best: None })
            })
        });
        let Some(TopRows { count, is_descending }) = self.top_rows else { return evaluator };
        // The best keys so far, each with a serial number that keeps equal keys apart.
        let best = Mutex::new((BTreeSet::<(String, usize)>::new(), 0));
        evaluator.with_custom_function(NamedNode::new_unchecked(MAY_BE_FIRST), move |terms| {
            let row_key = sort_key(terms.first()?);
            let (best, serial) = &mut *best.lock().unwrap_or_else(PoisonError::into_inner);
            if best.len() == count {
                let is_late = if is_descending {
                    row_key < best.first()?.0
                } else {
                    row_key > best.last()?.0
                };
                if is_late {
                    return Some(Literal::from(false).into());
                }
                _ = if is_descending { best.pop_first() } else { best.pop_last() };
            }
            *serial += 1;
            best.insert((row_key, *serial));
            Some(Literal::from(true).into())
        })
    }
}

/// If the outermost level of `query` has `ORDER BY` and `LIMIT`, adds a filter that drops a row
/// before the sort when enough rows are known to come before it. `None` if nothing was added.
fn add_top_rows_filter(query: &mut GraphPattern) -> Option<TopRows> {
    let GraphPattern::Slice { inner, start, length } = query else { return None };
    let count = start.checked_add((*length)?).filter(|&count| count <= MAX_TOP_ROWS)?;
    let GraphPattern::Project { inner, .. } = &mut **inner else { return None };
    let GraphPattern::OrderBy { inner, expression } = &mut **inner else { return None };
    let order @ (OrderExpression::Asc(first) | OrderExpression::Desc(first)) =
        expression.first()?;
    if Node::Expression(first).is_volatile() {
        return None;
    }
    let test = vec![call(MAY_BE_FIRST, vec![first.clone()]), Literal::from(true).into()];
    // The limit keeps the filter from being moved below a join.
    let rows = algebra::limit(std::mem::take(inner), usize::MAX);
    **inner = algebra::filter(rows, Expression::Coalesce(test));
    Some(TopRows { count, is_descending: matches!(order, OrderExpression::Desc(_)) })
}
