//! Reads all the documents that a catalog consists of.

use super::dcat::{DISTRIBUTIONS, names_address};
use super::description::text_without_secrets;
use super::links::document_of;
use super::triples::{Triples, name_of};
use super::{past_login, salvage, table};
use crate::rdf::Quads;
use crate::rdf::read::{
    Document, Reader, SyntaxFault, Tolerance, files_in, is_markup, is_rdf_name, is_vague_name,
    looks_like_rdf,
};
use crate::rdf::terms::{repair_iri, text_of};
use crate::source::{Content, Failure, FailureKind, Fetch, Locator, NamedBy, Sources};
use crate::store::StoreKind;
use foldhash::{HashMap, HashSet};
use futures::{StreamExt, stream};
use oxigraph::model::Term;
use url::Url;

const MAX_PAGES: usize = 10_000;
const MAX_DOCUMENTS: usize = 100_000;
const MAX_TRIPLES: usize = 20_000_000;
/// Links are followed this far: to a catalog, its dump, its datasets, their distributions and their services.
const MAX_DEPTH: usize = 5;
/// After so many pages in a row with no new dataset, the pages go round in circles.
const MAX_IDLE_PAGES: usize = 3;
/// A larger file at a distribution's IRI is its data.
const MAX_DESCRIPTION_BYTES: u64 = 256 << 10;
const IN_FLIGHT: usize = 32;

/// The documents of a catalog, together.
#[derive(Default)]
pub(super) struct Documents {
    pub iri: String,
    pub name: String,
    pub quads: Quads,
    /// It is a list or a table, and its triples are made up.
    pub is_table: bool,
    pub first_fault: Option<SyntaxFault>,
    /// What could not be read, and why.
    pub gaps: Vec<String>,
    /// Each linked document, and why it gave no dataset.
    pub linked: HashMap<String, Option<String>>,
    /// The addresses that stand in a file of the user's, and were not harvested.
    named_by_user: HashSet<String>,
    /// The documents that such a file links to.
    linked_by_user: HashSet<String>,
    visited: HashSet<String>,
}

/// A document that was read.
struct Page {
    content: Content,
    document: Document,
    is_table: bool,
}

/// What `content` lists, if it is a list or a table.
fn as_table(content: &Content) -> Result<Option<Quads>, Failure> {
    let text = content.text()?;
    if is_markup(text.as_bytes()) || looks_like_rdf(text.as_bytes()) || table::has_statements(&text)
    {
        return Ok(None);
    }
    let failed = |why: &str| Failure::new(FailureKind::File, format!("{}{why}", content.name()));
    let name = content.iri().to_ascii_lowercase();
    match table::rows_of(&text, content.iri()) {
        Some(rows) => Ok(Some(table::quads(rows.map_err(|why| failed(&format!(": {why}")))?))),
        None if [".csv", ".tsv", ".txt"].iter().any(|end| name.ends_with(end)) => {
            Err(failed(" has no URL that starts with http:// or https://"))
        }
        None => Ok(None),
    }
}

impl Page {
    async fn fetch(iri: &str, named_by: NamedBy, sources: &Sources) -> Result<Self, Failure> {
        let max_bytes = Some(sources.settings.max_file_bytes);
        let fetch =
            Fetch { retries: sources.settings.file_retries, max_bytes, ..Fetch::by(named_by) };
        Self::parse(sources.content(iri, fetch).await?, false).await
    }

    /// Fails if it has no triples.
    fn filled(self) -> Result<Self, Failure> {
        if !self.document.quads.is_empty() {
            return Ok(self);
        }
        let fault = self.document.faults().next();
        Err(Failure::new(
            FailureKind::File,
            fault.map_or("it has no triples".into(), |fault| fault.to_string()),
        ))
    }

    /// The file at `distribution`, if it describes a distribution and is not the data itself.
    async fn describing(distribution: &str, named_by: NamedBy, sources: &Sources) -> Option<Self> {
        let fetch = Fetch { max_bytes: Some(MAX_DESCRIPTION_BYTES), ..Fetch::by(named_by) };
        let content = sources.content(distribution, fetch).await.ok()?;
        let reader =
            Reader { max_bytes: MAX_DESCRIPTION_BYTES, ..content.reader(Tolerance::Statements) };
        let document = content.read(reader).await;
        let is_about_it = |[subject, property, _]: [&Term; 3]| {
            text_of(subject) == distribution && names_address(&name_of(property))
        };
        let describes = document.error.is_none() && document.quads.triples().any(is_about_it);
        describes.then_some(Self { content, document, is_table: false })
    }

    async fn parse(content: Content, may_be_table: bool) -> Result<Self, Failure> {
        let reader = |tolerance| Reader { checks_terms: false, ..content.reader(tolerance) };
        let mut document = content.read(reader(Tolerance::Statements)).await;
        if let Some(error) = document.error.as_ref().filter(|error| !error.is_of_syntax()) {
            return Err(content.failure(error));
        }
        if may_be_table
            && document.quads.is_empty()
            && document.faults().next().is_some()
            && let Some(quads) = as_table(&content)?
        {
            return Ok(Self {
                content,
                document: Document { quads, ..Document::default() },
                is_table: true,
            });
        }
        if document.error.is_some() {
            document = match tokio::task::block_in_place(|| salvage::read(&content, &document)) {
                Some(mended) => mended,
                None => content.read(reader(Tolerance::Lenient)).await,
            };
        }
        Ok(Self { content, document, is_table: false })
    }
}

impl Documents {
    /// The rows of a table that the user typed.
    pub fn of_table(quads: Quads) -> Self {
        let mut documents = Self { is_table: true, ..Self::default() };
        documents.trust(&Triples::new(&quads));
        Self { quads, ..documents }
    }

    pub async fn read(iri: &str, follows_links: bool, sources: &Sources) -> Result<Self, Failure> {
        let content = sources.input(iri).await?;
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
                documents.add_pages(first, follows_links, sources).await;
            }
        }
        // What quadrat wrote holds all that it needs, and what it harvested must not lead anywhere.
        let is_record = |[_, property, _]: [&Term; 3]| {
            ["urn:quadrat:catalogFormat", "urn:quadrat:statusFormat"].contains(&&*text_of(property))
        };
        if documents.quads.triples().any(is_record) {
            let gaps =
                documents.quads.triples().filter(|[_, property, _]| name_of(property) == "qd:gap");
            documents.gaps.extend(gaps.map(|[.., gap]| text_of(gap).into_owned()));
        } else if follows_links && !documents.is_table {
            documents.add_linked(sources).await;
            documents.add_distributions(sources).await;
        }
        Ok(documents)
    }

    pub fn named_by(&self, address: &str) -> NamedBy {
        if self.named_by_user.contains(address) { NamedBy::User } else { NamedBy::Server }
    }

    fn link_named_by(&self, link: &str) -> NamedBy {
        if self.linked_by_user.contains(link) { NamedBy::User } else { NamedBy::Server }
    }

    /// Notes the addresses in a file of the user's.
    fn trust(&mut self, triples: &Triples<'_>) {
        let is_harvested = |node: &Term| triples.is_set(node, "qd:harvested");
        for subject in triples.subjects().filter(|subject| !is_harvested(subject)) {
            for edge in triples.edges(subject, |_| true) {
                let text = text_of(edge.node);
                let is_address = names_address(&edge.name) || DISTRIBUTIONS.contains(&&*edge.name);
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

    fn add(&mut self, Page { content, document, .. }: Page) -> super::links::Paging {
        let (triples, name) = (Triples::new(&document.quads), content.name());
        let paging = triples.paging(content.iri());
        if !content.is_fetched() {
            self.trust(&triples);
            self.linked_by_user.extend(paging.next.iter().cloned());
        }
        drop(triples);
        self.first_fault = self.first_fault.take().or(document.faults().next());
        self.gaps.extend(document.faults().map(|fault| format!("{name}, {fault}")));
        self.visited.insert(content.iri().into());
        match self.quads.is_empty() {
            true => self.quads = document.quads,
            false => self.quads.extend(document.quads.into_quads()),
        }
        paging
    }

    /// Whether it has reached a limit, which is then a gap.
    fn is_full(&mut self) -> bool {
        let is_full = self.visited.len() >= MAX_DOCUMENTS || self.quads.len() >= MAX_TRIPLES;
        self.gaps.extend(is_full.then(|| {
            format!(
                "{} has more than {MAX_DOCUMENTS} documents or {MAX_TRIPLES} triples",
                self.name
            )
        }));
        is_full
    }

    /// Adds `page`, and the pages after it.
    async fn add_pages(&mut self, mut page: Page, follows_links: bool, sources: &Sources) {
        let (first, name) = (Url::parse(page.content.iri()), page.content.name());
        let (mut datasets, mut total, mut idle, gaps) =
            (HashSet::default(), None, 0, self.gaps.len());
        for number in 1.. {
            let (paging, before) = (self.add(page), datasets.len());
            datasets.extend(paging.datasets);
            total = paging.total.or(total);
            idle = if datasets.len() > before { 0 } else { idle + 1 };
            let next =
                paging.next.into_iter().find(|next| !self.visited.contains(document_of(next)));
            let Some(next) = next.filter(|_| follows_links && !self.is_full()) else { break };
            if number == MAX_PAGES || idle == MAX_IDLE_PAGES {
                let is_whole = total.is_some_and(|total| datasets.len() >= total);
                self.gaps
                    .extend((!is_whole).then(|| {
                        format!("the pages of {name} do not end, and {number} were read")
                    }));
                break;
            }
            if let (Ok(first), Ok(next)) = (&first, Url::parse(&next)) {
                sources.client.share_login(first, &next);
            }
            self.visited.insert(document_of(&next).into());
            match Page::fetch(&next, self.link_named_by(&next), sources)
                .await
                .and_then(Page::filled)
            {
                Ok(next) => page = next,
                Err(_) if total.is_some_and(|total| datasets.len() >= total) => break,
                Err(failure) => {
                    self.gaps.push(format!(
                        "its page {} cannot be read: {failure}",
                        text_without_secrets(&next)
                    ));
                    break;
                }
            }
        }
        if let Some(total) =
            total.filter(|&total| datasets.len() < total && self.gaps.len() == gaps)
        {
            self.gaps.push(format!(
                "{name} says that it has {total} datasets, and its pages list {}",
                datasets.len()
            ));
        }
    }

    async fn add_folder(&mut self, mut files: Vec<String>, sources: &Sources) {
        files.retain(|iri| is_rdf_name(iri) || is_vague_name(iri));
        let pages = stream::iter(files).map(async |iri| {
            let content = sources.input(&iri).await?;
            if !is_rdf_name(&iri)
                && !content.text().is_ok_and(|text| looks_like_rdf(text.as_bytes()))
            {
                tracing::info!("{} is not RDF, and is no part of the catalog", content.name());
                return Ok(None);
            }
            Page::parse(content, false).await.map(Some)
        });
        let mut pages = pages.buffered(IN_FLIGHT);
        while let Some(page) = pages.next().await {
            match page {
                Ok(page) => page.into_iter().for_each(|page| _ = self.add(page)),
                Err(failure) => self.gaps.push(failure.message),
            }
        }
    }

    /// Reads the distributions whose IRIs may be those of their data or of their descriptions.
    async fn add_distributions(&mut self, sources: &Sources) {
        let iris = Triples::new(&self.quads).bare_files();
        let pages = stream::iter(&iris)
            .map(|iri| Page::describing(iri, self.link_named_by(document_of(iri)), sources));
        let pages: Vec<_> =
            pages.buffered(IN_FLIGHT).filter_map(std::future::ready).collect().await;
        if pages.is_empty() {
            return;
        }
        for page in pages {
            self.add(page);
        }
        self.add_linked(sources).await;
    }

    async fn add_linked(&mut self, sources: &Sources) {
        for depth in 0..=MAX_DEPTH {
            let is_new =
                |link: &str| !self.visited.contains(link) && !self.linked.contains_key(link);
            let links = Triples::new(&self.quads).links(&self.iri, is_new);
            if let Some(link) = links.first().filter(|_| depth == MAX_DEPTH) {
                self.gaps
                    .push(format!("{:?} lies more than {MAX_DEPTH} links deep", past_login(link)));
            }
            if links.is_empty() || depth == MAX_DEPTH {
                return;
            }
            for some in links.chunks(8 * IN_FLIGHT) {
                if self.is_full() {
                    return;
                }
                let pages = stream::iter(some)
                    .map(|link| Page::fetch(link, self.link_named_by(link), sources));
                let pages: Vec<_> = pages.buffered(IN_FLIGHT).collect().await;
                for (link, page) in some.iter().zip(pages) {
                    let page = page.and_then(Page::filled);
                    let gap = page.as_ref().err().map(|failure| {
                        format!(
                            "the description at {} cannot be read: {failure}",
                            text_without_secrets(link)
                        )
                    });
                    self.gaps.extend(gap.clone());
                    let is_idle =
                        |page: &Page| Triples::new(&page.document.quads).listings().is_empty();
                    let idle = page
                        .as_ref()
                        .is_ok_and(is_idle)
                        .then(|| format!("{} describes no dataset", text_without_secrets(link)));
                    self.linked.insert(link.clone(), gap.or(idle));
                    if let Ok(page) = page {
                        self.add_pages(page, true, sources).await;
                    }
                }
            }
        }
    }
}
