//! "Did you mean" for misspelt names.

/// Edit distance is quadratic, and nobody misspells a name this long.
const MAX_WORD_BYTES: usize = 256;

/// The candidate that `word` most plausibly misspells, if any is close. Case is ignored; the first wins a tie.
pub fn suggest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if word.len() > MAX_WORD_BYTES {
        return None;
    }
    let folded = word.to_lowercase();
    let tolerance = (word.len() / 3).clamp(1, 4);
    candidates
        .into_iter()
        .filter(|candidate| *candidate != word && candidate.len().abs_diff(word.len()) <= tolerance)
        .map(|candidate| (strsim::osa_distance(&folded, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= tolerance && *distance < word.len())
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_close_name_is_suggested() {
        let names = ["image", "imagePullPolicy", "name", "args"];
        assert_eq!(suggest("imgae", names), Some("image"));
        assert_eq!(suggest("image_pull_policy", names), Some("imagePullPolicy"));
        assert_eq!(suggest("arg", names), Some("args"));
    }

    #[test]
    fn unrelated_names_are_not_suggested() {
        assert_eq!(suggest("volume", ["image", "name"]), None);
        assert_eq!(suggest("a", ["b"]), None);
    }
}
