//! Corrects the XML literals that the RDF/XML parser makes for `rdf:parseType="Literal"`. Their
//! lexical form should be exclusive canonical XML, in which an element declares only the namespaces
//! that it uses. The parser declares all that are in scope.

use super::syntax::RDF_NAMESPACE;
use oxigraph::model::vocab::rdf;
use oxigraph::model::{Literal, Term};
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, Writer};
use std::collections::BTreeMap;

/// Namespace IRIs, by the name of the attribute that declares them, such as `xmlns:dc`.
type Namespaces = BTreeMap<Vec<u8>, Vec<u8>>;

/// Removes the unused namespace declarations from an XML literal that the parser built, which shows
/// in its declaring RDF's namespace. Any other term is returned unchanged.
pub(super) fn canonicalize_xml_literal(term: Term) -> Term {
    match &term {
        Term::Literal(xml)
            if xml.datatype() == rdf::XML_LITERAL && xml.value().contains(RDF_NAMESPACE) =>
        {
            without_unused_namespaces(xml.value())
                .map_or(term, |text| Literal::new_typed_literal(text, rdf::XML_LITERAL).into())
        }
        _ => term,
    }
}

/// `xml` with only the namespace declarations that it needs. `None` if it is not well-formed.
fn without_unused_namespaces(xml: &str) -> Option<String> {
    let mut reader = Reader::from_str(xml);
    let mut writer = Writer::new(Vec::new());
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

/// A copy of `element` that declares only the namespaces that it uses and that no ancestor has
/// `written`. Adds its original declarations to `declared`, and those of the copy to `written`.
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
