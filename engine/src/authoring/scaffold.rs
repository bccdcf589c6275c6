//! `quadrat rules new`: creates a rule folder from a built-in template, with one rule and a test
//! that passes.

use include_dir::{Dir, include_dir};
use std::io;
use std::path::Path;

static TEMPLATE: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/engine/src/authoring/template");

/// Writes the template into `folder`, which must be new or empty.
pub fn scaffold(folder: &Path) -> io::Result<()> {
    std::fs::create_dir_all(folder)?;
    if folder.read_dir()?.next().is_some() {
        return Err(io::Error::new(io::ErrorKind::AlreadyExists, "it is not empty"));
    }
    TEMPLATE.extract(folder)
}
