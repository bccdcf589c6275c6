//! Suggests the name that a user probably meant.

/// The one of `known` that is most like `word`.
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let likeness = |other: &str| {
        strsim::normalized_damerau_levenshtein(&word.to_lowercase(), &other.to_lowercase())
    };
    known.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}
