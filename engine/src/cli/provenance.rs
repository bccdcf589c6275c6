//! Reads the settings for the provenance that `load`, `mirror` and `query --endpoint` record. They
//! come from the environment variables of csv2rdf4lod, an RDF conversion toolkit whose provenance
//! records quadrat reproduces.

use super::exit::CommandError;
use super::flags::parse_iri;
use crate::graphs::{Placement, Provenance};
use crate::rdf::terms::repair_iri;
use oxigraph::model::NamedNode;

/// The default prefix of the IRIs that a provenance record creates.
pub(super) const DEFAULT_BASE: &str = "urn:quadrat:provenance";

/// Returns the provenance settings. `placement` chooses the graph that receives the records.
/// `default_endpoint` is recorded as the place where the graphs can be queried, unless a variable
/// names another. The login name is recorded only if a variable names the person or the machine.
pub(super) fn from_environment(
    placement: Placement,
    default_endpoint: NamedNode,
) -> Result<Provenance, CommandError> {
    let login =
        ["USER", "LOGNAME", "USERNAME"].into_iter().find_map(variable).unwrap_or("unknown".into());
    let base = iri_variable("BASE_URI_OVERRIDE")?.or(iri_variable("BASE_URI")?);
    let base = base.unwrap_or(NamedNode::new_unchecked(DEFAULT_BASE));
    if base.as_str().contains('#') {
        return Err(CommandError::Usage(
            "CSV2RDF4LOD_BASE_URI is the start of other names, so it cannot have a #".into(),
        ));
    }
    let machine = iri_variable("CONVERT_MACHINE_URI")?;
    let person = iri_variable("CONVERT_PERSON_URI")?;
    let records_login = machine.is_some() || person.is_some();
    Ok(Provenance {
        account: machine.and_then(|machine| {
            repair_iri(&format!("{}#{login}", machine.as_str().trim_end_matches('#')))
        }),
        person,
        endpoint: iri_variable("PUBLISH_VIRTUOSO_SPARQL_ENDPOINT")?.unwrap_or(default_endpoint),
        placement,
        base,
        login: records_login.then_some(login),
    })
}

/// Returns an environment variable's value, or `None` if it is unset or blank.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

/// Returns the IRI in the variable `CSV2RDF4LOD_{suffix}`, or `None` if it is unset or blank.
fn iri_variable(suffix: &str) -> Result<Option<NamedNode>, CommandError> {
    let name = format!("CSV2RDF4LOD_{suffix}");
    let iri = variable(&name).map(|value| parse_iri(&value)).transpose();
    iri.map_err(|reason| CommandError::Usage(format!("{name} is {reason}")))
}
