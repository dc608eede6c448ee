//! Output parameters and the result.

use std::os::unix::fs::symlink;
use std::process::Command;

use serde_json::{Value, json};
use tiphys_executor::Task;

use crate::step::{Run, Step, task};

async fn parameter(step: &Step, value_from: Value) -> Result<String, String> {
    let template = json!({"outputs": {"parameters": [{"name": "p", "valueFrom": value_from}]}});
    let mut collected = Run::new().collect(step, template).await;
    collected.outputs.parameters.remove(0).value.ok_or_else(|| collected.error.unwrap().to_string())
}

async fn result(stdout: &str) -> String {
    let step = Step::new().with("stdout", stdout);
    let task = Task { capture_result: true, ..task(json!({"container": {}})) };
    Run::new().executor.collect_outputs(&task, &step, Some(&step.path("stdout"))).await.outputs.result.unwrap()
}

#[tokio::test]
async fn exactly_one_trailing_newline_is_cut() {
    for (written, value) in [(" a \n\n", " a \n"), ("dos\r\n", "dos\r"), ("bare", "bare"), ("", "")] {
        let step = Step::new().with("v", written);
        assert_eq!(parameter(&step, json!({"path": "/v", "default": "unused"})).await.unwrap(), value);
        assert_eq!(result(written).await, value);
    }
}

#[tokio::test]
async fn a_default_stands_in_for_a_missing_file() {
    let step = Step::new();
    assert_eq!(parameter(&step, json!({"path": "/v", "default": ""})).await.unwrap(), "");
    let error = parameter(&step, json!({"path": "/v"})).await.unwrap_err();
    assert_eq!(error, "output parameter 'p': open /v: no such file or directory");
}

#[tokio::test]
async fn a_parameter_comes_only_from_a_regular_file_of_bounded_size() {
    let step = Step::new().with("folder/file", "text").with("huge", vec![b'x'; (16 << 20) + 1]);
    symlink(step.path("folder/file"), step.path("link")).unwrap();
    assert!(Command::new("mkfifo").arg(step.path("pipe")).status().unwrap().success());
    for path in ["/folder", "/link", "/pipe"] {
        assert!(parameter(&step, json!({"path": path})).await.unwrap_err().ends_with("not a regular file"));
    }
    assert!(parameter(&step, json!({"path": "/huge"})).await.unwrap_err().contains("limit of 16 MiB"));
    let step = step.with("largest", vec![b'x'; 16 << 20]);
    assert_eq!(parameter(&step, json!({"path": "/largest"})).await.unwrap().len(), 16 << 20);
}

#[tokio::test]
async fn a_long_result_keeps_its_last_256_kib_in_whole_characters() {
    let limit = 256 << 10;
    assert!(result(&format!("lost{}\n", "x".repeat(limit))).await == "x".repeat(limit));
    assert!(result(&"€".repeat(limit)).await == "€".repeat(limit / 3));
}
