//! Tests of the reader of SPARQL results, on sound, odd and damaged bodies.

use super::error::Unreadable;
use super::read;
use crate::rdf::terms::is_well_formed;
use itertools::Itertools;
use oxigraph::model::vocab::rdf;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const JSON: &str = r#"{"head":{"vars":["a"]},"results":{"bindings":[{"a":{"type":"uri","value":"urn:x"}},{"a":{"type":"literal","value":"é\n","xml:lang":"fr"}}]}}"#;
const XML: &str = r#"<?xml version="1.0"?><sparql xmlns="http://www.w3.org/2005/sparql-results#"><head><variable name="a"/></head><results><result><binding name="a"><uri>urn:x</uri></binding></result><result><binding name="a"><literal xml:lang="fr">é&#10;</literal></binding></result></results></sparql>"#;

/// The rows as text, and the number of odd terms.
fn rows_as_text(body: impl AsRef<[u8]>) -> (String, usize) {
    let results = read(body.as_ref()).unwrap();
    let rows = results.rows.rows.iter().map(|row| row.iter().flatten().join(" "));
    (rows.format("|").to_string(), results.odd_terms)
}

/// Like [`rows_as_text`], for a JSON body with `term` as its only binding.
fn json_term(term: &str) -> (String, usize) {
    rows_as_text(format!(r#"{{"results":{{"bindings":[{{"a":{term}}}]}}}}"#))
}

/// Like [`rows_as_text`], for an XML body with `term` as its only binding.
fn xml_term(term: &str) -> (String, usize) {
    rows_as_text(format!(
        "<sparql><results><result><binding name='a'>{term}</binding></result></results></sparql>"
    ))
}

#[test]
fn both_syntaxes_give_the_same() {
    assert_eq!(rows_as_text(JSON), ("<urn:x>|\"é\\n\"@fr".into(), 0));
    assert_eq!(read(XML.as_bytes()), read(format!("\u{feff}\n{JSON}").as_bytes()));
}

#[test]
fn xml_is_read_in_the_encoding_that_it_declares() {
    let latin =
        XML.replace("?>", " encoding='ISO-8859-1'?>").chars().map(|c| c as u8).collect_vec();
    assert_eq!(rows_as_text(latin), rows_as_text(XML));
}

#[test]
fn no_truncated_body_passes_for_complete() {
    for body in [JSON.as_bytes(), XML.as_bytes()] {
        for length in 0..body.len() {
            assert_eq!(
                read(&body[..length]),
                Err(Unreadable::Cut),
                "{}",
                String::from_utf8_lossy(&body[..length])
            );
        }
    }
}

#[test]
fn anything_after_or_among_the_rows_is_noticed() {
    for body in [
        format!("{JSON}\n## error"),
        format!("{XML}error"),
        JSON.replace("]}}", r#"]},"error":"out of time"}"#),
        XML.replace("</results>", "java.lang.Exception</results>"),
        XML.replace("</results>", "<error>x</error></results>"),
    ] {
        assert!(matches!(read(body.as_bytes()), Err(Unreadable::Broken(_))), "{body}");
    }
}

#[test]
fn what_is_not_results_is_told_apart() {
    assert_eq!(read(b"<!DOCTYPE html><html><p>form"), Err(Unreadable::WebPage));
    assert_eq!(read(b"<?xml version='1.0'?><html/>"), Err(Unreadable::WebPage));
    for body in
        ["{}", r#"{"head":{},"results":{}}"#, "<rdf:RDF/>", "<sparql><head/></sparql>", "a,b"]
    {
        assert_eq!(read(body.as_bytes()), Err(Unreadable::NotResults), "{body}");
    }
}

#[test]
fn the_ways_to_answer_an_ask() {
    let table = |name, value| {
        format!(
            r#"{{"results":{{"bindings":[{{"{name}":{{"type":"typed-literal","value":"{value}"}}}}]}}}}"#
        )
    };
    for (body, rows) in [
        (r#"{"boolean":true}"#.into(), 1),
        ("<sparql><boolean> false </boolean></sparql>".into(), 0),
        ("true\n".into(), 1),
        (table("__ASK_RETVAL", 1), 1),
        (table("__ask_retval", 0), 0),
    ] {
        assert_eq!(read(body.as_bytes()).unwrap().rows.rows.len(), rows, "{body}");
    }
}

#[test]
fn unknown_keys_and_null_rows_are_taken() {
    let body = r#"{"results":{"distinct":false,"bindings":[null,{"callret-0":{"x":[1],"type":"literal","value":5},"b":null}]},"meta":{"result-size-total":7}}"#;
    assert_eq!(rows_as_text(body), ("|\"5\"".into(), 0));
    assert_eq!(read(body.as_bytes()).unwrap().announced_rows, Some(7));
}

#[test]
fn odd_terms_are_repaired_or_counted() {
    let literal = |rest: &str| json_term(&format!(r#"{{"type":"literal","value":"v",{rest}}}"#));
    assert_eq!(literal(r#""xml:lang":"en_US""#), ("\"v\"@en-us".into(), 1));
    assert_eq!(literal(r#""xml:lang":"""#), ("\"v\"".into(), 0));
    assert_eq!(literal(r#""xml:lang":"EN","datatype":"urn:t""#), ("\"v\"@en".into(), 1));
    assert_eq!(
        literal(&format!(r#""datatype":"{}""#, rdf::LANG_STRING.as_str())),
        ("\"v\"".into(), 1)
    );
    assert_eq!(literal(r#""xml:lang":"zh-classical""#).1, 1);
    assert_eq!(json_term(r#"{"type":"uri","value":"nodeID://b1"}"#), ("_:nodeID://b1".into(), 0));
    assert_eq!(json_term("{\"type\":\"literal\",\"value\":\"a\tb\"}"), ("\"a\\tb\"".into(), 0));
    for term in [
        r#"{"type":"uri","value":"e"}"#,
        r#"{"type":"literal","value":"\ud800"}"#,
        r#"{"type":"triple","value":{}}"#,
        r#""bare""#,
        "5",
        "true",
        "[1]",
    ] {
        assert_eq!(json_term(term).1, 1, "{term}");
    }
    assert_eq!(xml_term("<literal> a <![CDATA[<b>]]> </literal>"), ("\" a <b> \"".into(), 0));
    assert_eq!(xml_term("\n<uri> urn:x </uri>\n"), ("<urn:x>".into(), 0));
    assert_eq!(xml_term("<literal/>"), ("\"\"".into(), 0));
    for term in [
        "<literal>a & b</literal>",
        "<literal><b>x</b></literal>",
        "<triple><subject><uri>urn:x</uri></subject></triple>",
    ] {
        assert_eq!(xml_term(term).1, 1, "{term}");
    }
}

proptest! {
    #![proptest_config(Config { cases: 5000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_damaged_body_never_panics_or_hides_an_odd_term(
        is_json: bool,
        edits in prop::collection::vec((any::<prop::sample::Index>(), 0..12usize, prop::collection::vec(any::<u8>(), 0..3)), 1..4),
    ) {
        let mut body = if is_json { JSON } else { XML }.as_bytes().to_vec();
        for (at, length, bytes) in edits {
            let at = at.index(body.len());
            body.splice(at..(at + length).min(body.len()), bytes);
        }
        if let Ok(results) = read(&body) {
            let odd = results.rows.rows.iter().flatten().flatten().filter(|term| !is_well_formed(*term));
            prop_assert!(results.rows.rows.iter().all(|row| row.len() == results.rows.variables.len()));
            prop_assert!(odd.count() <= results.odd_terms);
        }
    }
}
