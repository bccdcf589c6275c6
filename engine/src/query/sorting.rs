//! `ORDER BY`, `MIN` and `MAX`, by one text for each row and key.
//!
//! Oxigraph's own order is not transitive where numbers and strings meet (9 < 10 < "2" < 9), so it
//! sorts those wrongly, or panics. It also sorts all rows, however few are wanted.

use crate::sparql::algebra::{self, Node, Rewrite, call};
use oxigraph::model::{Literal, NamedNode, Term, Variable};
use oxsdatatypes::{Date, DateTime, Decimal, Duration, GYear, GYearMonth, Time};
use spareval::{AggregateFunctionAccumulator, QueryEvaluator};
use spargebra::algebra::{
    AggregateExpression, AggregateFunction, Expression, GraphPattern, OrderExpression,
};
use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

const XSD: &str = "http://www.w3.org/2001/XMLSchema#";
const KEY: &str = "urn:quadrat:sorting:key";
const MIN: &str = "urn:quadrat:sorting:min";
const MAX: &str = "urn:quadrat:sorting:max";
const MAY_BE_FIRST: &str = "urn:quadrat:sorting:first";

/// The signed number that `bytes` begin with, in digits that sort as it does.
fn digits(bytes: &[u8]) -> Option<String> {
    Some(format!("{:032x}", u128::from_be_bytes(*bytes.first_chunk()?) ^ 1 << 127))
}

fn value_key(literal: &Literal) -> Option<String> {
    let text = literal.value();
    let name = literal.datatype().as_str().strip_prefix(XSD)?;
    let value = match name {
        "integer" | "decimal" | "float" | "double" => {
            let number = text.parse::<f64>().ok()? + 0.0;
            let bits = if number < 0.0 { !number.to_bits() } else { number.to_bits() | 1 << 63 };
            let exact = text.parse::<Decimal>().unwrap_or_default();
            return Some(format!("2{bits:016x}{}", digits(&exact.to_be_bytes())?));
        }
        "duration" | "yearMonthDuration" | "dayTimeDuration" => {
            let own = text.parse::<Duration>().ok()?;
            let whole = [own.years(), own.months(), own.days(), own.hours(), own.minutes()];
            let parts = whole.map(Decimal::from).into_iter().chain([own.seconds()]);
            let parts = parts.map(|own| digits(&own.to_be_bytes())).collect::<Option<String>>();
            return Some(format!("3duration {}", parts?));
        }
        "dateTime" => text.parse::<DateTime>().ok()?.to_be_bytes(),
        "date" => text.parse::<Date>().ok()?.to_be_bytes(),
        "time" => text.parse::<Time>().ok()?.to_be_bytes(),
        "gYear" => text.parse::<GYear>().ok()?.to_be_bytes(),
        "gYearMonth" => text.parse::<GYearMonth>().ok()?.to_be_bytes(),
        _ => return None,
    };
    Some(format!("3{name} {}", digits(&value)?))
}

/// Blank nodes, IRIs, numbers, each kind of time, and then all else by its text.
fn key(term: &Term) -> String {
    match term {
        Term::BlankNode(node) => format!("0{}", node.as_str()),
        Term::NamedNode(node) => format!("1{}", node.as_str()),
        Term::Literal(own) => value_key(own).unwrap_or_else(|| {
            let datatype = own.datatype().as_str();
            let kind = own.language().unwrap_or(datatype.strip_prefix(XSD).unwrap_or(datatype));
            format!("4{}\0{kind}", own.value())
        }),
    }
}

/// The least or the greatest term so far, with its key.
struct Extreme {
    wanted: Ordering,
    best: Option<(String, Term)>,
}

impl AggregateFunctionAccumulator for Extreme {
    fn accumulate(&mut self, term: Term) {
        let key = key(&term);
        if self.best.as_ref().is_none_or(|(best, _)| key.cmp(best) == self.wanted) {
            self.best = Some((key, term));
        }
    }

    fn finish(&mut self) -> Option<Term> {
        self.best.take().map(|(_, term)| term)
    }
}

/// Rewrites a planned query.
pub(super) struct Sorting {
    keys: usize,
    /// How many of its first rows the query needs, and whether those are the greatest.
    wanted: Option<(usize, bool)>,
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
        for OrderExpression::Asc(own) | OrderExpression::Desc(own) in expression {
            self.keys += 1;
            let variable = Variable::new_unchecked(format!("_:key{}", self.keys));
            let expression = call(KEY, vec![std::mem::replace(own, variable.clone().into())]);
            **inner = GraphPattern::Extend { inner: std::mem::take(inner), variable, expression };
        }
    }
}

impl Sorting {
    pub fn of(query: &mut GraphPattern) -> Self {
        let mut sorting = Self { keys: 0, wanted: drop_late_rows(query) };
        sorting.rewrite(query);
        sorting
    }

    pub fn with_functions(&self, evaluator: QueryEvaluator) -> QueryEvaluator {
        let evaluator = evaluator.with_custom_function(NamedNode::new_unchecked(KEY), |terms| {
            Some(Literal::from(key(terms.first()?)).into())
        });
        let extremes = [(MIN, Ordering::Less), (MAX, Ordering::Greater)];
        let evaluator = extremes.into_iter().fold(evaluator, |evaluator, (name, wanted)| {
            evaluator.with_custom_aggregate_function(NamedNode::new_unchecked(name), move || {
                Box::new(Extreme { wanted, best: None })
            })
        });
        let Some((wanted, descends)) = self.wanted else { return evaluator };
        // The best keys so far. The count keeps equal ones apart.
        let best = Mutex::new((BTreeSet::<(String, usize)>::new(), 0));
        evaluator.with_custom_function(NamedNode::new_unchecked(MAY_BE_FIRST), move |terms| {
            let own = key(terms.first()?);
            let (best, count) = &mut *best.lock().unwrap_or_else(PoisonError::into_inner);
            if best.len() == wanted {
                let is_late = if descends { own < best.first()?.0 } else { own > best.last()?.0 };
                if is_late {
                    return Some(Literal::from(false).into());
                }
                _ = if descends { best.pop_first() } else { best.pop_last() };
            }
            *count += 1;
            best.insert((own, *count));
            Some(Literal::from(true).into())
        })
    }
}

/// Under the query's own `LIMIT`, a row is not sorted if enough rows are known to come before it.
fn drop_late_rows(query: &mut GraphPattern) -> Option<(usize, bool)> {
    let GraphPattern::Slice { inner, start, length } = query else { return None };
    let wanted = start.checked_add((*length)?).filter(|&wanted| wanted <= 100_000)?;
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
    Some((wanted, matches!(order, OrderExpression::Desc(_))))
}
