//! Reads and validates a *river file*: the JSON file that tells `quadrat river` which RDF to
//! harvest, how to turn it into documents, and which search index gets them. `docs/river.md`
//! describes each option.

use super::context;
use super::document_options::DocumentOptions;
use super::error::RiverError;
use super::json_options::{JsonOptions, parse_json};
use super::query_source::HarvestQuery;
use super::sync::SyncOptions;
use crate::graphs::Input;
use crate::rdf::prefixes::expand;
use crate::rdf::terms::parse_user_iri;
use crate::source::{DocumentLocation, FetchOptions, Locator, NamedBy, Sources};
use crate::system::fingerprint;
use indexmap::IndexMap;
use oxigraph::model::NamedNode;
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use url::Url;

/// Names that no field may have. Search servers reserve them, except the last two, which quadrat
/// adds.
const RESERVED_FIELDS: [&str; 11] = [
    "_ignored",
    "_id",
    "_index",
    "_source",
    "_type",
    "_routing",
    "_version",
    "_seq_no",
    "_field_names",
    "_embedded",
    "suggest",
];
/// How many further JSON-LD contexts the option `context` may lead to.
const MAX_CONTEXTS: usize = 20;

/// A parsed river file.
pub struct River {
    /// The name or alias of the search index.
    pub index: String,
    /// `statusIndex`: an index in which the time of the last run is also stored.
    pub(super) status_index: Option<String>,
    pub(super) endpoint: Option<Url>,
    /// `tdbLocation`: the path or URL of a store or an RDF file to query.
    pub(super) store: Option<String>,
    /// The paths or URLs of RDF files to harvest entirely.
    pub(super) uris: Vec<String>,
    /// The queries for `endpoint` and `store`. A sync has none.
    pub(super) queries: Vec<HarvestQuery>,
    /// The options of a sync, which harvests only the resources that have changed. `None` for a
    /// full run.
    pub(super) sync: Option<SyncOptions>,
    pub(super) document_options: Arc<DocumentOptions>,
    /// `bulkActions`: the most documents in one request.
    pub(super) bulk_size: usize,
    /// `updateDocuments`: set fields in existing documents, instead of replacing the documents.
    pub(super) is_update: bool,
    /// If it is set, documents with another value in their field `cluster_id` are never deleted.
    pub(super) cluster_id: Option<String>,
    /// For a sync, a fingerprint of the options that decide which documents there are and what they
    /// hold.
    pub(super) options_fingerprint: Option<String>,
}

/// Reads the section `eeaRDF` of a river file, and the files that it refers to.
struct RiverReader<'a> {
    options: JsonOptions,
    /// The folder of the river file.
    folder: &'a Path,
    sources: &'a Sources,
}

/// Reads and validates the name of an index. It goes into URLs, where a comma or a star would mean
/// other indexes.
fn index_name(options: &mut JsonOptions, key: &'static str) -> Result<Option<String>, RiverError> {
    let is_invalid = |name: &str| {
        name.len() > 200
            || name.starts_with(['_', '-', '+', '.'])
            || name.contains(|c: char| {
                c.is_uppercase()
                    || c.is_whitespace()
                    || c.is_control()
                    || "\\/*?\"<>|,#:%".contains(c)
            })
    };
    match options.text(key)? {
        Some(name) if is_invalid(&name) => Err(options.error(
            key,
            format!("{name:?} cannot name an index; use lower-case letters, digits, - and _"),
        )),
        name => Ok(name),
    }
}

impl RiverReader<'_> {
    /// Resolves `name` to a URL or an absolute path. A relative path is looked for in the current
    /// directory, and then beside the river file.
    fn locate(&self, name: &str) -> String {
        if Locator::is_iri(name) && !name.to_lowercase().starts_with("file:") {
            return name.into();
        }
        let beside = self.folder.join(name);
        let path =
            if !Path::new(name).exists() && beside.exists() { &beside } else { Path::new(name) };
        let iri = if Locator::is_iri(name) { name.into() } else { Locator::iri_of_path(path) };
        match self.sources.locator.locate(&iri, NamedBy::User) {
            Ok(DocumentLocation::File(path)) => path.display().to_string(),
            _ => iri,
        }
    }

    /// The text of the file or URL `name`, which the option `key` gave.
    async fn read_file(&self, key: &str, name: &str) -> Result<String, RiverError> {
        let name = self.locate(name);
        let iri = if Locator::is_iri(&name) { name } else { Locator::iri_of_path(name.as_ref()) };
        let fetch = FetchOptions {
            accept: "application/ld+json, application/json, */*;q=0.5",
            ..FetchOptions::by(NamedBy::User)
        };
        let text =
            self.sources.fetch_document(&iri, fetch).await.and_then(|content| content.text());
        text.map_err(|failure| RiverError::Unreadable(failure.at(self.options.describe_key(key))))
    }

    /// The JSON that the option `key` stands for. A string is either JSON text, or the path or URL
    /// of a JSON file. Any other `value` stands for itself.
    async fn resolve_json(&self, key: &str, value: Value) -> Result<Value, RiverError> {
        match value.as_str().map(str::trim) {
            None => Ok(value),
            Some("") => Ok(json!({})),
            Some(text) if text.starts_with(['{', '[']) => parse_json(key, text),
            Some(name) => parse_json(key, &self.read_file(key, name).await?),
        }
    }

    /// The term definitions of the option `context`, merged from all the contexts that it lists or
    /// links to.
    async fn context(&mut self) -> Result<Map<String, Value>, RiverError> {
        let mut pending = Vec::from_iter(self.options.take("context"));
        let mut terms = Map::new();
        let mut contexts_read = 0;
        while let Some(value) = pending.pop() {
            match value {
                Value::String(_) if contexts_read == MAX_CONTEXTS => {
                    return Err(self.options.error("context", "it leads on without end"));
                }
                Value::String(_) => {
                    pending.push(self.resolve_json("context", value).await?);
                    contexts_read += 1;
                }
                Value::Array(parts) => pending.extend(parts.into_iter().rev()),
                Value::Object(mut object) => match object.shift_remove("@context") {
                    Some(inner) => pending.push(inner),
                    None => terms.extend(object),
                },
                Value::Null => terms.clear(),
                _ => {
                    return Err(self
                        .options
                        .error("context", "expected a JSON-LD context, or its path or URL"));
                }
            }
        }
        Ok(terms)
    }

    /// The field names for each renamed predicate. `normProp` takes precedence over `context`.
    async fn renames(&mut self) -> Result<IndexMap<String, Vec<String>>, RiverError> {
        let mut renames = IndexMap::new();
        for key in ["normMap", "normProp"] {
            if let Some(value) = self.options.take(key) {
                renames.extend(
                    self.options.parse_map_of_lists(key, self.resolve_json(key, value).await?)?,
                );
            }
        }
        for (iri, term) in context::property_terms(&self.context().await?) {
            renames.entry(iri).or_insert(vec![term]);
        }
        Ok(renames)
    }

    /// Parses an IRI in the value of the option `key`.
    fn iri(&self, key: &str, text: &str) -> Result<NamedNode, RiverError> {
        parse_user_iri(text)
            .map_err(|reason| self.options.error(key, format!("{text:?} is not an IRI ({reason})")))
    }

    /// The IRI under the option `key`.
    fn property(&mut self, key: &'static str) -> Result<Option<NamedNode>, RiverError> {
        self.options.text(key)?.map(|text| self.iri(key, &text)).transpose()
    }

    async fn document_options(&mut self) -> Result<DocumentOptions, RiverError> {
        let renames = self.renames().await?;
        let defaults = self.options.map_of_lists("normMissing")?;
        if let Some(name) = renames
            .values()
            .flatten()
            .chain(defaults.keys())
            .find(|name| name.trim().is_empty() || RESERVED_FIELDS.contains(&name.as_str()))
        {
            return Err(self.options.error(
                "normProp, context or normMissing",
                format!("{name:?} cannot be a field's name"),
            ));
        }
        let label_properties = self
            .options
            .list("uriDescription")?
            .unwrap_or(vec![expand("rdfs:label").into_string()]);
        let label_properties = label_properties
            .iter()
            .map(|text| self.iri("uriDescription", text))
            .collect::<Result<_, _>>()?;
        let embed_property = self.property("embedResourceUsingProperty")?;
        let page_property = self.property("indexTextFrom")?;
        let options = &mut self.options;
        let into_sets = |lists: IndexMap<String, Vec<String>>| {
            lists.into_iter().map(|(key, list)| (key, list.into_iter().collect())).collect()
        };
        let iri_replacement =
            options.text("replaceResourceURI")?.map(|text| match text.split_once(',') {
                Some((old, new)) if !old.trim().is_empty() => {
                    Ok((old.trim().into(), new.trim().into()))
                }
                _ => Err(options.error("replaceResourceURI", "expected \"old,new\"")),
            });
        Ok(DocumentOptions {
            iri_replacement: iri_replacement.transpose()?,
            listed_predicates: options.list("proplist")?.into_iter().flatten().collect(),
            is_allow_list: options
                .text("listtype")?
                .is_none_or(|list_type| list_type.eq_ignore_ascii_case("white")),
            allowed_values: into_sets(options.map_of_lists("whiteMap")?),
            denied_values: into_sets(options.map_of_lists("blackMap")?),
            replacements: options.map_of_lists("normObj")?.into_iter().collect(),
            adds_about: options.flag("includeResourceURI", true)?,
            adds_language: options.flag("addLanguage", true)?,
            language: options.text_or_empty("language")?.unwrap_or("en".into()),
            max_suggestion_length: options.number("maxSuggestInputLength", 50)?,
            cleans_suggestions: options.flag("removeIllegalCharsForSuggestion", true)?,
            lowercases_suggestions: options.flag("lowerCaseSuggestInput", true)?,
            adds_sort_label: options.flag("generateSortLabel", false)?,
            adds_counts: options.flag("addCounting", false)?,
            renames,
            defaults,
            label_properties,
            embed_property,
            page_property,
        })
    }

    /// The queries of the options `query` and `queryPath`.
    async fn queries(&mut self) -> Result<Vec<HarvestQuery>, RiverError> {
        let texts = self.options.list("query")?.into_iter().flatten().zip(1..);
        let mut texts: Vec<_> =
            texts.map(|(text, number)| (format!("query {number}"), text)).collect();
        if let Some(name) = self.options.text("queryPath")? {
            texts.push(("queryPath".into(), self.read_file("queryPath", &name).await?));
        }
        texts
            .iter()
            .map(|(key, text)| {
                HarvestQuery::new(text).map_err(|reason| self.options.error(key, reason))
            })
            .collect()
    }

    fn endpoint(&mut self) -> Result<Option<Url>, RiverError> {
        let Some(text) = self.options.text("endpoint")? else { return Ok(None) };
        let url = Input::new(&text, NamedBy::User, self.sources)
            .ok()
            .and_then(|input| Url::parse(&input.url).ok());
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
        url.map(Some).ok_or_else(|| {
            self.options.error(
                "endpoint",
                "expected an http or https URL; a store or a file goes under tdbLocation",
            )
        })
    }
}

/// A fingerprint of the options that decide which documents there are and what they hold.
fn fingerprint_options(options: &Value, by_graph: bool) -> String {
    let irrelevant = ["startTime", "syncOldData", "bulkActions"];
    let entries = options.as_object().into_iter().flatten();
    let relevant: BTreeMap<_, _> =
        entries.filter(|(key, _)| !irrelevant.contains(&key.as_str())).collect();
    format!("{:032x}", fingerprint(&[&json!((by_graph, relevant)).to_string()]))
}

impl River {
    /// Reads the river file at `iri`, which lies in `folder`. With `by_graph`, a sync uses the
    /// modification times of graphs, whatever the file says.
    pub async fn read(
        iri: &str,
        folder: &Path,
        by_graph: bool,
        sources: &Sources,
    ) -> Result<Self, RiverError> {
        let content =
            sources.fetch_input(iri).await.and_then(|file| Ok((file.name(), file.text()?)));
        let (name, text) = content.map_err(RiverError::Unreadable)?;
        let mut root = JsonOptions::new(name.clone(), parse_json(&name, &text)?)?;
        // The two sections may also be wrapped in an object `syncReq`.
        let nested = root.take("syncReq").unwrap_or_default();
        let mut section = |key| root.take(key).or(nested.get(key).cloned());
        let (river_options, index) = (section("eeaRDF"), section("index"));
        let river_options = river_options
            .ok_or_else(|| root.error("eeaRDF", "it is missing, so this is not a river"))?;
        let options_fingerprint = fingerprint_options(&river_options, by_graph);
        root.choice("type", &["eeaRDF"])?;
        let mut index = JsonOptions::new(format!("{name}: index"), index.unwrap_or(json!({})))?;
        let mut reader = RiverReader {
            options: JsonOptions::new(format!("{name}: eeaRDF"), river_options)?,
            folder,
            sources,
        };

        let time_property = reader.property("syncTimeProp")?;
        let sync = SyncOptions::read(&mut reader.options, time_property, by_graph)?;
        let uris = [reader.options.list("uris")?, reader.options.list("urls")?]
            .into_iter()
            .flatten()
            .flatten();
        let river = Self {
            index: index_name(&mut index, "index")?.unwrap_or("rdfdata".into()),
            status_index: index_name(&mut index, "statusIndex")?,
            uris: uris.map(|uri| reader.locate(&uri)).collect(),
            endpoint: reader.endpoint()?,
            store: reader.options.text("tdbLocation")?.map(|store| reader.locate(&store)),
            queries: if sync.is_none() { reader.queries().await? } else { Vec::new() },
            document_options: reader.document_options().await?.into(),
            bulk_size: reader.options.number("bulkActions", 100)?.max(1),
            is_update: reader.options.flag("updateDocuments", false)?,
            cluster_id: reader.options.text("cluster_id")?,
            options_fingerprint: sync.is_some().then_some(options_fingerprint),
            sync,
        };
        let mut options = reader.options;
        // These keys are accepted, but have no effect, or none on a sync.
        for key in ["query", "queryPath", "queryType", "deleteRiverAfterCreation"] {
            options.take(key);
        }
        for key in ["type", "switchAlias"] {
            index.take(key);
        }
        if river.sync.is_some() && !river.uris.is_empty() {
            tracing::warn!("{}", options.error("uris", "a sync does not read them"));
        }
        let runs_queries = river.sync.is_some() || !river.queries.is_empty();
        let has_query_source = river.endpoint.is_some() || river.store.is_some();
        let missing_source = match (runs_queries, has_query_source) {
            (true, false) => Some(options.error(
                "endpoint",
                "it is missing, and so is tdbLocation; a query or a sync needs one",
            )),
            (false, true) if river.uris.is_empty() => {
                Some(options.error("query", "it is missing, and so is queryPath"))
            }
            (false, _) if river.uris.is_empty() => {
                Some(options.error("uris", "it is missing, and so are query and queryPath"))
            }
            _ => None,
        };
        [root, index, options].into_iter().for_each(JsonOptions::warn_of_unknown_keys);
        missing_source.map_or(Ok(river), Err)
    }
}
