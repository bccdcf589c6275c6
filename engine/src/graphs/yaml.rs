//! Reads the YAML settings files that users write.

use super::error::GraphError;
use serde::de::DeserializeOwned;
use std::path::Path;

/// A YAML file whose keys may be in any letter case. An empty value counts as absent.
pub(super) fn read_yaml<T: DeserializeOwned>(path: &Path) -> Result<T, GraphError> {
    use serde_norway::Value;
    fn tidy(value: Value) -> Value {
        let Value::Mapping(keys) = value else { return value };
        let given =
            keys.into_iter().filter(|(_, value)| !value.is_null() && value.as_str() != Some(""));
        let lower = |key: Value| key.as_str().map_or(key.clone(), |key| key.to_lowercase().into());
        Value::Mapping(given.map(|(key, value)| (lower(key), tidy(value))).collect())
    }
    let wrong =
        |why: &dyn std::fmt::Display| GraphError::Settings(format!("{}: {why}", path.display()));
    let text = crate::rdf::read::read_text_file(path, 1 << 20).map_err(|error| wrong(&error))?;
    let value = serde_norway::from_str(&text).map_err(|error| wrong(&error))?;
    serde_path_to_error::deserialize(tidy(value)).map_err(|error| {
        match error.path().to_string().as_str() {
            "." => wrong(error.inner()),
            _ => wrong(&error),
        }
    })
}
