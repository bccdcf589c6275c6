//! Suggests the name that a user probably meant.

/// The one of `known` that is most like `word`.
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let likeness = |other: &str| {
        strsim::normalized_damerau_levenshtein(&word.to_lowercase(), &other.to_lowercase())
    };
    known.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}
/// The end of the warning about a key of a settings file that is not among the `known` ones.
pub fn unknown_key<'a>(key: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let nearest = nearest(key, known).unwrap_or_default();
    format!("is unknown and ignored; the nearest known one is `{nearest}`")
}
