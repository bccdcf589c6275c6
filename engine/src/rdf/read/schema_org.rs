//! A built-in stand-in for schema.org's JSON-LD context (release 30), so that documents which refer
//! to that context can be read without the network.

use crate::rdf::prefixes::PREFIXES;
use serde_json::{Map, Value, json};
use std::sync::LazyLock;

/// The properties whose strings are IRIs.
const IRI_PROPERTIES: &str = "\
    acquireLicensePage actionableFeedbackPolicy afterMedia archivedAt associatedDisease \
    beforeMedia benefitsSummaryUrl codeRepository colleague colorSwatch constraintProperty \
    contentUrl correctionsPolicy discussionUrl diseasePreventionInfo diseaseSpreadStatistics \
    diversityPolicy diversityStaffingReport documentation downloadUrl duringMedia embedUrl \
    ethicsPolicy gameLocation gettingTestedInfo hasGS1DigitalLink hasMap hasMolecularFunction \
    healthPlanMarketingUrl image inCodeSet inDefinedTermSet installUrl isBasedOn isBasedOnUrl \
    isInvolvedInBiologicalProcess isLocatedInSubcellularLocation isPartOf labelDetails \
    layoutImage license logo mainEntityOfPage map maps masthead merchantReturnLink \
    missionCoveragePrioritiesPolicy newsUpdatesAndGuidelines noBylinesPolicy originalMediaLink \
    paymentUrl prescribingInfo productReturnLink publicTransportClosuresInfo \
    publishingPrinciples quarantineGuidelines relatedLink replyToUrl sameAs schoolClosuresInfo \
    screenshot sdLicense season serviceUrl shippingSettingsLink significantLink significantLinks \
    speakable target targetUrl thumbnailUrl tourBookingPage trackingUrl travelBans \
    unnamedSourcesPolicy url usageInfo verificationFactCheckingPolicy webFeed";
/// The properties whose strings have the datatype `schema:Date`.
const DATE_PROPERTIES: &str = "\
    applicationStartDate auditDate availabilityEnds availabilityStarts birthDate commentTime \
    dateCreated dateDeleted dateIssued dateModified datePosted datePublished dateRead \
    dateVehicleFirstRegistered deathDate dissolutionDate endDate exceptDate expectedArrivalFrom \
    expectedArrivalUntil expires foundingDate guidelineDate lastReviewed legislationDate \
    legislationDateOfApplicability legislationDateVersion merchantReturnDays modelDate \
    observationDate orderDate paymentDueDate previousStartDate priceValidUntil productionDate \
    purchaseDate releaseDate scheduledPaymentDate scheduledTime sdDatePublished startDate \
    uploadDate validFrom validThrough validUntil vehicleModelDate";
/// The prefixes that schema.org's context defines in the same way as [`PREFIXES`].
const SHARED_PREFIXES: &str = "dcat dcterms foaf owl prov rdf rdfs skos vann void xsd";
/// Further prefixes of schema.org's context.
const OTHER_PREFIXES: [(&str, &str); 8] = [
    ("bibo", "http://purl.org/ontology/bibo/"),
    ("dc", "http://purl.org/dc/elements/1.1/"),
    ("dct", "http://purl.org/dc/terms/"),
    ("hydra", "http://www.w3.org/ns/hydra/core#"),
    ("org", "http://www.w3.org/ns/org#"),
    ("schema", "http://schema.org/"),
    ("time", "http://www.w3.org/2006/time#"),
    ("vcard", "http://www.w3.org/2006/vcard/ns#"),
];

/// The context document, as JSON.
static CONTEXT: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let keywords = [("@vocab", "http://schema.org/"), ("id", "@id"), ("type", "@type")];
    let shared = PREFIXES
        .into_iter()
        .filter(|(prefix, _)| SHARED_PREFIXES.split(' ').any(|name| name == *prefix));
    let names = keywords.into_iter().chain(shared).chain(OTHER_PREFIXES);
    let mut context: Map<_, _> = names.map(|(name, iri)| (name.into(), Value::from(iri))).collect();
    for (properties, datatype) in [(IRI_PROPERTIES, "@id"), (DATE_PROPERTIES, "Date")] {
        context
            .extend(properties.split(' ').map(|name| (name.into(), json!({ "@type": datatype }))));
    }
    json!({ "@context": context }).to_string().into()
});

/// The built-in context as JSON, if `url` is one of the addresses of schema.org's context.
pub fn built_in_context(url: &str) -> Option<Vec<u8>> {
    let address = url.strip_prefix("https://").or(url.strip_prefix("http://"))?;
    let path = address.trim_start_matches("www.").strip_prefix("schema.org")?;
    ["", "/", "/docs/jsonldcontext.json", "/docs/jsonldcontext.jsonld"]
        .contains(&path)
        .then(|| CONTEXT.clone())
}
