//! Field names that a search server takes side by side.
//!
//! It reads `a.b` as `b` within an object `a`, so `a` cannot be a field too, and no part can be empty.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// Each name that is wanted, and the one that it has in the index.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Fields(IndexMap<String, String>);

impl Fields {
    /// Those that are there already keep their names.
    pub fn admit<'a>(&mut self, names: impl Iterator<Item = &'a str>) {
        let mut taken: BTreeSet<_> = self.0.values().cloned().collect();
        for wanted in names.collect::<BTreeSet<_>>() {
            if self.0.contains_key(wanted) {
                continue;
            }
            let mut name = String::new();
            for (at, part) in wanted.split('.').enumerate() {
                let may_nest =
                    !name.is_empty() && !part.trim().is_empty() && !taken.contains(&name);
                name.extend((at > 0).then_some(if may_nest { '.' } else { '_' }));
                name += part;
            }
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

    pub fn name<'a>(&'a self, wanted: &'a str) -> &'a str {
        self.0.get(wanted).map_or(wanted, String::as_str)
    }
}
