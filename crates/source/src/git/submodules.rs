//! Reads `.gitmodules`.

#[derive(Debug, Default, PartialEq)]
pub(super) struct Submodule {
    pub path: String,
    pub url: String,
}

pub(super) fn parse(text: &str) -> Vec<Submodule> {
    let mut submodules = Vec::new();
    for line in text.lines().map(str::trim) {
        if line.starts_with('[') {
            submodules.push(Submodule::default());
        } else if let Some((submodule, (key, text))) = submodules.last_mut().zip(line.split_once('=')) {
            match key.trim().to_lowercase().as_str() {
                "path" => submodule.path = value(text.trim()),
                "url" => submodule.url = value(text.trim()),
                _ => {}
            }
        }
    }
    submodules
}

/// Without quotes, escapes or a comment.
fn value(text: &str) -> String {
    let (mut value, mut is_quoted, mut characters) = (String::new(), false, text.chars());
    while let Some(character) = characters.next() {
        match character {
            '"' => is_quoted = !is_quoted,
            '\\' => value.extend(characters.next()),
            '#' | ';' if !is_quoted => break,
            _ => value.push(character),
        }
    }
    value.trim_end().to_owned()
}

/// A URL that begins with `./` or `../` is taken from the parent's, as if that were a folder.
pub(super) fn absolute_url(parent: &str, url: &str) -> String {
    if !url.starts_with("./") && !url.starts_with("../") {
        return url.to_owned();
    }
    let server_end = match parent.split_once("://") {
        Some((scheme, rest)) => scheme.len() + "://".len() + rest.find('/').map_or(rest.len(), |slash| slash + 1),
        None => parent.find([':', '/']).map_or(0, |end| end + 1),
    };
    let (server, path) = parent.split_at(server_end);
    let mut names: Vec<_> = path.trim_end_matches('/').split('/').collect();
    for name in url.split('/') {
        match name {
            "" | "." => {}
            ".." => drop(names.pop()),
            _ => names.push(name),
        }
    }
    let separator = if server.ends_with(['/', ':']) { "" } else { "/" };
    format!("{server}{separator}{}", names.join("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_may_be_quoted_and_commented() {
        let text = "[submodule \"a\"]\n\tPath = \"my; lib\" # here\n# url = no\n\turl=../lib.git\r\n";
        assert_eq!(parse(text), [Submodule { path: "my; lib".into(), url: "../lib.git".into() }]);
    }

    #[test]
    fn a_relative_url_stays_on_its_parents_server() {
        for (parent, url, absolute) in [
            ("https://git.test/org/app.git/", "../lib.git", "https://git.test/org/lib.git"),
            ("https://git.test/app", "../../../evil.test/lib", "https://git.test/evil.test/lib"),
            ("git@git.test:org/app", "../../other/lib", "git@git.test:other/lib"),
            ("file:///srv/app", "./lib", "file:///srv/app/lib"),
            ("/srv/app", "../lib", "/srv/lib"),
        ] {
            assert_eq!(absolute_url(parent, url), absolute);
        }
    }
}
