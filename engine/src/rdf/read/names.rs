//! Classifies files by the extensions in their names or URLs: as RDF in some syntax, as an archive,
//! or as neither.

use oxigraph::io::RdfFormat;

/// The extensions of compressed files.
pub const COMPRESSION_EXTENSIONS: [&str; 4] = ["gz", "bz2", "xz", "zst"];
/// The file that marks a folder as quadrat's store on disk. Such a folder is never read as RDF
/// files.
pub const STORE_MANIFEST: &str = "store.json";
const ARCHIVE_EXTENSIONS: [&str; 5] = ["zip", "tar", "tgz", "tbz2", "txz"];

/// The extension of a file name or a URL's path, in lower case and ignoring any for compression:
/// `ttl` for `data.ttl.gz`.
pub fn extension(name: &str) -> Option<String> {
    let name = name.rsplit('/').next()?.to_ascii_lowercase();
    let mut parts = name.split_once('.')?.1.rsplit('.');
    parts.find(|part| !COMPRESSION_EXTENSIONS.contains(part)).map(String::from)
}

/// The RDF syntax that the extension of `name` stands for. `None` also for `txt`, `xml`, `rdf` and
/// `json`, which are used for various content.
pub fn syntax_of_name(name: &str) -> Option<RdfFormat> {
    let is_unambiguous =
        |extension: &String| !["txt", "xml", "rdf", "json"].contains(&extension.as_str());
    match extension(name).filter(is_unambiguous)?.as_str() {
        "jsonl" | "ndjson" | "ndjsonld" => RdfFormat::from_extension("jsonld"),
        other => RdfFormat::from_extension(other),
    }
}

/// Whether `name` has the extension of an RDF file.
pub fn is_rdf_name(name: &str) -> bool {
    syntax_of_name(name).is_some()
        || matches!(extension(name).as_deref(), Some("rdf" | "owl" | "rdfs"))
}

/// Whether `name` has the extension of an RDF file, or of an archive that may contain some.
pub fn is_dump_name(name: &str) -> bool {
    is_rdf_name(name)
        || extension(name).is_some_and(|extension| ARCHIVE_EXTENSIONS.contains(&&*extension))
}

/// Whether `name` has no extension or a generic one, so that only the content can tell if it is
/// RDF.
pub fn is_ambiguous_name(name: &str) -> bool {
    matches!(extension(name).as_deref(), None | Some("xml" | "json" | "txt"))
}

/// `name` without its extensions for RDF, archives and compression: `data` for `data.nt.tar.gz`.
/// `None` if it is not the name of an RDF file or an archive.
pub fn stem(name: &str) -> Option<&str> {
    let is_compression = |end: &str| COMPRESSION_EXTENSIONS.contains(&&*end.to_ascii_lowercase());
    let mut rest = Some(name).filter(|name| is_dump_name(name))?;
    while let Some((start, end)) = rest.rsplit_once('.')
        && !end.contains('/')
        && (is_dump_name(rest) || is_compression(end))
    {
        rest = start;
    }
    Some(rest)
}

/// `name` without `.7z` or `.rar`, the archive formats that cannot be read. `None` if it has
/// neither extension.
pub fn strip_unsupported_archive_extension(name: &str) -> Option<&str> {
    let (stem, extension) = name.rsplit_once('.')?;
    ["7z", "rar"]
        .iter()
        .any(|unsupported| extension.eq_ignore_ascii_case(unsupported))
        .then_some(stem)
}
