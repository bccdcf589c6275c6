//! Lists of endpoints: reading them, keeping them up to date, and watching what they list.

mod dcat;
pub mod export;
mod record;
pub mod refresh;
mod salvage;
pub mod status;
mod table;

pub use record::Record;

use crate::http::{Failure, Kind, host_name};
use crate::source::{Content, Locator, NamedBy, Sources};
use crate::store::terms::mend_iri;
use crate::store::{Document, Recovery, Store, SyntaxFault, compute};
use indexmap::IndexMap;
use itertools::Itertools;
use oxigraph::model::NamedNode;
use std::path::PathBuf;
use url::Url;

/// Why a job on a catalog was not done.
#[derive(Debug, thiserror::Error)]
pub enum CatalogError {
    /// A file that the user named is not what it has to be.
    #[error("{0}")]
    Wrong(String),
    #[error("{0}")]
    Failed(String),
    #[error("cannot write {0}: {1}")]
    Write(PathBuf, std::io::Error),
}

/// An entry as a catalog gives it, not yet checked.
#[derive(Default)]
struct Listing {
    address: String,
    title: Option<String>,
    dumps: Vec<String>,
    is_online: Option<bool>,
    /// A server named it, though the catalog may be on disk.
    is_harvested: bool,
}

/// Something to be indexed: an endpoint, an RDF file or a store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Its IRI in the index, which is its address as the catalog has it.
    pub iri: NamedNode,
    /// Where it is read, which is its IRI unless a file stands in for it.
    pub address: String,
    pub named_by: NamedBy,
    /// The addresses of the dataset's dump, which may be in several files.
    pub dumps: Vec<String>,
    pub title: Option<String>,
    /// Its address came with a login, which the client keeps.
    pub has_login: bool,
    /// At its latest check, if the catalog tells of one.
    pub is_online: Option<bool>,
}

impl Entry {
    /// The name under which its host's limits are kept, unless it is a file.
    pub fn host(&self) -> Option<String> {
        Url::parse(&self.address).ok().filter(Url::has_host).map(|url| host_name(&url))
    }
}

/// Entries, each once, in the order in which they were found.
#[derive(Debug, Default)]
pub struct Catalog {
    /// Where it was read from.
    pub iri: String,
    /// What to call it in messages.
    pub name: String,
    entries: IndexMap<NamedNode, Entry>,
    /// Its triples, if it is RDF.
    pub store: Store,
    first_fault: Option<SyntaxFault>,
    /// What was left out, and why.
    pub warnings: Vec<String>,
}

/// The part of `address` that a message may show: what follows any login, up to any key.
fn past_login(address: &str) -> &str {
    address.rsplit('@').next().and_then(|rest| rest.split('=').next()).unwrap_or_default()
}

/// The triples of `content`, or its lines if it has none and is a list or a table.
fn parse(content: &Content) -> Result<(Document, Option<Vec<Listing>>), Failure> {
    let document = content.parse(Recovery::Stop)?;
    if document.faults.is_empty() {
        return Ok((document, None));
    }
    if document.quads.is_empty()
        && let Some(listings) = table::listings(&content.text()?, content.iri())
    {
        let failed = |why| Failure::new(Kind::File, format!("{}: {why}", content.name()));
        return Ok((Document::default(), Some(listings.map_err(failed)?)));
    }
    let name = content.iri().to_ascii_lowercase();
    if document.quads.is_empty() && [".csv", ".tsv", ".txt"].iter().any(|end| name.ends_with(end)) {
        let message = format!("{} has no URL that starts with http:// or https://", content.name());
        return Err(Failure::new(Kind::File, message));
    }
    Ok((salvage::read(content, document)?, None))
}

impl Catalog {
    /// Reads DCAT in any RDF syntax, a list of URLs or a CSV table. A bad statement or address
    /// costs its entry alone.
    pub async fn read(iri: &str, sources: &Sources) -> Result<Self, Failure> {
        let content = sources.input(iri).await?;
        let (parsed, content) = compute(|| (parse(&content), content)).await;
        let (document, lines) = parsed?;
        Self::of(&content, document, lines, sources)
    }

    /// The catalog that `document`, read from `content`, is.
    pub fn of_document(
        content: &Content,
        document: Document,
        sources: &Sources,
    ) -> Result<Self, Failure> {
        Self::of(content, document, None, sources)
    }

    fn of(
        content: &Content,
        Document { quads, faults }: Document,
        lines: Option<Vec<Listing>>,
        sources: &Sources,
    ) -> Result<Self, Failure> {
        let name = content.name();
        let (listings, other_services) =
            lines.map_or_else(|| dcat::listings(&quads), |lines| (lines, Vec::new()));
        let mut catalog = Self {
            iri: content.iri().into(),
            name: name.clone(),
            store: quads.into(),
            first_fault: faults.first().cloned(),
            ..Self::default()
        };
        for mut listing in listings.into_iter().filter(|own| own.address != salvage::UNREADABLE) {
            listing.is_harvested |= content.is_fetched();
            if let Err(why) = catalog.add(listing, sources) {
                catalog.warnings.push(format!("{name}: {why}, and is left out"));
            }
        }
        catalog.warnings.extend(other_services.iter().map(|url| {
            format!("{name}: {:?} is not a SPARQL service, and is left out", past_login(url))
        }));
        catalog.warnings.extend(
            faults.iter().map(|fault| format!("{name}, {fault}; what is wrong there is left out")),
        );
        catalog.warnings = catalog.warnings.into_iter().unique().collect();
        match faults.first() {
            Some(fault) if catalog.is_empty() => {
                Err(Failure::new(Kind::File, format!("{name}, {fault}")))
            }
            _ => Ok(catalog),
        }
    }

    /// Adds an endpoint's URL or a file's IRI. A login in a URL is kept out of the entry.
    fn add(&mut self, listing: Listing, sources: &Sources) -> Result<(), String> {
        let Listing { address, title, dumps, is_online, is_harvested } = listing;
        let named_by = if is_harvested { NamedBy::Server } else { NamedBy::User };
        let without_login = |address: &str| {
            let mut url = Url::parse(address.trim())
                .map_err(|error| format!("{:?} is not a URL ({error})", past_login(address)))?;
            let had_login = sources.client.take_login(&mut url);
            Ok::<_, String>((if had_login { url.to_string() } else { address.trim().into() }, url))
        };
        let (address, url) = without_login(&address)?;
        let dumps = dumps.iter().filter_map(|dump| Some(without_login(dump).ok()?.0)).collect();
        // Registries give templates like `?query={SPARQL}`. Each request replaces that parameter.
        let is_template =
            address.split_once("query=").is_some_and(|(own, _)| NamedNode::new(own).is_ok());
        let iri = NamedNode::new(&address)
            .or_else(|error| mend_iri(&address).filter(|_| is_template).ok_or(error))
            .map_err(|error| format!("{address:?} is not a valid IRI ({error})"))?;
        if !matches!(url.scheme(), "http" | "https" | "file") {
            return Err(format!("{address:?} is not an http, https or file address"));
        }
        if named_by == NamedBy::User {
            sources.client.trust(&url);
        }
        let entry = self.entries.entry(iri.clone()).or_insert(Entry {
            iri,
            address,
            named_by,
            dumps: Vec::new(),
            title: None,
            has_login: sources.client.has_login(&url),
            is_online,
        });
        entry.title = entry.title.take().or(title);
        entry.is_online = entry.is_online.max(is_online);
        if named_by == NamedBy::User {
            entry.named_by = named_by;
        }
        if entry.dumps.is_empty() {
            entry.dumps = dumps;
        }
        Ok(())
    }

    /// Adds a source as a user types it: a URL, or the path of a file or a store.
    pub fn add_source(&mut self, source: &str, sources: &Sources) -> Result<(), String> {
        let path = std::path::Path::new(source);
        let address = match Locator::is_iri(source) {
            true => source.into(),
            false if path.exists() => Locator::iri_of_path(path),
            false => {
                return Err(format!(
                    "{source} is neither a file nor a URL that starts with http:// or https://"
                ));
            }
        };
        self.add(Listing { address, ..Listing::default() }, sources)
    }

    /// Fails if it has no entry.
    pub fn require_entries(&self) -> Result<(), String> {
        let advice = "one is named by void:sparqlEndpoint, sd:endpoint or dcat:endpointURL";
        match self.is_empty() {
            true => Err(format!("the catalog {} lists no endpoint; {advice}", self.name)),
            false => Ok(()),
        }
    }

    pub fn entries(&self) -> impl ExactSizeIterator<Item = &Entry> {
        self.entries.values()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }
}
