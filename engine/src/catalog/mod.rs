//! Lists of endpoints.

mod dcat;
mod salvage;

use crate::http::{Failure, Kind};
use crate::source::{Locator, NamedBy, Sources};
use crate::store::compute;
use indexmap::IndexMap;
use oxigraph::model::NamedNode;
use url::Url;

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
}

/// Entries, each once, in the order in which they were found.
#[derive(Debug, Default)]
pub struct Catalog {
    /// Where it was read from.
    pub iri: String,
    entries: IndexMap<NamedNode, Entry>,
    /// What was left out, and why.
    pub warnings: Vec<String>,
}

/// The part of `address` that a message may show: what follows any user and password.
fn past_login(address: &str) -> &str {
    address.rsplit('@').next().unwrap_or_default()
}

impl Catalog {
    /// Reads a DCAT catalog in any RDF syntax. A bad statement or address costs its entry alone.
    pub async fn read(iri: &str, sources: &Sources) -> Result<Self, Failure> {
        let content = sources.input(iri).await?;
        let (document, content) = compute(|| (salvage::read(&content), content)).await;
        let document = document?;
        let name = content.name();
        let named_by = if content.is_fetched() { NamedBy::Server } else { NamedBy::User };
        let mut catalog = Self { iri: content.iri().into(), ..Self::default() };
        let (listings, other_services) = dcat::listings(&document.quads);
        for listing in listings.into_iter().filter(|listing| listing.address != salvage::UNREADABLE)
        {
            if let Err(why) = catalog.add(&listing.address, listing.dumps, named_by, sources) {
                catalog.warnings.push(format!("{name}: {why}, and is left out"));
            }
        }
        catalog.warnings.extend(other_services.iter().map(|url| {
            format!("{name}: {:?} is not a SPARQL service, and is left out", past_login(url))
        }));
        catalog.warnings.extend(
            document
                .faults
                .iter()
                .map(|fault| format!("{name}, {fault}; what is wrong there is left out")),
        );
        match document.faults.first() {
            Some(fault) if catalog.is_empty() => {
                Err(Failure::new(Kind::File, format!("{name}, {fault}")))
            }
            _ => Ok(catalog),
        }
    }

    /// Adds an endpoint's URL or a file's IRI. A login in a URL is kept out of the entry.
    pub fn add(
        &mut self,
        address: &str,
        dumps: Vec<String>,
        named_by: NamedBy,
        sources: &Sources,
    ) -> Result<(), String> {
        let without_login = |address: &str| {
            let mut url = Url::parse(address.trim())
                .map_err(|error| format!("{:?} is not a URL ({error})", past_login(address)))?;
            let had_login = sources.client.take_login(&mut url);
            Ok::<_, String>((if had_login { url.to_string() } else { address.trim().into() }, url))
        };
        let (address, url) = without_login(address)?;
        let dumps = dumps.iter().filter_map(|dump| Some(without_login(dump).ok()?.0)).collect();
        let iri = NamedNode::new(&address)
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
        });
        if entry.dumps.is_empty() {
            entry.dumps = dumps;
        }
        Ok(())
    }

    /// Adds a source as a user types it: a URL, or the path of a file or a store.
    pub fn add_source(&mut self, source: &str, sources: &Sources) -> Result<(), String> {
        if Locator::is_iri(source) {
            return self.add(source, Vec::new(), NamedBy::User, sources);
        }
        let path = std::path::Path::new(source);
        if !path.exists() {
            return Err(format!(
                "{source} is neither a file nor a URL that starts with http:// or https://"
            ));
        }
        self.add(&Locator::iri_of_path(path), Vec::new(), NamedBy::User, sources)
    }

    pub fn entries(&self) -> impl ExactSizeIterator<Item = &Entry> {
        self.entries.values()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }
}
