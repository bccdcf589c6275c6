//! Validates the endpoint and dump addresses that a catalog gives for each dataset or service (a
//! [`Listing`]), before entries are built from them. Logins and keys move from the URLs into the
//! HTTP client, and the hosts that the user named are allowed to be private.

use super::content_kind::HDT;
use super::dcat::Listing;
use super::documents::Documents;
use super::entry::service_url;
use super::secrets::{printable_part, text_without_secrets};
use super::vocabulary::{DROPPED, UNREADABLE, address_node};
use crate::http::Client;
use crate::rdf::terms::repair_iri;
use crate::source::{Address, Dump, NamedBy, graphs_in, with_graphs};
use foldhash::HashSet;
use indexmap::IndexMap;
use itertools::Itertools;
use oxigraph::model::NamedNode;
use url::Url;

/// An entire endpoint, or some of its graphs.
#[derive(Clone)]
pub(super) struct EndpointScope {
    pub address: Address,
    /// The address as an IRI.
    pub iri: NamedNode,
    /// Empty for the entire endpoint.
    pub graphs: Vec<NamedNode>,
}

/// A listing with its validated endpoints and dumps.
pub(super) struct ValidatedListing<'a> {
    pub listing: Listing<'a>,
    pub endpoints: Vec<EndpointScope>,
    pub dumps: Vec<Dump>,
    /// A message for each of the listing's addresses that is invalid.
    pub address_errors: Vec<String>,
}

impl ValidatedListing<'_> {
    /// Whether the listing is the node that a refreshed catalog generates for an endpoint's
    /// address.
    fn is_address_node(&self) -> bool {
        self.endpoints.iter().any(|scope| {
            self.listing.node.as_ref() == address_node(scope.iri.as_str()).as_ref().into()
        })
    }

    /// Whether the listing is a dataset, and not just the node of an address.
    pub fn is_real_dataset(&self) -> bool {
        self.listing.is_dataset && !self.is_address_node()
    }

    /// The address of the first endpoint, or else of the first dump.
    pub fn first_address(&self) -> Option<String> {
        let Some(scope) = self.endpoints.first() else {
            return Some(self.dumps.first()?.address.url.clone());
        };
        Some(scope.full_address().into_string())
    }
}

impl EndpointScope {
    /// The endpoint's address, with a parameter for each of the graphs.
    pub fn full_address(&self) -> NamedNode {
        let url = Url::parse(&self.address.url)
            .ok()
            .filter(|url| graphs_in(url).unique().count() < self.graphs.len());
        url.and_then(|url| repair_iri(with_graphs(&url, &self.graphs).as_str()))
            .unwrap_or(self.iri.clone())
    }
}

/// Validates the addresses of listings.
struct Validator<'a> {
    documents: &'a Documents,
    client: &'a Client,
}

impl Validator<'_> {
    /// Validates the URL `text`, and returns it without its login, which the client keeps.
    fn address(&self, text: &str) -> Result<(Address, Url), String> {
        let mut url = Url::parse(text)
            .map_err(|error| format!("{:?} is not a URL ({error})", printable_part(text)))?;
        let had_login = self.client.take_login(&mut url);
        let address = Address {
            url: if had_login { url.to_string() } else { text.into() },
            named_by: self.documents.named_by(text),
        };
        if !matches!(url.scheme(), "http" | "https" | "file") {
            return Err(format!("{:?} is not an http, https or file address", address.url));
        } else if address.named_by == NamedBy::User {
            self.client.trust(&url);
        }
        Ok((address, url))
    }

    /// Validates the endpoint URL `text` and the names of its `graphs`, to which it adds those in
    /// the URL's parameters.
    fn scope(&self, text: &str, graphs: &[String]) -> Result<EndpointScope, String> {
        let (address, url) = self.address(text)?;
        // Registries give templates like `?query={SPARQL}`. Each request replaces that parameter.
        let is_template = address
            .url
            .split_once("query=")
            .is_some_and(|(start, _)| NamedNode::new(start).is_ok());
        let iri = NamedNode::new(&address.url)
            .or_else(|error| repair_iri(&address.url).filter(|_| is_template).ok_or(error))
            .map_err(|error| format!("{:?} is not a valid IRI ({error})", address.url))?;
        let graph = |name: &String| {
            NamedNode::new(name)
                .map_err(|error| format!("the graph name {name:?} is not a valid IRI ({error})"))
        };
        let graphs: Vec<_> =
            graphs.iter().map(graph).chain(graphs_in(&url).map(Ok)).try_collect()?;
        Ok(EndpointScope { address, iri, graphs: graphs.into_iter().unique().collect() })
    }

    fn validate<'a>(&self, listing: Listing<'a>) -> ValidatedListing<'a> {
        let mut address_errors = Vec::new();
        let endpoints = self.endpoints(&listing, &mut address_errors);
        let dumps = self.dumps(&listing, &mut address_errors);
        ValidatedListing { listing, endpoints, dumps, address_errors }
    }

    /// The valid endpoints of `listing`, each once. Adds a message to `errors` for each invalid
    /// address.
    fn endpoints(&self, listing: &Listing<'_>, errors: &mut Vec<String>) -> Vec<EndpointScope> {
        let mut by_service = IndexMap::<String, EndpointScope>::new();
        for endpoint in listing.endpoints.iter().filter(|endpoint| endpoint.url != UNREADABLE) {
            match self.scope(&endpoint.url, &endpoint.graphs) {
                // A dataset that names graphs of an endpoint is those graphs, even if it also
                // names the endpoint without them.
                Ok(scope) => match by_service.get_mut(&service_url(&scope.address.url)) {
                    Some(earlier) if earlier.graphs.is_empty() => *earlier = scope,
                    Some(earlier) => {
                        earlier.graphs =
                            earlier.graphs.iter().chain(&scope.graphs).unique().cloned().collect()
                    }
                    None => _ = by_service.insert(service_url(&scope.address.url), scope),
                },
                Err(reason) => errors.push(reason),
            }
        }
        by_service.into_values().collect()
    }

    /// The dumps of `listing`, with those that cannot be read last. Empty if none can be read.
    /// Adds a message to `errors` for each invalid address.
    fn dumps(&self, listing: &Listing<'_>, errors: &mut Vec<String>) -> Vec<Dump> {
        let repaired = |url: String| repair_iri(&url).map_or(url, NamedNode::into_string);
        let unread_dump = |url: &str, is_rdf, reason| Dump {
            address: Address {
                url: repaired(text_without_secrets(url)),
                named_by: NamedBy::Server,
            },
            syntax: None,
            is_declared_rdf: is_rdf,
            skip_reason: Some(reason),
        };
        let mut dumps = Vec::new();
        let rdf_first = listing.dumps.iter().sorted_by_key(|listed| !listed.is_rdf);
        for listed in rdf_first.unique_by(|listed| &listed.url) {
            if [UNREADABLE, DROPPED].contains(&&*listed.url) {
                let reason = "the catalog has lost its address".into();
                dumps.push(unread_dump(&listed.url, listed.is_rdf, reason));
                continue;
            }
            match self.address(&listed.url) {
                Ok((Address { url, named_by }, _)) => dumps.push(Dump {
                    address: Address { url: repaired(url), named_by },
                    syntax: listed.syntax,
                    is_declared_rdf: listed.is_rdf,
                    skip_reason: None,
                }),
                Err(reason) => {
                    dumps.push(unread_dump(&listed.url, listed.is_rdf, reason.clone()));
                    errors.push(reason)
                }
            }
        }
        for (url, format) in &listing.unsupported_files {
            // An HDT file repeats the entire dataset, but an archive may hold a part that no other
            // dump has. So only the archive counts as RDF that is missed.
            dumps.push(unread_dump(url, format != HDT, format!("{format} is not read")));
        }
        if dumps.iter().all(|dump| dump.skip_reason.is_some()) {
            dumps.clear();
        }
        dumps.sort_by_key(|dump| dump.skip_reason.is_some());
        dumps
    }
}

/// Validates the addresses of all `listings`, which were found in `documents`.
pub(super) fn validate<'a>(
    listings: Vec<Listing<'a>>,
    documents: &Documents,
    client: &Client,
) -> Vec<ValidatedListing<'a>> {
    reserve_anonymous_urls(&listings, client);
    let validator = Validator { documents, client };
    listings.into_iter().map(|listing| validator.validate(listing)).collect()
}

/// Tells `client` of each URL that is listed both with and without a login or key. The client then
/// keeps the two apart, since a login may give access to other data.
fn reserve_anonymous_urls(listings: &[Listing<'_>], client: &Client) {
    let endpoints =
        listings.iter().flat_map(|listing| &listing.endpoints).map(|endpoint| &endpoint.url);
    let dumps = listings.iter().flat_map(|listing| &listing.dumps).map(|dump| &dump.url);
    let (anonymous, with_secrets): (HashSet<_>, HashSet<_>) =
        endpoints.chain(dumps).partition(|url| **url == text_without_secrets(url));
    let listed_both_ways = with_secrets
        .into_iter()
        .map(|url| text_without_secrets(url))
        .filter(|url| anonymous.contains(url));
    for url in listed_both_ways.flat_map(|url| Url::parse(&url)) {
        client.reserve_url(&url);
    }
}
