//! Each line of `tables/gotemplate.txt` is `template  ==>  "output"` or `template  ==>  error: part of the message`.
//!
//! The outputs, and which templates fail, are those of Go 1.26 with Sprig 3.3.0, gosimple/slug 1.15.0 and
//! sigs.k8s.io/yaml 1.6.0. In a template, `⏎` stands for a line break.

use jiff::Timestamp;
use tiphys_template::{GoTemplates, MissingKey, Value, go, slug};

fn render(source: &str, missing_key: MissingKey) -> Result<String, String> {
    let data = go::from_json(include_str!("tables/gotemplate.json")).expect("the fixture is JSON");
    let mut data = data.as_map().cloned().unwrap_or_default();
    let labels = data["labels"].as_map().into_iter().flatten().map(|(key, text)| (key.clone(), text.to_text()));
    data.insert("labels".to_owned(), Value::string_map(labels.collect::<Vec<_>>()));
    GoTemplates::new(Timestamp::UNIX_EPOCH, 0).render(source, &data.into(), missing_key).map_err(|it| it.to_string())
}

#[test]
fn templates_give_what_go_gives() {
    let (mut failures, mut missing_key) = (Vec::new(), MissingKey::default());
    for line in include_str!("tables/gotemplate.txt").lines() {
        if let Some(heading) = line.strip_prefix("## ") {
            missing_key = MissingKey::from_option(heading).unwrap_or_default();
            continue;
        }
        let (source, expected) = line.split_once("  ==>  ").expect("each case has an arrow");
        let actual = render(&source.replace('⏎', "\n"), missing_key);
        let holds = match (&actual, expected.strip_prefix("error: ")) {
            (Ok(text), _) => go::quote(text) == expected,
            (Err(message), part) => part.is_some_and(|part| message.contains(part)),
        };
        if !holds {
            failures.push(format!("{line}\n    got {actual:?}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn an_error_names_its_line_and_action() {
    assert_eq!(
        render("a\n{{ .name }}\nb: {{ .nmae }} c", MissingKey::Error).unwrap_err(),
        "failed to execute go template in line 3 at {{ .nmae }}: map has no entry for key \"nmae\""
    );
    assert_eq!(
        GoTemplates::check("{{ range .a }}\n{{ if . }}{{ end }}").unwrap_err().to_string(),
        "failed to parse template in line 1 at {{ range .a }}: unexpected EOF: this action has no end"
    );
    assert!(GoTemplates::check("{{ genCA .a 1 }}").unwrap_err().to_string().ends_with("genCA is not supported"));
}

#[test]
fn a_template_cannot_take_the_stack_or_the_memory() {
    let deep = format!("{}1{}", "(print ".repeat(120), ")".repeat(120));
    let cases = [
        (format!("{{{{ {} }}}}", "(".repeat(10_000)), "levels of nesting"),
        ("{{ if 1 }}".repeat(10_000), "levels of nesting"),
        (r#"{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}"#.to_owned(), "levels of template calls"),
        (
            format!(r#"{{{{ define "a" }}}}{{{{ {deep} }}}}{{{{ template "a" }}}}{{{{ end }}}}{{{{ template "a" }}}}"#),
            "levels",
        ),
        ("{{ range 2000000 }}{{ end }}".to_owned(), "items in a range"),
        (r#"{{ $a := repeat 1000000 "a" }}{{ range 100 }}{{ $a }}{{ end }}"#.to_owned(), "bytes in one value"),
        (r#"{{ $a := repeat 1000000 "a" }}{{ range 1000 }}{{ $_ := eq $a $a }}{{ end }}"#.to_owned(), "steps"),
        (r#"{{ $d := dict }}{{ range 300 }}{{ $_ := set $d "a" $d }}{{ end }}"#.to_owned(), "nesting in one value"),
    ];
    for (source, limit) in cases {
        let outcome = render(&source, MissingKey::Invalid).map(|text| text.len());
        assert!(outcome.as_ref().is_err_and(|message| message.contains(limit)), "{source:.60} gave {outcome:?}");
    }
}

#[test]
fn a_branch_becomes_a_slug_of_whole_words() {
    assert_eq!(slug("Feat/Café_R&D@it's"), "feat-cafe-randdatits");
    assert_eq!(slug(&"word-".repeat(20)), "word-".repeat(10).trim_end_matches('-'));
}
