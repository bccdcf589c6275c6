//! The IRIs of the classes and properties in rule files: `mf:` from the W3C's test manifests,
//! `kgi:` from the older indexer IndeGx, and quadrat's `qd:`. `docs/rules.md` gives their meanings.

/// Defines a constant for each term in the namespace `$iri`, the list `$list` of them all, and
/// optionally the constant `$namespace` for the namespace itself.
macro_rules! terms {
    ($list:ident in $iri:literal $(as $namespace:ident)?: $($name:ident = $local:literal),* $(,)?) => {
        $(pub const $namespace: &str = $iri;)?
        $(pub const $name: &str = concat!($iri, $local);)*
        pub const $list: &[&str] = &[$($name),*];
    };
}

terms!(
    MF_TERMS in "http://www.w3.org/2001/sw/DataAccess/tests/test-manifest#" as MF:
    MANIFEST = "Manifest",
    MANIFEST_ENTRY = "ManifestEntry",
    ENTRIES = "entries",
    INCLUDE = "include",
    ACTION = "action",
    NAME = "name",
);

// The constant for this namespace is `rdf::prefixes::KGI`. `concat!` needs the literal.
terms!(
    KGI_TERMS in "http://ns.inria.fr/kg/index#":
    TEST_QUERY = "TestQuery",
    DUMMY_TEST = "DummyTest",
    ACTION_CLASS = "Action",
    GENERATION_ASSET = "GenerationAsset",
    QUERY = "query",
    ON_SUCCESS = "onSuccess",
    ON_FAILURE = "onFailure",
    REQUIRED_ASSETS = "requiredAssets",
    ENDPOINT = "endpoint",
    TIMEOUT = "timeout",
    RECOMMENDED_PAGINATION = "recommendedPagination",
);

terms!(
    QD_TERMS in "urn:quadrat:" as QD:
    DEFINE = "define",
    CHECK = "Check",
    FALLBACK = "fallback",
    BATCH_SIZE = "batchSize",
    FINALLY = "finally",
    ACCEPTS_DUMP = "acceptsDump",
);

pub const DESCRIPTION: &str = "http://purl.org/dc/terms/description";
pub const TITLE: &str = "http://purl.org/dc/terms/title";
