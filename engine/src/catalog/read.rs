//! [`Catalog`], a list of datasets, and how one is made from a file, a URL, a folder or the sources
//! on a command line. `quadrat run` and the `quadrat catalog` commands start here.

use super::build::Entries;
use super::documents::{Documents, Links};
use super::entry::{Dataset, Entry, Skipped};
use super::error::CatalogError;
use super::table::{self, TableRow};
use super::triples::TripleIndex;
use crate::rdf::Quads;
use crate::rdf::read::SyntaxFault;
use crate::source::{Failure, FailureKind, Locator, Sources};
use crate::store::Store;
use itertools::Itertools;

/// A catalog that has been read. Each of its datasets is either in an entry, which is a unit that a
/// run indexes, or skipped.
#[derive(Default)]
pub struct Catalog {
    /// The IRI that the catalog was read from.
    pub iri: String,
    /// The catalog's path or URL, for messages.
    pub name: String,
    /// The entries, in the order in which they were found.
    pub entries: Vec<Entry>,
    pub skipped: Vec<Skipped>,
    /// The catalog's triples. Empty for a list or a table.
    pub store: Store,
    /// The first syntax error in any of the catalog's documents.
    pub(super) first_syntax_error: Option<SyntaxFault>,
    /// A message for each skipped address and each unread part.
    pub warnings: Vec<String>,
    /// A message for each page, linked description or statement that could not be read.
    pub(super) unread_parts: Vec<String>,
}

impl Catalog {
    /// Reads RDF with its further pages and the descriptions that it links to, a folder of such
    /// files, a list of URLs or a CSV table. A bad statement or address affects only its entry.
    pub async fn read(iri: &str, sources: &Sources) -> Result<Self, Failure> {
        Self::from_documents(Documents::read(iri, Links::Follow, sources).await?, sources)
    }

    /// Like [`read`](Self::read), but follows no links.
    pub(super) async fn read_file(iri: &str, sources: &Sources) -> Result<Self, Failure> {
        Self::from_documents(Documents::read(iri, Links::Ignore, sources).await?, sources)
    }

    /// Makes a catalog of the sources that a user typed: URLs, and the paths of files, folders and
    /// stores. Fails if any of them is invalid.
    pub fn from_sources(names: &[String], sources: &Sources) -> Result<Self, CatalogError> {
        let address = |source: &String| match Locator::is_iri(source) {
            true => Ok(source.clone()),
            false if std::path::Path::new(source).exists() => {
                Ok(Locator::iri_of_path(source.as_ref()))
            }
            false => Err(format!(
                "{source} is neither a file nor a URL that starts with http:// or https://"
            )),
        };
        let row = |address| TableRow { addresses: vec![address], ..Default::default() };
        let rows: Vec<_> =
            names.iter().map(address).map_ok(row).try_collect().map_err(CatalogError::Usage)?;
        let documents = Documents::of_table(table::quads(rows));
        let built = Entries::build(&TripleIndex::new(&documents.quads), &documents, sources);
        match built.bad_addresses.into_iter().next() {
            Some(reason) => Err(CatalogError::Usage(reason)),
            None => Ok(Self { entries: built.entries, ..Self::default() }),
        }
    }

    /// Builds the entries. Fails if no dataset was found and some part could not be read.
    fn from_documents(documents: Documents, sources: &Sources) -> Result<Self, Failure> {
        let Entries { entries, skipped, bad_addresses } = tokio::task::block_in_place(|| {
            Entries::build(&TripleIndex::new(&documents.quads), &documents, sources)
        });
        let Documents { iri, name, quads, is_table, first_syntax_error, unread_parts, .. } =
            documents;
        if let Some(part) =
            unread_parts.first().filter(|_| entries.is_empty() && skipped.is_empty())
        {
            return Err(Failure::new(FailureKind::File, part));
        }
        let skipped_addresses =
            bad_addresses.iter().map(|reason| format!("{name}: {reason}, and is left out"));
        let unread =
            unread_parts.iter().map(|part| format!("the catalog was read only in part: {part}"));
        Ok(Self {
            warnings: skipped_addresses.chain(unread).unique().collect(),
            store: if is_table { Quads::default() } else { quads }.into(),
            iri,
            name,
            entries,
            skipped,
            first_syntax_error,
            unread_parts,
        })
    }

    /// Whether part of the catalog could not be read, so that it may list further datasets.
    pub fn is_partial(&self) -> bool {
        !self.unread_parts.is_empty()
    }

    /// Fails if the catalog has neither an entry nor a skipped dataset.
    pub fn require_datasets(&self) -> Result<(), CatalogError> {
        let advice = "a dataset is a dcat:Dataset, void:Dataset or schema:Dataset, and an endpoint is \
            named by void:sparqlEndpoint, sd:endpoint or dcat:endpointURL";
        match self.entries.is_empty() && self.skipped.is_empty() {
            true => Err(CatalogError::Usage(format!(
                "the catalog {} lists no endpoint and no dataset; {advice}",
                self.name
            ))),
            false => Ok(()),
        }
    }

    /// The datasets of all entries, each once.
    pub(super) fn datasets(&self) -> impl Iterator<Item = &Dataset> {
        self.entries.iter().flat_map(|entry| &entry.datasets).unique_by(|dataset| &dataset.name)
    }
}
