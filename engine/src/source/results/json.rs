//! Reads SPARQL results in JSON into a table, as a stream and without building a JSON tree. It
//! accepts the deviations of known servers, and notices errors and warnings inside the results.

use super::error::Unreadable;
use super::table::{RawTerm, Table};
use regex::bytes::{Captures, Regex};
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use std::borrow::Cow;
use std::fmt;
use std::sync::LazyLock;

/// Reads `body` into `table`.
pub(super) fn read(body: &[u8], table: &mut Table) -> Result<(), Unreadable> {
    // One pass can accept either malformed strings or values that are not strings, so a body that
    // fails the first way is read again in the second.
    read_as(body, table, FieldMode::Bytes).or_else(|error| match error {
        Unreadable::Broken(_) => {
            *table = Table::default();
            read_as(&with_json_escapes(body), table, FieldMode::Values)
        }
        other => Err(other),
    })
}

/// Replaces each escape like `\U0001F600`, which JSON does not allow, by its character. Old
/// Virtuoso writes characters beyond the first plane so.
fn with_json_escapes(body: &[u8]) -> Cow<'_, [u8]> {
    static ESCAPE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\\\\|\\U([[:xdigit:]]{8})").expect("a valid pattern"));
    ESCAPE.replace_all(body, |escape: &Captures<'_>| {
        let digits = escape.get(1).map(|digits| String::from_utf8_lossy(digits.as_bytes()));
        let character =
            digits.and_then(|digits| char::from_u32(u32::from_str_radix(&digits, 16).ok()?));
        character
            .filter(|c| !c.is_ascii())
            .map_or(escape[0].to_vec(), |c| c.to_string().into_bytes())
    })
}

fn read_as(body: &[u8], table: &mut Table, field_mode: FieldMode) -> Result<(), Unreadable> {
    let mut parser = serde_json::Deserializer::from_slice(body);
    let mut reader = Reader { table, field_mode, has_results: false };
    let outcome = reader.at(Level::Document).deserialize(&mut parser).and_then(|()| parser.end());
    match outcome {
        Ok(()) if reader.has_results => Ok(()),
        Ok(()) => Err(Unreadable::NotResults),
        Err(error) if error.is_eof() => Err(Unreadable::Cut),
        Err(error) => Err(Unreadable::Broken(error.to_string())),
    }
}

/// How the fields of a term are read.
#[derive(Clone, Copy)]
enum FieldMode {
    /// As raw strings, which may be malformed.
    Bytes,
    /// As JSON values of any type.
    Values,
}

/// The state that all levels of the document share.
struct Reader<'a> {
    table: &'a mut Table,
    field_mode: FieldMode,
    /// Whether a list of rows or a boolean has been seen.
    has_results: bool,
}

impl Reader<'_> {
    /// Reads the value of one field of a term. `None` if it is null, a list or an object.
    fn read_field<'de, A: MapAccess<'de>>(
        &self,
        map: &mut A,
    ) -> Result<Option<Cow<'de, [u8]>>, A::Error> {
        Ok(match self.field_mode {
            FieldMode::Bytes => Some(map.next_value::<Bytes<'de>>()?.0),
            FieldMode::Values => match map.next_value()? {
                Value::String(text) => Some(text.into_bytes().into()),
                Value::Null | Value::Array(_) | Value::Object(_) => None,
                scalar => Some(scalar.to_string().into_bytes().into()),
            },
        })
    }

    /// Reads the object of one term, and binds it to the variable `name`.
    fn read_term<'de, A: MapAccess<'de>>(
        &mut self,
        name: &[u8],
        mut map: A,
    ) -> Result<(), A::Error> {
        let [mut kind, mut value, mut language, mut datatype] = [const { None }; 4];
        let mut is_empty = true;
        while let Some(Bytes(key)) = map.next_key()? {
            is_empty = false;
            match &*key {
                b"type" => kind = self.read_field(&mut map)?,
                b"value" => value = self.read_field(&mut map)?,
                b"xml:lang" | b"lang" => language = self.read_field(&mut map)?,
                b"datatype" => datatype = self.read_field(&mut map)?,
                _ => _ = map.next_value::<IgnoredAny>()?,
            }
        }
        let raw = RawTerm {
            kind: kind.as_deref().unwrap_or_default(),
            value: value.as_deref(),
            language: language.as_deref(),
            datatype: datatype.as_deref(),
        };
        if !is_empty && raw.kind != b"unbound" {
            self.table.bind(name, &raw);
        }
        Ok(())
    }
}

/// How deep in the results document a JSON value is.
#[derive(Clone, Copy, PartialEq)]
enum Level<'n> {
    Document,
    Results,
    Bindings,
    Row,
    /// The value of the variable with this name.
    Term(&'n [u8]),
}

/// Reads the JSON value at one level of the document.
struct LevelVisitor<'r, 'a> {
    level: Level<'r>,
    reader: &'r mut Reader<'a>,
}

impl<'a> Reader<'a> {
    fn at<'r>(&'r mut self, level: Level<'r>) -> LevelVisitor<'r, 'a> {
        LevelVisitor { level, reader: self }
    }
}

impl<'de> DeserializeSeed<'de> for LevelVisitor<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for LevelVisitor<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SPARQL results")
    }

    /// QLever writes `null` for a row that binds nothing.
    fn visit_unit<E: Error>(self) -> Result<(), E> {
        Ok(())
    }

    /// A bare value in a term's place is bound without a type, and so counts as ill-formed.
    fn visit_str<E: Error>(self, text: &str) -> Result<(), E> {
        let Level::Term(name) = self.level else {
            return Err(Error::custom("text stands where an object should"));
        };
        let untyped = RawTerm { value: Some(text.as_bytes()), ..RawTerm::default() };
        self.reader.table.bind(name, &untyped);
        Ok(())
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<(), E> {
        self.visit_str(&value.to_string())
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<(), E> {
        self.visit_str(&value.to_string())
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<(), E> {
        self.visit_str(&value.to_string())
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<(), E> {
        self.visit_str(&value.to_string())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut rows: A) -> Result<(), A::Error> {
        if let Level::Term(_) = self.level {
            while rows.next_element::<IgnoredAny>()?.is_some() {}
            return self.visit_str("");
        } else if self.level != Level::Bindings {
            return Err(Error::custom("a list stands where an object should"));
        }
        self.reader.has_results = true;
        while rows.next_element_seed(self.reader.at(Level::Row))?.is_some() {
            self.reader.table.end_row();
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let LevelVisitor { level, reader } = self;
        if let Level::Term(name) = level {
            return reader.read_term(name, map);
        }
        while let Some(Bytes(key)) = map.next_key()? {
            match (level, &*key) {
                (Level::Document, b"results") => map.next_value_seed(reader.at(Level::Results))?,
                (Level::Results, b"bindings") => map.next_value_seed(reader.at(Level::Bindings))?,
                (Level::Document, b"boolean") => {
                    let value: Value = map.next_value()?;
                    reader.table.set_boolean(value == true || value == "true");
                    reader.has_results = true;
                }
                (Level::Document, b"meta") => {
                    let total = map.next_value::<Value>()?["result-size-total"].as_u64();
                    reader.table.results.announced_rows = total.map(|rows| rows as usize);
                }
                (Level::Document | Level::Results, b"warnings") => {
                    let warnings: Value = map.next_value()?;
                    let mut texts = warnings
                        .as_array()
                        .into_iter()
                        .flatten()
                        .chain([&warnings])
                        .filter_map(Value::as_str);
                    reader.table.results.warning =
                        texts.find(|text| !text.starts_with("parser warning")).map(String::from);
                }
                (Level::Document | Level::Results, b"error" | b"exception") => {
                    let error: Value = map.next_value()?;
                    if !matches!(error, Value::Null | Value::Bool(false)) && error != "" {
                        return Err(Error::custom(format!("the server reports {error}")));
                    }
                }
                (Level::Row, name) => map.next_value_seed(reader.at(Level::Term(name)))?,
                _ => _ = map.next_value::<IgnoredAny>()?,
            }
        }
        Ok(())
    }
}

/// A string that is read as bytes, which lets through control characters, lone surrogates and
/// bad UTF-8.
struct Bytes<'de>(Cow<'de, [u8]>);

impl<'de> serde::Deserialize<'de> for Bytes<'de> {
    fn deserialize<D: Deserializer<'de>>(parser: D) -> Result<Self, D::Error> {
        struct AsBytes;
        impl<'de> Visitor<'de> for AsBytes {
            type Value = Bytes<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string")
            }

            fn visit_borrowed_bytes<E>(self, bytes: &'de [u8]) -> Result<Bytes<'de>, E> {
                Ok(Bytes(bytes.into()))
            }

            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Bytes<'de>, E> {
                Ok(Bytes(bytes.to_vec().into()))
            }
        }
        parser.deserialize_bytes(AsBytes)
    }
}
