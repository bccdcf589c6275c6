//! What the name of a file says of its content.

use oxigraph::io::RdfFormat;

/// The extensions of compressed files.
pub const COMPRESSION_EXTENSIONS: [&str; 4] = ["gz", "bz2", "xz", "zst"];
/// The file that makes a folder an embedded store. Such a folder is never read as RDF files.
pub const STORE_MANIFEST: &str = "store.json";
const ARCHIVES: [&str; 5] = ["zip", "tar", "tgz", "tbz2", "txz"];

/// The extension of a file name or a URL's path, not counting that of its compression.
pub fn extension(name: &str) -> Option<String> {
    let name = name.rsplit('/').next()?.to_ascii_lowercase();
    let mut parts = name.split_once('.')?.1.rsplit('.');
    parts.find(|part| !COMPRESSION_EXTENSIONS.contains(part)).map(String::from)
}

/// The syntax that a name stands for, if it is clear.
pub fn syntax_of_name(name: &str) -> Option<RdfFormat> {
    let is_clear =
        |extension: &String| !["txt", "xml", "rdf", "json"].contains(&extension.as_str());
    match extension(name).filter(is_clear)?.as_str() {
        "jsonl" | "ndjson" | "ndjsonld" => RdfFormat::from_extension("jsonld"),
        other => RdfFormat::from_extension(other),
    }
}

/// Whether a name is that of an RDF file.
pub fn is_rdf_name(name: &str) -> bool {
    syntax_of_name(name).is_some()
        || matches!(extension(name).as_deref(), Some("rdf" | "owl" | "rdfs"))
}

/// Whether a name is that of an RDF file, or of an archive that may hold some.
pub fn is_dump_name(name: &str) -> bool {
    is_rdf_name(name) || extension(name).is_some_and(|extension| ARCHIVES.contains(&&*extension))
}

/// Whether a name leaves it open if the file is RDF.
pub fn is_vague_name(name: &str) -> bool {
    matches!(extension(name).as_deref(), None | Some("xml" | "json" | "txt"))
}

/// The name of an RDF file or an archive without the extensions that make it one.
pub fn stem(name: &str) -> Option<&str> {
    let is_packing = |end: &str| COMPRESSION_EXTENSIONS.contains(&&*end.to_ascii_lowercase());
    let mut rest = Some(name).filter(|name| is_dump_name(name))?;
    while let Some((start, end)) = rest.rsplit_once('.')
        && !end.contains('/')
        && (is_dump_name(rest) || is_packing(end))
    {
        rest = start;
    }
    Some(rest)
}

/// What is left of the name of an archive of a kind that is not read, without that extension.
pub fn in_unread_archive(name: &str) -> Option<&str> {
    let (stem, extension) = name.rsplit_once('.')?;
    ["7z", "rar"].iter().any(|unread| extension.eq_ignore_ascii_case(unread)).then_some(stem)
}
