//! Remembers the credentials that came inside URLs, as `user:password@` or as an API key in the
//! query string. The HTTP client strips them, so that the URL can be shown and stored, and adds them
//! again when it sends a request to that URL.

use super::access::HostAccess;
use super::secrets::take_secret_parameters;
use percent_encoding::percent_decode_str;
use std::collections::HashMap;
use std::sync::Arc;
use url::Url;

/// The credentials that have been stripped from URLs.
#[derive(Default)]
pub(super) struct UrlLogins {
    /// The credentials, by the stripped URL (with its `#keyN` fragment, if it got one).
    by_url: HashMap<Url, Arc<HostAccess>>,
    /// For each stripped URL, the original URLs that gave it, numbered from 1 as they came.
    originals: HashMap<Url, HashMap<Url, usize>>,
}

impl UrlLogins {
    /// Strips the credentials from `url` and remembers them. Returns whether there were any.
    ///
    /// Different credentials may give access to different data, so they must not share a stripped
    /// URL: the second set for one address gets the fragment `#key2`, and so on.
    pub fn take(&mut self, url: &mut Url) -> bool {
        let original = url.clone();
        let mut login =
            HostAccess { secret_parameters: take_secret_parameters(url), ..HostAccess::default() };
        let keys = login.secret_parameters.iter().map(|(_, key)| key.clone());
        login.secrets.extend(keys.filter(|key| !key.is_empty()));
        if !url.username().is_empty() || url.password().is_some() {
            let decode = |text| percent_decode_str(text).decode_utf8_lossy();
            let user = decode(url.username());
            let password = decode(url.password().unwrap_or_default());
            login.set_basic_auth(user.into(), password.into());
        } else if login.secret_parameters.is_empty() {
            return false;
        }
        strip_user_info(url);
        let originals = self.originals.entry(url.clone()).or_default();
        let next_number = originals.len() + 1;
        let number = *originals.entry(original).or_insert(next_number);
        if number > 1 {
            url.set_fragment(Some(&format!("key{number}")));
        }
        self.by_url.insert(url.clone(), Arc::new(login));
        true
    }

    /// Records that `url` is in use as it is. If the same address later comes with new credentials,
    /// [`take`](Self::take) gives it a fragment.
    pub fn reserve(&mut self, url: &Url) {
        self.originals.entry(url.clone()).or_insert_with(|| [(url.clone(), 1)].into());
    }

    /// Lets `to` use the credentials of `from`, if [`may_carry_credentials`] allows that.
    pub fn share(&mut self, from: &Url, to: &Url) {
        if let Some(login) = self.get(from).filter(|_| may_carry_credentials(from, to)) {
            self.by_url.insert(to.clone(), login);
        }
    }

    /// The credentials for a stripped URL.
    pub fn get(&self, url: &Url) -> Option<Arc<HostAccess>> {
        self.by_url.get(url).cloned()
    }
}

/// Removes `user:password@` from `url`.
pub(super) fn strip_user_info(url: &mut Url) {
    // These fail only for URLs that cannot have user information.
    let _ = url.set_username("");
    let _ = url.set_password(None);
}

/// Whether credentials that are meant for `from` may be sent to `to`, as after a redirect. They stay
/// with their scheme, host and port, except that they may move from HTTP to HTTPS on the same host.
pub fn may_carry_credentials(from: &Url, to: &Url) -> bool {
    from.origin() == to.origin()
        || (from.host() == to.host() && from.scheme() == "http" && to.scheme() == "https")
}
