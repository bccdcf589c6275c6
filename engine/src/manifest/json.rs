//! A plan as the JSON tree that IndeGx's `manifestJSON` and `postManifestJSON` hold.

use super::{AssetId, Plan, Role};
use serde_json::{Value, json};

impl Plan {
    /// The tree of the root manifest. Several roots are the includes of one without an IRI.
    pub fn to_json(&self) -> Value {
        match self.roots[..] {
            [root] => self.tree(root, &mut Vec::new()),
            _ => {
                json!({ "uri": "", "entries": [], "includes": self.trees(&self.roots, &mut Vec::new()), "requiredAssets": [] })
            }
        }
    }

    fn trees(&self, ids: &[AssetId], seen: &mut Vec<u8>) -> Vec<Value> {
        let readable = ids.iter().filter(|&&id| !matches!(self.assets[id].role, Role::Broken));
        readable.map(|&id| self.tree(id, seen)).collect()
    }

    /// An asset that many lists share is spelt out only so often, or the tree could grow
    /// exponentially.
    fn tree(&self, id: AssetId, seen: &mut Vec<u8>) -> Value {
        let asset = &self.assets[id];
        seen.resize(self.assets.len(), 0);
        seen[id] = seen[id].saturating_add(1);
        if seen[id] > 16 {
            return json!({ "uri": asset.iri });
        }
        let required: Vec<_> = asset.required.iter().map(|&id| &self.assets[id].iri).collect();
        let texts: Vec<_> = asset.queries().iter().map(|query| &query.statement.text).collect();
        let titles = Vec::from_iter(&asset.title);
        match &asset.role {
            Role::Manifest { entries, includes, finally, .. } => json!({
                "uri": asset.iri,
                "entries": self.trees(&[&entries[..], finally].concat(), seen),
                "includes": self.trees(includes, seen),
                "requiredAssets": required,
            }),
            Role::Entry { test, on_success, on_failure } => json!({
                "uri": asset.iri,
                "test": match test {
                    Some(test) => json!({ "uri": asset.iri, "query": texts, "description": test.descriptions, "title": titles }),
                    None => json!({ "uri": asset.iri }),
                },
                "actionsSuccess": self.trees(on_success, seen),
                "actionsFailure": self.trees(on_failure, seen),
                "requiredAssets": required,
            }),
            Role::Action(action) => {
                let mut tree = json!({
                    "uri": asset.iri,
                    "action": texts,
                    "endpoint": action.endpoint.as_ref().map(|iri| iri.as_str()),
                    "timeout": action.timeout.map(|timeout| timeout.as_secs_f64()),
                    "pagination": action.page_size,
                    "title": asset.title.as_ref().map(|_| titles),
                });
                if let Value::Object(fields) = &mut tree {
                    fields.retain(|_, value| !value.is_null());
                }
                tree
            }
            Role::Broken => json!({ "uri": asset.iri }),
        }
    }
}
