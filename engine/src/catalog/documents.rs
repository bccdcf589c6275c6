//! Fetches and parses all the documents of one catalog: the first file or folder, the further
//! pages, and the descriptions that they link to. Their triples are merged.
//!
//! The addresses that the user named, in a local file or on the command line, are recorded. Only
//! those may be private addresses. An address that came from a server is called *harvested*.

use super::links::{HydraPage, document_of};
use super::page::Page;
use super::secrets::{printable_part, text_without_secrets};
use super::triples::{TripleIndex, prefixed_name};
use super::vocabulary::{DISTRIBUTION_PROPERTIES, is_address_property};
use crate::rdf::Quads;
use crate::rdf::read::{SyntaxFault, files_in, is_ambiguous_name, is_rdf_name, looks_like_rdf};
use crate::rdf::terms::{repair_iri, text_of};
use crate::source::{Failure, Locator, NamedBy, Sources};
use crate::store::StoreKind;
use foldhash::{HashMap, HashSet};
use futures::{StreamExt, stream};
use oxigraph::model::Term;
use url::Url;

const MAX_PAGES: usize = 10_000;
const MAX_DOCUMENTS: usize = 100_000;
const MAX_TRIPLES: usize = 20_000_000;
/// Links are followed this deep: to a catalog, its dump, its datasets, their distributions and
/// their services.
const MAX_DEPTH: usize = 5;
/// After this many pages in a row with no new dataset, the pages are taken to be a loop.
const MAX_REPEATED_PAGES: usize = 3;
const CONCURRENT_FETCHES: usize = 32;

/// Whether to read the further pages and descriptions that a catalog's first document links to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Links {
    Follow,
    Ignore,
}

/// The merged documents of a catalog.
#[derive(Default)]
pub(super) struct Documents {
    /// The IRI of the first document, or of the folder.
    pub iri: String,
    /// The catalog's path or URL, for messages.
    pub name: String,
    pub quads: Quads,
    /// Whether the catalog is a list or a table, from whose rows the triples were generated.
    pub is_table: bool,
    pub first_syntax_error: Option<SyntaxFault>,
    /// A message for each page, linked description or statement that could not be read.
    pub unread_parts: Vec<String>,
    /// For the URL of each linked description, the reason that it gave no dataset, or `None` if it
    /// gave one.
    pub link_problems: HashMap<String, Option<String>>,
    /// The endpoint and dump addresses that stand in a local file, and are not marked as harvested.
    named_by_user: HashSet<String>,
    /// The documents that a local file links to.
    linked_by_user: HashSet<String>,
    /// The URLs of the pages that were read or tried.
    visited: HashSet<String>,
}

impl Documents {
    /// Wraps the triples that were generated for the sources on a command line.
    pub fn of_table(quads: Quads) -> Self {
        let mut documents = Self { is_table: true, ..Self::default() };
        documents.note_user_addresses(&TripleIndex::new(&quads));
        Self { quads, ..documents }
    }

    /// Reads the catalog at `iri`, which may be a folder. Fails only if the first document or the
    /// folder cannot be read.
    pub async fn read(iri: &str, links: Links, sources: &Sources) -> Result<Self, Failure> {
        let content = sources.fetch_input(iri).await?;
        let mut documents =
            Self { iri: content.iri().into(), name: content.name(), ..Self::default() };
        match content
            .folder()
            .filter(|folder| matches!(StoreKind::of(folder), None | Some(StoreKind::Jena)))
        {
            Some(folder) => {
                let paths = files_in(folder, sources.settings.output_folder.as_deref())
                    .map_err(|error| content.failure(&error.into()))?;
                let files = paths.iter().map(|path| Locator::iri_of_path(path));
                documents.add_folder(files.collect(), sources).await;
            }
            None => {
                let first = Page::parse(content, true).await?;
                documents.is_table = first.is_table;
                documents.add_pages(first, links, sources).await;
            }
        }
        // A refreshed catalog or a status file is self-contained, and the addresses that it took
        // from servers must not be followed.
        let is_format_version = |[_, property, _]: [&Term; 3]| {
            ["urn:quadrat:catalogFormat", "urn:quadrat:statusFormat"].contains(&&*text_of(property))
        };
        if documents.quads.triples().any(is_format_version) {
            let unread_parts = documents
                .quads
                .triples()
                .filter(|[_, property, _]| prefixed_name(property) == "qd:gap");
            documents.unread_parts.extend(unread_parts.map(|[.., gap]| text_of(gap).into_owned()));
        } else if links == Links::Follow && !documents.is_table {
            documents.add_linked(sources).await;
            documents.add_distributions(sources).await;
        }
        Ok(documents)
    }

    /// Who named the endpoint or dump at `address`.
    pub fn named_by(&self, address: &str) -> NamedBy {
        if self.named_by_user.contains(address) { NamedBy::User } else { NamedBy::Server }
    }

    /// Who linked to the document at `link`.
    fn link_named_by(&self, link: &str) -> NamedBy {
        if self.linked_by_user.contains(link) { NamedBy::User } else { NamedBy::Server }
    }

    /// Records the addresses and links in a local file as named by the user, unless the file marks
    /// them as harvested.
    fn note_user_addresses(&mut self, triples: &TripleIndex<'_>) {
        let is_harvested = |node: &Term| triples.has_flag(node, "qd:harvested");
        for subject in triples.subjects().filter(|subject| !is_harvested(subject)) {
            for edge in triples.edges(subject, |_| true) {
                let text = text_of(edge.node);
                let is_address = is_address_property(&edge.name)
                    || DISTRIBUTION_PROPERTIES.contains(&&*edge.name);
                if is_address
                    && !repair_iri(text.trim()).is_some_and(|iri| is_harvested(&iri.into()))
                {
                    self.named_by_user.insert(text.trim().into());
                }
                if edge.node.is_named_node() {
                    self.linked_by_user.insert(document_of(&text).into());
                }
            }
        }
    }

    /// Adds one page's triples and syntax errors, and returns its paging information.
    fn add(&mut self, Page { content, document, .. }: Page) -> HydraPage {
        let triples = TripleIndex::new(&document.quads);
        let name = content.name();
        let paging = triples.hydra_page(content.iri());
        if !content.is_fetched() {
            self.note_user_addresses(&triples);
            self.linked_by_user.extend(paging.next.iter().cloned());
        }
        drop(triples);
        self.first_syntax_error = self.first_syntax_error.take().or(document.faults().next());
        self.unread_parts.extend(document.faults().map(|fault| format!("{name}, {fault}")));
        self.visited.insert(content.iri().into());
        match self.quads.is_empty() {
            true => self.quads = document.quads,
            false => self.quads.extend(document.quads.into_quads()),
        }
        paging
    }

    /// Whether the limit on documents or triples is reached. If so, records the rest as unread.
    fn stops_at_limit(&mut self) -> bool {
        let is_full = self.visited.len() >= MAX_DOCUMENTS || self.quads.len() >= MAX_TRIPLES;
        if is_full {
            self.unread_parts.push(format!(
                "{} has more than {MAX_DOCUMENTS} documents or {MAX_TRIPLES} triples",
                self.name
            ));
        }
        is_full
    }

    /// Adds `page`, and the pages after it.
    async fn add_pages(&mut self, mut page: Page, links: Links, sources: &Sources) {
        let first_url = Url::parse(page.content.iri());
        let name = page.content.name();
        let unread_before = self.unread_parts.len();
        let mut datasets = HashSet::default();
        let mut total = None;
        let mut repeated_pages = 0;
        for number in 1.. {
            let paging = self.add(page);
            let datasets_before = datasets.len();
            datasets.extend(paging.datasets);
            total = paging.total.or(total);
            repeated_pages = if datasets.len() > datasets_before { 0 } else { repeated_pages + 1 };
            let next =
                paging.next.into_iter().find(|next| !self.visited.contains(document_of(next)));
            let Some(next) = next.filter(|_| links == Links::Follow && !self.stops_at_limit())
            else {
                break;
            };
            if number == MAX_PAGES || repeated_pages == MAX_REPEATED_PAGES {
                let is_complete = total.is_some_and(|total| datasets.len() >= total);
                if !is_complete {
                    self.unread_parts
                        .push(format!("the pages of {name} do not end, and {number} were read"));
                }
                break;
            }
            if let (Ok(first), Ok(next)) = (&first_url, Url::parse(&next)) {
                sources.client.share_login(first, &next);
            }
            self.visited.insert(document_of(&next).into());
            match Page::fetch(&next, self.link_named_by(&next), sources)
                .await
                .and_then(Page::require_triples)
            {
                Ok(next) => page = next,
                Err(_) if total.is_some_and(|total| datasets.len() >= total) => break,
                Err(failure) => {
                    self.unread_parts.push(format!(
                        "its page {} cannot be read: {failure}",
                        text_without_secrets(&next)
                    ));
                    break;
                }
            }
        }
        if let Some(total) = total
            .filter(|&total| datasets.len() < total && self.unread_parts.len() == unread_before)
        {
            self.unread_parts.push(format!(
                "{name} says that it has {total} datasets, and its pages list {}",
                datasets.len()
            ));
        }
    }

    /// Adds those of a folder's `files` that are RDF.
    async fn add_folder(&mut self, mut files: Vec<String>, sources: &Sources) {
        files.retain(|iri| is_rdf_name(iri) || is_ambiguous_name(iri));
        let pages = stream::iter(files).map(async |iri| {
            let content = sources.fetch_input(&iri).await?;
            if !is_rdf_name(&iri)
                && !content.text().is_ok_and(|text| looks_like_rdf(text.as_bytes()))
            {
                tracing::info!("{} is not RDF, and is no part of the catalog", content.name());
                return Ok(None);
            }
            Page::parse(content, false).await.map(Some)
        });
        let mut pages = pages.buffered(CONCURRENT_FETCHES);
        while let Some(page) = pages.next().await {
            match page {
                Ok(Some(page)) => _ = self.add(page),
                Ok(None) => {}
                Err(failure) => self.unread_parts.push(failure.message),
            }
        }
    }

    /// Fetches the undescribed distributions that are named like RDF files, and adds those that
    /// turn out to be descriptions and not data.
    async fn add_distributions(&mut self, sources: &Sources) {
        let iris = TripleIndex::new(&self.quads).undescribed_rdf_distributions();
        let pages = stream::iter(&iris).map(|iri| {
            Page::fetch_distribution_description(iri, self.link_named_by(document_of(iri)), sources)
        });
        let pages: Vec<_> =
            pages.buffered(CONCURRENT_FETCHES).filter_map(std::future::ready).collect().await;
        if pages.is_empty() {
            return;
        }
        for page in pages {
            self.add(page);
        }
        self.add_linked(sources).await;
    }

    /// Adds the linked descriptions, and those that they link to, up to [`MAX_DEPTH`] links deep.
    async fn add_linked(&mut self, sources: &Sources) {
        for depth in 0..=MAX_DEPTH {
            let is_new =
                |link: &str| !self.visited.contains(link) && !self.link_problems.contains_key(link);
            let links = TripleIndex::new(&self.quads).description_links(&self.iri, is_new);
            if let Some(link) = links.first().filter(|_| depth == MAX_DEPTH) {
                self.unread_parts.push(format!(
                    "{:?} lies more than {MAX_DEPTH} links deep",
                    printable_part(link)
                ));
            }
            if links.is_empty() || depth == MAX_DEPTH {
                return;
            }
            for batch in links.chunks(8 * CONCURRENT_FETCHES) {
                if self.stops_at_limit() {
                    return;
                }
                let pages = stream::iter(batch)
                    .map(|link| Page::fetch(link, self.link_named_by(link), sources));
                let pages: Vec<_> = pages.buffered(CONCURRENT_FETCHES).collect().await;
                for (link, page) in batch.iter().zip(pages) {
                    self.add_linked_page(link, page.and_then(Page::require_triples), sources).await;
                }
            }
        }
    }

    /// Adds the `page` that was fetched from `link`, and records whether it described a dataset.
    async fn add_linked_page(
        &mut self,
        link: &str,
        page: Result<Page, Failure>,
        sources: &Sources,
    ) {
        let shown = text_without_secrets(link);
        match page {
            Ok(page) => {
                let is_empty = TripleIndex::new(&page.document.quads).listings().is_empty();
                let problem = is_empty.then(|| format!("{shown} describes no dataset"));
                self.link_problems.insert(link.into(), problem);
                self.add_pages(page, Links::Follow, sources).await;
            }
            Err(failure) => {
                let problem = format!("the description at {shown} cannot be read: {failure}");
                self.unread_parts.push(problem.clone());
                self.link_problems.insert(link.into(), Some(problem));
            }
        }
    }
}
