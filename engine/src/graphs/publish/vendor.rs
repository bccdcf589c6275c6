//! The server software that `publish` can send graphs to, with each one's default endpoints. The
//! `maker` key of `triplestore.yaml` chooses among them.

pub(super) const N_TRIPLES: &str = "application/n-triples";

/// The server software of a remote store.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Vendor {
    Quadrat,
    Oxigraph,
    Virtuoso,
    Blazegraph,
    Fuseki,
    Rdf4j,
}

/// The settings that a vendor implies. Paths are relative to the store's URL.
#[derive(Clone, Copy)]
pub(super) struct VendorDefaults {
    pub query_path: &'static str,
    pub upload_path: &'static str,
    pub update_path: &'static str,
    /// The parameter by which an upload names its graph.
    pub graph_parameter: &'static str,
    /// The media type under which the server reads N-Triples as UTF-8.
    pub media_type: &'static str,
}

impl Vendor {
    /// Each vendor, with its name in lower case.
    pub const NAMES: [(&str, Self); 6] = [
        ("quadrat", Self::Quadrat),
        ("oxigraph", Self::Oxigraph),
        ("virtuoso", Self::Virtuoso),
        ("blazegraph", Self::Blazegraph),
        ("fuseki", Self::Fuseki),
        ("rdf4j", Self::Rdf4j),
    ];

    /// The first vendor whose name occurs in `maker`, in any letter case.
    pub fn from_maker(maker: &str) -> Option<Self> {
        let maker = maker.to_lowercase();
        Self::NAMES.into_iter().find(|(name, _)| maker.contains(name)).map(|(_, vendor)| vendor)
    }

    /// Whether updates go to the query endpoint, wherever the user says that is. Virtuoso's do
    /// not: its queries may go to the public `sparql`, which takes no updates.
    pub fn updates_at_query_endpoint(self) -> bool {
        matches!(self, Self::Quadrat | Self::Blazegraph)
    }

    pub fn defaults(self) -> VendorDefaults {
        match self {
            Self::Quadrat => VendorDefaults {
                query_path: "sparql",
                upload_path: "store",
                update_path: "sparql",
                graph_parameter: "graph",
                media_type: N_TRIPLES,
            },
            Self::Oxigraph => VendorDefaults {
                query_path: "query",
                upload_path: "store",
                update_path: "update",
                graph_parameter: "graph",
                media_type: N_TRIPLES,
            },
            Self::Virtuoso => VendorDefaults {
                query_path: "sparql-auth",
                upload_path: "sparql-graph-crud-auth",
                update_path: "sparql-auth",
                graph_parameter: "graph",
                media_type: "text/turtle",
            },
            Self::Blazegraph => VendorDefaults {
                query_path: "sparql",
                upload_path: "sparql",
                update_path: "sparql",
                graph_parameter: "context-uri",
                media_type: "text/rdf+n3",
            },
            Self::Fuseki => VendorDefaults {
                query_path: "query",
                upload_path: "data",
                update_path: "update",
                graph_parameter: "graph",
                media_type: N_TRIPLES,
            },
            Self::Rdf4j => VendorDefaults {
                query_path: "",
                upload_path: "statements",
                update_path: "statements",
                graph_parameter: "context",
                media_type: N_TRIPLES,
            },
        }
    }
}
