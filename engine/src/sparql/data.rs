//! The built-in macros, with which a rule says "the data" wherever a source keeps it.
//!
//! They expand to a form that is right for any source without system graphs. Before a `SERVICE`
//! body is sent, [`fit`] replaces that by the simplest form that is right for its source.

use super::layout::{Graphs, Layout};
use super::lexer::{Tokens, edited};
use super::macros::Macro;
use itertools::Itertools;
use std::sync::LazyLock;

const GRAPH: &str = "quadrat_graph";
const SYSTEM_GRAPHS: &str = "<urn:quadrat:system-graphs>";
const ONCE: &str = "DISTINCT # if triples repeat\n";

pub(super) static MACROS: LazyLock<[Macro; 3]> = LazyLock::new(|| {
    let both =
        format!("{{ {{ ?s ?p ?o }} UNION {{ GRAPH ?{GRAPH} {{ ?s ?p ?o }} $isData(?{GRAPH}) }} }}");
    [
        Macro::new("$match", &["s", "p", "o"], both),
        Macro::new("$isData", &["g"], format!("FILTER(?g NOT IN ({SYSTEM_GRAPHS}))")),
        Macro::new("$once", &[], ONCE.into()),
    ]
});

/// Whether `name` is that of a variable that `$match` made, which no rule sees.
pub(super) fn is_hidden(name: &str) -> bool {
    name.starts_with(GRAPH)
}

/// Whether the expanded `text` has used one of the macros.
pub fn needs_layout(text: &str) -> bool {
    text.contains(SYSTEM_GRAPHS) || text.contains(ONCE)
}

/// Whether `text` has a `$once() *`, which would tell rows apart by the graphs that `$match` found them in.
pub(super) fn once_for_all(text: &str) -> bool {
    text.split(ONCE).skip(1).any(|rest| rest.trim_start().starts_with('*'))
}

/// The expanded `text`, for a source with `layout`.
pub fn fit(text: &str, layout: &Layout) -> String {
    let tokens = Tokens::new(text);
    let edit = |open: usize| {
        let union = tokens.end(open + 1) + 1;
        let is_match = tokens.is(open + 1, "{")
            && tokens.is(union, "UNION")
            && tokens.variable(union + 3).is_some_and(is_hidden);
        let inner = |group| text[tokens.inside(group)].trim();
        let pattern = match layout.graphs {
            _ if !is_match => return None,
            Graphs::Default => format!("{} .", inner(open + 1)),
            Graphs::Named => inner(union + 1).into(),
            Graphs::Both => return None,
        };
        let close = tokens.end(open);
        let needs_braces = open > 0 && !tokens.is_any(open - 1, &["{", "}", ".", ")"])
            || tokens.is_any(close + 1, &[".", "UNION"]);
        let pattern = if needs_braces { format!("{{ {pattern} }}") } else { pattern };
        Some((tokens.spanning(open, close), pattern))
    };
    let text =
        edited(text, (0..tokens.len()).filter(|&i| tokens.is(i, "{")).filter_map(edit).collect());
    let text = text.replace(ONCE, if layout.repeats { "DISTINCT" } else { "" });
    if !layout.system_graphs.is_empty() {
        return text.replace(SYSTEM_GRAPHS, &layout.system_graphs.iter().join(", "));
    }
    let tokens = Tokens::new(&text);
    let filters = (0..tokens.len())
        .filter(|&i| tokens.is(i, "FILTER") && tokens.text(i + 6) == SYSTEM_GRAPHS);
    edited(&text, filters.map(|i| (tokens.spanning(i, tokens.end(i + 1)), String::new())).collect())
}
