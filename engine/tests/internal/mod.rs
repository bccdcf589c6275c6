//! Tests that call the engine's private modules directly. `lib.rs` includes them, so they run with
//! `cargo test --lib`.

mod planning;
mod properties;
mod w3c;

// These tests use only a part of the mock server. The integration tests use the rest.
#[allow(dead_code)]
#[path = "../support/server.rs"]
mod server;
