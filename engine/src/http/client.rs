//! Sends a request through its host's gate, follows redirects, and retries what may pass.

use super::access::{Access, SettingsError};
use super::body::{Body, Room, timed_out};
use super::caller::Caller;
use super::error::{HttpError, HttpErrorKind, RequestError};
use super::guard;
use super::host::Host;
use super::message::{Request, Response};
use super::secrets::take_keys;
use super::settings::{Settings, entry_for, host_name};
use super::transport::Transport;
use percent_encoding::percent_decode_str;
use reqwest::Method;
use reqwest::header::{ACCEPT, CONTENT_TYPE, LOCATION};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use tokio::sync::Semaphore;
use tokio::time::{sleep, sleep_until, timeout_at};
use url::Url;

const MAX_REDIRECTS: usize = 5;
const MAX_THROTTLED: u32 = 5;
/// A server whose faults have been seen to pass gets this many times the retries.
const FLAKY_PATIENCE: u32 = 4;
const FIRST_BACKOFF: Duration = Duration::from_millis(100);

/// The client that all requests share.
pub struct Client {
    settings: Settings,
    transport: Transport,
    access: BTreeMap<String, Access>,
    all: Semaphore,
    room: Room,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    hosts: HashMap<String, Arc<Host>>,
    /// The hosts that the user named.
    named: HashSet<String>,
    /// Logins that came in URLs, by URL without them.
    logins: HashMap<Url, Arc<Access>>,
    /// For a URL without its login, the number of each URL that it was taken from.
    twins: HashMap<Url, HashMap<Url, usize>>,
}

impl Client {
    pub fn new(settings: Settings) -> Result<Self, SettingsError> {
        let access = (settings.hosts.iter())
            .map(|(host, own)| Ok((host.clone(), Access::new(host, own)?)))
            .collect::<Result<_, _>>()?;
        let transport = Transport::new(&settings);
        // Half of the sockets are left for connections that are idle or still closing.
        let slots = settings.total.unwrap_or(usize::MAX).min(transport.sockets / 2);
        Ok(Self {
            all: Semaphore::new(slots),
            transport,
            access,
            settings,
            room: Room::default(),
            known: Mutex::default(),
        })
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// How many requests `url`'s host takes at once.
    pub fn in_flight(&self, url: &Url) -> usize {
        self.settings.limits(url).in_flight
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes that the user named `url`'s host, which may therefore be a private one.
    pub fn trust(&self, url: &Url) {
        self.known().named.insert(host_name(url));
    }

    /// Whether the config lists `url`'s host under `hosts`.
    pub fn is_listed(&self, url: &Url) -> bool {
        entry_for(&self.access, url).is_some()
    }

    /// Takes any login or key out of `url`, so that it can be shown, and keeps that for requests.
    /// Another login may open other data, so the second at one address gets the fragment `#key2`.
    pub fn take_login(&self, url: &mut Url) -> bool {
        let whole = url.clone();
        let mut login = Access { keys: take_keys(url), ..Access::default() };
        let keys = login.keys.iter().map(|(_, key)| key.clone());
        login.secrets.extend(keys.filter(|key| !key.is_empty()));
        if !url.username().is_empty() || url.password().is_some() {
            let decoded = |text| percent_decode_str(text).decode_utf8_lossy();
            let (user, password) =
                (decoded(url.username()), decoded(url.password().unwrap_or_default()));
            login.log_in(user.into(), password.into());
        } else if login.keys.is_empty() {
            return false;
        }
        let _ = (url.set_username(""), url.set_password(None));
        let mut known = self.known();
        let twins = known.twins.entry(url.clone()).or_default();
        let next = twins.len() + 1;
        let number = *twins.entry(whole).or_insert(next);
        if number > 1 {
            url.set_fragment(Some(&format!("key{number}")));
        }
        known.logins.insert(url.clone(), Arc::new(login));
        true
    }

    /// Notes that `url` is in use as it is, so that the same with a new login becomes its twin.
    pub fn reserve(&self, url: &Url) {
        let mut known = self.known();
        known.twins.entry(url.clone()).or_insert_with(|| [(url.clone(), 1)].into());
    }

    /// Lets `to` use the login of `from`, if they are on one server.
    pub fn share_login(&self, from: &Url, to: &Url) {
        let mut known = self.known();
        if let Some(login) = known.logins.get(from).filter(|_| may_carry_credentials(from, to)) {
            let login = login.clone();
            known.logins.insert(to.clone(), login);
        }
    }

    pub fn has_login(&self, url: &Url) -> bool {
        self.known().logins.contains_key(url)
    }

    /// Sends `request` until `judge` accepts a response or finds a fault that will not pass.
    pub async fn send<T, E: RequestError>(
        &self,
        request: &Request,
        caller: &Caller,
        judge: impl Fn(&Response) -> Result<T, E>,
    ) -> Result<T, E> {
        let (mut retried, mut throttled) = (0, 0);
        loop {
            let failure = match self.follow(request, caller, &judge, throttled).await {
                Ok(value) => {
                    caller.is_flaky.fetch_or(retried > 0, Ordering::Relaxed);
                    return Ok(value);
                }
                Err(failure) => failure,
            };
            tracing::debug!("{}: {failure}", &request.url[..url::Position::AfterPath]);
            if caller.time_left().is_zero() {
                return Err(failure);
            }
            if failure.http_kind() == Some(HttpErrorKind::Throttled)
                && failure.status().is_some()
                && throttled < MAX_THROTTLED
            {
                throttled += 1;
                continue;
            }
            let allowed = if failure.may_pass() {
                let patience =
                    if caller.is_flaky.load(Ordering::Relaxed) { FLAKY_PATIENCE } else { 1 };
                request.retries.times.unwrap_or(self.settings.retries * patience)
            } else if failure.is_unreached() {
                let asked = request
                    .retries
                    .times
                    .filter(|_| failure.http_kind() == Some(HttpErrorKind::Refused));
                asked.unwrap_or(self.settings.retries.min(1))
            } else {
                0
            };
            let backoff =
                (FIRST_BACKOFF * (1 << retried.min(4))).mul_f64(1.0 + fastrand::f64() / 4.0);
            let asked = request.retries.delay;
            let wait = asked.filter(|_| {
                !matches!(failure.http_kind(), Some(HttpErrorKind::Dns | HttpErrorKind::Tls))
            });
            let wait = wait.unwrap_or(backoff);
            if retried >= allowed || !caller.spend(wait) {
                return Err(failure);
            }
            sleep(wait).await;
            retried += 1;
        }
    }

    /// One try. The query survives each redirect but 303, which says where the answer is.
    async fn follow<T, E: RequestError>(
        &self,
        request: &Request,
        caller: &Caller,
        judge: &impl Fn(&Response) -> Result<T, E>,
        throttled: u32,
    ) -> Result<T, E> {
        let mut hop = request.clone();
        let mut moved_for_good = true;
        for _ in 0..=MAX_REDIRECTS {
            if let Some((name, value)) = &hop.parameter
                && !hop.url.query_pairs().any(|(key, old)| key == *name && old == *value)
            {
                let others = hop.url.query_pairs().filter(|(key, _)| key != name);
                if hop.url.query_pairs().any(|(key, _)| key == *name) {
                    let others: Vec<_> =
                        others.map(|(k, v)| (k.into_owned(), v.into_owned())).collect();
                    hop.url.query_pairs_mut().clear().extend_pairs(others);
                }
                hop.url.query_pairs_mut().append_pair(name, value);
            }
            let outcome = self.exchange(&hop, &request.url, caller, throttled, |mut response| {
                response.moved_for_good = moved_for_good;
                let location = response.header(LOCATION.as_str());
                match (response.status, location.and_then(|to| response.url.join(to).ok())) {
                    (301 | 302 | 303 | 307 | 308, Some(to)) => {
                        (Ok(Err((response.status, to))), response)
                    }
                    _ => (judge(&response).map(Ok), response),
                }
            });
            let (status, mut to) = match outcome.await? {
                Ok(value) => return Ok(value),
                Err(redirect) => redirect,
            };
            let _ = (to.set_username(""), to.set_password(None));
            hop.url = to;
            moved_for_good &= matches!(status, 301 | 308);
            if status == 303 {
                (hop.parameter, hop.body, hop.method) = (None, None, None);
            }
        }
        let message = format!("more than {MAX_REDIRECTS} redirects");
        Err(HttpError::new(HttpErrorKind::HttpStatus, message).with_status(310).into())
    }

    /// One request and its response, which `read` sees while the host's slot is still held.
    async fn exchange<T, E: RequestError>(
        &self,
        hop: &Request,
        first_url: &Url,
        caller: &Caller,
        throttled: u32,
        read: impl FnOnce(Response) -> (Result<T, E>, Response),
    ) -> Result<T, E> {
        let (name, url) = (host_name(&hop.url), &hop.url);
        let timeout = hop.timeout.unwrap_or(self.settings.timeout);
        let allowed = timeout.min(caller.time_left());
        if allowed.is_zero() {
            return Err(timed_out(timeout).into());
        }
        let (outgoing, secrets) = self.prepare(hop, first_url).await?;
        let port = url.port_or_known_default().unwrap_or_default();
        let host = (self.known().hosts.entry(name.clone()))
            .or_insert_with(|| Arc::new(Host::new(name.clone(), self.settings.limits(url))))
            .clone();
        let pass = match caller.spacing {
            None => host.enter(port, &self.all).await?,
            Some(spacing) => {
                let mut last_sent = caller.last_sent.lock().await;
                if let Some(last) = *last_sent {
                    sleep_until(last + spacing).await;
                }
                let pass = host.enter(port, &self.all).await?;
                *last_sent = Some(pass.sent_at);
                pass
            }
        };
        caller.requests.fetch_add(1, Ordering::Relaxed);

        let deadline = pass.sent_at + allowed;
        let head = match timeout_at(deadline, outgoing.send()).await {
            Ok(head) => head.map_err(|error| HttpError::from_network(&error, &name)),
            Err(_) => Err(timed_out(timeout)),
        };
        if self.settings.gives_up_ports {
            host.note(port, head.as_ref().err());
        }
        let mut head = head.inspect_err(|_| _ = caller.spend(pass.sent_at.elapsed()))?;
        let max_bytes = match head.status().is_success() {
            true => hop.max_bytes.unwrap_or(self.settings.max_answer_bytes),
            false => 128 << 10,
        };
        let mut body = Body::default();
        match hop.spool.as_ref().filter(|_| head.status().is_success()) {
            Some(spool) => body.broken = spool.fill(&mut head, timeout, hop.max_bytes).await.err(),
            None => body = self.room.read(&mut head, max_bytes, deadline, timeout).await,
        }
        let latency = pass.sent_at.elapsed();
        caller.spend(latency);
        if !head.status().is_success() && !secrets.is_empty() {
            // Before anything shortens the message, and leaves only a part of a secret in it.
            body.bytes = without(&secrets, &String::from_utf8_lossy(&body.bytes)).into();
        }
        let (result, response) = read(Response {
            url: url.clone(),
            moved_for_good: true,
            latency,
            status: head.status().as_u16(),
            headers: std::mem::take(head.headers_mut()),
            body: std::mem::take(&mut body.bytes),
            broken: body.broken.take(),
        });
        caller.note(&response);
        result.map_err(|mut failure| {
            let pause = response.retry_after();
            if failure.http_kind() == Some(HttpErrorKind::Throttled)
                || pause.is_some() && matches!(response.status, 429 | 503)
            {
                caller.spend(host.throttle(pass.sent_at, pause, throttled));
            } else if response.status == 403
                && (throttled > 0 || pause.is_some() || failure.message_mut().contains("banned"))
            {
                return host.ban().into();
            }
            *failure.message_mut() = without(&secrets, failure.message_mut());
            failure
        })
    }

    /// Checks the address and builds the request. Gives the secrets that went into it too.
    async fn prepare(
        &self,
        hop: &Request,
        first_url: &Url,
    ) -> Result<(reqwest::RequestBuilder, Vec<String>), HttpError> {
        let url = &hop.url;
        if !matches!(url.scheme(), "http" | "https") {
            let message = format!("a {}: address cannot be fetched here", url.scheme());
            return Err(HttpError::new(HttpErrorKind::Blocked, message));
        }
        let (named, hosts_named, login) = {
            let known = self.known();
            let named = known.named.contains(&host_name(url));
            (named, known.named.len(), known.logins.get(first_url).cloned())
        };
        let own = entry_for(&self.access, url);
        let guarded = !named && own.is_none();
        if guarded {
            guard::check(url).await?;
        }
        let nothing = Access::default();
        let (key, access) = own.unwrap_or(("", &nothing));
        let keep_alive =
            hosts_named.saturating_mul(self.settings.per_host) <= self.transport.sockets / 2;
        let pool = self.transport.pool(url, (key, access), guarded, keep_alive)?;
        let mut target = url.clone();
        let keys = login.iter().filter(|_| may_carry_credentials(first_url, url));
        for (name, key) in keys.flat_map(|login| &login.keys) {
            if !url.query_pairs().any(|(own, _)| own == *name) {
                target.query_pairs_mut().append_pair(name, key);
            }
        }
        let usual = if hop.body.is_some() { Method::POST } else { Method::GET };
        let mut outgoing =
            pool.request(hop.method.clone().unwrap_or(usual), target).header(ACCEPT, hop.accept);
        if let Some((media_type, body)) = &hop.body {
            outgoing = outgoing.header(CONTENT_TYPE, *media_type).body(body.clone());
        }
        if let Some(path) = hop.upload.as_ref().filter(|_| hop.body.is_some()) {
            let file = tokio::fs::File::open(path)
                .await
                .map_err(|error| HttpError::new(HttpErrorKind::File, error.to_string()))?;
            outgoing = outgoing.body(file);
        }
        let mut secrets = Vec::new();
        if may_carry_credentials(first_url, url) {
            for (name, value) in &hop.headers {
                outgoing = outgoing.header(*name, value);
                secrets.extend(
                    value.rsplit(' ').next().filter(|_| *name == "authorization").map(String::from),
                );
            }
            for access in [Some(access), login.as_deref()].into_iter().flatten() {
                outgoing = outgoing.headers(access.headers.clone());
                secrets.extend(access.secrets.iter().cloned());
            }
        }
        Ok((outgoing, secrets))
    }
}

fn without(secrets: &[String], text: &str) -> String {
    secrets.iter().fold(text.into(), |text, secret| text.replace(secret, "***"))
}

/// Credentials stay with the host and port they were first sent to, or move up to HTTPS there.
pub fn may_carry_credentials(first: &Url, now: &Url) -> bool {
    first.origin() == now.origin()
        || (first.host() == now.host() && first.scheme() == "http" && now.scheme() == "https")
}
