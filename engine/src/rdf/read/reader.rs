//! The options for reading an RDF file, archive or folder. The reading itself, [`Reader::read`] and
//! [`Reader::read_path`], is in `archive.rs`.

use super::schema_org::built_in_context;
use oxigraph::io::RdfFormat;
use std::path::PathBuf;
use std::sync::Arc;

/// Loads the remote JSON-LD context at a URL. The error is a message for the user.
pub type ContextLoader = Arc<dyn Fn(&str) -> Result<Vec<u8>, String> + Send + Sync>;

/// The faults that the reader skips. Any other fault ends the reading.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tolerance {
    /// No fault is skipped.
    Strict,
    /// Skips faults that cost exactly one statement: a bad line, or an invalid term.
    #[default]
    Statements,
    /// Also skips a syntax error in Turtle or TriG, and a bad file in an archive or a folder.
    Lenient,
}

/// The options for reading one file, archive or folder.
#[derive(Clone)]
pub struct Reader {
    /// The syntax that the file's name or its source declares. The content may overrule it.
    pub syntax: Option<RdfFormat>,
    /// The base IRI for relative IRIs.
    pub base: String,
    pub tolerance: Tolerance,
    /// Whether to reject a statement with an invalid IRI or language tag.
    pub checks_terms: bool,
    /// Whether language tags keep their letter case. Otherwise they are lower-cased.
    pub keeps_tag_case: bool,
    /// Whether to refuse XML that lacks RDF's namespace. It may be valid RDF/XML, but is more
    /// likely an error message.
    pub requires_rdf_namespace: bool,
    /// Whether nothing declares the file to be RDF. It is then read only if its content looks like
    /// RDF.
    pub may_not_be_rdf: bool,
    /// The size limit for the input, after decompression.
    pub max_bytes: u64,
    pub context_loader: ContextLoader,
    /// A subfolder to skip when a folder is read.
    pub ignored_folder: Option<PathBuf>,
}

impl Reader {
    /// The default options: no size limit, and no remote JSON-LD context except the built-in one
    /// for schema.org.
    pub fn new(base: &str) -> Self {
        let contexts = |url: &str| {
            built_in_context(url).ok_or_else(|| "nothing is fetched here, so include it".into())
        };
        Self {
            syntax: None,
            base: base.into(),
            tolerance: Tolerance::default(),
            checks_terms: true,
            keeps_tag_case: false,
            requires_rdf_namespace: false,
            may_not_be_rdf: false,
            max_bytes: u64::MAX,
            context_loader: Arc::new(contexts),
            ignored_folder: None,
        }
    }
}
