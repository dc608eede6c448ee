//! A file as people save it gives what the clean file gives.

use tiphys_api::manifest::{self, EncodingError};
use tiphys_api::workflow::Workflow;

const CLEAN: &str = "\
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  name: größe-🚀
spec:
  templates:
  - name: a
    script:
      image: library/alpine
      source: |
        echo 1
        echo 2
  - name: b
    script:
      image: library/alpine
      source: |
        echo 1
        echo 2
";

const BODY: &str = r#""metadata": {"name": "gr\u00f6\u00dfe-\ud83d\ude80"},
	"spec": {"templates": [
		{"name": "a", "script": {"image": "library\/alpine", "source": "echo 1\necho 2\n"}},
		{"name": "b", "script": {"image": "library\/alpine", "source": "echo 1\necho 2\n"}}
	]}"#;

fn read(bytes: &[u8]) -> Vec<Workflow> {
    let documents = manifest::parse(&manifest::decode_text(bytes).unwrap()).into_result().unwrap();
    let decode = |document: manifest::Document| {
        assert_eq!((document.kind(), document.api_version()), ("Workflow", "argoproj.io/v1alpha1"));
        let decoded = document.decode();
        assert_eq!(decoded.problems, []);
        decoded.value
    };
    documents.into_iter().map(decode).collect()
}

#[track_caller]
fn assert_clean(copies: usize, file: impl AsRef<[u8]>) {
    assert_eq!(read(file.as_ref()), read(CLEAN.as_bytes()).iter().cycle().take(copies).cloned().collect::<Vec<_>>());
}

fn json() -> String {
    format!("{{\n\t\"apiVersion\": \"argoproj.io/v1alpha1\", \"kind\": \"Workflow\",\n\t{BODY}\n}}")
}

#[test]
fn encodings_and_line_endings_make_no_difference() {
    for clean in [CLEAN.to_owned(), json()] {
        for (mark, line_end) in [("", "\r\n"), ("\u{feff}", "\r\n"), ("\u{feff}", "\n"), ("", "\r")] {
            let text = format!("{mark}{}", clean.replace('\n', line_end));
            assert_clean(1, &text);
            assert_clean(1, text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
            assert_clean(1, text.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>());
        }
    }
}

#[test]
fn another_encoding_is_refused_with_its_line() {
    assert_eq!(
        manifest::decode_text(b"a: 1\nb: gr\xf6\xdfe"),
        Err(EncodingError::Invalid { encoding: "UTF-8", line: 2 })
    );
}

#[test]
fn comments_markers_and_empty_documents_are_skipped() {
    assert_clean(2, format!("%YAML 1.1\n---\n# nothing\n---\nnull\n--- # one\n{CLEAN}...\n---# two\n{CLEAN}---\n\n"));
    assert_clean(0, "");
}

#[test]
fn files_with_marks_can_be_concatenated() {
    assert_clean(3, format!("\u{feff}{CLEAN}\u{feff}---\n{CLEAN}---\n\u{feff}{CLEAN}"));
}

#[test]
fn anchors_and_merge_keys_expand() {
    let (head, _) = CLEAN.split_once("  - name: b").unwrap();
    assert_clean(1, head.replace("  - name: a", "  - &first\n    name: a") + "  - <<: *first\n    name: b\n");
}

#[test]
fn json_may_be_concatenated_or_mixed_with_yaml() {
    assert_clean(3, format!("{0}{0}\n{0}", json()));
    assert_clean(2, format!("# generated\n{}\n---\n{CLEAN}", json()));
}

#[test]
fn lists_give_their_items() {
    assert_clean(2, format!(r#"{{"apiVersion": "v1", "kind": "List", "items": [{0}, {0}]}}"#, json()));
    assert_clean(2, format!("[{0}, {0}]", json()));
    assert_clean(
        1,
        format!(r#"{{"apiVersion": "argoproj.io/v1alpha1", "kind": "WorkflowList", "items": [{{{BODY}}}]}}"#),
    );
    assert_clean(0, "apiVersion: v1\nkind: List\nitems: []\n");
    assert_eq!(tiphys_api::manifest::parse("kind: AllowList\nitems: null\nspec: {}").documents.len(), 1);
}

#[test]
fn what_the_api_server_adds_is_understood() {
    let stored = "\
metadata:
  creationTimestamp: \"2024-01-31T12:00:00Z\"
  generation: 3
  resourceVersion: \"81\"
  managedFields:
  - {manager: argo, operation: Update, time: 2024-01-31T12:00:00Z, fieldsV1: {\"f:spec\": {.: {}}}}
";
    let status =
        "status:\n  phase: Running\n  finishedAt: null\n  progress: 0/0\n  nodes:\n    a: {id: a, type: DAG}\n";
    let workflows = read((CLEAN.replace("metadata:\n", stored) + status).as_bytes());
    assert_eq!(workflows[0].spec, read(CLEAN.as_bytes())[0].spec);
    assert_eq!(workflows[0].status.nodes["a"].type_.as_str(), "DAG");
}

#[test]
fn a_broken_document_does_not_hide_the_others() {
    let parsed = manifest::parse("a: 'open\n---\nkind: A\n---\n{\"b\": 1 \"c\": 2}\n---\nkind: B\n");
    assert_eq!(parsed.documents.iter().map(manifest::Document::kind).collect::<Vec<_>>(), ["A", "B"]);
    assert_eq!(parsed.errors.iter().map(|error| error.line).collect::<Vec<_>>(), [1, 5]);
    assert_eq!(parsed.errors[1].to_string(), "line 5: invalid JSON: expected `,` or `}`");
}
