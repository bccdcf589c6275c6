//! Resolves a rule's pattern: fetches the rows of each `SERVICE` and the documents of each
//! `xt:load`, so that what is left can be evaluated locally.

mod constraints;
mod documents;
mod error;
mod patterns;
mod resolver;
mod service;

pub(super) use error::ResolveError;
pub(super) use resolver::Resolver;
