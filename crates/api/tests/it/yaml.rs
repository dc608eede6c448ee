//! Kubernetes' dialect of YAML, read and written.

use serde_json::{Value, json};
use tiphys_api::manifest::{ErrorKind, parse_value, to_yaml};

#[track_caller]
fn assert_reads(text: &str, expected: Value) {
    assert_eq!(parse_value(text), Ok(expected));
}

#[test]
fn booleans_are_those_of_yaml_1_1() {
    assert_reads("[y, No, ON, off, yEs, 'yes', !!str on]", json!([true, false, true, false, "yEs", "yes", "on"]));
}

#[test]
fn numbers_are_read_as_go_reads_them() {
    assert_reads(
        "[0644, 0o17, -0x1F, 0b11, 089, 1_000.5, 1e3, 1.0, +.5]",
        json!([420, 15, -31, 3, 89, 1000.5, 1000, 1, 0.5]),
    );
    assert_reads("[18446744073709551615, 100000000000000000000]", json!([u64::MAX, 1e20]));
}

#[test]
fn near_numbers_stay_text() {
    assert_reads(
        "[1234e567, 2024-01-31, 12:30, 1.2.3, 0x, -inf]",
        json!(["1234e567", "2024-01-31", "12:30", "1.2.3", "0x", "-inf"]),
    );
}

#[test]
fn keys_are_resolved_and_then_made_text() {
    assert_reads("{on: a, 0x10: b, 1.50: c, '<<': d}", json!({"true": "a", "16": "b", "1.5": "c", "<<": "d"}));
}

#[test]
fn a_merge_overrides_keys_above_it_and_its_first_source_wins() {
    assert_reads("{a: 0, <<: [{a: 1, b: 1, c: 1}, {b: 2}], c: 3}", json!({"a": 1, "b": 1, "c": 3}));
}

#[test]
fn a_block_at_the_end_of_the_text_gains_no_line_break() {
    assert_reads("a: |\n  text", json!({"a": "text"}));
}

#[test]
fn forms_that_only_kubernetes_allows_are_read() {
    assert_reads("a: [cat, -, _, -]", json!({"a": ["cat", "-", "_", "-"]}));
    assert_reads("a: \"x\"# é\nb: |#c\n  \"#y\"\n", json!({"a": "x", "b": "\"#y\"\n"}));
    assert_reads(r#"a: "\\' it\'s""#, json!({"a": "\\' it's"}));
    assert_reads("a: {\n\t\"b\": [\n\t\t1\n\t]\n}", json!({"a": {"b": [1]}}));
}

#[test]
fn tabs_as_indentation_and_unknown_escapes_are_still_errors() {
    for (text, line) in [("a: [-]\nb:\n\tc: 1", 3), ("a: [-]\nb: \"\\d\"\nc: \"\\'\"", 2)] {
        assert_eq!(parse_value(text).map_err(|error| error.line), Err(line), "{text}");
    }
}

#[test]
fn what_json_cannot_hold_is_refused() {
    for (text, kind) in [
        ("value: {{inputs.parameters.x}}", ErrorKind::UnquotedTag),
        ("[1]: a", ErrorKind::BadKey),
        ("~: a", ErrorKind::BadKey),
        ("<<: 1", ErrorKind::BadMerge),
        ("a: .inf", ErrorKind::NotFinite(".inf".into())),
        ("a: !!int x", ErrorKind::TagMismatch { tag: "int".into(), text: "x".into() }),
        ("&a [*a]", ErrorKind::AliasCycle),
        ("a: 1\n---\nb: 2", ErrorKind::SeveralDocuments),
    ] {
        assert_eq!(parse_value(text).map_err(|error| error.kind), Err(kind), "{text}");
    }
}

#[test]
fn yaml_is_written_in_the_layout_of_kubectl() {
    let value = json!({"a": [[{"b": 1, "c": []}], "no"], "d": {"e": "one\n\n  two\n", "f": "2024-01-31", "g": "x y"}});
    let expected =
        "a:\n- - b: 1\n    c: []\n- \"no\"\nd:\n  e: |\n    one\n\n      two\n  f: \"2024-01-31\"\n  g: x y\n";
    assert_eq!(to_yaml(&value), expected);
}

#[test]
fn any_string_reads_back_as_written() {
    let pieces = [
        "", "a", "y", "0", "0x1", ".", "e3", "_", " ", "\t", "\n", "\r", ":", "#", "-", "---", "<<", "~", "'", "\"",
        "\\", "{", "*", "%", "\0", "\u{85}", "\u{a0}", "\u{2028}", "\u{feff}", "🚀",
    ];
    let pairs = pieces.iter().flat_map(|first| pieces.map(|second| format!("{first}{second}")));
    let texts = pairs.flat_map(|pair| pieces.map(|third| format!("{pair}{third}")));
    for text in texts.chain(["k".repeat(2_000)]) {
        for value in [json!(text), json!({&text: [&text], "z": {&text: &text}})] {
            assert_eq!(parse_value(&to_yaml(&value)), Ok(value));
        }
    }
}
