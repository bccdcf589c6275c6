//! Classifies a distribution in a catalog as an endpoint, an RDF file or something else, from its
//! stated formats and its URL. Nothing is fetched.

use crate::rdf::read::{extension, is_rdf_name, strip_unsupported_archive_extension};
use crate::source::has_endpoint_path;
use oxigraph::io::{JsonLdProfileSet, RdfFormat};
use regex::Regex;
use std::sync::LazyLock;

/// The kind of content at an address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum ContentKind {
    /// A SPARQL endpoint.
    Endpoint,
    /// An RDF file, with its syntax if that is clear.
    Rdf(Option<RdfFormat>),
    /// An archive or a compressed file of unstated content.
    Compressed,
    /// No format is stated, or one that says nothing, such as `application/octet-stream`.
    Unknown,
    /// A format that quadrat does not read, with its name.
    Other(String),
}

/// The name of the HDT format in [`ContentKind::Other`].
pub(super) const HDT: &str = "HDT";

/// The extensions of files that quadrat does not read as RDF.
const OTHER_EXTENSIONS: &str = "7z csv doc docx gdb geojson gif gml gpkg hdt htm html jpeg jpg kml kmz \
    mp3 mp4 mrc nc ods odt parquet pdf png ppt pptx rar rq shp sparql sql srj srx svg tif tiff tsv xls xlsx";

/// For each kind, the words that indicate it in a media type, a format's IRI or free text. The
/// first match decides.
static KEYWORDS: LazyLock<Vec<(Regex, ContentKind)>> = LazyLock::new(|| {
    let kinds = [
        ("sparqlq?", ContentKind::Endpoint),
        ("hdt", ContentKind::Other(HDT.into())),
        ("rdfa", ContentKind::Other("RDFa".into())),
        ("n ?quads?|nq", ContentKind::Rdf(Some(RdfFormat::NQuads))),
        ("n ?triples?|nt", ContentKind::Rdf(Some(RdfFormat::NTriples))),
        ("trig", ContentKind::Rdf(Some(RdfFormat::TriG))),
        ("turtle|ttl", ContentKind::Rdf(Some(RdfFormat::Turtle))),
        (
            "ld json|json ?ld",
            ContentKind::Rdf(Some(RdfFormat::JsonLd { profile: JsonLdProfileSet::empty() })),
        ),
        // Portals say RDF/XML of any RDF, and the content shows whether it is XML.
        ("rdfs?|rdfxml|n3|owl|skos", ContentKind::Rdf(None)),
        ("zip|g?zip2?|t?gz|g?tar|bz(ip)?2?|xz|zstd?", ContentKind::Compressed),
        ("octet stream|binary|unknown|other|op datpro", ContentKind::Unknown),
    ];
    kinds
        .map(|(words, kind)| {
            (Regex::new(&format!(r"\b({words})\b")).expect("a valid pattern"), kind)
        })
        .into()
});

impl ContentKind {
    /// Classifies one stated format: a media type, an IRI or free text.
    fn of_format(text: &str) -> Self {
        let name = match text.split_once("media-types/") {
            Some((_, media_type)) => media_type,
            None if text.starts_with("http") => {
                text.trim_end_matches('/').rsplit(['/', '#']).next().unwrap_or(text)
            }
            None => text,
        };
        let words = name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), " ");
        let matched = KEYWORDS.iter().find(|(pattern, _)| pattern.is_match(&words));
        matched
            .map_or_else(|| Self::Other(name.chars().take(60).collect()), |(_, kind)| kind.clone())
    }

    /// The most specific kind among the stated formats `texts`.
    pub fn stated(texts: &[String]) -> Self {
        let rank = |format: &Self| match format {
            Self::Endpoint => 0,
            Self::Rdf(Some(_)) => 1,
            Self::Rdf(None) => 2,
            Self::Other(_) => 3,
            Self::Compressed => 4,
            Self::Unknown => 5,
        };
        texts.iter().map(|text| Self::of_format(text)).min_by_key(rank).unwrap_or(Self::Unknown)
    }

    /// Whether `url` is RDF in a kind of archive that quadrat cannot open. `self` is the stated
    /// kind.
    pub fn is_unread_archive(&self, url: &str) -> bool {
        let path = url.split(['?', '#']).next().unwrap_or(url).to_lowercase();
        let inner_name = strip_unsupported_archive_extension(&path);
        inner_name.is_some_and(|inner_name| matches!(self, Self::Rdf(_)) || is_rdf_name(inner_name))
    }

    /// Corrects the stated kind `self` by what the file name, path and query of `url` show.
    pub fn refined_by_url(&self, url: &str) -> Self {
        let (path, query) =
            url.split('#').next().unwrap_or(url).split_once('?').unwrap_or((url, ""));
        let path = path
            .split_once("://")
            .map_or(path, |(_, rest)| rest.find('/').map_or("", |slash| &rest[slash..]));
        // In `data.csv.zip`, it is the content that matters.
        let inner_extension =
            extension(path).filter(|suffix| ["zip", "tar"].contains(&&**suffix)).and_then(
                |suffix| extension(path.to_lowercase().rsplit_once(&format!(".{suffix}"))?.0),
            );
        let other_extension = inner_extension
            .or(extension(path))
            .filter(|suffix| OTHER_EXTENSIONS.split(' ').any(|listed| listed == suffix));
        let has_query = query
            .split('&')
            .any(|pair| pair.strip_prefix("query=").is_some_and(|text| text.len() > 12));
        match (self, other_extension) {
            (Self::Rdf(_), _) if is_rdf_name(path) => self.clone(),
            _ if is_rdf_name(path) => Self::Rdf(None),
            (Self::Other(_), _) => self.clone(),
            (_, Some(suffix)) => Self::Other(suffix.to_uppercase()),
            (Self::Rdf(_) | Self::Unknown, _) if has_endpoint_path(url) && !has_query => {
                Self::Endpoint
            }
            _ => self.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formats_are_told_from_media_types_iris_words_and_names() {
        let eu = "http://publications.europa.eu/resource/authority/file-type/";
        let other = |name: &str| ContentKind::Other(name.into());
        let cases = [
            (format!("{eu}SPARQLQ"), "api", ContentKind::Endpoint),
            (format!("{eu}RDF_N_TRIPLES"), "get", ContentKind::Rdf(Some(RdfFormat::NTriples))),
            (format!("{eu}TAR_GZ"), "all.tar.gz", ContentKind::Compressed),
            (format!("{eu}ZIP"), "all.csv.zip", other("CSV")),
            (format!("{eu}CSV"), "all.zip", other("CSV")),
            (
                "https://www.iana.org/assignments/media-types/application/rdf+xml".into(),
                "a.xml",
                ContentKind::Rdf(None),
            ),
            ("application/n-quads+gzip".into(), "get", ContentKind::Rdf(Some(RdfFormat::NQuads))),
            ("text/plain".into(), "a.nt.gz", ContentKind::Rdf(None)),
            ("text/turtle".into(), "sparql", ContentKind::Endpoint),
            (
                "text/turtle".into(),
                "sparql?query=CONSTRUCT+WHERE+%7B%7D",
                ContentKind::Rdf(Some(RdfFormat::Turtle)),
            ),
            ("application/sparql-query".into(), "example.rq", other("RQ")),
            ("RDF".into(), "a.hdt", other("HDT")),
            ("application/octet-stream".into(), "get.php?id=1", ContentKind::Unknown),
        ];
        for (text, name, expected) in cases {
            let format = ContentKind::stated(std::slice::from_ref(&text))
                .refined_by_url(&format!("https://a.example/{name}"));
            assert_eq!(format, expected, "{text} at {name}");
        }
    }
}
