//! Makes indexes with a mapping that suits the documents, and swaps them behind an alias.

use super::document::{LANGUAGE, SORT_LABEL, SUGGEST};
use super::server::Server;
use crate::http::Method;
use crate::source::Failure;
use serde_json::{Value, json};

/// A real index that a name leads to.
pub(super) struct Found {
    pub name: String,
    pub uuid: String,
    pub aliases: Vec<String>,
    /// The river that made it.
    pub maker: Option<String>,
    settings: Value,
}

/// The settings that a fresh index takes over from the one that it replaces.
const INHERITED: [&str; 4] =
    ["number_of_shards", "number_of_replicas", "auto_expand_replicas", "max_result_window"];

fn definition(river: &str, max_suggestion: usize) -> Value {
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
                SUGGEST: {"type": "completion", "analyzer": "default", "max_input_length": max_suggestion.clamp(50, 1000)},
                SORT_LABEL: {"type": "keyword", "normalizer": "folded", "ignore_above": 2000},
                LANGUAGE: {"type": "keyword", "fields": {"keyword": {"type": "keyword"}}},
            },
        },
    })
}

impl Server {
    /// The indexes behind a name or a pattern.
    pub(super) async fn find(&self, name: &str) -> Result<Vec<Found>, Failure> {
        let wanted = "filter_path=*.aliases,*.mappings._meta,*.settings.index";
        let Some(Value::Object(indexes)) = self.get(&[name], wanted).await? else {
            return Ok(Vec::new());
        };
        let found = |(name, own): (String, Value)| Found {
            name,
            uuid: own["settings"]["index"]["uuid"].as_str().unwrap_or_default().into(),
            aliases: own["aliases"]
                .as_object()
                .into_iter()
                .flat_map(|all| all.keys().cloned())
                .collect(),
            maker: own["mappings"]["_meta"]["quadrat"]["river"].as_str().map(String::from),
            settings: own["settings"]["index"].clone(),
        };
        Ok(indexes.into_iter().map(found).collect())
    }

    /// It may be there already, by a request whose answer was lost or by another river.
    pub(super) async fn create(&self, name: &str, definition: Value) -> Result<(), Failure> {
        match self.call(Method::PUT, &[name], "", definition).await {
            Err(failure) if failure.status == Some(400) => match self.get(&[name], "").await {
                Ok(Some(found)) if found.get(name).is_some() => Ok(()),
                _ => Err(failure),
            },
            created => created.map(drop),
        }
    }

    pub(super) async fn remove(&self, name: &str) -> Result<(), Failure> {
        self.call(Method::DELETE, &[name], "", Value::Null).await.map(drop)
    }

    /// A new index that is to get `alias`, and its UUID. Those that `river` left half built go.
    pub(super) async fn begin(
        &self,
        alias: &str,
        river: &str,
        max_suggestion: usize,
        old: Option<&Found>,
    ) -> Result<(String, String), Failure> {
        let start = format!("{alias}-quadrat-");
        for stale in self.find(&format!("{start}*")).await? {
            if stale.maker.as_deref() == Some(river) && stale.aliases.is_empty() {
                self.remove(&stale.name).await?;
            }
        }
        let name = format!(
            "{start}{}-{:06x}",
            jiff::Timestamp::now().strftime("%Y%m%d%H%M%S"),
            fastrand::u32(..1 << 24)
        );
        let mut definition = definition(river, max_suggestion);
        for (key, value) in
            INHERITED.into_iter().filter_map(|key| Some((key, old?.settings.get(key)?)))
        {
            definition["settings"][key] = value.clone();
        }
        self.create(&name, definition).await?;
        let uuid = self.find(&name).await?.pop().map(|own| own.uuid).unwrap_or_default();
        Ok((name, uuid))
    }

    /// Makes all that was written to a new index searchable, and counts it.
    pub(super) async fn finish(&self, name: &str) -> Result<Option<u64>, Failure> {
        self.call(Method::PUT, &[name, "_settings"], "", json!({"refresh_interval": null})).await?;
        self.refresh(name).await?;
        Ok(self.get(&[name, "_count"], "").await?.and_then(|own| own["count"].as_u64()))
    }

    /// Points `alias` at `new` and deletes `old`, at once.
    pub(super) async fn swap(
        &self,
        alias: &str,
        new: &str,
        old: Option<&str>,
    ) -> Result<(), Failure> {
        // As the one to write to, it is refused if another river has taken the alias meanwhile.
        let mut actions =
            vec![json!({"add": {"index": new, "alias": alias, "is_write_index": true}})];
        actions.extend(old.map(|old| json!({"remove_index": {"index": old}})));
        self.call(Method::POST, &["_aliases"], "", json!({"actions": actions})).await.map(drop)
    }
}
