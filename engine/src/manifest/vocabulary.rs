//! The terms of the manifest language.

macro_rules! terms {
    ($namespace:ident = $iri:literal, $list:ident: $($name:ident = $local:literal),* $(,)?) => {
        pub const $namespace: &str = $iri;
        $(pub const $name: &str = concat!($iri, $local);)*
        pub const $list: &[&str] = &[$($name),*];
    };
}

terms!(
    MF = "http://www.w3.org/2001/sw/DataAccess/tests/test-manifest#",
    MF_TERMS:
    MANIFEST = "Manifest",
    MANIFEST_ENTRY = "ManifestEntry",
    ENTRIES = "entries",
    INCLUDE = "include",
    ACTION = "action",
    NAME = "name",
);

terms!(
    KGI = "http://ns.inria.fr/kg/index#",
    KGI_TERMS:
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
    QD = "urn:quadrat:",
    QD_TERMS:
    DEFINE = "define",
    CHECK = "Check",
    FALLBACK = "fallback",
    BATCH_SIZE = "batchSize",
    FINALLY = "finally",
    ACCEPTS_DUMP = "acceptsDump",
);

pub const DESCRIPTION: &str = "http://purl.org/dc/terms/description";
pub const TITLE: &str = "http://purl.org/dc/terms/title";
