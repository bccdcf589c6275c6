//! Gathers endpoints and datasets from the places that list them. A catalog only grows by this.

mod address;
mod json;
mod source;

pub use source::{Declared, Directory};

use super::Catalog;
use super::dcat::names_address;
use super::entries::Dataset;
use super::error::CatalogError;
use super::record::{DROPPED, Record, node_of, now, time_literal, times, version};
use super::triples::name_of;
use crate::http::Client;
use crate::rdf::Quads;
use crate::rdf::prefixes::expand;
use crate::rdf::terms::{repair_iri, text_of};
use crate::source::{Failure, NamedBy, Sources};
use futures::future::join_all;
use itertools::Itertools;
use jiff::Timestamp;
use oxigraph::model::{BlankNode, Literal, NamedNode, Term};
use source::List;
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use url::Url;

const FORMAT: (&str, &str) = ("kgi:Catalog", "qd:catalogFormat");
/// The properties that are written anew each time, besides our own.
const MANAGED: &[&str] = &[
    "rdf:type",
    "dcat:dataset",
    "pav:lastRefreshedOn",
    "void:sparqlEndpoint",
    "dcat:endpointURL",
    "pav:importedFrom",
];

/// What one source gave.
#[derive(Debug, Default)]
pub struct Yield {
    pub source: String,
    pub failure: Option<Failure>,
    /// Entries, with twins joined.
    pub found: usize,
    /// Those of them that the catalog did not have.
    pub new: usize,
    /// Junk, private and excluded addresses.
    pub dropped: usize,
}

/// What a refresh did.
#[derive(Debug)]
pub struct Refreshed {
    pub yields: Vec<Yield>,
    pub entries: usize,
    pub new: usize,
}

struct Known {
    url: String,
    /// What a source calls it.
    title: Option<String>,
    /// The file has a title for it, which stays as it is written.
    has_title: bool,
    is_new: bool,
    /// A server named it, and not the user.
    is_harvested: bool,
    /// When each source first and last listed it. IndeGx's files do not say.
    sightings: BTreeMap<String, Option<(Timestamp, Timestamp)>>,
}

struct Gathered<'a> {
    known: BTreeMap<(String, String), Known>,
    /// The datasets whose descriptions are copied, by name.
    copies: BTreeMap<String, Dataset>,
    /// The datasets that people described in the file, which stay as they are.
    described: HashSet<String>,
    /// The entries that go by a dataset's name, and whether each is new.
    named_entries: BTreeMap<String, bool>,
    excluded: &'a [Url],
    client: &'a Client,
}

impl Gathered<'_> {
    fn is_excluded(&self, url: &Url) -> bool {
        self.excluded.iter().any(|prefix| address::is_under(url, prefix))
    }

    fn accept(&self, text: &str, may_be_private: bool) -> Option<Url> {
        let url = address::clean(text)
            .filter(|url| may_be_private || !address::is_private(url, self.client))
            .filter(|url| !self.is_excluded(url));
        if url.is_none() {
            tracing::info!("dropped {:?}", super::past_login(text));
        }
        url
    }

    /// The spelling that the catalog has stays, since status history and indexes go by it.
    /// Of several, the plainest is taken.
    fn add(&mut self, url: &Url, spelling: &str, is_new: bool) -> &mut Known {
        let known = self.known.entry(address::key(url)).or_insert_with(|| Known {
            url: spelling.into(),
            title: None,
            has_title: false,
            is_new,
            is_harvested: true,
            sightings: BTreeMap::new(),
        });
        let rank = |text: &str| (text.len(), text.bytes().any(|byte| byte.is_ascii_uppercase()));
        if known.is_new == is_new && rank(spelling) < rank(&known.url) {
            known.url = spelling.into();
        }
        known
    }

    fn add_earlier(&mut self, earlier: &Catalog, is_ours: bool) {
        for dataset in earlier.datasets() {
            let name = dataset.name.as_str().to_owned();
            match dataset.is_copy {
                true => self.copies.extend(self.copy(dataset, true).map(|copy| (name, copy))),
                false if dataset.node.is_named_node() => _ = self.described.insert(name),
                false => {}
            }
        }
        let datasets = earlier.nodes_by_endpoint();
        for entry in &earlier.entries {
            let Some(endpoint) = entry.endpoint.as_ref().filter(|_| entry.is_its_address()) else {
                self.named_entries.extend(
                    entry.datasets.first().map(|dataset| (dataset.name.as_str().into(), false)),
                );
                continue;
            };
            let nodes = || datasets.get(&entry.iri).into_iter().flatten();
            let imported = nodes().flat_map(|node| node.values("pav:importedFrom"));
            let mut sightings: BTreeMap<_, _> = imported.map(|s| (s.text().into(), None)).collect();
            for seen in nodes().flat_map(|node| node.values("qd:sighting")) {
                let span = times(seen, "qd:firstSeen").min().zip(times(seen, "qd:lastSeen").max());
                sightings.extend(seen.string("qd:source").map(|source| (source, span)));
            }
            let is_harvested =
                endpoint.named_by == NamedBy::Server || !is_ours && !sightings.is_empty();
            if let Some(url) = self.accept(&endpoint.url, is_ours || !is_harvested) {
                let known = self.add(&url, entry.iri.as_str(), false);
                known.is_harvested &= is_harvested;
                known.has_title |= entry.title.is_some();
                for (source, span) in sightings {
                    let own = known.sightings.entry(source).or_default();
                    *own = own.or(span);
                }
            }
        }
    }

    /// `dataset` with only the addresses that are accepted, each endpoint in its known spelling.
    /// `None` if it has none left.
    fn copy(&self, dataset: &Dataset, may_be_private: bool) -> Option<Dataset> {
        let (mut description, mut harvested) = (Quads::default(), Vec::new());
        for [subject, property, mut object] in
            dataset.description.triples().map(|triple| triple.map(Term::clone))
        {
            let text = text_of(&object).trim().to_owned();
            let is_file = dataset.dumps.iter().any(|dump| dump.address.url == text);
            if names_address(&name_of(&property)) || is_file {
                let Some(url) = self.accept(&text.replace(' ', "%20"), may_be_private) else {
                    if is_file {
                        description.push_triple([
                            subject,
                            property,
                            NamedNode::new_unchecked(DROPPED).into(),
                        ]);
                    }
                    continue;
                };
                let known = self.known.get(&address::key(&url)).filter(|_| !is_file);
                object = known.map_or(object, |known| NamedNode::new_unchecked(&known.url).into());
                harvested.push(text_of(&object).trim().to_owned());
            }
            description.push_triple([subject, property, object]);
        }
        (!harvested.is_empty()).then(|| Dataset {
            description: description.into(),
            harvested,
            ..dataset.clone()
        })
    }

    fn add_listed(&mut self, source: &str, list: &List, time: Timestamp) -> Yield {
        let urls = list
            .endpoints
            .iter()
            .filter_map(|(text, title)| Some((self.accept(text, false)?, title)))
            .collect_vec();
        let (mut found, mut new) = (HashSet::new(), 0);
        for (url, title) in &urls {
            let known = self.add(url, url.as_str(), true);
            known.title = known.title.take().or_else(|| (*title).clone());
            let span = known.sightings.entry(source.into()).or_default();
            *span = Some((span.map_or(time, |(first, _)| first), time));
            new += usize::from(found.insert(address::key(url)) && known.is_new);
        }
        for dataset in
            list.datasets.iter().filter(|dataset| !self.described.contains(dataset.name.as_str()))
        {
            let Some(mut copy) = self.copy(dataset, false) else { continue };
            Arc::make_mut(&mut copy.description).say(
                &dataset.node,
                "pav:importedFrom",
                repair_iri(source),
            );
            self.copies.insert(dataset.name.as_str().into(), copy);
        }
        let is_kept =
            |name: &&String| self.copies.contains_key(*name) || self.described.contains(*name);
        let entries = list.entries.iter().filter(is_kept).collect_vec();
        for &name in &entries {
            new += usize::from(*self.named_entries.entry(name.clone()).or_insert(true));
        }
        let dropped =
            list.endpoints.len() - urls.len() + list.entries.len() - entries.len() + list.unusable;
        Yield {
            source: source.into(),
            failure: None,
            found: found.len() + entries.len(),
            new,
            dropped,
        }
    }

    fn quads(&self, time: Timestamp) -> Quads {
        let (mut quads, root) = (Quads::default(), expand(FORMAT.0));
        quads.say(&root, "rdf:type", [expand("dcat:Catalog")]);
        quads.say(&root, FORMAT.1, [version(!self.copies.is_empty())]);
        quads.say(&root, "pav:lastRefreshedOn", [time_literal(time)]);
        quads.say(&root, "dcat:dataset", self.copies.values().map(|dataset| dataset.node.clone()));
        for ((scheme, rest), known) in &self.known {
            let (node, url) = (node_of(&known.url), NamedNode::new_unchecked(&known.url));
            let other = if scheme == "http" { "https" } else { "http" };
            let twin = self.known.get(&(other.into(), rest.clone()));
            quads.say(&root, "dcat:dataset", [node.clone()]);
            quads.say(&node, "rdf:type", [expand("dcat:Dataset")]);
            quads.say(&node, "void:sparqlEndpoint", [url.clone()]);
            quads.say(&node, "dcat:endpointURL", [url]);
            quads.say(
                &node,
                "dcterms:title",
                known.title.as_deref().filter(|_| !known.has_title).map(Literal::from),
            );
            quads.say(&node, "qd:twin", twin.map(|twin| node_of(&twin.url)));
            quads.say(&node, "qd:harvested", known.is_harvested.then(|| Literal::from(true)));
            for (source, span) in &known.sightings {
                quads.say(&node, "pav:importedFrom", repair_iri(source));
                if let Some((first, last)) = *span {
                    let seen = BlankNode::default();
                    quads.say(&node, "qd:sighting", [seen.clone()]);
                    quads.say(&seen, "qd:source", repair_iri(source));
                    quads.say(&seen, "qd:firstSeen", [time_literal(first)]);
                    quads.say(&seen, "qd:lastSeen", [time_literal(last)]);
                }
            }
        }
        quads
    }
}

/// Adds what `directories` list to the catalog in `record`, less what lies under `excluded`.
/// `done` hears of each source. If none lists anything, the file is not touched.
pub async fn refresh(
    directories: &[Directory],
    excluded: &[Url],
    record: Record,
    sources: &Arc<Sources>,
    done: impl Fn(&str) + Sync,
) -> Result<Refreshed, CatalogError> {
    let mut gathered = Gathered {
        known: BTreeMap::new(),
        copies: BTreeMap::new(),
        described: HashSet::new(),
        named_entries: BTreeMap::new(),
        excluded,
        client: &sources.client,
    };
    if let Some(earlier) = &record.earlier {
        let is_ours = earlier.own_root(FORMAT).map_err(|why| record.refusal(&why))?.is_some();
        let graph = earlier.store.union();
        let is_status = graph.pairs("schema:serverStatus").next().is_some();
        if is_status || earlier.store.is_empty() || earlier.require_datasets().is_err() && !is_ours
        {
            return Err(record.refusal("is not a catalog in RDF"));
        }
        if !is_ours && graph.pairs("qd:sighting").next().is_some() {
            return Err(record.refusal("is damaged (its end is missing)"));
        }
        earlier.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        gathered.add_earlier(earlier, is_ours);
    }
    let time = now();
    let lists = join_all(directories.iter().map(async |directory| {
        let list = directory.list(sources).await;
        done(&directory.iri);
        (&directory.iri, list)
    }));
    let mut yields = Vec::new();
    for (source, list) in lists.await {
        yields.push(match list {
            Ok(list) => {
                list.gap
                    .iter()
                    .for_each(|gap| tracing::warn!("{source}: {gap}; what it listed before stays"));
                gathered.add_listed(source, &list, time)
            }
            Err(failure) => {
                tracing::warn!("{source}: {failure}; what it listed before stays");
                Yield { source: source.clone(), failure: Some(failure), ..Yield::default() }
            }
        });
    }
    for empty in yields.iter().filter(|own| own.failure.is_none() && own.found == 0) {
        let Yield { source, dropped, .. } = empty;
        tracing::warn!(
            "{source} gave no endpoint ({dropped} address(es) dropped); what it listed before stays"
        );
    }
    if yields.iter().all(|own| own.failure.is_some())
        || gathered.known.is_empty() && gathered.named_entries.is_empty()
    {
        return Err(CatalogError::Failed(
            "no source gave an endpoint, so nothing was written".into(),
        ));
    }
    let is_excluded =
        |address: &str| address::clean(address).is_some_and(|url| gathered.is_excluded(&url));
    let copies = gathered.copies.values().cloned().collect_vec();
    record.save(gathered.quads(time), &copies, MANAGED, is_excluded)?;
    let new = gathered.known.values().filter(|known| known.is_new).count();
    let new = new + gathered.named_entries.values().filter(|&&is_new| is_new).count();
    Ok(Refreshed { yields, entries: gathered.known.len() + gathered.named_entries.len(), new })
}
