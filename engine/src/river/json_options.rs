//! The keys of a JSON object, whose values may be spelt as the river's users spell them.

use super::error::RiverError;
use crate::system::unknown_key;
use indexmap::IndexMap;
use serde_json::{Map, Value};

pub(super) struct Keys {
    /// The file and the object's place in it.
    place: String,
    values: Map<String, Value>,
    asked: Vec<&'static str>,
}

/// `text` as JSON, or the line and the column at which it stops being that.
pub(super) fn parse_json(name: &str, text: &str) -> Result<Value, RiverError> {
    serde_json::from_str(text).map_err(|error| {
        let (mut line, mut bytes) = (error.line(), error.column());
        let why = error.to_string();
        let mut why = why.rsplit_once(" at line").map_or(&*why, |own| own.0);
        if bytes == 0 && ends_in_string(text, line - 1) {
            (line, bytes, why) =
                (line - 1, usize::MAX, "a string is not closed at the end of its line");
        }
        let on_line = text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
        let column = on_line.char_indices().take_while(|&(at, _)| at < bytes).count().max(1);
        RiverError::Settings(format!("{name}: line {line}, column {column}: {why}"))
    })
}

/// Whether the first `lines` lines of `text` are good JSON that stops within a string.
fn ends_in_string(text: &str, lines: usize) -> bool {
    let start: String = text.split_inclusive('\n').take(lines).collect();
    let is_unfinished =
        |json: &str| serde_json::from_str::<Value>(json).is_err_and(|error| error.is_eof());
    !is_unfinished(&start) && is_unfinished(&format!("{}\"", start.trim_end()))
}

fn text_of(value: Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// One value counts as a list of one.
fn list_of(value: Value) -> Option<Vec<String>> {
    match value {
        Value::Array(values) => values.into_iter().map(text_of).collect(),
        one => text_of(one).map(|text| vec![text]),
    }
}

impl Keys {
    pub fn new(place: String, value: Value) -> Result<Self, RiverError> {
        match value {
            Value::Object(values) => Ok(Self { place, values, asked: Vec::new() }),
            _ => Err(RiverError::Settings(format!("{place} has to be a JSON object"))),
        }
    }

    pub fn wrong(&self, key: &str, why: impl std::fmt::Display) -> RiverError {
        RiverError::Settings(format!("{}: {why}", self.name(key)))
    }

    pub fn name(&self, key: &str) -> String {
        format!("{}, {key}", self.place)
    }

    pub fn take(&mut self, key: &'static str) -> Option<Value> {
        self.asked.push(key);
        self.values.shift_remove(key).filter(|value| !value.is_null())
    }

    fn read<T>(
        &mut self,
        key: &'static str,
        expected: &str,
        read: impl FnOnce(Value) -> Option<T>,
    ) -> Result<Option<T>, RiverError> {
        self.take(key)
            .map(|value| read(value).ok_or_else(|| self.wrong(key, format!("expected {expected}"))))
            .transpose()
    }

    /// Trimmed. It may be empty.
    pub fn any_text(&mut self, key: &'static str) -> Result<Option<String>, RiverError> {
        self.read(key, "a string", |value| Some(text_of(value)?.trim().into()))
    }

    pub fn text(&mut self, key: &'static str) -> Result<Option<String>, RiverError> {
        Ok(self.any_text(key)?.filter(|text| !text.is_empty()))
    }

    pub fn choice(
        &mut self,
        key: &'static str,
        choices: &[&'static str],
    ) -> Result<Option<&'static str>, RiverError> {
        let Some(text) = self.text(key)? else { return Ok(None) };
        let choice = choices.iter().find(|own| own.eq_ignore_ascii_case(&text));
        choice
            .map(|&own| Some(own))
            .ok_or_else(|| self.wrong(key, format!("expected {}", choices.join(" or "))))
    }

    pub fn flag(&mut self, key: &'static str, default: bool) -> Result<bool, RiverError> {
        Ok(self.choice(key, &["true", "false"])?.map_or(default, |choice| choice == "true"))
    }

    pub fn number(&mut self, key: &'static str, default: usize) -> Result<usize, RiverError> {
        let number =
            self.text(key)?.map_or(Ok(default), |text| text.trim_end_matches(".0").parse());
        number.map_err(|_| self.wrong(key, "expected a whole number"))
    }

    /// Its items are trimmed, and empty ones are left out.
    pub fn list(&mut self, key: &'static str) -> Result<Option<Vec<String>>, RiverError> {
        let tidy = |list: Vec<String>| {
            list.iter()
                .map(|own| own.trim().into())
                .filter(|own: &String| !own.is_empty())
                .collect()
        };
        self.read(key, "a list of strings", |value| list_of(value).map(tidy))
    }

    pub fn lists(
        &mut self,
        key: &'static str,
    ) -> Result<IndexMap<String, Vec<String>>, RiverError> {
        self.take(key).map_or(Ok(IndexMap::new()), |value| self.as_lists(key, value))
    }

    /// `value`, which `key` led to.
    pub fn as_lists(
        &self,
        key: &str,
        value: Value,
    ) -> Result<IndexMap<String, Vec<String>>, RiverError> {
        let Value::Object(entries) = value else {
            return Err(self.wrong(key, "expected an object"));
        };
        let entry = |(name, value)| match list_of(value) {
            Some(list) => Ok((name, list)),
            None => Err(self
                .wrong(key, format!("the value of {name:?} has to be a string or a list of them"))),
        };
        entries.into_iter().map(entry).collect()
    }

    /// Warns of each key that was not asked for.
    pub fn finish(self) {
        for key in self.values.keys() {
            let unknown = unknown_key(key, self.asked.iter().copied());
            tracing::warn!("{}", self.wrong(key, format!("the key {unknown}")));
        }
    }
}
