//! Reads typed options from one JSON object of a river file, the configuration of `quadrat river`.
//!
//! The getters are as lenient as existing files need: a number or a boolean may be written as a
//! string, and a single value counts as a list. They return `None` for an absent or null key.

use super::error::RiverError;
use crate::system::unknown_key_warning;
use indexmap::IndexMap;
use serde_json::{Map, Value};

/// A JSON object whose keys are removed as they are read, so that unknown ones are left over.
pub(super) struct JsonOptions {
    /// The file, and the object's position in it, for messages.
    location: String,
    values: Map<String, Value>,
    /// The keys that have been looked up, from which a correction for an unknown key is suggested.
    known_keys: Vec<&'static str>,
}

/// Parses `text` as JSON. The error names the file `name`, the line, and the column in characters.
pub(super) fn parse_json(name: &str, text: &str) -> Result<Value, RiverError> {
    serde_json::from_str(text).map_err(|error| {
        let (mut line, mut byte_column) = (error.line(), error.column());
        let reason = error.to_string();
        let mut reason = reason.rsplit_once(" at line").map_or(&*reason, |(message, _)| message);
        // The parser reports a line break within a string at the start of the following line.
        if byte_column == 0 && ends_in_string(text, line - 1) {
            line -= 1;
            byte_column = usize::MAX;
            reason = "a string is not closed at the end of its line";
        }
        let on_line = text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
        let column =
            on_line.char_indices().take_while(|&(offset, _)| offset < byte_column).count().max(1);
        RiverError::Settings(format!("{name}: line {line}, column {column}: {reason}"))
    })
}

/// Whether the first `lines` lines of `text` are the start of valid JSON, and stop within a string.
fn ends_in_string(text: &str, lines: usize) -> bool {
    let start: String = text.split_inclusive('\n').take(lines).collect();
    let is_unfinished =
        |json: &str| serde_json::from_str::<Value>(json).is_err_and(|error| error.is_eof());
    !is_unfinished(&start) && is_unfinished(&format!("{}\"", start.trim_end()))
}

/// A string, a number or a boolean as text. `None` for any other value.
fn text_of(value: Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// A list of texts, or a single text as a list of one. `None` for any other value.
fn list_of(value: Value) -> Option<Vec<String>> {
    match value {
        Value::Array(values) => values.into_iter().map(text_of).collect(),
        single => text_of(single).map(|text| vec![text]),
    }
}

impl JsonOptions {
    pub fn new(location: String, value: Value) -> Result<Self, RiverError> {
        match value {
            Value::Object(values) => Ok(Self { location, values, known_keys: Vec::new() }),
            _ => Err(RiverError::Settings(format!("{location} has to be a JSON object"))),
        }
    }

    /// The error for a mistake in the value of `key`.
    pub fn error(&self, key: &str, reason: impl std::fmt::Display) -> RiverError {
        RiverError::Settings(format!("{}: {reason}", self.describe_key(key)))
    }

    /// `key` with its file and its object, for a message.
    pub fn describe_key(&self, key: &str) -> String {
        format!("{}, {key}", self.location)
    }

    /// Removes `key`, and returns its value.
    pub fn take(&mut self, key: &'static str) -> Option<Value> {
        self.known_keys.push(key);
        self.values.shift_remove(key).filter(|value| !value.is_null())
    }

    /// Removes `key`, and converts its value. If `convert` fails, the error says what was
    /// `expected`.
    fn take_as<T>(
        &mut self,
        key: &'static str,
        expected: &str,
        convert: impl FnOnce(Value) -> Option<T>,
    ) -> Result<Option<T>, RiverError> {
        self.take(key)
            .map(|value| {
                convert(value).ok_or_else(|| self.error(key, format!("expected {expected}")))
            })
            .transpose()
    }

    /// The trimmed text of `key`, which may be empty.
    pub fn text_or_empty(&mut self, key: &'static str) -> Result<Option<String>, RiverError> {
        self.take_as(key, "a string", |value| Some(text_of(value)?.trim().into()))
    }

    /// The trimmed text of `key`. An empty text counts as absent.
    pub fn text(&mut self, key: &'static str) -> Result<Option<String>, RiverError> {
        Ok(self.text_or_empty(key)?.filter(|text| !text.is_empty()))
    }

    /// The one of `choices` that the value of `key` equals, ignoring case.
    pub fn choice(
        &mut self,
        key: &'static str,
        choices: &[&'static str],
    ) -> Result<Option<&'static str>, RiverError> {
        let Some(text) = self.text(key)? else { return Ok(None) };
        match choices.iter().find(|choice| choice.eq_ignore_ascii_case(&text)) {
            Some(choice) => Ok(Some(choice)),
            None => Err(self.error(key, format!("expected {}", choices.join(" or ")))),
        }
    }

    pub fn flag(&mut self, key: &'static str, default: bool) -> Result<bool, RiverError> {
        Ok(self.choice(key, &["true", "false"])?.map_or(default, |choice| choice == "true"))
    }

    pub fn number(&mut self, key: &'static str, default: usize) -> Result<usize, RiverError> {
        let number =
            self.text(key)?.map_or(Ok(default), |text| text.trim_end_matches(".0").parse());
        number.map_err(|_| self.error(key, "expected a whole number"))
    }

    /// A list of trimmed texts, without the empty ones.
    pub fn list(&mut self, key: &'static str) -> Result<Option<Vec<String>>, RiverError> {
        let trim = |list: Vec<String>| {
            list.iter()
                .map(|text| text.trim().into())
                .filter(|text: &String| !text.is_empty())
                .collect()
        };
        self.take_as(key, "a list of strings", |value| list_of(value).map(trim))
    }

    /// An object whose values are lists of texts. The map is empty if `key` is absent.
    pub fn map_of_lists(
        &mut self,
        key: &'static str,
    ) -> Result<IndexMap<String, Vec<String>>, RiverError> {
        self.take(key).map_or(Ok(IndexMap::new()), |value| self.parse_map_of_lists(key, value))
    }

    /// Reads `value` as an object whose values are lists of texts. `key` is only for messages.
    pub fn parse_map_of_lists(
        &self,
        key: &str,
        value: Value,
    ) -> Result<IndexMap<String, Vec<String>>, RiverError> {
        let Value::Object(entries) = value else {
            return Err(self.error(key, "expected an object"));
        };
        let entry = |(name, value)| match list_of(value) {
            Some(list) => Ok((name, list)),
            None => Err(self
                .error(key, format!("the value of {name:?} has to be a string or a list of them"))),
        };
        entries.into_iter().map(entry).collect()
    }

    /// Warns of each key that was never looked up.
    pub fn warn_of_unknown_keys(self) {
        for key in self.values.keys() {
            let unknown = unknown_key_warning(key, self.known_keys.iter().copied());
            tracing::warn!("{}", self.error(key, format!("the key {unknown}")));
        }
    }
}
