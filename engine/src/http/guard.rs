//! Protects against server-side request forgery. URLs come from redirects, catalogs and query
//! results, so the HTTP client refuses private addresses unless the user named the host.

use super::error::{HttpError, HttpErrorKind};
use super::settings::host_name;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use url::{Host, Url};

/// Whether `address` is outside the private, loopback, link-local, multicast and reserved ranges.
fn is_public_v4(address: Ipv4Addr) -> bool {
    let special = matches!(
        address.octets(),
        [0 | 224.., ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18..=19, ..]
    );
    !(special || address.is_private() || address.is_loopback() || address.is_link_local())
}

/// Whether `address` is routed on the public internet.
fn is_public(address: IpAddr) -> bool {
    let address = match address {
        IpAddr::V4(address) => return is_public_v4(address),
        IpAddr::V6(address) => address,
    };
    let v4 = |high: u16, low: u16| Ipv4Addr::from(u32::from(high) << 16 | u32::from(low));
    match address.segments() {
        // IPv4 inside IPv6: mapped, compatible, NAT64 and 6to4.
        [0, 0, 0, 0, 0, 0 | 0xffff, high, low]
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => is_public_v4(v4(high, low)),
        // Global unicast is 2000::/3.
        [first, ..] => first & 0xe000 == 0x2000,
    }
}

/// Whether `url`'s host is a private address, or a name that only a private network resolves.
pub fn looks_private(url: &Url) -> bool {
    const PRIVATE_SUFFIXES: [&str; 7] =
        ["localhost", "local", "localdomain", "internal", "intranet", "lan", "home.arpa"];
    match url.host() {
        Some(Host::Ipv4(address)) => !is_public(address.into()),
        Some(Host::Ipv6(address)) => !is_public(address.into()),
        _ => {
            let name = host_name(url);
            !name.contains('.')
                || PRIVATE_SUFFIXES.iter().any(|suffix| name.ends_with(&format!(".{suffix}")))
        }
    }
}

/// Fails if any of the `addresses` of `host` is not public.
fn require_public(
    host: &str,
    addresses: impl IntoIterator<Item = IpAddr>,
) -> Result<(), HttpError> {
    match addresses.into_iter().find(|&address| !is_public(address)) {
        None => Ok(()),
        Some(address) => Err(HttpError::new(
            HttpErrorKind::Blocked,
            format!(
                "{address} is a private address, and you did not name the host {host}; \
                 to allow it, list it under `hosts` in the config"
            ),
        )),
    }
}

/// Refuses `url` if its host is, or resolves to, an address that is not public.
/// A name that does not resolve passes: a proxy may know it.
pub(super) async fn check(url: &Url) -> Result<(), HttpError> {
    let host = host_name(url);
    match url.host() {
        Some(Host::Ipv4(address)) => require_public(&host, [address.into()]),
        Some(Host::Ipv6(address)) => require_public(&host, [address.into()]),
        _ => match tokio::net::lookup_host((host.as_str(), 0)).await {
            Ok(sockets) => require_public(&host, sockets.map(|socket| socket.ip())),
            Err(_) => Ok(()),
        },
    }
}

/// A DNS resolver that fails for names with a private address. It checks the addresses that are
/// really connected to, since a name may resolve differently than it did for [`check`].
pub(super) struct PublicOnlyResolver {
    /// The host names of proxies. The user chose them, so they may be private.
    pub exempt: Vec<String>,
}

impl Resolve for PublicOnlyResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let exempt = self.exempt.iter().any(|proxy| proxy == name.as_str());
        Box::pin(async move {
            let sockets: Vec<SocketAddr> =
                tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            if !exempt {
                require_public(name.as_str(), sockets.iter().map(SocketAddr::ip))?;
            }
            Ok(Box::new(sockets.into_iter()) as Addrs)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_public_addresses_from_the_rest() {
        let private = "0.0.0.0 127.1.2.3 10.0.0.1 172.31.0.1 192.168.1.1 169.254.0.1 100.64.0.1 \
            224.0.0.1 255.255.255.255 :: ::1 fe80::1 fd00::1 ff02::1 ::ffff:127.0.0.1 \
            64:ff9b::a00:1 2002:7f00:1::";
        for address in private.split_whitespace() {
            assert!(!is_public(address.parse().unwrap()), "{address}");
        }
        for address in ["203.0.113.7", "172.32.0.1", "2001:db8::1", "::ffff:203.0.113.7"] {
            assert!(is_public(address.parse().unwrap()), "{address}");
        }
    }
}
