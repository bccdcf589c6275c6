//! Chooses names for the fields of `quadrat river`'s documents that a search server accepts
//! together.
//!
//! A server reads `a.b` as the field `b` within an object `a`. So `a` cannot be a field too, and no
//! part of a name can be empty. Where that would happen, a dot becomes `_`, or a `_` is appended.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// Maps each wanted field name to the name that the field has in the index.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct FieldNames(IndexMap<String, String>);

impl FieldNames {
    /// Chooses a name in the index for each of `names`. Fields that were added before keep theirs.
    pub fn add<'a>(&mut self, names: impl Iterator<Item = &'a str>) {
        let mut taken: BTreeSet<_> = self.0.values().cloned().collect();
        for wanted in names.collect::<BTreeSet<_>>() {
            if self.0.contains_key(wanted) {
                continue;
            }
            let mut name = String::new();
            for (position, part) in wanted.split('.').enumerate() {
                let may_nest =
                    !name.is_empty() && !part.trim().is_empty() && !taken.contains(&name);
                if position > 0 {
                    name.push(if may_nest { '.' } else { '_' });
                }
                name += part;
            }
            // `/` follows `.` in ASCII, so this range has the names that start with `name.`.
            let is_object =
                |name: &str| taken.range(format!("{name}.")..format!("{name}/")).next().is_some();
            while taken.contains(&name) || is_object(&name) {
                name.push('_');
            }
            if name != wanted {
                tracing::warn!(
                    "the field {wanted} is called {name}, since a server reads its dots as objects; normProp can give it another name"
                );
            }
            taken.insert(name.clone());
            self.0.insert(wanted.into(), name);
        }
    }

    /// The name in the index for the field `wanted`.
    pub fn in_index<'a>(&'a self, wanted: &'a str) -> &'a str {
        self.0.get(wanted).map_or(wanted, String::as_str)
    }
}
