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
    let distance = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let is_similar_in_length = candidate.len().abs_diff(word.len()) <= tolerance;
        let edits = is_similar_in_length.then(|| strsim::osa_distance(&lowercase, &candidate));
        // A word that was cut short is the next best guess.
        let is_prefix = word.len() > 2 && candidate.starts_with(&lowercase);
        edits
            .filter(|&edits| edits <= tolerance && edits < word.len())
            .or(is_prefix.then_some(tolerance + 1))
    };
    let others = candidates.into_iter().filter(|candidate| *candidate != word);
    others.filter_map(|other| Some((distance(other)?, other))).min().map(|(_, other)| other)
}
