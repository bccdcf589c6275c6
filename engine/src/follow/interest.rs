//! Reads an interest file of iRap's, and names the node and the property of each mistake in it.

use super::error::FollowError;
use super::feed::{Address, LAST_PUBLISHED};
use super::pattern::Join;
use super::target::Location;
use crate::rdf::terms::{text_of, typed_iri};
use crate::source::{Locator, NamedBy, Place, Sources};
use crate::store::{JENA_IS_UNREADABLE, StoreKind};
use crate::system::unknown_key;
use indexmap::IndexMap;
use itertools::Itertools;
use oxigraph::model::vocab::rdf;
use oxigraph::model::{NamedNode, Term};
use std::path::{Path, PathBuf};
use url::Url;

const IRAP: &str = "http://eis.iai.uni-bonn.de/irap/ontology/";
const QUADRAT: &str = "urn:quadrat:";
/// Those with `qd:` are quadrat's own.
const PROPERTIES: [&str; 17] = [
    "targetType",
    "targetEndpoint",
    "targetUpdateURI",
    "piTrackingMethod",
    "piStorageType",
    "piStoreBaseURI",
    "subscriber",
    "bgp",
    "ogp",
    "changesetBaseURI",
    "changesetPublicationType",
    "lastPublishedFilename",
    "sourceEndpoint",
    "id",
    "qd:graph",
    "qd:outputFeed",
    "qd:piGraph",
];
const TYPES: [&str; 3] = ["TDB", "SPARQL_ENDPOINT", "VIRTUOSO_JDBC"];

/// All that a file wants in one target.
pub struct Subscription {
    pub(super) target: Location,
    /// Where the triples that are kept aside are copied to.
    pub(super) asides: Vec<Location>,
    pub output: Option<PathBuf>,
    pub(super) tracks: Vec<Track>,
}

/// The interests of one target in one feed.
pub(super) struct Track {
    pub feed: Address,
    pub source: Option<String>,
    pub is_live: bool,
    pub joins: Vec<Join>,
}

/// A subject with its properties.
struct Node<'a> {
    name: &'a Term,
    values: Vec<(&'a str, &'a Term)>,
    sources: &'a Sources,
}

/// The name of a property in iRap's namespace or in ours, as [`PROPERTIES`] would have it.
fn short_name(iri: &str) -> Option<String> {
    (iri.strip_prefix(IRAP).map(String::from))
        .or_else(|| Some(format!("qd:{}", iri.strip_prefix(QUADRAT)?)))
}

impl<'a> Node<'a> {
    fn wrong(&self, property: &str, why: impl std::fmt::Display) -> String {
        let name = if self.name.is_blank_node() {
            "a node with no name".into()
        } else {
            self.name.to_string()
        };
        format!("{name}, {property}: {why}")
    }

    fn all(&self, property: &'a str) -> impl Iterator<Item = &'a Term> + '_ {
        let own =
            self.values.iter().filter(move |(iri, _)| short_name(iri).as_deref() == Some(property));
        own.map(|&(_, value)| value).unique()
    }

    fn is_a(&self, class: &str) -> bool {
        self.values.iter().any(|(iri, value)| {
            *iri == rdf::TYPE.as_str() && text_of(value).strip_prefix(IRAP) == Some(class)
        })
    }

    /// An empty text counts as none.
    fn text(&self, property: &'a str) -> Result<Option<String>, String> {
        let texts = self.all(property).map(|value| text_of(value).trim().to_owned());
        (texts.filter(|text| !text.is_empty()).unique().at_most_one())
            .map_err(|_| self.wrong(property, "it has several values, and takes one"))
    }

    fn missing(&self, property: &str) -> String {
        let namesake = self.values.iter().map(|own| own.0).find(|iri| {
            iri.strip_prefix(IRAP) != Some(property)
                && iri
                    .rsplit(['/', '#'])
                    .next()
                    .is_some_and(|own| own.eq_ignore_ascii_case(property))
        });
        match namesake {
            Some(iri) => self.wrong(
                property,
                format!("it is missing; <{iri}> would have to be <{IRAP}{property}>"),
            ),
            None => self.wrong(property, "it is missing"),
        }
    }

    fn needed(&self, property: &'a str) -> Result<String, String> {
        self.text(property)?.ok_or_else(|| self.missing(property))
    }

    fn choice(
        &self,
        property: &'a str,
        choices: &[&'static str],
    ) -> Result<Option<&'static str>, String> {
        let Some(text) = self.text(property)? else { return Ok(None) };
        let word = text.trim_start_matches(IRAP).replace(['-', ' '], "_");
        let choice = choices.iter().find(|own| own.eq_ignore_ascii_case(&word));
        choice.map(|&own| Some(own)).ok_or_else(|| {
            self.wrong(property, format!("{text:?} is none of {}", choices.join(", ")))
        })
    }

    /// A folder is relative to the current directory. A URL's login is taken out of it.
    fn place(&self, property: &'a str) -> Result<Option<Place>, String> {
        let Some(text) = self.text(property)? else { return Ok(None) };
        let iri =
            if Locator::is_iri(&text) { text } else { Locator::iri_of_path(Path::new(&text)) };
        match self
            .sources
            .locator
            .place(&iri, NamedBy::User)
            .map_err(|why| self.wrong(property, why))?
        {
            Place::Web(mut url) if matches!(url.scheme(), "http" | "https") => {
                self.sources.client.take_login(&mut url);
                Ok(Some(Place::Web(url)))
            }
            Place::File(path) => Ok(Some(Place::File(path.components().collect()))),
            _ => Err(self.wrong(property, "it is neither a folder nor an http or https URL")),
        }
    }

    fn url(&self, property: &'a str) -> Result<Option<Url>, String> {
        self.place(property)?
            .map(|place| match place {
                Place::Web(url) => Ok(url),
                _ => {
                    Err(self
                        .wrong(property, "an endpoint's address starts with http:// or https://"))
                }
            })
            .transpose()
    }

    fn folder(&self, property: &'a str) -> Result<Option<PathBuf>, String> {
        self.place(property)?
            .map(|place| match place {
                Place::File(path) => Ok(path),
                _ => Err(self.wrong(property, "it has to be a folder, and is a URL")),
            })
            .transpose()
    }

    /// The store that these properties describe, if they give its place.
    fn location(
        &self,
        [kind, place, update, graph]: [&'a str; 4],
    ) -> Result<Option<Location>, String> {
        let iri = |text: String| {
            typed_iri(&text).map_err(|why| self.wrong(graph, format!("it is not an IRI ({why})")))
        };
        let graph: Option<NamedNode> = self.text(graph)?.map(iri).transpose()?;
        let is_web = matches!(self.place(place)?, Some(Place::Web(_)));
        match self.choice(kind, &TYPES)?.unwrap_or(TYPES[usize::from(is_web)]) {
            "TDB" => {
                let Some(folder) = self.folder(place)? else { return Ok(None) };
                if StoreKind::of(&folder) == Some(StoreKind::Jena) {
                    return Err(self.wrong(place, JENA_IS_UNREADABLE));
                }
                Ok(Some(Location::Store { folder, graph }))
            }
            "SPARQL_ENDPOINT" => {
                let query = self.url(place)?.ok_or_else(|| self.missing(place))?;
                Ok(Some(Location::Endpoint {
                    update: self.url(update)?.unwrap_or(query.clone()).into(),
                    query,
                    graph,
                }))
            }
            _ => {
                Err(self
                    .wrong(kind, "VIRTUOSO_JDBC is not supported; Virtuoso takes SPARQL_ENDPOINT"))
            }
        }
    }

    /// It has no track yet. The flag tells whether its interests ask the source.
    fn subscriber(&self) -> Result<(Subscription, bool), String> {
        self.needed("targetType")?;
        let target =
            self.location(["targetType", "targetEndpoint", "targetUpdateURI", "qd:graph"])?;
        let target = target.ok_or_else(|| self.missing("targetEndpoint"))?;
        let is_live = self.choice("piTrackingMethod", &["LOCAL", "LIVE_ON_SOURCE"])?
            == Some("LIVE_ON_SOURCE");
        let aside = if is_live {
            None
        } else {
            self.location(["piStorageType", "piStoreBaseURI", "piStoreBaseURI", "qd:piGraph"])?
        };
        Ok((
            Subscription {
                target,
                asides: Vec::from_iter(aside),
                output: self.folder("qd:outputFeed")?,
                tracks: Vec::new(),
            },
            is_live,
        ))
    }

    fn track(&self, prologue: &str, is_live: bool) -> Result<Track, String> {
        let required = Join::default()
            .and(prologue, &self.needed("bgp")?)
            .map_err(|why| self.wrong("bgp", why))?;
        let whole = self
            .text("ogp")?
            .map(|text| required.and(prologue, &text))
            .transpose()
            .map_err(|why| self.wrong("ogp", why))?;
        let base = "changesetBaseURI";
        let root = self.place(base)?.ok_or_else(|| self.missing(base))?;
        let name = match (&root, self.choice("changesetPublicationType", &["REMOTE", "LOCAL"])?) {
            (Place::Web(url), None | Some("REMOTE")) => url.as_str().trim_end_matches('/').into(),
            (Place::File(path), kind) if kind != Some("REMOTE") || path.is_dir() => {
                super::shown(path)
            }
            (_, Some("REMOTE")) => {
                return Err(
                    self.wrong(base, "a REMOTE feed's address starts with http:// or https://")
                );
            }
            _ => {
                return Err(
                    self.wrong(base, "it is a URL, and changesetPublicationType says LOCAL")
                );
            }
        };
        let root = match root {
            Place::Web(url) => {
                let bare = Url::parse(&name).unwrap_or(url.clone());
                self.sources.client.share_login(&url, &bare);
                Place::Web(bare)
            }
            folder => folder,
        };
        let last_published = self
            .text("lastPublishedFilename")?
            .map_or(LAST_PUBLISHED.into(), |own| own.trim_start_matches('/').into());
        let source = match self.url("sourceEndpoint") {
            Ok(None) if is_live => {
                return Err(self.missing("sourceEndpoint") + ", and LIVE_ON_SOURCE needs it");
            }
            Err(_) if !is_live => None,
            source => source?.map(String::from),
        };
        Ok(Track {
            feed: Address { name, root, last_published },
            source,
            is_live,
            joins: [required].into_iter().chain(whole).collect(),
        })
    }

    /// A slip in the name of a property that may be absent would otherwise go unseen.
    fn warn_of_unknown(&self) {
        for name in self
            .values
            .iter()
            .filter_map(|own| short_name(own.0))
            .filter(|name| !PROPERTIES.contains(&name.as_str()))
            .unique()
        {
            let unknown = unknown_key(&name, PROPERTIES);
            tracing::warn!("{}", self.wrong(&name, format!("the property {unknown}")));
        }
    }
}

impl Subscription {
    /// Takes in another subscriber to the same target.
    fn absorb(&mut self, other: Self) {
        self.asides = self.asides.drain(..).chain(other.asides).unique().collect();
        self.output = self.output.take().or(other.output);
        for track in other.tracks {
            let is_alike = |own: &&mut Track| {
                own.feed == track.feed
                    && own.is_live == track.is_live
                    && (!own.is_live || own.source == track.source)
            };
            match self.tracks.iter_mut().find(is_alike) {
                Some(own) => {
                    own.joins = own.joins.drain(..).chain(track.joins).unique().collect();
                    own.source = own.source.take().or(track.source);
                }
                None => self.tracks.push(track),
            }
        }
    }
}

fn of_interest(
    interest: &Node<'_>,
    nodes: &IndexMap<&Term, Node<'_>>,
    prologue: &str,
) -> Result<Vec<Subscription>, String> {
    let find = |name: &Term| {
        nodes.get(name).or_else(|| nodes.get(&Term::from(typed_iri(&text_of(name)).ok()?)))
    };
    let subscription = |name: &Term| {
        let subscriber = find(name).ok_or_else(|| {
            interest.wrong("subscriber", format!("the file says nothing of {name}"))
        })?;
        let (subscription, is_live) = subscriber.subscriber()?;
        Ok(Subscription { tracks: vec![interest.track(prologue, is_live)?], ..subscription })
    };
    interest.all("subscriber").next().ok_or_else(|| interest.missing("subscriber"))?;
    interest.all("subscriber").map(subscription).collect()
}

/// One for each target that the file at `iri` names.
pub async fn subscriptions(iri: &str, sources: &Sources) -> Result<Vec<Subscription>, FollowError> {
    let content = sources.input(iri).await.map_err(FollowError::Unreadable)?;
    let wrong = |why: &str| FollowError::Settings(format!("{}: {why}", content.name()));
    let quads = content.parse_whole().await.map_err(FollowError::Unreadable)?;
    let prefixes = content
        .prefixes()
        .map_err(FollowError::Unreadable)?
        .into_iter()
        .filter(|(_, iri)| NamedNode::new(iri).is_ok());
    let prologue: String = prefixes.map(|(name, iri)| format!("PREFIX {name}: <{iri}> ")).collect();
    let mut nodes = IndexMap::new();
    for [name, property, value] in quads.triples() {
        let Term::NamedNode(property) = property else { continue };
        nodes
            .entry(name)
            .or_insert_with(|| Node { name, values: Vec::new(), sources })
            .values
            .push((property.as_str(), value));
    }
    let is_interest = |node: &&Node<'_>| {
        node.is_a("Interest") || node.all("bgp").chain(node.all("subscriber")).next().is_some()
    };
    nodes
        .values()
        .filter(|node| is_interest(node) || node.all("targetType").next().is_some())
        .for_each(Node::warn_of_unknown);

    let (found, mistakes): (Vec<_>, Vec<_>) = nodes
        .values()
        .filter(is_interest)
        .map(|interest| of_interest(interest, &nodes, &prologue))
        .partition_result();
    if !mistakes.is_empty() {
        return Err(wrong(&mistakes.iter().unique().join("\n  and ")));
    }
    let mut all = IndexMap::<String, Subscription>::new();
    for subscription in found.into_iter().flatten() {
        let bare = Subscription {
            target: subscription.target.clone(),
            asides: Vec::new(),
            output: None,
            tracks: Vec::new(),
        };
        all.entry(bare.target.key()).or_insert(bare).absorb(subscription);
    }
    if let Some(both) = all
        .values()
        .flat_map(|own| &own.asides)
        .find(|aside| all.values().any(|own| own.target.is_with(aside)))
    {
        return Err(wrong(&format!(
            "{both} is a targetEndpoint and a piStoreBaseURI, but partial matches have to stay out of replicas"
        )));
    } else if let Some(shared) =
        all.values().filter_map(|own| own.output.as_ref()).duplicates().next()
    {
        return Err(wrong(&format!("{} is the qd:outputFeed of two targets", shared.display())));
    } else if all.is_empty() {
        return Err(wrong(&format!("it has no <{IRAP}Interest>")));
    }
    Ok(all.into_values().collect())
}
