//! Recognizes an endpoint's server software by its `Server` header.

/// The server software that is known to say so when it runs out of time. Any other server may
/// silently truncate a slow response.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Vendor {
    Virtuoso,
    Oxigraph,
    Fuseki,
    QLever,
    Quadrat,
}

impl Vendor {
    /// `None` if there is no header, or if it names other software, such as a proxy.
    pub fn from_header(server: Option<&str>) -> Option<Self> {
        let server = server?.to_ascii_lowercase();
        let names = [
            ("virtuoso", Self::Virtuoso),
            ("oxigraph", Self::Oxigraph),
            ("fuseki", Self::Fuseki),
            ("qlever", Self::QLever),
            ("quadrat", Self::Quadrat),
        ];
        names.into_iter().find(|(name, _)| server.contains(name)).map(|(_, vendor)| vendor)
    }
}
