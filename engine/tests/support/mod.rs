//! A folder to run the program in, a SPARQL server that can misbehave, and test data.

pub mod data;
mod project;
mod server;

pub use project::{PREFIXES, Project, Run, action};
pub use server::{Data, Delivery, Reply, Request, Server};
