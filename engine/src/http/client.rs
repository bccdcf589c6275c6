//! The HTTP client that all of quadrat's requests share. It sends each request within its host's
//! rate limit, adds credentials, follows redirects, and retries transient errors.
//!
//! A host *throttles* when it answers that we ask too often, as with status 429. A host is
//! *trusted* if the user named it; only trusted hosts and those in the config may have private
//! addresses.

use super::access::{HostAccess, SettingsError};
use super::body::{Body, BodyLimiter, timed_out};
use super::caller::Caller;
use super::error::{HttpError, HttpErrorKind, RequestError};
use super::guard;
use super::host::{HostLimiter, RequestPermit};
use super::message::{Request, Response};
use super::settings::{Settings, entry_for, host_name};
use super::transport::Transport;
use super::url_logins::{UrlLogins, may_carry_credentials, strip_user_info};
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
/// A throttled request is sent again up to this many times. These do not count as retries.
const MAX_THROTTLED: u32 = 5;
/// The retries are multiplied by this for a server on which a retry has succeeded before.
const FLAKY_RETRY_FACTOR: u32 = 4;
const FIRST_BACKOFF: Duration = Duration::from_millis(100);
/// The size limit for the body of a response whose status is not 2xx.
const MAX_ERROR_BODY_BYTES: usize = 128 << 10;

/// Sends HTTP requests. One instance serves a whole run, so that its limits hold over all tasks.
pub struct Client {
    settings: Settings,
    transport: Transport,
    /// The validated entries under `hosts` in the config, by their keys.
    access: BTreeMap<String, HostAccess>,
    /// One permit for each request that may be in flight, over all hosts.
    global_slots: Semaphore,
    body_limiter: BodyLimiter,
    registry: Mutex<Registry>,
}

/// The hosts and credentials that the client has met so far.
#[derive(Default)]
struct Registry {
    /// The rate limiters, by host name.
    limiters: HashMap<String, Arc<HostLimiter>>,
    trusted_hosts: HashSet<String>,
    logins: UrlLogins,
}

/// The result of one exchange with a server, if it is not an error.
enum ExchangeResult<T> {
    /// The value that the caller made of the response.
    Accepted(T),
    Redirect {
        status: u16,
        location: Url,
    },
}

impl Client {
    /// Fails if an entry under `hosts` is invalid.
    pub fn new(settings: Settings) -> Result<Self, SettingsError> {
        let access = (settings.hosts.iter())
            .map(|(host, entry)| Ok((host.clone(), HostAccess::new(host, entry)?)))
            .collect::<Result<_, _>>()?;
        let transport = Transport::new(&settings);
        // Half of the sockets are left for connections that are idle or still closing.
        let slots = settings.total.unwrap_or(usize::MAX).min(transport.max_sockets / 2);
        Ok(Self {
            global_slots: Semaphore::new(slots),
            transport,
            access,
            settings,
            body_limiter: BodyLimiter::default(),
            registry: Mutex::default(),
        })
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The most requests that may be in flight at once on the host of `url`.
    pub fn max_in_flight(&self, url: &Url) -> usize {
        self.settings.limits(url).in_flight
    }

    fn registry(&self) -> MutexGuard<'_, Registry> {
        self.registry.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Records that the user named the host of `url`, which may therefore have a private address.
    pub fn trust(&self, url: &Url) {
        self.registry().trusted_hosts.insert(host_name(url));
    }

    /// Whether the config lists `url`'s host under `hosts`.
    pub fn is_configured_host(&self, url: &Url) -> bool {
        entry_for(&self.access, url).is_some()
    }

    /// Strips any password or API key from `url`, so that it can be shown, and keeps them for
    /// requests to the stripped URL. Returns whether there were any. Different credentials may give
    /// access to different data, so the second set for one address gets the fragment `#key2`.
    pub fn take_login(&self, url: &mut Url) -> bool {
        self.registry().logins.take(url)
    }

    /// Records that `url` is in use as it is. If the same address later comes with new credentials,
    /// [`take_login`](Self::take_login) gives it a fragment.
    pub fn reserve_url(&self, url: &Url) {
        self.registry().logins.reserve(url);
    }

    /// Lets `to` use the credentials that were stripped from `from`, if both are on one server.
    pub fn share_login(&self, from: &Url, to: &Url) {
        self.registry().logins.share(from, to);
    }

    /// Whether credentials are kept for the stripped `url`.
    pub fn has_login(&self, url: &Url) -> bool {
        self.registry().logins.get(url).is_some()
    }

    /// Sends `request`, and returns what `validate` makes of the response. `validate` sees
    /// responses of any status, and its errors are treated like the client's own: the request is
    /// sent again after throttling or a transient error, until the retries or the caller's time run
    /// out.
    pub async fn send<T, E: RequestError>(
        &self,
        request: &Request,
        caller: &Caller,
        validate: impl Fn(&Response) -> Result<T, E>,
    ) -> Result<T, E> {
        let mut retried = 0;
        let mut times_throttled = 0;
        loop {
            let error = match self
                .send_following_redirects(request, caller, &validate, times_throttled)
                .await
            {
                Ok(value) => {
                    caller.is_flaky.fetch_or(retried > 0, Ordering::Relaxed);
                    return Ok(value);
                }
                Err(error) => error,
            };
            tracing::debug!("{}: {error}", &request.url[..url::Position::AfterPath]);
            if caller.time_left().is_zero() {
                return Err(error);
            }
            // The host's limiter enforces the pause before the next attempt. Once the limiter has
            // given up on the host, its error has no status.
            if error.http_kind() == Some(HttpErrorKind::Throttled)
                && error.status().is_some()
                && times_throttled < MAX_THROTTLED
            {
                times_throttled += 1;
                continue;
            }
            let wait = retry_delay(request, &error, retried);
            if retried >= self.max_retries(request, caller, &error) || !caller.spend(wait) {
                return Err(error);
            }
            sleep(wait).await;
            retried += 1;
        }
    }

    /// How many retries `request` gets in total, given that its latest attempt ended in `error`.
    fn max_retries(&self, request: &Request, caller: &Caller, error: &impl RequestError) -> u32 {
        if error.is_transient() {
            let factor =
                if caller.is_flaky.load(Ordering::Relaxed) { FLAKY_RETRY_FACTOR } else { 1 };
            request.retries.times.unwrap_or(self.settings.retries * factor)
        } else if error.never_reached_server() {
            let is_refused = error.http_kind() == Some(HttpErrorKind::Refused);
            request.retries.times.filter(|_| is_refused).unwrap_or(self.settings.retries.min(1))
        } else {
            0
        }
    }

    /// Makes one attempt at `request`, following redirects. The method, the body and the URL
    /// parameter survive each redirect except 303, which says where to GET the result.
    async fn send_following_redirects<T, E: RequestError>(
        &self,
        request: &Request,
        caller: &Caller,
        validate: &impl Fn(&Response) -> Result<T, E>,
        times_throttled: u32,
    ) -> Result<T, E> {
        let mut hop = request.clone();
        let mut moved_permanently = true;
        for _ in 0..=MAX_REDIRECTS {
            if let Some((name, value)) = &hop.parameter {
                set_parameter(&mut hop.url, name, value);
            }
            let exchange = self.exchange(
                &hop,
                &request.url,
                moved_permanently,
                caller,
                times_throttled,
                validate,
            );
            let (status, mut location) = match exchange.await? {
                ExchangeResult::Accepted(value) => return Ok(value),
                ExchangeResult::Redirect { status, location } => (status, location),
            };
            strip_user_info(&mut location);
            hop.url = location;
            moved_permanently &= matches!(status, 301 | 308);
            if status == 303 {
                hop.parameter = None;
                hop.body = None;
                hop.method = None;
            }
        }
        let message = format!("more than {MAX_REDIRECTS} redirects");
        // 310 is the unofficial status for too many redirects.
        Err(HttpError::new(HttpErrorKind::HttpStatus, message).with_status(310).into())
    }

    /// Sends one request of a redirect chain that started at `first_url`, and reads its response.
    /// `moved_permanently` says whether all redirects so far were permanent.
    ///
    /// `validate` runs while the request still counts as in flight, so that throttling which it
    /// finds pauses the host before the next request leaves.
    async fn exchange<T, E: RequestError>(
        &self,
        hop: &Request,
        first_url: &Url,
        moved_permanently: bool,
        caller: &Caller,
        times_throttled: u32,
        validate: &impl Fn(&Response) -> Result<T, E>,
    ) -> Result<ExchangeResult<T>, E> {
        let url = &hop.url;
        let name = host_name(url);
        let timeout = hop.timeout.unwrap_or(self.settings.timeout);
        let time_allowed = timeout.min(caller.time_left());
        if time_allowed.is_zero() {
            return Err(timed_out(timeout).into());
        }
        let (outgoing, secrets) = self.prepare(hop, first_url).await?;
        let port = url.port_or_known_default().unwrap_or_default();
        let host = (self.registry().limiters.entry(name.clone()))
            .or_insert_with(|| Arc::new(HostLimiter::new(name.clone(), self.settings.limits(url))))
            .clone();
        let permit = self.wait_for_permit(&host, port, caller).await?;
        caller.requests.fetch_add(1, Ordering::Relaxed);

        let deadline = permit.sent_at + time_allowed;
        let incoming = match timeout_at(deadline, outgoing.send()).await {
            Ok(incoming) => incoming.map_err(|error| HttpError::from_network(&error, &name)),
            Err(_) => Err(timed_out(timeout)),
        };
        if self.settings.gives_up_ports {
            host.record_attempt(port, incoming.as_ref().err());
        }
        let mut incoming = incoming.inspect_err(|_| _ = caller.spend(permit.sent_at.elapsed()))?;
        let max_bytes = match incoming.status().is_success() {
            true => hop.max_bytes.unwrap_or(self.settings.max_answer_bytes),
            false => MAX_ERROR_BODY_BYTES,
        };
        let mut body = Body::default();
        match hop.download_to.as_ref().filter(|_| incoming.status().is_success()) {
            Some(target) => {
                body.broken =
                    target.download(url, &mut incoming, timeout, hop.max_bytes).await.err()
            }
            None => {
                body = self.body_limiter.read(&mut incoming, max_bytes, deadline, timeout).await
            }
        }
        let latency = permit.sent_at.elapsed();
        caller.spend(latency);
        if !incoming.status().is_success() && !secrets.is_empty() {
            // Redact now: an excerpt of the body could cut a secret, which then would not match.
            body.bytes = redact(&secrets, &String::from_utf8_lossy(&body.bytes)).into();
        }
        let response = Response {
            url: url.clone(),
            moved_permanently,
            latency,
            status: incoming.status().as_u16(),
            headers: std::mem::take(incoming.headers_mut()),
            body: std::mem::take(&mut body.bytes),
            body_error: body.broken.take(),
        };
        let result = match redirect_location(&response) {
            Some(location) => Ok(ExchangeResult::Redirect { status: response.status, location }),
            None => validate(&response).map(ExchangeResult::Accepted),
        };
        caller.record_response(&response);
        result.map_err(|mut error| {
            let retry_after = response.retry_after();
            if error.http_kind() == Some(HttpErrorKind::Throttled)
                || retry_after.is_some() && matches!(response.status, 429 | 503)
            {
                caller.spend(host.throttle(permit.sent_at, retry_after, times_throttled));
            } else if response.status == 403
                && (times_throttled > 0
                    || retry_after.is_some()
                    || error.message_mut().contains("banned"))
            {
                return host.ban().into();
            }
            *error.message_mut() = redact(&secrets, error.message_mut());
            error
        })
    }

    /// Waits until both the caller's spacing and the host's limits allow a request to `port`.
    async fn wait_for_permit<'a>(
        &'a self,
        host: &'a HostLimiter,
        port: u16,
        caller: &Caller,
    ) -> Result<RequestPermit<'a>, HttpError> {
        let Some(spacing) = caller.spacing else {
            return host.acquire(port, &self.global_slots).await;
        };
        let mut last_sent = caller.last_sent.lock().await;
        if let Some(last) = *last_sent {
            sleep_until(last + spacing).await;
        }
        let permit = host.acquire(port, &self.global_slots).await?;
        *last_sent = Some(permit.sent_at);
        Ok(permit)
    }

    /// Checks that the address of `hop` is allowed, and builds its request, with credentials if
    /// they may go there from `first_url`. Also returns the secrets that the request contains.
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
        let (is_trusted, trusted_count, login) = {
            let registry = self.registry();
            let is_trusted = registry.trusted_hosts.contains(&host_name(url));
            (is_trusted, registry.trusted_hosts.len(), registry.logins.get(first_url))
        };
        let (config_key, configured) = entry_for(&self.access, url).unzip();
        let public_only = !is_trusted && configured.is_none();
        if public_only {
            guard::check(url).await?;
        }
        let default_access = HostAccess::default();
        let access = configured.unwrap_or(&default_access);
        // With very many hosts, idle connections would use up the sockets.
        let keep_alive =
            trusted_count.saturating_mul(self.settings.per_host) <= self.transport.max_sockets / 2;
        let pool = self.transport.pool(url, config_key, access, public_only, keep_alive)?;
        let mut target = url.clone();
        let sends_credentials = may_carry_credentials(first_url, url);
        if sends_credentials && let Some(login) = &login {
            for (name, key) in &login.secret_parameters {
                if !url.query_pairs().any(|(present, _)| present == *name) {
                    target.query_pairs_mut().append_pair(name, key);
                }
            }
        }
        let default_method = if hop.body.is_some() { Method::POST } else { Method::GET };
        let mut outgoing = pool
            .request(hop.method.clone().unwrap_or(default_method), target)
            .header(ACCEPT, hop.accept);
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
        if sends_credentials {
            for (name, value) in &hop.headers {
                outgoing = outgoing.header(*name, value);
                if *name == "authorization" {
                    secrets.extend(value.rsplit(' ').next().map(String::from));
                }
            }
            for access in [Some(access), login.as_deref()].into_iter().flatten() {
                outgoing = outgoing.headers(access.headers.clone());
                secrets.extend(access.secrets.iter().cloned());
            }
        }
        Ok((outgoing, secrets))
    }
}

/// `text` with each of `secrets` replaced by `***`.
fn redact(secrets: &[String], text: &str) -> String {
    secrets.iter().fold(text.into(), |text, secret| text.replace(secret, "***"))
}

/// The wait before the next retry: the request's fixed delay, or else an exponential backoff with
/// jitter. DNS and TLS errors always get the backoff.
fn retry_delay(request: &Request, error: &impl RequestError, retried: u32) -> Duration {
    let backoff = (FIRST_BACKOFF * (1 << retried.min(4))).mul_f64(1.0 + fastrand::f64() / 4.0);
    match error.http_kind() {
        Some(HttpErrorKind::Dns | HttpErrorKind::Tls) => backoff,
        _ => request.retries.delay.unwrap_or(backoff),
    }
}

/// Gives `url` the query parameter `name=value` in place of any others of that name, unless it has
/// that pair already.
fn set_parameter(url: &mut Url, name: &str, value: &str) {
    if url.query_pairs().any(|(key, present)| key == name && present == value) {
        return;
    }
    if url.query_pairs().any(|(key, _)| key == name) {
        let others: Vec<_> =
            url.query_pairs().into_owned().filter(|(key, _)| key != name).collect();
        url.query_pairs_mut().clear().extend_pairs(others);
    }
    url.query_pairs_mut().append_pair(name, value);
}

/// The URL that `response` redirects to. `None` if it is no redirect, or has no valid `Location`.
fn redirect_location(response: &Response) -> Option<Url> {
    if !matches!(response.status, 301 | 302 | 303 | 307 | 308) {
        return None;
    }
    response.url.join(response.header(LOCATION.as_str())?).ok()
}
