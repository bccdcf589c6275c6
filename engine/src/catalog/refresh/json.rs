//! Reads endpoint addresses from all the pages of a JSON API, for a registry of the kind `json` in
//! `quadrat catalog refresh`.

use super::config::{PageNumbering, RegistryConfig};
use crate::catalog::vocabulary::ENCODE_FOR_URI;
use crate::http::{Caller, Request, Response};
use crate::rdf::read::read_text;
use crate::source::{DocumentLocation, Failure, FailureKind, NamedBy, Sources};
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

/// Matches `{field}` in a template.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{([^{}]+)\}").expect("valid"));
/// Matches the link with `rel="next"` in a `Link` header (RFC 8288), and captures its URL.
static NEXT_LINK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i)<([^>]*)>[^<]*;\s*rel\s*=\s*"?(?:[^";,]*\s)?next(?:["\s;,]|$)"#)
        .expect("valid")
});

/// The validated settings of a JSON registry.
pub(super) struct JsonApi {
    /// Selects the items on a page: addresses, or objects that fill `template`.
    path: JsonPath,
    template: Option<String>,
    /// Selects the URL of the next page.
    next: Option<JsonPath>,
    numbering: Option<PageNumbering>,
}

/// One response of the API.
struct Page {
    json: Value,
    /// The URL after any redirects.
    url: Url,
    /// The next page, if a `Link` header names one.
    link: Option<String>,
}

fn parse(text: &str) -> Result<Value, Failure> {
    serde_json::from_str(text).map_err(|error| {
        Failure::new(FailureKind::Malformed, format!("the reply is not JSON: {error}"))
    })
}

/// Fetches a page from the web or from a file. Only the first page's URL counts as named by the
/// user, and may therefore be a private address.
async fn fetch(url: &Url, sources: &Sources, is_first: bool) -> Result<Page, Failure> {
    let named_by = if is_first { NamedBy::User } else { NamedBy::Server };
    if !matches!(sources.locator.locate(url.as_str(), named_by)?, DocumentLocation::Web(_)) {
        let text = sources.fetch_input(url.as_str()).await?.text()?;
        return Ok(Page { json: parse(&text)?, url: url.clone(), link: None });
    }
    if is_first {
        sources.client.trust(url);
    }
    let read_page = |response: &Response| {
        let text = read_text(response.complete_body()?, sources.settings.max_file_bytes)
            .map_err(|error| Failure::new(FailureKind::Malformed, error.to_string()))?;
        let mut links = response.headers.get_all("link").into_iter();
        let link = links.find_map(|link| Some(NEXT_LINK.captures(link.to_str().ok()?)?[1].into()));
        Ok(Page { json: parse(&text)?, url: response.url.clone(), link })
    };
    let request = Request::get(url.clone(), "application/json");
    sources.client.send(&request, &Caller::default(), read_page).await
}

/// Whether `json` is a page past the last one, which shows in that all its arrays are empty.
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

impl JsonApi {
    /// Validates the JSON keys of `config`. The error is a message for the user.
    pub fn new(config: &RegistryConfig) -> Result<Self, String> {
        let path = |key: &str, text: &String| {
            JsonPath::parse(text).map_err(|error| {
                format!("`{key}` is not a JSONPath, such as $.results[*].url: {error}")
            })
        };
        if config.page.as_ref().is_some_and(|page| page.step == 0 || config.next.is_some()) {
            return Err("`page` needs a `step` above 0, and excludes `next`".into());
        }
        Ok(Self {
            path: path("path", config.path.as_ref().ok_or("the kind `json` needs a `path`")?)?,
            template: config.template.clone(),
            next: config.next.as_ref().map(|next| path("next", next)).transpose()?,
            numbering: config.page.clone(),
        })
    }

    /// The address that `item` is, or that the template makes of its fields. `None` if a field is
    /// missing or unusable.
    fn address(&self, item: &Value) -> Option<String> {
        let Some(template) = &self.template else {
            return item.as_str().map(String::from);
        };
        let mut address = String::new();
        let mut copied_to = 0;
        for field in PLACEHOLDER.captures_iter(template) {
            let value = match field[1].split('.').try_fold(item, |item, key| item.get(key))? {
                Value::String(text) if !text.trim_matches('.').is_empty() => text.clone(),
                Value::Number(number) => number.to_string(),
                _ => return None,
            };
            let placeholder = field.get_match();
            address += &template[copied_to..placeholder.start()];
            // A field that starts the template is a URL itself.
            match placeholder.start() {
                0 => address += &value,
                _ => address.extend(utf8_percent_encode(&value, ENCODE_FOR_URI)),
            }
            copied_to = placeholder.end();
        }
        Some(address + &template[copied_to..])
    }

    /// `url` with the parameter for `page`, counted from 0. `None` if pages are not numbered.
    fn page_url(&self, url: &Url, page: u64) -> Option<Url> {
        let PageNumbering { parameter, first, step } = self.numbering.as_ref()?;
        let mut numbered = url.clone();
        (numbered.query_pairs_mut().clear())
            .extend_pairs(url.query_pairs().filter(|(key, _)| key != parameter))
            .append_pair(parameter, &first.saturating_add(page.saturating_mul(*step)).to_string());
        Some(numbered)
    }

    /// The distinct addresses on all pages from `start` on. Stops at a page that repeats an earlier
    /// one.
    pub async fn addresses(&self, start: Url, sources: &Sources) -> Result<Vec<String>, Failure> {
        let mut addresses = IndexSet::new();
        let mut seen_pages = HashSet::new();
        let mut url = self.page_url(&start, 0).unwrap_or(start.clone());
        for number in 0..MAX_PAGES {
            sources.client.share_login(&start, &url);
            let page = match fetch(&url, sources, number == 0).await {
                Err(failure)
                    if number > 0 && self.numbering.is_some() && failure.status == Some(404) =>
                {
                    break;
                }
                page => page?,
            };
            let count_before = addresses.len();
            let items = self.path.query(&page.json);
            addresses.extend(items.iter().filter_map(|item| self.address(item)));
            let next = match &self.next {
                // Go on after a page with new addresses, or with only items that the path does not
                // select. A server that ignores the parameter gives the same addresses again.
                _ if self.numbering.is_some() => self.page_url(&start, number + 1).filter(|_| {
                    addresses.len() > count_before
                        || items.is_empty() && !is_past_the_end(&page.json)
                }),
                Some(path) => (path.query(&page.json).first().and_then(Value::as_str))
                    .filter(|next| !next.is_empty())
                    .and_then(|next| page.url.join(next).ok()),
                None => page.link.and_then(|next| page.url.join(&next).ok()),
            };
            match next.filter(|_| seen_pages.insert(fingerprint(&[&page.json.to_string()]))) {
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
