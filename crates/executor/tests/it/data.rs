use serde_json::{Value, json};

use crate::step::{Run, task};

async fn evaluate(location: Value, expressions: &[&str]) -> Result<String, String> {
    let Run { executor, home } = Run::new();
    let _home = ["logs/b/main.log", "logs/a.txt", "logs2/main.log"]
        .iter()
        .fold(home, |home, key| home.with(&format!("artifacts/{key}"), ""));
    let steps: Vec<_> = expressions.iter().map(|expression| json!({"expression": expression})).collect();
    let task = task(json!({"data": {"source": {"artifactPaths": location}, "transformation": steps}}));
    executor.evaluate_data(&task).await.map(|outputs| outputs.result.unwrap()).map_err(|error| error.to_string())
}

#[tokio::test]
async fn the_keys_below_a_prefix_pass_through_each_expression() {
    assert_eq!(evaluate(json!({"s3": {"key": "logs/"}}), &[]).await.unwrap(), r#"["logs/a.txt","logs/b/main.log"]"#);
    let logs = r#"filter(data, {# endsWith "main.log"})"#;
    assert_eq!(evaluate(json!({"s3": {}}), &[logs]).await.unwrap(), r#"["logs/b/main.log","logs2/main.log"]"#);
    assert_eq!(evaluate(json!({"s3": {}}), &[logs, "data[1]"]).await.unwrap(), r#""logs2/main.log""#);
}

#[tokio::test]
async fn a_failure_names_the_source_or_the_step() {
    assert!(evaluate(json!({"s3": {"key": "log"}}), &[]).await.unwrap_err().contains("no key found of name log"));
    assert!(evaluate(json!({"plugin": {"name": "p"}}), &[]).await.unwrap_err().contains("not built"));
    assert!(evaluate(json!({"s3": {}}), &["data", "data +"]).await.unwrap_err().contains("data step 1"));
}
