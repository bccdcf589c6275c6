//! Fills a harvest: the river's triples, and then what they point to.

use super::config::River;
use super::error::RiverError;
use super::harvest::{Harvest, key};
use super::origin::Origin;
use super::shape::MAX_EMBEDDING;
use super::spool::{Fact, Kind};
use super::texts;
use crate::graphs::{Progress, read_files};
use crate::http::RequestError;
use crate::source::Sources;
use foldhash::HashSet;
use futures::{StreamExt, stream};
use indexmap::IndexSet;
use itertools::Itertools;
use oxigraph::model::{NamedNode, Quad};
use std::sync::{Arc, Mutex, PoisonError};

/// Resources in one query for their labels, and in one for all their triples.
const LABEL_BATCH: usize = 250;
const BATCH: usize = 100;
const IN_FLIGHT: usize = 4;
const PAGES_IN_FLIGHT: usize = 32;

pub(super) struct Gatherer<'a> {
    pub river: &'a River,
    pub origins: Vec<Origin>,
    pub sources: &'a Arc<Sources>,
    pub progress: Progress,
}

impl<'a> Gatherer<'a> {
    pub async fn open(
        river: &'a River,
        sources: &'a Arc<Sources>,
        progress: Progress,
    ) -> Result<Self, RiverError> {
        let mut origins =
            Vec::from_iter(river.endpoint.as_ref().map(|url| Origin::endpoint(url, sources)));
        if let Some(name) = &river.store {
            origins.push(Origin::store(name, sources, progress).await?);
        }
        Ok(Self { river, origins, sources, progress })
    }

    /// Every query and document. A subject may be in any of them, so one failure spoils all.
    pub async fn everything(&self, harvest: Harvest) -> Result<Harvest, RiverError> {
        let shared = Arc::new(Mutex::new(harvest));
        for (origin, question) in self.origins.iter().cartesian_product(&self.river.questions) {
            (self.progress)("running the queries");
            let (shared, kind) =
                (shared.clone(), if question.is_select() { Kind::PlainIri } else { Kind::Iri });
            origin
                .answer(question, move |triple| {
                    shared.lock().unwrap_or_else(PoisonError::into_inner).take(triple, kind)
                })
                .await?;
        }
        let shared = Arc::into_inner(shared).expect("the queries are done");
        let mut harvest = shared.into_inner().unwrap_or_else(PoisonError::into_inner);
        for name in &self.river.uris {
            let take = |quad: Quad| {
                harvest
                    .take([&quad.subject.into(), &quad.predicate.into(), &quad.object], Kind::Iri);
                harvest.error.take().map_or(Ok(()), Err)
            };
            read_files(name, &std::env::temp_dir(), self.sources, self.progress, take).await?;
        }
        Ok(harvest)
    }

    /// All triples of `resources`. Gives the reasons for those that could not be had.
    pub async fn resources(
        &self,
        harvest: &mut Harvest,
        resources: &[NamedNode],
        in_any_graph: bool,
    ) -> Result<Vec<String>, RiverError> {
        let fetch = async |batch: &[NamedNode]| {
            let mut triples = Vec::new();
            for origin in &self.origins {
                triples.extend(origin.triples_of(batch, &[], in_any_graph).await?);
            }
            Ok::<_, RiverError>(triples)
        };
        let (mut failures, mut done) = (Vec::new(), 0);
        let mut batches = stream::iter(resources.chunks(BATCH))
            .map(async |batch| (batch, fetch(batch).await))
            .buffered(IN_FLIGHT)
            .boxed_local();
        while let Some((batch, whole)) = batches.next().await {
            let is_refused = whole.is_err();
            let mut triples = whole.unwrap_or_default();
            for one in batch.chunks(1).filter(|_| is_refused) {
                match fetch(one).await {
                    Ok(own) => triples.extend(own),
                    Err(error) if self.origins.iter().any(Origin::is_given_up) => {
                        return Err(error);
                    }
                    Err(error) => failures.push(format!("{}: {error}", one[0])),
                }
            }
            triples.iter().for_each(|triple| harvest.take(triple.each_ref(), Kind::Iri));
            done += batch.len();
            (self.progress)(&format!("{done} of {} changed resources", resources.len()));
        }
        Ok(failures)
    }

    /// The distinct objects of the facts that are `wanted`.
    fn objects(
        harvest: &Harvest,
        wanted: impl Fn(&Fact<'_>) -> bool,
    ) -> Result<Vec<String>, RiverError> {
        let mut objects = IndexSet::<String>::new();
        harvest.each_fact(|fact| {
            if !fact.text.is_empty() && wanted(fact) && !objects.contains(fact.text) {
                objects.insert(fact.text.into());
            }
        })?;
        Ok(objects.into_iter().collect())
    }

    /// Only a valid IRI can go into a query.
    fn iris(texts: Vec<String>) -> Vec<NamedNode> {
        texts.into_iter().filter_map(|text| NamedNode::new(text).ok()).collect()
    }

    /// Asks every origin about `subjects`, and hands over the facts.
    async fn ask(
        &self,
        harvest: &mut Harvest,
        subjects: &[NamedNode],
        properties: &[NamedNode],
        mut take: impl FnMut(&mut Harvest, Fact<'_>),
    ) -> Result<(), RiverError> {
        let size = if properties.is_empty() { BATCH } else { LABEL_BATCH };
        for origin in &self.origins {
            let batches =
                subjects.chunks(size).map(|batch| origin.triples_of(batch, properties, true));
            let mut answers = stream::iter(batches).buffered(IN_FLIGHT).enumerate().boxed_local();
            while let Some((number, triples)) = answers.next().await {
                (self.progress)(&format!(
                    "looking up {} of {} resources",
                    number * size,
                    subjects.len()
                ));
                for triple in &triples? {
                    harvest
                        .fact(triple.each_ref(), Kind::Iri)
                        .into_iter()
                        .for_each(|fact| take(harvest, fact));
                }
            }
        }
        Ok(())
    }

    /// An embedded resource is what the origins say of it, or else what was harvested.
    async fn describe(
        &self,
        harvest: &mut Harvest,
        property: &NamedNode,
    ) -> Result<(), RiverError> {
        let mut asked = HashSet::default();
        for _ in 0..MAX_EMBEDDING {
            let predicate = harvest.predicates.get_index_of(property.as_str());
            let is_new = |fact: &Fact<'_>| {
                Some(fact.predicate) == predicate
                    && fact.kind != Kind::Literal
                    && !asked.contains(&key(fact.text))
            };
            let subjects = Self::iris(Self::objects(harvest, is_new)?);
            if subjects.is_empty() {
                break;
            }
            self.ask(harvest, &subjects, &[], |harvest, fact| {
                fact.write(harvest.described.entry(key(fact.subject)).or_default())
            })
            .await?;
            let keys = subjects.iter().map(|own| key(own.as_str()));
            let lacking: HashSet<_> =
                keys.clone().filter(|own| !harvest.described.contains_key(own)).collect();
            for load in harvest.spool.loads().take_while(|_| !lacking.is_empty()) {
                for fact in
                    Fact::read(&load?).iter().filter(|fact| lacking.contains(&key(fact.subject)))
                {
                    fact.write(harvest.described.entry(key(fact.subject)).or_default());
                }
            }
            asked.extend(keys);
        }
        Ok(())
    }

    /// Tells whether a page may be there another time.
    async fn pages(&self, harvest: &mut Harvest, property: &NamedNode) -> Result<bool, RiverError> {
        let predicate = harvest.predicates.get_index_of(property.as_str());
        let addresses = Self::objects(harvest, |fact| {
            Some(fact.predicate) == predicate
                && harvest.shape.admits(property.as_str(), harvest.text(fact))
        })?;
        let fetch = async |address: &'_ String| {
            (address.clone(), texts::fetch(address, self.sources).await)
        };
        let (mut pages, mut may_pass) = (
            stream::iter(&addresses)
                .map(fetch)
                .buffer_unordered(PAGES_IN_FLIGHT)
                .enumerate()
                .boxed_local(),
            false,
        );
        while let Some((number, (address, text))) = pages.next().await {
            (self.progress)(&format!("{number} of {} texts", addresses.len()));
            match text {
                Ok(text) => harvest.texts.put(&address, &text)?,
                Err(failure) => {
                    use crate::source::FailureKind::{Throttled, Timeout};
                    may_pass |= failure.may_pass() || matches!(failure.kind, Timeout | Throttled);
                    tracing::warn!("there is no textContent from {address:?}: {failure}");
                }
            }
        }
        Ok(may_pass)
    }

    /// Gets what is embedded, the labels and the texts. Tells whether a text is missing only for now.
    pub async fn complete(&self, harvest: &mut Harvest) -> Result<bool, RiverError> {
        harvest.error.take().map_or(Ok(()), Err)?;
        let shape = harvest.shape.clone();
        if let Some(property) = &shape.embed {
            self.describe(harvest, property).await?;
        }
        if !shape.labels.is_empty() && !self.origins.is_empty() {
            let iris = Self::iris(Self::objects(harvest, |fact| fact.kind == Kind::Iri)?);
            self.ask(harvest, &iris, &shape.labels, |_, _| {}).await?;
        }
        match &shape.text_from {
            Some(property) => self.pages(harvest, property).await,
            None => Ok(false),
        }
    }
}
