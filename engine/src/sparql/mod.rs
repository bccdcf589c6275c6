//! Parses SPARQL, and inspects its text and its algebra.
//!
//! A rule's query or update goes through [`expand_macros`], which replaces macros, and then through
//! [`Statement::parse`], once for all endpoints. The part outside `SERVICE` becomes algebra. Each
//! `SERVICE` body stays text, so that it can be sent as its author wrote it.
//!
//! A query that a user asks directly is standard SPARQL, and goes through [`parse_query`].

pub mod algebra;
mod builtin_macros;
mod endpoint_url;
mod error;
mod expand;
mod form;
mod functions;
mod layout;
mod lexer;
mod limits;
mod lower;
mod macros;
mod mentions;
mod parse;
mod prologue;
mod query;
mod repair;
mod service;
mod statement;
mod vocabulary;

pub use builtin_macros::{fit_to_layout, needs_layout};
pub use endpoint_url::EndpointBinding;
pub use expand::{expand_macros, undefined_macro};
pub use form::{Form, Operation, TemplateQuad, WhereClause};
pub use layout::{DataGraphs, Layout};
pub use lexer::string_literals;
pub use macros::Macro;
pub use parse::ParseOptions;
pub use query::{count_tokens, parse_query, split_select, split_where};
pub use service::ServiceBody;
pub use statement::{Statement, is_service};
