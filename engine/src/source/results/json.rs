//! Results in JSON.

use super::{RawTerm, Table, Unreadable};
use regex::bytes::{Captures, Regex};
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use std::borrow::Cow;
use std::fmt;
use std::sync::LazyLock;

pub(super) fn read(body: &[u8], table: &mut Table) -> Result<(), Unreadable> {
    // The parser can let through either odd strings or values that are not strings.
    read_as(body, table, Fields::Bytes).or_else(|fault| match fault {
        Unreadable::Broken(_) => {
            *table = Table::default();
            read_as(&with_json_escapes(body), table, Fields::Values)
        }
        other => Err(other),
    })
}

/// Old Virtuoso writes a character beyond the first plane as Turtle does: `\U0001F600`.
fn with_json_escapes(body: &[u8]) -> Cow<'_, [u8]> {
    static ESCAPE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\\\\|\\U([[:xdigit:]]{8})").expect("a valid pattern"));
    ESCAPE.replace_all(body, |found: &Captures<'_>| {
        let digits = found.get(1).map(|digits| String::from_utf8_lossy(digits.as_bytes()));
        let character =
            digits.and_then(|digits| char::from_u32(u32::from_str_radix(&digits, 16).ok()?));
        character
            .filter(|c| !c.is_ascii())
            .map_or(found[0].to_vec(), |c| c.to_string().into_bytes())
    })
}

fn read_as(body: &[u8], table: &mut Table, fields: Fields) -> Result<(), Unreadable> {
    let mut parser = serde_json::Deserializer::from_slice(body);
    let mut reader = Reader { table, fields, found: false };
    let outcome =
        (At(Level::Document, &mut reader).deserialize(&mut parser)).and_then(|()| parser.end());
    match outcome {
        Ok(()) if reader.found => Ok(()),
        Ok(()) => Err(Unreadable::NotResults),
        Err(error) if error.is_eof() => Err(Unreadable::Cut),
        Err(error) => Err(Unreadable::Broken(error.to_string())),
    }
}

/// How the fields of a term are read.
#[derive(Clone, Copy)]
enum Fields {
    Bytes,
    Values,
}

struct Reader<'a> {
    table: &'a mut Table,
    fields: Fields,
    /// Rows or a boolean were seen.
    found: bool,
}

impl Reader<'_> {
    fn field<'de, A: MapAccess<'de>>(
        &self,
        map: &mut A,
    ) -> Result<Option<Cow<'de, [u8]>>, A::Error> {
        Ok(match self.fields {
            Fields::Bytes => Some(map.next_value::<Bytes<'de>>()?.0),
            Fields::Values => match map.next_value()? {
                Value::String(text) => Some(text.into_bytes().into()),
                Value::Null | Value::Array(_) | Value::Object(_) => None,
                scalar => Some(scalar.to_string().into_bytes().into()),
            },
        })
    }

    fn term<'de, A: MapAccess<'de>>(&mut self, name: &[u8], mut map: A) -> Result<(), A::Error> {
        let [mut kind, mut value, mut language, mut datatype] = [const { None }; 4];
        let mut is_empty = true;
        while let Some(Bytes(key)) = map.next_key()? {
            is_empty = false;
            match &*key {
                b"type" => kind = self.field(&mut map)?,
                b"value" => value = self.field(&mut map)?,
                b"xml:lang" | b"lang" => language = self.field(&mut map)?,
                b"datatype" => datatype = self.field(&mut map)?,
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

#[derive(Clone, Copy, PartialEq)]
enum Level<'n> {
    Document,
    Results,
    Bindings,
    Row,
    /// The value of the variable with this name.
    Term(&'n [u8]),
}

struct At<'r, 'a>(Level<'r>, &'r mut Reader<'a>);

impl<'de> DeserializeSeed<'de> for At<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for At<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SPARQL results")
    }

    /// QLever writes `null` for a row that binds nothing.
    fn visit_unit<E: Error>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<(), E> {
        let Level::Term(name) = self.0 else {
            return Err(Error::custom("text stands where an object should"));
        };
        let untyped = RawTerm { value: Some(text.as_bytes()), ..RawTerm::default() };
        self.1.table.bind(name, &untyped);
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
        if let Level::Term(_) = self.0 {
            while rows.next_element::<IgnoredAny>()?.is_some() {}
            return self.visit_str("");
        } else if self.0 != Level::Bindings {
            return Err(Error::custom("a list stands where an object should"));
        }
        self.1.found = true;
        while rows.next_element_seed(At(Level::Row, self.1))?.is_some() {
            self.1.table.end_row();
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let At(level, reader) = self;
        if let Level::Term(name) = level {
            return reader.term(name, map);
        }
        while let Some(Bytes(key)) = map.next_key()? {
            match (level, &*key) {
                (Level::Document, b"results") => map.next_value_seed(At(Level::Results, reader))?,
                (Level::Results, b"bindings") => {
                    map.next_value_seed(At(Level::Bindings, reader))?
                }
                (Level::Document, b"boolean") => {
                    let value: Value = map.next_value()?;
                    reader.table.set_boolean(value == true || value == "true");
                    reader.found = true;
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
                (Level::Row, name) => map.next_value_seed(At(Level::Term(name), reader))?,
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
