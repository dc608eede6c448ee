//! Argo CD's build environment.

use tiphys_api::cd::ApplicationSource;
use tiphys_gitops::render::RenderRequest;

/// Plans put values in where they are used, so only those that are used reach a cache key.
#[derive(Clone, Default, Hash)]
pub(super) struct Variables(pub Vec<(String, String)>);

impl Variables {
    pub(super) fn new(request: &RenderRequest, source: &ApplicationSource, revision: &str) -> Self {
        let start = |length| revision.get(..length).unwrap_or(revision);
        let all = [
            ("NAME", request.app_name.as_str()),
            ("NAMESPACE", &request.namespace),
            ("PROJECT_NAME", request.project_name()),
            ("REVISION", revision),
            ("REVISION_SHORT", start(7)),
            ("REVISION_SHORT_8", start(8)),
            ("SOURCE_REPO_URL", &source.repo_url),
            ("SOURCE_PATH", &source.path),
            ("SOURCE_TARGET_REVISION", &source.target_revision),
        ];
        Self(all.map(|(name, value)| (format!("ARGOCD_APP_{name}"), value.to_owned())).into())
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    /// Fills in `$NAME` and `${NAME}` as Go's `os.Expand` does: an unknown name is empty, and `$$` is a dollar sign.
    pub(super) fn fill(&self, text: &str) -> String {
        let (mut filled, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once('$') {
            let (name, next) = if let Some(braced) = after.strip_prefix('{') {
                braced.split_once('}').unwrap_or(("", braced))
            } else if after.starts_with(|next: char| next.is_ascii_digit() || "*#$@!?-".contains(next)) {
                after.split_at(1)
            } else {
                let end = after.find(|next: char| !next.is_ascii_alphanumeric() && next != '_');
                Some(after.split_at(end.unwrap_or(after.len())))
                    .filter(|(name, _)| !name.is_empty())
                    .unwrap_or(("$", after))
            };
            filled.extend([before, if name == "$" { name } else { self.get(name).unwrap_or_default() }]);
            rest = next;
        }
        filled + rest
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_filled_in_as_go_does_it() {
        let variables = Variables(vec![("A".into(), "$A".into())]);
        for (text, filled) in
            [("$A-${A}b $Ab.", "$A-$Ab ."), ("$$A costs 5$ or $12$", "$A costs 5$ or 2$"), ("${}a${b é$é", "ab é$é")]
        {
            assert_eq!(variables.fill(text), filled);
        }
    }
}
