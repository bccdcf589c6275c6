//! The built-in macros, with which a rule reads a source's data in whichever graphs it is kept:
//!
//! - `$match(?s, ?p, ?o)` matches a triple in the default graph or in a named graph;
//! - `$isData(?g)` filters out system graphs, which hold a server's settings;
//! - `$once()` is `DISTINCT` for a source where a pattern may match one triple twice.
//!
//! They expand to a general form that is right for any source without system graphs. Before a
//! `SERVICE` body is sent, [`fit_to_layout`] replaces that by the simplest form that is right for its source.

use super::layout::{DataGraphs, Layout};
use super::lexer::{Tokens, apply_edits};
use super::macros::Macro;
use itertools::Itertools;
use std::sync::LazyLock;

/// The start of the name of the variable in the `GRAPH` clause of a `$match`.
const GRAPH_VARIABLE: &str = "quadrat_graph";
/// Stands for the list of a source's system graphs.
const SYSTEM_GRAPHS_PLACEHOLDER: &str = "<urn:quadrat:system-graphs>";
/// The comment tells this `DISTINCT` from one that the rule's author wrote.
const ONCE_EXPANSION: &str = "DISTINCT # if triples repeat\n";

pub(super) static BUILTIN_MACROS: LazyLock<[Macro; 3]> = LazyLock::new(|| {
    let default_or_named = format!(
        "{{ {{ ?s ?p ?o }} UNION {{ GRAPH ?{GRAPH_VARIABLE} {{ ?s ?p ?o }} $isData(?{GRAPH_VARIABLE}) }} }}"
    );
    [
        Macro::new("$match", &["s", "p", "o"], default_or_named),
        Macro::new("$isData", &["g"], format!("FILTER(?g NOT IN ({SYSTEM_GRAPHS_PLACEHOLDER}))")),
        Macro::new("$once", &[], ONCE_EXPANSION.into()),
    ]
});

/// Whether `name` is the graph variable of a `$match`, which is hidden from the rule.
pub(super) fn is_match_graph_variable(name: &str) -> bool {
    name.starts_with(GRAPH_VARIABLE)
}

/// Whether the expanded `text` has used a built-in macro.
pub fn needs_layout(text: &str) -> bool {
    text.contains(SYSTEM_GRAPHS_PLACEHOLDER) || text.contains(ONCE_EXPANSION)
}

/// Whether the expanded `text` had `$once() *`, which would tell rows apart by the graphs that
/// `$match` found them in.
pub(super) fn has_once_before_star(text: &str) -> bool {
    text.split(ONCE_EXPANSION).skip(1).any(|rest| rest.trim_start().starts_with('*'))
}

/// Rewrites the built-in macros in the expanded `text` for a source with `layout`.
pub fn fit_to_layout(text: &str, layout: &Layout) -> String {
    let tokens = Tokens::new(text);
    let simplify_match = |open: usize| {
        let union = tokens.closing(open + 1) + 1;
        let is_match = tokens.is(open + 1, "{")
            && tokens.is(union, "UNION")
            && tokens.variable(union + 3).is_some_and(is_match_graph_variable);
        let inner = |group| text[tokens.inside(group)].trim();
        if !is_match {
            return None;
        }
        let pattern = match layout.graphs {
            DataGraphs::Default => format!("{} .", inner(open + 1)),
            DataGraphs::Named => inner(union + 1).into(),
            DataGraphs::Both => return None,
        };
        let close = tokens.closing(open);
        let needs_braces = open > 0 && !tokens.is_any(open - 1, &["{", "}", ".", ")"])
            || tokens.is_any(close + 1, &[".", "UNION"]);
        let pattern = if needs_braces { format!("{{ {pattern} }}") } else { pattern };
        Some((tokens.span_between(open, close), pattern))
    };
    let text = apply_edits(
        text,
        (0..tokens.len()).filter(|&i| tokens.is(i, "{")).filter_map(simplify_match).collect(),
    );
    let text =
        text.replace(ONCE_EXPANSION, if layout.may_repeat_triples { "DISTINCT" } else { "" });
    if !layout.system_graphs.is_empty() {
        return text.replace(SYSTEM_GRAPHS_PLACEHOLDER, &layout.system_graphs.iter().join(", "));
    }
    // With no system graphs, each `FILTER(?g NOT IN (placeholder))` is removed.
    let tokens = Tokens::new(&text);
    let filters = (0..tokens.len())
        .filter(|&i| tokens.is(i, "FILTER") && tokens.text(i + 6) == SYSTEM_GRAPHS_PLACEHOLDER);
    apply_edits(
        &text,
        filters.map(|i| (tokens.span_between(i, tokens.closing(i + 1)), String::new())).collect(),
    )
}
