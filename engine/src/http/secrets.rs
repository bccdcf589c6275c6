//! Finds passwords and API keys in URLs and removes them, so that they never reach a message or a
//! file. Keys are recognised by the names of their query parameters.

use regex::{Captures, Regex};
use std::borrow::Cow;
use std::sync::LazyLock;
use url::Url;

/// Matches the name of a parameter that holds a secret, once the name is reduced to lower-case
/// letters.
static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let exact_names = "key|sig|auth|pass|pw|sid|session";
    let endings = "(api|access|secret|auth|app|application|client|consumer|subscription|private|\
        user|license|licence|account|service|session|developer|ws)key|accesskeyid|token|jwt|pwd|\
        passwd|password|passphrase|secret|signature|credentials?|authorization|bearer|sessionid";
    Regex::new(&format!("^({exact_names})$|({endings})$")).expect("a valid pattern")
});

/// Matches the name of a paging token. Such a token is not a secret, and it tells two URLs apart.
static PAGING_TOKEN_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("(page|paging|pagination|next|continuation|resumption|skip|sync|cursor|delta)token$")
        .expect("a valid pattern")
});

/// Matches the `://user:password@` of a URL.
static USER_INFO: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"://[^\s/?#<>"]*@"#).expect("a valid pattern"));

/// Matches a URL in running text, and captures the parts before and after its `?`.
static URL_WITH_QUERY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i)\b(https?://[^\s<>"?]*)\?([^\s<>"\#]*[^\s<>"\#',.:;)\\])"#)
        .expect("a valid pattern")
});

fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphabetic(), "");
    SECRET_NAME.is_match(&name) && !PAGING_TOKEN_NAME.is_match(&name)
}

/// Removes the query parameters whose names suggest a secret from `url`, and returns their names
/// and values.
pub fn take_secret_parameters(url: &mut Url) -> Vec<(String, String)> {
    let (keys, others): (Vec<_>, Vec<_>) =
        url.query_pairs().into_owned().partition(|(name, _)| is_secret_name(name));
    if !keys.is_empty() {
        url.set_query(None);
        for (name, value) in others {
            url.query_pairs_mut().append_pair(&name, &value);
        }
    }
    keys
}

/// `text` with the user information and the secret parameters removed from every URL in it.
pub fn without_secrets(text: &str) -> String {
    let without_keys = |captures: &Captures<'_>| {
        let mut url = Url::parse("http://host/").expect("a valid URL");
        url.set_query(Some(&captures[2]));
        match (take_secret_parameters(&mut url).is_empty(), url.query()) {
            (true, _) => captures[0].to_owned(),
            (false, None) => captures[1].to_owned(),
            (false, Some(query)) => format!("{}?{query}", &captures[1]),
        }
    };
    let text: Cow<'_, str> = USER_INFO.replace_all(text, "://");
    URL_WITH_QUERY.replace_all(&text, without_keys).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn common_key_names_are_removed_and_other_parameters_are_kept() {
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
