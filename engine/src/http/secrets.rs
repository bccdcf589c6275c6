//! Finds the logins and keys in URLs, so that they are never shown or written.

use regex::{Captures, Regex};
use std::borrow::Cow;
use std::sync::LazyLock;
use url::Url;

/// The name of a parameter that holds a secret, in lower case and with only its letters.
static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let whole = "key|sig|auth|pass|pw|sid|session";
    let endings = "(api|access|secret|auth|app|application|client|consumer|subscription|private|\
        user|license|licence|account|service|session|developer|ws)key|accesskeyid|token|jwt|pwd|\
        passwd|password|passphrase|secret|signature|credentials?|authorization|bearer|sessionid";
    Regex::new(&format!("^({whole})$|({endings})$")).expect("a valid pattern")
});

/// A token that marks a place in a list is no secret, and tells two addresses apart.
static POSITION_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("(page|paging|pagination|next|continuation|resumption|skip|sync|cursor|delta)token$")
        .expect("a valid pattern")
});

static LOGIN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"://[^\s/?#<>"]*@"#).expect("a valid pattern"));

static URL_WITH_QUERY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i)\b(https?://[^\s<>"?]*)\?([^\s<>"\#]*[^\s<>"\#',.:;)\\])"#)
        .expect("a valid pattern")
});

fn is_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphabetic(), "");
    SECRET_NAME.is_match(&name) && !POSITION_NAME.is_match(&name)
}

/// Takes the parameters out of `url` whose names show that they hold a secret.
pub fn take_keys(url: &mut Url) -> Vec<(String, String)> {
    let (keys, others): (Vec<_>, Vec<_>) =
        url.query_pairs().into_owned().partition(|(name, _)| is_secret(name));
    if !keys.is_empty() {
        url.set_query(None);
        for (name, value) in others {
            url.query_pairs_mut().append_pair(&name, &value);
        }
    }
    keys
}

/// `text` with no login and no key in any URL that stands in it.
pub fn without_secrets(text: &str) -> String {
    let without_keys = |found: &Captures<'_>| {
        let mut url = Url::parse("http://host/").expect("a valid URL");
        url.set_query(Some(&found[2]));
        match (take_keys(&mut url).is_empty(), url.query()) {
            (true, _) => found[0].to_owned(),
            (false, None) => found[1].to_owned(),
            (false, Some(query)) => format!("{}?{query}", &found[1]),
        }
    };
    let text: Cow<'_, str> = LOGIN.replace_all(text, "://");
    URL_WITH_QUERY.replace_all(&text, without_keys).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_names_of_keys_are_known_and_others_are_kept() {
        let secret = "api_token access_key api_key apiKey token auth x-api-token accessKey secret_key \
            auth_key subscription-key jwt pwd pass passwd app_key client_secret refresh_token id_token \
            authorization bearer X-Amz-Signature AWSAccessKeyId wskey";
        for name in secret.split(' ') {
            let text = format!(
                "LOAD <http://bob:pw@a.example/d?n=1&{name}=S>; see http://a.example/?{name}=S."
            );
            assert_eq!(
                without_secrets(&text),
                "LOAD <http://a.example/d?n=1>; see http://a.example/."
            );
        }
        for name in ["pageToken", "resumptionToken", "sortKey", "author", "monkey", "passage"] {
            let text = format!("http://a.example/d?{name}=a%20b");
            assert_eq!(without_secrets(&text), text);
        }
    }
}
