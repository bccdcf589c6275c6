//! Lists of datasets: reading them, keeping them up to date, and watching what they list.

mod dcat;
mod description;
mod documents;
mod entries;
mod error;
pub mod export;
mod format;
mod links;
mod record;
pub mod refresh;
mod salvage;
pub mod status;
mod table;
mod triples;

pub use entries::{Dataset, Entry, Skipped};
pub use error::CatalogError;
pub use record::Record;

use crate::rdf::Quads;
use crate::rdf::read::SyntaxFault;
use crate::source::{Failure, FailureKind, Locator, Sources};
use crate::store::Store;
use documents::Documents;
use entries::Entries;
use itertools::Itertools;
use triples::Triples;

/// What a catalog lists: each dataset is in an entry, or is skipped.
#[derive(Debug, Default)]
pub struct Catalog {
    /// Where it was read from.
    pub iri: String,
    /// What to call it in messages.
    pub name: String,
    /// In the order in which they were found.
    pub entries: Vec<Entry>,
    pub skipped: Vec<Skipped>,
    /// Its triples, if it is RDF.
    pub store: Store,
    first_fault: Option<SyntaxFault>,
    /// What was left out, and why.
    pub warnings: Vec<String>,
    gaps: Vec<String>,
}

/// The part of `address` that a message may show: what follows any login, up to any key.
fn past_login(address: &str) -> &str {
    address.rsplit('@').next().and_then(|rest| rest.split('=').next()).unwrap_or_default()
}

impl Catalog {
    /// Reads RDF with its further pages and the descriptions that it links to, a folder of such
    /// files, a list of URLs or a CSV table. A bad statement or address costs its entry alone.
    pub async fn read(iri: &str, sources: &Sources) -> Result<Self, Failure> {
        Self::of(Documents::read(iri, true, sources).await?, sources)
    }

    /// Like [`read`](Self::read), for one file alone.
    pub async fn read_file(iri: &str, sources: &Sources) -> Result<Self, Failure> {
        Self::of(Documents::read(iri, false, sources).await?, sources)
    }

    /// Sources as a user types them: URLs, and the paths of files, folders and stores.
    pub fn of_sources(list: &[String], sources: &Sources) -> Result<Self, CatalogError> {
        let address = |source: &String| match Locator::is_iri(source) {
            true => Ok(source.clone()),
            false if std::path::Path::new(source).exists() => {
                Ok(Locator::iri_of_path(source.as_ref()))
            }
            false => Err(format!(
                "{source} is neither a file nor a URL that starts with http:// or https://"
            )),
        };
        let row = |address| table::Listed { addresses: vec![address], ..Default::default() };
        let rows: Vec<_> =
            list.iter().map(address).map_ok(row).try_collect().map_err(CatalogError::Wrong)?;
        let documents = Documents::of_table(table::quads(rows));
        let found = Entries::of(&Triples::new(&documents.quads), &documents, sources);
        match found.bad_addresses.into_iter().next() {
            Some(why) => Err(CatalogError::Wrong(why)),
            None => Ok(Self { entries: found.entries, ..Self::default() }),
        }
    }

    fn of(documents: Documents, sources: &Sources) -> Result<Self, Failure> {
        let Entries { entries, skipped, bad_addresses } = tokio::task::block_in_place(|| {
            Entries::of(&Triples::new(&documents.quads), &documents, sources)
        });
        let Documents { iri, name, quads, is_table, first_fault, gaps, .. } = documents;
        if let Some(gap) = gaps.first().filter(|_| entries.is_empty() && skipped.is_empty()) {
            return Err(Failure::new(FailureKind::File, gap));
        }
        let left_out = bad_addresses.iter().map(|why| format!("{name}: {why}, and is left out"));
        let unread = gaps.iter().map(|gap| format!("the catalog was read only in part: {gap}"));
        Ok(Self {
            warnings: left_out.chain(unread).unique().collect(),
            store: if is_table { Quads::default() } else { quads }.into(),
            iri,
            name,
            entries,
            skipped,
            first_fault,
            gaps,
        })
    }

    /// Whether some of it could not be read, so that it may have datasets that are not known.
    pub fn is_partial(&self) -> bool {
        !self.gaps.is_empty()
    }

    /// Fails if it lists nothing at all.
    pub fn require_datasets(&self) -> Result<(), CatalogError> {
        let advice = "a dataset is a dcat:Dataset, void:Dataset or schema:Dataset, and an endpoint is \
            named by void:sparqlEndpoint, sd:endpoint or dcat:endpointURL";
        match self.entries.is_empty() && self.skipped.is_empty() {
            true => Err(CatalogError::Wrong(format!(
                "the catalog {} lists no endpoint and no dataset; {advice}",
                self.name
            ))),
            false => Ok(()),
        }
    }

    /// The datasets of its entries, each once.
    fn datasets(&self) -> impl Iterator<Item = &Dataset> {
        self.entries.iter().flat_map(|entry| &entry.datasets).unique_by(|dataset| &dataset.name)
    }
}
