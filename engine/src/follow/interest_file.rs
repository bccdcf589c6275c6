//! Reads and validates an *interest file*, the RDF file in iRap's vocabulary that configures
//! `quadrat follow`. `docs/follow.md` describes each property.
//!
//! An `:Interest` names a feed of changesets, and the graph patterns to replicate from it. A
//! `:Subscriber` names the *target*, the store that holds the replica. A `String` error is a
//! message for the user that names the node and the property of a mistake.

use super::error::FollowError;
use super::feed::{FeedAddress, LAST_PUBLISHED};
use super::interest_node::{IRAP, Node};
use super::join::Join;
use super::location::{Location, display_path};
use super::subscription::{FeedInterests, Subscription};
use crate::rdf::terms::{parse_user_iri, text_of};
use crate::source::{DocumentLocation, Sources};
use crate::store::{JENA_IS_UNREADABLE, StoreKind};
use indexmap::IndexMap;
use itertools::Itertools;
use oxigraph::model::{NamedNode, Term};
use url::Url;

const STORE_TYPES: [&str; 3] = ["TDB", "SPARQL_ENDPOINT", "VIRTUOSO_JDBC"];

/// The names of the properties with which a subscriber describes one store.
struct StoreProperties {
    store_type: &'static str,
    address: &'static str,
    update_url: &'static str,
    graph: &'static str,
}

const TARGET: StoreProperties = StoreProperties {
    store_type: "targetType",
    address: "targetEndpoint",
    update_url: "targetUpdateURI",
    graph: "qd:graph",
};
/// The store that gets a copy of the triples which match a triple pattern but are in no solution.
const PARTIAL_MATCH_STORE: StoreProperties = StoreProperties {
    store_type: "piStorageType",
    address: "piStoreBaseURI",
    update_url: "piStoreBaseURI",
    graph: "qd:piGraph",
};

/// The store that `properties` of `subscriber` describe. `None` if they give no address.
fn read_location(
    subscriber: &Node<'_>,
    properties: &StoreProperties,
) -> Result<Option<Location>, String> {
    let &StoreProperties { store_type, address, update_url, graph } = properties;
    let parse_graph = |text: String| {
        parse_user_iri(&text)
            .map_err(|reason| subscriber.error(graph, format!("it is not an IRI ({reason})")))
    };
    let graph: Option<NamedNode> = subscriber.text(graph)?.map(parse_graph).transpose()?;
    let default_type = match subscriber.folder_or_url(address)? {
        Some(DocumentLocation::Web(_)) => "SPARQL_ENDPOINT",
        _ => "TDB",
    };
    match subscriber.choice(store_type, &STORE_TYPES)?.unwrap_or(default_type) {
        "TDB" => {
            let Some(folder) = subscriber.folder(address)? else { return Ok(None) };
            if StoreKind::of(&folder) == Some(StoreKind::Jena) {
                return Err(subscriber.error(address, JENA_IS_UNREADABLE));
            }
            Ok(Some(Location::Store { folder, graph }))
        }
        "SPARQL_ENDPOINT" => {
            let query = subscriber
                .endpoint_url(address)?
                .ok_or_else(|| subscriber.missing_error(address))?;
            let update = subscriber.endpoint_url(update_url)?.unwrap_or(query.clone()).into();
            Ok(Some(Location::Endpoint { query, update, graph }))
        }
        _ => Err(subscriber
            .error(store_type, "VIRTUOSO_JDBC is not supported; Virtuoso takes SPARQL_ENDPOINT")),
    }
}

/// The address of the feed that `interest` names.
fn read_feed_address(interest: &Node<'_>) -> Result<FeedAddress, String> {
    let property = "changesetBaseURI";
    let root = interest.folder_or_url(property)?.ok_or_else(|| interest.missing_error(property))?;
    let publication_type = interest.choice("changesetPublicationType", &["REMOTE", "LOCAL"])?;
    let name = match (&root, publication_type) {
        (DocumentLocation::Web(url), None | Some("REMOTE")) => {
            url.as_str().trim_end_matches('/').into()
        }
        (DocumentLocation::File(path), _)
            if publication_type != Some("REMOTE") || path.is_dir() =>
        {
            display_path(path)
        }
        (_, Some("REMOTE")) => {
            let reason = "a REMOTE feed's address starts with http:// or https://";
            return Err(interest.error(property, reason));
        }
        _ => {
            let reason = "it is a URL, and changesetPublicationType says LOCAL";
            return Err(interest.error(property, reason));
        }
    };
    let root = match root {
        DocumentLocation::Web(url) => {
            let without_final_slash = Url::parse(&name).unwrap_or(url.clone());
            interest.sources.client.share_login(&url, &without_final_slash);
            DocumentLocation::Web(without_final_slash)
        }
        folder => folder,
    };
    let last_published = interest
        .text("lastPublishedFilename")?
        .map_or(LAST_PUBLISHED.into(), |path| path.trim_start_matches('/').into());
    Ok(FeedAddress { name, root, last_published })
}

/// The feed and the graph patterns of `interest`. `prologue` declares the file's prefixes in
/// SPARQL.
fn read_interest(
    interest: &Node<'_>,
    prologue: &str,
    is_live_on_source: bool,
) -> Result<FeedInterests, String> {
    let required = Join::default()
        .extended_with(prologue, &interest.required_text("bgp")?)
        .map_err(|reason| interest.error("bgp", reason))?;
    let with_optional = interest
        .text("ogp")?
        .map(|text| required.extended_with(prologue, &text))
        .transpose()
        .map_err(|reason| interest.error("ogp", reason))?;
    let feed = read_feed_address(interest)?;
    let source_endpoint = match interest.endpoint_url("sourceEndpoint") {
        Ok(None) if is_live_on_source => {
            return Err(interest.missing_error("sourceEndpoint") + ", and LIVE_ON_SOURCE needs it");
        }
        Err(_) if !is_live_on_source => None,
        url => url?.map(String::from),
    };
    let joins = [required].into_iter().chain(with_optional).collect();
    Ok(FeedInterests { feed, source_endpoint, is_live_on_source, joins })
}

/// The subscription of one subscriber to one interest.
fn read_subscription(
    subscriber: &Node<'_>,
    interest: &Node<'_>,
    prologue: &str,
) -> Result<Subscription, String> {
    subscriber.required_text(TARGET.store_type)?;
    let target = read_location(subscriber, &TARGET)?
        .ok_or_else(|| subscriber.missing_error(TARGET.address))?;
    let tracking_method = subscriber.choice("piTrackingMethod", &["LOCAL", "LIVE_ON_SOURCE"])?;
    let is_live_on_source = tracking_method == Some("LIVE_ON_SOURCE");
    let partial_match_store =
        if is_live_on_source { None } else { read_location(subscriber, &PARTIAL_MATCH_STORE)? };
    Ok(Subscription {
        target,
        partial_match_stores: Vec::from_iter(partial_match_store),
        output_feed: subscriber.folder("qd:outputFeed")?,
        feeds: vec![read_interest(interest, prologue, is_live_on_source)?],
    })
}

/// One subscription for each subscriber of `interest`. `nodes` are all subjects of the file.
fn subscriptions_to(
    interest: &Node<'_>,
    nodes: &IndexMap<&Term, Node<'_>>,
    prologue: &str,
) -> Result<Vec<Subscription>, String> {
    if !interest.has("subscriber") {
        return Err(interest.missing_error("subscriber"));
    }
    // A subscriber's IRI may be written as a string.
    let find_node = |name: &Term| {
        nodes.get(name).or_else(|| nodes.get(&Term::from(parse_user_iri(&text_of(name)).ok()?)))
    };
    let subscription = |name: &Term| {
        let subscriber = find_node(name).ok_or_else(|| {
            interest.error("subscriber", format!("the file says nothing of {name}"))
        })?;
        read_subscription(subscriber, interest, prologue)
    };
    interest.objects("subscriber").map(subscription).collect()
}

/// Merges the subscriptions that have the same target.
fn merge_by_target(subscriptions: impl Iterator<Item = Subscription>) -> Vec<Subscription> {
    let mut by_target = IndexMap::new();
    for subscription in subscriptions {
        by_target
            .entry(subscription.target.key())
            .or_insert_with(|| Subscription::empty(subscription.target.clone()))
            .merge(subscription);
    }
    by_target.into_values().collect()
}

/// Checks that there is a subscription, and that no store or output feed is used for two purposes.
fn validate(subscriptions: &[Subscription]) -> Result<(), String> {
    let is_in_a_target = |store: &&Location| {
        subscriptions.iter().any(|subscription| subscription.target.overlaps(store))
    };
    let mut partial_match_stores =
        subscriptions.iter().flat_map(|subscription| &subscription.partial_match_stores);
    if let Some(store) = partial_match_stores.find(is_in_a_target) {
        return Err(format!(
            "{store} is a targetEndpoint and a piStoreBaseURI, but partial matches have to stay out of replicas"
        ));
    }
    let output_feeds =
        subscriptions.iter().filter_map(|subscription| subscription.output_feed.as_ref());
    if let Some(folder) = output_feeds.duplicates().next() {
        return Err(format!("{} is the qd:outputFeed of two targets", folder.display()));
    }
    if subscriptions.is_empty() {
        return Err(format!("it has no <{IRAP}Interest>"));
    }
    Ok(())
}

/// Reads the interest file at `iri`, and returns one subscription for each target that it names.
pub async fn read_subscriptions(
    iri: &str,
    sources: &Sources,
) -> Result<Vec<Subscription>, FollowError> {
    let content = sources.fetch_input(iri).await.map_err(FollowError::Unreadable)?;
    let in_file = |reason: String| FollowError::Settings(format!("{}: {reason}", content.name()));
    let quads = content.parse_strict().await.map_err(FollowError::Unreadable)?;
    let prologue: String = content
        .prefixes()
        .map_err(FollowError::Unreadable)?
        .into_iter()
        .filter(|(_, iri)| NamedNode::new(iri).is_ok())
        .map(|(name, iri)| format!("PREFIX {name}: <{iri}> "))
        .collect();
    let mut nodes = IndexMap::new();
    for [subject, predicate, object] in quads.triples() {
        let Term::NamedNode(predicate) = predicate else { continue };
        nodes
            .entry(subject)
            .or_insert_with(|| Node { subject, properties: Vec::new(), sources })
            .properties
            .push((predicate.as_str(), object));
    }
    let is_interest =
        |node: &&Node<'_>| node.is_a("Interest") || node.has("bgp") || node.has("subscriber");
    nodes
        .values()
        .filter(|node| is_interest(node) || node.has("targetType"))
        .for_each(Node::warn_of_unknown_properties);

    let (by_interest, mistakes): (Vec<_>, Vec<_>) = nodes
        .values()
        .filter(is_interest)
        .map(|interest| subscriptions_to(interest, &nodes, &prologue))
        .partition_result();
    if !mistakes.is_empty() {
        return Err(in_file(mistakes.iter().unique().join("\n  and ")));
    }
    let subscriptions = merge_by_target(by_interest.into_iter().flatten());
    validate(&subscriptions).map_err(in_file)?;
    Ok(subscriptions)
}
