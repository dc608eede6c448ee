//! Makes what a program says of its failure fit for a condition.

/// A condition's message has to fit in an Application, beside others.
const MAX_BYTES: usize = 2048;

/// Where Kustomize and Helm quote an object or a value, which may be a Secret's: what comes before and after it.
/// Nothing after it means the end of the text.
const QUOTATIONS: [(&str, &str); 16] = [
    ("map[string]interface {}{", "}: "),
    ("with config: `", "`: "),
    ("from [patch: ", ""),
    ("node contents:", ""),
    ("literal sources [", "]: "),
    ("invalid literal source ", ", expected"),
    ("]: line [", "] has invalid"),
    ("invalid utf8 bytes :", ""),
    ("': '", "' does not match pattern"),
    ("': '", "' is not valid "),
    ("range can't iterate over ", ""),
    // YAML's own, for an unquoted value that begins with one of its signs, as a generated password may.
    ("unknown anchor '", "' referenced"),
    ("yaml: anchor '", "' value contains itself"),
    ("cannot decode !!str `", "` as a "),
    ("invalid map key: ", ""),
    ("unsupported map key of type: ", ""),
];

pub(super) fn without_quotations(mut text: String) -> String {
    for (before, after) in QUOTATIONS {
        let start = text.find(before).map(|start| start + before.len());
        if let Some((start, length)) = start.and_then(|start| Some((start, text[start..].rfind(after)?))) {
            text.replace_range(start..start + length, "…");
        }
    }
    text
}

/// The end is kept, since warnings come before errors.
pub(crate) fn one_line(text: &str) -> String {
    let lines = text.split(char::is_control).map(str::trim).filter(|line| !line.is_empty());
    let line = lines.collect::<Vec<_>>().join(" ");
    match line.len().checked_sub(MAX_BYTES) {
        Some(excess) => format!("…{}", &line[line.ceil_char_boundary(excess)..]),
        None => line,
    }
}
