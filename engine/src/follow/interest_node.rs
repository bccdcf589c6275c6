//! Reads typed values from one node of an *interest file*, the RDF file in iRap's vocabulary that
//! configures `quadrat follow`.
//!
//! Properties are given by their short names: `bgp` in iRap's namespace, and `qd:graph` in
//! quadrat's. A getter returns `None` if the property is absent. Each error is a message for the
//! user that names the node and the property.

use crate::rdf::terms::text_of;
use crate::source::{DocumentLocation, Locator, NamedBy, Sources};
use crate::system::unknown_key_warning;
use itertools::Itertools;
use oxigraph::model::Term;
use oxigraph::model::vocab::rdf;
use std::path::{Path, PathBuf};
use url::Url;

pub(super) const IRAP: &str = "http://eis.iai.uni-bonn.de/irap/ontology/";
const QUADRAT: &str = "urn:quadrat:";
/// The short names of all properties that an interest file may use.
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

/// A subject of the interest file, with its properties.
pub(super) struct Node<'a> {
    pub subject: &'a Term,
    /// The predicate's IRI and the object of each triple.
    pub properties: Vec<(&'a str, &'a Term)>,
    /// Resolves addresses, and keeps the credentials that are found in URLs.
    pub sources: &'a Sources,
}

/// The short name of a property. `None` if it is in neither iRap's namespace nor quadrat's.
fn short_name(iri: &str) -> Option<String> {
    (iri.strip_prefix(IRAP).map(String::from))
        .or_else(|| Some(format!("qd:{}", iri.strip_prefix(QUADRAT)?)))
}

impl<'a> Node<'a> {
    /// The message for a mistake in `property` of this node.
    pub fn error(&self, property: &str, reason: impl std::fmt::Display) -> String {
        let name = if self.subject.is_blank_node() {
            "a node with no name".into()
        } else {
            self.subject.to_string()
        };
        format!("{name}, {property}: {reason}")
    }

    /// The message for a missing property. It points out a property that differs only in its
    /// namespace or its case.
    pub fn missing_error(&self, property: &str) -> String {
        let lookalike = self.properties.iter().map(|&(iri, _)| iri).find(|iri| {
            let local_name = iri.rsplit(['/', '#']).next();
            iri.strip_prefix(IRAP) != Some(property)
                && local_name.is_some_and(|name| name.eq_ignore_ascii_case(property))
        });
        match lookalike {
            Some(iri) => self.error(
                property,
                format!("it is missing; <{iri}> would have to be <{IRAP}{property}>"),
            ),
            None => self.error(property, "it is missing"),
        }
    }

    /// The distinct objects of `property`.
    pub fn objects(&self, property: &'a str) -> impl Iterator<Item = &'a Term> + '_ {
        self.properties
            .iter()
            .filter(move |(iri, _)| short_name(iri).as_deref() == Some(property))
            .map(|&(_, object)| object)
            .unique()
    }

    pub fn has(&self, property: &'a str) -> bool {
        self.objects(property).next().is_some()
    }

    /// Whether the node has the type `class` of iRap's namespace.
    pub fn is_a(&self, class: &str) -> bool {
        self.properties.iter().any(|(iri, object)| {
            *iri == rdf::TYPE.as_str() && text_of(object).strip_prefix(IRAP) == Some(class)
        })
    }

    /// The trimmed text of the property's one literal or IRI. An empty text counts as absent.
    pub fn text(&self, property: &'a str) -> Result<Option<String>, String> {
        let texts = self.objects(property).map(|object| text_of(object).trim().to_owned());
        (texts.filter(|text| !text.is_empty()).unique().at_most_one())
            .map_err(|_| self.error(property, "it has several values, and takes one"))
    }

    pub fn required_text(&self, property: &'a str) -> Result<String, String> {
        self.text(property)?.ok_or_else(|| self.missing_error(property))
    }

    /// The one of `choices` that the property names, in any case, and with `-` or a space for `_`.
    pub fn choice(
        &self,
        property: &'a str,
        choices: &[&'static str],
    ) -> Result<Option<&'static str>, String> {
        let Some(text) = self.text(property)? else { return Ok(None) };
        let word = text.trim_start_matches(IRAP).replace(['-', ' '], "_");
        match choices.iter().find(|choice| choice.eq_ignore_ascii_case(&word)) {
            Some(choice) => Ok(Some(choice)),
            None => {
                Err(self.error(property, format!("{text:?} is none of {}", choices.join(", "))))
            }
        }
    }

    /// A folder, which is relative to the current directory, or an HTTP URL. A URL's credentials
    /// are moved from the URL to the HTTP client.
    pub fn folder_or_url(&self, property: &'a str) -> Result<Option<DocumentLocation>, String> {
        let Some(text) = self.text(property)? else { return Ok(None) };
        let iri =
            if Locator::is_iri(&text) { text } else { Locator::iri_of_path(Path::new(&text)) };
        let place = self.sources.locator.locate(&iri, NamedBy::User);
        match place.map_err(|reason| self.error(property, reason))? {
            DocumentLocation::Web(mut url) if matches!(url.scheme(), "http" | "https") => {
                self.sources.client.take_login(&mut url);
                Ok(Some(DocumentLocation::Web(url)))
            }
            DocumentLocation::File(path) => {
                Ok(Some(DocumentLocation::File(path.components().collect())))
            }
            _ => Err(self.error(property, "it is neither a folder nor an http or https URL")),
        }
    }

    pub fn endpoint_url(&self, property: &'a str) -> Result<Option<Url>, String> {
        match self.folder_or_url(property)? {
            None => Ok(None),
            Some(DocumentLocation::Web(url)) => Ok(Some(url)),
            Some(_) => {
                Err(self.error(property, "an endpoint's address starts with http:// or https://"))
            }
        }
    }

    pub fn folder(&self, property: &'a str) -> Result<Option<PathBuf>, String> {
        match self.folder_or_url(property)? {
            None => Ok(None),
            Some(DocumentLocation::File(path)) => Ok(Some(path)),
            Some(_) => Err(self.error(property, "it has to be a folder, and is a URL")),
        }
    }

    /// Warns of each unknown property in the two namespaces, since a typo in the name of an
    /// optional property would otherwise go unnoticed.
    pub fn warn_of_unknown_properties(&self) {
        let names = self.properties.iter().filter_map(|(iri, _)| short_name(iri));
        for name in names.filter(|name| !PROPERTIES.contains(&name.as_str())).unique() {
            let unknown = unknown_key_warning(&name, PROPERTIES);
            tracing::warn!("{}", self.error(&name, format!("the property {unknown}")));
        }
    }
}
