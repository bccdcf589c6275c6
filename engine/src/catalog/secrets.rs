//! Removes logins and API keys from the addresses in a catalog, before they are shown in a message
//! or written to a file.

use crate::http::take_secret_parameters;
use crate::rdf::terms::text_of;
use oxigraph::model::{Literal, NamedNode, Term};
use url::Url;

/// The part of `address` that is safe to print even if it is no valid URL: from after the last `@`,
/// which may end a login, up to the next `=`, which may start a key.
pub(super) fn printable_part(address: &str) -> &str {
    address.rsplit('@').next().and_then(|rest| rest.split('=').next()).unwrap_or_default()
}

/// `text` with no login or key. Of a URL that cannot be parsed, only the [`printable_part`] is
/// kept.
pub(super) fn text_without_secrets(text: &str) -> String {
    let text = crate::http::without_secrets(text);
    let is_url = text
        .trim()
        .split_once("://")
        .is_some_and(|(scheme, _)| scheme.chars().all(char::is_alphabetic));
    if !is_url || !text.contains(['?', '@']) {
        return text;
    }
    let Ok(mut url) = Url::parse(text.trim()) else { return printable_part(&text).into() };
    if take_secret_parameters(&mut url).is_empty() { text } else { url.into() }
}

/// `term` with no login or key in its IRI or lexical form.
pub(super) fn term_without_secrets(term: &Term) -> Term {
    let text = text_of(term);
    let clean = text_without_secrets(&text);
    match term {
        _ if clean == text => term.clone(),
        Term::Literal(literal) => match literal.language() {
            Some(tag) => Literal::new_language_tagged_literal_unchecked(clean, tag).into(),
            None => Literal::new_typed_literal(clean, literal.datatype()).into(),
        },
        _ => NamedNode::new_unchecked(clean).into(),
    }
}
