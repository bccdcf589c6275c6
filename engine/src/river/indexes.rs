//! Creates search indexes with a mapping that suits the documents of `quadrat river`, and replaces
//! an old index by a new one behind an alias.

use super::document::{LANGUAGE, SORT_LABEL, SUGGEST};
use super::server::SearchServer;
use crate::http::Method;
use crate::source::Failure;
use serde_json::{Value, json};

/// An existing index. `name` is its real name, and not an alias.
pub(super) struct IndexInfo {
    pub name: String,
    pub uuid: String,
    pub aliases: Vec<String>,
    /// The identity of the river that created the index, if quadrat did.
    pub created_by: Option<String>,
    settings: Value,
}

/// An index that a run is filling, and that has no alias yet.
pub(super) struct NewIndex {
    pub name: String,
    pub uuid: String,
}

/// The settings that a new index takes over from the one that it replaces.
const INHERITED_SETTINGS: [&str; 4] =
    ["number_of_shards", "number_of_replicas", "auto_expand_replicas", "max_result_window"];

/// The settings and mappings of a new index of `river`. Searches ignore case and accents.
/// Refreshing is turned off while the index is filled.
fn index_definition(river: &str, max_suggestion_length: usize) -> Value {
    // Greek lower-casing takes that script's accents off too, and leaves others as they are.
    let filters = ["lowercase", "greek", "asciifolding"];
    let analysis = json!({
        "char_filter": {"no_marks": {"type": "pattern_replace", "pattern": "[\u{300}-\u{36f}]", "replacement": ""}},
        "filter": {"greek": {"type": "lowercase", "language": "greek"}},
        "analyzer": {"default": {"type": "custom", "char_filter": ["no_marks"], "tokenizer": "standard", "filter": filters}},
        "normalizer": {"folded": {"type": "custom", "char_filter": ["no_marks"], "filter": filters}},
    });
    let text =
        json!({"type": "text", "fields": {"keyword": {"type": "keyword", "ignore_above": 512}}});
    json!({
        "settings": {"refresh_interval": "-1", "mapping.total_fields.limit": 20_000, "mapping.depth.limit": 50, "analysis": analysis},
        "mappings": {
            "_meta": {"quadrat": {"river": river}},
            "date_detection": false,
            "dynamic_templates": [{"text": {"match_mapping_type": "string", "mapping": text}}],
            "properties": {
                SUGGEST: {"type": "completion", "analyzer": "default", "max_input_length": max_suggestion_length.clamp(50, 1000)},
                SORT_LABEL: {"type": "keyword", "normalizer": "folded", "ignore_above": 2000},
                LANGUAGE: {"type": "keyword", "fields": {"keyword": {"type": "keyword"}}},
            },
        },
    })
}

impl SearchServer {
    /// The indexes behind a name, an alias or a wildcard pattern.
    pub(super) async fn find_indexes(&self, name: &str) -> Result<Vec<IndexInfo>, Failure> {
        let query = "filter_path=*.aliases,*.mappings._meta,*.settings.index";
        let Some(Value::Object(indexes)) = self.get(&[name], query).await? else {
            return Ok(Vec::new());
        };
        let index_info = |(name, index): (String, Value)| IndexInfo {
            name,
            uuid: index["settings"]["index"]["uuid"].as_str().unwrap_or_default().into(),
            aliases: index["aliases"]
                .as_object()
                .into_iter()
                .flat_map(|aliases| aliases.keys().cloned())
                .collect(),
            created_by: index["mappings"]["_meta"]["quadrat"]["river"].as_str().map(String::from),
            settings: index["settings"]["index"].clone(),
        };
        Ok(indexes.into_iter().map(index_info).collect())
    }

    /// Creates an index. It is no error if the index exists already: a request whose response was
    /// lost, or another river, may have created it.
    pub(super) async fn create_index(&self, name: &str, definition: Value) -> Result<(), Failure> {
        match self.request_json(Method::PUT, &[name], "", definition).await {
            Err(failure) if failure.status == Some(400) => match self.get(&[name], "").await {
                Ok(Some(found)) if found.get(name).is_some() => Ok(()),
                _ => Err(failure),
            },
            created => created.map(drop),
        }
    }

    pub(super) async fn delete_index(&self, name: &str) -> Result<(), Failure> {
        self.request_json(Method::DELETE, &[name], "", Value::Null).await.map(drop)
    }

    /// Creates an index that is to get `alias` later, in place of `old`. First deletes the indexes
    /// that earlier runs of `river` left unfinished.
    pub(super) async fn start_new_index(
        &self,
        alias: &str,
        river: &str,
        max_suggestion_length: usize,
        old: Option<&IndexInfo>,
    ) -> Result<NewIndex, Failure> {
        let prefix = format!("{alias}-quadrat-");
        for stale in self.find_indexes(&format!("{prefix}*")).await? {
            if stale.created_by.as_deref() == Some(river) && stale.aliases.is_empty() {
                self.delete_index(&stale.name).await?;
            }
        }
        let name = format!(
            "{prefix}{}-{:06x}",
            jiff::Timestamp::now().strftime("%Y%m%d%H%M%S"),
            fastrand::u32(..1 << 24)
        );
        let mut definition = index_definition(river, max_suggestion_length);
        for (key, value) in
            INHERITED_SETTINGS.into_iter().filter_map(|key| Some((key, old?.settings.get(key)?)))
        {
            definition["settings"][key] = value.clone();
        }
        self.create_index(&name, definition).await?;
        let uuid =
            self.find_indexes(&name).await?.pop().map(|index| index.uuid).unwrap_or_default();
        Ok(NewIndex { name, uuid })
    }

    /// Makes all that was written to a new index searchable. Returns the number of its documents,
    /// if the server tells it.
    pub(super) async fn finish_new_index(&self, name: &str) -> Result<Option<u64>, Failure> {
        self.request_json(Method::PUT, &[name, "_settings"], "", json!({"refresh_interval": null}))
            .await?;
        self.refresh(name).await?;
        Ok(self.get(&[name, "_count"], "").await?.and_then(|response| response["count"].as_u64()))
    }

    /// Points `alias` at the index `new` and deletes the index `old`, atomically.
    pub(super) async fn swap_alias(
        &self,
        alias: &str,
        new: &str,
        old: Option<&str>,
    ) -> Result<(), Failure> {
        // An alias has only one write index, so this fails if another river has taken it meanwhile.
        let mut actions =
            vec![json!({"add": {"index": new, "alias": alias, "is_write_index": true}})];
        actions.extend(old.map(|old| json!({"remove_index": {"index": old}})));
        self.request_json(Method::POST, &["_aliases"], "", json!({"actions": actions}))
            .await
            .map(drop)
    }
}
