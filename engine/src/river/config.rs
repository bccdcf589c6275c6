//! A river's file. `docs/river.md` describes each option.

use super::changes::Watch;
use super::context;
use super::error::RiverError;
use super::keys::{Keys, parse_json};
use super::origin::Question;
use super::shape::Shape;
use crate::graphs::Input;
use crate::rdf::prefixes::expand;
use crate::rdf::terms::typed_iri;
use crate::source::{Fetch, Locator, NamedBy, Place, Sources};
use crate::system::fingerprint;
use indexmap::IndexMap;
use oxigraph::model::NamedNode;
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use url::Url;

/// Search servers keep these for themselves, and quadrat makes the last two.
const RESERVED: [&str; 11] = [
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
/// Contexts that one context may lead to.
const MAX_CONTEXTS: usize = 20;

pub struct River {
    pub index: String,
    pub(super) status_index: Option<String>,
    pub(super) endpoint: Option<Url>,
    /// A path or a URL, like each of `uris`.
    pub(super) store: Option<String>,
    pub(super) uris: Vec<String>,
    pub(super) questions: Vec<Question>,
    /// With it, only what has changed is fetched.
    pub(super) watch: Option<Watch>,
    pub(super) shape: Arc<Shape>,
    pub(super) bulk_size: usize,
    pub(super) is_update: bool,
    pub(super) cluster: Option<String>,
    /// For a sync, a fingerprint of all that decides which documents there are, and what they hold.
    pub(super) settings: Option<String>,
}

struct Reader<'a> {
    keys: Keys,
    folder: &'a Path,
    sources: &'a Sources,
}

/// It goes into URLs, where a comma or a star would mean other indexes.
fn index_name(keys: &mut Keys, key: &'static str) -> Result<Option<String>, RiverError> {
    let is_bad = |name: &str| {
        name.len() > 200
            || name.starts_with(['_', '-', '+', '.'])
            || name.contains(|c: char| {
                c.is_uppercase()
                    || c.is_whitespace()
                    || c.is_control()
                    || "\\/*?\"<>|,#:%".contains(c)
            })
    };
    match keys.text(key)? {
        Some(name) if is_bad(&name) => Err(keys.wrong(
            key,
            format!("{name:?} cannot name an index; use lower-case letters, digits, - and _"),
        )),
        name => Ok(name),
    }
}

impl Reader<'_> {
    /// A relative path is looked for in the current directory, and then beside the river.
    fn locate(&self, name: &str) -> String {
        if Locator::is_iri(name) && !name.to_lowercase().starts_with("file:") {
            return name.into();
        }
        let beside = self.folder.join(name);
        let path =
            if !Path::new(name).exists() && beside.exists() { &beside } else { Path::new(name) };
        let iri = if Locator::is_iri(name) { name.into() } else { Locator::iri_of_path(path) };
        match self.sources.locator.place(&iri, NamedBy::User) {
            Ok(Place::File(path)) => path.display().to_string(),
            _ => iri,
        }
    }

    async fn text_at(&self, key: &str, name: &str) -> Result<String, RiverError> {
        let name = self.locate(name);
        let iri = if Locator::is_iri(&name) { name } else { Locator::iri_of_path(name.as_ref()) };
        let fetch = Fetch {
            accept: "application/ld+json, application/json, */*;q=0.5",
            ..Fetch::by(NamedBy::User)
        };
        let text = self.sources.content(&iri, fetch).await.and_then(|content| content.text());
        text.map_err(|failure| RiverError::Unreadable(failure.at(self.keys.name(key))))
    }

    /// `value`, unless it is JSON's text or place.
    async fn json(&self, key: &str, value: Value) -> Result<Value, RiverError> {
        match value.as_str().map(str::trim) {
            None => Ok(value),
            Some("") => Ok(json!({})),
            Some(text) if text.starts_with(['{', '[']) => parse_json(key, text),
            Some(name) => parse_json(key, &self.text_at(key, name).await?),
        }
    }

    async fn context(&mut self) -> Result<Map<String, Value>, RiverError> {
        let (mut pending, mut terms, mut read) =
            (Vec::from_iter(self.keys.take("context")), Map::new(), 0);
        while let Some(value) = pending.pop() {
            match value {
                Value::String(_) if read == MAX_CONTEXTS => {
                    return Err(self.keys.wrong("context", "it leads on without end"));
                }
                Value::String(_) => {
                    pending.push(self.json("context", value).await?);
                    read += 1;
                }
                Value::Array(parts) => pending.extend(parts.into_iter().rev()),
                Value::Object(mut own) => match own.shift_remove("@context") {
                    Some(inner) => pending.push(inner),
                    None => terms.extend(own),
                },
                Value::Null => terms.clear(),
                _ => {
                    return Err(self
                        .keys
                        .wrong("context", "expected a JSON-LD context, or its path or URL"));
                }
            }
        }
        Ok(terms)
    }

    async fn renames(&mut self) -> Result<IndexMap<String, Vec<String>>, RiverError> {
        let mut names = IndexMap::new();
        for key in ["normMap", "normProp"] {
            if let Some(value) = self.keys.take(key) {
                names.extend(self.keys.as_lists(key, self.json(key, value).await?)?);
            }
        }
        for (iri, term) in context::names(&self.context().await?) {
            names.entry(iri).or_insert(vec![term]);
        }
        Ok(names)
    }

    fn iri(&self, key: &str, text: &str) -> Result<NamedNode, RiverError> {
        typed_iri(text)
            .map_err(|why| self.keys.wrong(key, format!("{text:?} is not an IRI ({why})")))
    }

    fn property(&mut self, key: &'static str) -> Result<Option<NamedNode>, RiverError> {
        self.keys.text(key)?.map(|text| self.iri(key, &text)).transpose()
    }

    async fn shape(&mut self) -> Result<Shape, RiverError> {
        let (names, defaults) = (self.renames().await?, self.keys.lists("normMissing")?);
        if let Some(name) = names
            .values()
            .flatten()
            .chain(defaults.keys())
            .find(|name| name.trim().is_empty() || RESERVED.contains(&name.as_str()))
        {
            return Err(self.keys.wrong(
                "normProp, context or normMissing",
                format!("{name:?} cannot be a field's name"),
            ));
        }
        let labels =
            self.keys.list("uriDescription")?.unwrap_or(vec![expand("rdfs:label").into_string()]);
        let labels =
            labels.iter().map(|text| self.iri("uriDescription", text)).collect::<Result<_, _>>()?;
        let (embed, text_from) =
            (self.property("embedResourceUsingProperty")?, self.property("indexTextFrom")?);
        let keys = &mut self.keys;
        let sets = |lists: IndexMap<String, Vec<String>>| {
            lists.into_iter().map(|(key, list)| (key, list.into_iter().collect())).collect()
        };
        let id_edit = keys.text("replaceResourceURI")?.map(|text| match text.split_once(',') {
            Some((old, new)) if !old.trim().is_empty() => {
                Ok((old.trim().into(), new.trim().into()))
            }
            _ => Err(keys.wrong("replaceResourceURI", "expected \"old,new\"")),
        });
        Ok(Shape {
            id_edit: id_edit.transpose()?,
            listed: keys.list("proplist")?.into_iter().flatten().collect(),
            is_white: keys.text("listtype")?.is_none_or(|own| own.eq_ignore_ascii_case("white")),
            white: sets(keys.lists("whiteMap")?),
            black: sets(keys.lists("blackMap")?),
            replacements: keys.lists("normObj")?.into_iter().collect(),
            has_about: keys.flag("includeResourceURI", true)?,
            has_language: keys.flag("addLanguage", true)?,
            language: keys.any_text("language")?.unwrap_or("en".into()),
            max_suggestion: keys.number("maxSuggestInputLength", 50)?,
            cleans_suggestions: keys.flag("removeIllegalCharsForSuggestion", true)?,
            lowers_suggestions: keys.flag("lowerCaseSuggestInput", true)?,
            has_sort_label: keys.flag("generateSortLabel", false)?,
            has_counts: keys.flag("addCounting", false)?,
            names,
            defaults,
            labels,
            embed,
            text_from,
        })
    }

    async fn questions(&mut self) -> Result<Vec<Question>, RiverError> {
        let texts = self.keys.list("query")?.into_iter().flatten().zip(1..);
        let mut texts: Vec<_> =
            texts.map(|(text, number)| (format!("query {number}"), text)).collect();
        if let Some(name) = self.keys.text("queryPath")? {
            texts.push(("queryPath".into(), self.text_at("queryPath", &name).await?));
        }
        texts
            .iter()
            .map(|(key, text)| Question::new(text).map_err(|why| self.keys.wrong(key, why)))
            .collect()
    }

    fn endpoint(&mut self) -> Result<Option<Url>, RiverError> {
        let Some(text) = self.keys.text("endpoint")? else { return Ok(None) };
        let url = Input::new(&text, NamedBy::User, self.sources)
            .ok()
            .and_then(|input| Url::parse(&input.url).ok());
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
        url.map(Some).ok_or_else(|| {
            self.keys.wrong(
                "endpoint",
                "expected an http or https URL; a store or a file goes under tdbLocation",
            )
        })
    }
}

impl River {
    /// `by_graph` has a sync go by the times of graphs, whatever the file says.
    pub async fn read(
        iri: &str,
        folder: &Path,
        by_graph: bool,
        sources: &Sources,
    ) -> Result<Self, RiverError> {
        let content = sources.input(iri).await.and_then(|own| Ok((own.name(), own.text()?)));
        let (name, text) = content.map_err(RiverError::Unreadable)?;
        let mut top = Keys::new(name.clone(), parse_json(&name, &text)?)?;
        let nested = top.take("syncReq").unwrap_or_default();
        let mut part = |key| top.take(key).or(nested.get(key).cloned());
        let (options, index) = (part("eeaRDF"), part("index"));
        let options =
            options.ok_or_else(|| top.wrong("eeaRDF", "it is missing, so this is not a river"))?;
        let telling =
            options.as_object().into_iter().flatten().filter(|own| {
                !["startTime", "syncOldData", "bulkActions"].contains(&own.0.as_str())
            });
        let settings = format!(
            "{:032x}",
            fingerprint(&[&json!((by_graph, BTreeMap::from_iter(telling))).to_string()])
        );
        top.choice("type", &["eeaRDF"])?;
        let mut index = Keys::new(format!("{name}: index"), index.unwrap_or(json!({})))?;
        let mut reader =
            Reader { keys: Keys::new(format!("{name}: eeaRDF"), options)?, folder, sources };

        let time_property = reader.property("syncTimeProp")?;
        let watch = Watch::read(&mut reader.keys, time_property, by_graph)?;
        let uris =
            [reader.keys.list("uris")?, reader.keys.list("urls")?].into_iter().flatten().flatten();
        let river = Self {
            index: index_name(&mut index, "index")?.unwrap_or("rdfdata".into()),
            status_index: index_name(&mut index, "statusIndex")?,
            uris: uris.map(|own| reader.locate(&own)).collect(),
            endpoint: reader.endpoint()?,
            store: reader.keys.text("tdbLocation")?.map(|own| reader.locate(&own)),
            questions: if watch.is_none() { reader.questions().await? } else { Vec::new() },
            shape: reader.shape().await?.into(),
            bulk_size: reader.keys.number("bulkActions", 100)?.max(1),
            is_update: reader.keys.flag("updateDocuments", false)?,
            cluster: reader.keys.text("cluster_id")?,
            settings: watch.is_some().then_some(settings),
            watch,
        };
        let mut keys = reader.keys;
        // These have no effect, or none on a sync.
        ["query", "queryPath", "queryType", "deleteRiverAfterCreation"]
            .into_iter()
            .for_each(|key| _ = keys.take(key));
        ["type", "switchAlias"].into_iter().for_each(|key| _ = index.take(key));
        if river.watch.is_some() && !river.uris.is_empty() {
            tracing::warn!("{}", keys.wrong("uris", "a sync does not read them"));
        }
        let is_asking = river.watch.is_some() || !river.questions.is_empty();
        let fault = match (is_asking, river.endpoint.is_some() || river.store.is_some()) {
            (true, false) => Some(keys.wrong(
                "endpoint",
                "it is missing, and so is tdbLocation; a query or a sync needs one",
            )),
            (false, true) if river.uris.is_empty() => {
                Some(keys.wrong("query", "it is missing, and so is queryPath"))
            }
            (false, _) if river.uris.is_empty() => {
                Some(keys.wrong("uris", "it is missing, and so are query and queryPath"))
            }
            _ => None,
        };
        [top, index, keys].into_iter().for_each(Keys::finish);
        fault.map_or(Ok(river), Err)
    }
}
