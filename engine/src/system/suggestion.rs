//! Suggests the name that a user probably meant, for warnings about unknown names and keys.

/// The name in `known` with the smallest edit distance to `word`, ignoring case. Returns `None`
/// only if `known` is empty.
pub fn closest_match<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let similarity = |other: &str| {
        strsim::normalized_damerau_levenshtein(&word.to_lowercase(), &other.to_lowercase())
    };
    known.into_iter().max_by(|a, b| similarity(a).total_cmp(&similarity(b)))
}

/// The end of the warning for a settings key that is not in `known`. The caller puts the key first.
pub fn unknown_key_warning<'a>(key: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let suggestion = closest_match(key, known).unwrap_or_default();
    format!("is unknown and ignored; the nearest known one is `{suggestion}`")
}
