//! Reads the RDF for a run of `quadrat river`, which builds a search document for each subject.
//! First come the triples from the river's queries and files, and then what their objects point to:
//! resources to embed, labels, and web pages.

use super::config::River;
use super::document_options::MAX_EMBEDDING_DEPTH;
use super::error::RiverError;
use super::harvested::HarvestedData;
use super::iri_hash::iri_hash;
use super::pages::fetch_page;
use super::query_source::QuerySource;
use super::spool::{CompactTriple, ObjectKind};
use crate::graphs::{Progress, read_files};
use crate::http::RequestError;
use crate::source::{FailureKind, Sources};
use foldhash::HashSet;
use futures::{StreamExt, stream};
use indexmap::IndexSet;
use itertools::Itertools;
use oxigraph::model::{NamedNode, Quad};
use std::sync::{Arc, Mutex, PoisonError};

/// How many resources one query for labels asks about.
const LABEL_BATCH: usize = 250;
/// How many resources one query for all their triples asks about.
const RESOURCE_BATCH: usize = 100;
const CONCURRENT_QUERIES: usize = 4;
const CONCURRENT_PAGES: usize = 32;

/// Fills a [`HarvestedData`] from the sources of one river.
pub(super) struct Harvester<'a> {
    river: &'a River,
    /// The river's endpoint and its store, as far as it has them.
    pub query_sources: Vec<QuerySource>,
    sources: &'a Arc<Sources>,
    progress: Progress,
}

/// The distinct objects, as text, of the harvested triples that are `selected`.
fn distinct_objects(
    data: &HarvestedData,
    selected: impl Fn(&CompactTriple<'_>) -> bool,
) -> Result<Vec<String>, RiverError> {
    let mut objects = IndexSet::<String>::new();
    data.for_each_triple(|triple| {
        if !triple.text.is_empty() && selected(triple) && !objects.contains(triple.text) {
            objects.insert(triple.text.into());
        }
    })?;
    Ok(objects.into_iter().collect())
}

/// Drops the texts that are not valid IRIs, because those cannot go into a query.
fn valid_iris(texts: Vec<String>) -> Vec<NamedNode> {
    texts.into_iter().filter_map(|text| NamedNode::new(text).ok()).collect()
}

impl<'a> Harvester<'a> {
    pub async fn open(
        river: &'a River,
        sources: &'a Arc<Sources>,
        progress: Progress,
    ) -> Result<Self, RiverError> {
        let mut query_sources = Vec::new();
        if let Some(url) = &river.endpoint {
            query_sources.push(QuerySource::endpoint(url, sources));
        }
        if let Some(name) = &river.store {
            query_sources.push(QuerySource::store(name, sources, progress).await?);
        }
        Ok(Self { river, query_sources, sources, progress })
    }

    /// Adds the triples of all the river's queries and files to `data`, for a full run. Any of them
    /// may have triples of any subject, so one failure fails the run.
    pub async fn read_all(&self, data: HarvestedData) -> Result<HarvestedData, RiverError> {
        let shared = Arc::new(Mutex::new(data));
        for (source, query) in self.query_sources.iter().cartesian_product(&self.river.queries) {
            (self.progress)("running the queries");
            let shared = shared.clone();
            let iri_kind = if query.is_select() { ObjectKind::PlainIri } else { ObjectKind::Iri };
            source
                .for_each_triple(query, move |triple| {
                    shared.lock().unwrap_or_else(PoisonError::into_inner).add(triple, iri_kind)
                })
                .await?;
        }
        let shared = Arc::into_inner(shared).expect("the queries are done");
        let mut data = shared.into_inner().unwrap_or_else(PoisonError::into_inner);
        for name in &self.river.uris {
            let add = |quad: Quad| {
                let triple = [&quad.subject.into(), &quad.predicate.into(), &quad.object];
                data.add(triple, ObjectKind::Iri);
                data.take_spool_error()
            };
            read_files(name, &std::env::temp_dir(), self.sources, self.progress, add).await?;
        }
        Ok(data)
    }

    /// Adds all triples of `resources` to `data`, for a sync. A batch that fails is tried again
    /// resource by resource. Returns a message for each resource that could not be read.
    pub async fn read_resources(
        &self,
        data: &mut HarvestedData,
        resources: &[NamedNode],
        in_any_graph: bool,
    ) -> Result<Vec<String>, RiverError> {
        let fetch = async |batch: &[NamedNode]| {
            let mut triples = Vec::new();
            for source in &self.query_sources {
                triples.extend(source.triples_of(batch, &[], in_any_graph).await?);
            }
            Ok::<_, RiverError>(triples)
        };
        let mut failures = Vec::new();
        let mut done = 0;
        let mut batches = stream::iter(resources.chunks(RESOURCE_BATCH))
            .map(async |batch| (batch, fetch(batch).await))
            .buffered(CONCURRENT_QUERIES)
            .boxed_local();
        while let Some((batch, result)) = batches.next().await {
            let has_failed = result.is_err();
            let mut triples = result.unwrap_or_default();
            if has_failed {
                for resource in batch {
                    match fetch(std::slice::from_ref(resource)).await {
                        Ok(resource_triples) => triples.extend(resource_triples),
                        Err(error) if self.query_sources.iter().any(QuerySource::is_given_up) => {
                            return Err(error);
                        }
                        Err(error) => failures.push(format!("{resource}: {error}")),
                    }
                }
            }
            for triple in &triples {
                data.add(triple.each_ref(), ObjectKind::Iri);
            }
            done += batch.len();
            (self.progress)(&format!("{done} of {} changed resources", resources.len()));
        }
        Ok(failures)
    }

    /// Queries each source for the triples of `subjects` that have one of `properties`, or any
    /// property if that list is empty. The triples get no document, but `data` remembers the labels
    /// among them, and `visit` is called with each.
    async fn look_up(
        &self,
        data: &mut HarvestedData,
        subjects: &[NamedNode],
        properties: &[NamedNode],
        mut visit: impl FnMut(&mut HarvestedData, CompactTriple<'_>),
    ) -> Result<(), RiverError> {
        let batch_size = if properties.is_empty() { RESOURCE_BATCH } else { LABEL_BATCH };
        for source in &self.query_sources {
            let queries =
                subjects.chunks(batch_size).map(|batch| source.triples_of(batch, properties, true));
            let mut results =
                stream::iter(queries).buffered(CONCURRENT_QUERIES).enumerate().boxed_local();
            while let Some((number, triples)) = results.next().await {
                (self.progress)(&format!(
                    "looking up {} of {} resources",
                    number * batch_size,
                    subjects.len()
                ));
                for triple in &triples? {
                    if let Some(triple) = data.intern(triple.each_ref(), ObjectKind::Iri) {
                        visit(data, triple);
                    }
                }
            }
        }
        Ok(())
    }

    /// Reads the resources that `property` points to, level by level, so that they can be embedded.
    /// A resource's triples come from the query sources, or else from the triples already
    /// harvested.
    async fn read_embeddable(
        &self,
        data: &mut HarvestedData,
        property: &NamedNode,
    ) -> Result<(), RiverError> {
        let mut looked_up = HashSet::default();
        for _ in 0..MAX_EMBEDDING_DEPTH {
            let predicate = data.predicates.get_index_of(property.as_str());
            let has_new_object = |triple: &CompactTriple<'_>| {
                Some(triple.predicate) == predicate
                    && triple.kind != ObjectKind::Literal
                    && !looked_up.contains(&iri_hash(triple.text))
            };
            let subjects = valid_iris(distinct_objects(data, has_new_object)?);
            if subjects.is_empty() {
                break;
            }
            self.look_up(data, &subjects, &[], |data, triple| {
                triple.encode(data.embeddable.entry(iri_hash(triple.subject)).or_default())
            })
            .await?;
            let hashes = subjects.iter().map(|subject| iri_hash(subject.as_str()));
            let not_found: HashSet<_> =
                hashes.clone().filter(|hash| !data.embeddable.contains_key(hash)).collect();
            if !not_found.is_empty() {
                for chunk in data.spool.chunks() {
                    for triple in CompactTriple::decode_all(&chunk?) {
                        let subject = iri_hash(triple.subject);
                        if not_found.contains(&subject) {
                            triple.encode(data.embeddable.entry(subject).or_default());
                        }
                    }
                }
            }
            looked_up.extend(hashes);
        }
        Ok(())
    }

    /// Downloads the web pages that `property` points to. A page that fails is skipped with a
    /// warning. Returns whether any of those errors was transient.
    async fn read_pages(
        &self,
        data: &mut HarvestedData,
        property: &NamedNode,
    ) -> Result<bool, RiverError> {
        let predicate = data.predicates.get_index_of(property.as_str());
        let urls = distinct_objects(data, |triple| {
            Some(triple.predicate) == predicate
                && data.options.keeps_value(property.as_str(), data.object_text(triple))
        })?;
        let fetch = async |url: &'_ String| (url.clone(), fetch_page(url, self.sources).await);
        let mut pages = stream::iter(&urls)
            .map(fetch)
            .buffer_unordered(CONCURRENT_PAGES)
            .enumerate()
            .boxed_local();
        let mut had_transient_error = false;
        while let Some((number, (url, text))) = pages.next().await {
            (self.progress)(&format!("{number} of {} texts", urls.len()));
            match text {
                Ok(text) => data.page_texts.insert(&url, &text)?,
                Err(failure) => {
                    had_transient_error |= failure.is_transient()
                        || matches!(failure.kind, FailureKind::Timeout | FailureKind::Throttled);
                    tracing::warn!("there is no textContent from {url:?}: {failure}");
                }
            }
        }
        Ok(had_transient_error)
    }

    /// Reads what the harvested triples point to: the resources to embed, the labels of IRIs, and
    /// web pages. Returns whether a page is missing because of a transient error.
    pub async fn read_linked_data(&self, data: &mut HarvestedData) -> Result<bool, RiverError> {
        data.take_spool_error()?;
        let options = data.options.clone();
        if let Some(property) = &options.embed_property {
            self.read_embeddable(data, property).await?;
        }
        if !options.label_properties.is_empty() && !self.query_sources.is_empty() {
            let iris = valid_iris(distinct_objects(data, |triple| triple.kind == ObjectKind::Iri)?);
            self.look_up(data, &iris, &options.label_properties, |_, _| {}).await?;
        }
        match &options.page_property {
            Some(property) => self.read_pages(data, property).await,
            None => Ok(false),
        }
    }
}
