//! Evaluates the heavy parts of a query on term ids, in batches of rows and on all cores.
//!
//! The heavy parts are a `GROUP BY` with counts and a `DISTINCT`, over joins, filters, `BIND`s and
//! unions, and a filtered scan under a large `LIMIT`.
//!
//! [`replace_heavy_parts`] finds them in a query, `compile` turns each into a `plan`, and
//! `execute` runs that over a working store. A table of the result then takes the part's place, and
//! Oxigraph's evaluator does the rest. That evaluator also computes every expression, once for each
//! distinct value, so that the meaning of SPARQL's functions is written only there.

mod aggregate;
mod compile;
mod decompose;
mod execute;
mod expression;
mod limits;
mod plan;
mod replace;
mod sink;
mod terms;
#[cfg(test)]
mod tests;

pub(super) use replace::replace_heavy_parts;
