//! Keeps the memory of a large query bounded, where Oxigraph's evaluator would hold all the rows of
//! a sort, a `GROUP BY`, a `DISTINCT` or a hash join.
//!
//! [`Spiller`] evaluates the input of such an operator first, and sorts its rows in temporary files.
//! For `ORDER BY`, that is the result. Any other operator stays with Oxigraph's evaluator, which runs
//! it once for each *partition*: all the rows whose keys are in one range. So the meaning of
//! aggregates and joins is written only there.

mod operators;
mod partitions;
mod rows;

pub(super) use operators::{Spiller, scratch_for};
