//! Fetches and parses one document of a catalog: an RDF file, whose syntax errors are repaired
//! where possible, or a list or a table, whose rows are turned into triples.

use super::repair::read_with_repairs;
use super::table;
use super::triples::prefixed_name;
use super::vocabulary::is_address_property;
use crate::rdf::Quads;
use crate::rdf::read::{Document, Reader, Tolerance, is_markup, looks_like_rdf};
use crate::rdf::terms::text_of;
use crate::source::{Content, Failure, FailureKind, FetchOptions, NamedBy, Sources};
use oxigraph::model::Term;

/// A larger file at a distribution's IRI is taken to be the data, and not a description.
const MAX_DESCRIPTION_BYTES: u64 = 256 << 10;

/// One parsed document of a catalog.
pub(super) struct Page {
    pub content: Content,
    pub document: Document,
    /// Whether the triples were generated from the rows of a list or a table.
    pub is_table: bool,
}

/// The triples for the rows of `content`. `None` if it is not a list or a table.
fn parse_table(content: &Content) -> Result<Option<Quads>, Failure> {
    let text = content.text()?;
    if is_markup(text.as_bytes()) || looks_like_rdf(text.as_bytes()) || table::has_statements(&text)
    {
        return Ok(None);
    }
    let failed =
        |reason: &str| Failure::new(FailureKind::File, format!("{}{reason}", content.name()));
    let name = content.iri().to_ascii_lowercase();
    match table::parse(&text, content.iri()) {
        Some(rows) => {
            Ok(Some(table::quads(rows.map_err(|reason| failed(&format!(": {reason}")))?)))
        }
        None if [".csv", ".tsv", ".txt"].iter().any(|end| name.ends_with(end)) => {
            Err(failed(" has no URL that starts with http:// or https://"))
        }
        None => Ok(None),
    }
}

impl Page {
    /// Fetches and parses the RDF document at `iri`.
    pub async fn fetch(iri: &str, named_by: NamedBy, sources: &Sources) -> Result<Self, Failure> {
        let max_bytes = Some(sources.settings.max_file_bytes);
        let fetch = FetchOptions {
            retries: sources.settings.file_retries,
            max_bytes,
            ..FetchOptions::by(named_by)
        };
        Self::parse(sources.fetch_document(iri, fetch).await?, false).await
    }

    /// Fails if the page has no triples, with its first syntax error if it has one.
    pub fn require_triples(self) -> Result<Self, Failure> {
        if !self.document.quads.is_empty() {
            return Ok(self);
        }
        let fault = self.document.faults().next();
        Err(Failure::new(
            FailureKind::File,
            fault.map_or("it has no triples".into(), |fault| fault.to_string()),
        ))
    }

    /// Fetches the file at the IRI `distribution`. `None` unless it can be read and gives an
    /// address for that distribution, which shows that it is not the data itself.
    pub async fn fetch_distribution_description(
        distribution: &str,
        named_by: NamedBy,
        sources: &Sources,
    ) -> Option<Self> {
        let fetch =
            FetchOptions { max_bytes: Some(MAX_DESCRIPTION_BYTES), ..FetchOptions::by(named_by) };
        let content = sources.fetch_document(distribution, fetch).await.ok()?;
        let reader =
            Reader { max_bytes: MAX_DESCRIPTION_BYTES, ..content.reader(Tolerance::Statements) };
        let document = content.read(reader).await;
        let gives_address = |[subject, property, _]: [&Term; 3]| {
            text_of(subject) == distribution && is_address_property(&prefixed_name(property))
        };
        let describes = document.error.is_none() && document.quads.triples().any(gives_address);
        describes.then_some(Self { content, document, is_table: false })
    }

    /// Parses `content` as RDF, repairing syntax errors. With `may_be_table`, content that gives
    /// only errors is tried as a list or a table.
    pub async fn parse(content: Content, may_be_table: bool) -> Result<Self, Failure> {
        let reader = |tolerance| Reader { checks_terms: false, ..content.reader(tolerance) };
        let mut document = content.read(reader(Tolerance::Statements)).await;
        if let Some(error) = document.error.as_ref().filter(|error| !error.is_syntax_error()) {
            return Err(content.failure(error));
        }
        if may_be_table
            && document.quads.is_empty()
            && document.faults().next().is_some()
            && let Some(quads) = parse_table(&content)?
        {
            return Ok(Self {
                content,
                document: Document { quads, ..Document::default() },
                is_table: true,
            });
        }
        if document.error.is_some() {
            document = match tokio::task::block_in_place(|| read_with_repairs(&content, &document))
            {
                Some(repaired) => repaired,
                None => content.read(reader(Tolerance::Lenient)).await,
            };
        }
        Ok(Self { content, document, is_table: false })
    }
}
