//! Finds endpoints in the replies of a JSON API, over all its pages.

use super::source::{Declared, Paging};
use crate::catalog::record::RESERVED;
use crate::http::{Caller, Request, Response};
use crate::rdf::read::read_text;
use crate::source::{Failure, FailureKind, NamedBy, Place, Sources};
use crate::system::fingerprint;
use indexmap::IndexSet;
use percent_encoding::utf8_percent_encode;
use regex::Regex;
use serde_json::Value;
use serde_json_path::JsonPath;
use std::collections::HashSet;
use std::sync::LazyLock;
use url::Url;

const MAX_PAGES: u64 = 10_000;
const MAX_ADDRESSES: usize = 1_000_000;

static FIELD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{([^{}]+)\}").expect("valid"));
/// In a `Link` header (RFC 8288).
static NEXT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i)<([^>]*)>[^<]*;\s*rel\s*=\s*"?(?:[^";,]*\s)?next(?:["\s;,]|$)"#)
        .expect("valid")
});

pub(super) struct JsonList {
    path: JsonPath,
    template: Option<String>,
    next: Option<JsonPath>,
    paging: Option<Paging>,
}

/// A reply, and the next page if its header names one.
struct Page {
    json: Value,
    url: Url,
    link: Option<String>,
}

fn parse(text: &str) -> Result<Value, Failure> {
    serde_json::from_str(text).map_err(|error| {
        Failure::new(FailureKind::Malformed, format!("the reply is not JSON: {error}"))
    })
}

async fn fetch(url: &Url, sources: &Sources, is_first: bool) -> Result<Page, Failure> {
    let named_by = if is_first { NamedBy::User } else { NamedBy::Server };
    if !matches!(sources.locator.place(url.as_str(), named_by)?, Place::Web(_)) {
        let text = sources.input(url.as_str()).await?.text()?;
        return Ok(Page { json: parse(&text)?, url: url.clone(), link: None });
    }
    if is_first {
        sources.client.trust(url);
    }
    let judge = |response: &Response| {
        let text = read_text(response.whole()?, sources.settings.max_file_bytes)
            .map_err(|error| Failure::new(FailureKind::Malformed, error.to_string()))?;
        let mut links = response.headers.get_all("link").into_iter();
        let link = links.find_map(|link| Some(NEXT.captures(link.to_str().ok()?)?[1].into()));
        Ok(Page { json: parse(&text)?, url: response.url.clone(), link })
    };
    let request = Request::get(url.clone(), "application/json");
    sources.client.send(&request, &Caller::default(), judge).await
}

/// Whether `json` is a page past the last: it has an empty list, and no other.
fn is_past_the_end(json: &Value) -> bool {
    fn has_items(json: &Value) -> bool {
        match json {
            Value::Array(items) => !items.is_empty(),
            Value::Object(members) => members.values().any(has_items),
            _ => false,
        }
    }
    !has_items(json)
}

impl JsonList {
    pub fn new(declared: &Declared) -> Result<Self, String> {
        let path = |key: &str, text: &String| {
            JsonPath::parse(text).map_err(|error| {
                format!("`{key}` is not a JSONPath, such as $.results[*].url: {error}")
            })
        };
        if declared.page.as_ref().is_some_and(|page| page.step == 0 || declared.next.is_some()) {
            return Err("`page` needs a `step` above 0, and excludes `next`".into());
        }
        Ok(Self {
            path: path("path", declared.path.as_ref().ok_or("the kind `json` needs a `path`")?)?,
            template: declared.template.clone(),
            next: declared.next.as_ref().map(|next| path("next", next)).transpose()?,
            paging: declared.page.clone(),
        })
    }

    /// The address that `item` is, or that the template makes of its fields.
    fn address(&self, item: &Value) -> Option<String> {
        let Some(template) = &self.template else {
            return item.as_str().map(String::from);
        };
        let (mut address, mut done) = (String::new(), 0);
        for field in FIELD.captures_iter(template) {
            let value = match field[1].split('.').try_fold(item, |item, key| item.get(key))? {
                Value::String(text) if !text.trim_matches('.').is_empty() => text.clone(),
                Value::Number(number) => number.to_string(),
                _ => return None,
            };
            let place = field.get_match();
            address += &template[done..place.start()];
            // A field that starts the template is a URL itself.
            match place.start() {
                0 => address += &value,
                _ => address.extend(utf8_percent_encode(&value, RESERVED)),
            }
            done = place.end();
        }
        Some(address + &template[done..])
    }

    fn numbered(&self, url: &Url, page: u64) -> Option<Url> {
        let Paging { parameter, first, step } = self.paging.as_ref()?;
        let mut numbered = url.clone();
        (numbered.query_pairs_mut().clear())
            .extend_pairs(url.query_pairs().filter(|(key, _)| key != parameter))
            .append_pair(parameter, &first.saturating_add(page.saturating_mul(*step)).to_string());
        Some(numbered)
    }

    pub async fn addresses(&self, start: Url, sources: &Sources) -> Result<Vec<String>, Failure> {
        let (mut addresses, mut seen) = (IndexSet::new(), HashSet::new());
        let mut url = self.numbered(&start, 0).unwrap_or(start.clone());
        for number in 0..MAX_PAGES {
            sources.client.share_login(&start, &url);
            let page = match fetch(&url, sources, number == 0).await {
                Err(end) if number > 0 && self.paging.is_some() && end.status == Some(404) => break,
                page => page?,
            };
            let (before, items) = (addresses.len(), self.path.query(&page.json));
            addresses.extend(items.iter().filter_map(|item| self.address(item)));
            let next = match &self.next {
                // A page may hold only items that the path passes over. A server that does not
                // know the parameter gives the same addresses again.
                _ if self.paging.is_some() => self.numbered(&start, number + 1).filter(|_| {
                    addresses.len() > before || items.is_empty() && !is_past_the_end(&page.json)
                }),
                Some(path) => (path.query(&page.json).first().and_then(Value::as_str))
                    .filter(|next| !next.is_empty())
                    .and_then(|next| page.url.join(next).ok()),
                None => page.link.and_then(|next| page.url.join(&next).ok()),
            };
            match next.filter(|_| seen.insert(fingerprint(&[&page.json.to_string()]))) {
                Some(_) if number + 1 == MAX_PAGES || addresses.len() > MAX_ADDRESSES => {
                    let message =
                        format!("it has more than {MAX_PAGES} pages or {MAX_ADDRESSES} addresses");
                    return Err(Failure::new(FailureKind::TooLarge, message));
                }
                Some(next) => url = next,
                None => break,
            }
        }
        Ok(addresses.into_iter().collect())
    }
}
