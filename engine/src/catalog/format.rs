//! What a distribution's stated formats and its address say that it is.

use crate::rdf::read::{extension, in_unread_archive, is_rdf_name};
use crate::source::has_endpoint_path;
use oxigraph::io::{JsonLdProfileSet, RdfFormat};
use regex::Regex;
use std::sync::LazyLock;

/// What lies at an address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Format {
    Endpoint,
    /// With its syntax, if that is clear.
    Rdf(Option<RdfFormat>),
    /// An archive or a compressed file of unstated content.
    Packed,
    Unknown,
    /// By its name.
    Other(String),
}

pub(super) const HDT: &str = "HDT";

/// The extensions of files that are not RDF in a syntax that is read.
const OTHER_EXTENSIONS: &str = "7z csv doc docx gdb geojson gif gml gpkg hdt htm html jpeg jpg kml kmz \
    mp3 mp4 mrc nc ods odt parquet pdf png ppt pptx rar rq shp sparql sql srj srx svg tif tiff tsv xls xlsx";

/// The words in a media type, an IRI of a format or free text, for each kind. The first that fits decides.
static KINDS: LazyLock<Vec<(Regex, Format)>> = LazyLock::new(|| {
    let kinds = [
        ("sparqlq?", Format::Endpoint),
        ("hdt", Format::Other(HDT.into())),
        ("rdfa", Format::Other("RDFa".into())),
        ("n ?quads?|nq", Format::Rdf(Some(RdfFormat::NQuads))),
        ("n ?triples?|nt", Format::Rdf(Some(RdfFormat::NTriples))),
        ("trig", Format::Rdf(Some(RdfFormat::TriG))),
        ("turtle|ttl", Format::Rdf(Some(RdfFormat::Turtle))),
        (
            "ld json|json ?ld",
            Format::Rdf(Some(RdfFormat::JsonLd { profile: JsonLdProfileSet::empty() })),
        ),
        // Portals say RDF/XML of any RDF, and the content shows whether it is XML.
        ("rdfs?|rdfxml|n3|owl|skos", Format::Rdf(None)),
        ("zip|g?zip2?|t?gz|g?tar|bz(ip)?2?|xz|zstd?", Format::Packed),
        ("octet stream|binary|unknown|other|op datpro", Format::Unknown),
    ];
    kinds
        .map(|(words, kind)| {
            (Regex::new(&format!(r"\b({words})\b")).expect("a valid pattern"), kind)
        })
        .into()
});

impl Format {
    fn of_text(text: &str) -> Self {
        let name = match text.split_once("media-types/") {
            Some((_, media_type)) => media_type,
            None if text.starts_with("http") => {
                text.trim_end_matches('/').rsplit(['/', '#']).next().unwrap_or(text)
            }
            None => text,
        };
        let words = name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), " ");
        let known = KINDS.iter().find(|(pattern, _)| pattern.is_match(&words));
        known.map_or_else(|| Self::Other(name.chars().take(60).collect()), |(_, kind)| kind.clone())
    }

    /// The format that the most telling of `texts` stands for.
    pub fn stated(texts: &[String]) -> Self {
        let rank = |format: &Self| match format {
            Self::Endpoint => 0,
            Self::Rdf(Some(_)) => 1,
            Self::Rdf(None) => 2,
            Self::Other(_) => 3,
            Self::Packed => 4,
            Self::Unknown => 5,
        };
        texts.iter().map(|text| Self::of_text(text)).min_by_key(rank).unwrap_or(Self::Unknown)
    }

    /// Whether `url`, of which this is stated, is RDF in a kind of archive that is not read.
    pub fn is_unread_archive(&self, url: &str) -> bool {
        let path = url.split(['?', '#']).next().unwrap_or(url).to_lowercase();
        let content = in_unread_archive(&path);
        content.is_some_and(|content| matches!(self, Self::Rdf(_)) || is_rdf_name(content))
    }

    /// What lies at `url`, if this is what is stated of it.
    pub fn at(&self, url: &str) -> Self {
        let (path, query) =
            url.split('#').next().unwrap_or(url).split_once('?').unwrap_or((url, ""));
        let path = path
            .split_once("://")
            .map_or(path, |(_, rest)| rest.find('/').map_or("", |at| &rest[at..]));
        // In `data.csv.zip`, it is the content that matters.
        let content = extension(path)
            .filter(|end| ["zip", "tar"].contains(&&**end))
            .and_then(|end| extension(path.to_lowercase().rsplit_once(&format!(".{end}"))?.0));
        let other = content
            .or(extension(path))
            .filter(|end| OTHER_EXTENSIONS.split(' ').any(|known| known == end));
        let has_query = query
            .split('&')
            .any(|pair| pair.strip_prefix("query=").is_some_and(|text| text.len() > 12));
        match (self, other) {
            (Self::Rdf(_), _) if is_rdf_name(path) => self.clone(),
            _ if is_rdf_name(path) => Self::Rdf(None),
            (Self::Other(_), _) => self.clone(),
            (_, Some(end)) => Self::Other(end.to_uppercase()),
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
        let other = |name: &str| Format::Other(name.into());
        let cases = [
            (format!("{eu}SPARQLQ"), "api", Format::Endpoint),
            (format!("{eu}RDF_N_TRIPLES"), "get", Format::Rdf(Some(RdfFormat::NTriples))),
            (format!("{eu}TAR_GZ"), "all.tar.gz", Format::Packed),
            (format!("{eu}ZIP"), "all.csv.zip", other("CSV")),
            (format!("{eu}CSV"), "all.zip", other("CSV")),
            (
                "https://www.iana.org/assignments/media-types/application/rdf+xml".into(),
                "a.xml",
                Format::Rdf(None),
            ),
            ("application/n-quads+gzip".into(), "get", Format::Rdf(Some(RdfFormat::NQuads))),
            ("text/plain".into(), "a.nt.gz", Format::Rdf(None)),
            ("text/turtle".into(), "sparql", Format::Endpoint),
            (
                "text/turtle".into(),
                "sparql?query=CONSTRUCT+WHERE+%7B%7D",
                Format::Rdf(Some(RdfFormat::Turtle)),
            ),
            ("application/sparql-query".into(), "example.rq", other("RQ")),
            ("RDF".into(), "a.hdt", other("HDT")),
            ("application/octet-stream".into(), "get.php?id=1", Format::Unknown),
        ];
        for (text, name, expected) in cases {
            let format = Format::stated(std::slice::from_ref(&text))
                .at(&format!("https://a.example/{name}"));
            assert_eq!(format, expected, "{text} at {name}");
        }
    }
}
