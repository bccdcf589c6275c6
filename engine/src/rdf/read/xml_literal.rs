//! The lexical form of an `rdf:parseType="Literal"`, which is exclusive canonical XML: an element
//! declares only the namespaces that it uses. The parser declares all that are in scope.

use super::syntax::RDF_NAMESPACE;
use oxigraph::model::vocab::rdf;
use oxigraph::model::{Literal, Term};
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, Writer};
use std::collections::BTreeMap;

/// From the name of each declaring attribute to its value.
type Namespaces = BTreeMap<Vec<u8>, Vec<u8>>;

pub(super) fn canonical(term: Term) -> Term {
    match &term {
        Term::Literal(xml)
            if xml.datatype() == rdf::XML_LITERAL && xml.value().contains(RDF_NAMESPACE) =>
        {
            rewritten(xml.value())
                .map_or(term, |text| Literal::new_typed_literal(text, rdf::XML_LITERAL).into())
        }
        _ => term,
    }
}

fn rewritten(xml: &str) -> Option<String> {
    let (mut reader, mut writer) = (Reader::from_str(xml), Writer::new(Vec::new()));
    reader.config_mut().expand_empty_elements = true;
    // For each open element, the namespaces that are in scope and those that have been written.
    let mut scopes = vec![(Namespaces::new(), Namespaces::new())];
    loop {
        let event = match reader.read_event().ok()? {
            Event::Eof => return String::from_utf8(writer.into_inner()).ok(),
            Event::Start(element) => {
                let (mut declared, mut written) = scopes.last()?.clone();
                let element = with_used_namespaces(&element, &mut declared, &mut written)?;
                scopes.push((declared, written));
                Event::Start(element)
            }
            end @ Event::End(_) => scopes.pop().map(|_| end)?,
            other => other,
        };
        writer.write_event(event).ok()?;
    }
}

fn with_used_namespaces(
    element: &BytesStart<'_>,
    declared: &mut Namespaces,
    written: &mut Namespaces,
) -> Option<BytesStart<'static>> {
    let attributes = element.attributes().with_checks(false).collect::<Result<Vec<_>, _>>().ok()?;
    let (declarations, attributes): (Vec<_>, Vec<_>) = attributes
        .into_iter()
        .partition(|attribute| attribute.key.as_namespace_binding().is_some());
    declared.extend(
        declarations.into_iter().map(|attribute| (attribute.key.0.into(), attribute.value.into())),
    );
    let prefixes = attributes.iter().filter_map(|attribute| attribute.key.prefix()).map(Some);
    let used = prefixes.chain([element.name().prefix()]).map(|prefix| match prefix {
        Some(prefix) => [b"xmlns:", prefix.as_ref()].concat(),
        None => b"xmlns".into(),
    });
    let used: Namespaces =
        used.filter_map(|name| Some((name.clone(), declared.get(&name)?.clone()))).collect();
    let mut canonical = BytesStart::new(String::from_utf8(element.name().0.into()).ok()?);
    for (name, value) in used {
        if written.insert(name.clone(), value.clone()).unwrap_or_default() != value {
            canonical.push_attribute((&name[..], &value[..]));
        }
    }
    canonical.extend_attributes(attributes);
    Some(canonical)
}
