//! Writes a plan's rules as a JSON tree, in the format of the older indexer IndeGx. The config keys
//! `manifestJSON` and `postManifestJSON` ask for it.

use super::plan::{AssetId, Plan, Role};
use serde_json::{Value, json};

/// How often one asset is written in full. Without a limit, assets that many lists share could make
/// the tree grow exponentially.
const MAX_EXPANSIONS: u8 = 16;

impl Plan {
    /// The tree of the root manifest. Several roots become the includes of a manifest with no IRI.
    pub fn to_json(&self) -> Value {
        match self.roots[..] {
            [root] => self.tree(root, &mut Vec::new()),
            _ => {
                json!({ "uri": "", "entries": [], "includes": self.trees(&self.roots, &mut Vec::new()), "requiredAssets": [] })
            }
        }
    }

    /// The trees of the assets `ids`, skipping those that could not be read.
    fn trees(&self, ids: &[AssetId], visits: &mut Vec<u8>) -> Vec<Value> {
        let readable = ids.iter().filter(|&&id| !matches!(self.assets[id].role, Role::Broken));
        readable.map(|&id| self.tree(id, visits)).collect()
    }

    /// The tree of the asset `id`. `visits` counts how often each asset has been written.
    fn tree(&self, id: AssetId, visits: &mut Vec<u8>) -> Value {
        let asset = &self.assets[id];
        visits.resize(self.assets.len(), 0);
        visits[id] = visits[id].saturating_add(1);
        if visits[id] > MAX_EXPANSIONS {
            return json!({ "uri": asset.iri });
        }
        let required: Vec<_> = asset.required.iter().map(|&id| &self.assets[id].iri).collect();
        let texts: Vec<_> = asset.queries().iter().map(|query| &query.statement.text).collect();
        let titles = Vec::from_iter(&asset.title);
        match &asset.role {
            Role::Manifest { entries, includes, finally, .. } => json!({
                "uri": asset.iri,
                "entries": self.trees(&[&entries[..], finally].concat(), visits),
                "includes": self.trees(includes, visits),
                "requiredAssets": required,
            }),
            Role::Entry { test, on_success, on_failure } => json!({
                "uri": asset.iri,
                "test": match test {
                    Some(test) => json!({ "uri": asset.iri, "query": texts, "description": test.descriptions, "title": titles }),
                    None => json!({ "uri": asset.iri }),
                },
                "actionsSuccess": self.trees(on_success, visits),
                "actionsFailure": self.trees(on_failure, visits),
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
