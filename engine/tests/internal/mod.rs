//! Tests that drive the engine's private modules directly. They are built into the library's tests.

mod planning;
mod properties;
mod w3c;

// The program's tests use the rest of it.
#[allow(dead_code)]
#[path = "../support/server.rs"]
mod server;
