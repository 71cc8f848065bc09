//! "Did you mean" for misspelt words.

/// Longer words are not typed by hand, and comparing them takes quadratic time.
const LONGEST_WORD: usize = 64;

/// The candidate that `word` most likely misspells, if one is close.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if word.len() > LONGEST_WORD {
        return None;
    }
    let tolerance = word.len().max(3) / 3;
    let lowercase = word.to_lowercase();
    candidates
        .into_iter()
        .filter(|candidate| *candidate != word && candidate.len().abs_diff(word.len()) <= tolerance)
        .map(|candidate| (strsim::osa_distance(&lowercase, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= tolerance && *distance < word.len())
        .min()
        .map(|(_, candidate)| candidate)
}
